"""Fetching a language model's files from the Hugging Face Hub, without holding a nightly job up."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

from carclust.observer import Observer

GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
PATIENCE = 5.0  # seconds that the hub has to answer,
STALL = 10.0  # and then to send each next chunk
_TASK = "downloading (kB)"
# The client reports progress once a chunk, and only over plain HTTP at so fine a grain.
_CLIENT = {
    "HF_HUB_DISABLE_TELEMETRY": True,
    "HF_HUB_DISABLE_XET": True,
    "DOWNLOAD_CHUNK_SIZE": 256 * 1024,
}


def cached(name: str) -> tuple[Path, Path] | None:
    """The graph and the tokenizer, if both were downloaded before. This makes no request."""
    from huggingface_hub import try_to_load_from_cache

    tokenizer, *graphs = (try_to_load_from_cache(name, file) for file in (TOKENIZER, *GRAPHS))
    graph = next((path for path in graphs if isinstance(path, str)), None)
    return (Path(graph), Path(tokenizer)) if graph and isinstance(tokenizer, str) else None


def downloaded(name: str, observer: Observer) -> tuple[Path, Path]:
    """The graph and the tokenizer. Raises TimeoutError once the hub falls silent."""
    with _discreet_client():
        download, told = _Download(name), False
        try:
            while True:
                finished = wait([download.files], 0.1).done
                if download.found and not told:
                    told = True
                    observer.note(
                        f"Downloading the language model {name}, once. No row leaves this machine."
                    )
                if download.total:
                    observer.progress(_TASK, download.done // 1000, download.total // 1000)
                if finished:
                    return download.files.result()
                if time.monotonic() > download.deadline:
                    raise TimeoutError("the download stalled" if told else "the hub is silent")
        finally:
            if download.done < download.total:
                observer.progress(_TASK, download.total // 1000, download.total // 1000)


class _Download:
    """Runs on a thread that can be left behind: the client's own retries take minutes."""

    def __init__(self, name: str) -> None:
        self.files: Future[tuple[Path, Path]] = Future()
        self.found, self.done, self.total = False, 0, 0
        self.deadline = float("inf")
        Thread(target=self._run, args=[name], daemon=True).start()

    def _run(self, name: str) -> None:
        try:
            self.files.set_result(self._fetch(name))
        except Exception as fault:  # the hub, its HTTP client and the disk each raise their own
            self.files.set_exception(fault)

    def _fetch(self, name: str) -> tuple[Path, Path]:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils import tqdm

        download = self

        class Progress(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **options | {"disable": True})

            def update(self, n: float | None = 1) -> None:
                self.n += n or 0
                download.done, download.total = int(self.n), int(self.total or 0)
                download.deadline = time.monotonic() + STALL

        graph = next(filter(lambda file: self._exists(name, file), GRAPHS), None)
        if graph is None:
            raise FileNotFoundError("it has no ONNX graph")
        self.found, self.deadline = True, time.monotonic() + STALL
        files = (hf_hub_download(name, file, tqdm_class=Progress) for file in (graph, TOKENIZER))
        return Path(next(files)), Path(next(files))

    def _exists(self, name: str, file: str) -> bool:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url
        from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

        self.deadline = time.monotonic() + PATIENCE
        try:
            get_hf_file_metadata(hf_hub_url(name, file), timeout=2 * PATIENCE)
        except HfHubHTTPError as fault:  # a mirror's 404 lacks the header that names its cause
            if fault.response.status_code != 404 or isinstance(fault, RepositoryNotFoundError):
                raise
            return False
        return True


@contextmanager
def _discreet_client() -> Iterator[None]:
    """No telemetry and no log lines. A program that also uses the hub gets its settings back."""
    from huggingface_hub import constants
    from huggingface_hub.utils.logging import get_logger

    before, log = {key: getattr(constants, key) for key in _CLIENT}, get_logger()
    level = log.level
    vars(constants).update(_CLIENT)
    log.setLevel(logging.ERROR)
    try:
        yield
    except TimeoutError:
        before, level = {}, logging.ERROR  # the thread that is left behind still uses them
        raise
    finally:
        vars(constants).update(before)
        log.setLevel(level)
