"""Whether a table can take the fitted one's place: it is whole, and in the same units.

A batch to be labelled may be any part of the market, but a model would take that part for all.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from carclust.arrays import Bools, Floats, Ints
from carclust.features.plan import Column
from carclust.insight.drift.finding import Drift, column_drift, title, worst_of_each
from carclust.insight.drift.reference import magnitudes
from carclust.insight.stats import group_means, medians, members, quantiles
from carclust.insight.wording import is_price, shorten, show

_ABSENT = 0.2  # a segment with so few of its rows left is absent
_LEAST_KEPT = 0.6  # of the rows, one absent segment aside
_LEAST_OF_ALL = 0.25  # and with that segment
_NOTABLY_FEWER = 0.75  # so few draw a warning, and are a cut if the loss is uneven
_THINNED = 0.6  # a segment that keeps less of its rows, against the others, has lost unevenly
_MOST_EMPTIED = 0.4  # of those rows, in further absent segments, however many rows there are
_SLICES = (0.4, 0.3, 0.2)  # shares of the rows whose loss from one end or level is a cut
_GONE = 0.1  # a slice with so few of its rows left is gone
_FEWEST_ROWS = 10  # of a slice or a segment that is judged
_UNIT_FACTOR = 1.5  # miles to kilometres is the smallest common change
_PRICE_FACTOR = 2.1  # prices do move, and a sale may halve them


@dataclass(frozen=True)
class Rows:
    """An even sample of a table, with each row's segment in the fitted model."""

    cells: Floats  # as `as_matrix` gives them
    labels: Ints  # -1 for an unplaced row
    total: int  # rows of the whole table

    @property
    def weight(self) -> float:
        """How many of the table's rows each one stands for."""
        return self.total / max(len(self.labels), 1)

    def sizes(self, k: int) -> Floats:
        return np.bincount(self.labels[self.labels >= 0], minlength=k) * self.weight

    def without(self, segments: list[int]) -> "Rows":
        kept = ~np.isin(self.labels, [-1, *segments])
        return Rows(self.cells[kept], self.labels[kept], round(kept.sum() * self.weight))


def succession_findings(
    columns: list[Column], old: Rows, new: Rows, k: int, drift: list[Drift]
) -> list[Drift]:
    """The `drift` that the new table shows as a batch, with what it shows as a whole table."""
    of_columns = [found for found in drift if found.column]  # an empty table is a cut one
    of_columns += changed_units(columns, old, new, k)
    # Spoilt cells move rows between segments, which would pass for a cut.
    spoilt = any(found.gross for found in of_columns) and 2 * new.total > old.total
    return worst_of_each([*([] if spoilt else cut_export(columns, old, new, k)), *of_columns])


def cut_export(columns: list[Column], old: Rows, new: Rows, k: int) -> list[Drift]:
    """A finding if rows are missing, but for those of one segment, which may be out of season."""
    before, now = old.sizes(k), new.sizes(k)
    absent = [int(c) for c in np.argsort(-before) if now[c] <= _ABSENT * before[c] and before[c]]
    overall = now.sum() / before.sum()
    excused = absent[:1] if now.sum() else []
    counts = f"It has {new.total:,} rows, and the fitted table had {old.total:,}"
    if unplaced := round((new.labels < 0).sum() * new.weight):
        counts += f", and {unplaced:,} have next to no data"
    old, new = old.without(excused), new.without(excused)
    kept = new.total / max(old.total, 1)
    losses = _lost_slices(columns, old, new) if 0 < kept < 1 - 0.75 * min(_SLICES) else iter(())
    loss = next(losses, "")
    if not loss and before[absent[1:]].sum() >= _MOST_EMPTIED * old.total:
        loss = f"{len(absent)} of the {k} segments are empty or nearly so"
    if not loss and overall < _NOTABLY_FEWER and kept < 0.9 and _is_uneven(old, new, k):
        loss = "some segments have lost far more rows than others"
    gross = bool(loss) or kept < _LEAST_KEPT or overall < _LEAST_OF_ALL
    if not gross and kept >= _NOTABLY_FEWER:
        return []
    facts = f"{counts}; {loss}" if loss else counts
    message = (
        f"The table {'looks' if gross else 'may have been'} cut. {facts}. "
        "`update` takes the whole current table, and `predict` labels a part of one."
    )
    return [Drift(column=None, gross=gross, message=message)]


