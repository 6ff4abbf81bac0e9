"""Whether new rows still look like the rows that the model was fitted on.

A batch may be one row, one segment or the dearest twenty products, so every rule allows for its
size, and compares it with each group of training rows that it could have come from.
"""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from carclust.arrays import Bools, Floats
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight.drift.reference import (
    TAILS,
    ColumnReference,
    Reference,
    as_matrix,
    magnitudes,
)
from carclust.insight.profiles.segments import described_columns
from carclust.insight.stats import divide, group_means, medians, positions
from carclust.insight.wording import shorten, show

_SAMPLE_ROWS = 2000
_UNREADABLE = np.inf  # parsed numbers are finite, so this is free to mark a cell
_SURPRISE = 12.0  # chance alone gives this much evidence less than once in e^12 batches
_GROSS_FACTOR = 8.0  # between medians
_FAR_FACTOR = 4.0  # beyond the most extreme value seen
_STRAYS = 2  # so few odd values are odd rows, and not a changed column
_GROSS_LOSS, _MILD_LOSS = 0.75, 0.2  # shares of the usual values that are gone


class Drift(msgspec.Struct, frozen=True, kw_only=True):
    """A column that has changed. Gross drift makes the labels meaningless."""

    column: str
    gross: bool
    message: str


class DriftMeter:
    """Keeps an even sample of the batches that it is given, and checks it at the end."""

    def __init__(self, plan: Plan, reference: Reference) -> None:
        self._reference = reference
        self._columns = [c for c in described_columns(plan) if c.name in reference.columns]
        self._index = {column.name: i for i, column in enumerate(self._columns)}
        self._random = np.random.default_rng(0)
        self._cells = np.empty((0, len(self._columns)))
        self._lots = np.empty(0)  # the sample is the rows that drew the lowest lots
        self._unseen: dict[str, dict[str, None]] = {}

    def add(self, parsed: Parsed) -> None:
        """Take note of some more rows."""
        lots = self._random.random(len(parsed.values))
        rows = np.flatnonzero(lots < (self._lots[-1] if len(self._lots) == _SAMPLE_ROWS else 1))
        rows = rows[np.argsort(lots[rows])[:_SAMPLE_ROWS]]
        if not len(rows):
            return
        cells = as_matrix(self._columns, parsed.values.take(rows))
        self._note_unseen(parsed, cells)
        for name in parsed.unreadable.keys() & self._index.keys():
            cells[parsed.unreadable[name][rows], self._index[name]] = _UNREADABLE
        lots = np.concatenate([self._lots, lots[rows]])
        kept = np.argsort(lots)[:_SAMPLE_ROWS]
        self._lots, self._cells = lots[kept], np.vstack([self._cells, cells])[kept]

    def findings(self) -> list[Drift]:
        """At most one finding a column, the gross ones first."""
        if not self._cells.size:
            return []
        usual = [self._reference.columns[column.name] for column in self._columns]
        values = np.where(self._cells == _UNREADABLE, np.nan, self._cells)
        places = _mean_places(self._columns, usual, values)
        peers = _possible_groups(self._reference, usual, places, np.isnan(values))
        sizes = medians(magnitudes(values))
        found = [
            _Check(
                column,
                usual[i],
                peers,
                values[:, i][~np.isnan(values[:, i])],
                rows=len(values),
                unreadable=int((self._cells[:, i] == _UNREADABLE).sum()),
                place=places[i],
                size=sizes[i],
                unseen=list(self._unseen.get(column.name, ())),
                fitted_rows=self._reference.sizes[0],
            ).worst()
            for i, column in enumerate(self._columns)
        ]
        return sorted((drift for drift in found if drift), key=lambda drift: not drift.gross)

    def _note_unseen(self, parsed: Parsed, cells: Floats) -> None:
        for i, column in enumerate(self._columns):
            if column.role == "category":
                new = cells[:, i][cells[:, i] >= len(column.levels) + len(column.rare)]
                if len(new) and len(seen := self._unseen.setdefault(column.name, {})) < 100:
                    levels = parsed.values[column.name].cat.categories
                    seen.update(dict.fromkeys(levels[np.unique(new).astype(int)[:100]]))


