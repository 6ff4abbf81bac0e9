"""Finding the cells that are out by a large factor, such as a price in cents, in every row.

A cell's verdict depends on its row alone. Such a cell is called wild.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import cast

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats, Ints
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan
from carclust.insight.drift.magnitudes import Magnitude, Magnitudes

# The least factor between a wild cell and what its row implies, by how many of the row's other
# cells are unlike any fitted one. With two, it seems to be a new kind of product.
_FACTORS = np.log([6, 30, 60])
_LEAST_FACTOR, _NOVEL_SIGNS = float(_FACTORS[0]), len(_FACTORS) - 1
_SAME_VALUE, _SAME_ROW = math.log(1.5), 0.03  # how a fitted extreme may change and be known again
_FEWEST_OF_A_FAULT = 3  # wild cells on one side of a column
_DOUBTFUL = 2.5  # deviations from what its row implies, for a cell on that side
_MOST_BLAMED = 3  # cells of one row that are wild only for that row


class Extreme(msgspec.Struct, frozen=True, array_like=True):
    """A cell of the fitted table that would be wild, had the user not fitted it."""

    column: str
    log: float
    context: float  # the mean standard score of its row's other numbers


class ScreenLimits(msgspec.Struct, frozen=True, kw_only=True):
    """What a screen knows of the fitted table."""

    columns: list[Magnitude]
    correlations: list[list[float]] | None = None
    positive: list[str] = []  # numbers that cannot be negative
    nonzero: list[str] = []  # numbers that cannot be 0
    filled: list[str] = []  # numbers that are hardly ever blank or 0
    closed: list[str] = []  # categories that hardly ever have a new level
    extremes: list[Extreme] = []


@dataclass(frozen=True)
class Screen:
    """Blanks wild cells, so that a row is placed by its other cells and no model learns them."""

    plan: Plan
    limits: ScreenLimits
    accepted: frozenset[str] = frozenset()  # columns whose change the user has called real

    @cached_property
    def magnitudes(self) -> Magnitudes:
        related = self.limits.correlations
        return Magnitudes(self.limits.columns, None if related is None else np.array(related))

    def apply(self, parsed: Parsed) -> Parsed:
        """The rows, with their wild cells unreadable."""
        return self.blanked(parsed, self.wild(parsed.values))

    def learnable(self, parsed: Parsed) -> Parsed:
        """The rows without their wild cells, or the cells that may share the fault of those.

        In a column of wide range a fault leaves some cells too ordinary to be called wild. Learnt,
        they would widen the limits, and hide more of the fault each night.
        """
        model, wild = self.magnitudes, self.wild(parsed.values)
        names = [column.name for column in model.columns]
        if faulty := [name for name, cells in wild.items() if cells.sum() >= _FEWEST_OF_A_FAULT]:
            logs = model.logs(parsed.values[names].to_numpy(float).T)
            residuals, deviations = model.rough_residuals(logs)
            known = self._known(logs, unchanged=True)
            for i, side in product(map(names.index, faulty), (1, -1)):
                strays, cells = side * residuals[i], wild[names[i]]
                if len(errors := strays[cells & (strays > 0)]) >= _FEWEST_OF_A_FAULT:
                    least = max(np.median(errors) / 2, _DOUBTFUL * deviations[i, 0])
                    cells |= (strays > least) & ~known[i]
        return self.blanked(parsed, wild)

    def wild(self, values: pd.DataFrame) -> dict[str, Bools]:
        """The wild cells of each column that has any."""
        model, names = self.magnitudes, [column.name for column in self.limits.columns]
        columns = [values[name].to_numpy(np.float64) for name in names]
        # Most rows are cleared by two comparisons a cell, and most others by one matrix product.
        unsafe = np.zeros(len(values), bool)
        for cells, (low, high) in zip(columns, self._safe_ranges, strict=True):
            unsafe |= (cells < low) | (cells > high)
        if not len(rows := np.flatnonzero(unsafe)):
            return {}
        numbers = np.array([cells[rows] for cells in columns])
        logs, wild = model.logs(numbers), np.zeros((len(names), len(values)), bool)
        wrong = self._impossible(names, numbers)
        if (suspect := _suspect(model, logs)).any():
            wrong[:, suspect] |= self._judged(logs[:, suspect], values, rows[suspect])
        wild[:, rows[wrong.any(axis=0)]] = wrong[:, wrong.any(axis=0)]
        found = {names[i]: wild[i] for i in np.flatnonzero(wrong.any(axis=1))}
        return {name: cells for name, cells in found.items() if name not in self.accepted}

    def blanked(self, parsed: Parsed, wild: dict[str, Bools]) -> Parsed:
        """The rows with these cells unreadable, and the bands that were cut from them too."""
        if not wild:
            return parsed
        wild = wild | {
            c.name: wild[c.origin] for c in self.plan.columns if c.bins and c.origin in wild
        }
        values = parsed.values.copy(deep=False)
        unreadable, missing = dict(parsed.unreadable), dict(parsed.missing)
        for name, cells in wild.items():
            values[name] = values[name].mask(cells)
            unreadable[name] = cells | unreadable.get(name, False)
            missing[name] = cells | missing.get(name, False)
        return replace(parsed, values=values, unreadable=unreadable, missing=missing)

    def novel(self, values: pd.DataFrame) -> Bools:
        """Which rows seem to be a new kind of product: they are new in several ways at once."""
        model = self.magnitudes
        logs = model.logs(values[[column.name for column in model.columns]].to_numpy(float).T)
        return np.asarray(self._signs(logs, values, np.arange(len(values)))[1] >= _NOVEL_SIGNS)

    def passing(self, values: pd.DataFrame) -> ScreenLimits:
        """The limits, with the wild cells of these rows recorded as real extremes."""
        limits, model = self.limits, self.magnitudes
        names = [column.name for column in model.columns]
        for _ in names:  # a cell that is let pass can make another of its row look wrong
            if not (wild := Screen(self.plan, limits).wild(values)):
                break
            found: set[tuple[str, float, float]] = set()
            for name, rows in wild.items():
                logs, i = model.logs(values.loc[rows, names].to_numpy(float).T), names.index(name)
                contexts = _contexts(model, logs)[i].astype(float).round(3)
                found |= {(name, log, row) for log, row in np.c_[logs[i], contexts].tolist()}
            extremes = [*limits.extremes, *(Extreme(*cell) for cell in sorted(found))]
            limits = msgspec.structs.replace(limits, extremes=extremes)
            values = values[np.any(list(wild.values()), axis=0)]
        return limits

    @cached_property
    def _safe_ranges(self) -> list[list[float]]:
        """For each column, the values that are wild in no row."""
        model = self.magnitudes
        edges = np.exp(np.hstack(_safe_logs(model))) - model.field("shift")
        return list(np.maximum(edges, 0).tolist())

    def _impossible(self, names: list[str], numbers: Floats) -> Bools:
        wrong = np.zeros(numbers.shape, bool)
        for i, name in enumerate(names):
            if name in self.limits.positive:
                wrong[i] = numbers[i] <= 0 if name in self.limits.nonzero else numbers[i] < 0
        return wrong

    def _judged(self, logs: Floats, values: pd.DataFrame, chosen: Ints) -> Bools:
        """Blame the worst cell of each chosen row, then judge its others without that one."""
        model, (own_sign, signs) = self.magnitudes, self._signs(logs, values, chosen)
        others = np.minimum(signs - own_sign, _NOVEL_SIGNS).astype(int)
        least = _FACTORS[others]
        beyond, known = _beyond(model, logs), self._known(logs)
        # Wrong cells can explain each other, as in two columns of prices, so the fences go first.
        wild = beyond & (others < _NOVEL_SIGNS) & ~known
        rows, (low, high) = np.arange(logs.shape[1]), _safe_logs(model)
        for _ in range(_MOST_BLAMED):
            residuals, deviations = model.residuals(np.where(wild, np.nan, logs)[:, rows])
            limits = np.where(residuals > 0, model.field("above"), model.field("below"))
            allowed = np.maximum(least[:, rows], np.where(beyond[:, rows], 0, limits * deviations))
            safe = np.where(residuals > 0, logs[:, rows] <= high, logs[:, rows] >= low)
            excess = np.where(known[:, rows] | safe, 0, np.nan_to_num(abs(residuals) / allowed))
            blamed = excess.max(axis=0, initial=0) > 1
            if not len(rows := rows[blamed]):
                break
            wild[excess.argmax(axis=0)[blamed], rows] = True
        return wild

    def _signs(self, logs: Floats, values: pd.DataFrame, chosen: Ints) -> tuple[Bools, Floats]:
        """The number cells that are new without being wild, and each row's count of new cells."""
        model = self.magnitudes
        margin = model.field("deviation") / 4
        outside = (logs < model.field("low") - margin) | (logs > model.field("high") + margin)
        filled = np.array([column.name in self.limits.filled for column in model.columns], bool)
        own = (outside & ~_beyond(model, logs)) | (np.isnan(logs) & filled[:, None])
        signs = own.sum(axis=0, dtype=float)
        for column in self.plan.columns:
            if column.name in self.limits.closed:
                cells, known = categorical(values, column.name), {*column.levels, *column.rare}
                unseen = [level not in known for level in cells.categories.tolist()]
                signs += np.array([*unseen, False])[cells.codes[chosen]]
        return own, signs

    def _known(self, logs: Floats, unchanged: bool = False) -> Bools:
        """The cells that are a fitted extreme: its value, or a like one in a like row.

        With `unchanged`, both the value and the row must be the same.
        """
        known, contexts = np.zeros(logs.shape, bool), _contexts(self.magnitudes, logs)
        index = {column.name: i for i, column in enumerate(self.limits.columns)}
        for extreme in self.limits.extremes:
            i = index[extreme.column]
            gaps, alike = abs(logs[i] - extreme.log), abs(contexts[i] - extreme.context) < _SAME_ROW
            same = gaps < 1e-5
            known[i] |= same & alike if unchanged else same | (alike & (gaps < _SAME_VALUE))
        return known


