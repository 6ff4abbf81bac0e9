"""The fuzzy methods beside their published figures and scikit-fuzzy.

python -m benchmarks.fuzzy [seeds] [views] [tables] [order] [speed] [memory]
"""

import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import tomli_w
from pyarrow import csv
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.measuring import CARCLUST, DATA, PEERS, Rows, print_parts, timed
from carclust import Clusterer
from carclust.features.layout import Layout
from carclust.insight.scores import Scores, score_partition
from carclust.methods.base import FitInput
from carclust.methods.fuzzy.cmeans import chunks
from carclust.methods.fuzzy.fcm import FCM
from carclust.pipeline.storage import SavedModel
from carclust.settings import Compute, Training

PUBLISHED = {"acc": 0.919, "ari": 0.774, "nmi": 0.730, "precision": 0.855, "recall": 0.851}
WIDTH, K = 20, 8
PEER_FIT = """
import sys, time, numpy, skfuzzy
x = numpy.load(sys.argv[1])
began = time.perf_counter()
centres = skfuzzy.cmeans(x.T, int(sys.argv[3]), 2, error=0.005, maxiter=1000, seed=0)[0]
print(time.perf_counter() - began)
numpy.save(sys.argv[2], centres)
"""


def seeds() -> Rows:
    """UCI Seeds, means of 20 seeds"""
    yield "method", *PUBLISHED
    yield "ae-kfc, published", *PUBLISHED.values()
    table = pd.read_csv(DATA / "labelled" / "seeds.csv")
    for method in ("ae-kfc", "kernel-fcm", "fcm"):
        runs = [_fitted(table, method=method, seed=seed)[1] for seed in range(20)]
        yield method, *(np.mean([getattr(run, name) for run in runs]) for name in PUBLISHED)


def views() -> Rows:
    """ACC with a view of uniform noise added, means of 5 seeds"""
    yield "table", "noise columns", "fcm", "multiview-fcm", "weight of the noise"
    for name in ("iris", "wine"):
        table = pd.read_csv(DATA / "labelled" / f"{name}.csv")
        for width in (0, 2, 10, 50):
            runs = [_with_noise(table, width, seed) for seed in range(5)]
            yield name, width, *np.mean(runs, axis=0)


def tables() -> Rows:
    """Mean ARI with the true k, seed 0"""
    methods = ("kmeans", "fcm", "kernel-fcm", "multiview-fcm", "ae-kfc")
    yield "tables", *methods
    for folder in ("labelled", "validation"):
        frames = [pd.read_csv(path) for path in sorted((DATA / folder).iterdir())]
        yield folder, *(np.mean([_fitted(f, method=m)[1].ari for f in frames]) for m in methods)


def order() -> Rows:
    """multiview-fcm on overlapping clusters in two views, by the order of the file"""
    yield "order", "rows", "acc"
    table = next(_generated(500_000, noise=0.4))
    recipe = _recipe(table.columns[: WIDTH // 2], "first")
    for key in (None, "label", "x0"):
        rows = table.sort_values(key) if key else table
        scores = _fitted(rows, method="multiview-fcm", recipe=recipe)[1]
        yield f"sorted by {key}" if key else "shuffled", len(rows), scores.acc


def speed() -> Rows:
    """Fitting and labelling one matrix of 20 columns, with k = 8 and m = 2"""
    yield "rows", "fcm, s", "scikit-fuzzy, s", "times faster", "largest gap between centres"
    x = next(_generated(1_000_000)).drop(columns="label").to_numpy(np.float32)
    x = np.ascontiguousarray(x)
    np.save("x.npy", x)
    command = [PEERS, "-c", PEER_FIT, "x.npy", "centres.npy", str(K)]
    theirs = float(subprocess.check_output(command))

    began, sample = time.perf_counter(), x[:: max(len(x) // 50_000, 1)].copy()
    layout, settings = Layout.of_numbers(WIDTH), Training(fuzzifier=2)
    state = FCM().fit(
        FitInput(sample, layout, settings, blocks=lambda: chunks([x], 2**16)), K, None
    )
    assign = FCM().assigner(state, Compute())
    labels = np.concatenate([assign(rows).labels for rows in chunks([x], 2**16)])
    ours = time.perf_counter() - began

    gaps = cdist(state.clusters["centres"], np.load("centres.npy"))
    yield len(labels), ours, theirs, theirs / ours, f"{gaps[linear_sum_assignment(gaps)].max():.1e}"


def memory() -> Rows:
    """`carclust run --method multiview-fcm` on 20 columns in two views, CSV to CSV"""
    yield "rows", "seconds", "peak MB"
    path, rows = Path("long.csv"), 10_000_000
    with path.open("wb") as file:
        for i, part in enumerate(_generated(rows, batch=100_000)):
            csv.write_csv(pa.table(part), file, csv.WriteOptions(include_header=i == 0))
    recipe = _recipe([f"x{i}" for i in range(WIDTH // 2)], "first")
    options = ("--method", "multiview-fcm", "-k", K, "--label", "label", "--recipe", recipe)
    cost = timed((CARCLUST, "run", path, *options, "--model", "long", "-o", "labels.csv", "-q"))
    yield rows, cost.seconds, cost.megabytes


def _fitted(table: pd.DataFrame, **options: Any) -> tuple[Clusterer, Scores]:
    """Fit without the label column, which gives only k and the scores."""
    classes, names = pd.factorize(table["label"])
    model = Clusterer(len(names), **options).fit(table.drop(columns="label"))
    nowhere = np.zeros((np.sum(model.labels_ >= 0), 1))  # only the class scores are wanted
    return model, score_partition(nowhere, nowhere, model.labels_, classes, 0, print)


def _with_noise(table: pd.DataFrame, width: int, seed: int) -> list[Any]:
    random = np.random.default_rng(seed)
    noise = {f"noise{i}": random.random(len(table)) for i in range(width)}
    options = {"seed": seed, "recipe": _recipe(list(noise), "noise")}
    _, plain = _fitted(table.assign(**noise), method="fcm", **options)
    model, scores = _fitted(table.assign(**noise), method="multiview-fcm", **options)
    model.save("model", force=True)
    weights = SavedModel.published("model").model.state.constants["view_weights"]
    return [plain.acc, scores.acc, weights[1:].sum()]


def _recipe(columns: Sequence[str], view: str) -> Path:
    path = Path("views.toml")
    path.write_text(tomli_w.dumps({"columns": {name: {"view": view} for name in columns}}))
    return path


def _generated(rows: int, noise: float = 0.1, batch: int | None = None) -> Iterator[pd.DataFrame]:
    """Round clusters about random centres in the unit cube."""
    random = np.random.default_rng(0)
    centres = random.random((K, WIDTH))
    for start in range(0, rows, batch or rows):
        classes = random.integers(K, size=min(batch or rows, rows - start))
        x = centres[classes] + random.normal(0, noise, (len(classes), WIDTH))
        yield pd.DataFrame(x.round(4)).add_prefix("x").assign(label=classes)


PARTS = [seeds, views, tables, order, speed, memory]

if __name__ == "__main__":
    print_parts(PARTS)
