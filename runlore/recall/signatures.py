"""Derives from an incident's evidence the signature that will prove the same fault next time.

Where the walk has found a root, the signature is that root's, whichever service alerted. Otherwise
every fatal signal goes in, so that one fault has one signature however its cause is worded.
Citations and a person's words choose among the other signals.
Noise and history never go in.

An entry's identity comes from its signature, so the same evidence must keep giving the same one.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from runlore.alerts.targets import identifying_labels, target_of
from runlore.catalog.entry import NODE, RESOURCE, SUBJECT, Condition, Signature
from runlore.catalog.search import tokenize
from runlore.evidence.chain import Certainty, FindingType
from runlore.evidence.model import FaultType, Kind, Observation, Relation, Signal, Weight
from runlore.evidence.words import is_connectivity, is_detailed, own_words
from runlore.kube.kinds import BUILT_IN
from runlore.kube.refs import RULE, Ref
from runlore.recall.matching import lasting_middle, lasting_text
from runlore.recall.proof import alarming_errors, unexplained
from runlore.recall.roots import root_signals
from runlore.util.masking import contains, mask, name_pattern

# Kinds whose names are generated, so that a recurrence is on an object with another name.
_RENAMED_KINDS = ("Node", "Job", "Pod", "PersistentVolume", "PersistentVolumeClaim")
# Fewer shared words than this is chance.
_POINTING_WORDS = 2
_MAX_CHOSEN = 2
# Two log lines are one complaint about different requests if this much of each is the same.
_SAME_COMPLAINT = 0.6

# An image pull's state keeps losing the registry's words, and a dump has no autoscalers.
_BEST_DESCRIBED_BY_EVENTS = (FaultType.IMAGE_PULL, FaultType.AUTOSCALER_METRICS)

_BLAMES_A_CHANGE = re.compile(
    r"(?i)\b(?:deploy(?:ed)?|released?|rollout|rolled out|upgraded?|bump(?:ed)?|lowered|reduced"
    r"|changed|new (?:version|image))\b"
)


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
    chosen = [] if false_alarm else _from_root(observation, words, cited if ticked else ())
    if chosen:
        place = chosen[0].owner
    else:
        chosen = _choose(observation, words, cited, false_alarm=false_alarm, ticked=ticked)
        place = _place_of_fault(observation, chosen)
    grounds: dict[Condition, Signal] = {}
    for signal in reversed(chosen):  # of two that give one condition, the earlier is kept
        on, reason = _condition_object(signal, place, subject), _condition_reason(signal)
        for text in _identifying_texts(signal, observation):
            grounds[Condition(signal.kind, on, reason, text)] = signal
    if false_alarm and chosen:
        grounds = _naming_targets(grounds, observation)
    ruled_out: tuple[Condition, ...] = ()
    harmless: tuple[str, ...] = ()
    if chosen and chosen[0].kind is Kind.ALERT:
        # What was seen to be healthy must be seen to be healthy again.
        kinds = (Kind.CONTAINER, Kind.CONDITION)
        seen = {s.kind for s in observation.own_signals}
        ruled_out = tuple(Condition(k) for k in kinds if observation.checked(k) and k not in seen)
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
    on, reason = str(_lasting(signal.owner)), _condition_reason(signal)
    texts = _identifying_texts(signal, observation)
    return [Condition(signal.kind, on, reason, text) for text in texts]


def fits_better(words: str, observation: Observation, than: Observation) -> bool:
    """Return whether the words clearly fit the causes of `observation` better than `than`'s."""

    def fit(seen: Observation) -> int:
        return max((_overlap(words, s) for s in seen.own_signals if s.is_cause), default=0)

    return fit(observation) >= fit(than) + _POINTING_WORDS


def _from_root(observation: Observation, words: str, ticked: Collection[str]) -> list[Signal]:
    """Return the root's signals and those that a person has ticked, the root's first.

    Returns none where there is no chain, or the person has pointed away from a mere suspect.
    """
    chosen = root_signals(observation)
    if not chosen or (len(observation.chain) == 1 and not chosen[0].is_cause):
        return []
    root = observation.chain[0]
    usable = [s for s in observation.all_signals if s.is_cause or s.is_citable]
    wanted = _best_of_each_citation(usable, words, ticked)
    on_chain = {(s.owner, s.text) for s in observation.chain_signals}
    others = [signal for signal in wanted if (signal.owner, signal.text) not in on_chain]
    if root.certainty is not Certainty.FAULT:
        if others and len(others) == len(wanted):
            return []
        meant = [] if wanted else _error_meant_instead(chosen, observation, words)
        if meant:
            return meant
        is_meant = contains(words, root.object.name) or any(s in chosen for s in wanted)
        if root.is_unlinked and not is_meant:
            return _with_effect(chosen, observation, words)
    if root.type is FindingType.BROKEN:
        chosen = _one_view_each(chosen)
    return [*chosen, *others, *unexplained((*chosen, *others), observation)]


