"""The files that a folder or a pattern stands for, and the columns that their folders name."""

import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from carclust.errors import InputError
from carclust.tables.formats import is_parquet, names_a_table

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


@dataclass(frozen=True)
class Part:
    """One file of a table."""

    path: Path
    place: Path  # within the table, such as year=2024/part-0.parquet

    @property
    def partition(self) -> dict[str, str | None]:
        """The cells that Hive's `column=value` folders give all of the file's rows."""
        pairs = (folder.split("=", 1) for folder in self.place.parent.parts if _is_pair(folder))
        return {unquote(key): None if cell == _NO_VALUE else unquote(cell) for key, cell in pairs}


def has_parts(source: str | Path) -> bool:
    """Whether a name is a folder or a pattern."""
    path = Path(source)
    return path.is_dir() or (glob.has_magic(str(source)) and not path.exists())


def parts_of(source: str | Path) -> list[Part]:
    """The files of a folder or pattern in order of name, or the one file that is named."""
    path = Path(source)
    if not has_parts(source):
        return [_part(path, path.parent) if is_parquet(path) else Part(path, Path(path.name))]
    root = _root(path)
    if path.is_dir():
        files = _tables_under(path)
        if not files:
            raise InputError(f"{source} is a folder with no table in it. Name a table.")
    else:
        found = map(Path, sorted(glob.glob(str(source), recursive=True)))  # noqa: PTH207
        matches = [match for match in found if not _is_bookkeeping(match, root)]
        inside = (_tables_under(match) if match.is_dir() else [match] for match in matches)
        files = list(dict.fromkeys(file for files in inside for file in files))
        if not files:
            raise InputError(f"No file matches {source}. Check the pattern and the folder.")
    return [_part(file, root) for file in files]


def would_join(path: Path, source: str | Path) -> bool:
    """Whether a file written at `path` would be read as a part of the folder next time."""
    folder, target = Path(source).resolve(), path.resolve()
    if not (folder.is_dir() and target.is_relative_to(folder) and names_a_table(path.name)):
        return False
    hidden = any(map(_is_hidden, target.relative_to(folder).parts))
    return not hidden and (is_parquet(path) or not any(map(is_parquet, _files_under(folder))))


def _root(path: Path) -> Path:
    if path.is_dir():
        return path
    return Path(*takewhile(lambda name: not glob.has_magic(name), path.parts))


def _part(file: Path, root: Path) -> Part:
    """Partition folders count even above the root, as in `sales/year=2024/*.parquet`."""
    above = list(takewhile(_is_pair, reversed(root.parts)))[::-1] if is_parquet(file) else []
    return Part(file, Path(*above) / file.relative_to(root))


def _tables_under(folder: Path) -> list[Path]:
    """The Parquet files, or if there are none the other tables."""
    for trace, kind in _VERSIONED.items():
        if any(folder.glob(trace)):
            raise InputError(
                f"{folder} is a {kind} table, whose folder also keeps rows that were deleted. "
                "Export it as plain Parquet."
            )
    files = list(_files_under(folder))
    return list(filter(is_parquet, files)) or [file for file in files if names_a_table(file.name)]


def _files_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        yield from (Path(parent, name) for name in sorted(files) if not _is_hidden(name))


def _is_bookkeeping(match: Path, root: Path) -> bool:
    """Such as Spark's _SUCCESS and _temporary/. A pattern may well mean a table named _a.csv."""
    *folders, name = match.relative_to(root).parts or [""]
    return any(map(_is_hidden, folders)) or (_is_hidden(name) and not names_a_table(name))


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$")) and not _is_pair(name)


def _is_pair(folder: str) -> bool:
    return "=" in folder[1:] and not folder.startswith(".")
