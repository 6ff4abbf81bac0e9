"""From answers as typed to a fit's examples: parsed rows whose `label` names their segment."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pandas as pd

from carclust.arrays import Bools, Ints
from carclust.errors import InputError, UsageError, suggest
from carclust.features.parse.cells import fold, level_key, pluralise, quoted
from carclust.features.parse.headers import Headers
from carclust.features.parse.reader import RowReader
from carclust.features.parse.rows import Parsed, placeable, stacked
from carclust.features.plan import Plan
from carclust.methods.examples.spreading import evenly
from carclust.observer import Observer
from carclust.pipeline.examples.pins import find_rows
from carclust.pipeline.examples.reading import ANSWER, Answers, known_answers
from carclust.pipeline.examples.restoring import restored
from carclust.pipeline.fitting.data import TrainingData
from carclust.pipeline.fitting.order import canonical_order
from carclust.settings import Reading
from carclust.tables.cells import as_text, flat
from carclust.tables.headers import header_key
from carclust.tables.table import Table

SAMPLE_SHARE = 0.2  # the most of a long table's sample that gives way to examples


@dataclass(frozen=True)
class _Sources:
    """Where each of some examples was typed."""

    files: list[Answers]
    file: Ints
    answer: Ints

    def place(self, example: int) -> str:
        answers = self.files[self.file[example]]
        return f"{answers.place(self.answer[example])} of {answers.table}"


def with_known(data: TrainingData, column: str | None, table: Table | None) -> TrainingData:
    """The data whose plan takes answers from this column, now and in every later update."""
    if column is None:
        return data
    if table is None:
        raise UsageError("--known names a column of the table. Give TABLE as well.")
    if not (name := Headers(table.columns).find_input(column)):
        raise InputError(f"{table.name} has no column {column!r}.{suggest(column, table.columns)}")
    used = [c.origin for c in data.plan.columns if c.parsed or c.role == "label"]
    if Headers(used).find(column):
        raise UsageError(
            f"The model was fitted with {column!r} as data, so it cannot hold answers. Give "
            "--known to `run` or `preprocess`, or put the answers in a new column."
        )
    return replace(data, plan=msgspec.structs.replace(data.plan, known=name))


def with_examples(
    data: TrainingData,
    answers: Answers | None,
    table: Table | None,
    reading: Reading,
    observer: Observer,
) -> TrainingData:
    """The data with these examples, and those of the table's `--known` column, beside its own.

    A new answer for a product replaces a stored one.
    """
    known = known_answers(table, data.plan, reading) if table else None
    files = [given for given in (answers, known) if given and len(given.names)]
    if not files:
        if known and data.examples is None:
            raise InputError(
                f"{known.table} has no answers in {data.plan.known!r}. Type a segment's name "
                "beside a few rows of each kind."
            )
        return _in_sample(data)
    parts = [_parsed(data, given, given is known, table, reading, observer) for given in files]
    sizes = [len(part.values) for part in parts]
    sources = _Sources(
        files, np.repeat(range(len(files)), sizes), np.concatenate(list(map(np.arange, sizes)))
    )
    whole = _joined(data.plan, [*parts, data.examples] if data.examples else parts)
    usable = _usable(data.plan, whole, sources, observer)
    _refuse_contradictions(data.plan, whole, usable, sources)
    kept = _distinct(data, whole, usable, sources, observer)
    kept = kept[canonical_order(data.plan, whole.take(kept))]
    access = data.provenance.access & files[0].access
    return _in_sample(
        replace(
            data,
            examples=whole.take(kept),
            example_place=lambda i: sources.place(kept[i]) if kept[i] < sum(sizes) else None,
            provenance=replace(data.provenance, access=access),
        )
    )


def _parsed(
    data: TrainingData,
    answers: Answers,
    is_known: bool,
    table: Table | None,
    reading: Reading,
    observer: Observer,
) -> Parsed:
    plan, columns = data.plan, answers.cells.column_names
    own = next((c.origin for c in plan.required if header_key(c.origin) == ANSWER), None)
    if own and not Headers(columns).find(own):
        raise InputError(
            f"The table has a column {own!r} of its own, which {answers.table} must hold as "
            f"'{own}_input', beside your answers. If it holds the answers, use --known {own}."
        )
    reader = RowReader(plan, columns, answers.table, answers.reading)
    parsed = replace(reader.parse(answers.cells), label=answers.names)
    if is_known:
        return parsed
    values = restored(plan, parsed.values, answers.cells, data.sample.values, table, reading)
    if reader.warnings():  # those about the table's own rows have been given
        strangers = find_rows(data.encoder.transform(values), data.x) < 0
        reader = RowReader(plan, columns, answers.table, answers.reading)
        reader.parse(answers.cells.filter(strangers))
        for warning in reader.warnings():
            observer.warn(f"In {answers.table}, {warning}")
    return replace(parsed, values=values)


def _joined(plan: Plan, parts: list[Parsed]) -> Parsed:
    """The examples as one, with each name in the spelling of the last part that has it."""
    labels = pd.concat([part.label for part in parts if part.label is not None], ignore_index=True)
    return Parsed(
        stacked(plan, [part.values for part in parts]),
        names=_together([part.names for part in parts], parts, ""),
        label=labels.groupby(labels.map(level_key)).transform("last").astype("str"),
    )


def _together(
    cells: list["pd.Series[str] | None"], parts: list[Parsed], blank: str | None
) -> "pd.Series[str] | None":
    if all(column is None for column in cells):
        return None
    filled = (
        pd.Series(blank, part.values.index, dtype="str") if column is None else column
        for column, part in zip(cells, parts, strict=True)
    )
    return pd.concat(filled, ignore_index=True)


def _usable(plan: Plan, whole: Parsed, sources: _Sources, observer: Observer) -> Bools:
    usable = placeable(plan, whole.values)
    if not usable.any():
        raise InputError(f"No example in {sources.files[0].table} has enough data to be placed.")
    if len(skipped := np.flatnonzero(~usable[: len(sources.file)])):
        observer.warn(
            f"Skipping {pluralise(len(skipped), 'example')} with next to no data, such as "
            f"{sources.place(skipped[0])}."
        )
    return usable


def _refuse_contradictions(plan: Plan, whole: Parsed, usable: Bools, sources: _Sources) -> None:
    """Two new examples are one product if every column that both have reads the same."""
    assert whole.label is not None
    products, names = whole.values[: len(sources.file)].copy(), whole.label.to_numpy()
    headers = [Headers(answers.cells.column_names) for answers in sources.files]
    for column in (c for c in plan.columns if not c.source and c.role != "label"):
        found = [each.find_input(column.name) for each in headers]
        if not all(found):
            products[column.name] = 0
        elif not column.parsed and column.name != plan.known:
            cells = (flat(a.cells[name]) for a, name in zip(sources.files, found, strict=True))
            products[column.name] = [fold(t) for c in cells for t in as_text(c).to_pylist()]
    first = _first_alike(products)
    for row in np.flatnonzero((names[: len(first)] != names[first]) & usable[: len(first)])[:1]:
        raise InputError(
            f"The same product has two segments: {quoted(names[first[row]])} on "
            f"{sources.place(first[row])}, and {quoted(names[row])} on {sources.place(row)}. Keep "
            "one of them."
        )


def _distinct(
    data: TrainingData, whole: Parsed, usable: Bools, sources: _Sources, observer: Observer
) -> Ints:
    """Each product's first example, less those that look like an earlier one of another answer."""
    assert whole.label is not None
    names, x = whole.label.to_numpy(), data.encoder.transform(whole.values)
    twins = np.where((found := find_rows(x, x)) < 0, np.arange(len(x)), found)
    agrees = names == names[twins]
    if len(lost := np.flatnonzero((usable & ~agrees)[: len(sources.file)])):
        observer.warn(
            f"No column that the model uses tells {sources.place(lost[0])} from "
            f"{sources.place(twins[lost[0]])}, so both get {quoted(names[twins[lost[0]]])}."
            + f" The same goes for {len(lost) - 1:,} more."
            * (len(lost) > 1)
        )
    first = _first_alike(whole.values[[column.name for column in data.plan.required]])
    return np.flatnonzero(usable & agrees & (first == np.arange(len(first))))


