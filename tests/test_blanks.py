"""A row is placed by the cells that it has, and its confidence says how many those are."""

import numpy as np
import pandas as pd
import pytest

from tests.catalogues import ari, fit, predict, tiers
from tests.support import KMEANS, invoke

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("method", [KMEANS, ()], ids=["kmeans", "network"])
def test_a_blank_price_keeps_its_tier_at_lower_confidence(method):
    frame, tier = tiers()
    blank = np.random.default_rng(1).random(len(frame)) < 0.1
    _, labelled = fit(frame.assign(price=frame["price"].mask(blank)), method=method)
    assert ari(tier, labelled) == 1
    assert labelled["confidence"][blank].max() < labelled["confidence"][~blank].median()
    assert set(labelled["issues"][blank]) == {"imputed: price"}


def test_blanks_that_the_fit_never_saw_are_filled_too():
    frame, tier = tiers()
    _, whole = fit(frame)
    one, two = (
        predict(frame.assign(**dict.fromkeys(frame.columns[:n])), "--allow-drift") for n in (1, 2)
    )
    assert ari(tier, one) == 1
    assert ari(tier, two) > 0.95
    assert two["confidence"].mean() < one["confidence"].mean() < whole["confidence"].mean()


def test_blankness_alone_makes_no_segment():
    frame, tier = tiers()
    random = np.random.default_rng(1)
    sparse = random.random(len(frame)) < 0.4
    for n in range(3):
        frame[f"size {n}"] = (frame["length"] * random.normal(1, 0.02, len(frame))).mask(sparse)
    for n in range(3):
        frame[f"grade {n}"] = pd.Series(np.array(["low", "mid", "top"])[tier]).mask(sparse)
    result, labelled = fit(frame, k="auto")
    assert (result["k"], ari(tier, labelled)) == (3, 1)


def test_electric_cars_are_not_called_diesel(data):
    table = next(data.glob("products/cars_2025.csv*"))
    invoke("run", table, "-k", 8, *KMEANS, "-o", "labels.csv", "-q")
    labelled = pd.read_csv("labels.csv")
    electric = labelled["segment"][labelled["Fuel Types"] == "Electric"]
    assert len(electric) > 90
    assert electric.str.contains("diesel", case=False).sum() <= 5
