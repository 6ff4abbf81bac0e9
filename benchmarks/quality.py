"""Cluster quality beside the baselines: `python -m benchmarks.quality [PART ...] [--seeds N]`."""

import argparse
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks import quality_catalogues
from benchmarks.measuring import DATA
from benchmarks.quality_baselines import BASELINES, PEERS, Labelled, k_by_silhouette, peer_labels
from carclust import Clusterer
from carclust.features.encode import fit as encoder
from carclust.features.encode.scaling import plain_scales
from carclust.methods.base import FitInput
from carclust.methods.consensus import ensemble as consensus
from carclust.methods.consensus.views import components
from carclust.methods.geometry import kmeans_labels
from carclust.pipeline.fitting.choose_k import DEFAULT_KS, choose_k
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import fill_unplaced

PAPERS = {"usps": 0.90, "acm": 0.90, "dblp": 0.75, "citeseer": 0.64, "bbc_news": 0.95}


def tables(folder: str) -> Iterator[Labelled]:
    return map(Labelled, sorted((DATA / folder).glob("*.csv*")))


def labels_of(table: Labelled, seed: int, **options: Any) -> np.ndarray:
    """What the product gives with only k and the label column."""
    return Clusterer(table.k, label="label", seed=seed, **options).fit(table.path).labels_


def training_data(source: Path | pd.DataFrame, **options: Any) -> TrainingData:
    """The features that the product makes of a table."""
    return Clusterer(2, method="kmeans", steps=1, **options).fit(source)._fit.data


def k_chosen(table: Labelled) -> int:
    data = training_data(table.path, label="label")
    return choose_k(FitInput(data.x, data.encoder.layout), None).k


def accuracy(truth: np.ndarray, labels: np.ndarray) -> float:
    """The share of rows right under the best pairing of clusters and classes."""
    counts = contingency_matrix(truth[labels >= 0], labels[labels >= 0])
    return counts[linear_sum_assignment(-counts)].sum() / len(truth)


def explained(values: pd.Series, labels: np.ndarray) -> float:
    """The share of a column's variance that lies between the clusters."""
    return values.groupby(labels).transform("mean").var() / values.var()


def compared(folder: str, seeds: range, peers: tuple[str, ...] = ()) -> pd.DataFrame:
    """Mean ARI of each method on each table."""
    rows = {}
    for table in tables(folder):
        rows[table.name] = {
            name: np.mean([adjusted_rand_score(table.truth, method(table, s)) for s in seeds])
            for name, method in ({"carclust": labels_of} | BASELINES).items()
        }
        for peer in peers:
            if (labels := peer_labels(peer, table)) is not None:
                rows[table.name][peer] = adjusted_rand_score(table.truth, labels)
    scores = pd.DataFrame(rows).T
    means = {"mean": scores.mean(skipna=False)}
    if len(complete := scores.dropna()) < len(scores):
        means[f"mean of the {len(complete)} that all ran on"] = complete.mean()
    return pd.concat([scores, pd.DataFrame(means).T])


def papers(seeds: range) -> pd.DataFrame:
    """ACC on the papers' sets, given as plain number columns or raw text."""
    rows = {}
    for name, target in PAPERS.items():
        (path,) = (DATA / "papers").glob(f"{name}.*")
        if path.suffix == ".npz":
            x, truth = np.load(path)["x"].astype(np.float32), np.load(path)["y"]
            found = [Clusterer(len(set(truth)), seed=s).fit(x).labels_ for s in seeds]
        else:
            table = Labelled(path)
            truth, found = table.truth, [labels_of(table, s) for s in seeds]
        scores = [accuracy(truth, labels) for labels in found]
        rows[name] = {"ACC": np.mean(scores), "worst seed": min(scores), "target": target}
    return pd.DataFrame(rows).T


def carprice(seeds: range) -> pd.DataFrame:
    """What CarPrice's six segments are about, and how alike the seeds find them."""
    path = DATA / "carprice" / "CarPrice.csv"
    cars, rows = pd.read_csv(path), {}
    unweighted = ("price", "doornumber", "symboling", "boreratio", "stroke", "compressionratio")
    for name, weights in {
        "the shipped recipe": {},
        "--weight price=3": {"price": 3},
        "every weight 1": dict.fromkeys((*unweighted, "peakrpm"), 1),
    }.items():
        found = [Clusterer(seed=s, weight=weights).fit(path).labels_ for s in seeds]
        doors = cars["doornumber"].eq("four").astype(float)
        pairs = [adjusted_rand_score(*pair) for pair in combinations(found, 2)]
        rows[name] = {
            "price explained": np.mean([explained(cars["price"], labels) for labels in found]),
            "doors explained": np.mean([explained(doors, labels) for labels in found]),
            "ARI between seeds": np.mean(pairs) if pairs else np.nan,
        }
    return pd.DataFrame(rows).T


