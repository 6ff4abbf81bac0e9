"""Multi-view c-means: each step against its definition, then the views and the pass."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from carclust.methods.fuzzy.cmeans import CMeans, Stopping
from carclust.methods.multiview import admm
from carclust.methods.multiview.blocks import regrouped
from carclust.methods.multiview.canopy import NEIGHBOURS, Canopies
from carclust.methods.multiview.method import picture_degrees
from carclust.observer import Observer
from tests.test_fuzzy import blobs, fitted, task_of


def least_on_simplex(function, size):
    return minimize(
        function,
        np.full(size, 1 / size),
        bounds=[(1e-12, 1)] * size,
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
        tol=1e-13,
    ).x


def plain_block(x):
    return admm.Block([x[:, :3], x[:, 3:]], np.zeros((2, len(x))))


def started(x):
    centres = x[[0, len(x) // 2, -1]]
    return admm.Solution([centres[:, :3], centres[:, 3:]], np.array([0.5, 0.5]))


@pytest.mark.parametrize(("fuzzifier", "rounds"), [(2, 1), (1.3, 200), (3, 30)])
def test_the_membership_step_finds_the_constrained_minimum(fuzzifier, rounds):
    random = np.random.default_rng(0)
    costs, target = random.random((1, 4, 8)), random.normal(0.25, 1.5, (1, 4, 8))
    found = np.full_like(costs, 0.25)
    for _ in range(rounds):
        found = admm.pulled_towards(target, costs, found, fuzzifier)
    assert (found == 0).any()
    for ours, cost, aim in zip(found[0].T, costs[0].T, target[0].T, strict=True):
        best = least_on_simplex(
            lambda u, cost=cost, aim=aim: cost @ u**fuzzifier + admm.RHO / 2 * sum((u - aim) ** 2),
            4,
        )
        np.testing.assert_allclose(ours, best, atol=1e-3)


def test_view_weights_minimise_cost_plus_entropy():
    gains = np.array([0.3, 0.0, 0.1])
    best = least_on_simplex(lambda w: -w @ gains + 0.2 * w @ np.log(w), 3)
    np.testing.assert_allclose(admm.view_weights(gains, 0.2), best, atol=1e-5)


def test_shrinking_matches_a_full_svd_and_spares_the_largest_value():
    stack = np.random.default_rng(0).random((4, 3, 10))
    left, values, right = np.linalg.svd(stack.reshape(4, -1), full_matrices=False)
    threshold = values[2:].mean()
    values[1:] = np.maximum(values[1:] - threshold, 0)
    expected = (left * values @ right).reshape(stack.shape)
    np.testing.assert_allclose(admm.shrink_singular_values(stack, threshold), expected, atol=1e-9)


def test_a_blocks_costs_are_a_rows_own_plus_its_neighbours():
    x = blobs(rows=60)[0].astype(float)
    canopies, between = Canopies.cover(x, 3, np.random.default_rng(0)), cdist(x, x, "sqeuclidean")
    neighbours, ranks = canopies.neighbours(x), slice(1, NEIGHBOURS + 1)
    near = np.sort(between)[:, ranks] <= canopies.reach + 1e-12
    assert 0 < near.mean() < 1
    nearest = np.where(near, between.argsort()[:, ranks], np.arange(len(x))[:, None])
    np.testing.assert_array_equal(neighbours.T, nearest)
    own = cdist(x[:3], x, "sqeuclidean")
    expected = (own + 0.7 * own[:, neighbours].mean(axis=1)) / 1.7
    found = admm.Block.of([x], neighbours, 0.7).costs([x[:3]])[0]
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_neighbours_in_a_large_block_are_other_rows_of_the_same_cluster():
    x, classes = blobs(rows=4000, k=8)
    neighbours = Canopies.cover(x, 8, np.random.default_rng(0)).neighbours(x)
    assert (classes[neighbours] == classes).mean() > 0.99
    assert (neighbours != np.arange(len(x))).mean() > 0.8


def test_views_that_need_not_agree_are_each_plain_c_means():
    x = blobs(noise=0.2)[0].astype(float)
    objective, stopping = admm.Objective(1.5, 0, 1, np.zeros(2)), Stopping(500, 1e-8)
    solution, _ = objective.cluster(plain_block(x), started(x), None, stopping)
    alone = CMeans(1.5).settle([x[:, 3:]], started(x).centres[1], stopping)
    np.testing.assert_allclose(solution.centres[1], alone, atol=1e-5)


def test_agreement_brings_the_views_together_without_flattening_them():
    x = blobs(noise=0.2)[0].astype(float)

    def memberships_at(agreement):
        objective = admm.Objective(2, agreement, 1, np.zeros(2))
        _, shares = objective.cluster(plain_block(x), started(x), None, Stopping(100, 0))
        return np.sqrt(shares.pull) / 3

    free, loose, tight = map(memberships_at, (0, 0.01, 10))
    gaps = [np.abs(first - second).mean() for first, second in (free, loose, tight)]
    assert gaps[0] > gaps[1] > 10 * gaps[2]
    assert tight.max(axis=1).mean() > 0.55


def test_carried_centres_stand_for_the_rows_behind_them():
    x = blobs(noise=0.2)[0].astype(float)
    objective, stopping = admm.Objective(1.5, 0, 1, np.zeros(2)), Stopping(500, 1e-8)
    together, shares = objective.cluster(plain_block(x), started(x), None, stopping)
    carried = shares.totals(times=(np.arange(len(x)) >= 100).astype(float))
    again, _ = objective.cluster(plain_block(x[:100]), started(x), carried, stopping)
    assert carried.rows == len(x) - 100
    np.testing.assert_allclose(again.centres, together.centres, atol=1e-5)
    np.testing.assert_allclose(again.weights, together.weights, atol=1e-5)


@pytest.mark.parametrize("width", [1, 2, 20])
def test_a_noise_view_gets_the_lowest_weight_whatever_its_width(width):
    x, classes = blobs(rows=300)
    noise = np.random.default_rng(1).random((len(x), width), np.float32) * 3
    x, notes = np.hstack([x, noise]), []
    observer = type("Notes", (Observer,), {"note": staticmethod(notes.append)})()
    task = replace(task_of(x, ("a",) * 3 + ("b",) * 3 + ("noise",) * width), observer=observer)
    state, assign = fitted("multiview-fcm", task, 3)
    weights = state.constants["view_weights"]
    assert weights[2] < weights[:2].min() / 2
    assert f"noise {weights[2]:.2f}" in notes[0]
    assert adjusted_rand_score(classes, assign(x).labels) > 0.98
    assert adjusted_rand_score(classes, fitted("fcm", task, 3)[1](x).labels) < 0.7


def test_one_pass_over_a_sorted_file_finds_the_centres_of_all_its_rows():
    x, _ = blobs(rows=12_000, k=4, noise=0.2)

    def centres(sample, rows=None):
        batches = iter(() if rows is None else np.array_split(rows, 7))  # can be read only once
        blocks = None if rows is None else lambda: batches
        task = task_of(sample, blocks=blocks, block_size=500, fuzzifier=1.3)
        state, _ = fitted("multiview-fcm", task, 4)
        return state.clusters["centres"] / state.constants["stretch"]

    truth = centres(x)
    orders = [np.arange(len(x)), x[:, 0].argsort(), np.random.default_rng(0).permutation(len(x))]
    gaps = [cdist(truth, centres(x[::40], x[order])).min(axis=1).max() for order in orders]
    assert max(gaps) < cdist(truth, centres(x[::40])).min(axis=1).max() / 2


@given(st.lists(st.integers(0, 40), max_size=12), st.integers(1, 15))
def test_regrouping_keeps_every_row_in_order(sizes, size):
    batches = np.split(np.arange(sum(sizes)), np.cumsum(sizes, dtype=int))
    blocks = list(regrouped(batches, size))
    assert [row for block in blocks for row in block] == list(range(sum(sizes)))
    assert all(len(block) == size for block in blocks[:-1])
    assert all(0 < len(block) < 2 * size for block in blocks)


def test_picture_degrees_solve_their_equations_and_refusal_marks_ambiguity():
    membership = np.array([[1, 0, 0], [0.8, 0.2, 0], [0.5, 0.5, 0]]).T
    neutrality, refusal = picture_degrees(membership)
    shares = np.exp(-refusal) / np.exp(-refusal).sum(axis=0)
    np.testing.assert_allclose(neutrality, shares * (1 - refusal.mean(axis=0)), atol=1e-3)
    held = membership / (2 - refusal) + neutrality
    np.testing.assert_allclose(refusal, 1 - held - (1 - held**0.6) ** (1 / 0.6), atol=1e-3)
    assert refusal[0, 0] < refusal[0, 1] < refusal[0, 2]
