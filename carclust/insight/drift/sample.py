"""An even sample of a table's parsed rows, as one matrix."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.arrays import Bools, Floats, Ints
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column
from carclust.insight.drift.reference import as_matrix
from carclust.tables.sampling import Reservoir

_UNREADABLE = np.inf  # parsed numbers are finite, so this is free to mark a cell


class RowSample:
    """Keeps up to `limit` of the rows that it is given, with their labels."""

    def __init__(self, columns: list[Column], limit: int) -> None:
        self.columns, self.rows = columns, 0
        self._reservoir = Reservoir(limit, seed=0)
        # Levels are kept as codes, which must mean the same in every batch.
        self._codes = {
            c.name: {level: code for code, level in enumerate(c.levels + c.rare)}
            for c in columns
            if c.role == "category"
        }

    def add(self, parsed: Parsed, labels: Ints | None = None) -> None:
        self.rows += len(parsed.values)
        self._reservoir.offer(len(parsed.values), lambda rows: self._packed(parsed, labels, rows))

    def cells(self) -> tuple[Floats, Bools]:
        """[rows, columns] twice: the values as `as_matrix` gives them, and the unreadable cells."""
        flat = self._reservoir.cells()["cells"].combine_chunks().flatten().to_numpy()
        cells = flat.reshape(-1, len(self.columns))
        return np.where(cells == _UNREADABLE, np.nan, cells), cells == _UNREADABLE

    def labels(self) -> Ints:
        return np.asarray(self._reservoir.cells()["label"].to_numpy())

    def frame(self, values: Floats) -> pd.DataFrame:
        """Some of `cells` with their columns' names, and levels in the place of codes."""
        cells: dict[str, Any] = {c.name: values[:, i] for i, c in enumerate(self.columns)}
        for name, codes in self._codes.items():
            levels = np.where(np.isnan(cells[name]), -1, cells[name]).astype(int)
            cells[name] = pd.Categorical.from_codes(levels, pd.Index(list(codes), dtype=object))
        return pd.DataFrame(cells)

    def unseen(self, column: Column) -> list[str]:
        """The column's levels that the plan does not know."""
        return list(self._codes.get(column.name, ()))[len(column.levels + column.rare) :]

    def _packed(self, parsed: Parsed, labels: Ints | None, rows: Ints) -> pa.RecordBatch:
        """These rows' cells as one Arrow column, since a table may have thousands."""
        cells = as_matrix(self.columns, parsed.values, rows)
        for i, column in enumerate(self.columns):
            codes = self._codes.get(column.name)
            if codes is not None and (new := cells[:, i] >= len(column.levels + column.rare)).any():
                levels = parsed.values[column.name].cat.categories[cells[new, i].astype(int)]
                cells[new, i] = [codes.setdefault(level, len(codes)) for level in levels.tolist()]
            if column.name in parsed.unreadable:
                cells[parsed.unreadable[column.name][rows], i] = _UNREADABLE
        packed = pa.FixedSizeListArray.from_arrays(cells.ravel(), len(self.columns))
        chosen = np.zeros(len(rows), np.int64) if labels is None else labels[rows]
        return pa.record_batch([packed, pa.array(chosen)], ["cells", "label"])
