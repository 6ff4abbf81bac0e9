"""Undoing what a spreadsheet does to rows that it saves: rounding, and seeing dates in cells."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Floats, Ints
from carclust.features.parse.headers import match_columns
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import stacked
from carclust.features.plan import Plan
from carclust.pipeline.examples.reading import cells_at, row_hints
from carclust.settings import Reading
from carclust.tables.cells import as_text, content, flat
from carclust.tables.table import Table

MOST_DECIMALS = 9
# 05/01/2024, 02-Mar for 2-3, 16:01:00 for 16:1, and 4.01E+12 for a bar code
_CONVERTED = r"^\d+[-/.]\d+[-/.]\d|^\d+[-/. ]+\pL{3,4}\.?$|^\pL{3,4}[-. ]+\d\d$|^\d+:\d\d|\dE\+\d+$"


def restored(
    plan: Plan,
    values: pd.DataFrame,
    cells: pa.Table,
    sample: pd.DataFrame,
    table: Table | None,
    reading: Reading,
) -> pd.DataFrame:
    """The `values` of these `cells`, but as the table has them where they are its rows."""
    hints, values = row_hints(cells), _in_percent(plan, values, cells, sample)
    if table and len(rows := np.unique(hints[hints >= 0])):
        reader = RowReader(plan, table.columns, table.name, reading)
        hinted = reader.parse(cells_at(table, rows)).values
        both, own = stacked(plan, [values, hinted]), np.arange(len(values))
        place = np.searchsorted(rows, hints)
        theirs = np.where((hints >= 0) & (place < len(hinted)), len(values) + place, own)
        same = _same_but_for_saving(plan, both.take(own), both.take(theirs), cells)
        values = both.take(np.where(same, theirs, own)).reset_index(drop=True)
    return _unrounded(plan, values, sample)


def _in_percent(
    plan: Plan, values: pd.DataFrame, cells: pa.Table, sample: pd.DataFrame
) -> pd.DataFrame:
    """A sheet stores 35% as 0.35, which is what a tool that drops its formats hands on."""
    spelling, values = match_columns(plan, cells.column_names, ""), values.copy()
    for column in (c for c in plan.required if c.role == "number" and c.unit == "%"):
        is_bare = b"%" not in content(as_text(flat(cells[spelling[column.origin]])))
        typed, exact = values[column.name].abs(), sample[column.name].abs()
        if is_bare and 0 < typed.max() <= exact.max() / 99 and typed.max() < exact.median():
            values[column.name] *= 100
    return values


def _same_but_for_saving(
    plan: Plan, typed: pd.DataFrame, exact: pd.DataFrame, cells: pa.Table
) -> Bools:
    """Whether most of each row's columns agree, and a spreadsheet has converted all the others."""
    spelling = match_columns(plan, cells.column_names, "")
    agreeing, excused = np.zeros(len(typed)), np.ones(len(typed), bool)
    for column in plan.required:
        ours, theirs = typed[column.name].to_numpy(), exact[column.name].to_numpy()
        agrees = (pd.isna(ours) & pd.isna(theirs)) | (ours == theirs)
        if column.role == "number":
            agrees |= np.abs(ours - theirs) <= _slack(ours)
        texts = as_text(flat(cells[spelling[column.origin]]))
        converted = pc.match_substring_regex(texts, _CONVERTED).to_numpy(zero_copy_only=False)
        agreeing, excused = agreeing + agrees, excused & (agrees | converted)
    return excused & (2 * agreeing > len(plan.required))


def _unrounded(plan: Plan, values: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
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
    values = values.copy()
    values[numbers] = typed
    return values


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
