"""Segments and scores in the terminal. The user's text is always a `Text`, and never markup."""

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from carclust.insight.breakdown.findings import findings, shown_values
from carclust.insight.breakdown.table import Breakdown, Presence
from carclust.insight.evaluation import (
    Evaluation,
    Stability,
    driver_note,
    sampling_note,
    score_lines,
    steadiness,
    verdict,
)
from carclust.insight.profiles.columns import WELL_FILLED, Driver
from carclust.insight.profiles.segments import Segment
from carclust.insight.wording import percent, shorten

_EXPLAINED_SHOWN = 30
_VALUES_SHOWN = 15
_NAME_WIDTH = 44  # what names keep, wrapped, before a column of values is dropped
_GAP = 2


def show_evaluation(console: Console, evaluation: Evaluation) -> None:
    """Print all that `evaluate` found."""
    unplaced = f", {evaluation.unplaced:,} of them unplaced" if evaluation.unplaced else ""
    console.print(Text(f"{evaluation.k} segments of {evaluation.rows:,} rows{unplaced}", "bold"))
    show_segments(console, evaluation.segments, evaluation.main_columns)
    if evaluation.by:
        _show_breakdown(console, evaluation.by, evaluation.segments)
    _section(console, "What sets each apart", _traits(evaluation.segments))
    _section(console, "Typical rows", _typical_rows(evaluation.segments))
    _section(console, "Share of each column that the segments explain", _explained(evaluation))
    if evaluation.stability:
        title = f"Agreement with {evaluation.stability.refits} refits on resamples"
        _section(console, title, _stability(evaluation.segments, evaluation.stability))
    _section(console, "Scores", _scores(evaluation))
    console.print()
    console.print(Text(" ".join([*verdict(evaluation), sampling_note(evaluation)]).strip()))
    show_driver(console, evaluation.driver)


def show_driver(console: Console, driver: Driver | None) -> None:
    """Say so if a date or one minor column decides the segments."""
    if driver:
        console.print(Text(driver_note(driver), "yellow"))


def show_segments(console: Console, segments: list[Segment], main_columns: list[str]) -> None:
    """Print each segment's name, size and typical values, in as many columns as fit."""
    names = [shorten(segment.name, 200) for segment in segments]
    sizes = {
        "rows": [f"{segment.size:,}" for segment in segments],
        "share": [percent(segment.share) for segment in segments],
    }
    for title, shares in (
        ("volume", [segment.volume_share for segment in segments]),
        ("revenue", [segment.revenue_share for segment in segments]),
    ):
        if any(shares):
            sizes[title] = [percent(share or 0) for share in shares]
    number = max(len(str(segment.cluster)) for segment in segments) + _GAP
    room = (
        console.width - min(_width("segment", names), max(_NAME_WIDTH, console.width // 2)) - number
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
    if "volume" in sizes:
        console.print("Typical values are weighted by volume.")
    if any(segment.examples for segment in segments):
        examples = new_table()
        for segment in segments:
            examples.add_row(str(segment.cluster), Text("; ".join(segment.examples)))
        _section(console, "For example", examples)


def _show_breakdown(console: Console, by: Breakdown, segments: list[Segment]) -> None:
    """A row for each value, and a column for each segment that fits."""
    values, is_period = shown_values(by, _VALUES_SHOWN), by.kind == "period"
    names = [shorten(value.value, 24) for value in values]
    room = (console.width - _width("", names) - 8) // (12 if is_period else 11)
    table = new_table("")
    for title in ("rows", *(f"#{segment.cluster}" for segment in segments[:room])):
        table.add_column(title, justify="right", no_wrap=True)
    for name, value in zip(names, values, strict=True):
        cells = [_presence(cell, is_period) for cell in value.segments[:room]]
        table.add_row(Text(name), f"{value.count:,}", *cells)
    key = (
        "share of the period, and change in points"
        if is_period
        else "rows, and share of the segment"
    )
    _section(console, f"By {shorten(by.column, 60)}: {key}", table)
    if len(values) < len(by.values) or room < len(segments):
        console.print("The rest, and median prices, are in --json and --report.")
    for sentence in findings(by, segments):
        console.print(Text(sentence))


def _presence(cell: Presence, is_period: bool) -> Text:
    if is_period:
        change = "" if cell.change is None else f" ({round(100 * cell.change):+})"
        return Text(percent(cell.mix) + change, "" if cell.count else "dim")
    if not cell.count:
        return Text("gap" if cell.gap else "0", "red" if cell.gap else "dim")
    if cell.gap:
        return Text(f"{cell.count:,} gap", "red")
    return Text(f"{cell.count:,} ({percent(cell.share)})", "bold green" if cell.strong else "")


def _traits(segments: list[Segment]) -> Table:
    table = new_table()
    for segment in segments:
        phrases = (f"{shorten(t.phrase, 60)} ({percent(t.share)})" for t in segment.traits)
        table.add_row(str(segment.cluster), Text("; ".join(phrases)))
    return table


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
    parts = [
        f"{shorten(name, 40)} {percent(share)}"
        + (
            f" ({percent(1 - filled)} blank)"
            if (filled := evaluation.filled[name]) < WELL_FILLED
            else ""
        )
        for name, share in shares[:_EXPLAINED_SHOWN]
    ]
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
