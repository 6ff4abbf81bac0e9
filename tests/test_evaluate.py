"""The `evaluate` command."""

from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

import carclust
from carclust.insight.evaluation import verdict
from carclust.insight.separation import measure_separation
from carclust.methods.geometry import kmeans_labels
from carclust.pipeline.fitting import prepare as preparing
from carclust.pipeline.stages import evaluated_rows as stage
from tests.support import KMEANS, groups, invoke, read

SHAPE_SCORES = {"silhouette", "silhouette_embedding", "davies_bouldin", "calinski_harabasz"}
CLASS_SCORES = {"acc", "nmi", "ami", "ari", "precision", "recall"}


@pytest.fixture
def grouped(here):
    """A k-means model of three clear groups, with `group` as its label."""
    table = groups([60, 40, 20]).assign(id=range(120), sku=range(7, 127))
    table.to_csv("groups.csv", index=False)
    invoke("run", "groups.csv", "-k", 3, "--label", "group", *KMEANS, "-q")
    return table


def test_the_json_has_the_contracts_keys_and_the_labels_sizes(fitted):
    result = invoke("evaluate", "--json")
    found = result.json
    assert found["sizes"] == np.bincount(read("labels.csv").cluster.astype(int)).tolist()
    assert (found["rows"], found["k"], len(found["segments"]), result.err) == (205, 6, 6, "")
    for scores in (found, found["baseline"]):
        assert all(isinstance(scores[name], float) for name in SHAPE_SCORES)
        assert not CLASS_SCORES & scores.keys()
    assert found == msgspec.to_builtins(carclust.evaluate("cars.csv"))


def test_the_label_of_the_fit_is_scored_with_or_without_the_table(grouped):
    for table in ([], ["groups.csv"], ["groups.csv", "--label", "GROUP"]):
        found = invoke("evaluate", *table, "--json").json
        assert [found[name] for name in CLASS_SCORES] == pytest.approx([1] * 6)
        assert found["baseline"]["ari"] == 1


def test_any_column_of_a_table_can_be_the_label_and_unplaced_rows_are_errors(grouped):
    table = grouped.rename(columns={"group": "truth"})
    table.loc[:11, ["price", "power", "weight", "length"]] = np.nan
    found = carclust.evaluate(table, label="truth")
    assert (found.rows, found.unplaced, found.sizes) == (120, 12, [48, 40, 20])
    assert found.acc == pytest.approx(0.9)


def test_a_label_that_is_a_feature_is_scored_with_a_warning(grouped):
    result = invoke("evaluate", "--label", "brand", "--json")
    assert result.json["ari"] < 0.1 and "flatter" in result.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--label", "grup"], "Did you mean 'group'?"),
        (["groups.csv", "--label", "grup"], "Did you mean 'group'?"),
        (["--label", "sku"], "Name the table too"),
        (["groups.csv", "--report", "groups.csv"], "is the input"),
    ],
)
def test_bad_arguments_are_refused(grouped, arguments, words):
    assert words in invoke("evaluate", *arguments, code=3).err


def test_one_segments_rows_give_null_scores_and_the_reason(grouped):
    grouped[:30].to_csv("one.csv", index=False)
    result = invoke("evaluate", "one.csv", "--json", "--report", "report.html")
    assert (result.json["silhouette"], result.json["sizes"]) == (None, [30, 0, 0])
    assert "fewer than two segments" in result.err
    assert "n/a" in invoke("evaluate", "one.csv").out


def test_a_large_table_is_scored_on_a_sample_and_counted_in_full(grouped, monkeypatch):
    monkeypatch.setattr(stage, "SCORED_ROWS", 50)
    found = carclust.evaluate(grouped)
    assert (found.rows, found.scored_rows, found.sizes) == (120, 50, [60, 40, 20])
    assert [segment.size for segment in found.segments] == found.sizes


def test_a_stored_sample_says_that_it_is_one(grouped, monkeypatch):
    monkeypatch.setattr(preparing, "SAMPLE_ROWS", 50)
    invoke("run", "groups.csv", "-k", 3, "--label", "group", *KMEANS, "-q")
    assert "sample of the table's 120" in " ".join(invoke("evaluate").out.split())


def test_stability_tells_real_groups_from_arbitrary_cuts(grouped):
    assert invoke("evaluate", "--stability", "--json").json["stability"]["segments"] == [1, 1, 1]
    groups([200]).to_csv("cloud.csv", index=False)
    invoke("run", "cloud.csv", "-k", 8, "--ignore", "brand", *KMEANS, "--force", "-q")
    assert min(carclust.evaluate(stability=True).stability.segments) < 0.75
    assert "refits on resamples" in invoke("evaluate", "--stability").out


@pytest.mark.parametrize("draw", ["uniform", "normal", "lognormal", "integers"])
def test_slices_of_one_column_are_not_called_groups(draw):
    random = np.random.default_rng(0)
    x = random.integers(1, 11, 300) if draw == "integers" else getattr(random, draw)(size=300)
    x = x[:, None].astype(np.float32)
    assert measure_separation(x, kmeans_labels(x, 3, 0), 0).set_apart < 0.5


def test_the_verdict_tells_groups_from_slices_with_as_high_a_silhouette(grouped):
    assert "clearly separate groups" in verdict(carclust.evaluate())[0]
    flat = pd.DataFrame({"size": np.random.default_rng(0).uniform(10, 20, 300)})
    scores = carclust.run(flat, k=3, method="kmeans", model="flat").scores
    assert scores.silhouette > 0.5 and "data with no groups" in verdict(scores)[0]


def test_the_terminal_shows_markup_as_typed_and_no_control_codes(here):
    table = groups([30, 30]).rename(columns={"price": "[red]price[/]"})
    table["brand"] = np.where(table.group == 0, "[/bold]:car:", "\x1b[2Jwiped")
    carclust.run(table, k=2, method="kmeans", label="group")
    shown = invoke("evaluate").out
    assert "[red]price[/]" in shown and "[/bold]:car:" in shown and "\x1b" not in shown


def test_the_report_of_a_default_run_has_its_names_and_loss_curves(fitted):
    found = invoke("evaluate", "--report", "report.html", "--json").json
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(f"<span>{segment['name']}</span>" in page for segment in found["segments"])
    assert "<h3>pretraining: " in page and "<h3>training: " in page
