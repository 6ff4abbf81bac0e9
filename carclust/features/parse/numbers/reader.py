"""The number columns of one file, which may write them otherwise than the fitted table did.

The decimal mark, the order of day and month and any added unit are each settled once for a file.
A later batch that contradicts them is refused.
"""

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from carclust.arrays import Bools, Floats
from carclust.errors import InputError
from carclust.features.parse.cells import quoted
from carclust.features.parse.dates import day_order, read_dates
from carclust.features.parse.issues import ParseWarnings
from carclust.features.parse.numbers import decimal_mark
from carclust.features.parse.numbers.affixes import affix_of
from carclust.features.parse.numbers.conversion import Conversion, TargetUnit, conversion
from carclust.features.parse.numbers.numerals import OTHER_MARK
from carclust.features.parse.numbers.values import (
    Numbers,
    is_plain,
    plain_values,
    prepared,
    read_numbers,
)
from carclust.features.parse.parts.reader import CompoundCells
from carclust.features.plan import Column, Mark

_CONTRARY_CELLS = 10  # fewer are strays, and not another way of writing
_JOINED_COLUMNS = 32  # so that short batches of wide tables cost few casts
_JOINED_ROWS = 4096


class NumberReader:
    """Reads the same columns from each batch of a file."""

    def __init__(
        self, columns: list[Column], table_name: str, decimal: Mark | None, tally: ParseWarnings
    ) -> None:
        self._columns, self._table_name = list(columns), table_name
        self._decimal, self._tally = decimal, tally
        self._plain = [False] * len(columns)
        self._doubtful: dict[str, str] = {}  # a cell of each column that either mark can read
        self._day_first: dict[str, bool] = {}
        self._extra_units: dict[str, str] = {}
        self._rescaled: dict[int, Conversion] = {}  # from the file's unit to the plan's
        self._parts: dict[str, list[int]] = {}  # the columns that each split column gives
        for index, column in enumerate(columns):
            if column.part:
                self._parts.setdefault(column.origin, []).append(index)

    def declare_units(self, units: dict[str, str]) -> None:
        """Take note of the units that the file gives under its headers, by input column."""
        for index, column in enumerate(self._columns):
            term = affix_of("", unit := units.get(column.origin, ""))
            wanted = column.exact_units and column.unit not in ("", unit) and not column.part
            if wanted and term and term.spelling and term.unit.known:
                self._rescaled[index] = conversion(term, TargetUnit.of(column))
                if np.isnan(self._rescaled[index].factor):
                    raise InputError(
                        f"{self._table_name} gives {column.origin} in {unit}, but the model was "
                        f"fitted on {column.unit}. Convert the column, or fit again."
                    )
                factor, offset, _ = self._rescaled[index]
                low, high = ((end - offset) / factor for end in column.span or (0, 0))
                self._columns[index] = replace(column, unit=unit, span=(low, high))

    def read(self, cells: list[pa.Array], rows: int) -> tuple[Floats, dict[str, Bools]]:
        """The values as [columns, rows], and the unreadable rows of each column that has any."""
        compound = {
            origin: CompoundCells(cells[first], self._columns[first])
            for origin, (first, *_) in self._parts.items()
        }
        if rows and not self._doubtful:
            self._settle_marks(cells, compound)
        block, unreadable = np.empty((len(cells), rows)), {}
        for start in range(0, len(cells), _JOINED_COLUMNS):
            group = slice(start, start + _JOINED_COLUMNS)
            if rows <= _JOINED_ROWS and (joined := self._joined(cells, group)) is not None:
                block[group] = joined.reshape(block[group].shape)
                continue
            for index, column in enumerate(self._columns[group], start):
                if column.part:
                    continue
                numbers = (self._dates if column.date else self._quantities)(cells[index], column)
                block[index] = numbers.values
                if numbers.unreadable.any() and column.name in self._tally.required:
                    unreadable[column.name] = numbers.unreadable
                    self._tally.unreadable(column, cells[index], numbers.unreadable)
        for origin, indices in self._parts.items():
            columns = [self._columns[index] for index in indices]
            block[indices], unread = compound[origin].read(columns)
            required = [column for column in columns if column.name in self._tally.required]
            if required and unread.any():
                unreadable |= {column.name: unread for column in required}
                self._tally.unreadable(required[0], cells[indices[0]], unread)
        for index, column in enumerate(self._columns):
            for value in column.placeholders:
                block[index, block[index] == value] = np.nan
        for index, (factor, offset, _) in self._rescaled.items():
            block[index] = block[index] * factor + offset
        return block, unreadable

    def _joined(self, cells: list[pa.Array], group: slice) -> Floats | None:
        if not all(self._plain[group]) or any(
            c.type != cells[group.start].type for c in cells[group]
        ):
            return None
        return plain_values(prepared(pa.concat_arrays(cells[group]), self._columns[group.start]))

    def _settle_marks(self, cells: list[pa.Array], compound: dict[str, CompoundCells]) -> None:
        def evidence_in(array: pa.Array, column: Column) -> decimal_mark.Evidence:
            if column.date or column.part in ("tag", "count"):
                return decimal_mark.Evidence()
            if column.part:
                array = compound[column.origin].pieces(column).texts
            return decimal_mark.weigh(array)

        weighed = [
            (column, evidence_in(array, column))
            for column, array in zip(self._columns, cells, strict=True)
        ]
        self._doubtful = {column.name: evidence.example for column, evidence in weighed}
        self._columns = [
            replace(column, decimal=self._decimal or mark)
            for column, mark in zip(self._columns, decimal_mark.marks_of_file(weighed), strict=True)
        ]
        self._plain = [is_plain(column) for column in self._columns]

    def _quantities(self, cells: pa.Array, column: Column) -> Numbers:
        numbers = read_numbers(cells, column, self._extra_units.get(column.name))
        if numbers.extra_units:
            commonest = numbers.extra_units.most_common(1)[0][0]
            unit = self._extra_units.setdefault(column.name, commonest)
            if len(numbers.extra_units) > 1:
                numbers = read_numbers(cells, column, unit)
            self._tally.extra_unit(column, unit, numbers.extra_units.total())
        if strays := numbers.other_mark:
            self._tally.other_mark(column, next(iter(strays)), strays.total())
            if strays.total() >= _CONTRARY_CELLS and column.name in self._tally.required:
                self._refuse_two_marks(cells, column)
        return numbers

    def _refuse_two_marks(self, cells: pa.Array, column: Column) -> None:
        evidence, other = decimal_mark.weigh(cells), OTHER_MARK[column.decimal]
        doubtful = evidence.example or self._doubtful[column.name]
        if doubtful and evidence.verdict == other:
            raise InputError(
                f"In {self._table_name}, {column.origin} is read with the decimal mark "
                f"'{column.decimal}' but has many cells with '{other}', so {quoted(doubtful)} is "
                "unclear. Save the file with one mark, and name it with --decimal."
            )

    def _dates(self, cells: pa.Array, column: Column) -> Numbers:
        cells = cells if pa.types.is_timestamp(cells.type) else prepared(cells, column)
        shown, doubtful = day_order(cells)
        orders = (self._day_first.get(column.name), shown, column.day_first)
        day_first = next((order for order in orders if order is not None), None)
        if doubtful and day_first is None:
            raise InputError(
                f"In {self._table_name}, {quoted(doubtful)} in {column.origin} could have the day "
                "or the month first. Write the dates as in 2024-03-01, or fit with a recipe that "
                "sets day_first."
            )
        if day_first is not None and (doubtful or shown is not None):
            self._day_first[column.name] = day_first
        numbers = read_dates(cells, day_first, serials=True)
        if shown not in (None, day_first) and numbers.unreadable.sum() >= _CONTRARY_CELLS:
            raise InputError(
                f"In {self._table_name}, {column.origin} has the day first in some rows and the "
                "month first in others. Write the dates as in 2024-03-01."
            )
        return numbers
