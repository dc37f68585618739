"""Summarises a history as plain statements, each with the entries and incidents that it rests on.

They are the answer as they are, unless a model rewords them in `wording`.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from runlore.ask.history import IncidentHistory, Occurrence
from runlore.ask.patterns import MIN_OCCURRENCES, patterns_in
from runlore.ask.response import Statement, Topic
from runlore.catalog.entry import Entry, not_extracted
from runlore.catalog.passages import best_passage
from runlore.feedback.trust import Trust
from runlore.util.masking import mask
from runlore.util.text import one_line, plural
from runlore.util.time import format_duration

_TEXT_BYTES = 420
# What fits an answer that is read in a minute.
_MAX_ENTRIES = 10
_MAX_FINDINGS = 4
_MAX_ADVICE = 6
_MAX_CITES = 8
_MAX_RESOURCES = 5
_ADVICE_EACH = 2


def facts_of(
    history: IncidentHistory, trusts: Mapping[str, Trust], question: str, now: datetime
) -> list[Statement]:
    """Return the statements about a history, in the order of their topics.

    `trusts` are keyed by the entries' identity.
    """
    explained: dict[str | None, list[Occurrence]] = defaultdict(list)
    for occurrence in history.occurrences:
        explained[occurrence.identity].append(occurrence)
    entries = sorted(history.entries, key=lambda entry: -len(explained[entry.identity]))
    entries = entries[:_MAX_ENTRIES]
    known = {entry.identity for entry in history.entries}
    caveats = {entry.path: _caveat(entry, trusts.get(entry.identity), now) for entry in entries}
    causes = [
        _statement_about(
            e, explained[e.identity], trusts.get(e.identity), caveats[e.path], question
        )
        for e in entries
    ]
    # Advice that is retired or stale, or has stopped helping, is not passed on.
    sound = [entry for entry in entries if not caveats[entry.path]]
    facts = [
        *_counts(history.occurrences),
        *causes,
        *_findings(o for o in history.occurrences if o.identity not in known),
        *_patterns(history.occurrences, [(e, explained[e.identity]) for e in entries]),
        *_durations(history.occurrences),
        *_advice(Topic.WORKED, [(e, _steps(e, worked=True)) for e in sound]),
        *_advice(Topic.SUGGESTED, [(e, _steps(e, worked=False)) for e in sound]),
        *_advice(Topic.FAILED, [(entry, entry.failed_attempts) for entry in entries]),
        *_advice(Topic.PREVENTION, [(entry, entry.prevention) for entry in sound]),
    ]
    return sorted(facts, key=lambda fact: list(Topic).index(fact.topic))


def _counts(occurrences: Sequence[Occurrence]) -> Iterator[Statement]:
    if not occurrences:
        return
    first, last = (f"{o.at:%Y-%m-%d}" for o in (occurrences[-1], occurrences[0]))
    when = f"on {last}" if first == last else f"from {first} to {last}"
    text = f"{plural(len(occurrences), 'incident')}, {when}."
    where = Counter(o.resource for o in occurrences if o.resource).most_common(_MAX_RESOURCES)
    if len(where) > 1 and where[0][1] > 1:
        text += f" Most on {', '.join(f'{resource} ({count})' for resource, count in where)}."
    yield Statement(Topic.COUNT, text, _cites(occurrences))


def _statement_about(
    entry: Entry, occurrences: Sequence[Occurrence], trust: Trust | None, caveat: str, question: str
) -> Statement:
    cites = tuple(dict.fromkeys((entry.path, *_cites(occurrences))))
    title = entry.title.rstrip(".")
    if entry.is_open_case and not entry.cause:
        gap = not_extracted(cause=True, fix=not entry.steps)
        text = f'{title}. {gap} Its document says: "{best_passage(entry, question)}"'
        aside = "; ".join(filter(None, (_times(occurrences), caveat)))
        return Statement(Topic.READING, f"{text} ({aside})" if aside else text, cites)
    if not (occurrences or entry.type.lower() == "incident"):
        text = _line(f"{title}. {entry.description}")
        return Statement(Topic.READING, f"{text} ({caveat})" if caveat else text, cites)
    cause = entry.cause or "The cause is not recorded."
    text = _line(cause if title.rpartition(": ")[2] in cause else f"{title}: {cause}")
    notes = [_times(occurrences), caveat]
    if trust and (trust.record.helped or trust.record.failed):
        notes.append(f"its advice helped {trust.record.helped}, failed {trust.record.failed}")
    aside = "; ".join(filter(None, notes))
    return Statement(Topic.CAUSE, f"{text} ({aside})" if aside else text, cites)


def _findings(occurrences: Iterable[Occurrence]) -> Iterator[Statement]:
    """Yield the commonest causes that investigations found and no entry records."""
    groups: dict[str, list[Occurrence]] = defaultdict(list)
    for occurrence in occurrences:
        if occurrence.finding:
            groups[mask(occurrence.finding)].append(occurrence)
    for same in sorted(groups.values(), key=len, reverse=True)[:_MAX_FINDINGS]:
        text = f"{_line(same[0].finding)} ({_times(same)}; no entry confirms it)"
        yield Statement(Topic.FINDING, text, _cites(same))


def _patterns(
    occurrences: Sequence[Occurrence], by_cause: Sequence[tuple[Entry, Sequence[Occurrence]]]
) -> Iterator[Statement]:
    """Yield time patterns, of all occurrences and of each cause's own, which others may hide."""
    parts = [(f" of {e.title}", own) for e, own in by_cause if len(own) < len(occurrences)]
    seen: set[str] = set()
    for which, some in (("", occurrences), *parts):
        for pattern in patterns_in(some):
            if pattern.when not in seen:
                seen.add(pattern.when)
                text = f"{len(pattern.among)} of {pattern.out_of} times{which} were {pattern.when}."
                yield Statement(Topic.PATTERN, _line(text), _cites(pattern.among))
    if not seen and len(occurrences) >= MIN_OCCURRENCES:
        yield Statement(Topic.PATTERN, "No weekday or hour stands out.", _cites(occurrences))


