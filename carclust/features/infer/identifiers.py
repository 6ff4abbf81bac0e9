"""Columns that say which product a row is, and nothing about what it is like."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Floats
from carclust.tables.cells import content

_ID_WORDS = r"id|uuid|guid|sku|ean|upc|gtin|isbn|asin|mpn|barcode"
_ID_HEADER = re.compile(
    rf"(?:.* )?(?:{_ID_WORDS})(?: ?\d+| code| no| number)?|id .*|vin|index|idx|level 0"
    r"|unnamed \d+.*|index level \d+"
    r"|(?:car|product|item|user|order|row|customer|listing|model)id"
    r"|(?:.* )?(?:serial|part|article|phone|telephone|mobile|fax|row) (?:no|nr|number)"
    r"|s no|sr no|sl no|.*(?:编号|序号|货号|[^\x00-\x7f]id)"
)
_NUMBERED_HEADER = re.compile(r"(?:.* )?(?:no|nr|num|number|ref|reference|key|serial|phone|tel)|")
_CODE_HEADER = re.compile(r"(?:.* )?(?:zip|(?:zip|post|pin|stock)?code|postal|plz)|.*(?:邮编|代码)")
_NAME_HEADER = re.compile(
    r".*(?:name|title|名称|车型|型号)|(?:.* )?(?:model|product|item|nom|modèle|modell|bezeichnung)"
)
_DATE_HEADER = re.compile(
    r"(?:.* )?(?:date|launched|released|created|updated|listed|added|modified|posted|published|seen"
    r"|timestamp|expiry)(?: at| on)?"
    r"|(?:date|fecha) .*|.*(?:datum|日期)"
)
_GROUP_HEADER = re.compile(r".*(?:brand|company|seller|host|owner|customer|user|file|first|last).*")
_ADDRESSES = {
    "web addresses": r"(?i)^\s*(?:https?://|www\.)\S+\s*$",
    "email addresses": r"^\s*[^@\s]+@[^@\s]+\.\pL+\s*$",
    "phone numbers": (
        r"^\s*(?:\+\d{1,3}[ .-][\d ().-]{7,}\d|\(\d{2,4}\) ?\d{3,4}[ .-]?\d{4}"
        r"|\d{3}[ .-]\d{3}[ .-]\d{4}|0\d{1,4}(?:[ -]\d{2,4}){1,3}[ -]\d{4}|0\d(?:[ .]\d\d){4})\s*$"
    ),
}
_SIGNS = dict(zip(_ADDRESSES, (b"./", b"@", b"0123456789"), strict=True))  # each needs one


def words_of(header: str) -> str:
    """`car_ID` and `carId` as `car id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def is_code(header: str) -> bool:
    """Whether the header says that its digits are a code, such as a postcode, and no quantity."""
    return _CODE_HEADER.fullmatch(words_of(header)) is not None


def is_date(header: str) -> bool:
    """Whether the header says that its numbers are days."""
    words = words_of(header)
    return _DATE_HEADER.fullmatch(words) is not None and not words.endswith("to date")


def is_identifier(header: str) -> bool:
    """Whether the header alone marks an identifier."""
    return _ID_HEADER.fullmatch(words_of(header)) is not None


def naming_strength(header: str) -> int:
    """2 for a header that promises the product's name, 1 for someone else's name, 0 for neither."""
    words = words_of(header)
    return 0 if not _NAME_HEADER.fullmatch(words) else 1 if _GROUP_HEADER.fullmatch(words) else 2


def numbering(header: str, ordered: Floats, rows: int, pandas_index: bool) -> str | None:
    """Why these sorted values are identifiers, if they are. Being distinct is not enough."""
    if ordered[0] < 0 or (ordered != np.floor(ordered)).any():
        return None
    if is_identifier(header):
        return "an identifier, by its name"
    steps = np.diff(ordered)
    if pandas_index and steps.all():
        return "an index with no name"
    if len(ordered) < 8 or np.count_nonzero(steps) < 0.9 * len(steps):
        return None
    gap = rows / len(ordered)  # between the row numbers of a sample
    if steps.all() and ordered[-1] <= 1.1 * rows and ordered[0] <= 1 + 20 * (gap - 1):
        return "a row number"
    if _NUMBERED_HEADER.fullmatch(words_of(header)):
        return "an identifier, by its name and its distinct values"
    if (
        ordered[0] >= 1e11
        and ordered[-1] < 10 * ordered[0]
        and not re.search("(?i)time|date", header)
    ):
        return "long codes of one length, such as barcodes"
    return None


def addresses(cells: pa.Array) -> str | None:
    """What kind of address most of these non-blank cells are, if any."""
    raw = content(cells)
    for kind, pattern in _ADDRESSES.items():
        if not any(sign in raw for sign in _SIGNS[kind]):
            continue
        if pc.match_substring_regex(cells, pattern).true_count > 0.8 * len(cells):
            return kind
    return None
