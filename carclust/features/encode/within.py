"""`--within`: each number is measured against the row's own year or group."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats, Ints
from carclust.features.encode.design import Groups, look_up
from carclust.features.encode.scaling import HEADROOM
from carclust.features.plan import Column

MOST_KEYS = 60  # a number with more values is cut into
BANDS = 12
LEAST_ROWS = 20  # a year with fewer borrows rows from the years beside it
PRIOR_ROWS = 10  # of the usual spread, in each group's own
YEARLY = 3 * 365  # days: a date that spans fewer is grouped by month


@dataclass(frozen=True)
class GroupScales:
    """A scaled number becomes (x - mean) * stretch + middle. The last group is the whole table."""

    means: Floats  # [groups + 1, numbers]
    stretches: Floats  # [groups + 1, numbers]
    spreads: Floats  # [numbers]: the usual one within a group

    @property
    def known_without_group(self) -> float:
        """The share of the numbers' variance that is not the groups' own."""
        within = self.spreads**2
        return float(within.sum() / (within / self.stretches[-1] ** 2).sum()) if len(within) else 1

    def apply(self, scaled: Floats, groups: Groups, values: pd.DataFrame) -> None:
        """Adjust [numbers, rows] in place."""
        which = group_of(groups, values)
        scaled -= self.means[which].T
        scaled *= self.stretches[which].T
        scaled += self.means[-1][:, None]
        np.clip(scaled, -HEADROOM, 1 + HEADROOM, out=scaled)


def fit_groups(column: Column, scaled: Floats, values: pd.DataFrame) -> tuple[Groups, GroupScales]:
    """The groups of `column`, and their scales. `scaled` is NaN where a cell is blank."""
    cells = values[column.name]
    period = ("Y" if cells.max() - cells.min() >= YEARLY else "M") if column.date else ""
    groups, table = _grown(Groups(column.name, period=period), values), pd.DataFrame(scaled.T)
    offsets = table - table.groupby(group_of(groups, values)).transform("mean")
    spreads = np.nan_to_num(offsets.std(ddof=0).to_numpy()) + 1e-6
    whole = np.nan_to_num(table.mean().to_numpy())[None]
    overall = np.maximum(np.nan_to_num(table.std(ddof=0).to_numpy()), spreads)
    scales = GroupScales(whole, (spreads / overall)[None], spreads)
    return groups, _measured(groups, scales, table, values)


def with_new_groups(
    groups: Groups, scales: GroupScales, scaled: Floats, values: pd.DataFrame
) -> tuple[Groups, GroupScales]:
    """Add the years or groups that are new in `values`. The others keep their scales."""
    groups = _grown(groups, values)
    return groups, _measured(groups, scales, pd.DataFrame(scaled.T), values)


def group_of(groups: Groups, values: pd.DataFrame) -> Ints:
    """Each row's group: the nearest year, or its level. It is -1 for a blank or an unseen level."""
    if not groups.keys:
        places = {level: place for place, level in enumerate(groups.levels)}
        found: Ints = look_up(values[groups.column], places, None, absent=-1)
        return found
    keys, order = _keys(groups, values), np.argsort(groups.keys)
    rising = np.array(groups.keys)[order]
    return np.where(
        np.isnan(keys), -1, order[np.searchsorted((rising[1:] + rising[:-1]) / 2, keys)]
    )


def is_new_period(groups: Groups, values: pd.DataFrame) -> Bools:
    """Whether each row's year has no scale of its own, and borrows the nearest."""
    if not groups.keys or groups.banded:
        return np.zeros(len(values), bool)
    keys = _keys(groups, values)
    new: Bools = ~np.isin(keys, groups.keys) & ~np.isnan(keys)
    return new


def _keys(groups: Groups, values: pd.DataFrame) -> Floats:
    numbers = values[groups.column].to_numpy(np.float64)
    if not groups.period:
        return numbers
    periods = np.nan_to_num(numbers).astype("datetime64[D]").astype(f"datetime64[{groups.period}]")
    return np.where(np.isnan(numbers), np.nan, periods.astype(np.int64))


def _grown(groups: Groups, values: pd.DataFrame) -> Groups:
    cells = values[groups.column]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        new = sorted(set(cells.dropna().unique()) - set(groups.levels))
        return msgspec.structs.replace(groups, levels=(*groups.levels, *new))
    keys = _keys(groups, values)
    keys = keys[np.isfinite(keys)]
    banded = groups.banded or (len(np.unique(keys)) > MOST_KEYS and not groups.period)
    if banded and len(keys):
        keys = np.quantile(keys, (np.arange(BANDS) + 0.5) / BANDS)
        keys = keys[
            (keys < min(groups.keys, default=np.inf)) | (keys > max(groups.keys, default=0))
        ]
    return msgspec.structs.replace(
        groups, keys=(*groups.keys, *np.setdiff1d(keys, groups.keys).tolist()), banded=banded
    )


def _measured(
    groups: Groups, scales: GroupScales, table: pd.DataFrame, values: pd.DataFrame
) -> GroupScales:
    """The scales, with those of every group that has none yet."""
    which, whole = group_of(groups, values), scales.means[-1]
    keys = _keys(groups, values) if groups.keys else None
    means, stretches = list(scales.means[:-1]), list(scales.stretches[:-1])
    for group in range(len(means), len(groups.keys or groups.levels)):
        members, prior = which == group, 1.0
        if keys is not None:
            gaps, prior = np.nan_to_num(np.abs(keys - groups.keys[group]), nan=np.inf), 1e-6
            members |= gaps <= np.sort(gaps)[:LEAST_ROWS][-1]
        rows = table[members]
        counts, variances = rows.count().to_numpy(), np.nan_to_num(rows.var(ddof=0).to_numpy())
        means.append((rows.sum().to_numpy() + prior * whole) / (counts + prior))
        own = (counts * variances + PRIOR_ROWS * scales.spreads**2) / (counts + PRIOR_ROWS)
        stretches.append(np.clip(scales.spreads / np.sqrt(own), 0.5, 2))
    return replace(
        scales,
        means=np.array([*means, whole]),
        stretches=np.array([*stretches, scales.stretches[-1]]),
    )
