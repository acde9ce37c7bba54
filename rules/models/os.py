"""`os`."""

import os.path as path
from typing import Any

from .target import architecture, fail, fsdecode, fsencode, fspath, is_link, kind, restart, unknown, variables
from .target import listdir as _listdir

__absent__ = ["add_dll_directory", "startfile"]

name = "posix"
sep, pathsep, extsep, curdir, pardir, linesep = "/", ":", ".", ".", "..", "\n"
RTLD_LOCAL, RTLD_LAZY, RTLD_NOW, RTLD_NOLOAD, RTLD_DEEPBIND, RTLD_GLOBAL, RTLD_NODELETE = 0, 1, 2, 4, 8, 256, 4096
environ = variables
error = OSError
_has_changed_folder = False


class uname:
    sysname, machine = "Linux", architecture
    nodename = release = version = unknown

    def __getitem__(self, index: int) -> object:
        return (self.sysname, unknown, unknown, unknown, self.machine)[index]


def getenv(key: str, default: object = None) -> object:
    return environ.get(key, default)


def chdir(path: object) -> None:
    global _has_changed_folder
    _has_changed_folder = True
    unknown()


fchdir = chdir


def listdir(path: object = ".") -> list[str]:
    found = kind(path)
    if found != "folder":
        fail("FileNotFoundError" if found is None else "NotADirectoryError")
    return _listdir(path)


class DirEntry:
    def __init__(self, folder: Any, name: str) -> None:
        self.name = name
        self.path: str = path.join(folder, name)

    def __fspath__(self) -> str:
        return self.path

    def is_file(self, **keywords: object) -> bool:
        return unknown if keywords else kind(self.path) == "file"

    def is_dir(self, **keywords: object) -> bool:
        return unknown if keywords else kind(self.path) == "folder"

    def is_symlink(self) -> bool:
        return is_link(self.path)


class scandir:
    def __init__(self, path: object = ".") -> None:
        self._entries = iter([DirEntry(path, name) for name in listdir(path)])

    def __iter__(self) -> object:
        return self._entries

    def __enter__(self) -> "scandir":
        return self

    def __exit__(self, *exception: object) -> None: ...


def walk(top: Any, topdown: bool = True, onerror: object = None, followlinks: bool = False) -> Any:
    top = fspath(top)
    if kind(top) != "folder":
        return
    names = _listdir(top)
    folders = [name for name in names if kind(path.join(top, name)) == "folder"]
    files = [name for name in names if name not in folders]
    if topdown:
        yield top, folders, files
    for folder in folders:
        if followlinks or not is_link(path.join(top, folder)):
            yield from walk(path.join(top, folder), topdown, onerror, followlinks)
    if not topdown:
        yield top, folders, files


def execv(*args: object) -> None:
    restart()


execl = execle = execlp = execlpe = execve = execvp = execvpe = execv
