"""The files that are the user's to edit: never hashed, and never overwritten without a backup."""

import json
import shutil
import tomllib
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from carclust.errors import InputError
from carclust.store.manifest import digest

RECIPE = "recipe.toml"
NAMES = "segments.toml"
EDITABLE = (RECIPE, NAMES)
_SEAL = b"# carclust tells from this line whether the file was edited: "


def sealed(text: str) -> bytes:
    """Close a TOML file with a comment that any edit makes stale."""
    body = text.rstrip("\n").encode() + b"\n\n"
    return body + _SEAL + digest(body)[:12].encode() + b"\n"


def is_edited(content: bytes) -> bool:
    """Whether this is anything but a file as `sealed` left it."""
    body, _, seal = content.rpartition(_SEAL)
    return seal.strip() != digest(body)[:12].encode()


def back_up(path: Path) -> str:
    """Copy a file that is about to be replaced to a free name beside it, and say where."""
    names = (path.with_name(f"{path.stem}.backup-{n}{path.suffix}") for n in count(1))
    copy = shutil.copy2(path, next(name for name in names if not name.exists()))
    return f"Replaced {path}; your copy is now {copy}."


def names_text(ids: Sequence[int], names: Sequence[str]) -> str:
    """The names file for these segments."""
    lines = [
        f"{i} = {json.dumps(name, ensure_ascii=False)}" for i, name in zip(ids, names, strict=True)
    ]
    return "\n".join(["# Rename segments here. `carclust update` keeps the names.", *lines])


def parse_names(
    content: bytes, path: Path, ids: Sequence[int], defaults: Sequence[str]
) -> list[str]:
    """The names in a names file. A segment that it does not list keeps its default."""
    fix = 'Each line is a number and a name, such as 0 = "city cars".'
    try:
        given = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}. {fix}") from None
    names = {str(cluster): name for cluster, name in zip(ids, defaults, strict=True)}
    for key, name in given.items():
        if key not in names:
            have = f"0 to {ids[-1]}" if ids[-1] == len(ids) - 1 else ", ".join(names)
            raise InputError(f"{path} names segment {key!r}, but the model has {have}. {fix}")
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{path} gives segment {key} no name in quotes. {fix}")
        names[key] = name.strip()
    listed = list(names.values())
    if repeated := [name for name in listed if listed.count(name) > 1]:
        raise InputError(f"{path} calls two segments {repeated[0]!r}. Give each its own name.")
    return listed
