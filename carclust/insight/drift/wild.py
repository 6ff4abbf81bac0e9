"""Counting a table's wild cells, and telling the user of them."""

from collections import Counter

import numpy as np
import pandas as pd

from carclust.arrays import Bools
from carclust.features.parse.cells import pluralise
from carclust.features.plan import Plan
from carclust.insight.drift.finding import Drift, column_drift
from carclust.insight.wording import percent, show

GROSS_SHARE = 0.045  # of rows with one fault: 5%, less the few that cannot be told
_FEWEST = 3  # fewer are odd rows, and not a changed column
_MOST_POOLED = 5  # columns: over thousands of them, rare extremes would add up


class WildCounts:
    """The count and a first example for each column."""

    def __init__(self, plan: Plan) -> None:
        self._columns = {column.name: column for column in plan.columns}
        self._rows = self._spoilt_rows = 0
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, values: pd.DataFrame, wild: dict[str, Bools]) -> None:
        self._rows += len(values)
        self._spoilt_rows += int(np.any(list(wild.values()), axis=0).sum())
        for name, cells in wild.items():
            self._counts[name] += int(cells.sum())
            example = values[name].iloc[int(cells.argmax())]
            self._examples.setdefault(name, show(self._columns[name], example))

    def warnings(self) -> list[str]:
        """A line for each column, the largest counts first."""
        return [
            f"{name}: {pluralise(count, 'cell')} taken as missing, for being out by a large "
            f"factor, such as {self._examples[name]}."
            for name, count in self._counts.most_common()
        ]

    def findings(self) -> list[Drift]:
        """The columns with so many, alone or with a few others, that the table is not trusted."""
        least, worst = (
            max(_FEWEST, GROSS_SHARE * self._rows),
            self._counts.most_common(_MOST_POOLED),
        )
        failing = [(name, count) for name, count in self._counts.most_common() if count >= least]
        if not failing and min(self._spoilt_rows, sum(count for _, count in worst)) >= least:
            failing = worst if self._spoilt_rows >= 2 * _FEWEST else []
        return [
            column_drift(
                self._columns[name],
                True,
                f"is out by a large factor in {pluralise(count, 'row')} "
                f"({percent(count / self._rows)}), such as {self._examples[name]}. "
                "Has the unit changed?",
            )
            for name, count in failing
        ]
