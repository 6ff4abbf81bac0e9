"""The files that are the user's to edit: never hashed, and never overwritten without a backup."""

import json
import re
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from carclust.errors import InputError
from carclust.store.manifest import digest

RECIPE = "recipe.toml"
NAMES = "segments.toml"
EDITABLE = (RECIPE, NAMES)
_SEAL = b"# carclust tells from this line whether the file was edited: "
_ENTRY = re.compile(r"""\s*["']?(\d{1,9})["']?\s*=\s*("(\\.|[^"\\])*"|'[^']*')""")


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
    lines = [_name_line(i, name) for i, name in zip(ids, names, strict=True)]
    return "\n".join(["# Rename segments here. `carclust update` keeps the names.", *lines])


def revised_names(
    content: bytes, before: Mapping[int, str], after: Mapping[int, str]
) -> bytes | None:
    """The names file once the segments are `after`, with the user's lines and comments kept.

    Only the lines of segments that are not as they were `before` change. None if the file is not
    one of a name a line.
    """
    if not is_edited(content):
        return sealed(names_text(list(after), list(after.values())))
    changed = {i: name for i, name in after.items() if before.get(i) != name}
    lines = []
    for line in content.decode("utf-8-sig", "replace").splitlines():
        entry = _ENTRY.match(line)
        number = int(entry[1]) if entry else None
        if entry and number in changed:
            lines.append(_name_line(number, changed.pop(number)) + line[entry.end() :])
        elif (number is None or number in after) and not line.startswith(_SEAL.decode()):
            lines.append(line)
    lines = ["\n".join(lines).rstrip(), *(_name_line(*entry) for entry in changed.items())]
    revised = content if before == after else "\n".join([*lines, ""]).encode()
    with suppress(InputError):
        parse_names(revised, Path(NAMES), list(after), list(after.values()))
        return revised
    return None


def _name_line(number: int, name: str) -> str:
    return f"{number} = {json.dumps(name, ensure_ascii=False)}".replace("\x7f", "\\u007f")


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
