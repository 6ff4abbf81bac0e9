"""Finding a model's segments again in a table where some of them have moved."""

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import Assigner
from carclust.methods.geometry import cluster_means, squared_distances

ROUNDS = 6
STANDARD_ERRORS = 4.0  # a mean that moved less than this may only have been resampled


def track_clusters(assign: Assigner, x: Floats, old_means: Floats) -> Ints:
    """Label `x` as the old model would, after undoing each segment's own shift.

    A segment's shift is how far the mean of its rows now lies from its old mean, in the features
    where that is more than chance. Without such a shift these are the old model's labels.
    A row that several segments would then take, or none, goes to the one whose mean is nearest.
    """
    labels = unshifted = assign(x).labels
    for _ in range(ROUNDS):
        shifts = real_shifts(x, labels, old_means)
        takes = unshifted[:, None] == np.arange(len(old_means))
        for cluster in np.flatnonzero(shifts.any(axis=1)):
            takes[:, cluster] = assign(x - shifts[cluster]).labels == cluster
        takes[~takes.any(axis=1)] = True
        distances = np.where(takes, squared_distances(x, old_means + shifts), np.inf)
        labels, earlier = distances.argmin(axis=1), labels
        if np.array_equal(labels, earlier):
            break
    return labels


def real_shifts(x: Floats, labels: Ints, old_means: Floats) -> Floats:
    """[k, features]: how far each cluster's mean has moved, and 0 where that may be chance."""
    k = len(old_means)
    sizes, means = np.bincount(labels, minlength=k)[:, None], cluster_means(x, labels, k)
    variances = np.maximum(cluster_means(x * x, labels, k) - means**2, x.var(axis=0) / 100)
    shifts = means - old_means
    # Both means are of samples, so their difference has twice the variance of either.
    return shifts * (sizes * shifts**2 > STANDARD_ERRORS**2 * 2 * variances)
