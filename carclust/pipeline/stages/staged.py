"""`preprocess`, `pretrain` and `train`: a fit in three commands, with files between them."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from carclust.errors import InputError
from carclust.features.recipe.resolve import load_preset, load_recipe
from carclust.observer import Observer
from carclust.pipeline import results
from carclust.pipeline.examples.gathering import with_examples, with_known
from carclust.pipeline.examples.reading import read_answers
from carclust.pipeline.examples.teaching import refuse_unteachable, with_their_k
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.fit import blocks_of, checked_method
from carclust.pipeline.fitting.prepare import RecipeSources, resampled, write_cleaned
from carclust.pipeline.fitting.writer import ModelWriter, model_writer
from carclust.pipeline.labelling.table import refuse_clobbering
from carclust.pipeline.model import input_columns
from carclust.pipeline.options import ParsedOptions, overlaid
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import RunLog
from carclust.settings import (
    PRETRAIN_FIELDS,
    TRAIN_FIELDS,
    ColumnFlags,
    Compute,
    Reading,
)
from carclust.tables.formats import TABLE_FORMATS, refuse_other_format
from carclust.tables.read.source import Source, open_table

Place = str | Path


def preprocess(
    table: Source,
    *,
    model: Place = "saves",
    recipe: Place | None = None,
    preset: str | None = None,
    examples: Source | None = None,
    cleaned: Place | None = None,
    force: bool = False,
    observer: Observer | None = None,
    **options: Any,
) -> results.Preprocessed:
    """Read a table, plan its columns and start a pending model."""
    given, log = ParsedOptions(options, Reading, ColumnFlags, Compute), RunLog(observer)
    sources = RecipeSources(recipe, preset, given, examples)
    refuse_clobbering(model, [table, recipe, examples], cleaned)
    refuse_other_format(cleaned, TABLE_FORMATS)
    with (
        open_table(table, sources.reading, log) as opened,
        model_writer(model, given.compute, log, force) as writer,
    ):
        data = writer.fitter().prepare(opened, sources)
        writer.check_replacing(data, publishing=False)
        if cleaned is not None:
            write_cleaned(data, opened, sources.reading, Path(cleaned))
        writer.save_pending(replace(data, forced=force), recipe)
    return results.preprocessed(data)


def pretrain(
    *,
    model: Place = "saves",
    recipe: Place | None = None,
    preset: str | None = None,
    resume: bool = False,
    observer: Observer | None = None,
    **options: Any,
) -> results.Pretrained:
    """Train the pending model's autoencoder."""
    given, log = ParsedOptions(options, Compute, training=PRETRAIN_FIELDS), RunLog(observer)
    with model_writer(model, given.compute, log, resume=resume) as writer:
        data = SavedModel(writer.folder.latest()).data
        data = _instructed(writer, data, recipe, preset, given)
        data = writer.fitter().pretrain(data, given.training)
        if data.network is None:
            log.note(f"--method {data.settings['method']} has no network to pretrain.")
        writer.save_pending(data)
    return results.pretrained(data)


def train(
    table: Source | None = None,
    *,
    model: Place = "saves",
    recipe: Place | None = None,
    preset: str | None = None,
    examples: Source | None = None,
    known: str | None = None,
    force: bool = False,
    resume: bool = False,
    scheduler: str | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> results.Segmentation:
    """Complete the pending model and publish it. Without `table`, fit the stored sample."""
    given, log = ParsedOptions(options, Reading, Compute, training=TRAIN_FIELDS), RunLog(observer)
    with ExitStack() as stack:
        writer = stack.enter_context(model_writer(model, given.compute, log, force, resume))
        stored = SavedModel(writer.folder.latest())
        before = stored.data
        data = _instructed(writer, before, recipe, preset, given)
        method = checked_method(data.settings, given.training, given.compute)
        if examples is not None or known or data.examples:
            refuse_unteachable(data.training)
        answers = read_answers(examples, input_columns(data.plan), log)
        if method.has_network:
            data = replace(data, network=stored.network)
            _require_pretrained(writer, data, before)
        blocks, opened = None, None
        if table is not None:
            columns = input_columns(data.plan)
            opened = stack.enter_context(open_table(table, given.reading, log, columns))
            data = resampled(data, opened, given.reading, given.compute.seed, log, False)
            blocks = blocks_of(data, opened, given.reading)
        elif method.passes_over_rows and data.rows > len(data.placed):
            log.note(
                f"Fitting the sample. For every row, run {writer.folder.command('train TABLE')}."
            )
        data = with_known(data, known, opened)
        # A new file stands in for the stored examples, unless they are those of a column too.
        if answers and (opened or not data.plan.known):
            data = replace(data, examples=None)
        kept_k = before.settings.get("k") if data.examples else None
        data = with_examples(data, answers, opened, given.reading, log)
        recipe_k = RecipeSources(recipe, None, given).k
        data = with_their_k(data, given.training.get("k"), recipe_k or kept_k)
        replacing = writer.check_replacing(data)
        result = writer.fitter(scheduler).train(data, blocks)
        # Later trials start again from what was given before this stage, with the same network.
        settings = before.settings | ({"k": data.settings["k"]} if data.examples else {})
        kept = replace(data, settings=settings, forced=False)
        writer.publish(replace(result, data=kept), replacing, command="train")
    return results.segmentation(result)


def _instructed(
    writer: ModelWriter,
    data: TrainingData,
    recipe: Place | None,
    preset: str | None,
    given: ParsedOptions,
) -> TrainingData:
    """Add this stage's preset, recipe and flags to the training settings given so far."""
    settings = data.settings
    for layer in (preset and load_preset(preset), recipe and load_recipe(Path(recipe))):
        if layer:
            if not layer.scaling.allows(data.scaling):
                raise InputError(
                    "That recipe or preset changes the scaling of the features. Give it to "
                    f"{writer.folder.command('preprocess TABLE')} first."
                )
            settings = overlaid(settings, layer.training)
    return replace(data, settings=overlaid(settings, given.training))


def _require_pretrained(writer: ModelWriter, data: TrainingData, before: TrainingData) -> None:
    command = writer.folder.command("pretrain")
    if data.network is None:
        raise InputError(f"The autoencoder is not trained yet. Run {command} first.")
    for name in sorted(PRETRAIN_FIELDS - TRAIN_FIELDS):
        if getattr(data.training, name) != getattr(before.training, name):
            raise InputError(
                f"The recipe or preset changes {name}, which belongs to pretraining. Give it to "
                f"{command} first."
            )
