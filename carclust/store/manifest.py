"""The JSON file that says what a model folder holds, and proves that it is whole."""

import json
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from carclust.errors import InputError

FORMAT = 2
MANIFEST = "manifest.json"
RESTORE = "Use `carclust rollback`, restore a copy, or fit again with `carclust run --force`."
_LIBRARIES = ("carclust", "mindspore", "numpy", "pandas", "pyarrow", "scikit-learn")


def write_manifest(body: Mapping[str, Any], files: Mapping[str, bytes]) -> bytes:
    """The manifest of `files`, with `body`'s keys among its own."""
    from importlib.metadata import version

    manifest = {
        "format_version": FORMAT,
        "id": secrets.token_hex(8),
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "libraries": {name: version(name) for name in _LIBRARIES},
        "files": {name: digest(content) for name, content in files.items()},
        **body,
    }
    manifest["checksum"] = _checksum(manifest)
    return msgspec.json.format(json.dumps(manifest, ensure_ascii=False).encode(), indent=1)


def read_manifest(content: bytes, path: Path) -> dict[str, Any]:
    """Parse a manifest, and refuse one that is damaged or from a later release."""
    try:
        manifest: dict[str, Any] = json.loads(content)
        newer = manifest["format_version"] > FORMAT
        whole = newer or manifest.pop("checksum") == _checksum(manifest)
    except (ValueError, KeyError, TypeError, RecursionError):
        newer = whole = False
    if newer:
        raise InputError(
            f"{path} has format version {manifest['format_version']}, and this carclust reads up "
            f"to version {FORMAT}. Upgrade carclust."
        )
    if not whole or any(Path(name).name != name for name in manifest["files"]):
        raise InputError(f"{path} is damaged, or is not a carclust manifest. {RESTORE}")
    return manifest


def digest(content: bytes) -> str:
    """The SHA-256 of a file, as the manifest lists it."""
    return sha256(content).hexdigest()


def _checksum(manifest: Mapping[str, Any]) -> str:
    return digest(json.dumps(manifest).encode())
