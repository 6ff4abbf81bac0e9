"""What the benchmarks share: where things are, timing a whole process, and printing a table."""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

DATA = Path(os.environ.get("CARCLUST_DATA", "../shared/data")).absolute()
PEERS = Path(os.environ.get("CARCLUST_PEERS_PYTHON", ".venv-peers/bin/python")).absolute()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "carclust-benchmarks"
CARCLUST = Path(sys.executable).with_name("carclust")
CARPRICE = DATA / "carprice" / "CarPrice.csv"

Command = Sequence[Any]
Rows = Iterator[Sequence[Any]]  # a header, then the rows

# A child's peak memory starts at its parent's, so a small process stands between.
_STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def timed(command: Command) -> Cost:
    """The wall time and peak memory of one process."""
    watched = [sys.executable, "-S", "-c", _STOPWATCH, *map(str, command)]
    done = subprocess.run(watched, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def side_by_side(*commands: Command, repeats: int = 5) -> list[Cost]:
    """Each command's median cost. They take turns, so that a noisy spell touches all."""
    rounds = [[timed(command) for command in commands] for _ in range(repeats)]
    return [
        Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))
        for costs in zip(*rounds, strict=True)
    ]


def print_parts(
    parts: Sequence[Callable[[], Rows]], arguments: Sequence[str] | None = None
) -> None:
    """Run the parts named on the command line, or all, in a scratch folder, and print Markdown."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="|".join(by_name))
    names = parser.parse_args(arguments).parts or list(by_name)
    if unknown := set(names) - set(by_name):
        parser.error(f"no part is called {unknown.pop()}")
    with TemporaryDirectory() as scratch, chdir(scratch):
        for name in names:
            print(f"\n{by_name[name].__doc__}\n")
            for index, row in enumerate(by_name[name]()):
                print("|", " | ".join(map(_shown, row)), "|", flush=True)
                if index == 0:
                    print("|", " --- |" * len(row), sep="")


def _shown(value: Any) -> str:
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    return f"{value:,.{3 if abs(value) < 1 else 2 if abs(value) < 100 else 0}f}"
