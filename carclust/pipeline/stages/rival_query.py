"""What `similar` was asked: its --where and --different, applied to batches of rows."""

from contextlib import suppress

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats, Ints
from carclust.errors import InputError, suggest
from carclust.insight.rivals import Products, blank_costs
from carclust.insight.wording import is_price
from carclust.pipeline.fields import Field
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.labelling.batches import Encoded
from carclust.tables.table import Table

_VALUES_FOR_HINTS = 2000


class RivalQuery:
    """Which rows want rivals, which rows may be rivals, and which columns identify a row."""

    def __init__(
        self,
        data: TrainingData,
        table: Table,
        conditions: list[tuple[str, str]],
        different: list[str],
    ) -> None:
        plan, self._table_name = data.plan, table.name
        fitted = data.sample.values[data.placed]
        self._blank_costs = blank_costs(data.encoder.layout, fitted, data.x)
        self._conditions = [(Field.named(name, plan, table), value) for name, value in conditions]
        self.different = [Field.named(name, plan, table) for name in different]
        filters = {field.name: field for field, _ in self._conditions}
        self._seen: dict[str, set[str]] = {name: set() for name in filters}
        self._matched: set[int] = set()
        first = [column.name for column in plan.columns[:1] if column.role == "ignored"]
        prices = [column.name for column in plan.features if is_price(column)]
        shown = [
            *first,
            plan.name_column,
            *filters,
            *(f.name for f in self.different),
            *prices[:1],
        ]
        self.shown: list[Field] = []
        for name in dict.fromkeys(filter(None, shown)):
            with suppress(InputError):  # this table may lack the identifier or the name
                self.shown.append(Field.named(name, plan, table))

    def chosen(self, rows: Encoded) -> Bools:
        """The rows that match one of the values given for each column."""
        by_column: dict[str, Bools] = {}
        for index, (field, value) in enumerate(self._conditions):
            matches = field.equals(rows.batch.cells, rows.parsed, value)
            by_column[field.name] = by_column.get(field.name, False) | matches
            if matches.any():
                self._matched.add(index)
            elif len(self._seen[field.name]) < _VALUES_FOR_HINTS:
                values = field.as_typed(rows.batch.cells, rows.parsed).drop_null().unique()
                self._seen[field.name].update(values[:_VALUES_FOR_HINTS].to_pylist())
        return np.logical_and.reduce([np.ones(len(rows.x), bool), *by_column.values()])

    def unmatched(self) -> list[str]:
        """A sentence for each condition that no row has met."""
        return [
            f"No row of {self._table_name} has {field.name} = {value!r}."
            + (suggest(value, sorted(self._seen[field.name])) or " Check the value in --where.")
            for index, (field, value) in enumerate(self._conditions)
            if index not in self._matched
        ]

    def products(self, rows: Encoded, first_row: int) -> Products:
        """Rows with one name and the same features are copies of one product."""
        numbers = first_row + np.arange(len(rows.x))
        keys = [field.keys(rows.batch.cells, rows.parsed) for field in self.different]
        identity = numbers.astype(np.uint64)
        if rows.parsed.names is not None:
            names = rows.parsed.names.fillna("").to_numpy(object)
            copies = _fingerprints(rows.x) + sum(keys) + pd.util.hash_array(names)
            identity = np.where(names == "", identity, copies)
        doubt = np.zeros(len(numbers))
        for name, blank in rows.parsed.missing.items():
            doubt[blank] += self._blank_costs.get(name, 0)
        return Products(numbers, rows.x, doubt, np.column_stack([identity, *keys]))


def _fingerprints(x: Floats) -> Ints:
    factors = np.random.default_rng(0).integers(2**64, size=x.shape[1], dtype=np.uint64)
    return np.einsum("ij,j->i", np.ascontiguousarray(x).view(np.uint32), factors)
