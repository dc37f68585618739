"""Judges a verdict. Only its claim counts: quoting evidence is no diagnosis."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from runlore.evaluation.scenarios import Expectation, Scenario
from runlore.memory.index import Index
from runlore.pipeline.reports import Report

# The lead over the runner-up at which a search engine's first hit might be trusted.
BM25_LEAD = 1.2


def claim_of(reports: Sequence[Report]) -> str:
    causes = reports[0]["causes"]
    return str(causes[0]["summary"]) if causes else ""


def names_the_cause(expect: Expectation, claim: str) -> bool | None:
    """None where the scenario expects nothing of the cause."""
    if expect.cause is None:
        return None
    if not expect.cause:
        return not claim
    found = [
        bool(re.search(pattern, claim, re.IGNORECASE))
        for pattern in (*expect.cause, *expect.not_cause)
    ]
    return found == [True] * len(expect.cause) + [False] * len(expect.not_cause)


def entry_wanted(scenario: Scenario, learned: Mapping[Path, str]) -> str | None:
    wanted = scenario.expect.recalls
    return wanted and learned.get((scenario.folder / wanted).resolve(), wanted)


def entry_served(reports: Sequence[Report]) -> str | None:
    return next((str(report["entry"]) for report in reports if report["entry"]), None)


def bm25_serves(scenario: Scenario, index: Index) -> str | None:
    """The baseline: the best match for the alert's own text, if it leads clearly."""
    alert = scenario.alerts[0]
    hits = index.search(" ".join((*alert.labels.values(), *alert.annotations.values())), 2)
    leads = len(hits) == 1 or (len(hits) == 2 and hits[0][1] >= BM25_LEAD * hits[1][1])
    return hits[0][0].path if leads else None
