"""Whole processes beside their peers: `python -m benchmarks.speed [PART ...]`."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import catalogues, generated
from benchmarks.measuring import (
    CARCLUST,
    CARPRICE,
    DATA,
    PEERS,
    Cost,
    Rows,
    print_parts,
    side_by_side,
    timed,
)

PEER = (PEERS, Path(__file__).with_name("speed_peers.py").absolute())
POLARS = (PEERS, Path(__file__).with_name("polars_script.py").absolute())
HEADER = ("job", "seconds", "MB", "beside", "its seconds", "its MB", "ratio of times")
RUN = (CARCLUST, "run", CARPRICE, "-o", "labels.csv")
MILLION = 1_000_000


def _row(job: str, ours: Cost, other: str, theirs: Cost) -> tuple[object, ...]:
    ratio = ours.seconds / theirs.seconds
    return job, ours.seconds, ours.megabytes, other, theirs.seconds, theirs.megabytes, ratio


def small() -> Rows:
    """CarPrice, medians of 5"""
    yield HEADER
    idle, peer = side_by_side(RUN, (*PEER, "clustpy", CARPRICE))
    yield _row("`run`", idle, "ClustPy's DEC", peer)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            (loaded,) = side_by_side(RUN)
        finally:
            busy.kill()
    yield _row("`run` beside a busy process", loaded, "`run`, idle", idle)
    with ThreadPoolExecutor() as pool:
        both = pool.map(side_by_side, [(*RUN, "--model", name) for name in "ab"])
        slower = max((cost for (cost,) in both), key=lambda cost: cost.seconds)
    yield _row("two of `run` at once", slower, "`run`, idle", idle)
    timed((*POLARS, "fit", CARPRICE))
    predict = (CARCLUST, "predict", CARPRICE, "-o", "labels.csv")
    ours, script = side_by_side(predict, (*POLARS, "predict", CARPRICE), repeats=15)
    yield _row("`predict`", ours, "the polars script", script)
    *helps, bare = side_by_side(
        (CARCLUST, "-h"), (CARCLUST, "run", "-h"), (sys.executable, "-c", "")
    )
    yield _row("`--help`", helps[0], "an empty Python", bare)
    yield _row("`run --help`", helps[1], "an empty Python", bare)


def products() -> Rows:
    """The real product tables with no options, medians of 3"""
    yield "table", "seconds", "MB", "times CarPrice's"
    tables = [CARPRICE, *sorted((DATA / "products").iterdir())]
    costs = side_by_side(*((CARCLUST, "run", t, "--model", t.stem) for t in tables), repeats=3)
    for table, cost in zip(tables, costs, strict=True):
        yield table.name, cost.seconds, cost.megabytes, cost.seconds / costs[0].seconds


def auto() -> Rows:
    """`-k auto` beside one fit with k = 6, medians of 3"""
    yield HEADER
    for table in (CARPRICE, DATA / "products" / "used_cars_cardekho.csv"):
        run = (CARCLUST, "run", table, "--model", table.stem, "-k")
        chosen, fixed = side_by_side((*run, "auto"), (*run, 6), repeats=3)
        yield _row(table.name, chosen, "`-k 6`", fixed)


def usps() -> Rows:
    """USPS as 256 number columns with k = 10, once"""
    yield HEADER
    with np.load(DATA / "papers" / "usps.npz") as arrays:
        pd.DataFrame(arrays["x"].astype(float).round(4)).add_prefix("x").to_csv(
            "usps.csv", index=False
        )
    run = (CARCLUST, "run", "usps.csv", "-k", 10, "-o", "labels.csv", "--model", "usps")
    yield _row("`run`", timed(run), "ClustPy's DEC", timed((*PEER, "clustpy_digits", "usps.csv")))


def million() -> Rows:
    """1M CarPrice-shaped rows, CSV to CSV, medians of 3"""
    yield HEADER
    plain, with_units = generated.cars(MILLION), generated.cars(MILLION, units=True)
    run = (CARCLUST, "run", plain, "-o", "labels.csv", "--model", "plain")
    ours, peer = side_by_side(run, (*PEER, "fit", plain), repeats=3)
    yield _row("`run`", ours, "pandas and `KMeans`", peer)
    timed((CARCLUST, "run", with_units, "--model", "units"))
    timed((CARCLUST, "run", titled := generated.titles(MILLION), "--model", "titles", "-k", 10))
    timed((*POLARS, "fit", plain))
    ours, units, titles, script, peer = side_by_side(
        (CARCLUST, "predict", plain, "-o", "labels.csv", "--model", "plain"),
        (CARCLUST, "predict", with_units, "-o", "labels.csv", "--model", "units"),
        (CARCLUST, "predict", titled, "-o", "labels.csv", "--model", "titles"),
        (*POLARS, "predict", plain),
        (*PEER, "predict", plain),
        repeats=3,
    )
    yield _row("`predict`", ours, "the polars script", script)
    yield _row("`predict`", ours, "pandas and `KMeans`", peer)
    yield _row("`predict`, units in 10 columns", units, "plain numbers", ours)
    yield _row("`predict`, distinct titles", titles, "cars", ours)


def text() -> Rows:
    """PriceRunner's 2,000 titles with k = 10, with the same model downloaded, medians of 3"""
    yield HEADER
    (table,) = (table for table in catalogues.catalogues() if table.name == "pricerunner")
    table.cells.to_csv("titles.csv", index=False)
    run = (CARCLUST, "run", "titles.csv", "-k", 10, "-o", "labels.csv", "--model", "text")
    peer = (*catalogues.PEER, "bertopic", "titles.csv", 10, "labels.npy")
    ours, theirs = side_by_side(run, peer, repeats=3)
    yield _row("`run`", ours, "BERTopic", theirs)


