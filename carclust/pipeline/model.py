"""A model in memory: the material that it is fitted from, and the result."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from carclust.arrays import Bools, Floats
from carclust.features.encode.encoder import Encoder
from carclust.features.parse.rows import Parsed, placeable
from carclust.features.plan import Plan
from carclust.insight.drift.outliers import OutlierBounds
from carclust.insight.drift.reference import Reference
from carclust.methods.base import FittedParams
from carclust.methods.evidence import KEvidence
from carclust.nn.architecture import Network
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

    def with_network(self, network: Network | None) -> "TrainingData":
        """A copy that shares the features already computed."""
        copy = replace(self, network=network)
        vars(copy).update(placed=self.placed, x=self.x)
        return copy


@dataclass(frozen=True)
class Model:
    """Everything that labelling a row needs."""

    plan: Plan
    encoder: Encoder
    settings: Training
    state: FittedParams
    names: list[str]
    reach: OutlierBounds
    reference: Reference
    evidence: KEvidence | None = None  # when k was chosen

    @property
    def k(self) -> int:
        return self.state.k


def input_columns(plan: Plan) -> list[str]:
    """The fitted table's columns, in order."""
    return [column.name for column in plan.columns if column.source is None]
