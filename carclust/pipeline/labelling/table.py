"""Labelling one table into one output, with the checks that decide whether it is kept."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.arrays import Ints
from carclust.errors import InputError, UsageError
from carclust.files import writing
from carclust.pipeline.labelling.batches import Labelled, RowSource, labelled
from carclust.pipeline.labelling.checks import QualityMonitor, TableCounts, enforce
from carclust.pipeline.labelling.output import OutputRows
from carclust.pipeline.labelling.threads import background_writer
from carclust.pipeline.model import Model, input_columns
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.summary import RunLog
from carclust.scratch import scratch_file
from carclust.settings import Compute, Limits, Reading, Writing
from carclust.store.folder import ModelFolder
from carclust.streams import STANDARD_STREAM, standard_output
from carclust.tables.read.source import Source, open_table
from carclust.tables.table import Table
from carclust.tables.write.output import Output, open_output, write_rows
from carclust.tables.write.overwriting import refuse_overwriting


@dataclass(frozen=True)
class PredictOptions:
    """The options of labelling."""

    reading: Reading
    compute: Compute
    writing: Writing
    limits: Limits
    cleaned: str | None = None  # a second output, with parsed values for the cells

    @classmethod
    def of(cls, given: ParsedOptions) -> "PredictOptions":
        return cls(given.reading, given.compute, given.writing, given.limits)


@dataclass(frozen=True)
class TableLabels:
    """What labelling a table found."""

    labels: Ints  # positions in the model's `ids`; -1 for an unplaced row
    counts: TableCounts


def label_table(
    model: Model,
    table: Table,
    output: Output | None,
    job: PredictOptions,
    log: RunLog,
    fitted: bool = False,
    each: Callable[[Labelled], None] | None = None,
    cleaned: Output | None = None,
) -> TableLabels:
    """Label every row, into the output if there is one, and raise if the table fails a limit.

    `fitted` says that the model was fitted on this very table, which so cannot have drifted.
    `each` is called with every labelled batch.
    """
    source = RowSource.of(model, table, job.reading)
    layout, labels = OutputRows(model, source, job.writing, job.compute), []
    monitor = QualityMonitor(model, source, fitted)
    with background_writer(job.compute.threads) as later:
        for result in labelled(model, source, job.compute, log):
            far = monitor.see(result)
            labels.append(result.labels.astype(np.int16))
            if output:
                rows = layout.of(result, far)
                later(partial(write_rows, output, rows, result.rows.batch.lines))
                if cleaned:
                    later(partial(cleaned.write, layout.cleaned(result, rows)))
            if each:
                each(result)
    counts = monitor.counts()
    log.tables.append(counts)  # a summary shows them even if a limit fails
    enforce(counts, job.limits, log)
    return TableLabels(np.concatenate(labels), counts)


def label_source(
    model: Model, source: Source, path: Path, job: PredictOptions, log: RunLog
) -> TableCounts:
    """Label a table into a file, which keeps its previous content if anything fails."""
    with (
        open_table(source, job.reading, log, input_columns(model.plan)) as table,
        labels_output(path, job) as output,
        labels_output(job.cleaned, job) as cleaned,
    ):
        return label_table(model, table, output, job, log, cleaned=cleaned).counts


@contextmanager
def labels_output(path: str | Path | None, job: PredictOptions) -> Iterator[Output | None]:
    """An output that appears only if the block succeeds.

    Rows for standard output wait in a scratch file, so that a pipe never gets those of a table
    that then fails a limit.
    """
    if path is None:
        yield None
    elif str(path).endswith(("/", "\\")):
        raise UsageError(f"-o {path} is a folder. Name a file, such as {path}labels.csv.")
    elif str(path) != STANDARD_STREAM:
        with open_output(Path(path), job.writing.bom) as output:
            yield output
    else:
        with scratch_file() as waiting:
            with open_output(waiting, job.writing.bom) as output:
                yield output
            with standard_output() as stream, waiting.open("rb") as rows:
                shutil.copyfileobj(rows, stream)


def label_frame(model: Model, source: Source, job: PredictOptions, log: RunLog) -> pd.DataFrame:
    """Label a table into a DataFrame. One made from a DataFrame keeps its index."""
    output = _Collected()
    with (
        open_table(source, job.reading, log, input_columns(model.plan)) as table,
        labels_output(job.cleaned, job) as cleaned,
    ):
        label_table(model, table, output, job, log, cleaned=cleaned)
    nullable = {pa.int32(): pd.Int32Dtype()}
    frame: pd.DataFrame = pa.Table.from_batches(output.batches).to_pandas(types_mapper=nullable.get)
    return frame.set_axis(source.index) if isinstance(source, pd.DataFrame) else frame


def refuse_clobbering(
    model: str | Path, inputs: Sequence[Source | None], *outputs: str | Path | None
) -> None:
    """Refuse outputs that would replace an input, a file of the model, or one another."""
    named = [output for output in outputs if output is not None]
    refuse_overwriting(named, inputs)
    taken: set[Path] = set()
    for path in (Path(output) for output in named if str(output) != STANDARD_STREAM):
        with writing(path):
            target, is_device = path.resolve(), path.exists() and not path.is_file()
        if ModelFolder(model).holds(target):
            raise InputError(f"{path} is a file of the model. Give the output another name.")
        if target in taken and not is_device:
            raise InputError(f"Two outputs would both be {path}. Give each its own name.")
        taken.add(target)


class _Collected:
    def __init__(self) -> None:
        self.batches: list[pa.RecordBatch] = []

    def write(self, batch: pa.RecordBatch) -> None:
        self.batches.append(batch)
