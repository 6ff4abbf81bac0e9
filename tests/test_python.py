"""The stages as functions, and the scikit-learn style estimator."""

import logging
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
