"""A text file in any encoding, as a stream of UTF-8."""

import codecs
from collections.abc import Iterator
from itertools import islice

from carclust.errors import InputError, UsageError
from carclust.observer import Observer
from carclust.tables.read.packing import Content

PIECE_BYTES = 1 << 20
_JUDGED_LINES = 2000


class Text:
    """The text of a file, which can be streamed any number of times."""

    def __init__(self, content: Content, encoding: str | None, observer: Observer) -> None:
        self.name = content.name
        self._content = content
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
            "Parquet, JSON Lines or xlsx table, or name the encoding with --encoding."
        )

    def _transcoded(self) -> Iterator[bytes]:
        """ASCII reads the same in every candidate, so the first other bytes settle the encoding."""
        decoder = None
        with self._content.open() as file:
            while piece := file.read(PIECE_BYTES):
                if not self._encoding and (b"\0" in piece or not piece.isascii()):
                    piece += file.read(PIECE_BYTES) + file.readline(PIECE_BYTES)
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
        import chardet

        # It weighs only the first 16 KB, which ASCII lines would fill. UTF-16 has no such lines.
        lines = (line for line in piece.splitlines(keepends=True) if not line.isascii())
        found = chardet.detect(
            piece if b"\0" in piece else b"".join(islice(lines, _JUDGED_LINES)),
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
            compat_names=False,
        )["encoding"]
        if found is None:
            raise self.not_a_table()
        encoding = _codec_name(found)
        if encoding != "utf-8":
            self._observer.note(f"Reading {self.name} as {encoding} text (--encoding overrides).")
        return encoding


def _codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UsageError(
            f"Unknown encoding {encoding!r}. Try utf-8, utf-16, gb18030 or windows-1252."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")
