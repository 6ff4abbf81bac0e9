"""The `update` stage: refit on the current table, and keep the segments' numbers and names."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from carclust.errors import InputError
from carclust.observer import Observer
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit, build_model
from carclust.pipeline.fitting.fit import blocks_of, checked_method, count_distinct, task_for
from carclust.pipeline.fitting.prepare import resampled
from carclust.pipeline.fitting.writer import model_writer
from carclust.pipeline.labelling.output import kept_columns
from carclust.pipeline.labelling.table import (
    PredictOptions,
    label_table,
    labels_output,
    refuse_clobbering,
)
from carclust.pipeline.model import Model, input_columns
from carclust.pipeline.options import ParsedOptions, overlaid
from carclust.pipeline.results import Segmentation, segmentation
from carclust.pipeline.storage import SavedModel, save
from carclust.pipeline.summary import RunLog, run_log
from carclust.settings import UPDATE_FIELDS, Compute, Limits, Reading, Writing
from carclust.tables.read.source import Source, open_table
from carclust.tables.table import Table


def update(
    table: Source,
    output: str | Path | None = None,
    *,
    model: str | Path = "saves",
    centres_only: bool = False,
    summary: str | Path | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> Segmentation:
    """Refit the published model on the whole current table, and label that into `output`."""
    given = ParsedOptions(options, Reading, Compute, Writing, Limits, training=UPDATE_FIELDS)
    job = PredictOptions.of(given)
    refuse_clobbering(model, [table], output, summary)
    with run_log("update", summary, observer) as log, ExitStack() as stack:
        stack.enter_context(model_writer(model, given.compute, log))
        stored = SavedModel.published(model)
        opened = stack.enter_context(
            open_table(table, job.reading, log, input_columns(stored.plan))
        )
        kept_columns(opened, job.writing.keep)
        labels = stack.enter_context(labels_output(output, job))

        with log.timing("check"):
            before = label_table(stored.model, opened, None, job, log)
        with log.timing("train"):
            data = replace(stored.data, network=stored.network)
            result = refit(stored.model, data, opened, given, centres_only, log)
        with log.timing("predict"):
            again, unlimited = RunLog(log), replace(job, limits=Limits())
            after = label_table(result.model, opened, labels, unlimited, again, fitted=True)

        before.counts.sizes = after.counts.sizes  # the summary gives the new model's
        changed = log.facts["changed"] = int((after.labels != before.labels).sum())
        save(Path(model), log, result.data, result.model, keep_names=True)
    return segmentation(result, after.counts.sizes, changed=changed)


def refit(
    model: Model,
    data: TrainingData,
    table: Table,
    given: ParsedOptions,
    centres_only: bool,
    log: Observer,
) -> Fit:
    """Continue from `model` with its scales frozen and, unless `centres_only`, new levels added."""
    settings = overlaid(msgspec.to_builtins(model.settings), given.training)
    method = checked_method(settings, given.training, given.compute)
    seed, fitted_rows = given.compute.seed, data.rows
    data = resampled(data, table, given.reading, seed, log, grow=not centres_only)
    if count_distinct(data.x, model.k) < model.k:
        raise InputError(
            f"{table.name} has fewer distinct rows than the model's {model.k} segments. `update` "
            "takes the whole current table; `predict` labels a few new rows."
        )
    if 2 * data.rows < fitted_rows:
        log.warn(
            f"{table.name} has {data.rows:,} rows, and the fitted table had {fitted_rows:,}. "
            "`update` takes the whole current table, not only its new rows."
        )
    if data.network:
        from carclust.methods.deep.pretraining import pad_inputs

        data = data.with_network(pad_inputs(data.network, data.x.shape[1]))
    blocks = blocks_of(data, table, given.reading)
    task = task_for(data, settings, given.compute, log, blocks)
    state = method.refit(task, model.state, centres_only)
    assignment = replace(model, state=state).assigner(given.compute)(data.x)
    result = build_model(
        data, model.settings, state, model.segments, assignment, model.names, model.evidence
    )
    for segment in result.profile.segments:
        if not segment.size:
            log.warn(f"Segment {segment.cluster} ({segment.name}) has no rows in {table.name}.")
    return result
