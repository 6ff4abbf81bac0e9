"""The `split` and `merge` stages: correct the published model's segments."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from carclust.observer import Observer
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit
from carclust.pipeline.fitting.writer import model_writer
from carclust.pipeline.model import Model
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.results import Segmentation, segmentation
from carclust.pipeline.segments.editing import SegmentKey, merged, split_up
from carclust.pipeline.storage import SavedModel, save
from carclust.pipeline.summary import RunLog
from carclust.settings import Compute


def split(
    segment: SegmentKey,
    k: int = 2,
    *,
    model: str | Path = "saves",
    observer: Observer | None = None,
    **options: Any,
) -> Segmentation:
    """Divide a segment, given by number or name, into k. The largest part keeps the number."""
    compute = ParsedOptions(options, Compute).compute
    return _publish(model, compute, observer, lambda m, d: split_up(m, d, segment, k, compute))


def merge(
    *segments: SegmentKey,
    name: str | None = None,
    model: str | Path = "saves",
    observer: Observer | None = None,
    **options: Any,
) -> Segmentation:
    """Join segments, given by number or name, under the lowest of their numbers."""
    compute = ParsedOptions(options, Compute).compute
    return _publish(model, compute, observer, lambda m, d: merged(m, d, segments, name, compute))


def _publish(
    folder: str | Path,
    compute: Compute,
    observer: Observer | None,
    edited: Callable[[Model, TrainingData], Fit],
) -> Segmentation:
    log = RunLog(observer)
    with model_writer(folder, compute, log):
        stored = SavedModel.published(folder)
        result = edited(stored.model, replace(stored.data, network=stored.network))
        added = list(result.model.ids[stored.model.k :])
        command = "split" if added else "merge"
        save(Path(folder), log, result.data, result.model, keep_names=True, command=command)
    parts = result.model.segments.edits[-1].parts
    listed = f"{', '.join(map(str, parts[:-1]))} and {parts[-1]}"
    log.note(
        f"Split segment {parts[0]} into {listed}."
        if added
        else f"Merged segments {listed} into {parts[0]}."
    )
    return segmentation(result, added=added)
