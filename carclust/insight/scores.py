"""How good a partition is: by its shape, against known classes, and against another partition."""

from collections.abc import Callable

import msgspec
import numpy as np

from carclust.arrays import Floats, Ints
from carclust.insight.stats import divide, stratified_sample

SILHOUETTE_ROWS = 2000
MOST_CLASSES = 1000

Explain = Callable[[str], None]  # told why a score cannot be computed


class Scores(msgspec.Struct, frozen=True, kw_only=True):
    """A score that cannot be computed is None, and one that needs a label is unset without one."""

    silhouette: float | None = None
    silhouette_embedding: float | None = None
    silhouette_rows: int = 0
    davies_bouldin: float | None = None
    calinski_harabasz: float | None = None
    acc: float | msgspec.UnsetType | None = msgspec.UNSET
    nmi: float | msgspec.UnsetType | None = msgspec.UNSET
    ami: float | msgspec.UnsetType | None = msgspec.UNSET
    ari: float | msgspec.UnsetType | None = msgspec.UNSET
    precision: float | msgspec.UnsetType | None = msgspec.UNSET
    recall: float | msgspec.UnsetType | None = msgspec.UNSET


def score_partition(
    x: Floats, embedding: Floats, labels: Ints, classes: Ints | None, seed: int, explain: Explain
) -> Scores:
    """Score `labels` by their shape, and against `classes`, in which -1 is unknown.

    A label of -1 is unplaced, and has no row in `x` or `embedding`.
    """
    shape = _shape_scores(x, embedding, labels[labels >= 0], seed, explain)
    if classes is None:
        return shape
    known = classes >= 0
    return msgspec.structs.replace(shape, **_class_scores(labels[known], classes[known], explain))


def best_overlaps(labels: Ints, others: Ints, k: int) -> Floats:
    """For each of k clusters, its Jaccard index with the likest cluster of `others`, or NaN."""
    shared = _contingency(labels, others, k)
    sizes = shared.sum(axis=1, keepdims=True)
    overlaps = divide(shared, sizes + shared.sum(axis=0) - shared).max(axis=1)
    return np.where(sizes[:, 0] > 0, overlaps, np.nan)


def _shape_scores(
    x: Floats, embedding: Floats, labels: Ints, seed: int, explain: Explain
) -> Scores:
    from sklearn import metrics

    found = len(np.unique(labels))
    if not 2 <= found < len(labels):
        cause = "fewer than two segments have rows" if found < 2 else "no segment has two rows"
        explain(f"The silhouette, Davies-Bouldin and Calinski-Harabasz scores are null: {cause}.")
        return Scores()
    rows = stratified_sample(labels, SILHOUETTE_ROWS, seed)
    sampled = labels[rows]
    weights = divide(np.bincount(labels), np.bincount(sampled))[sampled]

    def silhouette(points: Floats) -> float:
        each = metrics.silhouette_samples(points[rows], sampled)
        return float(np.average(each, weights=weights))

    in_input = silhouette(x)
    return Scores(
        silhouette=in_input,
        silhouette_embedding=in_input if np.array_equal(x, embedding) else silhouette(embedding),
        silhouette_rows=len(rows),
        davies_bouldin=float(metrics.davies_bouldin_score(x, labels)),
        calinski_harabasz=float(metrics.calinski_harabasz_score(x, labels)),
    )


def _class_scores(labels: Ints, classes: Ints, explain: Explain) -> dict[str, float | None]:
    """An unplaced row is a cluster of its own: it matches no class and pairs with no row."""
    from scipy.optimize import linear_sum_assignment
    from sklearn import metrics

    names = ("acc", "nmi", "ami", "ari", "precision", "recall")
    distinct, classes = np.unique(classes, return_inverse=True)
    if not 0 < len(distinct) <= MOST_CLASSES:
        cause = f"has over {MOST_CLASSES:,} classes" if len(distinct) else "is blank"
        explain(f"The scores against the label are null: the label column {cause}.")
        return dict.fromkeys(names)
    placed = labels >= 0
    shared = _contingency(labels[placed], classes[placed], int(labels.max()) + 1)
    alone = np.where(placed, labels, -1 - np.arange(len(labels)))
    (_, wrong), (missed, right) = metrics.pair_confusion_matrix(classes, alone)
    if not right + wrong:
        explain("Pairwise precision is null: no two labelled rows share a segment.")
    if not right + missed:
        explain("Pairwise recall is null: no two rows share a class.")
    values = (
        shared[linear_sum_assignment(shared, maximize=True)].sum() / len(labels),
        metrics.normalized_mutual_info_score(classes, alone),
        metrics.adjusted_mutual_info_score(classes, alone),
        metrics.adjusted_rand_score(classes, alone),
        right / (right + wrong) if right + wrong else None,
        right / (right + missed) if right + missed else None,
    )
    return {n: None if v is None else float(v) for n, v in zip(names, values, strict=True)}


def _contingency(labels: Ints, others: Ints, k: int) -> Ints:
    width = int(others.max(initial=0)) + 1
    return np.bincount(labels * width + others, minlength=k * width).reshape(k, width)
