"""Each workaround for MindSpore, seen from a fresh process."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import CARS, invoke

PROBE = """
import json, os, signal, sys, threading
import numpy as np
import carclust
print("before")
found = {}
class CtrlC(carclust.Observer):
    def progress(self, task, done, total):
        if task == "pretraining":
            os.kill(os.getpid(), signal.SIGINT)
try:
    carclust.run(sys.argv[1], observer=CtrlC())
except KeyboardInterrupt:
    found["ctrl_c"] = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


from carclust.nn.runtime import compiled, ms, ops
from carclust.settings import Compute
found["halved"] = float(ms.Tensor(np.float32(3)) * 0.5)
found["threads"] = [open(f"/proc/self/task/{t}/comm").read().strip() for t in os.listdir("/proc/self/task")]
found["environment"] = [name for name in os.environ if name.startswith(("MS_DEV", "MS_COMPILER"))]
def mismatched(x):
    return ops.matmul(x, ms.Tensor(np.ones((5, 5), np.float32)))
try:
    compiled(mismatched, Compute())(ms.Tensor(np.ones((2, 2), np.float32)))
except RuntimeError:
    found["files"] = sorted(os.listdir())

def fit(labels):
    quick = {"pretrain_steps": 20, "anchor_steps": 30, "steps": 5, "mode": "pynative"}
    labels.append(carclust.Clusterer(3, **quick).fit(sys.argv[1]).labels_.tolist())
found["labels"] = []
threads = [threading.Thread(target=fit, args=[found["labels"]]) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(json.dumps(found))
"""  # noqa: E501


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    if not sys.platform.startswith("linux"):
        pytest.skip("reads /proc")
    folder = tmp_path_factory.mktemp("probe")
    (folder / "probe.py").write_text(PROBE)
    environment = {"PATH": os.environ["PATH"], "MS_COMPILER_CACHE_ENABLE": "1"}
    command = [sys.executable, "probe.py", CARS]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done, json.loads(done.stdout.splitlines()[-1])


def test_a_callers_streams_hold_only_what_it_printed(probe):
    done, _ = probe
    assert done.stdout.splitlines()[:-1] == ["before"]
    assert "Traceback" not in done.stderr
    assert "[WARNING]" not in done.stderr


def test_tensor_arithmetic_works_with_numpy_2(probe):
    assert probe[1]["halved"] == 1.5


def test_no_thread_is_left_to_spin(probe):
    spinners = ("KernelThread", "frontend_queue", "backend_queue")
    assert [name for name in probe[1]["threads"] if name.startswith(spinners)] == []


def test_neither_the_compile_cache_nor_the_noisy_setting_is_in_the_environment(probe):
    assert probe[1]["environment"] == []


def test_ctrl_c_during_training_is_a_keyboard_interrupt(probe):
    assert probe[1]["ctrl_c"]


def test_a_failed_compile_leaves_nothing_in_the_working_directory(probe):
    assert probe[1]["files"] == ["probe.py"]


def test_two_threads_can_fit_at_once(probe):
    first, second = probe[1]["labels"]
    assert first == second


@pytest.mark.parametrize(("device", "need"), [("GPU", "CUDA_HOME"), ("ascend", "CANN")])
def test_an_absent_device_says_what_it_needs(fitted, device, need):
    from carclust.nn.runtime import ms

    if getattr(ms.device_context, device.lower()).is_available():
        pytest.skip("the device is present")
    for command in ("run", "predict"):
        error = invoke(command, "cars.csv", "--device", device, "-q", code=3).err.splitlines()[-1]
        assert need in error and "MindSpore says: " in error


@pytest.mark.parametrize("device", ["cpu", "gpu", "ascend"])
def test_the_workarounds_for_threads_apply_to_the_cpu_only(monkeypatch, device):
    from carclust.nn import runtime
    from carclust.settings import Compute

    seen = []
    monkeypatch.setattr(runtime, "_select", lambda _: None)
    monkeypatch.setattr(runtime, "_limit_threads", seen.append)
    monkeypatch.setattr(runtime, "_warm_up", lambda: seen.append(os.getenv("MS_DEV_RUNTIME_CONF")))
    runtime._start(Compute(device=device), 1)
    assert seen == ([1, "graph_pipeline:False"] if device == "cpu" else [None])
