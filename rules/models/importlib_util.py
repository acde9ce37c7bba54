"""`importlib.util`."""

from importlib.machinery import ModuleSpec, _find_spec, _loader  # type: ignore[attr-defined]
from typing import Any

from .target import fspath, is_sure, new_module, unknown


def find_spec(name: str, package: Any = None) -> object:
    if name.startswith(".."):
        return unknown
    return _find_spec(package + name if name.startswith(".") else name, None)


def spec_from_file_location(name: str, location: Any = None, *, loader: Any = None, **keywords: object) -> object:
    return ModuleSpec(name, loader or _loader(name, location), origin=location and fspath(location))


def spec_from_loader(name: str, loader: Any, **keywords: object) -> object:
    return ModuleSpec(name, loader, origin=loader.path)


def module_from_spec(spec: Any) -> object:
    if is_sure(spec.origin is None and spec.submodule_search_locations):
        namespace = new_module(spec.name)
        namespace.__path__ = spec.submodule_search_locations
        return namespace
    return spec.loader.create_module(spec)
