"""The one tokeniser, for features and for names. It reads a whole column in a few array passes.

A term is a word of two or more letters or digits, in lower case, with its vowel signs. Scripts that
have no spaces give each pair of neighbouring characters, and Chinese each character too.
"""

import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Ints

MAX_CHARACTERS = 20_000  # of one cell; a longer text is judged by its start

# Only grammar: the usual lists also drop words such as "top", "side" and "system".
_STOP_WORDS = """
about after all also am an and any are as at be because been before being both but by could did do
does each for from had has have he her here him his how if in into is it its just may me more most
much must my no nor not of on only or other our out per said she should so some such than that the
their them then there these they this those to too us very via was we were what when where which
while who whom why will with would you your
au aux avec con da das de del dem den der des du ein eine el em en et für la las le les los mit para
par por pour und une von
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_GAP, _LETTER, _UNSPACED, _HAN = range(4)
_HAN_RANGE = (0x3400, 0x9FFF)
_UNSPACED_RANGES = ((0x0E00, 0x0E7F), (0x3040, 0x30FF))  # Thai and kana
_MORE_UNSPACED_RANGES = ((0x0E80, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF))  # Lao to Khmer


@dataclass(frozen=True)
class Tokens:
    """Every term of a column of texts: the words in reading order, then the unspaced terms."""

    terms: pa.Array
    rows: Ints  # the text that each term is from


def tokenise(texts: Any, marks: bool = True) -> Tokens:
    """Split a Series, Arrow array or list of strings. A missing text has no terms.

    Without `marks` a vowel sign ends a word, which is how format 1 learnt its vocabularies.
    """
    text = unicodedata.normalize("NFKC", _joined(texts)).casefold()
    if text.isascii():
        data = text.encode()
        codes = np.frombuffer(data, np.uint8)
        kinds = np.frombuffer(data.translate(_ascii_kinds()), np.uint8)
    else:
        codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
        present = np.flatnonzero(np.bincount(codes))
        table = np.zeros(present[-1] + 1, np.uint8)
        table[present] = [_kind(code, marks) for code in present.tolist()]
        kinds = table[codes]

    letters = kinds == _LETTER
    letters[1:-1] &= letters[2:] | letters[:-2]  # a lone letter is no word
    edges = np.flatnonzero(letters[1:] != letters[:-1]) + 1
    starts = [edges[::2]]
    terms = [_strings(codes[letters], edges[1::2] - edges[::2])]
    if codes.itemsize > 1:
        unspaced = kinds >= _UNSPACED
        pairs, singles = np.flatnonzero(unspaced[:-1] & unspaced[1:]), np.flatnonzero(kinds == _HAN)
        starts += [pairs, singles]
        terms.append(_strings(codes[np.c_[pairs, pairs + 1]].ravel(), np.full(len(pairs), 2)))
        terms.append(_strings(codes[singles], np.ones(len(singles), int)))
    breaks = np.flatnonzero(codes == 0)
    counts = [np.diff(np.searchsorted(part, breaks)) for part in starts]
    rows = [np.repeat(np.arange(len(count), dtype=np.int32), count) for count in counts]
    return Tokens(pa.concat_arrays(terms), np.concatenate(rows))


def _joined(texts: Any) -> str:
    """All the texts, with a NUL before and after each."""
    cells = texts if isinstance(texts, pa.Array | pa.ChunkedArray) else pa.array(texts)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    cells = cells.cast(pa.large_string()).fill_null("")
    if not len(cells):
        return "\0"
    if pc.max(pc.binary_length(cells)).as_py() > MAX_CHARACTERS:
        cells = pc.utf8_slice_codeunits(cells, 0, MAX_CHARACTERS)
    whole, nul = pa.LargeListArray.from_arrays([0, len(cells)], cells), pa.scalar("\0", cells.type)
    text: str = pc.binary_join(whole, nul)[0].as_py()
    if text.count("\0") >= len(cells):
        return _joined(pc.replace_substring(cells, "\0", " "))
    return f"\0{text}\0"


def _strings(codes: Ints, lengths: Ints) -> pa.Array:
    """Cut a run of code points into strings of these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    if codes.itemsize > 1:
        utf8 = np.frombuffer(codes.tobytes().decode("utf-32-le").encode() + b"\0", np.uint8)
        codes, offsets = utf8, np.flatnonzero(utf8 & 0xC0 != 0x80)[offsets]
    return pa.LargeStringArray.from_buffers(
        len(lengths), pa.py_buffer(offsets), pa.py_buffer(codes)
    )


@cache
def _ascii_kinds() -> bytes:
    return bytes(_kind(code, True) for code in range(256))


def _kind(code: int, marks: bool) -> int:
    if _HAN_RANGE[0] <= code <= _HAN_RANGE[1]:
        return _HAN
    if any(low <= code <= high for low, high in _UNSPACED_RANGES + _MORE_UNSPACED_RANGES * marks):
        return _UNSPACED
    is_mark = marks and unicodedata.category(chr(code))[0] == "M"
    return _LETTER if chr(code).isalnum() or is_mark else _GAP
