"""Chooses the signals that a new entry's signature is built from.

Where the walk has found a root, those are the root's, whichever service alerted. Otherwise every
fatal signal goes in, so that one fault has one signature however its cause is worded. Noise and
history never go in.

Two things choose among the other signals. `words` is the cause as a person or a model wrote it.
`cited` holds the ids of the evidence that they named, which are `ticked` if a person chose them.
"""

import re
from collections.abc import Collection

from runlore.catalog.search import tokenize
from runlore.evidence.chain import Certainty, FindingType
from runlore.evidence.model import FaultType, Kind, Observation, Relation, Signal, Weight
from runlore.evidence.words import is_connectivity, own_words
from runlore.recall.false_alarms import is_known_healthy
from runlore.recall.proof import unexplained
from runlore.recall.roots import root_signals
from runlore.util.masking import contains, mask

# Fewer shared words than this is chance.
_MIN_SHARED_WORDS = 2
_MAX_CHOSEN = 2

# A pod's status drops the registry's error between pulls, and a cluster dump has no autoscalers.
BEST_DESCRIBED_BY_EVENTS = (FaultType.IMAGE_PULL, FaultType.AUTOSCALER_METRICS)

_BLAMES_A_CHANGE = re.compile(
    r"(?i)\b(?:deploy(?:ed)?|released?|rollout|rolled out|upgraded?|bump(?:ed)?|lowered|reduced"
    r"|changed|new (?:version|image))\b"
)


def select_by_root(observation: Observation, words: str, ticked: Collection[str]) -> list[Signal]:
    """Return the root's signals and those that a person has ticked, the root's first.

    Returns none if there is no chain, or if its root is only a suspect and the person has ticked
    nothing on the chain but something else.
    """
    chosen = root_signals(observation)
    if not chosen or (len(observation.chain) == 1 and not chosen[0].is_cause):
        return []
    root = observation.chain[0]
    usable = [s for s in observation.all_signals if s.is_cause or s.is_citable]
    ticked_signals = _best_of_each_citation(usable, words, ticked)
    others = _off_the_chain(ticked_signals, observation)
    if root.certainty is not Certainty.FAULT:
        if ticked_signals and others == ticked_signals:
            return []
        meant = [] if ticked_signals else _error_meant_instead(chosen, observation, words)
        if meant:
            return meant
        is_meant = contains(words, root.object.name) or any(s in chosen for s in ticked_signals)
        if root.is_unlinked and not is_meant:
            return _with_effect(chosen, observation, words)
    if root.type is FindingType.BROKEN:
        chosen = _one_per_fault(chosen)
    return [*chosen, *others, *unexplained((*chosen, *others), observation)]


def select_without_root(
    observation: Observation, words: str, cited: Collection[str], *, false_alarm: bool, ticked: bool
) -> list[Signal]:
    """Return the fatal signals, and the other causes that the words or citations point to."""
    fatal = _fatal_signals(observation)
    usable = (
        s for s in observation.signals if s.is_cause or (s.is_citable and s.evidence in cited)
    )
    causes = [s for s in usable if s not in fatal and _adds_to(s, fatal)]
    # A failure to connect says nothing about why, so it does not count as a reason.
    has_fatal_reason = any(not _is_connection_error(signal) for signal in fatal)
    fatal_overlap = max(_overlap(words, signal) for signal in fatal) if has_fatal_reason else 0
    pointed_at = [s for s in causes if _is_pointed_at(s, words, cited, fatal_overlap)]
    if has_fatal_reason:
        chosen = fatal + _best_fits(pointed_at, words, limit=1)
    else:
        ticked_signals = _best_of_each_citation(pointed_at, words, cited) if ticked else []
        chosen = fatal + (ticked_signals or _best_fits(pointed_at, words))
    if not chosen and false_alarm:
        return _alerts_if_healthy(observation)
    chosen = chosen or _only_cause(observation)
    return chosen + _blamed_change(observation, words) if chosen else []


def fits_better(words: str, observation: Observation, than: Observation) -> bool:
    """Return whether the words clearly fit the causes of `observation` better than `than`'s."""

    def fit(seen: Observation) -> int:
        return max((_overlap(words, s) for s in seen.own_signals if s.is_cause), default=0)

    return fit(observation) >= fit(than) + _MIN_SHARED_WORDS


def _off_the_chain(signals: list[Signal], observation: Observation) -> list[Signal]:
    """Return the signals that repeat no link of the chain."""
    on_chain = {(signal.owner, signal.text) for signal in observation.chain_signals}
    return [signal for signal in signals if (signal.owner, signal.text) not in on_chain]


def _error_meant_instead(root: list[Signal], observation: Observation, words: str) -> list[Signal]:
    """Return the signals for an error that the words speak of, if they do not speak of the root's.

    Of two errors that begin together, the walk can only guess which one matters.
    """
    quoted = next((signal for signal in root if signal.kind is Kind.LOG), None)
    if quoted is None or _overlap(words, quoted) >= _MIN_SHARED_WORDS:
        return []
    needed = _overlap(words, quoted) + _MIN_SHARED_WORDS
    errors = [s for s in observation.signals if s.kind is Kind.LOG and s.is_cause]
    others = _off_the_chain(errors, observation)
    meant = [signal for signal in others if _overlap(words, signal) >= needed]
    on_same_workload = _best_fits([s for s in meant if s.owner == quoted.owner], words, limit=1)
    if on_same_workload:
        # With an error that may be chronic, a change would prove the entry for any bad release.
        is_new = on_same_workload[0].weight is Weight.FATAL
        return [
            signal for signal in root if signal.kind is Kind.CHANGE and is_new
        ] + on_same_workload
    # An account that names the root may well go on to describe its effects.
    if any(contains(words, signal.owner.name) for signal in root):
        return []
    return _best_fits([s for s in meant if s.relation is not Relation.NEIGHBOUR], words, limit=1)


