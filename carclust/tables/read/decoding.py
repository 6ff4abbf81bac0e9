"""A text file, gzipped or not and in any encoding, as a stream of UTF-8."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from carclust.errors import InputError, UsageError
from carclust.observer import Observer

GZIP_MAGIC = b"\x1f\x8b"
PIECE_BYTES = 1 << 20
_CONTEXT_BYTES = 8000  # of the ASCII before the first bytes that tell encodings apart
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]


@contextmanager
def reading_file(name: str) -> Iterator[None]:
    """Turn a failure to read into a message that names the file."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"{name} is a gzip file that is cut short or damaged. Copy or compress it again."
        ) from error
    except OSError as error:
        raise InputError(
            f"Cannot read {name}: {error.strerror or error}. Check the path and its permissions."
        ) from error


class Text:
    """The text of a file, which can be streamed any number of times."""

    def __init__(self, path: Path, name: str, encoding: str | None, observer: Observer) -> None:
        self.name = name
        self._path = path
        self._encoding = _codec_name(encoding) if encoding else None
        self._observer = observer

    def pieces(self) -> Iterator[bytes]:
        """The text as UTF-8 with no byte-order mark. A piece may end anywhere."""
        pieces = self._transcoded()
        yield next(pieces, b"").removeprefix(codecs.BOM_UTF8)
        yield from pieces

    def line_at(self, offset: int) -> int:
        """The number of the line that holds byte `offset` of the stream."""
        line, last = 1, b""
        for piece in self.pieces():
            part = piece[:offset]
            line += part.count(b"\n") + part.count(b"\r") - (last + part).count(b"\r\n")
            offset, last = offset - len(part), part[-1:]
            if not offset:
                break
        return line

    def undecodable(self, offset: int | None = None) -> InputError:
        """The error for bytes that are not text in the file's encoding."""
        place = "" if offset is None else f", line {self.line_at(offset)},"
        return InputError(
            f"{self.name}{place} is not valid {self._encoding} text. "
            "Name its encoding with --encoding, or save it again as UTF-8."
        )

    def empty(self) -> InputError:
        """The error for a file with nothing in it."""
        return InputError(f"{self.name} is empty. Give a table with a header and rows.")

    def not_a_table(self) -> InputError:
        """The error for a binary file."""
        return InputError(
            f"{self.name} is a binary file, or text in an unknown encoding. Give a CSV, TSV, "
            "Parquet or xlsx table, or name the encoding with --encoding."
        )

    def _transcoded(self) -> Iterator[bytes]:
        """ASCII reads the same in every candidate, so the first other bytes settle the encoding."""
        decoder = None
        with reading_file(self.name), self._open() as file:
            while piece := file.read(PIECE_BYTES):
                if not self._encoding and (b"\0" in piece or not piece.isascii()):
                    piece += b"" if b"\0" in piece else file.readline(PIECE_BYTES)
                    self._encoding = self._detect(piece)
                if self._encoding in (None, "utf-8"):
                    yield piece
                else:
                    decoder = decoder or codecs.getincrementaldecoder(str(self._encoding))()
                    yield self._decode(decoder, piece)
            if decoder:
                yield self._decode(decoder, b"")

    def _decode(self, decoder: codecs.IncrementalDecoder, piece: bytes) -> bytes:
        try:
            return decoder.decode(piece, final=not piece).encode()
        except UnicodeError:
            raise self.undecodable() from None

    def _detect(self, piece: bytes) -> str:
        from charset_normalizer import from_bytes

        telling = re.search(rb"[^\x01-\x7f]", piece)
        start = max(telling.start() - _CONTEXT_BYTES, 0) // 2 * 2 if telling else 0
        match = from_bytes(piece[start:], steps=64, chunk_size=64, cp_isolation=_ENCODINGS).best()
        if match is None:
            raise self.not_a_table()
        encoding = _codec_name(match.encoding)
        if encoding != "utf-8":
            self._observer.note(f"Reading {self.name} as {encoding} text (--encoding overrides).")
        return encoding

    def _open(self) -> BufferedIOBase:
        with self._path.open("rb") as file:
            zipped = file.read(2) == GZIP_MAGIC
        return gzip.open(self._path) if zipped else self._path.open("rb")


def _codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UsageError(
            f"Unknown encoding {encoding!r}. Try utf-8, utf-16, gb18030 or windows-1252."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")
