"""The delimiter of a text file."""

import re
import tempfile
from pathlib import Path

from carclust.errors import InputError, UsageError
from carclust.tables.limits import check_width

_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_DECLARATION = re.compile(r'"?sep=([\t -~])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_SNIFFED_LINES = 200
_SNIFF = """
    SELECT Delimiter FROM sniff_csv(
        ?, ignore_errors = true, all_varchar = true, quote = '"', escape = '"', comment = '',
        max_line_size = 20000000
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

    lines = [line for line in re.split("[\r\n]+", head, maxsplit=_SNIFFED_LINES) if line.strip()]
    lines = lines[:_SNIFFED_LINES]
    check_width(name, 1 + max(map(lines[0].count, ",;\t|")))
    with tempfile.TemporaryDirectory(prefix="carclust-") as folder:
        sample = Path(folder, "head.csv")
        sample.write_bytes("\n".join([*lines, ""]).encode())
        try:
            with duckdb.connect(config={"threads": 1}) as database:
                return str(database.execute(_SNIFF, [str(sample)]).fetchall()[0][0])
        except duckdb.Error as error:
            raise InputError(
                f"Cannot tell what separates the cells of {name}. Name it with --delimiter."
            ) from error
