"""The protocol between the pipeline and a clustering method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from carclust.arrays import Arrays, Floats, Ints
from carclust.features.layout import Layout
from carclust.methods.geometry import widened
from carclust.methods.holding import Claims, Metric, held_centres
from carclust.nn.architecture import History, Network
from carclust.nn.batches import Snapshots
from carclust.observer import Observer
from carclust.settings import Compute, Training


@dataclass(frozen=True)
class FitInput:
    """What a method is given to fit. It never holds labels."""

    x: Floats  # [rows, features] float32: a bounded sample from the whole table, shuffled
    layout: Layout
    settings: Training = field(default_factory=Training)
    compute: Compute = field(default_factory=Compute)
    observer: Observer = field(default_factory=Observer)
    blocks: Callable[[], Iterator[Floats]] | None = None  # every row, when x is only a sample
    snapshots: Snapshots | None = None


@dataclass(frozen=True)
class FittedParams:
    """A fitted method as plain arrays."""

    clusters: Arrays  # arrays whose first axis is the cluster; "centres" is always among them
    constants: Arrays = field(default_factory=dict)  # whatever else the method needs
    network: Network | None = None
    history: History = field(default_factory=dict)

    @property
    def k(self) -> int:
        return len(self.clusters["centres"])

    def renumbered(self, order: Ints) -> "FittedParams":
        """The same model, whose cluster i is this one's cluster `order[i]`."""
        return replace(self, clusters={name: a[order] for name, a in self.clusters.items()})


@dataclass(frozen=True)
class Assignment:
    """Where rows lie, and how much they belong to each cluster."""

    embedding: Floats  # [rows, d]: the space that the centres are in
    membership: Floats  # [rows, k]: rows sum to 1
    extras: dict[str, Floats] = field(default_factory=dict)  # further output columns, [rows] each

    @property
    def labels(self) -> Ints:
        return self.membership.argmax(axis=1)

    def renumbered(self, order: Ints) -> "Assignment":
        """The assignment that a model gives once it is renumbered by `order`."""
        return replace(self, membership=self.membership[:, order])

    def tempered(self, known: Floats) -> "Assignment":
        """The same labels, held less firmly by rows of which only a share is `known`."""
        partial = np.flatnonzero(known < 1)
        if not len(partial):
            return self
        membership = self.membership.copy()
        own = np.arange(len(partial)), membership[partial].argmax(axis=1)
        odds = np.maximum(membership[partial], 1e-3 / membership.shape[1]) ** known[partial, None]
        odds[own] *= 1.0001  # rounding must not hand the row to another cluster
        membership[partial] = odds / odds.sum(axis=1, keepdims=True)
        return replace(self, membership=membership)


Assigner = Callable[[Floats], Assignment]


def with_added_centres(centres: Floats, points: Floats, start: Ints) -> Floats:
    """Earlier centres, as wide as `points`, then the mean of each further cluster of `start`."""
    means = [points[start == new].mean(axis=0) for new in range(len(centres), start.max() + 1)]
    return np.vstack([widened(centres, points.shape[1]), *means])


class Method(ABC):
    """A clustering method. Instances hold no state."""

    options: ClassVar[frozenset[str]] = frozenset()  # the fields of Training that it reads
    has_network: ClassVar[bool] = False
    passes_over_rows: ClassVar[bool] = False  # whether it reads FitInput.blocks

    def reads(self, setting: str) -> bool:
        """Whether a field of Training applies to this method."""
        return setting in self.options or setting in ("k", "method")

    def pretrain(self, task: FitInput) -> Network | None:
        """Fit what does not depend on k, if the method has a network."""
        return None

    @abstractmethod
    def fit(
        self, task: FitInput, k: int, network: Network | None, start: Ints | None = None
    ) -> FittedParams:
        """Fit k clusters. `start` is a consensus partition of `task.x`, if one is already known."""

    @abstractmethod
    def refit(
        self, task: FitInput, previous: FittedParams, start: Ints, centres_only: bool = False
    ) -> FittedParams:
        """Continue from an earlier model, so that cluster i stays cluster i.

        `task.x` may have more features than `previous` saw: new levels, appended at the end.
        `start` labels its rows, and may add clusters after the earlier ones, unless `centres_only`.
        """

    def hold(
        self, state: FittedParams, previous: FittedParams, embedding: Floats, claims: Claims
    ) -> FittedParams:
        """A refitted state, changed as little as will keep the rows in their clusters.

        Moving the centres suits any method that gives a row to the nearest one in its embedding.
        """
        centres = held_centres(embedding, state.clusters["centres"], claims, Metric())
        return replace(state, clusters=state.clusters | {"centres": centres})

    @abstractmethod
    def assigner(self, state: FittedParams, compute: Compute) -> Assigner:
        """Return the function that labels rows. Its answer for a row depends on that row alone."""
