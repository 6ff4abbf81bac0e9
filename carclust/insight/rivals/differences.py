"""How a product differs from its rivals: in its cells, and in price."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Floats, Ints
from carclust.features.layout import Layout
from carclust.features.plan import Column
from carclust.insight.feature_groups import FeatureGroups, count_columns, take_largest
from carclust.insight.phrases import excerpts, joined, scattered
from carclust.insight.rivals.products import Pairs
from carclust.insight.rivals.words import Words
from carclust.insight.wording import show

_DIFFERENCES = 3
_BLANK = "unknown"
_SHARE_OF_A_COUNT = 0.001
_DIGITS = 4  # that `show` keeps of a number under 1,000


def blank_costs(layout: Layout, values: pd.DataFrame, x: Floats) -> dict[str, float]:
    """Each number column's variance as a feature, over the rows that have it.

    A blank is filled with a likely value, which would make it near to everything.
    """
    return {
        source: float(x[filled, feature].var())
        for feature, (source, kind) in enumerate(zip(layout.sources, layout.kinds, strict=True))
        if kind == "number" and (filled := values[source].notna().to_numpy()).any()
    }


def price_gaps(pairs: Pairs, ours: Floats, theirs: Floats) -> Floats:
    """For each pair, how far its product's price is above the median of its rivals': 0.1 is 10%."""
    product = np.cumsum(pairs.ranks == 1)
    medians = pd.Series(np.where(theirs > 0, theirs, np.nan)).groupby(product).transform("median")
    return np.where(ours > 0, ours, np.nan) / medians.to_numpy() - 1


class Differences:
    """Words the `columns` that add most to the distance of two rows: "price 7,775 vs 7,099"."""

    def __init__(
        self, columns: list[Column], layout: Layout, values: pd.DataFrame, x: Floats
    ) -> None:
        self._columns, self._values, self._x = columns, values, x
        counts = set(count_columns(columns, layout))
        self._counts = np.array([column.name in counts for column in columns], bool)
        self._groups = FeatureGroups(layout.sources)
        position = {name: index for index, name in enumerate(self._groups.names)}
        # Text columns may share one block of components, which is filed under the first of them.
        block = layout.sources[
            layout.kinds.index("component") if "component" in layout.kinds else 0
        ]
        self._group = np.array([position.get(c.name, position[block]) for c in columns], int)
        self._codes = np.empty((len(values), len(columns)), np.int32)  # equal where shown alike
        self._distinct = []
        for index, column in enumerate(columns):
            self._codes[:, index], distinct = pd.factorize(_as_shown(column, values[column.name]))
            self._distinct.append(distinct)
        self._texts: dict[int, pa.Array] = {}
        self._words: dict[int, Words] = {}

    def of(self, ours: Ints, theirs: Ints) -> pa.Array:
        """The text for each pair of rows."""
        if not self._columns:
            return pa.repeat("", len(ours))
        shares = self._groups.sums((self._x[ours] - self._x[theirs]) ** 2)[:, self._group]
        shares[:, self._counts] = _SHARE_OF_A_COUNT
        shares *= self._codes[ours] != self._codes[theirs]
        leading, shares = take_largest(shares, _DIFFERENCES)

        def phrases(index: int, pairs: Ints) -> pa.Array:
            if self._columns[index].role == "text":
                return self._wording(index, *(self._codes[r[pairs], index] for r in (ours, theirs)))
            texts = self._shown(index)
            our, their = (texts.take(self._codes[r[pairs], index] + 1) for r in (ours, theirs))
            return pc.binary_join_element_wise(self._columns[index].name, our, "vs", their, " ")

        return joined(scattered(np.where(shares > 0, leading, -1), phrases), "; ")

    def _wording(self, index: int, ours: Ints, theirs: Ints) -> pa.Array:
        """Such as "title 'jet black' vs 'silver'", and nothing for texts of the same words."""
        if index not in self._words:
            self._words[index] = Words(self._distinct[index])
        our, their = (
            self._words[index].only_in(ours, theirs),
            self._words[index].only_in(theirs, ours),
        )
        name = self._columns[index].name
        phrases = pc.binary_join_element_wise(f"{name} '", our, "' vs '", their, "'", "")
        return pc.if_else(pc.equal(our, their), "", phrases)

    def _shown(self, index: int) -> pa.Array:
        """The text of each code, from -1."""
        if index not in self._texts:
            texts = shown_values(self._columns[index], self._distinct[index])
            self._texts[index] = excerpts(pa.concat_arrays([pa.array([_BLANK]), texts]))
        return self._texts[index]


def shown_values(column: Column, values: pd.Index) -> pa.Array:
    """`show` for many rounded values. Arrow writes the numbers that need only their unit."""
    before, found, after = show(column, 1.5).partition("1.5")
    if column.role != "number" or not found:
        return pa.array([show(column, value) or _BLANK for value in values.tolist()], pa.string())
    numbers = values.to_numpy()
    size = numbers if before else np.abs(numbers)
    others = (size < 0.001) | (size >= 1000)
    plain = pc.binary_join_element_wise(before, pa.array(numbers).cast(pa.string()), after, "")
    texts = pa.array([show(column, value) for value in numbers[others].tolist()], pa.string())
    return pc.replace_with_mask(plain, pa.array(others), texts)


def _as_shown(column: Column, cells: pd.Series) -> pd.Series:
    """Numbers without the digits that a reader is not shown, so that few are distinct."""
    if column.role != "number":
        return cells
    values = cells.to_numpy()
    if column.date:
        return pd.Series(np.floor(values))
    digits = np.floor(np.log10(np.maximum(np.abs(values), 1e-30))) + 1
    scale = 10.0 ** np.maximum(_DIGITS - digits, 0)
    return pd.Series(np.round(values * scale) / scale)
