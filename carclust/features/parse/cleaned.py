"""The parsed table that `--cleaned` writes."""

import pyarrow as pa

from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan
from carclust.tables.cells import as_text, flat


def cleaned_cells(plan: Plan, parsed: Parsed, cells: pa.RecordBatch) -> pa.RecordBatch:
    """The plan's columns as parsed: plain numbers before scaling, and null where missing.

    Ignored columns come from `cells`, as typed.
    """
    typed = dict(zip(cells.column_names, cells.columns, strict=True))
    columns = {}
    for column in plan.columns:
        if column.parsed:
            values = flat(pa.array(parsed.values[column.name], from_pandas=True))
            columns[column.name] = values if column.role == "number" else as_text(values)
        elif column.name in typed:
            columns[column.name] = typed[column.name]
    return pa.record_batch(columns)
