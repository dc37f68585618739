"""What a question is answered from: the entries and incidents that are about it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from runlore.domain.entries import Entry
from runlore.domain.time import parse_time
from runlore.memory.index import Index
from runlore.memory.search import tokenize
from runlore.questions.question import Question

# Found by words alone, an entry must score this share of the best one's score.
_NEAR_THE_BEST = 0.45
# With no name to go by, the best must hold this share of the question's words, weighed by rarity.
_COVERAGE = 0.5
_SEARCHED = 200
_PRODUCT = re.compile(r"\b[A-Za-z]+[A-Z]\w*")
_MAX_BY_WORDS = 8


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One time that something went wrong: an incident, or an entry that reports a dated one."""

    # `INC-12`, or the entry's path.
    cite: str
    at: datetime
    has_hour: bool
    lasted: timedelta | None
    resource: str = ""
    # The identity of the entry that explains it.
    identity: str | None = None
    # The verdict's first cause, unless it was voted down; and its alerts' names.
    finding: str = ""
    alerts: str = ""
    # Of a parent: the resources whose incidents it stands for.
    joined: tuple[str, ...] = ()

    @property
    def resources(self) -> str:
        return " ".join((self.resource, *self.joined))


@dataclass(frozen=True, slots=True)
class History:
    # Most relevant first.
    entries: tuple[Entry, ...]
    # Newest first.
    occurrences: tuple[Occurrence, ...]


def known_names(index: Index, incidents: Iterable[Occurrence]) -> dict[str, str]:
    """By their lower case: a question may have `cloudwatch` where a title has `CloudWatch`."""
    resources = {entry.resource for entry in index.entries} | {
        resource for i in incidents for resource in (i.resource, *i.joined)
    }
    products = (word for entry in index.entries for word in _PRODUCT.findall(entry.title))
    places = (name for resource in resources for name in _names_in(resource))
    return {name.lower(): name for name in (*products, *places)}


def history_for(
    question: Question, index: Index, incidents: Sequence[Occurrence], similar: Sequence[Entry] = ()
) -> History:
    """`similar` are entries that say much the same in other words."""
    asked = {f"INC-{number}" for number in question.incidents}
    incidents = [incident for incident in incidents if question.period.covers(incident.at)]
    if question.is_about_everything:
        entries, own = [entry for entry in index.entries if entry.occurred_at], incidents
    else:
        is_about = _test_for(question, index)
        entries = [*dict.fromkeys((*_entries_about(question, index, is_about), *similar))]
        own = [
            i
            for i in incidents
            if i.cite in asked or is_about(f"{i.resources} {i.alerts} {i.finding}")
        ]
    # An entry for a class of fault also explains other workloads, which were not asked about.
    is_about_a_resource = any(_is_named(i.resources, question) for i in own)
    explaining = set() if is_about_a_resource else {entry.identity for entry in entries}
    own = [*dict.fromkeys((*own, *(i for i in incidents if i.identity in explaining)))]
    entries = [entry for entry in entries if question.period.covers(parse_time(entry.occurred_at))]
    entries += filter(None, (index.by_identity.get(incident.identity or "") for incident in own))
    entries = [*dict.fromkeys(entries)]
    occurrences = [
        *own,
        *(o for o in map(_reported_in, entries) if o and question.period.covers(o.at)),
    ]
    return History(tuple(entries), tuple(sorted(occurrences, key=lambda o: o.at, reverse=True)))


def _entries_about(
    question: Question, index: Index, is_about: Callable[[str], bool]
) -> list[Entry]:
    hits = index.search(" ".join((*question.names, *question.words)), _SEARCHED)
    usable = [(entry, score) for entry, score in hits if entry.status != "draft"]
    named = [e for e, _ in usable if _is_named(f"{e.resource} {e.alert_resource}", question)]
    found = [(entry, score) for entry, score in usable if is_about(_text_of(entry))]
    if found and not question.names:  # the best has shown what the question is about
        found = [(entry, score) for entry, score in usable if score <= found[0][1]]
    near = [entry for entry, score in found if score >= _NEAR_THE_BEST * found[0][1]]
    return [*dict.fromkeys((*named, *near[:_MAX_BY_WORDS]))]


def _test_for(question: Question, index: Index) -> Callable[[str], bool]:
    phrases = [_as_phrase(name) for name in question.names]
    rarities = {token: index.rarity(token) for token in tokenize(" ".join(question.words))}

    def is_about(text: str) -> bool:
        if phrases:
            written = _as_phrase(text)
            return any(phrase in written for phrase in phrases)
        held = sum(rarities[token] for token in rarities.keys() & {*tokenize(text)})
        return bool(held) and held >= _COVERAGE * sum(rarities.values())

    return is_about


def _as_phrase(text: str) -> str:
    """So that `payment-service` is found in `Payment service`, and `503s` in `503`."""
    words = re.findall(r"[^\W_]+", text.lower())
    return f" {' '.join(word.removesuffix('s') or word for word in words)} "


def _is_named(resources: str, question: Question) -> bool:
    names = {name for resource in resources.split() for name in _names_in(resource)}
    return any(name.lower() in names for name in question.names)


def _names_in(resource: str) -> set[str]:
    place = resource.lower().rpartition("://")[2]
    return {place, *place.split("/")} - {"", "*"}


def _text_of(entry: Entry) -> str:
    return " ".join((entry.title, entry.description, entry.resource, *entry.tags, entry.body))


def _reported_in(entry: Entry) -> Occurrence | None:
    start, end = parse_time(entry.occurred_at), parse_time(entry.resolved_at)
    if start is None:
        return None
    has_hour = ":" in entry.occurred_at
    lasted = end - start if end and has_hour and ":" in entry.resolved_at and end >= start else None
    return Occurrence(entry.path, start, has_hour, lasted, entry.resource, entry.identity)
