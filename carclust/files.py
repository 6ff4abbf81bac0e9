"""Replacing a file so that a reader, or a crash, sees the old one or the new one, whole."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from carclust.errors import InputError

_DRAFT = re.compile(r"\.carclust-[0-9a-f]{12}\.partial")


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
        with _claim(draft):
            try:
                draft.touch()
                if target.exists():
                    draft.chmod(target.stat().st_mode | 0o200)
                yield draft
                sync(draft)
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
                sync(target.parent)
            finally:
                _discard(draft)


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
    """Flush a file or a folder's entries to the disk."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _claim(draft: Path, wait: bool = True) -> FileLock:
    """The lock that a live writer holds on its draft. The system frees it if the writer dies."""
    return FileLock(draft.with_name(draft.name + ".lock"), blocking=wait)


def _discard(draft: Path) -> None:
    draft.unlink(missing_ok=True)
    with suppress(PermissionError):  # Windows removes a lock file itself, on release
        Path(_claim(draft).lock_file).unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in {path.with_name(path.name.removesuffix(".lock")) for path in folder.glob(".car*")}:
        if _DRAFT.fullmatch(draft.name):
            with suppress(Timeout, OSError), _claim(draft, wait=False):
                _discard(draft)
