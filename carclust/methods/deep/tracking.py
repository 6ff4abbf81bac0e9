"""Finding a model's segments again in a table where some of them have moved."""

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import Assigner
from carclust.methods.geometry import cluster_means

ROUNDS = 6
STANDARD_ERRORS = 4.0  # a mean that moved less than this may only have been resampled


def track_clusters(assign: Assigner, x: Floats, old_means: Floats) -> Ints:
    """Label `x` as the old model would, after undoing each segment's own shift.

    A segment's shift is how far the mean of its rows now lies from its old mean, in the features
    where that is more than chance. Without such a shift these are the old model's labels.
    """
    k = len(old_means)
    unshifted = assign(x).membership
    labels = unshifted.argmax(axis=1)
    for _ in range(ROUNDS):
        sizes = np.bincount(labels, minlength=k)[:, None]
        means = cluster_means(x, labels, k)
        variances = np.maximum(cluster_means(x * x, labels, k) - means**2, x.var(axis=0) / 100)
        real = sizes * (means - old_means) ** 2 > STANDARD_ERRORS**2 * variances
        claims = unshifted.copy()
        for cluster in np.flatnonzero(real.any(axis=1)):
            shift = (means[cluster] - old_means[cluster]) * real[cluster]
            claims[:, cluster] = assign(x - shift).membership[:, cluster]
        labels, earlier = claims.argmax(axis=1), labels
        if np.array_equal(labels, earlier):
            break
    return labels
