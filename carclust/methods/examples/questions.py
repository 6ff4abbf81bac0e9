"""Choosing rows: those most worth an answer, and those that stand for a segment with none."""

import numpy as np

from carclust.arrays import Bools, Floats, Ints
from carclust.features.layout import Layout
from carclust.methods.examples.spreading import spread_answers
from carclust.methods.geometry import (
    cluster_means,
    distinct_rows,
    kmeans_labels,
    sample_rows,
    squared_distances,
)

CHOSEN_AMONG = 5000
UNSURE = 0.2  # the share of the rows among which questions are spread
REGIONS_A_SEGMENT = 3
STAND_INS = 6


def typical_rows(points: Floats, count: int, allowed: Bools, seed: int) -> Ints:
    """The most central row of each of `count` regions, the largest first."""
    rows = np.flatnonzero(allowed)
    rows = rows[sample_rows(len(rows), max(CHOSEN_AMONG, 3 * count), seed)]
    points = points[rows]
    if not len(rows):
        return rows
    distinct = distinct_rows(points)[0]
    if len(distinct) <= count:
        return rows[np.sort(distinct)]
    regions = kmeans_labels(points, count, seed, restarts=3 if count <= 100 else 1)
    gaps = np.linalg.norm(points - cluster_means(points, regions, count)[regions], axis=1)
    order = np.lexsort((gaps, regions))
    _, first, sizes = np.unique(regions[order], return_index=True, return_counts=True)
    return rows[order[first[np.argsort(-sizes, kind="stable")]]]


def unsure_rows(
    x: Floats, layout: Layout, rows: Ints, answers: Ints, count: int, allowed: Bools, seed: int
) -> Ints:
    """Varied rows among those that the examples at `rows` leave most in doubt."""
    present, answers = np.unique(answers, return_inverse=True)
    spread = spread_answers(x, layout, rows, answers, len(present))
    distinct = np.flatnonzero(allowed)[distinct_rows(x[allowed])[0]]
    margins = np.sort(spread.margins[distinct])[: max(int(UNSURE * len(distinct)), 3 * count)]
    return typical_rows(spread.points, count, allowed & (spread.margins <= margins.max()), seed)


def unlike_groups(
    x: Floats, layout: Layout, rows: Ints, answers: Ints, count: int, seed: int
) -> list[Ints]:
    """Typical rows of up to `count` regions that are large, unanswered and far from any answer."""
    named, sample = (
        int(answers.max()) + 1,
        np.union1d(sample_rows(len(x), CHOSEN_AMONG, seed), rows),
    )
    own = np.searchsorted(sample, rows)
    points = (
        spread_answers(x[sample], layout, own, answers, named).points if named > 1 else x[sample]
    )
    size = min(REGIONS_A_SEGMENT * (named + count), len(distinct_rows(points)[0]))
    regions = kmeans_labels(points, size, seed, restarts=3)
    centres = cluster_means(points, regions, size)
    sizes, asked = (np.bincount(part, minlength=size) for part in (regions, regions[own]))
    gaps = squared_distances(centres, cluster_means(points[own], answers, named)).min(axis=1)
    free = ~np.isin(same := distinct_rows(x[sample])[1], same[own])
    merit = np.where(
        np.bincount(regions[free], minlength=size), np.sqrt(sizes) / (1 + asked) ** 2, 0
    )
    groups: list[Ints] = []
    while len(groups) < count and merit.any():
        region = int((merit * (gaps + 1e-12)).argmax())
        members, lengths = (
            free & (regions == region),
            np.linalg.norm(points - centres[region], axis=1),
        )
        core = members & (lengths <= np.median(lengths[members]))
        groups.append(sample[typical_rows(points, STAND_INS, core, seed)])
        merit[region], gaps = 0, np.minimum(gaps, ((centres - centres[region]) ** 2).sum(axis=1))
    return groups
