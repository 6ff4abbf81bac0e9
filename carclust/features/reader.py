"""Replaying a plan on the rows of one file."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from carclust.arrays import Bools, Floats
from carclust.errors import InputError
from carclust.features import marks
from carclust.features.categories import LevelReader
from carclust.features.cells import (
    as_text,
    distinct,
    flat,
    is_missing,
    level_key,
    quoted,
    rewritten,
    tidy,
)
from carclust.features.dates import day_order, read_dates
from carclust.features.matching import match_columns
from carclust.features.numerals import OTHER_MARK
from carclust.features.parsed import Parsed
from carclust.features.plan import Column, Plan
from carclust.features.quantities import Numbers, prepared, read_numbers
from carclust.features.remarks import Tally, row_issues
from carclust.settings import Reading
from carclust.tables.table import Batch

_CONTRARY_CELLS = 10  # fewer are strays, and not another way of writing


class RowReader:
    """Parses the batches of one file, in order.

    A file may write numbers and dates otherwise than the fitted table did. That is settled once,
    and a later batch that contradicts it is refused.
    """

    def __init__(self, plan: Plan, columns: list[str], table_name: str, reading: Reading) -> None:
        self._plan, self._table_name, self._decimal = plan, table_name, reading.decimal
        found = match_columns(plan, columns, table_name)
        positions = {name: index for index, name in enumerate(columns)}
        self._positions = {origin: positions[name] for origin, name in found.items()}
        self._columns = {column.name: column for column in plan.columns if column.parsed}
        self._levels = {c.name: LevelReader(c) for c in plan.columns if c.role == "category"}
        self._marks_settled = False
        self._doubtful: dict[str, str] = {}  # a cell of each column that either mark can read
        self._day_first: dict[str, bool] = {}
        self._extra_units: dict[str, str] = {}
        self._tally = Tally()

    def parse(self, cells: pa.RecordBatch | pa.Table) -> Parsed:
        """Read the rows of `cells`, whose columns are the file's."""
        if not self._marks_settled and cells.num_rows:
            self._settle_marks(cells)
        numbers = [name for name, column in self._columns.items() if column.role == "number"]
        block, rows = (
            np.empty((len(numbers), cells.num_rows)),
            {n: i for i, n in enumerate(numbers)},
        )
        others: dict[str, Any] = {}
        flags = Parsed(pd.DataFrame())
        for name, column in self._columns.items():
            raw = self._cells(cells, column.origin)
            if column.role == "number":
                block[rows[name]] = values = self._numbers(raw, column, flags)
                absent = np.isnan(values)
            elif column.role == "category":
                others[name] = self._category(raw, column, flags)
                absent = others[name].codes < 0
            else:
                others[name] = _strings(_without_markers(rewritten(raw, column)).fill_null(""))
                absent = (others[name] == "").to_numpy()
            _flag(flags.missing, name, absent)
        frame = pd.DataFrame(block.T, columns=pd.Index(numbers, dtype="str"), copy=False)
        if others:
            frame = pd.concat([frame, pd.DataFrame(others, copy=False)], axis=1)
        names, label = self._names(cells), self._label(cells)
        return Parsed(frame, flags.unreadable, names, label, flags.missing, flags.unseen)

    def issues(self, batch: Batch, parsed: Parsed) -> pa.Array:
        """What was imputed, unreadable or unseen in each row; "" for most."""
        return row_issues(self._columns, parsed, batch.short_rows)

    def warnings(self) -> list[str]:
        """What the batches so far held that the user should check, a line for a column."""
        return self._tally.warnings()

    def _cells(self, cells: pa.RecordBatch | pa.Table, origin: str) -> pa.Array:
        if origin not in self._positions:
            return pa.nulls(cells.num_rows, pa.string())
        return flat(cells.column(self._positions[origin]))

    def _settle_marks(self, cells: pa.RecordBatch | pa.Table) -> None:
        weighed = [
            (column, marks.weigh(self._cells(cells, column.origin)))
            for column in self._columns.values()
            if (column.role == "number" or column.bins) and not column.date
        ]
        for (column, evidence), mark in zip(weighed, marks.marks_of_file(weighed), strict=True):
            self._columns[column.name] = replace(column, decimal=self._decimal or mark)
            self._doubtful[column.name] = evidence.example
        self._marks_settled = True

    def _numbers(self, cells: pa.Array, column: Column, flags: Parsed) -> Floats:
        numbers = self._dates(cells, column) if column.date else self._quantities(cells, column)
        _flag(flags.unreadable, column.name, numbers.unreadable)
        if column.name in flags.unreadable:
            self._tally.unreadable(column, cells, numbers.unreadable)
        return numbers.values

    def _quantities(self, cells: pa.Array, column: Column) -> Numbers:
        numbers = read_numbers(cells, column, self._extra_units.get(column.name))
        if numbers.extra_units and column.name not in self._extra_units:
            self._extra_units[column.name] = unit = numbers.extra_units.most_common(1)[0][0]
            if len(numbers.extra_units) > 1:
                numbers = read_numbers(cells, column, unit)
        if numbers.extra_units:
            self._tally.extra_unit(
                column, self._extra_units[column.name], numbers.extra_units.total()
            )
        if numbers.other_mark >= _CONTRARY_CELLS:
            self._refuse_two_marks(cells, column)
        return numbers

    def _refuse_two_marks(self, cells: pa.Array, column: Column) -> None:
        evidence, other = marks.weigh(cells), OTHER_MARK[column.decimal]
        doubtful = evidence.example or self._doubtful.get(column.name)
        if doubtful and evidence.verdict == other:
            raise InputError(
                f"In {self._table_name}, {column.origin} is read with the decimal mark "
                f"'{column.decimal}' but has many cells with '{other}', so {quoted(doubtful)} is "
                "unclear. Save the file with one mark, and name it with --decimal."
            )

    def _dates(self, cells: pa.Array, column: Column) -> Numbers:
        cells = prepared(cells, column)
        shown, doubtful = day_order(cells)
        settled = self._day_first.get(column.name)
        day_first = next((d for d in (settled, shown, column.day_first) if d is not None), None)
        if doubtful and day_first is None:
            raise InputError(
                f"In {self._table_name}, {quoted(doubtful)} in {column.origin} could have the day "
                "or the month first. Write the dates as in 2024-03-01, or fit with a recipe that "
                "sets day_first."
            )
        if day_first is not None and (doubtful or shown is not None):
            self._day_first[column.name] = day_first
        numbers = read_dates(cells, day_first)
        if (
            shown == (not day_first)
            and settled is not None
            and numbers.unreadable.sum() >= _CONTRARY_CELLS
        ):
            raise InputError(
                f"In {self._table_name}, {column.origin} has the day first in some rows and the "
                "month first in others. Write the dates as in 2024-03-01."
            )
        return numbers

    def _category(self, cells: pa.Array, column: Column, flags: Parsed) -> pd.Categorical:
        reader = self._levels[column.name]
        if column.bins:
            values = self._numbers(cells, column, flags)
            ranks = np.searchsorted(column.bins, values)
            return reader.from_codes(np.where(np.isnan(values), -1, ranks))
        levels, known = reader.read(cells), len(column.levels) + len(column.rare)
        if len(levels.categories) > known:
            flags.unseen[column.name] = unseen = levels.codes >= known
            self._tally.unseen(column, levels.categories[known], int(unseen.sum()))
        return levels

    def _names(self, cells: pa.RecordBatch | pa.Table) -> "pd.Series[str] | None":
        if self._plan.name_column not in self._positions:
            return None
        names = as_text(self._cells(cells, self._plan.name_column))
        return _strings(pc.utf8_trim_whitespace(names).fill_null(""))

    def _label(self, cells: pa.RecordBatch | pa.Table) -> "pd.Series[str] | None":
        column = next((c for c in self._plan.columns if c.role == "label"), None)
        if not column or column.origin not in self._positions:
            return None
        return _strings(label_classes(rewritten(self._cells(cells, column.origin), column)))


def label_classes(cells: pa.Array) -> pa.Array:
    """Known classes, each under one spelling, and null where the class is not known."""
    codes, spellings = distinct(cells)
    names: dict[str, str] = {}
    classes = [
        None if is_missing(text) and text != "-" else names.setdefault(level_key(text), text)
        for text in map(tidy, spellings.to_pylist())
    ]
    return pa.array(classes, pa.string()).take(codes)


def _without_markers(prose: pa.Array) -> pa.Array:
    prose = pc.utf8_trim_whitespace(prose)
    short = prose.filter(pc.less(pc.binary_length(prose), 16)).unique().to_pylist()
    markers = pa.array([cell for cell in short if is_missing(cell)], pa.string())
    return pc.if_else(pc.is_in(prose, markers), None, prose)


def _strings(cells: pa.Array) -> "pd.Series[str]":
    return pd.Series(pd.array(cells, dtype="str"), copy=False)


def _flag(flags: dict[str, Bools], name: str, rows: Bools) -> None:
    if rows.any():
        flags[name] = rows
