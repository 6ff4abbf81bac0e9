"""File locks that the system frees when their holder dies."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from carclust.errors import InputError

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


class NoLocksError(InputError):
    """The file system has no locks, as some network ones do not."""


@contextmanager
def lock(path: Path, wait: bool) -> Iterator[None]:
    """Hold the lock of this name. Raises TimeoutError if another does and `wait` is off."""
    from filelock import FileLock

    # The fallback is a marker file, which a killed holder leaves for the next one to wait on.
    held = FileLock(path, blocking=wait, fallback_to_soft=False)
    try:
        held.acquire()
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        raise NoLocksError(
            f"The file system of {path.parent} has no file locks ({os.strerror(error.errno)})."
        ) from error
    try:
        yield
    finally:
        held.release()
