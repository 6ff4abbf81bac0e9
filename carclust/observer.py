"""How the library talks to its caller: nothing below the command line prints."""

import logging

_log = logging.getLogger("carclust")


class Observer:
    """Receives progress, notes and warnings. This one sends them to the `carclust` logger."""

    def progress(self, task: str, done: int, total: int | None) -> None:
        """`done` of `total` units of `task` are finished; `total` is None when unknown."""

    def note(self, message: str) -> None:
        """Something worth knowing that needs no action."""
        _log.info(message)

    def warn(self, message: str) -> None:
        """Something that the user should check."""
        _log.warning(message)


class Silent(Observer):
    """Drops everything: for trial fits that the user did not ask for by name."""

    def note(self, message: str) -> None:
        """Drop the note."""

    def warn(self, message: str) -> None:
        """Drop the warning."""
