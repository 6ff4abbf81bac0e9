"""The `evaluate` stage: scores beside k-means, segment profiles, stability and the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from carclust.access import no_wider_than
from carclust.arrays import Floats, Ints
from carclust.features.plan import Plan
from carclust.insight.breakdown.table import Breakdown, break_down
from carclust.insight.evaluation import Evaluation
from carclust.insight.profiles.sales import volumes_of
from carclust.insight.report.data import ReportData
from carclust.insight.scores import score_partition
from carclust.insight.separation import measure_separation
from carclust.insight.stats import affordable_rows
from carclust.methods.geometry import cluster_means, kmeans_labels, sample_rows, single_threaded
from carclust.nn.architecture import History
from carclust.observer import Observer
from carclust.pipeline.fitting.describe import Fit, apply_model, fill_unplaced
from carclust.pipeline.fitting.stability import measure_stability
from carclust.pipeline.labelling.table import refuse_clobbering
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.stages.evaluated_rows import (
    Asked,
    Crossed,
    EvaluatedRows,
    stored_rows,
    table_rows,
)
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import RunLog
from carclust.settings import Compute, Reading
from carclust.tables.formats import REPORT_FORMATS, refuse_other_format
from carclust.tables.read.source import Source, access_of

_RESTART_ROWS = 5000  # k-means' restarts use these, and its best start then moves on every row


def evaluate(
    table: Source | None = None,
    *,
    model: str | Path = "saves",
    label: str | None = None,
    by: str | None = None,
    volume: str | None = None,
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
    asked = Asked(label, by, volume)
    if table is None:
        rows = stored_rows(stored, asked)
    else:
        rows = table_rows(stored, table, asked, given, log)
    _warn(stored.plan, rows, log)
    fit = apply_model(stored.model, rows.data, given.compute)
    if rows.sales:
        fit = replace(fit, profile=fit.profile.with_sales(rows.sales))
    scoring = _Scoring(fit, given.compute, log, rows.crossed)
    evaluation = scoring.evaluation(rows.sizes, rows.label, stability, scheduler)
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


def _warn(fitted: Plan, rows: EvaluatedRows, log: RunLog) -> None:
    features = {name for column in fitted.features for name in (column.name, column.origin)}
    plan = rows.data.plan
    if rows.label in features:
        log.warn(
            f"The model was fitted on {rows.label!r}, so the scores against it flatter the model. "
            "For a fair score, give the same --label to the fit."
        )
    if plan.volume in features:
        log.warn(
            f"{plan.volume} shaped the segments too. Give --volume to the fit to prevent that."
        )
    if plan.volume and volumes_of(plan, rows.data.sample.values) is None:
        log.warn(f"These rows have no {plan.volume}, so the segments are sized by rows alone.")


class _Scoring:
    """A sample of rows, and what the model makes of them."""

    def __init__(
        self, fit: Fit, compute: Compute, observer: Observer, crossed: Crossed | None = None
    ) -> None:
        self._crossed = crossed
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
            separation = measure_separation(x, self._assignment.labels, seed)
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
            filled=profile.filled,
            leading_columns=profile.leading_columns,
            main_columns=profile.main_columns,
            driver=profile.driver,
            separation=separation,
            stability=agreement,
            by=self._breakdown(),
        )

    def report(self, evaluation: Evaluation, pretraining: History, path: Path) -> None:
        data, model, crossed = self._data, self._model, self._crossed
        if path.suffix.lower() == ".xlsx":
            from carclust.insight.report.workbook import write_workbook

            write_workbook(evaluation, data.plan, path)
            return
        from carclust.insight.report.page import write_report

        report_data = ReportData(
            *(data.table, evaluation, data.plan, data.sample, data.x),
            *(self._labels, model.evidence, pretraining | model.state.history),
            by=replace(crossed.grouping, codes=crossed.of_sample) if crossed else None,
        )
        write_report(report_data, path)

    def _breakdown(self) -> Breakdown | None:
        if (crossed := self._crossed) is None:
            return None
        labels = self._labels if crossed.labels is None else crossed.labels
        return break_down(
            crossed.grouping, labels, self._model.ids, crossed.prices, crossed.volumes
        )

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
