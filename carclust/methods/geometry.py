"""Small operations on points and partitions that several methods share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from carclust.arrays import Floats, Ints

_EXACT = 300  # rows or features, up to which principal axes are exact


@contextmanager
def single_threaded() -> Iterator[None]:
    """Fit on one thread, so that the core count changes no result, and keep duplicates quiet."""
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def sample_rows(rows: int, limit: int, seed: int) -> Ints:
    """At most `limit` row numbers, in order."""
    if rows <= limit:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, limit, replace=False))


def kmeans_labels(x: Floats, k: int, seed: int, restarts: int = 10) -> Ints:
    """The best of several k-means runs."""
    from sklearn.cluster import KMeans

    return KMeans(k, n_init=restarts, random_state=seed).fit(x).labels_


def cluster_means(x: Floats, labels: Ints, k: int) -> Floats:
    """[k, features]; an empty cluster's mean is zero."""
    members = (labels == np.arange(k)[:, None]).astype(x.dtype)
    return members @ x / np.maximum(members.sum(axis=1, keepdims=True), 1)


def squared_distances(x: Floats, centres: Floats) -> Floats:
    """[rows, centres] in float64, where a batch's size cannot move a float32 result."""
    points, centres = x.astype(np.float64), centres.astype(np.float64)
    lengths = np.einsum("ij,ij->i", points, points)[:, None] + (centres**2).sum(axis=1)
    return np.maximum(lengths - 2 * points @ centres.T, 0)


def distance_costs(x: Floats, centres: Floats, alone: bool = False) -> Floats:
    """Squared distances, [k, rows]. With `alone`, no bit of a row's depends on the other rows.

    BLAS picks its order of summation by the shape of a product, so `alone` gives each row its own.
    """
    doubled = (-2 * centres).astype(x.dtype)
    if alone:
        x = np.ascontiguousarray(x)
        distances = np.ascontiguousarray((x[:, None, :] @ doubled.T)[:, 0].T)
    else:
        distances = doubled @ x.T
    distances += np.vecdot(x, x)
    distances += np.vecdot(centres, centres)[:, None]
    return np.maximum(distances, 0, out=distances)


def softmax(scores: Floats) -> Floats:
    """Rows of float32 that sum to 1."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)


def widened(array: Floats, features: int) -> Floats:
    """Pad the last axis with zeros, for the features of levels that an update appended."""
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, features - array.shape[-1])])


def working_type(x: Floats) -> type[np.floating[Any]]:
    """float64, unless `x` is so large that `principal_axes` only approximates anyway."""
    return np.float32 if min(x.shape) > _EXACT else np.float64


def principal_axes(x: Floats, count: int, rounds: int = 3) -> Floats:
    """[features, at most `count`]: the directions of most variance, the largest first."""
    centred = x - x.mean(axis=0)
    if min(x.shape) > _EXACT:
        from sklearn.utils.extmath import randomized_svd

        return randomized_svd(centred, count, n_iter=rounds, random_state=0)[2].T
    if x.shape[1] > len(x):
        return np.linalg.svd(centred, full_matrices=False)[2][:count].T
    return np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count]


def one_hot(labels: Ints) -> Any:
    """A SciPy CSR array, [rows, clusters]."""
    from scipy.sparse import csr_array

    starts = np.arange(len(labels) + 1, dtype=np.int32)
    return csr_array((np.ones(len(labels), np.float32), labels.astype(np.int32), starts))


def distinct_rows(x: Floats) -> tuple[Ints, Ints]:
    """The first row of each set of equal rows, and the set that each row is in."""
    cells = np.ascontiguousarray(x + 0.0)  # adding zero turns -0.0 into 0.0
    whole_rows = cells.view(f"V{cells.itemsize * cells.shape[1]}").ravel()
    return np.unique(whole_rows, return_index=True, return_inverse=True)[1:]


def without_empty_clusters(x: Floats, labels: Ints, k: int) -> Ints:
    """Fill each empty cluster with the far side of the cluster whose rows are most spread."""
    labels = labels.copy()
    for empty in np.flatnonzero(np.bincount(labels, minlength=k) == 0):
        offsets = x - cluster_means(x.astype(np.float64), labels, k)[labels]
        errors = np.einsum("ij,ij->i", offsets, offsets)
        widest = np.flatnonzero(labels == np.bincount(labels, errors).argmax())
        far_side = offsets[widest] @ offsets[widest[errors[widest].argmax()]] > 0
        if not far_side.all():
            labels[widest[far_side]] = empty
    return labels
