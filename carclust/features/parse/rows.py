"""Rows after parsing and before scaling."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from carclust.arrays import Bools
from carclust.features.plan import Plan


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


def placeable(plan: Plan, values: pd.DataFrame) -> Bools:
    """Whether each row has enough data to belong to a segment.

    A row needs one usable cell of up to 4 columns, two of up to 9, and three of more. Any prose
    is enough.
    """
    features = plan.features
    cells_of = Counter(column.origin for column in features)
    needed = 1 + min(len(cells_of) // 5, 2)
    numbers = [column for column in features if column.role == "number"]
    present = ~np.isnan(values[[column.name for column in numbers]].to_numpy(np.float64))
    usable = present.sum(axis=1, dtype=np.float64)
    shared: dict[str, list[int]] = {}  # columns read from one cell count as one
    for index, column in enumerate(numbers):
        if cells_of[column.origin] > 1:
            shared.setdefault(column.origin, []).append(index)
    for origin, indices in shared.items():
        parts = present[:, indices]
        usable += parts.any(axis=1) * (len(indices) / cells_of[origin]) - parts.sum(axis=1)
    for column in features:
        if column.role == "category":
            usable += values[column.name].notna().to_numpy() / cells_of[column.origin]
        elif column.role == "text":
            usable += (values[column.name].fillna("") != "").to_numpy() * needed
    return usable > needed - 0.01
