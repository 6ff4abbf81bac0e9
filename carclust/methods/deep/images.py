"""How a convolutional network is trained on rows that are images."""

from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.errors import UsageError
from carclust.features.layout import Layout
from carclust.methods.deep.image_edges import edge_components
from carclust.methods.deep.setup import NEIGHBOURS, TrainingSetup
from carclust.methods.geometry import sample_rows, single_threaded
from carclust.methods.neighbours import nearest_among
from carclust.nn.batches import Schedule
from carclust.nn.conv.augment import perturbed
from carclust.nn.conv.networks import DCNN_DENSE_LAYERS

LAYERS = {"dcec": (32, 64, 128), "dcnn": (16, 32, 64, 256, 128)}
BATCH_SIZE = 128
LEAST_GRAPH_CLUSTER = 200  # rows: with fewer, the usual vote does better than the graph
VOTING_ROUNDS = 5


class ImageSetup(TrainingSetup):
    """Images are corrupted by moving them, and are neighbours when their edges run alike."""

    def defaults(self) -> dict[str, Any]:
        """The settings that suit this network, and this many images of this size."""
        self._require_images()
        self._require_layers()
        steps = min(max(10 * len(self.task.x) // BATCH_SIZE, 200), 1500)  # ten passes
        return {
            "layers": LAYERS[self.task.settings.network],
            "code_size": 10,
            "noise": 0.0,
            "shift": min(self._shape) / 12,
            "rotation": 10.0,
            "neighbour_weight": 0.1,
            "layerwise": False,
            "pretrain_steps": steps,
            "pretrain_batch_size": BATCH_SIZE,
            "pretrain_learning_rate": 1e-3,  # at twice this, dcnn's sigmoid can saturate for good
            "anchor_steps": steps,
            "steps": 2 * steps,
            "batch_size": BATCH_SIZE,
            "learning_rate": 2e-3,
            "gamma": 1.0,
            "update_interval": -(-2 * steps // 3),
            "tolerance": 0.0,  # an early stop would skip the falling rate
        }

    def corrupted(self, clean: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Shift and rotate each image. That copy, before any noise, is the one to rebuild."""
        images = clean.reshape(-1, *self._shape)
        images = perturbed(images, self.settings.shift, self.settings.rotation, random)
        return super().corrupted(images.reshape(clean.shape), random)

    def neighbours(self) -> Ints:
        """[rows, count]: the images whose edges are most like each one's."""
        return self._neighbours

    def smooth_assignments(self, q: Floats) -> Floats:
        """Give an image's neighbours two thirds of the say: alone, it confirms its own errors."""
        count = max(len(q) // (4 * q.shape[1]), 1)  # well under a cluster's size
        nearest = self._neighbours[:, :count].T
        return (q + sum(q[others] for others in nearest) * (2 / len(nearest))) / 3

    def start(self, k: int, code: Floats, consensus: Ints | None = None) -> Ints:
        """The partition to start from. One made in choosing k compared pixels, and is set aside."""
        return super().start(k, code)

    def consensus(self, k: int) -> Ints:
        """Follow the gaps in the neighbour graph or, with too few images, take the usual vote."""
        from carclust.methods.consensus.ensemble import (
            GRAPH_PIECES,
            GRAPH_ROWS,
            consensus_partition,
        )
        from carclust.methods.consensus.graph import Graph

        edges, seed = self._edges, self.task.compute.seed
        sample = sample_rows(len(edges), GRAPH_ROWS, seed)
        with single_threaded():
            labels = Graph(edges[sample], GRAPH_PIECES, seed).partition(k)
            if labels is not None:
                labels = self._voted(labels[nearest_among(edges, edges[sample], 1)[:, 0]], k)
                if np.bincount(labels, minlength=k).min() >= LEAST_GRAPH_CLUSTER:
                    return labels
        return consensus_partition(edges, Layout.of_numbers(edges.shape[1]), k, seed)

    def _voted(self, labels: Ints, k: int) -> Ints:
        shares: Floats = np.eye(k, dtype=np.float32)[labels]
        for _ in range(VOTING_ROUNDS):
            shares = self.smooth_assignments(shares)
        return shares.argmax(axis=1)

    def _schedule(self, phase: str, prefix: str) -> Schedule:
        schedule = super()._schedule(phase, prefix)
        return replace(schedule, cooldown=schedule.steps // 2)

    def _require_images(self) -> None:
        layout, network = self.task.layout, self.task.settings.network
        if layout.image_shape is None:
            raise UsageError(
                f"--network {network} is for rows that are images. Give their height and width, "
                "such as --image-shape 28x28, or use --network dense."
            )
        if others := layout.sources[prod(layout.image_shape) :]:
            raise UsageError(
                f"--network {network} reads only pixels, and column {others[0]!r} is not one. "
                "Leave it out with --ignore, or use --network dense."
            )

    def _require_layers(self) -> None:
        layers, network = self.task.settings.layers, self.task.settings.network
        dense = DCNN_DENSE_LAYERS if network == "dcnn" else 0
        if layers is not None and len(layers) <= dense:
            raise UsageError(
                f"--layers leaves --network {network} no convolution. Give at least {dense + 1} "
                f"widths; the default is {','.join(map(str, LAYERS[network]))}."
            )

    @property
    def _shape(self) -> tuple[int, int]:
        assert self.task.layout.image_shape is not None
        return self.task.layout.image_shape

    @cached_property
    def _edges(self) -> Floats:
        with single_threaded():
            return edge_components(self.task.x.reshape(-1, *self._shape), self.task.compute.seed)

    @cached_property
    def _neighbours(self) -> Ints:
        """Searched among all images: those from a sample are too far apart to mend its borders."""
        from sklearn.neighbors import NearestNeighbors

        count = min(NEIGHBOURS, len(self._edges) - 1)
        search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(self._edges)
        with single_threaded():
            return search.kneighbors(return_distance=False)
