"""Building the autoencoder that an architecture describes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from carclust.nn.architecture import Architecture, Network
from carclust.nn.autoencoder import Autoencoder, Dense, set_weights
from carclust.nn.conv.networks import convolutional_autoencoder
from carclust.nn.runtime import ms


def new_autoencoder(architecture: Architecture, seed: int) -> Autoencoder:
    """Build an untrained autoencoder. Its weights come from NumPy, so both modes start alike."""
    autoencoder = _build(architecture)
    random = np.random.default_rng(seed)
    for _, cell in autoencoder.cells_and_names():
        if isinstance(cell, Dense):
            outputs, inputs = cell.weight.shape
            spread = np.sqrt((2 if cell.relu else 1) / inputs)  # He et al. 2015
            weight = random.normal(0, spread, (outputs, inputs)).astype(np.float32)
            cell.weight.set_data(ms.Tensor(weight))
    return autoencoder


def restored_autoencoder(network: Network) -> Autoencoder:
    """Build the autoencoder that `network` describes, with its weights."""
    autoencoder = _build(network.architecture)
    set_weights(autoencoder, network.weights)
    return autoencoder


def _build(architecture: Architecture) -> Autoencoder:
    if architecture.kind != "dense":
        return convolutional_autoencoder(architecture)
    widths = (architecture.inputs, *architecture.layers, architecture.code_size)
    return Autoencoder(_stack(widths), _stack(widths[::-1]))


def _stack(widths: Sequence[int]) -> list[Dense]:
    """ReLU layers, but a linear last one: behind a ReLU, code units die."""
    shapes = list(pairwise(widths))
    return [Dense(*shape, relu=i < len(shapes) - 1) for i, shape in enumerate(shapes)]
