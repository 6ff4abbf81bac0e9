"""What has changed between a model's stored rows and the current table."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from carclust.arrays import Floats, Ints
from carclust.features.encode.encoder import Encoder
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
COMMON = 5  # rows of a new level, for it to count as a sign of a new kind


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

    def features(encoder: Encoder) -> Floats:
        if encoder.design == data.encoder.design:
            return data.x
        return encoder.transform(data.sample.values[data.placed])

    widest, x = _with_common_levels(data), features(model.encoder)
    wide = old if widest.design == model.encoder.design else widest.transform(values)
    novelty = find_novelty(wide, before[1], features(widest), widest.layout, compute.seed)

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


def _with_common_levels(data: TrainingData) -> Encoder:
    """The data's encoder, which also sees the new levels that it was not allowed to learn."""
    columns = []
    for column in data.plan.columns:
        if column.feature and column.role == "category" and not column.ordered:
            counts = data.sample.values[column.name].value_counts(sort=False)
            unseen = counts.iloc[len(column.levels) + len(column.rare) :]
            column = replace(column, levels=(*column.levels, *unseen.index[unseen >= COMMON]))
        columns.append(column)
    return data.encoder.extended(replace(data.plan, columns=tuple(columns)))
