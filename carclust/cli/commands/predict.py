"""The `predict` command."""

from typing import Annotated, Any

import typer

import carclust
from carclust.cli.commands.common import TABLE_HELP, Output, command
from carclust.cli.options import takes
from carclust.cli.terminal import Terminal
from carclust.settings import (
    Compute,
    Limits,
    Reading,
    Writing,
)


@command("predict new.csv -o labels.csv --quiet", "predict 'shards/*.csv' -o labels/")
@takes("cleaned summary scheduler", Writing, Limits, Reading, Compute)
def predict(
    tables: Annotated[list[str], typer.Argument(help=TABLE_HELP, metavar="TABLE...")],
    output: Output = None,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Label rows with the published model. Without -o, write CSV to stdout."""
    tallies = carclust.predict(tables, output or "-", observer=observer, **options)
    if output not in (None, "-"):
        observer.note(f"Labelled {sum(tally.rows for tally in tallies):,} rows into {output}.")
