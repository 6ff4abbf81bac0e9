"""The parts of `benchmarks.quality` that use real product tables."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import combinations
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.catalogues import Catalogue, catalogues
from benchmarks.measuring import DATA
from carclust import Clusterer
from carclust.features.encode import balance, meaning
from carclust.features.encode.language_model import LanguageModel
from carclust.features.infer import titles, wording
from carclust.methods.consensus import ensemble
from carclust.methods.geometry import kmeans_labels
from carclust.pipeline.fitting.describe import fill_unplaced

Changes = list[tuple[Any, str, Any]]
BLANKED = 0.25


@contextmanager
def _embedding_once() -> Iterator[None]:
    """Each seed would embed the same texts again."""
    embed, seen = LanguageModel.embed, {}

    def remembered(self: LanguageModel, pieces: list[list[int]], *rest: Any) -> np.ndarray:
        if (key := repr(pieces)) not in seen:
            seen[key] = embed(self, pieces, *rest)
        return seen[key]

    with patch.object(LanguageModel, "embed", remembered):
        yield


def _by_kind(score: Callable[[Catalogue], dict[str, float]]) -> pd.DataFrame:
    parts = []
    with _embedding_once():
        for kind in ("text", "specs"):
            scores = pd.DataFrame({table.name: score(table) for table in catalogues(kind)}).T
            parts += [scores, scores.mean().to_frame(f"mean, {kind}").T]
    return pd.concat(parts)


def trade(seeds: range) -> pd.DataFrame:
    """ARI against the publishers' categories, with k given."""

    def score(table: Catalogue) -> dict[str, float]:
        found = {
            "carclust": [Clusterer(table.k, seed=s).fit(table.cells).labels_ for s in seeds],
            "skrub": [table.peer_labels("skrub")],
        }
        if table.kind == "text":
            found["BERTopic"] = [table.peer_labels("bertopic")]
            found["no model"] = [Clusterer(table.k, language_model="none").fit(table.cells).labels_]
        return {
            name: np.mean([adjusted_rand_score(table.truth, labels) for labels in runs])
            for name, runs in found.items()
            if runs[0] is not None
        }

    return _by_kind(score)


def blanks(_: range) -> pd.DataFrame:
    """The share of a spec sheet's rows that keep their segment with a quarter of cells blanked."""
    kept = {}
    for table in catalogues("specs"):
        model = Clusterer(table.k, allow_drift=True).fit(table.cells)
        gone = np.random.default_rng(0).random(table.cells.shape) < BLANKED
        kept[table.name] = np.mean(model.predict(table.cells.mask(gone, "")) == model.labels_)
    return pd.Series(kept | {"mean": np.mean(list(kept.values()))}).to_frame("kept")


def agreement(seeds: range) -> pd.DataFrame:
    """ARI between seeds on the product tables with no options, and the k that they choose."""
    rows = {}
    for path in sorted((DATA / "products").glob("*.csv")):
        models = [Clusterer(seed=seed).fit(path) for seed in seeds]
        pairs = [adjusted_rand_score(a.labels_, b.labels_) for a, b in combinations(models, 2)]
        ks = [len(model.segment_ids_) for model in models]
        rows[path.stem] = {"ARI": np.mean(pairs), "least k": min(ks), "most k": max(ks)}
    scores = pd.DataFrame(rows).T
    return pd.concat([scores, scores[["ARI"]].mean().to_frame("mean").T])


def _kmeans(x: np.ndarray, _: Any, k: int, seed: int) -> np.ndarray:
    return kmeans_labels(x, k, seed)


RULES: dict[str, Changes] = {
    "every rule": [],
    "titles are never taken in": [(titles, "LEADING_WORDS", np.inf)],
    "names always lead": [(titles, "LEADING_WORDS", 0), (wording, "TOPICAL", 0)],
    "no words of the table's own": [(meaning, "OWN_WORDS", 1e-6)],
    "k-means on the same features": [(ensemble, "consensus_partition", _kmeans)],
    "flags are not capped": [(balance, "MANY_FLAGS", np.inf)],
    "copies all count": [(balance, "COPIES", 1e9)],
    "many levels count in full": [(balance, "FEW_LEVELS", 1e9)],
    "blank columns count in full": [(balance, "WELL_FILLED", 1e-9)],
}


def rules(seeds: range) -> pd.DataFrame:
    """The starting partition with one rule taken out: the mean ARI of each kind of table, and the
    least and most change in the mean of all when any one table is left out.
    """

    def score(table: Catalogue) -> float:
        data = Clusterer(2, method="kmeans", steps=1, label=table.label).fit(table.frame)._fit.data
        found = (
            ensemble.consensus_partition(data.x, data.encoder.layout, table.k, s) for s in seeds
        )
        every = (fill_unplaced(labels, data.placed, -1) for labels in found)
        truth = pd.factorize(data.sample.label)[0]  # in the order of the sample
        return float(np.mean([adjusted_rand_score(truth, labels) for labels in every]))

    scores, tables = {}, list(catalogues())
    with _embedding_once():
        for name, changes in RULES.items():
            with ExitStack() as stack:
                for change in changes:
                    stack.enter_context(patch.object(*change))
                scores[name] = [score(table) for table in tables]
    frame = pd.DataFrame(scores)
    changes = frame.sub(frame["every rule"], axis=0)
    without_one = (changes.sum() - changes) / (len(tables) - 1)
    means = frame.groupby([table.kind for table in tables]).mean().T
    return means.assign(least=without_one.min(), most=without_one.max())
