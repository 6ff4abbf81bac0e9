"""Lines among the rows of a file that are not rows: blanks, repeated headers and footers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Ints

_FOOTER_ROWS = 12
_TOTAL = re.compile(
    r"((grand|sub) ?)?totals?|sum|average|mean|summe|gesamt|totaal|totale|合计|总计", re.IGNORECASE
)
_REMARK = re.compile(
    r"#\s|```|[-=_]{3}|[*©\x1a]|\(?\d[\d,]* (rows?|records?)\b|(数据)?来源|备?注[:：]"
    r"|[^\W\d][\w ]*:\s|(generated|exported|printed|copyright|end of|page \d)\b",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"\W*\d[\d\W]*")


def blank_rows(cells: pa.RecordBatch) -> Ints:
    """The rows with nothing in them."""
    return _rows_equal_to(cells, [""] * cells.num_columns)


def header_rows(cells: pa.RecordBatch, header: list[str] | None) -> Ints:
    """The rows that repeat the header, as they do where files were joined end to end."""
    if header is None or len(header) < 2 or any(name.strip().isdecimal() for name in header):
        return np.empty(0, np.int64)
    return _rows_equal_to(cells, [name.strip() for name in header])


def footer_rows(cells: pa.RecordBatch) -> Ints:
    """The last rows, where they are totals or remarks and not products with few cells filled."""
    start = max(cells.num_rows - _FOOTER_ROWS, 0)
    tail = zip(*(column.to_pylist() for column in cells.slice(start).columns), strict=True)
    footer: list[int] = []
    set_apart = False
    for index, row in enumerate(tail, start):
        texts = [cell.strip() for cell in row if cell.strip()]
        if not texts:
            set_apart = True
        elif cells.num_columns > 2 and _is_footer(texts, len(row), set_apart or bool(footer)):
            footer.append(index)
        else:
            footer, set_apart = [], False
    return np.array(footer, np.int64)


def _is_footer(texts: list[str], width: int, set_apart: bool) -> bool:
    if _TOTAL.fullmatch(texts[0].rstrip(":： ")):
        return len(texts) < width and all(map(_AMOUNT.fullmatch, texts[1:]))
    if _REMARK.match(texts[0]):
        return len(texts) == 1 or 4 * len(texts) <= width
    return set_apart and len(texts) == 1 and not _AMOUNT.fullmatch(texts[0])


def _rows_equal_to(cells: pa.RecordBatch, wanted: list[str]) -> Ints:
    """Narrow the rows down column by column: the first one usually rules them all out."""
    rows = np.arange(cells.num_rows)
    for position, value in enumerate(wanted):
        column = cells.column(position)
        column = column if len(rows) == len(column) else column.take(rows)
        equal = pc.equal(pc.utf8_trim(column, " \t\r\n\xa0\u3000\ufeff"), value)
        rows = rows[equal.to_numpy(zero_copy_only=False)]
        if not len(rows):
            break
    return rows
