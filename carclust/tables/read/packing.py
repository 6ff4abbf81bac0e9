"""The bytes of a table, which may be compressed or lie in a zip archive."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from carclust.errors import InputError
from carclust.tables.formats import names_a_table

ZIP_MAGIC = b"PK\x03\x04"
_WORKBOOK_MEMBERS = {"[content_types].xml", "content.xml"}


def _unzstd(file: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(pa.CompressedInputStream(file, "zstd"))


_COMPRESSIONS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _unzstd),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
}


@contextmanager
def reading_file(name: str) -> Iterator[None]:
    """Turn a failure to read into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {name}: {error.strerror or error}. Check the path and its permissions."
        ) from error


@dataclass(frozen=True)
class Content:
    """What a file holds once unpacked. It can be opened any number of times."""

    path: Path
    name: str
    packing: str | None = None  # "zip", or one of the compressions
    member: str = ""  # of a zip

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes, as a stream."""
        with reading_file(self.name), self.path.open("rb") as file, ExitStack() as stack:
            if self.packing is None:
                yield file
                return
            stack.enter_context(_unpacking(self.name, self.packing))
            if self.packing == "zip":
                yield stack.enter_context(zipfile.ZipFile(file).open(self.member))
            else:
                yield stack.enter_context(_COMPRESSIONS[self.packing][1](file))

    def start(self) -> bytes:
        """The first bytes, which tell the format."""
        with self.open() as file:
            return file.read(16)


def content_of(path: Path, name: str) -> Content:
    """Tell from a file's first bytes how it is packed. A workbook is a zip that stays as it is."""
    plain = Content(path, name)
    start = plain.start()
    if start.startswith(ZIP_MAGIC):
        member = _table_in_zip(path, name)
        return Content(path, name, "zip", member) if member else plain
    found = (packing for packing, (magic, _) in _COMPRESSIONS.items() if re.match(magic, start))
    return Content(path, name, next(found, None))


def is_packed(start: bytes) -> bool:
    """Whether these first bytes are those of a zip or a compressed file."""
    magics = (ZIP_MAGIC, *(magic for magic, _ in _COMPRESSIONS.values()))
    return any(re.match(magic, start) for magic in magics)


def _table_in_zip(path: Path, name: str) -> str | None:
    """The one member that is a table, whatever notes lie beside it; None for a workbook."""
    with _unpacking(name, "zip or workbook"), zipfile.ZipFile(path) as archive:
        members = {info.filename: info for info in archive.infolist() if not info.is_dir()}
    if _WORKBOOK_MEMBERS & set(map(str.lower, members)):
        return None
    files = [m for m in members if not re.search(r"(^|/)(\.[^/]|__MACOSX/)", m)]
    texts = [m for m in files if PurePosixPath(m).suffix.lower() in (".txt", ".json", ".dat")]
    tables = [m for m in files if names_a_table(m)] or texts or files
    if len(tables) != 1:
        listed = f" ({', '.join(tables[:5])}{', ...' * (len(tables) > 5)})" if tables else ""
        raise InputError(
            f"{name} is a zip archive of {len(tables)} files{listed}. Unpack it and name a table."
        )
    if members[tables[0]].flag_bits & 1:
        raise InputError(f"{name} is a zip archive with a password. Unpack it first.")
    return tables[0]


@contextmanager
def _unpacking(name: str, packing: str) -> Iterator[None]:
    faults = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeError)
    try:
        yield
    except NotImplementedError as error:
        raise InputError(f"Cannot unpack {name} ({error}). Unpack it first.") from error
    except faults as error:
        if getattr(error, "errno", None):  # the system's failure, not the file's
            raise
        raise InputError(
            f"{name} is a {packing} file that is cut short or damaged. Copy or save it again."
        ) from error
