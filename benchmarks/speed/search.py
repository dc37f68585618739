"""CPU time for the top 10 of 10,000 entries; 30 queries, each an alert's name and 20 words.
Baseline: rank-bm25's own scoring loop on the same tokens, with our IDF, which is never negative.
"""

import random
import time
from collections.abc import Iterator

import numpy as np
from rank_bm25 import BM25Okapi

from benchmarks.speed import material
from benchmarks.speed.bench import Bench
from benchmarks.speed.figures import Figure
from runlore.catalog.cache import ParseCache
from runlore.catalog.folder import Folder
from runlore.catalog.search import Index, document_tokens, query_tokens
from runlore.config.settings import MIB

_QUERIES, _TOP = 30, 10


def measure(bench: Bench) -> Iterator[Figure]:
    folder = Folder(bench.catalog(10_000), MIB, cache=ParseCache(bench.parse_cache))
    folder.scan()
    index, chance = Index(folder.entries, [each.terms for each in folder.parsed]), random.Random(0)
    stock = BM25Okapi([*map(document_tokens, index.entries)])
    stock.idf = {token: index.rarity(token) for token in stock.idf}
    queries = [f"KubePodCrashLooping {material.words(chance, 20)}" for _ in range(_QUERIES)]

    began = time.process_time()
    found = [[entry for entry, _ in index.search(query, _TOP)] for query in queries]
    ours = time.process_time() - began
    scores = [stock.get_scores(query_tokens(query)) for query in queries]
    theirs = time.process_time() - began - ours
    wanted = [[index.entries[n] for n in np.argsort(-s, kind="stable")[:_TOP]] for s in scores]

    same = sum(a == b for a, b in zip(found, wanted, strict=True))
    yield Figure("a search", 1000 * ours / _QUERIES, "ms")
    yield Figure("rank-bm25's loop", 1000 * theirs / _QUERIES, "ms")
    yield Figure("faster by", theirs / ours, "times", at_least=50)
    yield Figure("queries with the same top 10, in order", same, at_least=_QUERIES)
