"""The rules that say whether one column of a batch has changed."""

import math
from dataclasses import dataclass

import numpy as np

from carclust.arrays import Bools, Floats
from carclust.features.plan import Column
from carclust.insight.drift.finding import Drift, column_drift
from carclust.insight.drift.reference import TAILS, ColumnReference, reaches_zero
from carclust.insight.stats import medians
from carclust.insight.wording import is_price, percent, shorten, show

_SURPRISE = 12.0  # chance alone gives this much evidence less than once in e^12 batches
_GROSS_FACTOR = 8.0  # between medians
_NOVEL_FACTOR = 30.0  # the same, where most rows seem to be a new kind of product
_FAR_FACTOR = 4.0  # beyond the most extreme value seen
_STRAYS = 2  # so few odd values are odd rows, and not a changed column
_GROSS_LOSS, _MILD_LOSS = 0.75, 0.2  # shares of the usual values that are gone


@dataclass(frozen=True)
class ColumnCheck:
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
    novel: Bools  # for each of `values`: whether its row seems to be a new kind of product
    excused: bool  # the rows may well lack this column: they are few, or of one kind
    new_kind: bool  # they share an unseen level, so words may stand for what they lack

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
        excused = self.excused and (state == "blank" or self.new_kind)
        gross &= not excused or is_price(self.column)
        before = self.usual.blank[0] or 0
        gross &= not (self.column.part and before > 0.5)  # such as the kWh in a column of cc
        return self._drift(
            gross, f"is {state} in {share:.0%} of rows, against {before:.0%} at the fit"
        )

    def _zeroed(self) -> Drift | None:
        share, known = float((self.values == 0).mean()), self.usual
        usual = known.zeros / max(known.zeros + known.nonzero, 1)
        loss, evidence = _rise(share, usual, len(self.values))
        if loss < _MILD_LOSS or evidence < _SURPRISE + 100 * usual:
            return None
        gross = loss >= min(_GROSS_LOSS + usual, 1) and (not self.excused or is_price(self.column))
        alike = any(abs(self.place - place) < 0.05 for place in self._of_peers(known.place))
        if usual and (alike or not (gross and usual < 0.5 and known.lows[0] != known.highs[0])):
            return None  # zeros come in runs, and a flag may well be off in every row
        before = f"against {percent(usual)}" if usual else "and never was"
        return self._drift(gross, f"is 0 in {share:.0%} of rows, {before} at the fit")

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
        novel = self.novel[self.values != 0]
        far = (beyond[~novel, 0] > margin + math.log(_FAR_FACTOR)).sum()
        moved = factor >= math.log(_NOVEL_FACTOR if novel.mean() > 0.5 else _GROSS_FACTOR)
        gross = max(far, excess.max() if moved else 0) > max(many, _STRAYS) and not self.column.date
        if side == "below" and self.excused and reaches_zero(self.column, self.usual):
            gross = False  # such as new cars, which have been driven for a few kilometres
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
        return column_drift(self.column, gross, change)


def _rise(share: float, usual: float, rows: int) -> tuple[float, float]:
    """How much of the room above `usual` a share has taken, and the log odds against chance."""
    chance = max(usual, 0.05)
    if share <= chance:
        return 0.0, 0.0
    rest = (1 - share) * math.log((1 - share) / (1 - chance)) if share < 1 else 0.0
    return (share - usual) / (1 - usual), rows * (share * math.log(share / chance) + rest)
