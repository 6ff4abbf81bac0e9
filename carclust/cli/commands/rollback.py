"""The `rollback` command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import carclust
from carclust.cli.commands.common import command
from carclust.cli.options import takes
from carclust.cli.terminal import Terminal, printable
from carclust.errors import UsageError

if TYPE_CHECKING:
    from rich.console import Console

    from carclust.pipeline.stages.rollback import Version


@command("rollback", "rollback --list", "rollback --to 3")
@takes("json")
def rollback(
    listing: Annotated[bool, typer.Option("--list", help="Only show the versions.")] = False,
    to: Annotated[int | None, typer.Option(help="Restore this version.", metavar="N")] = None,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Restore the model from before the last change, with its names and recipe."""
    if listing and to is not None:
        raise UsageError("Give --list or --to, not both.")
    if listing:
        observer.show(carclust.versions(**options), _show_versions)
    else:
        observer.show(carclust.rollback(to=to, observer=observer, **options), _show_restored)


def _show_versions(console: "Console", versions: list["Version"]) -> None:
    from rich.table import Table

    table = Table("version", "date (UTC)", "command", "table", "rows", "k", "method", box=None)
    for v in versions:
        number = f"{v.version} (current)" if v.current else str(v.version)
        table.add_row(
            number, _date(v), v.command, printable(v.table), f"{v.rows:,}", str(v.k), v.method
        )
    console.print(table)


def _show_restored(console: "Console", v: "Version") -> None:
    console.print(
        f"Restored version {v.version}, of {_date(v)} UTC: {printable(v.table)}, {v.rows:,} rows, "
        f"{v.k} segments.",
        soft_wrap=True,
    )


def _date(version: "Version") -> str:
    return version.date[:19].replace("T", " ")
