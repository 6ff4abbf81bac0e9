"""What the user is told about a plan."""

from carclust.errors import InputError
from carclust.features.infer.placeholders import shown_placeholders
from carclust.features.infer.roles import RoleDecision
from carclust.features.parse.cells import quoted
from carclust.features.plan import Plan
from carclust.features.recipe.schema import Rule
from carclust.observer import Observer

_MOST_LISTED = 5
_MOST_UNUSED = 30


def warn_of_doubts(
    decisions: list[RoleDecision], rules: dict[str, Rule], observer: Observer
) -> None:
    """Warn of columns left out, placeholders, far values, guessed marks and idle weights."""
    warnings = [decision.warning for decision in decisions if decision.warning]
    for warning in warnings[: 2 * _MOST_LISTED]:
        observer.warn(warning)
    if len(warnings) > 2 * _MOST_LISTED:
        observer.warn(f"{len(warnings) - 2 * _MOST_LISTED:,} more columns are left out.")
    columns = [decision.column for decision in decisions]
    if found := [c for c in columns if c.placeholders and rules[c.origin].placeholders is None]:
        values = listed([f"{shown_placeholders(c)} in {c.name}" for c in found], "; ")
        observer.warn(
            f"Placeholders are taken as missing: {values}. If a value is real, give its column "
            "`placeholders = []` in a recipe."
        )
    if far := [decision.far for decision in decisions if decision.far]:
        observer.warn(
            f"Some values are far out of line: {listed(far, '; ')}. If they are typing errors or "
            "placeholders, correct them or give --missing COL=VALUE."
        )
    if guessed := [decision for decision in decisions if decision.unclear]:
        column, example = guessed[0].column, guessed[0].unclear
        other, other_mark = ("a comma", ",") if column.decimal == "." else ("a point", ".")
        observer.warn(
            f"The decimal mark of {listed([f.column.name for f in guessed])} is unclear from "
            f"cells such as {quoted(example)}, and was taken as '{column.decimal}'. "
            f"If it is {other}, give --decimal '{other_mark}'."
        )
    used = {name for f in decisions if f.column.parsed for name in (f.column.name, f.column.origin)}
    if idle := [n for n, rule in rules.items() if rule.weight and not rule.role and n not in used]:
        observer.warn(f"The weight of {listed(idle)} has no effect, since it is not a feature.")


def note_unused(plan: Plan, observer: Observer) -> None:
    """Name the columns that the model does not use, in one line."""
    if names := [column.name for column in plan.unused]:
        more = f" and {len(names) - _MOST_UNUSED:,} more" if len(names) > _MOST_UNUSED else ""
        shown = ", ".join(" ".join(name.split()) for name in names[:_MOST_UNUSED])
        observer.note(f"Columns not used: {shown}{more}. The model's recipe.toml says why.")


def refuse_without_features(plan: Plan) -> None:
    """Refuse a table that gives nothing to fit on."""
    if not plan.features:
        reasons = listed([f"{column.name} ({column.reason})" for column in plan.columns])
        raise InputError(
            f"The table has no usable column: {reasons}. "
            "Choose some with --number, --category or --text."
        )


def listed(items: list[str], gap: str = ", ") -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return gap.join(items[:_MOST_LISTED]) + more
