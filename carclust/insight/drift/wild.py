"""Counting a table's wild cells, and telling the user of them."""

from collections import Counter

import pandas as pd

from carclust.arrays import Bools
from carclust.features.parse.cells import pluralise
from carclust.features.plan import Plan
from carclust.insight.drift.finding import Drift, column_drift
from carclust.insight.wording import percent, show

GROSS_SHARE = 0.045  # of rows with one fault: 5%, less the few that cannot be told
_FEWEST = 3  # fewer are odd rows, and not a changed column


class WildCounts:
    """The count and a first example for each column."""

    def __init__(self, plan: Plan) -> None:
        self._columns = {column.name: column for column in plan.columns}
        self._rows = 0
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, values: pd.DataFrame, wild: dict[str, Bools]) -> None:
        self._rows += len(values)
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
        """The columns with so many that the table cannot be trusted."""
        return [
            column_drift(
                self._columns[name],
                True,
                f"is out by a large factor in {count:,} rows ({percent(count / self._rows)}), "
                f"such as {self._examples[name]}. Has their unit changed?",
            )
            for name, count in self._counts.most_common()
            if count >= max(_FEWEST, GROSS_SHARE * self._rows)
        ]
