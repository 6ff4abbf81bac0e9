"""Many columns that say one thing do not outvote price, size and power."""

import numpy as np
import pandas as pd
import pytest

from tests.catalogues import ari, fit, tiers
from tests.support import KMEANS

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("method", [KMEANS, ()], ids=["kmeans", "network"])
def test_twenty_near_copies_of_one_column(method):
    (frame, tier), random = tiers(), np.random.default_rng(1)
    minor = (random.normal if method else random.uniform)(-2, 2, (len(frame), 1))
    copies = pd.DataFrame(10 + minor + random.normal(0, 0.1, (len(frame), 20)))
    assert ari(tier, fit(frame.join(copies.add_prefix("noise ")), method=method)[1]) > 0.95


@pytest.mark.parametrize(
    ("kind", "spelt"),
    [
        ("independent", (0, 1)),
        ("rare", ("no", "yes")),
        ("by trim", ("no", "yes")),
        ("by trim", (0, 1)),
        ("by trim, noisy", (0, 1)),
    ],
)
def test_four_hundred_equipment_flags(spelt, kind):
    (frame, tier), random = tiers(), np.random.default_rng(1)
    trim, draws = random.integers(0, 4, (len(frame), 1)), random.random((len(frame), 400))
    standard = trim >= random.integers(1, 4, 400)
    flags = {
        "independent": draws < 0.5,
        "rare": draws < 0.05,
        "by trim": standard ^ (draws < 0.02),
        "by trim, noisy": standard ^ (draws < 0.15),
    }[kind]
    equipment = pd.DataFrame(np.take(spelt, flags.astype(int))).add_prefix("option ")
    assert ari(tier, fit(frame.join(equipment))[1]) > 0.95
