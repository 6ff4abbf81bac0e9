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
@takes("examples known summary json", Writing, Limits, Reading, Compute, training=UPDATE_FIELDS)
def update(
    table: Table,
    output: Output = None,
    centres_only: Annotated[
        bool, typer.Option("--centres-only", help="Leave the encoder alone.")
    ] = False,
    fixed_k: Annotated[bool, typer.Option("--fixed-k", help="Never add a segment.")] = False,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Refit on the whole current table, keeping the segments' numbers and names."""
    result = carclust.update(
        table, output, centres_only=centres_only, fixed_k=fixed_k, observer=observer, **options
    )
    show_fit(observer, result, output)


@command("split 3", 'split "family cars" -k 3')
@takes("json", Compute)
def split(
    segment: Annotated[str, typer.Argument(help="A number or a name.", metavar="SEGMENT")],
    k: Annotated[int, typer.Option("-k", "--k", help="How many parts.", metavar="N")] = 2,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Divide one segment. No other row changes its label."""
    show_fit(observer, carclust.split(segment, k, observer=observer, **options))


@command("merge 1 4", 'merge 1 4 --name "family cars"')
@takes("json", Compute)
def merge(
    segments: Annotated[
        list[str], typer.Argument(help="Two or more numbers or names.", metavar="SEGMENT...")
    ],
    name: Annotated[str | None, typer.Option(help="The merged segment's name.")] = None,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Join segments under the lowest of their numbers. No other row changes its label."""
    show_fit(observer, carclust.merge(*segments, name=name, observer=observer, **options))
