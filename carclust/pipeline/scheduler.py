"""Working on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, TypeVar

from carclust.errors import InputError

CONNECT_SECONDS = 5
_START_WORKERS = "Start them with `dask worker ADDRESS --nworkers N --nthreads 1`."

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def spreading_fits(address: str | None) -> Iterator[None]:
    """Send the block's `joblib.Parallel` work to the cluster, if there is an address."""
    if address is None:
        yield
        return
    import joblib

    with _connected(address), joblib.parallel_config("dask", n_jobs=-1):
        yield


def on_workers(
    address: str, work: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
) -> Iterator[Result]:
    """Yield `work(shared, item)` for each item as it finishes. Dask repeats a dead worker's."""
    with _connected(address) as client:
        from distributed import KilledWorker, as_completed

        # A task, and not a scatter, so that it can be made again if the worker that holds it dies.
        everywhere = client.submit(_itself, shared, pure=False)
        futures = [client.submit(work, everywhere, item, pure=False) for item in items]
        try:
            for future in as_completed(futures):
                yield future.result()
        except KilledWorker as error:
            raise InputError(
                "Workers kept dying on the same file. Give each about 1 GB, then run again: "
                "finished files are skipped."
            ) from error


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install carclust with its `dask` extra."
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. Check the address, such as "
            "tcp://HOST:8786, and that `dask scheduler` is running."
        ) from error
    with client:
        _require_usable_workers(client, address)
        yield client


def _require_usable_workers(client: Any, address: str) -> None:
    """MindSpore crashes when two threads use it, so each worker must be a one-thread process."""
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        raise InputError(f"The scheduler at {address} has no workers. {_START_WORKERS}") from None
    try:
        identities = client.run(_identity)
    except Exception as error:  # whatever a worker raises comes back as it is
        raise InputError(
            f"The workers of {address} cannot run carclust ({error}). Install it beside them."
        ) from error
    processes = {(host, process) for host, process, _ in identities.values()}
    if max(client.nthreads().values()) > 1 or len(processes) < len(identities):
        raise InputError(
            f"The workers of {address} share processes or have several threads, and MindSpore "
            f"needs a process to itself. {_START_WORKERS}"
        )
    if others := {release for *_, release in identities.values()} - {version("carclust")}:
        raise InputError(
            f"A worker of {address} has carclust {others.pop()}, and this is "
            f"{version('carclust')}. Install the same release everywhere."
        )


def _identity() -> tuple[str, int, str]:
    import socket

    return socket.gethostname(), os.getpid(), version("carclust")


def _itself(value: Shared) -> Shared:
    return value
