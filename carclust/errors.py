"""The failures that carclust expects. Each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class CarclustError(Exception):
    """An expected failure, with the exit code that the command line gives it."""

    exit_code = 1


class UsageError(CarclustError, ValueError):
    """Options that are wrong whatever the data."""

    exit_code = 2


class InputError(CarclustError, ValueError):
    """A bad table, recipe, model folder or environment."""

    exit_code = 3


class QualityError(CarclustError):
    """The data fails a quality limit, and nothing was replaced."""

    exit_code = 4


def suggest(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known name nearest to `name`, or "" if there is none."""
    by_folded = {option.casefold(): option for option in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.4)
    return f" Did you mean {by_folded[matches[0]]!r}?" if matches else ""
