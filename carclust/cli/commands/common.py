"""The Typer application, and the arguments that several commands share."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

import carclust
from carclust.cli.options import Command
from carclust.cli.terminal import Terminal

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with: carclust run --demo",
)

PANELS = {
    "Start here": ("run", "predict"),
    "Steer the segments": ("ask", "split", "merge"),
    "Look closer": ("evaluate", "similar"),
    "Keep a model current": ("update", "rollback"),
    "The stages of run, one by one": ("preprocess", "pretrain", "train"),
}

TABLE_HELP = "CSV, Parquet, xlsx, JSON Lines, or a folder of parts; - is stdin."
Table = Annotated[str, typer.Argument(help=TABLE_HELP, metavar="TABLE")]
MaybeTable = Annotated[str | None, typer.Argument(help=TABLE_HELP, metavar="TABLE")]
Output = Annotated[
    str | None,
    typer.Option("-o", "--output", help="A .csv, .tsv, .parquet or .xlsx file.", metavar="FILE"),
]


def command(*examples: str) -> Callable[[Command], Command]:
    """Register the command that these examples show, in its panel of `--help`."""
    name = examples[0].split()[0]
    return app.command(
        epilog="\n\n".join(["Examples:", *(f"carclust {example}" for example in examples)]),
        rich_help_panel=next(panel for panel, names in PANELS.items() if name in names),
    )


def show_fit(screen: Terminal, result: Any, output: str | None = None) -> None:
    from carclust.cli.display import show_segmentation, with_scores

    screen.show(result, show_segmentation, output == "-", with_scores)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"carclust {carclust.__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn a product table into named segments, and label new rows."""
