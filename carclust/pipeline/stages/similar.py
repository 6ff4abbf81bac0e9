"""The `similar` stage: each chosen product's nearest rivals, one row a pair.

The table is read three times: to find the products, to search it, and to fetch the pairs' rows.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np
import pandas as pd
import pyarrow as pa

from carclust.arrays import Ints
from carclust.errors import InputError, UsageError
from carclust.features.parse.cells import pluralise
from carclust.insight.rivals import Pairs, Products, RivalSearch, main_differences
from carclust.observer import Observer
from carclust.pipeline.fields import Field
from carclust.pipeline.labelling.batches import RowSource
from carclust.pipeline.labelling.table import refuse_clobbering
from carclust.pipeline.model import Model, input_columns
from carclust.pipeline.options import ParsedOptions
from carclust.pipeline.stages.rival_query import RivalQuery
from carclust.pipeline.storage import SavedModel
from carclust.pipeline.summary import RunLog
from carclust.settings import Compute, Reading
from carclust.tables.headers import distinct_names, header_key
from carclust.tables.read.source import Source, open_table
from carclust.tables.table import Table
from carclust.tables.write.output import open_output

MAX_RIVALS = 1000
MAX_PAIRS = 1_000_000
MAX_COMPARISONS = 100_000_000_000  # of up to 100 features each; fewer of more
_PAIR_CELLS = 2_000_000  # features compared in one batch of output
_OWN_TITLES = ("row", "cluster", "segment", "rank", "distance", "differences")

Words = str | Sequence[str]


@overload
def similar(table: Source, output: None = None, **options: Any) -> pd.DataFrame: ...
@overload
def similar(table: Source, output: str | Path, **options: Any) -> None: ...
def similar(
    table: Source,
    output: str | Path | None = None,
    *,
    model: str | Path = "saves",
    where: Words = (),
    different: Words = (),
    n: int = 3,
    bom: bool = False,
    observer: Observer | None = None,
    **options: Any,
) -> pd.DataFrame | None:
    """List the `n` nearest rows to each row that matches `where` ("COL=VALUE").

    A rival differs in every column of `different`. Without `output`, return the pairs; with it,
    write them there ("-" is standard output).
    """
    given, log = ParsedOptions(options, Reading, Compute), RunLog(observer)
    conditions = [_condition(text) for text in _listed(where)]
    if not 1 <= n <= MAX_RIVALS:
        raise UsageError(f"-n is {n}; give a number from 1 to {MAX_RIVALS:,}.")
    refuse_clobbering(model, [table], output)
    stored = SavedModel.published(model)
    with open_table(table, given.reading, log, input_columns(stored.plan)) as opened:
        source = RowSource(stored.plan, stored.encoder, opened, given.reading)
        query = RivalQuery(stored.data, opened, conditions, _listed(different))
        pairs = _search(source, query, n, given.compute, log)
        batches = _described(stored.model, source, query, pairs, given.compute)
        if output is None:
            frame: pd.DataFrame = pa.Table.from_batches(batches).to_pandas()
            return frame
        with open_output(Path(output), bom) as writer:
            for batch in batches:
                writer.write(batch)
    return None


def _search(source: RowSource, query: RivalQuery, n: int, compute: Compute, log: Observer) -> Pairs:
    products, rows = _chosen_products(source, query, n, compute, log)
    search, done = RivalSearch(products, n), 0
    for batch in source.encoded(compute.threads):
        search.offer(query.products(batch, done).take(np.flatnonzero(batch.placed)))
        done += len(batch.x)
        log.progress("Searching", done, rows)
    pairs = search.pairs()
    if short := len(products.rows) - int((pairs.ranks == n).sum()):
        log.warn(f"For {pluralise(short, 'row')}, fewer than {n} other products qualify as rivals.")
    return pairs


def _chosen_products(
    source: RowSource, query: RivalQuery, n: int, compute: Compute, log: Observer
) -> tuple[Products, int]:
    """The rows that want rivals, and how many rows the table has."""
    parts, rows, found, unplaced, name = [], 0, 0, 0, source.table.name
    for batch in source.encoded(compute.threads):
        chosen = query.chosen(batch)
        if (kept := np.flatnonzero(chosen & batch.placed)).size:
            parts.append(query.products(batch, rows).take(kept))
        rows, found = rows + len(chosen), found + len(kept)
        unplaced += int(chosen.sum()) - len(kept)
        _refuse_too_many(name, found, rows, n, batch.x.shape[1])
        log.progress("Reading", rows, None)
    log.progress("Reading", rows, rows)
    if not parts:
        cause = (
            "that has enough data to be compared"
            if unplaced or not rows
            else "that meets every --where"
        )
        raise InputError(" ".join(query.unmatched()) or f"{name} has no row {cause}.")
    for message in (*source.reader.warnings(), *query.unmatched()):
        log.warn(message)
    if unplaced:
        log.warn(f"Left out {pluralise(unplaced, 'row')} with next to no data.")
    return Products.joined(parts), rows


def _refuse_too_many(name: str, products: int, rows: int, n: int, features: int) -> None:
    most = MAX_COMPARISONS * 100 // max(features, 100)
    if products * rows > most:
        raise InputError(
            f"Comparing {products:,} or more rows of {name} with {rows:,} or more is over the "
            f"limit of {most:,} comparisons. Choose fewer rows with --where."
        )
    if products * min(n, rows) > MAX_PAIRS:
        raise InputError(
            f"{n} rivals for {products:,} or more rows of {name} is over the limit of "
            f"{MAX_PAIRS:,} pairs. Choose fewer rows with --where, or lower -n."
        )


def _described(
    model: Model, source: RowSource, query: RivalQuery, pairs: Pairs, compute: Compute
) -> Iterator[pa.RecordBatch]:
    """The output: both identities and segments, the distance and the main differences."""
    rows = np.union1d(pairs.products, pairs.rivals)
    cells = _fetch(source.table, rows)
    parsed = source.reader.parse(cells)
    x = model.encoder.transform(parsed.values)
    labels = model.assigner(compute)(x).labels
    side = [
        pa.array(rows + 1),
        *(field.as_typed(cells, parsed) for field in query.shown),
        pa.array(model.ids).take(labels),
        pa.array(model.names).take(labels),
    ]
    obvious = {field.name for field in query.different}
    telling = {c.name: c for c in model.plan.features if c.name not in obvious}
    step = max(1, _PAIR_CELLS // max(x.shape[1], len(telling)))
    for part in (slice(start, start + step) for start in range(0, len(pairs.ranks) or 1, step)):
        ours, theirs = (np.searchsorted(rows, r[part]) for r in (pairs.products, pairs.rivals))
        differences = main_differences(
            telling, model.encoder.layout, parsed.values, x, ours, theirs
        )
        columns = [
            *(values.take(ours) for values in side),
            pa.array(pairs.ranks[part]),
            *(values.take(theirs) for values in side),
            pa.array(pairs.distances[part].round(4)),
            pa.array(differences, pa.string()),
        ]
        yield pa.record_batch(columns, _titles(query.shown))


def _titles(shown: list[Field]) -> list[str]:
    names = [f"{f.name}_input" if header_key(f.name) in _OWN_TITLES else f.name for f in shown]
    side = ["row", *names, "cluster", "segment"]
    return distinct_names([*side, "rank", *(f"rival_{t}" for t in side), "distance", "differences"])


def _fetch(table: Table, rows: Ints) -> pa.Table:
    """The cells of some rows, whose numbers are in order."""
    parts, first = [], 0
    for batch in table.batches():
        start, stop = np.searchsorted(rows, [first, first + batch.cells.num_rows])
        parts.append(batch.cells.take(rows[start:stop] - first))
        first += batch.cells.num_rows
    return pa.Table.from_batches(parts).combine_chunks()


def _condition(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise UsageError(f"--where is {text!r}; write it as COL=VALUE.")
    return name, value


def _listed(words: Words) -> list[str]:
    return [words] if isinstance(words, str) else list(words)
