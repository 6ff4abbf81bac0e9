"""What to call single products, and which of them stand for a segment."""

import re
from collections import Counter
from functools import cached_property

import numpy as np
import pandas as pd

from carclust.arrays import Floats, Ints
from carclust.features.infer.identifiers import is_identifier, naming_strength
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Column, Plan
from carclust.insight.naming.names import Description
from carclust.insight.profiles.sales import volumes_of
from carclust.insight.wording import display_name, is_brand, is_popularity, shorten, show

EXAMPLES = 3
_LEVELS_OF_A_BRAND = 10
_CANDIDATES = 60
_LONGEST = 44


class Products:
    """The titles of parsed rows. `main` are the columns that describe a row with no name."""

    def __init__(self, plan: Plan, parsed: Parsed, main: list[Column]) -> None:
        self._plan, self._parsed, self._main = plan, parsed, main
        self.names, self.header = parsed.names, plan.name_column
        texts = [c for c in plan.features if c.role == "text"]
        titled = [c for c in texts if naming_strength(c.name) == 2]
        header = self.header or ""
        if self.names is None or is_identifier(header) or naming_strength(header) < 2:
            for column in titled[:1] or (texts[:1] if self.names is None else []):
                self.names, self.header = parsed.values[column.name], column.name
        self._about = next((c for c in texts if c.name != self.header and not is_brand(c)), None)
        brands = (c for c in plan.columns if c.parsed and is_brand(c) and c.name != self.header)
        self._brand = next(brands, None)

    def titles(self, rows: Ints) -> list[str]:
        """The rows' names, or else their brand-like level and main values."""
        names = (
            [""] * len(rows) if self.names is None else self.names.take(rows).fillna("").tolist()
        )
        titles = [shorten(str(name), 80) for name in names]
        if all(titles):
            return titles
        varied = self._brand or max(self._plan.features, key=lambda column: len(column.levels))
        brand = [varied] if self._brand or len(varied.levels) >= _LEVELS_OF_A_BRAND else []
        parts = []
        for column in [*brand, *(column for column in self._main if column not in brand)][:3]:
            is_plain = column in brand or column.role == "text"
            prefix = "" if is_plain else shorten(display_name(column), 28) + " "
            parts.append([cell and prefix + shorten(cell, 50) for cell in self.cells(column, rows)])
        described = (", ".join(filter(None, cells)) for cells in zip(*parts, strict=True))
        return [title or cells or "unnamed" for title, cells in zip(titles, described, strict=True)]

    def full_titles(self, rows: Ints) -> list[str]:
        """The titles with what a stranger needs: the brand, or what a one-word name is."""
        titles = self.titles(rows)
        if self._brand:
            return list(map(_branded, self.cells(self._brand, rows), titles))
        if self._about and self.names is not None:
            abouts = (
                re.split(r"[,;(.]", cell)[0].strip() for cell in self.cells(self._about, rows)
            )
            return [
                f"{title} {about}" if _is_bare(title) and 0 < len(about) < 45 else title
                for title, about in zip(titles, abouts, strict=True)
            ]
        return titles

    def cells(self, column: Column, rows: Ints) -> list[str]:
        """The rows' values in a column, as text."""
        cells = self._parsed.values[column.name].array[rows].tolist()
        shown = {cell: shorten(show(column, cell), 100) for cell in set(cells)}
        return [shown[cell] for cell in cells]

    def typical(self, ranked: Ints) -> Ints:
        """The first few of a segment's rows, the most typical first, that have different names."""
        near = ranked[: max(len(ranked) // 2, EXAMPLES)]
        if self.names is not None:
            near = near[~self.names.take(near).duplicated().to_numpy()]
        return near[:EXAMPLES]

    def examples(self, ranked: Ints, description: Description, described: Ints) -> list[str]:
        """Members that fit the name: the best known if the table says, or else the most typical.

        `ranked` are members, the most typical first. `described` are the rows behind the claims.
        """
        if self.names is None:
            return []
        said = [claim.holds for claim in description.named]
        said += [description.samples.holds] if description.samples else []
        misses = np.full(len(self.names), len(said) + 1)
        misses[described] = sum(~holds for holds in said)
        if self._fame is None:
            names = self.names.take(ranked).fillna("")
            listings = names.map(names.value_counts()).to_numpy(float)
            merit: Floats = np.sqrt(listings) * np.linspace(1, 0.2, len(ranked))
        else:
            ranked = np.union1d(ranked, described[description.members.inside])
            merit = self._fame[ranked]
        rows = ranked[np.lexsort((-merit, misses[ranked]))]
        rows = rows[(self.names.take(rows).fillna("") != "").to_numpy(bool)]
        rows = rows[~self.names.take(rows).duplicated().to_numpy()][:_CANDIDATES]
        fitting = max(np.count_nonzero(misses[rows] == misses[rows[:1]].sum()), EXAMPLES)
        return _varied(self.full_titles(rows[:fitting]))

    @cached_property
    def _fame(self) -> Floats | None:
        values: pd.DataFrame = self._parsed.values
        if (volumes := volumes_of(self._plan, values)) is not None:
            return volumes
        counts = (c for c in self._plan.columns if c.parsed and is_popularity(c))
        column = next((c for c in counts if not re.search("(?i)rank|price|排", c.name)), None)
        return None if column is None else np.nan_to_num(values[column.name].to_numpy(float))


def _is_bare(title: str) -> bool:
    return title.isupper() or (" " not in title and len(title) < 16)


def _branded(brand: str, title: str) -> str:
    """The title after its brand, unless it has part of that, or opens with a misspelling of it."""
    own, text = brand.casefold(), title.casefold()
    parts = own.split() if own.isascii() else [own[i : i + 2] for i in range(len(own) - 1)]
    has_it = not parts or any(part in text for part in parts)
    return title if has_it or (brand.islower() and text[:1] == own[:1]) else f"{brand} {title}"


def _varied(titles: list[str]) -> list[str]:
    """The first few titles, passing over long ones and those that open like an earlier one."""
    seen: Counter[str] = Counter()
    order = []
    for place, title in enumerate(dict.fromkeys(titles)):
        words = title.casefold().split()
        first, pair = " ".join(words[:1]), " ".join(words[:2]) + " "
        penalty = 6 * seen[first] + 100 * seen[pair] + 20 * (len(title) > _LONGEST)
        order.append((place + penalty, shorten(title, _LONGEST + 12)))
        seen.update((first, pair))
    return [title for _, title in sorted(order)[:EXAMPLES]]
