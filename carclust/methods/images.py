"""How a convolutional network is trained on rows that are images."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.errors import UsageError
from carclust.features.layout import Layout
from carclust.methods.consensus import consensus_partition
from carclust.methods.consensus_graph import Graph
from carclust.methods.image_edges import edge_components
from carclust.methods.neighbours import nearest_among
from carclust.methods.partitions import sample_rows, steady
from carclust.methods.regimen import NEIGHBOURS, Regimen
from carclust.nn.augment import perturbed
from carclust.nn.lesson import Schedule

LAYERS = {"dcec": (32, 64, 128), "dcnn": (16, 32, 64, 256, 128)}
GRAPH_ROWS = 10_000
GRAPH_PIECES = 100
LEAST_ROWS = 50


class ImageRegimen(Regimen):
    def defaults(self) -> dict[str, Any]:
        return {
            "layers": LAYERS[self.task.settings.network],
            "code_size": 10,
            "noise": 0.0,
            "shift": min(self.shape) / 12,
            "rotation": 10.0,
            "neighbour_weight": 0.1,
            "layerwise": False,
            "pretrain_steps": 1000,
            "pretrain_batch_size": 128,
            "pretrain_learning_rate": 2e-3,
            "anchor_steps": 200,
            "steps": 1000,
            "batch_size": 128,
            "learning_rate": 1e-3,
            "gamma": 0.1,
            "update_interval": 200,
            "tolerance": 0.0,
        }

    @property
    def shape(self) -> tuple[int, int]:
        shape = self.task.layout.image_shape
        if shape is None:
            raise UsageError(
                f"--network {self.task.settings.network} is for rows that are images. "
                "Give their size, such as --image-shape 28x28, or use --network dense."
            )
        return shape

    def corrupted(self, clean: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
        images = clean.reshape(-1, *self.shape)
        images = perturbed(images, self.settings.shift, self.settings.rotation, random)
        return super().corrupted(images.reshape(clean.shape), random)

    def neighbours(self, round_: int, embed: Callable[[], Floats]) -> Ints:
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(self._edges) - 1))
        return search.fit(self._edges).kneighbors(return_distance=False)

    def start(self, k: int, code: Floats, consensus: Ints | None = None) -> Ints:
        """A consensus that is already known was taken on pixels, so it is set aside."""
        return super().start(k, code)

    def consensus(self, k: int, code: Floats) -> Ints:
        edges, seed = self._edges, self.task.compute.seed
        sample = sample_rows(len(edges), GRAPH_ROWS, seed)
        with steady():
            labels = Graph(edges[sample], GRAPH_PIECES, seed).partition(k)
            if labels is not None and np.bincount(labels, minlength=k).min() >= LEAST_ROWS:
                return labels[nearest_among(edges, edges[sample], 1)[:, 0]]
        return consensus_partition(edges, Layout.of_numbers(edges.shape[1]), k, seed, code)

    def _schedule(self, phase: str, prefix: str) -> Schedule:
        schedule = super()._schedule(phase, prefix)
        return replace(schedule, cooldown=schedule.steps // 2)

    @cached_property
    def _edges(self) -> Floats:
        return edge_components(self.task.x.reshape(-1, *self.shape), self.task.compute.seed)
