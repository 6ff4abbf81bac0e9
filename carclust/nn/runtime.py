"""Starts MindSpore. Every workaround for its behaviour on CPU is here, with its reason.

The other modules take `ms`, `nn` and `ops` from this one, so that the set-up comes first.
"""

import gc
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from typing import Any

from carclust.errors import InputError
from carclust.nn.architecture import Architecture
from carclust.scratch import scratch_file_ending
from carclust.settings import Compute

__all__ = ["compiled", "exported_to_onnx", "ms", "nn", "ops", "session"]

# Without this, MindSpore logs to stderr, even about an interrupt. Its errors still raise.
os.environ.setdefault("GLOG_v", "4")
# A failed compile would leave `rank_0/` in the working directory.
os.environ.setdefault("MS_OM_PATH", tempfile.gettempdir())
# The compile cache returns a stale graph after a constructor argument changes.
os.environ.pop("MS_COMPILER_CACHE_ENABLE", None)

import mindspore as ms
from mindspore import nn, ops

_NEEDS = {
    "gpu": "an NVIDIA card, CUDA 11.1 or 11.6 with cuDNN 8, and CUDA_HOME set to CUDA's folder",
    "ascend": "an Ascend processor, and the CANN toolkit with its set_env.sh sourced",
}
_TARGETS = {"cpu": "CPU", "gpu": "GPU", "ascend": "Ascend"}
_RUNTIME_CONF = "MS_DEV_RUNTIME_CONF"
_turn = threading.RLock()
_started: Compute | None = None


@contextmanager
def session(compute: Compute, training: Architecture | None = None) -> Iterator[None]:
    """Use MindSpore, starting it if need be. The first session fixes the device and threads.

    Only the training of a large network uses more than one thread, and only when asked to.
    Sessions take turns, because two threads that train at once crash the process.
    """
    global _started
    with _turn, _keeping_ctrl_c():
        if _started is None or _started.device != compute.device:
            _start(compute, (compute.threads or 1) if training and training.is_large else 1)
            _started = compute
        yield


def compiled(function: Callable[..., Any], compute: Compute) -> Callable[..., Any]:
    """Return `function` as one graph, or as it is in PyNative mode."""
    return function if compute.mode == "pynative" else ms.jit(function)


def exported_to_onnx(build: Callable[[], tuple[nn.Cell, ms.Tensor]]) -> bytes:
    """The ONNX file of the Cell that `build` returns with an example of its input.

    `ms.export` refuses a path with a space or an accent in it, as a temporary folder may have, so
    this calls the function behind it. `ms.onnx.export` fails on a matrix product.
    """
    with session(_started or Compute()), _sparing_collections(), scratch_file_ending(".onnx") as to:
        cell, example = build()
        ms.train.serialization._export(cell, str(to), "ONNX", example)
        return to.read_bytes()


@contextmanager
def _sparing_collections() -> Iterator[None]:
    """The exporter collects garbage, and walking every library's objects is a third of its time."""
    ours = not gc.get_freeze_count()
    if ours:
        gc.freeze()
    try:
        yield
    finally:
        if ours:
            gc.unfreeze()


def _start(compute: Compute, threads: int) -> None:
    """An accelerator keeps MindSpore's queues and threads, which are what keep it busy."""
    on_cpu = compute.device == "cpu"
    with _silenced(), _without_graph_pipeline() if on_cpu else nullcontext():
        _select(compute.device)
        if on_cpu:
            _limit_threads(threads)
        _warm_up()


def _why_absent(device: str) -> str | None:
    """MindSpore's reason, which it would only log. A plugin can also load and find no device."""
    context = getattr(ms.device_context, device)
    if not context.is_available():
        errors = ms._c_expression.MSContext.get_instance().load_plugin_error().splitlines()
        own = [line.strip() for line in errors if ("ascend" in line) == (device == "ascend")]
        return "; ".join(own) or f"Device {_TARGETS[device]} is not available"
    try:
        return None if context.device_count() else "0 devices found"
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0]


def _select(device: str) -> None:
    if device != "cpu" and (reason := _why_absent(device)):
        home = os.environ.get("CUDA_HOME") or "not set"
        found = f" CUDA_HOME is {home}." if device == "gpu" else ""
        said = f"MindSpore says: {reason.rstrip('.')}."
        raise InputError(f"--device {device} needs {_NEEDS[device]}.{found} {said}")
    if _started is not None:
        raise InputError(f"This process began on {_started.device}; use a new one for {device}.")
    with suppress(RuntimeError):  # the caller's own MindSpore code has chosen already
        ms.set_device(_TARGETS[device])


def _limit_threads(threads: int) -> None:
    """Run operators on `threads` threads, the caller's among them.

    Helper threads spin and yield while they wait. Beside one busy process each yield loses a time
    slice, and a small step takes 40 times as long. The public setter insists on one helper at
    least, so this goes to the object behind it.
    """
    configuration = ms._c_expression.RuntimeConf.get_instance()
    if not configuration.is_op_threads_num_configured():
        configuration.set_op_threads_num(threads - 1)
        configuration.set_dispatch_threads_num(1)
    ms.runtime.launch_blocking()  # eager operators otherwise wait on queues: 8 times slower


def _warm_up() -> None:
    """With NumPy 2, the first tensor arithmetic prints a traceback or raises."""
    one = ms.Tensor([1.0])
    _ = one + one


@contextmanager
def _without_graph_pipeline() -> Iterator[None]:
    """Run graphs on the caller's thread, which otherwise spins while another thread runs them.

    The runtime reads the setting as it starts, and announces it on stdout. Left in the environment,
    it would be announced again, by child processes too.
    """
    ours = _RUNTIME_CONF not in os.environ
    os.environ.setdefault(_RUNTIME_CONF, "graph_pipeline:False")
    try:
        yield
    finally:
        if ours:
            del os.environ[_RUNTIME_CONF]


@contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """Every run of a graph installs a handler that turns Ctrl-C into SIGTERM, which would kill a
    caller outright. Turn it back while the block lasts, and restore the handlers after.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    if handlers[signal.SIGTERM] == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None:
                signal.signal(number, handler)


@contextmanager
def _silenced() -> Iterator[None]:
    """Discard what Python prints, and what C++ writes to descriptor 1."""
    if sys.stdout is not None:
        sys.stdout.flush()
    kept, sink = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(sink, 1)
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
        os.close(sink)
