"""`ctypes.util`."""

from os import environ

from .target import find_library as _find_library


def find_library(name: str) -> str | None:
    return _find_library(name, environ.get("LD_LIBRARY_PATH", ""), environ.get("LIBRARY_PATH", ""))
