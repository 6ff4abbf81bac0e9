"""Dates as one number: days since 1970-01-01, with the time of day as a fraction."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Floats
from carclust.features.parse.cells import distinct, fold, may_be_missing
from carclust.features.parse.numbers.values import Numbers
from carclust.tables.cells import as_text

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene", "february feb februar février févr febrero",
    "march mar märz mär mrz mars marzo", "april apr avril avr abril abr", "may mai mayo",
    "june jun juni juin junio", "july jul juli juillet juil julio", "august aug août agosto ago",
    "september sep sept septembre septiembre", "october oct oktober okt octobre octubre",
    "november nov novembre noviembre", "december dec dezember dez décembre déc diciembre dic",
)  # fmt: skip
_MONTHS = {name: index for index, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(?:st|nd|rd|th|er)\b| de\b"
)
_YEAR, _PART, _NAME, _GAP = r"(?P<year>[12]\d{3})", r"\d\d?", r"(?P<name>[^\W\d]+)", r"[ ,./-]{0,2}"
_ANY_YEAR = r"(?P<year>[12]\d{3}|\d\d)"
# With no gap, Q110 is more likely a model than the first quarter of 2010.
_QUARTER_GAP = r"(?:[ ,./'’-]{1,3}(?:of |fy ?)?|(?=\d{4})|(?<=q))"
_QUARTERS = {sign: index % 4 + 1 for index, sign in enumerate("1234一二三四")}
_NO_DAY = ("0000-00-00", "0001-01-01", "9999-12-31")  # what databases write for "never"
_FORMS = [
    re.compile(form)
    for form in (
        rf"{_YEAR}(?P<gap>[-/.])(?P<month>{_PART})(?P=gap)(?P<day>{_PART})",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?:t0+z?)?",
        rf"{_YEAR}年 ?(?P<month>{_PART})月(?: ?(?P<day>{_PART})日)?",
        rf"{_YEAR}[-/](?P<month>\d\d)",
        rf"(?P<month>{_PART})/{_YEAR}",
        rf"(?P<one>{_PART})(?P<gap>[-/.])(?P<two>{_PART})(?P=gap){_ANY_YEAR}",
        rf"(?P<day>{_PART}){_GAP}{_NAME}{_GAP}{_ANY_YEAR}",
        rf"{_NAME}{_GAP}(?P<day>{_PART})[ ,/-]{{1,2}}{_ANY_YEAR}",
        rf"{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}-{_ANY_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}(?:{_GAP}(?P<day>{_PART}))?",
        rf"(?:fy ?|')?{_ANY_YEAR}{_GAP}q(?P<quarter>[1-4])",
        rf"(?:q|qtr\.? ?|quarter )(?P<quarter>[1-4]){_QUARTER_GAP}{_ANY_YEAR}",
        rf"(?P<quarter>[1-4])(?:q|\.? ?(?:qtr|quarter|quartal)){_QUARTER_GAP}{_ANY_YEAR}",
        rf"t(?P<quarter>[1-4])[ /-]{_YEAR}",
        rf"{_YEAR}年 ?第?(?P<quarter>[1-4一二三四])季度?",
        rf"{_YEAR}[ -]?h(?P<half>[12])",
        rf"h(?P<half>[12])(?:[ /-](?=\d{{4}})| ?['’]){_ANY_YEAR}",
    )
]
_DAY_AND_TIME = (
    r"(?is)^(?P<day>.*?)(?:(?:T|,? +)(?P<clock>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)?"
    r"(?P<zone> ?[ap]m| ?[+-]\d\d(?::?\d\d)?)? ?(?:Z|UTC|GMT)?\s*)?$"
)
_EPOCH = date(1970, 1, 1).toordinal()
_FIRST_DAY, _LAST_DAY = (date(year, 1, 1).toordinal() - _EPOCH for year in (1000, 3000))
_SERIAL_OF_EPOCH = 25569


def read_dates(cells: pa.Array, day_first: bool | None, serials: bool = False) -> Numbers:
    """Read dates of any type, and with `serials` a spreadsheet's day numbers too.

    With no `day_first`, a cell such as 01/02/2024 is unreadable.
    """
    if (iso := _iso_days(cells)) is not None:
        return Numbers(iso, np.zeros(len(iso), bool))
    codes, spellings = distinct(cells)
    days, clocks, zones = pc.extract_regex(spellings, _DAY_AND_TIME).flatten()
    day_codes, day_texts = distinct(days)
    time_codes, times = distinct(pc.binary_join_element_wise(clocks, zones, "|"))
    texts = day_texts.to_pylist()
    values = np.array([_day(text, day_first, serials) for text in texts], np.float64)[day_codes]
    values += np.array([_time(text) for text in times.to_pylist()], np.float64)[time_codes]
    missing = np.array([may_be_missing(text) or text in _NO_DAY for text in texts], bool)[day_codes]
    return Numbers(values[codes], (np.isnan(values) & ~missing)[codes])


def day_order(cells: pa.Array) -> tuple[bool | None, str]:
    """Whether the day comes first, if the cells show it; and a cell that could be either."""
    if _iso_days(cells) is not None:
        return None, ""
    days = pc.extract_regex(as_text(cells).unique(), _DAY_AND_TIME).field("day")
    texts = days.unique().to_pylist()
    first: Floats = np.array([_day(text, True) for text in texts], np.float64)
    second: Floats = np.array([_day(text, False) for text in texts], np.float64)
    lead = int(np.isnan(second).sum() - np.isnan(first).sum())
    doubtful = np.flatnonzero(np.abs(first - second) > 0)
    example = texts[doubtful[0]] if len(doubtful) else ""
    if not lead and example.count(".") == 2:  # no country writes the month first with dots
        return True, example
    return (lead > 0 if lead else None), example


def _iso_days(cells: pa.Array) -> Floats | None:
    """The values if every cell is a timestamp, an ISO date or null, and otherwise None."""
    if not (cells.type == pa.string() or pa.types.is_timestamp(cells.type)):
        return None
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:16].cast(kind)  # failing on every cell of a long array is slow
            instants = cells.cast(kind).to_numpy(zero_copy_only=False)
            days, seconds = np.divmod(instants.view(np.int64) // 10**6, 86400)
            values = np.where(np.isnat(instants), np.nan, days + seconds / 86400)
            return None if ((values < _FIRST_DAY) | (values >= _LAST_DAY)).any() else values
    return None


@lru_cache(maxsize=65536)
def _day(cell: str, day_first: bool | None, serials: bool = False) -> float:
    text = _FILLER.sub("", fold(cell)) if len(cell) < 60 else ""
    if serials and re.fullmatch(r"[1-7][0-9]{4}(?:[.,][0-9]+)?", text):
        return float(text.replace(",", ".")) - _SERIAL_OF_EPOCH
    matches = filter(None, (form.fullmatch(text) for form in _FORMS))
    match = next((m for m in matches if m.groupdict().get("name", "may") in _MONTHS), None)
    if not match:
        return np.nan
    parts = match.groupdict()
    year, month, day = int(parts["year"]), int(parts.get("month", 0)), int(parts.get("day") or 1)
    if "name" in parts:
        month = _MONTHS[parts["name"]]
    elif "quarter" in parts:
        month = 3 * _QUARTERS.get(parts["quarter"], 0) - 2
    elif "half" in parts:
        month = 6 * int(parts["half"]) - 5
    elif "one" in parts:
        day, month = int(parts["one"]), int(parts["two"])
        if day_first is None and day != month and max(day, month) <= 12:
            return np.nan
        if day_first is False or (day_first is None and month > 12):
            day, month = month, day
    if year < 100:
        year += 2000 if year < 50 else 1900
    try:
        return float(date(year, month, day).toordinal() - _EPOCH)
    except ValueError:
        return np.nan


def _time(text: str) -> float:
    """The fraction of a day, in UTC where a zone is given, for `14:30:00|+0100` or `2:30|pm`."""
    clock, _, zone = text.lower().replace(" ", "").partition("|")
    hours, minutes, seconds = [*map(int, (clock or "0").split(":")), 0, 0][:3]
    if hours > 24 or minutes > 59 or seconds > 60:
        return np.nan
    if zone in ("am", "pm"):
        hours = hours % 12 + 12 * (zone == "pm")
    elif zone:
        offset = 60 * int(zone[1:3]) + int(zone[3:].lstrip(":") or 0)
        minutes -= offset if zone[0] == "+" else -offset
    return (3600 * hours + 60 * minutes + seconds) / 86400
