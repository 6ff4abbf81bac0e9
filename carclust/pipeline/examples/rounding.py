"""Giving back the digits that a spreadsheet dropped when it saved some of a table's rows."""

import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.arrays import Floats, Ints
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import stacked
from carclust.features.plan import Plan
from carclust.pipeline.examples.reading import cells_at, row_hints
from carclust.settings import Reading
from carclust.tables.table import Table

MOST_DECIMALS = 9


def with_hinted_rows(
    plan: Plan, sample: pd.DataFrame, cells: pa.Table, table: Table, reading: Reading
) -> pd.DataFrame:
    """A long table's sample, and the rows that `ask` says that `cells` came from."""
    if not len(rows := row_hints(cells)):
        return sample
    reader = RowReader(plan, table.columns, table.name, reading)
    return stacked(plan, [sample, reader.parse(cells_at(table, rows)).values])


def unrounded(plan: Plan, values: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """`values`, in which a row that is one of the `table`'s but for rounding has its numbers."""
    numbers = [column.name for column in plan.required if column.role == "number"]
    others = [column.name for column in plan.required if column.role != "number"]
    exact, typed = table[numbers].to_numpy(float), values[numbers].to_numpy(float, copy=True)
    if not (exact % 1 > 0).any():
        return values
    both = pd.concat([table[others], values[others]]).astype("str").assign(**{"": 0})
    kinds, own = np.split(both.groupby(list(both), dropna=False).ngroup().to_numpy(), [len(table)])
    slack = _slack(typed)
    for row, near in enumerate(_candidates(typed, slack, exact)):
        alike = exact[near[kinds[near] == own[row]]]
        gaps = np.where(np.isnan(alike) & np.isnan(typed[row]), 0, np.abs(alike - typed[row]))
        if (fitting := (gaps <= slack[row]).all(axis=1)).any():
            typed[row] = alike[fitting][(gaps[fitting] / slack[row]).sum(axis=1).argmin()]
    restored = values.copy()
    restored[numbers] = typed
    return restored


def _slack(typed: Floats) -> Floats:
    """Half of the last decimal place that each number shows, and at most of a unit."""
    slack = np.full(typed.shape, 10.0**-MOST_DECIMALS)
    for decimals in range(MOST_DECIMALS, -1, -1):
        slack[np.abs(typed.round(decimals) - typed) < 1e-11] = 0.500001 * 10.0**-decimals
    return slack


def _candidates(typed: Floats, slack: Floats, exact: Floats) -> list[Ints]:
    """For each typed row, the exact ones that are near it in the column that varies most."""
    column = int(np.argmax([len(np.unique(cells)) for cells in exact[:2000].T]))
    order = np.argsort(exact[:, column])
    keys, at, reach = exact[order, column], typed[:, column], slack[:, column]
    ends = zip(keys.searchsorted(at - reach), keys.searchsorted(at + reach, "right"), strict=True)
    return [order[start:stop] for start, stop in ends]
