"""A set of files in one folder that changes all at once, as readers and crashes see it.

A commit writes the new files into a staging folder and renames that to the incoming folder: from
that moment the new set is the current one. Its files then move to their fixed places, the manifest
last. Readers look in the incoming folder first, and the next writer finishes an interrupted move.
"""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from carclust.errors import InputError
from carclust.files import sync, writing
from carclust.store.editable import EDITABLE, back_up, is_edited
from carclust.store.manifest import MANIFEST, RESTORE, digest, read_manifest, write_manifest

_STAGING = ".carclust-staging"
_INCOMING = ".carclust-incoming"


@dataclass(frozen=True)
class Bundle:
    """One version of a folder's files, in memory and checked against its manifest."""

    folder: Path
    manifest: dict[str, Any]
    files: dict[str, bytes]  # the hashed files, and those editable ones that exist


def read_bundle(folder: Path) -> Bundle | None:
    """The current version, whole, or None if the folder has none. Takes no lock."""
    while (content := _read(folder, MANIFEST)) is not None:
        manifest = read_manifest(content, folder / MANIFEST)
        found = {name: _read(folder, name) for name in (*manifest["files"], *EDITABLE)}
        if _read(folder, MANIFEST) != content:
            continue  # a commit overtook this read
        files = {name: data for name, data in found.items() if data is not None}
        for name, expected in manifest["files"].items():
            if name not in files or digest(files[name]) != expected:
                fault = "has changed since it was written" if name in files else "is missing"
                raise InputError(f"{folder / name} {fault}. {RESTORE}")
        return Bundle(folder, manifest, files) if manifest["files"] else None
    return None


def current_manifest(folder: Path) -> dict[str, Any] | None:
    """The current manifest alone, with no check of its files."""
    content = _read(folder, MANIFEST)
    return None if content is None else read_manifest(content, folder / MANIFEST)


def commit(folder: Path, body: Mapping[str, Any], files: Mapping[str, bytes]) -> list[str]:
    """Make `files` the current version, under the writer's lock. Returns a note for each backup."""
    hashed = {name: content for name, content in files.items() if name not in EDITABLE}
    staging = folder / _STAGING
    with writing(folder):
        recover(folder)
        try:
            staging.mkdir(parents=True)
            for name, content in {**files, MANIFEST: write_manifest(body, hashed)}.items():
                (staging / name).write_bytes(content)
                sync(staging / name)
            sync(staging)
            staging.rename(folder / _INCOMING)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        sync(folder)
        return recover(folder)


def discard(folder: Path) -> None:
    """Remove the folder's version, and the folder too if nothing else is in it."""
    if owned_files(folder):
        commit(folder, {}, {})
        (folder / MANIFEST).unlink()
        with suppress(OSError):
            folder.rmdir()


def recover(folder: Path) -> list[str]:
    """Drop a commit that never happened, and finish one that did. Returns a note a backup."""
    shutil.rmtree(folder / _STAGING, ignore_errors=True)
    incoming, notes = folder / _INCOMING, []
    if (incoming / MANIFEST).exists():
        owned, wanted = owned_files(folder), owned_files(incoming)
        for name in owned - wanted:
            (folder / name).unlink(missing_ok=True)
        for new in sorted(incoming.iterdir(), key=lambda path: path.name == MANIFEST):
            old = folder / new.name
            if old.exists():
                if new.name not in owned and _is_users(old):
                    notes.append(back_up(old))
                shutil.copymode(old, new)  # a file that the user made private stays so
            new.replace(old)
        sync(folder)
    shutil.rmtree(incoming, ignore_errors=True)
    return notes


def owned_files(folder: Path) -> set[str]:
    """The files that the folder's own manifest vouches for, itself among them."""
    with suppress(OSError, InputError):
        return {MANIFEST, *read_manifest((folder / MANIFEST).read_bytes(), folder)["files"]}
    return set()


def _is_users(path: Path) -> bool:
    return path.name not in EDITABLE or is_edited(path.read_bytes())


def _read(folder: Path, name: str) -> bytes | None:
    for path in (folder / _INCOMING / name, folder / name):
        try:
            return path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return None
