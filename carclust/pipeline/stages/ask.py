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
from carclust.errors import InputError, UsageError
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import placeable
from carclust.methods.examples.questions import typical_rows, unsure_rows
from carclust.methods.geometry import single_threaded
from carclust.observer import Observer
from carclust.pipeline.examples.pins import find_rows
from carclust.pipeline.examples.reading import (
    ANSWER,
    ROW,
    SUGGESTED,
    answer_column,
    as_input,
    open_examples,
)
from carclust.pipeline.examples.teaching import beside, names_of
from carclust.pipeline.fitting.prepare import SAMPLE_ROWS
from carclust.pipeline.labelling.batches import RowSource
from carclust.pipeline.labelling.output import moved_aside
from carclust.pipeline.labelling.table import refuse_clobbering
from carclust.pipeline.model import input_columns
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.storage import SavedModel
from carclust.settings import Compute, Reading
from carclust.store.editable import back_up
from carclust.tables.cells import as_text, flat
from carclust.tables.formats import TABLE_FORMATS, refuse_other_format
from carclust.tables.headers import header_key
from carclust.tables.read.source import Source, access_of, open_table
from carclust.tables.sampling import sample_table
from carclust.tables.table import Batch, Table
from carclust.tables.write.output import open_output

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
    with open_table(table, given.reading, log, columns) as opened:
        numbered = _Numbered(opened)
        cells = sample_table(numbered, SAMPLE_ROWS, seed, log, numbered.columns).cells
        numbers, cells = cells.column(0).to_numpy(), cells.remove_column(0)
        values = RowSource.of(fitted, opened, given.reading).parse(cells).values
    x, allowed = fitted.encoder.transform(values), placeable(stored.plan, values)
    earlier = _earlier(path, columns, given.reading, log)
    if earlier is not None:
        asked = as_input(earlier, columns)
        parsed = RowReader(stored.plan, asked.column_names, str(path), given.reading).parse(asked)
        allowed &= find_rows(x, fitted.encoder.transform(parsed.values)) < 0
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
        _write(path, own if earlier is None else _appended(earlier, own), log)
    return Questions(rows=numbers[rows].tolist(), earlier=0 if earlier is None else len(earlier))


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
        seen = 0
        for batch in self.table.batches():
            numbers = pa.array(seen + 1 + np.arange(len(batch.cells)))
            seen += len(numbers)
            yield Batch(batch.cells.add_column(0, "", numbers))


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


def _earlier(path: Path, columns: list[str], reading: Reading, log: Observer) -> pa.Table | None:
    """What the file holds already."""
    if not path.is_file() or not path.stat().st_size:
        return None
    with open_examples(path, columns, reading, log) as table:
        try:
            answer_column(table)
        except InputError:
            raise InputError(
                f"{path} exists, and has no column {ANSWER!r}. Give -o another name."
            ) from None
        parts = [pa.Table.from_batches([batch.cells]) for batch in table.batches()]
    return pa.concat_tables(parts, promote_options="permissive") if parts else None


def _appended(earlier: pa.Table, new: pa.Table) -> pa.Table:
    """The new rows under the earlier ones, whose columns keep their order and the user's notes."""
    spelling = {header_key(name): name for name in earlier.column_names}
    new = new.rename_columns([spelling.get(header_key(name), name) for name in new.column_names])
    shared = set(earlier.column_names) & set(new.column_names)
    unlike = [name for name in shared if earlier[name].type != new[name].type]
    parts = []
    for part in (earlier, new):
        for name in unlike:
            part = part.set_column(part.column_names.index(name), name, as_text(flat(part[name])))
        parts.append(part)
    return pa.concat_tables(parts, promote_options="permissive")


def _write(path: Path, cells: pa.Table, log: Observer) -> None:
    if path.suffix.lower() == ".xlsx" and path.is_file() and path.stat().st_size:
        from python_calamine import CalamineWorkbook

        if len(CalamineWorkbook.from_path(path).sheet_names) > 1:  # only one is written back
            log.warn(back_up(path))
    columns = [flat(column) for column in cells.columns]
    with open_output(path) as output:
        output.write(pa.record_batch(columns, schema=cells.schema))
