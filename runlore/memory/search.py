"""BM25 over entries. It ranks candidates; it never decides that one applies."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

from runlore.domain.entries import Entry

# Weights are repetitions, so that the scores stay those of plain BM25.
_TITLE_WEIGHT = 3
_NAME_WEIGHT = 3

_WORD = re.compile(r"[^\W_]+")
_PARTS = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_SUFFIX = re.compile(r"(?<=[a-z]{3})(?:ations?|ing|ed|(?<!s)s|es|e)$")
_STOP_WORDS = frozenset(
    "a an and are as at be been by for from has have in is it its of on or than that the this to "  # noqa: SIM905
    "was were with".split()
)


def tokenize(text: str) -> list[str]:
    return [*chain.from_iterable(map(_tokens_of, _WORD.findall(text)))]


@lru_cache(maxsize=65_536)
def _tokens_of(word: str) -> tuple[str, ...]:
    """`CrashLoopBackOff` is found by its whole and by its parts."""
    parts = _PARTS.findall(word) if word.isascii() else []
    forms = [word.lower(), *(part.lower() for part in parts if len(parts) > 1)]
    return tuple(_SUFFIX.sub("", form) for form in forms if form not in _STOP_WORDS)


def names_of(entry: Entry) -> set[str]:
    """What may be an alert's exact name: a title, a heading, a tag, or a word in one of them."""
    phrases = (entry.title, *entry.headings, *entry.tags, entry.resource.removeprefix("alert://"))
    return {name for phrase in phrases for name in _names_in(f"{phrase} {phrase.replace(' ', '')}")}


def _names_in(text: str) -> list[str]:
    return [f"={word.lower()}" for word in _WORD.findall(text) if len(_PARTS.findall(word)) > 1]


def document_tokens(entry: Entry) -> list[str]:
    conditions = entry.signature.all if entry.signature else ()
    facts = (entry.description, entry.resource, entry.alert_resource, *entry.tags, entry.body)
    return [
        *tokenize(entry.title) * _TITLE_WEIGHT,
        *sorted(names_of(entry)) * _NAME_WEIGHT,
        *tokenize(" ".join((*facts, *(f"{c.reason} {c.text}" for c in conditions)))),
    ]


def query_tokens(text: str) -> list[str]:
    return tokenize(text) + _names_in(text) * _NAME_WEIGHT


@dataclass(frozen=True, slots=True)
class Document:
    """An entry's tokens, counted once for every index that will hold it."""

    frequencies: dict[str, int]
    length: int
    # The same as two rows: each token's number in the vocabulary, and its frequency.
    numbered: NDArray[np.int32]

    @classmethod
    def of(cls, tokens: Sequence[str], vocabulary: dict[str, int]) -> "Document":
        """Adds its new tokens to `vocabulary`."""
        frequencies = dict(Counter(tokens))
        numbers = [vocabulary.setdefault(token, len(vocabulary)) for token in frequencies]
        return cls(frequencies, len(tokens), np.array([numbers, [*frequencies.values()]], np.int32))


class PostingsBM25(BM25Okapi):  # type: ignore[misc]
    """Okapi with an IDF that is never negative, and scoring that visits only matching documents.

    The stock IDF scores a match at or under zero in a catalog of one or two entries.
    """

    def __init__(self, corpus: Sequence[Document], vocabulary: dict[str, int]) -> None:
        tokens, frequencies = np.concatenate([document.numbered for document in corpus], axis=1)
        self._vocabulary = vocabulary
        self._holders = np.bincount(tokens, minlength=len(vocabulary))
        self._ends = np.cumsum(self._holders)
        super().__init__(corpus)
        damping = self.k1 * (1 - self.b + self.b * np.array(self.doc_len) / (self.avgdl or 1))
        documents = np.repeat(np.arange(len(corpus), dtype=np.int32), [*map(len, self.doc_freqs)])
        saturations = frequencies * (self.k1 + 1) / (frequencies + damping[documents])
        # Sorted by token, so that each token's postings are one slice.
        order = np.argsort(tokens)
        self._documents, self._saturations = documents[order], saturations[order]

    def _initialize(self, corpus: Sequence[Document]) -> dict[str, int]:
        """Returns how many documents hold each token. The library would count them all again."""
        self.doc_freqs = [document.frequencies for document in corpus]
        self.doc_len = [document.length for document in corpus]
        self.corpus_size, self.avgdl = len(corpus), sum(self.doc_len) / len(corpus)
        holders = zip(self._vocabulary, self._holders.tolist(), strict=True)
        return {token: count for token, count in holders if count}

    def _calc_idf(self, nd: dict[str, int]) -> None:
        held = np.fromiter(nd.values(), float)
        rarities = np.log1p((self.corpus_size - held + 0.5) / (held + 0.5))
        self.idf = dict(zip(nd, rarities.tolist(), strict=True))

    def get_scores(self, query: Iterable[str]) -> NDArray[np.float64]:
        scores = np.zeros(self.corpus_size)
        for token, repeats in Counter(query).items():
            if token in self.idf:
                number = self._vocabulary[token]
                postings = slice(self._ends[number] - self._holders[number], self._ends[number])
                gains = repeats * self.idf[token] * self._saturations[postings]
                scores += np.bincount(self._documents[postings], gains, self.corpus_size)
        return scores
