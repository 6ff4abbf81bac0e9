"""Doing one stage of a stream on another thread."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


def prefetch(items: Iterable[Item], threads: int | None) -> Iterator[Item]:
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


@contextmanager
def background_writer(threads: int | None) -> Iterator[Callable[[Callable[[], None]], None]]:
    """Yield a function that waits for the job before, and starts this one on another thread."""
    if threads == 1:
        yield lambda job: job()
        return
    with ThreadPoolExecutor(1, "carclust") as pool:
        running = pool.submit(lambda: None)

        def start(job: Callable[[], None]) -> None:
            nonlocal running
            running.result()
            running = pool.submit(job)

        yield start
        running.result()
