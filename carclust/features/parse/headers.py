"""Finding a named column in a table, which may be carclust's own output fed back in."""

import re
from itertools import count

from carclust.errors import InputError, suggest
from carclust.features.plan import Plan
from carclust.tables.headers import header_key

_TELLTALES = ("cluster", "segment", "confidence")
_OUTPUT = re.compile(
    r"(cluster|segment|confidence|issues|runnerup|why|neutrality|refusal|(?:probability|embedding)\d+)"
    r"((?:input)*)"
)


class Headers:
    """A table's column names, matched whatever their case and padding."""

    def __init__(self, columns: list[str]) -> None:
        self.columns = columns
        self._exact = set(columns)
        self._by_key = {header_key(name): name for name in reversed(columns)}
        # Each pass through carclust adds its columns, and `_input` to any that had their names.
        passes = next(
            depth
            for depth in count()
            if sum(name + "input" * depth in self._by_key for name in _TELLTALES) < 2 + (depth > 0)
        )
        self.outputs: set[str] = set()
        self._originals: dict[str, str] = {}
        for key, name in self._by_key.items():
            if match := _OUTPUT.fullmatch(key):
                if match[2].count("input") < passes:
                    self.outputs.add(name)
                else:
                    self._originals.setdefault(match[1], name)

    def find(self, name: str) -> str | None:
        """The table's spelling of `name`, if it has that column."""
        return (
            name if name in self._exact else self._by_key.get(header_key(name)) or self._kept(name)
        )

    def find_input(self, name: str) -> str | None:
        """The same, preferring the user's own `segment` or `segment_input` to carclust's."""
        found = self.find(name)
        return (self._kept(name) or found) if found in self.outputs else found

    def _kept(self, name: str) -> str | None:
        match = _OUTPUT.fullmatch(header_key(name))
        return self._originals.get(match[1]) if match else None


def match_columns(plan: Plan, columns: list[str], table_name: str) -> dict[str, str]:
    """The table's name for each input column of the plan that it has. Features must be there."""
    headers = Headers(columns)
    found = {c.origin: name for c in plan.columns if (name := headers.find_input(c.origin))}
    absent = list(dict.fromkeys(c.origin for c in plan.required if c.origin not in found))
    if absent:
        spare = set(columns) - set(found.values())
        listed = ", ".join(map(repr, absent[:8]))
        more = f" and {len(absent) - 8:,} more" if len(absent) > 8 else ""
        raise InputError(
            f"{table_name} lacks the column{'s' * (len(absent) > 1)} {listed}{more}, which the "
            f"model was fitted on.{suggest(absent[0], sorted(spare))} Add or rename "
            f"{'them' if len(absent) > 1 else 'it'}, or fit a model on this table."
        )
    return found
