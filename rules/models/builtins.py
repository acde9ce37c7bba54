"""The exceptions, and the built-in functions that can be written in Python."""

from .target import fail, fsdecode, import_member, import_module, kind, read, unknown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NotImplemented = Ellipsis = float = unknown


class _Object:
    """What `object()` makes."""


class BaseException:
    def __init__(self, *args: "Any", **keywords: "Any") -> None:
        self.args = args

    def __str__(self) -> str:
        return str(self.args[0]) if len(self.args) == 1 else str(unknown)

    def with_traceback(self, traceback: object) -> "BaseException":
        return self


class SystemExit(BaseException): ...


class KeyboardInterrupt(BaseException): ...


class Exception(BaseException): ...


class ImportError(Exception): ...


class ModuleNotFoundError(ImportError): ...


class OSError(Exception):
    def __new__(cls, *args: "Any", **keywords: "Any") -> "Any":
        # Given an error number, Python picks the subclass that belongs to it.
        return unknown if cls is OSError and len(args) > 1 and not isinstance(args[0], str) else object.__new__(cls)


class IsADirectoryError(OSError): ...


class FileNotFoundError(OSError): ...


class FileExistsError(OSError): ...


class PermissionError(OSError): ...


class NotADirectoryError(OSError): ...


class LookupError(Exception): ...


class KeyError(LookupError):
    def __str__(self) -> str:
        return str(unknown)


class IndexError(LookupError): ...


class ValueError(Exception): ...


class UnicodeError(ValueError): ...


class UnicodeDecodeError(UnicodeError): ...


class RuntimeError(Exception): ...


class NotImplementedError(RuntimeError): ...


class ArithmeticError(Exception): ...


class OverflowError(ArithmeticError): ...


class ZeroDivisionError(ArithmeticError): ...


class AssertionError(Exception): ...


class AttributeError(Exception): ...


class MemoryError(Exception): ...


class NameError(Exception): ...


class StopIteration(Exception): ...


class SyntaxError(Exception): ...


class SystemError(Exception): ...


class TypeError(Exception): ...


class Warning(Exception): ...


class DeprecationWarning(Warning): ...


class FutureWarning(Warning): ...


class ImportWarning(Warning): ...


class RuntimeWarning(Warning): ...


class UserWarning(Warning): ...


IOError = EnvironmentError = OSError


class open:
    def __init__(
        self, file: object, mode: str = "r", buffering: int = -1, encoding: "Any" = None, *rest: object, **more: object
    ) -> None:
        self._path = unknown if isinstance(file, int) else fsdecode(file)
        self._encoding = "bytes" if "b" in mode else encoding or ""
        self._is_at_start = "r" in mode and not rest and "newline" not in more
        if "r" not in mode:
            unknown()
        elif kind(self._path) is None:
            fail("FileNotFoundError")
        elif kind(self._path) == "folder":
            fail("IsADirectoryError")

    def __enter__(self) -> "open":
        return self

    def __exit__(self, *exception: object) -> None: ...

    def __getattr__(self, name: str) -> "Any":
        self._is_at_start = False
        return unknown

    def __iter__(self) -> "Any":
        return self.__getattr__("__iter__")

    def read(self, size: "Any" = -1) -> "Any":
        content = read(self._path, self._encoding) if self._is_at_start and size == -1 else unknown
        self._is_at_start = False
        return content

    def close(self) -> None: ...


def __import__(name: str, globals: "Any" = None, locals: object = None, fromlist: "Any" = (), level: int = 0) -> "Any":
    if level == 1:
        name = globals["__package__"] + "." + name if name else globals["__package__"]
    elif level > 1:
        name = str(unknown)
    module = import_module(name, None)
    if not fromlist:
        return import_module(name.split(".")[0], None) if level < 1 else module
    for member in fromlist:
        import_member(module, name, member)
    return module


def enumerate(iterable: "Any", start: int = 0) -> "Any":
    for item in iterable:
        yield start, item
        start += 1


def filter(test: "Any", items: "Any") -> "Any":
    return (item for item in items if (item if test is None else test(item)))


def map(function: "Any", items: "Any", *more: "Any") -> "Any":
    if more:
        return (function(*row) for row in zip(items, *more))
    return (function(item) for item in items)


def max(*args: "Any", key: "Any" = None, **default: "Any") -> "Any":
    return _first(sorted(args[0] if len(args) == 1 else args, key=key, reverse=True), default)


def min(*args: "Any", key: "Any" = None, **default: "Any") -> "Any":
    return _first(sorted(args[0] if len(args) == 1 else args, key=key), default)


def _first(items: "Any", keywords: "Any") -> "Any":
    if items:
        return items[0]
    return keywords["default"] if "default" in keywords else fail("ValueError")


def _fromkeys(keys: "Any", value: object = None) -> "Any":
    return {key: value for key in keys}


def exit(status: object = None) -> None:
    raise SystemExit(status)  # type: ignore[misc]


quit = exit