def _mean_places(columns: list[Column], usual: list[ColumnReference], values: Floats) -> Floats:
    """Each column's `Usual.place` for these rows."""
    places = np.where(np.isnan(values), np.nan, 0)
    numeric = [i for i, column in enumerate(columns) if column.role == "number"]
    if numeric:
        deciles = np.array([usual[i].deciles for i in numeric], float).T
        places[:, numeric] = positions(values[:, numeric], deciles)
    for i, column in enumerate(columns):
        if usual[i].commonest in (known := (*column.levels, *column.rare)):
            places[:, i] += values[:, i] == known.index(usual[i].commonest)
    return group_means(places, np.ones((1, len(values)), bool))[0][0]


def _possible_groups(
    reference: Reference, usual: list[ColumnReference], places: Floats, blank: Bools
) -> list[int]:
    """The whole table, and the groups that resemble the rows but for their oddest column."""
    place_gaps = abs(np.array([column.place for column in usual], float).T - places)
    blank_gaps = abs(np.array([column.blank for column in usual], float).T - blank.mean(axis=0))
    gaps = np.nan_to_num(place_gaps) + np.nan_to_num(blank_gaps)  # [groups, columns]
    sizes = np.array(reference.sizes)
    distances = np.where(sizes > 0, gaps.sum(axis=1) - gaps.max(axis=1), np.inf) / len(usual)
    doubt = 0.2 / math.sqrt(len(blank)) + divide(np.array(0.1), np.sqrt(sizes))
    return sorted({0, *np.flatnonzero(distances <= distances.min() + doubt).tolist()})


