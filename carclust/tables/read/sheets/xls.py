"""Surveying the sheets of an xls file."""

import io
from pathlib import Path

from carclust.tables.read.sheets.format_codes import from_code
from carclust.tables.read.sheets.survey import Survey


def survey_xls(path: Path, titles: list[str]) -> dict[str, Survey]:
    """A survey of each named sheet, unless no format in the file has a meaning."""
    import xlrd

    options = {"formatting_info": True, "on_demand": True, "ragged_rows": True}
    try:
        book = xlrd.open_workbook(path, io.StringIO(), ignore_workbook_corruption=True, **options)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(error) from error
    with book:
        codes = {key: code.format_str or "" for key, code in book.format_map.items()}
        styles = [from_code(codes.get(style.format_key, "")) for style in book.xf_list]
        surveys = {title: Survey() for title in titles if any(styles)}
        for title, survey in surveys.items():
            for row, cells in enumerate(book.sheet_by_name(title).get_rows()):
                for column, cell in enumerate(cells):
                    if cell.value != "":
                        is_number = cell.ctype == xlrd.XL_CELL_NUMBER
                        survey.add(row, column, styles[cell.xf_index] if is_number else None)
    return surveys
