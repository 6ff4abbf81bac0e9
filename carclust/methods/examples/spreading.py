"""From a few answered rows to a partition of all of them.

1. The examples weigh each column by how well it separates them, and the text against the rest.
2. Kernel ridge regression labels every row. Those labels show the directions in which a segment
   varies anyway, which are then shrunk, and the regression is repeated.
3. Neighbours share their scores, so that borders fall where rows are few.
"""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.features.layout import Layout
from carclust.methods.geometry import cluster_means, principal_axes, sample_rows, squared_distances
from carclust.methods.neighbours import links_of, nearest_neighbours

MOST_EXAMPLES = 1000  # in the regression, whose cost is cubic in them
JUDGED_EXAMPLES = 300  # that choose the text's share
JUDGED_ROWS = 5000
TEXT_SHARES = (0, 0.15, 0.35, 0.6, 0.85, 1)
RIDGE = 0.05
DIMENSIONS = 100
SHRINKAGE = 0.1  # of the largest variance within segments, added to every other
NEIGHBOURS = 8
SHARED, SHARING_ROUNDS = 0.8, 8  # how much of a row's score comes from its neighbours
PRIOR = 0.03  # the pull of a large segment
_BLOCK = 2000


@dataclass(frozen=True)
class Spread:
    """What the examples say about the rows."""

    scores: Floats  # [rows, k]: about 1 apart where a row is sure
    points: Floats  # the rows in the space that was learnt
    scales: Floats  # [features]: how much each counts there

    @property
    def labels(self) -> Ints:
        return self.scores.argmax(axis=1)

    @property
    def margins(self) -> Floats:
        return np.ptp(np.sort(self.scores, axis=1)[:, -2:], axis=1)


def spread_answers(x: Floats, layout: Layout, rows: Ints, answers: Ints, k: int) -> Spread:
    """Score every row of `x` for k segments, given the answers for some `rows`."""
    used = evenly(answers, MOST_EXAMPLES)
    rows, answers = rows[used], answers[used]
    targets = np.eye(k)[answers]
    targets -= targets.mean(axis=0)
    scales = _scales(x, layout, rows, answers, targets)
    points = x * scales.astype(np.float32)
    judged = np.union1d(sample_rows(len(x), JUDGED_ROWS, 0), rows)
    if points.shape[1] > DIMENSIONS:
        points = points @ principal_axes(points[judged], DIMENSIONS)
    own = np.searchsorted(judged, rows)
    guesses = _regressed(points[judged], own, targets).argmax(axis=1)
    guesses[own] = answers
    points = points @ _whitening(points[judged], guesses, k)
    scores = _shared(_regressed(points, rows, targets), points, k)
    sizes = np.bincount(scores.argmax(axis=1), minlength=k) / len(x)
    return Spread(scores + PRIOR * np.log(sizes + 0.01), points, scales)


def evenly(answers: Ints, limit: int) -> Ints:
    """At most `limit` of the examples, in order, taken from each segment in turn."""
    order = np.argsort(answers, kind="stable")
    turns = np.arange(len(order)) - np.searchsorted(answers[order], answers[order])
    return np.sort(order[np.argsort(turns, kind="stable")[:limit]])


def _scales(x: Floats, layout: Layout, rows: Ints, answers: Ints, targets: Floats) -> Floats:
    is_text, variances = np.array(layout.kinds) == "component", x.var(axis=0)
    relevance = _relevance(x[rows], variances, layout, answers, targets.shape[1])
    rest = np.where(is_text, 0, np.sqrt((relevance + 0.02) / np.sqrt(1.05 - relevance)))
    text, rest = (s / np.sqrt(variances @ s**2 + 1e-12) for s in (is_text * 1.0, rest))
    if not text.any() or not rest.any():
        return text + rest
    some = evenly(answers, JUDGED_EXAMPLES)
    share = _text_share(x[rows[some]] * text, x[rows[some]] * rest, targets[some])
    scales: Floats = np.sqrt(share) * text + np.sqrt(1 - share) * rest
    return scales


def _relevance(known: Floats, variances: Floats, layout: Layout, answers: Ints, k: int) -> Floats:
    """The share of each feature's column that the segments explain, beyond what chance would."""
    column, count = np.unique(layout.sources, return_inverse=True)[1], len(known)
    errors = (known - cluster_means(known, answers, k)[answers]) ** 2
    within = np.bincount(column, errors.sum(axis=0)) / max(count - k, 1)
    total = np.bincount(column, known.var(axis=0)) * count / max(count - 1, 1)
    floor = 0.05 * np.bincount(column, variances) + 1e-12
    return np.clip(1 - (within + floor) / (total + floor), 0, 1)[column]


def _text_share(text: Floats, rest: Floats, targets: Floats) -> float:
    """The mean of the shares whose leave-one-out error is as low as the lowest, within noise."""
    in_text, in_rest = squared_distances(text, text), squared_distances(rest, rest)
    errors = np.empty((len(TEXT_SHARES), len(targets)))
    for row, share in zip(errors, TEXT_SHARES, strict=True):
        kernel = _kernel(share * in_text + (1 - share) * in_rest, 1.0)
        inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(kernel)))
        row[:] = ((inverse @ targets / inverse.diagonal()[:, None]) ** 2).sum(axis=1)
    excess = errors - errors[errors.mean(axis=1).argmin()]
    noise = excess.std(axis=1).mean() / np.sqrt(len(targets)) + 1e-9
    return float(np.average(TEXT_SHARES, weights=np.exp(-((excess.mean(axis=1) / noise) ** 2) / 2)))


def _kernel(squared: Floats, variance: float) -> Floats:
    return np.exp(-np.sqrt(squared / (2 * variance + 1e-12))) + 0.1


def _regressed(points: Floats, rows: Ints, targets: Floats) -> Floats:
    known, variance = points[rows], float(points.var(axis=0).sum())
    kernel = _kernel(squared_distances(known, known), variance)
    weights = np.linalg.solve(kernel + RIDGE * np.eye(len(rows)), targets)
    blocks = (points[start : start + _BLOCK] for start in range(0, len(points), _BLOCK))
    return np.vstack([_kernel(squared_distances(b, known), variance) @ weights for b in blocks])


def _whitening(points: Floats, labels: Ints, k: int) -> Floats:
    offsets = points - cluster_means(points, labels, k)[labels]
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(points))
    whitening: Floats = axes / np.sqrt(np.maximum(variances, 0) + SHRINKAGE * variances[-1] + 1e-9)
    return whitening


def _shared(scores: Floats, points: Floats, k: int) -> Floats:
    rows = len(points)
    count = min(NEIGHBOURS, rows // (10 * k))  # a segment of a small table would be swamped
    if not count:
        return scores
    ends = np.c_[np.arange(rows), nearest_neighbours(points, count, 0)]
    links, blended = links_of(ends), scores
    for _ in range(SHARING_ROUNDS):
        blended = (1 - SHARED) * scores + SHARED * (links @ blended) / links.sum(axis=1)[:, None]
    return blended
