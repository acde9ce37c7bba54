"""`glob`."""

from typing import Any

from .target import fspath, hole, unknown
from .target import glob as _glob


def glob(pathname: object, *, recursive: bool = False, root_dir: object = None, **others: object) -> Any:
    if others:
        return unknown
    return _glob(hole if root_dir is None else root_dir, pathname, "recursive" if recursive else "plain")


def iglob(pathname: object, **keywords: Any) -> object:
    return iter(glob(pathname, **keywords))


def escape(pathname: object) -> str:
    return fspath(pathname).replace("[", "[[]").replace("*", "[*]").replace("?", "[?]")
