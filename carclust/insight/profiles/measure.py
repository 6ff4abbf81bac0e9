"""Measuring every column in every segment."""

import operator

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats
from carclust.features.plan import Column, Plan
from carclust.insight.profiles import traits
from carclust.insight.stats import divide, group_means, medians, quantiles
from carclust.insight.wording import prominence

Value = float | str | None


class SegmentStats:
    """Typical values, explained shares and contrasts of the placed rows."""

    def __init__(
        self, plan: Plan, columns: list[Column], values: pd.DataFrame, groups: Bools
    ) -> None:
        self.typical: dict[str, list[Value]] = {}
        self.overall: dict[str, float] = {}  # the median of each number column
        self.spread: dict[str, float] = {}  # and the range of all but its outer 2%
        self._explained: dict[str, float] = {}
        self._groups = groups
        self._numbers = [column for column in columns if column.role == "number"]
        blocks = [self._survey_numbers(values, plan.image_shape)]
        blocks += [self._survey_levels(c, values[c.name]) for c in columns if c.role == "category"]
        blocks += [self._survey_words(c, values[c.name]) for c in columns if c.role == "text"]
        blank = values[[column.name for column in columns]].isna().to_numpy(bool)
        self.contrasts = traits.Contrasts([*blocks, traits.blank_block(columns, blank)], groups)
        ranked = sorted(self._explained.items(), key=lambda item: -item[1])
        self.explained = {name: round(float(share), 4) for name, share in ranked}

    def contrast(self, cluster: int) -> dict[str, float]:
        """How far each column's typical value sets the segment apart, from -1 to 1."""
        found = dict.fromkeys(self.typical, 0.0)
        effects = self.contrasts.effects[cluster].round(3).tolist()
        for marker, effect in zip(self.contrasts.markers, effects, strict=True):
            name = marker.column.name
            if marker.kind == "word":
                found[name] = max(found[name], effect)
            elif marker.kind in ("amount", "flag") or (
                marker.kind == "level" and marker.value == self.typical[name][cluster]
            ):
                found[name] = effect
        return found

    def oddness(self) -> Floats:
        """How far each row is from its segment's typical values. A blank counts as a wide gap."""
        contrasts = self.contrasts
        rest = np.flatnonzero(np.isin(contrasts.kinds, ("level", "word")))
        shares = contrasts.means[:, rest][self._groups.argmax(axis=0)]
        gaps = np.hstack([3 * self._number_gaps, contrasts.cells[:, rest] - shares])
        columns = [*self._numbers, *(contrasts.markers[i].column for i in rest)]
        return np.nan_to_num(gaps**2, nan=0.5) @ np.array([prominence(c) ** 2 for c in columns])

    def _survey_numbers(self, values: pd.DataFrame, image: tuple[int, int] | None) -> traits.Block:
        names = [column.name for column in self._numbers]
        numbers = values[names].to_numpy(float)
        middles = np.array([medians(numbers[group]) for group in self._groups])
        for name, typical in zip(names, middles.T.tolist(), strict=True):
            self.typical[name] = [None if value != value else value for value in typical]
        self.overall.update(zip(names, medians(numbers).tolist(), strict=True))
        low, high = quantiles(numbers, (0.01, 0.99))
        self.spread.update(zip(names, map(operator.sub, high.tolist(), low.tolist()), strict=True))
        tamed = _tamed(numbers, low, high)
        self._number_gaps = tamed - _tamed(middles, low, high)[self._groups.argmax(axis=0)]
        between, total = _variances(tamed, self._groups)
        self._explained.update(zip(names, divide(between, total), strict=True))
        if image and len(names) == image[0] * image[1]:
            return traits.region_block(numbers, image)
        return traits.number_block(self._numbers, numbers)

    def _survey_levels(self, column: Column, cells: pd.Series) -> traits.Block:
        levels = pd.Categorical(cells)
        counts = traits.level_counts(levels, self._groups)
        names = levels.categories.tolist()
        self.typical[column.name] = [str(names[c.argmax()]) if c.any() else None for c in counts]
        rows = counts.sum()
        pooled = (counts.sum(axis=0) ** 2).sum() / max(rows, 1)
        within = divide((counts**2).sum(axis=1), counts.sum(axis=1)).sum()
        self._explained[column.name] = (within - pooled) / (rows - pooled) if rows > pooled else 0
        return traits.level_block(column, levels, self._groups)

    def _survey_words(self, column: Column, cells: pd.Series) -> traits.Block:
        block = traits.word_block(column, cells)
        effects = traits.Contrasts([block], self._groups).effects
        self.typical[column.name] = [
            ", ".join(block.markers[i].value for i in np.argsort(-row)[:3] if row[i] > 0) or None
            for row in effects
        ]
        between, total = _variances(block.cells, self._groups)
        self._explained[column.name] = between.sum() / total.sum() if total.any() else 0
        return block


def _tamed(numbers: Floats, low: Floats, high: Floats) -> Floats:
    """Rescaled, with a slip such as the year 2924 pulled in, lest it swamp the rest."""
    low, high = low / 4, high / 4  # so that no difference overflows
    span = np.where(high > low, high - low, np.maximum(abs(high), 1))
    with np.errstate(over="ignore"):
        return ((numbers / 4 - low) / span).clip(-1, 2)


def _variances(values: Floats, groups: Bools) -> tuple[Floats, Floats]:
    """Each column's sum of squares between the groups, and in all."""
    means, counts = group_means(values, groups)
    means = np.nan_to_num(means)
    overall = divide((means * counts).sum(axis=0), counts.sum(axis=0))
    total = np.nansum((values - overall) ** 2, axis=0)
    return (counts * (means - overall) ** 2).sum(axis=0), np.where(total > 1e-12, total, 0)
