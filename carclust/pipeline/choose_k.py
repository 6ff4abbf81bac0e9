"""Choose the number of segments without labels."""

from dataclasses import dataclass

import numpy as np

from carclust.arrays import Ints
from carclust.methods.base import Task
from carclust.methods.consensus import consensus_partition
from carclust.methods.evidence import KEvidence, KScore
from carclust.methods.partitions import sample_rows
from carclust.nn.architecture import Network

DEFAULT_KS = range(2, 11)


@dataclass(frozen=True)
class KChoice:
    """The chosen k, the consensus partition of the task's rows for it, and the reasons."""

    k: int
    start: Ints | None
    evidence: KEvidence


def choose_k(task: Task, ks: range | None, network: Network | None) -> KChoice:
    """Score each of `ks`, or of the default range, and take the best."""
    from sklearn.metrics import silhouette_score

    x = task.x[sample_rows(len(task.x), 1000, task.compute.seed)]
    ks, distinct = ks or DEFAULT_KS, len(np.unique(x, axis=0))
    rows = []
    for k in [k for k in ks if k < distinct]:
        labels = consensus_partition(x, task.layout, k, task.compute.seed, None)
        score = float(silhouette_score(x, labels))
        rows.append(KScore(k=k, score=score, agreement=score, separation=score))
    k = max(rows, key=lambda row: row.score).k if rows else ks[0]
    return KChoice(k, None, KEvidence(chosen=k, structured=True, rows=rows))
