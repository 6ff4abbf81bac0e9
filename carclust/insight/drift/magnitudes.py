"""How large each number usually is, alone and given the rest of its row.

A change of unit multiplies a value, so the model is a joint normal of the values' logarithms.
"""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from carclust.arrays import Floats
from carclust.insight.stats import divide, quantiles

UNLIMITED = 1e3  # no logarithm reaches this, and JSON has no infinity
MOST_RELATED = 64  # a wider table's columns are each judged alone
_TAIL = 0.005  # the share at each end of a column that does not set its limits
_REACH = (4, 8)  # the least and greatest factor between a usual range and its limits
_LEAST_DEVIATION = 1e-4
_LEAST_VARIANCE = 0.02  # of any mix of standardised columns: no relation is taken for exact
_LEAST_LIMIT = 4.5  # in deviations; a normal value passes it once in 300,000
_TAIL_ALLOWANCE = 1.3  # a heavy tail's limit, against the most that its fitted rows usually stray
_UNEXPLAINED = 0.2  # of a column's variance: with more, a value near 0 may suit any row
_MATRIX_CELLS = 2_000_000


class Magnitude(msgspec.Struct, frozen=True, kw_only=True):
    """One number column, as log(|value| + shift). Zeros count as missing."""

    name: str
    shift: float  # positive where values near 0 are natural
    mean: float
    deviation: float
    low: float  # the usual range
    high: float
    floor: float  # beyond these a value is wrong, whatever is usual for its row
    ceiling: float
    below: float = UNLIMITED  # how many deviations it may stray from what its row implies
    above: float = UNLIMITED


@dataclass(frozen=True)
class Magnitudes:
    """The columns together. Its arrays are [columns, rows]."""

    columns: list[Magnitude]
    correlations: Floats | None  # None if each column is judged alone

    def field(self, name: str) -> Floats:
        """[columns, 1]: one field of every column."""
        return self._fields[name]

    @cached_property
    def _fields(self) -> dict[str, Floats]:
        return {
            name: np.array([getattr(c, name) for c in self.columns], np.float32)[:, None]
            for name in Magnitude.__struct_fields__[1:]
        }

    @cached_property
    def precision(self) -> Floats:
        assert self.correlations is not None
        return np.linalg.inv(self.correlations)

    def logs(self, numbers: Floats) -> Floats:
        return logarithms(numbers, self.field("shift"))

    def standardised(self, logs: Floats) -> Floats:
        """Deviations from the mean, clipped so that one wrong cell says little about the rest."""
        deviation = self.field("deviation")
        scores = np.clip(logs, self.field("low") - deviation, self.field("high") + deviation)
        scores -= self.field("mean")
        scores /= deviation
        return scores

    def rough_residuals(self, logs: Floats) -> tuple[Floats, Floats]:
        """`residuals` in one matrix product, by taking a missing cell for an average one."""
        deviation = self.field("deviation")
        if self.correlations is None:
            return logs - self.field("mean"), deviation
        scores = self.standardised(logs)
        scores[np.isnan(scores)] = 0
        own = np.diag(self.precision)[:, None]
        slopes = (np.eye(len(own)) - self.precision / own) * deviation
        residuals = logs - self.field("mean")
        residuals -= slopes.astype(np.float32) @ scores
        return residuals, (deviation / np.sqrt(own)).astype(np.float32)

    def residuals(self, logs: Floats) -> tuple[Floats, Floats]:
        """How far each cell lies from what the row's other cells imply, and the deviation there."""
        centred, deviation = logs - self.field("mean"), self.field("deviation")
        if self.correlations is None:
            return centred, np.broadcast_to(deviation, logs.shape)
        filled, scores = ~np.isnan(logs).T, np.nan_to_num(self.standardised(logs)).T
        expected, own = np.empty(scores.shape), np.empty(scores.shape)
        step = _MATRIX_CELLS // len(self.columns) ** 2
        for rows in (slice(start, start + step) for start in range(0, len(scores), step)):
            keys = np.ascontiguousarray(np.packbits(filled[rows], axis=1))
            _, first, which = np.unique(keys.view(f"V{keys.shape[1]}")[:, 0], True, True)
            patterns = filled[rows][first]
            both = patterns[:, :, None] & patterns[:, None, :]
            precisions = np.linalg.inv(np.where(both, self.correlations, np.eye(len(logs))))[which]
            own[rows] = np.einsum("rii->ri", precisions)
            pulls = np.einsum("rij,rj->ri", precisions, scores[rows])
            expected[rows] = scores[rows] - pulls / own[rows]
        return centred - expected.T * deviation, deviation / np.sqrt(own.T)


