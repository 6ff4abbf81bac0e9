"""Where the labels of each of many files go, within a folder."""

import re
from collections.abc import Sequence
from pathlib import Path

from carclust.errors import UsageError
from carclust.streams import STANDARD_STREAM
from carclust.tables.formats import PARQUET_EXTENSIONS, TABLE_FORMATS, is_parquet, uncompressed
from carclust.tables.listing import Part, parts_of
from carclust.tables.read.packing import reading_file

_ADDED_COLUMN = re.compile(r"^(cluster|segment|confidence|issues)(?==)", re.IGNORECASE)


def mirrored(sources: Sequence[object]) -> list[tuple[Part, Path]]:
    """Every file of the sources, with its output's place. A table's own folders are kept."""
    places: dict[Path, tuple[Part, Path]] = {}
    for source in sources:
        if not isinstance(source, str | Path) or str(source) == STANDARD_STREAM:
            raise UsageError("Only files can be labelled into a folder. Give -o a file name.")
        with reading_file(str(source)):
            for part in parts_of(source):
                nested = part.partition or is_parquet(part.path) or Path(source).is_dir()
                folders = part.place.parent.parts if nested else ()
                kept = (_ADDED_COLUMN.sub(r"\1_input", folder) for folder in folders)
                places.setdefault(part.path, (part, Path(*kept, _output_name(part.path))))
    return list(places.values())


def _output_name(file: Path) -> str:
    """The same name if carclust writes that format, and otherwise CSV."""
    written = (*TABLE_FORMATS, *PARQUET_EXTENSIONS)
    for name in (file.name, uncompressed(file.name)):
        if name.lower().endswith(written):
            return name
    return f"{file.name}.parquet" if is_parquet(file) else f"{Path(name).stem}.csv"
