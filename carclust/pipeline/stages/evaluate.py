"""The `evaluate` stage: scores beside k-means, segment profiles, stability and the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.errors import InputError, suggest
from carclust.features.parse.headers import Headers
from carclust.features.parse.reader import RowReader
from carclust.features.plan import Column, Plan
from carclust.insight.evaluation import Evaluation
from carclust.insight.profiles.segments import Profile, profile_segments
from carclust.insight.report.data import Subject
from carclust.insight.scores import score_partition
from carclust.insight.stats import affordable_rows
from carclust.methods.geometry import cluster_means, kmeans_labels, sample_rows, steady
from carclust.methods.registry import method_named
from carclust.nn.architecture import History
from carclust.observer import Observer
from carclust.pipeline.fields import Field
from carclust.pipeline.fitting.fit import Fit, centre_distances, spread
from carclust.pipeline.fitting.stability import measure_stability
from carclust.pipeline.labelling.batches import RowSource
from carclust.pipeline.labelling.table import Job, inspected, refuse_clobbering
from carclust.pipeline.model import Material, Model, input_columns
from carclust.pipeline.options import Given
from carclust.pipeline.storage import Stored
from carclust.pipeline.summary import Journal
from carclust.settings import Compute, Limits, Reading
from carclust.tables.read.source import Source, open_table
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
    given, log = Given(options, Reading, Compute), Journal(observer)
    refuse_clobbering(model, [] if table is None else [table], report)
    stored = Stored.published(model)
    if table is None:
        material, label = _stored_rows(stored.material, label)
    else:
        material, label = _table_rows(stored, table, label, given, log)
    if label in {name for column in stored.plan.features for name in (column.name, column.origin)}:
        log.warn(
            f"The model was fitted on {label!r}, so the scores against it flatter the model. "
            "For a fair score, give the same --label to the fit."
        )
    scoring = _Scoring(material, stored.model, given.compute, log)
    sizes = log.tables[0].sizes if log.tables else None
    evaluation = scoring.evaluation(scoring.profile(), sizes, label, stability, scheduler)
    if report is not None:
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
    scoring = _Scoring(fit.material, fit.model, compute, observer)
    evaluation = scoring.evaluation(fit.profile, sizes, fit.model.plan.label, stability, scheduler)
    if report is not None:
        network = fit.material.network
        scoring.report(evaluation, network.history if network else {}, Path(report))
    return evaluation


def _stored_rows(material: Material, label: str | None) -> tuple[Material, str | None]:
    """The stored sample, with the classes of `label`, and that column's own spelling."""
    sample, fitted = material.sample, material.plan.label
    known = [*sample.values.columns, *filter(None, [fitted])]
    name = Headers(known).find(label) if label is not None else fitted
    if label is not None and name is None:
        every = [column.name for column in material.plan.columns]
        if Headers(every).find(label):
            raise InputError(f"The model's sample does not keep {label!r}. Name the table too.")
        raise InputError(f"The model has no column {label!r}.{suggest(label, every)}")
    if name != fitted:
        sample = replace(sample, label=sample.values[name].astype("str"))
    return replace(material, sample=sample), name


def _table_rows(
    stored: Stored, table: Source, label: str | None, given: Given, log: Journal
) -> tuple[Material, str | None]:
    """A sample of the table with the classes of `label`. `log` gets the counts of every row."""
    plan = stored.plan
    with open_table(table, given.reading, log, input_columns(plan)) as opened:
        field = None if label is None else Field.named(label, plan, opened)
        source = RowSource(plan, stored.encoder, opened, given.reading)
        job = replace(Job.of(given), limits=Limits(allow_drift=True))
        for _ in inspected(stored.model, source, job, log):
            pass
        if not sum(log.tables[0].sizes):
            raise InputError(f"{opened.name} has no row with enough data to be placed and scored.")
        sample = sample_table(opened, SCORED_ROWS, given.compute.seed, log, opened.columns)
    parsed = source.reader.parse(sample.cells)
    if field and field.column:
        parsed = replace(parsed, label=parsed.values[field.name].astype("str"))
    elif field and field.name != plan.label:
        alone = Plan(columns=(Column(name=field.name, role="label", reason="--label"),))
        reader = RowReader(alone, opened.columns, opened.name, given.reading)
        parsed = replace(parsed, label=reader.parse(sample.cells).label)
    material = replace(
        stored.material, sample=parsed, table=Path(opened.name).name, rows=sample.rows
    )
    return material, field.name if field else plan.label


class _Scoring:
    """A sample of rows, and what the model makes of them."""

    def __init__(
        self, material: Material, model: Model, compute: Compute, observer: Observer
    ) -> None:
        self._material, self._model = material, model
        self._compute, self._observer = compute, observer
        assign = method_named(model.settings.method).assigner(model.state, compute)
        self._assignment = assign(material.x)
        self._labels = spread(self._assignment.labels, material.placed, -1)
        distances = centre_distances(model.state, self._assignment)
        self._distances = spread(distances, material.placed, np.inf)

    def profile(self) -> Profile:
        model, sample = self._model, self._material.sample
        return profile_segments(
            model.plan, sample, self._labels, self._distances, model.k, model.names
        )

    def evaluation(
        self,
        profile: Profile,
        sizes: Sequence[int] | None,
        label: str | None,
        stability: bool,
        scheduler: str | None,
    ) -> Evaluation:
        material, model, seed = self._material, self._model, self._compute.seed
        rows = material.rows if sizes else len(self._labels)
        segments = profile.sized(sizes)
        sizes = [segment.size for segment in segments]
        known = material.sample.label
        classes = None if known is None else pd.factorize(known)[0]
        embedding, x = self._assignment.embedding, material.x
        with steady():
            rival = spread(_kmeans_baseline(x, model.k, seed), material.placed, -1)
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
            table_rows=material.rows,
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

        material, model = self._material, self._model
        history = pretraining | model.state.history
        subject = Subject(
            *(material.table, evaluation, model.plan, material.sample, material.x),
            *(self._labels, model.evidence, history),
        )
        write_report(subject, path)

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
