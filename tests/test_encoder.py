"""Parsed values to features."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carclust.features.encode.encoder import Encoder
from carclust.features.encode.fit import CATEGORY_WEIGHT, fit_encoder
from carclust.features.plan import Column, Plan
from carclust.settings import Scaling


def column(name, role="number", **more):
    return Column(name=name, role=role, reason="", **more)


def fitted(values, *columns, image_shape=None, **scaling):
    columns = columns or tuple(column(name) for name in values)
    return fit_encoder(
        Plan(columns=columns, image_shape=image_shape), values, Scaling(**scaling), "none"
    )


def encoded(numbers, **scaling):
    values = pd.DataFrame({"n": np.asarray(numbers, float)})
    return fitted(values, **scaling).transform(values)[:, 0]


def categorical(cells, levels):
    return pd.DataFrame({"c": pd.Categorical(cells, list(levels))})


def prose(rows, *topics):
    random = np.random.default_rng(0)
    return [" ".join(random.choice(topics[i % 2].split(), 6)) for i in range(rows)]


@pytest.fixture(scope="module")
def mixed():
    random = np.random.default_rng(0)
    values = pd.DataFrame(
        {
            "price": random.lognormal(9, 1, 300),
            "width": np.where(random.random(300) < 0.1, np.nan, random.normal(size=300)),
            "brand": pd.Categorical(random.choice([*"abcd", None], 300), list("abcd")),
            "size": pd.Categorical(random.choice(list("SML"), 300), list("SML")),
            "review": prose(300, "fast loud red sporty turbo", "roomy safe calm family seats"),
        }
    )
    columns = (
        column("price"),
        column("width"),
        column("brand", "category", levels=("a", "b"), rare=("c", "d")),
        column("size", "category", levels=tuple("SML"), ordered=True),
        column("review", "text"),
    )
    return fitted(values, *columns), values


def test_a_row_has_the_same_bits_in_any_batch(mixed):
    encoder, values = mixed
    whole = encoder.transform(values)
    assert whole.dtype == np.float32
    for rows in (slice(0, 0), slice(7, 8), slice(3, 260), slice(None, None, -1)):
        assert np.array_equal(encoder.transform(values[rows]), whole[rows])


def test_an_exported_encoder_comes_back_without_pickle(mixed, tmp_path):
    encoder, values = mixed
    meta, arrays = encoder.export()
    np.savez(tmp_path / "e.npz", **arrays)
    restored = Encoder.restore(json.loads(json.dumps(meta)), dict(np.load(tmp_path / "e.npz")))
    assert restored.layout == encoder.layout
    assert np.array_equal(restored.transform(values), encoder.transform(values))


def test_prose_counts_for_no_more_than_a_few_numbers(mixed):
    encoder, values = mixed
    variance = pd.Series(encoder.transform(values).var(axis=0)).groupby(
        np.array(encoder.layout.sources)
    )
    assert variance.sum()["review"] < 4 * variance.sum()["width"]


@pytest.mark.parametrize("rows", [12, 205, 5000])
@pytest.mark.parametrize("outlier", [2924, 1e12, -1e12, 1e308])
def test_one_wild_value_neither_squashes_the_scale_nor_stands_far_off(rows, outlier):
    x = encoded([outlier, *np.linspace(2015, 2025, rows)])
    assert np.ptp(x[1:]) > 0.9
    assert -0.25 <= x[0] <= 1.25


def test_a_wild_value_in_a_later_table_is_clipped(mixed):
    encoder, values = mixed
    x = encoder.transform(values[:2].assign(price=[1e300, -5.0], width=[-1e12, 1e12]))
    assert x[:, :2].tolist() == [[1.25, -0.25], [-0.25, 1.25]]


def test_a_long_tail_is_logged_whatever_its_unit():
    prices = np.random.default_rng(0).lognormal(9, 1.5, 1000)
    assert 0.35 < np.median(encoded(prices)) < 0.65
    assert np.allclose(encoded(prices), encoded(prices / 1e6), atol=1e-5)


def test_a_rare_flag_is_not_clipped_away():
    assert encoded([1, 1] + [0] * 998)[:3].tolist() == [1, 1, 0]


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=40))
@pytest.mark.filterwarnings("error")
def test_any_numbers_give_bounded_features_in_their_order(numbers):
    x, known = encoded(numbers), ~np.isnan(numbers)
    assert (np.abs(x) <= 2).all()
    assert (np.diff(x[known][np.argsort(np.array(numbers)[known])]) >= 0).all()


def test_minmax_style_is_plain():
    assert np.allclose(encoded([1, 2, np.nan, 101], style="minmax"), [0, 0.01, 0.01, 1])
    values = categorical(["a", "b"], "ab")
    encoder = fitted(values, column("c", "category", levels=("a", "b")), style="minmax")
    assert encoder.transform(values).tolist() == [[1, 0], [0, 1]]


def test_rare_and_unseen_levels_share_a_feature_and_a_missing_cell_takes_their_shares():
    values = categorical(["a", "r", "new", None], ["a", "r", "new"])
    encoder = fitted(values, column("c", "category", levels=("a",), rare=("r",), weight=2))
    expected = np.array([[1, 0], [0, 1], [0, 1], [1 / 3, 2 / 3]]) * 2 * CATEGORY_WEIGHT
    assert np.allclose(encoder.transform(values), expected, atol=0.01)


def test_an_ordered_category_is_one_feature_in_its_order():
    values = categorical(["L", "S", "M", None], "LMS")
    encoder = fitted(values, column("c", "category", levels=tuple("SML"), ordered=True))
    assert encoder.transform(values)[:, 0] == pytest.approx([1, 0, 0.5, 0.5])


def test_a_weight_multiplies_its_column():
    values = pd.DataFrame({"n": np.arange(50.0)})
    weighted = fitted(values, column("n", weight=3))
    assert np.allclose(weighted.transform(values), 3 * fitted(values).transform(values))
    assert weighted.layout.weights == (3,)


def test_new_levels_are_appended_and_scales_stay_frozen(mixed):
    encoder, values = mixed
    later = values.assign(brand=values["brand"].cat.add_categories("new").fillna("new"))
    brand = column("brand", "category", levels=("a", "b", "new"), rare=("c", "d"))
    extended = encoder.extended(Plan(columns=(brand,)))
    x = extended.transform(later)
    kept = values["brand"].notna()
    assert np.array_equal(x[kept, :-1], encoder.transform(values)[kept])
    assert np.array_equal(x[:, -1] > 0, later["brand"] == "new")


def test_pixels_share_one_scale_and_blank_ones_are_kept():
    values = pd.DataFrame({"a": [0, 0.0], "b": [0, 51.0], "c": [0, 255.0], "d": [255.0, 0]})
    encoder = fitted(values, image_shape=(2, 2))
    assert np.allclose(encoder.transform(values), values / 255)
    assert set(encoder.layout.kinds) == {"pixel"}


def test_chinese_texts_on_one_topic_lie_together():
    topics = ("动力强劲 加速很快 操控灵活", "空间宽敞 座椅舒适 适合家用")
    values = pd.DataFrame({"t": [text.replace(" ", "") for text in prose(40, *topics)]})
    encoder = fitted(values, column("t", "text"))
    x = encoder.transform(values)
    assert (x[::2] @ x[::2].T).mean() > 0 > (x[::2] @ x[1::2].T).max()
    assert encoder.encode(pd.DataFrame({"t": ["", "unknown words"]}))[1].max() < 0.02


def test_text_with_no_words_gives_zeros():
    values = pd.DataFrame({"t": ["!!", "?", ""]})
    assert not fitted(values, column("t", "text")).transform(values).any()


def test_wide_sparse_counts_become_components_and_a_price_beside_them_does_not():
    random = np.random.default_rng(0)
    counts = pd.DataFrame((random.random((200, 150)) < 0.04).astype(float)).add_prefix("w")
    layout = fitted(counts.assign(price=random.uniform(5, 9, 200))).layout
    assert layout.kinds == ("number",) + ("component",) * 30
    dense = pd.DataFrame(random.random((200, 150))).add_prefix("w")
    assert fitted(dense).layout.kinds == ("number",) * 150
