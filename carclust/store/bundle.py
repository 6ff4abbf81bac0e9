"""A set of files in one folder that changes all at once, as readers and crashes see it.

A commit writes the new files into a staging folder and renames that to the incoming folder: from
that moment the new set is the current one. Its files then move to their fixed places, the manifest
last. Readers look in the incoming folder first, and the next writer finishes an interrupted move.
"""

import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from carclust.access import Access
from carclust.errors import InputError
from carclust.files import create_private, set_mode, sync, writing
from carclust.store.editable import EDITABLE, back_up, is_edited
from carclust.store.manifest import MANIFEST, RESTORE, digest, read_manifest, write_manifest

_STAGING = ".carclust-staging"
_INCOMING = ".carclust-incoming"
_SAVED = ".saved"  # in a commit: the hashes of the edited files that need no backup


@dataclass(frozen=True)
class Bundle:
    """One version of a folder's files, in memory and checked against its manifest."""

    folder: Path
    manifest: dict[str, Any]
    files: dict[str, bytes]  # the hashed files, and those editable ones that exist
    manifest_file: bytes
    access: Access  # what all of the hashed files allow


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
        access = Access.of(at / n for at in (folder / _INCOMING, folder) for n in manifest["files"])
        return Bundle(folder, manifest, files, content, access) if manifest["files"] else None
    return None


def current_manifest(folder: Path) -> dict[str, Any] | None:
    """The current manifest alone, with no check of its files."""
    content = _read(folder, MANIFEST)
    return None if content is None else read_manifest(content, folder / MANIFEST)


def with_manifest(body: Mapping[str, Any], files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files, and a manifest that lists their hashes beside `body`'s keys."""
    hashed = {name: content for name, content in files.items() if name not in EDITABLE}
    return {**files, MANIFEST: write_manifest(body, hashed)}


def commit(
    folder: Path,
    files: Mapping[str, bytes],
    access: Access | None = None,
    saved: Collection[bytes] = (),
) -> list[str]:
    """Make `files` the current version, under the writer's lock. Returns a note for each backup.

    A file that the user edited is backed up before it is replaced, unless it is among `saved`.
    """
    staging = folder / _STAGING
    with writing(folder):
        recover(folder)
        try:
            staging.mkdir(parents=True)
            for name, content in {**files, _SAVED: " ".join(map(digest, saved)).encode()}.items():
                if content or name != _SAVED:
                    write_file(staging / name, content, folder / name, access or Access())
            sync(staging)
            staging.rename(folder / _INCOMING)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        sync(folder)
        return recover(folder)


def write_file(path: Path, content: bytes, replaced: Path, access: Access) -> None:
    """Write and flush a new file. One that the user made private stays so."""
    usual = create_private(path)
    path.write_bytes(content)
    sync(path)
    set_mode(path, usual, replaced, access)


def discard(folder: Path) -> None:
    """Remove the folder's version, and the folder too if nothing else is in it."""
    if owned_files(folder):
        commit(folder, with_manifest({}, {}))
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
        saved = (incoming / _SAVED).read_text().split() if (incoming / _SAVED).exists() else []
        for new in sorted(incoming.glob("[!.]*"), key=lambda path: path.name == MANIFEST):
            old = folder / new.name
            if old.exists() and new.name not in owned and _is_users(old, saved):
                notes.append(back_up(old))
            new.replace(old)
        sync(folder)
    shutil.rmtree(incoming, ignore_errors=True)
    return notes


def owned_files(folder: Path) -> set[str]:
    """The files that the folder's own manifest vouches for, itself among them."""
    with suppress(OSError, InputError):
        return {MANIFEST, *read_manifest((folder / MANIFEST).read_bytes(), folder)["files"]}
    return set()


def _is_users(path: Path, saved: list[str]) -> bool:
    if path.name not in EDITABLE:
        return True
    content = path.read_bytes()
    return is_edited(content) and digest(content) not in saved


def _read(folder: Path, name: str) -> bytes | None:
    for path in (folder / _INCOMING / name, folder / name):
        try:
            return path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return None
