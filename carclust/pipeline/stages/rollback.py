"""The `rollback` stage: going back to a model that the folder held before."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from carclust.errors import InputError
from carclust.observer import Observer
from carclust.settings import Training
from carclust.store.bundle import current_manifest, read_bundle
from carclust.store.folder import ModelFolder
from carclust.store.versions import Kept, kept_versions, number_of


class Version(msgspec.Struct, frozen=True, kw_only=True):
    """A model that the folder holds or has kept."""

    version: int
    date: str  # when it was published: ISO 8601, in UTC
    command: str | None  # that published it; format 1 does not say
    table: str
    rows: int
    k: int
    method: str
    current: bool


def versions(*, model: str | Path = "saves") -> list[Version]:
    """The folder's current model and those that it has kept, newest first."""
    folder = ModelFolder(model)
    current, others = _models(folder)
    found = [_described(kept.number, kept.manifest, False) for kept in others]
    if current:
        found.append(_described(number_of(folder.path, current), current, True))
    return sorted(found, key=lambda version: -version.version)


def rollback(
    *, model: str | Path = "saves", to: int | None = None, observer: Observer | None = None
) -> Version:
    """Restore the model that the current one replaced, or version `to`, and keep the current one.

    Its names and recipe come back with it, and a reader sees one model or the other, whole.
    """
    folder = ModelFolder(model)
    _models(folder)  # refuses a folder that has none, before the lock would create it
    with folder.locked():
        wanted = _chosen(folder, to)
        try:
            bundle = read_bundle(wanted.folder)
        except InputError as error:
            fault = str(error).partition(". ")[0]
            raise InputError(f"{fault}. Choose another version with --to.") from None
        assert bundle is not None
        for note in folder.restore(bundle):
            (observer or Observer()).warn(note)
    return _described(wanted.number, wanted.manifest, True)


def _models(folder: ModelFolder) -> tuple[dict[str, Any] | None, list[Kept]]:
    """The current manifest, unless it is damaged, and the other versions."""
    current, kept = None, kept_versions(folder.path)
    with suppress(InputError):
        current = current_manifest(folder.path)
    if current is None and not kept:
        folder.published()  # says what is wrong
    return current, [k for k in kept if current is None or k.manifest["id"] != current["id"]]


def _chosen(folder: ModelFolder, to: int | None) -> Kept:
    current, others = _models(folder)
    if to is not None:
        found = [kept for kept in others if kept.number == to]
        is_current = current and number_of(folder.path, current) == to
        fault = f"is at version {to} already" if is_current else f"has no version {to}"
    else:
        found = [k for k in others if not current or k.manifest["id"] == current.get("replaces")]
        fault = "keeps no model from before the current one"
    if not found:
        numbers = ", ".join(str(kept.number) for kept in others)
        fix = f"--to takes {numbers}" if others else "One is kept whenever a command replaces it"
        raise InputError(f"{folder.path} {fault}. {fix}.")
    return found[-1]


def _described(number: int, manifest: dict[str, Any], current: bool) -> Version:
    return Version(
        version=number,
        date=manifest["written"],
        command=manifest.get("command"),
        table=manifest["table"],
        rows=manifest["rows"],
        k=manifest["fitted"]["k"],
        method=manifest["fitted"]["settings"].get("method", Training().method),
        current=current,
    )
