"""Each value's count, share and median price in each segment, with gaps and changes marked."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from carclust.arrays import Bools, Floats, Ints
from carclust.insight.breakdown.grouping import BLANK, OTHER, Grouping, Kind
from carclust.insight.stats import divide

_SCARCE, _STRONG = 0.25, 1.5  # of the rows that a value would have if it were spread evenly
_BEYOND_CHANCE = 2  # standard deviations


class Presence(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One value in one segment."""

    cluster: int
    count: int
    share: float  # of the segment's rows
    mix: float  # of the value's rows
    median_price: float | None
    priced: int  # the rows behind that median
    gap: bool  # absent, or far scarcer than in the table as a whole
    strong: bool
    volume: float | None = None
    volume_share: float | None = None  # of the segment's volume
    change: float | None = None  # in `mix` since the period before; so too the next three
    count_change: int | None = None
    price_change: float | None = None  # 0.1 is 10% dearer
    volume_change: float | None = None


class Value(msgspec.Struct, frozen=True, kw_only=True):
    """One value of the column, in the whole table and in each segment."""

    value: str
    count: int
    share: float
    median_price: float | None
    gaps: list[int]  # the segments in which it has a gap
    segments: list[Presence]


class Breakdown(msgspec.Struct, frozen=True, kw_only=True):
    """The result of `--by`. It counts the rows that have a segment."""

    column: str
    kind: Kind
    price: str | None  # the column behind the median prices
    values: list[Value]

    @property
    def named(self) -> list[Value]:
        """The values, without the blanks and the pooled rest."""
        return [value for value in self.values if value.value not in (BLANK, OTHER)]


def break_down(
    grouping: Grouping,
    labels: Ints,
    ids: Sequence[int],
    prices: pd.Series | None,
    volumes: Floats | None,
) -> Breakdown:
    """Cross the grouping with the labels, which are positions in `ids`, or -1."""
    placed, shape = labels >= 0, (len(grouping.values), len(ids))
    codes = grouping.codes[placed]
    cells = codes * len(ids) + labels[placed]

    def totals(weights: NDArray[Any] | None) -> NDArray[Any]:
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)

    counts = totals(None)
    rows, sizes = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
    paid = np.full(len(cells), np.nan) if prices is None else prices.to_numpy(float)[placed]
    is_named = ~np.isin(grouping.values, (BLANK, OTHER))
    gap, strong = _marks(counts)
    fields = {
        "count": counts,
        "share": divide(counts, sizes),
        "mix": divide(counts, rows),
        "median_price": _medians(paid, cells, counts.size).reshape(shape),
        "priced": totals(~np.isnan(paid)).astype(int),
        "gap": gap & is_named[:, None],
        "strong": strong & is_named[:, None],
    }
    if volumes is not None:
        sold = totals(volumes[placed]).astype(float)
        fields |= {"volume": sold, "volume_share": divide(sold, sold.sum(axis=0))}
    overall, values, before = _medians(paid, codes, shape[0]), [], None
    order = np.lexsort((rows[:, 0] * is_named * (0 if grouping.ordered else -1), ~is_named))
    for at in order[rows[order, 0] > 0]:
        own = {name: matrix[at] for name, matrix in fields.items()}
        if grouping.kind == "period" and is_named[at]:
            own, before = own | (_changes(own, before) if before else {}), own
        columns = {name: [_plain(v) for v in cells.tolist()] for name, cells in own.items()}
        segments = [
            Presence(cluster=cluster, **{name: cells[i] for name, cells in columns.items()})
            for i, cluster in enumerate(ids)
        ]
        value = Value(
            value=grouping.values[at],
            count=int(rows[at, 0]),
            share=float(rows[at, 0] / sizes.sum()),
            median_price=_plain(float(overall[at])),
            gaps=[segment.cluster for segment in segments if segment.gap],
            segments=segments,
        )
        values.append(value)
    price = None if prices is None else str(prices.name)
    return Breakdown(column=grouping.column, kind=grouping.kind, price=price, values=values)


def _marks(counts: Floats) -> tuple[Bools, Bools]:
    """Where each value has a gap, and where it is strong."""
    shares = divide(counts.sum(axis=0), counts.sum())
    even = counts.sum(axis=1, keepdims=True) * shares
    is_real = abs(counts - even) > _BEYOND_CHANCE * np.sqrt(even * (1 - shares))
    gap = ((counts == 0) & (shares > 0)) | (is_real & (counts <= _SCARCE * even))
    return gap, is_real & (counts >= _STRONG * even) & (counts >= 3)


def _changes(now: dict[str, Floats], before: dict[str, Floats]) -> dict[str, Floats]:
    changes: dict[str, Floats] = {
        "change": now["mix"] - before["mix"],
        "count_change": now["count"] - before["count"],
    }
    for field, name in (("median_price", "price_change"), ("volume", "volume_change")):
        if field in now:
            changes[name] = divide(now[field], before[field], np.nan) - 1
    return changes


def _medians(prices: Floats, groups: Ints, count: int) -> Floats:
    return pd.Series(prices).groupby(groups).median().reindex(range(count)).to_numpy(float)


def _plain(value: Any) -> Any:
    return None if value != value else value
