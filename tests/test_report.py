"""The HTML report, read as a file and drawn by a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import msgspec
import numpy as np
import pandas as pd
import pytest

from carclust.features.encode.fit import fit_encoder
from carclust.insight.breakdown.grouping import group_cells
from carclust.insight.breakdown.table import break_down
from carclust.insight.evaluation import Evaluation, Stability
from carclust.insight.profiles.segments import profile_segments
from carclust.insight.report.charts import distribution
from carclust.insight.report.data import ReportData
from carclust.insight.report.page import write_report
from carclust.insight.report.product_map import product_map
from carclust.insight.scores import Scores
from carclust.methods.evidence import KEvidence, KScore
from carclust.settings import Scaling
from tests.markets import market, parsed_by, planned

MARKUP = "<b>R&D</b><img src=x></script><!--"
# Uses the page as a reader would, and leaves what it saw in the page.
USE = """<script>(async () => {
const seen = {};
const column = (at) => [...document.querySelectorAll(`#products td:nth-child(${at})`)];
const texts = (at) => column(at).map((cell) => cell.textContent);
const set = (id, value) => Object.assign($(id), { value }).dispatchEvent(new Event("change"));
const price = $("#products th:nth-child(3)");
price.click(); seen.rising = texts(3);
price.click(); seen.falling = texts(3);
$("#next").click(); seen.page = $("#count").textContent;
set("#search", "NO.17 比亚迪"); seen.found = texts(1);
set("#search", ""); set("#segment", "2"); seen.filtered = texts(2);
set("#highlight", "0"); seen.highlighted = map.data.flatMap((t) => t.selectedpoints).length;
HTMLAnchorElement.prototype.click = function () { seen.saved = this.download; };
const link = URL.createObjectURL;
URL.createObjectURL = (blob) => ((seen.type = blob.type), (seen.bytes = blob.size), link(blob));
await savePicture(map);
Plotly.Fx.hover(map, [{ curveNumber: 0, pointNumber: 0 }]);
for (const script of document.querySelectorAll("script")) script.remove();
document.body.dataset.seen = JSON.stringify(seen);
})()</script>"""
IDS = (0, 4, 7)


def subject_of(frame, labels, titles=None, names=None, image_shape=None, **extras):
    plan = planned(frame, **extras)
    plan = msgspec.structs.replace(plan, name_column="model", image_shape=image_shape)
    parsed, distances, k = parsed_by(plan, frame, titles), np.zeros(len(frame)), 3
    profile = profile_segments(plan, parsed, labels, distances, IDS, names)
    by = group_cells("brand", None, frame.brand, 50) if "brand" in frame else None
    evaluation = Evaluation(
        **msgspec.structs.asdict(profile),
        rows=len(frame),
        table_rows=len(frame),
        unplaced=int((labels < 0).sum()),
        scored_rows=len(frame),
        method="idec",
        k=k,
        sizes=[segment.size for segment in profile.segments],
        label=None,
        by=by and break_down(by, labels, IDS, frame.price, None),
        silhouette=0.41,
        baseline=Scores(silhouette=0.3),
        stability=Stability(refits=5, rows=80, ari=0.9, segments=[0.9, 0.6, None]),
    )
    x = fit_encoder(plan, parsed.values, Scaling(), "none").transform(parsed.values)[labels >= 0]
    tried = [KScore(**dict.fromkeys(KScore.__struct_fields__, 0.5) | {"k": k}) for k in (3, 4)]
    evidence = KEvidence(chosen=3, structured=True, rows=tried)
    history = {"reconstruction": [(step, 1 / step) for step in range(1, 5000)]}
    return ReportData(MARKUP, evaluation, plan, parsed, x, labels, evidence, history, by)


def without_scripts(path):
    return re.sub(r"<script.*?</script>", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)


@pytest.fixture(scope="module")
def hostile_page(tmp_path_factory):
    frame, kind = market(100)
    frame = frame.replace({"rwd": MARKUP, "fwd": "前驱"}).rename(columns={"power": MARKUP})
    frame["brand"] = frame.brand.replace({frame.brand.mode()[0]: MARKUP})
    titles = [f"比亚迪 {MARKUP} no.{row:02}" for row in range(100)]
    names = [MARKUP, "家用车", "%{x}"]
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(subject_of(frame, kind, titles, names), path)
    return path


@pytest.fixture(scope="module")
def drawn(hostile_page):
    """The page's elements after Chromium has drawn it and used its controls."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("chromium is not on PATH")
    page = hostile_page.with_name("hovered.html")
    page.write_bytes(hostile_page.read_bytes() + USE.encode())
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={page.with_name('profile')}",
        *("--enable-logging=stderr", "--virtual-time-budget=20000", "--dump-dom"),
    ]
    done = subprocess.run(
        [browser, *flags, page.as_uri()], capture_output=True, encoding="utf-8", timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert not re.findall(r".*CONSOLE.*", done.stderr)
    return done.stdout


def test_the_page_has_every_part_and_loads_nothing(hostile_page):
    page = without_scripts(hostile_page)
    assert re.findall(r'<section id="(\w+)"', page) == [
        *("segments", "by", "map", "heat", "distributions", "products"),
        *("scores", "choice", "training", "plan"),
    ]
    assert "further apart than those of k-means" in page
    assert not re.search(r"<\w+ [^>]*(src|href)=|url\(|@import", re.sub('"[^"]*"', "", page))


def test_a_browser_draws_every_chart_and_every_product(drawn):
    charts = re.findall(r'<div class="chart([^"]*)"', drawn)
    assert charts == [" js-plotly-plot"] * 10
    on_the_map = drawn.partition('id="map"')[2].partition('id="heat"')[0]
    assert len(re.findall(r'class="point[ "]', on_the_map)) == 100


def test_markup_stays_text_in_tables_legends_and_on_hover(drawn):
    visible = re.sub(r' data-unformatted="[^"]*"', "", drawn)
    assert "<img" not in visible and "<b>R" not in visible
    as_text = html.escape(MARKUP)
    assert f"<h1>{as_text}</h1>" in visible
    assert f">0 · {as_text}</text>" in visible
    assert f"比亚迪 {as_text}" in visible.partition('class="hovertext"')[2].partition("</text>")[0]


def test_the_list_sorts_searches_and_filters_and_the_map_highlights_and_saves(drawn):
    seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', drawn)[1]))
    frame, kind = market(100)
    prices = [f"{price:,.0f}" for price in sorted(frame.price)]
    assert (seen["rising"], seen["falling"]) == (prices[:20], prices[::-1][:20])
    assert seen["page"] == "21–40 of 100"
    assert [title[-5:] for title in seen["found"]] == ["no.17"]
    assert seen["filtered"] == ["7 · %{x}"] * (kind == 2).sum()
    assert seen["highlighted"] == frame.brand.value_counts().max()
    assert seen["saved"].endswith(".png") and seen["type"] == "image/png" and seen["bytes"] > 20_000


def test_the_headline_and_the_axes_name_only_columns_that_bear_them_out(tmp_path):
    frame, kind = market()
    frame["price"] = np.random.default_rng(1).uniform(1, 9, 600)
    frame["list_price"] = frame.power.where(frame.power < frame.power.quantile(0.3))
    subject = subject_of(frame, kind)
    write_report(subject, tmp_path / "report.html")
    lead = without_scripts(tmp_path / "report.html").partition("</header>")[0]
    assert re.findall("<b>(.*?)</b>", lead) == list(subject.evaluation.explained)[:3]
    layout = product_map(subject, np.arange(600))["layout"]
    titles = layout["xaxis"]["title"]["text"] + layout["yaxis"]["title"]["text"]
    assert "higher" in titles and "price" not in titles


def test_a_box_plot_has_whole_names_and_plain_years():
    frame, kind = market(100)
    name = "Premium plug-in hybrid estates with a tow bar, 250+ hp, $45–75k"
    subject = subject_of(frame.assign(year=2010.0 + kind), kind, names=[name, "b", "c"])
    layout = distribution(subject, subject.columns(["year"])[0])["layout"]
    assert layout["yaxis"]["ticktext"][0].replace("<br>", " ") == f"0 · {name}"
    assert layout["xaxis"]["tickformat"] == layout["xaxis"]["hoverformat"] == "d"


def test_many_rows_with_long_names_still_give_a_small_page(tmp_path):
    frame, kind = market(50_000)
    write_report(subject_of(frame, kind, ["<车>" * 100] * 50_000), tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 8_000_000


@pytest.mark.parametrize("placed", [0, 1, 30])
def test_dates_text_blank_columns_and_empty_segments_are_reported(tmp_path, placed):
    about = [f"{thing} for sale" for thing in ("tent", "stove", "lamp")] * 10
    frame = pd.DataFrame({"listed": np.arange(30.0), "about": about, "size": [np.nan] * 29 + [1]})
    labels = np.where(np.arange(30) < placed, np.arange(30) // 15, -1)
    subject = subject_of(frame, labels, listed={"date": True}, about={"role": "text"})
    write_report(subject, tmp_path / "report.html")
    assert ("1970-01-" in without_scripts(tmp_path / "report.html")) == bool(placed)


def test_images_are_shown_as_images(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 12))).add_prefix("p")
    write_report(subject_of(frame, np.arange(30) % 3, image_shape=(3, 4)), tmp_path / "r.html")
    assert "Typical images" in without_scripts(tmp_path / "r.html")
