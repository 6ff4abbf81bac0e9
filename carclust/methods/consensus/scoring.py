"""How good the consensus is at one k, by three measures that need no labels."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import adjusted_rand_score, pairwise_distances, silhouette_score

from carclust.arrays import Ints
from carclust.methods.consensus.ensemble import ConsensusResult, Ensemble
from carclust.methods.consensus.mixture import estimate, mixture_rows, unrounded
from carclust.methods.geometry import sample_rows, single_threaded

SILHOUETTE_ROWS = 1000
FOLDS = 4


@dataclass(frozen=True)
class KCandidate:
    """The consensus at one k, measured."""

    result: ConsensusResult
    agreement: float  # the mean adjusted Rand index between it and its voters
    silhouette: float
    gain: float  # in held-out log-likelihood a row, over one cluster


class KScorer:
    """Measures an ensemble's verdicts. It holds only the sample, so it is cheap to send."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        random, rows = np.random.default_rng(ensemble.seed), len(ensemble.x)
        self.compared = sample_rows(rows, SILHOUETTE_ROWS, ensemble.seed)
        self.distances = pairwise_distances(ensemble.views[0][self.compared])
        smooth = unrounded(ensemble.x, ensemble.layout, random)
        self.rows = mixture_rows(smooth, ensemble.layout, smooth)
        self.fold = random.permutation(rows) % FOLDS
        self.one_cluster = self._held_out(np.zeros(rows, int), 1)

    def trial(self, k: int) -> KCandidate:
        """Vote at `k`, and measure the result."""
        with single_threaded():
            result = self.ensemble.vote(k)
            agreement = np.mean([adjusted_rand_score(result.labels, v) for v in result.votes])
            gain = self._held_out(result.labels, k) - self.one_cluster
            return KCandidate(result, float(agreement), self._silhouette(result.labels), gain)

    def _silhouette(self, labels: Ints) -> float:
        labels = labels[self.compared]
        if not 1 < len(np.unique(labels)) < len(labels):
            return 0.0
        return float(silhouette_score(self.distances, labels, metric="precomputed"))

    def _held_out(self, labels: Ints, k: int) -> float:
        """Each row counts under its best cluster alone, so slicing one cloud gains nothing."""
        membership, total = np.eye(k)[labels], 0.0
        for fold in np.unique(self.fold):
            known, unseen = np.flatnonzero(self.fold != fold), np.flatnonzero(self.fold == fold)
            mixture = estimate(self.rows[known], membership[known])
            total += mixture.log_joint(self.rows[unseen]).max(axis=1).sum()
        return float(total / len(labels))
