"""Clustering small generated images with the convolutional networks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from carclust import Clusterer
from carclust.errors import UsageError
from carclust.features.layout import Layout
from carclust.methods.base import FitInput
from carclust.methods.deep.dec import DEC
from carclust.methods.deep.image_edges import edge_histograms
from carclust.methods.deep.images import ImageSetup
from carclust.methods.geometry import kmeans_labels
from carclust.nn.conv.augment import perturbed
from carclust.settings import Compute, Training

SHAPE = (11, 12)
QUICK = {"pretrain_steps": 20, "pretrain_batch_size": 32, "anchor_steps": 100, "steps": 20}
QUICK |= {"batch_size": 32, "update_interval": 10, "learning_rate": 0.01}
LAYERS = {"dcec": (8, 16), "dcnn": (8, 16, 32, 32)}


def strokes(rows, shift=2.0, seed=0):
    """Short level, upright and slanting strokes in random places, and which each one is."""
    random = np.random.default_rng(seed)
    glyphs = np.zeros((3, *SHAPE), np.float32)
    glyphs[0, 5, 3:8] = glyphs[1, 3:8, 5] = glyphs[2, range(3, 8), range(3, 8)] = 1
    classes = np.arange(rows) % 3
    images = perturbed(glyphs[classes], shift, 3, random)
    images *= random.uniform(0.6, 1, (rows, 1, 1)).astype(np.float32)
    return images.reshape(rows, -1), classes


def task(x, shape=SHAPE, network="dcec", **settings):
    layout = replace(Layout.of_numbers(x.shape[1]), image_shape=shape)
    return FitInput(x, layout, Training(network=network, **settings), Compute())


@pytest.mark.parametrize(("network", "method"), [("dcec", "idec"), ("dcnn", "dec")])
def test_strokes_are_told_apart_wherever_they_lie(network, method, tmp_path):
    (x, classes), (new, new_classes) = strokes(300), strokes(90, seed=1)
    options = {"network": network, "method": method, "layers": LAYERS[network], **QUICK}

    model = Clusterer(3, image_shape="11x12", **options).fit(x)
    model.save(tmp_path / "model")

    assert adjusted_rand_score(classes, kmeans_labels(x, 3, 0)) < 0.3
    assert adjusted_rand_score(classes, model.labels_) > 0.9
    predicted = Clusterer.load(tmp_path / "model").predict(new)
    assert adjusted_rand_score(new_classes, predicted) > 0.9
    np.testing.assert_array_equal(predicted, model.predict(new))


def test_consistency_teaches_shifts_that_the_rows_never_show():
    (x, _), (shifted, classes) = strokes(180, shift=0.2), strokes(180, shift=2.5, seed=1)

    def agreement(shift):
        job = task(x, layers=LAYERS["dcec"], shift=shift, neighbour_weight=0, **QUICK)
        assign = DEC().assigner(DEC().fit(job, 3, None), job.compute)
        return adjusted_rand_score(classes, assign(shifted).labels)

    assert agreement(2.5) > 0.9 > 0.6 > agreement(0)


def test_the_perturbed_image_is_rebuilt_without_its_noise():
    x, _ = strokes(30)
    random = np.random.default_rng(0)
    noisy, target = ImageSetup(task(x, shift=0, rotation=0, noise=0.5)).corrupted(x, random)
    np.testing.assert_array_equal(target, x)
    assert not np.allclose(noisy, x)
    turned, target = ImageSetup(task(x, shift=0, rotation=40)).corrupted(x, random)
    np.testing.assert_array_equal(target, turned)
    assert not np.allclose(turned, x)


def test_neighbours_outvote_a_lone_mistake():
    x, classes = strokes(300)
    q = np.eye(3, dtype=np.float32)[classes]
    q[0] = [0, 1, 0]
    smooth_assignments = ImageSetup(task(x)).smooth_assignments(q)
    assert smooth_assignments[0].argmax() == classes[0]
    np.testing.assert_allclose(smooth_assignments.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(("rows", "k"), [(2, 2), (12, 3), (300, 40)])
def test_few_images_a_cluster_still_fill_every_cluster(rows, k):
    x, _ = strokes(rows)
    assert len(np.unique(ImageSetup(task(x)).start(k, x))) == k


def test_images_that_differ_only_in_brightness_are_told_apart():
    classes = np.arange(120) % 2
    x = np.outer(0.2 + 0.6 * classes, np.ones(np.prod(SHAPE))).astype(np.float32)
    assert adjusted_rand_score(classes, ImageSetup(task(x)).start(2, x)) == 1


def test_edge_histograms_ignore_contrast_and_survive_a_blank():
    images = strokes(6)[0].reshape(-1, *SHAPE)
    np.testing.assert_allclose(edge_histograms(images / 4), edge_histograms(images), atol=1e-3)
    assert not edge_histograms(np.ones((2, 1, 3), np.float32)).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "dcec"}, "--image-shape 28x28"),
        ({"network": "dcnn", "image_shape": "11x12", "layers": (8, 8)}, "at least 3 widths"),
        ({"network": "dcec", "image_shape": "11x12", "layerwise": True}, "--layerwise"),
        ({"image_shape": "11x12", "shift": 1}, "--network dcec or dcnn"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        Clusterer(3, **options).fit(strokes(30)[0])


def test_a_column_that_is_no_pixel_is_named():
    x, classes = strokes(60)
    table = pd.DataFrame(x).add_prefix("p").assign(kind=np.array(["bar", "post", "ramp"])[classes])
    with pytest.raises(UsageError, match="'kind' is not one"):
        Clusterer(3, network="dcec", image_shape="11x12", category=["kind"]).fit(table)
