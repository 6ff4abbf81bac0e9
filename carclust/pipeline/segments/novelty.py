"""Finding new kinds of product in a table, and telling them from drift.

A new kind is a group of rows that have no earlier row near them, and that differs from every
segment in several columns, on the scale at which segments differ from one another. Drift can look
like that too, but it either leaves no gap behind the rows or empties the place that they came from.

Such rows are strays until there are enough of them. Strays do not count as earlier rows on later
nights, so a kind that arrives a few rows at a time is found too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from carclust.arrays import Bools, Floats, Ints
from carclust.features.layout import Layout
from carclust.methods.geometry import (
    cluster_means,
    distinct_rows,
    kmeans_labels,
    sample_rows,
    single_threaded,
    squared_distances,
)
from carclust.methods.neighbours import nearest_among

COMPARED_ROWS = 4000  # of each table: the search for neighbours is quadratic in these
COMPANIONS = 4  # a row is unfamiliar if this many of its own table are nearer than any earlier row
REMOTE = 0.99  # or if the nearest is further than this share of earlier rows are from theirs
PIECES = 12
DEVIATIONS = 2.0  # between two means, for a number column to tell two groups apart
DISJOINT = 0.7  # the total variation distance, for a category to do so
EVIDENCE = {"number": 1.0, "level": 0.5, "component": 2.0, "pixel": 2.0}  # of one such column
ENOUGH = 1.5  # so a repricing is no new kind, and neither is a new brand with its new model names
GAP = 0.5  # of the usual distance between neighbouring segments
RADII = 1.5  # or this many times a segment's radius, where segments lie very far apart
NEIGHBOURS, ISOLATED = 5, 0.9  # a kind holds this share of its rows' neighbours: a gap surrounds it
GROWTH_ROUNDS = 5
REACH = 2.0  # in distances to its neighbour: how far a segment may move in one update
FEWEST, SMALLEST_SHARE = 15, 0.02  # distinct rows, and their share of the table, for a segment


@dataclass(frozen=True)
class Novelty:
    """Row numbers in the current table."""

    kinds: list[Ints]  # the largest first
    strays: Ints  # like no segment, but too few to be one

    @property
    def rows(self) -> Ints:
        return np.concatenate([self.strays, *self.kinds])


@dataclass(frozen=True)
class _Group:
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, x: Floats) -> "_Group":
        return cls(x.mean(axis=0, dtype=np.float64), x.var(axis=0, dtype=np.float64))

    def distance(self, other: "_Group") -> float:
        return float(np.linalg.norm(self.mean - other.mean))


class _Segments:
    """The earlier rows' segments, as the measure of how different two groups are."""

    def __init__(self, x: Floats, labels: Ints, layout: Layout) -> None:
        self.x, self.of_row = x, labels
        self.labels, sizes = np.unique(labels, return_counts=True)
        self.groups = [_Group.of(x[labels == label]) for label in self.labels]
        self.means = np.array([group.mean for group in self.groups])
        self.variance = np.average([g.variance for g in self.groups], axis=0, weights=sizes)
        between = np.sqrt(squared_distances(self.means, self.means))
        np.fill_diagonal(between, np.inf)
        self.gaps = between.min(axis=1)
        self.far = min(GAP * np.median(self.gaps), RADII * np.sqrt(self.variance.sum()))

        self.kinds = np.array(layout.kinds)
        whole = np.isin(self.kinds, ["component", "pixel"])  # these count as one column each
        _, first, self.column = np.unique(
            np.where(whole, self.kinds, np.char.add("=", layout.sources)), True, True
        )
        self.column_kinds = self.kinds[first]
        self.level_height = layout.category_weight * layout.scales[first]

    def telling(self, a: _Group, b: _Group) -> list[str]:
        """The kind of each column that tells two groups apart."""
        shift = a.mean - b.mean
        variance = np.maximum((a.variance + b.variance) / 2, self.variance / 2) + 1e-4
        squared, spread = np.bincount(self.column, shift**2), np.bincount(self.column, variance)
        moved = np.bincount(self.column, abs(shift)) / 2 / self.level_height
        apart = np.select(
            [self.column_kinds == "level", self.column_kinds == "number"],
            [moved > DISJOINT, squared > DEVIATIONS**2 * spread],
            squared > spread,  # a block's spread is in all directions, and its shift in one
        )
        kinds: list[str] = self.column_kinds[apart].tolist()
        return kinds

    def differ(self, a: _Group, b: _Group) -> bool:
        """Whether enough columns tell two groups apart for them to be different kinds."""
        return sum(EVIDENCE[kind] for kind in self.telling(a, b)) >= ENOUGH

    def lack(self, rows: Floats) -> bool:
        """Whether the rows are unlike every segment, and unlike the earlier rows around them."""
        group = _Group.of(rows)
        if not all(group.distance(s) > self.far and self.differ(group, s) for s in self.groups):
            return False
        order = np.argsort(squared_distances(self.x, group.mean[None])[:, 0])
        order = order[self.of_row[order] == self.of_row[order[0]]]
        return self.differ(group, _Group.of(self.x[order[: 2 * max(len(rows), FEWEST)]]))

    def may_have_moved(self, rows: Floats, gone: Bools) -> bool:
        """Whether the rows may be earlier ones that have `gone` from their places."""
        group = _Group.of(rows)
        alike = [
            self._may_drift(segment, group) and group.distance(segment) < REACH * gap
            for segment, gap in zip(self.groups, self.gaps, strict=True)
        ]
        sources = np.isin(self.of_row, self.labels[alike])
        sources[nearest_among(rows, self.x, 1)] = True
        return bool(gone.mean() > 0.5 or (gone & sources).sum() > len(rows) / 2)

    def _may_drift(self, a: _Group, b: _Group) -> bool:
        """Whether they differ in numbers alone, or in one number and one renamed level."""
        kinds = sorted(self.telling(a, b))
        return set(kinds) <= {"number"} or kinds == ["level", "number"]