def k_found(_: range) -> pd.DataFrame:
    """The k that `-k auto` chooses, beside silhouette with k-means, at seed 0."""
    rows = {}
    for folder in ("labelled", "validation"):
        found = {
            table.name: {
                "true k": table.k,
                "carclust": k_chosen(table),
                "silhouette": k_by_silhouette(table, DEFAULT_KS),
            }
            for table in tables(folder)
        }
        chosen = pd.DataFrame(found).T
        errors = chosen.sub(chosen["true k"], axis=0).abs()
        rows |= found | {f"{folder}: exact": (errors == 0).sum()}
        rows[f"{folder}: within 1"] = (errors <= 1).sum()
    return pd.DataFrame({name: dict(row) for name, row in rows.items()}).T


def _only_kmeans(ensemble: consensus.Ensemble, k: int) -> list[np.ndarray]:
    return [kmeans_labels(view, k, ensemble.seed, 3) for view in ensemble.views]


ABLATIONS: dict[str, list[tuple[Any, str, Any]]] = {
    "the whole consensus": [],
    "no logs or clipping": [(encoder, "balanced_scales", lambda table, _: plain_scales(table))],
    "one view": [(consensus, "views_of", lambda x, _: {"encoded": components(x)})],
    "only k-means votes": [(consensus.Ensemble, "_votes", _only_kmeans)],
    "no voter challenges the majority": [(consensus, "LIKELIER", np.inf)],
    "no mixture": [(consensus, "refined", lambda *_: None)],
    "the graph never overrules": [(consensus, "CLEANER", 0)],
    "k-means on the same features": [
        (consensus, "consensus_partition", lambda x, _, k, seed: kmeans_labels(x, k, seed))
    ],
}


def ablation(seeds: range) -> pd.DataFrame:
    """The starting partition with one part taken out: ARI on the labelled tables, ACC on USPS."""
    usps, rows = np.load(DATA / "papers" / "usps.npz"), {}
    pixels = pd.DataFrame(usps["x"].astype(np.float32)).add_prefix("x").assign(label=usps["y"])
    for name, changes in ABLATIONS.items():
        with ExitStack() as stack:
            for change in changes:
                stack.enter_context(patch.object(*change))
            scores = [
                adjusted_rand_score(*pair)
                for table in tables("labelled")
                for pair in _starts(training_data(table.path, label="label"), table.k, seeds)
            ]
            digits = accuracy(*_starts(training_data(pixels, label="label"), 10, range(1))[0])
        rows[name] = {"labelled": np.mean(scores), "USPS": digits}
    return pd.DataFrame(rows).T


def _starts(data: TrainingData, k: int, seeds: range) -> list[tuple[np.ndarray, np.ndarray]]:
    """The classes and the start at each seed, in the order of the sample."""
    x, layout = data.x, data.encoder.layout
    found = (consensus.consensus_partition(x, layout, k, seed) for seed in seeds)
    truth = pd.factorize(data.sample.label)[0]
    return [(truth, fill_unplaced(labels, data.placed, -1)) for labels in found]


def network_ablation(_: range) -> pd.DataFrame:
    """The whole product with one option changed: mean ARI on the labelled tables at seed 0."""
    changes: dict[str, dict[str, Any]] = {
        "the default": {},
        "--init kmeans --anchor-steps 0": {"init": "kmeans", "anchor_steps": 0},
        "--neighbour-weight 0.02": {"neighbour_weight": 0.02},
    }
    rows = {
        name: [adjusted_rand_score(t.truth, labels_of(t, 0, **options)) for t in tables("labelled")]
        for name, options in changes.items()
    }
    return pd.DataFrame(rows).mean().to_frame("labelled")


PARTS: dict[str, Callable[[range], pd.DataFrame]] = {
    "catalogues": quality_catalogues.trade,
    "blanks": quality_catalogues.blanks,
    "seeds": quality_catalogues.agreement,
    "rules": quality_catalogues.rules,
    "labelled": lambda seeds: compared("labelled", seeds, PEERS),
    "validation": lambda seeds: compared("validation", seeds),
    "papers": papers,
    "carprice": carprice,
    "k": k_found,
    "ablation": ablation,
    "network": network_ablation,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"no such part: {unknown.pop()}")
    logging.getLogger("carclust").setLevel(logging.ERROR)
    for part in arguments.parts or PARTS:
        scores = PARTS[part](range(arguments.seeds))
        text = scores.to_string(float_format="{:.3f}".format, na_rep="-")
        print(f"\n{part}\n{text}", flush=True)


if __name__ == "__main__":
    main()
