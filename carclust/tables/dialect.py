"""The delimiter of a text file."""

import re

from carclust.errors import InputError, UsageError
from carclust.files import writing
from carclust.tables.limits import check_width
from carclust.tables.scratch import scratch_file

_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_DECLARATION = re.compile(r'"?sep=([\t -~])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_CANDIDATES = ",;\t|"
_INSIDE_A_CELL = re.compile(r'(?<![^,;\t|\n ])"(?:[^"]|"")*+"(?![^,;\t|\n])|["\0]|(?<=\d),(?=\d)')
_SNIFFED_LINES = 200
_SNIFF = """
    SELECT Delimiter FROM sniff_csv(
        ?, ignore_errors = true, all_varchar = true, comment = '', max_line_size = 20000000
    )
"""


def split_declaration(head: str) -> tuple[str | None, str]:
    """Take Excel's `sep=;` line off the start of a file: its delimiter, and the rest."""
    match = _DECLARATION.match(head)
    return (match[1], head[match.end() :]) if match else (None, head)


def named_delimiter(option: str) -> str:
    """The character that a `--delimiter` value stands for."""
    delimiter = _NAMED.get(option.lower(), option)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise UsageError(
            f"The delimiter is {option!r}. Give one ASCII character such as ';', or 'tab'."
        )
    return delimiter


def sniff_delimiter(head: str, name: str) -> str:
    """Find the delimiter from the first lines of a file."""
    import duckdb

    lines = _table_lines(head)
    check_width(name, 1 + max(map(lines[0].count, _CANDIDATES)))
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
