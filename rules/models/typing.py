"""`typing`, and `typing_extensions`."""

from abc import ABCMeta

TYPE_CHECKING = False


class Generic: ...


class Protocol(metaclass=ABCMeta): ...


def cast(typ: object, val: object) -> object:
    return val


def final(definition: object, /) -> object:
    return definition


override = no_type_check = runtime_checkable = final


def overload(function: object, /) -> object:
    """Its result is replaced by the definition that follows."""
    return function
