"""Examples in an update: the stored ones keep their segments, and new ones move the borders."""

from dataclasses import dataclass, replace

import numpy as np

from carclust.arrays import Bools, Floats, Ints
from carclust.errors import UsageError
from carclust.features.parse.cells import level_key, quoted
from carclust.methods.examples.questions import STAND_INS, typical_rows
from carclust.methods.examples.spreading import spread_answers
from carclust.methods.geometry import single_threaded
from carclust.methods.holding import Claims
from carclust.pipeline.examples.pins import find_rows
from carclust.pipeline.examples.teaching import Taught, answered, beside, names_of
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.model import Model
from carclust.pipeline.segments.matching import match_rows
from carclust.pipeline.segments.rebuild import assign_clusters
from carclust.settings import Compute


@dataclass(frozen=True)
class Revision:
    """The start of a refit that has examples."""

    taught: Taught
    names: dict[int, str]  # for the clusters that new answers name
    new: Bools  # for each example, whether its answer is

    def claims(self, before: Claims) -> Claims:
        """The claims of the taught rows, of which an example's is the strongest."""
        labels, weights = self.taught.labels, np.ones(len(self.taught.labels))
        weights[: len(before.weights)] = before.weights
        weights[self.taught.rows] = 1
        return Claims(labels, weights)


def revise(
    model: Model,
    fitted: TrainingData,
    data: TrainingData,
    x: Floats,
    labels: Ints,
    may_add: bool,
    compute: Compute,
) -> Revision:
    """Start from `labels`, the clusters that the rows `x` would have without any new example."""
    assert data.examples is not None
    given, names = names_of(data.examples)
    as_fitted = model.encoder.transform(data.examples.values)
    before = assign_clusters(model, as_fitted, compute)
    x, rows = beside(x, data.encoder.transform(data.examples.values))
    labels = np.r_[labels, before.labels[rows >= len(labels)]]
    stored, homes = _stored(model, fitted, as_fitted, [names[i] for i in given], compute)
    answers = np.where(stored, before.labels, -1)

    clusters_of = _clusters_by_name(model, fitted, compute) | homes
    k, renamed = max(int(labels.max()) + 1, model.state.k), {}
    free = set(range(k)) - {c for clusters in homes.values() for c in clusters}
    free -= {c for name in names for c in clusters_of.get(level_key(name), ())}
    free -= _users_clusters(model)
    for place in np.argsort(-np.bincount(given), kind="stable"):
        new, name = (given == place) & ~stored, names[place]
        if (clusters := clusters_of.get(level_key(name))) is not None:
            answers[new] = np.array(clusters)[before.membership[new][:, clusters].argmax(axis=1)]
            continue
        votes = np.bincount(labels[rows[new]], minlength=k)
        if (cluster := int(votes.argmax())) not in free:
            if not may_add:
                raise UsageError(
                    f"The examples name a new segment, {quoted(name)}. Leave out --fixed-k and "
                    "--centres-only, or use the name of a segment that exists."
                )
            cluster, k = k, k + 1
        free.discard(cluster)
        answers[new], renamed[cluster] = cluster, name

    scales: Floats = np.ones(x.shape[1])
    if not stored.all():
        with single_threaded():
            was = _relabelled(data, x, labels, rows[stored], answers[stored], compute.seed)[0]
            now, scales = _relabelled(data, x, labels, rows, answers, compute.seed)
        labels = np.where(now != was, now, labels)
    found = find_rows(x, x[rows])
    labels = np.where(found >= 0, answers[found], labels)
    return Revision(Taught(x, rows, answers, labels, scales), renamed, ~stored)


def without_outdated(
    model: Model, fitted: TrainingData, data: TrainingData, seed: int
) -> TrainingData:
    """Drop the stored examples whose products have changed since, and been answered again.

    Otherwise a table whose prices move would leave a copy of its `--known` rows every night.
    """
    if fitted.examples is None or data.examples is None:
        return data
    encode = model.encoder.transform
    examples, old = encode(data.examples.values), encode(fitted.examples.values)
    earlier, new = beside(fitted.x, old)[0], examples[find_rows(examples, old) < 0]
    x, rows = beside(encode(data.sample.values[data.placed]), new)
    matches = match_rows(earlier, x, seed)
    changed = rows[(matches.found & ~matches.unchanged)[rows]]
    outdated = find_rows(examples, earlier[matches.earlier[changed]]) >= 0
    return replace(data, examples=data.examples.take(np.flatnonzero(~outdated)))


def _stored(
    model: Model, fitted: TrainingData, x: Floats, names: list[str], compute: Compute
) -> tuple[Bools, dict[str, list[int]]]:
    """Which examples the model has with the same answer, and each stored answer's clusters."""
    if fitted.examples is None:
        return np.zeros(len(x), bool), {}
    old, (given, spelt) = model.encoder.transform(fitted.examples.values), names_of(fitted.examples)
    keys, clusters = list(map(level_key, spelt)), assign_clusters(model, old, compute).labels
    pairs = zip(find_rows(x, old), names, strict=True)
    stored = np.array([row >= 0 and keys[given[row]] == level_key(name) for row, name in pairs])
    return stored, {key: np.unique(clusters[given == i]).tolist() for i, key in enumerate(keys)}


def _clusters_by_name(model: Model, fitted: TrainingData, compute: Compute) -> dict[str, list[int]]:
    """The clusters that each segment's rows come from: several after a merge."""
    clusters = assign_clusters(model, fitted.x, compute)
    segments, own = model.segments.apply(clusters, fitted.x).labels, model.segments.clusters
    return {
        level_key(name): np.unique(clusters.labels[segments == place]).tolist()
        or [own.index(number) if number in own else 0]
        for place, (number, name) in enumerate(zip(model.ids, model.names, strict=True))
    }


def _users_clusters(model: Model) -> set[int]:
    """The clusters that the user has named, split or merged, which a new name cannot take over."""
    edited = {number for edit in model.segments.edits for number in edit.parts}
    names = dict(zip(model.ids, model.names, strict=True))
    return {
        cluster
        for cluster, number in enumerate(model.segments.clusters)
        if number in edited or names[number] not in model.segments.generated
    }


def _relabelled(
    data: TrainingData, x: Floats, labels: Ints, rows: Ints, answers: Ints, seed: int
) -> tuple[Ints, Floats]:
    """The labels that these examples give. Typical rows stand for a cluster that has none."""
    if not len(rows):
        return labels, np.ones(x.shape[1])
    others = np.setdiff1d(labels, answers)
    unanswered = find_rows(x, x[rows]) < 0
    groups = [typical_rows(x, STAND_INS, (labels == c) & unanswered, seed) for c in others]
    seeds = np.concatenate([rows, *groups])
    present, clusters = np.unique(np.r_[answers, labels[seeds[len(rows) :]]], return_inverse=True)
    spread = spread_answers(x, data.encoder.layout, seeds, clusters, len(present))
    found = present[answered(spread, x, seeds, clusters)]
    return np.where(np.isin(found, others) & np.isin(labels, others), labels, found), spread.scales