def changed_units(columns: list[Column], old: Rows, new: Rows, k: int) -> list[Drift]:
    """The number columns that have moved by one factor in every segment, which no market does."""
    numeric = [i for i, c in enumerate(columns) if c.role == "number" and not c.date]
    (before, spreads, had), (now, _, has) = (_log_sizes(rows, numeric, k) for rows in (old, new))
    found = []
    for j, column in enumerate(columns[i] for i in numeric):
        judged = np.minimum(had[:, j], has[:, j]) >= _FEWEST_ROWS
        if 2 * has[judged, j].sum() <= has[:, j].sum():
            continue
        moves, weights = (now - before)[judged, j], has[judged, j]
        move = float(np.average(moves, weights=weights))
        least = math.log(_PRICE_FACTOR if is_price(column) else _UNIT_FACTOR)
        spread = float(np.average(spreads[judged, j], weights=weights))
        if abs(move) >= max(least, spread) and (moves / move > 0.5).all():
            change = f"is {math.exp(move):.3g} times what it was, in every segment."
            found.append(column_drift(column, True, f"{change} Has its unit changed?"))
    return found


def _log_sizes(rows: Rows, numeric: list[int], k: int) -> tuple[Floats, Floats, Floats]:
    """[segments, columns]: the median, deviation and count of the logarithms."""
    logs, groups = np.log(magnitudes(rows.cells[:, numeric])), members(rows.labels, k)
    means, counts = group_means(logs, groups)
    variances = group_means(logs * logs, groups)[0] - means * means
    middles = np.array([medians(logs[group]) for group in groups])
    return middles, np.sqrt(np.maximum(variances, 0)), counts


def _is_uneven(old: Rows, new: Rows, k: int) -> bool:
    """Whether a segment has lost more of its rows than the others, and more than by chance."""
    expected = old.sizes(k) * len(new.labels) / max(old.total, 1)
    found = np.bincount(new.labels, minlength=k)
    return bool(((found < _THINNED * expected) & (expected - found > 3 * np.sqrt(expected))).any())


def _lost_slices(columns: list[Column], old: Rows, new: Rows) -> Iterator[str]:
    """The large parts of the old table that a filter or a sort has dropped, largest first."""

    def gone(before: Bools, now: Bools, share: float) -> bool:
        large = before.sum() >= max(0.9 * share * len(before), _FEWEST_ROWS)
        return bool(large and now.sum() * new.weight <= _GONE * before.sum() * old.weight)

    for share in _SLICES:
        lows, highs = quantiles(old.cells, (share, 1 - share))
        for i, column in enumerate(columns):
            before, now = old.cells[:, i], new.cells[:, i]
            if np.isnan(now).mean() > np.isnan(before).mean() + share:
                continue  # the rows may be there, with blank cells
            if column.role == "number" and not column.date:
                if gone(before <= lows[i], now <= lows[i], share):
                    yield f"hardly a row has {title(column)} up to {show(column, lows[i])}"
                if gone(before >= highs[i], now >= highs[i], share):
                    yield f"hardly a row has {title(column)} of {show(column, highs[i])} or more"
            elif column.role == "category":
                known = column.levels + column.rare
                lost = (before < len(known)) & ~np.isin(before, now)
                by_chance = np.isin(before, _scarce(before, new.total / old.total))
                if gone(lost & ~by_chance, now < 0, share):
                    level = known[np.bincount(before[lost].astype(int)).argmax()]
                    yield f"levels of {title(column)} are gone, such as {shorten(level, 30)!r}"


def _scarce(codes: Floats, kept: float) -> Floats:
    """The levels with so few rows that an even loss could take them all."""
    levels, counts = np.unique(codes, return_counts=True)
    return np.asarray(levels[(1 - kept) ** counts > 0.01])
