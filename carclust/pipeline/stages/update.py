"""The `update` stage: refit on the current table, and keep the segments' numbers and names."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from carclust.observer import Observer
from carclust.pipeline.examples.gathering import with_known
from carclust.pipeline.examples.teaching import refuse_unteachable
from carclust.pipeline.fitting.writer import model_writer
from carclust.pipeline.labelling.admission import admit
from carclust.pipeline.labelling.output import kept_columns
from carclust.pipeline.labelling.table import (
    PredictOptions,
    label_table,
    labels_output,
    refuse_clobbering,
)
from carclust.pipeline.model import input_columns
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.results import Segmentation, segmentation
from carclust.pipeline.segments.refit import Refitter, announce, answers_for
from carclust.pipeline.storage import SavedModel, save
from carclust.pipeline.summary import RunLog, run_log
from carclust.settings import UPDATE_FIELDS, Compute, Limits, Reading, Writing
from carclust.tables.read.source import Source, open_table


def update(
    table: Source,
    output: str | Path | None = None,
    *,
    model: str | Path = "saves",
    examples: Source | None = None,
    known: str | None = None,
    centres_only: bool = False,
    fixed_k: bool = False,
    summary: str | Path | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> Segmentation:
    """Refit the published model on the whole current table, and label that into `output`."""
    given = ParsedOptions(options, Reading, Compute, Writing, Limits, training=UPDATE_FIELDS)
    job = PredictOptions.of(given)
    refuse_clobbering(model, [table, examples], output, summary)
    with run_log("update", summary, observer) as log, ExitStack() as stack:
        stack.enter_context(model_writer(model, given.compute, log))
        stored = SavedModel.published(model)
        answers = answers_for(stored.model, examples, log)
        if known:
            refuse_unteachable(stored.model.settings)
        opened = stack.enter_context(
            open_table(table, job.reading, log, input_columns(stored.plan))
        )
        kept_columns(opened, job.writing.keep)
        data = with_known(stored.data, known, opened)
        labels = stack.enter_context(labels_output(output, job))

        with log.timing("check"):
            before = admit(stored.model, stored.data, opened, job, log)
        with log.timing("train"):
            data = replace(data, network=stored.network)
            refitter = Refitter(job, log, given.training, centres_only, fixed_k, answers)
            result = refitter.refit(stored.model, data, opened, before)
        with log.timing("predict"):
            again, unlimited = RunLog(log), replace(job, limits=Limits())
            after = label_table(result.model, opened, labels, unlimited, again, fitted=True)

        before.counts.sizes = after.counts.sizes  # the summary gives the new model's
        changed = log.facts["changed"] = int((after.labels != before.labels).sum())
        added = log.facts["added"] = list(result.model.ids[stored.model.k :])
        save(Path(model), log, result.data, result.model, keep_names=True)
        announce(stored.model, result, after.counts.sizes, log)
    return segmentation(result, after.counts.sizes, changed=changed, added=added)
