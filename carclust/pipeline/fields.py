"""A column that an option names: one of the table's, or one that the recipe derives."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from carclust.arrays import Bools, Floats, Ints
from carclust.errors import InputError, suggest
from carclust.features.parse.cells import (
    distinct,
    fold,
    level_key,
    may_be_missing,
    rewrite,
    spread_over,
)
from carclust.features.parse.dates import read_dates
from carclust.features.parse.headers import Headers
from carclust.features.parse.numbers import decimal_mark
from carclust.features.parse.numbers.values import read_numbers
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight.wording import is_price, price_column
from carclust.settings import Reading
from carclust.tables.cells import as_text, flat
from carclust.tables.headers import header_key
from carclust.tables.table import Table

Cells: TypeAlias = pa.RecordBatch | pa.Table

_CELLS_JUDGED = 5000


@dataclass(frozen=True)
class Field:
    """A column as it is typed in the table, as the plan parses it, or both."""

    name: str
    typed: str | None  # the table's header for it
    column: Column | None

    @classmethod
    def named(cls, name: str, plan: Plan, table: Table) -> "Field":
        """Find a column whatever its letter case, or refuse the name."""
        headers = Headers(table.columns)
        planned = {c.name: c for c in plan.columns if headers.find(c.origin)}
        column = planned.get(Headers(list(planned)).find(name) or "")
        typed = None if column and column.source else headers.find_input(name)
        if column:
            return cls(column.name, typed, column if column.parsed else None)
        if typed is None:
            known = [*table.columns, *planned]
            raise InputError(f"{table.name} has no column {name!r}.{suggest(name, known)}")
        return cls(typed, typed, None)

    def texts(self, cells: Cells, parsed: Parsed) -> pa.Array:
        """The parsed values as text where there are any, and otherwise the cells."""
        if self.column:
            return as_text(flat(pa.array(parsed.values[self.name], from_pandas=True)))
        return self.as_typed(cells, parsed)

    def as_typed(self, cells: Cells, parsed: Parsed) -> pa.Array:
        """The cells, or a derived column's values."""
        return as_text(flat(cells.column(self.typed))) if self.typed else self.texts(cells, parsed)

    def keys(self, cells: Cells, parsed: Parsed) -> Ints:
        """Numbers that are equal where the values are, however they are spelt."""
        return _by_spelling(self.texts(cells, parsed), pd.util.hash_array)

    def equals(self, cells: Cells, parsed: Parsed, value: str) -> Bools:
        """The rows that hold `value`, as typed or as parsed: `8GB` and `8` both match.

        A `*` in it stands for any text.
        """
        meant = rewrite([value], self.column) if self.column else []
        wanted = list({level_key(spelling) for spelling in (value, *meant)})
        forms = (self.texts, self.as_typed) if self.column and self.typed else (self.texts,)
        found = [
            _by_spelling(form(cells, parsed), lambda keys: np.isin(keys, wanted)) for form in forms
        ]
        if "*" in value:
            found += [_is_like(form(cells, parsed), value) for form in forms]
        return np.logical_or.reduce(found)


@dataclass(frozen=True)
class NumberField:
    """A column as numbers or dates, whether or not the model reads it so."""

    column: Column
    reader: RowReader | None = None  # its own, if the model's does not parse it

    def of(self, cells: Cells, parsed: Parsed) -> Floats:
        """Each row's value, or NaN."""
        values = (self.reader.parse(cells) if self.reader else parsed).values
        return values[self.column.name].to_numpy(np.float64)

    def read(self, text: str) -> float:
        """A value that the user wrote as the table might: `$30,000`, `30k`, `2024-03-01`."""
        cell = pa.array([text.strip()])
        if self.column.date:
            return float(read_dates(cell, self.column.day_first).values[0])
        column = replace(self.column, abbreviated=True, missing_values=(), first_word=False)
        return float(read_numbers(cell, column).values[0])


class Fields:
    """The columns of one table, as a model's plan sees them."""

    def __init__(self, plan: Plan, table: Table, reading: Reading) -> None:
        self.plan, self.table, self._reading = plan, table, reading

    def named(self, name: str) -> Field:
        """Where no column is called `name` or `price`, those mean the one that serves as such."""
        with suppress(InputError):
            return Field.named(name, self.plan, self.table)
        if header_key(name) == "name":
            name = self.plan.name_column or name
        elif header_key(name) == "price" and self.price:
            name = self.price.column.name
        return Field.named(name, self.plan, self.table)

    @cached_property
    def price(self) -> NumberField | None:
        """The products' price, even if the model leaves it out."""
        headers = Headers(self.table.columns)
        present = [column for column in self.plan.columns if headers.find(column.origin)]
        if column := price_column(replace(self.plan, columns=tuple(present))):
            return NumberField(column)
        left_out = [c.name for c in present if not c.parsed and is_price(replace(c, role="number"))]
        return next(filter(None, (self.numbers(self.named(name)) for name in left_out)), None)

    def numbers(self, field: Field) -> NumberField | None:
        """The field as numbers, unless it holds few."""
        if field.column and field.column.role == "number":
            return NumberField(field.column)
        if field.typed is None:
            return None
        from carclust.features.infer.numbers import try_numbers

        cells = self._filled_cells(field.typed)
        mark = self._reading.decimal or decimal_mark.weigh(cells).verdict or "."
        column = Column(name=field.typed, role="number", reason="", decimal=mark)
        attempt = try_numbers(cells, column, forced=True) if len(cells) else None
        if attempt is None or 2 * len(attempt.ordered) < len(cells):
            return None
        plan, table = Plan(columns=(attempt.column,)), self.table
        return NumberField(
            attempt.column, RowReader(plan, table.columns, table.name, self._reading)
        )

    def _filled_cells(self, header: str) -> pa.Array:
        filled = pa.array([], pa.string())
        for batch in self.table.batches():
            codes, texts = distinct(flat(batch.cells.column(header)))
            has_value = np.array([not may_be_missing(text) for text in texts.to_pylist()], bool)
            filled = pa.concat_arrays([filled, texts.take(codes[has_value[codes]])])
            if len(filled) >= _CELLS_JUDGED:
                break
        return spread_over(filled, _CELLS_JUDGED)


def _is_like(texts: pa.Array, pattern: str) -> Bools:
    codes, spellings = distinct(texts)
    like = re.sub(r"[\\%_]", r"\\\g<0>", fold(pattern)).replace("*", "%")
    folded = pa.array([fold(text) for text in spellings.to_pylist()], pa.string())
    matches = pc.and_(pc.match_like(folded, like), pc.not_equal(folded, ""))
    return np.asarray(matches.to_numpy(zero_copy_only=False)[codes])


def _by_spelling(texts: pa.Array, judge: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply `judge` to the key of each distinct text, and give every row its answer."""
    codes, spellings = distinct(texts)
    return judge(np.array([level_key(text) for text in spellings.to_pylist()], object))[codes]
