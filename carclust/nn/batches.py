"""What the training loop needs to be told: how long to train, and on what."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from carclust.arrays import Arrays, Ints
from carclust.settings import Optimizer


@dataclass(frozen=True)
class Schedule:
    """The length and pace of one phase of training."""

    phase: str  # names the progress bar, the loss curves and the snapshot
    steps: int
    batch_size: int  # 0 is every row
    learning_rate: float
    optimizer: Optimizer = "adam"
    warmup: int = 0
    cooldown: int = 0  # the last steps, over which the rate falls towards zero
    accumulate: int = 1
    mixed_precision: bool = False

    def rate(self, step: int) -> float:
        """The learning rate of a step, counted from 0."""
        rising = (step + 1) / max(self.warmup, 1)
        falling = (self.steps - step) / max(self.cooldown, 1)
        return self.learning_rate * min(1.0, rising, falling)


@dataclass(frozen=True)
class Inputs:
    """An objective's arguments: `by_row`, then `shared`.

    Gradient accumulation splits `by_row` along its first axis and gives each part all of `shared`.
    """

    by_row: tuple[NDArray[np.generic], ...]
    shared: tuple[NDArray[np.generic], ...] = ()


class BatchProvider(ABC):
    """Feeds the loop. Whatever it must remember between steps lives in `state`, for resuming."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.state: Arrays = {}

    def before_step(self, step: int) -> bool:
        """Prepare for a step, or return False to stop before it."""
        return True

    @abstractmethod
    def inputs(self, rows: Ints, random: np.random.Generator) -> Inputs:
        """The objective's arguments for these rows. Their shapes must never change."""


class Snapshots(Protocol):
    """Where a long fit saves its progress, so that `--resume` can continue it."""

    def due(self) -> bool:
        """Whether it is time to save again."""

    def save(self, phase: str, arrays: Arrays) -> None:
        """Keep the progress of one phase of the fit."""

    def load(self, phase: str) -> Arrays | None:
        """What an interrupted run saved for this phase, when resuming."""
