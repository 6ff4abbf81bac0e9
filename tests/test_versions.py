"""Earlier models: keeping them, going back to them, and what needs --force."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import carclust
from carclust.pipeline.storage import SavedModel
from carclust.store.editable import revised_names
from tests.support import KMEANS, ROOT, Crash, contents, crashing, groups, invoke

NAMES, RECIPE = Path("saves/segments.toml"), Path("saves/recipe.toml")


@pytest.fixture
def market(here):
    """Three segments of t.csv in `saves`."""
    groups([30, 25, 20]).drop(columns="group").to_csv("t.csv", index=False)
    run("-k", 3)
    return here


def run(*options, table="t.csv", code=0):
    return invoke("run", table, *KMEANS, "-q", *options, code=code)


def published(folder="saves"):
    return {name: file for name, file in contents(folder).items() if len(Path(name).parts) == 1}


def listed(*keys):
    versions = invoke("rollback", "--list", "--json").json
    return [tuple(version[key] for key in keys) for version in versions]


def test_rollback_restores_every_file_with_the_users_names_and_recipe(market):
    NAMES.write_text('0 = "mine"  # a note\n')
    RECIPE.write_text("# a note\n" + RECIPE.read_text())
    before, labels = published(), invoke("predict", "t.csv").out
    run("-k", 2, "--force")
    assert "version 1" in invoke("rollback").out
    assert {n: file for n, file in published().items() if "backup" not in n} == before
    assert invoke("predict", "t.csv").out == labels
    assert "--to takes 2" in invoke("rollback", code=3).err


def test_the_last_five_are_kept_and_listed(market):
    for k in range(2, 8):
        run("-k", k)
    assert listed("version", "k") == [(n, n) for n in range(7, 1, -1)]
    assert set(listed("table", "rows", "command")) == {("t.csv", 75, "run")}
    assert sorted(path.name for path in Path("saves/versions").iterdir()) == list("23456")
    shown = invoke("rollback", "--list").out.splitlines()[1].split()
    assert shown[:3] == ["7", "(current)", listed("date")[0][0][:10]]
    assert shown[-4:-1] == ["t.csv", "75", "7"]
    assert invoke("predict", "t.csv", "--model", "saves/versions/2").frame["cluster"].nunique() == 2


def test_rollback_follows_what_each_model_replaced_and_can_be_undone(market):
    run("-k", 2)
    run("-k", 4)
    NAMES.write_text('0 = "late"\n')
    assert [carclust.rollback().version for _ in range(2)] == [2, 1]
    assert not list(Path("saves").glob("*backup*"))  # the version has the names
    run("-k", 5)
    assert carclust.rollback().k == 3
    assert invoke("rollback", "--to", 3, "--json").json["k"] == 4
    assert NAMES.read_text() == '0 = "late"\n'
    assert [(v.version, v.current) for v in carclust.versions()] == [
        *((4, False), (3, True), (2, False), (1, False))
    ]
    assert "already" in invoke("rollback", "--to", 3, code=3).err
    assert "no version 9" in invoke("rollback", "--to", 9, code=3).err


def test_a_version_keeps_its_own_recipe_when_the_next_is_fitted_in_stages(market):
    first = RECIPE.read_text()
    invoke("preprocess", "t.csv", "--ignore", "price")
    second = RECIPE.read_text()
    invoke("train", "-k", 2, *KMEANS)
    assert RECIPE.read_text() == second != first
    invoke("rollback")
    assert RECIPE.read_text() == first


def test_a_file_that_did_not_change_is_stored_once(market):
    sample = Path("saves/sample.arrow").stat()
    run("-k", 2)
    run("-k", 4)
    for version in "12":
        assert os.path.samestat(sample, Path("saves/versions", version, "sample.arrow").stat())


def test_versions_are_copied_where_there_are_no_hard_links(market, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    before = published()
    run("-k", 2)
    assert published("saves/versions/1") == before


@pytest.mark.parametrize("name", ["manifest.json", "arrays.npz", "segments.toml"])
def test_a_damaged_model_can_be_rolled_back(market, name):
    labels = invoke("predict", "t.csv").out
    invoke("update", "t.csv", "--seed", 1, "-q")
    Path("saves", name).write_text("[")
    invoke("rollback")
    assert invoke("predict", "t.csv").out == labels


def test_a_damaged_version_is_not_restored(market):
    run("-k", 2)
    Path("saves/versions/1/arrays.npz").write_text("")
    before = contents("saves")
    assert "arrays.npz has changed" in invoke("rollback", code=3).err
    assert contents("saves") == before


def test_a_commit_that_fails_leaves_no_version(market, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "")

    before = contents("saves")
    monkeypatch.setattr("carclust.store.bundle.write_file", full)
    assert "No space" in run("-k", 2, code=3).err
    assert contents("saves") == before


def test_rollback_needs_a_model_and_an_earlier_one(market):
    assert "keeps no model" in invoke("rollback", code=3).err
    assert "no model in none" in invoke("rollback", "--model", "none", code=3).err
    assert not Path("none").exists()


def test_a_folder_of_format_1_comes_back_as_it_was(here):
    released = ROOT / "tests" / "models" / "v1"
    shutil.copytree(released / "kmeans", "saves")
    before = published()
    assert listed("version", "command", "method") == [(1, None, "kmeans")]
    invoke("update", released / "products.csv", "-q")
    assert listed("version", "command") == [(2, "update"), (1, None)]
    invoke("rollback")
    assert published() == before
    assert listed("version", "current") == [(2, False), (1, True)]


@pytest.mark.parametrize("change", ["updated", "renamed", "split", "merged", "over twice"])
@pytest.mark.parametrize("command", ["run", "train", "save"])
def test_a_model_worth_keeping_needs_force(market, change, command):
    table = "t.csv"
    if change == "updated":
        invoke("update", table, "-q")
    elif change == "renamed":
        NAMES.write_text('1 = "mine"')
    elif change == "split":
        invoke("split", 0, "-q")
    elif change == "merged":
        invoke("merge", 0, 1, "-q")
    else:
        groups([12, 12, 12]).drop(columns="group").to_csv(table := "few.csv", index=False)

    def replace(**force):
        if command == "save":
            return carclust.Clusterer(2, method="kmeans").fit(table).save("saves", **force)
        return getattr(carclust, command)(table, k=2, method="kmeans", **force)

    before = contents("saves")
    with pytest.raises(carclust.InputError, match=f"{change}.*--force"):
        replace()
    assert contents("saves") == before
    replace(force=True)
    replace()  # it is a fresh model again
    assert listed("command", "k")[:2] == [(command, 2)] * 2


def test_edits_are_versions_that_keep_the_users_comments(market):
    NAMES.write_text(mine := '2 = "mine"  # a note\n')
    labels, stale = invoke("predict", "t.csv").out, carclust.Clusterer.load("saves")
    assert invoke("split", 0, "-q").err + invoke("merge", 1, 3, "-q").err == ""
    assert NAMES.read_text().startswith(mine)
    assert listed("command", "k") == [("merge", 3), ("split", 4), ("run", 3)]
    with pytest.raises(carclust.InputError, match="--force"):
        stale.save("saves")
    invoke("rollback", "--to", 1)
    assert (NAMES.read_text(), invoke("predict", "t.csv").out) == (mine, labels)


def test_preprocess_leaves_the_question_to_train(market):
    invoke("update", "t.csv", "-q")
    invoke("preprocess", "t.csv")
    assert "updated" in invoke("train", *KMEANS, code=3).err


def test_a_clusterer_saves_its_recipe_and_continues_its_own_folder(market):
    NAMES.write_text('0 = "mine"  # a note\n')
    for _ in range(2):
        carclust.Clusterer.load("saves").update("t.csv").save("saves")
    assert NAMES.read_text() == '0 = "mine"  # a note\n'
    assert listed("command") == [("save",), ("save",), ("run",)]
    carclust.Clusterer.load("saves").save("copy")
    assert Path("copy/recipe.toml").read_text() == RECIPE.read_text()
    assert "updated" in run("--model", "copy", code=3).err

    fresh = carclust.Clusterer(2, method="kmeans", ignore="price").fit("t.csv")
    fresh.save("new")
    again = invoke("run", "t.csv", "--recipe", "new/recipe.toml", "--model", "again", "-o", "-")
    assert again.frame["cluster"].astype(int).tolist() == fresh.labels_.tolist()
    Path("new/segments.toml").write_text('1 = "meanwhile"')
    fresh.update("t.csv").save("new")
    assert SavedModel.published("new").names[1] == "meanwhile"


def test_a_revision_changes_only_the_lines_of_the_segments_that_changed():
    mine = b'# top\n"0" = "a"  # kept\n1 = \'b\' # renamed\n2 = "c"\n'
    before = {0: "old", 1: "b", 2: "c"}
    assert revised_names(mine, before, before) == mine
    revised = revised_names(mine, before, {0: "old", 1: 'x "y"', 3: "new"})
    assert revised == b'# top\n"0" = "a"  # kept\n1 = "x \\"y\\"" # renamed\n3 = "new"\n'


@pytest.mark.parametrize("action", ["publish", "rollback"])
def test_a_crash_at_any_step_loses_neither_the_model_nor_a_version(market, monkeypatch, action):
    fit, allowed, seen = carclust.Clusterer(4, method="kmeans").fit("t.csv"), [10**9], set()
    run("-k", 2)
    shutil.move("saves", "start")
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for name in ("replace", "rename", "link", "rmdir", "mkdir"):
        monkeypatch.setattr(os, name, crashing(allowed, getattr(os, name)))
    for steps in range(100):
        folder = shutil.copytree("start", f"saves-{steps}")
        allowed[0] = steps
        with suppress(Crash):
            fit.save(folder) if action == "publish" else carclust.rollback(model=folder)
        finished, allowed[0] = allowed[0] >= 0, 10**9
        k = SavedModel.published(folder).model.k
        seen.add(k)
        assert {v.k for v in carclust.versions(model=folder)} == {2, 3, k}
        for version in [v for v in carclust.versions(model=folder) if not v.current][:1]:
            carclust.rollback(model=folder, to=version.version)
            assert SavedModel.published(folder).model.k == version.k
        assert {v.k for v in carclust.versions(model=folder)} == {2, 3, k}
        assert not list(Path(folder).rglob(".carclust-*"))
        if finished:
            break
    assert finished and seen == {2, 4 if action == "publish" else 3}
