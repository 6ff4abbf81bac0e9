"""What a report is about."""

from dataclasses import dataclass

from carclust.arrays import Floats, Ints
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight.breakdown.grouping import Grouping
from carclust.insight.evaluation import Evaluation
from carclust.insight.wording import display_name, shorten
from carclust.methods.evidence import KEvidence
from carclust.nn.architecture import History


@dataclass(frozen=True)
class ReportData:
    """An evaluation, the sample of rows behind it, and the record of the model's fit."""

    title: str
    evaluation: Evaluation
    plan: Plan
    parsed: Parsed
    x: Floats  # the features of the placed rows
    labels: Ints  # -1 for an unplaced row
    evidence: KEvidence | None  # None when k was given
    history: History
    by: Grouping | None = None  # of the sample's rows

    def title_of(self, name: str) -> str:
        """A column in plain words, even one that the model does not know."""
        column = next((column for column in self.plan.columns if column.name == name), None)
        return shorten(display_name(column) if column else name, 40)

    def columns(self, names: list[str]) -> list[Column]:
        by_name = {column.name: column for column in self.plan.columns}
        return [by_name[name] for name in names]
