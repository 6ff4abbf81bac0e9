"""Scores of a partition."""

import msgspec
import numpy as np
import pytest
from sklearn import metrics

from carclust.insight.scores import best_overlaps, score_partition


def scored(labels, classes=None, x=None):
    labels, reasons = np.array(labels), []
    x = np.random.default_rng(0).normal(size=(len(labels), 2)) if x is None else x
    classes = None if classes is None else np.array(classes)
    x = x[labels >= 0]
    return score_partition(x, x[:, :1], labels, classes, 0, reasons.append), reasons


def test_shape_scores_are_scikit_learns_on_the_placed_rows():
    labels = np.arange(200) % 4 - 1
    x = np.random.default_rng(0).normal(size=(200, 3)) + labels[:, None]
    scores, reasons = scored(labels, x=x)
    x, labels = x[labels >= 0], labels[labels >= 0]
    assert scores.silhouette == pytest.approx(metrics.silhouette_score(x, labels))
    assert scores.silhouette_embedding == pytest.approx(metrics.silhouette_score(x[:, :1], labels))
    assert scores.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(x, labels))
    assert "ari" not in msgspec.to_builtins(scores) and not reasons


def test_the_silhouette_of_many_rows_with_a_tiny_cluster_is_sampled_and_says_so():
    labels = np.repeat([0, 1], [199_995, 5])
    x = np.random.default_rng(0).normal(size=(200_000, 2)) + 100 * labels[:, None]
    scores, _ = scored(labels, x=x)
    assert scores.silhouette > 0.95
    assert scores.silhouette_rows == 1999 + 5


def test_class_scores_match_a_count_by_hand():
    scores, _ = scored([1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 1, 1])
    assert (scores.acc, scores.precision, scores.recall) == pytest.approx((5 / 6, 4 / 6, 4 / 7))


def test_unplaced_rows_are_errors_and_unknown_classes_are_skipped():
    scores, _ = scored([0, 0, 1, 1, -1, -1, 0], [0, 0, 1, 1, 2, 2, -1])
    assert (scores.acc, scores.recall) == pytest.approx((4 / 6, 2 / 3))
    assert max(scores.ari, scores.nmi, scores.ami) < 1


@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1, 2], [-1, -1, -1], [0]])
def test_a_score_that_cannot_be_computed_is_null_with_a_reason(labels):
    scores, reasons = scored(labels, [-1] * len(labels))
    assert scores.silhouette is None and scores.calinski_harabasz is None and scores.acc is None
    assert len(reasons) == 2


def test_overlap_ignores_numbering_and_falls_when_a_cluster_is_split():
    overlaps = best_overlaps(np.array([0, 0, 1, 1, 1, 1]), np.array([2, 2, 0, 0, 1, 1]), 3)
    np.testing.assert_array_equal(overlaps, [1, 0.5, np.nan])
