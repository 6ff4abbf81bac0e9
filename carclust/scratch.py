"""Private temporary files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from carclust.files import writing


@contextmanager
def scratch_file() -> Iterator[Path]:
    """Yield an unused path in a folder of its own, which is removed afterwards."""
    with writing(Path("a temporary file (TMPDIR names the folder)")):
        folder = tempfile.TemporaryDirectory(prefix="carclust-")
    with folder:
        yield Path(folder.name, "table")


@contextmanager
def scratch_file_ending(suffix: str) -> Iterator[Path]:
    """The same, for a library that writes only to a path with this suffix."""
    with scratch_file() as path, writing(path):
        yield path.with_suffix(suffix)
