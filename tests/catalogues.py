"""Small catalogues with known kinds, and a quick fit that gives their labels."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from tests.support import KMEANS, invoke

ENGLISH = (
    "sofa couch chair table oak walnut cushion bench stool shelf",
    "apple mango juice organic tea coffee honey rice bread cheese",
    "laptop phone usb cable charger wireless screen keyboard mouse router",
)
NO_MODEL = ("--language-model", "none")


def titled(vocabularies=ENGLISH, rows=150, words=4, gap=" ", seed=0):
    """Titles from one vocabulary each beside a random price, and each row's kind."""
    random, kinds = np.random.default_rng(seed), np.arange(rows) % len(vocabularies)
    titles = [gap.join(random.choice(vocabularies[k].split(), words, False)) for k in kinds]
    return pd.DataFrame({"title": titles, "price": random.uniform(5, 500, rows).round(2)}), kinds


def tiers(rows=300, seed=0):
    """Cars in three tiers of price, power and length, and each row's tier."""
    random, tier = np.random.default_rng(seed), np.arange(rows) % 3
    centres = np.array([[15_000, 90, 3900], [35_000, 170, 4500], [80_000, 320, 5100]])
    values = centres[tier] * random.normal(1, [0.08, 0.08, 0.02], (rows, 3))
    return pd.DataFrame(values.round(), columns=["price", "power", "length"]), tier


def fit(frame, *options, k=3, method=KMEANS):
    """Run on a frame in the working directory. Return the JSON result and the labelled rows."""
    frame.to_csv("table.csv", index=False)
    command = ("run", "table.csv", "-k", k, *method, "-o", "labels.csv", "--json", "--force")
    return invoke(*command, *options).json, pd.read_csv("labels.csv")


def predict(frame, *options):
    """The labelled rows of a frame."""
    frame.to_csv("new.csv", index=False)
    invoke("predict", "new.csv", "-o", "new-labels.csv", *options)
    return pd.read_csv("new-labels.csv")


def plan(frame, *options):
    """The JSON result of `preprocess`."""
    frame.to_csv("table.csv", index=False)
    return invoke("preprocess", "table.csv", "--json", "--force", *options).json


def ari(truth, labelled):
    """The adjusted Rand index of labelled rows."""
    return adjusted_rand_score(truth, labelled["cluster"].fillna(-1))
