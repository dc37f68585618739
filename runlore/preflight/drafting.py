"""Decides which failure patterns deserve a catalog entry, and writes the proposal for one."""

from collections.abc import Iterable, Iterator

from runlore.catalog import format, markdown, writing
from runlore.catalog.rules import Aspect, Rule, describe, digest
from runlore.catalog.validation import MAX_TITLE_BYTES
from runlore.preflight.history import ChangeHistory, newest
from runlore.preflight.likelihood import Pattern, Scorer
from runlore.preflight.rating import advice_for
from runlore.proposals import descriptions, drafts, escape, plans
from runlore.proposals.forges.base import Proposal
from runlore.util.text import one_line

# The patterns of so many of the latest failures are looked at.
_FAILURES = 150
_LISTED = 8
_LINE_CHARS = 300


def unwritten(scorer: Scorer, known: Iterable[Rule], least: int) -> Iterator[Pattern]:
    """Yield the patterns that have `least` failures which no known rule covers.

    Covering goes by the failures and not by the terms, so that a pattern which was turned down does
    not come back an hour wider.
    """
    history, covered = scorer.history, 0
    for rule in known:
        covered |= history.matching(rule)
    found = filter(None, map(scorer.explanation, newest(history.failed & ~covered, _FAILURES)))
    for pattern in sorted(dict.fromkeys(found), key=lambda pattern: pattern.strength, reverse=True):
        failures = pattern.changes & history.failed
        new = (failures & ~covered).bit_count()
        if new >= least and 2 * new > failures.bit_count():
            covered |= failures
            yield pattern


def proposal_for(pattern: Pattern, history: ChangeHistory) -> Proposal:
    """Return the pull request that would add a pattern to the catalog as a rule."""
    rule, failures = pattern.rule, pattern.changes & history.failed
    about, short = describe(rule), digest(rule)[:8]
    counted = pattern.failed + pattern.well
    last = "" if counted == pattern.changes.bit_count() else "the last "
    count = f"{pattern.failed} of {last}{counted} changes {about} failed."
    failed_changes = [
        f"{r.change.id}, {r.change.at:%A %Y-%m-%d %H:%M}: {r.cause or 'no cause was given'}"
        for r in history.latest(failures, _LISTED)
    ]
    meta = {
        "type": "Concept",
        "title": one_line(f"Changes {about} tend to fail", MAX_TITLE_BYTES),
        "description": count,
        "resource": "*",
        "tags": ["preflight"],
        "preflight": {"all": [{str(term.aspect): term.value} for term in rule]},
    }
    sections = {
        "Failed changes": writing.bullets(failed_changes),
        markdown.PREVENTION: advice_for(rule),
    }
    slug = drafts.slug_of(" ".join(t.value for t in rule if t.aspect is not Aspect.HOURS))
    path, text = f"preflight/{slug or 'hours'}-{short}.md", writing.render_entry(meta, sections)
    blocks = (
        "## Why keep it",
        escape.prose(count, _LINE_CHARS),
        "\n".join(f"- {escape.prose(line, _LINE_CHARS)}" for line in failed_changes),
        "## What merging does",
        "Preflight rates every such change `high`, whatever the history or a model says, until "
        "the entry is retired. The rule comes from counting alone: check that it names the real "
        "cause, and edit it if not. Close this and it is not proposed again.",
    )
    title = descriptions.title_of(format.parse_entry(path, text))
    return Proposal(path, plans.branch_for_rule(short), title, text, "\n\n".join(blocks))
