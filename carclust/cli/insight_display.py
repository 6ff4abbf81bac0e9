"""Segments and scores in the terminal. The user's text is always a `Text`, and never markup."""

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from carclust.insight.evaluation import (
    Evaluation,
    Stability,
    sampling_note,
    score_lines,
    steadiness,
    verdict,
)
from carclust.insight.profiles.segments import Segment
from carclust.insight.wording import percent, shorten

_EXPLAINED_SHOWN = 30
_NAME_WIDTH = 30  # what names keep, wrapped, before a column of values is dropped
_GAP = 2


def show_evaluation(console: Console, evaluation: Evaluation) -> None:
    """Print all that `evaluate` found."""
    unplaced = f", {evaluation.unplaced:,} of them unplaced" if evaluation.unplaced else ""
    console.print(Text(f"{evaluation.k} segments of {evaluation.rows:,} rows{unplaced}", "bold"))
    show_segments(console, evaluation.segments, evaluation.main_columns)
    _section(console, "Typical rows", _typical_rows(evaluation.segments))
    _section(console, "Share of each column that the segments explain", _explained(evaluation))
    if evaluation.stability:
        title = f"Agreement with {evaluation.stability.refits} refits on resamples"
        _section(console, title, _stability(evaluation.segments, evaluation.stability))
    _section(console, "Scores", _scores(evaluation))
    console.print()
    console.print(Text(" ".join([*verdict(evaluation), sampling_note(evaluation)]).strip()))


def show_segments(console: Console, segments: list[Segment], main_columns: list[str]) -> None:
    """Print each segment's name, size and typical values, in as many columns as fit."""
    names = [shorten(segment.name, 200) for segment in segments]
    sizes = {
        "rows": [f"{segment.size:,}" for segment in segments],
        "share": [percent(segment.share) for segment in segments],
    }
    room = (
        console.width - min(_width("segment", names), _NAME_WIDTH) - len(str(len(segments))) - _GAP
    )
    room -= sum(_width(title, cells) for title, cells in sizes.items())
    table = new_table("#", "segment")
    columns = list(sizes.items())
    for name in main_columns:
        title, cells = shorten(name, 24), [shorten(s.shown[name], 24) for s in segments]
        if _width(title, cells) <= room:
            room -= _width(title, cells)
            columns.append((title, cells))
    for title, cells in columns:
        table.add_column(Text(title), justify="right", width=_width(title, cells) - _GAP)
    for segment, name, *cells in zip(segments, names, *(c for _, c in columns), strict=True):
        table.add_row(str(segment.cluster), Text(name, "cyan"), *map(Text, cells))
    console.print(table)


def _width(title: str, cells: list[str]) -> int:
    """A column's width with its gap. A title of several words may wrap."""
    return max(map(cell_len, [*title.split(), *cells])) + _GAP


def _typical_rows(segments: list[Segment]) -> Table:
    table = new_table()
    for segment in segments:
        table.add_row(str(segment.cluster), Text("; ".join(segment.typical_rows)))
    return table


def _explained(evaluation: Evaluation) -> Text:
    shares = list(evaluation.explained.items())
    parts = [f"{shorten(name, 40)} {percent(share)}" for name, share in shares[:_EXPLAINED_SHOWN]]
    if len(shares) > _EXPLAINED_SHOWN:
        parts.append(f"and {len(shares) - _EXPLAINED_SHOWN:,} more in --json")
    return Text(", ".join(parts))


def _stability(segments: list[Segment], stability: Stability) -> Table:
    table = new_table("#", "segment", "overlap", "")
    for segment, overlap in zip(segments, stability.segments, strict=True):
        name, shown = Text(shorten(segment.name, 200)), "" if overlap is None else percent(overlap)
        table.add_row(str(segment.cluster), name, shown, steadiness(overlap))
    table.add_row("", "all segments (ARI)", f"{stability.ari:.2f}", "")
    return table


def _scores(evaluation: Evaluation) -> Table:
    table = new_table()
    table.show_header = True
    table.add_column("score", no_wrap=True)
    table.add_column("model", justify="right", no_wrap=True)
    table.add_column("k-means", justify="right", no_wrap=True)
    table.add_column("", style="dim")
    for line in score_lines(evaluation):
        table.add_row(line.title, line.ours, line.baseline, line.meaning)
    return table


def new_table(*titles: str) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        show_header=bool(titles),
        padding=(0, 1, 0, 0),
        pad_edge=False,
    )
    for title in titles:
        table.add_column(title, overflow="fold", no_wrap=title == "#")
    return table


def _section(console: Console, title: str, body: Table | Text) -> None:
    console.print()
    console.print(Text(title, "bold"))
    console.print(body)
