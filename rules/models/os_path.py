"""`os.path`."""

from .target import basename, dirname, fail, fsdecode, fspath, hole, is_link, join, kind, normpath
from .target import realpath as _realpath

sep, pathsep, pardir, curdir = "/", ":", "..", "."
normcase = fspath
islink = is_link


def realpath(filename: object, *, strict: bool = False) -> str:
    if strict and kind(filename) is None:
        fail("FileNotFoundError")
    return _realpath(filename)


def exists(path: object) -> bool:
    return kind(path) is not None


def isfile(path: object) -> bool:
    return kind(path) == "file"


def isdir(path: object) -> bool:
    return kind(path) == "folder"


def isabs(path: object) -> bool:
    return fsdecode(path).startswith("/")


def abspath(path: object) -> str:
    return normpath(join(hole, path))


def expanduser(path: object) -> str:
    if not fsdecode(path).startswith("~"):
        return fspath(path)
    return hole + "/" + basename(path) if "/" in fspath(path) else hole


def expandvars(path: object) -> str:
    if "$" not in fsdecode(path):
        return fspath(path)
    return hole


def split(path: object) -> tuple[str, str]:
    return dirname(path), basename(path)


def splitext(path: object) -> tuple[str, str]:
    if "." not in basename(path).lstrip("."):
        return fspath(path), ""
    root, dot, extension = fspath(path).rpartition(".")
    return root, dot + extension
