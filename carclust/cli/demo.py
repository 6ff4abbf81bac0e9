"""`run --demo`: the bundled cars, into a folder of their own."""

import shutil
from pathlib import Path
from typing import Any

from carclust.files import replacing

FOLDER = Path("carclust-demo")


def demo_options(output: str | None, options: dict[str, Any]) -> tuple[str, str, dict[str, Any]]:
    """The demo's table, output and options. Places that the user chose stand."""
    table = FOLDER / "cars.csv"
    if not table.exists():
        with replacing(table) as draft:
            shutil.copyfile(bundled_cars(), draft)
    model = FOLDER / "model" if options["model"] == Path("saves") else options["model"]
    options = {"report": FOLDER / "report.html", **options, "model": model}
    return str(table), output or str(FOLDER / "labels.csv"), options


def bundled_cars() -> Path:
    """The table: inside the package once installed, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "data" / "cars.csv"
    return installed if installed.exists() else package.parent / "data" / "cars.csv"
