"""From a sample of a table and a recipe to the column plan."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from carclust.errors import InputError
from carclust.features.infer import identifiers
from carclust.features.infer.messages import listed, refuse_without_features, warn_of_doubts
from carclust.features.infer.parts.quantities import Marks
from carclust.features.infer.parts.rules import part_rules, with_part_rules
from carclust.features.infer.parts.splitting import with_parts
from carclust.features.infer.roles import (
    ColumnContext,
    RoleDecision,
    decide,
    decide_volume,
    decide_within,
)
from carclust.features.infer.titles import with_titles
from carclust.features.parse.cells import is_numeric, quoted
from carclust.features.parse.headers import Headers, match_columns
from carclust.features.parse.levels import count_levels, with_levels
from carclust.features.parse.numbers import decimal_mark
from carclust.features.parse.numbers.affixes import affix_of
from carclust.features.parse.numbers.numerals import bare_values, cast
from carclust.features.plan import Column, Plan
from carclust.features.recipe.schema import Recipe, Rule
from carclust.observer import Observer
from carclust.tables.cells import as_text, content, declared_unit, flat
from carclust.tables.sampling import Sample


def infer_plan(sample: Sample, recipe: Recipe, observer: Observer) -> Plan:
    """Decide how to read every column. `recipe` comes from `resolve_recipe`."""
    rules = dict.fromkeys(sample.cells.column_names, Rule()) | recipe.columns
    evidence = _TableEvidence(sample, recipe, rules)
    of_parts = part_rules(recipe, sample.cells.column_names)
    found = [evidence.decisions(name) for name in rules if name not in of_parts]
    decisions = [whole for whole, *_ in found]
    decisions += with_part_rules([part for _, *parts in found for part in parts], of_parts, rules)
    plan = Plan(
        columns=tuple(_displayed(decision.column, rules) for decision in decisions),
        name_column=_name_column(decisions, recipe, evidence.label),
        image_shape=_image_shape(recipe, decisions),
        volume=recipe.volume or None,
        within=recipe.within or None,
        known=recipe.known or None,
    )
    plan = with_titles(plan, sample, recipe)
    taken_in = {column.name: column for column in plan.columns if column.parsed}
    decisions = [
        RoleDecision(taken_in[d.column.name])
        if d.column.name in taken_in and d.column.role != taken_in[d.column.name].role
        else d
        for d in decisions
    ]
    warn_of_doubts(decisions, rules, observer)
    refuse_without_features(plan)
    return plan


def _displayed(column: Column, rules: dict[str, Rule]) -> Column:
    display = rules.get(column.name, Rule()).display
    return replace(column, display=display.strip()) if display else column


class _TableEvidence:
    """What the table as a whole shows. The label column is never looked at."""

    def __init__(self, sample: Sample, recipe: Recipe, rules: dict[str, Rule]) -> None:
        self._sample, self._recipe, self._rules = sample, recipe, rules
        names = sample.cells.column_names
        self.label = next((name for name, rule in rules.items() if rule.role == "label"), None)
        self._outputs = {n for n in Headers(names).outputs if rules[n].role in (None, "ignored")}
        self._outputs -= {recipe.volume, recipe.within}
        self._fields = dict(zip(names, sample.cells.schema, strict=True))
        self._cells = {
            name: _in_order(flat(column))
            for name, column in zip(names, sample.cells.columns, strict=True)
            if name not in (self.label, recipe.known) and name not in self._outputs
        }
        self._evidence = {name: decimal_mark.weigh(cells) for name, cells in self._cells.items()}
        self._usual_mark = decimal_mark.usual_mark(self._evidence.values())
        self._na_is_missing = any(map(_has_na_among_numbers, self._cells.values()))
        unnamed_first = len(names) > 1 and names[0] == "column_1" and names[1] != "column_2"
        self._index = names[0] if unnamed_first else None

    def decisions(self, name: str) -> list[RoleDecision]:
        """Decide on one input or derived column, and then on any parts that it is split into."""
        rule = self._rules[name]
        origin = rule.source or name
        if name == self._recipe.known:
            reason = "your own segments, used as examples"
            return [RoleDecision(Column(name=name, role="ignored", reason=reason))]
        ignored = rule.role == "ignored" and name not in (self._recipe.volume, self._recipe.within)
        if name == self.label or origin not in self._cells or ignored:
            return [_set_aside(name, rule, self._cells.get(name), origin in self._outputs)]
        rule = _inheriting(rule, self._rules[origin])
        evidence = self._evidence[origin]
        mark, sure = decimal_mark.mark_to_fit(evidence, self._usual_mark)
        if name == self._recipe.volume and evidence.doubtful and not evidence.lead:
            mark, sure = evidence.whole, True
        chosen = rule.decimal or self._recipe.reading.decimal
        context = ColumnContext(
            self._sample.rows,
            self._sample.levels.get(origin, []),
            self._na_is_missing,
            pandas_index=name == self._index,
            pixels=bool(self._recipe.image_shape),
        )
        unit = rule.unit or self._declared_unit(origin)
        column = replace(_with_steps(name, rule), decimal=chosen or mark, unit=unit)
        if name == self._recipe.volume:
            decision = decide_volume(self._cells[origin], column, rule)
        elif name == self._recipe.within:
            decision = decide_within(self._cells[origin], column, rule, context)
        else:
            by_parts = rule.role == "number" and isinstance(rule.split, str)
            asked = replace(rule, role=None) if by_parts else rule
            decision = decide(self._cells[origin], column, asked, context)
        if decision.column.role == "number" and not (sure or chosen or decision.column.date):
            decision = decision._replace(unclear=evidence.example)
        if name in (self._recipe.volume, self._recipe.within) or context.pixels:
            return [decision]
        return with_parts(
            decision, self._cells[origin], column, rule, Marks(chosen, self._usual_mark)
        )

    def _declared_unit(self, name: str) -> str:
        """The unit that the file gives under the column's header, if carclust can read it."""
        unit = declared_unit(self._fields[name])
        term = affix_of("", unit)
        return unit if term and term.spelling and term.unit.known else ""


