"""Choosing each segment's claims, and putting them together: `Budget hatchbacks, $6–8k`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from carclust.arrays import Bools, Ints
from carclust.features.parse.rows import Parsed
from carclust.features.plan import Plan
from carclust.insight.naming import chinese
from carclust.insight.naming.claims import MOST, Claim, Members
from carclust.insight.naming.english import capitalised, singular
from carclust.insight.naming.sources import Sources, table_noun
from carclust.insight.naming.words import Samples
from carclust.insight.stats import stratified_sample
from carclust.insight.wording import display_name, shorten

_MOST_ROWS, _MOST_TEXTS = 20_000, 6000
_TRAITS_IN_A_NAME = 2
_TRAITS = 5
_LENGTH = 60
_CONFUSABLE = 0.25  # a trait is added while other rows that fit the name number this many a member


@dataclass
class Description:
    """What can be said of one segment."""

    members: Members
    noun: Claim | None = None
    band: Claim | None = None
    tier: str = ""
    samples: Samples | None = None
    traits: list[Claim] = field(default_factory=list)  # those of the name
    spare: list[Claim] = field(default_factory=list)  # the next best

    @property
    def named(self) -> list[Claim]:
        """The claims that the name makes."""
        return [claim for claim in (self.noun, self.band, *self.traits) if claim]


class Namer:
    """Describes and names every segment."""

    def __init__(
        self, plan: Plan, parsed: Parsed, labels: Ints, leads: Sequence[dict[str, float]]
    ) -> None:
        """`leads` gives each segment the columns that may set it apart, with their interest."""
        placed = np.flatnonzero(labels >= 0)
        has_text = any(column.role == "text" for column in plan.features)
        self.rows = placed[
            stratified_sample(labels[placed], _MOST_TEXTS if has_text else _MOST_ROWS)
        ]
        self._sources = Sources(plan, parsed, self.rows)
        self._noun = table_noun(plan)
        self._in_chinese = chinese.is_chinese([c.name for c in plan.columns if not c.source][:200])
        own, sampled = labels[self.rows], len(self.rows) < len(placed)
        self.descriptions = [
            self._describe(Members(own == segment, sampled), columns)
            for segment, columns in enumerate(leads)
        ]

    def names(self, ids: Sequence[int], given: Sequence[str | None]) -> list[str]:
        """The given names, and for each None one that is like no other."""
        taken = {name.casefold() for name in given if name is not None}
        names = []
        for number, description, name in zip(ids, self.descriptions, given, strict=True):
            if name is None:
                name = self._distinct(description, number, taken)
                taken.add(name.casefold())
            names.append(name)
        return names

    def _distinct(self, description: Description, number: int, taken: set[str]) -> str:
        first = description.traits
        for traits in (first, *([*first[:1], claim] for claim in description.spare)):
            name = self._worded(replace(description, traits=traits))
            if name.casefold() not in taken:
                others = [claim for claim in (*first, *description.spare) if claim not in traits]
                description.traits, description.spare = traits, others
                return name
        name = self._worded(description)
        while name.casefold() in taken:
            name += f" ({number})"
        return name

    def _describe(self, members: Members, interest: dict[str, float]) -> Description:
        found, sources = Description(members), self._sources
        if not members.count or not members.rest:
            return found
        claims = sources.claims(members, list(interest))
        nouns = [claim for claim in claims if claim.is_noun] + sources.title_nouns(members)
        found.noun = max(nouns, key=_merit_of_noun, default=None)
        candidates = [claim for claim in claims if not claim.is_noun]
        if not found.noun and sources.is_catalogue:
            words = sources.title_words(members)
            found.traits = [words] if words else []
            found.samples = None if words else sources.commonest_words(members)
        if sources.price and (band := sources.price.band(members)):
            found.band, found.tier = band, sources.price.tier(members)
        subject = found.noun or next(iter(found.traits), None)
        is_whole_kind = sources.is_catalogue and bool(found.samples or _has_most(subject, members))
        if is_whole_kind:  # wardrobes cost more than stools, and are not premium for that
            found.tier = ""
            found.band = found.band if found.band and found.band.strength >= 0.45 else None
        self._add_traits(found, candidates, interest, 0 if is_whole_kind else _TRAITS_IN_A_NAME)
        if not found.named and not found.samples:
            found.samples = sources.commonest_words(members)
        return found

    def _add_traits(
        self, found: Description, candidates: list[Claim], interest: dict[str, float], most: int
    ) -> None:
        """Add traits one by one, each to tell the members from the rows that still fit the name."""
        members, said = found.members, found.named
        lookalikes = ~members.inside
        for claim in said:
            lookalikes &= claim.holds
        while len(said) < _TRAITS and (candidates := _unsaid(candidates, said)):
            left = np.count_nonzero(lookalikes)
            confusable = left > _CONFUSABLE * members.count
            has_head = found.noun or found.tier or any(claim.modifier for claim in said)
            merits = [
                _merit(claim, lookalikes, min(left / members.count, 1), said)
                * interest.get(claim.column.name, 1)
                * (2 if claim.modifier and self._noun and not has_head else 1)
                for claim in candidates
            ]
            best = candidates.pop(int(np.argmax(merits)))
            helps = np.count_nonzero(lookalikes & ~best.holds) > 0.3 * left
            is_bare = not found.noun and not found.traits
            is_clear = best.strength * best.clarity >= (0.3 if found.noun else 0.15)
            wanted = is_bare or (is_clear and ((confusable and helps) or len(found.named) < 2))
            longer = self._worded(replace(found, traits=[*found.traits, best]))
            fits = len(longer) <= _LENGTH or not found.named
            if wanted and fits and len(found.traits) < most:
                found.traits.append(best)
                lookalikes &= best.holds
            else:
                found.spare.append(best)
            said.append(best)

    def _worded(self, found: Description) -> str:
        """A tier, modifiers and a noun, then the other traits, then the band."""
        noun = found.noun.phrase if found.noun else ""
        if found.samples:
            noun = found.samples.phrase
        can_lead = not found.samples and (noun or self._noun)
        before = [claim for claim in found.traits if claim.modifier and can_lead]
        if len(before) > 1 and any(" " in claim.modifier for claim in before):
            before = before[:1]
        own = f"{singular(self._noun)} "  # among cars, `car length` is `length`
        after = [_without(own, c) for c in found.traits if c not in before]
        if len(after) == 2 and all(phrase.startswith("with ") for phrase in after):
            after = [f"{after[0]} and {after[1].removeprefix('with ')}"]
        words = [found.tier, *(claim.modifier for claim in reversed(before))]
        joins = bool(after and after[0].startswith("with ") and can_lead)
        if not noun and (any(words) or joins or not after):
            noun = self._noun or "rows"
            words = words if any(words) or found.named else ["mixed"]
        head = [*words, noun, after.pop(0) if joins else ""]
        after += [found.band.phrase] if found.band else []
        if self._in_chinese:
            head = [chinese.WORDS.get(word) or chinese.translated(word) for word in head]
            name = "，".join(filter(None, ["".join(head), *map(chinese.translated, after)]))
        else:
            name = ", ".join(filter(None, [" ".join(filter(None, head)), *after]))
        return capitalised(shorten(name, 2 * _LENGTH))


def _without(prefix: str, claim: Claim) -> str:
    """The phrase without a first word that its header can spare."""
    can_spare = display_name(claim.column).startswith(prefix)
    return claim.phrase.removeprefix(prefix) if can_spare else claim.phrase


def _merit_of_noun(claim: Claim) -> float:
    return (
        claim.strength * 0.8 ** len(claim.values) * (1.5 if claim.column.role == "category" else 1)
    )


def _has_most(noun: Claim | None, members: Members) -> bool:
    """Whether the segment holds most of the products that the noun names."""
    return noun is not None and bool(members.inside[noun.holds].mean() >= MOST)


def _merit(claim: Claim, lookalikes: Bools, confusion: float, said: list[Claim]) -> float:
    """Strong, clear and short claims come first, and those that rule out the lookalikes."""
    ruled_out = _share(~claim.holds, lookalikes)
    telling = claim.strength + confusion * (ruled_out - (1 - claim.share))
    brevity = min(1.0, 1.3 - len(claim.phrase) / 60) if len(claim.phrase) < 60 else 0.3
    echo = max(
        (_share(claim.holds & other.holds, claim.holds | other.holds) for other in said), default=0
    )
    return telling * claim.clarity * brevity * (1 - 0.4 * echo**2) * (1.15 if claim.modifier else 1)


def _share(some: Bools, among: Bools) -> float:
    return int(np.count_nonzero(some & among)) / max(int(np.count_nonzero(among)), 1)


def _unsaid(candidates: list[Claim], said: list[Claim]) -> list[Claim]:
    """The claims that repeat no column, and no word, of those already made."""
    columns = {claim.column.name for claim in said}
    words = {word for claim in said for word in _stems(claim)}
    return [c for c in candidates if c.column.name not in columns and not words & _stems(c)]


def _stems(claim: Claim) -> set[str]:
    words = re.findall(r"[^\W\d_]{3,}", claim.phrase.casefold())
    return {word.removesuffix("s") for word in words} - {"and", "with", "not", "max", "min"}
