"""The model folder: integrity, the user's files, and commits that survive a crash."""

import json
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from carclust.pipeline.storage import SavedModel
from carclust.store.bundle import commit, read_bundle, recover, with_manifest
from carclust.store.editable import NAMES, sealed
from tests.support import KMEANS, Crash, contents, crashing, groups, invoke, read

HASHED = (
    "manifest.json",
    "autoencoder.ckpt",
    "dec.ckpt",
    "model.onnx",
    "sample.arrow",
    "arrays.npz",
    "history.json",
)
OLD = {"a": b"old a", "b": b"old b", NAMES: sealed("old")}
NEW = {"a": b"new a", "c": b"new c", NAMES: sealed("new")}


def test_checkpoints_are_at_fixed_paths_and_mindspore_reads_them(fitted):
    from carclust.nn.runtime import ms

    assert ms.load_checkpoint("saves/dec.ckpt")["clustering.centres"].shape[0] == 6
    assert "decoder.0.weight" in ms.load_checkpoint("saves/autoencoder.ckpt")


def test_the_folder_can_be_moved_and_read_without_writing(fitted):
    shutil.move("saves", "elsewhere")
    before = contents("elsewhere")
    assert (
        invoke("predict", "cars.csv", "--model", "elsewhere").out == Path("labels.csv").read_text()
    )
    assert contents("elsewhere") == before


def test_ignored_columns_and_paths_are_not_stored(here):
    table = groups([30, 30]).assign(owner=[f"secret{i % 3}" for i in range(60)])
    table.to_csv("t.csv", index=False)
    invoke("run", here / "t.csv", "--ignore", "owner", "-k", 2, *KMEANS)

    sample = SavedModel.published("saves").data.sample
    assert "owner" not in sample.values and sample.names is None
    stored = b"".join(contents("saves").values())
    assert b"secret" not in stored and str(here).encode() not in stored


@pytest.mark.parametrize("name", HASHED)
@pytest.mark.parametrize("damage", ["truncated", "altered", "missing"])
def test_a_damaged_file_is_named(fitted, name, damage):
    path = Path("saves", name)
    content = path.read_bytes()
    path.unlink()
    if damage == "truncated":
        path.write_bytes(content[: len(content) // 2])
    elif damage == "altered":
        at = content.rindex(b"5") if name.endswith(".json") else len(content) // 2
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    assert name in invoke("predict", "cars.csv", code=3).err
    invoke("run", "cars.csv", "--force", *KMEANS, "-q")
    assert len(invoke("predict", "cars.csv").frame) == 205


def test_a_newer_format_is_refused_and_not_replaced(fitted):
    path = Path("saves/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    for command in ("predict", "run"):
        assert "manifest.json has format version 99" in invoke(command, "cars.csv", code=3).err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("recipe.toml", "[columns"),
        ("recipe.toml", "[training]\ngama = 1"),
        ("segments.toml", "0 = city cars"),
        ("segments.toml", '6 = "vans"'),
        ("segments.toml", "0 = 5"),
        ("segments.toml", '0 = "same"\n1 = "same"'),
    ],
)
def test_an_invalid_editable_file_is_named(fitted, name, text):
    Path("saves", name).write_text(text)
    assert name in invoke("predict", "cars.csv", code=3).err


def test_renamed_segments_are_used_and_backed_up_by_a_refit(fitted):
    mine = '\ufeff0 = "城市 cars"\r\n'.encode()
    Path("saves/segments.toml").write_bytes(mine)
    Path("saves/recipe.toml").write_text("# mine")
    labels = invoke("predict", "cars.csv").frame
    assert set(labels["segment"][labels["cluster"] == "0"]) == {"城市 cars"}
    assert "城市 cars" in invoke("evaluate").out
    assert "carclust update" in invoke("run", "cars.csv", *KMEANS, code=3).err
    assert "segments.backup-1.toml" in invoke("run", "cars.csv", "--force", *KMEANS).err
    assert Path("saves/segments.backup-1.toml").read_bytes() == mine
    assert Path("saves/recipe.backup-1.toml").read_text() == "# mine"
    invoke("run", "cars.csv", *KMEANS, "-k", 3)
    assert len(list(Path("saves").glob("*backup*"))) == 2


def test_a_recipe_passed_from_its_own_place_is_left_as_it_is(fitted):
    recipe = Path("saves/recipe.toml")
    recipe.write_text(mine := "# mine\n" + recipe.read_text())
    invoke("preprocess", "cars.csv", "--recipe", recipe)
    assert recipe.read_text() == mine


def test_a_model_of_other_columns_needs_force(fitted):
    groups([20, 20]).to_csv("other.csv", index=False)
    for command in ("run", "preprocess"):
        assert "--force" in invoke(command, "other.csv", code=3).err
    invoke("preprocess", "other.csv", "--force")
    invoke("train", "-k", 2, *KMEANS)
    assert len(invoke("predict", "other.csv").frame) == 40
    assert not Path("saves/dec.ckpt").exists() and not Path("saves/pending").exists()


@pytest.mark.parametrize("name", ["manifest.json", "history.json"])
def test_a_strangers_file_is_never_lost(here, name):
    Path(name).write_text("mine")
    assert name in invoke("run", "cars.csv", "--model", ".", *KMEANS, code=3).err
    invoke("run", "cars.csv", "--model", ".", "--force", *KMEANS)
    assert Path(name.replace(".", ".backup-1.")).read_text() == "mine"
    assert len(read("cars.csv")) == 205


def test_files_made_private_stay_private_when_they_are_replaced(fitted):
    private = [Path("saves/sample.arrow"), Path("saves/recipe.toml"), Path("labels.csv")]
    for path in private:
        path.chmod(0o600)
    invoke("run", "cars.csv", "-o", "labels.csv", *KMEANS, "-q")
    assert [path.stat().st_mode & 0o777 for path in private] == [0o600] * 3


def test_a_pending_model_does_not_take_away_the_published_one(fitted):
    invoke("preprocess", "cars.csv", "--ignore", "price")
    invoke("pretrain", "--steps", 2, "--mode", "pynative")
    assert invoke("predict", "cars.csv").out == Path("labels.csv").read_text()


def test_a_crash_at_any_step_of_a_commit_leaves_one_whole_version(tmp_path, monkeypatch):
    allowed, seen = [10**9], []
    for name in ("replace", "rename", "unlink", "rmdir", "mkdir", "fsync"):
        monkeypatch.setattr(os, name, crashing(allowed, getattr(os, name)))
    for steps in range(25):
        folder = tmp_path / str(steps)
        commit(folder, with_manifest({}, OLD))
        allowed[0] = steps
        with suppress(Crash):
            commit(folder, with_manifest({}, NEW))
        allowed[0] = 10**9
        seen.append(read_bundle(folder).files)
        recover(folder)
        assert seen[-1] in (OLD, NEW)
        assert {*contents(folder)} == {*seen[-1], "manifest.json"}
    assert (seen[0], seen[-1]) == (OLD, NEW)


def test_a_reader_sees_whole_versions_while_commits_race_it(tmp_path):
    commit(tmp_path, with_manifest({}, OLD))
    writer = threading.Thread(
        target=lambda: [commit(tmp_path, with_manifest({}, v)) for v in [NEW, OLD] * 40]
    )
    writer.start()
    seen = set()
    while writer.is_alive():
        files = read_bundle(tmp_path).files
        assert files in (OLD, NEW)
        seen.add(files["a"])
    assert len(seen) == 2
