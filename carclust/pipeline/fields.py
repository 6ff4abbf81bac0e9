"""A column that an option names: one of the table's, or one that the recipe derives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.arrays import Bools, Ints
from carclust.errors import InputError, suggest
from carclust.features.parse.cells import distinct, level_key, rewrite
from carclust.features.parse.headers import Headers
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.tables.cells import as_text, flat
from carclust.tables.table import Table

Cells: TypeAlias = pa.RecordBatch | pa.Table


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
        """The rows that hold `value`, as typed or as parsed: `8GB` and `8` both match."""
        meant = rewrite([value], self.column) if self.column else []
        wanted = list({level_key(spelling) for spelling in (value, *meant)})
        forms = (self.texts, self.as_typed) if self.column and self.typed else (self.texts,)
        found = [
            _by_spelling(form(cells, parsed), lambda keys: np.isin(keys, wanted)) for form in forms
        ]
        return np.logical_or.reduce(found)


def _by_spelling(texts: pa.Array, judge: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply `judge` to the key of each distinct text, and give every row its answer."""
    codes, spellings = distinct(texts)
    return judge(np.array([level_key(text) for text in spellings.to_pylist()], object))[codes]
