"""The autoencoder as a Cell, and its weights as plain arrays."""

from collections.abc import Mapping, Sequence

import numpy as np

from carclust.arrays import Arrays, Floats
from carclust.nn.runtime import ms, nn, ops


class Autoencoder(nn.Cell):
    """An encoder and its mirror. Both take and return float32 matrices of one row a product."""

    def __init__(self, encoder: Sequence[nn.Cell], decoder: Sequence[nn.Cell]) -> None:
        super().__init__()
        self.encoder = nn.SequentialCell(list(encoder))
        self.decoder = nn.SequentialCell(list(decoder))

    def construct(self, x: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
        code = self.encoder(x)  # [rows, code_size]
        return code, self.decoder(code)  # [rows, inputs]


class Dense(nn.Cell):
    """A fully connected layer that can multiply in float16 while its weights stay float32."""

    def __init__(self, inputs: int, outputs: int, relu: bool = True) -> None:
        super().__init__()
        self.weight = ms.Parameter(ms.Tensor(np.zeros((outputs, inputs), np.float32)), "weight")
        self.bias = ms.Parameter(ms.Tensor(np.zeros(outputs, np.float32)), "bias")
        self.relu = relu
        self.half_precision = False
        self.product = ops.MatMul(transpose_b=True)
        self.add_bias = ops.BiasAdd()
        self.activate = ops.ReLU()

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        if self.half_precision:
            y = self.product(ops.cast(x, ms.float16), ops.cast(self.weight, ms.float16))
            y = ops.cast(y, ms.float32)
        else:
            y = self.product(x, self.weight)
        y = self.add_bias(y, self.bias)
        return self.activate(y) if self.relu else y


def weights_of(cell: nn.Cell) -> Arrays:
    """Copy the weights, named by their place in `cell`: wrapping a Cell changes their own names."""
    return {name: p.asnumpy().copy() for name, p in cell.parameters_and_names()}


def set_weights(cell: nn.Cell, weights: Mapping[str, Floats]) -> None:
    """Set every weight of `cell`. Unlike `load_param_into_net`, fail if one is missing."""
    for name, parameter in cell.parameters_and_names():
        parameter.set_data(ms.Tensor(weights[name]))
