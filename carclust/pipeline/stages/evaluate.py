"""The `evaluate` stage: scores beside k-means, segment profiles, stability and the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from carclust.access import no_wider_than
from carclust.arrays import Floats, Ints
from carclust.errors import InputError, suggest
from carclust.features.parse.headers import Headers
from carclust.features.parse.reader import RowReader
from carclust.features.plan import Column, Plan
from carclust.insight.evaluation import Evaluation
from carclust.insight.report.data import ReportData
from carclust.insight.scores import score_partition
from carclust.insight.stats import affordable_rows
from carclust.methods.geometry import cluster_means, kmeans_labels, sample_rows, single_threaded
from carclust.nn.architecture import History
from carclust.observer import Observer
from carclust.pipeline.fields import Field
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import Fit, apply_model, fill_unplaced
from carclust.pipeline.fitting.stability import measure_stability
from carclust.pipeline.labelling.batches import RowSource
from carclust.pipeline.labelling.table import PredictOptions, label_table, refuse_clobbering
from carclust.pipeline.model import input_columns
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import RunLog
from carclust.settings import Compute, Limits, Reading
from carclust.tables.formats import REPORT_FORMATS, refuse_other_format
from carclust.tables.read.source import Source, access_of, open_table
from carclust.tables.sampling import sample_table

SCORED_ROWS = 100_000
_RESTART_ROWS = 5000  # k-means' restarts use these, and its best start then moves on every row


def evaluate(
    table: Source | None = None,
    *,
    model: str | Path = "saves",
    label: str | None = None,
    stability: bool = False,
    report: str | Path | None = None,
    scheduler: str | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> Evaluation:
    """Score and describe the published model's segments on a table, or on its stored sample."""
    given, log = ParsedOptions(options, Reading, Compute), RunLog(observer)
    refuse_clobbering(model, [table], report)
    refuse_other_format(report, REPORT_FORMATS)
    stored = SavedModel.published(model)
    sizes = None
    if table is None:
        data, label = _stored_rows(stored.data, label)
    else:
        data, label, sizes = _table_rows(stored, table, label, given, log)
    if label in {name for column in stored.plan.features for name in (column.name, column.origin)}:
        log.warn(
            f"The model was fitted on {label!r}, so the scores against it flatter the model. "
            "For a fair score, give the same --label to the fit."
        )
    scoring = _Scoring(apply_model(stored.model, data, given.compute), given.compute, log)
    evaluation = scoring.evaluation(sizes, label, stability, scheduler)
    if report is not None:
        with no_wider_than(stored.bundle.access & access_of(table)):
            scoring.report(evaluation, stored.history["pretrain"], Path(report))
    return evaluation


def evaluate_fit(
    fit: Fit,
    compute: Compute,
    observer: Observer,
    *,
    sizes: Sequence[int] | None = None,
    stability: bool = False,
    report: str | Path | None = None,
    scheduler: str | None = None,
) -> Evaluation:
    """Evaluate a fit in memory. `sizes` are those of the whole table, if it has been labelled."""
    scoring = _Scoring(fit, compute, observer)
    evaluation = scoring.evaluation(sizes, fit.model.plan.label, stability, scheduler)
    if report is not None:
        network = fit.data.network
        scoring.report(evaluation, network.history if network else {}, Path(report))
    return evaluation


def _stored_rows(data: TrainingData, label: str | None) -> tuple[TrainingData, str | None]:
    """The stored sample, with the classes of `label`, and that column's own spelling."""
    sample, fitted = data.sample, data.plan.label
    known = [*sample.values.columns, *filter(None, [fitted])]
    name = Headers(known).find(label) if label is not None else fitted
    if label is not None and name is None:
        every = [column.name for column in data.plan.columns]
        if Headers(every).find(label):
            raise InputError(f"The model's sample does not keep {label!r}. Name the table too.")
        raise InputError(f"The model has no column {label!r}.{suggest(label, every)}")
    if name != fitted:
        sample = replace(sample, label=sample.values[name].astype("str"))
    return replace(data, sample=sample), name


