"""The clustering layer and target of Deep Embedded Clustering (Xie, Girshick, Farhadi 2016)."""

import numpy as np

from carclust.arrays import Floats
from carclust.nn.runtime import ms, nn, ops

# Built once: making an operator takes longer than running it. Operators also compile sooner than
# the functions that wrap them.
_beside = ops.Concat(1)
_ones = ops.Ones()
_relu, _log, _softmax = ops.ReLU(), ops.Log(), ops.Softmax(1)
_totals = ops.ReduceSum()
_products = ops.MatMul(transpose_b=True)
_add_bias = ops.BiasAdd()


class ClusteringLayer(nn.Cell):
    """Soft-assigns codes to trainable centres under a Student-t kernel: the paper's equation 1."""

    def __init__(self, centres: Floats, alpha: float = 1.0) -> None:
        super().__init__()
        self.centres = ms.Parameter(ms.Tensor(centres.astype(np.float32)), "centres")  # [k, d]
        self.alpha = float(alpha)

    def construct(self, z: ms.Tensor) -> ms.Tensor:
        distances = _relu(squared_distances(z, self.centres))  # [rows, k]
        # q is (1 + distance / alpha) ^ (-(alpha + 1) / 2) over its row's sum, here through logs
        # so that a far row or a large alpha cannot underflow to 0 / 0.
        return _softmax(_log(1.0 + distances * (1 / self.alpha)) * (-(self.alpha + 1) / 2))


def squared_distances(a: ms.Tensor, b: ms.Tensor, plus: float = 0.0) -> ms.Tensor:
    """`plus` + |a_i - b_j|² for every pair, as [len(a), len(b)].

    It is the product [a, |a|²] [-2b, 1]ᵀ with the bias |b|² + plus, since broadcasting is slow on
    CPU. Nothing in it depends on len(a), so an exported graph takes any number of rows.
    """
    # A product, because ONNX Runtime's sum rounds a row differently at each place in memory.
    squares = _products(a * a, _ones((1, b.shape[1]), ms.float32))
    left = _beside((a, squares))
    right = _beside((b * -2.0, _ones((b.shape[0], 1), ms.float32)))
    return _add_bias(_products(left, right), _totals(b * b, 1) + plus)


def target_distribution(q: Floats, beta: float = 0.0) -> Floats:
    """Sharpen q over all training rows: the paper's equation 3, with `beta` added to each size."""
    weight = q**2 / np.maximum(q.sum(axis=0) + beta, 1e-12)
    return weight / weight.sum(axis=1, keepdims=True)
