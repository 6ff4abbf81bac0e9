"""Working on a Dask cluster."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from carclust.errors import CarclustError, InputError

CONNECT_SECONDS = 5
PATIENCE_SECONDS = 20  # for a worker to be restarted, or a busy scheduler to answer
_START_WORKERS = "Start them with `dask worker ADDRESS --nworkers N --nthreads 1`."
_RUN_AGAIN = "Then run again: `predict` skips the files that are finished."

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
    from joblib.parallel import ParallelBackendBase, SequentialBackend

    class Backend(ParallelBackendBase):
        """Joblib's own backend for Dask waits for ever on tasks that a cluster has lost."""

        supports_retrieve_callback = True

        def effective_n_jobs(self, n_jobs: int | None) -> int:
            return max(cluster.workers, 2)  # with 1, joblib would do the work itself

        def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
            return cluster.submit(func, done=callback)

        def retrieve_result_callback(self, out: Future[Any]) -> Any:
            return out.result()

        def get_nested_backend(self) -> tuple[Any, None]:
            return SequentialBackend(nesting_level=1), None

    with _connected(address) as cluster, joblib.parallel_config(Backend(), n_jobs=-1):
        yield


def on_workers(
    address: str, work: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
) -> Iterator[Result]:
    """Yield `work(shared, item)` for each item as it finishes. Dask repeats a dead worker's."""
    with _connected(address) as cluster:
        # A task, and not a scatter, so that it can be made again if the worker that holds it dies.
        everywhere = cluster.client.submit(_itself, shared, pure=False)
        finished: SimpleQueue[Future[Result]] = SimpleQueue()
        for item in items:
            cluster.submit(work, everywhere, item, done=finished.put)
        for _ in items:
            yield finished.get().result()


class _Cluster:
    """Runs tasks, and cancels them once there is nothing left that could finish them."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.workers = 0  # as of the scheduler's last answer
        self.answers = True
        self._executor = client.get_executor(pure=False)
        self._running: set[Future[Any]] = set()

    def submit(self, *task: Any, done: Callable[[Future[Any]], None]) -> Future[Any]:
        future: Future[Any] = self._executor.submit(*task)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        future.add_done_callback(done)
        return future

    def probe(self) -> bool:
        """Whether the scheduler answers, and has a worker."""
        try:
            self.workers = len(self.client.nthreads(callback_timeout=CONNECT_SECONDS))
            self.answers = True
        except Exception:  # Dask's error depends on when the connection broke
            self.answers = False
        return self.answers and self.workers > 0

    def watch(self, stop: threading.Event) -> None:
        last_usable = time.monotonic()
        while not stop.wait(0.5):
            if self.probe():
                last_usable = time.monotonic()
            elif time.monotonic() - last_usable > PATIENCE_SECONDS:
                for future in self._running.copy():
                    future.cancel()


@contextmanager
def _connected(address: str) -> Iterator[_Cluster]:
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install carclust with its `dask` extra."
        ) from None
    with ExitStack() as stack:
        # Each failure that it would log is explained here, and models are sent on purpose.
        logger = logging.getLogger("distributed.client")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        quiet = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        stack.enter_context(dask.config.set(quiet))
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address}. Check the address, such as "
                "tcp://HOST:8786, and that `dask scheduler` is running."
            ) from error
        stack.callback(_close, client)
        cluster, stop = _Cluster(client), threading.Event()
        with _explaining_losses(cluster, address):
            _require_usable_workers(client, address)
            cluster.probe()
            stack.callback(stop.set)
            threading.Thread(target=cluster.watch, args=[stop], daemon=True).start()
            yield cluster


@contextmanager
def _explaining_losses(cluster: _Cluster, address: str) -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise InputError(
            f"Workers kept dying on the same task. Give each about 1 GB. {_RUN_AGAIN}"
        ) from error
    except CarclustError:
        raise
    except Exception as error:
        if cluster.probe() and not isinstance(error, CancelledError):
            raise
        if cluster.answers and not cluster.workers:
            raise InputError(
                f"The scheduler at {address} has lost all its workers. {_START_WORKERS} "
                f"{_RUN_AGAIN}"
            ) from error
        raise InputError(
            f"The scheduler at {address} stopped answering, or dropped the job. Check that "
            f"`dask scheduler` is running. {_RUN_AGAIN}"
        ) from error


def _close(client: Any) -> None:
    with suppress(OSError, CancelledError):  # the scheduler may be gone
        client.close(timeout=CONNECT_SECONDS)


def _require_usable_workers(client: Any, address: str) -> None:
    """MindSpore crashes when two threads use it, so each worker must be a one-thread process."""
    from importlib.metadata import version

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
    from importlib.metadata import version

    return socket.gethostname(), os.getpid(), version("carclust")


def _itself(value: Shared) -> Shared:
    return value
