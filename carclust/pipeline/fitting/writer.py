"""Writing pending and published models, under the folder's lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from carclust.errors import InputError
from carclust.features.plan import Plan
from carclust.features.recipe.write import recipe_text
from carclust.methods.registry import method_named
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit
from carclust.pipeline.fitting.fit import Fitter
from carclust.pipeline.model import input_columns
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

    def fitter(self, scheduler: str | None = None) -> Fitter:
        """A fitter that saves its progress in the folder."""
        snapshots = partial(FolderSnapshots, self.folder.path, resume=self.resume)
        return Fitter(self.compute, self.log, scheduler, snapshots)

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

    def save_pending(self, data: TrainingData, recipe: str | Path | None = None) -> None:
        """Write the pending model. `recipe` is the user's own file, which is never replaced."""
        save(self.folder.pending, self.log, data)
        self._write_recipe(data, recipe, fitted=False)
        clear_snapshots(self.folder.path)

    def publish(self, result: Fit, replacing: bool, recipe: str | Path | None = None) -> None:
        """Make this the folder's model."""
        save(self.folder.path, self.log, result.data, result.model)
        self._write_recipe(result.data, recipe, fitted=True)
        discard(self.folder.pending)
        clear_snapshots(self.folder.path)
        if replacing:
            self.log.note(
                "This fit replaces an earlier one, with new segment numbers. To keep the numbers "
                f"and names, use {self.folder.command('update TABLE')}."
            )

    def _write_recipe(self, data: TrainingData, given: str | Path | None, fitted: bool) -> None:
        """Write the recipe that repeats this fit, unless the user's own is in its place."""
        path = self.folder.path / RECIPE
        if data.recipe is None or (given is not None and path.exists() and path.samefile(given)):
            return
        recipe = data.recipe
        if fitted:
            method = method_named(data.training.method)
            used = {name: value for name, value in data.settings.items() if method.reads(name)}
            recipe = msgspec.structs.replace(recipe, training=used)
        for note in self.folder.write_recipe(recipe_text(recipe, data.plan)):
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
