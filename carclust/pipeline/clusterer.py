"""carclust as a scikit-learn estimator, which needs no model folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from carclust.arrays import Floats, Ints
from carclust.pipeline.fitting.describe import Fit, apply_model
from carclust.pipeline.fitting.fit import (
    Fitter,
)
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
from carclust.pipeline.segments.refit import Refitter
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import RunLog
from carclust.settings import Training
from carclust.tables.read.source import Source, open_table
from carclust.tables.table import Table


class Clusterer(ClusterMixin, TransformerMixin, BaseEstimator):
    """Segments a DataFrame, an array or a file, with the labels that `carclust run` gives.

    Takes `recipe`, `preset` and the options of `run`, with underscores for dashes. A row with next
    to no data is labelled -1. After `fit` there are `labels_`, `cluster_centers_` (in the space of
    `transform`), `segment_names_` and `segments_`.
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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the segments. `y` is ignored."""
        sources = self._sources()
        fitter = Fitter(sources.given.compute, RunLog())
        with open_table(_as_source(X), sources.reading, fitter.log) as table:
            self._adopt(fitter.fit(fitter.prepare(table, sources), table, sources))
            self._label_fitted(table)
        return self

    def update(self, X: Any, centres_only: bool = False, fixed_k: bool = False) -> Self:
        """Refit on the whole current table, keeping the segments' numbers and names."""
        with self._opened(X) as table:
            model, data, job, log = self._fit.model, self._fit.data, self._job(), RunLog()
            admitted = admit(model, data, table, job, log)
            refitter = Refitter(job, log, centres_only=centres_only, fixed_k=fixed_k)
            self._adopt(refitter.refit(model, data, table, admitted))
            self._label_fitted(table)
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
        check_is_fitted(self)
        return label_frame(self._fit.model, _as_source(X), self._job(), RunLog())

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
        data = replace(stored.data, network=stored.network)
        clusterer._adopt(apply_model(fitted, data, clusterer._given().compute))
        return clusterer

    def _given(self) -> ParsedOptions:
        options = {n: v for n, v in self.get_params().items() if n not in ("recipe", "preset")}
        return ParsedOptions(options, *FIT_GROUPS, training=Training.__struct_fields__)

    def _adopt(self, result: Fit) -> None:
        self._fit = result
        self.cluster_centers_ = result.model.centres
        self.segment_names_ = result.model.names
        self.segments_ = result.profile.segments
        self.feature_names_in_ = np.array(input_columns(result.model.plan), object)
        self.n_features_in_ = len(self.feature_names_in_)

    def _label_fitted(self, table: Table) -> None:
        job = self._job()
        labels = label_table(self._fit.model, table, None, job, RunLog(), fitted=True)
        self.labels_ = self._numbers(labels)

    @contextmanager
    def _opened(self, X: Any) -> Iterator[Table]:
        check_is_fitted(self)
        columns = input_columns(self._fit.model.plan)
        with open_table(_as_source(X), self._job().reading, RunLog(), columns) as table:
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
        return RecipeSources(
            self._options.get("recipe"), self._options.get("preset"), self._given()
        )

    def _job(self) -> PredictOptions:
        return replace(PredictOptions.of(self._given()), reading=self._sources().reading)

    def _numbers(self, found: TableLabels) -> Ints:
        return np.array([*self._fit.model.ids, -1], np.int64)[found.labels]


def _as_source(X: Any) -> Source:
    if isinstance(X, str | Path | pd.DataFrame):
        return X
    frame = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X)
    return frame.rename(columns=lambda c: f"column_{c + 1}" if isinstance(c, int) else c)
