"""Indexes the catalog for lookup by path, identity, scope and words.

Words are ranked with BM25. That only finds candidates: `runlore.recall` decides whether one
applies. An `Index` is immutable, and `sync` builds a new one when a file changes.
"""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import snowballstemmer  # type: ignore[import-untyped]
from numpy.typing import NDArray
from pydantic import ConfigDict, with_config
from rank_bm25 import BM25Okapi

from runlore.catalog import scope
from runlore.catalog.entry import Entry
from runlore.evidence.model import Observation
from runlore.kube.refs import Ref

# Weights are repetitions, so that the scores stay those of plain BM25.
_TITLE_WEIGHT = 3
_NAME_WEIGHT = 3

# A token, by its number, and how often an entry has it.
_POSTING = np.dtype([("token", "<u8"), ("frequency", "<u4")])
_BUCKETS = 2**16

_WORD = re.compile(r"[^\W_]+")
_PARTS = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
# Anything longer is an id or a hash, on which the stemmer can take quadratic time.
_LONGEST_STEMMED = 40
_STOP_WORDS = frozenset(
    "a an and are as at be been by for from has have in is it its of on or than that the this to "  # noqa: SIM905
    "was were with".split()
)


def tokenize(text: str) -> list[str]:
    """Split text into stemmed words in lower case, without stop words."""
    return [token for word in _WORD.findall(text) for token in _tokens_of(word)]


def stem(word: str) -> str:
    """Return the English stem of a word in lower case: `restarting` gives `restart`."""
    if len(word) > _LONGEST_STEMMED or not word.isalpha():
        return word
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))


def forget_words() -> None:
    """Free what was kept of each word while many entries were indexed. It takes megabytes."""
    _tokens_of.cache_clear()
    _number_of.cache_clear()


def names_of(entry: Entry) -> set[str]:
    """Return tokens for what may be an alert's exact name in a title, heading or tag."""
    phrases = (entry.title, *entry.headings, *entry.tags, entry.resource.removeprefix("alert://"))
    return {name for phrase in phrases for name in _names_in(f"{phrase} {phrase.replace(' ', '')}")}


def document_tokens(entry: Entry) -> list[str]:
    """Return the tokens that an entry is indexed by. Its title and names are repeated."""
    texts = [entry.description, entry.resource, entry.alert_resource, *entry.tags, entry.body]
    if entry.signature:
        texts += [f"{condition.reason} {condition.text}" for condition in entry.signature.all]
    title = tokenize(entry.title) * _TITLE_WEIGHT
    names = sorted(names_of(entry)) * _NAME_WEIGHT
    return title + names + tokenize(" ".join(texts))


def query_tokens(text: str) -> list[str]:
    """Return the tokens to search for. Names such as `KubeAPIDown` are repeated."""
    return tokenize(text) + _names_in(text) * _NAME_WEIGHT


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(frozen=True, slots=True)
class TokenCounts:
    """An entry's tokens, counted once for every index that will hold it, in any process."""

    length: int
    # A `_POSTING` for each distinct token.
    packed: bytes

    @classmethod
    def of(cls, tokens: Sequence[str]) -> "TokenCounts":
        """Count tokens."""
        postings = list(Counter(map(_number_of, tokens)).items())
        return cls(len(tokens), np.array(postings, _POSTING).tobytes())


@dataclass(frozen=True, slots=True)
class Terms:
    """What an entry is indexed by, which is the costly part of indexing it."""

    identity: str
    tokens: TokenCounts

    @classmethod
    def of(cls, entry: Entry) -> "Terms":
        """Work out an entry's terms."""
        return cls(entry.identity, TokenCounts.of(document_tokens(entry)))


