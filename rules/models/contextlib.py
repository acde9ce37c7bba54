"""`contextlib`. The evaluator's `with` statement knows the two attributes that are set here."""

from typing import Any

from .target import unknown


class suppress:
    def __init__(self, *classes: Any) -> None:
        self.__suppressed__ = classes

    def __enter__(self) -> None: ...

    def __exit__(self, kind: object, exception: object, traceback: object) -> bool:
        return kind is not None and isinstance(exception, self.__suppressed__)


class _Generator:
    def __init__(self, *call: Any) -> None:
        self.__generator__ = call

    def __enter__(self) -> object:
        function, args, keywords = self.__generator__
        return next(function(*args, **keywords))

    def __exit__(self, kind: object, exception: object, traceback: object) -> object:
        return None if kind is None else unknown

    def __call__(self, function: Any) -> object:
        def inside(*args: object, **keywords: object) -> object:
            with self:
                return function(*args, **keywords)

        return inside


class ExitStack:
    def __init__(self) -> None:
        self._exits: list[Any] = []

    def __enter__(self) -> "ExitStack":
        return self

    def __exit__(self, *exception: object) -> bool:
        is_swallowed = False
        for leave in reversed(self._exits):
            if leave(*exception):
                is_swallowed = True
                exception = (None, None, None)
        self._exits = []
        return is_swallowed

    def enter_context(self, cm: Any) -> object:
        entered = cm.__enter__()
        self._exits.append(cm.__exit__)
        return entered

    def push(self, exit: object) -> object:
        self._exits.append(unknown)
        return exit

    def callback(self, callback: Any, /, *args: object, **keywords: object) -> object:
        self._exits.append(lambda *exception: callback(*args, **keywords) and False)
        return callback

    def pop_all(self) -> "ExitStack":
        other = ExitStack()
        other._exits, self._exits = self._exits, []
        return other

    def close(self) -> None:
        self.__exit__(None, None, None)


def contextmanager(function: object) -> object:
    return lambda *args, **keywords: _Generator(function, args, keywords)