def logarithms(numbers: Floats, shifts: Floats) -> Floats:
    """log(|value| + shift) in float32, and NaN for 0."""
    with np.errstate(over="ignore"):
        sizes = np.abs(numbers, dtype=np.float32, order="C")
    sizes[sizes == 0] = np.nan
    sizes += shifts
    return np.minimum(np.log(sizes, out=sizes), UNLIMITED / 2, out=sizes)


def fit_magnitudes(names: list[str], numbers: Floats, shifts: Floats) -> Magnitudes:
    """Measure [columns, rows] of fitted numbers, in a way that a few extremes cannot widen."""
    logs = logarithms(numbers, shifts[:, None]).astype(float)
    lows, highs = _edges(logs)
    clipped = np.clip(logs, lows[:, None], highs[:, None])
    counts = (~np.isnan(logs)).sum(axis=1)
    columns = [
        _magnitude(name, shift, np.nanmean(cells), np.nanstd(cells), low, high, count)
        for name, shift, cells, low, high, count in zip(
            names, shifts, clipped, lows, highs, counts, strict=True
        )
    ]
    alone = Magnitudes(columns, None)
    if not 1 < len(columns) <= MOST_RELATED:
        return alone
    related = Magnitudes(columns, _correlations(alone.standardised(clipped)))
    residuals, deviations = related.residuals(logs[:, :: 1 + logs.shape[1] // 5000])
    below, above = np.nan_to_num(_edges(residuals / deviations), nan=UNLIMITED)
    # Relations that few rows support fit those rows better than they will fit others.
    doubt = 1 + 3 * len(columns) / counts
    belows, aboves = doubt * np.maximum(_TAIL_ALLOWANCE * np.abs([below, above]), _LEAST_LIMIT)
    belows[(shifts > 0) & (1 / np.diag(related.precision) > _UNEXPLAINED)] = UNLIMITED
    signed = (numbers < 0).any(axis=1) & (shifts > 0)  # a size says little where the sign varies
    belows[signed] = aboves[signed] = UNLIMITED
    columns = [
        msgspec.structs.replace(c, below=float(b), above=float(a))
        for c, b, a in zip(columns, belows, aboves, strict=True)
    ]
    return Magnitudes(columns, related.correlations)


def _magnitude(
    name: str, shift: float, mean: float, deviation: float, low: float, high: float, count: int
) -> Magnitude:
    """A column whose limits lie as far beyond its range as that reaches, within `_REACH`."""
    below, above = (1 + 20 / count) * np.clip([mean - low, high - mean], *np.log(_REACH))
    return Magnitude(
        name=name,
        shift=float(shift),
        mean=float(mean),
        deviation=max(float(deviation), _LEAST_DEVIATION),
        low=float(low),
        high=float(high),
        floor=-UNLIMITED if shift else float(low - below),
        ceiling=float(high + above),
    )


def _edges(values: Floats) -> Floats:
    """[2, columns]: each column's range without its tails, which hold at least one value each."""
    counts = (~np.isnan(values)).sum(axis=1)
    tails = np.clip(divide(np.array(1.0), counts - 1), _TAIL, 0.1)
    pairs = zip(values, tails, strict=True)
    return np.hstack([np.empty((2, 0)), *(quantiles(v[:, None], (t, 1 - t)) for v, t in pairs)])


def _correlations(scores: Floats) -> Floats:
    """Each pair's correlation over the rows that have both, made positive definite."""
    filled, scores = (~np.isnan(scores)).astype(float), np.nan_to_num(scores)
    products, squares = scores @ scores.T, (scores * scores) @ filled.T
    shared = filled @ filled.T
    # Pairs measured on different rows may contradict one another. Then a blank counts as average,
    # which weakens the relations of patchy columns and leaves those of full ones.
    for scale in (squares * squares.T, np.outer(np.diag(products), np.diag(products))):
        correlations = divide(products, np.sqrt(scale)) * shared / (shared + 2)
        np.fill_diagonal(correlations, 1)
        variances, axes = np.linalg.eigh(correlations)
        if variances.min() > -_LEAST_VARIANCE:
            break
    return np.asarray(((axes * np.maximum(variances, _LEAST_VARIANCE)) @ axes.T).round(5))
