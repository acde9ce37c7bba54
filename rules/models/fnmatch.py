"""`fnmatch`."""

from .target import fnmatch

fnmatchcase = fnmatch


def filter(names: list[str], pat: str) -> list[str]:
    return [name for name in names if fnmatch(name, pat)]
