"""Claims about categories: one level, or a few, that most members have."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from carclust.features.parse.cells import NO, YES
from carclust.features.plan import Column
from carclust.insight.naming.claims import Claim, Members
from carclust.insight.naming.english import ABBREVIATIONS, GRADES, is_adjective, listed, plural
from carclust.insight.wording import display_name, is_brand, labelled, shorten

_NUMBERS = frozenset("one two three four five six seven eight nine ten twelve".split())  # noqa: SIM905
_KIND_HEADER = re.compile(
    r"(?:(?:product|item|main|sub) ?)?(?:type|typ|tipo|kind|class|family|group|department)"
    r"(?: name)?"
    r"|.*(?:categor(?:y|ies|ia|ía)|catégorie|kategorie|body(?: type)?|style)(?: name| label| \d)?"
    r"|(?:商品|产品)?(?:类型|类别|分类|品类|级别)"
)
_LEAST_OF_A_PAIR = 0.2  # of the members, for each level that is listed with another
_MOST_TOGETHER = 0.8  # and for them all, since a list is a weaker claim than one level
_LONGEST = 28


def says_kind(column: Column, noun: str) -> bool:
    """Whether the column says what a product is. `fuel type` describes only a part of it."""
    header = display_name(column).lower()
    own = header.removeprefix(noun.removesuffix("s")).strip()
    return column.role == "category" and any(map(_KIND_HEADER.fullmatch, (header, own)))


class Levels:
    """One category column, ready to be asked about each segment."""

    def __init__(
        self, column: Column, cells: pd.Series, uses: Counter[str], is_kind: bool, english: bool
    ) -> None:
        """`uses` counts the columns that have each level, in lower case."""
        levels = pd.Categorical(cells)
        self.column, self._uses, self._is_kind, self._english = column, uses, is_kind, english
        self._codes, self._names = levels.codes, [str(name) for name in levels.categories]
        self._filled = self._codes >= 0
        self._counts = np.bincount(self._codes[self._filled], minlength=len(self._names))
        self._name, self._is_brand = display_name(column), is_brand(column)

    def claim(self, members: Members) -> Claim | None:
        """The fewest levels that hold most members, each of them commoner there than elsewhere."""
        own = np.bincount(self._codes[members.inside & self._filled], minlength=len(self._names))
        rest = self._counts - own
        shares, others = own / max(members.count, 1), rest / members.comparable(rest.sum())
        telling = np.flatnonzero((shares >= _LEAST_OF_A_PAIR) & (shares > 1.15 * others))
        ranked = telling[np.argsort(-shares[telling], kind="stable")].tolist()
        for count in range(1, min(len(ranked), 3 if self._is_brand or self._is_kind else 1) + 1):
            if shares[ranked[:count]].sum() >= max(members.floor, _MOST_TOGETHER * (count > 1)):
                values = tuple(self._names[code] for code in ranked[:count])
                holds = np.isin(self._codes, ranked[:count])
                wording = self._wording([shorten(value, 200) for value in values])
                return members.claim(self.column, holds, self._filled, values=values, **wording)
        return None

    def _wording(self, values: list[str]) -> dict[str, object]:
        shown = [self._spelt(shorten(value, _LONGEST + 12)) for value in values]
        together = listed(shown)
        if self._is_brand:
            return {"phrase": together, "modifier": together, "clarity": 0.7 ** (len(shown) - 1)}
        if self._is_kind and not any(map(_is_code, values)):
            if any(map(is_adjective, values)):
                return {"phrase": together, "modifier": together}
            nouns = [plural(value) if self._english else value for value in shown]
            return {"phrase": listed(nouns), "is_noun": True}
        if len(values) > 1:
            return {"phrase": labelled(self._name, listed(shown, "or")), "clarity": 0.4}
        phrase, modifier, clarity = self._one_level(values[0].casefold(), shown[0])
        clarity *= 0.4 if len(values[0]) > _LONGEST else 1
        return {"phrase": phrase, "modifier": modifier, "clarity": clarity}

    def _one_level(self, key: str, level: str) -> tuple[str, str, float]:
        """The phrase, modifier and clarity. A level that is unclear alone gets its column."""
        name = self._name
        if {known.casefold() for known in self._names} <= YES | NO:
            if key in NO:
                return f"{'not' if is_adjective(name) else 'no'} {name}", "", 0.4
            if is_adjective(name):
                return name, "" if " " in name else name, 0.8
            return f"with {name}", "", 0.8
        if key in _NUMBERS:
            thing = name.removesuffix(" number").removeprefix("number of ")
            return f"{level} {thing if key == 'one' else plural(thing)}", "", 1
        if name.lower() in level.lower():
            return level, "", 1
        if _is_code(key):
            return labelled(name, level), "", 0.6
        if name.endswith("size") and key in GRADES:
            return f"{name}: {level}", level.lower(), 1
        if self._is_vague(key) or (name.isascii() and not re.search("[a-zA-Z]", level)):
            return f"{name}: {level}", "", 0.6
        is_word = len(level) > 4 or not level.isascii() or level.istitle()
        return level, "" if " " in level else level, 1.2 if is_word else 0.8

    def _is_vague(self, level: str) -> bool:
        return level in GRADES or level in YES | NO or self._uses[level] > 1

    def _spelt(self, level: str) -> str:
        """Abbreviations in capitals, and brands with one."""
        if not level.isascii():
            return level
        if level.lower() in ABBREVIATIONS or re.fullmatch(r"[b-df-hj-np-tv-xz\d]{2,4}", level):
            return level.upper()
        if (level.islower() and self._is_brand) or re.fullmatch(
            r"[A-Z]{5,}(?:[ _-][A-Z]+)*", level
        ):
            return level.replace("_", " ").title()
        return level.replace("_", " ")


def _is_code(level: str) -> bool:
    """Whether a level means nothing without its column: `a`, `12`, `2bbl`, `1920x1080`."""
    letters = sum(1 if c.isascii() else 2 for c in level if c.isalpha())
    starts_with_a_digit = level[:1].isdigit() and not re.search(r"[^\W\d_]{4}", level)
    return level.lower() not in ABBREVIATIONS and (letters < 3 or starts_with_a_digit)