def categorical(values: pd.DataFrame, name: str) -> pd.Categorical:
    """A parsed category, without the copy and the checks of the constructor."""
    return cast("pd.Categorical", values[name].array)


def _beyond(model: Magnitudes, logs: Floats) -> Bools:
    return (logs < model.field("floor")) | (logs > model.field("ceiling"))


def _safe_logs(model: Magnitudes) -> tuple[Floats, Floats]:
    """Between these a cell is no large factor from any usual value, whatever its row implies."""
    return (
        np.maximum(model.field("high") - _LEAST_FACTOR, model.field("floor")),
        np.minimum(model.field("low") + _LEAST_FACTOR, model.field("ceiling")),
    )


def _suspect(model: Magnitudes, logs: Floats) -> Bools:
    """The few rows that deserve a closer look."""
    suspect = _beyond(model, logs)
    if model.correlations is not None:
        (residuals, deviations), (low, high) = model.rough_residuals(logs), _safe_logs(model)
        above = 0.7 * np.maximum(_LEAST_FACTOR, model.field("above") * deviations)
        below = 0.7 * np.maximum(_LEAST_FACTOR, model.field("below") * deviations)
        suspect |= ((residuals > above) & (logs > high)) | ((residuals < -below) & (logs < low))
    return np.asarray(suspect.any(axis=0))


def _contexts(model: Magnitudes, logs: Floats) -> Floats:
    scores = np.nan_to_num(model.standardised(logs))
    return np.asarray((scores.sum(axis=0) - scores) / max(len(scores) - 1, 1))
