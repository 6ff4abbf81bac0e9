"""A sheet of a workbook as CSV text, so that its titles and header are found as any file's are."""

import csv
import datetime
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from carclust.errors import InputError, suggest
from carclust.observer import Observer
from carclust.settings import Reading

WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def export_sheet(path: Path, name: str, reading: Reading, target: Path, observer: Observer) -> None:
    """Write the named sheet, or else the visible one with most cells, to `target`."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose_sheet(workbook, name, reading.sheet, observer)
    except CalamineError as error:
        raise InputError(
            f"{name} is not a workbook that can be read ({error}). If it is a zip archive, unpack "
            "it; otherwise save it again as xlsx or CSV, with no password."
        ) from error
    with target.open("w", encoding="utf-8", newline="") as text:
        if sheet is not None:
            csv.writer(text).writerows(_rows(sheet, reading.decimal or "."))


def cell_text(value: object, decimal: str = ".") -> str:
    """A typed cell as a person would write it: 3 and not 3.0, and a date with no midnight."""
    if isinstance(value, float):
        whole = value.is_integer() and abs(value) < 1e16
        return str(int(value)) if whole else str(value).replace(".", decimal)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def _rows(sheet: Any, decimal: str) -> Iterator[list[str]]:
    """A cell merged down over several rows, such as their brand, belongs to each of them."""
    first_column = sheet.start[1]
    from_above = defaultdict(list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        if left == right and 0 <= left - first_column < sheet.width:
            for number in range(top + 1, min(bottom, sheet.end[0]) + 1):
                from_above[number].append(left - first_column)
    above = [""] * sheet.width
    for number, values in enumerate(sheet.iter_rows()):
        row = [cell_text(value, decimal) for value in values]
        for position in from_above.get(number, ()):
            row[position] = above[position]
        yield (above := row)


def _choose_sheet(workbook: Any, name: str, wanted: str | None, observer: Observer) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    about = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        names = [sheet.name for sheet in about if sheet.visible == SheetVisibleEnum.Visible]
    elif not (names := [s.name for s in about if s.name.casefold() == wanted.casefold()]):
        known = workbook.sheet_names
        raise InputError(
            f"{name} has no sheet {wanted!r}.{suggest(wanted, known)} "
            f"Its sheets are {', '.join(map(repr, known))}."
        )
    loaded = (workbook.get_sheet_by_name(title, load_merged_cells=True) for title in names)
    sheets = [sheet for sheet in loaded if sheet.height]
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width, default=None)
    if largest is not None and len(sheets) > 1:
        observer.warn(
            f"{name} has {len(sheets)} sheets; reading the largest, {largest.name!r}. "
            "Choose one with --sheet."
        )
    return largest
