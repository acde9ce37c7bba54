"""`importlib.metadata` and its backport, for distributions that have a `.dist-info` folder."""

import sys
from pathlib import Path
from typing import Any

from .target import basename, dirname, entry_point_files, hole, import_module, join, metadata_folder, read, unknown


class PackageNotFoundError(ModuleNotFoundError): ...


class PackagePath(Path):
    _site: str

    def locate(self) -> Path:
        return Path(self._site, self)


class Distribution:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        # The name of the folder has an underscore for each odd character of a version.
        version = basename(folder).removesuffix(".dist-info").split("-")[-1]
        self.version = hole if "_" in version else version

    def __getattr__(self, name: str) -> Any:
        return unknown

    @staticmethod
    def from_name(name: str) -> "Distribution":
        folder = metadata_folder(name)
        if folder is None:
            raise PackageNotFoundError(name)
        return Distribution(folder)

    @property
    def files(self) -> list[PackagePath]:
        lines = read(join(self._folder, "RECORD"), "").splitlines()
        paths = [PackagePath(hole if line.startswith('"') else line.split(",")[0]) for line in lines if line]
        for path in paths:
            path._site = dirname(self._folder)
        return paths

    def locate_file(self, path: str) -> Path:
        return Path(dirname(self._folder), path)


distribution = Distribution.from_name


def version(distribution_name: str) -> str:
    return distribution(distribution_name).version


def files(distribution_name: str) -> list[PackagePath]:
    return distribution(distribution_name).files


class EntryPoint:
    def __init__(self, name: str, value: str, group: str) -> None:
        self.name, self.value, self.group = name, value, group
        module, _, attribute = value.split("[")[0].partition(":")
        self.module, self.attr = module.strip(), attribute.strip() or None

    def load(self) -> Any:
        found = import_module(self.module, None)
        for name in self.attr.split(".") if self.attr else ():
            found = getattr(found, name)
        return found


class EntryPoints:
    """The entry points that have the wanted attributes. Their files are read only when they are asked for."""

    def __init__(self, wanted: dict[str, Any]) -> None:
        self._wanted = wanted

    def select(self, **wanted: object) -> "EntryPoints":
        return EntryPoints({**self._wanted, **wanted})

    def get(self, group: str, default: object = None) -> object:
        """Up to Python 3.11, all the entry points are a dictionary of groups."""
        if self._wanted or sys.version_info >= (3, 12):
            return unknown()
        return list(self.select(group=group)) or default

    def __iter__(self) -> Any:
        if not self._wanted:
            return unknown
        files = entry_point_files(sys.path, self._wanted.get("group"))
        points = (point for file in files for point in _entry_points_of(file, self._wanted.get("group")))
        return (point for point in points if all(getattr(point, key) == self._wanted[key] for key in self._wanted))

    def __len__(self) -> int:
        return len(list(self))

    def __bool__(self) -> bool:
        return bool(list(self))

    def __getitem__(self, name: str) -> object:
        if not self._wanted or not isinstance(name, str):
            return unknown()
        for point in self.select(name=name):
            return point
        raise KeyError(name)


def _entry_points_of(file: str, wanted_group: str | None) -> Any:
    group = ""
    for line in read(file, "").splitlines():
        line = line.strip()
        if line.startswith("[") and line.endswith("]"):
            group = line[1:-1]
        elif wanted_group in (None, group) and "=" in line and not line.startswith("#"):
            name, _, value = line.partition("=")
            yield EntryPoint(name.strip(), value.strip(), group)


def entry_points(**wanted: object) -> EntryPoints:
    return EntryPoints(wanted)
