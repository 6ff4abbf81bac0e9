"""Standard input and output, which a job may be started without."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from carclust.errors import InputError

STANDARD_STREAM = "-"


def plug_closed_streams() -> None:
    """Keep files from taking the numbers of closed streams, and so getting what is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    if sys.stderr is None:  # `print` would fall back on standard output
        sys.stderr = os.fdopen(descriptor, "w", errors="replace")
    else:
        os.close(descriptor)


def require_standard_output() -> None:
    """Refuse to produce data that has nowhere to go."""
    if sys.stdout is None:
        raise InputError("Standard output is closed. Leave it open, or name a file with -o.")


@contextmanager
def standard_output() -> Iterator[BinaryIO]:
    """Standard output as bytes, flushed when the block ends."""
    from carclust.files import writing

    require_standard_output()
    with writing(Path("standard output")):
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
