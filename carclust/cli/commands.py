"""The commands. Each passes its options to the stage of the same name, and shows the result."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import carclust
from carclust.cli.options import Command, takes
from carclust.cli.terminal import Terminal
from carclust.errors import UsageError
from carclust.settings import (
    PRETRAIN_FIELDS,
    TRAIN_FIELDS,
    UPDATE_FIELDS,
    ColumnFlags,
    Compute,
    Limits,
    Reading,
    Training,
    Writing,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Start with: carclust run --demo",
)

_TABLE = "CSV, TSV, Parquet or xlsx; - is stdin."
Table = Annotated[str, typer.Argument(help=_TABLE, metavar="TABLE")]
MaybeTable = Annotated[str | None, typer.Argument(help=_TABLE, metavar="TABLE")]
Output = Annotated[
    str | None,
    typer.Option("-o", "--output", help="A .csv, .tsv, .parquet or .xlsx file.", metavar="FILE"),
]


def _command(*examples: str) -> Callable[[Command], Command]:
    return app.command(epilog="\n\n".join(["Examples:", *(f"carclust {e}" for e in examples)]))


def _show_segmentation(screen: Terminal, result: Any, output: str | None = None) -> None:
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


@_command("run cars.csv -o labels.csv", "run laptops.xlsx -k 5 --report report.html")
@takes(
    "report recipe preset cleaned stability force resume summary scheduler json",
    *(ColumnFlags, Writing, Reading, Limits, Compute),
    training=Training.__struct_fields__,
)
def run(
    table: MaybeTable = None,
    output: Output = None,
    demo: Annotated[bool, typer.Option("--demo", help="Use the bundled cars.")] = False,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Find the segments of a table: every stage in one process."""
    if demo == (table is not None):
        raise UsageError("Give a table or --demo: carclust run cars.csv -o labels.csv")
    if table is None:
        from carclust.cli.demo import demo_options

        table, output, options = demo_options(output, options)
    scores = observer.as_json or not observer.quiet
    result = carclust.run(table, output, scores=scores, observer=observer, **options)
    _show_segmentation(observer, result, output)
    places = {"Model": options["model"], "Labels": output, "Report": options.get("report")}
    observer.note("  ".join(f"{what}: {path}" for what, path in places.items() if path))


@_command("preprocess cars.csv", "preprocess cars.csv --ignore symboling --cleaned clean.csv")
@takes("recipe preset cleaned force json", ColumnFlags, Reading, Compute)
def preprocess(table: Table, *, observer: Terminal, **options: Any) -> None:
    """Read a table, show the column plan, and write the recipe."""
    from carclust.cli.display import show_plan

    result = carclust.preprocess(table, observer=observer, **options)
    observer.show(result, show_plan, str(options.get("cleaned")) == "-")
    recipe = Path(options["model"], "recipe.toml")
    observer.note(f"To change the plan, edit {recipe} and pass it back with --recipe.")


@_command("pretrain", "pretrain --layers 256,64 --code-size 8 --steps 1000")
@takes("recipe preset resume json", Compute, training=PRETRAIN_FIELDS)
def pretrain(*, observer: Terminal, **options: Any) -> None:
    """Train the denoising autoencoder."""
    from carclust.cli.display import show_autoencoder

    observer.show(carclust.pretrain(observer=observer, **options), show_autoencoder)


@_command("train -k 6", "train -k 3..8 --method dec")
@takes("recipe preset force resume scheduler json", Reading, Compute, training=TRAIN_FIELDS)
def train(table: MaybeTable = None, *, observer: Terminal, **options: Any) -> None:
    """Find the segments, and publish the model."""
    result = carclust.train(table, observer=observer, **options)
    _show_segmentation(observer, result)


@_command("predict new.csv -o labels.csv --quiet", "predict 'shards/*.csv' -o labels/")
@takes("summary scheduler", Writing, Limits, Reading, Compute)
def predict(
    tables: Annotated[list[str], typer.Argument(help=_TABLE, metavar="TABLE...")],
    output: Output = None,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Label rows with the published model. Without -o, write CSV to stdout."""
    tallies = carclust.predict(tables, output or "-", observer=observer, **options)
    if output not in (None, "-"):
        observer.note(f"Labelled {sum(tally.rows for tally in tallies):,} rows into {output}.")


@_command("evaluate --report report.html", "evaluate cars.csv --label carbody --json")
@takes("report stability scheduler json", Reading, Compute)
def evaluate(
    table: MaybeTable = None,
    label: Annotated[str | None, typer.Option(help="Known classes.", metavar="COL")] = None,
    *,
    observer: Terminal,
    **options: Any,
) -> None:
    """Score the segments beside k-means, and describe them."""
    from carclust.cli.insight_display import show_evaluation

    result = carclust.evaluate(table, label=label, observer=observer, **options)
    observer.show(result, show_evaluation)


@_command("similar cars.csv --where CarBrand=volkswagen --different CarBrand")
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


@_command("update cars.csv -o labels.csv", "update cars.csv --centres-only --summary run.json")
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
    _show_segmentation(observer, result, output)
