"""Outputs that would destroy an input, or become part of one."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import IO, Any

from carclust.errors import InputError
from carclust.streams import STANDARD_STREAM, require_standard_output
from carclust.tables.listing import has_parts, parts_of, would_join


def refuse_overwriting(outputs: Sequence[str | Path], inputs: Iterable[object]) -> None:
    """Refuse an output that is an input by any path or link."""
    names = [source for source in inputs if isinstance(source, str | Path)]
    read = {_identity(file, sys.stdin) for name in names for file in _files(name)} - {None}
    folders = [name for name in names if os.path.isdir(name)]  # noqa: PTH112 (it never raises)
    for output in outputs:
        is_piped = str(output) == STANDARD_STREAM
        if is_piped:
            require_standard_output()
        if _identity(output, sys.stdout) in read:
            raise InputError(
                f"{'Standard output' if is_piped else f'The output {output}'} is the input file, "
                "which would be lost. Give the output another name."
            )
        for folder in () if is_piped else folders:
            if would_join(Path(output), folder):
                raise InputError(
                    f"The output {output} lies in the input folder {folder}, and would be read as "
                    "a part of it next time. Write it elsewhere."
                )


def _files(name: str | Path) -> list[str | Path]:
    with suppress(OSError, InputError):  # opening the table will say what is wrong with it
        if str(name) != STANDARD_STREAM and has_parts(name):
            return [part.path for part in parts_of(name)]
    return [name]


def _identity(name: str | Path, stream: IO[Any] | None) -> tuple[int, int] | None:
    """What all names of a regular file share. "-" stands for `stream`."""
    with suppress(OSError, ValueError):  # a file that does not exist is no other file
        piped = str(name) == STANDARD_STREAM
        found = os.fstat(stream.fileno()) if stream and piped else Path(name).resolve().stat()
        return (found.st_dev, found.st_ino) if S_ISREG(found.st_mode) else None
    return None
