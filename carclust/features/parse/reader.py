"""Replaying a plan on the rows of one file."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools
from carclust.features.parse.cells import (
    distinct,
    is_missing,
    level_key,
    missing_among,
    rewritten,
    tidy,
)
from carclust.features.parse.formatted import FormattedNumbers
from carclust.features.parse.headers import match_columns
from carclust.features.parse.issues import ParseWarnings, row_issues
from carclust.features.parse.levels import LevelReader
from carclust.features.parse.numbers.reader import NumberReader
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.settings import Reading
from carclust.tables.cells import as_text, declared_unit, flat
from carclust.tables.table import Batch


class RowReader:
    """Parses the batches of one file, in order."""

    def __init__(self, plan: Plan, columns: list[str], table_name: str, reading: Reading) -> None:
        self._plan, self._started = plan, False
        found = match_columns(plan, columns, table_name)
        positions = {name: index for index, name in enumerate(columns)}
        self._positions = {origin: positions[name] for origin, name in found.items()}
        self._formatted = FormattedNumbers(plan, self._positions)
        self._columns = {column.name: column for column in plan.columns if column.parsed}
        self._levels = {c.name: LevelReader(c) for c in plan.columns if c.role == "category"}
        self._required = {column.name: column for column in plan.required}
        self._tally = ParseWarnings(self._required)
        numbers = [column for column in self._columns.values() if column.role == "number"]
        self._number_names = pd.Index([column.name for column in numbers], dtype="str")
        self._counted = numbers + [column for column in self._columns.values() if column.bins]
        self._parts: dict[str, list[str]] = {}
        for column in numbers:
            if column.part:
                self._parts.setdefault(column.origin, []).append(column.name)
        self._numbers = NumberReader(self._counted, table_name, reading.decimal, self._tally)

    def parse(self, cells: pa.RecordBatch | pa.Table) -> Parsed:
        """Read the rows of `cells`, whose columns are the file's."""
        if not self._started:
            self._started, fields = True, list(cells.schema)
            units = {name: declared_unit(fields[at]) for name, at in self._positions.items()}
            self._numbers.declare_units(units)
        cells = self._formatted.as_fitted(cells)
        raw = [self._cells(cells, column.origin) for column in self._counted]
        block, unreadable = self._numbers.read(raw, cells.num_rows)  # [columns, rows]
        width, absent = len(self._number_names), np.isnan(block)
        missing = {self._counted[i].name: absent[i] for i in np.flatnonzero(absent.any(axis=1))}
        missing.pop(self._plan.volume or "", None)
        self._excuse_absent_parts(missing)
        others: dict[str, Any] = {}
        unseen: dict[str, Bools] = {}
        for index, column in enumerate(self._counted[width:], width):
            ranks = np.where(absent[index], -1, np.searchsorted(column.bins, block[index]))
            others[column.name] = self._levels[column.name].from_codes(ranks)
        for name, column in self._columns.items():
            if column.role == "text":
                others[name] = _prose(rewritten(self._cells(cells, column.origin), column))
                _flag(missing, name, (others[name] == "").to_numpy())
            elif column.role == "category" and not column.bins:
                levels = self._levels[name].read(self._cells(cells, column.origin))
                _flag(missing, name, levels.codes < 0)
                _flag(unseen, name, self._unseen(levels, column))
                others[name] = self._levels[name].ranked(levels)
        frame = pd.DataFrame(block[:width].T, columns=self._number_names, copy=False)
        if others:
            frame = pd.concat([frame, pd.DataFrame(others, copy=False)], axis=1)
        return Parsed(frame, unreadable, self._names(cells), self._label(cells), missing, unseen)

    def issues(self, batch: Batch, parsed: Parsed) -> pa.Array:
        """What was imputed, unreadable or unseen in each row; "" for most."""
        return row_issues(self._required, parsed, batch.short_rows)

    def warnings(self) -> list[str]:
        """What the batches so far held that the user should check, a line for a column."""
        return self._tally.warnings()

    def _excuse_absent_parts(self, missing: dict[str, Bools]) -> None:
        """A cell of `95 kWh` has no cc, and nothing in it to correct."""
        for names in self._parts.values():
            flags = [missing.pop(name) for name in names if name in missing]
            if len(flags) == len(names):
                blank = np.logical_and.reduce(flags)
                for name in names:
                    _flag(missing, name, blank)

    def _cells(self, cells: pa.RecordBatch | pa.Table, origin: str) -> pa.Array:
        if origin not in self._positions:
            return pa.nulls(cells.num_rows, pa.string())
        return flat(cells.column(self._positions[origin]))

    def _unseen(self, levels: pd.Categorical, column: Column) -> Bools:
        known = len(column.levels) + len(column.rare)
        unseen = levels.codes >= known
        if len(levels.categories) > known:
            self._tally.unseen(column, levels.categories[known], int(unseen.sum()))
        return unseen

    def _names(self, cells: pa.RecordBatch | pa.Table) -> "pd.Series[str] | None":
        if self._plan.name_column not in self._positions:
            return None
        names = as_text(self._cells(cells, self._plan.name_column))
        return _strings(pc.utf8_trim_whitespace(names))

    def _label(self, cells: pa.RecordBatch | pa.Table) -> "pd.Series[str] | None":
        column = next((c for c in self._plan.columns if c.role == "label"), None)
        if not column or column.origin not in self._positions:
            return None
        return _strings(_classes(rewritten(self._cells(cells, column.origin), column)))


def _classes(cells: pa.Array) -> pa.Array:
    """Known classes, each under one spelling, and null where the class is not known."""
    codes, spellings = distinct(cells)
    names: dict[str, str] = {}
    classes = [
        None if is_missing(text) and text != "-" else names.setdefault(level_key(text), text)
        for text in map(tidy, spellings.to_pylist())
    ]
    return pa.array(classes, pa.string()).take(codes)


def _prose(prose: pa.Array) -> "pd.Series[str]":
    prose = pc.utf8_trim_whitespace(prose)
    missing = missing_among(prose, among_numbers=False)
    return _strings(pc.if_else(missing, "", prose) if missing.any() else prose)


def _strings(cells: pa.Array) -> "pd.Series[str]":
    return pd.Series(pd.array(cells, dtype="str"), copy=False)


def _flag(flags: dict[str, Bools], name: str, rows: Bools) -> None:
    if rows.any():
        flags[name] = rows
