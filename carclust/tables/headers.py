"""Column names: how they are made distinct, and how they match between files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u2060\u00ad]")

_WORD_BREAK = re.compile(r"(?<=[^\d_ ])[ _](?=[^_ ])|(?<=\d)[ _](?=[^\d_ ])")  # 1_11 is not 11_1


@lru_cache(maxsize=50_000)
def header_key(name: str) -> str:
    """Fold away case, padding, Unicode form and word breaks: `Car Name` matches `car_name`."""
    folded = unicodedata.normalize("NFKC", _INVISIBLE.sub("", name)).casefold()
    return _WORD_BREAK.sub("", " ".join(folded.split()))


def distinct_names(cells: Sequence[str]) -> list[str]:
    """Trim the names, call a blank one `column_N` and number the repeats: `price`, `price_2`."""
    typed = [cell.strip() if header_key(cell) else "" for cell in cells]
    reserved = {header_key(name) for name in typed}
    uses: Counter[str] = Counter()
    names = []
    for position, typed_name in enumerate(typed, start=1):
        name = stem = typed_name or f"column_{position}"
        key = header_key(stem)
        uses[key] += 1
        if uses[key] > 1 or not typed_name:
            name = stem if uses[key] == 1 else f"{stem}_{uses[key]}"
            while header_key(name) in reserved:
                uses[key] += 1
                name = f"{stem}_{uses[key]}"
            reserved.add(header_key(name))
        names.append(name)
    return names


def positional_names(width: int) -> list[str]:
    """The names of a table that has no header."""
    return distinct_names([""] * width)
