"""The commands that fit a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import carclust
from carclust.cli.commands.common import MaybeTable, Output, Table, command, show_fit
from carclust.cli.options import takes
from carclust.cli.terminal import Terminal
from carclust.errors import UsageError
from carclust.settings import (
    PRETRAIN_FIELDS,
    TRAIN_FIELDS,
    ColumnFlags,
    Compute,
    Limits,
    Reading,
    Training,
    Writing,
)


@command("run cars.csv -o labels.csv", "run laptops.xlsx -k 5 --report report.html")
@takes(
    "report examples recipe preset cleaned stability force resume summary scheduler json",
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
    show_fit(observer, result, output)
    places = {"Model": options["model"], "Labels": output, "Report": options.get("report")}
    observer.note("  ".join(f"{what}: {path}" for what, path in places.items() if path))


@command("preprocess cars.csv", "preprocess cars.csv --ignore symboling --cleaned clean.csv")
@takes("examples recipe preset cleaned force json", ColumnFlags, Reading, Compute)
def preprocess(table: Table, *, observer: Terminal, **options: Any) -> None:
    """Read a table, show the column plan, and write the recipe."""
    from carclust.cli.display import show_plan

    result = carclust.preprocess(table, observer=observer, **options)
    observer.show(result, show_plan, str(options.get("cleaned")) == "-")
    recipe = Path(options["model"], "recipe.toml")
    observer.note(f"To change the plan, edit {recipe} and pass it back with --recipe.")


@command("pretrain", "pretrain --layers 256,64 --code-size 8 --steps 1000")
@takes("recipe preset resume json", Compute, training=PRETRAIN_FIELDS)
def pretrain(*, observer: Terminal, **options: Any) -> None:
    """Train the denoising autoencoder."""
    from carclust.cli.display import show_autoencoder

    observer.show(carclust.pretrain(observer=observer, **options), show_autoencoder)


@command("train -k 6", "train -k 3..8 --method dec")
@takes(
    "examples known recipe preset force resume scheduler json",
    Reading,
    Compute,
    training=TRAIN_FIELDS,
)
def train(table: MaybeTable = None, *, observer: Terminal, **options: Any) -> None:
    """Find the segments, and publish the model."""
    result = carclust.train(table, observer=observer, **options)
    show_fit(observer, result)
