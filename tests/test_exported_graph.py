"""Labelling through model.onnx: the same answers as MindSpore's, without importing it."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from carclust import Clusterer, encode, predict
from carclust.methods.deep.assign import graph_of, with_graph
from carclust.pipeline.storage import SavedModel
from carclust.settings import Compute
from tests.support import BRIEF, ROOT, invoke

RELEASED = ROOT / "tests" / "models" / "v1"
READERS = """
import sys
import carclust
from carclust.cli.main import exit_code
def loaded(*names):
    return [name for name in names if name in sys.modules]
assert exit_code(["predict", "cars.csv", "-o", "again.csv"]) == 0
heavy = loaded("mindspore", "sklearn", "scipy", "plotly", "joblib", "rich", "duckdb", "tokenizers")
assert not heavy, heavy
assert exit_code(["evaluate", "-q"]) == exit_code(["similar", "cars.csv", "-o", "r.csv"]) == 0
carclust.Clusterer.load("saves").predict("cars.csv")
assert loaded("mindspore", "onnxruntime") == ["onnxruntime"]
"""


def test_commands_that_only_assign_rows_leave_mindspore_and_the_home_folder_alone(fitted):
    (home := fitted / "home").mkdir()
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), "HOME": str(home)}
    command = [sys.executable, "-c", READERS]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert Path("again.csv").read_bytes() == Path("labels.csv").read_bytes()  # as `run` wrote it
    assert not list(home.iterdir())  # where ONNX Runtime's telemetry would keep a device ID


@pytest.mark.parametrize("folder", ["saves", RELEASED / "ae-kfc"])
def test_both_runtimes_agree(fitted, folder):
    stored = SavedModel.published(folder)
    model = replace(stored.model, state=with_graph(stored.model.state))
    random = np.random.default_rng(0)
    x = stored.data.x[random.integers(len(stored.data.x), size=5000)]
    x += random.normal(0, 0.05, x.shape).astype(np.float32)
    graph, eager = (model.assigner(Compute(runtime=name))(x) for name in ("onnx", "mindspore"))
    np.testing.assert_array_equal(graph.labels, eager.labels)
    np.testing.assert_allclose(graph.membership, eager.membership, atol=1e-4)
    np.testing.assert_allclose(graph.embedding, eager.embedding, atol=1e-4)


def test_a_rows_answer_does_not_depend_on_its_batch(fitted):
    stored = SavedModel.published("saves")
    assign, x = stored.model.assigner(Compute(runtime="onnx")), stored.data.x
    whole = assign(np.tile(x, (25, 1))).membership
    np.testing.assert_array_equal(whole, np.tile(whole[: len(x)], (25, 1)))
    for rows in (slice(0, 0), slice(7, 8), slice(3, 70)):
        np.testing.assert_array_equal(assign(x[rows]).membership, whole[rows])


def test_the_file_can_be_served_as_documented(fitted, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    features, served = encode("cars.csv"), onnxruntime.InferenceSession("saves/model.onnx")
    expected = predict("cars.csv", embedding=True, probabilities=True)
    whole = (expected["issues"] == "").to_numpy()  # `predict` is less sure of a row with blanks
    features, expected = features[whole], expected[whole]
    for rows in (1, len(features)):
        found = served.run(["embedding", "membership"], {"features": features[:rows]})
        for output, prefix in zip(found, ("embedding_", "probability_"), strict=True):
            np.testing.assert_allclose(output, expected.filter(like=prefix)[:rows], atol=1e-3)
        assert found[1].argmax(axis=1).tolist() == expected["cluster"][:rows].tolist()


def test_changed_parameters_are_exported_again_wherever_the_temporary_folder_is(
    fitted, monkeypatch
):
    (folder := fitted / "données temporaires").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    stored = SavedModel.published("saves")
    model, x = stored.model, stored.data.x
    backwards = model.state.renumbered(np.arange(model.k)[::-1])
    assert graph_of(model.state) and not graph_of(backwards)
    found = replace(model, state=with_graph(backwards)).assigner(Compute(runtime="onnx"))(x)
    np.testing.assert_array_equal(found.labels, model.k - 1 - model.assigner(Compute())(x).labels)


def test_a_clusterer_that_has_labelled_can_be_pickled_with_its_graph(fitted):
    clusterer = Clusterer.load("saves", runtime="onnx")
    labels = clusterer.predict("cars.csv")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(clusterer)).predict("cars.csv"), labels)


def test_a_folder_with_no_graph_gets_one_when_it_is_updated(here):
    shutil.copytree(RELEASED / "idec", "saves")
    table = RELEASED / "products.csv"
    assert "model.onnx" in invoke("predict", table, "--runtime", "onnx", code=3).err
    invoke("update", table, "--mode", "pynative", "--steps", 1, "-q")
    graph, eager = (invoke("predict", table, "--runtime", n).frame for n in ("onnx", "mindspore"))
    assert graph["cluster"].equals(eager["cluster"])


def test_a_network_that_does_not_export_is_labelled_by_mindspore(fitted, monkeypatch):
    monkeypatch.setattr("mindspore.train.serialization.PROTO_LIMIT_SIZE", 0)
    invoke("run", "cars.csv", "-k", 2, "-o", "labels.csv", *BRIEF, "-q")
    assert not Path("saves/model.onnx").exists()
    assert invoke("predict", "cars.csv").out == Path("labels.csv").read_text()


def test_the_graph_is_for_the_cpu_only(fitted):
    error = invoke("predict", "cars.csv", "--runtime", "onnx", "--device", "gpu", code=2).err
    assert "runs on the CPU" in error
