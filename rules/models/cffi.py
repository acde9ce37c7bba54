"""`cffi`, from `cffi/api.py` and the reference of releases 1.15 and 2.0."""

from os import environ
from typing import Any

from .target import defines, dlopen, fail_for_want, find_library, fsdecode, import_module, unknown


class _Library:
    def __init__(self, load: int | None) -> None:
        self._load = load

    def __getattr__(self, name: str) -> Any:
        # A name may also be a constant of the declarations, but a library that was not found has no functions.
        if self._load is None and name[:2] != name[:2].upper() and defines(None, name) is False:
            return fail_for_want("AttributeError")
        return unknown


class CompiledFFI:
    """What an out-of-line module makes. It passes a name to the loader as it is."""

    RTLD_LOCAL, RTLD_LAZY, RTLD_NOW, RTLD_NOLOAD, RTLD_DEEPBIND, RTLD_GLOBAL, RTLD_NODELETE = 0, 1, 2, 4, 8, 256, 4096

    def __init__(self, *args: object, **keywords: object) -> None:
        import_module("_cffi_backend", None)

    def __getattr__(self, name: str) -> Any:
        return unknown

    def cdef(self, *args: object, **keywords: object) -> None: ...

    def dlopen(self, name: Any, flags: int = 0) -> _Library:
        return _Library(dlopen(name, flags, "_cffi_backend"))


class FFI(CompiledFFI):
    def dlopen(self, name: Any, flags: int = 0) -> _Library:
        if name is None:
            return _Library(None)
        if "." in fsdecode(name) or "/" in fsdecode(name):
            try:
                return super().dlopen(name, flags)
            except OSError:
                pass
        path = find_library(name, environ.get("LD_LIBRARY_PATH", ""), environ.get("LIBRARY_PATH", ""))
        if path is None:
            raise OSError(name)
        return super().dlopen(path, flags)