def ten_million() -> Rows:
    """10M CarPrice-shaped rows, once"""
    yield HEADER
    for command in ("run", "predict"):
        tables = (generated.cars(10 * MILLION), generated.cars(MILLION))
        long, short = (timed((CARCLUST, command, t, "-o", "labels.csv")) for t in tables)
        yield _row(f"`{command}`", long, "1M rows", short)


def commands() -> Rows:
    """Seconds for every command from the shell, and in brackets from a warm Python, once each"""
    import carclust

    shapes = {"500 × 12": (500, 8, 4), "500,000 × 12": (500_000, 8, 4)}
    shapes["5,000 × 2,000"] = (5000, 1900, 100)
    yield "command", *shapes, "20,000 titles"
    tables = [*(generated.products(*shape) for shape in shapes.values()), generated.titles(20_000)]
    carclust.run(tables[0], model="warm", report="report.html")
    jobs = {
        "preprocess TABLE": {},
        "pretrain": {},
        "train": {},
        "run TABLE": {"output": "labels.csv"},
        "predict TABLE": {"output": "labels.csv"},
        "evaluate TABLE": {},
        "evaluate": {"report": "report.html"},
        "similar TABLE": {"output": "rivals.csv"},
        "ask TABLE": {"output": "{}-examples.csv"},
        "update TABLE": {},
        "split 0": {},
        "rollback": {},
    }
    for job, options in jobs.items():
        (name, *words), cells = job.split(), []
        for table in tables:
            given = [table if word == "TABLE" else word for word in words]
            chosen = {o: v.format(table.stem) for o, v in options.items()} | {"model": table.stem}
            if name == "similar":
                chosen["where"] = "title=*ma" if "titles" in table.stem else "name=item a"
            shell = timed((CARCLUST, name, *given, *(f"--{o}={v}" for o, v in chosen.items())))
            began = time.perf_counter()
            getattr(carclust, name)(*given, **chosen)
            cells.append(f"{shell.seconds:.1f} ({time.perf_counter() - began:.1f})")
        yield f"`{job}{' --report' * ('report' in options)}`", *cells


def precision() -> Rows:
    """200 pretraining steps of the paper preset on 2,000 rows of 256 features, once"""
    yield HEADER
    pd.DataFrame(np.random.default_rng(0).random((2000, 256))).add_prefix("x").to_parquet(
        "x.parquet"
    )
    timed((CARCLUST, "preprocess", "x.parquet", "--model", "wide", "--preset", "paper"))
    pretrain = (CARCLUST, "pretrain", "--model", "wide", "--steps", 200)
    mixed, single = side_by_side((*pretrain, "--mixed-precision"), pretrain, repeats=1)
    yield _row("float16", mixed, "float32", single)


if __name__ == "__main__":
    print_parts([small, products, auto, usps, text, million, ten_million, commands, precision])
