"""The rows that `evaluate` works on: a table, or the model's stored sample."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.arrays import Floats, Ints
from carclust.errors import InputError, suggest
from carclust.features.infer.table import infer_plan
from carclust.features.parse.headers import Headers
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.features.recipe.schema import Recipe
from carclust.insight.breakdown.grouping import Grouping, group_cells
from carclust.insight.profiles.sales import Sales, volumes_of
from carclust.insight.wording import price_column
from carclust.observer import Observer
from carclust.pipeline.fields import Cells, Field
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.order import canonical_order
from carclust.pipeline.labelling.batches import Labelled, RowSource
from carclust.pipeline.labelling.table import PredictOptions, label_table
from carclust.pipeline.model import input_columns
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import RunLog
from carclust.settings import Limits, Reading
from carclust.tables.read.source import Source, open_table
from carclust.tables.sampling import Sample, sample_table
from carclust.tables.table import Table

SCORED_ROWS = 100_000
_MOST_VALUES, _MOST_CELLS = 1000, 50_000  # of a breakdown


@dataclass(frozen=True)
class Asked:
    """The columns that the options name."""

    label: str | None = None
    by: str | None = None
    volume: str | None = None


@dataclass(frozen=True)
class Crossed:
    """What `--by` needs of every row."""

    grouping: Grouping
    of_sample: Ints  # the grouping's codes for the rows of the sample
    labels: Ints | None  # None where the rows are the sample's, which is labelled later
    prices: pd.Series | None
    volumes: Floats | None


@dataclass(frozen=True)
class EvaluatedRows:
    """A sample to score, and what was counted in all the rows."""

    data: TrainingData
    label: str | None  # in the column's own spelling
    sizes: list[int] | None = None
    sales: Sales | None = None
    crossed: Crossed | None = None


def stored_rows(stored: SavedModel, asked: Asked) -> EvaluatedRows:
    """The model's own sample."""
    data = stored.data
    plan, sample, label = data.plan, data.sample, data.plan.label
    if asked.label is not None:
        label, cells = _kept(data, asked.label)
        sample = replace(sample, label=cells.astype("str"))
    if asked.volume is not None:
        volume, cells = _kept(data, asked.volume)
        if cells.dtype.kind != "f":
            raise _no_numbers(volume)
        plan = msgspec.structs.replace(plan, volume=volume)
    crossed = None
    if asked.by is not None:
        grouping = _grouped(plan, *_kept(data, asked.by), stored.model.k, Reading())
        price, values = price_column(plan), sample.values
        prices = values[price.name] if price else None
        crossed = Crossed(grouping, grouping.codes, None, prices, volumes_of(plan, values))
    return EvaluatedRows(replace(data, plan=plan, sample=sample), label, crossed=crossed)


def table_rows(
    stored: SavedModel, table: Source, asked: Asked, given: ParsedOptions, log: RunLog
) -> EvaluatedRows:
    """A sample of the table, and the sizes, sales and breakdown of all of it."""
    plan, reading = stored.plan, given.reading
    with open_table(table, reading, log, input_columns(plan)) as opened:
        label, by, volume = (
            None if name is None else Field.named(name, plan, opened)
            for name in (asked.label, asked.by, asked.volume)
        )
        source = RowSource.of(stored.model, opened, reading)
        sample = sample_table(opened, SCORED_ROWS, given.compute.seed, log, opened.columns)
        tally = _Tally(stored, opened, sample, by, volume, reading)
        job = replace(PredictOptions.of(given), limits=Limits(allow_drift=True))
        labelled = label_table(stored.model, opened, None, job, log, each=tally.see)
        if not sum(labelled.counts.sizes):
            raise InputError(f"{opened.name} has no row with enough data to be placed and scored.")
    parsed = source.parse(sample.cells)
    order = canonical_order(plan, parsed)  # as in a fit, so that the file's order moves no score
    cells = sample.cells.take(order)
    parsed = tally.with_volume(cells, parsed.take(order))
    if label and label.column:
        parsed = replace(parsed, label=parsed.values[label.name].astype("str"))
    elif label and label.name != plan.label:
        alone = Plan(columns=(Column(name=label.name, role="label", reason="--label"),))
        reader = RowReader(alone, opened.columns, opened.name, reading)
        parsed = replace(parsed, label=reader.parse(cells).label)
    name = Path(opened.name).name
    data = replace(stored.data, plan=tally.plan, sample=parsed, table=name, rows=sample.rows)
    crossed = tally.crossed(labelled.labels, cells, parsed)
    sizes = labelled.counts.sizes
    return EvaluatedRows(data, label.name if label else plan.label, sizes, tally.sales, crossed)


