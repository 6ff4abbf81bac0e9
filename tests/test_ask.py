"""Choosing the rows to ask about, and keeping the user's file."""

import stat
from pathlib import Path

import pandas as pd
import pytest

import carclust
from carclust.pipeline.stages import ask as stage
from tests.steering import as_excel_saves, bikes, run, segments
from tests.support import KMEANS, groups, invoke, read

TABLE, TRUTH = bikes()


@pytest.fixture
def plain(here):
    TABLE.to_csv("bikes.csv", index=False)
    invoke("run", "bikes.csv", "-o", "labels.csv", "-k", 2, *KMEANS, "-q")


def ask(n, path="examples.csv", table="bikes.csv", code=0):
    return invoke("ask", table, "-n", n, "-o", path, "--json", code=code)


def answer(frame):
    return frame.assign(segment=TRUTH[frame["row"].astype(int) - 1].to_numpy())


def test_questions_are_the_tables_rows_with_a_suggestion(plain):
    Path("bikes.csv").chmod(0o600)
    rows = pd.Index(ask(12).json["rows"]) - 1
    asked = read("examples.csv")
    assert list(asked) == ["row", "segment", "suggested", *TABLE]
    assert asked[list(TABLE)].equals(read("bikes.csv").loc[rows].reset_index(drop=True))
    assert set(asked["segment"]) == {""}
    assert asked["suggested"].tolist() == segments()[rows].tolist()
    assert stat.S_IMODE(Path("examples.csv").stat().st_mode) == 0o600


def test_the_first_questions_cover_every_region_of_a_long_table(here, monkeypatch):
    monkeypatch.setattr(stage, "SAMPLE_ROWS", 200)
    table = groups([400, 100, 50, 50])
    table.to_csv("bikes.csv", index=False)
    invoke("run", "bikes.csv", "--ignore", "group,brand", "-k", 2, *KMEANS, "-q")
    ask(4)
    asked = pd.read_csv("examples.csv")
    assert sorted(asked["group"]) == [0, 1, 2, 3]
    assert asked["price"].tolist() == table["price"][asked["row"] - 1].tolist()


def test_the_loop_needs_no_force_and_turns_to_doubtful_rows(plain):
    ask(15)
    answer(read("examples.csv")).to_csv("examples.csv", index=False)
    run("--examples", "examples.csv")
    first = Path("examples.csv").read_bytes()
    ask(6)
    assert Path("examples.csv").read_bytes().startswith(first)
    between = TABLE[::10].assign(rack=[14, 22] * 6)  # the uses lie around 10, 18 and 26
    pd.concat([TABLE, between]).to_csv("wider.csv", index=False)
    assert sum(row > len(TABLE) for row in ask(6, "doubts.csv", "wider.csv").json["rows"]) >= 3
    stored = set(read("examples.csv")["row"][:15].astype(int))
    assert set(ask(200, "fresh.csv").json["rows"]) == set(range(1, 121)) - stored
    answer(read("examples.csv")).to_csv("examples.csv", index=False)
    assert run("--examples", "examples.csv").json["examples"]["count"] == 21


def test_a_file_that_excel_saved_is_continued_in_its_own_style(plain):
    first = ask(10).json["rows"]
    as_excel_saves(answer(pd.read_csv("examples.csv")), "examples.csv")
    saved = Path("examples.csv").read_bytes()
    result = ask(200)
    assert "only 110 different rows" in result.err
    assert Path("examples.csv").read_bytes().startswith(saved)
    whole = pd.read_csv("examples.csv", sep=";", decimal=",", skiprows=2)
    assert whole["row"].tolist() == first + result.json["rows"]
    assert whole["rack"][10:].tolist() == TABLE["rack"][whole["row"][10:] - 1].tolist()
    assert ask(5).json == {"rows": [], "earlier": 120}


def test_cells_that_excel_took_for_dates_are_still_their_rows(here):
    TABLE.assign(riders=["1-2", "2-3", "3-4", "one"] * 30).to_csv("bikes.csv", index=False)
    invoke("run", "bikes.csv", "--category", "riders", "-k", 2, *KMEANS, "-q")
    ask(12)
    dates = {"1-2": "01-Feb", "2-3": "02-Mar", "3-4": "03-Apr"}
    answer(read("examples.csv")).replace(dates).to_csv("examples.csv", index=False)
    assert len(ask(200).json["rows"]) == 108


def test_shares_that_lost_their_percent_format_are_still_their_rows(here):
    TABLE.assign(rack=TABLE["rack"].astype(str) + "%").to_csv("bikes.csv", index=False)
    invoke("run", "bikes.csv", "-k", 2, *KMEANS, "-q")
    TABLE.assign(rack=TABLE["rack"] / 100, segment=TRUTH)[:20].to_csv("examples.csv", index=False)
    assert min(ask(200).json["rows"]) == 21


def test_a_workbook_keeps_its_answers_and_notes(plain):
    ask(6, "e.xlsx")
    typed = answer(pd.read_excel("e.xlsx", engine="openpyxl")).assign(notes="checked")
    typed.to_excel("e.xlsx", index=False, startrow=2)
    assert "e.backup-1.xlsx" in ask(6, "e.xlsx").err
    whole = pd.read_excel("e.xlsx", engine="openpyxl")
    pd.testing.assert_frame_equal(whole[:6], typed, check_dtype=False)
    assert whole["row"].nunique() == 12
    assert whole["rack"].dtype == float
    assert run("--examples", "e.xlsx").json["examples"]["count"] == 6


def test_a_tables_own_columns_of_those_names_are_kept_apart(here):
    table = TABLE.rename(columns={"rack": "Row", "brand": "segment", "price": "suggested"})
    table["segment"] = table["segment"].replace("acme", "=SUM(A1)")
    table.to_csv("bikes.csv", index=False)
    invoke("run", "bikes.csv", "-k", 2, *KMEANS, "-q")
    ask(8)
    ask(200)
    asked = read("examples.csv")
    assert {"Row_input", "segment_input", "suggested_input"} < set(asked)
    assert len(asked) == len(table)
    answer(asked)[:20].to_csv("examples.csv", index=False)
    assert next(iter(run("--examples", "examples.csv").json["examples"]["columns"])) == "Row"
    table[:9].to_csv("own.csv", index=False)
    assert "--known segment" in run("--examples", "own.csv", code=3).err


def test_other_files_are_never_written_over(plain):
    TABLE[:5].to_csv("other.csv", index=False)
    for path in ("other.csv", "bikes.csv"):
        before = Path(path).read_bytes()
        invoke("ask", "bikes.csv", "-o", path, code=3)
        assert Path(path).read_bytes() == before
    assert "from 1" in ask(0, code=2).err


def test_python_asks_about_a_data_frame(plain):
    assert carclust.ask(TABLE, "frame.csv", 5).rows == ask(5).json["rows"]
