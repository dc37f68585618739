"""Derives from an incident's evidence the signature that will prove the same fault next time.

`selection` chooses the signals. This module turns each into conditions that will still hold when
pods have other names and requests other ids, and works out which object the entry is about.

An entry's identity comes from its signature, so the same evidence must keep giving the same one.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from runlore.alerts.targets import identifying_labels, target_of
from runlore.catalog.entry import NODE, RESOURCE, SUBJECT, Condition, Signature
from runlore.evidence.model import Kind, Observation, Relation, Signal
from runlore.evidence.words import is_detailed
from runlore.kube.kinds import BUILT_IN
from runlore.kube.refs import RULE, Ref
from runlore.recall.matching import lasting_middle, lasting_text
from runlore.recall.proof import alarming_errors
from runlore.recall.selection import BEST_DESCRIBED_BY_EVENTS, select_by_root, select_without_root
from runlore.util.masking import mask, name_pattern

# Kinds whose names are generated, so that a recurrence is on an object with another name.
_RENAMED_KINDS = ("Node", "Job", "Pod", "PersistentVolume", "PersistentVolumeClaim")
# Two log lines are one complaint about different requests if this much of each is the same.
_SAME_COMPLAINT = 0.6


@dataclass(frozen=True, slots=True)
class Derivation:
    """The parts of a new entry that come from evidence: its resources and its signature."""

    resource: str
    alert_resource: str
    signature: Signature | None
    # Each condition of `all` beside the signal that it came from.
    grounds: tuple[tuple[Condition, Signal], ...]
    # The masked errors that a false alarm came with. The entry must name them to be served again.
    harmless: tuple[str, ...] = ()
    # Set where the catalog knows this fault for other clusters only.
    clusters: tuple[str, ...] = ()


def derive(
    observation: Observation,
    words: str,
    cited: Collection[str] = (),
    *,
    false_alarm: bool = False,
    ticked: bool = False,
) -> Derivation:
    """Derive the signature and the resources of an entry for this incident.

    `words` is the cause as a person or a model put it, and `cited` the ids of its evidence. With
    `ticked`, a person chose those ids, and that outweighs the words.
    """
    subject = observation.subject
    chosen = [] if false_alarm else select_by_root(observation, words, cited if ticked else ())
    if chosen:
        place = chosen[0].owner
    else:
        chosen = select_without_root(
            observation, words, cited, false_alarm=false_alarm, ticked=ticked
        )
        place = _place_of_fault(observation, chosen)
    grounds = _conditions_of(chosen, place, observation)
    if false_alarm and chosen:
        grounds = _with_exact_targets(grounds, observation)
    ruled_out: tuple[Condition, ...] = ()
    harmless: tuple[str, ...] = ()
    if chosen and chosen[0].kind is Kind.ALERT:
        ruled_out = _signs_of_health(observation)
        harmless = tuple(signal.text for signal in alarming_errors(observation))
    is_elsewhere = place.resource != subject.resource and place.kind != "Node"
    return Derivation(
        resource=_resource(place, is_exact=false_alarm),
        alert_resource=_resource(subject, is_exact=false_alarm) if is_elsewhere else "",
        signature=Signature(tuple(sorted(grounds)), ruled_out) if grounds else None,
        grounds=tuple(sorted(grounds.items(), key=lambda ground: (ground[1].rank, ground[0]))),
        harmless=harmless,
    )


def conditions_for(signal: Signal, observation: Observation) -> list[Condition]:
    """Return the conditions for one signal, with its object named outright."""
    on, reason = str(_with_stable_name(signal.owner)), _condition_reason(signal)
    texts = _identifying_texts(signal, observation)
    return [Condition(signal.kind, on, reason, text) for text in texts]


def _conditions_of(
    signals: list[Signal], place: Ref, observation: Observation
) -> dict[Condition, Signal]:
    """Return the conditions for these signals, each with the first signal that gives it."""
    grounds: dict[Condition, Signal] = {}
    for signal in signals:
        on = _condition_object(signal, place, observation.subject)
        for text in _identifying_texts(signal, observation):
            grounds.setdefault(Condition(signal.kind, on, _condition_reason(signal), text), signal)
    return grounds


def _signs_of_health(observation: Observation) -> tuple[Condition, ...]:
    """Return what a false alarm rules out: the kinds of failure that were checked and absent."""
    seen = {signal.kind for signal in observation.own_signals}
    kinds = (Kind.CONTAINER, Kind.CONDITION)
    return tuple(Condition(k) for k in kinds if observation.checked(k) and k not in seen)


def _with_exact_targets(
    grounds: dict[Condition, Signal], observation: Observation
) -> dict[Condition, Signal]:
    """Name each of a false alarm's targets by its exact labels, in place of masked text."""
    has_cause = any(signal.is_cause for signal in grounds.values())
    signals = {s.reason: s for s in reversed(observation.signals) if s.kind is Kind.ALERT}
    exact = {}
    for alert in observation.alerts:
        labels = tuple(sorted(identifying_labels(alert).items()))
        must_be_named = target_of(alert) or not has_cause
        if labels and must_be_named and alert.name in signals:
            exact[Condition(Kind.ALERT, SUBJECT, alert.name, labels=labels)] = signals[alert.name]
    rules = {condition.reason for condition in exact}
    kept = {c: s for c, s in grounds.items() if c.kind is not Kind.ALERT or c.reason not in rules}
    return kept | exact


