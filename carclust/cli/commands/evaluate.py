"""The `evaluate` command."""

from typing import Annotated, Any

import typer

import carclust
from carclust.cli.commands.common import MaybeTable, command
from carclust.cli.options import takes
from carclust.cli.terminal import Terminal
from carclust.settings import (
    Compute,
    Reading,
)


@command(
    "evaluate --report report.html",
    "evaluate --by CarBrand --report segments.xlsx",
    "evaluate cars.csv --label carbody --json",
)
@takes("report stability scheduler json", Reading, Compute)
def evaluate(
    table: MaybeTable = None,
    label: Annotated[str | None, typer.Option(help="Known classes.", metavar="COL")] = None,
    by: Annotated[
        str | None, typer.Option(help="Break the segments down by a column.", metavar="COL")
    ] = None,
    volume: Annotated[
        str | None, typer.Option(help="Units sold, if the fit was not told.", metavar="COL")
    ] = None,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Score the segments beside k-means, and describe them."""
    from carclust.cli.insight_display import show_evaluation

    result = carclust.evaluate(
        table, label=label, by=by, volume=volume, observer=observer, **options
    )
    observer.show(result, show_evaluation)
