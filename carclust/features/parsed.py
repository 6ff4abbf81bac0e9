"""Rows after parsing and before scaling."""

from dataclasses import dataclass, field

import pandas as pd

from carclust.arrays import Bools


@dataclass(frozen=True)
class Parsed:
    """Rows read by a plan.

    `values` has a RangeIndex and a column for each number, category and text column of the plan.
    Numbers are float64, finite or NaN. Text is str. A category is a Categorical whose categories
    are the plan's `levels`, then its `rare` levels, then any unseen levels of these rows.
    """

    values: pd.DataFrame
    unreadable: dict[str, Bools] = field(default_factory=dict)  # only columns with such cells
    names: "pd.Series[str] | None" = None  # the plan's name column, where the table has it
    label: "pd.Series[str] | None" = None  # the plan's label column, where the table has it
