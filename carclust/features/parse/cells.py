"""Cells as text: tidying, missing markers, and the recipe's steps on words."""

import re
import unicodedata
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Ints
from carclust.features.plan import Column
from carclust.tables.cells import as_text

_NO_VALUE = re.compile(
    r"[-?–—−_./\\…]*|n/a|n\.a\.?|n/d|n\.d\.|k\.a\.|<na>|nan|nat|null|\(null\)|\\n|\(blank\)"
    r"|not available|not applicable|not specified|no data|暂无|暂无数据|无数据"
    r"|#(n/a|na|nv|value!|div/0!|ref!|name\?|num!|null!|spill!|calc!|wert!|valeur!|##+)"
)
# These mean "no value" among numbers, and may be real levels among words.
_MAYBE_NO_VALUE = frozenset(
    ("na", "none", "nil", "nd", "missing", "unknown", "tbd", "tba", "tbc", "无", "未知", "待查")
)
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u202a\u202c\u2060\ufeff\u00ad"))
_WHOLE_OR_DECIMAL = re.compile(r"(-?)0*(\d+)(?:(?:\.|,(?!\d{3}$))(\d+))?")

YES = frozenset(("true", "yes", "y", "t", "1", "wahr", "vrai", "ja", "oui", "sí", "是", "有"))
NO = frozenset(("false", "no", "n", "f", "0", "falsch", "faux", "nein", "non", "否", "无"))
TICKS = YES - {"t", "1"} | {"x", "✓", "✔", "●", "√"}  # beside blanks, which then mean no
TRUTH = dict.fromkeys(sorted(YES), True) | dict.fromkeys(sorted(NO), False)

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
for _index, _ten in enumerate(_TENS.split(), 2):
    NUMBER_WORDS[_ten] = 10 * _index
    for _one, _word in enumerate(_SMALL.split()[1:10], 1):
        NUMBER_WORDS[f"{_ten}-{_word}"] = NUMBER_WORDS[f"{_ten} {_word}"] = 10 * _index + _one


def tidy(cell: str) -> str:
    """The cell without padding, invisible characters or a spreadsheet's guard: '12 and ="12"."""
    text = " ".join((cell if cell.isprintable() else cell.translate(_INVISIBLE)).split())
    if text.startswith('="') and text.endswith('"'):
        return text[2:-1].strip()
    return text[1:].lstrip() if text.startswith("'") and text.count("'") == 1 else text


def fold(cell: str) -> str:
    """The tidy cell, whatever its letter case and Unicode form."""
    return unicodedata.normalize("NFKC", tidy(cell)).casefold()


@lru_cache(maxsize=4096)
def level_key(cell: str) -> str:
    """What all spellings of one level share: `Plug in`, `PLUGIN`; `03`, `3.0`, `three`."""
    text = fold(cell)
    if text in NUMBER_WORDS:
        return str(NUMBER_WORDS[text])
    if match := _WHOLE_OR_DECIMAL.fullmatch(text) if len(text) < 30 else None:
        return f"{match[1]}{match[2]}.{match[3] or ''}".rstrip("0").rstrip(".")
    return text.replace(" ", "").replace("’", "'").removesuffix(".")


def is_missing(cell: str) -> bool:
    """Whether the cell says that it has no value, in any column."""
    return _NO_VALUE.fullmatch(fold(cell)) is not None


def may_be_missing(cell: str) -> bool:
    """Whether the cell says that it has no value, unless the column has it as a level."""
    return is_missing(cell) or fold(cell) in _MAYBE_NO_VALUE


def missing_among(cells: pa.Array, among_numbers: bool) -> Bools:
    """Which strings say that they have no value. Only the short ones are looked at singly."""
    cells = pc.utf8_trim_whitespace(cells)
    short = cells.filter(pc.less(pc.binary_length(cells), 16))
    short = short.filter(pc.invert(pc.match_substring_regex(short, "[1-9]"))).unique()
    markers = filter(may_be_missing if among_numbers else is_missing, short.to_pylist())
    return np.asarray(pc.is_in(cells, pa.array(list(markers), pa.string())))


def is_numeric(cells: pa.Array) -> bool:
    """Whether the cells are typed numbers, as in Parquet or a DataFrame."""
    kind = cells.type
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def distinct(cells: pa.Array) -> tuple[Ints, pa.Array]:
    """Each distinct cell once, as text with "" for null, and every row's position among them."""
    if not (pa.types.is_integer(cells.type) or pa.types.is_temporal(cells.type)):
        cells = as_text(cells)
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    return encoded.indices.to_numpy(), as_text(encoded.dictionary)


def rewrite(cells: list[str], column: Column) -> list[str]:
    """Apply the recipe's first word, aliases and missing values to distinct cells."""
    if column.first_word:
        cells = ["" if is_missing(cell) else tidy(cell).partition(" ")[0] for cell in cells]
    swaps = column.aliases | dict.fromkeys(column.missing_values, "")
    by_key = {level_key(old): new for old, new in swaps.items()}
    return [by_key.get(level_key(cell), cell) for cell in cells] if swaps else cells


def rewritten(cells: pa.Array, column: Column) -> pa.Array:
    """Whole columns of cells after `rewrite`, as text."""
    if not (column.first_word or column.aliases or column.missing_values):
        return as_text(cells)
    codes, spellings = distinct(cells)
    return pa.array(rewrite(spellings.to_pylist(), column), pa.string()).take(codes)


def quoted(cell: object) -> str:
    """A cell as a message shows it."""
    text = " ".join(str(cell).split())
    return repr(text if len(text) <= 40 else text[:39] + "…")


def pluralise(count: int, noun: str) -> str:
    """`1 cell`, `2,000 cells`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spread_over(cells: pa.Array, most: int) -> pa.Array:
    """At most `most` cells, evenly spaced."""
    if len(cells) <= most:
        return cells
    return cells.take(np.linspace(0, len(cells) - 1, most, dtype=np.int64))
