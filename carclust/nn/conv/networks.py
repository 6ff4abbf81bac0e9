"""The two convolutional autoencoders. Both take and return one row of pixels an image."""

from itertools import pairwise

from carclust.nn.architecture import Architecture
from carclust.nn.autoencoder import Autoencoder
from carclust.nn.conv.layers import (
    ColumnDense,
    PooledConvolution,
    StridedConvolution,
    Transposed,
    halved,
    transposed_convolution,
    upsampled_convolution,
)
from carclust.nn.runtime import nn

DCNN_DENSE_LAYERS = 2


def convolutional_autoencoder(architecture: Architecture) -> Autoencoder:
    """Build DCEC (Guo et al. 2017) or the 17-layer network (Xie, Hou and Cao), without weights.

    DCEC has a convolution of stride 2 for each of `layers`, 5×5 but for a last one of 3×3. The
    other has a 3×3 convolution and a pooling for each but the last two, which are dense.
    """
    assert architecture.image_shape is not None
    layers, shape = architecture.layers, architecture.image_shape
    if architecture.kind == "dcec":
        kernels = [5] * (len(layers) - 1) + [3]
        shrinking, enlarging, ending = StridedConvolution, transposed_convolution, []
    else:
        kernels = [3] * (len(layers) - DCNN_DENSE_LAYERS)
        shrinking, enlarging, ending = PooledConvolution, upsampled_convolution, [nn.Sigmoid()]

    encoder, decoder, channels = [], [], 1
    for depth, (wider, kernel) in enumerate(zip(layers, kernels, strict=False)):
        encoder.append(shrinking(channels, wider, shape, kernel))
        decoder.append(enlarging(wider, channels, shape, kernel, relu=depth > 0))
        channels, shape = wider, halved(shape)
    widths = (channels * shape[0] * shape[1], *layers[len(kernels) :], architecture.code_size)
    for depth, (outer, inner) in enumerate(pairwise(widths), 2):
        encoder.append(ColumnDense(outer, inner, relu=depth < len(widths)))
        decoder.append(ColumnDense(inner, outer))
    return Autoencoder(
        [Transposed(), *encoder, Transposed()],
        [Transposed(), *decoder[::-1], *ending, Transposed()],
    )
