"""Running a trained Cell over any number of rows."""

import numpy as np

from carclust.arrays import Floats
from carclust.nn.architecture import Architecture, Network
from carclust.nn.build import restored_autoencoder
from carclust.nn.runtime import ms, nn, session
from carclust.settings import Compute


def block_rows(architecture: Architecture) -> int:
    """How many rows to pass at once: enough to repay a call, and few enough to pad cheaply."""
    if architecture.kind != "dense":
        return 128
    return 4096 if max(architecture.inputs, *architecture.layers, 1) <= 256 else 512


def apply(cell: nn.Cell, x: Floats, block: int) -> Floats:
    """Return `cell(x)`, computed eagerly: a graph would take longer to compile than it saves.

    Every block has the same shape, the last one padded with zeros. A row then meets the same
    arithmetic wherever it stands, so its result never depends on the other rows.
    """
    outputs = []
    for start in range(0, max(len(x), 1), block):
        rows = np.ascontiguousarray(x[start : start + block], np.float32)
        count = len(rows)
        if count < block:
            rows = np.pad(rows, ((0, block - count), (0, 0)))
        outputs.append(cell(ms.Tensor.from_numpy(rows)).asnumpy()[:count].copy())
    return np.concatenate(outputs)


def codes(network: Network, x: Floats, compute: Compute) -> Floats:
    """Embed rows with a network at rest."""
    with session(compute):
        return apply(restored_autoencoder(network).encoder, x, block_rows(network.architecture))
