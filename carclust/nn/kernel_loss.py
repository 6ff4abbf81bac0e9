"""The objective of AE-KFC: an autoencoder with kernel fuzzy c-means on its code."""

from carclust.nn.autoencoder import Autoencoder
from carclust.nn.clustering import squared_distances
from carclust.nn.losses import Losses
from carclust.nn.runtime import ms, nn, ops


class KernelClusteringLoss(nn.Cell):
    """J over the number of rows, with the memberships and the centres held.

    J = 1/2 sum |x - g(z)|² + lambda1 sum u^m (1 - K(z, v)) + lambda2/2 sum (|W|² + |b|²)

    `gamma` is lambda1, and `decay` is lambda2 over the rows of the table.
    """

    parts = ("clustering", "reconstruction")

    def __init__(self, autoencoder: Autoencoder, sigma: float, gamma: float, decay: float) -> None:
        super().__init__()
        self.autoencoder = autoencoder
        self.weights = ms.ParameterTuple(autoencoder.trainable_params())
        self.half_sum_of_squares = ops.L2Loss()
        self.sigma, self.gamma, self.decay = float(sigma), float(gamma), float(decay)

    def construct(self, x: ms.Tensor, pull: ms.Tensor, centres: ms.Tensor) -> Losses:
        """`pull` is u^m, [rows, k]."""
        code, rebuilt = self.autoencoder(x)
        kernel = ops.exp(squared_distances(code, centres) / (-2 * self.sigma**2))  # [rows, k]
        clustering = ops.ReduceSum()(pull * (1.0 - kernel)) / x.shape[0]
        reconstruction = self.half_sum_of_squares(rebuilt - x) / x.shape[0]
        total = reconstruction + self.gamma * clustering
        for weight in self.weights:
            total = total + self.decay * self.half_sum_of_squares(weight)
        return total, (clustering, reconstruction)
