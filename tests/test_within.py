"""`--within` compares each product with those of its own year or group."""

import numpy as np
import pandas as pd
import pytest

from tests.catalogues import ari, fit, predict, tiers
from tests.support import KMEANS, invoke

pytestmark = pytest.mark.usefixtures("here")


def market(years=range(2015, 2021), rows=360, seed=0):
    """Three tiers, in which every figure grows by half each year."""
    frame, tier = tiers(rows, seed)
    year = np.random.default_rng(seed).choice(years, rows)
    return frame.mul(1.5 ** (year - 2015), axis=0).round().assign(year=year), tier


def as_date(year):
    days = np.random.default_rng(0).integers(0, 365, len(year))
    return pd.to_datetime(year.astype(str)) + pd.to_timedelta(days, "D")


@pytest.mark.parametrize(
    "spelt",
    [lambda year: year, as_date, lambda year: "series " + (year - 1950).map(chr)],
    ids=["year", "date", "category"],
)
def test_tiers_are_found_across_years(spelt):
    frame, tier = market()
    frame["year"] = spelt(frame["year"])
    assert ari(tier, fit(frame)[1]) < 0.3
    assert ari(tier, fit(frame, "--within", "year")[1]) > 0.98


def test_an_unseen_year_takes_the_nearest_years_scale():
    frame, _ = market([2015, 2016, 2018, 2020])
    _, labelled = fit(frame, "--within", "year")
    latest = frame["year"] == 2020
    later = predict(frame[latest].assign(year=2021))
    assert later["cluster"].tolist() == labelled["cluster"][latest].tolist()
    assert "unseen: year" in set(later["issues"])


def test_a_blank_year_is_flagged_and_placed_with_doubt():
    frame, _ = market()
    _, labelled = fit(frame, "--within", "year")
    blank = predict(frame.assign(year=frame["year"].mask(frame.index < 30)))
    assert blank["issues"][:30].str.contains("imputed: year").all()
    assert blank["cluster"].notna().all()
    assert blank["confidence"][:30].max() < labelled["confidence"].median() - 0.1
    pd.testing.assert_series_equal(blank["confidence"][30:], labelled["confidence"][30:])


def test_a_table_without_the_year_is_refused():
    frame, _ = market()
    fit(frame, "--within", "year")
    frame.drop(columns="year").to_csv("new.csv", index=False)
    assert "year" in invoke("predict", "new.csv", code=3).err


@pytest.mark.parametrize(
    "spelt", [int, lambda year: f"gen {chr(year - 1950)}"], ids=["year", "category"]
)
def test_update_learns_a_new_years_scale(spelt):
    (frame, tier), (new, new_tier) = market(), market([2022], 90, seed=1)
    for rows in (frame, new):
        rows["year"] = rows["year"].map(spelt)
    _, before = fit(frame, "--within", "year")
    pd.concat([frame, new]).to_csv("both.csv", index=False)
    assert invoke("update", "both.csv", "-o", "after.csv", "--json").json["k"] == 3
    after = pd.read_csv("after.csv")
    assert after["cluster"][: len(frame)].tolist() == before["cluster"].tolist()
    assert ari(np.r_[tier, new_tier], after) > 0.98


def test_a_split_by_date_is_pointed_out():
    frame, _ = market([2010, 2015, 2020])
    frame.to_csv("table.csv", index=False)
    assert "--within year" in invoke("run", "table.csv", "-k", 3, *KMEANS).out


def test_a_budget_card_does_not_sit_beside_a_flagship(data):
    table = next(data.glob("products/gpus.csv*"))
    invoke("run", table, "--within", "Release_Date", "-k", 5, *KMEANS, "-o", "labels.csv", "-q")
    cards = pd.read_csv("labels.csv")
    cheap, dear = (set(cards["cluster"][cards["Release_Price"] == price]) for price in (150, 1199))
    assert dear
    assert not cheap & dear
