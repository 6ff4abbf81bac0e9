"""Filling the report's template."""

from collections import Counter
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from carclust.files import replacing
from carclust.insight.breakdown.findings import findings, shown_values
from carclust.insight.breakdown.table import Breakdown
from carclust.insight.evaluation import driver_note, sampling_note, score_lines, steadiness, verdict
from carclust.insight.profiles.columns import WELL_FILLED
from carclust.insight.profiles.segments import MOSTLY_BLANK
from carclust.insight.report import charts
from carclust.insight.report.data import ReportData
from carclust.insight.report.figure import colour
from carclust.insight.report.product_list import product_list
from carclust.insight.report.product_map import MAP_POINTS, product_map
from carclust.insight.wording import display_name, percent, shorten, show, unit_in

_HEAT_COLUMNS = 9
_VALUES_SHOWN = 12
_LEADS = 0.15  # the least share of a column that the segments must explain for it to head the page
_MOST_COLUMNS = 3000


def write_report(subject: ReportData, path: Path) -> None:
    """Write the page, with its scripts and data inside it."""
    page = _template().render(_contents(subject))
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_function"] = lambda data, **_: msgspec.json.encode(
        data
    ).decode()
    environment.filters.update(
        colour=colour,
        display_name=display_name,
        show=lambda value, column: show(column, value),
        unit_in=unit_in,
        heat=_heat,
        number="{:,}".format,
        percent=percent,
        shorten=shorten,
        steadiness=steadiness,
    )
    return environment.get_template("page.html")


def _contents(subject: ReportData) -> dict[str, object]:
    evaluation, plan = subject.evaluation, subject.plan
    main = subject.columns(evaluation.main_columns)
    best = (name for name in evaluation.explained if evaluation.filled[name] >= WELL_FILLED)
    heat = list(dict.fromkeys([*evaluation.main_columns, *best]))
    placed = int((subject.labels >= 0).sum())
    charted = [column for column in main if column.role != "text" and placed]
    pixels = [column for column in plan.features if column.role == "number"]
    shape, evidence = plan.image_shape, subject.evidence
    listed, products = product_list(subject) if placed else (subject.labels[:0], None)
    leading = [n for n in evaluation.leading_columns[:3] if evaluation.explained[n] > _LEADS]
    return {
        "title": subject.title,
        "evaluation": evaluation,
        "plan": plan,
        "evidence": evidence,
        "verdict": verdict(evaluation),
        "driver_note": driver_note(evaluation.driver),
        "score_lines": score_lines(evaluation),
        "sampling_note": sampling_note(evaluation),
        "heat_columns": subject.columns(heat[:_HEAT_COLUMNS]),
        "leading": [] if shape else subject.columns(leading),
        "naming_texts": subject.columns(_naming_texts(subject, leading)),
        "most_columns": _MOST_COLUMNS,
        "most_segments": charts.MOST_SEGMENTS,
        "products": products,
        "map": product_map(subject, listed) if placed else None,
        "map_is_sampled": min(len(listed), MAP_POINTS) < sum(evaluation.sizes),
        "by": _breakdown(subject, evaluation.by)
        if evaluation.by and evaluation.by.values
        else None,
        "images": [
            charts.typical_image(s, pixels, shape) for s in evaluation.segments[:50] if shape
        ],
        "distributions": [(c, charts.distribution(subject, c)) for c in charted if not shape],
        "choice_of_k": charts.choice_of_k(evidence) if evidence and evidence.rows else None,
        "losses": {
            name: charts.loss_curve(curve) for name, curve in subject.history.items() if curve
        },
        "plotly": Markup(get_plotlyjs()),
    }


def _naming_texts(subject: ReportData, leading: list[str]) -> list[str]:
    """The text that sets most segments apart. Its many words keep its explained share low."""
    segments = subject.evaluation.segments
    texts = [c.name for c in subject.plan.features if c.role == "text" and c.name not in leading]
    uses = Counter(trait.column for s in segments for trait in s.traits if trait.in_name)
    return [name for name in texts if uses[name] >= len(segments) / 2][:1]


def _breakdown(subject: ReportData, by: Breakdown) -> dict[str, object]:
    segments, values = subject.evaluation.segments, shown_values(by, _VALUES_SHOWN)
    price = subject.columns([by.price])[0] if by.price else None
    return {
        "title": subject.title_of(by.column),
        "is_period": by.kind == "period",
        "findings": findings(by, segments),
        "shown": values,
        "left_out": len(by.values) - len(values),
        "price": price,
        "heat_map": charts.heat_map(by, values, segments, price),
    }


def _heat(strength: float, role: str, shown: str = "") -> str:
    """A cell's background: orange above the other rows, blue below, green for a telling level."""
    strength = 0 if shown == MOSTLY_BLANK else strength
    if role != "number":
        return f"rgba(42,144,99,{0.6 * max(strength, 0):.2f})"
    return (
        f"rgba({'230,126,34' if strength > 0 else '62,130,205'},{0.65 * abs(strength) ** 1.5:.2f})"
    )
