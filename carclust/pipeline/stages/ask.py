"""The `ask` stage: the rows most worth an answer, in a file that `--examples` reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from carclust.access import no_wider_than
from carclust.arrays import Bools, Floats, Ints
from carclust.errors import UsageError
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import placeable
from carclust.methods.examples.questions import typical_rows, unsure_rows
from carclust.methods.geometry import single_threaded
from carclust.observer import Observer
from carclust.pipeline.examples.appending import ExamplesFile
from carclust.pipeline.examples.pins import find_rows
from carclust.pipeline.examples.reading import ANSWER, ROW, SUGGESTED, as_input, numbered
from carclust.pipeline.examples.restoring import restored
from carclust.pipeline.examples.teaching import beside, names_of
from carclust.pipeline.fitting.prepare import SAMPLE_ROWS
from carclust.pipeline.labelling.output import moved_aside
from carclust.pipeline.labelling.table import refuse_clobbering
from carclust.pipeline.model import input_columns
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.storage import SavedModel
from carclust.settings import Compute, Reading
from carclust.tables.formats import TABLE_FORMATS, refuse_other_format
from carclust.tables.read.source import Source, access_of, open_table
from carclust.tables.sampling import sample_table
from carclust.tables.table import Batch, Table

MAX_QUESTIONS = 2000


class Questions(msgspec.Struct, frozen=True, kw_only=True):
    """The rows that `ask` added to the file."""

    rows: list[int]  # of the table, from 1
    earlier: int  # rows that the file had already


def ask(
    table: Source,
    output: str | Path,
    n: int = 30,
    *,
    model: str | Path = "saves",
    observer: Observer | None = None,
    **options: Any,
) -> Questions:
    """Add the `n` rows most worth an answer to `output`, and keep what it already holds."""
    given, log = ParsedOptions(options, Reading, Compute), observer or Observer()
    if not 1 <= n <= MAX_QUESTIONS:
        raise UsageError(f"-n is {n}; give a number from 1 to {MAX_QUESTIONS:,}.")
    refuse_clobbering(model, [table], output)
    refuse_other_format(output, TABLE_FORMATS)
    stored, path = SavedModel.published(model), Path(output)
    fitted, columns, seed = stored.model, input_columns(stored.plan), given.compute.seed
    file = ExamplesFile.read(path, columns, log)
    with open_table(table, given.reading, log, columns) as opened:
        reader = RowReader(stored.plan, opened.columns, opened.name, given.reading)
        counted = _Numbered(opened)
        cells = sample_table(counted, SAMPLE_ROWS, seed, log, counted.columns).cells
        numbers, cells = cells.column(0).to_numpy(), cells.remove_column(0)
        values = reader.parse(cells).values
        x, allowed = fitted.encoder.transform(values), placeable(stored.plan, values)
        if file.cells is not None:
            typed = as_input(file.cells, columns)
            asked = RowReader(stored.plan, typed.column_names, str(path), Reading()).parse(typed)
            earlier = restored(stored.plan, asked.values, typed, values, opened, given.reading)
            allowed &= find_rows(x, fitted.encoder.transform(earlier)) < 0
    with single_threaded():
        rows = _chosen(stored, x, allowed, n, seed)
    if len(rows) < n:
        log.warn(f"{opened.name} has only {len(rows):,} different rows left to ask about.")
    labels = fitted.assigner(given.compute)(x[rows]).labels if len(rows) else rows
    added = {
        ROW: pa.array(numbers[rows], pa.int64()),
        ANSWER: pa.array([""] * len(rows), pa.string()),
        SUGGESTED: pa.array([fitted.names[label] for label in labels], pa.string()),
    }
    own = cells.take(rows).rename_columns(moved_aside(cells.column_names, list(added)))
    for place, (name, column) in enumerate(added.items()):
        own = own.add_column(place, name, column)
    with no_wider_than(access_of(table)):
        file.add(own, stored.plan, log)
    return Questions(rows=numbers[rows].tolist(), earlier=len(file.cells or ()))


@dataclass(frozen=True)
class _Numbered:
    """A table with its rows' numbers in front."""

    table: Table

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def columns(self) -> list[str]:
        return ["", *self.table.columns]

    def batches(self) -> Iterator[Batch]:
        for rows, cells in numbered(self.table):
            yield Batch(cells.add_column(0, "", pa.array(rows + 1)))


def _chosen(stored: SavedModel, x: Floats, allowed: Bools, n: int, seed: int) -> Ints:
    if (examples := stored.examples) is None:
        return typical_rows(x, n, allowed, seed)
    known, (answers, names) = stored.encoder.transform(examples.values), names_of(examples)
    allowed = allowed & (find_rows(x, known) < 0)
    if len(names) < 2 or not allowed.any():
        return typical_rows(x, n, allowed, seed)
    x, rows = beside(x, known)
    allowed = np.pad(allowed, (0, len(x) - len(allowed)))
    return unsure_rows(x, stored.encoder.layout, rows, answers, n, allowed, seed)
