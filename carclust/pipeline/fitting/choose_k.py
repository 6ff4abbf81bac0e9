"""Choose the number of segments without labels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from carclust.arrays import Ints
from carclust.methods.base import FitInput
from carclust.methods.evidence import KEvidence, KScore
from carclust.methods.geometry import distinct_rows, single_threaded
from carclust.nn.architecture import Network

if TYPE_CHECKING:
    from carclust.methods.consensus.scoring import KCandidate

DEFAULT_KS = range(2, 11)
MOST_AUTO = 30  # how far `-k auto` goes on, a few at a time, while its choice is at the edge
FURTHER = 4
ROOMY = 10  # rows in the smallest segment, below which it goes no further
DOUBT = 0.1  # of what the best score lacks from 1: a smaller gap is within a score's noise
CLEAR = 0.5  # a silhouette above this is no better: it rises when two clear neighbours are merged
STRUCTURED = 0.1  # nats a row: the least gain over one cluster that counts as real structure


@dataclass(frozen=True)
class KChoice:
    """The chosen k, the consensus partition of the task's rows for it, and the reasons."""

    k: int
    start: Ints | None
    evidence: KEvidence | None  # None when k was given


def choose_k(task: FitInput, network: Network | None) -> KChoice:
    """Score each k that the settings allow, and take the simplest that is as good as the best.

    The scores come from the consensus, so no network is trained for them. `network` only tells
    whether the method will want the consensus as its start. The scores do not follow the seed, so
    that a table has one k.
    """
    ks = task.settings.k_range or DEFAULT_KS
    if len(ks) == 1:
        return KChoice(ks[0], None, None)

    from joblib import Parallel, delayed

    from carclust.methods.consensus.ensemble import Ensemble, is_all_terms
    from carclust.methods.consensus.scoring import KScorer

    with single_threaded():
        ensemble = Ensemble(task.x, task.layout, 0)
        scorer = KScorer(ensemble)
    most = min(len(distinct_rows(ensemble.x)[0]), max(len(ensemble.x) // 2, ks[0]))
    if most < ks[0]:
        return KChoice(ks[0], None, KEvidence(chosen=ks[0], structured=True, rows=[]))
    limit = min(most, ks[-1] if task.settings.k_range else MOST_AUTO)
    trials: list[KCandidate] = []
    last = min(ks[-1], limit)
    while candidates := range(ks[0] + len(trials), last + 1):
        for trial in Parallel(return_as="generator")(delayed(scorer.trial)(k) for k in candidates):
            trials.append(trial)
            task.observer.progress("choosing k", len(trials), last + 1 - ks[0])
        evidence = _weighed(trials, len(ensemble.x))
        smallest = np.bincount(trials[evidence.chosen - ks[0]].result.labels).min()
        if evidence.structured and evidence.chosen >= last - 1 and smallest >= ROOMY:
            last = min(last + FURTHER, limit)
    if not evidence.structured:
        task.observer.warn(
            f"The table shows no real cluster structure: the {evidence.chosen} segments are slices "
            "of one cloud of rows."
        )
    start = None
    if network is not None and not task.compute.seed and not is_all_terms(task.layout):
        with single_threaded():
            start = ensemble.extend(trials[evidence.chosen - ks[0]].result, task.x)
    return KChoice(evidence.chosen, start, evidence)


def _weighed(trials: list["KCandidate"], size: int) -> KEvidence:
    best_gain = max(trial.gain for trial in trials)
    structured = best_gain > STRUCTURED
    rows = []
    for trial in trials:
        fit = trial.gain / best_gain if structured else 1.0
        parts = np.clip([trial.agreement, trial.silhouette / CLEAR, fit], 0, 1)
        agreement, separation, fit = parts.tolist()
        score = float(np.cbrt(parts.prod()))
        k = trial.result.k
        rows.append(KScore(k=k, score=score, agreement=agreement, separation=separation, fit=fit))
    best = max(rows, key=lambda row: row.score)
    # Each further segment must also earn one row's share of the score, which tells in small tables.
    least = best.score - DOUBT * (1 - best.score)
    chosen, *ties = (row.k for row in rows if row.score + max(best.k - row.k, 0) / size >= least)
    return KEvidence(chosen=chosen, structured=structured, rows=rows, near_ties=ties)
