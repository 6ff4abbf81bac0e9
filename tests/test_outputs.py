"""No output takes a name that promises another format, or the place of an input."""

import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests.support import COMMAND, KMEANS, contents, invoke

RUN = ("run", "cars.csv", "-k", 3, *KMEANS, "--model", "new")


@pytest.mark.parametrize(
    "command",
    [
        (*RUN, "--report", "r.pdf"),
        (*RUN, "--report", "r.csv"),
        (*RUN, "-o", "out.sqlite"),
        (*RUN, "-o", "out.JSON.gz"),
        (*RUN, "--cleaned", "cleaned.feather"),
        (*RUN, "--summary", "run.yaml"),
        ("preprocess", "cars.csv", "--model", "new", "--cleaned", "cleaned.ods"),
        ("evaluate", "--report", "r.docx"),
        ("predict", "cars.csv", "-o", "out.zip"),
        ("predict", "cars.csv", "--summary", "run.csv"),
        ("update", "cars.csv", "-o", "out.html"),
        ("similar", "cars.csv", "-o", "out.duckdb"),
    ],
    ids=lambda command: f"{command[0]} {command[-2]} {command[-1]}",
)
def test_another_format_is_refused_and_nothing_is_written(fitted, command):
    before = contents(fitted)
    assert "End its name in" in invoke(*command, code=2).err
    assert contents(fitted) == before


@pytest.mark.parametrize("option", ["-o", "--cleaned", "--report", "--summary"])
@pytest.mark.parametrize("name", ["r.toml", "recipe"])
def test_the_recipe_is_never_overwritten(here, option, name):
    Path(name).write_text("[training]\nk = 3\n")
    assert "is the input" in invoke(*RUN, "--recipe", name, option, name, code=3).err
    assert Path(name).read_text() == "[training]\nk = 3\n"


def test_an_output_neither_replaces_a_part_nor_becomes_one(here):
    Path("parts").mkdir()
    pd.read_csv("cars.csv").to_parquet("parts/0.parquet")
    for table in ("parts", "parts/*.parquet"):
        assert "is the input" in invoke("run", table, "-o", "parts/0.parquet", code=3).err
    assert "next time" in invoke("run", "parts", "-o", "parts/labels.parquet", code=3).err


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_closed_or_misdirected_streams(fitted):
    def shell(redirection):
        command = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "predict", "cars.csv"]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    closed = shell(">&-")
    assert (closed.returncode, "Standard output is closed" in closed.stderr) == (3, True)
    assert shell(">> cars.csv").returncode == 3
    assert shell("-o all.csv >&- 2>&- <&-").returncode == 0
    assert Path("all.csv").read_bytes() == Path("labels.csv").read_bytes()
