"""The `predict` stage: labels for any rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

import pandas as pd

from carclust.errors import UsageError
from carclust.observer import Observer
from carclust.pipeline.labelling.checks import TableCounts
from carclust.pipeline.labelling.shards import is_folder, label_shards
from carclust.pipeline.labelling.table import (
    PredictOptions,
    label_frame,
    label_source,
    refuse_clobbering,
)
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import run_log
from carclust.settings import Compute, Limits, Reading, Writing
from carclust.streams import STANDARD_STREAM
from carclust.tables.read.source import Source

Tables = Source | Sequence[str | Path]


@overload
def predict(tables: Tables, output: None = None, **options: Any) -> pd.DataFrame: ...
@overload
def predict(tables: Tables, output: str | Path, **options: Any) -> list[TableCounts]: ...
def predict(
    tables: Tables,
    output: str | Path | None = None,
    *,
    model: str | Path = "saves",
    cleaned: str | Path | None = None,
    scheduler: str | None = None,
    summary: str | Path | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> pd.DataFrame | list[TableCounts]:
    """Label tables with the published model.

    Without `output`, return the labelled rows. With it, write them there ("-" is standard output;
    several tables need a folder) and return each table's counts. `cleaned` gets the same rows
    with parsed values for their cells.
    """
    given = ParsedOptions(options, Reading, Compute, Writing, Limits)
    sources: list[Source] = [tables] if isinstance(tables, Source) else list(dict.fromkeys(tables))
    if not sources:
        raise UsageError("Give at least one table.")
    sharded = output is not None and is_folder(output)
    if not sharded and (len(sources) > 1 or scheduler):
        what = "--scheduler needs" if scheduler else f"{len(sources)} tables need"
        raise UsageError(f"{what} a folder for the labels: -o DIR/")
    if cleaned is not None and sharded != is_folder(cleaned):
        raise UsageError("Give -o and --cleaned a folder each (DIR/), or a file each.")
    if str(cleaned) == str(output) == STANDARD_STREAM:
        raise UsageError("The labels go to standard output. Give --cleaned a file, or add -o FILE.")
    refuse_clobbering(model, sources, summary, *(() if sharded else (output, cleaned)))
    with run_log("predict", summary, observer) as log, log.timing("predict"):
        stored = SavedModel.published(model)
        job = replace(PredictOptions.of(given), cleaned=None if cleaned is None else str(cleaned))
        if output is None:
            return label_frame(stored.model, sources[0], job, log)
        if sharded:
            return label_shards(stored, sources, Path(output), job, scheduler, log)
        return [label_source(stored.model, sources[0], Path(output), job, log)]
