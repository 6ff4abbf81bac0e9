"""The part of a cell's number format that carries meaning: percent, a currency or unit, zeros."""

import re
from functools import lru_cache

from carclust.tables.number_format import NumberFormat

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|e[-+]|.', re.IGNORECASE | re.DOTALL)
_DIGITS = re.compile(r"[0#?.,]|general|e[-+]", re.IGNORECASE)
_SHOWN = re.compile(r"(\D*?)(\d(?:[\d.,'\s]*\d)?)(\D*|\s*[^\W\d]\S*)")


@lru_cache(maxsize=1024)
def from_code(code: str) -> NumberFormat | None:
    """Read a code such as `#,##0.00 [$€-407]`. None if it only rounds, or is not for numbers."""
    tokens = _TOKEN.findall(code)
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    places = [i for i, token in enumerate(tokens) if _DIGITS.fullmatch(token)]
    if not places or any(token.lower() in set("dmyhs/@") for token in tokens):
        return None
    pattern = "".join(tokens[places[0] : places[-1] + 1])
    if pattern.endswith(",") or any(re.match(r"\[[<>=]", token) for token in tokens):
        return None  # its words, such as K or M, belong to a scaled number
    before, after = (
        "".join(map(_literal, part)) for part in (tokens[: places[0]], tokens[places[-1] + 1 :])
    )
    digits = len(pattern) if re.fullmatch("00+", pattern) else 0
    return _meaningful(before, after, "%" in tokens, digits)


@lru_cache(maxsize=1024)
def from_shown(shown: str, percent: bool) -> NumberFormat | None:
    """Read the format off a cell's text, such as `1.955,00 €`, which an ods file stores."""
    if not (match := _SHOWN.fullmatch(shown.strip())) or re.search(r"\dE[-+]?\d", shown):
        return NumberFormat(after="%", percent=True) if percent else None
    digits = len(match[2]) if re.fullmatch(r"0\d+", match[2]) else 0
    return _meaningful(match[1], match[3], percent, digits)


def _meaningful(before: str, after: str, percent: bool, digits: int) -> NumberFormat | None:
    before = re.sub(r"^[-−+(\s]+|[-−+(.,]+$", "", before)
    after = re.sub(r"^[.,]?[-–]*|[-)\s]+$", "", after)  # the ,- of a whole price too
    found = NumberFormat(re.sub(r"\s+", " ", before), re.sub(r"\s+", " ", after), percent, digits)
    return found if any(found) else None


def _literal(token: str) -> str:
    if token.startswith("["):  # a currency, or else a colour or a locale
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if token.startswith(("_", "*")):  # padding
        return ""
    return token[1:] if token.startswith("\\") else token.removeprefix('"').removesuffix('"')
