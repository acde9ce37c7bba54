"""`importlib.machinery`."""

from typing import Any

from .target import fspath, locate, modules, new_module, run, suffixes, unknown

EXTENSION_SUFFIXES = suffixes
SOURCE_SUFFIXES = [".py"]


class SourceFileLoader:
    def __init__(self, fullname: str, path: object) -> None:
        self.name, self.path = fullname, path

    def create_module(self, spec: object) -> object:
        return new_module(self.name)

    def exec_module(self, module: object) -> None:
        run(module, self.path)

    def load_module(self, fullname: object = None) -> object:
        module = modules[self.name] = new_module(self.name)
        run(module, self.path)
        return module


class ExtensionFileLoader(SourceFileLoader):
    def create_module(self, spec: object) -> object:
        module = new_module(self.name)
        run(module, self.path)
        return module


class ModuleSpec:
    def __init__(self, name: str, loader: Any, *, origin: object = None, is_package: object = None) -> None:
        self.name, self.loader, self.origin = name, loader, origin
        self.submodule_search_locations: object = unknown
        self.parent = self.has_location = self.cached = unknown


def _loader(name: str, file: object) -> SourceFileLoader:
    return SourceFileLoader(name, file) if fspath(file).endswith(".py") else ExtensionFileLoader(name, file)


def _find_spec(name: str, folders: list[str] | None) -> "ModuleSpec | None":
    found = locate(name, folders)
    if found is None:
        return None
    spec = ModuleSpec(name, unknown if found[0] is None else _loader(name, found[0]), origin=found[0])
    spec.submodule_search_locations = found[1] or None
    return spec


class FileFinder:
    def __init__(self, path: object, *loader_details: object) -> None:
        self.path = fspath(path)

    def find_spec(self, fullname: str, target: object = None) -> "ModuleSpec | None":
        return _find_spec(fullname, [self.path])


class PathFinder:
    @staticmethod
    def find_spec(fullname: str, path: list[str] | None = None, target: object = None) -> "ModuleSpec | None":
        return _find_spec(fullname, path)
