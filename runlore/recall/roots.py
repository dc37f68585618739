"""Tests whether what a signature matched explains the root that the walk has found now.

A symptom is the same for many faults, so an entry that matches only a later link of the chain is
a lead, and no proof. So is one that only repeats the alert.
"""

from collections.abc import Sequence

from runlore.evidence.chain import Certainty, Finding, FindingType
from runlore.evidence.limits import FULL_DISKS, is_alerted_on
from runlore.evidence.model import Kind, Observation, Signal
from runlore.evidence.words import own_words
from runlore.util.masking import contains, mask

# Kubernetes' own state shows these too, and an entry may have been written from that.
_ALSO_IN_STATE = (
    FindingType.SELECTOR,
    FindingType.SERVICE_PORT,
    FindingType.NO_REPLICAS,
    FindingType.REPORTED,
)
_UNPLACED = (FindingType.PLACEMENT, FindingType.NODE_CLOSED, FindingType.CLAIM, FindingType.QUOTA)
# Two lines are one error in other words if they share this many. A heading such as
# `cannot process the order` shares fewer with the reason under it.
_SHARED_WORDS = 3
# These are true of every release, or of every edit of a file.
_ANY_CHANGE = ("image of ", "the chart ", "the checksum ", "was edited")


def root_of(observation: Observation) -> Finding | None:
    """Return the root that an entry must explain, if the chain has one beyond the alert."""
    if not observation.chain:
        return None
    root, *later = observation.chain
    is_the_alert = root.reason not in FULL_DISKS and is_alerted_on(root.reason, observation.alerts)
    says_nothing = is_the_alert or root.is_unlinked or root.certainty is Certainty.SYMPTOM
    # A symptom further on is still more than an entry about the subject explains.
    return None if says_nothing and not later else root


def root_signals(observation: Observation) -> list[Signal]:
    """Return the signals that tell the root's fault from others, or none if there is no root."""
    if not observation.chain:
        return []
    root, *later = observation.chain
    # A change says only when something happened, and the next link what came of it.
    links = [root, *later[:1]] if root.is_change else [root]
    return [signal for link in links for signal in observation.signals_of(link)]


def explains_root(matched: Sequence[Signal], root: Finding, observation: Observation) -> bool:
    """Return whether matched signals are the root's own, or say the same in other words."""
    own = observation.signals_of(root)
    causes = [signal for signal in matched if signal.is_cause]
    if root.type is FindingType.BROKEN:
        faults = {signal.fault_key for signal in matched}
        return all(signal.fault_key in faults for signal in own)
    if any(signal in matched for signal in own):
        return True
    if root.type in _ALSO_IN_STATE or _is_rollout_with_only_symptoms(root, observation):
        return any(s.owner == root.object and s.kind is not Kind.LOG for s in causes)
    if root.is_from_log_lines:
        return any(_repeats_error(signal, line) for signal in causes for line in own)
    values = list(map(mask, root.values))
    return bool(values) and any(all(contains(s.text, value) for value in values) for s in causes)


def _repeats_error(signal: Signal, line: Signal) -> bool:
    """Return whether a signal passes on a server's error, or logs it again in other words."""
    if contains(signal.text, line.text):
        return True
    words = own_words(signal.text)
    shared = len(words & own_words(line.text))
    is_in_same_log = signal.kind is Kind.LOG and signal.owner == line.owner
    return is_in_same_log and shared >= max(_SHARED_WORDS, len(words) / 2)


def _is_rollout_with_only_symptoms(root: Finding, observation: Observation) -> bool:
    """Return whether the root is a rollout of which the chain shows nothing but symptoms."""
    effects = observation.chain[1:]
    is_vague = all(link.certainty is Certainty.SYMPTOM for link in effects)
    return root.type is FindingType.ROLLOUT and is_vague


def follows_from_root(signal: Signal, observation: Observation) -> bool:
    """Return whether a fatal signal is only a later link of the chain."""
    on_chain = signal.owner.resource in {link.object.resource for link in observation.chain}
    if signal.kind is Kind.CONTAINER or signal.reason == "LastWords":
        # A crash may follow from a failed call, but not from a pod that cannot start.
        links = (link for link in observation.chain[1:] if link.type is FindingType.BROKEN)
        has_crashed = any(link.object == signal.owner for link in links)
        return (
            has_crashed and signal.kind is Kind.LOG and observation.chain[0].type not in _UNPLACED
        )
    return on_chain


def is_specific(signal: Signal, observation: Observation) -> bool:
    """Return whether a signal can tell one fault from another with the same alert.

    One that restates the alert cannot, nor can a full disk or a change that every release makes.
    """
    if signal.kind is Kind.CHANGE:
        return signal.is_cause and not all(key.startswith(_ANY_CHANGE) for key in signal.keys)
    if signal.kind is Kind.LOG:
        return signal.is_cause or signal.is_citable
    is_restated = signal.reason in FULL_DISKS or is_alerted_on(signal.reason, observation.alerts)
    return signal.is_cause and not is_restated
