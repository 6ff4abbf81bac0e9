"""Counting what happens to a table's rows, and holding the counts to the user's limits."""

import msgspec
import numpy as np

from carclust.arrays import Bools
from carclust.errors import QualityError
from carclust.insight.drift.detect import DriftMeter
from carclust.insight.drift.finding import Drift
from carclust.insight.drift.reference import checked_columns
from carclust.observer import Observer
from carclust.pipeline.labelling.batches import Labelled, RowSource
from carclust.pipeline.model import Model
from carclust.settings import Limits

_DRIFTS_SHOWN = 5
_MANY_FAR, _FEWEST_FAR = 0.05, 5  # a share of the placed rows, and a count


class TableCounts(msgspec.Struct, kw_only=True):
    """What became of one table's rows."""

    table: str
    rows: int = 0
    sizes: list[int] = []
    unplaced: int = 0
    unreadable: int = 0  # rows with an unreadable cell
    bad: int = 0  # rows that are either
    far: int = 0
    drift: list[Drift] = []
    warnings: list[str] = []


class QualityMonitor:
    """Watches a table's batches go by."""

    def __init__(self, model: Model, source: RowSource, fitted: bool) -> None:
        self._model, self._source = model, source
        self._meter = DriftMeter(model.plan, model.reference) if not fitted else None
        self._checked = {column.name for column in checked_columns(model.plan)}
        self._sizes = np.zeros(model.k, np.int64)
        self._counts = TableCounts(table=source.table.name)

    def see(self, result: Labelled) -> Bools:
        """Count a batch, and return its rows that are far from every segment."""
        rows, counts, model = result.rows, self._counts, self._model
        unreadable = np.zeros(len(rows.x), bool)
        for name in rows.parsed.unreadable.keys() & self._checked:
            unreadable |= rows.parsed.unreadable[name]
        far = model.reach.is_far(model.plan, rows.parsed.values, rows.x) & rows.placed
        self._sizes += np.bincount(result.labels[rows.placed], minlength=model.k)
        counts.rows += len(rows.x)
        counts.unplaced += int((~rows.placed).sum())
        counts.unreadable += int(unreadable.sum())
        counts.bad += int((unreadable | ~rows.placed).sum())
        counts.far += int(far.sum())
        if self._meter:
            self._meter.add(rows.as_read, rows.wild)
        return far

    def counts(self) -> TableCounts:
        """The counts, drift and warnings of all the batches."""
        counts = self._counts
        counts.sizes = self._sizes.tolist()
        counts.drift = self._meter.findings() if self._meter else []
        if not self._meter:
            return counts  # the fit has already warned of this table's cells
        counts.warnings = self._source.warnings()
        if counts.unplaced:
            counts.warnings.append(
                f"{counts.unplaced:,} of {counts.rows:,} rows have next to no data, and no cluster."
            )
        counts.warnings += filter(None, [far_warning(counts)])
        return counts


def far_warning(counts: TableCounts) -> str:
    """What to say if many rows are far from every segment, or ""."""
    if counts.far < max(_FEWEST_FAR, _MANY_FAR * (counts.rows - counts.unplaced)):
        return ""
    return (
        f"{counts.far:,} of {counts.rows:,} rows are far from every segment. They may be a new "
        "kind of product, which `update` can give a segment of its own."
    )


def enforce(counts: TableCounts, limits: Limits, observer: Observer) -> None:
    """Raise QualityError if the table fails a limit. Otherwise warn of whatever it holds."""
    failing = [d for d in counts.drift if limits.fail_on_drift or d.gross]
    if failing and not limits.allow_drift:
        fix = "drop --fail-on-drift" if not failing[0].gross else "pass --allow-drift"
        verdict = "has drifted from the fitted table" if failing[0].column else "was refused"
        raise QualityError(
            f"{counts.table} {verdict}. {' '.join(_messages(failing))} "
            f"Nothing was replaced. Fix the file, or {fix} if the change is real."
        )
    for message in (*counts.warnings, *_messages(counts.drift)):
        observer.warn(message)
    if counts.bad > limits.max_bad_share * counts.rows + 1e-9:
        raise QualityError(
            f"{counts.bad:,} of {counts.rows:,} rows of {counts.table} "
            f"({counts.bad / counts.rows:.1%}) are unplaced or have unreadable cells, over "
            f"--max-bad {limits.max_bad}. Nothing was replaced. Fix the file, or raise the limit."
        )


def _messages(drifts: list[Drift]) -> list[str]:
    messages = [drift.message for drift in drifts[:_DRIFTS_SHOWN]]
    if more := len(drifts[_DRIFTS_SHOWN:]):
        messages.append(f"{more:,} more column{'s' * (more > 1)} drifted; --summary lists them.")
    return messages
