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


@command(
    "similar cars.csv --where CarBrand=volkswagen --different CarBrand",
    "similar cars.csv --where 'price>30000' --ignore-price",
)
@takes("", Reading, Compute)
def similar(
    table: Table,
    output: Output = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            help="Find rivals of these rows. Also 'name=Tesla*', 'price>30000', <, >=, <=, !=.",
            metavar="COL=VALUE",
        ),
    ] = None,
    different: Annotated[
        list[str] | None, typer.Option(help="A rival must differ in this.", metavar="COL")
    ] = None,
    ignore_price: Annotated[
        bool, typer.Option("--ignore-price", help="Find rivals by everything but the price.")
    ] = False,
    keep: Annotated[
        list[str] | None, typer.Option(help="Show this column of both rows too.", metavar="COL")
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Never use an approximate index, even if it is slow.")
    ] = False,
    n: Annotated[int, typer.Option("-n", min=1, help="Rivals for each row.")] = 3,
    bom: Annotated[bool, typer.Option("--bom", help="Start CSV with Excel's mark.")] = False,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """List each product's nearest rivals. Without -o, write CSV to stdout."""
    options |= {"where": where or (), "different": different or (), "keep": keep or ()}
    options |= {"ignore_price": ignore_price, "exact": exact, "n": n, "bom": bom}
    carclust.similar(table, output or "-", observer=observer, **options)
