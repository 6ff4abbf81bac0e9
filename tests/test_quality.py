"""The default configuration on public tables, through the product."""

import pandas as pd
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

from benchmarks.quality import explained
from carclust import Clusterer
from carclust.methods.consensus.ensemble import consensus_partition


def test_the_network_keeps_the_consensus_and_is_sure_of_most_rows():
    x, truth = load_wine(return_X_y=True)
    clusterer = Clusterer(3).fit(x)
    fit = clusterer._fit
    consensus = consensus_partition(fit.data.x, fit.data.encoder.layout, 3, seed=0)
    assert adjusted_rand_score(consensus, fit.assignment.labels) > 0.95
    assert adjusted_rand_score(truth, clusterer.labels_) > 0.9
    assert pd.Series(clusterer.predict_proba(x).max(axis=1)).median() > 0.8


def test_carprice_segments_are_about_price_and_not_doors(data):
    path = data / "carprice" / "CarPrice.csv"
    cars, labels = pd.read_csv(path), Clusterer().fit(path).labels_
    assert explained(cars["price"], labels) >= 0.6
    assert explained(cars["doornumber"].eq("four").astype(float), labels) <= 0.5
