"""Filling the report's template."""

from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from carclust.files import replacing
from carclust.insight.evaluation import sampling_note, score_lines, steadiness, verdict
from carclust.insight.report import charts
from carclust.insight.report.data import ReportData
from carclust.insight.wording import percent, shorten

_HEAT_COLUMNS = 10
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
        colour=charts.colour,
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
    heat = list(dict.fromkeys([*evaluation.main_columns, *evaluation.explained]))
    placed = int((subject.labels >= 0).sum())
    charted = [column for column in main if column.role != "text" and placed]
    pixels = [column for column in plan.features if column.role == "number"]
    shape = plan.image_shape
    return {
        "title": subject.title,
        "evaluation": evaluation,
        "plan": plan,
        "evidence": subject.evidence,
        "verdict": verdict(evaluation),
        "score_lines": score_lines(evaluation),
        "sampling_note": sampling_note(evaluation),
        "heat_columns": subject.columns(heat[:_HEAT_COLUMNS]),
        "leading": [name for name in evaluation.main_columns if evaluation.explained[name] > 0.3][
            :3
        ],
        "named": subject.parsed.names is not None,
        "most_columns": _MOST_COLUMNS,
        "map": charts.product_map(subject) if placed else None,
        "map_is_sampled": placed > charts.MAP_POINTS,
        "images": [
            charts.typical_image(s, pixels, shape) for s in evaluation.segments[:50] if shape
        ],
        "distributions": [(c, charts.distribution(subject, c)) for c in charted if not shape],
        "choice_of_k": charts.choice_of_k(subject.evidence) if subject.evidence else None,
        "losses": {
            name: charts.loss_curve(curve) for name, curve in subject.history.items() if curve
        },
        "plotly": Markup(get_plotlyjs()),
    }


def _heat(strength: float, role: str) -> str:
    """A cell's background: orange above the other rows, blue below, green for a telling level."""
    if role != "number":
        return f"rgba(42,144,99,{0.6 * max(strength, 0):.2f})"
    return (
        f"rgba({'230,126,34' if strength > 0 else '62,130,205'},{0.65 * abs(strength) ** 1.5:.2f})"
    )
