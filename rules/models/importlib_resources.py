"""`importlib.resources`, its backport, and what `pkg_resources` has of the same."""

from pathlib import Path
from typing import Any

from .target import import_module, unknown


def files(package: Any = unknown, **anchor: object) -> Path:
    module = import_module(package, None) if isinstance(package, str) else package
    if module.__file__ is not None:
        return Path(module.__file__).parent
    return Path(module.__path__[0]) if len(module.__path__) == 1 else unknown


def as_file(path: Path) -> Path:
    return path


def path(package: object, resource: str) -> Path:
    return files(package) / resource


def resource_filename(package: object, resource: str) -> str:
    return str(files(package) / resource)
