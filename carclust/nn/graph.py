"""An exported network, run by ONNX Runtime. Nothing here imports MindSpore."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from carclust.arrays import Floats
from carclust.nn.blocks import in_blocks
from carclust.onnx_session import onnx_session

INPUT = "features"
OUTPUTS = ("embedding", "membership")  # the second only where there is a ClusteringLayer


@dataclass(frozen=True, eq=False)
class Graph:
    """The bytes of an ONNX file, and the parameters that they were exported from."""

    content: bytes
    weights: Mapping[str, Any]
    centres: Floats
    stored: bool = False  # read from a folder, beside the checkpoint of the same parameters

    def holds(self, weights: Mapping[str, Any], centres: Floats) -> bool:
        """Whether this is still the graph of a model with these parameters."""
        return weights is self.weights and np.array_equal(centres, self.centres)

    def run(self, x: Floats, block: int) -> list[Floats]:
        """The graph's outputs for any number of rows. Threads may call this at the same time."""
        return in_blocks(lambda rows: self._session.run(None, {INPUT: rows}), x, block)

    @cached_property
    def _session(self) -> Any:
        return onnx_session(self.content)  # on one thread: the reader needs the other cores

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}
