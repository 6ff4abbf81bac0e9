"""Whether the segments are groups, or only slices such as any cloud of rows can be cut into.

The silhouette cannot say: three slices of one uniform column score 0.59. So it is compared with
that of data with no groups, and each border is checked for a thinning of the rows.
"""

import msgspec
import numpy as np

from carclust.arrays import Floats, Ints
from carclust.insight.stats import stratified_sample
from carclust.methods.geometry import cluster_means, kmeans_labels, squared_distances

_ROWS = 2000
_REFERENCE_ROWS = 500
_NEIGHBOURS = 2
_BANDWIDTH = 0.13  # of the distance between two centres
_STEPS = np.linspace(0, 1, 11)
_THIN = 0.6  # of the rows' density at the sparser centre


class Separation(msgspec.Struct, frozen=True, kw_only=True):
    """The segments beside data with no groups."""

    silhouette_without_groups: float  # k-means on uniform noise with the same principal spreads
    set_apart: float  # the share of rows whose segment thins out towards its nearest neighbours


def measure_separation(x: Floats, labels: Ints, seed: int) -> Separation | None:
    """None unless two segments have rows, and one has several."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    k = len(sizes)
    if not 2 <= k < len(labels):
        return None
    rows = stratified_sample(labels, _ROWS, seed)
    x, labels = x[rows], labels[rows]
    centres = cluster_means(x, labels, k)
    distances = squared_distances(centres, centres) + np.diag(np.full(k, np.inf))
    nearest = np.argsort(distances, axis=1)[:, : min(_NEIGHBOURS, k - 1)]
    apart = [
        all(_thins_out(x[(labels == a) | (labels == b)], centres[a], centres[b]) for b in others)
        for a, others in enumerate(nearest)
    ]
    return Separation(
        silhouette_without_groups=round(_silhouette_of_noise(x, k, seed), 4),
        set_apart=round(float(np.average(apart, weights=sizes)), 4),
    )


def _thins_out(x: Floats, one: Floats, other: Floats) -> bool:
    """Whether fewer rows lie somewhere between two centres than at either, beyond chance."""
    axis = (other - one).astype(float)
    if not axis.any():
        return False
    along = (x - one) @ axis / (axis @ axis)
    density = np.exp(-0.5 * ((along - _STEPS[:, None]) / _BANDWIDTH) ** 2).sum(axis=1)
    least, at_centre = density.min(), min(density[0], density[-1])
    return bool(least < _THIN * at_centre and at_centre - least > np.sqrt(at_centre + least))


def _silhouette_of_noise(x: Floats, k: int, seed: int) -> float:
    from sklearn.metrics import silhouette_score

    random = np.random.default_rng(seed)
    some = x[random.permutation(len(x))[:_REFERENCE_ROWS]]
    centred = some - some.mean(axis=0)
    products = centred.T @ centred if x.shape[1] < len(some) else centred @ centred.T
    spreads = np.sqrt(np.linalg.eigvalsh(products.astype(float)).clip(0))
    if not spreads.any():
        return 0.0
    rows = max(len(some), 2 * k)
    noise = (random.random((rows, len(spreads))) * spreads / spreads.max()).astype(np.float32)
    return float(silhouette_score(noise, kmeans_labels(noise, k, seed, restarts=2)))
