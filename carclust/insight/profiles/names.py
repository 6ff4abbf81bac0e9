"""Short, distinct names for segments, made from what sets each apart."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carclust.arrays import Floats
from carclust.insight.profiles.measure import SegmentStats
from carclust.insight.profiles.traits import Marker
from carclust.insight.wording import is_price, is_year, prominence, shorten

SYNONYMS = 0.85  # the squared correlation past which two columns say one thing
_NAME_PARTS = 3
_NAME_LENGTH = 52
_TRAITS = 5
_SHORTLIST = 40
_WEAKEST = 0.12
_YES = frozenset(["yes", "y", "true", "t", "oui", "ja", "sí", "是", "有"])
_NO = frozenset(["no", "n", "false", "f", "non", "nein", "否", "无"])
_VAGUE = frozenset(
    [
        *("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "twelve"),
        *("low", "mid", "medium", "high", "small", "large", "big", "short", "long", "good", "bad"),
        *("poor", "fair", "average", "normal", "abnormal", "norm", "std", "standard", "other"),
        *("none", "unknown", "front", "rear", "left", "right", "present", "absent", "yes", "non"),
        *("true", "false", "up", "down", "flat", "其他", "一般", "优秀", "良好", "较弱"),
    ]
)


@dataclass(frozen=True)
class Pick:
    """A marker that describes a segment: high (1), low (-1) or in the middle (0)."""

    index: int
    direction: int


class Namer:
    """Chooses and words the traits of every segment."""

    def __init__(self, survey: SegmentStats) -> None:
        self._survey = survey
        self._contrasts = contrasts = survey.contrasts
        markers = contrasts.markers
        self._level_uses = Counter(m.value.casefold() for m in markers if m.kind == "level")
        self._interest = np.array([self._interest_of(marker) for marker in markers])
        self.picks = [self._pick(segment) for segment in range(len(contrasts.sizes))]

    def names(self, given: Sequence[str | None]) -> list[str]:
        """The given names, and for each None one that is like no other."""
        parts = [self._name_parts(segment) for segment in range(len(self.picks))]
        taken = {frozenset(name.split(", ")) for name in given if name is not None}
        names = []
        for segment, phrases in enumerate(parts):
            if (kept := given[segment]) is not None:
                names.append(kept)
                continue
            spare = (self.phrase(segment, pick) for pick in self.picks[segment][len(phrases) :])
            if frozenset(phrases) in taken:
                phrases = [*phrases, next(spare, "")]
            name = ", ".join(phrases)
            if not phrases or not phrases[-1] or frozenset(phrases) in taken:
                name = f"{name.removesuffix(', ') or 'mixed'} ({segment})"
            taken.add(frozenset(phrases))
            names.append(name)
        return names

    def phrase(self, segment: int, pick: Pick) -> str:
        """A trait in a few words."""
        marker = self._contrasts.markers[pick.index]
        column = shorten(marker.column.name, 28)
        often = "often " if self._contrasts.means[segment, pick.index] < 0.5 else ""
        match marker.kind:
            case "amount":
                return f"{self._grade(segment, pick)} {column}"
            case "region":
                return f"{('dark', 'grey', 'bright')[pick.direction + 1]} {marker.value}"
            case "flag":
                return often + column if pick.direction > 0 else f"no {column}"
            case "level":
                return often + self._level_phrase(marker)
            case "word":
                return f"“{shorten(marker.value, 20)}”"
            case "blank":
                return f"{column} unknown"

    def _name_parts(self, segment: int) -> list[str]:
        phrases = [self.phrase(segment, pick) for pick in self.picks[segment][:_NAME_PARTS]]
        return (
            phrases[:-1] if len(phrases) > 2 and len(", ".join(phrases)) > _NAME_LENGTH else phrases
        )

    def _grade(self, segment: int, pick: Pick) -> str:
        contrasts = self._contrasts
        column = contrasts.markers[pick.index].column
        in_time = column.date or is_year(column, self._survey.overall[column.name])
        grade = (("low", "mid", "high"), ("early", "mid", "recent"))[in_time][pick.direction + 1]
        reach = np.array(self._survey.typical[column.name], float) * pick.direction
        place = abs(contrasts.means[segment, pick.index] - 0.5)
        shared = sum(pick in picks[:_NAME_PARTS] for picks in self.picks) > 1
        leads = place > 0.3 and (reach >= reach[segment]).sum() == 1
        return f"very {grade}" if shared and leads else grade

    def _level_phrase(self, marker: Marker) -> str:
        column, level = shorten(marker.column.name, 28), marker.value.casefold()
        levels = {known.casefold() for known in marker.column.levels}
        if levels & _YES and levels & _NO and levels <= _YES | _NO:
            return column if level in _YES else f"no {column}"
        letters = sum(1 if c.isascii() else 2 for c in level if c.isalpha())
        vague = level in _VAGUE or (level[:1].isdigit() and len(level) < 6)
        clear = letters >= 3 and not vague and self._level_uses[level] == 1
        return shorten(marker.value, 28) if clear else f"{column} {shorten(marker.value, 20)}"

    def _interest_of(self, marker: Marker) -> float:
        """Names are easier to compare if they share columns, so well explained ones come first."""
        if marker.kind == "blank":
            return 0.3
        explained = self._survey.explained.get(marker.column.name, 0.5)
        return prominence(marker.column) * (0.8 + 0.3 * explained)

    def _substance(self, segment: int, index: int) -> float:
        """Less than 1 if the median is only a hair from the table's, however cleanly it ranks."""
        marker, survey = self._contrasts.markers[index], self._survey
        name = marker.column.name
        if marker.kind != "amount" or not survey.spread[name] > 0:
            return 1.0
        typical, usual = float(survey.typical[name][segment] or 0), survey.overall[name]
        scale = min(survey.spread[name], 1.5 * abs(usual) or math.inf)
        others = 1 - self._contrasts.sizes[segment] / self._contrasts.sizes.sum()
        return min(1.0, 0.25 + 5 * abs(typical - usual) / scale / max(others, 0.01) ** 2)

    def _pick(self, segment: int) -> list[Pick]:
        """Choose traits one by one, each to tell the segment from those that still look like it."""
        contrasts = self._contrasts
        strengths, directions = self._strengths(segment)
        ranked = np.argsort(-strengths * self._interest, kind="stable")[:_SHORTLIST]
        shortlist = [int(index) for index in ranked if strengths[index] > 0]
        strengths[shortlist] *= [
            self._substance(segment, i) if directions[i] else 1 for i in shortlist
        ]
        gaps = contrasts.scaled(contrasts.means[segment] - contrasts.means)[:, shortlist]
        leads = np.where(directions[shortlist] == 0, abs(gaps), gaps * directions[shortlist]).clip(
            0
        )
        lookalikes = np.sqrt(contrasts.sizes) * (np.arange(len(gaps)) != segment)
        novelty = np.ones(len(shortlist))
        picks: list[Pick] = []
        while len(picks) < _TRAITS and novelty.any():
            parting = lookalikes @ leads / max(lookalikes.sum(), 1e-9)
            merit = strengths[shortlist] * (1 + parting if picks else 1) * novelty
            best = int((merit * self._interest[shortlist]).argmax())
            if picks and merit[best] < _WEAKEST:
                break
            picks.append(Pick(shortlist[best], int(directions[shortlist[best]])))
            lookalikes = lookalikes * (1.05 - leads[:, best])
            novelty = novelty * self._novelty(shortlist[best], shortlist)
        return picks

    def _strengths(self, segment: int) -> tuple[Floats, Floats]:
        """How well each marker describes the segment, 0 if it would mislead, and which way."""
        contrasts = self._contrasts
        effects, means = contrasts.effects[segment], np.nan_to_num(contrasts.means[segment])
        directions = np.sign(effects)
        most = np.where(effects > 0, means >= 0.5, (means <= 0.2) & (contrasts.kinds == "flag"))
        some = (effects > 0) & (means > 2 * contrasts.overall) & (contrasts.kinds != "blank")
        strengths = abs(effects) * np.where(
            contrasts.graded | most | (some & (contrasts.kinds == "word")), 1, 0.5 * some
        )
        strengths[(contrasts.kinds == "flag") & (effects < 0) & (contrasts.overall < 0.3)] *= 0.3
        middling = np.flatnonzero(contrasts.graded & (abs(effects) < 0.27))
        places = contrasts.cells[np.ix_(contrasts.groups[segment], middling)]
        central = (abs(places - 0.5) <= 0.25).sum(axis=0) / max(len(places), 1)
        usual = (abs(contrasts.cells[:, middling] - 0.5) <= 0.25).mean(axis=0) if len(places) else 0
        strengths[middling], directions[middling] = np.maximum(central - usual, 0), 0
        return strengths * (contrasts.coverage[segment] >= 0.5), directions

    def _novelty(self, chosen: int, candidates: list[int]) -> Floats:
        """How much each candidate adds to a trait already chosen: near-synonyms add nothing."""
        markers = self._contrasts.markers
        first = markers[chosen]
        repeats = [
            index == chosen
            or (markers[index].column is first.column and first.kind != "word")
            or markers[index].kind == first.kind == "blank"
            or (is_price(first.column) and is_price(markers[index].column))
            for index in candidates
        ]
        likeness = self._contrasts.likeness(chosen, candidates)
        return np.where(np.array(repeats) | (likeness > SYNONYMS), 0, 1 - 0.65 * likeness)
