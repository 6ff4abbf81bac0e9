"""Sorting a stage's keyword arguments into validated groups."""

from collections.abc import Collection, Mapping
from typing import Any

from carclust.errors import UsageError, suggest
from carclust.methods.registry import require_method
from carclust.settings import (
    ColumnFlags,
    Compute,
    Limits,
    Options,
    Reading,
    T,
    Training,
    Writing,
    validated,
)

FIT_GROUPS = (Reading, ColumnFlags, Compute, Writing, Limits)
_SAME_THING = (("steps", "epochs"), ("pretrain_steps", "pretrain_epochs"))
_SCIKIT_LEARN_NAMES = {
    "n_clusters": "k",
    "n_components": "k",
    "random_state": "seed",
    "n_jobs": "threads",
    "max_iter": "steps",
    "tol": "tolerance",
}


class ParsedOptions:
    """The options that a caller gave. None means that one was not given."""

    def __init__(
        self, options: Mapping[str, Any], *groups: type[Options], training: Collection[str] = ()
    ) -> None:
        accepted = {*training, *(name for group in groups for name in group.__struct_fields__)}
        self._options = {name: _plain(v) for name, v in options.items() if v is not None}
        for name in self._options.keys() - accepted:
            ours = _SCIKIT_LEARN_NAMES.get(name)
            hint = f" Here it is called {ours!r}." if ours in accepted else suggest(name, accepted)
            raise UsageError(f"Unknown option {name!r}.{hint}")
        self.reading = self._group(Reading)
        self.columns = self._group(ColumnFlags)
        self.compute = self._group(Compute)
        self.writing = self._group(Writing)
        self.limits = self._group(Limits)
        checked = self._group(Training)
        require_method(checked.method)
        self.training = {n: getattr(checked, n) for n in self._options if n in training}
        for pair in _SAME_THING:
            if all(name in self.training for name in pair):
                raise UsageError(f"Give {flag(pair[0])} or {flag(pair[1])}, not both.")

    def _group(self, group: type[T]) -> T:
        values = {n: v for n, v in self._options.items() if n in group.__struct_fields__}
        for name, value in values.items():
            if isinstance(value, str) and getattr(group(), name) == ():
                values[name] = [value]  # one column, where several may be given
        return validated(group, values)


def overlaid(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """Training settings in which `top` wins, also where it counts steps and `base` epochs."""
    beaten = {name for pair in _SAME_THING if top.keys() & pair for name in pair}
    return {**{name: value for name, value in base.items() if name not in beaten}, **top}


def flag(name: str) -> str:
    """An option's name on the command line."""
    return "-k" if name == "k" else "--" + name.replace("_", "-")


def _plain(value: Any) -> Any:
    """NumPy's scalars and arrays, as a grid search passes them, in Python's own types."""
    return value.tolist() if hasattr(value, "tolist") else value
