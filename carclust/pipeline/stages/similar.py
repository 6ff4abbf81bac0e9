"""The `similar` stage: each chosen product's nearest rivals, one row a pair.

The table is read to find the products, and again to fetch the pairs' rows. If it is large and few
of its rows are chosen, it is not held in memory but read once more, and searched block by block.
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
from carclust.insight.rivals.differences import Differences, price_gaps
from carclust.insight.rivals.products import Pairs, Products
from carclust.insight.rivals.search import RivalSearch
from carclust.observer import Observer
from carclust.pipeline.conditions import require_sign
from carclust.pipeline.fields import Field, Fields
from carclust.pipeline.labelling.batches import RowSource
from carclust.pipeline.labelling.table import refuse_clobbering
from carclust.pipeline.labelling.threads import prefetch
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
MAX_PAIRS = 30_000_000
MAX_FEATURE_CELLS = 600_000_000  # of the chosen rows, which are held in memory
BLOCK_CELLS = 8_000_000  # features of the candidates that are searched together, at the least
_BLOCK_TO_CHOSEN = 2  # a block may also be this many times as large as the chosen rows
_PAIR_CELLS = 1_000_000  # features compared in one batch of output
_OWN_TITLES = ("row", "cluster", "segment", "rank", "distance", "differences", "pricegap")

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
    ignore_price: bool = False,
    keep: Words = (),
    exact: bool = False,
    n: int = 3,
    bom: bool = False,
    observer: Observer | None = None,
    **options: Any,
) -> pd.DataFrame | None:
    """List the `n` nearest rows to each row that meets `where` ("brand=acme", "price>100").

    A rival differs in every column of `different`. Without `output`, return the pairs; with it,
    write them there ("-" is standard output).
    """
    given, log = ParsedOptions(options, Reading, Compute), RunLog(observer)
    for text in _listed(where):
        require_sign(text)
    if not 1 <= n <= MAX_RIVALS:
        raise UsageError(f"-n is {n}; give a number from 1 to {MAX_RIVALS:,}.")
    refuse_clobbering(model, [table], output)
    stored = SavedModel.published(model)
    with open_table(table, given.reading, log, input_columns(stored.plan)) as opened:
        source = RowSource.of(stored.model, opened, given.reading)
        fields = Fields(stored.plan, opened, given.reading)
        query = RivalQuery(
            stored.data, fields, _listed(where), _listed(different), _listed(keep), ignore_price
        )
        pairs = _search(source, query, n, exact, given.compute, log)
        batches = _described(stored.model, source, query, pairs, given.compute)
        if output is None:
            frame: pd.DataFrame = pa.Table.from_batches(batches).to_pandas()
            return frame
        with open_output(Path(output), bom) as writer:
            for batch in prefetch(batches, given.compute.threads):
                writer.write(batch)
    return None


def _search(
    source: RowSource, query: RivalQuery, n: int, exact: bool, compute: Compute, log: Observer
) -> Pairs:
    products, candidates = _read(source, query, n, compute, log)
    search = RivalSearch(products, n, compute.threads, log, exact)
    for block in [candidates] if candidates else _blocks(source, query, products.x.size, compute):
        search.offer(block)
    pairs = Pairs.of(products.rows, search.matches)
    if short := len(products) - int((pairs.ranks == n).sum()):
        log.warn(f"For {pluralise(short, 'row')}, fewer than {n} other products qualify as rivals.")
    return pairs


def _read(
    source: RowSource, query: RivalQuery, n: int, compute: Compute, log: Observer
) -> tuple[Products, Products | None]:
    """The rows that want rivals, and all the candidates if they make a single block."""
    parts: list[Products] = []
    held: list[Products] | None = []
    rows, found, unplaced, name = 0, 0, 0, source.table.name
    for batch in source.encoded(compute.threads):
        chosen, width = query.chosen(batch), batch.x.shape[1]
        if held is not None or chosen.any():
            placed = query.products(batch, rows).only(batch.placed)
            parts.append(placed.only(chosen[batch.placed]))
            found += len(parts[-1])
        rows, unplaced = rows + len(chosen), unplaced + int((chosen & ~batch.placed).sum())
        fits = rows * width <= _block_cells(found * width)
        held = [*held, placed] if held is not None and fits else None
        _refuse_too_many(name, found, rows, n, width)
        log.progress("Reading", rows, None)
    log.progress("Reading", rows, rows)
    if not found:
        cause = (
            "that has enough data to be compared"
            if unplaced or not rows
            else "that meets every --where"
        )
        raise InputError(" ".join(query.unmatched()) or f"{name} has no row {cause}.")
    for message in (*source.warnings(), *query.unmatched()):
        log.warn(message)
    if unplaced:
        log.warn(f"Left out {pluralise(unplaced, 'row')} with next to no data.")
    products = Products.joined(parts)
    if held is None:
        return products, None
    return products, products if sum(map(len, held)) == found else Products.joined(held)


def _blocks(
    source: RowSource, query: RivalQuery, chosen_cells: int, compute: Compute
) -> Iterator[Products]:
    parts, rows = [], 0
    for batch in source.encoded(compute.threads):
        parts.append(query.products(batch, rows).only(batch.placed))
        rows += len(batch.x)
        if sum(part.x.size for part in parts) >= _block_cells(chosen_cells):
            block, parts = Products.joined(parts), []
            yield block
    if parts:
        yield Products.joined(parts)


def _block_cells(chosen_cells: int) -> int:
    return max(BLOCK_CELLS, _BLOCK_TO_CHOSEN * chosen_cells)


def _refuse_too_many(name: str, products: int, rows: int, n: int, features: int) -> None:
    if products * features > MAX_FEATURE_CELLS:
        raise InputError(
            f"With this model's {features:,} features, at most {MAX_FEATURE_CELLS // features:,} "
            f"rows of {name} can get rivals at once. Choose fewer rows with --where."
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
    rows = np.flatnonzero(np.bincount(np.concatenate([pairs.products, pairs.rivals])))
    ours, theirs = np.searchsorted(rows, pairs.products), np.searchsorted(rows, pairs.rivals)
    cells = _fetch(source.table, rows)
    as_read = source.reader.parse(cells)
    values = (source.screen.apply(as_read) if source.screen else as_read).values
    x = np.empty((len(rows), len(model.encoder.layout.sources)), np.float32)
    labels, assign = np.empty(len(rows), int), model.assigner(compute)
    step = max(1, _PAIR_CELLS // max(x.shape[1], len(query.telling)))
    for part in _slices(len(rows), step):
        some = values[part].reset_index(drop=True)
        features = model.encoder.transform(some)
        labels[part], x[part] = assign(features).labels, query.compared(some, features)
    side = [
        pa.array(rows + 1),
        *(field.as_typed(cells, as_read) for field in query.shown),
        pa.array(model.ids).take(labels),
        pa.array(model.names).take(labels),
    ]
    gaps = []
    if query.price:
        prices = query.price.of(cells, as_read)
        gap = price_gaps(pairs, prices[ours], prices[theirs]).round(4) + 0.0
        gaps.append(pa.array(gap, from_pandas=True))
    titles = _titles(query.shown) + ["price_gap"] * len(gaps)
    differences = Differences(query.telling, model.encoder.layout, values, x)
    for part in _slices(len(ours), step) or [slice(0, 0)]:
        columns = [
            *(column.take(ours[part]) for column in side),
            pa.array(pairs.ranks[part]),
            *(column.take(theirs[part]) for column in side),
            pa.array(pairs.distances[part].round(4)),
            differences.of(ours[part], theirs[part]),
            *(column[part] for column in gaps),
        ]
        yield pa.record_batch(columns, titles)


def _slices(length: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, length, step)]


def _titles(shown: list[Field]) -> list[str]:
    names = [f"{f.name}_input" if header_key(f.name) in _OWN_TITLES else f.name for f in shown]
    side = ["row", *names, "cluster", "segment"]
    return distinct_names([*side, "rank", *(f"rival_{t}" for t in side), "distance", "differences"])


def _fetch(table: Table, rows: Ints) -> pa.Table:
    """The cells of some rows, whose numbers are in order."""
    parts, first = [], 0
    for batch in table.batches():
        count = batch.cells.num_rows
        start, stop = np.searchsorted(rows, [first, first + count])
        whole = stop - start == count
        parts.append(batch.cells if whole else batch.cells.take(rows[start:stop] - first))
        first += count
    return pa.Table.from_batches(parts).combine_chunks()


def _listed(words: Words) -> list[str]:
    return [words] if isinstance(words, str) else list(words)
