"""Finds the entries and incidents that a question is about. `facts` then summarises them."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from runlore.ask.question import Question
from runlore.catalog import scope
from runlore.catalog.entry import Entry
from runlore.catalog.search import Index, tokenize
from runlore.util.time import parse_time

# Found by words alone, an entry must score this share of the best one's score.
_NEAR_THE_BEST = 0.45
# With no name to go by, the best must hold this share of the question's words, weighed by rarity.
_COVERAGE = 0.5
_SEARCH_HITS = 200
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
    # The incident's, or 0 for an entry.
    number: int = 0

    @property
    def resources(self) -> str:
        """Its own resource and those that it stands for, separated by spaces."""
        return " ".join((self.resource, *self.joined))


@dataclass(frozen=True, slots=True)
class IncidentHistory:
    """The part of the past that a question is answered from."""

    # Most relevant first.
    entries: tuple[Entry, ...]
    # Newest first.
    occurrences: tuple[Occurrence, ...]


def known_names(index: Index, incidents: Iterable[Occurrence]) -> dict[str, str]:
    """Return the names of workloads and products, keyed by their lower case.

    A question may have `cloudwatch` where a title has `CloudWatch`.
    """
    resources = {entry.resource for entry in index.entries}
    for incident in incidents:
        resources.update((incident.resource, *incident.joined))
    products = (word for entry in index.entries for word in _PRODUCT.findall(entry.title))
    places = (name for resource in resources for name in _names_in(resource))
    return {name.lower(): name for name in (*products, *places)}


def history_for(
    question: Question, index: Index, incidents: Sequence[Occurrence], similar: Sequence[Entry] = ()
) -> IncidentHistory:
    """Return the entries and occurrences that a question is about, within its period.

    `similar` are entries that say much the same as the question in other words.
    """
    period = question.period
    incidents = [incident for incident in incidents if period.covers(incident.at)]
    if question.is_about_everything:
        entries = [entry for entry in index.entries if entry.occurred_at]
        relevant = list(incidents)
    else:
        is_about = _relevance_test(question, index)
        entries = [*_entries_about(question, index, is_about), *similar]
        asked = {f"INC-{number}" for number in question.incidents}
        relevant = []
        for incident in incidents:
            text = f"{incident.resources} {incident.alerts} {incident.finding}"
            if incident.cite in asked or is_about(text):
                relevant.append(incident)

    # Add the incidents that these entries explain, unless the question names a workload: an entry
    # for a class of fault also explains other workloads, which were not asked about.
    if not any(_is_named(incident.resources, question) for incident in relevant):
        identities = {entry.identity for entry in entries}
        relevant += [incident for incident in incidents if incident.identity in identities]
    occurrences = list(dict.fromkeys(relevant))

    # Add the entries that explain these incidents.
    entries = [entry for entry in entries if period.covers(parse_time(entry.occurred_at))]
    for incident in occurrences:
        if incident.identity in index.by_identity:
            entries.append(index.by_identity[incident.identity])
    entries = list(dict.fromkeys(entries))

    for entry in entries:
        reported = _reported_in(entry)
        if reported and period.covers(reported.at):
            occurrences.append(reported)
    occurrences.sort(key=lambda occurrence: occurrence.at, reverse=True)
    return IncidentHistory(tuple(entries), tuple(occurrences))


def within_namespaces_of(
    incidents: Sequence[Occurrence], history: IncidentHistory
) -> IncidentHistory:
    """Leave out the entries about a namespace in which none of these incidents was."""
    resources = {resource for each in incidents for resource in each.resources.split()}
    ours = {namespace for resource in resources for namespace in scope.namespaces_in(resource)}
    theirs = {entry.path for entry in history.entries if not is_within(entry, ours)}
    return IncidentHistory(
        tuple(entry for entry in history.entries if entry.path not in theirs),
        tuple(each for each in history.occurrences if each.cite not in theirs),
    )


def is_within(entry: Entry, namespaces: Collection[str]) -> bool:
    """Return whether an entry is about one of these namespaces, or about none in particular."""
    named = scope.namespaces_in(entry.resource) - {"*"}
    return not named or not named.isdisjoint(namespaces)


def _entries_about(
    question: Question, index: Index, is_about: Callable[[str], bool]
) -> list[Entry]:
    hits = index.search(" ".join((*question.names, *question.words)), _SEARCH_HITS)
    usable = [(entry, score) for entry, score in hits if entry.status != "draft"]
    named = [e for e, _ in usable if _is_named(f"{e.resource} {e.alert_resource}", question)]
    found = [(entry, score) for entry, score in usable if is_about(_text_of(entry))]
    if found and not question.names:  # the best has shown what the question is about
        found = [(entry, score) for entry, score in usable if score <= found[0][1]]
    near = [entry for entry, score in found if score >= _NEAR_THE_BEST * found[0][1]]
    return list(dict.fromkeys(named + near[:_MAX_BY_WORDS]))


def _relevance_test(question: Question, index: Index) -> Callable[[str], bool]:
    """Return a test of whether a text has one of the question's names, or else its words."""
    phrases = [_as_phrase(name) for name in question.names]
    rarities = {token: index.rarity(token) for token in tokenize(" ".join(question.words))}

    def is_about(text: str) -> bool:
        if phrases:
            written = _as_phrase(text)
            return any(phrase in written for phrase in phrases)
        held = sum(rarities[token] for token in rarities.keys() & set(tokenize(text)))
        return bool(held) and held >= _COVERAGE * sum(rarities.values())

    return is_about


def _as_phrase(text: str) -> str:
    """Normalise text so that `payment-service` is in `Payment service`, and `503s` in `503`."""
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
    """Return the incident that an entry reports, if it gives a date."""
    start, end = parse_time(entry.occurred_at), parse_time(entry.resolved_at)
    if start is None:
        return None
    has_hour = ":" in entry.occurred_at
    lasted = None
    if has_hour and ":" in entry.resolved_at and end and end >= start:
        lasted = end - start
    return Occurrence(entry.path, start, has_hour, lasted, entry.resource, entry.identity)
