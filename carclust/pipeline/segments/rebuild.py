"""Describing a model again, after an update or an edit has changed its segments."""

from collections.abc import Mapping
from dataclasses import replace

from carclust.arrays import Floats
from carclust.methods.base import Assignment
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit, apply_model, build_model
from carclust.pipeline.model import Model
from carclust.pipeline.segments.absence import with_carried
from carclust.pipeline.segments.numbering import SegmentMap
from carclust.settings import Compute


def assign_clusters(model: Model, x: Floats, compute: Compute) -> Assignment:
    """The rows' memberships of the method's own clusters, before any edit."""
    return replace(model, segments=SegmentMap.plain(model.state.k)).assigner(compute)(x)


def rebuilt(
    model: Model,
    data: TrainingData,
    clusters: Assignment,
    names: Mapping[int, str],
    compute: Compute,
) -> Fit:
    """Give the model names, bounds and a reference that suit its present state and segments.

    `clusters` assigns the rows of `data`, then the model's carried rows. A segment whose number
    is not in `names` is named afresh.
    """
    known = with_carried(data, model.carried)
    assignment = model.segments.apply(clusters, known.x)
    segments = model.segments.located(model.state, assignment)
    given = [names.get(number) for number in segments.ids]
    evidence = model.evidence if model.evidence and model.evidence.chosen == model.k else None
    fit = build_model(
        known, model.settings, model.state, segments, assignment, given, evidence, model.pins
    )
    if model.carried is None:
        return fit
    return apply_model(replace(fit.model, carried=model.carried), data, compute)
