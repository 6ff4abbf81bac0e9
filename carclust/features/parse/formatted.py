"""Formatted numbers of a sheet, for a plan that was fitted on the bare numbers."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from carclust.features.parse.cells import distinct, level_key
from carclust.features.parse.numbers.conversion import plausible
from carclust.features.plan import Column, Plan
from carclust.tables.cells import flat
from carclust.tables.number_format import NumberFormat, formats_of, stored_number
from carclust.tables.spelling import number_text


class FormattedNumbers:
    """Settles once for a file whether 0.51 shown as 51% is read as shown, or as stored."""

    def __init__(self, plan: Plan, positions: Mapping[str, int]) -> None:
        self._columns = {
            positions[column.origin]: column
            for column in reversed(plan.columns)
            if column.role in ("number", "category") and column.origin in positions
        }
        self._stored: dict[int, list[NumberFormat]] | None = None

    def as_fitted(self, cells: pa.RecordBatch | pa.Table) -> pa.RecordBatch | pa.Table:
        """The cells, with bare numbers in the columns that had them when the model was fitted."""
        if self._stored is None:
            self._stored = {
                position: formats
                for position, column in self._columns.items()
                if (formats := formats_of(cells.field(position)))
                and _was_bare(column, flat(cells.column(position)), formats)
            }
        for position, formats in self._stored.items():
            bare = _bare(flat(cells.column(position)), formats)
            cells = cells.set_column(position, cells.field(position).with_type(bare.type), bare)
        return cells


def _was_bare(column: Column, cells: pa.Array, formats: list[NumberFormat]) -> bool:
    texts = distinct(cells)[1].to_pylist()
    found = {text: number for text in texts if (number := stored_number(text, formats))}
    if column.role == "category" and not column.bins:
        known = set(map(level_key, (*column.levels, *column.rare)))
        bare = sum(level_key(number_text(value)) in known for value, _ in found.values())
        return bare > sum(level_key(text) in known for text in found)
    if column.unit or column.date:
        return False
    shares = np.array([value for value, shown in found.values() if shown.percent])
    if not len(shares) or not column.span:
        return True
    as_stored, as_shown = (plausible(shares * scale, column.span).mean() for scale in (1, 100))
    most = max(map(abs, column.span))  # a range from 0 holds both, so the nearer top decides
    is_nearer = most <= 1 or most < 10 * np.quantile(np.abs(shares), 0.9)
    return bool(as_stored >= as_shown and (as_shown < 0.5 or is_nearer))


def _bare(cells: pa.Array, formats: list[NumberFormat]) -> pa.Array:
    codes, spellings = distinct(cells)
    pairs = [(text, stored_number(text, formats)) for text in spellings.to_pylist()]
    if all(number or not text for text, number in pairs):
        return pa.array([number and number[0] for _, number in pairs], pa.float64()).take(codes)
    mark = "," if any(number and "," in text for text, number in pairs) else "."
    texts = [number_text(number[0], mark) if number else text for text, number in pairs]
    return pa.array(texts, pa.string()).take(codes)
