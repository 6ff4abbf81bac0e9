"""A model folder: the published model, a pending one beside it, and one writer at a time."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from carclust.access import Access, no_wider_than
from carclust.errors import InputError
from carclust.files import replacing, writing
from carclust.locks import NoLocksError, lock
from carclust.store.bundle import (
    Bundle,
    commit,
    current_manifest,
    owned_files,
    read_bundle,
    recover,
    with_manifest,
)
from carclust.store.editable import EDITABLE, RECIPE, back_up, is_edited, sealed
from carclust.store.manifest import MANIFEST, RESTORE
from carclust.store.versions import VERSIONS, keep, kept_versions, next_number, prune

SAMPLE = "sample.arrow"
CARRIED = "carried.arrow"
EXAMPLES = "examples.arrow"
ARRAYS = "arrays.npz"
HISTORY = "history.json"
AUTOENCODER = "autoencoder.ckpt"
DEC = "dec.ckpt"
GRAPH = "model.onnx"
_HASHED = (MANIFEST, SAMPLE, CARRIED, EXAMPLES, ARRAYS, HISTORY, AUTOENCODER, DEC, GRAPH)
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
        with ExitStack() as stack:
            with writing(self.path):
                is_new = not self.path.exists()
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(lock(self.path / _LOCK, wait=False))
                except TimeoutError:
                    raise InputError(
                        f"{self.path} is locked: another carclust command is writing to it. "
                        "Wait for that to finish, or use another --model."
                    ) from None
                except NoLocksError as error:
                    self._remove_if_empty(is_new)
                    raise InputError(
                        f"{error} Two writers could spoil the model there. Give --model a local "
                        "folder, or mount this one with locks."
                    ) from None
                stack.callback(self._remove_if_empty, is_new)
                recover(self.path)
                recover(self.pending)
                prune(self.path)
            yield

    def _remove_if_empty(self, is_new: bool) -> None:
        """A command that failed leaves no trace."""
        if is_new and all(path.name == _LOCK for path in self.path.iterdir()):
            shutil.rmtree(self.path, ignore_errors=True)

    def sound(self) -> Bundle | None:
        """The published model, unless there is none or it is damaged."""
        with suppress(InputError):
            return read_bundle(self.path)
        return None

    def publish(
        self,
        body: Mapping[str, Any],
        files: Mapping[str, bytes],
        access: Access,
        saved: Collection[bytes] = (),
    ) -> list[str]:
        """Keep the published model as a version, and commit the next. Returns a note a backup."""
        if current := self.sound():
            keep(_with_own_recipe(current, body.get("recipe")))
        earlier = [current] if current else kept_versions(self.path)[-1:]
        lineage = {
            "version": next_number(self.path),
            "replaces": earlier[0].manifest["id"] if earlier else None,
        }
        return self._commit(with_manifest({**lineage, **body}, files), access, saved)

    def restore(self, version: Bundle) -> list[str]:
        """Keep the published model as a version, and commit an earlier one in its place."""
        saved = []
        if current := self.sound():
            current = _with_own_recipe(current, None)
            keep(current)
            saved = [current.files[name] for name in EDITABLE if name in current.files]
        files = {name: sealed("") for name in EDITABLE if (self.path / name).exists()}
        files |= {**version.files, MANIFEST: version.manifest_file}
        return self._commit(files, version.access, saved)

    def _commit(
        self, files: Mapping[str, bytes], access: Access, saved: Collection[bytes]
    ) -> list[str]:
        try:
            return commit(self.path, files, access, saved)
        finally:
            with suppress(OSError):  # the next writer tries again
                prune(self.path)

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
        parent, own = path.resolve().parent, self.path.resolve()
        return path.name in _HASHED and (parent == own or parent.parent == own / VERSIONS)

    def write_recipe(self, content: bytes, access: Access) -> list[str]:
        """Replace the recipe. Returns a note if the user's copy was backed up."""
        path, notes = self.path / RECIPE, []
        with no_wider_than(access), replacing(path) as draft:
            draft.write_bytes(content)
            if path.exists() and is_edited(path.read_bytes()):
                notes.append(back_up(path))
        return notes


def _with_own_recipe(model: Bundle, next_recipe: str | None) -> Bundle:
    """`preprocess` writes the next model's recipe in this one's place, and a user may edit it there
    for the next model. Any other edit belongs to this one.
    """
    own, found = model.manifest.get("recipe"), model.files.get(RECIPE, sealed(""))
    if own is None or (is_edited(found) and recipe_of(found) != next_recipe):
        return model
    return replace(model, files=model.files | {RECIPE: own.encode()})


def recipe_of(content: bytes) -> str:
    """A recipe file, as a manifest holds it."""
    return content.decode(errors="replace")
