"""The `similar` command."""

from typing import Annotated, Any

import typer

import carclust
from carclust.cli.commands.common import Output, Table, command
from carclust.cli.options import takes
from carclust.cli.terminal import Terminal
from carclust.settings import (
    Compute,
    Reading,
)


@command("similar cars.csv --where CarBrand=volkswagen --different CarBrand")
@takes("", Reading, Compute)
def similar(
    table: Table,
    output: Output = None,
    where: Annotated[
        list[str] | None, typer.Option(help="Find rivals of these rows.", metavar="COL=VALUE")
    ] = None,
    different: Annotated[
        list[str] | None, typer.Option(help="A rival must differ in this.", metavar="COL")
    ] = None,
    n: Annotated[int, typer.Option("-n", min=1, help="Rivals for each row.")] = 3,
    bom: Annotated[bool, typer.Option("--bom", help="Start CSV with Excel's mark.")] = False,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """List each product's nearest rivals. Without -o, write CSV to stdout."""
    filters = {"where": where or (), "different": different or ()}
    carclust.similar(table, output or "-", n=n, bom=bom, observer=observer, **filters, **options)
