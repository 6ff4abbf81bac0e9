"""A network's description, which needs no MindSpore to be read, stored or compared."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

from carclust.arrays import Arrays

History = dict[str, list[tuple[int, float]]]  # a curve's name to its (step, loss) points


class Architecture(msgspec.Struct, frozen=True, kw_only=True):
    """Everything needed to rebuild an autoencoder around its weights."""

    kind: Literal["dense", "dcec", "dcnn"]
    inputs: int
    layers: tuple[int, ...]  # hidden widths, or channels
    code_size: int
    image_shape: tuple[int, int] | None = None

    def with_inputs(self, inputs: int) -> "Architecture":
        return msgspec.structs.replace(self, inputs=inputs)

    @property
    def is_large(self) -> bool:
        """Whether its matrices are big enough to be worth sharing between threads."""
        return self.kind != "dense" or max(self.layers, default=0) >= 1000


@dataclass(frozen=True)
class Network:
    """An autoencoder at rest: what a checkpoint holds."""

    architecture: Architecture
    weights: Arrays
    history: History = field(default_factory=dict)
