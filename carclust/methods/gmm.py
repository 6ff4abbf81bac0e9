"""A Gaussian mixture with full covariances, on the features' principal components."""

from dataclasses import replace
from typing import Any

import numpy as np

from carclust.arrays import Arrays, Floats, Ints
from carclust.methods.base import (
    Assigner,
    Assignment,
    FitInput,
    FittedParams,
    Method,
)
from carclust.methods.geometry import (
    cluster_means,
    principal_axes,
    single_threaded,
    softmax,
    widened,
)
from carclust.methods.holding import Claims, Metric, held_centres
from carclust.nn.architecture import Network
from carclust.settings import Compute

COMPONENTS = 20
RESTARTS = 3
RIDGE = 0.01  # of the mean variance: keeps a cluster of equal rows from becoming a spike


class GaussianMixture(Method):
    """Expectation-maximisation. Memberships are the posterior probabilities."""

    options = frozenset({"steps", "tolerance"})

    def fit(
        self, task: FitInput, k: int, network: Network | None, start: Ints | None = None
    ) -> FittedParams:
        return _fit(task, k, principal_axes(task.x, COMPONENTS), n_init=RESTARTS)

    def refit(
        self, task: FitInput, previous: FittedParams, start: Ints, centres_only: bool = False
    ) -> FittedParams:
        k = max(previous.k, start.max() + 1)
        axes = widened(previous.constants["axes"].T, task.x.shape[1]).T
        for new in range(previous.k, k):
            axes = _spanning(axes, task.x[start == new].mean(axis=0) - task.x.mean(axis=0))
        means, precisions, shares = _estimated(task.x @ axes, start, k)
        return _fit(
            task, k, axes, means_init=means, precisions_init=precisions, weights_init=shares
        )

    def hold(
        self, state: FittedParams, previous: FittedParams, embedding: Floats, claims: Claims
    ) -> FittedParams:
        """Moving the means cannot undo a change of shape, so the earlier shapes come back."""
        costs = _metric(state.clusters).costs(embedding, state.clusters["centres"])
        if not claims.lost(costs.argmin(axis=1)):
            return state
        clusters = _with_earlier_shapes(state.clusters, previous.clusters)
        centres = held_centres(embedding, clusters["centres"], claims, _metric(clusters))
        return replace(state, clusters=clusters | {"centres": centres})

    def assigner(self, state: FittedParams, compute: Compute) -> Assigner:
        centres, metric = state.clusters["centres"], _metric(state.clusters)

        def assign(x: Floats) -> Assignment:
            z = x.astype(np.float64) @ state.constants["axes"]
            return Assignment(z.astype(np.float32), softmax(metric.costs(z, centres) / -2))

        return assign


def _metric(clusters: Arrays) -> Metric:
    """Twice the negative log density of each cluster, up to a constant."""
    volumes = np.log(np.diagonal(clusters["factors"], axis1=1, axis2=2)).sum(axis=1)
    return Metric(clusters["factors"], -2 * (np.log(clusters["shares"]) + volumes))


def _spanning(axes: Floats, direction: Floats) -> Floats:
    """The axes, and one more if much of what sets a new cluster apart lies off them."""
    rest = direction - axes @ (direction @ axes)
    length = np.linalg.norm(rest)
    return np.c_[axes, rest / length] if length > 0.1 * np.linalg.norm(direction) else axes


def _with_earlier_shapes(clusters: Arrays, earlier: Arrays) -> Arrays:
    """The earlier clusters in their earlier shapes and shares, and all alike along new axes."""
    centres, factors, shares = (clusters[name].copy() for name in ("centres", "factors", "shares"))
    k, d = earlier["centres"].shape
    shared = np.diag(np.diagonal(factors[:k], axis1=1, axis2=2).mean(axis=0))
    centres[:k, d:], factors[:k] = centres[:k, d:].mean(axis=0), shared
    factors[:k, :d, :d] = earlier["factors"]
    shares[:k] = earlier["shares"] * shares[:k].sum()
    return {"centres": centres, "factors": factors, "shares": shares}


def _ridge(z: Floats) -> float:
    return max(RIDGE * float(z.var(axis=0).mean()), 1e-12)


def _estimated(z: Floats, labels: Ints, k: int) -> tuple[Floats, Floats, Floats]:
    """The means, precisions and shares of the mixture whose clusters hold these rows."""
    z = z.astype(np.float64)
    means, sizes = cluster_means(z, labels, k), np.maximum(np.bincount(labels, minlength=k), 1)
    offsets = (z[labels == cluster] - means[cluster] for cluster in range(k))
    covariances = np.stack([rows.T @ rows for rows in offsets]) / sizes[:, None, None]
    precisions = np.linalg.inv(covariances + _ridge(z) * np.eye(z.shape[1]))
    return means, precisions, sizes / sizes.sum()


def _fit(task: FitInput, k: int, axes: Floats, **start: Any) -> FittedParams:
    from sklearn import mixture

    settings, axes = task.settings, axes.astype(np.float64)
    z = task.x @ axes
    model = mixture.GaussianMixture(
        k,
        reg_covar=_ridge(z),
        max_iter=settings.steps or 100,
        tol=1e-3 if settings.tolerance is None else settings.tolerance,
        random_state=task.compute.seed,
        **start,
    )
    with single_threaded():
        model.fit(z)
    clusters = {
        "centres": model.means_,
        "factors": model.precisions_cholesky_,
        "shares": model.weights_,
    }
    return FittedParams(clusters, {"axes": axes})
