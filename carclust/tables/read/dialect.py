"""The delimiter of a text file."""

import re
from typing import NamedTuple

from carclust.errors import InputError, UsageError
from carclust.files import writing
from carclust.scratch import scratch_file
from carclust.tables.limits import check_width
from carclust.tables.read.decoding import Text

_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_DECLARATION = re.compile(r'"?sep=([\t -~])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_DOCUMENT = re.compile(r"\s*<(!doctype|html|table|\?xml)\b", re.IGNORECASE)
_NOT_CONTROL = bytes([*b"\t\n\r\x1f", *range(32, 256)])
_CANDIDATES = ",;\t|"
_INSIDE_A_CELL = re.compile(r'(?<![^,;\t|\n ])"(?:[^"]|"")*+"(?![^,;\t|\n])|["\0]|(?<=\d),(?=\d)')
_SNIFFED_LINES = 200
_SNIFF = """
    SELECT Delimiter FROM sniff_csv(
        ?, ignore_errors = true, all_varchar = true, comment = '', max_line_size = 20000000
    )
"""


class Dialect(NamedTuple):
    """How the cells of a file are separated."""

    delimiter: str
    spaced: bool  # a space stands between a delimiter and an opening quote
    start: int  # the offset past Excel's `sep=;` line


def find_dialect(text: Text, option: str | None) -> Dialect:
    """Take the delimiter from the user, the file's own declaration or its first lines."""
    piece = next((piece for piece in text.pieces() if piece.strip()), b"")
    if 20 * len(piece.translate(None, _NOT_CONTROL)) > len(piece):
        raise text.not_a_table()
    head = piece.decode(errors="replace")
    if _DOCUMENT.match(head):
        raise InputError(
            f"{text.name} holds HTML or XML. Give a CSV, TSV, Parquet, JSON Lines or xlsx table."
        )
    declared = _DECLARATION.match(head)
    start = declared.end() if declared else 0
    if not head[start:].strip():
        raise text.empty()
    if option is not None:
        delimiter = _named_delimiter(option)
    else:
        delimiter = declared[1] if declared else _sniff_delimiter(head, text.name)
    return Dialect(delimiter, _is_spaced(head[start:], delimiter), start)


def _is_spaced(head: str, delimiter: str) -> bool:
    """Prose has spaces after its commas too, but the header above it has not."""
    return f'{delimiter} "' in head and all(
        part.count(f"{delimiter} ") >= 0.9 * part.count(delimiter)
        for part in (head, head.partition("\n")[0])
    )


def _named_delimiter(option: str) -> str:
    """The character that a `--delimiter` value stands for."""
    delimiter = _NAMED.get(option.lower(), option)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise UsageError(
            f"The delimiter is {option!r}. Give one ASCII character such as ';', or 'tab'."
        )
    return delimiter


def _sniff_delimiter(head: str, name: str) -> str:
    """Find the delimiter from the first lines of a file."""
    lines = _table_lines(head)
    check_width(name, 1 + max(map(lines[0].count, _CANDIDATES)))
    present = [mark for mark in _CANDIDATES if any(mark in line for line in lines)]
    if len(present) == 1 and all(present[0] in line for line in lines):
        return present[0]  # there is nothing to choose, and DuckDB is a fifth of a short `predict`
    import duckdb

    with scratch_file() as sample, writing(sample):
        sample.write_bytes("\n".join([*lines, ""]).encode())
        try:
            with duckdb.connect(config={"threads": 1}) as database:
                return str(database.execute(_SNIFF, [str(sample)]).fetchall()[0][0])
        except duckdb.Error as error:
            raise InputError(
                f"Cannot tell what separates the cells of {name}. Name it with --delimiter."
            ) from error


def _table_lines(head: str) -> list[str]:
    """The first lines below any title, less the punctuation of quoted cells and of numbers.

    A title is punctuated unlike the rows, and the sniffer would go by it.
    """
    top = "\n".join(re.split("[\r\n]+", head, maxsplit=_SNIFFED_LINES)[:_SNIFFED_LINES])
    lines = [line for line in _INSIDE_A_CELL.sub("x", top).split("\n") if line.strip()] or ["x"]
    lower = lines[len(lines) // 2 :]
    usual = {mark for mark in _CANDIDATES if 2 * sum(mark in line for line in lower) > len(lower)}
    first = next((n for n, line in enumerate(lines) if set(line) & (usual or {","})), 0)
    return lines[first:]
