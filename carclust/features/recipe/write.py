"""The recipe that `preprocess` writes: what was chosen and inferred, as TOML to edit."""

from typing import Any

import msgspec
import tomli_w
from msgspec.structs import replace

from carclust.features.parse.headers import Headers
from carclust.features.plan import Column, Plan
from carclust.features.recipe.schema import Recipe, Rule

_INTRODUCTION = """\
# Edit this recipe and pass it back with --recipe. Unchanged, it gives the same features.
# A column takes: role (number, category, text, label or ignored), weight, missing, placeholders,
# aliases, split, arithmetic, unit, decimal, day_first, first_word, bins, order, pool, feature,
# view, display, and source for a new column.
"""


def recipe_text(recipe: Recipe, plan: Plan) -> str:
    """The resolved recipe with each column's role, commented with the reasons."""
    top = replace(recipe, carprice=False, name_column=plan.name_column or "", columns={})
    parts = [_INTRODUCTION, tomli_w.dumps(_set_values(msgspec.to_builtins(top)))]
    named = Headers(list(recipe.columns))
    split = {column.name for column in plan.columns if column.split}
    pieces: dict[str, list[Column]] = {}
    for column in plan.columns:
        if column.source in split and not _derived(column, recipe):
            pieces.setdefault(column.origin, []).append(column)
    for column in plan.columns:
        is_pixel = plan.image_shape and column.role == "number"
        if column in pieces.get(column.origin, ()):
            if typed := named.find(column.name):
                parts.append("\n".join(_table(column, recipe.columns[typed])) + "\n")
        elif not is_pixel or column.name in recipe.columns:
            rule = recipe.columns.get(column.name, Rule())
            parts.append(_column_text(column, rule, pieces.get(column.name, [])))
    return "\n".join(parts)


def _derived(column: Column, recipe: Recipe) -> bool:
    return bool(recipe.columns.get(column.name, Rule()).source)


def _table(column: Column, rule: Rule) -> list[str]:
    table = tomli_w.dumps({"columns": {column.name: {}}}).strip()
    lines = [f"{table}  # {_printable(column.reason)}"]
    return lines + [_line(key, value) for key, value in msgspec.to_builtins(rule).items()]


def _column_text(column: Column, rule: Rule, pieces: list[Column]) -> str:
    only_split = column.split and column.role == "ignored"
    pinned = replace(
        rule,
        role=None if only_split else column.role,
        unit=column.unit or (rule.unit if column.split else None),
        split=column.split or rule.split,
        arithmetic=True if column.computed else rule.arithmetic,
        aliases={},
    )
    placeholders = {value for part in (column, *pieces) for value in part.placeholders}
    if placeholders and not pieces:
        pinned = replace(pinned, placeholders=column.placeholders)
    lines = _table(column, pinned)
    if placeholders:
        lines.append("# Placeholders count as missing. To keep them, set placeholders = [].")
    if column.split:
        lines.append("# To read each cell as one value, set split = false.")
        lines += [f"#   {_printable(f'{part.name}: {part.reason}')}" for part in pieces]
    lines += ["aliases." + _line(old, new) for old, new in rule.aliases.items()]
    if column.misspelt:
        lines.append("# Possible misspellings. Remove the # from a line to merge its two levels.")
        lines += ["# aliases." + _line(old, new) for old, new in column.misspelt.items()]
    return "\n".join(lines) + "\n"


def _line(key: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"{key} = [{', '.join(_line('v', item).removeprefix('v = ') for item in value)}]"
    return tomli_w.dumps({key: value}).strip()


def _set_values(values: dict[str, Any]) -> dict[str, Any]:
    """Without nulls, which TOML lacks, and without empty tables."""
    return {
        key: _set_values(value) if isinstance(value, dict) else value
        for key, value in values.items()
        if value is not None and value != {}
    }


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)
