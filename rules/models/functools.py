"""`functools`."""

from typing import Any

from .target import is_sure, unknown


class partial:
    def __init__(self, func: Any, /, *args: object, **keywords: object) -> None:
        self.func, self.args, self.keywords = func, args, keywords

    def __call__(self, /, *args: object, **keywords: object) -> object:
        return self.func(*self.args, *args, **{**self.keywords, **keywords})


def update_wrapper(wrapper: Any, wrapped: Any, *args: object, **keywords: object) -> object:
    wrapper.__name__ = unknown if args or keywords else getattr(wrapped, "__name__", unknown)
    wrapper.__wrapped__ = wrapped
    return wrapper


def wraps(wrapped: object, *args: object, **keywords: object) -> object:
    return lambda wrapper: update_wrapper(wrapper, wrapped, *args, **keywords)


def cache(user_function: Any) -> object:
    results: dict[object, object] = {}

    def cached(*args: object, **keywords: object) -> object:
        if keywords:
            return user_function(*args, **keywords)
        # If the function may not have run yet, it has surely run after this call.
        if is_sure(args in results):
            return results[args]
        result = results[args] = user_function(*args)
        return result

    cached.cache_clear = results.clear  # type: ignore[attr-defined]
    return update_wrapper(cached, user_function)


def lru_cache(maxsize: Any = None, typed: bool = False) -> object:
    return cache if maxsize is None or isinstance(maxsize, int) else maxsize


class cached_property:
    def __init__(self, func: Any) -> None:
        self.func = func
        self.attrname = unknown

    def __set_name__(self, owner: object, name: str) -> None:
        self.attrname = name

    def __get__(self, instance: object, owner: object = None) -> object:
        if instance is None:
            return self
        value = instance.__dict__[self.attrname] = self.func(instance)
        return value


def total_ordering(cls: object) -> object:
    return cls