def _place_of_fault(observation: Observation, chosen: Sequence[Signal]) -> Ref:
    """Return the object that the entry is about, which need not be the one that alerted."""
    owners = [signal.owner for signal in chosen if signal.relation is not Relation.SUBJECT]
    if observation.root and observation.root in owners:
        return observation.root
    for owner in owners:
        if owner.is_workload and owner.resource != observation.subject.resource:
            return owner
    return _part_behind_rule(observation, chosen) or observation.subject


def _part_behind_rule(observation: Observation, chosen: Sequence[Signal]) -> Ref | None:
    """Return the one component behind an alerting rule that all the signals are on, if any.

    Several rules watch one component, and its fault is the same whichever of them fires.
    """
    parts = {_with_stable_name(signal.owner) for signal in chosen}
    is_one_part = len(parts) == 1 and chosen[0].owner in observation.alternative_subjects
    return chosen[0].owner if is_one_part and chosen[0].relation is Relation.SUBJECT else None


def _condition_object(signal: Signal, place: Ref, subject: Ref) -> str:
    """Return how a condition refers to the signal's object."""
    is_here = place.resource == subject.resource
    if (is_here or subject.kind == RULE) and signal.relation is Relation.SUBJECT:
        return SUBJECT
    if signal.owner == place:
        return SUBJECT if place.kind == "Node" else RESOURCE
    return NODE if signal.owner.kind == "Node" else str(_with_stable_name(signal.owner))


def _condition_reason(signal: Signal) -> str:
    """Return the reason that a condition asks for, or none where it changes as a fault lasts.

    A log line's level does, and so does the reason of a failed image pull.
    """
    varies = signal.kind is Kind.LOG or signal.fault_type in BEST_DESCRIBED_BY_EVENTS
    return "" if varies else signal.reason


def _identifying_texts(signal: Signal, observation: Observation) -> tuple[str, ...]:
    """Return the parts of the signal's text that will be the same when the fault comes back."""
    if signal.kind is Kind.ALERT:
        return signal.keys or ("",)
    if signal.kind is not Kind.LOG:
        return tuple(map(lasting_text, signal.keys or (signal.text,)))
    # Where one complaint was made about several requests, only what they share identifies it.
    text = signal.text
    for other in observation.signals:
        if other.kind is Kind.LOG and other.owner == signal.owner and other.is_cause:
            text = _shared_ending(text, other.text) or text
    return (lasting_text(text), *lasting_middle(signal))


def _shared_ending(one: str, other: str) -> str:
    """Return what two log lines end with, if they are one complaint about different requests.

    Error chains name the request first and the cause last.
    """
    first, second = one.split(), other.split()
    run = SequenceMatcher(None, first, second, autojunk=False).find_longest_match()
    shared = " ".join(first[run.a : run.a + run.size])
    ends_both = run.a + run.size == len(first) and run.b + run.size == len(second)
    is_most = run.size >= _SAME_COMPLAINT * min(len(first), len(second))
    # Lines that differ in a host or a port are about different dependencies.
    differing = " ".join(first[: run.a] + second[: run.b])
    if ends_both and is_most and is_detailed(shared) and not re.search(r":\d", differing):
        return shared
    return ""


def _resource(ref: Ref, *, is_exact: bool) -> str:
    """Return an object as an entry's resource.

    A rule's name may have spaces and a resource may not, so each becomes `?`, which matches any one
    character.
    """
    return re.sub(r"\s", "?", (ref if is_exact else _with_stable_name(ref)).resource)


def _with_stable_name(ref: Ref) -> Ref:
    """Return the reference, with a glob for a name that will differ next time."""
    has_id = "<id>" in mask(ref.name) or re.search(r"\d{6}", ref.name)
    is_renamed = ref.kind in _RENAMED_KINDS or (ref.kind not in BUILT_IN and has_id)
    name = name_pattern(ref.name) if is_renamed and ref.kind != RULE else ref.name
    return Ref(ref.kind, name, ref.namespace)
