"""Signals, full disks, closed pipes and rival writers, on real processes."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest

from tests.support import KMEANS, contents, invoke, process, read, started, wait_for

resource = pytest.importorskip("resource", reason="needs POSIX signals and limits")

ENDLESS = ("--pretrain-steps", 10**7)


def leftovers():
    names = (name for _, folders, files in os.walk(".") for name in (*folders, *files))
    return [name for name in names if name.startswith(".carclust-")]


def is_training():
    return any(Path("saves/.carclust-resume").glob("*.npz"))


def still_predicts():
    return invoke("predict", "cars.csv").out == Path("labels.csv").read_text()


@pytest.mark.parametrize(
    "command",
    [
        ("run", "cars.csv", "-o", "labels.csv", *KMEANS),
        ("preprocess", "cars.csv", "--cleaned", "clean.csv"),
        ("train", *KMEANS),
        ("update", "cars.csv", "-o", "labels.csv"),
        ("predict", "cars.csv", "-o", "labels.csv"),
    ],
    ids=lambda command: command[0],
)
def test_a_kill_while_writing_loses_nothing(here, command):
    """The moments are chosen where it matters: just after the first draft appears."""
    invoke("run", "cars.csv", "-o", "labels.csv", *KMEANS, "-q")
    labels = Path("labels.csv").read_text()
    job = started(*command)
    while job.poll() is None and not leftovers():
        time.sleep(0.0005)
    time.sleep(random.Random(command[0]).uniform(0, 0.004))
    job.kill()
    job.communicate()
    assert read("labels.csv")["cluster"].equals(invoke("predict", "cars.csv").frame["cluster"])
    assert Path("labels.csv").read_text().count("\n") == labels.count("\n")
    invoke(*command)
    assert leftovers() == []


def test_a_long_fit_locks_out_writers_spares_readers_and_resumes(fitted):
    job = started("run", "cars.csv", "-o", "labels.csv", *ENDLESS)
    wait_for(is_training)
    for command in (["preprocess", "cars.csv"], ["train"], ["update", "cars.csv"]):
        assert "another carclust command is writing" in invoke(*command, code=3).err
    assert still_predicts()
    job.send_signal(signal.SIGINT)
    _, errors = job.communicate(timeout=10)
    assert job.returncode == 130 and "Traceback" not in errors
    assert still_predicts() and not list(Path().glob(".carclust-*"))

    job = started("pretrain", "--resume", *ENDLESS)
    assert "Resuming pretraining at step" in job.stderr.readline()
    job.send_signal(signal.SIGTERM)
    _, errors = job.communicate(timeout=10)
    assert (job.returncode, errors) == (143, "")
    assert still_predicts()


def test_train_resumes_after_a_kill(fitted):
    endless = ("train", "--steps", 10**7, "--tolerance", 0)
    job = started(*endless)
    wait_for(is_training)
    job.kill()
    job.communicate()
    job = started(*endless, "--resume")
    assert "Resuming training at step" in job.stderr.readline()
    job.kill()
    job.communicate()
    assert still_predicts()


@pytest.mark.parametrize("command", [("run", "cars.csv", *KMEANS), ("predict", "cars.csv")])
def test_running_out_of_space_keeps_the_model_and_the_output(here, command):
    invoke("run", "cars.csv", "-o", "labels.csv", *KMEANS, "-k", 3, "-q")
    before = contents(here)
    output = ("-o", "labels.csv") if command[0] == "predict" else ()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))  # noqa: E731
    assert "Cannot write" in process(*command, *output, code=3, preexec_fn=limit).err
    assert contents(here) == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_behind_stdout_is_an_error(here):
    invoke("run", "cars.csv", *KMEANS, "-q")
    with Path("/dev/full").open("w") as full:
        job = started("predict", "cars.csv", stdout=full)
    assert "No space left" in job.communicate()[1]
    assert job.returncode == 3


@pytest.mark.parametrize("option", ["-o", "--model", "--summary", "--report"])
def test_an_unwritable_place_is_named_and_nothing_is_replaced(fitted, option):
    before = contents(fitted)
    Path("locked").mkdir(0o555)
    place = "/proc/locked/x" if os.geteuid() == 0 else "locked/x"  # root may write anywhere
    assert place in process("run", "cars.csv", *KMEANS, option, place, code=3).err
    assert contents(fitted) == before


def test_a_closed_pipe_ends_quietly(here):
    invoke("run", "cars.csv", *KMEANS, "-q")
    pd.concat([read("cars.csv")] * 50).to_csv("long.csv", index=False)
    job = started("predict", "long.csv", stdin=subprocess.DEVNULL)
    assert job.stdout.readline().startswith("car_ID")
    job.stdout.close()
    assert job.stderr.read() == ""
    assert job.wait() == 0
