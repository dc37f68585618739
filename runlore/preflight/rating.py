"""Rates one change: its risk, what that rests on, and a sentence for its reviewer.

A catalog rule or a pattern of failures (`likelihood`) makes it high. Otherwise the most similar
past changes decide between low and unknown.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import reduce
from operator import or_

from runlore.catalog.entry import Entry
from runlore.catalog.rules import Aspect, Rule, Term, describe, holds, releases_of
from runlore.evidence.changes import Deploy
from runlore.preflight.changes import MAX_NAMES
from runlore.preflight.history import ChangeHistory
from runlore.preflight.likelihood import TIMES, Pattern, Scorer
from runlore.preflight.model import DeployRecord, Rating, Risk
from runlore.util.text import one_line, plural

_CITED = 5
_CAUSE_BYTES = 200
# `low` takes this share of the latest like changes to have gone well, or this many in a row.
_SIMILAR_CHANGES, _MOSTLY, _IN_A_ROW = 10, 0.7, 2


def rate(change: Deploy, scorer: Scorer, entries: Iterable[Entry] = ()) -> Rating:
    """Rate a change.

    `entries` are those whose rules are in force. No history outweighs one of them.
    """
    history = scorer.history
    ruling = [entry for entry in entries if entry.rule and holds(entry.rule, change)]
    pattern = scorer.against(change)
    if not (ruling or pattern):
        if max(len(change.files), len(change.services), len(change.dependencies)) >= MAX_NAMES:
            # The list may have been cut, and the risk may be in the rest.
            reason = "It is too large to be read whole, so review it on its merits."
            return Rating(change.id, Risk.UNKNOWN, (), reason)
        return _rate_by_similar(change, scorer)
    because = [entry.path for entry in ruling]
    sentences = [_rule_warning(entry) for entry in ruling[:_CITED]]
    rule = pattern.rule if pattern else ruling[0].rule
    if pattern:
        failures = pattern.changes & history.failed
        because += _ids(history.latest(failures, min(pattern.failed, _CITED)))
        sentences += [_warning(pattern, history), scorer.working(pattern)]
    mistaken_ids, mistakes = _mistakes(history.matching(rule), history)
    reason = " ".join((*sentences, *mistakes, advice_for(rule)))
    return Rating(change.id, Risk.HIGH, tuple(dict.fromkeys(because + mistaken_ids)), reason)


def rules_in_force(entries: Iterable[Entry], now: datetime) -> list[Entry]:
    """Return the entries whose preflight rules apply now. Those from the commons never do."""
    return [e for e in entries if e.rule and not (e.commons or e.why_not_in_force(now))]


def advice_for(rule: Rule) -> str:
    """Return what to do about a change that a rule matches."""
    if any(term.aspect in TIMES for term in rule):
        return "Deploy it at another time."
    if any(term.aspect is Aspect.DEPENDENCY for term in rule):
        return "Try the bump by itself on a canary first, with the rollback ready."
    return "Check that what went wrong then is put right, and have the rollback ready."


def _rule_warning(entry: Entry) -> str:
    title = one_line(entry.title, _CAUSE_BYTES).rstrip(".")
    return f"{entry.path} warns of any change {describe(entry.rule)}: {title}."


def _warning(pattern: Pattern, history: ChangeHistory) -> str:
    counted = history.latest(pattern.changes, pattern.failed + pattern.well)
    cited = [record for record in counted if record.failed][:_CITED]
    matching = history.matching(pattern.rule)
    which = "earlier" if len(counted) == matching.bit_count() else "recent"
    share = f"{pattern.failed} of {len(counted)} {which} changes {describe(pattern.rule)}"
    left_out = (matching ^ pattern.changes).bit_count()
    others = f" That leaves out {plural(left_out, 'failure')} with a likelier cause."
    return f"{share} failed ({', '.join(_ids(cited))}){_cause(cited)}.{others if left_out else ''}"


def _rate_by_similar(change: Deploy, scorer: Scorer) -> Rating:
    history = scorer.history
    similar, rule = _similar_changes(change, history)
    if not similar:
        about = describe(rule) if rule else "like it"
        reason = f"No earlier change {about} has a known outcome, so review it on its merits."
        return Rating(change.id, Risk.UNKNOWN, (), reason)
    mistaken_ids, mistakes = _mistakes(similar, history)
    if not _went_well(history.latest(similar, _SIMILAR_CHANGES)):
        similar = scorer.cleared(similar, change) or similar
    latest = history.latest(similar, _SIMILAR_CHANGES)
    is_low = _went_well(latest)
    agreeing = [record for record in latest if bool(record.failed) != is_low]
    cited = agreeing[:_CITED]
    share = f"{len(agreeing)} of the last {plural(len(latest), 'change')} like it"
    if is_low:
        summary = f"{share} went well ({', '.join(_ids(cited))}), and no pattern speaks against it."
    else:
        summary = (
            f"{share} failed ({', '.join(_ids(cited))}){_cause(cited)}. That is no pattern yet; "
            "check whether the same could happen here."
        )
    because = tuple(dict.fromkeys(_ids(cited) + mistaken_ids))
    return Rating(
        change.id, Risk.LOW if is_low else Risk.UNKNOWN, because, " ".join((summary, *mistakes))
    )


def _similar_changes(change: Deploy, history: ChangeHistory) -> tuple[int, Rule]:
    """Return the set of most similar changes, or none and what is new about this one.

    The time of a change does not count.
    """
    bumps = [Term(Aspect.DEPENDENCY, releases_of(d)[0]) for d in change.dependencies]
    services = [Term(Aspect.SERVICE, service.casefold()) for service in change.services]
    files = [Term(Aspect.PATH, file) for file in change.files]
    folders = [Term(Aspect.PATH, f"{file.rpartition('/')[0]}/") for file in change.files]
    new = [term for term in bumps or services if term not in history.by_term]
    if new:
        return 0, (new[0],)
    similar = 0
    for terms in (bumps, services, folders, files):
        sharing = reduce(or_, (history.by_term.get(term, 0) for term in terms), 0)
        if not similar:
            similar = sharing
        elif similar & sharing:
            similar &= sharing
    return similar, ()


def _went_well(latest: Sequence[DeployRecord]) -> bool:
    well = [not record.failed for record in latest]
    return all(well[:_IN_A_ROW]) or (well[0] and sum(well) >= _MOSTLY * len(well))


def _mistakes(changes: int, history: ChangeHistory) -> tuple[list[str], list[str]]:
    """Return ids and sentences for the last miss and false alarm among these changes."""
    ids, sentences = [], []
    rated = [record for record in history.latest(changes, _CITED) if record.risk]
    miss = next((r for r in rated if r.failed and r.risk is not Risk.HIGH), None)
    if miss:
        ids.append(miss.change.id)
        sentences.append(f"Preflight missed {miss.change.id}, which it rated {miss.risk}.")
    alarm = next((r for r in rated if not r.failed and r.risk is Risk.HIGH), None)
    if alarm:
        ids.append(alarm.change.id)
        sentences.append(f"Its warning about {alarm.change.id} was a false alarm.")
    return ids, sentences


def _cause(failures: Sequence[DeployRecord]) -> str:
    cause = next((record.cause for record in failures if record.cause), "")
    return f": {one_line(cause, _CAUSE_BYTES).rstrip('.')}" if cause else ""


def _ids(records: Iterable[DeployRecord]) -> list[str]:
    return [record.change.id for record in records]
