"""What `similar` was asked, applied to batches of rows."""

from contextlib import suppress

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats
from carclust.errors import InputError, suggest
from carclust.insight.rivals.differences import blank_costs
from carclust.insight.rivals.products import Products, fingerprints
from carclust.insight.wording import is_price
from carclust.pipeline.conditions import parse_condition
from carclust.pipeline.fields import Field, Fields
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.labelling.batches import Encoded

_VALUES_FOR_HINTS = 2000
_ROWS_FOR_VARIANCES = 5000


class RivalQuery:
    """Which rows want rivals, which may be rivals, what counts, and which columns are shown."""

    def __init__(
        self,
        data: TrainingData,
        fields: Fields,
        where: list[str],
        different: list[str],
        keep: list[str],
        ignore_price: bool,
    ) -> None:
        plan, self._encoder, self._table_name = data.plan, data.encoder, fields.table.name
        self._conditions = [parse_condition(text, fields) for text in where]
        self._different = [fields.named(name) for name in different]
        self._seen: dict[str, set[str]] = {c.field.name: set() for c in self._conditions}
        self._matched: set[int] = set()
        self.price = fields.price
        self._prices = _price_features(fields) if ignore_price else []
        self._price_features = np.isin(data.encoder.layout.sources, self._prices)
        obvious = {*self._prices, *(field.name for field in self._different)}
        self.telling = [column for column in plan.features if column.name not in obvious]

        fitted = data.sample.values[data.placed]
        fitted = fitted[:: -(-len(fitted) // _ROWS_FOR_VARIANCES)].reset_index(drop=True)
        costs = blank_costs(data.encoder.layout, fitted, data.encoder.transform(fitted))
        self._blank_costs = {name: cost for name, cost in costs.items() if name not in self._prices}

        shown = [column.name for column in plan.columns[:1] if column.role == "ignored"]
        shown += [plan.name_column or "", *self._seen, *(field.name for field in self._different)]
        shown += [self.price.column.name] if self.price else []
        shown += [fields.named(name).name for name in keep]
        self.shown: list[Field] = []
        for name in dict.fromkeys(filter(None, shown)):
            with suppress(InputError):  # this table may lack the identifier or the name
                self.shown.append(Field.named(name, plan, fields.table))

    def chosen(self, rows: Encoded) -> Bools:
        """The rows that meet every condition. Those with = on one column are alternatives."""
        cells, groups = rows.batch.cells, {"": np.ones(len(rows.x), bool)}
        for index, condition in enumerate(self._conditions):
            met, field = condition.met(cells, rows.as_read), condition.field
            if condition.sign == "=":
                groups[field.name] = groups.get(field.name, False) | met
            else:
                groups[""] &= met
            if met.any():
                self._matched.add(index)
            elif condition.sign == "=" and len(self._seen[field.name]) < _VALUES_FOR_HINTS:
                values = field.as_typed(cells, rows.as_read).drop_null().unique()
                self._seen[field.name].update(values[:_VALUES_FOR_HINTS].to_pylist())
        return np.logical_and.reduce(list(groups.values()))

    def unmatched(self) -> list[str]:
        """A sentence for each condition that no row has met."""
        return [
            f"No row of {self._table_name} has {c.field.name} {c.sign} {c.value!r}."
            + (suggest(c.value, sorted(self._seen[c.field.name])) or " Check the value in --where.")
            for index, c in enumerate(self._conditions)
            if index not in self._matched
        ]

    def products(self, rows: Encoded, first_row: int) -> Products:
        """Rows with one name and the same features are copies of one product."""
        numbers = first_row + np.arange(len(rows.x))
        keys = [field.keys(rows.batch.cells, rows.as_read) for field in self._different]
        identity = numbers.astype(np.uint64)
        if rows.parsed.names is not None:
            names = rows.parsed.names.fillna("").to_numpy(object)
            copies = fingerprints(rows.x) + sum(keys) + pd.util.hash_array(names)
            identity = np.where(names == "", identity, copies)
        doubt = np.zeros(len(numbers))
        for name, blank in rows.parsed.missing.items():
            doubt[blank] += self._blank_costs.get(name, 0)
        x = self.compared(rows.parsed.values, rows.x)
        return Products(numbers, x, doubt, np.column_stack([identity, *keys]))

    def compared(self, values: pd.DataFrame, x: Floats) -> Floats:
        """The features that rivals are found by."""
        if not self._prices:
            return x
        unpriced = values.copy()
        unpriced.loc[:, self._prices] = np.nan  # or a price would still help to fill other blanks
        x = self._encoder.transform(unpriced)
        x[:, self._price_features] = 0
        return x


def _price_features(fields: Fields) -> list[str]:
    """Every feature that gives the price away: each price, and what is derived from one."""
    plan = fields.plan
    if fields.price is None:
        raise InputError(
            f"--ignore-price finds no price in {fields.table.name}: a column of numbers with a "
            "currency, or with a word for price in its header. A recipe can give it the unit $."
        )
    prices = {c.origin for c in plan.columns if is_price(c) and not c.source}
    names = [c.name for c in plan.features if c.origin in prices or is_price(c)]
    if len(names) == len(plan.features):
        raise InputError("The model has nothing but prices to compare. Drop --ignore-price.")
    return names
