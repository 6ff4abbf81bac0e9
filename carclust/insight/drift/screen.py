"""Finding the cells that are out by a large factor, such as a price in cents, in every row.

A cell's verdict depends on its row alone. Such a cell is called wild.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan
from carclust.insight.drift.magnitudes import Magnitude, Magnitudes

_LEAST_FACTOR = math.log(6)  # between a wild cell and what its row implies
_NOVEL_FACTOR = math.log(60)  # the same, in a row that seems to be a new kind of product
_NOVEL_SIGNS = 2  # cells that are unlike any fitted one, without being wild
_SAME_VALUE, _SAME_ROW = math.log(1.5), 0.03  # how a fitted extreme may change and be known again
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

    def wild(self, values: pd.DataFrame) -> dict[str, Bools]:
        """The wild cells of each column that has any."""
        model = self.magnitudes
        if not model.columns or not len(values):
            return {}
        names = [column.name for column in model.columns]
        numbers = values[names].to_numpy(np.float64).T
        logs = model.logs(numbers)
        wild = self._impossible(names, numbers)
        rows = np.flatnonzero(_suspect(model, logs))
        if len(rows):
            wild[:, rows] |= self._judged(model, logs[:, rows], values.take(rows))
        found = {names[i]: wild[i] for i in np.flatnonzero(wild.any(axis=1))}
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
        return np.asarray(self._signs(model, logs, values)[1] >= _NOVEL_SIGNS)

    def passing(self, values: pd.DataFrame) -> ScreenLimits:
        """The limits, with the wild cells of these rows recorded as real extremes."""
        limits, model = self.limits, self.magnitudes
        names = [column.name for column in model.columns]
        for _ in names:  # a cell that is let pass can make another of its row look wrong
            if not (wild := Screen(self.plan, limits).wild(values)):
                break
            found = set()
            for name, rows in wild.items():
                logs, i = model.logs(values.loc[rows, names].to_numpy(float).T), names.index(name)
                contexts = _contexts(model, logs)[i].astype(float).round(3)
                found |= {(name, *cell) for cell in np.c_[logs[i], contexts].tolist()}
            extremes = [*limits.extremes, *(Extreme(*cell) for cell in sorted(found))]
            limits = msgspec.structs.replace(limits, extremes=extremes)
            values = values[np.any(list(wild.values()), axis=0)]
        return limits

    def _impossible(self, names: list[str], numbers: Floats) -> Bools:
        wrong = np.zeros(numbers.shape, bool)
        for i, name in enumerate(names):
            if name in self.limits.positive:
                wrong[i] = numbers[i] <= 0 if name in self.limits.nonzero else numbers[i] < 0
        return wrong

    def _judged(self, model: Magnitudes, logs: Floats, values: pd.DataFrame) -> Bools:
        """Blame a row's worst cell, then judge the others without it."""
        own_sign, signs = self._signs(model, logs, values)
        least = np.where(signs - own_sign >= _NOVEL_SIGNS, _NOVEL_FACTOR, _LEAST_FACTOR)
        beyond, known = _beyond(model, logs), self._known(model, logs)
        # Wrong cells can explain each other, as in two columns of prices, so the fences go first.
        wild = beyond & (least < _NOVEL_FACTOR) & ~known
        rows = np.arange(logs.shape[1])
        for _ in range(_MOST_BLAMED):
            residuals, deviations = model.residuals(np.where(wild, np.nan, logs)[:, rows])
            limits = np.where(residuals > 0, model.field("above"), model.field("below"))
            allowed = np.maximum(least[:, rows], np.where(beyond[:, rows], 0, limits * deviations))
            excess = np.where(known[:, rows], 0, np.nan_to_num(abs(residuals) / allowed))
            blamed = excess.max(axis=0, initial=0) > 1
            rows = rows[blamed]
            wild[excess.argmax(axis=0)[blamed], rows] = True
        return wild

    def _signs(self, model: Magnitudes, logs: Floats, values: pd.DataFrame) -> tuple[Bools, Floats]:
        """The number cells that are new without being wild, and each row's count of new cells."""
        margin = model.field("deviation") / 4
        outside = (logs < model.field("low") - margin) | (logs > model.field("high") + margin)
        filled = np.array([column.name in self.limits.filled for column in model.columns], bool)
        own = (outside & ~_beyond(model, logs)) | (np.isnan(logs) & filled[:, None])
        signs = own.sum(axis=0, dtype=float)
        for column in self.plan.columns:
            if column.name in self.limits.closed:
                cells = pd.Categorical(values[column.name])
                unseen = ~cells.categories.isin([*column.levels, *column.rare])
                signs += np.append(unseen, False)[cells.codes]
        return own, signs

    def _known(self, model: Magnitudes, logs: Floats) -> Bools:
        """The cells that are one of the fitted extremes, or the same product's value today."""
        known, contexts = np.zeros(logs.shape, bool), _contexts(model, logs)
        index = {column.name: i for i, column in enumerate(model.columns)}
        for extreme in self.limits.extremes:
            i = index[extreme.column]
            gaps, alike = abs(logs[i] - extreme.log), abs(contexts[i] - extreme.context) < _SAME_ROW
            known[i] |= gaps < np.where(alike, _SAME_VALUE, 1e-5)
        return known


def _beyond(model: Magnitudes, logs: Floats) -> Bools:
    return (logs < model.field("floor")) | (logs > model.field("ceiling"))


def _suspect(model: Magnitudes, logs: Floats) -> Bools:
    """The few rows that deserve a closer look."""
    suspect = _beyond(model, logs)
    if model.correlations is not None:
        residuals, deviations = model.rough_residuals(logs)
        suspect |= residuals > 0.7 * np.maximum(_LEAST_FACTOR, model.field("above") * deviations)
        suspect |= residuals < -0.7 * np.maximum(_LEAST_FACTOR, model.field("below") * deviations)
    return np.asarray(suspect.any(axis=0))


def _contexts(model: Magnitudes, logs: Floats) -> Floats:
    scores = np.nan_to_num(model.standardised(logs))
    return np.asarray((scores.sum(axis=0) - scores) / max(len(scores) - 1, 1))
