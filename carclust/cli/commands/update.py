"""The commands that change a published model."""

from typing import Annotated, Any

import typer

import carclust
from carclust.cli.commands.common import Output, Table, command, show_fit
from carclust.cli.options import takes
from carclust.cli.terminal import Terminal
from carclust.settings import (
    UPDATE_FIELDS,
    Compute,
    Limits,
    Reading,
    Writing,
)


@command("update cars.csv -o labels.csv", "update cars.csv --centres-only --summary run.json")
@takes("summary json", Writing, Limits, Reading, Compute, training=UPDATE_FIELDS)
def update(
    table: Table,
    output: Output = None,
    centres_only: Annotated[
        bool, typer.Option("--centres-only", help="Leave the encoder alone.")
    ] = False,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Refit on the whole current table, keeping the segments' numbers and names."""
    result = carclust.update(table, output, centres_only=centres_only, observer=observer, **options)
    show_fit(observer, result, output)
