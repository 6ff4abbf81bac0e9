"""Splitting and merging the segments of a model in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from carclust.arrays import Floats, Ints
from carclust.errors import InputError, UsageError, suggest
from carclust.features.layout import Layout
from carclust.features.parse.cells import pluralise
from carclust.methods.base import Assignment
from carclust.methods.geometry import kmeans_labels, single_threaded
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit
from carclust.pipeline.fitting.fit import count_distinct
from carclust.pipeline.model import Model
from carclust.pipeline.segments.absence import with_carried
from carclust.pipeline.segments.edits import Edit, Merge, Split
from carclust.pipeline.segments.rebuild import assign_clusters, rebuilt
from carclust.settings import Compute

SegmentKey = int | str  # a number or a name


def split_up(
    model: Model, data: TrainingData, segment: SegmentKey, k: int, compute: Compute
) -> Fit:
    """Divide a segment into k. The largest part keeps its number, and a name that the user gave."""
    if not isinstance(k, int | np.integer) or k < 2:
        raise UsageError(f"-k is the number of parts, which must be 2 or more, not {k!r}.")
    number, x = number_of(model, segment), with_carried(data, model.carried).x
    clusters = assign_clusters(model, x, compute)
    inside = model.segments.apply(clusters, x).labels == model.ids.index(number)
    rows = x[inside]
    if (found := count_distinct(rows, k)) < k:
        raise InputError(
            f"Segment {number} has {pluralise(found, 'distinct row')}, too few for {k} parts."
            + f" Use -k {found} or less." * (found > 1)
        )
    labels = _partition(rows, clusters.embedding[inside], data.encoder.layout, k, compute.seed)
    edit = Split.fitted((number, *model.segments.unused(k - 1)), rows, labels).largest_first(rows)
    if (found := len(np.unique(edit.assign(rows).labels))) < k:
        raise InputError(
            f"The rows of segment {number} are too alike for {k} parts."
            + f" Use -k {found} or less." * (found > 1)
        )
    return _edited(model, data, clusters, edit, _given_name(model, [number]), compute)


def merged(
    model: Model,
    data: TrainingData,
    segments: Sequence[SegmentKey],
    name: str | None,
    compute: Compute,
) -> Fit:
    """Join segments under the lowest number, and under `name` or else one that the user gave."""
    numbers = sorted({number_of(model, segment) for segment in segments})
    if len(numbers) < 2:
        raise UsageError("Give two or more different segments to merge.")
    if len(numbers) == model.k:
        raise InputError(f"Merging all {model.k} segments would leave one, and a model needs two.")
    name = _given_name(model, numbers) if name is None else _free_name(model, name, numbers)
    clusters = assign_clusters(model, with_carried(data, model.carried).x, compute)
    return _edited(model, data, clusters, Merge(tuple(numbers)), name, compute)


def number_of(model: Model, segment: SegmentKey) -> int:
    """The segment with this number, or else with this name, whatever its case or padding."""
    text, names = str(segment).strip(), _names(model)
    for matches in (
        [number for number in names if str(number) == text],
        [number for number, name in names.items() if name == text],
        [number for number, name in names.items() if _folded(name) == _folded(text)],
    ):
        if len(matches) == 1:
            return matches[0]
    for edit in model.segments.edits:
        if isinstance(edit, Merge) and text in map(str, edit.parts[1:]):
            raise InputError(f"Segment {text} was merged into segment {edit.parts[0]}.")
    listed = "; ".join(f"{number} ({name})" for number, name in names.items())
    hint = "" if text.isdigit() else suggest(text, model.names)
    raise InputError(f"The model has no segment {text!r}.{hint} It has {listed}.")


def _partition(x: Floats, embedding: Floats, layout: Layout, k: int, seed: int) -> Ints:
    """Segment one segment's rows as a fit would segment a table of them."""
    from carclust.methods.consensus.ensemble import consensus_partition

    if layout.image_shape is None:
        return consensus_partition(x, layout, k, seed)
    with single_threaded():
        return kmeans_labels(embedding, k, seed)


def _edited(
    model: Model,
    data: TrainingData,
    clusters: Assignment,
    edit: Edit,
    name: str | None,
    compute: Compute,
) -> Fit:
    """The model with one more edit. `name` is for its first part."""
    names = {number: kept for number, kept in _names(model).items() if number not in edit.parts}
    segments = model.segments.with_edit(edit)
    if name is not None:
        names[edit.parts[0]] = name
        segments = replace(segments, generated=tuple(n for n in segments.generated if n != name))
    fit = rebuilt(replace(model, segments=segments, evidence=None), data, clusters, names, compute)
    # Which cells are wild must not change, or a row of another segment could move.
    limits = model.reference.screen(model.plan).limits
    reference = msgspec.structs.replace(fit.model.reference, limits=limits)
    return replace(fit, model=replace(fit.model, reference=reference))


def _given_name(model: Model, numbers: Sequence[int]) -> str | None:
    """The first of these segments' names that is the user's. A generated one would mislead."""
    names = (_names(model)[number] for number in numbers)
    return next((name for name in names if name not in model.segments.generated), None)


def _free_name(model: Model, name: str, numbers: Sequence[int]) -> str:
    if not name.strip():
        raise UsageError("--name is blank. Give a name, or leave it out.")
    for number, taken in _names(model).items():
        if number not in numbers and _folded(taken) == _folded(name):
            raise InputError(f"Segment {number} is already called {taken!r}. Use another --name.")
    return name.strip()


def _names(model: Model) -> Mapping[int, str]:
    return dict(zip(model.ids, model.names, strict=True))


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
