"""The fuzzy methods beside their published figures and scikit-fuzzy.

    python -m benchmarks.fuzzy [seeds] [views] [tables] [order] [speed] [memory] [--scale 0.1]

Without names, every part runs. `--scale` shrinks the generated tables of the last three.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import tomli_w
from pyarrow import csv
from rich.console import Console
from rich.table import Table
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from carclust import Clusterer
from carclust.features.layout import Layout
from carclust.insight.scores import Scores, score_partition
from carclust.methods.base import Task
from carclust.methods.fcm import FCM
from carclust.methods.fuzzy import chunks
from carclust.pipeline.storage import Stored
from carclust.settings import Compute, Training

DATA = Path(os.environ.get("CARCLUST_DATA", "../shared/data"))
PEERS = os.environ.get("CARCLUST_PEERS_PYTHON", ".venv-peers/bin/python")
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
# A child's peak includes its parent's, so a small process stands between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""

Rows = Iterator[Sequence[Any]]  # the header, then the rows


def seeds(scratch: Path, scale: float) -> Rows:
    """UCI Seeds, means of 20 seeds"""
    yield "method", *PUBLISHED
    yield "ae-kfc, published", *PUBLISHED.values()
    table = pd.read_csv(DATA / "labelled" / "seeds.csv")
    for method in ("ae-kfc", "kernel-fcm", "fcm"):
        runs = [_fitted(table, method=method, seed=seed)[1] for seed in range(20)]
        yield method, *(np.mean([getattr(run, name) for run in runs]) for name in PUBLISHED)


def views(scratch: Path, scale: float) -> Rows:
    """ACC with a view of uniform noise added, means of 5 seeds"""
    yield "table", "noise columns", "fcm", "multiview-fcm", "weight of the noise"
    for name in ("iris", "wine"):
        table = pd.read_csv(DATA / "labelled" / f"{name}.csv")
        for width in (0, 2, 10, 50):
            runs = [_with_noise(table, width, seed, scratch) for seed in range(5)]
            yield name, width, *np.mean(runs, axis=0)


def tables(scratch: Path, scale: float) -> Rows:
    """Mean ARI with the true k, seed 0"""
    methods = ("kmeans", "fcm", "kernel-fcm", "multiview-fcm", "ae-kfc")
    yield "tables", *methods
    for folder in ("labelled", "validation"):
        frames = [pd.read_csv(path) for path in sorted((DATA / folder).iterdir())]
        yield folder, *(np.mean([_fitted(f, method=m)[1].ari for f in frames]) for m in methods)


def order(scratch: Path, scale: float) -> Rows:
    """multiview-fcm on overlapping clusters in two views, by the order of the file"""
    yield "order", "rows", "acc"
    table = next(_generated(int(500_000 * scale), noise=0.4))
    recipe = _recipe(scratch, table.columns[: WIDTH // 2], "first")
    for key in (None, "label", "x0"):
        rows = table.sort_values(key) if key else table
        scores = _fitted(rows, method="multiview-fcm", recipe=recipe)[1]
        yield f"sorted by {key}" if key else "shuffled", len(rows), scores.acc


def speed(scratch: Path, scale: float) -> Rows:
    """Fitting and labelling one matrix of 20 columns, with k = 8 and m = 2"""
    yield "rows", "fcm, s", "scikit-fuzzy, s", "times faster", "largest gap between centres"
    x = next(_generated(int(1_000_000 * scale))).drop(columns="label").to_numpy(np.float32)
    x = np.ascontiguousarray(x)
    np.save(scratch / "x.npy", x)
    command = [PEERS, "-c", PEER_FIT, scratch / "x.npy", scratch / "centres.npy", str(K)]
    theirs = float(subprocess.check_output(command))

    began, sample = time.perf_counter(), x[:: max(len(x) // 50_000, 1)].copy()
    layout, settings = Layout.of_numbers(WIDTH), Training(fuzzifier=2)
    state = FCM().fit(Task(sample, layout, settings, blocks=lambda: chunks([x], 2**16)), K, None)
    assign = FCM().assigner(state, Compute())
    labels = np.concatenate([assign(rows).labels for rows in chunks([x], 2**16)])
    ours = time.perf_counter() - began

    gaps = cdist(state.clusters["centres"], np.load(scratch / "centres.npy"))
    yield len(labels), ours, theirs, theirs / ours, f"{gaps[linear_sum_assignment(gaps)].max():.1e}"


def memory(scratch: Path, scale: float) -> Rows:
    """`carclust run --method multiview-fcm` on 20 columns in two views, CSV to CSV"""
    yield "rows", "seconds", "peak MB"
    path, rows = scratch / "long.csv", int(10_000_000 * scale)
    with path.open("wb") as file:
        for i, part in enumerate(_generated(rows, batch=100_000)):
            csv.write_csv(pa.table(part), file, csv.WriteOptions(include_header=i == 0))
    recipe = _recipe(scratch, [f"x{i}" for i in range(WIDTH // 2)], "first")
    command = [Path(sys.executable).with_name("carclust"), "run", path, "--recipe", recipe, "-q"]
    command += ["--method", "multiview-fcm", "-k", str(K), "--label", "label"]
    command += ["--model", scratch / "long-model", "-o", scratch / "labels.csv"]
    began = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *command]))
    yield rows, time.perf_counter() - began, peak


def _fitted(table: pd.DataFrame, **options: Any) -> tuple[Clusterer, Scores]:
    """Fit without the label column, which gives only k and the scores."""
    classes, names = pd.factorize(table["label"])
    model = Clusterer(len(names), **options).fit(table.drop(columns="label"))
    nowhere = np.zeros((np.sum(model.labels_ >= 0), 1))  # only the class scores are wanted
    return model, score_partition(nowhere, nowhere, model.labels_, classes, 0, print)


def _with_noise(table: pd.DataFrame, width: int, seed: int, scratch: Path) -> list[Any]:
    random = np.random.default_rng(seed)
    noise = {f"noise{i}": random.random(len(table)) for i in range(width)}
    options = {"seed": seed, "recipe": _recipe(scratch, list(noise), "noise")}
    _, plain = _fitted(table.assign(**noise), method="fcm", **options)
    model, scores = _fitted(table.assign(**noise), method="multiview-fcm", **options)
    model.save(scratch / "model", force=True)
    weights = Stored.published(scratch / "model").model.state.constants["view_weights"]
    return [plain.acc, scores.acc, weights[1:].sum()]


def _recipe(scratch: Path, columns: Sequence[str], view: str) -> Path:
    path = scratch / "views.toml"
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


PARTS = {part.__name__: part for part in (seeds, views, tables, order, speed, memory)}


def main(parts: Sequence[str] = tuple(PARTS), scale: float = 1.0) -> None:
    """Measure the named parts, and print a table for each."""
    for name in parts:
        with TemporaryDirectory(prefix="carclust-") as scratch:
            header, *rows = PARTS[name](Path(scratch), scale)
        table = Table(*header)
        for row in rows:
            table.add_row(*(f"{c:.3f}" if isinstance(c, float) else str(c) for c in row))
        Console().print(PARTS[name].__doc__, table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1.0)
    main(**vars(parser.parse_args()))
