"""The convolutional networks on USPS and MNIST, and their step beside PyTorch's.

    python -m benchmarks.images [usps] [mnist] [step] [--seeds 3] [--networks dcnn] [--method dec]

Without names, every part runs. MNIST takes several minutes for each network and seed.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.measuring import DATA, PEERS
from carclust import Clusterer
from carclust.features.layout import Layout
from carclust.methods.base import Task
from carclust.methods.images import LAYERS, ImageRegimen
from carclust.methods.pretraining import pretrain
from carclust.observer import Observer
from carclust.settings import Compute, Training

PUBLISHED = {
    "usps": {"DEC": 0.733, "IDEC": 0.762, "DEC-DA": 0.987},
    "mnist": {"the 17-layer network": 0.9819, "DEC-DA": 0.985},
}
SIDE, BATCH, STEPS = 28, 256, 30

Rows = Iterator[Sequence[Any]]  # the header, then the rows


@dataclass(frozen=True)
class Choice:
    """What to fit."""

    seeds: int = 1
    networks: Sequence[str] = tuple(LAYERS)
    method: str = "idec"


def usps(choice: Choice) -> Rows:
    """USPS, 9,298 digits of 16×16, with k = 10 and default settings."""
    return _accuracy("usps", choice)


def mnist(choice: Choice) -> Rows:
    """MNIST, 70,000 digits of 28×28, with k = 10 and default settings."""
    return _accuracy("mnist", choice)


def _accuracy(name: str, choice: Choice) -> Rows:
    with np.load(DATA / "papers" / f"{name}.npz") as arrays:
        x, classes = arrays["x"].astype(np.float32), arrays["y"]
    side = round(x.shape[1] ** 0.5)
    yield "model", "seed", "ACC", "NMI", "start ACC", "wall, s", "CPU, s"
    for network, seed in product(choice.networks, range(choice.seeds)):
        options = {"network": network, "method": choice.method, "image_shape": f"{side}x{side}"}
        wall, cpu = time.perf_counter(), time.process_time()
        labels = Clusterer(10, seed=seed, **options).fit(x).labels_
        times = round(time.perf_counter() - wall), round(time.process_time() - cpu)
        regimen = ImageRegimen(_task(x / x.max(), side, Training(network=network), seed))
        start = _matched(classes, regimen.consensus(10))
        scores = _matched(classes, labels), normalized_mutual_info_score(classes, labels)
        yield f"{choice.method}, {network}", seed, *scores, start, *times
    for model, accuracy in PUBLISHED[name].items():
        yield f"{model}, published", "", accuracy


def _matched(classes: np.ndarray, labels: np.ndarray) -> float:
    """ACC: the share of rows that agree, under the best pairing of clusters with classes."""
    counts = contingency_matrix(classes, labels)
    return float(counts[linear_sum_assignment(-counts)].sum() / len(classes))


class _Clock(Observer):
    """Notes the time at the end of each step."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def progress(self, task: str, done: int, total: int | None) -> None:
        self.times.append(time.perf_counter())


def step(choice: Choice) -> Rows:
    """The median Adam step of reconstruction, on 256 images of 28×28 and one thread."""
    x = np.random.default_rng(0).random((BATCH, SIDE**2), np.float32)
    yield "network", "weights", "carclust, ms", "PyTorch, ms", "ratio"
    for name in choice.networks:
        plain = {"neighbour_weight": 0, "pretrain_steps": STEPS, "pretrain_batch_size": BATCH}
        task, clock = _task(x, SIDE, Training(network=name, **plain), 0), _Clock()
        network = pretrain(ImageRegimen(replace(task, observer=clock)))
        weights = sum(w.size for w in network.weights.values())
        job = json.dumps([name, LAYERS[name], SIDE, BATCH, STEPS])
        peer = [PEERS, str(Path(__file__).with_name("images_peer.py")), job]
        their_weights, theirs = json.loads(subprocess.check_output(peer))
        if their_weights != weights:
            raise SystemExit(f"{name} has {weights} weights, but {their_weights} in PyTorch.")
        ours = float(np.median(np.diff(clock.times)))
        yield name, weights, round(ours * 1000), round(theirs * 1000), f"{ours / theirs:.2f}"


def _task(x: np.ndarray, side: int, settings: Training, seed: int) -> Task:
    layout = replace(Layout.of_numbers(side**2), image_shape=(side, side))
    return Task(x, layout, settings, Compute(seed=seed, threads=1))


PARTS = {part.__name__: part for part in (usps, mnist, step)}


def main(parts: Sequence[str] = tuple(PARTS), **choice: Any) -> None:
    """Measure the named parts, and print a table for each."""
    for name in parts:
        header, *rows = PARTS[name](Choice(**choice))
        table = Table(*header)
        for row in rows:
            table.add_row(*(f"{c:.4f}" if isinstance(c, float) else str(c) for c in row))
        Console().print(PARTS[name].__doc__, table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--networks", nargs="+", choices=list(LAYERS), default=list(LAYERS))
    parser.add_argument("--method", choices=["dec", "idec"], default="idec")
    main(**vars(parser.parse_args()))
