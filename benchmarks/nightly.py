"""What a nightly job relies on: `python -m benchmarks.nightly [resamples] [kills]`."""

import copy
import random
import shutil
import subprocess
import time
from glob import glob
from pathlib import Path

import pandas as pd

import carclust
from benchmarks.measuring import CARCLUST, CARPRICE, DATA, Rows, print_parts, timed

KILLS = 100


def resamples() -> Rows:
    """Share of shared rows that keep their number, over 10 resamples of the used cars"""
    yield "update", "least", "mean"
    cars = pd.read_csv(DATA / "products" / "used_cars_cardekho.csv", dtype=str)
    first, *later = (cars.sample(frac=0.88, random_state=seed) for seed in range(11))
    fitted = carclust.Clusterer().fit(first)
    for name, chained, centres_only in [
        ("each from the first model", False, False),
        ("each from the night before", True, False),
        ("the same with `--centres-only`", True, True),
    ]:
        model, before, kept = fitted, pd.Series(fitted.labels_, first.index), []
        for table in later:
            updated = copy.copy(model).update(table, centres_only)
            after = pd.Series(updated.labels_, table.index)
            shared = before.index.intersection(after.index)
            kept.append(float((before[shared] == after[shared]).mean()))
            if chained:
                model, before = updated, after
        yield name, min(kept), sum(kept) / len(kept)


def kills() -> Rows:
    """SIGKILL at 100 random moments, half of them just as a file starts to be written"""
    yield "command", "kills", "old model", "new model", "faults"
    output, seed = ("-o", "labels.csv"), ("--seed", 1)
    commands = {
        "run": (CARPRICE, *output, *seed),
        "preprocess": (CARPRICE, *seed),
        "pretrain": seed,
        "train": seed,
        "update": (CARPRICE, *output, *seed),
        "predict": (CARPRICE, *output),
    }
    timed((CARCLUST, "run", CARPRICE, "-o", "first.csv", "--model", "first"))
    old, chance = Path("first.csv").read_bytes(), random.Random(0)
    for index, (name, arguments) in enumerate(commands.items()):
        command = [str(part) for part in (CARCLUST, name, *arguments)]
        _reset()
        seconds, new, outcomes = timed(command).seconds, _predicted(), []
        for attempt in range(index, KILLS, len(commands)):
            _reset()
            _kill(command, chance.uniform(0, seconds), attempt // len(commands) % 2 == 1, chance)
            found, written = _predicted(), Path("labels.csv").read_bytes()
            timed(command)
            sound = {found, written} <= {old, new} and not list(Path().rglob(".carclust-*"))
            outcomes.append("fault" if not sound else "old" if found == old else "new")
        yield f"`{name}`", len(outcomes), *map(outcomes.count, ("old", "new", "fault"))


def _reset() -> None:
    shutil.rmtree("saves", ignore_errors=True)
    shutil.copytree("first", "saves")
    shutil.copy("first.csv", "labels.csv")


def _predicted() -> bytes:
    carclust.predict(CARPRICE, "check.csv")
    return Path("check.csv").read_bytes()


def _kill(command: list[str], delay: float, while_writing: bool, chance: random.Random) -> None:
    staging = ("saves/.carclust-staging", "saves/pending/.carclust-staging")
    drafts = (".carclust-*",) if command[1] == "predict" else staging
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        while while_writing and job.poll() is None and not any(map(glob, drafts)):
            time.sleep(0.0005)
        time.sleep(chance.uniform(0, 0.015) if while_writing else delay)
        job.kill()


if __name__ == "__main__":
    print_parts([resamples, kills])
