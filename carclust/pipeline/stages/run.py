"""The `run` stage: the whole product in one process."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from carclust.observer import Observer
from carclust.pipeline.fitting.fit import blocks_of, require_distinct_rows
from carclust.pipeline.fitting.prepare import Instructions, prepare, write_cleaned
from carclust.pipeline.fitting.writer import workshop
from carclust.pipeline.labelling.output import kept_columns
from carclust.pipeline.labelling.table import Job, label_table, labels_output, refuse_clobbering
from carclust.pipeline.options import FIT_GROUPS, Given
from carclust.pipeline.results import Segmentation, segmentation
from carclust.pipeline.stages.staged import Place
from carclust.pipeline.summary import journal
from carclust.settings import Training
from carclust.tables.read.source import Source, open_table


def run(
    table: Source,
    output: Place | None = None,
    *,
    model: Place = "saves",
    recipe: Place | None = None,
    preset: str | None = None,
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
    given = Given(options, *FIT_GROUPS, training=Training.__struct_fields__)
    instructions = Instructions(recipe, preset, given)
    job = Job(instructions.reading, given.compute, given.writing, given.limits)
    refuse_clobbering(model, [table], output, cleaned, report, summary)
    with journal("run", summary, observer) as log, ExitStack() as stack:
        opened = stack.enter_context(open_table(table, job.reading, log))
        kept_columns(opened, given.writing.keep)
        shop = stack.enter_context(workshop(model, given.compute, log, force, resume))
        # Opened now, so that a bad path fails before the fit; it appears after the model does.
        labels = stack.enter_context(labels_output(output, job))

        with log.timing("preprocess"):
            resolved = instructions.resolved(opened.columns, log)
            material = prepare(opened, resolved, given.training, given.compute.seed, log)
            replacing = shop.check_replacing(material)
            require_distinct_rows(material)
        if cleaned is not None:
            write_cleaned(material, opened, job.reading, Path(cleaned))

        method = shop.method(material, instructions.asked)
        material = shop.pretrain(method, material)
        result = shop.train(material, blocks_of(material, opened, job.reading), scheduler)

        if labels or report or summary or given.limits.max_bad is not None:
            with log.timing("predict"):
                label_table(result.model, opened, labels, job, log, fitted=True)

        sizes, evaluation = log.tables[0].sizes if log.tables else None, None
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

        shop.publish(result, replacing)
        used = {name: value for name, value in material.settings.items() if method.reads(name)}
        shop.write_recipe(replace(resolved, training=used), material.plan, recipe)
    return segmentation(result, sizes, scores=evaluation)
