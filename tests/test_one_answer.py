"""One table has one answer: whatever its order, and for the simplest k that it supports."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_blobs

from tests.catalogues import ari, fit, tiers, titled
from tests.support import CARS, KMEANS, invoke

pytestmark = pytest.mark.usefixtures("here")


def cloud():
    return pd.DataFrame(np.random.default_rng(0).lognormal(3, 0.4, (120, 3)), columns=[*"abc"])


def categories():
    random = np.random.default_rng(0)
    return pd.DataFrame({name: random.choice([*"wxyz"], 120) for name in ("a", "b", "c")})


def mixed():
    random = np.random.default_rng(0)
    frame = pd.concat([cloud().round(1), categories().add_prefix("kind ")], axis=1)
    frame = frame.mask(random.random(frame.shape) < 0.15)
    return pd.concat([frame, frame[:30]], ignore_index=True)


def text():
    frame = titled(rows=60, words=3)[0]
    return frame.assign(title=frame["title"].mask(frame.index % 11 == 0))


@pytest.mark.parametrize(
    ("table", "k", "method"),
    [(cloud, "2..5", KMEANS), (categories, 4, KMEANS), (text, 5, KMEANS), (mixed, "auto", ())],
)
def test_shuffled_rows_get_the_same_labels_and_names(table, k, method):
    frame = table()
    order = np.random.default_rng(1).permutation(len(frame))
    (first, labelled), (second, shuffled) = (
        fit(rows, k=k, method=method) for rows in (frame, frame.iloc[order])
    )
    assert first["k_evidence"] == second["k_evidence"]
    pd.testing.assert_frame_equal(labelled.iloc[order].reset_index(drop=True), shuffled)


def test_a_weight_next_to_1_changes_nothing():
    iris = load_iris(as_frame=True)
    plain = fit(iris.data, method=())[1]
    weighted = fit(iris.data, "--weight", "sepal width (cm)=1.001", method=())[1]
    assert ari(plain["cluster"], weighted) == 1
    assert ari(iris.target, weighted) > 0.88


def test_auto_looks_past_ten_segments():
    x, group = make_blobs(450, 6, centers=15, cluster_std=0.4, random_state=0)
    result, labelled = fit(pd.DataFrame(x).add_prefix("x"), k="auto")
    assert (result["k"], ari(group, labelled)) == (15, 1)


def test_a_small_table_gets_few_segments():
    frame = pd.read_csv(CARS)[::2]
    assert len(frame) == 103
    assert fit(frame, k="auto")[0]["k"] <= 7


def test_near_ties_are_named_and_the_seed_does_not_move_k():
    evidence = fit(cloud(), k="auto")[0]["k_evidence"]
    assert min(evidence["near_ties"]) > evidence["chosen"]
    shown = invoke("run", "table.csv", "-k", "auto", *KMEANS, "--seed", 1).out
    assert shown.count("near tie") == len(evidence["near_ties"])
    assert f"{evidence['chosen']} segments of" in shown


def test_slices_of_a_random_column_are_not_called_separate():
    tiers()[0].to_csv("tiers.csv", index=False)
    assert "clearly separate" in invoke("run", "tiers.csv", "-k", 3, *KMEANS).out
    titled(rows=300)[0][["price"]].to_csv("flat.csv", index=False)
    assert "clearly separate" not in invoke("run", "flat.csv", "-k", 3, *KMEANS, "--force").out
