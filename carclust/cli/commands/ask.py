"""The command that picks rows for the user to answer."""

from typing import Annotated, Any

import typer

import carclust
from carclust.cli.commands.common import Table, command
from carclust.cli.options import takes
from carclust.cli.terminal import Terminal
from carclust.settings import Compute, Reading


@command("ask products.csv -n 30 -o examples.csv")
@takes("json", Reading, Compute)
def ask(
    table: Table,
    output: Annotated[
        str, typer.Option("-o", "--output", help="A .csv or .xlsx file to add to.", metavar="FILE")
    ] = "examples.csv",
    n: Annotated[int, typer.Option("-n", help="How many rows.", metavar="N")] = 30,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Pick the rows most worth your answer, for --examples."""
    result = carclust.ask(table, output, n, observer=observer, **options)
    observer.show(result, lambda *_: None, output == "-")
    if not result.rows or output == "-":
        return
    observer.note(
        f"{'Added' if result.earlier else 'Wrote'} {len(result.rows):,} rows to {output}. Type "
        f"their segments' names in its column 'segment', then give it to --examples."
    )
