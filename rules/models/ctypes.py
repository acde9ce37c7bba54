"""`ctypes`."""

import _ctypes
from typing import Any

from .target import defines, dlopen, fail, fail_for_want, unknown

__absent__ = ["windll", "oledll", "WinDLL", "OleDLL", "WINFUNCTYPE", "WinError", "FormatError", "GetLastError"]
__absent__ += ["RTLD_LAZY", "RTLD_NOW"]

RTLD_LOCAL = DEFAULT_MODE = 0
RTLD_GLOBAL = 256


class CDLL:
    _FuncPtr = _func_flags_ = _func_restype_ = unknown

    def __init__(
        self,
        name: object,
        mode: int = 0,
        handle: int | None = None,
        use_errno: bool = False,
        use_last_error: bool = False,
        winmode: object = None,
    ) -> None:
        # The releases of Python differ on whether a path is kept as it is given.
        self._name = name if name is None or isinstance(name, str) else unknown
        self._handle = unknown
        self._load = dlopen(name, mode | 2, "_ctypes") if handle is None else unknown

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__"):
            return fail("AttributeError")
        return self[name]

    def __getitem__(self, name: str) -> Any:
        if defines(self._load, name) is not False:
            return unknown
        # A search that finds nothing gives None, and that opens the program itself.
        return fail_for_want("AttributeError") if self._load is None else fail("AttributeError")


class PyDLL(CDLL): ...


class LibraryLoader:
    def __init__(self, dlltype: Any) -> None:
        self._dlltype = dlltype

    def LoadLibrary(self, name: object) -> object:
        return self._dlltype(name)

    def __getattr__(self, name: str) -> object:
        return fail("AttributeError") if name.startswith("_") else self._dlltype(name)

    __getitem__ = __getattr__


cdll = LibraryLoader(CDLL)
pydll = LibraryLoader(PyDLL)


def _load_quietly(path: object) -> None:
    """Stands in for a function that opens a library for what the library registers."""
    CDLL(path)


def _load_from_compiled_code(library_filename: object) -> object:
    """Stands in for a function that opens a library, and has its own result and its own class of exception."""
    try:
        CDLL(library_filename)
    except OSError:
        raise unknown from None
    return unknown
