"""What a breakdown shows, in sentences, and which of its values a reader is shown."""

from collections.abc import Sequence

from carclust.insight.breakdown.table import Breakdown, Presence, Value
from carclust.insight.naming.english import listed
from carclust.insight.profiles.segments import Segment
from carclust.insight.wording import percent, shorten

_DISCUSSED = 5
_LEAST_CHANGE = 0.01


def shown_values(by: Breakdown, most: int) -> list[Value]:
    """The commonest levels, or the latest periods."""
    if len(by.values) <= most:
        return by.values
    return by.named[-most:] if by.kind == "period" else by.named[:most]


def findings(by: Breakdown, segments: Sequence[Segment]) -> list[str]:
    """The latest change, or where each of the commonest values is strong and where it has gaps."""
    names = {segment.cluster: f"“{shorten(segment.name, 70)}”" for segment in segments}
    if by.kind == "period":
        return _changes(by.named, names)
    sizes = {segment.cluster: segment.size for segment in segments}
    sentences = []
    for value in sorted(by.named, key=lambda value: -value.count)[:_DISCUSSED]:
        parts = []
        if strong := [cell for cell in value.segments if cell.strong]:
            best = max(strong, key=lambda cell: cell.share)
            parts.append(
                f"strongest in {names[best.cluster]}, with {percent(best.share)} of it "
                f"against {percent(value.share)} overall"
            )
        gaps = sorted((c for c in value.segments if c.gap), key=lambda c: -sizes[c.cluster])
        for words, is_absent in (("absent from", True), ("scarce in", False)):
            if own := [str(c.cluster) for c in gaps if (c.count == 0) == is_absent]:
                more = [f"{len(own) - 6} more"] if len(own) > 6 else []
                shown = listed([*sorted(own[:6], key=int), *more])
                parts.append(f"{words} segment{'s' * (len(own) > 1)} {shown}")
        if parts:
            sentences.append(f"{shorten(value.value, 40)}: {'; '.join(parts)}.")
    return sentences


def _changes(periods: list[Value], names: dict[int, str]) -> list[str]:
    """Between the last two periods, passing over one of a few rows, such as a mistyped year."""
    least = min(10, sum(period.count for period in periods) / 50)
    solid = [period for period in periods if period.count >= least]
    if len(solid) < 2:
        return []
    before, now = solid[-2:]
    pairs = sorted(
        zip(before.segments, now.segments, strict=True), key=lambda p: p[0].mix - p[1].mix
    )
    moves = [(pairs[0], "grew", 1), (pairs[-1], "shrank", -1)]
    span = f"From {before.value} ({before.count:,} rows) to {now.value} ({now.count:,})"
    sentences = [
        f"{span}, {names[new.cluster]} {verb} most, from "
        f"{percent(old.mix)} to {percent(new.mix)} of the rows{_price_move(old, new)}."
        for (old, new), verb, sign in moves
        if sign * (new.mix - old.mix) >= _LEAST_CHANGE
    ]
    return sentences or [f"{span}, no segment's share moved a point."]


def _price_move(old: Presence, new: Presence) -> str:
    is_known = all(cell.priced >= max(3, cell.count / 2) for cell in (old, new))
    if not is_known or not old.median_price or new.median_price is None:
        return ""
    move = new.median_price / old.median_price - 1
    if abs(move) < _LEAST_CHANGE:
        return ""
    return f"; its median price {'rose' if move > 0 else 'fell'} {abs(move):.0%}"
