"""Surveying the sheets of an xlsx file."""

import posixpath
from contextlib import suppress
from functools import lru_cache
from xml.etree import ElementTree
from zipfile import ZipFile

from carclust.tables.number_format import NumberFormat
from carclust.tables.read.sheets.format_codes import from_code
from carclust.tables.read.sheets.survey import FREE_CELLS, Survey, scan_xml

_BUILT_IN = {"9": "0%", "10": "0.00%"}  # the built-in currencies depend on the reader's locale
_ALWAYS_SCANNED_BYTES = 2_000_000


class _PlainError(Exception):
    """Ends the scan of a sheet that has no formats, and declares a size that is safe to load."""


def survey_xlsx(archive: ZipFile, titles: list[str]) -> dict[str, Survey]:
    """A survey of each named sheet. It is empty where there is nothing to learn."""
    members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    book = _targets(archive, members, "")["officeDocument"]
    targets = _targets(archive, members, book)
    styles = _styles(archive.read(targets["styles"])) if "styles" in targets else {}
    surveys = {}
    for sheet in ElementTree.fromstring(archive.read(book)).iterfind(".//{*}sheet"):
        if (title := sheet.get("name", "")) in titles:
            member = targets[next(v for key, v in sheet.items() if key.endswith("}id"))]
            is_large = archive.getinfo(member).file_size > _ALWAYS_SCANNED_BYTES
            scanner = _Scanner(styles, may_stop=is_large and not styles)
            with suppress(_PlainError), archive.open(member) as file:
                scan_xml(file, scanner.start)
            surveys[title] = scanner.survey
    return surveys


class _Scanner:
    """A row or cell that does not give its place follows the one before."""

    def __init__(self, styles: dict[str, NumberFormat], may_stop: bool) -> None:
        self.survey = Survey()
        self._styles, self._may_stop = styles, may_stop
        self._row = self._column = -1
        self._cell: dict[str, str] | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2] if ":" in tag else tag
        if tag == "c":
            self._cell = attributes
            if "r" in attributes:
                self._row, self._column = _place(attributes["r"])
            else:
                self._column += 1
        elif tag in ("v", "is") and self._cell is not None:
            is_number = self._cell.get("t", "n") == "n"
            shown = self._styles.get(self._cell.get("s", "0")) if is_number else None
            self.survey.add(self._row, self._column, shown)
            self._cell = None
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
        elif tag == "dimension" and self._may_stop and ":" in attributes.get("ref", ""):
            row, column = _place(attributes["ref"].partition(":")[2].replace("$", ""))
            if (row + 1) * (column + 1) <= FREE_CELLS:
                raise _PlainError


def _place(address: str) -> tuple[int, int]:
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]) - 1, _column(letters)


@lru_cache(maxsize=1 << 14)
def _column(letters: str) -> int:
    return sum(26**i * (ord(letter) - 64) for i, letter in enumerate(letters.upper()[::-1])) - 1


def _targets(archive: ZipFile, members: dict[str, str], member: str) -> dict[str, str]:
    """The members that `member` refers to, by their id and by their kind."""
    folder, name = posixpath.split(member)
    listing = members[posixpath.join(folder, "_rels", f"{name}.rels").lower()]
    targets = {}
    for link in ElementTree.fromstring(archive.read(listing)):
        path = posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))
        if target := members.get(path.lstrip("/").lower()):
            targets[link.get("Id", "")] = targets[posixpath.basename(link.get("Type", ""))] = target
    return targets


def _styles(xml: bytes) -> dict[str, NumberFormat]:
    """The meaningful format of each style that has one, by the style's number."""
    root = ElementTree.fromstring(xml)
    own = root.iterfind("{*}numFmts/{*}numFmt")
    codes = _BUILT_IN | {code.get("numFmtId", ""): code.get("formatCode", "") for code in own}
    styles = enumerate(root.iterfind("{*}cellXfs/{*}xf"))
    found = {str(i): from_code(codes.get(style.get("numFmtId", ""), "")) for i, style in styles}
    return {number: shown for number, shown in found.items() if shown}
