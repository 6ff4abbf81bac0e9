"""Permissions, and file systems that lack locks or a way to flush a folder."""

import errno
import os
import stat
from pathlib import Path

import pytest

import carclust
from carclust.access import Access
from tests.support import KMEANS, groups, invoke, read

fcntl = pytest.importorskip("fcntl")
QUICK = ("-k", 2, *KMEANS, "-q")


@pytest.fixture
def table(here):
    usual = os.umask(0o022)
    groups([20, 20]).to_csv("t.csv", index=False)
    Path("cars.csv").unlink()
    yield Path("t.csv")
    os.umask(usual)


def modes(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock")
    return {str(path): stat.S_IMODE(path.stat().st_mode) for path in files}


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_nothing_made_from_a_table_is_wider_than_it(table, mode):
    table.chmod(mode)
    extras = ("--report", "r.html", "--summary", "s.json", "--cleaned", "c.csv")
    invoke("run", table, "-o", "l.csv", *extras, *QUICK)
    invoke("update", table, "-o", "u.parquet", "--summary", "u.json", "-q")
    invoke("predict", table, "-o", "parts/", "--summary", "p.json")
    invoke("predict", table, "-o", "parts/", "--summary", "skipped.json")
    invoke("similar", table, "-o", "rivals.csv")
    invoke("evaluate", "--report", "stored.html", "-q")
    invoke("split", 0, "-q")
    invoke("rollback")
    invoke("preprocess", table, "--model", "staged")
    invoke("train", "--model", "staged", *QUICK)
    carclust.Clusterer(2, method="kmeans").fit(table).save("python")
    carclust.Clusterer.load("saves").save("copy")
    found = modes()
    assert len(found) > 40 and found == dict.fromkeys(found, mode)


def test_a_private_table_narrows_what_it_replaces_and_no_later_commands_files(table):
    invoke("run", table, "-o", "l.csv", *QUICK)
    assert set(modes().values()) == {0o644}
    table.chmod(0o400)
    invoke("evaluate", table, "--report", "r.html", "-q")
    invoke("update", table, "-o", "l.csv", "-q")
    assert {modes()[name] for name in ("l.csv", "r.html", "saves/sample.arrow")} == {0o600}
    table.chmod(0o644)
    invoke("predict", table, "-o", "later.csv")
    assert modes()["later.csv"] == 0o644


def test_another_group_does_not_inherit_the_inputs_group_rights(table):
    table.chmod(0o640)
    access, group = Access.of([table]), table.stat().st_gid
    assert (access.narrowed(0o664, group), access.narrowed(0o664, group + 1)) == (0o640, 0o600)


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_with_no_locks_is_named(table, monkeypatch, caplog, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    invoke("run", table, *QUICK)
    monkeypatch.setattr(fcntl, "flock", flock)
    for model in ("saves", "new"):
        error = invoke("run", table, "--model", model, *QUICK, code=3).err
        assert "has no file locks" in error and "free space" not in error
    invoke("predict", table, "-o", "l.csv")
    assert len(read("l.csv")) == 40 and "has no file locks" in caplog.text
    assert sorted(path.name for path in Path().iterdir()) == ["l.csv", "saves", "t.csv"]


def test_a_folder_that_cannot_be_flushed_is_no_failure(table, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))

    monkeypatch.setattr(os, "fsync", fsync)
    for _ in range(2):
        assert invoke("run", table, "-o", "l.csv", *QUICK).err == ""
    assert invoke("predict", table).out == Path("l.csv").read_text()
