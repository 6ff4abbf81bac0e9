"""The clustering layer and target of Deep Embedded Clustering (Xie, Girshick, Farhadi 2016)."""

import numpy as np

from carclust.arrays import Floats
from carclust.nn.runtime import ms, nn, ops

# Built once: making an operator takes longer than running it.
_row_sums = ops.ReduceSum(keep_dims=True)
_products = ops.MatMul(transpose_b=True)


class ClusteringLayer(nn.Cell):
    """Soft-assigns codes to trainable centres under a Student-t kernel: the paper's equation 1."""

    def __init__(self, centres: Floats, alpha: float = 1.0) -> None:
        super().__init__()
        self.centres = ms.Parameter(ms.Tensor(centres.astype(np.float32)), "centres")  # [k, d]
        self.alpha = float(alpha)

    def construct(self, z: ms.Tensor) -> ms.Tensor:
        distances = ops.relu(squared_distances(z, self.centres))  # [rows, k]
        # q is (1 + distance / alpha) ^ (-(alpha + 1) / 2) over its row's sum, here through logs
        # so that a far row or a large alpha cannot underflow to 0 / 0.
        return ops.softmax(ops.log(1.0 + distances * (1 / self.alpha)) * (-(self.alpha + 1) / 2), 1)


def squared_distances(a: ms.Tensor, b: ms.Tensor, plus: float = 0.0) -> ms.Tensor:
    """`plus` + |a_i - b_j|² for every pair, as [len(a), len(b)].

    It is the one product [a, |a|², 1] [-2b, 1, |b|² + plus]ᵀ, since broadcasting is slow on CPU.
    """
    ones_a, ones_b = ops.ones((a.shape[0], 1), a.dtype), ops.ones((b.shape[0], 1), b.dtype)
    left = ops.cat((a, _row_sums(a * a, 1), ones_a), 1)
    right = ops.cat((b * -2.0, ones_b, _row_sums(b * b, 1) + plus), 1)
    return _products(left, right)


def target_distribution(q: Floats, beta: float = 0.0) -> Floats:
    """Sharpen q over all training rows: the paper's equation 3, with `beta` added to each size."""
    weight = q**2 / np.maximum(q.sum(axis=0) + beta, 1e-12)
    return weight / weight.sum(axis=1, keepdims=True)
