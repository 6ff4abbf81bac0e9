"""Doing one stage of a stream on another thread."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item], threads: int | None) -> Iterator[Item]:
    """Yield `items`, producing each next one while the caller works on this one."""
    if threads == 1:
        yield from items
        return
    source = iter(items)
    with ThreadPoolExecutor(1, "carclust") as pool:
        coming = pool.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, source, None)
            yield item
