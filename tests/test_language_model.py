"""The language model: what it adds, where it comes from, and a fit without it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pytest

import carclust
from carclust.features.encode import hub, language_model
from carclust.observer import Observer, Silent
from tests.catalogues import NO_MODEL, ari, fit, plan, predict, tiers, titled
from tests.support import invoke, process

pytestmark = pytest.mark.usefixtures("here")

THINGS = (
    "sofa couch armchair wardrobe bookcase dresser desk stool ottoman cabinet recliner nightstand",
    "apple mango banana peach cherry lemon melon grape apricot plum pineapple strawberry",
    "trousers jacket sweater blouse skirt jeans shirt coat cardigan shorts dress hoodie",
)


@pytest.fixture(scope="module")
def files():
    """The real model's graph and tokenizer."""
    if isinstance(why := language_model.load_language_model(None, 1, Silent()), str):
        pytest.skip(f"{why}: it needs the Hugging Face Hub once")
    return hub.cached(language_model.DEFAULT)


@pytest.fixture
def folder(files, here):
    (here / "model").mkdir()
    for source, name in zip(files, ("model.onnx", hub.TOKENIZER), strict=True):
        shutil.copy(source, here / "model" / name)
    return here / "model"


@contextmanager
def serving(files=(), silent=False, stalling=False):
    """A mirror with no quantised graph. Yields its address, and the requests that it gets."""
    requests, over = [], threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self)
            if silent:
                over.wait()
                return None
            if "quantized" in self.path:
                return self.send_error(404)
            content = files[self.path.endswith(".json")].read_bytes()
            self.send_response(200)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", f'"{len(content)}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            content = self.do_HEAD() or b""
            self.wfile.write(content[:1_000_000] if stalling else content)
            if stalling:
                over.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            over.set()
            server.shutdown()


