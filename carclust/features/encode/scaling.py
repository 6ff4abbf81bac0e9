"""Number columns to features near [0, 1]: fill, log, MinMax and clip, all columns at once."""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Bools, Floats

TAIL = 0.005  # the share at each end of a column that does not set its scale
FENCE = 1.0  # nor does a value this many spans outside the middle 90% of the column
HEADROOM = 0.25  # how far outside [0, 1] a feature can go
SKEWED = 1.0  # the skewness from which a log is tried
JUDGED_CELLS = 2_000_000
HUGE = 1e150  # beyond this, differences and squares would overflow


@dataclass(frozen=True)
class Scales:
    """One entry a column. A value is filled, logged, mapped from [low, high] and clipped."""

    fill: Floats
    shift: Floats  # the column is read as log(value + shift); NaN for no log
    low: Floats
    high: Floats
    headroom: Floats

    def apply(self, numbers: Floats) -> Floats:
        """Scale `numbers`, a float64 [columns, rows] array, in place."""
        np.copyto(numbers, self.fill[:, None], where=np.isnan(numbers))
        logged = np.flatnonzero(~np.isnan(self.shift))
        numbers[logged] = _log(numbers[logged], self.shift[logged])
        span = self.high - self.low
        margin = span * np.where(span > 0, self.headroom, 0)
        np.clip(numbers, (self.low - margin)[:, None], (self.high + margin)[:, None], out=numbers)
        numbers -= self.low[:, None]
        numbers /= np.where(span > 0, span, 1)[:, None]
        return numbers


def plain_scales(numbers: Floats) -> Scales:
    """Plain MinMax. Only a value far beyond the training range is clipped."""
    ranked = _Ranked(numbers)
    return _unlogged(ranked.at(0.5), ranked.at(0), ranked.at(1), headroom=100)


def pixel_scales(numbers: Floats, pixels: int) -> Scales:
    """One scale for the first `pixels` columns, so that an image keeps its contrast."""
    ranked = _Ranked(numbers)
    low, high = ranked.at(0), ranked.at(1)
    extremes = _Ranked(np.stack([low[:pixels], high[:pixels]]))  # one bad cell spoils one pixel
    low[:pixels], high[:pixels] = extremes.at(0.05)[0], extremes.at(0.95)[1]
    return _unlogged(ranked.at(0.5), low, high, headroom=0)


def balanced_scales(numbers: Floats, may_log: Bools) -> Scales:
    """MinMax of each column's usual range, after a log where that removes a long right tail."""
    ranked = _Ranked(numbers)
    low, high = _usual_range(ranked)
    judged = ranked.sorted[:, :: 1 + numbers.size // JUDGED_CELLS]  # evenly spaced quantiles
    skew = _skewness(judged, low, high)
    tailed = np.flatnonzero(may_log & (ranked.at(TAIL) >= 0) & (skew > SKEWED))
    shifts = _log_shift(_Ranked(judged[tailed]))
    logs = _Ranked(_log(judged[tailed], shifts))
    log_low, log_high = _usual_range(logs)
    evener = np.abs(_skewness(logs.sorted, log_low, log_high)) < skew[tailed] - 0.05
    evener &= log_high > log_low
    shift, logged = np.full(len(numbers), np.nan), tailed[evener]
    shift[logged], low[logged], high[logged] = shifts[evener], log_low[evener], log_high[evener]
    return Scales(ranked.at(0.5), shift, low, high, np.full(len(numbers), HEADROOM))


class _Ranked:
    """Columns sorted once, for quantiles that skip missing cells."""

    def __init__(self, numbers: Floats) -> None:
        self.sorted = np.sort(np.clip(numbers, -HUGE, HUGE), axis=1)  # NaN goes last
        self.last = np.maximum((~np.isnan(self.sorted)).sum(axis=1) - 1, 0)

    def at(self, share: float) -> Floats:
        """Each column's quantile, rounded to a value nearer the median; 0 for an empty column."""
        inset = np.minimum(np.ceil(min(share, 1 - share) * self.last), self.last // 2).astype(int)
        position = inset if share <= 0.5 else self.last - inset
        return np.nan_to_num(self.sorted[np.arange(len(position)), position])


def _unlogged(fill: Floats, low: Floats, high: Floats, headroom: float) -> Scales:
    return Scales(fill, np.full(len(fill), np.nan), low, high, np.full(len(fill), float(headroom)))


def _usual_range(ranked: _Ranked) -> tuple[Floats, Floats]:
    """The range of each column without its outliers."""
    inner_low, inner_high = ranked.at(0.05), ranked.at(0.95)
    reach = FENCE * (inner_high - inner_low)
    low = np.maximum(ranked.at(TAIL), inner_low - reach)
    high = np.minimum(ranked.at(1 - TAIL), inner_high + reach)
    flat = np.flatnonzero(reach == 0)  # nearly all one value: the other values set the scale
    usual = inner_low[flat]
    gaps = np.abs(ranked.sorted[flat] - usual[:, None])
    typical_gap = _Ranked(np.where(gaps > 0, gaps, np.nan)).at(0.9)
    low[flat] = np.maximum(ranked.at(0)[flat], usual - typical_gap)
    high[flat] = np.minimum(ranked.at(1)[flat], usual + typical_gap)
    return low, high


def _log_shift(ranked: _Ranked) -> Floats:
    """A small value of each column, so that zero has a log and the unit does not matter."""
    small = _Ranked(np.where(ranked.sorted > 0, ranked.sorted, np.nan)).at(0.1)
    return np.where(small > 0, small, 1.0) * np.where(ranked.at(TAIL) > 0, 0.1, 1.0)


def _log(numbers: Floats, shift: Floats) -> Floats:
    return np.log(np.clip(numbers, 0, HUGE) + shift[:, None])


def _skewness(numbers: Floats, low: Floats, high: Floats) -> Floats:
    span = np.where(high > low, high - low, 1)[:, None]
    unit = (np.clip(numbers, low[:, None], high[:, None]) - low[:, None]) / span
    count = np.maximum((~np.isnan(unit)).sum(axis=1), 1)
    centred = np.nan_to_num(unit - (np.nansum(unit, axis=1) / count)[:, None])
    squares = centred * centred
    variance = squares.sum(axis=1) / count
    return (squares * centred).sum(axis=1) / count / np.maximum(variance, 1e-12) ** 1.5
