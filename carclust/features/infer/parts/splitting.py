"""Giving one column several features, where its cells hold several values."""

import pyarrow as pa
from msgspec.structs import replace

from carclust.errors import InputError
from carclust.features.infer import identifiers
from carclust.features.infer.parts.quantities import Marks, as_amounts, as_sizes, measured
from carclust.features.infer.parts.tags import as_tags
from carclust.features.infer.parts.versions import as_versions, names_versions
from carclust.features.infer.placeholders import without_placeholders
from carclust.features.infer.roles import MOSTLY_EMPTY, RoleDecision
from carclust.features.parse.cells import is_numeric
from carclust.features.parse.parts.reader import CompoundCells
from carclust.features.plan import Column, SplitKind
from carclust.features.recipe.schema import Rule

_KINDS: tuple[SplitKind, ...] = ("sizes", "amounts", "versions", "tags")


def with_parts(
    whole: RoleDecision, cells: pa.Array, steps: Column, rule: Rule, marks: Marks
) -> list[RoleDecision]:
    """The decision on a column, revised if it is to be split, and then one for each part.

    `whole` reads each cell as one value, and `steps` is the column before it had a role.
    """
    forced = isinstance(rule.split, str)
    if not (kinds := _worth_trying(whole, cells, rule)):
        return [whole]
    compound = CompoundCells(cells, steps)
    if not rule.split and compound.counts[compound.filled].sum() < (1 - MOSTLY_EMPTY) * len(cells):
        return [whole]
    for kind in kinds:
        if found := _split(kind, whole, compound, steps, rule, marks):
            return found
    if forced and compound.counts[compound.filled].any():
        raise InputError(
            f"The recipe splits {steps.name} into {rule.split}, but its cells hold none. "
            "Remove that line, or set split = false."
        )
    return [whole]


def _worth_trying(whole: RoleDecision, cells: pa.Array, rule: Rule) -> tuple[SplitKind, ...]:
    column = whole.column
    if isinstance(rule.split, str):
        return (rule.split,)
    chosen = rule.role or rule.order or rule.bins or rule.source or rule.first_word
    if not (rule.split or (rule.split is None and not chosen)) or is_numeric(cells):
        return ()
    if column.role == "number":
        versions: tuple[SplitKind, ...] = ("versions",) if names_versions(column.name) else ()
        unread = column.unreadable >= max(2, 0.02 * (len(cells) - column.missing))
        if not unread or column.date:
            return versions
        return (*versions, "amounts" if column.unit else "tags")
    is_code = identifiers.is_code(column.name) or identifiers.is_identifier(column.name)
    if column.role == "text":
        return ("tags",)
    return _KINDS if (column.parsed or column.is_name or whole.mixed) and not is_code else ()


def _split(
    kind: SplitKind,
    whole: RoleDecision,
    cells: CompoundCells,
    steps: Column,
    rule: Rule,
    marks: Marks,
) -> list[RoleDecision] | None:
    forced = rule.split == kind
    if kind == "versions":
        column = as_versions(cells, steps, forced)
        return [RoleDecision(column)] if column else None
    all_said = True
    if kind == "tags":
        reason, columns = as_tags(cells, steps, forced) or ("", [])
        parts = list(map(RoleDecision, columns))
    else:
        if kind == "sizes":
            all_said, columns = as_sizes(cells, steps, forced, marks) or (True, [])
        else:
            columns = as_amounts(cells, steps, forced, marks) or []
        parts = [part for column in columns if (part := _if_varied(cells, column, rule, marks))]
        reason = f"{kind}, split into numbers"
    if not parts:
        return None
    if not parts[0].column.source:  # the first amount stands for the cell
        first = parts[0]._replace(column=replace(parts[0].column, split=kind))
        return [first if rule.role in (None, "number") else whole, *parts[1:]]
    if rule.role in ("category", "text") or not all_said:
        return [whole._replace(column=replace(whole.column, split=kind), warning=""), *parts]
    missing = int(cells.counts[~cells.filled].sum())
    source = Column(name=steps.name, role="ignored", reason=reason, split=kind, missing=missing)
    return [RoleDecision(source), *parts]


def _if_varied(
    cells: CompoundCells, column: Column, rule: Rule, marks: Marks
) -> RoleDecision | None:
    column, ordered = measured(cells, column)
    if column.part not in ("count", "total"):
        column, ordered = without_placeholders(column, ordered, rule.placeholders)
    if not len(ordered) or ordered[0] == ordered[-1]:
        return None
    unclear = marks.settle(cells.pieces(column))[1] if column.part != "count" else ""
    return RoleDecision(column, unclear=unclear)
