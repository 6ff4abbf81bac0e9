"""The results of the fitting stages in the terminal. The user's text is never markup."""

from typing import TYPE_CHECKING, Any

import msgspec
from rich.console import Console
from rich.text import Text

from carclust.cli.insight_display import new_table, show_driver, show_segments
from carclust.insight.evaluation import verdict
from carclust.insight.wording import percent, shorten
from carclust.methods.evidence import KEvidence

if TYPE_CHECKING:
    from carclust.pipeline.examples.review import Review
    from carclust.pipeline.results import Preprocessed, Pretrained, Segmentation, TextUse

_COLUMNS_SHOWN = 200
_ROLE_STYLES = {"number": "green", "category": "cyan", "text": "magenta", "label": "yellow"}


def show_plan(console: Console, result: "Preprocessed") -> None:
    """Print each column's role, unit, missing count and reason."""
    console.print(Text(f"{result.rows:,} rows, {result.features:,} features", "bold"))
    table = new_table("column", "role", "unit", "missing", "reason")
    for name, column in list(result.columns.items())[:_COLUMNS_SHOWN]:
        weight = f" ×{column.weight:g}" if column.weight != 1 else ""
        table.add_row(
            Text(shorten(name, 40)),
            Text(column.role + weight, _ROLE_STYLES.get(column.role, "dim")),
            Text(shorten(column.unit, 20)),
            f"{column.missing:,}" if column.missing else "",
            Text(shorten(column.reason, 300)),
        )
    console.print(table)
    if len(result.columns) > _COLUMNS_SHOWN:
        console.print(f"{len(result.columns) - _COLUMNS_SHOWN:,} more columns are in --json.")
    if result.sampled_rows < result.rows:
        console.print(f"Missing cells are counted in a sample of {result.sampled_rows:,} rows.")
    _show_text(console, result.text)


def show_autoencoder(console: Console, result: "Pretrained") -> None:
    """Print the encoder's widths and the last losses."""
    if result.widths:
        widths = "-".join(map(str, result.widths))
        console.print(Text(f"Encoder {widths}, pretrained for {result.steps:,} steps", "bold"))
        table = new_table("loss", "last value")
        for name, loss in result.losses.items():
            table.add_row(name, f"{loss:.4g}")
        console.print(table)


def show_segmentation(console: Console, result: "Segmentation") -> None:
    """Print the choice of k, the segments, and what they explain."""
    if result.k_evidence and result.changed is None:
        _show_evidence(console, result.k_evidence)
    counted = f"{result.rows:,} rows"
    if sum(result.sizes) <= result.sampled_rows < result.rows:
        counted = f"a sample of {result.sampled_rows:,} of the {counted}"
    elif unplaced := result.rows - sum(result.sizes):
        counted += f", {unplaced:,} of them unplaced"
    console.print(Text(f"{result.k} segments of {counted}", "bold"))
    show_segments(console, result.segments, result.main_columns)
    best = [(name, result.explained[name]) for name in result.leading_columns]
    shares = ", ".join(f"{shorten(name, 40)} {percent(share)}" for name, share in best)
    console.print(Text(f"\nBest explained: {shares}." if best else ""))
    if result.scores:
        console.print(Text(" ".join(verdict(result.scores))))
    if not result.examples:  # a column that decides the user's own segments is no accident
        show_driver(console, result.driver)
    _show_text(console, result.text)
    if result.examples:
        _show_review(console, result.examples)
    if result.changed is not None:
        console.print(
            f"{result.changed:,} of {result.rows:,} rows ({result.changed / result.rows:.1%}) are "
            "labelled differently by the old and the new model."
        )


def with_scores(result: "Segmentation") -> dict[str, Any]:
    """A segmentation's JSON, with the keys of `evaluate` beside its own."""
    data = msgspec.to_builtins(result)
    return {**(data.pop("scores") or {}), **data}


def _show_text(console: Console, text: "TextUse | None") -> None:
    if text:
        columns = ", ".join(shorten(name, 40) for name in text.columns)
        why = f", since {text.why_no_language_model}" if text.why_no_language_model else ""
        reader = text.language_model or f"TF-IDF alone{why}"
        console.print(
            Text(f"Text ({columns}) counts for {percent(text.share)}, and is read by {reader}.")
        )


def _show_review(console: Console, review: "Review") -> None:
    console.print(Text(f"\nLearnt from {review.count:,} examples", "bold"))
    if review.accuracy is None:
        console.print("A cross-validated accuracy needs two names, and two rows under one of them.")
    else:
        more = " More answers will help: `carclust ask` picks the rows." * (review.accuracy < 0.9)
        console.print(Text(f"Cross-validated accuracy: {percent(review.accuracy)}.{more}"))
    shares = (f"{shorten(name, 40)} {percent(share)}" for name, share in review.columns.items())
    console.print(Text(f"Columns that matter: {', '.join(shares)}."))
    for name, words in review.words.items():
        console.print(Text(f"Words that mark {shorten(name, 40)}: {', '.join(words)}."))
    if review.doubts:
        table = new_table("answers that look mistaken", "you said", "the others suggest", "")
        for doubt in review.doubts:
            table.add_row(*(Text(shorten(t or "", 50)) for t in msgspec.structs.astuple(doubt)))
        console.print(table)


def _show_evidence(console: Console, evidence: KEvidence) -> None:
    if not evidence.rows:
        return
    fields = evidence.rows[0].__struct_fields__
    table = new_table(*fields, "")
    for row in evidence.rows:
        figures = [f"{getattr(row, field):.3f}" for field in fields[1:]]
        chosen = row.k == evidence.chosen
        remark = "chosen" if chosen else "near tie" * (row.k in evidence.near_ties)
        table.add_row(str(row.k), *figures, remark, style="bold" if chosen else None)
    console.print(Text("Choice of k (higher is better)", "bold"))
    console.print(table)
    console.print()
