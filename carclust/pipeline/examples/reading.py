"""Reading answers: from a file of their own, or from a partly filled column of the table."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carclust.access import Access
from carclust.arrays import Ints
from carclust.errors import InputError, suggest
from carclust.features.parse.headers import Headers
from carclust.features.parse.reader import RowReader
from carclust.features.plan import Column, Plan
from carclust.observer import Observer
from carclust.pipeline.labelling.output import moved_aside
from carclust.settings import Reading
from carclust.tables.cells import flat
from carclust.tables.headers import header_key
from carclust.tables.read.source import Source, access_of, open_table
from carclust.tables.table import LinedTable, Table

ROW, ANSWER, SUGGESTED = ADDED = "row", "segment", "suggested"  # the columns that `ask` adds
MAX_EXAMPLES = 100_000


@dataclass(frozen=True)
class Answers:
    """The answered rows of a table, as typed."""

    table: str
    cells: pa.Table  # under the names of the fitted table's columns
    names: "pd.Series[str]"
    rows: Ints  # among all the rows of their file, from 0
    lines: Callable[[], Ints | None]  # of all those rows, if the file has lines
    reading: Reading
    access: Access = Access()  # noqa: RUF009

    def place(self, answer: int) -> str:
        """Where the user will find an answer."""
        row, lines = self.rows[answer], self.lines()
        return f"row {row + 1}" if lines is None else f"line {lines[row]}"


def read_answers(source: Source | None, columns: list[str], log: Observer) -> Answers | None:
    """The filled rows of an examples file for a table with these columns."""
    if source is None:
        return None
    with open_examples(source, columns, log) as table:
        answer = answer_column(table)
        answers = _answered(table, answer, Reading())
        if not len(answers.names):
            raise InputError(
                f"{table.name} has no answers. Type a segment's name in its column {answer!r}."
            )
        answers.lines()  # while the file is open
    return replace(answers, cells=as_input(answers.cells, columns), access=access_of(source))


def known_answers(table: Table, plan: Plan, reading: Reading) -> Answers | None:
    """The rows that are filled in the plan's `--known` column, if the table has it."""
    column = Headers(table.columns).find_input(plan.known) if plan.known else None
    return _answered(table, column, reading) if column else None


def open_examples(
    source: Source, columns: list[str], log: Observer
) -> AbstractContextManager[Table]:
    """Open an examples file, which need not be saved the way that the table is."""
    return open_table(source, Reading(), log, [ANSWER, *columns])


def answer_column(table: Table) -> str:
    """The table's spelling of `segment`."""
    if answer := Headers(table.columns).find(ANSWER):
        return answer
    raise InputError(
        f"{table.name} has no column {ANSWER!r} for your answers.{suggest(ANSWER, table.columns)} "
        "`carclust ask` writes a file that has one."
    )


def as_input(cells: pa.Table, columns: list[str]) -> pa.Table:
    """The cells as the table has them, less what `ask` did to write them.

    It moved the table's own `row`, `segment` or `suggested` aside, and put an apostrophe before
    whatever a spreadsheet would run.
    """
    keys = list(map(header_key, cells.column_names))
    renamed = {ANSWER: "answer of ask"}
    for moved, own in zip(moved_aside(columns, list(ADDED)), columns, strict=True):
        if moved != own and header_key(moved) in keys:
            renamed |= {header_key(own): f"{own} of ask", header_key(moved): own}
    names = [renamed.get(key, name) for key, name in zip(keys, cells.column_names, strict=True)]
    fields = [field.with_name(name) for field, name in zip(cells.schema, names, strict=True)]
    return pa.table(list(map(_unguarded, cells.columns)), schema=pa.schema(fields))


def all_cells(table: Table) -> pa.Table:
    """A small table, whole."""
    return _joined(table, [batch.cells for batch in table.batches()])


def row_hints(cells: pa.Table) -> Ints:
    """The row of the table, from 0, that `ask` took each from, or -1. It may have changed since."""
    headers = Headers(cells.column_names)
    if not (name := headers.find(f"{ROW} of ask") or headers.find(ROW)):
        return np.full(len(cells), -1)
    numbers = pd.to_numeric(flat(cells[name]).to_pandas(), errors="coerce")
    return np.asarray(numbers.where(numbers.between(1, 1e15), 0), int) - 1


def numbered(table: Table) -> Iterator[tuple[Ints, pa.RecordBatch]]:
    """Each batch's cells, with their rows' positions in the table."""
    seen = 0
    for batch in table.batches():
        yield np.arange(seen, seen + len(batch.cells)), batch.cells
        seen += len(batch.cells)


def cells_at(table: Table, rows: Ints) -> pa.Table:
    """These rows of a table, as far as it has them."""
    return _joined(table, [cells.filter(np.isin(at, rows)) for at, cells in numbered(table)])


def _answered(table: Table, column: str, reading: Reading) -> Answers:
    alone = Plan(columns=(Column(name=column, role="label", reason="answers"),))
    reader = RowReader(alone, [column], table.name, reading)

    def names_in(cells: pa.RecordBatch | pa.Table) -> "pd.Series[str]":
        names = reader.parse(cells.select([column])).label
        assert names is not None
        return names.mask(names == "-")

    parts, rows = [], [np.empty(0, int)]
    for positions, batch in numbered(table):
        filled = names_in(batch).notna().to_numpy()
        parts.append(batch.filter(filled))
        rows.append(positions[filled])
        if sum(map(len, rows)) > MAX_EXAMPLES:
            raise InputError(
                f"{table.name} has over {MAX_EXAMPLES:,} answers in {column!r}. A few hundred for "
                "each segment are plenty."
            )
    cells = _joined(table, parts)
    lines = cache(table.line_numbers) if isinstance(table, LinedTable) else lambda: None
    return Answers(table.name, cells, names_in(cells), np.concatenate(rows), lines, reading)


def _joined(table: Table, batches: list[pa.RecordBatch]) -> pa.Table:
    nothing = pa.table({name: pa.array([], pa.string()) for name in table.columns})
    parts = [pa.Table.from_batches([batch]) for batch in batches]
    return pa.concat_tables(parts or [nothing], promote_options="permissive")


def _unguarded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    is_text = cells.type == pa.string()
    return pc.replace_substring_regex(cells, r"^'([-+=@\t\r])", r"\1") if is_text else cells
