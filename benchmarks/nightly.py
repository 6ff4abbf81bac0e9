"""What a nightly job relies on: `python -m benchmarks.nightly [resamples] [kills]`."""

import copy
import random
import shutil
import subprocess
import sys
import time
from glob import glob
from pathlib import Path

import pandas as pd

import carclust
from benchmarks.measuring import CARCLUST, CARPRICE, DATA, Rows, print_parts, timed
from carclust.observer import Silent
from carclust.pipeline.storage import SavedModel
from carclust.store.versions import KEPT

KILLS_A_COMMAND = 12
_SAVE = "import sys, carclust; carclust.Clusterer.load('saves').update(sys.argv[1]).save('saves')"
_TRACES = (
    (),
    ("saves/.carclust-version", "saves/.carclust-staging", "saves/pending/.carclust-staging"),
    ("saves/.carclust-incoming", "saves/pending/.carclust-incoming"),
)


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
        yield name, f"{min(kept):.1%}", f"{sum(kept) / len(kept):.1%}"


def kills() -> Rows:
    """SIGKILL at random moments, two in three of them just as a file starts to be written"""
    yield "command", "kills", "old model", "new model", "faults"
    output, seed = ("-o", "labels.csv"), ("--seed", 1)
    commands = {
        "run": (CARCLUST, "run", CARPRICE, *output, *seed, "--force"),
        "preprocess": (CARCLUST, "preprocess", CARPRICE, *seed),
        "pretrain": (CARCLUST, "pretrain", *seed),
        "train": (CARCLUST, "train", *seed, "--force"),
        "update": (CARCLUST, "update", CARPRICE, *output, *seed),
        "split": (CARCLUST, "split", 0),
        "merge": (CARCLUST, "merge", 1, 2),
        "rollback": (CARCLUST, "rollback"),
        "Clusterer.save": (sys.executable, "-c", _SAVE, CARPRICE),
        "predict": (CARCLUST, "predict", CARPRICE, *output),
    }
    for k in range(2, 3 + KEPT):  # so that the next change must also drop a version
        carclust.run(CARPRICE, model="first", k=k, method="kmeans", scores=False)
    carclust.run(CARPRICE, "first.csv", model="first", scores=False)
    with Path("first", "segments.toml").open("a") as names:
        names.write("# edited\n")
    old, chance = Path("first.csv").read_bytes(), random.Random(0)
    for name, parts in commands.items():
        command = [str(part) for part in parts]
        _reset()
        seconds, new, outcomes = timed(command).seconds, _predicted(), []
        for attempt in range(KILLS_A_COMMAND):
            _reset()
            _kill(command, chance.uniform(0, seconds), _TRACES[attempt % 3], chance)
            try:
                outcomes.append(_outcome(old, new))
            except carclust.CarclustError as error:
                print(f"{name}: {error}", file=sys.stderr)
                outcomes.append("fault")
        yield f"`{name}`", len(outcomes), *map(outcomes.count, ("old", "new", "fault"))


def _outcome(old: bytes, new: bytes) -> str:
    """Which model a kill left. All versions must be whole, and the next writers must succeed."""
    found, written = _predicted(), Path("labels.csv").read_bytes()
    versions, first = carclust.versions(), carclust.versions(model="first")[0]
    for version in versions:
        if not version.current:
            SavedModel.published(Path("saves", "versions", str(version.version)))
    if not any(v.current and v.version == first.version for v in versions):
        carclust.rollback(to=first.version)
    names = Path("saves", "segments.toml").read_bytes()
    restored = _predicted() == old and names == Path("first", "segments.toml").read_bytes()
    carclust.run(
        CARPRICE, "labels.csv", method="kmeans", force=True, scores=False, observer=Silent()
    )
    tidy = len(carclust.versions()) == KEPT + 1 and not list(Path().rglob(".carclust-*"))
    if not ({found, written} <= {old, new} and len(versions) > KEPT and restored and tidy):
        return "fault"
    return "old" if found == old else "new"


def _reset() -> None:
    shutil.rmtree("saves", ignore_errors=True)
    shutil.copytree("first", "saves")
    shutil.copy("first.csv", "labels.csv")


def _predicted() -> bytes:
    carclust.predict(CARPRICE, "check.csv")
    return Path("check.csv").read_bytes()


def _kill(command: list[str], delay: float, traces: tuple[str, ...], chance: random.Random) -> None:
    """Kill after `delay`, or else within a few milliseconds of the first sight of a trace."""
    traces = (".carclust-*",) if traces and command[1] == "predict" else traces
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        while traces and job.poll() is None and not any(map(glob, traces)):
            time.sleep(0.0005)
        time.sleep(chance.uniform(0, 0.008) if traces else delay)
        job.kill()


if __name__ == "__main__":
    print_parts([resamples, kills])
