"""The partition that DEC starts from: what several cheap and different partitions agree on."""

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.features.layout import Layout
from carclust.methods.partitions import kmeans_labels, steady


def consensus_partition(x: Floats, layout: Layout, k: int, seed: int, code: Floats | None) -> Ints:
    """Label the rows of `x` from 0 to k - 1. `code` is their embedding, if there is one."""
    views = [x, x / np.maximum(x.std(axis=0), 0.1) * np.float32(layout.weights)]
    views += [] if code is None else [code]
    with steady():
        votes = np.hstack([np.eye(k)[kmeans_labels(view, k, seed, 3)] for view in views])
        return kmeans_labels(votes / np.sqrt(np.maximum(votes.sum(axis=0), 1)), k, seed, 3)
