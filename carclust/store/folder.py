"""A model folder: the published model, a pending one beside it, and one writer at a time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from carclust.errors import InputError
from carclust.files import replacing, writing
from carclust.store.bundle import Bundle, current_manifest, owned_files, read_bundle, recover
from carclust.store.editable import RECIPE, back_up, is_edited, sealed
from carclust.store.manifest import MANIFEST, RESTORE

SAMPLE = "sample.arrow"
ARRAYS = "arrays.npz"
HISTORY = "history.json"
AUTOENCODER = "autoencoder.ckpt"
DEC = "dec.ckpt"
GRAPH = "model.onnx"
_HASHED = (MANIFEST, SAMPLE, ARRAYS, HISTORY, AUTOENCODER, DEC, GRAPH)
_LOCK = ".carclust.lock"


class ModelFolder:
    """Where a model lives."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.pending = self.path / "pending"

    def command(self, stage: str) -> str:
        """A command on this folder, as a message quotes it."""
        return f"`carclust {stage}{'' if self.path == Path('saves') else f' --model {self.path}'}`"

    def published(self) -> Bundle:
        """The model that `train` or `run` last completed."""
        if bundle := read_bundle(self.path):
            return bundle
        if (self.path / SAMPLE).exists():
            raise InputError(f"{self.path / MANIFEST} is missing. {RESTORE}")
        if pending := current_manifest(self.pending):
            stage = "train" if AUTOENCODER in pending["files"] else "pretrain"
            raise InputError(
                f"The model in {self.path} is not trained yet. Run {self.command(stage)} next."
            )
        raise InputError(
            f"There is no model in {self.path}. Run {self.command('run TABLE')} first."
        )

    def latest(self) -> Bundle:
        """What the next stage builds on: the pending model, or else the published one."""
        if bundle := read_bundle(self.pending) or read_bundle(self.path):
            return bundle
        raise InputError(
            f"There is no table in {self.path} yet. Run {self.command('preprocess TABLE')} first."
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only writer, after tidying up behind one that died."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give --model a folder.")
        lock = FileLock(self.path / _LOCK, blocking=False)
        with writing(self.path):
            is_new = not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise InputError(
                    f"{self.path} is locked: another carclust command is writing to it. "
                    "Wait for that to finish, or use another --model."
                ) from None
        try:
            with writing(self.path):
                recover(self.path)
                recover(self.pending)
            yield
        finally:
            if is_new and [path.name for path in self.path.iterdir()] == [_LOCK]:
                shutil.rmtree(self.path, ignore_errors=True)  # the command failed: leave no trace
            lock.release()

    def refuse_strangers(self) -> None:
        """Refuse to write over files that no sound manifest of ours lists."""
        for folder in (self.path, self.pending):
            current_manifest(folder)  # refuses a damaged or newer one, by name
            owned = owned_files(folder)
            if found := [folder / n for n in _HASHED if n not in owned and (folder / n).exists()]:
                raise InputError(
                    f"{found[0]} is not part of a carclust model. Use another --model, or pass "
                    "--force to replace it and keep a backup."
                )

    def holds(self, path: Path) -> bool:
        """Whether `path` is, or would be, one of the model's own files."""
        return path.name in _HASHED and path.resolve().parent == self.path.resolve()

    def write_recipe(self, text: str) -> list[str]:
        """Replace the recipe. Returns a note if the user's copy was backed up."""
        path, notes = self.path / RECIPE, []
        with replacing(path) as draft:
            draft.write_bytes(sealed(text))
            if path.exists() and is_edited(path.read_bytes()):
                notes.append(back_up(path))
        return notes
