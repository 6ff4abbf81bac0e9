"""DEC through the product: the published script's faults, and what breaks other tools."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import carclust
from carclust.methods.deep.dec import IDEC
from carclust.methods.deep.setup import TrainingSetup
from carclust.methods.geometry import cluster_means, kmeans_labels
from carclust.nn.inference import codes
from carclust.pipeline.fitting.fit import task_for
from carclust.pipeline.storage import SavedModel
from carclust.settings import Compute
from tests.support import BRIEF, CARS, contents, groups, invoke, read


@pytest.fixture(scope="module")
def classic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classic")
    options = ("--model", folder / "saves", "-o", folder / "labels.csv", "--json")
    result = invoke("run", CARS, "--preset", "classic", *options).json
    return SavedModel.published(folder / "saves"), read(folder / "labels.csv"), result


def features_of_cars(stored):
    return carclust.encode(CARS, model=stored.bundle.folder)


def history(model="saves"):
    return json.loads(Path(model, "history.json").read_text())


def test_classic_is_the_published_configuration(classic):
    stored, _, _ = classic
    shape, settings = stored.network.architecture, stored.model.settings
    assert (shape.layers, shape.code_size) == ((50, 50, 50, 500), 10)
    assert (settings.method, settings.init, settings.optimizer) == ("dec", "kmeans", "sgd")
    assert stored.history["pretrain"]["pretraining: reconstruction"][-1][0] == 10 * 52
    assert (stored.data.x.min(), stored.data.x.max()) == (0, 1)


def test_classic_fills_every_cluster_of_its_clustering_layer(classic):
    assert len(classic[2]["sizes"]) == 6
    assert min(classic[2]["sizes"]) > 1


def test_classic_noise_does_not_drown_the_data(classic):
    data = classic[0].data
    setup = TrainingSetup(task_for(data, data.settings, Compute(), carclust.Observer()))
    noisy, clean = setup.corrupted(data.x, np.random.default_rng(0))
    assert 0 < (noisy - clean).var(axis=0).sum() < clean.var(axis=0).sum() / 3


def test_no_unit_of_the_code_is_dead(classic):
    code = codes(classic[0].network, classic[0].data.x, Compute())
    assert code.min() < 0
    assert code.std(axis=0).min() > 1e-3


def test_each_phase_has_its_own_loss_and_the_last_step_is_the_model(classic):
    curves = classic[0].history
    assert list(curves["train"]) == ["training: clustering"]
    assert [step for step, _ in curves["train"]["training: clustering"]] == list(range(1, 11))
    before, after = classic[0].network.weights, classic[0].model.state.network.weights
    assert not np.array_equal(before["encoder.0.weight"], after["encoder.0.weight"])


def test_labels_come_from_the_checkpoints_own_centres(classic):
    from carclust.nn.runtime import ms

    stored, labels, _ = classic
    weights = ms.load_checkpoint(str(stored.bundle.folder / "dec.ckpt"))
    z = features_of_cars(stored)
    for layer in range(5):
        z = z @ weights[f"encoder.{layer}.weight"].asnumpy().T
        z = z + weights[f"encoder.{layer}.bias"].asnumpy()
        z = np.maximum(z, 0) if layer < 4 else z
    gaps = ((z[:, None] - weights["clustering.centres"].asnumpy()) ** 2).sum(axis=2)
    assert gaps.argmin(axis=1).tolist() == labels["cluster"].astype(int).tolist()


def test_size_classes_are_in_order_of_size(classic):
    stored = classic[0]
    size = features_of_cars(stored)[:, stored.encoder.layout.sources.index("CarSize")]
    by_length = size[np.argsort(pd.read_csv(CARS)["carlength"])]
    assert (np.diff(by_length) >= 0).all()
    assert len(set(size)) == 6


def test_the_silhouette_is_also_taken_in_the_input_space(classic):
    from sklearn.metrics import silhouette_score

    stored, labels, result = classic
    expected = silhouette_score(features_of_cars(stored), labels["cluster"])
    assert result["silhouette"] == pytest.approx(expected, abs=1e-3)
    assert result["silhouette_embedding"] != pytest.approx(expected, abs=1e-3)


def test_centres_start_at_the_partitions_means_and_then_move(default_run):
    stored = SavedModel.published(default_run / "saves")
    start = kmeans_labels(stored.data.x, 3, seed=0)
    means = cluster_means(codes(stored.network, stored.data.x, Compute()), start, 3)

    def centres(rate):
        settings = {"anchor_steps": 0, "steps": 3, "learning_rate": rate}
        task = task_for(stored.data, settings, Compute(mode="pynative"), carclust.Observer())
        return IDEC().fit(task, 3, stored.network, start).clusters["centres"]

    assert centres(1e-12) == pytest.approx(means, abs=1e-6)
    assert np.abs(centres(1e-2) - means).min() > 0


def test_training_does_not_stop_at_its_first_calm_step(fitted):
    calm = ("--anchor-steps", 0, "--learning-rate", 1e-9, "--update-interval", 4, "--steps", 100)
    invoke("train", *calm, "--tolerance", 0.001, "--mode", "pynative")
    assert 4 < history()["train"]["training: clustering"][-1][0] < 100


def test_both_modes_give_the_same_labels(fitted):
    invoke("run", "cars.csv", "--mode", "PyNative", "--model", "eager", "-o", "eager.csv", "-q")
    assert read("eager.csv")["cluster"].equals(read("labels.csv")["cluster"])


def test_dec_leaves_the_decoder_alone_and_idec_does_not(fitted):
    def decoder_moved():
        stored = SavedModel.published("saves")
        before, after = stored.network.weights, stored.model.state.network.weights
        return not np.array_equal(before["decoder.2.weight"], after["decoder.2.weight"])

    assert decoder_moved()
    invoke("train", "--method", "dec", "--mode", "pynative", "--anchor-steps", 30, "--steps", 5)
    assert not decoder_moved()


def test_layerwise_pretraining_starts_from_a_lower_loss(here):
    def first_loss(*options):
        invoke("pretrain", "--steps", 40, "--mode", "pynative", *options)
        return history("saves/pending")["pretrain"]["pretraining: reconstruction"][0][1]

    invoke("preprocess", "cars.csv")
    assert first_loss("--layerwise") < first_loss("--no-layerwise") / 2


def test_the_paper_preset_is_the_papers_network(here):
    invoke("preprocess", "cars.csv")
    result = invoke("pretrain", "--preset", "paper", "--steps", 1, "--mode", "pynative", "--json")
    assert result.json["widths"][1:] == [500, 500, 2000, 10]


@pytest.mark.parametrize("init", ["consensus", "kmeans", "gmm"])
def test_each_start_finds_clear_groups(init):
    table = groups([40, 30, 30])
    options = {"pretrain_steps": 60, "anchor_steps": 30, "steps": 5, "mode": "pynative"}
    model = carclust.Clusterer(3, ignore=["group", "brand"], init=init, **options).fit(table)
    assert adjusted_rand_score(table["group"], model.labels_) == 1


def test_groups_of_190_10_and_5_rows_are_three_segments(here):
    groups([190, 10, 5]).drop(columns="brand").to_csv("t.csv", index=False)
    result = invoke("run", "t.csv", "-k", 3, "--label", "group", "--json").json
    assert result["sizes"] == [190, 10, 5]


def test_unscaled_constant_huge_and_infinite_values_train_to_the_groups(here):
    table = groups([50, 40, 30]).assign(flat=1.0)
    table["price"] *= 10_000
    table.loc[3, "price"], table.loc[60, "power"] = 1e12, np.inf
    table.to_csv("t.csv", index=False)
    result = invoke("run", "t.csv", "-k", 3, "--label", "group", "--json").json
    assert result["ari"] > 0.95
    assert all(np.isfinite(curve).all() for phase in history().values() for curve in phase.values())


@pytest.mark.parametrize("rate", [1, 100])
def test_a_high_learning_rate_never_collapses_silently(here, rate):
    try:
        quick = {"pretrain_steps": 20, "anchor_steps": 30, "steps": 30, "mode": "pynative"}
        sizes = carclust.run("cars.csv", learning_rate=rate, scores=False, **quick).sizes
    except carclust.InputError as error:
        assert "learning rate" in str(error)
    else:
        assert len(sizes) == 6 and min(sizes) > 0


def test_a_loss_that_is_not_a_number_keeps_the_old_model(fitted):
    before = contents(fitted)
    wild = ("--pretrain-optimizer", "sgd", "--pretrain-learning-rate", 1e9)
    result = invoke("run", "cars.csv", "-o", "labels.csv", *BRIEF, *wild, code=3)
    assert "learning rate" in result.err
    assert contents(fitted) == before


def test_a_shuffled_label_column_gives_the_same_model(here):
    table = groups([30, 30, 20], spread=4)
    for name, labels in (("a", table["group"]), ("b", table["group"].sample(frac=1).to_numpy())):
        table.assign(group=labels).to_csv(f"{name}.csv", index=False)
        invoke("run", f"{name}.csv", "--label", "group", "--model", name, "-q", *BRIEF)
    assert Path("a/dec.ckpt").read_bytes() == Path("b/dec.ckpt").read_bytes()


def test_a_resumed_fit_ends_where_an_unbroken_one_does(default_run):
    class Once:
        def __init__(self):
            self.steps, self.saved = 0, {}

        def due(self):
            self.steps += 1
            return self.steps == 23

        def save(self, phase, arrays):
            self.saved[phase] = {name: np.copy(a) for name, a in arrays.items()}

        def load(self, phase):
            return self.saved.get(phase)

    stored, snapshots = SavedModel.published(default_run / "saves"), Once()
    settings = {"anchor_steps": 15, "steps": 15, "update_interval": 5, "tolerance": 0}
    task = task_for(stored.data, settings, Compute(mode="pynative"), carclust.Observer())
    task = replace(task, snapshots=snapshots)
    whole, resumed = (IDEC().fit(task, 4, stored.network) for _ in range(2))
    assert snapshots.steps == 30 + 7
    assert np.array_equal(whole.clusters["centres"], resumed.clusters["centres"])
    assert whole.history == resumed.history


def test_the_first_steps_do_not_scatter_the_starting_partition():
    cloud = np.random.default_rng(0).normal(size=(500, 5))
    brief = {"pretrain_steps": 10, "anchor_steps": 60, "steps": 5, "mode": "pynative"}
    assert np.bincount(carclust.Clusterer(2, **brief).fit(cloud).labels_).min() > 200
