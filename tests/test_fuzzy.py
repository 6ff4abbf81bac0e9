"""What the fuzzy methods promise alike, and the update rules of plain and kernel c-means."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from carclust.features.layout import Layout
from carclust.methods.base import FitInput
from carclust.methods.fuzzy import fcm
from carclust.methods.fuzzy.cmeans import CMeans, Stopping, memberships
from carclust.methods.registry import method_named
from carclust.settings import Compute, Training

NAMES = ["fcm", "kernel-fcm", "multiview-fcm"]


def blobs(rows=600, width=6, k=3, noise=0.05, seed=0):
    """Rows sorted by class, and their classes."""
    random = np.random.default_rng(seed)
    classes = np.arange(rows) * k // rows
    x = random.random((k, width))[classes] + random.normal(0, noise, (rows, width))
    return x.astype(np.float32), classes


def task_of(x, views=None, blocks=None, **options):
    views = views or tuple("ab"[i % 2] for i in range(x.shape[1]))
    layout = replace(Layout.of_numbers(x.shape[1]), views=views)
    return FitInput(x, layout, Training(**options), blocks=blocks)


def fitted(name, task, k):
    method = method_named(name)
    state = method.fit(task, k, None)
    return state, method.assigner(state, Compute())


def test_fcm_reaches_the_centres_and_memberships_of_scikit_fuzzy():
    skfuzzy = pytest.importorskip("skfuzzy")
    x, _ = blobs(noise=0.2)
    for fuzzifier in (1.3, 2.0):
        centres, membership, *_ = skfuzzy.cmeans(x.T, 3, fuzzifier, 1e-7, 1000, seed=0)
        state, assign = fitted("fcm", task_of(x, fuzzifier=fuzzifier), 3)
        order = cdist(state.clusters["centres"], centres).argmin(axis=1)
        np.testing.assert_allclose(state.clusters["centres"], centres[order], atol=1e-4)
        np.testing.assert_allclose(assign(x).membership, membership[order].T, atol=1e-3)


@pytest.mark.parametrize("sigma", [None, 0.4])
def test_steps_lower_the_objective_until_its_gradient_vanishes(sigma):
    x, m = blobs(rows=90, noise=0.2)[0].astype(float), 1.4

    def objective(flat):  # with the best memberships put in
        costs = cdist(x, flat.reshape(3, -1), "sqeuclidean")
        costs = costs if sigma is None else 1 - np.exp(-costs / (2 * sigma**2))
        return ((costs ** (1 / (1 - m))).sum(axis=1) ** (1 - m)).sum()

    model, centres = CMeans(m, sigma), x[[0, 40, 80]] + 0.1
    assert np.abs(approx_fprime(centres.ravel(), objective)).max() > 1
    for _ in range(5):
        before, centres = centres, model.step([x], centres)
        assert objective(centres) < objective(before)
    centres = model.settle([x], centres, Stopping(1000, 1e-9))
    assert np.abs(approx_fprime(centres.ravel(), objective)).max() < 1e-4


@given(
    st.lists(st.floats(0, 2.0**60, width=32), min_size=2, max_size=12),
    st.floats(1.0001, 100),
)
def test_memberships_are_shares_that_favour_the_cheapest(costs, fuzzifier):
    shares = memberships(np.float32(costs)[:, None], fuzzifier)[:, 0]
    assert shares.sum() == pytest.approx(1, abs=1e-5)
    assert shares[np.argmin(costs)] == pytest.approx(shares.max())


def test_far_rows_move_a_kernel_centre_less_and_go_to_the_nearest():
    x, _ = blobs()
    spoiled = np.vstack([x, np.full((5, 6), 30, np.float32)])
    centres = x[[0, 300, 599]]

    def moved(model):
        ends = [model.settle([rows], centres, Stopping()) for rows in (x, spoiled)]
        return np.abs(ends[0] - ends[1]).max()

    assert moved(CMeans(1.5, 0.5)) < 1e-3 < 0.1 < moved(CMeans(1.5))
    far = np.random.default_rng(0).normal(0, 50, (40, 6)).astype(np.float32)
    labels = CMeans(1.5, 0.5).assign(far, centres).labels
    np.testing.assert_array_equal(labels, cdist(far, centres).argmin(axis=1))


def test_a_centre_beyond_the_kernels_reach_stays_where_it_is():
    x, _ = blobs()
    centres = np.vstack([x[0], np.full(6, 100, np.float32)])
    np.testing.assert_array_equal(CMeans(2, 0.5).step([x], centres)[1], centres[1])


@pytest.mark.parametrize("name", NAMES)
def test_a_rows_answer_has_the_same_bits_in_any_batch(name):
    x, _ = blobs(rows=300, width=37, k=9, noise=0.3)
    _, assign = fitted(name, task_of(x, steps=5), 9)
    whole = assign(x)
    assert tuple(whole.extras) == ("neutrality", "refusal") * (name == "multiview-fcm")
    for rows in ([7], [299, 3], slice(1, None, 3), slice(5, 262), slice(0)):
        part = assign(np.asfortranarray(x[rows]))
        np.testing.assert_array_equal(part.membership, whole.membership[rows])
        np.testing.assert_array_equal(part.embedding, whole.embedding[rows])
        for key, values in part.extras.items():
            np.testing.assert_array_equal(values, whole.extras[key][rows])


@pytest.mark.parametrize("name", NAMES)
def test_labels_are_the_nearest_centres_in_the_embedding_however_numbered(name):
    x, classes = blobs()
    state, assign = fitted(name, task_of(x), 3)
    found = assign(x)
    assert adjusted_rand_score(classes, found.labels) == 1
    nearest = cdist(found.embedding, state.clusters["centres"]).argmin(axis=1)
    np.testing.assert_array_equal(found.labels, nearest)
    order = np.array([2, 0, 1])
    renumbered = method_named(name).assigner(state.renumbered(order), Compute())
    np.testing.assert_array_equal(order[renumbered(x).labels], found.labels)


@pytest.mark.parametrize("name", NAMES)
def test_the_default_fuzzifier_keeps_wide_noisy_clusters_apart(name):
    x, classes = blobs(rows=300, width=150, k=6, noise=0.6)
    found = fitted(name, task_of(x), 6)[1](x)
    assert adjusted_rand_score(classes, found.labels) > 0.95
    assert found.membership.max(axis=1).mean() > 0.7
    assert fitted(name, task_of(x, fuzzifier=2), 6)[1](x).membership.max() < 0.2


@pytest.mark.parametrize("name", NAMES)
def test_refit_follows_a_shifted_segment_and_takes_in_a_new_feature(name):
    x, classes = blobs()
    state, assign = fitted(name, task_of(x), 3)
    later = np.column_stack([x + 0.2 * (classes == 1)[:, None], 0.3 * (classes == 2)])
    later, method = later.astype(np.float32), method_named(name)
    state = method.refit(task_of(later), state, assign(x).labels)
    found = method.assigner(state, Compute())(later)
    np.testing.assert_array_equal(found.labels, assign(x).labels)
    means = [found.embedding[found.labels == cluster].mean(axis=0) for cluster in range(3)]
    np.testing.assert_allclose(state.clusters["centres"], means, atol=0.01)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=12)
@given(k=st.integers(2, 6), repeats=st.integers(1, 30), seed=st.integers(0, 99))
def test_k_distinct_rows_fill_k_clusters(name, k, repeats, seed):
    distinct = np.random.default_rng(seed).random((k, 3), np.float32)
    distinct[:, 1] = 0.5  # a whole view is constant
    x = np.vstack([distinct, *[distinct[:1]] * (repeats - 1)])
    assert len(set(fitted(name, task_of(x), k)[1](x).labels)) == k


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fuzzifier", [1.001, 100])
def test_extreme_fuzzifiers_give_finite_memberships(name, fuzzifier):
    x, _ = blobs(rows=100, k=5)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        found = fitted(name, task_of(x, fuzzifier=fuzzifier, steps=20), 5)[1](x)
    np.testing.assert_allclose(found.membership.sum(axis=1), 1, atol=1e-5)


def test_fcm_finishes_on_every_row_or_on_an_even_share_of_them(monkeypatch):
    x, _ = blobs(rows=6000, noise=0.2)

    def gap():
        task = task_of(x[::100], blocks=lambda: iter(np.array_split(x, 7)), fuzzifier=2)
        return cdist(fitted("fcm", task, 3)[0].clusters["centres"], whole).min(axis=0).max()

    whole = fitted("fcm", task_of(x, fuzzifier=2), 3)[0].clusters["centres"]
    assert gap() < 1e-4
    monkeypatch.setattr(fcm, "HELD_CELLS", 10_000)
    assert 1e-4 < gap() < 0.05
    held = fcm._held(iter(np.array_split(x, 7)), 0)
    assert sum(rows.size for rows in held) <= 10_000


def test_the_methods_without_a_network_never_import_mindspore():
    script = (
        "import sys; from carclust.methods.registry import method_named;"
        f"[method_named(name) for name in {NAMES}];"
        "print(sorted({'mindspore', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
