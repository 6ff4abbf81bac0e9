"""`preprocess`, `pretrain` and `train`: a fit in three commands, with files between them."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from carclust.errors import InputError
from carclust.features.recipe.resolve import load_preset, load_recipe
from carclust.observer import Observer
from carclust.pipeline import results
from carclust.pipeline.fitting.fit import blocks_of, require_distinct_rows
from carclust.pipeline.fitting.prepare import Instructions, prepare, resampled, write_cleaned
from carclust.pipeline.fitting.writer import Workshop, workshop
from carclust.pipeline.labelling.table import refuse_clobbering
from carclust.pipeline.model import Material, input_columns
from carclust.pipeline.options import Given, overlaid
from carclust.pipeline.storage import Stored
from carclust.pipeline.summary import Journal
from carclust.settings import (
    PRETRAIN_FIELDS,
    TRAIN_FIELDS,
    ColumnFlags,
    Compute,
    Reading,
    Scaling,
)
from carclust.tables.read.source import Source, open_table

Place = str | Path


def preprocess(
    table: Source,
    *,
    model: Place = "saves",
    recipe: Place | None = None,
    preset: str | None = None,
    cleaned: Place | None = None,
    force: bool = False,
    observer: Observer | None = None,
    **options: Any,
) -> results.Preprocessed:
    """Read a table, plan its columns and start a pending model."""
    given, log = Given(options, Reading, ColumnFlags, Compute), Journal(observer)
    instructions = Instructions(recipe, preset, given)
    refuse_clobbering(model, [table], cleaned)
    with (
        open_table(table, instructions.reading, log) as opened,
        workshop(model, given.compute, log, force) as shop,
    ):
        resolved = instructions.resolved(opened.columns, log)
        material = prepare(opened, resolved, {}, given.compute.seed, log)
        shop.check_replacing(material)
        if cleaned is not None:
            write_cleaned(material, opened, resolved.reading, Path(cleaned))
        shop.hold(replace(material, forced=force))
        shop.write_recipe(resolved, material.plan, recipe)
    return results.preprocessed(material)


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
    given, log = Given(options, Compute, training=PRETRAIN_FIELDS), Journal(observer)
    with workshop(model, given.compute, log, resume=resume) as shop:
        material = Stored(shop.folder.latest()).material
        material = _instructed(shop, material, recipe, preset, given)
        method = shop.method(material, given.training)
        if not method.has_network:
            log.note(f"--method {material.settings['method']} has no network to pretrain.")
        material = shop.pretrain(method, material)
        shop.hold(material)
    return results.pretrained(material)


def train(
    table: Source | None = None,
    *,
    model: Place = "saves",
    recipe: Place | None = None,
    preset: str | None = None,
    force: bool = False,
    resume: bool = False,
    scheduler: str | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> results.Segmentation:
    """Complete the pending model and publish it. Without `table`, fit the stored sample."""
    given, log = Given(options, Reading, Compute, training=TRAIN_FIELDS), Journal(observer)
    with ExitStack() as stack:
        shop = stack.enter_context(workshop(model, given.compute, log, force, resume))
        stored = Stored(shop.folder.latest())
        before = stored.material
        material = _instructed(shop, before, recipe, preset, given)
        method = shop.method(material, given.training)
        if method.has_network:
            material = material.with_network(stored.network)
            _require_pretrained(shop, material, before)
        replacing = shop.check_replacing(material)
        blocks = None
        if table is not None:
            columns = input_columns(material.plan)
            opened = stack.enter_context(open_table(table, given.reading, log, columns))
            material = resampled(material, opened, given.reading, given.compute.seed, log, False)
            blocks = blocks_of(material, opened, given.reading)
        elif method.passes_over_rows and material.rows > len(material.placed):
            log.note(
                f"Fitting the sample. For every row, run {shop.folder.command('train TABLE')}."
            )
        require_distinct_rows(material)
        result = shop.train(material, blocks, scheduler)
        # Later trials start again from what was given before this stage, with the same network.
        kept = replace(material, settings=before.settings, forced=False)
        shop.publish(replace(result, material=kept), replacing)
    return results.segmentation(result)


def _instructed(
    shop: Workshop, material: Material, recipe: Place | None, preset: str | None, given: Given
) -> Material:
    """Add this stage's preset, recipe and flags to the training settings given so far."""
    settings = material.settings
    for layer in (preset and load_preset(preset), recipe and load_recipe(Path(recipe))):
        if layer:
            if layer.scaling not in (Scaling(), material.scaling):
                raise InputError(
                    "That recipe or preset changes the scaling of the features. Give it to "
                    f"{shop.folder.command('preprocess TABLE')} first."
                )
            settings = overlaid(settings, layer.training)
    return replace(material, settings=overlaid(settings, given.training))


def _require_pretrained(shop: Workshop, material: Material, before: Material) -> None:
    command = shop.folder.command("pretrain")
    if material.network is None:
        raise InputError(f"The autoencoder is not trained yet. Run {command} first.")
    for name in sorted(PRETRAIN_FIELDS - TRAIN_FIELDS):
        if getattr(material.training, name) != getattr(before.training, name):
            raise InputError(
                f"The recipe or preset changes {name}, which belongs to pretraining. Give it to "
                f"{command} first."
            )