def find_novelty(earlier: Floats, labels: Ints, x: Floats, layout: Layout, seed: int) -> Novelty:
    """Compare the rows of `x` with `earlier` rows, whose segments are `labels`."""
    with single_threaded():
        old_rows, new_rows = _compared(earlier, seed), _compared(x, seed)
        old, new = earlier[old_rows], x[new_rows]
        segments = _Segments(old, labels[old_rows], layout)
        to_old, fewest = _distance_to(new, old, 1), max(FEWEST, SMALLEST_SHARE * len(new))
        unfamiliar = np.flatnonzero(_unfamiliar(new, old, to_old))
        unlike = _unlike_groups(new[unfamiliar], segments, seed)
        groups: list[Ints] = [unfamiliar[rows] for rows in unlike]
        if groups:
            groups = _grown(new, groups, to_old, segments)
            gone = _unfamiliar(old, new, _distance_to(old, new, 1))
            groups = [g for g in groups if len(g) < fewest or _is_isolated(new, g)]
            groups = [g for g in groups if not segments.may_have_moved(new[g], gone)]
        groups.sort(key=len, reverse=True)
        members = _members(x, new, groups, segments)
    count = sum(len(group) >= fewest for group in groups)
    return Novelty(members[:count], np.concatenate([np.zeros(0, np.int64), *members[count:]]))


def _compared(x: Floats, seed: int) -> Ints:
    """A bounded sample of rows, no two alike."""
    rows = sample_rows(len(x), COMPARED_ROWS, seed)
    return rows[np.sort(distinct_rows(x[rows])[0])]


def _unfamiliar(x: Floats, others: Floats, nearest: Floats) -> Bools:
    """Which rows of `x` lie where `others` has none, given how far off the `nearest` is."""
    remote = np.quantile(_distance_to(others, others, 2), REMOTE)
    return nearest > np.minimum(_distance_to(x, x, COMPANIONS + 1), remote)


def _distance_to(x: Floats, pool: Floats, rank: int) -> Floats:
    distances: Floats = np.linalg.norm(x - pool[nearest_among(x, pool, rank)[:, -1]], axis=1)
    return distances


def _unlike_groups(x: Floats, segments: _Segments, seed: int) -> list[Ints]:
    """Cut the rows into pieces, and join those that are nearer each other than any segment."""
    if not len(x):
        return []
    cut = kmeans_labels(x, min(PIECES, len(x) // 10 + 1) if len(x) > PIECES else len(x), seed, 3)
    pieces, cut = np.unique(cut, return_inverse=True)
    means = cluster_means(x, cut, len(pieces))
    to_segments = squared_distances(means, segments.means).min(axis=1)
    reach = np.where(to_segments > segments.far**2, to_segments, 0)
    near = squared_distances(means, means) < np.minimum.outer(reach, reach)
    count, joined = connected_components(near)
    groups = [np.flatnonzero(joined[cut] == group) for group in range(count)]
    return [rows for rows in groups if segments.lack(x[rows])]


def _grown(x: Floats, groups: list[Ints], to_old: Floats, segments: _Segments) -> list[Ints]:
    """Add the rows that are nearer to a group, and to one of its rows, than to what was there."""
    for _ in range(GROWTH_ROUNDS):
        side = _nearest_group(x, [x[rows] for rows in groups], segments)
        side[np.concatenate(groups)] = -1
        for i, rows in enumerate(groups):
            if len(near := np.flatnonzero(side == i)):
                groups[i] = np.r_[rows, near[_distance_to(x[near], x[rows], 1) < to_old[near]]]
    return groups


def _nearest_group(x: Floats, groups: list[Floats], segments: _Segments) -> Ints:
    """The nearest mean for each row: those of the groups come first, then the segments'."""
    means = np.vstack([[rows.mean(axis=0) for rows in groups], segments.means])
    return squared_distances(x, means).argmin(axis=1)


def _is_isolated(x: Floats, rows: Ints) -> bool:
    neighbours = nearest_among(x[rows], x, NEIGHBOURS + 1)[:, 1:]
    return bool(np.isin(neighbours, rows).mean() >= ISOLATED)


def _members(x: Floats, compared: Floats, groups: list[Ints], segments: _Segments) -> list[Ints]:
    """The rows of the whole table that go with each group of the compared rows."""
    if not groups:
        return []
    near = np.flatnonzero(_nearest_group(x, [compared[g] for g in groups], segments) < len(groups))
    twins = nearest_among(x[near], compared, 1)[:, 0] if len(near) else near
    return [near[np.isin(twins, rows)] for rows in groups]
