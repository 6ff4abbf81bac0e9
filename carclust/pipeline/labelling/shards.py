"""Labelling many files into a folder, here or on a Dask cluster, skipping those already done."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa

from carclust.access import Access, no_wider_than
from carclust.errors import CarclustError, InputError, QualityError
from carclust.files import replacing
from carclust.observer import Silent
from carclust.pipeline.labelling.checks import TableCounts
from carclust.pipeline.labelling.table import (
    PredictOptions,
    label_table,
    refuse_clobbering,
)
from carclust.pipeline.model import Model, input_columns
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import RunLog
from carclust.settings import Limits
from carclust.store.manifest import digest
from carclust.tables.formats import is_parquet
from carclust.tables.headers import header_key
from carclust.tables.listing import Part, parts_of
from carclust.tables.read.source import Source, open_parts
from carclust.tables.write.mirror import mirrored
from carclust.tables.write.output import Output, open_output

_RECEIPTS = ".carclust-done"
SHARED_FOLDER_SECONDS = 3  # for a network file system to show a worker's output


@dataclass(frozen=True)
class _Shard:
    """An input and its outputs, as absolute paths, which should mean the same on a worker."""

    part: Part
    outputs: list[Path]  # the labels, and any --cleaned
    receipt: Path
    size: int | None
    checked: bool = False  # already, with the other parts of its table


class _Receipt(msgspec.Struct):
    """Proof that an output came from this input, model and options."""

    made_from: str
    outputs: list[str]
    tally: TableCounts
    warnings: list[str]


@dataclass(frozen=True)
class _Outcome:
    shard: _Shard
    tallies: list[TableCounts] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    hashes: Sequence[str] = ()  # of the input and the outputs, as the labeller saw them
    skipped: bool = False
    failure: CarclustError | None = None


def is_folder(output: str | Path) -> bool:
    """Whether `-o` names a folder."""
    return str(output).endswith(("/", "\\")) or Path(output).is_dir()


def label_shards(
    stored: SavedModel,
    sources: Sequence[Source],
    folder: Path,
    job: PredictOptions,
    scheduler: str | None,
    log: RunLog,
) -> list[TableCounts]:
    """Label each file into `folder`. One that fails keeps its old output, and stops no other."""
    folders = [Path(each).absolute() for each in (folder, job.cleaned) if each]
    shards = [_shard(part, folders, place) for part, place in mirrored(sources)]
    refuse_clobbering(stored.bundle.folder, sources, *(o for s in shards for o in s.outputs))
    shards = _with_slices_checked(stored, shards, str(sources[0]), job, log)
    label = partial(_label_shard, job=job)
    outcomes: Iterator[_Outcome] = (label(stored, shard) for shard in shards)
    if scheduler:
        from carclust.pipeline.scheduler import on_workers

        outcomes = _verified(on_workers(scheduler, label, SavedModel(stored.bundle), shards))
    counts, failures, skipped = [], [], 0
    for done, outcome in enumerate(outcomes, 1):
        log.progress("Labelling files", done, len(shards))
        counts += outcome.tallies
        skipped += outcome.skipped
        failures += [outcome.failure] if outcome.failure else []
        for warning in outcome.warnings:
            log.warn(f"{outcome.shard.part.place}: {warning}")
    counts.sort(key=lambda table: table.table)
    with no_wider_than(Access.of(shard.part.path for shard in shards)):  # a summary quotes cells
        log.tables += counts
    log.facts["skipped"] = skipped
    if skipped:
        log.note(f"Skipped {skipped:,} of {len(shards):,} files, already labelled by this model.")
    for failure in failures[1:]:
        log.warn(str(failure))
    if failures:
        raise type(failures[0])(f"{len(failures):,} of {len(shards):,} files failed. {failures[0]}")
    if len(sources) == 1 and Path(str(sources[0])).is_dir():
        _warn_of_leftovers(shards, folder, log)
    return counts


def _shard(part: Part, folders: list[Path], place: Path) -> _Shard:
    return _Shard(
        replace(part, path=part.path.absolute()),
        outputs=[folder / place for folder in folders],
        receipt=folders[0] / _RECEIPTS / f"{place}.json",
        size=_size(part.path),
    )


def _with_slices_checked(
    stored: SavedModel, shards: list[_Shard], name: str, job: PredictOptions, log: RunLog
) -> list[_Shard]:
    """A partition by a feature, such as fuel=diesel, differs from the fitted table by design."""
    features = {header_key(column.origin) for column in stored.plan.required}
    slices = [s for s in shards if features.intersection(map(header_key, s.part.partition))]
    if len(slices) < max(len(shards), 2):
        return shards
    parts, check = [shard.part for shard in shards], RunLog(log)
    name = "the table" if Path(name).is_file() else name
    try:
        with open_parts(name, parts, job.reading, check, input_columns(stored.plan)) as whole:
            label_table(stored.model, whole, None, job, check)
    except QualityError:
        log.tables += check.tables
        raise
    if drift := check.tables[0].drift:  # the parts will count the rows
        log.tables.append(TableCounts(table=name, sizes=[0] * stored.model.k, drift=drift))
    return [replace(shard, checked=True) for shard in shards]


def _label_shard(stored: SavedModel, shard: _Shard, job: PredictOptions) -> _Outcome:
    if _size(shard.part.path) != shard.size:
        return _Outcome(shard, failure=_not_shared(shard.part.path))
    source, log = _hash(shard.part.path), RunLog(Silent())
    made_from = [source, stored.bundle.manifest["id"], stored.names, astuple(job)]
    fingerprint = digest(msgspec.json.encode(made_from))
    with suppress(OSError, msgspec.DecodeError):
        receipt = msgspec.json.decode(shard.receipt.read_bytes(), type=_Receipt)
        if receipt.made_from == fingerprint and receipt.outputs == [*map(_hash, shard.outputs)]:
            hashes = (source, *receipt.outputs)
            return _Outcome(shard, [receipt.tally], receipt.warnings, hashes, skipped=True)
    try:
        counts = _label_part(stored.model, shard, job, log)
        receipt = _Receipt(fingerprint, [*map(_hash, shard.outputs)], counts, log.warnings)
        with no_wider_than(Access.of([shard.part.path])), replacing(shard.receipt) as draft:
            draft.write_bytes(msgspec.json.encode(receipt))
    except CarclustError as error:
        return _Outcome(shard, log.tables, log.warnings, failure=error)
    return _Outcome(shard, log.tables, log.warnings, (source, *receipt.outputs))


def _label_part(model: Model, shard: _Shard, job: PredictOptions, log: RunLog) -> TableCounts:
    job = replace(job, limits=Limits()) if shard.checked else job
    name, expected = str(shard.part.path), input_columns(model.plan)
    with ExitStack() as stack:
        table = stack.enter_context(open_parts(name, [shard.part], job.reading, log, expected))
        in_folders = table.from_folders if is_parquet(shard.outputs[0]) else []
        outputs = [stack.enter_context(open_output(o, job.writing.bom)) for o in shard.outputs]
        labels, *others = [_Without(in_folders, o) for o in outputs] if in_folders else outputs
        cleaned = others[0] if others else None
        return label_table(model, table, labels, job, log, shard.checked, cleaned=cleaned).counts


@dataclass(frozen=True)
class _Without:
    """Readers of Hive folders refuse a column that is in both the folders and the files."""

    columns: list[str]
    output: Output

    def write(self, batch: pa.RecordBatch) -> None:
        names = batch.schema.names
        moved = (f"{name}_input" if f"{name}_input" in names else name for name in self.columns)
        self.output.write(batch.drop_columns([name for name in moved if name in names]))


def _verified(outcomes: Iterator[_Outcome]) -> Iterator[_Outcome]:
    """A path may lead elsewhere on a worker, so only what this process can see counts."""
    patience = SHARED_FOLDER_SECONDS
    for outcome in outcomes:
        shard = outcome.shard
        for path, seen in zip([shard.part.path, *shard.outputs], outcome.hashes, strict=False):
            if not _shows(path, seen, patience):
                outcome, patience = _Outcome(shard, failure=_not_shared(path)), 0
                break
        yield outcome


def _shows(path: Path, wanted: str, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (found := _hash(path) == wanted) and time.monotonic() < deadline:
        time.sleep(0.2)
        with suppress(OSError):  # listing a folder refreshes what NFS has cached of it
            next(path.parent.iterdir(), None)
    return found


def _not_shared(path: Path) -> InputError:
    return InputError(
        f"{path} is missing here, or is not the file that the worker saw. Check that workers see "
        "the same folders under the same paths, and that nothing else is changing the file."
    )


def _warn_of_leftovers(shards: list[_Shard], folder: Path, log: RunLog) -> None:
    """Spark and others name their parts anew at each export."""
    written = {shard.outputs[0] for shard in shards}
    if not all(map(is_parquet, written)):
        return
    if left := [part.place for part in parts_of(folder) if part.path.absolute() not in written]:
        log.warn(
            f"{folder} also holds {len(left):,} Parquet file{'s' * (len(left) > 1)} whose input is "
            f"not in this table, such as {left[0]}. Remove them before reading it as one table."
        )


def _size(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_size
    return None


def _hash(path: Path) -> str:
    """A file's SHA-256, or "" if it cannot be read, which labelling it will then explain."""
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
