"""`platform`."""

from .target import architecture as _machine
from .target import hole, is_musl, is_pypy, major, minor, unknown


class uname:
    system, machine = "Linux", _machine
    node = release = version = processor = unknown

    def __getitem__(self, index: int) -> object:
        return (self.system, unknown, unknown, unknown, self.machine, unknown)[index]


def system() -> str:
    return "Linux"


def machine() -> str:
    return _machine


def platform(*args: object, **keywords: object) -> str:
    return f"Linux-{hole}"


def architecture(*args: object) -> tuple[str, str]:
    return "64bit", unknown


def libc_ver(*args: object) -> tuple[str, str]:
    return unknown if is_musl else "glibc", unknown


def mac_ver() -> object:
    return "", ("", "", ""), ""


def win32_ver() -> object:
    return "", "", "", ""


def python_implementation() -> str:
    return "PyPy" if is_pypy else "CPython"


def python_version() -> str:
    return f"{major}.{minor}.{hole}"


def python_version_tuple() -> tuple[str, str, str]:
    return str(major), str(minor), hole
