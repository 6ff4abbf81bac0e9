"""Convolutions as one matrix product between copies of whole rows.

MindSpore's own convolution is many times slower on CPU. Here a batch of images is a matrix of
[channels * height * width, batch]. With the batch last, cutting patches copies contiguous rows, its
gradient adds them, and no layer transposes anything: those are the kernels that are fast.
"""

import numpy as np

from carclust.arrays import Ints
from carclust.nn.autoencoder import Dense
from carclust.nn.runtime import ms, nn, ops

Shape = tuple[int, int]
OUTSIDE = -1


def halved(shape: Shape) -> Shape:
    """The size after a stride of 2. It rounds up, so no image is too small."""
    return (shape[0] + 1) // 2, (shape[1] + 1) // 2


def windows(shape: Shape, kernel: int) -> Ints:
    """[kernel², height, width]: the pixel under each tap of a centred kernel, or OUTSIDE."""
    pixels = np.arange(shape[0] * shape[1]).reshape(shape)
    padded = np.pad(pixels, kernel // 2, constant_values=OUTSIDE)
    return np.lib.stride_tricks.sliding_window_view(padded, shape).reshape(-1, *shape)


class Transposed(nn.Cell):
    """Turns one row an image into one column an image, and back."""

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return ops.transpose(x, (1, 0))


class ColumnDense(Dense):
    """A dense layer on columns, and the base of the convolutions, which replace `weighted`."""

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        batch = x.shape[1]
        y = self.add_bias(self.weighted(x).reshape(1, self.bias.shape[0], -1), self.bias)
        return (self.activate(y) if self.relu else y).reshape(-1, batch)

    def weighted(self, x: ms.Tensor) -> ms.Tensor:
        return self.times(self.weight, x)

    def times(self, weight: ms.Tensor, x: ms.Tensor) -> ms.Tensor:
        if self.half_precision:
            y = ops.MatMul()(ops.cast(weight, ms.float16), ops.cast(x, ms.float16))
            return ops.cast(y, ms.float32)
        return ops.MatMul()(weight, x)


class StridedConvolution(ColumnDense):
    """A zero-padded convolution of stride 2. Its weight is [outputs, inputs * kernel²]."""

    def __init__(self, inputs: int, outputs: int, shape: Shape, kernel: int) -> None:
        super().__init__(inputs * kernel**2, outputs)
        self.rows = _patch_rows(windows(shape, kernel)[:, ::2, ::2], inputs, shape)

    def weighted(self, x: ms.Tensor) -> ms.Tensor:
        patches = ops.gather(_above_zeros(x), self.rows, 0)
        return self.times(self.weight, patches.reshape(self.weight.shape[1], -1))


class PooledConvolution(ColumnDense):
    """A zero-padded convolution, then 2×2 max-pooling.

    Each corner of the pooling window has its own product, and the bias and the ReLU come after the
    maximum, which changes no value and leaves them a quarter of the work.
    """

    def __init__(self, inputs: int, outputs: int, shape: Shape, kernel: int) -> None:
        super().__init__(inputs * kernel**2, outputs)
        odd = ((0, 0), (0, shape[0] % 2), (0, shape[1] % 2))
        taps = np.pad(windows(shape, kernel), odd, mode="edge")  # a lone last line counts twice
        self.corners = tuple(
            _patch_rows(taps[:, down::2, across::2], inputs, shape)
            for down, across in np.ndindex(2, 2)
        )

    def weighted(self, x: ms.Tensor) -> ms.Tensor:
        x = _above_zeros(x)
        upper = _larger(self.at(x, self.corners[0]), self.at(x, self.corners[1]))
        return _larger(upper, _larger(self.at(x, self.corners[2]), self.at(x, self.corners[3])))

    def at(self, x: ms.Tensor, rows: ms.Tensor) -> ms.Tensor:
        return self.times(self.weight, ops.gather(x, rows, 0).reshape(self.weight.shape[1], -1))


class Enlarging(ColumnDense):
    """Doubles an image to `shape`: multiplies at the small size, then adds each product in place.

    The weight is [outputs, kernel² * inputs]. `links` is [2, count]: a product, numbered by tap and
    small pixel, and a large pixel that it is added to.
    """

    def __init__(
        self, inputs: int, outputs: int, shape: Shape, kernel: int, relu: bool, links: Ints
    ) -> None:
        super().__init__(kernel**2 * inputs, outputs, relu)
        channels = np.arange(outputs)[:, None]
        products, pixels = kernel**2 * np.prod(halved(shape)), np.prod(shape)
        self.inputs = inputs
        self.spread = _RowSums(
            _indices(channels * products + links[0]),
            _indices(channels * pixels + links[1]),
            int(outputs * pixels),
        )

    def weighted(self, x: ms.Tensor) -> ms.Tensor:
        products = self.times(self.weight.reshape(-1, self.inputs), x.reshape(self.inputs, -1))
        return self.spread(products.reshape(-1, x.shape[1]))


class _RowSums(nn.Cell):
    """Adds each row `sources[i]` to row `targets[i]` of a matrix of `rows` rows."""

    def __init__(self, sources: ms.Tensor, targets: ms.Tensor, rows: int) -> None:
        super().__init__()
        self.sources, self.targets, self.rows = sources, targets, rows

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return ops.unsorted_segment_sum(ops.gather(x, self.sources, 0), self.targets, self.rows)

    def bprop(self, x: ms.Tensor, _: ms.Tensor, slope: ms.Tensor) -> tuple[ms.Tensor]:
        """The same, backwards. MindSpore's own gradient masks every term, at twice the cost."""
        terms = ops.gather(slope, self.targets, 0)
        return (ops.unsorted_segment_sum(terms, self.sources, x.shape[0]),)


def transposed_convolution(
    inputs: int, outputs: int, shape: Shape, kernel: int, relu: bool
) -> Enlarging:
    """The mirror of a StridedConvolution on `shape`."""
    targets = windows(shape, kernel)[:, ::2, ::2].ravel()
    inside = np.flatnonzero(targets != OUTSIDE)
    return Enlarging(inputs, outputs, shape, kernel, relu, np.stack([inside, targets[inside]]))


def upsampled_convolution(
    inputs: int, outputs: int, shape: Shape, kernel: int, relu: bool
) -> Enlarging:
    """Nearest-neighbour up-sampling to `shape`, then a zero-padded convolution."""
    height, width = halved(shape)
    pixels = windows(shape, kernel).reshape(kernel**2, -1)
    targets, taps = np.nonzero(pixels.T != OUTSIDE)
    down, across = np.divmod(pixels[taps, targets], shape[1])
    sources = (taps * height + down // 2) * width + across // 2
    return Enlarging(inputs, outputs, shape, kernel, relu, np.stack([sources, targets]))


def _patch_rows(taps: Ints, channels: int, shape: Shape) -> ms.Tensor:
    """The rows of `_above_zeros(x)` that make the patches, by channel, tap and output pixel."""
    pixels, taps = shape[0] * shape[1], taps.ravel()
    rows = np.arange(channels)[:, None] * pixels + taps
    return _indices(np.where(taps == OUTSIDE, channels * pixels, rows))


def _indices(rows: Ints) -> ms.Tensor:
    return ms.Tensor(rows.ravel().astype(np.int32))


def _above_zeros(x: ms.Tensor) -> ms.Tensor:
    """Append the row that padding is read from."""
    return ops.concat((x, ops.zeros((1, x.shape[1]), ms.float32)), 0)


def _larger(a: ms.Tensor, b: ms.Tensor) -> ms.Tensor:
    """The maximum, through operators whose gradients are faster than that of `ops.maximum`."""
    return a + ops.relu(b - a)
