"""A Gaussian mixture with full covariances, on the features' principal components."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import (
    Assigner,
    Assignment,
    FitInput,
    FittedParams,
    Method,
    with_added_labels,
)
from carclust.methods.geometry import (
    cluster_means,
    principal_axes,
    single_threaded,
    softmax,
    widened,
)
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
        self,
        task: FitInput,
        previous: FittedParams,
        centres_only: bool = False,
        added: Sequence[Ints] = (),
    ) -> FittedParams:
        axes = widened(previous.constants["axes"].T, task.x.shape[1]).T
        if added:  # what sets a new cluster apart may lie off the earlier axes
            assign = self.assigner(replace(previous, constants={"axes": axes}), task.compute)
            labels = with_added_labels(assign(task.x).labels, previous.k, added)
            k, axes = previous.k + len(added), principal_axes(task.x, COMPONENTS)
            return _fit(task, k, axes, **_start_from(task.x @ axes, labels, k))
        factors, shares = previous.clusters["factors"], previous.clusters["shares"]
        return _fit(
            task,
            previous.k,
            axes,
            means_init=previous.clusters["centres"],
            precisions_init=factors @ factors.transpose(0, 2, 1),
            weights_init=shares / shares.sum(),
        )

    def assigner(self, state: FittedParams, compute: Compute) -> Assigner:
        centres, factors = state.clusters["centres"], state.clusters["factors"]
        volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        priors = np.log(state.clusters["shares"]) + volumes

        def assign(x: Floats) -> Assignment:
            z = x.astype(np.float64) @ state.constants["axes"]
            whitened = ((z - c) @ factor for c, factor in zip(centres, factors, strict=True))
            distances = np.stack([np.einsum("ij,ij->i", w, w) for w in whitened], axis=1)
            return Assignment(z.astype(np.float32), softmax(priors - distances / 2))

        return assign


def _ridge(z: Floats) -> float:
    return max(RIDGE * float(z.var(axis=0).mean()), 1e-12)


def _start_from(z: Floats, labels: Ints, k: int) -> dict[str, Floats]:
    """The parameters of the mixture whose clusters hold these rows."""
    z = z.astype(np.float64)
    means, sizes = cluster_means(z, labels, k), np.maximum(np.bincount(labels, minlength=k), 1)
    offsets = (z[labels == cluster] - means[cluster] for cluster in range(k))
    covariances = np.stack([rows.T @ rows for rows in offsets]) / sizes[:, None, None]
    precisions = np.linalg.inv(covariances + _ridge(z) * np.eye(z.shape[1]))
    return {"means_init": means, "precisions_init": precisions, "weights_init": sizes / sizes.sum()}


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
