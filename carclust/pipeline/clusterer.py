"""carclust as a scikit-learn estimator, which needs no model folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from carclust.arrays import Floats, Ints
from carclust.errors import InputError
from carclust.pipeline.fitting.describe import Fit, apply_model
from carclust.pipeline.fitting.fit import Fitter
from carclust.pipeline.fitting.prepare import RecipeSources
from carclust.pipeline.fitting.writer import save_fit
from carclust.pipeline.labelling.admission import admit
from carclust.pipeline.labelling.batches import Labelled
from carclust.pipeline.labelling.table import (
    PredictOptions,
    TableLabels,
    label_frame,
    label_table,
)
from carclust.pipeline.model import input_columns
from carclust.pipeline.options import FIT_GROUPS, ParsedOptions
from carclust.pipeline.segments.refit import Refitter, announce, answers_for
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import RunLog
from carclust.settings import Training
from carclust.tables.read.source import Source, open_table
from carclust.tables.table import Table

_SOURCES = ("recipe", "preset", "examples")


class Clusterer(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator):
    """Segments a DataFrame, an array or a file, with the labels that `carclust run` gives.

    Takes the options of `run`, with underscores for dashes. A row with next
    to no data is labelled -1. After `fit` there are `labels_`, and for each segment `segment_ids_`,
    `segment_names_`, `segments_` and `cluster_centers_` (in the space of `transform`).
    """

    def __init__(self, k: int | str | None = None, **options: Any) -> None:
        self.k = k
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"k": self.k, **self._options}

    def set_params(self, **params: Any) -> Self:
        self.k = params.pop("k", self.k)
        self._options = self._options | params
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        accepted = tags.input_tags
        accepted.allow_nan = accepted.string = accepted.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the segments. `y` is ignored."""
        sources, source = self._sources(), _as_table(X, least_rows=2)
        if isinstance(source, pd.DataFrame) and _is_unnamed(source):
            source = source.set_axis(_default_names(source.shape[1]), axis=1)
        fitter, self._reading = Fitter(sources.given.compute, RunLog()), sources.reading
        with open_table(source, sources.reading, fitter.log) as table:
            self._adopt(fitter.fit(fitter.prepare(table, sources), table, sources))
            self._label_fitted(table)
        return self

    def update(
        self,
        X: Any,
        centres_only: bool = False,
        fixed_k: bool = False,
        examples: Source | None = None,
    ) -> Self:
        """Refit on the whole current table, keeping the segments' numbers and names."""
        with self._opened(X) as table:
            model, data, job, log = self._fit.model, self._fit.data, self._job(), RunLog()
            answers = answers_for(model, examples, log)
            admitted = admit(model, data, table, job, log)
            refitter = Refitter(job, log, {}, centres_only, fixed_k, answers)
            self._adopt(refitter.refit(model, data, table, admitted))
            self._label_fitted(table)
        announce(model, self._fit, None, log)
        return self

    def predict(self, X: Any) -> Ints:
        """Each row's segment number."""
        with self._opened(X) as table:
            labels = label_table(self._fit.model, table, None, self._job(), RunLog())
        return self._numbers(labels)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's soft assignment to every segment; NaN for an unplaced row."""
        return self._gather(X, "membership")

    def transform(self, X: Any) -> Floats:
        """Each row's embedding; NaN for an unplaced row."""
        return self._gather(X, "embedding")

    def label(self, X: Any) -> pd.DataFrame:
        """The table with the columns that `carclust predict` adds."""
        source = self._matched(X)
        return label_frame(self._fit.model, source, self._job(), RunLog())

    def save(self, model: str | Path, force: bool = False) -> None:
        """Publish the model in a folder that every command can use."""
        check_is_fitted(self)
        save_fit(self._fit, model, force)

    @classmethod
    def load(cls, model: str | Path, **options: Any) -> Self:
        """Open a folder's published model. It has no `labels_` until it is updated."""
        stored = SavedModel.published(model)
        fitted = stored.model
        clusterer = cls(fitted.k, **{"method": fitted.settings.method, **options})
        clusterer._reading = clusterer._sources().reading
        data = replace(stored.data, network=stored.network)
        clusterer._adopt(apply_model(fitted, data, clusterer._given().compute))
        return clusterer

    def _given(self) -> ParsedOptions:
        options = {n: v for n, v in self.get_params().items() if n not in _SOURCES}
        return ParsedOptions(options, *FIT_GROUPS, training=Training.__struct_fields__)

    def _adopt(self, result: Fit) -> None:
        self._fit, self.examples_ = result, result.review
        self.cluster_centers_ = result.model.centres
        self._n_features_out = self.cluster_centers_.shape[1]
        self.segment_ids_ = np.array(result.model.ids)
        self.segment_names_ = result.model.names
        self.segments_ = result.profile.segments
        columns = input_columns(result.model.plan)
        self.n_features_in_, self.feature_names_in_ = len(columns), np.array(columns, object)
        if columns == _default_names(len(columns)):
            del self.feature_names_in_

    def _matched(self, X: Any) -> Source:
        """Columns are matched by name, and by position where the table or the fit had none."""
        check_is_fitted(self)
        source, columns = _as_table(X, least_rows=0), input_columns(self._fit.model.plan)
        if not isinstance(source, pd.DataFrame):
            return source
        if _is_unnamed(source) or not (hasattr(self, "feature_names_in_") or columns[0] in source):
            with _as_input_error():
                validate_data(self, source, reset=False, skip_check_array=True)
            return source.set_axis(columns, axis=1)
        return source

    def _label_fitted(self, table: Table) -> None:
        job = self._job()
        labels = label_table(self._fit.model, table, None, job, RunLog(), fitted=True)
        self.labels_ = self._numbers(labels)

    @contextmanager
    def _opened(self, X: Any) -> Iterator[Table]:
        source, columns = self._matched(X), input_columns(self._fit.model.plan)
        with open_table(source, self._job().reading, RunLog(), columns) as table:
            yield table

    def _gather(self, X: Any, part: str) -> Floats:
        parts = []

        def keep(result: Labelled) -> None:
            values = getattr(result.assignment, part)
            parts.append(np.where(result.rows.placed[:, None], values, np.nan))

        with self._opened(X) as table:
            label_table(self._fit.model, table, None, self._job(), RunLog(), each=keep)
        return np.concatenate(parts)

    def _sources(self) -> RecipeSources:
        recipe, preset, examples = map(self._options.get, _SOURCES)
        return RecipeSources(recipe, preset, self._given(), examples)

    def _job(self) -> PredictOptions:
        """Files are read as they were at the fit, whose recipe file may be gone by now."""
        given = self._given()
        reading = msgspec.structs.replace(self._reading, **msgspec.to_builtins(given.reading))
        return replace(PredictOptions.of(given), reading=reading)

    def _numbers(self, found: TableLabels) -> Ints:
        return np.array([*self._fit.model.ids, -1], np.int64)[found.labels]


def _as_table(X: Any, least_rows: int) -> Source:
    """A path or a DataFrame as it is, and anything else as a DataFrame."""
    if isinstance(X, str | Path | pd.DataFrame):
        return X
    if hasattr(X, "to_pandas"):  # Polars and Arrow
        return pd.DataFrame(X.to_pandas())
    is_records = isinstance(X, list) and X and isinstance(X[0], Mapping)
    if is_records or type(X) is dict or isinstance(X, pd.Series):
        return pd.DataFrame(X)
    with _as_input_error():
        array = check_array(
            X, "csr", dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows
        )
    return pd.DataFrame(array.toarray() if hasattr(array, "toarray") else array)


def _is_unnamed(table: pd.DataFrame) -> bool:
    return bool(table.columns.inferred_type == "integer")


def _default_names(count: int) -> list[str]:
    return [f"column_{position + 1}" for position in range(count)]


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None
