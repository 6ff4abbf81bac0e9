"""A table with two real groupings, and the answers of a user who wants the weaker one."""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.support import groups, invoke, read

QUICK = ("--mode", "pynative", "--anchor-steps", 30, "--steps", 1)
FIT = (*QUICK, "--pretrain-steps", 5, "--language-model", "none")
USES = np.array(["town", "touring", "cargo"])


def bikes(rows=120, seed=0):
    """Four columns follow the size. Only `rack` follows the use. Returns the table and the uses."""
    random = np.random.default_rng(seed)
    use = np.arange(rows) % 3
    table = groups([rows // 2, rows // 2], seed).drop(columns="group")
    table["rack"] = (10 + 8 * use + random.normal(0, 1, rows)).round(5)
    return table, pd.Series(USES[use])


def answered(table, uses, step=7):
    """Every seventh row, with its use as the answer."""
    return table.assign(segment=uses)[::step]


def run(*options, table="bikes.csv", code=0):
    return invoke("run", table, "-o", "labels.csv", "--json", *FIT, *options, code=code)


def update(*options, table="bikes.csv", code=0):
    quick = ("--mode", "pynative", "--steps", 1)
    return invoke("update", table, "-o", "labels.csv", "--json", *quick, *options, code=code)


def segments(path="labels.csv"):
    return read(path)["segment"]


def as_excel_saves(frame, path):
    """With semicolons, decimal commas, two decimals, a byte-order mark, a title and a note."""
    frame = frame.assign(notes=["ask Zoë; she\nknows", *[""] * (len(frame) - 1)])
    text = frame.to_csv(index=False, sep=";", decimal=",", float_format="%.2f")
    with Path(path).open("w", encoding="utf-8-sig", newline="\r\n") as file:
        file.write(f"Our bikes{';' * (frame.shape[1] - 1)}\n\n{text}")
