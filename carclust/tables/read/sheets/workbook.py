"""Choosing and loading a sheet of an xlsx, xls, xlsb or ods file."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from carclust.errors import InputError, suggest
from carclust.observer import Observer
from carclust.tables.read.sheets.ods import survey_ods
from carclust.tables.read.sheets.survey import Merge, Survey
from carclust.tables.read.sheets.xls import survey_xls
from carclust.tables.read.sheets.xlsx import survey_xlsx

_DAMAGE = (CalamineError, ExpatError, ParseError, zipfile.BadZipFile, zlib.error, EOFError)


@dataclass(frozen=True)
class Sheet:
    """The cells from the first filled row and column to the last. A blank one is ""."""

    rows: list[list[Any]]
    top: int
    left: int
    merges: list[Merge]
    survey: Survey


def load_sheet(path: Path, name: str, wanted: str | None, observer: Observer) -> Sheet | None:
    """The named sheet, or else the visible one with most cells. None if it has none."""
    try:
        return _load(path, name, wanted, observer)
    except InputError:
        raise
    except (*_DAMAGE, KeyError, ValueError) as error:  # a missing part, or a garbled number
        raise InputError(
            f"{name} is not a workbook that can be read ({error}). "
            "Save it again as xlsx or CSV, with no password."
        ) from error


def _load(path: Path, name: str, wanted: str | None, observer: Observer) -> Sheet | None:
    kind, surveys = _kind(path), {}
    if kind == "ods":
        with zipfile.ZipFile(path) as archive:
            surveys = _checked(survey_ods(archive, name), name)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        titles = _titles(workbook, name, wanted)
        if kind == "xlsx":
            with zipfile.ZipFile(path) as archive:
                surveys = _checked(survey_xlsx(archive, titles), name)
        elif kind == "xls":
            surveys = survey_xls(path, titles)
        largest, most, filled = None, 0, 0
        for title in titles:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=kind != "ods")
            size = surveys.get(title, Survey()).filled or sheet.height * sheet.width
            filled += sheet.height > 0
            if sheet.height and size > most:
                largest, most = sheet, size
    if largest is None or largest.start is None:
        return None
    if filled > 1:
        observer.warn(
            f"{name} has {filled} sheets; reading the largest, {largest.name!r}. "
            "Choose one with --sheet."
        )
    survey = surveys.get(largest.name, Survey())
    merges = survey.merges if kind == "ods" else largest.merged_cell_ranges
    return Sheet(largest.to_python(), *largest.start, merges, survey)


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return "xls"
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    return "ods" if "content.xml" in members else "xlsb" if "xl/workbook.bin" in members else "xlsx"


def _checked(surveys: dict[str, Survey], name: str) -> dict[str, Survey]:
    for title, survey in surveys.items():
        survey.check_size(f"The sheet {title!r} of {name}")
    return surveys


def _titles(workbook: CalamineWorkbook, name: str, wanted: str | None) -> list[str]:
    about = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in about if sheet.visible == SheetVisibleEnum.Visible]
    if titles := [sheet.name for sheet in about if sheet.name.casefold() == wanted.casefold()]:
        return titles
    known = workbook.sheet_names
    raise InputError(
        f"{name} has no sheet {wanted!r}.{suggest(wanted, known)} "
        f"Its sheets are {', '.join(map(repr, known))}."
    )
