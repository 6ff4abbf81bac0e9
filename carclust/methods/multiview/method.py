"""Block-wise multi-view fuzzy c-means (pmvaFCM), reconstructed from its paper's prose."""

from functools import reduce

import numpy as np

from carclust.arrays import Floats, Ints
from carclust.methods.base import (
    Assigner,
    Assignment,
    FitInput,
    FittedParams,
    Method,
    with_added_centres,
)
from carclust.methods.fuzzy.cmeans import (
    Stopping,
    firm_fuzzifier,
    memberships,
    power,
    with_progress,
)
from carclust.methods.geometry import distance_costs, sample_rows, single_threaded
from carclust.methods.multiview.admm import Objective, Solution, view_weights
from carclust.methods.multiview.blocks import Blocks, regrouped
from carclust.methods.multiview.canopy import Canopies
from carclust.methods.multiview.views import Views, shuffled_apart
from carclust.nn.architecture import Network
from carclust.settings import Compute

NEIGHBOURHOOD = 0.25
AGREEMENT = 0.1
ENTROPY = 0.2
TOLERANCE = 1e-4
BLOCK_ROWS = 10_000
PILOT_ROWS = 10_000  # clustered to convergence before the pass
PROBE_ROWS = 2_000  # enough to tell how well a view clusters
YAGER = 0.6
PICTURE_STEPS = 6

_Start = tuple[Floats, float]  # centres among the features, and the fuzzifier


class MultiviewFCM(Method):
    """Settles on a pilot sample from Canopy centres, then takes every row once, block by block."""

    options = frozenset(
        {"fuzzifier", "steps", "tolerance", "block_size"}
        | {"neighbourhood", "view_agreement", "view_entropy"}
    )
    passes_over_rows = True

    def fit(
        self, task: FitInput, k: int, network: Network | None, start: Ints | None = None
    ) -> FittedParams:
        with single_threaded():
            return _fitted(task, k, None)

    def refit(
        self, task: FitInput, previous: FittedParams, start: Ints, centres_only: bool = False
    ) -> FittedParams:
        earlier = previous.clusters["centres"] / previous.constants["stretch"]
        centres = with_added_centres(earlier, task.x, start)
        with single_threaded():
            return _fitted(task, len(centres), (centres, previous.constants["fuzzifier"].item()))

    def assigner(self, state: FittedParams, compute: Compute) -> Assigner:
        stretch, fuzzifier = state.constants["stretch"], state.constants["fuzzifier"].item()
        centres = state.clusters["centres"]

        def assign(x: Floats) -> Assignment:
            embedding = x * stretch
            membership = memberships(distance_costs(embedding, centres, alone=True), fuzzifier)
            own = membership.argmax(axis=0), np.arange(len(x))
            neutrality, refusal = picture_degrees(membership)
            extras = {"neutrality": neutrality[own], "refusal": refusal[own]}
            return Assignment(embedding, membership.T, extras)

        return assign


def _fitted(task: FitInput, k: int, previous: _Start | None) -> FittedParams:
    pilot = task.x[sample_rows(len(task.x), PILOT_ROWS, task.compute.seed)]
    blocks, solution = _started(task, pilot, k, previous)
    stopping = Stopping.of(task, TOLERANCE)
    solution, shares = blocks.objective.cluster(blocks.prepared(pilot), solution, None, stopping)
    size = task.settings.block_size or BLOCK_ROWS
    if task.blocks or len(task.x) > min(size, len(pilot)):
        batches = with_progress(task.blocks() if task.blocks else [task.x], task.observer)
        solution = blocks.passed(regrouped(batches, size), solution, pilot, shares)
    named = zip(dict.fromkeys(task.layout.views), solution.weights, strict=True)
    task.observer.note(f"View weights: {', '.join(f'{name} {w:.2f}' for name, w in named)}.")
    stretch = blocks.views.stretch(solution.weights)
    constants = {
        "fuzzifier": np.array(blocks.objective.fuzzifier),
        "stretch": stretch,
        "view_weights": solution.weights,
    }
    return FittedParams({"centres": blocks.views.joined(solution.centres) * stretch}, constants)


def _started(
    task: FitInput, pilot: Floats, k: int, previous: _Start | None
) -> tuple[Blocks, Solution]:
    """Weigh each view by itself first, so that noise shapes neither canopies nor neighbours."""
    settings, seed = task.settings, task.compute.seed
    random, entropy = np.random.default_rng(seed), settings.view_entropy or ENTROPY
    views = Views.of(task.layout.views, pilot)
    probe = pilot[sample_rows(len(pilot), PROBE_ROWS, seed)]
    by_chance = views.costs_alone(shuffled_apart(probe, task.layout.sources, random), k, seed)
    gains = by_chance.min(axis=1) - views.costs_alone(probe, k, seed).min(axis=1)
    weights = view_weights(gains.mean(axis=1), entropy)

    stretch = views.stretch(weights)
    canopies = Canopies.cover(pilot * stretch, k, random)
    if previous is None:
        centres: Floats = canopies.reduced(k, seed) / stretch
        default = firm_fuzzifier(distance_costs(pilot * stretch, centres * stretch))
    else:
        centres, default = previous

    fuzzifier = settings.fuzzifier or default
    chance = (memberships(by_chance, fuzzifier) ** fuzzifier * by_chance).sum(axis=1).mean(axis=1)
    agreement = AGREEMENT if settings.view_agreement is None else settings.view_agreement
    neighbourhood = NEIGHBOURHOOD if settings.neighbourhood is None else settings.neighbourhood
    objective = Objective(fuzzifier, agreement, entropy, chance)
    blocks = Blocks(objective, views, stretch, canopies, neighbourhood)
    return blocks, Solution(views.split(centres), weights)


def picture_degrees(membership: Floats) -> tuple[Floats, Floats]:
    """Neutrality and refusal, [k, rows]. A fixed number of steps keeps the rows independent."""
    refusal = np.full_like(membership, 0.3)
    for _ in range(PICTURE_STEPS):
        odds = np.exp(-refusal)
        neutrality = odds * ((1 - reduce(np.add, refusal) / len(odds)) / reduce(np.add, odds))
        held = np.clip(membership / (2 - refusal) + neutrality, 1e-6, 1 - 1e-6)
        refusal = 1 - held - power(1 - power(held, YAGER), 1 / YAGER)
    return neutrality, refusal
