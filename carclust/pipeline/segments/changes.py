"""What has changed between a model's stored rows and the current table."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.features.parse.rows import Parsed
from carclust.methods.geometry import cluster_means
from carclust.methods.holding import Claims
from carclust.methods.tracking import track_clusters
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.model import Model
from carclust.pipeline.segments.absence import rows_to_carry, with_carried
from carclust.pipeline.segments.matching import Matches, match_rows
from carclust.pipeline.segments.novelty import Novelty, find_novelty
from carclust.pipeline.segments.rebuild import assign_clusters
from carclust.settings import Compute

CHANGED_WEIGHT = 0.1  # where a changed product and an unchanged one cannot both stay, it gives way
NEW_WEIGHT = 0.05  # enough for many new rows to steady a border that no known product holds


@dataclass(frozen=True)
class Changes:
    """Its rows are those of the current sample's features, then the carried ones."""

    carried: Parsed | None  # earlier rows of the segments that the table lacks
    novelty: Novelty
    matches: Matches
    moves: Floats  # in the old model's features, since the matched row; NaN if there is none
    clusters: Ints  # the matched row's cluster, or else the old model's answer with drift undone

    def claims(self, k: int, may_add: bool) -> Claims:
        """The cluster for each row: from k on for a new kind, or -1 if it may not have one."""
        labels, matches = self.clusters.copy(), self.matches
        weights = np.select([matches.unchanged, matches.found], [1, CHANGED_WEIGHT], NEW_WEIGHT)
        for cluster, rows in enumerate(self.novelty.kinds, k):
            labels[rows], weights[rows] = cluster if may_add else -1, 1
        return Claims(labels, weights)

    def lasting(self, claims: Claims, labels: Ints) -> Ints:
        """What the rows will claim at the next update, now that the new model gave them `labels`.

        An unchanged product keeps a claim that was not met, so that such misses never add up.
        """
        claimed = np.where(claims.weights == 1, claims.labels, labels)
        claimed[self.novelty.strays] = -1
        return claimed.astype(np.int16)


def compare(model: Model, fitted: TrainingData, data: TrainingData, compute: Compute) -> Changes:
    """Compare `data` with the rows that the model was `fitted` on, and those that it carries."""
    assign, earlier = (
        partial(assign_clusters, model, compute=compute),
        with_carried(fitted, model.carried),
    )

    def groupings(x: Floats) -> Ints:
        clusters = assign(x)
        return np.stack([clusters.labels, model.segments.apply(clusters, x).labels])

    before = groupings(earlier.x)
    claimed = before[0] if model.segments.claimed is None else model.segments.claimed
    rows = np.flatnonzero(claimed >= 0)
    before, claimed, old = before[:, rows], claimed[rows], earlier.x[rows]
    values = earlier.sample.values[earlier.placed].take(rows)

    new = data.x  # new levels have features there that the old model lacks
    grown = data.encoder.design != model.encoder.design
    wide = data.encoder.transform(values) if grown else old
    novelty = find_novelty(wide, before[1], new, data.encoder.layout, compute.seed)
    x = model.encoder.transform(data.sample.values[data.placed]) if grown else new

    now = np.delete(groupings(x), novelty.rows, axis=1)
    keep = rows_to_carry(before, now, int((rows >= len(fitted.x)).sum()))
    carried = Parsed(values[keep].reset_index(drop=True)) if keep.any() else None
    x = np.vstack([x, old[keep]])

    matches, usual = match_rows(old, x, compute.seed), np.delete(np.arange(len(x)), novelty.rows)
    clusters = assign(x).labels
    means = cluster_means(old, before[0], model.state.k)
    clusters[usual] = track_clusters(assign, x[usual], means)  # new rows would look like a shift
    clusters[matches.found] = claimed[matches.earlier[matches.found]]
    moves = np.where(matches.found[:, None], x - old[matches.earlier], np.nan)
    return Changes(carried, novelty, matches, moves, clusters)
