"""`warnings`. A warning may raise only once some filter has turned warnings into errors."""

from .target import unknown

_may_raise = False


def simplefilter(action: str, *args: object, **keywords: object) -> None:
    global _may_raise
    if action == "error":
        _may_raise = True


filterwarnings = simplefilter


def warn(*args: object, **keywords: object) -> None:
    if _may_raise:
        unknown()
