"""What depends on the kind of input when a network trains: defaults, corruption, neighbours."""

from collections.abc import Mapping
from functools import cached_property
from math import ceil
from typing import Any

import msgspec
import numpy as np

from carclust.arrays import Floats, Ints
from carclust.errors import UsageError
from carclust.methods.base import FitInput
from carclust.methods.geometry import kmeans_labels, single_threaded
from carclust.methods.neighbours import nearest_neighbours
from carclust.nn.architecture import Architecture
from carclust.nn.batches import Schedule

NEIGHBOURS = 10
NOISE_ROWS = 2048


class TrainingSetup:
    """How a network is trained on a table. `settings` has every default filled in."""

    def __init__(self, task: FitInput, overrides: Mapping[str, Any] | None = None) -> None:
        """`overrides` are a method's own defaults. The user's settings win over them."""
        self.task = task
        defaults = {**self.defaults(), **(overrides or {})}
        unset = {name: v for name, v in defaults.items() if getattr(task.settings, name) is None}
        self.settings: Any = msgspec.structs.replace(task.settings, **unset)

    def defaults(self) -> dict[str, Any]:
        """The settings that suit a table of this shape."""
        if self.task.settings.shift or self.task.settings.rotation:
            raise UsageError("--shift and --rotation apply only to --network dcec or dcnn.")
        rows = len(self.task.x)
        large = rows > 2000
        return {
            "layers": (128, 64),
            "code_size": 10,
            "noise": 0.05,
            "neighbour_weight": 0.0,
            "layerwise": False,
            "pretrain_steps": 200 if large else 100,
            "pretrain_batch_size": 128,
            "pretrain_learning_rate": 5e-3,
            "anchor_steps": min(max(rows // 2, 150), 700),
            "steps": 60,
            "batch_size": 256 if large else 128,
            "learning_rate": 5e-3,
            "gamma": 0.1,
            "update_interval": 20,
            "tolerance": 0.001,
        }

    def corrupted(self, clean: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the network's input, and what it should rebuild from that."""
        if not self.settings.noise:
            return clean, clean
        with_blanks = self.task.layout.with_blanks
        noisy = with_blanks(clean, random) if with_blanks else clean
        return noisy + self._noise[random.integers(NOISE_ROWS, size=len(clean))], clean

    def neighbours(self) -> Ints:
        """[rows, count]: each row's neighbours."""
        return nearest_neighbours(self.task.x, NEIGHBOURS, self.task.compute.seed)

    def smooth_assignments(self, q: Floats) -> Floats:
        """The assignments that self-training sharpens into its target."""
        return q

    def consensus(self, k: int) -> Ints:
        """The partition that `--init consensus` starts from."""
        from carclust.methods.consensus.ensemble import consensus_partition

        return consensus_partition(self.task.x, self.task.layout, k, self.task.compute.seed)

    def start(self, k: int, code: Floats, consensus: Ints | None = None) -> Ints:
        """The partition that self-training starts from."""
        if self.settings.init == "consensus":
            return self.consensus(k) if consensus is None else consensus
        with single_threaded():
            if self.settings.init == "kmeans":
                return kmeans_labels(code, k, self.task.compute.seed, restarts=20)
            from sklearn.mixture import GaussianMixture

            mixture = GaussianMixture(k, n_init=3, random_state=self.task.compute.seed)
            labels: Ints = mixture.fit_predict(code.astype(np.float64))
            return labels

    @property
    def architecture(self) -> Architecture:
        self.settings.refuse_huge_network(self.task.x.shape[1])
        return Architecture(
            kind=self.settings.network,
            inputs=self.task.x.shape[1],
            layers=self.settings.layers,
            code_size=self.settings.code_size,
            image_shape=self.task.layout.image_shape,
        )

    def pretraining_schedule(self) -> Schedule:
        return self._schedule("pretraining", "pretrain_")

    def training_schedule(self) -> Schedule:
        return self._schedule("training", "")

    def _schedule(self, phase: str, prefix: str) -> Schedule:
        steps, epochs, batch_size, rate, optimizer = (
            getattr(self.settings, prefix + name)
            for name in ("steps", "epochs", "batch_size", "learning_rate", "optimizer")
        )
        rows = len(self.task.x)
        if epochs:
            steps = epochs * ceil(rows / (batch_size * self.settings.accumulate or rows))
        return Schedule(
            phase,
            steps,
            batch_size,
            rate,
            optimizer,
            warmup=self.settings.warmup,
            accumulate=self.settings.accumulate,
            mixed_precision=self.settings.mixed_precision,
        )

    @cached_property
    def _noise(self) -> Floats:
        """Rows of Gaussian noise to draw from: on a wide table, fresh ones cost half a step."""
        x, random = self.task.x, np.random.default_rng(self.task.compute.seed)
        spread: Floats = x.std(axis=0) * np.float32(self.settings.noise)
        return random.standard_normal((NOISE_ROWS, x.shape[1]), np.float32) * spread
