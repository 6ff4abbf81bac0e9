"""The stages as functions, and the scikit-learn style estimator."""

import logging
import pickle
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import carclust
from carclust import Clusterer
from tests.support import CARS, groups, invoke


@pytest.fixture(scope="module")
def cars():
    return pd.read_csv(CARS)


@pytest.fixture(scope="module")
def clusterer(cars):
    return Clusterer().fit(cars)


def test_the_estimator_gives_the_command_lines_labels(clusterer, cars, default_run):
    expected = pd.read_csv(default_run / "labels.csv")["cluster"].tolist()
    assert clusterer.labels_.tolist() == clusterer.predict(cars).tolist() == expected


def test_its_outputs_agree_with_one_another(clusterer, cars):
    centres = clusterer.cluster_centers_.copy()
    gaps = np.linalg.norm(clusterer.transform(cars)[:, None] - centres, axis=2)
    assert np.array_equal(gaps.argmin(axis=1), clusterer.labels_)
    assert np.array_equal(clusterer.predict_proba(cars).argmax(axis=1), clusterer.labels_)
    assert np.array_equal(clusterer.cluster_centers_, centres)


def test_a_labelled_frame_keeps_its_index_and_types(clusterer, cars):
    some = cars.iloc[[9, 3, 200]]
    labels = clusterer.label(some)
    assert labels[list(cars)].equals(some)
    assert labels["segment"].tolist() == [clusterer.segment_names_[c] for c in labels["cluster"]]


def test_an_empty_row_is_minus_one(clusterer, cars):
    table = cars.iloc[:3].reindex(range(4))
    assert clusterer.predict(table)[-1] == -1
    assert np.isnan(clusterer.predict_proba(table)[-1]).all()


def test_it_saves_loads_and_pickles(clusterer, cars, here):
    clusterer.save("saves")
    labels = clusterer.labels_.tolist()
    assert invoke("predict", "cars.csv").frame["cluster"].astype(int).tolist() == labels
    assert Clusterer.load("saves").predict(cars).tolist() == labels
    assert pickle.loads(pickle.dumps(clusterer)).predict(cars).tolist() == labels


def test_it_clones_and_takes_arrays_in_a_pipeline():
    table = groups([40, 30, 20])
    model = clone(Clusterer(2, method="kmeans", seed=3)).set_params(k=np.int64(3))
    assert model.get_params() == {"k": 3, "method": "kmeans", "seed": 3}
    labels = make_pipeline(StandardScaler(), model).fit_predict(table.iloc[:, :4].to_numpy())
    assert labels.tolist() == table["group"].tolist()
    with pytest.raises(NotFittedError):
        clone(model).predict(table)


def test_it_passes_scikit_learns_checks():
    reason = "it reads a classifier's tags from whatever takes sparse input and has predict_proba"
    expected = {"check_estimator_sparse_array": reason, "check_estimator_sparse_matrix": reason}
    results = estimator_checks.check_estimator(
        Clusterer(2, method="kmeans"), expected_failed_checks=expected, on_skip=None
    )
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_sparse_matrix_gives_what_its_array_gives():
    x = groups([20, 20]).iloc[:, :4].to_numpy()
    dense, sparse = (Clusterer(2, method="kmeans").fit(table) for table in (x, csr_array(x)))
    assert np.array_equal(sparse.predict_proba(csr_array(x)), dense.predict_proba(x))


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
    ],
)
def test_it_names_its_output_as_scikit_learn_asks(check):
    getattr(estimator_checks, check)("Clusterer", Clusterer(2, method="kmeans"))


def test_pandas_output_keeps_the_index(clusterer, cars):
    framed = pickle.loads(pickle.dumps(clusterer)).set_output(transform="pandas")
    embedding = framed.transform(cars.iloc[[9, 3]])
    assert embedding.index.tolist() == [9, 3]
    assert list(embedding) == list(clusterer.get_feature_names_out())


@pytest.mark.parametrize("method", ["predict", "predict_proba", "transform", "label", "update"])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_unnamed_columns_must_be_as_many_as_were_fitted(method, form):
    x = groups([20, 20]).iloc[:, :4].to_numpy()
    model = Clusterer(2, method="kmeans").fit(form(x))
    assert not hasattr(model, "feature_names_in_")
    with pytest.raises(carclust.InputError, match=r"5 features, but .* 4"):
        getattr(model, method)(form(np.c_[np.arange(40), x]))


def test_named_columns_are_matched_by_name_and_an_array_by_position(clusterer, cars):
    shuffled = cars.iloc[:, ::-1].assign(note="new")
    for table in (shuffled, shuffled.to_dict("records"), pa.Table.from_pandas(shuffled)):
        assert np.array_equal(clusterer.predict(table), clusterer.labels_)
    with pytest.warns(UserWarning, match="feature names"):
        assert np.array_equal(clusterer.predict(cars.to_numpy()), clusterer.labels_)


@pytest.mark.parametrize(("theirs", "ours"), [("n_clusters", "'k'"), ("random_state", "'seed'")])
def test_scikit_learns_names_are_answered_with_ours(cars, theirs, ours):
    with pytest.raises(carclust.UsageError, match=f"{theirs}.*{ours}"):
        Clusterer(**{theirs: 3}).fit(cars)


def test_it_predicts_the_file_that_its_recipe_reads_and_saves_that_recipe(here):
    table = groups([20, 20]).drop(columns="group")
    table.to_csv("table.txt", sep="~", index=False)
    Path("own.toml").write_text("reading.delimiter = '~'\ncolumns.price.weight = 2")
    model = Clusterer(2, method="kmeans", recipe="own.toml").fit("table.txt")
    Path("own.toml").unlink()
    assert model.n_features_in_ == 5
    assert model.predict("table.txt").tolist() == model.labels_.tolist()
    model.save("saves")
    recipe = tomllib.loads(Path("saves/recipe.toml").read_text())
    assert (recipe["reading"]["delimiter"], recipe["columns"]["price"]["weight"]) == ("~", 2)
    again = Clusterer(recipe="saves/recipe.toml").fit("table.txt")
    assert np.array_equal(again.cluster_centers_, model.cluster_centers_)


def test_a_recipes_scaling_style_overrides_the_preset(here):
    Path("own.toml").write_text("scaling.style = 'balanced'")
    table = groups([20, 20]).iloc[:, :4]

    def features(**options):
        return Clusterer(2, method="kmeans", **options).fit_transform(table)

    assert np.array_equal(features(preset="classic", recipe="own.toml"), features())
    assert not np.array_equal(features(preset="classic"), features())


def test_the_stages_return_results_and_print_nothing(here, capfd, caplog):
    caplog.set_level(logging.INFO, "carclust")
    assert (
        carclust.preprocess("cars.csv", ignore="symboling").columns["symboling"].role == "ignored"
    )
    assert carclust.pretrain(pretrain_steps=10, mode="pynative", layers=[16]).widths[1] == 16
    assert carclust.train(k=3, steps=2, mode="pynative").k == 3
    assert carclust.predict(Path("cars.csv"), "labels.csv")[0].rows == 205
    assert sum(carclust.evaluate().sizes) == 205
    assert capfd.readouterr().out == ""
    assert "CarPrice recipe" in caplog.text


def test_an_unknown_option_suggests_the_nearest(here):
    with pytest.raises(carclust.UsageError, match="Did you mean 'weight'"):
        carclust.run("cars.csv", weights={"price": 3})
