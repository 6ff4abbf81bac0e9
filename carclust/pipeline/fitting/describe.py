"""From fitted parameters to a model: its segments' names, and what later tables are held to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from carclust.arrays import Bools, Floats, Ints
from carclust.insight.drift.outliers import fit_outlier_bounds
from carclust.insight.drift.reference import describe_reference
from carclust.insight.profiles.segments import Profile, profile_segments
from carclust.methods.base import Assignment, FittedParams
from carclust.methods.deep.assign import with_graph
from carclust.methods.evidence import KEvidence
from carclust.pipeline.examples.pins import Pins
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.model import Model
from carclust.pipeline.segments.numbering import SegmentMap
from carclust.settings import Compute, Training

if TYPE_CHECKING:
    from carclust.pipeline.examples.review import Review


@dataclass(frozen=True)
class Fit:
    """A model, with what it makes of a sample of rows."""

    data: TrainingData
    model: Model
    assignment: Assignment  # of `data.x`, to the segments
    profile: Profile
    review: "Review | None" = None  # of the examples that this fit learnt from

    @property
    def labels(self) -> Ints:
        """A position in the model's `ids` for each row of the sample; -1 if it is unplaced."""
        return fill_unplaced(self.assignment.labels, self.data.placed, -1)


def build_model(
    data: TrainingData,
    settings: Training,
    state: FittedParams,
    segments: SegmentMap,
    assignment: Assignment,
    names: Sequence[str | None] | None = None,
    evidence: KEvidence | None = None,
    pins: Pins | None = None,
) -> Fit:
    """Complete a model whose `assignment` of the training rows to its segments is known."""
    plan, sample, k = data.plan, data.sample, len(segments.ids)
    profile = _profile(data, assignment, segments.centres(state), segments.ids, names)
    called = [segment.name for segment in profile.segments]
    model = Model(
        plan,
        data.encoder,
        settings,
        with_graph(state),
        segments.named(names or [None] * k, called),
        called,
        fit_outlier_bounds(plan, sample.values[data.placed], data.x, assignment.labels, k),
        describe_reference(plan, sample, fill_unplaced(assignment.labels, data.placed, -1)),
        evidence,
        pins=pins,
    )
    return Fit(data, model, assignment, profile)


def apply_model(model: Model, data: TrainingData, compute: Compute) -> Fit:
    """Assign a sample with a finished model, and describe its segments there."""
    assignment = model.assigner(compute)(data.x)
    profile = _profile(data, assignment, model.centres, model.ids, model.names)
    return Fit(data, model, assignment, profile)


def fill_unplaced(values: NDArray[Any], placed: Bools, filler: float) -> NDArray[Any]:
    """One value for every row, from one for every placed row."""
    everyone = np.full(len(placed), filler, values.dtype)
    everyone[placed] = values
    return everyone


def _profile(
    data: TrainingData,
    assignment: Assignment,
    centres: Floats,
    ids: tuple[int, ...],
    names: Sequence[str | None] | None,
) -> Profile:
    labels = assignment.labels
    distances = np.linalg.norm(assignment.embedding - centres[labels], axis=1)
    return profile_segments(
        data.plan,
        data.sample,
        fill_unplaced(labels, data.placed, -1),
        fill_unplaced(distances, data.placed, np.inf),
        ids,
        names,
    )
