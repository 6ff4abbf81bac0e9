"""Ways to run the real command line, and small tables to run it on."""

import io
import json
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from carclust.cli.main import exit_code

ROOT = Path(__file__).parents[1]
CARS = ROOT / "data" / "cars.csv"
COMMAND = [sys.executable, "-m", "carclust"]
KMEANS = ("--method", "kmeans")  # for tests of everything but the network
BRIEF = ("--mode", "pynative", "--pretrain-steps", 20, "--anchor-steps", 30, "--steps", 5)


@dataclass
class Result:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def frame(self):
        return read(io.StringIO(self.out))


def invoke(*arguments, code=0):
    """Run a command in this process, which saves importing MindSpore again."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        found = exit_code([str(argument) for argument in arguments])
    result = Result(*(stream.buffer.getvalue().decode() for stream in (out, err)))
    assert found == code, result.err
    return result


def process(*arguments, code=0, **options):
    """Run a command in a process of its own."""
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == code, done.stderr
    return Result(done.stdout, done.stderr)


def started(*arguments, **options):
    """Start a command, and leave it running."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options)


class Crash(BaseException):
    """Stands for a kill, which no handler of errors sees."""


def crashing(allowed, call):
    """`call`, which crashes once the count in the list `allowed` has run out."""

    def attempt(*arguments, **options):
        allowed[0] -= 1
        if allowed[0] < 0:
            raise Crash
        return call(*arguments, **options)

    return attempt


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.01)


def read(source):
    """A CSV file with every cell as typed."""
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def contents(folder):
    """Every file under a folder, but for its lock."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def groups(sizes, seed=0, spread=1.0):
    """Products in well separated groups, with the group in the column `group`."""
    random = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.random.default_rng(7).permuted(np.tile(np.arange(len(sizes)), (4, 1)), axis=1).T
    values = 50 + 10 * centres[group] + random.normal(0, spread, (len(group), 4))
    frame = pd.DataFrame(values.round(2), columns=["price", "power", "weight", "length"])
    return frame.assign(brand=random.choice(["acme", "bolt", "core"], len(group)), group=group)
