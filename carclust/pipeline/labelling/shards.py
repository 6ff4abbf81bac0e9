"""Labelling many files into a folder, here or on a Dask cluster, skipping those already done."""

import glob
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path

import msgspec
import pandas as pd

from carclust.errors import CarclustError, InputError, UsageError
from carclust.files import replacing
from carclust.observer import Silent
from carclust.pipeline.labelling.checks import TableCounts
from carclust.pipeline.labelling.table import PredictOptions, label_source, refuse_clobbering
from carclust.pipeline.scheduler import on_workers
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import RunLog
from carclust.store.manifest import digest
from carclust.streams import STANDARD_STREAM
from carclust.tables.read.source import Source

_RECEIPTS = ".carclust-done"
_WRITTEN_AS_READ = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")


class _Receipt(msgspec.Struct):
    """Proof that an output came from this input, model and options."""

    made_from: str
    output: str
    tally: TableCounts
    warnings: list[str]


@dataclass(frozen=True)
class _Outcome:
    source: Path
    tallies: list[TableCounts]
    warnings: list[str]
    skipped: bool = False
    failure: CarclustError | None = None


def expand(tables: Source | Sequence[str | Path]) -> list[Source]:
    """The tables, with each pattern such as 'shards/*.csv' replaced by its files."""
    if isinstance(tables, pd.DataFrame):
        return [tables]
    found: list[str] = []
    for name in map(str, [tables] if isinstance(tables, str | Path) else tables):
        if not glob.has_magic(name) or Path(name).exists():
            found.append(name)
        elif matches := sorted(glob.glob(name, recursive=True)):  # noqa: PTH207
            found += matches
        else:
            raise InputError(f"No file matches {name}. Check the pattern and the folder.")
    if not found:
        raise UsageError("Give at least one table.")
    return list(dict.fromkeys(found))


def is_folder(output: str | Path) -> bool:
    """Whether `-o` names a folder."""
    return str(output).endswith(("/", "\\")) or Path(output).is_dir()


def label_shards(
    stored: SavedModel,
    sources: list[Source],
    folder: Path,
    job: PredictOptions,
    scheduler: str | None,
    log: RunLog,
) -> list[TableCounts]:
    """Label each file into `folder`. One that fails keeps its old output, and stops no other."""
    pairs = _pairs(sources, folder)
    outputs = [output for _, output in pairs]
    if job.cleaned:
        outputs += [output for _, output in _pairs(sources, Path(job.cleaned))]
        job = replace(job, cleaned=str(outputs[-1].parent))
    refuse_clobbering(stored.bundle.folder, sources, *outputs)
    label = partial(_label_shard, job=job)
    outcomes: Iterator[_Outcome] = (
        on_workers(scheduler, label, SavedModel(stored.bundle), pairs)
        if scheduler
        else (label(stored, pair) for pair in pairs)
    )
    counts, failures, skipped = [], [], 0
    for done, outcome in enumerate(outcomes, 1):
        log.progress("Labelling files", done, len(pairs))
        counts += outcome.tallies
        skipped += outcome.skipped
        failures += [outcome.failure] if outcome.failure else []
        for warning in outcome.warnings:
            log.warn(f"{outcome.source.name}: {warning}")
    counts.sort(key=lambda table: table.table)
    log.tables += counts
    log.facts["skipped"] = skipped
    if skipped:
        log.note(f"Skipped {skipped:,} of {len(pairs):,} files, already labelled by this model.")
    for failure in failures[1:]:
        log.warn(str(failure))
    if failures:
        raise type(failures[0])(f"{len(failures):,} of {len(pairs):,} files failed. {failures[0]}")
    return counts


def _pairs(sources: list[Source], folder: Path) -> list[tuple[Path, Path]]:
    """Each input with its output, as absolute paths, which mean the same on a worker."""
    pairs = []
    for source in sources:
        if isinstance(source, pd.DataFrame) or str(source) == STANDARD_STREAM:
            raise UsageError("Only files can be labelled into a folder. Give -o a file name.")
        name = Path(source).name
        if not name.lower().endswith(_WRITTEN_AS_READ):
            name = Path(name.removesuffix(".gz")).stem + ".csv"
        pairs.append((Path(source).absolute(), (folder / name).absolute()))
    return pairs


def _label_shard(stored: SavedModel, pair: tuple[Path, Path], job: PredictOptions) -> _Outcome:
    source, output = pair
    path, log = output.parent / _RECEIPTS / f"{output.name}.json", RunLog(Silent())
    outputs = [output]
    if job.cleaned:
        outputs.append(Path(job.cleaned, output.name))
        job = replace(job, cleaned=str(outputs[-1]))
    made_from = [_hash(source), stored.bundle.manifest["id"], stored.names, astuple(job)]
    fingerprint = digest(msgspec.json.encode(made_from))
    with suppress(OSError, msgspec.DecodeError):
        receipt = msgspec.json.decode(path.read_bytes(), type=_Receipt)
        if (receipt.made_from, receipt.output) == (fingerprint, "".join(map(_hash, outputs))):
            return _Outcome(source, [receipt.tally], receipt.warnings, skipped=True)
    try:
        counts = label_source(stored.model, source, output, job, log)
        receipt = _Receipt(fingerprint, "".join(map(_hash, outputs)), counts, log.warnings)
        with replacing(path) as draft:
            draft.write_bytes(msgspec.json.encode(receipt))
    except CarclustError as error:
        return _Outcome(source, log.tables, log.warnings, failure=error)
    return _Outcome(source, log.tables, log.warnings)


def _hash(path: Path) -> str:
    """A file's SHA-256, or "" if it cannot be read, which labelling it will then explain."""
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