@dataclass(frozen=True)
class _Check:
    """The rules, for one column."""

    column: Column
    usual: ColumnReference
    peers: list[int]  # the groups of training rows that the batch could have come from
    values: Floats  # the filled cells
    rows: int
    unreadable: int
    place: float
    size: float
    unseen: list[str]
    fitted_rows: int

    def worst(self) -> Drift | None:
        rules = [self._lost]
        if len(self.values) and self.column.role == "number":
            rules += [self._zeroed, self._rescaled, self._moved]
        elif len(self.values) and self.column.role == "category":
            rules += [self._recoded, self._remixed]
        found = [drift for rule in rules if (drift := rule())]
        return max(found, key=lambda drift: drift.gross, default=None)

    def _lost(self) -> Drift | None:
        share, usual = 1 - len(self.values) / self.rows, max(self._of_peers(self.usual.blank))
        loss, evidence = _rise(share, usual, self.rows)
        if loss < _MILD_LOSS or evidence < _SURPRISE + 20 * usual:
            return None
        state = "unreadable" if 2 * self.unreadable > self.rows - len(self.values) else "blank"
        # Where blanks are common they come in long runs, such as one maker's rows.
        gross = loss >= min(_GROSS_LOSS + usual, 1) and evidence >= _SURPRISE + 100 * usual
        before = self.usual.blank[0]
        return self._drift(
            gross, f"is {state} in {share:.0%} of rows, against {before:.0%} at the fit"
        )

    def _zeroed(self) -> Drift | None:
        share = float((self.values == 0).mean())
        loss, evidence = _rise(share, 0, len(self.values))
        if self.usual.zeros or loss < _MILD_LOSS or evidence < _SURPRISE:
            return None
        return self._drift(
            loss >= _GROSS_LOSS, f"is 0 in {share:.0%} of rows, and never was at the fit"
        )

    def _rescaled(self) -> Drift | None:
        """Many values lie outside all that was seen: gross if they are out by a large factor."""
        usual, logs = self.usual, np.log(abs(self.values[self.values != 0]))
        if usual.nonzero < 10 or len(logs) < max(1, self.rows / 20):
            return None
        lows, highs = np.log(np.array([usual.lows, usual.highs], float))
        margin = max((highs[-1] - lows[-1]) / 2, 0.5) * (1 / len(logs) + 4 / usual.nonzero)
        factors = math.log(self.size) - np.log(self._of_peers(usual.size))
        many = 0.2 * len(logs) + 0.5
        strays = 2 * _STRAYS if usual.zeros else _STRAYS  # near 0, any factor is a small step
        above = self._outside(logs[:, None] - highs, margin, factors.min(), many, "above")
        below = (lows - logs[:, None], margin, -factors.max(), max(many, strays), "below")
        return above or self._outside(*below)

    def _outside(
        self, beyond: Floats, margin: float, factor: float, many: float, side: str
    ) -> Drift | None:
        """`beyond` is [values, fences]. It, `margin` and `factor` are logarithms of ratios."""
        excess = (beyond > margin).sum(axis=0) - np.array(TAILS) * self.usual.nonzero
        far = (beyond[:, 0] > margin + math.log(_FAR_FACTOR)).sum()
        out_by_a_factor = max(far, excess.max() if factor >= math.log(_GROSS_FACTOR) else 0)
        gross = out_by_a_factor > max(many, _STRAYS) and not self.column.date
        if not gross and excess[0] <= many:
            return None
        share = (beyond[:, 0] > 0).mean()
        outside = f", and {share:.0%} of values are {side} all seen then" if share else ""
        question = "" if self.column.date else ". Has its unit changed?"
        return self._drift(gross, self._typically() + outside + question)

    def _moved(self) -> Drift | None:
        if not self._displaced(spread=0.3, least=0.15):
            return None
        side = "higher" if self.place > (self.usual.place[0] or 0) else "lower"
        return self._drift(False, f"runs {side} than it did. It {self._typically()}")

    def _recoded(self) -> Drift | None:
        """Unseen levels: gross if they replace the old ones, unlike a new brand or two."""
        share = float((self.values >= len(self.column.levels) + len(self.column.rare)).mean())
        loss, evidence = _rise(share, self.usual.novelty, len(self.values))
        if loss < _MILD_LOSS or evidence < _SURPRISE + 20 * self.usual.novelty:
            return None
        expected = min(self.usual.variety, len(self.values) / 2)
        replaced = loss >= 0.95 and len(self.unseen) >= max(2, 0.6 * expected)
        examples = ", ".join(repr(shorten(level, 30)) for level in self.unseen[:3])
        return self._drift(
            replaced and evidence >= 2 * _SURPRISE + 100 * self.usual.novelty,
            f"has levels that the model never saw in {share:.0%} of rows, such as {examples}",
        )

    def _remixed(self) -> Drift | None:
        if not self._displaced(spread=0.5, least=0.35):
            return None
        level, before = shorten(self.usual.commonest, 30), self.usual.place[0]
        return self._drift(
            False, f"is {level!r} in {self.place:.0%} of rows, against {before:.0%} at the fit"
        )

    def _displaced(self, spread: float, least: float) -> bool:
        """Whether the mean place is far from that of every possible group."""
        error = spread * math.sqrt(1 / len(self.values) + 1 / self.fitted_rows)
        gaps = [abs(self.place - place) for place in self._of_peers(self.usual.place)]
        return min(gaps, default=0) > max(least, math.sqrt(2 * _SURPRISE) * error)

    def _typically(self) -> str:
        usual, aside = self.usual, ""
        now, before = medians(self.values[:, None])[0], usual.median
        if now == before == 0 and self.size > 0 and usual.nonzero:
            now, before, aside = self.size, usual.size[0], " when not 0"
        then = show(self.column, before)
        return f"is typically {show(self.column, now)}{aside}, against {then} at the fit"

    def _of_peers(self, by_group: list[float | None]) -> list[float]:
        return [value for group in self.peers if (value := by_group[group]) is not None]

    def _drift(self, gross: bool, change: str) -> Drift:
        name, source = self.column.name, self.column.source
        title = f"{name!r} (from {source!r})" if source and source != name else repr(name)
        message = f"Column {title} {change}" + ("" if change.endswith("?") else ".")
        return Drift(column=name, gross=bool(gross), message=message)


def _rise(share: float, usual: float, rows: int) -> tuple[float, float]:
    """How much of the room above `usual` a share has taken, and the log odds against chance."""
    chance = max(usual, 0.05)
    if share <= chance:
        return 0.0, 0.0
    rest = (1 - share) * math.log((1 - share) / (1 - chance)) if share < 1 else 0.0
    return (share - usual) / (1 - usual), rows * (share * math.log(share / chance) + rest)
