"""Keeping what carclust writes as private as what it read.

A file is no wider than any input that is open at any time while the file is being written.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Access:
    """The most that a copy of some data may allow."""

    mode: int = 0o777
    groups: frozenset[int] = frozenset()  # those of the inputs that not everyone can read

    @classmethod
    def of(cls, files: Iterable[Path | int]) -> "Access":
        """What all these paths or descriptors allow. A pipe's mode says nothing of its data."""
        access = cls()
        for file in files:
            with suppress(OSError, ValueError):  # reading it will explain
                found = os.stat(file)  # noqa: PTH116
                if stat.S_ISREG(found.st_mode):
                    groups = () if found.st_mode & stat.S_IROTH else (found.st_gid,)
                    access &= cls(stat.S_IMODE(found.st_mode), frozenset(groups))
        return access

    def __and__(self, other: "Access") -> "Access":
        return Access(self.mode & other.mode, self.groups | other.groups)

    def narrowed(self, mode: int, group: int) -> int:
        """What is left of `mode` for a file of this group. The owner keeps every right."""
        allowed = self.mode & ~stat.S_IRWXG if self.groups - {group} else self.mode
        return stat.S_IMODE(mode) & (allowed | stat.S_IRWXU)


PRIVATE = Access(stat.S_IRWXU)


@dataclass
class Draft:
    """A file being written, with what the inputs so far allow it."""

    access: Access


_inputs: ContextVar[Access | None] = ContextVar("inputs", default=None)
_drafts: ContextVar[tuple[Draft, ...]] = ContextVar("drafts", default=())


def open_inputs() -> Access:
    """What the inputs that are open now allow."""
    return _inputs.get() or Access()


@contextmanager
def no_wider_than(access: Access) -> Iterator[None]:
    """Hold to `access` the files that are being written, and those begun in the block."""
    for draft in _drafts.get():
        draft.access &= access
    token = _inputs.set(open_inputs() & access)
    try:
        yield
    finally:
        _inputs.reset(token)


@contextmanager
def drafting() -> Iterator[Draft]:
    """Follow the inputs that are opened while a file is written."""
    draft = Draft(open_inputs())
    token = _drafts.set((*_drafts.get(), draft))
    try:
        yield draft
    finally:
        _drafts.reset(token)
