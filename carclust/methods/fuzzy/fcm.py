"""Fuzzy c-means on the features, plain and through a Gaussian kernel."""

from collections.abc import Iterator

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import Assigner, FitInput, FittedParams, Method, with_added_centres
from carclust.methods.fuzzy.cmeans import CMeans, Stopping, total_variance, with_progress
from carclust.methods.geometry import (
    cluster_means,
    kmeans_labels,
    sample_rows,
    single_threaded,
)
from carclust.nn.architecture import Network
from carclust.settings import Compute

START_ROWS = 10_000
HELD_CELLS = 50_000_000  # 200 MB


class FCM(Method):
    """Starts from k-means, settles on the sample, and finishes on all the rows that fit."""

    options = frozenset({"fuzzifier", "steps", "tolerance"})
    passes_over_rows = True

    def sigma(self, x: Floats) -> float | None:
        """The default width of the kernel: plain c-means has none."""
        return None

    def fit(
        self, task: FitInput, k: int, network: Network | None, start: Ints | None = None
    ) -> FittedParams:
        x = task.x[sample_rows(len(task.x), START_ROWS, task.compute.seed)]
        with single_threaded():
            labels = kmeans_labels(x, k, task.compute.seed)
        centres = cluster_means(x, labels, k)
        return _settled(task, CMeans.suited(task.settings, x, centres, self.sigma(x)), centres)

    def refit(
        self, task: FitInput, previous: FittedParams, start: Ints, centres_only: bool = False
    ) -> FittedParams:
        model = CMeans.restore(previous.constants).following(task.settings)
        return _settled(
            task, model, with_added_centres(previous.clusters["centres"], task.x, start)
        )

    def assigner(self, state: FittedParams, compute: Compute) -> Assigner:
        model, centres = CMeans.restore(state.constants), state.clusters["centres"]
        return lambda x: model.assign(x, centres)


class KernelFCM(FCM):
    """FCM with the cost 1 - K in place of the squared distance: far rows hardly move a centre."""

    options = FCM.options | {"sigma"}

    def sigma(self, x: Floats) -> float:
        """The rows' root mean squared distance from their mean."""
        return total_variance(x) ** 0.5


def _settled(task: FitInput, model: CMeans, centres: Floats) -> FittedParams:
    stopping = Stopping.of(task)
    centres = model.settle([task.x], centres, stopping)
    if task.blocks is not None:
        held = _held(with_progress(task.blocks(), task.observer), task.compute.seed)
        centres = model.settle(held, centres, stopping)
    return FittedParams({"centres": centres}, model.export())


def _held(batches: Iterator[Floats], seed: int) -> list[Floats]:
    """Every row, or the same random share of each batch when they exceed `HELD_CELLS`."""
    random = np.random.default_rng(seed)
    held: list[Floats] = []
    share, cells = 1.0, 0
    for batch in batches:
        held.append(batch[random.random(len(batch)) < share])
        cells += held[-1].size
        if cells > HELD_CELLS:
            share /= 2
            for i, rows in enumerate(held):
                held[i] = rows[random.random(len(rows)) < 0.5]
            cells = sum(rows.size for rows in held)
    return held
