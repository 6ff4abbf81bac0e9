"""What the recipe and the options say about single parts of a split column."""

from msgspec.structs import replace

from carclust.errors import InputError, suggest
from carclust.features.infer.roles import RoleDecision
from carclust.features.parse.headers import Headers
from carclust.features.plan import Column
from carclust.features.recipe.schema import Recipe, Rule

_OF_ONE_PART = {"role", "weight", "view", "display", "feature"}


def part_rules(recipe: Recipe, inputs: list[str]) -> dict[str, Rule]:
    """The rules that name neither an input column nor one that the recipe derives."""
    known = set(inputs)
    return {n: rule for n, rule in recipe.columns.items() if n not in known and not rule.source}


def with_part_rules(
    parts: list[RoleDecision], of_parts: dict[str, Rule], rules: dict[str, Rule]
) -> list[RoleDecision]:
    """The parts under names that no other column has, weighted or ignored as the rules say."""
    taken = rules.keys() - of_parts.keys()
    columns: dict[str, Column] = {}
    for part in parts:
        name = part.column.name
        while name in taken or name in columns:
            name += "'"
        columns[name] = replace(part.column, name=name)
    headers = Headers(list(columns))
    for typed, rule in of_parts.items():
        if not (found := headers.find(typed)):
            raise InputError(
                f"The table has no column {typed!r}, and none is split into it."
                f"{suggest(typed, [*taken, *columns])}"
            )
        columns[found] = _ruled(columns[found], rule)
    return [part._replace(column=c) for part, c in zip(parts, columns.values(), strict=True)]


def _ruled(part: Column, rule: Rule) -> Column:
    others = replace(rule, **dict.fromkeys(_OF_ONE_PART))
    if others != Rule() or rule.role not in (None, "number", "ignored"):
        raise InputError(
            f"{part.name} is a part of {part.origin}, and can only be ignored or given a weight, "
            f"a view or a display name. Give anything else to {part.origin}."
        )
    if rule.role == "ignored":
        reason = "as the recipe or --ignore says"
        return Column(name=part.name, role="ignored", reason=reason, source=part.source)
    return replace(
        part,
        weight=rule.weight or part.weight,
        view=rule.view or part.view,
        display=(rule.display or "").strip(),
        feature=part.feature if rule.feature is None else rule.feature,
    )
