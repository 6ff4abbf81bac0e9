"""From an open table to the training data of a fit."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from carclust.errors import InputError
from carclust.features.encode.fit import fit_encoder
from carclust.features.infer.table import extend_plan, infer_plan
from carclust.features.infer.titles import with_names
from carclust.features.parse.cleaned import cleaned_cells
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import Parsed, placeable
from carclust.features.plan import Plan
from carclust.features.recipe.resolve import load_recipe, resolve_recipe
from carclust.features.recipe.schema import Recipe
from carclust.observer import Observer
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.order import canonical_order
from carclust.pipeline.labelling.batches import RowSource
from carclust.pipeline.options import ParsedOptions, overlaid
from carclust.settings import Reading
from carclust.store.editable import is_edited
from carclust.tables.read.source import Source
from carclust.tables.sampling import Sample, sample_table
from carclust.tables.table import Table
from carclust.tables.write.output import open_output

SAMPLE_ROWS = 50_000
IMAGE_SAMPLE_ROWS = 100_000
WITH_EXAMPLES = "# This fit learnt from examples. To repeat it, give the same ones again.\n"


class RecipeSources:
    """The user's recipe, preset, flags and examples, before there is a table to apply them to."""

    def __init__(
        self,
        recipe: str | Path | None,
        preset: str | None,
        given: ParsedOptions,
        examples: Source | None = None,
    ) -> None:
        self.recipe = None if recipe is None else load_recipe(Path(recipe))
        self.path, self.preset = recipe, preset
        self.given, self.examples = given, examples

    @property
    def reading(self) -> Reading:
        """How to open the table."""
        flags = msgspec.to_builtins(self.given.reading)
        return msgspec.structs.replace(self.recipe.reading if self.recipe else Reading(), **flags)

    @property
    def k(self) -> int | str | None:
        """The recipe's k, unless carclust wrote it there for a fit that had no examples."""
        if self.recipe is None or self.path is None:
            return None
        content = Path(self.path).read_bytes() if Path(self.path).is_file() else b""
        meant = is_edited(content) or WITH_EXAMPLES.encode() in content
        return self.recipe.training.get("k") if meant else None

    @property
    def asked(self) -> dict[str, Any]:
        """The training settings that must apply to the method: the flags, and those of a recipe
        that names the method itself.
        """
        written = self.recipe.training if self.recipe else {}
        own = "method" in written and "method" not in self.given.training
        return {**written, **self.given.training} if own else self.given.training

    def resolved(self, columns: list[str], observer: Observer) -> Recipe:
        """The one recipe that all of it amounts to, for a table with these columns."""
        given = self.given
        return resolve_recipe(
            self.recipe, self.preset, given.columns, given.reading, columns, observer
        )


def prepare(
    table: Table,
    recipe: Recipe,
    training: Mapping[str, Any],
    seed: int,
    observer: Observer,
    taught: bool = False,
    threads: int | None = None,
) -> TrainingData:
    """Sample the table, decide what its columns are, and learn their scales.

    Where the fit is `taught` by examples, names are features too, since those tell their worth.
    """
    labels = [name for name, rule in recipe.columns.items() if rule.role == "label"]
    sample = _draw_sample(table, bool(recipe.image_shape), labels, seed, observer)
    plan = infer_plan(sample, recipe, observer)
    if taught and (named := with_names(plan, recipe)) != plan:
        plan, recipe = named, msgspec.structs.replace(recipe, language_model="none")
    reader = RowReader(plan, table.columns, table.name, recipe.reading)
    parsed = _in_order(plan, reader.parse(sample.cells), table)
    for warning in reader.warnings():
        observer.warn(warning)
    values = parsed.values[placeable(plan, parsed.values)]
    encoder = fit_encoder(plan, values, recipe.scaling, recipe.language_model, observer, threads)
    settings = overlaid(recipe.training, training)
    data = TrainingData(
        plan, recipe.scaling, encoder, parsed, _name(table), sample.rows, settings, recipe=recipe
    )
    if unplaced := int((~data.placed).sum()):
        observer.note(
            f"{unplaced:,} of {len(data.placed):,} rows have next to no data, and do not "
            "shape the segments."
        )
    return data


def resampled(
    data: TrainingData, table: Table, reading: Reading, seed: int, observer: Observer, grow: bool
) -> TrainingData:
    """The data with another table's rows. `grow` gives new levels features of their own."""
    plan, data = data.plan, replace(data, provenance=data.provenance.with_new_rows())
    labels = [plan.label] if plan.label else []
    sample = _draw_sample(table, bool(plan.image_shape), labels, seed, observer)
    plan = extend_plan(plan, sample, observer) if grow else plan
    reader = RowReader(plan, table.columns, table.name, reading)
    parsed = _in_order(plan, reader.parse(sample.cells), table)
    encoder = data.encoder.extended(plan, parsed.values if grow else None)
    return replace(
        data, plan=plan, encoder=encoder, sample=parsed, table=_name(table), rows=sample.rows
    )


def write_cleaned(data: TrainingData, table: Table, reading: Reading, path: Path) -> None:
    """Write every row as parsed."""
    with open_output(path) as output:
        for rows in RowSource(data.plan, data.encoder, table, reading).encoded(None):
            output.write(cleaned_cells(data.plan, rows.parsed, rows.batch.cells))


def _draw_sample(
    table: Table, images: bool, labels: list[str], seed: int, observer: Observer
) -> Sample:
    limit = IMAGE_SAMPLE_ROWS if images else SAMPLE_ROWS
    sample = sample_table(table, limit, seed, observer, labels)
    if sample.rows > len(sample.cells):
        observer.note(f"Fitting on {len(sample.cells):,} rows drawn from all {sample.rows:,}.")
    return sample


def _in_order(plan: Plan, parsed: Parsed, table: Table) -> Parsed:
    if not placeable(plan, parsed.values).any():
        raise InputError(f"No row of {table.name} has enough data to be placed. Check the file.")
    return parsed.take(canonical_order(plan, parsed))


def _name(table: Table) -> str:
    return Path(table.name).name
