"""The progress of a long fit, kept in the model folder for `--resume`."""

import shutil
import time
from pathlib import Path
from zipfile import BadZipFile

from carclust.access import PRIVATE, no_wider_than
from carclust.arrays import Arrays
from carclust.errors import InputError
from carclust.files import replacing
from carclust.store.arrays import from_npz, to_npz

FOLDER = ".carclust-resume"
SHORTEST_INTERVAL = 2.0  # seconds; a fit that ends sooner saves nothing
_WORK_PER_SAVE = 50  # saving may take a fiftieth of the time


class FolderSnapshots:
    """Snapshots of the one fit that `fingerprint` identifies: its rows, settings and seed."""

    def __init__(self, model_folder: Path, fingerprint: str, resume: bool) -> None:
        self._folder = model_folder / FOLDER
        self._fingerprint = fingerprint[:16]
        self._resume = resume
        self._next = time.monotonic() + SHORTEST_INTERVAL

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def save(self, phase: str, arrays: Arrays) -> None:
        began = time.monotonic()
        with no_wider_than(PRIVATE), replacing(self._path(phase)) as draft:
            draft.write_bytes(to_npz(arrays))
        now = time.monotonic()
        self._next = now + max(SHORTEST_INTERVAL, _WORK_PER_SAVE * (now - began))

    def load(self, phase: str) -> Arrays | None:
        path = self._path(phase)
        if not self._resume or not path.exists():
            return None
        try:
            return from_npz(path.read_bytes())
        except (BadZipFile, ValueError, EOFError, OSError):
            raise InputError(f"{path} is damaged. Run again without --resume.") from None

    def _path(self, phase: str) -> Path:
        return self._folder / f"{self._fingerprint} {phase}.npz"


def clear_snapshots(model_folder: Path) -> None:
    """Forget every fit's progress, once a result has been committed."""
    shutil.rmtree(model_folder / FOLDER, ignore_errors=True)
