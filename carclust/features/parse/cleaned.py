"""The parsed table that `--cleaned` writes."""

import pyarrow as pa

from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan
from carclust.tables.cells import as_text, flat


def cleaned_cells(
    plan: Plan, parsed: Parsed, cells: pa.RecordBatch | None = None
) -> pa.RecordBatch:
    """The plan's columns as parsed: plain numbers before scaling, and null where missing.

    Ignored columns come from `cells`, as typed. Without it only the name column is kept of them.
    """
    typed = dict(zip(cells.column_names, cells.columns, strict=True)) if cells else {}
    columns = {}
    for column in plan.columns:
        if column.parsed:
            values = flat(pa.array(parsed.values[column.name], from_pandas=True))
            columns[column.name] = values if column.role == "number" else as_text(values)
        elif column.name in typed:
            columns[column.name] = typed[column.name]
        elif column.role == "label" and parsed.label is not None:
            columns[column.name] = as_text(flat(pa.array(parsed.label)))
        elif column.name == plan.name_column and parsed.names is not None:
            columns[column.name] = as_text(flat(pa.array(parsed.names)))
    return pa.record_batch(columns)
