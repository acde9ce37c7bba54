"""`site`."""

import contextlib
import os
import sys

from .target import fspath, read, sites


def getsitepackages() -> list[str]:
    return list(sites)


def addsitedir(sitedir: object, known_paths: object = None) -> None:
    folder = os.path.abspath(fspath(sitedir))
    if folder not in sys.path:
        sys.path.append(folder)
    if os.path.isdir(folder):
        for name in sorted(os.listdir(folder)):
            if name.endswith(".pth") and not name.startswith("."):
                addpackage(folder, name, known_paths)


def addpackage(sitedir: str, name: str, known_paths: object) -> None:
    for line in read(os.path.join(sitedir, name), "utf-8").splitlines():
        if line.startswith(("import ", "import\t")):
            # Python reports an exception from such a line, and goes on.
            with contextlib.suppress(Exception):
                exec(line, {"sitedir": sitedir})  # noqa: S102
        elif line.strip() and not line.startswith("#"):
            folder = os.path.abspath(os.path.join(sitedir, line.rstrip()))
            if folder not in sys.path and os.path.exists(folder):
                sys.path.append(folder)
