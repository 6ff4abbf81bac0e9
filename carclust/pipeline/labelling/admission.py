"""The checks that a table must pass before a model may learn from it."""

from collections import Counter
from dataclasses import dataclass, replace

from carclust.arrays import Ints
from carclust.insight.drift.reference import as_matrix, checked_columns
from carclust.insight.drift.sample import RowSample
from carclust.insight.drift.screen import Screen
from carclust.insight.drift.succession import Rows, changed_units, succession_findings
from carclust.insight.stats import affordable_rows
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.describe import fill_unplaced
from carclust.pipeline.labelling.batches import Labelled
from carclust.pipeline.labelling.checks import TableCounts, enforce, far_warning
from carclust.pipeline.labelling.table import PredictOptions, label_table
from carclust.pipeline.model import Model
from carclust.pipeline.summary import RunLog
from carclust.settings import Limits
from carclust.tables.table import Table

_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Admitted:
    """A table that may be learnt from, and what the old model makes of it."""

    labels: Ints  # positions in the model's `ids`; -1 for an unplaced row
    counts: TableCounts
    screen: Screen  # blanks the cells that must not be learnt

    def screened(self, data: TrainingData) -> TrainingData:
        """A sample of the table, without the cells that must not be learnt."""
        return replace(data, sample=self.screen.learnable(data.sample))


def admit(
    model: Model, fitted: TrainingData, table: Table, job: PredictOptions, log: RunLog
) -> Admitted:
    """Label the table, and raise QualityError unless it can take the place of `fitted`."""
    columns = checked_columns(model.plan)
    sample = RowSample(columns, min(_SAMPLE_ROWS, affordable_rows(len(columns))))
    wild: Counter[str] = Counter()

    def keep(result: Labelled) -> None:
        wild.update({name: int(cells.sum()) for name, cells in result.rows.wild.items()})
        sample.add(result.rows.as_read, result.labels)

    unlimited = replace(job, limits=Limits(allow_drift=True))
    found = label_table(model, table, None, unlimited, _WithoutWarnings(log), each=keep)
    labels = fill_unplaced(model.assigner(job.compute)(fitted.x).labels, fitted.placed, -1)
    old = Rows(as_matrix(columns, fitted.sample.values), labels, fitted.rows)
    new = Rows(sample.cells()[0], sample.labels(), sample.rows)
    counts = found.counts
    counts.drift = succession_findings(columns, old, new, model.k, counts.drift)
    counts.warnings = [line for line in counts.warnings if line != far_warning(counts)]
    log.tables.append(counts)
    enforce(counts, job.limits, log)
    # The user may have let gross drift pass. A whole column can change its unit, but a part of
    # one cannot, and is never learnt.
    mostly_wild = {name for name, count in wild.items() if 2 * count > counts.rows}
    rescaled = {str(drift.column) for drift in changed_units(columns, old, new, model.k)}
    accepted = frozenset(mostly_wild | rescaled if job.limits.allow_drift else ())
    screen = replace(model.reference.screen(model.plan), accepted=accepted)
    return Admitted(found.labels, counts, screen)


class _WithoutWarnings(RunLog):
    """Passes on progress alone: the warnings wait until every check has been made."""

    def warn(self, message: str) -> None:
        pass
