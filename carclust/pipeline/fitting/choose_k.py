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
CLEAR = 0.5  # a silhouette above this is no better: it rises when two clear neighbours are merged
STRUCTURED = 0.1  # nats a row: the least gain over one cluster that counts as real structure


@dataclass(frozen=True)
class KChoice:
    """The chosen k, the consensus partition of the task's rows for it, and the reasons."""

    k: int
    start: Ints | None
    evidence: KEvidence | None  # None when k was given


def choose_k(task: FitInput, network: Network | None) -> KChoice:
    """Score each k that the settings allow, and take the best.

    The scores come from the consensus, so no network is trained for them. `network` only tells
    whether the method will want the consensus as its start.
    """
    ks = task.settings.k_range or DEFAULT_KS
    if len(ks) == 1:
        return KChoice(ks[0], None, None)

    from joblib import Parallel, delayed

    from carclust.methods.consensus.ensemble import Ensemble, is_all_terms
    from carclust.methods.consensus.scoring import KScorer

    with single_threaded():
        ensemble = Ensemble(task.x, task.layout, task.compute.seed)
        scorer = KScorer(ensemble)
    most = min(len(distinct_rows(ensemble.x)[0]), max(len(ensemble.x) // 2, ks[0]))
    candidates = range(ks[0], min(ks[-1], most) + 1)
    if not candidates:
        return KChoice(ks[0], None, KEvidence(chosen=ks[0], structured=True, rows=[]))
    trials = []
    for trial in Parallel(return_as="generator")(delayed(scorer.trial)(k) for k in candidates):
        trials.append(trial)
        task.observer.progress("choosing k", len(trials), len(candidates))
    evidence = _weighed(trials)
    if not evidence.structured:
        task.observer.warn(
            f"The table shows no real cluster structure: the {evidence.chosen} segments are slices "
            "of one cloud of rows."
        )
    start = None
    if network is not None and not is_all_terms(task.layout):
        with single_threaded():
            start = ensemble.extend(trials[candidates.index(evidence.chosen)].result, task.x)
    return KChoice(evidence.chosen, start, evidence)


def _weighed(trials: list["KCandidate"]) -> KEvidence:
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
    return KEvidence(
        chosen=max(rows, key=lambda row: row.score).k, structured=structured, rows=rows
    )
