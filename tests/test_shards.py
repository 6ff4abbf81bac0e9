"""Many files into a folder: here, and on a real Dask scheduler with worker processes."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pytest
from joblib import Parallel, delayed

from carclust.errors import InputError
from carclust.pipeline.scheduler import on_workers, spreading_fits
from tests.support import BRIEF, invoke, read, started, wait_for

SHARDS = 12


@pytest.fixture
def shards(fitted):
    Path("shards").mkdir()
    for i in range(SHARDS):
        rows = read("cars.csv").sample(3000, replace=True, random_state=i)
        rows.to_csv(f"shards/{i:02}.csv", index=False)


def outputs(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.csv")}


def skipped(*options, **expect):
    invoke("predict", "shards/*.csv", "-o", "out/", "--summary", "run.json", *options, **expect)
    return json.loads(Path("run.json").read_text())["skipped"]


def test_each_shard_gets_the_labels_of_a_single_predict(shards):
    assert skipped() == 0
    assert len(outputs("out")) == SHARDS
    assert outputs("out")["03.csv"].decode() == invoke("predict", "shards/03.csv").out


def test_a_rerun_skips_only_what_is_finished_with_the_same_model_and_input(shards):
    skipped()
    assert skipped() == SHARDS
    read("cars.csv").to_csv("shards/00.csv", index=False)
    Path("out/01.csv").write_text("edited")
    Path("out/02.csv").unlink()
    assert skipped() == SHARDS - 3
    Path("saves/segments.toml").write_text('0 = "renamed"')
    assert skipped() == 0
    assert skipped("--probabilities") == 0


def test_a_shard_that_fails_keeps_its_output_and_stops_no_other(shards):
    skipped()
    before = outputs("out")
    read("cars.csv").assign(price="").to_csv("shards/00.csv", index=False)
    Path("out/05.csv").unlink()
    assert "00.csv" in invoke("predict", "shards/*.csv", "-o", "out/", code=4).err
    assert outputs("out") == before


def test_outputs_cannot_clash_with_inputs_or_each_other(shards):
    assert "-o DIR/" in invoke("predict", "shards/00.csv", "shards/01.csv", code=2).err
    assert "input" in invoke("predict", "shards/*.csv", "-o", "shards/", code=3).err
    pd.read_csv("cars.csv").to_csv("00.csv", index=False)
    assert "both" in invoke("predict", "00.csv", "shards/00.csv", "-o", "out/", code=3).err
    assert "No file matches" in invoke("predict", "none/*.csv", "-o", "out/", code=3).err


@contextmanager
def dask(*arguments, folder):
    pytest.importorskip("distributed")
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=environment, **quiet) as server:
        try:
            yield server
        finally:
            server.kill()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"tcp://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler, and a function that adds workers to it."""
    folder, address = tmp_path_factory.mktemp("dask"), free_address()
    with ExitStack() as stack:
        options = ("--port", address.rpartition(":")[2], "--dashboard-address", "127.0.0.1:0")
        scheduler = stack.enter_context(dask("scheduler", *options, folder=folder))
        from distributed import Client

        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))

        def add_workers(count, threads=1):
            options = (
                "--no-nanny",
                "--nthreads",
                str(threads),
                "--dashboard-address",
                "127.0.0.1:0",
            )
            workers = [
                stack.enter_context(dask("worker", address, *options, folder=folder))
                for _ in range(count)
            ]
            client.wait_for_workers(count, timeout=60)
            return workers

        yield address, client, add_workers, scheduler


def test_a_cluster_gives_the_local_results_even_when_a_worker_is_killed(shards, cluster):
    from distributed import get_task_stream

    address, client, add_workers, _ = cluster
    workers = add_workers(2)
    fit = ("run", "cars.csv", "-k", "3..5", "--stability", *BRIEF, "--json", "--model", "auto")
    with get_task_stream(client) as tasks:
        spread = invoke(*fit, "--scheduler", address).json
    assert len(tasks.data) > 3
    assert spread == invoke(*fit).json

    for path in Path("shards").iterdir():  # long enough that the kill comes midway
        header, _, rows = path.read_text().partition("\n")
        path.write_text(f"{header}\n{rows * 10}")
    job = started("predict", "shards/*.csv", "-o", "remote/", "--scheduler", address, "-q")
    wait_for(lambda: outputs("remote") or job.poll() is not None)
    workers[0].kill()
    assert len(outputs("remote")) < SHARDS
    assert job.communicate(timeout=120)[0] == ""
    assert job.returncode == 0
    assert skipped() == 0
    assert outputs("remote") == outputs("out")

    if Path("/proc/self/cwd").exists():  # each process finds its own folder there
        elsewhere = ("predict", "cars.csv", "-o", "/proc/self/cwd/lost/", "--scheduler", address)
        assert "lost/cars.csv is missing here" in invoke(*elsewhere, code=3).err


def test_losing_every_worker_or_the_scheduler_is_an_error(cluster, monkeypatch):
    monkeypatch.setattr("carclust.pipeline.scheduler.PATIENCE_SECONDS", 1)
    monkeypatch.setattr("carclust.pipeline.scheduler.CONNECT_SECONDS", 2)
    address, _, add_workers, scheduler = cluster
    (worker,) = add_workers(1)
    with pytest.raises(InputError, match="lost all its workers"), spreading_fits(address):
        worker.kill()
        Parallel()(delayed(abs)(number) for number in range(9))
    add_workers(1)
    results = on_workers(address, lambda _, seconds: time.sleep(seconds), None, [0, *[0.5] * 60])
    next(results)
    scheduler.kill()
    with pytest.raises(InputError, match="stopped answering"):
        list(results)


def test_workers_with_several_threads_are_refused(shards, cluster):
    address, _, add_workers, _ = cluster
    add_workers(1, threads=2)
    result = invoke("predict", "shards/*.csv", "-o", "out/", "--scheduler", address, code=3)
    assert "--nthreads 1" in result.err


def test_an_unreachable_scheduler_is_a_clear_error(fitted, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("carclust.pipeline.scheduler.CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = invoke("predict", "cars.csv", "-o", "out/", "--scheduler", address, code=3)
    assert f"Cannot reach a Dask scheduler at {address}" in result.err
