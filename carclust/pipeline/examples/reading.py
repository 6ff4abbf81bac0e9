"""Reading examples: from a file of their own, or from a partly filled column of the table.

Examples are parsed rows whose `label` is the user's name for their segment.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.arrays import Ints
from carclust.errors import InputError, suggest
from carclust.features.parse.cells import level_key, pluralise, quoted
from carclust.features.parse.headers import Headers
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import Parsed, placeable, stacked
from carclust.features.plan import Column, Plan
from carclust.observer import Observer
from carclust.pipeline.fitting.order import canonical_order
from carclust.pipeline.model import input_columns
from carclust.settings import Reading
from carclust.tables.cells import as_text, flat
from carclust.tables.headers import header_key
from carclust.tables.read.source import Source, open_table
from carclust.tables.table import Table

ROW, ANSWER, SUGGESTED = "row", "segment", "suggested"  # the columns that `ask` adds
MAX_EXAMPLES = 100_000


@dataclass(frozen=True)
class Answers:
    """The answered rows of a table, as typed."""

    table: str
    cells: pa.Table  # without the answers, under the names of the fitted table's columns
    names: "pd.Series[str]"
    lines: Ints  # counting the header as line 1
    reading: Reading

    def parsed(self, plan: Plan, observer: Observer) -> Parsed:
        """The rows as the plan reads them, without those that have next to no data."""
        self._refuse_contradictions(plan)
        reader = RowReader(plan, self.cells.column_names, self.table, self.reading)
        parsed = replace(reader.parse(self.cells), label=self.names)
        usable = placeable(plan, parsed.values)
        if not usable.all():
            lines = ", ".join(map(str, self.lines[~usable][:5]))
            observer.warn(
                f"{self.table}: skipping {pluralise(int((~usable).sum()), 'example')} with next to "
                f"no data (line {lines})."
            )
        return parsed.take(np.flatnonzero(usable))

    def _refuse_contradictions(self, plan: Plan) -> None:
        headers = Headers(self.cells.column_names)
        own = (headers.find_input(name) for name in input_columns(plan) if name != plan.label)
        texts = {name: as_text(flat(self.cells[name])) for name in own if name}
        products = pd.Series(
            zip(*(cells.to_pylist() for cells in texts.values()), strict=True), dtype=object
        )
        product = pd.factorize(products)[0]
        first = np.unique(product, return_index=True)[1][product]
        names = self.names.to_numpy()
        for row in np.flatnonzero(names != names[first])[:1] if texts else ():
            raise InputError(
                f"{self.table} gives the same product two segments: {quoted(names[first[row]])} on "
                f"line {self.lines[first[row]]}, and {quoted(names[row])} on line "
                f"{self.lines[row]}. Keep one of them."
            )


def read_answers(
    source: Source | None, columns: list[str], reading: Reading, log: Observer
) -> Answers | None:
    """The filled rows of an examples file for a table with these columns."""
    if source is None:
        return None
    with open_examples(source, columns, reading, log) as table:
        answer = answer_column(table)
        answers = _answered(table, answer, Reading(decimal=reading.decimal))
    if not len(answers.names):
        raise InputError(f"{table.name} has no answers. Type a segment's name in its {answer!r}.")
    return replace(answers, cells=as_input(answers.cells, columns))


def open_examples(
    source: Source, columns: list[str], reading: Reading, log: Observer
) -> AbstractContextManager[Table]:
    """Open an examples file, which need not be saved the way that the table is."""
    return open_table(source, Reading(decimal=reading.decimal), log, [ANSWER, *columns])


def answer_column(table: Table) -> str:
    """The table's spelling of `segment`."""
    if answer := Headers(table.columns).find(ANSWER):
        return answer
    raise InputError(
        f"{table.name} has no column {ANSWER!r} for your answers.{suggest(ANSWER, table.columns)} "
        "`carclust ask` writes a file that has one."
    )


def as_input(cells: pa.Table, columns: list[str]) -> pa.Table:
    """Undo `ask`'s renaming of the table's own `row`, `segment` or `suggested`."""
    own, names = set(map(header_key, columns)), cells.column_names
    for clash in own & {ROW, ANSWER, SUGGESTED}:
        keys = list(map(header_key, names))
        if (moved := f"{clash}input") in keys and moved not in own:
            renamed = {clash: f"{clash} of ask", moved: clash}
            names = [renamed.get(key, name) for key, name in zip(keys, names, strict=True)]
    return cells.rename_columns(names)


def known_answers(table: Table, plan: Plan, reading: Reading) -> Answers | None:
    """The rows that are filled in the plan's `--known` column, if the table has it."""
    column = Headers(table.columns).find_input(plan.known) if plan.known else None
    return _answered(table, column, reading) if column else None


def joined(plan: Plan, parts: list[Parsed], observer: Observer) -> Parsed:
    """The examples as one, each product once and each name in one spelling. Later parts win."""
    parts = parts[::-1]
    labels = pd.concat([part.label for part in parts if part.label is not None], ignore_index=True)
    names = [part.names for part in parts if part.names is not None]
    whole = Parsed(
        stacked(plan, [part.values for part in parts]),
        names=pd.concat(names, ignore_index=True) if len(names) == len(parts) else None,
        label=labels.groupby(labels.map(level_key)).transform("last").astype("str"),
    )
    assert whole.label is not None
    products = whole.values.groupby([c.name for c in plan.required], dropna=False, observed=True)
    product = products.ngroup().to_numpy()
    kept = np.unique(product, return_index=True)[1]
    answers, newest = whole.label.to_numpy(), len(parts[0].values)
    if lost := int((answers != answers[kept[product]])[:newest].sum()):
        observer.warn(
            f"{pluralise(lost, 'example')} cannot be told from an earlier one with another answer "
            "by any column that the model uses, and will get that answer."
        )
    unique = whole.take(kept)
    return unique.take(canonical_order(plan, unique))


def _answered(table: Table, column: str, reading: Reading) -> Answers:
    alone = Plan(columns=(Column(name=column, role="label", reason="answers"),))
    reader = RowReader(alone, [column], table.name, reading)
    parts, lines, seen = [], [np.empty(0, int)], 0
    for batch in table.batches():
        names = reader.parse(batch.cells.select([column])).label
        assert names is not None
        rows = np.flatnonzero(names.notna())
        parts.append(pa.Table.from_batches([batch.cells.take(rows)]))
        lines.append(seen + rows + 2)
        seen += len(names)
        if sum(map(len, lines)) > MAX_EXAMPLES:
            raise InputError(
                f"{table.name} has over {MAX_EXAMPLES:,} answers in {column!r}. A few hundred for "
                "each segment are plenty."
            )
    nothing = pa.table({name: pa.array([], pa.string()) for name in table.columns})
    cells = pa.concat_tables(parts or [nothing], promote_options="permissive")
    names = reader.parse(cells.select([column])).label
    assert names is not None
    return Answers(table.name, cells.drop_columns(column), names, np.concatenate(lines), reading)
