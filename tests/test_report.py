"""The HTML report, read as a file and drawn by a real browser."""

import html
import os
import re
import shutil
import subprocess

import msgspec
import numpy as np
import pandas as pd
import pytest

from carclust.features.encode.encoder import fit_encoder
from carclust.insight.evaluation import Evaluation, Stability
from carclust.insight.profiles.segments import profile_segments
from carclust.insight.report.data import ReportData
from carclust.insight.report.page import write_report
from carclust.insight.scores import Scores
from carclust.methods.evidence import KEvidence, KScore
from carclust.settings import Scaling
from tests.markets import market, parsed_by, planned

MARKUP = "<b>R&D</b><img src=x></script><!--"
HOVER_THEN_SUMMARISE = """<script>
const map = document.querySelector("#map .chart");
Plotly.Fx.hover(map, [{ curveNumber: 0, pointNumber: 0 }]);
for (const script of document.querySelectorAll("script")) script.remove();
</script>"""


def subject_of(frame, labels, titles=None, names=None, image_shape=None, **extras):
    plan = planned(frame, **extras)
    plan = msgspec.structs.replace(plan, name_column="model", image_shape=image_shape)
    parsed, distances, k = parsed_by(plan, frame, titles), np.zeros(len(frame)), 3
    profile = profile_segments(plan, parsed, labels, distances, range(k), names)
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
        silhouette=0.41,
        baseline=Scores(silhouette=0.3),
        stability=Stability(refits=5, rows=80, ari=0.9, segments=[0.9, 0.6, None]),
    )
    x = fit_encoder(plan, parsed.values, Scaling(), 0).transform(parsed.values)[labels >= 0]
    tried = [KScore(**dict.fromkeys(KScore.__struct_fields__, 0.5) | {"k": k}) for k in (3, 4)]
    evidence = KEvidence(chosen=3, structured=True, rows=tried)
    history = {"reconstruction": [(step, 1 / step) for step in range(1, 5000)]}
    return ReportData(MARKUP, evaluation, plan, parsed, x, labels, evidence, history)


def without_scripts(path):
    return re.sub(r"<script.*?</script>", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)


@pytest.fixture(scope="module")
def hostile_page(tmp_path_factory):
    frame, kind = market(100)
    frame = frame.replace({"rwd": MARKUP, "fwd": "前驱"}).rename(columns={"power": MARKUP})
    titles, names = [f"比亚迪 {MARKUP}"] * 100, [MARKUP, "家用车", "%{x}"]
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(subject_of(frame, kind, titles, names), path)
    return path


@pytest.fixture(scope="module")
def drawn(hostile_page):
    """The page's elements after Chromium has drawn it and pointed at a product."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("chromium is not on PATH")
    page = hostile_page.with_name("hovered.html")
    page.write_bytes(hostile_page.read_bytes() + HOVER_THEN_SUMMARISE.encode())
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={page.with_name('profile')}",
        *("--enable-logging=stderr", "--dump-dom"),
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
        *("segments", "map", "heat", "distributions", "typical"),
        *("scores", "choice", "training", "plan"),
    ]
    assert "further apart than those of k-means" in page
    assert not re.search(r"<\w+ [^>]*(src|href)=|url\(|@import", page)


def test_a_browser_draws_every_chart_and_every_product(drawn):
    charts = re.findall(r'<div class="chart([^"]*)"', drawn)
    assert charts == [" js-plotly-plot"] * 9
    on_the_map = drawn.partition('id="map"')[2].partition('id="heat"')[0]
    assert on_the_map.count('class="point"') == 100


def test_markup_stays_text_in_tables_legends_and_on_hover(drawn):
    visible = re.sub(r' data-unformatted="[^"]*"', "", drawn)
    assert "<img" not in visible and "<b>R" not in visible
    as_text = html.escape(MARKUP)
    assert f"<h1>{as_text}</h1>" in visible
    assert f">0 · {as_text}</text>" in visible
    assert f"比亚迪 {as_text}" in visible.partition('class="hovertext"')[2].partition("</text>")[0]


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
