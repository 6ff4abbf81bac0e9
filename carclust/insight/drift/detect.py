"""Whether new rows still look like the rows that the model was fitted on.

A batch may be one row, one segment or the dearest twenty products, so every rule allows for its
size, and compares it with each group of training rows that it could have come from.
"""

import numpy as np
import pandas as pd

from carclust.arrays import Bools, Floats
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan
from carclust.insight.drift.finding import Drift, column_drift, worst_of_each
from carclust.insight.drift.peers import mean_places, one_sided, possible_groups, share_new_level
from carclust.insight.drift.reference import Reference, checked_columns, magnitudes
from carclust.insight.drift.rules import ColumnCheck
from carclust.insight.drift.sample import RowSample
from carclust.insight.drift.swaps import swapped_columns
from carclust.insight.drift.wild import GROSS_SHARE, WildCounts
from carclust.insight.stats import medians

_SAMPLE_ROWS = 2000
_FEW_ROWS = 100  # a smaller batch may be one delivery of one kind of product
_GONE = 0.75  # of a column's cells
_MANY_UNKNOWN, _ALL_UNKNOWN = 0.5, 0.9  # shares of rows whose text has no word that was fitted
_FEWEST_UNKNOWN = 10


class DriftMeter:
    """Counts the wild cells of all rows, keeps an even sample, and checks both at the end."""

    def __init__(self, plan: Plan, reference: Reference) -> None:
        self._reference, self._screen = reference, reference.screen(plan)
        self._columns = [c for c in checked_columns(plan) if c.name in reference.columns]
        self._usual = [reference.columns[column.name] for column in self._columns]
        self._sample = RowSample(self._columns, _SAMPLE_ROWS)
        self._wild = WildCounts(plan)
        texts = [column for column in plan.features if column.role == "text"]
        self._texts = texts if plan.text_leads or texts == plan.features else []
        self._unknown = dict.fromkeys((column.name for column in self._texts), 0)

    def add(self, parsed: Parsed, wild: dict[str, Bools]) -> None:
        """Take note of some more rows as they were read, and of their wild cells."""
        self._sample.add(parsed)
        self._wild.add(parsed.values, wild)
        for name in self._unknown.keys() & parsed.unseen.keys():
            self._unknown[name] += int(parsed.unseen[name].sum())

    def findings(self) -> list[Drift]:
        """At most one finding a column, the gross ones first."""
        if not self._sample.rows:
            return [Drift(column=None, gross=False, message="The table has a header and no rows.")]
        values, unreadable = self._sample.cells()
        frame, model = self._sample.frame(values), self._screen.magnitudes
        found = [
            *swapped_columns(self._columns, model, frame, self._strange(frame), GROSS_SHARE),
            *self._changed(values, unreadable, self._screen.novel(frame)),
            *self._wild.findings(),
            *self._reworded(),
        ]
        return worst_of_each(found)

    def _reworded(self) -> list[Drift]:
        """Text that leads, and that the model cannot read: another language, or codes."""
        rows = self._sample.rows
        return [
            column_drift(
                column,
                count >= _ALL_UNKNOWN * rows and not self._few,
                f"has no word that the model knows in {count / rows:.0%} of rows",
            )
            for column, count in zip(self._texts, self._unknown.values(), strict=True)
            if count >= max(_MANY_UNKNOWN * rows, _FEWEST_UNKNOWN)
        ]

    @property
    def _few(self) -> bool:
        return self._sample.rows < min(_FEW_ROWS, self._reference.sizes[0] / 2)

    def _strange(self, frame: pd.DataFrame) -> Bools:
        """[screened columns, rows]: the cells that are wild, or outside all that was fitted."""
        names, wild = [c.name for c in self._screen.limits.columns], self._screen.wild(frame)
        sizes = magnitudes(frame[names].to_numpy(float)).T
        strange = np.zeros(sizes.shape, bool)
        for i, name in enumerate(names):
            usual = self._reference.columns[name]
            strange[i] = (sizes[i] < usual.lows[0]) | (sizes[i] > usual.highs[0])
            strange[i] |= wild.get(name, False)
        return strange

    def _changed(self, values: Floats, unreadable: Bools, novel: Bools) -> list[Drift]:
        blank, places = np.isnan(values), mean_places(self._columns, self._usual, values)
        peers = possible_groups(self._reference, self._usual, places, blank)
        sizes, excused = medians(magnitudes(values)), self._excused(values, places)
        new_kind = any(
            share_new_level(column, usual, cells)
            for column, usual, cells in zip(self._columns, self._usual, values.T, strict=True)
        )
        found = [
            ColumnCheck(
                column,
                self._usual[i],
                peers,
                values[~blank[:, i], i],
                rows=len(values),
                unreadable=int(unreadable[:, i].sum()),
                place=places[i],
                size=sizes[i],
                unseen=self._sample.unseen(column),
                fitted_rows=self._reference.sizes[0],
                novel=novel[~blank[:, i]],
                excused=bool(excused[i]),
                new_kind=new_kind,
            ).worst()
            for i, column in enumerate(self._columns)
        ]
        # The tags or parts of one input column change together, and one line tells of them all.
        by_cell: dict[str, Drift] = {}
        for column, drift in zip(self._columns, found, strict=True):
            cell = column.origin if column.part else column.name
            if drift and (cell not in by_cell or drift.gross > by_cell[cell].gross):
                by_cell[cell] = drift
        return list(by_cell.values())

    def _excused(self, values: Floats, places: Floats) -> Bools:
        """The columns that these rows may well lack, as electric cars lack an engine's size.

        The rows are few, or another column sets them apart; and most of their columns are whole.
        """
        numeric = np.array([column.role == "number" for column in self._columns])
        usually_there = [(u.blank[0] or 0) < 0.5 and u.zeros <= u.nonzero for u in self._usual]
        gone = ((np.isnan(values) | ((values == 0) & numeric)).mean(axis=0) > _GONE) & usually_there
        if gone.sum() > max(len(gone) / 3, 1) or gone.all():
            return np.zeros(len(gone), bool)
        apart = one_sided(self._columns, self._usual, places, values) & ~gone
        return np.asarray(self._few | (apart.sum() > apart))
