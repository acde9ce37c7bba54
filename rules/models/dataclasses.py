"""`dataclasses`. The evaluator lists the annotated names of a decorated class in `__annotated__`."""

import inspect
from typing import Any

from .target import declares, unknown

MISSING = object()


class Field:
    def __init__(
        self, *, default: Any = MISSING, default_factory: Any = MISSING, init: bool = True, **options: object
    ) -> None:
        self.default, self.default_factory = default, default_factory
        self.is_in_place = init and not options.get("kw_only")


field = Field


def dataclass(cls: Any = None, /, **options: object) -> Any:
    if cls is None:
        return lambda cls: dataclass(cls, **options)
    inherited = cls.__dataclass_names__ if declares(cls, "__dataclass_names__") else ()
    own = cls.__annotated__

    def __init__(self: Any, /, *args: object, **keywords: object) -> None:
        _initialize(self, dict.fromkeys(inherited + own), args, keywords)

    cls.__dataclass_names__ = inherited + own
    cls.__eq__ = unknown
    if options.get("init", True) and "__init__" not in cls.__dict__:
        cls.__init__ = __init__
    return cls


def _initialize(self: Any, names: Any, args: Any, keywords: Any) -> None:
    place = 0
    for name in names:
        default = getattr(type(self), name, MISSING)
        is_in_place = default.is_in_place if isinstance(default, Field) else True
        if name in keywords:
            value = keywords[name]
        elif is_in_place and place < len(args):
            value = args[place]
            place += 1
        elif not isinstance(default, Field):
            value = unknown if default is MISSING else default
        elif default.default_factory is not MISSING:
            value = default.default_factory()
        else:
            value = unknown if default.default is MISSING else default.default
        object.__setattr__(self, name, value)
    if declares(type(self), "__post_init__"):
        self.__post_init__()