def extend_plan(plan: Plan, sample: Sample, observer: Observer) -> Plan:
    """The plan with every decision kept, and the sample's new levels appended."""
    found = match_columns(plan, sample.cells.column_names, "The table")
    columns = []
    for column in plan.columns:
        if column.role == "category" and not column.ordered and column.origin in found:
            name, known = found[column.origin], len(column.levels)
            counts = count_levels(flat(sample.cells.column(name)), column, na_is_missing=False)
            column = with_levels(column, counts, sample.levels.get(name, []))
            if new := column.levels[known:]:
                observer.note(f"New in {column.name}: {listed([quoted(level) for level in new])}.")
        columns.append(column)
    return replace(plan, columns=tuple(columns))


def _in_order(cells: pa.Array) -> pa.Array:
    """A column sorted by itself, so that no glance at it and no tie depends on the rows' order."""
    if is_numeric(cells):
        return cells
    cells = cells if pa.types.is_temporal(cells.type) else as_text(cells)
    if cells.type == pa.string() and (values := bare_values(cells)) is not None:
        is_clear = b"." not in content(cells) or decimal_mark.is_plainly_pointed(cells, 8)
        return cells if is_clear else cells.take(np.argsort(values))
    return cells.take(pc.array_sort_indices(cells))


def _inheriting(rule: Rule, source: Rule) -> Rule:
    """A derived column reads its source's cells as the source does, and has its weight."""
    if not rule.source:
        return rule
    weights = (
        (source.weight, rule.weight) if source.feature is False else (rule.weight, source.weight)
    )
    return replace(
        rule,
        weight=weights[0] or weights[1],
        unit=rule.unit or source.unit,
        decimal=rule.decimal or source.decimal,
        day_first=source.day_first if rule.day_first is None else rule.day_first,
        arithmetic=source.arithmetic if rule.arithmetic is None else rule.arithmetic,
        placeholders=source.placeholders if rule.placeholders is None else rule.placeholders,
        missing=source.missing + rule.missing,
        aliases=source.aliases | rule.aliases,
    )


def _with_steps(name: str, rule: Rule) -> Column:
    if rule.unit and not affix_of("", rule.unit):
        raise InputError(f"The recipe gives {name} the unit {rule.unit!r}, which is not a unit.")
    return Column(
        name=name,
        role="ignored",
        reason="",
        source=rule.source,
        feature=rule.feature is not False,
        weight=rule.weight or 1.0,
        view=rule.view,
        first_word=bool(rule.first_word),
        aliases={old: str(new) for old, new in rule.aliases.items()},
        missing_values=tuple(map(str, rule.missing)),
        unit=rule.unit or "",
        exact_units=True,
        arithmetic=rule.arithmetic is not False,
        day_first=rule.day_first,
        pooled=rule.pool is not False,
    )


def _set_aside(name: str, rule: Rule, cells: pa.Array | None, is_output: bool) -> RoleDecision:
    """The label, carclust's own output, or a column that the user leaves out."""
    if rule.role == "label":
        reason = "known classes, used only for scoring"
        return RoleDecision(replace(_with_steps(name, rule), role="label", reason=reason))
    reason = "carclust's own output" if is_output else "as the recipe or --ignore says"
    column = Column(name=name, role="ignored", reason=reason, source=rule.source)
    named = identifiers.naming_strength(name) == 2
    return RoleDecision(
        column, distinct_names=len(as_text(cells).unique()) if cells and named else 0
    )


def _has_na_among_numbers(cells: pa.Array) -> bool:
    """R writes NA for every missing cell. In a table that does, NA is no category's level."""
    if cells.type != pa.string() or b"A" not in (raw := content(cells)) or b"NA" not in raw:
        return False
    others = cells.filter(pc.invert(pc.is_in(cells, pa.array(["NA", ""]))))
    return len(others) > 0 and cast(pc.replace_substring(others, ",", ".")) is not None


def _name_column(decisions: list[RoleDecision], recipe: Recipe, label: str | None) -> str | None:
    """The best header for a name, then words before identifiers, then the most distinct."""
    if recipe.name_column is not None and recipe.name_column not in (label, recipe.known or None):
        return recipe.name_column or None

    def merit(decision: RoleDecision) -> tuple[int, bool, int]:
        strength = identifiers.naming_strength(decision.column.name)
        return strength, decision.column.is_name, decision.distinct_names

    named = [
        decision
        for decision in decisions
        if not decision.column.source
        and (
            decision.distinct_names > 1
            or (merit(decision)[0] == 2 and decision.column.role == "category")
        )
    ]
    return max(named, key=merit).column.name if named else None


def _image_shape(recipe: Recipe, decisions: list[RoleDecision]) -> tuple[int, int] | None:
    if not recipe.image_shape:
        return None
    height, width = map(int, re.split("[xX]", recipe.image_shape))
    pixels = sum(f.column.role == "number" and f.column.feature for f in decisions)
    if pixels != height * width:
        raise InputError(
            f"An image of {height}x{width} has {height * width:,} pixels, but the table has "
            f"{pixels:,} number columns. Correct --image-shape, or --label or --ignore the others."
        )
    return height, width
