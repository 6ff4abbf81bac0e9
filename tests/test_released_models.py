"""A model folder that a release wrote opens, whole, in this one."""

import shutil
from pathlib import Path

import pytest

from carclust.methods.registry import METHODS
from carclust.store.manifest import FORMAT
from tests.support import ROOT, invoke, read

MODELS = ROOT / "tests" / "models"
FOLDERS = sorted(path.parent for path in MODELS.glob("v*/*/manifest.json"))


def test_the_current_format_has_a_folder_for_every_kind_of_method():
    kinds = {folder.name for folder in FOLDERS if folder.parent.name == f"v{FORMAT}"}
    assert kinds == {*METHODS, "dcec", "dcnn"} - {"dec"}  # dcec's method is dec


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_labels_as_it_did_and_can_be_evaluated_and_updated(here, folder):
    shutil.copytree(folder, "saves")
    (recorded,) = folder.glob("*-labels.csv")
    table, expected = folder.with_name(recorded.name.replace("-labels", "")), read(recorded)
    found = invoke("predict", table, "--keep", "group").frame
    assert list(found) == list(expected)
    assert found[["cluster", "segment", "issues"]].equals(
        expected[["cluster", "segment", "issues"]]
    )
    confidence = expected["confidence"].astype(float).tolist()
    assert found["confidence"].astype(float).tolist() == pytest.approx(confidence, abs=2e-3)
    sizes = invoke("evaluate", "--json").json["sizes"]
    assert sizes == expected["cluster"].value_counts().sort_index().tolist()
    eager = ("--mode", "pynative", "--steps", 1) * (folder / "dec.ckpt").exists()
    assert sum(invoke("update", table, *eager, "--json").json["sizes"]) == sum(sizes)


@pytest.mark.parametrize(
    "folder", [f for f in FOLDERS if f.name in ("idec", "gmm")], ids=lambda path: str(path)[-7:]
)
def test_it_can_be_split_and_rolled_back(here, folder):
    shutil.copytree(folder, "saves")
    table, names = folder.with_name("products.csv"), Path("saves/segments.toml").read_text()
    before = invoke("predict", table).frame
    (added,) = invoke("split", 0, "--json").json["added"]
    after, inside = invoke("predict", table).frame, before["cluster"] == "0"
    assert after["cluster"][~inside].equals(before["cluster"][~inside])
    assert set(after["cluster"][inside]) == {"0", str(added)}
    invoke("rollback")
    assert invoke("predict", table).frame.equals(before)
    assert Path("saves/segments.toml").read_text() == names
