"""A Gaussian mixture with full covariances, on the features' principal components."""

from typing import Any

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import Assigner, Assignment, FitInput, FittedParams, Method
from carclust.methods.geometry import principal_axes, single_threaded, softmax, widened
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
        self, task: FitInput, previous: FittedParams, centres_only: bool = False
    ) -> FittedParams:
        factors, shares = previous.clusters["factors"], previous.clusters["shares"]
        return _fit(
            task,
            previous.k,
            widened(previous.constants["axes"].T, task.x.shape[1]).T,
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


def _fit(task: FitInput, k: int, axes: Floats, **start: Any) -> FittedParams:
    from sklearn import mixture

    settings, axes = task.settings, axes.astype(np.float64)
    z = task.x @ axes
    model = mixture.GaussianMixture(
        k,
        reg_covar=max(RIDGE * z.var(axis=0).mean(), 1e-12),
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
