"""Replacing a file so that a reader, or a crash, sees the old one or the new one, whole."""

import errno
import logging
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from carclust.access import Access, drafting
from carclust.errors import InputError
from carclust.locks import NoLocksError, lock

_DRAFT = re.compile(r"\.carclust-[0-9a-f]{12}\.partial")
_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write to. It takes the place of `path` only if the block succeeds."""
    with writing(path):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file instead.")
        if path.exists() and not path.is_file():  # a device or a pipe cannot be swapped
            yield path
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target.parent)
        draft = target.with_name(f".carclust-{secrets.token_hex(6)}.partial")
        with _claimed(draft), drafting() as inputs:
            usual = create_private(draft)
            yield draft
            sync(draft)
            set_mode(draft, usual, target, inputs.access)
            draft.replace(target)
            sync(target.parent)


def create_private(path: Path) -> int:
    """Create a file that only its owner can open. Returns the mode that new files there get."""
    path.touch(exist_ok=False)
    usual = path.stat().st_mode
    path.unlink()  # whoever opened it meanwhile could otherwise go on reading
    path.touch(0o600, exist_ok=False)
    return usual


def set_mode(path: Path, usual: int, replaced: Path, access: Access) -> None:
    """Give a new file the mode of the one that it replaces, or else `usual`, within `access`."""
    wanted = replaced.stat().st_mode if replaced.exists() else usual
    with suppress(PermissionError):  # a file system with no modes, such as FAT
        path.chmod(access.narrowed(wanted, path.stat().st_gid))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into a message that names `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(
            f"Cannot write {path}: {cause}. Check the folder's free space and permissions."
        ) from error


def sync(path: Path) -> None:
    """Flush a file or a folder's entries to the disk, where the file system has a way to."""
    is_folder = path.is_dir()
    if is_folder and (os.name == "nt" or not os.access(path, os.R_OK)):  # as in a drop box
        return
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise
    finally:
        os.close(descriptor)


@contextmanager
def _claimed(draft: Path) -> Iterator[None]:
    """Hold the lock that marks a draft's writer as alive, and remove what is left afterwards."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lock(_lock_file(draft), wait=True))
        except NoLocksError as error:
            logging.getLogger("carclust").warning(
                "warning: %s Outputs are safe, but a killed command's draft is not removed.", error
            )
        try:
            yield
        finally:
            _discard(draft)


def _lock_file(draft: Path) -> Path:
    return draft.with_name(draft.name + ".lock")


def _discard(draft: Path) -> None:
    draft.unlink(missing_ok=True)
    with suppress(PermissionError):  # Windows removes a lock file itself, on release
        _lock_file(draft).unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in {path.with_name(path.name.removesuffix(".lock")) for path in folder.glob(".car*")}:
        if _DRAFT.fullmatch(draft.name):
            with suppress(OSError, NoLocksError), lock(_lock_file(draft), wait=False):
                _discard(draft)