def _first_alike(values: pd.DataFrame) -> Ints:
    group = values.groupby(list(values), dropna=False, observed=True).ngroup().to_numpy()
    first: Ints = np.unique(group, return_index=True)[1][group]
    return first


def _in_sample(data: TrainingData) -> TrainingData:
    """Put the examples in a long table's sample, which could miss a small segment altogether."""
    examples, sample = data.examples, data.sample
    if examples is None or examples.label is None or data.rows == len(sample.values):
        return data
    x, own = data.encoder.transform(sample.values), data.encoder.transform(examples.values)
    absent, others = np.flatnonzero(find_rows(own, x) < 0), np.flatnonzero(find_rows(x, own) < 0)
    limit = min(int(SAMPLE_SHARE * len(x)), len(others))
    added = examples.take(absent[evenly(pd.factorize(examples.label)[0][absent], limit)])
    count = len(added.values)
    gone = np.random.default_rng(0).choice(others, count, replace=False)
    kept = sample.take(np.delete(np.arange(len(x)), gone))
    unreadable, missing, unseen = (
        {name: np.pad(cells, (0, count)) for name, cells in marks.items()}
        for marks in (kept.unreadable, kept.missing, kept.unseen)
    )
    parts = [kept, added]
    whole = Parsed(
        stacked(data.plan, [kept.values, added.values]),
        unreadable,
        _together([kept.names, added.names], parts, ""),
        _together([kept.label, None], parts, None),
        missing,
        unseen,
    )
    return replace(data, sample=whole.take(canonical_order(data.plan, whole)))
