"""The convolutional layers and networks, against SciPy and finite differences."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.signal import convolve2d, correlate2d

from carclust.nn.architecture import Architecture, Network
from carclust.nn.autoencoder import Dense, set_weights, weights_of
from carclust.nn.build import new_autoencoder
from carclust.nn.conv import layers as conv_layers
from carclust.nn.conv.augment import moved, perturbed
from carclust.nn.inference import codes
from carclust.nn.runtime import compiled, ms, ops, session
from carclust.settings import Compute

INPUTS, OUTPUTS, BATCH = 2, 3, 4
LAYERS = {"dcec": (3, 4, 5), "dcnn": (3, 4, 5, 8, 6)}


@pytest.fixture(autouse=True)
def _running():
    with session(Compute()):
        yield


def strided(image, kernel, _):
    return correlate2d(image, kernel, "same")[::2, ::2]


def transposed(image, kernel, shape):
    spaced = np.zeros(shape)
    spaced[::2, ::2] = image
    return convolve2d(spaced, kernel, "same")


def upsampled(image, kernel, shape):
    return correlate2d(np.kron(image, np.ones((2, 2)))[: shape[0], : shape[1]], kernel, "same")


def plain(image, kernel, _):
    return correlate2d(image, kernel, "same")


def expected(kind, x, weight, bias, shape, size):
    """The layer's answer for one image of [channels, height, width], through SciPy."""
    if kind in (transposed, upsampled):
        kernels = weight.reshape(OUTPUTS, size, size, INPUTS).transpose(0, 3, 1, 2)
    else:
        kernels = weight.reshape(OUTPUTS, INPUTS, size, size)
    maps = [sum(kind(*pair, shape) for pair in zip(x, row, strict=True)) for row in kernels]
    y = np.maximum(np.array(maps) + bias[:, None, None], 0)
    if kind is plain:
        y = ndimage.maximum_filter(y, (1, 2, 2), origin=(0, -1, -1), mode="constant")[:, ::2, ::2]
    return y.ravel()


@pytest.mark.parametrize(("shape", "size"), [((6, 8), 3), ((7, 5), 5), ((1, 2), 3)])
@pytest.mark.parametrize("kind", [strided, plain, transposed, upsampled])
def test_layers_match_scipy(kind, shape, size):
    arguments, given = (INPUTS, OUTPUTS, shape, size), shape
    if kind in (strided, plain):
        build = conv_layers.StridedConvolution if kind is strided else conv_layers.PooledConvolution
        layer = build(*arguments)
    else:
        build = getattr(conv_layers, f"{kind.__name__}_convolution")
        layer, given = build(*arguments, relu=True), conv_layers.halved(shape)
    random = np.random.default_rng(0)
    weights = {n: random.normal(size=w.shape).astype("f") for n, w in weights_of(layer).items()}
    set_weights(layer, weights)
    x = random.normal(size=(BATCH, INPUTS, *given)).astype("f")

    found = layer(ms.Tensor(x.reshape(BATCH, -1).T.copy())).asnumpy().T

    wanted = [expected(kind, image, weights["weight"], weights["bias"], shape, size) for image in x]
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def network(kind, shape):
    inputs = shape[0] * shape[1]
    return Architecture(
        kind=kind, inputs=inputs, layers=LAYERS[kind], code_size=2, image_shape=shape
    )


def pixels(shape, rows=BATCH):
    return np.random.default_rng(1).random((rows, shape[0] * shape[1]), np.float32)


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (13, 6)])
@pytest.mark.parametrize("kind", LAYERS)
def test_any_shape_comes_back_whole(kind, shape):
    code, rebuilt = new_autoencoder(network(kind, shape), 0)(ms.Tensor(pixels(shape)))
    assert (code.shape, rebuilt.shape) == ((BATCH, 2), pixels(shape).shape)


@pytest.mark.parametrize("kind", LAYERS)
def test_gradients_match_finite_differences_in_both_modes(kind):
    autoencoder = new_autoencoder(network(kind, (7, 6)), 0)
    random = np.random.default_rng(2)
    weights = {  # a bias of zero would sit on the ReLU's corner
        name: w + random.normal(0, 0.1, w.shape).astype("f")
        for name, w in weights_of(autoencoder).items()
    }
    set_weights(autoencoder, weights)
    x = ms.Tensor(pixels((7, 6)))

    def loss(x):
        return ops.square(autoencoder(x)[1] - x).sum()

    differentiate = ms.grad(loss, None, autoencoder.trainable_params())

    def gradients(x):
        return differentiate(x)

    eager, graph = (
        [slope.asnumpy() for slope in compiled(gradients, Compute(mode=mode))(x)]
        for mode in ("pynative", "graph")
    )
    for name, slope, other in zip(weights, eager, graph, strict=True):
        np.testing.assert_allclose(slope, other, rtol=1e-3, atol=1e-4)
        length, ends = np.linalg.norm(slope), []
        for step in (1e-3, -1e-3):
            set_weights(autoencoder, weights | {name: weights[name] + step * slope / length})
            ends.append(float(loss(x)))
        assert (ends[0] - ends[1]) / 2e-3 == pytest.approx(length, rel=0.05, abs=0.01), name


@pytest.mark.parametrize("kind", LAYERS)
def test_half_precision_changes_the_answer_slightly(kind):
    autoencoder, x = new_autoencoder(network(kind, (8, 8)), 0), ms.Tensor(pixels((8, 8)))
    full = autoencoder(x)[1].asnumpy()
    for _, cell in autoencoder.cells_and_names():
        if isinstance(cell, Dense):
            cell.half_precision = True
    assert 0 < np.abs(autoencoder(x)[1].asnumpy() - full).max() < 0.01


@pytest.mark.parametrize("kind", LAYERS)
def test_a_code_does_not_depend_on_the_other_rows(kind):
    architecture, x = network(kind, (9, 9)), pixels((9, 9), 200)
    stored = Network(architecture, weights_of(new_autoencoder(architecture, 0)))
    together, alone = (codes(stored, rows, Compute()) for rows in (x, x[157:158]))
    np.testing.assert_array_equal(together[157:158], alone)


def test_shifts_and_rotations_match_scipy():
    images = np.pad(pixels((5, 7), 2).reshape(2, 5, 7), ((0, 0), (2, 2), (2, 2)))
    found = moved(images, np.array([[1.5, -2.25], [0, 0]]), np.array([0.0, 25.0]))
    bilinear = {"order": 1, "mode": "grid-constant"}
    shifted = ndimage.shift(images[0], (1.5, -2.25), **bilinear)
    turned = ndimage.rotate(images[1], 25, reshape=False, **bilinear)
    np.testing.assert_allclose(found, [shifted, turned], atol=1e-5)


def test_no_shift_and_no_rotation_change_nothing():
    images = pixels((4, 7)).reshape(-1, 4, 7)
    np.testing.assert_array_equal(perturbed(images, 0, 0, np.random.default_rng(0)), images)


def test_a_white_background_stays_white():
    paper = np.ones((8, 9, 9), np.float32)
    paper[:, 4, 4] = 0
    found = perturbed(paper, 2, 30, np.random.default_rng(0))
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found[:, [0, -1]], 1)
    assert len({image.argmin() for image in found}) > 1