class PostingsBM25(BM25Okapi):  # type: ignore[misc]
    """Okapi with an IDF that is never negative, and scoring that visits only matching documents.

    The stock IDF scores a match at or under zero in a catalog of one or two entries.
    """

    def __init__(self, corpus: Sequence[TokenCounts]) -> None:
        postings = np.frombuffer(b"".join(document.packed for document in corpus), _POSTING)
        distinct_tokens = [len(document.packed) // _POSTING.itemsize for document in corpus]
        documents = np.repeat(np.arange(len(corpus)), distinct_tokens)
        # Postings are sorted into buckets by a token's last 16 bits, which takes linear time.
        buckets = postings["token"].astype(np.uint16)
        order = np.argsort(buckets, kind="stable")
        self._starts = np.append(0, np.bincount(buckets, minlength=_BUCKETS).cumsum())
        self._documents = documents.take(order)
        self._tokens = postings["token"].take(order)
        super().__init__(corpus)
        damping = self.k1 * (1 - self.b + self.b * self.doc_len / (self.avgdl or 1))
        frequencies = postings["frequency"].take(order)
        self._saturations = frequencies * (self.k1 + 1) / (frequencies + damping[self._documents])

    def _initialize(self, corpus: Sequence[TokenCounts]) -> None:
        """Note the documents' lengths. The library would recount their tokens."""
        self.doc_len = np.array([document.length for document in corpus])
        self.corpus_size, self.avgdl = len(corpus), self.doc_len.mean()

    def _calc_idf(self, nd: None) -> None:
        """Do nothing: `rarity` works out the few that a query needs."""

    def rarity(self, token: str) -> float:
        """Return a token's IDF. A token that no document has is the rarest."""
        return self._idf(len(self._postings(token)[0]))

    def get_scores(self, query: Iterable[str]) -> NDArray[np.float64]:
        """Return each document's score for the query's tokens."""
        scores = np.zeros(self.corpus_size)
        for token, repeats in Counter(query).items():
            documents, saturations = self._postings(token)
            np.add.at(scores, documents, repeats * self._idf(len(documents)) * saturations)
        return scores

    def _postings(self, token: str) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return the documents that have a token, and its weight in each."""
        number = _number_of(token)
        bucket = slice(self._starts[number % _BUCKETS], self._starts[number % _BUCKETS + 1])
        is_its_own = self._tokens[bucket] == np.uint64(number)
        return self._documents[bucket][is_its_own], self._saturations[bucket][is_its_own]

    def _idf(self, holders: int) -> float:
        return math.log1p((self.corpus_size - holders + 0.5) / (holders + 0.5))


class Index:
    """An immutable view of the catalog's entries."""

    def __init__(self, entries: Iterable[Entry] = (), terms: Sequence[Terms] = ()) -> None:
        """Build the index. `terms` are those of the entries, if they are already worked out."""
        self.entries = tuple(entries)
        self.by_path = {entry.path: entry for entry in self.entries}
        self._numbers = {entry.path: number for number, entry in enumerate(self.entries)}

        self._terms = terms or [Terms.of(entry) for entry in self.entries]
        self.by_identity = {
            own.identity: entry
            for entry, own in zip(self.entries, self._terms, strict=True)
            if not entry.commons
        }
        corpus = [own.tokens for own in self._terms]
        self._bm25 = PostingsBM25(corpus) if corpus else None

        # The entries that are limited to some `clusters`, by the identity that they have without.
        self._limited: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.by_identity.values():
            if entry.clusters:
                self._limited[entry.fault_identity].append(entry)

        self._by_resource: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            self._by_resource[scope.normalise(entry.resource)].append(entry)
            if entry.alert_resource:
                self._by_resource[scope.normalise(entry.alert_resource)].append(entry)
        self._patterns = [resource for resource in self._by_resource if scope.is_pattern(resource)]

    def of_fault(self, identity: str) -> list[Entry]:
        """Return the entry with this identity, and those that differ from it only in `clusters`."""
        own = [self.by_identity[identity]] if identity in self.by_identity else []
        return own + self._limited.get(identity, [])

    def served_as(self, path: str | None, identity: str | None) -> Entry | None:
        """Find the entry of an earlier answer, which may have been edited or moved since."""
        at_path = self.by_path.get(path or "")
        if at_path and identity in (at_path.identity, at_path.fault_identity):
            return at_path
        # If it has moved, another entry may have taken its path.
        return self.by_identity.get(identity or "") or at_path

    def search(
        self, text: str, limit: int, among: Sequence[Entry] | None = None
    ) -> list[tuple[Entry, float]]:
        """Return the best entries that share a word with `text`, from `among` if given."""
        if self._bm25 is None or (among is not None and not among):
            return []
        scores = self._bm25.get_scores(query_tokens(text))
        numbers = np.flatnonzero(scores)
        if among is not None:
            allowed = [self._numbers[entry.path] for entry in among]
            numbers = np.intersect1d(numbers, allowed).astype(int)
        if 0 < limit < len(numbers):  # sorting all that match would take longer than scoring them
            numbers = numbers[scores[numbers] >= np.partition(scores[numbers], -limit)[-limit]]
        best = numbers[np.argsort(-scores[numbers], kind="stable")[:limit]]
        return [(self.entries[number], float(scores[number])) for number in best]

    def rarity(self, token: str) -> float:
        """Return a token's IDF. A token that no entry has is the rarest."""
        return self._bm25.rarity(token) if self._bm25 else math.log(2)

    def holds(self, entry: Entry, text: str, share: float) -> bool:
        """Return whether an entry has a name from `text`, or that share of its words by IDF."""
        packed = self._terms[self._numbers[entry.path]].tokens.packed
        written = set(np.frombuffer(packed, _POSTING)["token"].tolist())
        words = set(tokenize(text))
        if any(_number_of(name) in written for name in _names_in(text)):
            return True
        held = sum(self.rarity(word) for word in words if _number_of(word) in written)
        return held >= share * sum(map(self.rarity, words))

    def in_scope(self, observation: Observation) -> list[Entry]:
        """Return the entries about an incident's subject, or the object that it traces to."""
        refs = [*observation.names_of_subject, *observation.alternative_subjects]
        resources = scope.broad_spellings(observation).union(*map(scope.spellings, refs))
        resources |= {
            pattern
            for pattern in self._patterns
            if scope.reach_in(pattern, observation) or any(scope.reach_of(pattern, r) for r in refs)
        }
        found = {e.path: e for name in resources for e in self._by_resource.get(name, ())}
        ordered = (found[path] for path in sorted(found))
        return [entry for entry in ordered if scope.in_cluster(entry.clusters, observation.cluster)]

    def suspects(self, subject: Ref) -> tuple[Ref, ...]:
        """Return the workloads that entries blame for an alert on `subject`."""
        names = scope.spellings(subject)
        entries = (entry for name in names for entry in self._by_resource.get(name, ()))
        resources = {scope.normalise(entry.resource).rpartition("://")[2] for entry in entries}
        suspects = []
        for resource in sorted(resources - names):
            if resource.count("/") == 1 and not scope.is_pattern(resource):
                namespace, name = resource.split("/")
                suspects.append(Ref("Workload", name, namespace))
        return tuple(suspects)


@lru_cache(maxsize=65_536)
def _number_of(token: str) -> int:
    """Return a token's digest. At 64 bits, no two tokens of a catalog are likely to share one."""
    return int.from_bytes(hashlib.blake2b(token.encode(), digest_size=8).digest())


@lru_cache(maxsize=65_536)
def _tokens_of(word: str) -> tuple[str, ...]:
    """Return the stems of a word and of its parts, so that `CrashLoop` is found by `crash`."""
    forms = [word]
    parts = _PARTS.findall(word) if word.isascii() else []
    if len(parts) > 1:
        forms += parts
    return tuple(stem(form.lower()) for form in forms if form.lower() not in _STOP_WORDS)


def _names_in(text: str) -> list[str]:
    """Return a token such as `=kubeapidown` for each word that is made of several parts."""
    return [f"={word.lower()}" for word in _WORD.findall(text) if len(_PARTS.findall(word)) > 1]
