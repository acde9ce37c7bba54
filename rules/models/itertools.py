"""`itertools`, with which code makes lists of names to try."""

from typing import Any


def chain(*iterables: Any) -> Any:
    return (item for items in iterables for item in items)


chain.from_iterable = lambda iterables: (item for items in iterables for item in items)  # type: ignore[attr-defined]


def product(*iterables: Any, repeat: int = 1) -> Any:
    rows: list[tuple[object, ...]] = [()]
    pools = [list(items) for items in iterables]
    for _ in range(repeat):
        for items in pools:
            rows = [(*row, item) for row in rows for item in items]
    return iter(rows)
