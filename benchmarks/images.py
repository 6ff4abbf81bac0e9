"""The convolutional networks on USPS and MNIST, and their step beside PyTorch's.

    python -m benchmarks.images [usps] [mnist] [mnist_dcec] [step]

Without names, every part runs. Each MNIST part takes about ten minutes.
"""

import json
import subprocess
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.measuring import DATA, PEERS, Rows, print_parts
from benchmarks.quality import accuracy
from carclust import Clusterer
from carclust.features.layout import Layout
from carclust.methods.base import FitInput
from carclust.methods.deep.images import LAYERS, ImageSetup
from carclust.methods.deep.pretraining import pretrain
from carclust.observer import Observer
from carclust.settings import Compute, Training

PUBLISHED = {
    "usps": {"DEC": 0.733, "IDEC": 0.762, "DEC-DA": 0.987},
    "mnist": {"the 17-layer network": 0.9819, "DEC-DA": 0.985},
}
SIDE, BATCH, STEPS = 28, 256, 30


def usps() -> Rows:
    """USPS, 9,298 digits of 16×16, with k = 10 and default settings."""
    return _accuracy("usps", list(LAYERS), seeds=3)


def mnist() -> Rows:
    """MNIST, 70,000 digits of 28×28, with k = 10, the 17-layer network and default settings."""
    return _accuracy("mnist", ["dcnn"], seeds=1)


def mnist_dcec() -> Rows:
    """MNIST with k = 10, DCEC and default settings."""
    return _accuracy("mnist", ["dcec"], seeds=1)


def _accuracy(name: str, networks: list[str], seeds: int) -> Rows:
    with np.load(DATA / "papers" / f"{name}.npz") as arrays:
        x, classes = arrays["x"].astype(np.float32), arrays["y"]
    side = round(x.shape[1] ** 0.5)
    yield "model", "seed", "ACC", "NMI", "start ACC", "wall, s", "CPU, s"
    for network, seed in product(networks, range(seeds)):
        options = {"network": network, "image_shape": f"{side}x{side}"}
        wall, cpu = time.perf_counter(), time.process_time()
        labels = Clusterer(10, seed=seed, **options).fit(x).labels_
        times = round(time.perf_counter() - wall), round(time.process_time() - cpu)
        setup = ImageSetup(_task(x / x.max(), side, Training(network=network), seed))
        start = accuracy(classes, setup.consensus(10))
        scores = accuracy(classes, labels), normalized_mutual_info_score(classes, labels)
        yield network, seed, *(f"{score:.4f}" for score in (*scores, start)), *times
    for model, figure in PUBLISHED[name].items():
        yield f"{model}, published", "", str(figure), "", "", "", ""


class _Clock(Observer):
    """Notes the time at the end of each step."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def progress(self, task: str, done: int, total: int | None) -> None:
        self.times.append(time.perf_counter())


def step() -> Rows:
    """The median Adam step of reconstruction, on 256 images of 28×28 and one thread."""
    x = np.random.default_rng(0).random((BATCH, SIDE**2), np.float32)
    yield "network", "weights", "carclust, ms", "PyTorch, ms", "ratio"
    for name in LAYERS:
        plain = {"neighbour_weight": 0, "pretrain_steps": STEPS, "pretrain_batch_size": BATCH}
        task, clock = _task(x, SIDE, Training(network=name, **plain), 0), _Clock()
        network = pretrain(ImageSetup(replace(task, observer=clock)))
        weights = sum(w.size for w in network.weights.values())
        job = json.dumps([name, LAYERS[name], SIDE, BATCH, STEPS])
        peer = [PEERS, str(Path(__file__).with_name("images_peer.py")), job]
        their_weights, theirs = json.loads(subprocess.check_output(peer))
        if their_weights != weights:
            raise SystemExit(f"{name} has {weights} weights, but {their_weights} in PyTorch.")
        ours = float(np.median(np.diff(clock.times)))
        yield name, weights, round(ours * 1000), round(theirs * 1000), f"{ours / theirs:.2f}"


def _task(x: np.ndarray, side: int, settings: Training, seed: int) -> FitInput:
    layout = replace(Layout.of_numbers(side**2), image_shape=(side, side))
    return FitInput(x, layout, settings, Compute(seed=seed, threads=1))


PARTS = [usps, mnist, mnist_dcec, step]

if __name__ == "__main__":
    print_parts(PARTS)
