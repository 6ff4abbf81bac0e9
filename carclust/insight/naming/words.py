"""Claims about titles and descriptions: the words that say what most members are."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carclust.arrays import Bools, Ints
from carclust.features.encode.tokens import STOP_WORDS, tokenise
from carclust.features.parse.numbers.units import known_unit
from carclust.features.plan import Column
from carclust.insight.naming import english
from carclust.insight.naming.claims import Claim, Members
from carclust.insight.stats import divide

_READ = 400  # characters of each cell
_LONGEST_TITLE = 120  # a column whose median cell is longer is prose
_MOST_TERMS = 3000
_LISTED = 3
_LONGEST_LIST = 30  # characters
_SKIPPED = STOP_WORDS | english.COLOURS | english.GRADES - {"top", "light"} | english.SALES_TALK
# What follows one of these only qualifies the thing: "Bed frame with storage, 90x200 cm".
_QUALIFIER = (
    r"(?is)(\S)(?:\s*[,(\[|:;（，]|\s[-–+]\s"
    r"|\s(?:and \d+|with|w|for|in|of|by|from|mit|avec)[\s/]).*"
)
# What is sugar free is no sugar, and Chinese names of editions would leave half words.
_MISLEADING = r"(?i)\w+[ -]free\b|\p{Han}{2}版(?:\s|$)|\p{Han}[版款]"
_ENDING = 0.15  # a noun ends at least this share of its titles
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+")


class Samples(NamedTuple):
    """Words that stand in for a noun, and claim nothing: `tees, hoodies and more`."""

    phrase: str
    holds: Bools  # the rows that have one of them


def is_title(cells: pd.Series) -> bool:
    """Whether the texts are short, as against prose."""
    lengths = cells.fillna("").str.strip().str.len()
    return bool(lengths.any() and lengths[lengths > 0].median() <= _LONGEST_TITLE)


class Words:
    """The words, and pairs of words, of one text column. Singular and plural are one term."""

    def __init__(self, column: Column, cells: pd.Series, in_english: bool, has_specs: bool) -> None:
        """`has_specs` says that the table is a spec sheet, whose titles may be model names."""
        self.column, self._english, self._has_specs = column, in_english, has_specs
        texts = pc.utf8_slice_codeunits(pa.array(cells.fillna(""), pa.large_string()), 0, _READ)
        is_cut = pc.equal(pc.utf8_length(texts), _READ)
        texts = pc.if_else(is_cut, pc.replace_substring_regex(texts, r" \S{1,30}$", ""), texts)
        self._texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, _MISLEADING, " "))
        self._filled = pc.utf8_length(self._texts).to_numpy(zero_copy_only=False) > 0
        self.is_title = is_title(cells)
        self._index()

    def noun(self, members: Members) -> Claim | None:
        """What the titles call most members: `bed frames`, or `chairs and stools`."""
        return self._claim(members, self._cover(members, self._ending >= _ENDING, _LISTED), True)

    def claim(self, members: Members, most: int = 1) -> Claim | None:
        """Other words that most members have, such as the name of a range."""
        allowed = self._ending < (_ENDING if self.has_nouns else 2)
        return self._claim(members, self._cover(members, allowed, most), False)

    def commonest(self, members: Members) -> Samples | None:
        """The words most characteristic of a segment too varied for any to cover it."""
        allowed = self._ending >= (2 * _ENDING if self.has_nouns else 0)
        terms = self._cover(members, allowed, _LISTED, least=0.02)
        words = [self._spelt(term, members, self.has_nouns) for term in terms]
        if len(words) < 2:
            return None
        count = 2 if len("".join(words)) > _LONGEST_LIST else _LISTED
        holds = np.logical_or.reduce([self._holds(term) for term in terms[:count]])
        return Samples(english.listed([*words[:count], "more"]), holds)

    def _index(self) -> None:
        tokens = tokenise(self._texts)
        words, vocabulary = _stems(tokens.terms, self._english)
        rows, size = tokens.rows.astype(np.int64), len(vocabulary)
        spaced = np.array([not _UNSPACED.match(word) for word in vocabulary] + [False])
        joined = (rows[1:] == rows[:-1]) & spaced[words[1:]] & spaced[words[:-1]]
        pairs = (words[:-1] + 1) * size + words[1:]
        terms, rows = np.r_[words, pairs[joined]], np.r_[rows, rows[1:][joined]]
        total = max(len(self._filled), 1)
        terms, rows = np.divmod(np.unique((terms * total + rows)[terms >= 0]), total)
        distinct, counts = np.unique(terms, return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_TERMS])
        keys, self._counts = distinct[kept], counts[kept]
        used = np.isin(terms, keys)
        self._terms, self._rows = np.searchsorted(keys, terms[used]), rows[used]
        self._starts = np.r_[0, np.cumsum(self._counts)]
        self._words = [
            (vocabulary[key],)
            if key < size
            else (vocabulary[key // size - 1], vocabulary[key % size])
            for key in keys.tolist()
        ]
        self._is_pair = keys >= size
        heads = self._heads(vocabulary)
        firsts = np.full(len(heads), -1)
        firsts[tokens.rows[words >= 0][::-1]] = words[words >= 0][::-1]
        shared = np.bincount(heads + 1)[heads + 1] >= 3
        if self._has_specs:  # a model's name ends many titles too, but all of one make
            ends = np.unique((heads + 1) * (size + 1) + firsts + 1) // (size + 1)
            shared = np.bincount(ends)[heads + 1] >= 3
        self.has_nouns = bool((shared & (heads >= 0)).sum() > 0.45 * self._filled.sum())
        if self.column.role != "text":
            heads[~shared] = -1
        self._ends = heads[self._rows] == (keys % max(size, 1))[self._terms]
        self._ending = divide(np.bincount(self._terms, self._ends, len(keys)), self._counts)
        self._is_vague = np.array([w[0] in english.VAGUE_NOUNS for w in self._words], bool)

    def _heads(self, vocabulary: list[str]) -> Ints:
        """Each title's last plain word before any qualifier, which is mostly its noun, or -1."""
        heads = np.full(len(self._filled), -1)
        if not self.is_title:
            return heads
        phrases = pc.replace_substring_regex(self._texts, _QUALIFIER, r"\1")
        tokens = tokenise(phrases)
        words, own = _stems(tokens.terms, self._english)
        place = {word: code for code, word in enumerate(vocabulary)}
        codes = np.array([place.get(word, -1) for word in own] + [-1])[words]
        heads[tokens.rows[codes >= 0]] = codes[codes >= 0]
        capitals = Counter(re.findall(r"\b[A-Z]{2,}[a-z]?\b", " ".join(_mixed_case(phrases))))
        trims = {word.lower() for word in capitals} - english.ABBREVIATIONS
        nouns = [_may_be_noun(word) and word not in trims for word in vocabulary]
        return np.where(np.array([*nouns, False])[heads], heads, -1)

    def _holds(self, term: int) -> Bools:
        holds = np.zeros(len(self._filled), bool)
        holds[self._rows[self._starts[term] : self._starts[term + 1]]] = True
        return holds

    def _among(self, rows: Bools) -> Ints:
        return np.bincount(self._terms[rows[self._rows]], minlength=len(self._counts))

    def _cover(self, members: Members, allowed: Bools, most: int, least: float = 0.07) -> list[int]:
        """Terms, one by one, that cover the most members not yet covered and the fewest others."""
        own = self._among(members.inside)
        shares, others = own / max(members.count, 1), (self._counts - own) / max(members.rest, 1)
        allowed = allowed & ~self._is_vague & (shares > 1.3 * others)
        allowed &= own >= min(2, members.count)
        ended = np.bincount(self._terms[members.inside[self._rows] & self._ends], None, len(own))
        appeal = divide(shares - others, shares) * (1 + self._is_pair / 4)
        appeal *= 1 + 0.3 * self._ending + 0.6 * divide(ended, own)
        left, chosen = members.inside.copy(), list[int]()
        while len(chosen) < most and allowed.any():
            gains = self._among(left) / members.count
            covered = 1 - left.sum() / members.count
            completes = covered + gains >= members.floor
            best = int((gains * appeal * allowed * (1 + completes / 2)).argmax())
            if not allowed[best] or gains[best] < (0.25 if covered >= members.floor else least):
                break
            chosen.append(best)
            left &= ~self._holds(best)
            allowed[best] = False
        return chosen

    def _claim(self, members: Members, terms: list[int], is_noun: bool) -> Claim | None:
        if not terms:
            return None
        holds = np.logical_or.reduce([self._holds(term) for term in terms])
        if holds[members.inside].mean() < members.floor:
            return None
        phrase = english.listed([self._spelt(term, members, is_noun) for term in terms])
        return members.claim(
            *(self.column, holds, self._filled),
            phrase=phrase,
            modifier=phrase if self.is_title and not is_noun else "",
            is_noun=is_noun,
            clarity=(0.8 if is_noun else 0.6) ** (len(terms) - 1) * (1 if self.is_title else 0.5),
            values=tuple(" ".join(self._words[term]) for term in terms),
        )

    def _spelt(self, term: int, members: Members, is_noun: bool) -> str:
        """The term as the members write it, and in the plural if it is a noun."""
        rows = np.flatnonzero(self._holds(term) & members.inside)
        texts = self._texts.take(rows[:: 1 + len(rows) // 100]).to_pylist()
        words = self._words[term]
        if _UNSPACED.match(words[0]):
            return _grown(words[0], texts)
        stems = (re.escape(w.removesuffix("y")) + r"(?:y|ies|e?s)?" * (len(w) > 1) for w in words)
        pattern = r"(?i)\b(?:\w-)?" + r"\W+".join(stems) + r"\b"
        matches = [match for text in texts if (match := re.search(pattern, text))]
        forms = Counter(match[0] for match in matches)
        form = " ".join(min(forms, key=lambda f: (-forms[f], f)).split() if forms else words)
        if not is_noun:
            return form.title() if form.isupper() and len(form) > 5 and " " not in form else form
        form = " ".join(map(_common_noun, (form + _complement(matches)).split()))
        if title := _short_word_before(matches):
            return f"{title} {form.title()}"
        return english.plural(form) if self._english else form


def _stems(terms: pa.Array, in_english: bool) -> tuple[Ints, list[str]]:
    """A number for each term, or -1 if it cannot stand in a name, and the sorted words."""
    encoded = pc.dictionary_encode(terms)
    stems = [
        "" if not _is_plain(word) else english.singular(word) if in_english else word
        for word in encoded.dictionary.to_pylist()
    ]
    vocabulary = sorted(set(stems) - {""} - english.SALES_TALK)
    place = {word: code for code, word in enumerate(vocabulary)}
    codes = np.array([place.get(stem, -1) for stem in stems], np.int64)
    return codes[encoded.indices.to_numpy()], vocabulary


def _is_plain(word: str) -> bool:
    if word.isascii():
        long_enough = len(word) > 2 or word in english.ABBREVIATIONS
        return long_enough and word.isalpha() and word not in _SKIPPED and not known_unit(word)
    return len(word) > 1 and word not in _SKIPPED and not any(map(str.isdigit, word))


def _may_be_noun(word: str) -> bool:
    if word in english.ABBREVIATIONS or not word.isascii():
        return True
    return bool(re.search("[aeiouy]", word)) and not english.is_adjective(word)


def _mixed_case(texts: pa.Array) -> list[str]:
    """Some of the texts that have lower case, in which a word in capitals is a code."""
    some = texts.take(np.arange(0, len(texts), 1 + len(texts) // 3000))
    return list(some.filter(pc.invert(pc.utf8_is_upper(some))).to_pylist())


def _complement(matches: list[re.Match[str]]) -> str:
    """` of drawers`, if that follows most of the matches."""
    after = (re.match(r"(?i) of (?:\d+ )?([a-z]+)", m.string[m.end() :]) for m in matches)
    counts = Counter(match[1].lower() for match in after if match)
    return next((f" of {word}" for word, n in counts.items() if n >= 0.9 * len(matches)), "")


def _short_word_before(matches: list[re.Match[str]]) -> str:
    """`Dr` or `St`, if it stands before every match. It is too short to be a term itself."""
    found = {tuple(re.findall(r"\b([A-Z][a-z])\.? $", m.string[: m.start()])) for m in matches}
    word = "".join(found.pop()) if len(found) == 1 else ""
    return "" if word.lower() in STOP_WORDS else word


def _common_noun(word: str) -> str:
    """In lower case, but for `TV`, `T-shirt` and `iPhone`."""
    if word.lower() in english.ABBREVIATIONS:
        return word.upper()
    if word[1:2] == "-":
        return word.capitalize()
    return word.lower() if word.istitle() or word.isupper() or word[1:].islower() else word


def _grown(pair: str, texts: list[str]) -> str:
    """The longest run of characters around a pair that nearly all its texts share."""
    runs = [run for text in texts for run in _UNSPACED.findall(text) if pair in run]
    word = pair
    while len(word) < 12:
        longer = Counter(
            run[start : start + len(word) + 1]
            for run in runs
            for start in (run.find(word) - 1, run.find(word))
            if word in run and 0 <= start < len(run) - len(word)
        )
        if not longer or max(longer.values()) < max(len(runs), len(texts)):
            break
        word = min(longer, key=lambda candidate: (-longer[candidate], candidate))
    return word