def environment(address, **more):
    """That of a machine that has never had the model."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    return kept | {"HF_HOME": str(Path("hf").resolve()), "HF_ENDPOINT": address, **more}


@pytest.fixture
def first_use(here, monkeypatch):
    """Points this process at a hub, with an empty cache."""

    def point_at(address):
        constants = huggingface_hub.constants
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(here / "hf"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("HF_TOKEN", "")

    return point_at


def impatiently(*arguments, env):
    """A command in its own process, since a download that is given up leaves a thread behind."""
    script = (
        "from carclust.features.encode import hub; hub.PATIENCE = hub.STALL = 1;"
        "from carclust.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=env, timeout=60, check=True)


@pytest.mark.usefixtures("files")
def test_the_model_joins_words_that_never_meet():
    rows = [
        (f"{size} {thing}", kind)
        for kind, things in enumerate(THINGS)
        for thing in things.split()
        for size in ("new", "classic", "premium", "basic")
    ]
    frame = pd.DataFrame(rows, columns=["title", "kind"])
    result, labelled = fit(frame[["title"]])
    assert result["text"]["language_model"] == language_model.DEFAULT
    assert ari(frame["kind"], labelled) > 0.8
    assert ari(frame["kind"], fit(frame[["title"]], *NO_MODEL)[1]) < 0.3


@pytest.mark.usefixtures("files")
def test_text_that_the_model_does_not_know_is_read_as_by_tf_idf():
    frame, _ = titled(("沙发 椅子 桌子 橡木 衣柜", "苹果 芒果 果汁 咖啡 蜂蜜"), gap="")
    result, labelled = fit(frame, k=2)
    assert "does not know this text" in result["text"]["why_no_language_model"]
    pd.testing.assert_frame_equal(labelled, fit(frame, *NO_MODEL, k=2)[1])


def test_a_folder_gives_the_same_fit_and_is_not_needed_after_it(folder, monkeypatch):
    frame, kinds = titled()
    by_name = fit(frame, "--language-model", "all-MiniLM-L6-v2")[1]
    result, labelled = fit(frame, "--language-model", folder)
    assert result["text"]["language_model"] == "model"
    pd.testing.assert_frame_equal(labelled, by_name)

    shutil.rmtree(folder)
    for library in ("huggingface_hub", "tokenizers"):
        monkeypatch.setitem(sys.modules, library, None)
    assert ari(kinds, predict(titled(seed=1)[0])) == 1
    assert "warning" not in invoke("update", "new.csv").err
    assert ari(kinds, predict(frame)) == 1


@pytest.mark.parametrize("file", ["model.onnx", hub.TOKENIZER])
def test_a_broken_folder_is_refused_by_name(folder, file):
    titled()[0].to_csv("table.csv", index=False)
    command = ("preprocess", "table.csv", "--language-model", folder)
    (folder / file).write_bytes((folder / file).read_bytes()[:1000])
    assert f"Cannot use {folder / file}" in invoke(*command, code=3).err
    (folder / file).unlink()
    assert "is no language model" in invoke(*command, code=3).err


def test_a_graph_that_reads_no_text_is_refused(folder, default_run):
    shutil.copy(next(default_run.rglob("model.onnx")), folder / "model.onnx")
    titled()[0].to_csv("table.csv", index=False)
    assert "Cannot use" in invoke("run", "table.csv", "--language-model", folder, code=3).err


def test_the_first_fit_downloads_once_with_progress_and_sends_no_row(files, first_use):
    class Watcher(Observer):
        def progress(self, task, done, total):
            steps.append((task, done, total))

    steps, (frame, _) = [], titled()
    with serving(files) as (address, requests):
        first_use(address)
        plan(tiers()[0])
        plan(frame, *NO_MODEL)
        assert not requests
        result = carclust.preprocess("table.csv", observer=Watcher())
        count = len(requests)
        assert plan(frame)["text"]["language_model"] == language_model.DEFAULT
    assert result.text.language_model == language_model.DEFAULT
    assert any(task.startswith("downloading") and done == total for task, done, total in steps)
    assert len(requests) == count
    for request in requests:
        assert request.path.startswith(f"/{language_model.DEFAULT}/resolve/")
        assert "Content-Length" not in request.headers
        assert "agent/" not in request.headers["User-Agent"]
    assert not huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE < 2**20


def test_without_a_hub_the_fit_goes_on_warns_and_records_it(first_use):
    frame, kinds = titled()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        first_use(f"http://127.0.0.1:{closed.getsockname()[1]}")
        result, labelled = fit(frame, "--summary", "summary.json")
        shown = invoke("preprocess", "table.csv", "--model", "other")
    assert ari(kinds, labelled) == 1
    assert result["text"]["language_model"] is None
    assert "was unavailable" in result["text"]["why_no_language_model"]
    assert "was unavailable" in Path("saves/manifest.json").read_text()
    assert "Cannot get" in json.loads(Path("summary.json").read_text())["warnings"][0]
    assert "TF-IDF" in shown.out
    assert "warning: Cannot get the language model" in shown.err


def test_offline_mode_makes_no_request():
    titled()[0].to_csv("table.csv", index=False)
    with serving(silent=True) as (address, requests):
        done = process("preprocess", "table.csv", env=environment(address, HF_HUB_OFFLINE="1"))
    assert "Cannot get the language model" in done.err
    assert not requests


@pytest.mark.parametrize(("fault", "told"), [("silent", "is silent"), ("stalling", "stalled")])
def test_a_hub_that_hangs_is_given_up(here, fault, told):
    titled()[0].to_csv("table.csv", index=False)
    (here / "large").write_bytes(bytes(2_000_000))
    with serving([here / "large"] * 2, **{fault: True}) as (address, _):
        done = impatiently("preprocess", "table.csv", "--json", "-q", env=environment(address))
    assert told in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert json.loads(done.stdout)["text"]["language_model"] is None


@pytest.mark.usefixtures("files")
def test_threads_limit_the_model_and_change_no_label(monkeypatch):
    def spy(graph, threads):
        asked.append(threads)
        return real(graph, threads)

    asked, real = [], language_model.onnx_session
    monkeypatch.setattr(language_model, "onnx_session", spy)
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    labelled = [fit(titled()[0], *options)[1] for options in ((), ("--threads", 1))]
    assert asked == [3, 1]
    assert np.array_equal(labelled[0]["confidence"], labelled[1]["confidence"])
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
