"""The columns that claims are made from, each prepared once for all the segments."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from carclust.arrays import Ints
from carclust.features.infer.identifiers import naming_strength
from carclust.features.parse.numbers.units import known_unit
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight.naming.claims import Claim, Members
from carclust.insight.naming.english import is_adjective, is_english, plural
from carclust.insight.naming.levels import Levels, says_kind
from carclust.insight.naming.ranges import Numbers
from carclust.insight.naming.words import Samples, Words, is_title
from carclust.insight.stats import REGIONS, region_sums
from carclust.insight.wording import display_name, is_brand, is_dated, price_column, unit_in

_CHINESE_MODELS = ("车型", "机型")
_MACHINE_MEASURES = ("power", "data", "frequency", "charge", "torque", "speed")
_FEW_SPECS = 6
_MOST_TEXTS = 3
_DESCRIPTION = re.compile(r"desc|summary|about|beschreibung|描述|标题", re.IGNORECASE)
_NAMES_A_THING = re.compile(r"([a-z]{3,}) (?:names?|title|id|number|model)|(model|item)s?", re.I)
_NO_THING = re.compile(
    r"brand|company|seller|merchant|vendor|store|shop|host|owner|user|file|first|last|display|row"
    r"|series|group|category|type|serial|part|order|record|unique|source|manufacturer|sku|parent"
)


def table_noun(plan: Plan) -> str:
    """What the headers call a row: `CarName` gives `cars`. Priced rows are `products`."""
    naming = [c for c in plan.columns if c.name == plan.name_column]
    found = []
    for column in [*naming, *(c for c in plan.columns[:1] if not c.parsed)]:
        match = _NAMES_A_THING.fullmatch(display_name(column))
        word = (match[1] or match[2]).lower() if match else ""
        if word and not _NO_THING.fullmatch(word) and not is_adjective(word):
            found.append(plural(word))
        elif column.name in _CHINESE_MODELS:
            found.append(column.name)
    if naming and any(_measure(c) in _MACHINE_MEASURES for c in plan.columns[:200]):
        found.append("models")
    found.sort(key=lambda noun: noun in ("models", "items", "products"))
    is_titled = any(c.role == "text" and naming_strength(c.name) == 2 for c in plan.features)
    return found[0] if found else "products" if is_titled or price_column(plan) else ""


class Sources:
    """The claims that each column allows about a segment, among some of the parsed rows."""

    def __init__(self, plan: Plan, parsed: Parsed, rows: Ints) -> None:
        self._plan, self._parsed, self._rows = plan, parsed, rows
        self._columns = {column.name: column for column in plan.columns}
        self._prepared: dict[str, Numbers | Levels] = {}
        price, noun = price_column(plan), table_noun(plan)
        self.price = Numbers(price, self._cells(price).to_numpy(float)) if price else None
        categories = [c for c in plan.features if c.role == "category"]
        self._kinds = [c.name for c in categories if says_kind(c, noun)]
        self._uses = Counter(level.casefold() for c in categories for level in c.levels)
        self._measures = Counter(_measure(c) for c in plan.columns if c.role == "number")
        texts = self._text_cells()
        some = [str(text)[:200] for cells in texts.values() for text in cells.dropna()[:200]]
        self._english = is_english(list(self._columns)[:200], some)
        has_specs = len({c.origin for c in plan.features if c.role != "text"}) > _FEW_SPECS
        self._texts = [
            Words(self._columns[name], cells, self._english, has_specs)
            for name, cells in texts.items()
        ]
        self._texts.sort(key=lambda words: not words.has_nouns)
        # A catalogue's rows are things of many kinds, known by their text more than their specs.
        has_text = any(c.role == "text" for c in plan.features)
        has_nouns = any(words.has_nouns for words in self._texts)
        self.is_catalogue = has_text and (has_nouns or not has_specs)

    def _text_cells(self) -> dict[str, pd.Series]:
        """The titles, or failing those the descriptions, or any texts if no header says which."""
        plan, names = self._plan, self._parsed.names
        texts = [c for c in plan.features if c.role == "text" and not is_brand(c)]
        telling = [c for c in texts if c.name == plan.name_column or _says_what(c)]
        cells = {c.name: self._cells(c) for c in (telling or texts)[:_MOST_TEXTS]}
        column = self._columns.get(plan.name_column or "")
        if names is not None and column and not column.parsed and _says_what(column):
            cells[column.name] = names.take(self._rows)
        return {name: own for name, own in cells.items() if is_title(own)} or cells

    def claims(self, members: Members, names: list[str]) -> list[Claim]:
        """What these columns, and those that say a product's kind, have to say."""
        if self._plan.image_shape:
            found = [_shaded(region.claim(members)) for region in self._regions]
        else:
            names = [n for n in dict.fromkeys([*self._kinds, *names]) if n in self._columns]
            columns = [self._columns[name] for name in names]
            found = [self._source(c).claim(members) for c in columns if c.role != "text"]
        found += [words.claim(members, 2) for words in self._texts if words.is_title]
        return [claim for claim in found if claim]

    def title_nouns(self, members: Members) -> list[Claim]:
        nouns = (words.noun(members) for words in self._texts if words.has_nouns)
        return [claim for claim in nouns if claim]

    def title_words(self, members: Members) -> Claim | None:
        """Words that cover most members where no nouns do."""
        if not self._texts:
            return None
        return self._texts[0].claim(members, 1 if self._texts[0].has_nouns else 3)

    def commonest_words(self, members: Members) -> Samples | None:
        return self._texts[0].commonest(members) if self._texts else None

    def _cells(self, column: Column) -> pd.Series:
        return self._parsed.values[column.name].take(self._rows)

    def _source(self, column: Column) -> Numbers | Levels:
        if column.name not in self._prepared:
            cells = self._cells(column)
            self._prepared[column.name] = (
                Numbers(column, cells.to_numpy(float), self._measures[_measure(column)] == 1)
                if column.role == "number"
                else Levels(column, cells, self._uses, column.name in self._kinds, self._english)
            )
        return self._prepared[column.name]

    @cached_property
    def _regions(self) -> list[Numbers]:
        pixels = [c.name for c in self._plan.features if c.role == "number"]
        cells = self._parsed.values[pixels].take(self._rows).to_numpy(np.float32)
        sums = region_sums(cells, self._plan.image_shape or (1, len(pixels)))
        return [
            Numbers(Column(name=region, role="number", reason="part of an image"), own)
            for region, own in zip(REGIONS, sums.T.astype(float), strict=True)
        ]


def _says_what(column: Column) -> bool:
    return naming_strength(column.name) == 2 or bool(_DESCRIPTION.search(column.name))


def _measure(column: Column) -> str:
    """What kind of quantity a number column holds, by its unit."""
    unit = known_unit(unit_in(column).lower())
    return "date" if is_dated(column) else unit.kind if unit else column.unit


def _shaded(claim: Claim | None) -> Claim | None:
    if claim is None:
        return None
    is_dark = claim.low is None or claim.high == 0
    shade = "dark" if is_dark else "bright" if claim.high in (None, claim.low) else "grey"
    clarity = 1 if shade == "bright" else 0.7
    return replace(claim, phrase=f"{shade} {claim.column.name}", modifier="", clarity=clarity)
