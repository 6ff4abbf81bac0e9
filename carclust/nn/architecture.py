"""A network's description, which needs no MindSpore to be read, stored or compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from numpy.typing import NDArray

if TYPE_CHECKING:
    from carclust.nn.graph import Graph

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
    weights: Mapping[str, NDArray[Any]]
    history: History = field(default_factory=dict)
    graph: "Graph | None" = None  # of a finished model
