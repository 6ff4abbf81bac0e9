"""Tables larger than the sample, which these tests make small."""

from pathlib import Path

import pytest

from tests.support import KMEANS, groups, invoke, read


@pytest.fixture
def sorted_table(here, monkeypatch):
    """Sorted by class, over several batches, with a brand that only the last rows have."""
    monkeypatch.setattr("carclust.pipeline.fitting.prepare.SAMPLE_ROWS", 600)
    table = groups([120_000, 80_000, 40_000])
    table.loc[table.index[-3:], "brand"] = "late"
    table.to_csv("t.csv", index=False)


def test_the_sample_comes_from_the_whole_file(sorted_table):
    options = ("-k", 3, "--label", "group", *KMEANS)
    result = invoke("run", "t.csv", "-o", "labels.csv", *options, "--json").json
    assert (result["rows"], result["sampled_rows"]) == (240_000, 600)
    assert result["sizes"] == [120_000, 80_000, 40_000]
    labels = read("labels.csv")
    assert labels["cluster"].equals(labels["group"])
    assert labels["issues"].iloc[-1] == ""
    invoke("predict", "t.csv", "-o", "one thread.csv", "--threads", 1)
    assert Path("one thread.csv").read_bytes() == Path("labels.csv").read_bytes()


def test_train_with_the_table_passes_over_its_rows_as_run_does(sorted_table):
    invoke("run", "t.csv", "-k", 3, "--label", "group", "--method", "fcm", "-o", "run.csv", "-q")
    invoke("preprocess", "t.csv", "--label", "group")
    assert "train TABLE" in invoke("train", "-k", 3, "--method", "fcm").err
    invoke("train", "t.csv", "-k", 3, "--method", "fcm")
    assert invoke("predict", "t.csv").out == Path("run.csv").read_text()
