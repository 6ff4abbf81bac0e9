"""Passing any number of rows through a network in blocks of one shape."""

from collections.abc import Callable, Sequence

import numpy as np

from carclust.arrays import Floats
from carclust.nn.architecture import Architecture


def block_rows(architecture: Architecture) -> int:
    """How many rows to pass at once: enough to repay a call, and few enough to pad cheaply."""
    if architecture.kind != "dense":
        return 128
    return 4096 if max(architecture.inputs, *architecture.layers, 1) <= 256 else 512


def in_blocks(
    function: Callable[[Floats], Sequence[Floats]], x: Floats, block: int
) -> list[Floats]:
    """The outputs of `function` for all of `x`.

    Every block has the same shape, the last one padded with zeros. A row then meets the same
    arithmetic wherever it stands, so its result never depends on the other rows.
    """
    outputs: list[Floats] = []
    for start in range(0, max(len(x), 1), block):
        rows = np.ascontiguousarray(x[start : start + block], np.float32)
        count = len(rows)
        parts = function(rows if count == block else np.pad(rows, ((0, block - count), (0, 0))))
        outputs = outputs or [np.empty((len(x), *p.shape[1:]), p.dtype) for p in parts]
        for output, part in zip(outputs, parts, strict=True):
            output[start : start + count] = part[:count]
    return outputs