def _error_meant_instead(root: list[Signal], observation: Observation, words: str) -> list[Signal]:
    """Return the signals for an error that the words speak of, if they do not speak of the root's.

    Of two errors that begin together, the walk can only guess which one matters.
    """
    quoted = next((signal for signal in root if signal.kind is Kind.LOG), None)
    if quoted is None or _overlap(words, quoted) >= _POINTING_WORDS:
        return []
    needed = _overlap(words, quoted) + _POINTING_WORDS
    on_chain = {(s.owner, s.text) for s in observation.chain_signals}
    errors = [s for s in observation.signals if s.kind is Kind.LOG and s.is_cause]
    others = [s for s in errors if (s.owner, s.text) not in on_chain]
    meant = [signal for signal in others if _overlap(words, signal) >= needed]
    beside_it = _best_fits([s for s in meant if s.owner == quoted.owner], words, limit=1)
    if beside_it:
        # With an error that may be chronic, a change would prove the entry for any bad release.
        is_new = beside_it[0].weight is Weight.FATAL
        return [signal for signal in root if signal.kind is Kind.CHANGE and is_new] + beside_it
    # An account that names the root may well go on to describe its effects.
    if any(contains(words, signal.owner.name) for signal in root):
        return []
    return _best_fits([s for s in meant if s.relation is not Relation.NEIGHBOUR], words, limit=1)


def _with_effect(root: list[Signal], observation: Observation, words: str) -> list[Signal]:
    """Return the signals for a root that neither the evidence nor the person ties to the alert.

    It may have been broken for months, so alone it would prove the entry for any later trouble.
    """
    if any(s.is_cause and s.kind is not Kind.LOG for s in observation.own_signals):
        return []
    effects = [s for link in observation.chain[1:][-1:] for s in observation.signals_of(link)]
    effects = _one_view_each([signal for signal in effects if signal.is_cause])
    is_described = any(_overlap(words, signal) >= _POINTING_WORDS for signal in root)
    if not (effects or is_described):
        return []
    chosen = [*_one_view_each(root), *effects]
    return [*chosen, *unexplained(tuple(chosen), observation)]