def _durations(occurrences: Sequence[Occurrence]) -> Iterator[Statement]:
    ended = {o: o.lasted for o in occurrences if o.lasted is not None}
    if ended:
        longest = max(ended, key=ended.__getitem__)
        median = timedelta(seconds=statistics.median(t.total_seconds() for t in ended.values()))
        text = f"Resolved in {format_duration(median)}"
        if len(ended) > 1:
            text += f" at the median of {len(ended)}; the longest took "
            text += format_duration(ended[longest])
        yield Statement(Topic.DURATION, f"{text}.", _cites(dict.fromkeys((longest, *ended))))


def _steps(entry: Entry, *, worked: bool) -> list[str]:
    """Return the steps that worked, or the others. Those of a dated report count as done."""
    return [s.text for s in entry.steps if worked == (s.confirmed or bool(entry.occurred_at))]


def _advice(topic: Topic, given: Sequence[tuple[Entry, Sequence[str]]]) -> Iterator[Statement]:
    """Yield advice that several entries share first, and then each entry's in turn."""
    groups: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for turn in range(_ADVICE_EACH):
        for entry, texts in given:
            if turn < len(texts):
                text = texts[turn]
                groups[text.casefold().rstrip(". ")].append((text, entry.path))
    for same in sorted(groups.values(), key=len, reverse=True)[:_MAX_ADVICE]:
        yield Statement(topic, _line(same[0][0]), tuple(path for _, path in same))


def _caveat(entry: Entry, trust: Trust | None, now: datetime) -> str:
    if entry.status in ("retired", "deprecated"):
        return f"the entry is {entry.status}"
    if entry.is_stale(now):
        return "the entry is stale"
    if trust and trust.withheld:
        return "the entry is withheld"
    return ""


def _times(occurrences: Sequence[Occurrence]) -> str:
    if len(occurrences) > 1:
        return f"{len(occurrences)} times, last on {occurrences[0].at:%Y-%m-%d}"
    return f"{occurrences[0].at:%Y-%m-%d}" if occurrences else ""


def _cites(occurrences: Iterable[Occurrence]) -> tuple[str, ...]:
    return tuple(occurrence.cite for occurrence in occurrences)[:_MAX_CITES]


def _line(text: str) -> str:
    return one_line(text, _TEXT_BYTES)
