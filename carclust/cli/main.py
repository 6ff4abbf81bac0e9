"""The process around a command: start-up, signals, exit codes."""

import ctypes
import gc
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from types import FrameType
from typing import NoReturn

from carclust.errors import CarclustError
from carclust.streams import plug_closed_streams

_GRACE_SECONDS = 3.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_received: list[int] = []


class _Interrupted(BaseException):
    """Unwinds the command, so that it removes its drafts."""


def main() -> NoReturn:
    """Run the command line and leave."""
    plug_closed_streams()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        threading.Thread(target=_await_ctrl_c, daemon=True).start()
    # The matrices are small, and idle BLAS threads spin: on a busy machine they only slow the job.
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Importing the libraries makes a million lasting objects; collecting so often costs a fifth.
    gc.set_threshold(200_000, 20, 100)
    _reuse_freed_memory()
    _leave(exit_code(sys.argv[1:]))


def exit_code(arguments: list[str]) -> int:
    """Run one command, and explain on stderr whatever stopped it."""
    try:
        from carclust.cli.app import app_for

        app_for(arguments)(arguments, prog_name="carclust")
    except BaseException as error:
        return 128 + _received[0] if _received else _explain(error, "--debug" in arguments)
    return 0


def _reuse_freed_memory() -> None:
    """glibc hands each large array back to the kernel, and every new one then faults in afresh."""
    with suppress(OSError, AttributeError, TypeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def _explain(error: BaseException, debug: bool) -> int:
    if isinstance(error, SystemExit):
        return int(error.code or 0)
    if isinstance(error, CarclustError):
        message, code = f"error: {error}", error.exit_code
    elif isinstance(error, MemoryError):
        message, code = "error: Out of memory. Use fewer columns or a smaller network.", 3
    else:
        message, code = f"error: This is a bug in carclust ({error!r}). --debug shows where.", 1
    if debug:
        traceback.print_exception(error)
    with suppress(OSError):
        from carclust.cli.terminal import printable

        print(printable(message), file=sys.stderr)
    return code


def _await_ctrl_c() -> None:
    """Take Ctrl-C before MindSpore's handler can turn it into a SIGTERM like any other."""
    if sys.platform != "win32":
        _stop_soon(signal.sigwait([signal.SIGINT]))
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _interrupt(number: int, _: FrameType | None) -> None:
    _stop_soon(number)
    for later in (signal.SIGINT, signal.SIGTERM):
        signal.signal(later, lambda *_: None)  # let the clean-up finish
    raise _Interrupted


def _stop_soon(number: int) -> None:
    """Leave whatever happens: a library may swallow the exception, or be deep in a long call."""
    _received.append(number)
    timer = threading.Timer(_GRACE_SECONDS, os._exit, [128 + _received[0]])
    timer.daemon = True
    timer.start()


def _leave(code: int) -> NoReturn:
    """Exit without the interpreter's teardown, in which MindSpore is slow and can print."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(code)
