"""Rows after parsing and before scaling."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Ints
from carclust.features.plan import Column, Plan


@dataclass(frozen=True)
class Parsed:
    """Rows read by a plan.

    `values` has a RangeIndex and a column for each number, category and text column of the plan,
    numbers first. Numbers are float64, finite or NaN. Text is str, "" where missing. A category
    is a Categorical whose categories are the plan's `levels`, then its `rare` levels, then any
    unseen levels of these rows.
    """

    values: pd.DataFrame
    unreadable: dict[str, Bools] = field(default_factory=dict)  # only columns with such cells
    names: "pd.Series[str] | None" = None  # the plan's name column, where the table has it
    label: "pd.Series[str] | None" = None  # the plan's label column, where the table has it
    missing: dict[str, Bools] = field(default_factory=dict)  # only columns with such cells
    unseen: dict[str, Bools] = field(default_factory=dict)  # only columns with new levels

    def take(self, rows: Ints) -> "Parsed":
        """These rows, in this order."""

        def taken(cells: Any) -> Any:
            return None if cells is None else cells.take(rows).reset_index(drop=True)

        unreadable, missing, unseen = (
            {name: cells[rows] for name, cells in marks.items()}
            for marks in (self.unreadable, self.missing, self.unseen)
        )
        return Parsed(
            taken(self.values), unreadable, taken(self.names), taken(self.label), missing, unseen
        )


def placeable(plan: Plan, values: pd.DataFrame) -> Bools:
    """Whether each row has enough data to belong to a segment.

    A row needs one usable cell of up to 4 columns, two of up to 9, and three of more. Any prose
    is enough.
    """
    by_origin: dict[str, list[Column]] = {}  # columns read from one cell count as one
    for column in plan.features:
        by_origin.setdefault(column.origin, []).append(column)
    needed = 1 + min(len(by_origin) // 5, 2)
    usable = np.zeros(len(values), np.int32)
    for columns in by_origin.values():
        usable += np.max([_worth(values[c.name], c, needed) for c in columns], axis=0)
        if usable.min(initial=needed) >= needed:
            break
    return usable >= needed


def _worth(values: "pd.Series[Any]", column: Column, needed: int) -> Ints:
    if column.role == "text":
        return (values.fillna("") != "").to_numpy().astype(np.int32) * needed
    return values.notna().to_numpy().astype(np.int32)


def stacked(plan: Plan, parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Parsed values from several tables as one, with its levels in the plan's order."""
    values = pd.concat(parts, ignore_index=True)
    for column in (c for c in plan.columns if c.role == "category" and c.name in values):
        found = (level for part in parts for level in part[column.name].cat.categories)
        levels = dict.fromkeys([*column.levels, *column.rare, *found])
        values[column.name] = pd.Categorical(values[column.name].astype(object), list(levels))
    return values