def _with_effect(root: list[Signal], observation: Observation, words: str) -> list[Signal]:
    """Return the signals of a root that nothing ties to the alert, with those of its last effect.

    Such a root may have been broken for months, so alone it would prove the entry for any later
    trouble. Returns none if the subject has a cause of its own outside its log.
    """
    if any(s.is_cause and s.kind is not Kind.LOG for s in observation.own_signals):
        return []
    effects = observation.signals_of(observation.chain[-1]) if len(observation.chain) > 1 else []
    effects = _one_per_fault([signal for signal in effects if signal.is_cause])
    is_described = any(_overlap(words, signal) >= _MIN_SHARED_WORDS for signal in root)
    if not (effects or is_described):
        return []
    chosen = [*_one_per_fault(root), *effects]
    return [*chosen, *unexplained(tuple(chosen), observation)]


def _fatal_signals(observation: Observation) -> list[Signal]:
    """Return one signal for each fatal fault, without the consequences of a failed root."""
    fatal = [signal for signal in observation.own_signals if signal.weight is Weight.FATAL]
    views, root = _one_per_fault(fatal), observation.root
    # Whichever of its dependents alerts next time, the root's own signals will be there.
    if any(signal.owner == root for signal in fatal):
        return [signal for signal in views if signal.points_to != root]
    return views


def _one_per_fault(signals: list[Signal]) -> list[Signal]:
    """Keep one signal for each fault, where both an object's status and an event show it.

    Events expire, so the status is kept unless the event says more.
    """

    def is_preferred(signal: Signal) -> bool:
        if signal.fault_type in BEST_DESCRIBED_BY_EVENTS:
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


def _is_pointed_at(signal: Signal, words: str, cited: Collection[str], fatal_overlap: int) -> bool:
    """Return whether a citation or the words single out this signal.

    `fatal_overlap` is how many words the best fatal signal shares with `words`. If it shares any,
    the fault is already described, and another signal needs more to be added.
    """
    if signal.evidence in cited:
        return not fatal_overlap or signal.relation is not Relation.SUBJECT
    if signal.relation is Relation.NEIGHBOUR and not contains(words, signal.owner.name):
        return not fatal_overlap and _overlap(words, signal) > _MIN_SHARED_WORDS
    if signal.relation is Relation.NEIGHBOUR:
        return signal.weight is Weight.FATAL or _overlap(words, signal) >= _MIN_SHARED_WORDS
    return _overlap(words, signal) >= fatal_overlap + _MIN_SHARED_WORDS


def _best_fits(signals: list[Signal], words: str, limit: int = _MAX_CHOSEN) -> list[Signal]:
    """Return the signal that fits the words best, and a runner-up only if it fits as well."""

    def distance(signal: Signal) -> tuple[int, tuple[int, ...]]:
        return -_overlap(words, signal), signal.rank

    ranked = sorted(_one_per_fault(signals), key=distance)
    return [signal for signal in ranked[:limit] if distance(signal) == distance(ranked[0])]


def _best_of_each_citation(
    signals: list[Signal], words: str, cited: Collection[str]
) -> list[Signal]:
    best = []
    for evidence in sorted(cited):
        best += _best_fits([signal for signal in signals if signal.evidence == evidence], words)
    return _one_per_fault(best)


def _only_cause(observation: Observation) -> list[Signal]:
    """Return the cause signal if there is just one. To choose among several would be a guess."""
    causes = _one_per_fault(
        [
            signal
            for signal in observation.own_signals
            if signal.is_cause and signal.reason != "Warn"
        ]
    )
    # An error in the log of a workload that looks well may always have been there.
    is_sure = len(causes) == 1 and (causes[0].kind is not Kind.LOG or observation.is_unhealthy)
    return causes if is_sure else []


def _alerts_if_healthy(observation: Observation) -> list[Signal]:
    """Return the alerts' signals, which can prove a false alarm only on a healthy subject."""
    if not is_known_healthy(observation):
        return []
    return [signal for signal in observation.signals if signal.kind is Kind.ALERT]


def _blamed_change(observation: Observation, words: str) -> list[Signal]:
    """Return the change that the words blame for an OOM kill, if they blame one.

    An OOM kill after a release is another fault than a slow leak, and only the change tells them
    apart. Other faults have an error line that does.
    """
    own = observation.own_signals
    changes = [s for s in own if s.kind is Kind.CHANGE and s.relation is Relation.SUBJECT]
    was_oom_killed = any(signal.reason == "OOMKilled" for signal in own)
    if changes and was_oom_killed and _BLAMES_A_CHANGE.search(words):
        return [max(changes, key=lambda signal: _overlap(words, signal))]
    return []


def _overlap(words: str, signal: Signal) -> int:
    """Count the terms that the words share with the signal, its owner's name aside."""
    written = set(tokenize(" ".join(own_words(mask(words)))) + tokenize(words))
    seen = set(tokenize(" ".join(own_words(signal.text))))
    if signal.kind is not Kind.LOG:
        seen.update(tokenize(signal.reason))
    return len((written & seen) - set(tokenize(signal.owner.name)))
