"""The `run` stage: the whole product in one process."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from carclust.features.infer.messages import note_unused
from carclust.insight.profiles.sales import Sales
from carclust.observer import Observer
from carclust.pipeline.fitting.prepare import RecipeSources, write_cleaned
from carclust.pipeline.fitting.writer import model_writer
from carclust.pipeline.labelling.output import kept_columns
from carclust.pipeline.labelling.table import (
    PredictOptions,
    label_table,
    labels_output,
    refuse_clobbering,
)
from carclust.pipeline.options import FIT_GROUPS, ParsedOptions
from carclust.pipeline.results import Segmentation, segmentation
from carclust.pipeline.stages.staged import Place
from carclust.pipeline.summary import run_log
from carclust.settings import Training
from carclust.tables.formats import REPORT_FORMATS, TABLE_FORMATS, refuse_other_format
from carclust.tables.read.source import Source, open_table


def run(
    table: Source,
    output: Place | None = None,
    *,
    model: Place = "saves",
    recipe: Place | None = None,
    preset: str | None = None,
    examples: Source | None = None,
    cleaned: Place | None = None,
    report: Place | None = None,
    summary: Place | None = None,
    scores: bool = True,
    stability: bool = False,
    force: bool = False,
    resume: bool = False,
    scheduler: str | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> Segmentation:
    """Fit and publish a model, label the table into `output`, and score the segments."""
    given = ParsedOptions(options, *FIT_GROUPS, training=Training.__struct_fields__)
    sources = RecipeSources(recipe, preset, given, examples)
    job = PredictOptions(sources.reading, given.compute, given.writing, given.limits)
    refuse_clobbering(model, [table, recipe, examples], output, cleaned, report, summary)
    refuse_other_format(cleaned, TABLE_FORMATS)
    refuse_other_format(report, REPORT_FORMATS)
    with run_log("run", summary, observer) as log, ExitStack() as stack:
        opened = stack.enter_context(open_table(table, job.reading, log))
        kept_columns(opened, given.writing.keep)
        writer = stack.enter_context(model_writer(model, given.compute, log, force, resume))
        # Opened now, so that a bad path fails before the fit; it appears after the model does.
        labels = stack.enter_context(labels_output(output, job))

        fitter = writer.fitter(scheduler)
        data = fitter.prepare(opened, sources)
        note_unused(data.plan, log)
        replacing = writer.check_replacing(data)
        if cleaned is not None:
            write_cleaned(data, opened, job.reading, Path(cleaned))
        result = fitter.fit(data, opened, sources)

        sizes, evaluation = None, None
        if labels or report or summary or data.plan.volume or given.limits.max_bad is not None:
            sales = Sales(data.plan, result.model.k)
            with log.timing("predict"):
                sizes = label_table(
                    *(result.model, opened, labels, job, log),
                    fitted=True,
                    each=lambda batch: sales.add(batch.rows.parsed.values, batch.labels),
                ).counts.sizes
            result = replace(result, profile=result.profile.with_sales(sales))

        if scores or report or stability:
            from carclust.pipeline.stages.evaluate import evaluate_fit

            with log.timing("evaluate"):
                evaluation = evaluate_fit(
                    result,
                    given.compute,
                    log,
                    sizes=sizes,
                    stability=stability,
                    report=report,
                    scheduler=scheduler,
                )

        writer.publish(result, replacing, recipe)
    return segmentation(result, sizes, scores=evaluation)
