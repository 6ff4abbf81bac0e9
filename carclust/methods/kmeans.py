"""Plain k-means on the features: the baseline."""

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import (
    Assigner,
    Assignment,
    FitInput,
    FittedParams,
    Method,
    with_added_centres,
)
from carclust.methods.geometry import single_threaded, softmax, squared_distances
from carclust.nn.architecture import Network
from carclust.settings import Compute

RESTARTS = 10


class KMeans(Method):
    """Lloyd's algorithm. Memberships are those of round Gaussians as wide as the clusters."""

    options = frozenset({"steps", "tolerance"})

    def fit(
        self, task: FitInput, k: int, network: Network | None, start: Ints | None = None
    ) -> FittedParams:
        return _lloyd(task, k, "k-means++", RESTARTS)

    def refit(
        self, task: FitInput, previous: FittedParams, start: Ints, centres_only: bool = False
    ) -> FittedParams:
        centres = with_added_centres(previous.clusters["centres"], task.x, start)
        return _lloyd(task, len(centres), centres, 1)

    def assigner(self, state: FittedParams, compute: Compute) -> Assigner:
        centres, variance = state.clusters["centres"], state.constants["variance"]

        def assign(x: Floats) -> Assignment:
            return Assignment(x, softmax(squared_distances(x, centres) / (-2 * variance)))

        return assign


def _lloyd(task: FitInput, k: int, init: str | Floats, restarts: int) -> FittedParams:
    from sklearn import cluster

    settings = task.settings
    model = cluster.KMeans(
        k,
        init=init,
        n_init=restarts,
        max_iter=settings.steps or 300,
        tol=1e-4 if settings.tolerance is None else settings.tolerance,
        random_state=task.compute.seed,
    )
    with single_threaded():
        model.fit(task.x)
    directions = min(k - 1, task.x.shape[1])  # the centres span no more than these
    variance = max(model.inertia_ / len(task.x) / max(directions, 1), 1e-12)
    return FittedParams({"centres": model.cluster_centers_}, {"variance": np.array(variance)})
