"""AE-KFC: its loss and gradient in both modes, and the method around them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from carclust.errors import UsageError
from carclust.methods.deep.ae_kfc import AEKFC, Standardising
from carclust.nn.architecture import Architecture, Network
from carclust.nn.autoencoder import weights_of
from carclust.nn.build import new_autoencoder, restored_autoencoder
from carclust.nn.kernel_loss import KernelClusteringLoss
from carclust.nn.runtime import compiled, ms, session
from carclust.settings import Compute
from tests.test_fuzzy import blobs, task_of

EAGER = Compute(mode="pynative")


def quick(x):
    task = task_of(x, pretrain_steps=30, steps=60, init="kmeans")
    return replace(task, compute=EAGER)


@pytest.fixture(scope="module")
def trained():
    x, classes = blobs(rows=150)
    return x, classes, AEKFC().fit(quick(x), 3, None)


@pytest.mark.parametrize("mode", ["graph", "pynative"])
def test_the_loss_and_its_gradient_match_the_formula(mode):
    random, compute = np.random.default_rng(0), Compute(mode=mode)
    x, pull, centres = (random.random(shape, np.float32) for shape in [(9, 4), (9, 3), (3, 2)])
    with session(compute):
        autoencoder = new_autoencoder(
            Architecture(kind="dense", inputs=4, layers=(), code_size=2), 0
        )
        loss = KernelClusteringLoss(autoencoder, sigma=0.8, gamma=0.7, decay=0.5 / 9)

        def total(*batch):
            return loss(*batch)[0]

        both = ms.value_and_grad(total, None, loss.weights)
        value, slopes = compiled(both, compute)(*map(ms.Tensor, (x, pull, centres)))
        flat = np.concatenate([weight.asnumpy().ravel() for weight in loss.weights]).astype(float)

    def formula(flat):
        encoder, encoder_bias, decoder, decoder_bias = np.split(flat, [8, 10, 18])
        code = x @ encoder.reshape(2, 4).T + encoder_bias
        error = code @ decoder.reshape(4, 2).T + decoder_bias - x
        kernel = np.exp(-cdist(code, centres, "sqeuclidean") / (2 * 0.8**2))
        return (
            (error**2).sum() / 2 + 0.7 * (pull * (1 - kernel)).sum() + 0.5 / 2 * flat @ flat
        ) / 9

    assert float(value) == pytest.approx(formula(flat), rel=1e-5)
    found = np.concatenate([slope.asnumpy().ravel() for slope in slopes])
    np.testing.assert_allclose(found, approx_fprime(flat, formula), atol=1e-4)


def test_a_network_does_the_same_with_the_scaling_folded_in():
    x = blobs(rows=30)[0] * np.float32([1, 2, 3, 4, 5, 0])
    scaling = Standardising.of(task_of(x))
    assert scaling.rows(x).var(axis=0).sum() == pytest.approx(1, rel=1e-4)
    architecture = Architecture(kind="dense", inputs=6, layers=(5,), code_size=2)
    with session(EAGER):
        network = Network(architecture, weights_of(new_autoencoder(architecture, 0)))
        code, rebuilt = restored_autoencoder(network)(ms.Tensor(scaling.rows(x)))
        folded = restored_autoencoder(scaling.inverse.network(network))(ms.Tensor(x))
    np.testing.assert_allclose(folded[0].asnumpy(), code.asnumpy(), atol=1e-5)
    np.testing.assert_allclose(scaling.rows(folded[1].asnumpy()), rebuilt.asnumpy(), atol=1e-5)


def test_training_tightens_the_clusters_and_labels_each_row_alone(trained):
    x, classes, state = trained
    curve = state.history["training: clustering"]
    assert curve[-1][1] < 0.8 * curve[0][1]
    assign = AEKFC().assigner(state, EAGER)
    whole = assign(x)
    assert adjusted_rand_score(classes, whole.labels) == 1
    nearest = cdist(whole.embedding, state.clusters["centres"]).argmin(axis=1)
    np.testing.assert_array_equal(whole.labels, nearest)
    np.testing.assert_array_equal(assign(x[77:78]).membership, whole.membership[77:78])


@pytest.mark.parametrize("centres_only", [False, True])
def test_refit_keeps_the_numbers_and_follows_a_shift(trained, centres_only):
    x, classes, before = trained
    later = np.column_stack([x + 0.15 * (classes == 1)[:, None], 0.3 * (classes == 2)])
    later = later.astype(np.float32)
    start = AEKFC().assigner(before, EAGER)(x).labels
    state = AEKFC().refit(quick(later), before, start, centres_only)
    found = AEKFC().assigner(state, EAGER)(later)
    np.testing.assert_array_equal(found.labels, start)
    means = [found.embedding[found.labels == cluster].mean(axis=0) for cluster in range(3)]
    np.testing.assert_allclose(state.clusters["centres"], means, atol=0.01)
    assert state.network.weights["encoder.0.weight"][:, -1].any() != centres_only


def test_a_convolutional_network_is_refused(trained):
    architecture = Architecture(kind="dcec", inputs=6, layers=(4,), code_size=2)
    with pytest.raises(UsageError, match="dense network"):
        AEKFC().fit(quick(trained[0]), 3, Network(architecture, {}))
