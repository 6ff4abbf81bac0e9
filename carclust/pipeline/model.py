"""A fitted model in memory."""

from dataclasses import dataclass

from carclust.arrays import Floats
from carclust.features.encode.encoder import Encoder
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan
from carclust.insight.drift.outliers import OutlierBounds
from carclust.insight.drift.reference import Reference
from carclust.methods.base import Assigner, FittedParams
from carclust.methods.deep.assign import graph_assigner
from carclust.methods.evidence import KEvidence
from carclust.methods.registry import method_named
from carclust.pipeline.examples.pins import Pins
from carclust.pipeline.segments.numbering import SegmentMap
from carclust.settings import Compute, Training


@dataclass(frozen=True)
class Model:
    """Everything that labelling a row needs."""

    plan: Plan
    encoder: Encoder
    settings: Training
    state: FittedParams
    segments: SegmentMap
    names: list[str]
    reach: OutlierBounds
    reference: Reference
    evidence: KEvidence | None = None  # when k was chosen
    carried: Parsed | None = None  # earlier rows of the segments that the last table lacked
    pins: Pins | None = None  # in a model that has examples

    @property
    def k(self) -> int:
        return len(self.segments.ids)

    @property
    def ids(self) -> tuple[int, ...]:
        """The number that users know each segment by. Labels are positions in this."""
        return self.segments.ids

    @property
    def centres(self) -> Floats:
        return self.segments.centres(self.state)

    def assigner(self, compute: Compute) -> Assigner:
        """The function that assigns rows of features to the segments."""
        assign = graph_assigner(self.state, compute)
        assign = assign or method_named(self.settings.method).assigner(self.state, compute)
        pins = self.pins
        return lambda x: self.segments.apply(pins.apply(assign(x), x) if pins else assign(x), x)


def input_columns(plan: Plan) -> list[str]:
    """The fitted table's columns, in order."""
    return [column.name for column in plan.columns if column.source is None]