def _naming_targets(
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


def _choose(
    observation: Observation, words: str, cited: Collection[str], *, false_alarm: bool, ticked: bool
) -> list[Signal]:
    """Return the signals that the signature is built from."""
    fatal = _fatal_signals(observation)
    usable = (
        s for s in observation.signals if s.is_cause or (s.is_citable and s.evidence in cited)
    )
    causes = [s for s in usable if s not in fatal and _adds_to(s, fatal)]
    chosen = list(fatal)
    if not all(map(_is_connection_error, fatal)):
        # Beside a fatal signal, only another workload's own fault or a better-fitting line adds.
        best = max(_overlap(words, signal) for signal in fatal)
        others = [s for s in causes if _is_pointed_at(s, words, cited, beyond=best)]
        chosen += _best_fits(others, words, limit=1)
    else:
        pointed = [s for s in causes if _is_pointed_at(s, words, cited, beyond=0)]
        wanted = _best_of_each_citation(pointed, words, cited) if ticked else []
        chosen += wanted or _best_fits(pointed, words)
    if not chosen and not false_alarm:
        chosen = _only_cause(observation)
    if not chosen:
        return _alerts_alone(observation, false_alarm=false_alarm)
    return chosen + _blamed_change(observation, words)


def _fatal_signals(observation: Observation) -> list[Signal]:
    """Return one signal for each fatal fault, without the consequences of a failed root."""
    fatal = [signal for signal in observation.own_signals if signal.weight is Weight.FATAL]
    views, root = _one_view_each(fatal), observation.root
    # Whichever of its dependents alerts next time, the root's own signals will be there.
    if any(signal.owner == root for signal in fatal):
        return [signal for signal in views if signal.points_to != root]
    return views


def _one_view_each(signals: list[Signal]) -> list[Signal]:
    """Keep one signal for each fault.

    A state outlasts its event, so the state is kept wherever it says as much.
    """

    def is_preferred(signal: Signal) -> bool:
        if signal.fault_type in _BEST_DESCRIBED_BY_EVENTS:
            return signal.kind is Kind.EVENT
        return signal.kind is not Kind.EVENT

    views: dict[object, Signal] = {}
    for signal in sorted(signals, key=lambda s: (not is_preferred(s), s.text)):
        views.setdefault(signal.fault_key, signal)
    return sorted(views.values(), key=lambda signal: signal.rank)


def _is_connection_error(signal: Signal) -> bool:
    """Return whether it is like `connection refused`, whose cause may be on the other side."""
    return signal.kind is Kind.LOG and is_connectivity(signal.text)


def _adds_to(signal: Signal, fatal: list[Signal]) -> bool:
    """Return whether the signal says something that the fatal ones do not."""
    if any(signal.owner == f.owner and signal.fault and signal.fault == f.fault for f in fatal):
        return False
    if signal.relation is not Relation.SUBJECT:
        return signal.weight is Weight.FATAL or not fatal
    return not fatal or signal.reason != "Warn"


def _is_pointed_at(signal: Signal, words: str, cited: Collection[str], *, beyond: int) -> bool:
    """Return whether a citation or the words single out this signal.

    `beyond` is how many words the best fatal signal already shares with them.
    """
    if signal.evidence in cited:
        return not beyond or signal.relation is not Relation.SUBJECT
    if signal.relation is Relation.NEIGHBOUR and not contains(words, signal.owner.name):
        return not beyond and _overlap(words, signal) > _POINTING_WORDS
    if signal.relation is Relation.NEIGHBOUR:
        return signal.weight is Weight.FATAL or _overlap(words, signal) >= _POINTING_WORDS
    return _overlap(words, signal) >= beyond + _POINTING_WORDS


def _best_fits(signals: list[Signal], words: str, limit: int = _MAX_CHOSEN) -> list[Signal]:
    """Return the signal that fits the words best, and a runner-up only if it fits as well."""

    def distance(signal: Signal) -> tuple[int, tuple[int, ...]]:
        return -_overlap(words, signal), signal.rank

    ranked = sorted(_one_view_each(signals), key=distance)
    return [signal for signal in ranked[:limit] if distance(signal) == distance(ranked[0])]


def _best_of_each_citation(
    signals: list[Signal], words: str, cited: Collection[str]
) -> list[Signal]:
    best = []
    for evidence in sorted(cited):
        best += _best_fits([signal for signal in signals if signal.evidence == evidence], words)
    return _one_view_each(best)


def _only_cause(observation: Observation) -> list[Signal]:
    """Return the cause signal if there is just one. To choose among several would be a guess."""
    causes = _one_view_each(
        [
            signal
            for signal in observation.own_signals
            if signal.is_cause and signal.reason != "Warn"
        ]
    )
    # An error in the log of a workload that looks well may always have been there.
    is_sure = len(causes) == 1 and (causes[0].kind is not Kind.LOG or observation.is_unhealthy)
    return causes if is_sure else []


def _alerts_alone(observation: Observation, *, false_alarm: bool) -> list[Signal]:
    """Return the alerts' signals, where those alone can prove a false alarm."""
    subject = observation.subject
    shows_in_cluster = subject.is_workload or subject.kind == "Service"
    is_seen = observation.checked(Kind.CONTAINER) or not shows_in_cluster
    if not false_alarm or observation.is_unhealthy or not is_seen:
        return []
    return [signal for signal in observation.signals if signal.kind is Kind.ALERT]


def _blamed_change(observation: Observation, words: str) -> list[Signal]:
    """Return the change that the words blame, where nothing else could show its part.

    An OOM kill after a release is another fault than a slow leak. An error line needs no such help.
    """
    own = observation.own_signals
    changes = [s for s in own if s.kind is Kind.CHANGE and s.relation is Relation.SUBJECT]
    was_oom_killed = any(signal.reason == "OOMKilled" for signal in own)
    if changes and was_oom_killed and _BLAMES_A_CHANGE.search(words):
        return [max(changes, key=lambda signal: _overlap(words, signal))]
    return []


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
    parts = {_lasting(signal.owner) for signal in chosen}
    is_one_part = len(parts) == 1 and chosen[0].owner in observation.alternative_subjects
    return chosen[0].owner if is_one_part and chosen[0].relation is Relation.SUBJECT else None


def _condition_object(signal: Signal, place: Ref, subject: Ref) -> str:
    """Return how a condition refers to the signal's object."""
    is_here = place.resource == subject.resource
    if (is_here or subject.kind == RULE) and signal.relation is Relation.SUBJECT:
        return SUBJECT
    if signal.owner == place:
        return SUBJECT if place.kind == "Node" else RESOURCE
    return NODE if signal.owner.kind == "Node" else str(_lasting(signal.owner))


def _condition_reason(signal: Signal) -> str:
    """Return the reason that a condition asks for, or none where it changes as a fault lasts.

    A log line's level does, and so does the reason of a failed image pull.
    """
    varies = signal.kind is Kind.LOG or signal.fault_type in _BEST_DESCRIBED_BY_EVENTS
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


def _overlap(words: str, signal: Signal) -> int:
    """Count the terms that the words share with the signal, its owner's name aside."""
    written = set(tokenize(" ".join(own_words(mask(words)))) + tokenize(words))
    seen = set(tokenize(" ".join(own_words(signal.text))))
    if signal.kind is not Kind.LOG:
        seen.update(tokenize(signal.reason))
    return len((written & seen) - set(tokenize(signal.owner.name)))


def _resource(ref: Ref, *, is_exact: bool) -> str:
    """Return an object as an entry's resource.

    A rule's name may have spaces and a resource may not, so each becomes `?`, which matches any one
    character.
    """
    return re.sub(r"\s", "?", (ref if is_exact else _lasting(ref)).resource)


def _lasting(ref: Ref) -> Ref:
    """Return the reference, with a glob for a name that will differ next time."""
    has_id = "<id>" in mask(ref.name) or re.search(r"\d{6}", ref.name)
    is_renamed = ref.kind in _RENAMED_KINDS or (ref.kind not in BUILT_IN and has_id)
    name = name_pattern(ref.name) if is_renamed and ref.kind != RULE else ref.name
    return Ref(ref.kind, name, ref.namespace)