def _table_rows(
    stored: SavedModel, table: Source, label: str | None, given: ParsedOptions, log: RunLog
) -> tuple[TrainingData, str | None, list[int]]:
    """A sample of the table with the classes of `label`, and the segments' sizes in all of it."""
    plan = stored.plan
    with open_table(table, given.reading, log, input_columns(plan)) as opened:
        field = None if label is None else Field.named(label, plan, opened)
        source = RowSource(plan, stored.encoder, opened, given.reading)
        job = replace(PredictOptions.of(given), limits=Limits(allow_drift=True))
        sizes = label_table(stored.model, opened, None, job, log).counts.sizes
        if not sum(sizes):
            raise InputError(f"{opened.name} has no row with enough data to be placed and scored.")
        sample = sample_table(opened, SCORED_ROWS, given.compute.seed, log, opened.columns)
    parsed = source.reader.parse(sample.cells)
    if field and field.column:
        parsed = replace(parsed, label=parsed.values[field.name].astype("str"))
    elif field and field.name != plan.label:
        alone = Plan(columns=(Column(name=field.name, role="label", reason="--label"),))
        reader = RowReader(alone, opened.columns, opened.name, given.reading)
        parsed = replace(parsed, label=reader.parse(sample.cells).label)
    data = replace(stored.data, sample=parsed, table=Path(opened.name).name, rows=sample.rows)
    return data, field.name if field else plan.label, sizes


class _Scoring:
    """A sample of rows, and what the model makes of them."""

    def __init__(self, fit: Fit, compute: Compute, observer: Observer) -> None:
        self._data, self._model, self._profile = fit.data, fit.model, fit.profile
        self._assignment, self._labels = fit.assignment, fit.labels
        self._compute, self._observer = compute, observer

    def evaluation(
        self,
        sizes: Sequence[int] | None,
        label: str | None,
        stability: bool,
        scheduler: str | None,
    ) -> Evaluation:
        data, model, seed = self._data, self._model, self._compute.seed
        profile = self._profile
        rows = data.rows if sizes else len(self._labels)
        segments = profile.sized(sizes)
        sizes = [segment.size for segment in segments]
        known = data.sample.label
        classes = None if known is None else pd.factorize(known)[0]
        embedding, x = self._assignment.embedding, data.x
        with single_threaded():
            rival = fill_unplaced(_kmeans_baseline(x, model.k, seed), data.placed, -1)
            ours = score_partition(x, embedding, self._labels, classes, seed, self._observer.warn)
            theirs = score_partition(x, x, rival, classes, seed, self._explain_baseline)
        agreement = None
        if stability:
            agreement = measure_stability(
                model, x, self._assignment.labels, self._compute, self._observer, scheduler
            )
        return Evaluation(
            **msgspec.structs.asdict(ours),
            rows=rows,
            table_rows=data.rows,
            unplaced=rows - sum(sizes),
            scored_rows=len(self._labels),
            method=model.settings.method,
            k=model.k,
            sizes=sizes,
            label=None if classes is None else label,
            baseline=theirs,
            segments=segments,
            explained=profile.explained,
            main_columns=profile.main_columns,
            stability=agreement,
        )

    def report(self, evaluation: Evaluation, pretraining: History, path: Path) -> None:
        from carclust.insight.report.page import write_report

        data, model = self._data, self._model
        history = pretraining | model.state.history
        report_data = ReportData(
            *(data.table, evaluation, model.plan, data.sample, data.x),
            *(self._labels, model.evidence, history),
        )
        write_report(report_data, path)

    def _explain_baseline(self, reason: str) -> None:
        self._observer.warn(f"For k-means: {reason}")


def _kmeans_baseline(x: Floats, k: int, seed: int) -> Ints:
    from sklearn.cluster import KMeans

    k = min(k, len(x))
    some = x[sample_rows(len(x), max(min(_RESTART_ROWS, affordable_rows(x.shape[1])), 5 * k), seed)]
    labels = kmeans_labels(some, k, seed)
    if len(some) == len(x):
        return labels
    return KMeans(k, init=cluster_means(some, labels, k), max_iter=10).fit(x).labels_
