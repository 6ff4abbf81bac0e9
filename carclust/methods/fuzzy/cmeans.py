"""The arithmetic that the fuzzy methods share.

Costs and memberships are [k, rows]: NumPy reduces over a short first axis many times faster than
over a short last one.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from carclust.arrays import Arrays, Floats
from carclust.methods.base import Assignment, FitInput
from carclust.methods.geometry import distance_costs
from carclust.observer import Observer
from carclust.settings import Training

SMALLEST_COST = 1e-20
LOG_FLOOR = -30.0  # smaller memberships would become denormal numbers, which are slow
FUZZIFIERS = (2.0, 1.5, 1.3, 1.2, 1.15, 1.1, 1.05, 1.02)
FIRM = 0.85  # the mean membership that every cluster keeps of its own rows, by default
CHUNK_CELLS = 2**16  # memberships computed at once: they stay in the processor's cache


def memberships(costs: Floats, fuzzifier: float) -> Floats:
    """The memberships that minimise sum(u^m * costs), in logs so that m near 1 cannot overflow."""
    logs = np.log(np.maximum(costs, SMALLEST_COST))
    logs -= logs.min(axis=-2, keepdims=True)
    logs *= -1 / (fuzzifier - 1)
    shares = np.exp(np.maximum(logs, LOG_FLOOR, out=logs), out=logs)
    total = reduce(np.add, shares.swapaxes(0, -2))  # sum() adds a lone row in another order
    shares /= total[..., None, :]
    return shares


def firm_fuzzifier(costs: Floats) -> float:
    """The largest of the usual fuzzifiers at which no cluster's memberships flatten.

    No one value suits every table: the more features and clusters, the more alike the costs.
    """
    nearest = costs.argmin(axis=0)
    sizes = np.bincount(nearest)
    for fuzzifier in FUZZIFIERS:
        held = np.bincount(nearest, memberships(costs, fuzzifier).max(axis=0))
        if (held >= FIRM * sizes).all():
            break
    return fuzzifier


def power(base: Floats, exponent: float) -> Floats:
    """NumPy vectorises exp and log on every processor, and its own power only on a few."""
    return np.exp(exponent * np.log(base))


def pulls(membership: Floats, fuzzifier: float) -> Floats:
    """How hard each row draws each centre: u^m, times k^m so that a large m cannot underflow."""
    scaled = np.maximum(membership * membership.shape[-2], float(np.exp(LOG_FLOOR)))
    return power(scaled, fuzzifier)


def weighted_means(sums: Floats, mass: Floats, otherwise: Floats) -> Floats:
    """Divide each cluster's sum by its mass. A cluster that nothing draws keeps its centre."""
    return np.divide(sums, mass[:, None], out=otherwise.copy(), where=mass[:, None] > 0)


def total_variance(x: Floats) -> float:
    """The rows' mean squared distance from their mean, or 1 if they are all the same."""
    return float(x.var(axis=0, dtype=np.float64).sum()) or 1.0


def chunks(parts: Iterable[Floats], size: int) -> Iterator[Floats]:
    """The rows of `parts`, as views of at most `size` rows."""
    return (part[start : start + size] for part in parts for start in range(0, len(part), size))


def with_progress(batches: Iterable[Floats], observer: Observer) -> Iterator[Floats]:
    """The same batches, with the count of their rows reported as progress."""
    rows = 0
    for batch in batches:
        yield batch
        rows += len(batch)
        observer.progress("Passing over all rows", rows, None)
    observer.progress("Passing over all rows", rows, rows)


@dataclass(frozen=True)
class Stopping:
    """When an alternation ends: after `steps`, or once no centre moves by `tolerance`."""

    steps: int = 300
    tolerance: float = 1e-5  # a share of the rows' root mean squared distance from their mean
    observer: Observer = field(default_factory=Observer)

    @classmethod
    def of(cls, task: FitInput, tolerance: float = tolerance) -> "Stopping":
        """The user's limits, with progress sent to the task's observer."""
        settings = task.settings
        tolerance = tolerance if settings.tolerance is None else settings.tolerance
        return cls(settings.steps or cls.steps, tolerance, task.observer)

    def reached(self, step: int, squared_move: float) -> bool:
        """Report a step, and say whether it is the last one needed."""
        rested = bool(squared_move <= self.tolerance**2)
        self.observer.progress("Clustering", self.steps if rested else step, self.steps)
        return rested


@dataclass(frozen=True)
class CMeans:
    """Fuzzy c-means: plain, or through a Gaussian kernel of width `sigma`."""

    fuzzifier: float
    sigma: float | None = None

    @classmethod
    def suited(
        cls, settings: Training, x: Floats, centres: Floats, sigma: float | None
    ) -> "CMeans":
        """The user's model, with `sigma` and a fuzzifier that suits these rows as its defaults."""
        model = cls(FUZZIFIERS[0], sigma).following(settings)
        costs = model.costs(distance_costs(x, centres))
        return cls(settings.fuzzifier or firm_fuzzifier(costs), model.sigma)

    @classmethod
    def restore(cls, constants: Arrays) -> "CMeans":
        """The inverse of `export`."""
        sigma = constants.get("sigma")
        return cls(constants["fuzzifier"].item(), None if sigma is None else sigma.item())

    def export(self) -> Arrays:
        """The constants of a fitted state."""
        return {name: np.array(value) for name, value in vars(self).items() if value is not None}

    def following(self, settings: Training) -> "CMeans":
        """This model, but for what the user has set."""
        sigma = self.sigma and (settings.sigma or self.sigma)
        return CMeans(settings.fuzzifier or self.fuzzifier, sigma)

    def costs(self, distances: Floats) -> Floats:
        """The squared distances themselves, or 1 - K."""
        if self.sigma is None:
            return distances
        return -np.expm1(distances / (-2 * self.sigma**2))

    def step(self, parts: Sequence[Floats], centres: Floats) -> Floats:
        """Update the memberships, and return the centres that they give."""
        sums, mass = np.zeros(centres.shape), np.zeros(len(centres))
        for rows in chunks(parts, max(CHUNK_CELLS // len(centres), 256)):
            costs = self.costs(distance_costs(rows, centres))
            pull = pulls(memberships(costs, self.fuzzifier), self.fuzzifier)
            if self.sigma is not None:
                pull *= 1 - costs
            sums += pull @ rows
            mass += pull.sum(axis=1)
        return weighted_means(sums, mass, centres)

    def settle(self, parts: Sequence[Floats], centres: Floats, stopping: Stopping) -> Floats:
        """Step until the centres rest. `parts` together hold the rows."""
        stride = sum(map(len, parts)) // 10_000 + 1
        scale = total_variance(np.concatenate([part[::stride] for part in parts]))
        for step in range(1, stopping.steps + 1):
            before, centres = centres, self.step(parts, centres)
            if stopping.reached(step, np.square(centres - before).sum(axis=1).max() / scale):
                break
        return centres

    def assign(self, x: Floats, centres: Floats) -> Assignment:
        """Each row's memberships, from that row alone."""
        distances = distance_costs(x, centres, alone=True)
        membership = memberships(self.costs(distances), self.fuzzifier)
        if self.sigma is not None:
            _break_ties(membership, distances)
        return Assignment(x, membership.T)


def _break_ties(membership: Floats, distances: Floats) -> None:
    """Beyond the kernel's reach all costs round to 1: give the nearest centre the last bit."""
    nearest = distances.argmin(axis=0)
    tied = np.flatnonzero(membership.argmax(axis=0) != nearest)
    membership[nearest[tied], tied] = np.nextafter(membership[:, tied].max(axis=0), 2)
