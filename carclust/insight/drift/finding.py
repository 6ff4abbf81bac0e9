"""What a check has found."""

import msgspec

from carclust.features.plan import Column


class Drift(msgspec.Struct, frozen=True, kw_only=True):
    """A change in a column, or in the whole table. Gross drift makes the labels meaningless."""

    column: str | None
    gross: bool
    message: str


def column_drift(column: Column, gross: bool, change: str) -> Drift:
    """The finding that a column has undergone `change`, a sentence without its subject."""
    message = f"Column {title(column)} {change}" + ("" if change.endswith("?") else ".")
    return Drift(column=column.name, gross=bool(gross), message=message)


def worst_of_each(found: list[Drift]) -> list[Drift]:
    """One finding for each column, the gross ones first. Of two alike, the earlier is kept."""
    worst: dict[str | None, Drift] = {}
    for drift in sorted(found, key=lambda drift: not drift.gross):
        worst.setdefault(drift.column, drift)
    return list(worst.values())


def title(column: Column) -> str:
    """A column's name in a message, with the input column that the user would correct."""
    name, source = column.name, column.source
    return f"{name!r} (from {source!r})" if source and source != name else repr(name)