class _Tally:
    """Collects the sales, and the columns of a breakdown, as the table is labelled."""

    def __init__(
        self,
        stored: SavedModel,
        table: Table,
        sample: Sample,
        by: Field | None,
        volume: Field | None,
        reading: Reading,
    ) -> None:
        plan, self._by, self._k, self._reading = stored.plan, by, stored.model.k, reading
        self._volume_reader = None
        if volume and not (volume.column and volume.column.role == "number"):
            if not volume.typed or volume.column:
                raise _no_numbers(volume.name)
            alone = _planned(volume.name, sample.cells[volume.typed], reading, is_volume=True)
            self._volume_reader = RowReader(alone, table.columns, table.name, reading)
            others = (column for column in plan.columns if column.name != volume.name)
            plan = msgspec.structs.replace(plan, columns=(*others, *alone.columns))
        self.plan = msgspec.structs.replace(plan, volume=volume.name) if volume else plan
        self.sales = Sales(self.plan, self._k)
        self._price = price_column(self.plan)
        self._numbers: list[pd.DataFrame] = []
        self._cells: list[pd.Series] = []

    def with_volume(self, cells: Cells, parsed: Parsed) -> Parsed:
        """The parsed rows, with a volume column that the model does not know."""
        if self._volume_reader is None:
            return parsed
        volumes = self._volume_reader.parse(cells).values
        return replace(parsed, values=pd.concat([parsed.values, volumes], axis=1))

    def see(self, batch: Labelled) -> None:
        cells = batch.rows.batch.cells
        parsed = self.with_volume(cells, batch.rows.parsed)
        self.sales.add(parsed.values, batch.labels)
        if self._by:
            self._cells.append(_cells_of(self._by, cells, parsed))
            names = filter(None, [self._price and self._price.name, self.plan.volume])
            self._numbers.append(parsed.values[list(names)].copy())

    def crossed(self, labels: Ints, cells: Cells, sample: Parsed) -> Crossed | None:
        if not self._by:
            return None
        every = pd.concat([*self._cells, _cells_of(self._by, cells, sample)], ignore_index=True)
        grouping = _grouped(self.plan, self._by.name, every, self._k, self._reading, len(labels))
        codes, of_sample = np.split(grouping.codes, [len(labels)])
        numbers = pd.concat(self._numbers, ignore_index=True)
        prices = numbers[self._price.name] if self._price else None
        volumes = volumes_of(self.plan, numbers)
        return Crossed(
            replace(grouping, codes=codes), of_sample, labels.astype(int), prices, volumes
        )


def _cells_of(field: Field, cells: Cells, parsed: Parsed) -> pd.Series:
    if field.column and field.column.role == "number":
        return parsed.values[field.name].copy()
    return pd.Series(field.texts(cells, parsed), dtype="str")


def _kept(data: TrainingData, name: str) -> tuple[str, pd.Series]:
    """A column of the stored sample, and its own spelling."""
    plan, sample = data.plan, data.sample
    extras = {plan.name_column: sample.names, plan.label: sample.label}
    kept = {key: cells for key, cells in extras.items() if key and cells is not None}
    if found := Headers([*sample.values.columns, *kept]).find(name):
        return found, sample.values[found] if found in sample.values else kept[found]
    every = [column.name for column in plan.columns]
    if Headers(every).find(name):
        raise InputError(f"The model's sample does not keep {name!r}. Name the table too.")
    raise InputError(f"The model has no column {name!r}.{suggest(name, every)}")


def _grouped(
    plan: Plan, name: str, cells: pd.Series, k: int, reading: Reading, rows: int | None = None
) -> Grouping:
    """Group the cells, of which the first `rows` count. The model may have left dates unread."""
    column = next((c for c in plan.columns if c.name == name and c.parsed), None)
    if column is None:
        typed = pa.chunked_array([pa.array(cells, pa.string())])
        alone = _planned(name, typed[: rows or len(typed)], reading, is_volume=False)
        if [c.role for c in alone.columns] == ["number"]:
            column, reader = alone.columns[0], RowReader(alone, [name], name, reading)
            cells = reader.parse(pa.table({name: typed})).values[name]
    return group_cells(name, column, cells, max(min(_MOST_VALUES, _MOST_CELLS // k), 50))


def _planned(name: str, cells: pa.ChunkedArray, reading: Reading, is_volume: bool) -> Plan:
    """How a fit would read the column. It stands beside a usable one, lest the table be refused."""
    cells = cells.take(np.arange(0, len(cells), 1 + len(cells) // SCORED_ROWS))
    usable = pa.array(np.arange(len(cells)) % 2 + 0.5)
    table = pa.table({name: cells, f"{name} and another": usable})
    recipe = Recipe(reading=reading, volume=name if is_volume else None)
    try:
        columns = infer_plan(Sample(table, len(table), {}), recipe, Observer()).columns
    except InputError:
        if is_volume:
            raise
        columns = ()
    return Plan(columns=tuple(column for column in columns if column.origin == name))


def _no_numbers(name: str) -> InputError:
    return InputError(f"{name} holds no numbers. Give --volume a column of units sold.")
