"""The consensus start, the baselines and the choice of k, none of which needs a network."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale

from carclust.features.layout import Layout
from carclust.methods.base import FitInput
from carclust.methods.consensus.ensemble import consensus_partition
from carclust.methods.geometry import kmeans_labels
from carclust.methods.neighbours import nearest_neighbours
from carclust.methods.registry import method_named
from carclust.pipeline.fitting.choose_k import choose_k
from carclust.settings import Training

pytestmark = pytest.mark.filterwarnings("error")


def task_of(x, kind="number", weights=None):
    x = (x if kind == "level" else minmax_scale(x)).astype(np.float32)
    plain = Layout.of_numbers(x.shape[1])
    kinds = (kind,) * x.shape[1]
    layout = Layout(plain.sources, kinds, weights or plain.weights, plain.views)
    return FitInput(x * np.float32(layout.weights), layout)


def start_of(task, k, seed=0):
    return consensus_partition(task.x, task.layout, k, seed)


def blobs(sizes, seed=0):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    random = np.random.default_rng(seed)
    return random.normal(0, 6, (len(sizes), 6))[truth] + random.normal(size=(len(truth), 6)), truth


def test_groups_of_190_10_and_5_rows_are_found():
    x, truth = blobs([190, 10, 5])
    assert adjusted_rand_score(truth, start_of(task_of(x), 3)) == 1


def test_long_parallel_clusters_are_found_where_kmeans_cuts_across_them():
    random, truth = np.random.default_rng(0), np.arange(360) % 3
    x = random.normal(0, 3, (360, 1)) + random.normal(0, 0.4, (360, 4))
    x += np.array([[2, -2, 0, 0], [0, 2, -2, 0], [0, 0, 2, -2]])[truth]
    task = task_of(x)
    assert adjusted_rand_score(truth, start_of(task, 3)) > 0.95
    assert adjusted_rand_score(truth, kmeans_labels(task.x, 3, 0)) < 0.5


def test_the_graph_follows_curved_clusters_beyond_the_sample(monkeypatch):
    monkeypatch.setattr("carclust.methods.consensus.ensemble.VOTING_ROWS", 300)
    monkeypatch.setattr("carclust.methods.consensus.ensemble.GRAPH_ROWS", 800)
    x, truth = make_moons(1500, noise=0.06, random_state=0)
    assert adjusted_rand_score(truth, start_of(task_of(x), 2)) > 0.98


def test_a_sorted_table_larger_than_the_sample_is_labelled_throughout():
    x, truth = blobs([1500, 1200, 300])
    assert adjusted_rand_score(truth, start_of(task_of(x), 3)) == 1


def test_a_weight_decides_between_two_rival_splits():
    random = np.random.default_rng(0)
    halves = random.integers(2, size=(300, 2))
    x = halves + random.normal(0, 0.1, (300, 2))
    for column, weights in enumerate([(3.0, 1.0), (1.0, 3.0)]):
        assert adjusted_rand_score(halves[:, column], start_of(task_of(x, weights=weights), 2)) == 1


@pytest.mark.parametrize(
    ("x", "kind", "k"),
    [
        (np.array([[0.0], [1.0]]), "number", 2),
        (np.arange(7.0)[:, None], "number", 7),
        (np.repeat(np.eye(4), [2500, 1, 1, 1], axis=0), "number", 4),
        (np.repeat(np.eye(5) * 0.3, [90, 50, 30, 2, 1], axis=0), "level", 5),
        (np.repeat(np.eye(5) * 0.3, 40, axis=0), "level", 3),
        (np.repeat(np.eye(3), 5, axis=0), "component", 3),
        (np.random.default_rng(0).random((12, 500)), "number", 4),
    ],
)
def test_awkward_tables_fill_every_cluster_quietly(x, kind, k):
    task = task_of(x, kind)
    assert set(start_of(task, k)) == set(range(k))
    assert 2 <= choose_k(task, None).k <= len(np.unique(x, axis=0))


def test_neighbours_are_the_nearest_other_rows():
    x = np.random.default_rng(0).random((60, 3)).astype(np.float32)
    distances = np.linalg.norm(x[:, None] - x, axis=2)
    assert np.array_equal(nearest_neighbours(x, 5, 0), distances.argsort(axis=1)[:, 1:6])
    assert nearest_neighbours(x[:2], 3, 0).tolist() == [[1, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize("name", ["kmeans", "gmm"])
def test_a_baseline_keeps_its_numbers_through_a_refit_with_a_new_feature(name):
    x, truth = blobs([60, 40, 20])
    method, task = method_named(name), task_of(x)
    state = method.fit(task, 3, None).renumbered(np.array([2, 0, 1]))
    before = method.assigner(state, task.compute)(task.x)
    assert adjusted_rand_score(truth, before.labels) == 1
    assert np.allclose(before.membership.sum(axis=1), 1)
    wider = task_of(np.c_[x, np.zeros(len(x))])
    after = method.assigner(method.refit(wider, state, before.labels), task.compute)(wider.x)
    assert np.array_equal(after.labels, before.labels)


@pytest.mark.parametrize("k", range(2, 11))
def test_auto_finds_the_number_of_clear_blobs(k):
    evidence = choose_k(task_of(blobs([25] * k, seed=k)[0]), None).evidence
    assert (evidence.chosen, evidence.structured) == (k, True)
    assert [row.k for row in evidence.rows][:9] == list(range(2, 11))
    assert evidence.rows[-1].k > k


@pytest.mark.parametrize("cloud", ["gaussian", "uniform", "correlated", "flags"])
def test_auto_says_when_there_is_no_structure(cloud):
    random = np.random.default_rng(0)
    x = {
        "gaussian": random.normal(size=(300, 5)),
        "uniform": random.random((300, 2)),
        "correlated": random.normal(size=(300, 4)) @ random.normal(size=(4, 4)),
        "flags": random.integers(2, size=(300, 6)),
    }[cloud]
    assert not choose_k(replace(task_of(x), settings=Training(k="2..6")), None).evidence.structured


def test_auto_hands_on_the_start_that_a_fixed_k_would_get():
    task = task_of(blobs([30, 30, 30, 30])[0])
    choice = choose_k(replace(task, settings=Training(k="3..5")), network=object())
    assert np.array_equal(choice.start, start_of(task, choice.k))


def test_the_baselines_and_the_choice_of_k_do_without_mindspore():
    modules = ["methods.kmeans", "methods.gmm", "methods.consensus.scoring"]
    modules.append("pipeline.fitting.choose_k")
    code = "".join(f"import carclust.{name}; " for name in modules)
    subprocess.run(
        [sys.executable, "-c", code + "import sys; sys.exit('mindspore' in sys.modules)"],
        check=True,
    )
