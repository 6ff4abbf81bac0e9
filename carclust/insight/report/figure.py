"""What every chart shares: its frame, its colours and its labels.

Plotly reads tags in any text that it shows, so the user's text always passes through `plain`.
"""

import html
import textwrap
from typing import Any

from carclust.insight.profiles.segments import Segment
from carclust.insight.wording import shorten

Figure = dict[str, Any]

_COLOURS = (
    *("#2f6fba", "#d9731a", "#2a9063", "#c8414b", "#7d5bb5", "#1b93a6"),
    *("#a8850a", "#c4579b", "#66782a", "#8a5a44", "#23406e", "#6b7480"),
)
_GRID, _INK = "#edf0f3", "#1f2933"
_LINE, _LINE_HEIGHT = 32, 15  # of a segment's name on an axis: characters, and pixels


def colour(cluster: int) -> str:
    """A segment's colour, the same in every chart and table."""
    return _COLOURS[cluster % len(_COLOURS)]


def figure(traces: list[Figure], height: int, across: Figure, up: Figure, **layout: Any) -> Figure:
    """The JSON that plotly.js draws."""
    axis = {"gridcolor": _GRID, "zeroline": False, "automargin": True}
    base = {
        "height": height,
        "margin": {"l": 10, "r": 24, "t": 10, "b": 10},
        "font": {
            "family": "-apple-system, Segoe UI, Roboto, Arial, Noto Sans CJK SC, sans-serif",
            "size": 12,
            "color": _INK,
        },
        "hovermode": "closest",
        "hoverlabel": {"align": "left", "namelength": -1},
        "showlegend": False,
        "xaxis": axis | across,
        "yaxis": axis | up,
    }
    return {"data": traces, "layout": base | layout}


def segment_axis(segments: list[Segment]) -> tuple[Figure, int]:
    """An upright axis of whole names, one at each position, and the height that they need."""
    names = [wrapped(f"{s.cluster} · {s.name}", _LINE, 200) for s in segments]
    lines = max(2, *(name.count("<br>") + 1 for name in names))
    axis = {
        "tickvals": list(range(len(segments))),
        "ticktext": names,
        "range": [len(segments) - 0.5, -0.5],
        "showgrid": False,
        "ticklabelstandoff": 6,
    }
    return axis, (lines * _LINE_HEIGHT + 10) * len(segments)


def wrapped(text: str, width: int, length: int) -> str:
    """Plain text on several lines. Chinese characters are twice as wide as others."""
    line = shorten(text, length)
    wide = sum(character >= "\u2e80" for character in line)
    width = width * len(line) // max(len(line) + wide, 1)
    lines = textwrap.wrap(line, max(width, 1))
    return "<br>".join(plain(part, length) for part in lines)


def plain(text: str, length: int) -> str:
    return html.escape(shorten(str(text), length), quote=False)
