"""The report as a spreadsheet, with real numbers."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from carclust.features.plan import Column, Plan
from carclust.files import replacing
from carclust.insight.breakdown.table import Breakdown, Presence
from carclust.insight.evaluation import Evaluation
from carclust.insight.wording import is_year, price_column, shorten, unit_in
from carclust.tables.write.xlsx import MAX_COLUMNS, XlsxOutput

Sheet = list[tuple[str, str, list[Any]]]  # each column's title, number format and cells

_TEXT, _COUNT, _SHARE, _CHANGE = "General", "#,##0", "0.0%", "+0.0%;-0.0%;0.0%"
_DATE = "yyyy-mm-dd"
_DAYS_BEFORE_1970 = 25_569  # a spreadsheet counts days from 1900
_LONGEST = 1000


def write_workbook(evaluation: Evaluation, plan: Plan, path: Path) -> None:
    """Write sheets for the segments, their typical values, the columns and any breakdown."""
    columns = [column for column in plan.columns if column.name in evaluation.explained]
    sheets = {"Segments": _segments(evaluation, plan), "Profile": _profile(evaluation, columns)}
    if evaluation.by:
        sheets["By"] = _breakdown(evaluation, evaluation.by)
    sheets["Columns"] = _columns(evaluation, columns)
    with replacing(path) as draft:
        workbook = xlsxwriter.Workbook(draft, {"in_memory": True})
        for name, sheet in sheets.items():
            _write(workbook, name, sheet, path)
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


def _write(workbook: Any, name: str, columns: Sheet, path: Path) -> None:
    sheet = workbook.add_worksheet(name)
    sheet.set_row(0, None, workbook.add_format({"bold": True}))
    styles = {form: workbook.add_format({"num_format": form}) for _, form, _ in columns}
    for at, (title, form, cells) in enumerate(columns):
        widest = max(len(cell) if isinstance(cell, str) else 9 for cell in [title, *cells])
        sheet.set_column(at, at, min(widest + 3, 64), styles[form])
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(columns[0][2]), len(columns) - 1)
    arrays = [
        pa.array([shorten(cell, _LONGEST) if isinstance(cell, str) else cell for cell in cells])
        for _, _, cells in columns
    ]
    titles = [shorten(title, _LONGEST) for title, _, _ in columns]
    XlsxOutput(workbook, sheet, path).write(pa.RecordBatch.from_arrays(arrays, titles))


def _names(evaluation: Evaluation) -> Sheet:
    segments = evaluation.segments
    return [
        ("cluster", _TEXT, [segment.cluster for segment in segments]),
        ("segment", _TEXT, [segment.name for segment in segments]),
    ]


def _segments(evaluation: Evaluation, plan: Plan) -> Sheet:
    segments, sheet = evaluation.segments, _names(evaluation)
    forms = {"size": _COUNT, "share": _SHARE, "volume": _COUNT, "volume_share": _SHARE}
    for field, form in (forms | {"revenue": _COUNT, "revenue_share": _SHARE}).items():
        if (cells := [getattr(segment, field) for segment in segments])[0] is not None:
            sheet.append((field, form, cells))
    if (price := price_column(plan)) and price.name in evaluation.explained:
        sheet.append(("median_price", *_typical(evaluation, price)))
    if evaluation.stability:
        sheet.append(("stability", _SHARE, evaluation.stability.segments))
    traits = ["; ".join(trait.phrase for trait in segment.traits) for segment in segments]
    examples = ["; ".join(segment.examples or segment.typical_rows) for segment in segments]
    return [*sheet, ("examples", _TEXT, examples), ("traits", _TEXT, traits)]


def _profile(evaluation: Evaluation, columns: list[Column]) -> Sheet:
    typical = [(c.name, *_typical(evaluation, c)) for c in columns[: MAX_COLUMNS - 2]]
    return [*_names(evaluation), *typical]


def _typical(evaluation: Evaluation, column: Column) -> tuple[str, list[Any]]:
    """A column's typical values, and the format that suits them."""
    cells: list[Any] = [segment.typical[column.name] for segment in evaluation.segments]
    if column.date:
        return _DATE, [None if day is None else day // 1 + _DAYS_BEFORE_1970 for day in cells]
    if column.role != "number" or any(cell and is_year(column, cell) for cell in cells):
        return _TEXT, cells
    return _amounts(cells), cells


def _amounts(cells: list[float | None]) -> str:
    sizes = [abs(cell) for cell in cells if cell]
    return _COUNT if sizes and np.median(sizes) >= 1000 else _TEXT


def _columns(evaluation: Evaluation, columns: list[Column]) -> Sheet:
    ranked = sorted(columns, key=lambda column: -evaluation.explained[column.name])
    return [
        ("column", _TEXT, [column.name for column in ranked]),
        ("role", _TEXT, [column.role for column in ranked]),
        ("unit", _TEXT, [unit_in(column) for column in ranked]),
        ("explained", _SHARE, [evaluation.explained[column.name] for column in ranked]),
        ("filled", _SHARE, [evaluation.filled[column.name] for column in ranked]),
    ]


def _breakdown(evaluation: Evaluation, by: Breakdown) -> Sheet:
    """One row for each value in each segment, which is what a pivot table wants."""
    cells: list[Presence] = [cell for value in by.values for cell in value.segments]
    sheet: Sheet = [(by.column, _TEXT, [v.value for v in by.values for _ in v.segments])]
    sheet += [(title, form, own * len(by.values)) for title, form, own in _names(evaluation)]
    forms = {
        **{"count": _COUNT, "share": _SHARE, "mix": _SHARE},
        **{"median_price": _amounts([cell.median_price for cell in cells])},
        **{"volume": _COUNT, "volume_share": _SHARE, "change": _CHANGE, "count_change": _TEXT},
        **{"price_change": _CHANGE, "volume_change": _CHANGE},
    }
    for field, form in forms.items():
        own = [getattr(cell, field) for cell in cells]
        if any(cell is not None for cell in own):
            sheet.append((field, form, own))
    marks = ["gap" if cell.gap else "strong" if cell.strong else "" for cell in cells]
    return [*sheet, ("mark", _TEXT, marks)]
