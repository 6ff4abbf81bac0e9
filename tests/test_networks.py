"""The layers, losses and training loop, against arithmetic done by hand or in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carclust.errors import InputError
from carclust.nn.architecture import Architecture
from carclust.nn.autoencoder import weights_of
from carclust.nn.batches import BatchProvider, Inputs, Schedule
from carclust.nn.build import new_autoencoder
from carclust.nn.clustering import ClusteringLayer, target_distribution
from carclust.nn.inference import apply
from carclust.nn.loop import train
from carclust.nn.losses import (
    AutoencoderLoss,
    PretrainingLoss,
    SelfTrainingLoss,
    clustering_loss,
    neighbour_loss,
)
from carclust.nn.runtime import compiled, ms, session
from carclust.observer import Observer
from carclust.settings import Compute

EAGER, GRAPH = Compute(mode="pynative"), Compute(mode="graph")
SMALL = Architecture(kind="dense", inputs=5, layers=(8,), code_size=3)
X = np.random.default_rng(0).random((24, 5), np.float32)
P = np.random.default_rng(1).dirichlet([1, 1], 24).astype(np.float32)


@pytest.fixture(autouse=True)
def _runtime():
    with session(EAGER):
        yield


def tensor(values, dtype=np.float32):
    return ms.Tensor(np.array(values, dtype))


class Noisy(BatchProvider):
    def __init__(self):
        super().__init__(len(X))
        self.seen = []

    def inputs(self, rows, random):
        self.seen.append(rows)
        noisy = X[rows] + 0.1 * random.standard_normal((len(rows), 5), np.float32)
        own = np.arange(len(rows), dtype=np.int32)
        return Inputs((noisy, X[rows], own), (X[(rows + 1) % len(X)],))


def trained(compute=EAGER, provider=None, **schedule):
    autoencoder = new_autoencoder(SMALL, 0)
    plan = Schedule(
        **{"phase": "p", "steps": 6, "batch_size": 12, "learning_rate": 0.05} | schedule
    )
    objective = PretrainingLoss(AutoencoderLoss(autoencoder, 1, 0.5))
    history = train(objective, provider or Noisy(), plan, compute, Observer())
    return np.concatenate([w.ravel() for w in weights_of(autoencoder).values()]), history


def test_soft_assignment_is_the_student_t_kernel():
    layer = ClusteringLayer(np.array([[0, 0], [3, 0]]))
    q = layer(tensor([[1, 0]])).asnumpy()  # squared distances 1 and 4: kernels 1/2 and 1/5
    assert q[0] == pytest.approx([5 / 7, 2 / 7], rel=1e-5)


@pytest.mark.parametrize("alpha", [0.5, 3.0, 1000.0])
def test_alpha_is_the_degrees_of_freedom(alpha):
    kernel = (1 + np.array([1, 4]) / alpha) ** (-(alpha + 1) / 2)
    q = ClusteringLayer(np.array([[0, 0], [3, 0]]), alpha)(tensor([[1, 0], [1e4, 0]])).asnumpy()
    assert q[0] == pytest.approx(kernel / kernel.sum(), rel=1e-3)
    assert q[1].sum() == pytest.approx(1)


def test_the_target_squares_and_divides_by_cluster_size():
    q = np.array([[0.8, 0.2], [0.6, 0.4]])
    first = np.array([0.64 / 1.4, 0.04 / 0.6])
    assert target_distribution(q)[0] == pytest.approx(first / first.sum())


def test_the_balanced_target_lifts_a_small_cluster_less():
    q = np.array([[0.9, 0.1]] * 20 + [[0.6, 0.4]])
    assert target_distribution(q)[-1].argmax() == 1
    assert target_distribution(q, beta=100)[-1].argmax() == 0


@pytest.mark.parametrize("compute", [EAGER, GRAPH], ids=["pynative", "graph"])
def test_the_clustering_loss_is_a_mean_over_rows_of_a_sum_over_clusters(compute):
    p, q = np.array([[1, 0], [0.3, 0.7]]), np.array([[0.8, 0.2], [0.5, 0.5]])
    expected = (np.log(1 / 0.8) + 0.3 * np.log(0.6) + 0.7 * np.log(1.4)) / 2
    found = compiled(clustering_loss, compute)(tensor(p), tensor(q))
    assert float(found) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("compute", [EAGER, GRAPH], ids=["pynative", "graph"])
def test_the_neighbour_loss_is_the_surprise_of_picking_the_partner(compute):
    code, partners, own = X[:4], X[10:16], np.array([2, 0, 5, 1])
    kernel = 1 / (1 + ((code[:, None] - partners) ** 2).sum(axis=2))
    expected = -np.log(kernel[range(4), own] / kernel.sum(axis=1)).mean()
    found = compiled(neighbour_loss, compute)(tensor(code), tensor(partners), tensor(own, np.int32))
    assert float(found) == pytest.approx(expected, rel=1e-5)


def test_the_gradient_of_the_centres_is_the_papers_equation_5():
    autoencoder, centres = new_autoencoder(SMALL, 0), X[:2, :3]
    layer = ClusteringLayer(centres)
    objective = SelfTrainingLoss(AutoencoderLoss(autoencoder, 0, 0), layer, gamma=1)
    slope = ms.value_and_grad(lambda *a: objective(*a)[0], None, [layer.centres])
    _, (found,) = slope(tensor(P), tensor(X), tensor(X))
    z = apply(autoencoder.encoder, X, 32)
    gaps, q = z[:, None] - centres, apply(layer, z, 32)
    weights = (P - q) / (1 + (gaps**2).sum(axis=2))
    assert found.asnumpy() == pytest.approx(-2 * (weights[..., None] * gaps).mean(axis=0), abs=1e-5)


def test_both_modes_take_the_same_steps():
    assert trained(GRAPH)[0] == pytest.approx(trained(EAGER)[0], abs=1e-4)


@pytest.mark.parametrize("compute", [EAGER, GRAPH], ids=["pynative", "graph"])
def test_accumulating_gradients_equals_the_larger_batch(compute):
    larger, _ = trained(optimizer="sgd", batch_size=12)
    accumulated, _ = trained(compute, optimizer="sgd", batch_size=4, accumulate=3)
    smaller, _ = trained(optimizer="sgd", batch_size=4)
    assert accumulated == pytest.approx(larger, abs=1e-5)
    assert np.abs(smaller - larger).max() > 1e-3


def test_warm_up_scales_the_first_step():
    start, _ = trained(steps=0)
    whole, _ = trained(optimizer="sgd", steps=1)
    warming, _ = trained(optimizer="sgd", steps=1, warmup=10)
    assert warming - start == pytest.approx((whole - start) / 10, abs=1e-6)


@pytest.mark.parametrize("compute", [EAGER, GRAPH], ids=["pynative", "graph"])
def test_mixed_precision_rounds_but_learns_the_same(compute):
    single, _ = trained(optimizer="sgd")
    mixed, _ = trained(compute, optimizer="sgd", mixed_precision=True)
    assert mixed.dtype == np.float32
    assert 1e-6 < np.abs(mixed - single).max() < 1e-2


def test_every_pass_shows_each_row_once_in_batches_of_one_size():
    provider = Noisy()
    trained(provider=provider, steps=5, batch_size=10)
    assert {len(rows) for rows in provider.seen} == {10}
    seen = np.concatenate(provider.seen)
    assert sorted(seen[:24]) == sorted(seen[24:48]) == list(range(24))


def test_a_loss_that_is_not_a_number_is_an_error():
    with pytest.raises(InputError, match="learning rate below 1e"):
        trained(optimizer="sgd", learning_rate=1e9)


@given(st.lists(st.integers(0, 699), max_size=300))
def test_a_rows_code_does_not_depend_on_the_other_rows(rows):
    encoder = new_autoencoder(SMALL, 0).encoder
    table = np.random.default_rng(0).random((700, 5), np.float32)
    assert np.array_equal(apply(encoder, table[rows], 256), apply(encoder, table, 256)[rows])
