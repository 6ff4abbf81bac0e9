"""Deciding whether a column's levels are versions of one thing."""

import re
from collections import Counter

from msgspec.structs import replace

from carclust.features.infer.identifiers import words_of
from carclust.features.parse.cells import tidy
from carclust.features.parse.numbers.units import known_unit
from carclust.features.parse.parts.reader import CompoundCells
from carclust.features.parse.versions import Version, version_of
from carclust.features.plan import Column

_MOST_VERSIONS = 200
_SHARE = 0.95
_HEADER = re.compile(r"(?:\b(?:version|ver|revision|firmware|generation|gen)|版本号?)$")
# Store 1 and Store 2 have no order. With no dots to go by, these words say that numbers do.
_FAMILY = re.compile(
    r"gen|generation|rev|mk|mark|android|ios|windows|wifi|usb|hdmi|bluetooth|pcie|dx|directx"
    r"|(?:lp|g)?ddr|euro"
)


def names_versions(header: str) -> bool:
    """Whether the header says that its cells are versions, in which 1.10 comes after 1.9."""
    return _HEADER.search(words_of(header)) is not None


def as_versions(cells: CompoundCells, column: Column, forced: bool) -> Column | None:
    """The column as ranks from the oldest version to the newest, if that is what it holds."""
    if len(cells.spellings) > 2 * _MOST_VERSIONS:
        return None
    typed = sorted(zip(-cells.counts, map(tidy, cells.spellings.to_pylist()), strict=True))
    found = [(version, text, -rows) for rows, text in typed if (version := version_of(text))]
    families: Counter[str] = Counter()
    for version, _, rows in found:
        families[version.family] += rows
    if not families:
        return None
    family, rows = families.most_common(1)[0]
    names: dict[Version, str] = {}
    for version, text, _ in found:
        if version.family == family:
            names.setdefault(version, text)
    filled = int(cells.counts[cells.filled].sum())
    texts = [text for _, text, _ in found]
    likely = rows >= _SHARE * filled and _has_order(family, texts, column.name)
    if not (forced or likely) or not 2 <= len(names) <= _MOST_VERSIONS:
        return None
    levels = tuple(names[version] for version in sorted(names))
    return replace(
        column,
        role="category",
        reason=f"{len(levels)} versions in order, from {levels[0]} to {levels[-1]}",
        split="versions",
        levels=levels,
        ordered=True,
        missing=len(cells.codes) - int(rows),
    )


def _has_order(family: str, texts: list[str], header: str) -> bool:
    if family:
        dotted = any(re.search(r"\d\.\d", text) for text in texts) and len(family) > 1
        named = names_versions(header) or _FAMILY.fullmatch(family)
        return bool((dotted or named) and not known_unit(family))
    if any(not text[0].isdigit() and text[0] not in "vV" for text in texts):  # $1.5 and -2.25
        return False
    if any(text[0] in "vV" for text in texts):
        return any("." in text for text in texts) or names_versions(header)  # V6 is an engine
    widths = {len(text.partition(".")[2]) for text in texts if "." in text}
    three_parts = 2 * sum(text.count(".") > 1 for text in texts) > len(texts)
    return three_parts or (names_versions(header) and len(widths) > 1)
