"""Measuring every column in every segment."""

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats
from carclust.features.plan import Column
from carclust.insight.profiles import traits
from carclust.insight.stats import divide, group_means, medians, quantiles, weighted_medians
from carclust.insight.wording import prominence

Value = float | str | None


class SegmentStats:
    """Typical values, explained shares and contrasts of the placed rows."""

    def __init__(
        self, columns: list[Column], values: pd.DataFrame, groups: Bools, volumes: Floats | None
    ) -> None:
        """`volumes` weight the typical values."""
        self.typical: dict[str, list[Value]] = {}
        self.typical_share: dict[str, Floats] = {}  # of each segment, that has its typical level
        self._explained: dict[str, float] = {}
        self._groups, self._volumes = groups, volumes
        self._numbers = [column for column in columns if column.role == "number"]
        self._filled: dict[str, Floats] = {}
        blocks = [self._survey_numbers(values)]
        blocks += [self._survey_levels(c, values[c.name]) for c in columns if c.role == "category"]
        blocks += [self._survey_words(c, values[c.name]) for c in columns if c.role == "text"]
        self.contrasts = traits.Contrasts(blocks, groups)
        ranked = sorted(self._explained.items(), key=lambda item: -item[1])
        self.explained = {name: round(float(share), 4) for name, share in ranked}
        sizes = groups.sum(axis=1)
        counts = np.array([self._filled[name] for name in self.explained]).reshape(-1, len(sizes))
        shares = divide(counts.sum(axis=1), sizes.sum()).round(4).tolist()
        self.filled = dict(zip(self.explained, shares, strict=True))
        self.filled_in = dict(zip(self.explained, divide(counts, sizes).tolist(), strict=True))
        self._amounts = {
            m.column.name: i for i, m in enumerate(self.contrasts.markers) if m.kind == "amount"
        }

    def likeness(self, name: str, others: list[str]) -> dict[str, float]:
        """The squared rank correlation of a number column with the number columns among others."""
        others = [other for other in others if other in self._amounts]
        if name not in self._amounts or not others:
            return {}
        found = self.contrasts.likeness(self._amounts[name], [self._amounts[n] for n in others])
        return dict(zip(others, found.tolist(), strict=True))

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

    def _survey_numbers(self, values: pd.DataFrame) -> traits.Block:
        names = [column.name for column in self._numbers]
        numbers, volumes = values[names].to_numpy(float), self._volumes
        middles = np.array(
            [
                medians(numbers[g]) if volumes is None else weighted_medians(numbers[g], volumes[g])
                for g in self._groups
            ]
        )
        for name, typical in zip(names, middles.T.tolist(), strict=True):
            self.typical[name] = [None if value != value else value for value in typical]
        low, high = quantiles(numbers, (0.01, 0.99))
        tamed = _tamed(numbers, low, high)
        self._number_gaps = tamed - _tamed(middles, low, high)[self._groups.argmax(axis=0)]
        between, total, counts = _variances(tamed, self._groups)
        self._filled.update(zip(names, counts.T, strict=True))
        self._explained.update(zip(names, divide(between, total), strict=True))
        return traits.number_block(self._numbers, numbers)

    def _survey_levels(self, column: Column, cells: pd.Series) -> traits.Block:
        levels = pd.Categorical(cells)
        counts = weights = traits.level_counts(levels, self._groups)
        if self._volumes is not None:
            sold = traits.level_counts(levels, self._groups, self._volumes)
            weights = np.where(sold.any(axis=1, keepdims=True), sold, counts)
        names = levels.categories.tolist()
        self.typical[column.name] = [str(names[w.argmax()]) if w.any() else None for w in weights]
        self.typical_share[column.name] = divide(
            weights.max(axis=1, initial=0), weights.sum(axis=1)
        )
        self._filled[column.name] = counts.sum(axis=1)
        rows = counts.sum()
        pooled = (counts.sum(axis=0) ** 2).sum() / max(rows, 1)
        within = divide((counts**2).sum(axis=1), counts.sum(axis=1)).sum()
        self._explained[column.name] = (within - pooled) / (rows - pooled) if rows > pooled else 0
        return traits.level_block(column, levels, weights)

    def _survey_words(self, column: Column, cells: pd.Series) -> traits.Block:
        block = traits.word_block(column, cells)
        effects = traits.Contrasts([block], self._groups).effects
        self.typical[column.name] = [
            ", ".join(block.markers[i].value for i in np.argsort(-row)[:3] if row[i] > 0) or None
            for row in effects
        ]
        between, total, _ = _variances(block.cells, self._groups)
        self._filled[column.name] = (self._groups & (cells.fillna("") != "").to_numpy(bool)).sum(1)
        self._explained[column.name] = between.sum() / total.sum() if total.any() else 0
        return block


def _tamed(numbers: Floats, low: Floats, high: Floats) -> Floats:
    """Rescaled, with a slip such as the year 2924 pulled in, lest it swamp the rest."""
    low, high = low / 4, high / 4  # so that no difference overflows
    span = np.where(high > low, high - low, np.maximum(abs(high), 1))
    with np.errstate(over="ignore"):
        return ((numbers / 4 - low) / span).clip(-1, 2)


def _variances(values: Floats, groups: Bools) -> tuple[Floats, Floats, Floats]:
    """Each column's sum of squares between the groups and in all, and each group's filled cells."""
    means, counts = group_means(values, groups)
    means = np.nan_to_num(means)
    overall = divide((means * counts).sum(axis=0), counts.sum(axis=0))
    total = np.nansum((values - overall) ** 2, axis=0)
    return (counts * (means - overall) ** 2).sum(axis=0), np.where(total > 1e-12, total, 0), counts
