"""The rows that a model is fitted from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from carclust.arrays import Bools, Floats
from carclust.features.encode.encoder import Encoder
from carclust.features.parse.rows import Parsed, placeable
from carclust.features.plan import Plan
from carclust.features.recipe.schema import Recipe
from carclust.nn.architecture import Network
from carclust.pipeline.provenance import Provenance
from carclust.settings import Scaling, Training, validated


@dataclass(frozen=True)
class TrainingData:
    """What `preprocess` and `pretrain` hand to `train`."""

    plan: Plan
    scaling: Scaling
    encoder: Encoder
    sample: Parsed
    table: str  # the table's name, without its folder
    rows: int  # of the whole table
    settings: dict[str, Any] = field(default_factory=dict)  # the training settings given so far
    network: Network | None = None  # pretrained
    forced: bool = False  # may replace a model of other columns
    recipe: Recipe | None = None  # as resolved for the table; the folder keeps it only as text
    provenance: Provenance = field(default_factory=Provenance)
    examples: Parsed | None = None  # rows whose `label` is the user's name for their segment
    example_place: Callable[[int], str | None] | None = None  # its line, while the table is open

    @property
    def training(self) -> Training:
        return validated(Training, self.settings)

    @cached_property
    def placed(self) -> Bools:
        """The sample's rows that have enough data to shape the segments."""
        return placeable(self.plan, self.sample.values)

    @cached_property
    def x(self) -> Floats:
        """The features of the placed rows."""
        x = self.encoder.transform(self.sample.values)
        return x if self.placed.all() else np.ascontiguousarray(x[self.placed])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"example_place": None}

    def with_network(self, network: Network | None) -> "TrainingData":
        """A copy that shares the features already computed."""
        copy = replace(self, network=network)
        vars(copy).update(placed=self.placed, x=self.x)
        return copy
