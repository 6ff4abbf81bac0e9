"""The steps that the fitting stages share, on a model folder whose lock they hold."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from carclust.errors import InputError
from carclust.features.plan import Plan
from carclust.features.recipe.resolve import Recipe, recipe_text
from carclust.methods.base import FitInput, Method
from carclust.pipeline.fitting.fit import (
    Blocks,
    Fit,
    checked_method,
    fit,
    task_for,
)
from carclust.pipeline.model import TrainingData, input_columns
from carclust.pipeline.scheduler import spreading_fits
from carclust.pipeline.storage import save
from carclust.pipeline.summary import RunLog
from carclust.settings import Compute
from carclust.store.bundle import current_manifest, discard
from carclust.store.editable import RECIPE
from carclust.store.folder import ModelFolder
from carclust.store.snapshots import FolderSnapshots, clear_snapshots
from carclust.tables.headers import header_key


@dataclass(frozen=True)
class ModelWriter:
    """A locked model folder, with the choices that hold for the whole command."""

    folder: ModelFolder
    compute: Compute
    log: RunLog
    force: bool = False
    resume: bool = False

    def method(self, data: TrainingData, asked: Mapping[str, Any]) -> Method:
        return checked_method(data.settings, asked, self.compute)

    def task(self, data: TrainingData, blocks: Blocks | None = None) -> FitInput:
        """The task of fitting `data`, which saves its progress in the folder."""
        task = task_for(data, data.settings, self.compute, self.log, blocks)
        fingerprint = sha256(msgspec.json.encode([task.settings, self.compute.seed]))
        for array in (task.x, *(data.network.weights.values() if data.network else ())):
            fingerprint.update(array.data)
        snapshots = FolderSnapshots(self.folder.path, fingerprint.hexdigest(), self.resume)
        return replace(task, snapshots=snapshots)

    def pretrain(self, method: Method, data: TrainingData) -> TrainingData:
        with self.log.timing("pretrain"):
            return data.with_network(method.pretrain(self.task(data)))

    def train(self, data: TrainingData, blocks: Blocks | None, scheduler: str | None) -> Fit:
        with self.log.timing("train"), spreading_fits(scheduler):
            return fit(data, self.task(data, blocks))

    def check_replacing(self, data: TrainingData) -> bool:
        """Refuse to replace a stranger's files, or a model of other columns, unless forced to.

        Returns whether a model of the same columns will be replaced.
        """
        if self.force or data.forced:
            return False
        self.folder.refuse_strangers()
        manifest = current_manifest(self.folder.path)
        if manifest is None:
            return False
        old, new = msgspec.convert(manifest["plan"], Plan), data.plan
        changed = _differing(input_columns(old), input_columns(new))
        if changed and _differing(*([c.name for c in plan.features] for plan in (old, new))):
            shown = ", ".join(map(repr, changed[:3])) + ", ..." * (len(changed) > 3)
            raise InputError(
                f"{self.folder.path} holds a model of a table with other columns ({shown}). Use "
                "another --model, or pass --force to replace it."
            )
        return True

    def save_pending(self, data: TrainingData) -> None:
        """Write the pending model."""
        save(self.folder.pending, self.log, data)
        clear_snapshots(self.folder.path)

    def publish(self, result: Fit, replacing: bool) -> None:
        """Make this the folder's model."""
        save(self.folder.path, self.log, result.data, result.model)
        discard(self.folder.pending)
        clear_snapshots(self.folder.path)
        if replacing:
            self.log.note(
                "This fit replaces an earlier one, with new segment numbers. To keep the numbers "
                f"and names, use {self.folder.command('update TABLE')}."
            )

    def write_recipe(self, recipe: Recipe, plan: Plan, given: str | Path | None) -> None:
        """Write the recipe that repeats this fit, unless the user's own is in its place."""
        path = self.folder.path / RECIPE
        if given is None or not (path.exists() and path.samefile(given)):
            for note in self.folder.write_recipe(recipe_text(recipe, plan)):
                self.log.warn(note)


@contextmanager
def model_writer(
    model: str | Path, compute: Compute, log: RunLog, force: bool = False, resume: bool = False
) -> Iterator[ModelWriter]:
    """Lock a model folder for one command."""
    folder = ModelFolder(model)
    with folder.locked():
        yield ModelWriter(folder, compute, log, force, resume)


def _differing(old: list[str], new: list[str]) -> list[str]:
    """The columns that are in only one of the lists."""
    shared = set(map(header_key, old)) & set(map(header_key, new))
    return [name for name in (*old, *new) if header_key(name) not in shared]
