"""Writing pending and published models, under the folder's lock."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from carclust.errors import InputError
from carclust.features.plan import Plan
from carclust.features.recipe.schema import Recipe
from carclust.features.recipe.write import recipe_text
from carclust.methods.registry import method_named
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit
from carclust.pipeline.fitting.fit import Fitter
from carclust.pipeline.fitting.prepare import WITH_EXAMPLES
from carclust.pipeline.model import input_columns
from carclust.pipeline.storage import SavedModel, save
from carclust.pipeline.summary import RunLog
from carclust.settings import Compute
from carclust.store.bundle import current_manifest, discard
from carclust.store.editable import RECIPE, is_edited, sealed
from carclust.store.folder import EXAMPLES, ModelFolder, recipe_of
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

    def check_replacing(self, data: TrainingData, publishing: bool = True) -> bool:
        """Unless forced to, refuse to replace a stranger's files, a model of other columns or,
        when `publishing`, one that a fresh fit would not give back.

        Returns whether a model of the same columns will be replaced.
        """
        if self.force or data.forced:
            return False
        self.folder.refuse_strangers()
        manifest = current_manifest(self.folder.path)
        if manifest is None:
            return False
        reason = _other_columns(msgspec.convert(manifest["plan"], Plan), data.plan)
        if reason is None and publishing and (bundle := self.folder.sound()):
            reason = self._worth_keeping(SavedModel(bundle), data)
        if reason:
            raise InputError(
                f"{self.folder.path} holds a model {reason}. Use another --model, or pass --force "
                "to replace it."
            )
        return True

    def save_pending(self, data: TrainingData, recipe: str | Path | None = None) -> None:
        """Write the pending model. `recipe` is the user's own file, which is never replaced."""
        data, content = self._with_recipe(data, recipe, fitted=False)
        save(self.folder.pending, self.log, data)
        if content is not None and data.recipe is not None:
            for note in self.folder.write_recipe(content, data.provenance.access):
                self.log.warn(note)
        clear_snapshots(self.folder.path)

    def publish(
        self, result: Fit, replacing: bool, recipe: str | Path | None = None, command: str = "run"
    ) -> None:
        """Make this the folder's model, with segments that are numbered afresh."""
        data, content = self._with_recipe(result.data, recipe, fitted=True)
        if command != "save":  # a model in memory keeps its history
            data = replace(data, provenance=data.provenance.refitted())
        before = None if data.examples else self.folder.sound()
        save(self.folder.path, self.log, data, result.model, command=command, recipe=content)
        discard(self.folder.pending)
        clear_snapshots(self.folder.path)
        if before and EXAMPLES in before.files:
            self.log.warn(
                "The model that this fit replaces had learnt from examples, and this one has none. "
                f"Give --examples again, or restore it with {self.folder.command('rollback')}."
            )
        elif replacing:
            self.log.note(
                "This fit replaces an earlier one, with new segment numbers. To keep the numbers "
                f"and names, use {self.folder.command('update TABLE')}."
            )

    def _worth_keeping(self, old: SavedModel, new: TrainingData) -> str | None:
        """What about the published model would be lost, if anything."""
        rows, update = old.bundle.manifest["rows"], self.folder.command("update TABLE")
        keeps = f"; {update} refits it and keeps its segments"
        if old.provenance.updated:
            return "that has been updated" + keeps
        if old.provenance.renamed:
            return "whose segments have been renamed" + keeps
        if old.segments.edits:
            return "whose segments have been split or merged" + keeps
        if rows > 2 * new.rows:
            return f"fitted on {rows:,} rows, over twice the {new.rows:,} of {new.table}"
        return None

    def _with_recipe(
        self, data: TrainingData, given: str | Path | None, fitted: bool
    ) -> tuple[TrainingData, bytes | None]:
        """The data with the text of its recipe, and that file unless the user's is in its place."""
        path, text = self.folder.path / RECIPE, data.provenance.recipe
        found = path.read_bytes() if path.is_file() else None
        if given is not None and found is not None and path.samefile(given):
            text, stays = recipe_of(found), True
        elif data.recipe is not None:
            text, stays = recipe_of(sealed(_recipe_text(data, data.recipe, fitted))), False
        else:  # read from a folder: the user may have edited that very recipe since
            stays = found is not None and is_edited(found) and self._has_recipe(text)
        data = replace(data, provenance=replace(data.provenance, recipe=text))
        return data, None if stays or text is None else text.encode()

    def _has_recipe(self, text: str | None) -> bool:
        for folder in (self.folder.pending, self.folder.path):
            with suppress(InputError):
                if (manifest := current_manifest(folder)) and manifest.get("recipe", text) == text:
                    return True
        return False


@contextmanager
def model_writer(
    model: str | Path, compute: Compute, log: RunLog, force: bool = False, resume: bool = False
) -> Iterator[ModelWriter]:
    """Lock a model folder for one command."""
    folder = ModelFolder(model)
    with folder.locked():
        yield ModelWriter(folder, compute, log, force, resume)


def save_fit(fit: Fit, model: str | Path, force: bool = False) -> None:
    """Publish a model from memory, as a revision if the folder holds an earlier state of it."""
    with model_writer(model, Compute(), RunLog(), force) as writer:
        bundle = writer.folder.sound()
        if revision := bundle and _as_revision(fit, SavedModel(bundle)):
            save(writer.folder.path, writer.log, revision, fit.model, True, command="save")
        else:
            writer.publish(fit, writer.check_replacing(fit.data), command="save")


def _as_revision(fit: Fit, stored: SavedModel) -> TrainingData | None:
    """The fit's data with the stored model's history, if it has all of that model's segments."""
    own, published = fit.data.provenance, stored.provenance
    ours, theirs = fit.model.segments, stored.segments
    is_behind = ours.next_id < theirs.next_id or len(ours.edits) < len(theirs.edits)
    if own.origin != published.origin or is_behind:
        return None
    as_fitted = dict(zip(theirs.ids, stored.bundle.manifest["fitted"]["names"], strict=True))
    merged = replace(
        own,
        updated=own.updated or published.updated,
        renamed=own.renamed or published.renamed,
        recipe=published.recipe,
        names=own.names or as_fitted,
    )
    return replace(fit.data, provenance=merged)


def _recipe_text(data: TrainingData, recipe: Recipe, fitted: bool) -> str:
    if fitted:
        method = method_named(data.training.method)
        used = {name: value for name, value in data.settings.items() if method.reads(name)}
        recipe = msgspec.structs.replace(recipe, training=used)
    return WITH_EXAMPLES * bool(data.examples) + recipe_text(recipe, data.plan)


def _other_columns(old: Plan, new: Plan) -> str | None:
    changed = _differing(input_columns(old), input_columns(new))
    if not (changed and _differing(*([c.name for c in plan.features] for plan in (old, new)))):
        return None
    shown = ", ".join(map(repr, changed[:3])) + ", ..." * (len(changed) > 3)
    return f"of a table with other columns ({shown})"


def _differing(old: list[str], new: list[str]) -> list[str]:
    """The columns that are in only one of the lists."""
    shared = set(map(header_key, old)) & set(map(header_key, new))
    return [name for name in (*old, *new) if header_key(name) not in shared]
