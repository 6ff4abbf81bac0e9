"""The record of one command, for `--summary`: counts, warnings, drift and timings."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from carclust.errors import CarclustError
from carclust.files import replacing
from carclust.observer import Observer
from carclust.pipeline.labelling.checks import TableCounts
from carclust.tables.formats import refuse_other_format

_COUNTS = ("rows", "unplaced", "unreadable", "bad", "far")


class RunLog(Observer):
    """Passes everything on to another observer, and keeps what a summary needs."""

    def __init__(self, observer: Observer | None = None) -> None:
        self._observer = observer or Observer()
        self.tables: list[TableCounts] = []
        self.warnings: list[str] = []
        self.seconds: dict[str, float] = {}
        self.facts: dict[str, Any] = {}  # further keys of the summary

    def progress(self, task: str, done: int, total: int | None) -> None:
        self._observer.progress(task, done, total)

    def note(self, message: str) -> None:
        self._observer.note(message)

    def warn(self, message: str) -> None:
        """Warn once, even if the table is read twice."""
        if message not in self.warnings:
            self.warnings.append(message)
            self._observer.warn(message)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        """Record how long the block takes."""
        began = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] = round(time.perf_counter() - began, 3)


@contextmanager
def run_log(command: str, path: str | Path | None, observer: Observer | None) -> Iterator[RunLog]:
    """Keep a log, and write its summary to `path`, also when the command is refused."""
    log = RunLog(observer)
    if path is None:
        yield log
        return
    refuse_other_format(path, (".json",))
    head = {"command": command, "started": datetime.now(UTC).isoformat(timespec="seconds")}
    failure = None
    with replacing(Path(path)) as draft:
        try:
            with log.timing("total"):
                yield log
        except CarclustError as error:
            failure = error
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(head | _summary(log, failure))))
    if failure:
        raise failure


def _summary(log: RunLog, failure: CarclustError | None) -> dict[str, Any]:
    return {
        "exit_code": failure.exit_code if failure else 0,
        "error": str(failure) if failure else None,
        **{count: sum(getattr(table, count) for table in log.tables) for count in _COUNTS},
        "sizes": [sum(sizes) for sizes in zip(*(t.sizes for t in log.tables), strict=True)],
        **log.facts,
        "warnings": log.warnings,
        "drift": [drift for table in log.tables for drift in table.drift],
        "timings": log.seconds,
        "tables": log.tables,
    }
