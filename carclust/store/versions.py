"""The models that a folder held before, each a whole model folder under `versions/`.

A version's hashed files are hard links, so keeping one copies nothing, and a file that did not
change is stored once. A folder is renamed into place and out of it, so it is whole or absent.
"""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from carclust.access import Access
from carclust.errors import InputError
from carclust.files import sync, writing
from carclust.store.bundle import Bundle, current_manifest, write_file
from carclust.store.editable import EDITABLE
from carclust.store.manifest import MANIFEST

VERSIONS = "versions"
KEPT = 5
_UNFINISHED = ".carclust-version"


@dataclass(frozen=True)
class Kept:
    """An earlier model."""

    number: int
    folder: Path
    manifest: dict[str, Any]


def kept_versions(folder: Path) -> list[Kept]:
    """The versions whose manifests are sound, oldest first. One may be the current model's."""
    found = []
    for path in _numbered(folder):
        with suppress(InputError):
            if manifest := current_manifest(path):
                found.append(Kept(int(path.name), path, manifest))
    return sorted(found, key=lambda kept: kept.number)


def number_of(folder: Path, manifest: Mapping[str, Any]) -> int:
    """The number of the folder's current model. Format 1 has none, and takes the first free one."""
    for kept in kept_versions(folder):
        if kept.manifest["id"] == manifest["id"]:
            return kept.number
    number: int = manifest.get("version", 1)
    return next_number(folder) if (folder / VERSIONS / str(number)).exists() else number


def next_number(folder: Path) -> int:
    """A number above those of all that are kept."""
    return 1 + max((int(path.name) for path in _numbered(folder)), default=0)


def keep(current: Bundle) -> None:
    """Keep the folder's current model, which the caller is about to replace under the lock."""
    folder, unfinished = current.folder, current.folder / _UNFINISHED
    place = folder / VERSIONS / str(number_of(folder, current.manifest))
    earlier = [kept.folder for kept in kept_versions(folder)[-1:]]
    with writing(place):
        if place.exists():  # kept by a command that was killed; its names may have changed since
            _remove(place)
        try:
            unfinished.mkdir()
            for name, content in {**current.files, MANIFEST: current.manifest_file}.items():
                twins = [] if name in EDITABLE else [at / name for at in (*earlier, folder)]
                if not any(_link(twin, unfinished / name, content, folder) for twin in twins):
                    write_file(unfinished / name, content, folder / name, _access(current, name))
            sync(unfinished)
            place.parent.mkdir(exist_ok=True)
            unfinished.rename(place)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
        sync(place.parent)


def prune(folder: Path) -> None:
    """Remove what a killed command left, the current model's copy, and all but the last few."""
    shutil.rmtree(folder / _UNFINISHED, ignore_errors=True)
    try:
        current = current_manifest(folder)
        if current is None:
            return
    except InputError:
        return  # with the current model damaged, every version may be needed
    versions = kept_versions(folder)
    others = [kept for kept in versions if kept.manifest["id"] != current["id"]]
    others.sort(key=lambda kept: kept.manifest["id"] == current.get("replaces"))
    for kept in versions:
        if kept not in others[-KEPT:]:
            _remove(kept.folder)
    with suppress(OSError):
        if versions:
            (folder / VERSIONS).rmdir()


def _numbered(folder: Path) -> list[Path]:
    return [path for path in (folder / VERSIONS).glob("[1-9]*") if path.name.isdecimal()]


def _access(bundle: Bundle, name: str) -> Access:
    return Access() if (bundle.folder / name).exists() else bundle.access


def _link(twin: Path, path: Path, content: bytes, folder: Path) -> bool:
    """Make `path` another name for `twin`, if that is the same file and links are possible."""
    with suppress(OSError):
        found, own = twin.stat(), (folder / path.name).stat()
        alike = (found.st_size, found.st_mode) == (len(content), own.st_mode)
        if alike and (os.path.samestat(found, own) or twin.read_bytes() == content):
            path.hardlink_to(twin.resolve())
            return True
    return False


def _remove(version: Path) -> None:
    shutil.rmtree(version.rename(version.parents[1] / _UNFINISHED))
