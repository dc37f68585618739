"""Compares new evidence with old: is this the same fault, and does its answer still stand?

An incident is diagnosed again after a relapse, a 👎 or one more alert. People should get a second
verdict only if there is something new to say.
"""

from collections.abc import Iterable

from sqlalchemy import Connection

from runlore.alerts.targets import identifying_labels
from runlore.evidence.chain import Certainty, FindingType
from runlore.evidence.model import Kind, Observation, Origin, Signal, Weight
from runlore.incidents import answers, ledger
from runlore.incidents import store as incidents
from runlore.incidents.answers import Answer, Case
from runlore.incidents.ledger import EventType, LedgerEvent
from runlore.incidents.model import Incident
from runlore.recall.matching import lasting_text
from runlore.recall.ranking import Recollection
from runlore.runtime.context import Context
from runlore.util.masking import mask
from runlore.verdict import Call, Source

# The objections to an entry which say only that its evidence is no longer to be seen.
_EVIDENCE_IS_GONE = ("absent", "stale", "not_checked")
# The ledger events that tell whether the latest relapse has been checked.
_TURNS = (EventType.RESOLVED, EventType.RELAPSED, EventType.ANOTHER_FAULT, EventType.ANSWERED)


def has_news(observation: Observation, earlier: Observation) -> bool:
    """Return whether something is wrong that the earlier evidence did not show."""
    became_unhealthy = observation.is_unhealthy and not earlier.is_unhealthy
    return became_unhealthy or not _causes(observation) <= _causes(earlier)


def is_unchanged(observation: Observation, earlier: Observation) -> bool:
    """Return whether neither shows anything wrong that the other does not."""
    return not has_news(observation, earlier) and not has_news(earlier, observation)


def is_another_fault(observation: Observation, other: Observation) -> bool:
    """Return whether each shows a cause, and they share none."""
    ours, theirs = _causes(observation), _causes(other)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def is_covered_by(observation: Observation, answer: Answer) -> bool:
    """Return whether the answer to another incident with the same root is about this fault too.

    That answer may be from before the root broke, or from when it had another fault.
    """
    if answer.verdict.verdict is Call.NO_ACTION:
        return False
    root, earlier = observation.culprit, answer.observation
    if root is None:
        return True
    at_root = {
        (resource, what) for resource, what in _causes(observation) if resource == root.resource
    }
    if at_root:
        return not at_root.isdisjoint(_causes(earlier))
    return bool(earlier.chain) or earlier.is_unhealthy


def says_the_same(answer: Answer, earlier: Answer, *, has_same_evidence: bool) -> bool:
    """Return whether an answer would be the same message as the earlier one."""
    if answer.verdict.source is Source.RECALL:
        return answer.identity == earlier.identity
    return earlier.verdict.source is Source.TRIAGE and has_same_evidence


def is_repeat(case: Case, answer: Answer) -> bool:
    """Return whether an investigation has only come to the answer that people already have."""
    current = case.current
    if current is None or case.is_contested or answer.verdict.source is not current.verdict.source:
        return False
    has_same_evidence = is_unchanged(answer.observation, current.observation)
    return says_the_same(answer, current, has_same_evidence=has_same_evidence)


def still_stands(
    case: Case, current: Answer, observation: Observation, recollection: Recollection
) -> bool:
    """Return whether the answer that people have is still the answer, given new evidence."""
    served, verdict = recollection.served, current.verdict
    if case.is_contested:
        return False
    if observation.origin is not Origin.LOCAL and verdict.source is Source.RECALL:
        return False
    if served and served.entry.identity == current.identity:
        return True
    if has_news(observation, current.observation):
        return False
    if served:  # another entry is proved now, and only a provisional one gives way to a model
        return bool(recollection.provisional) and verdict.source is not Source.TRIAGE
    if verdict.verdict is Call.NO_ACTION:
        is_same = _firing(observation) <= _firing(current.observation)
        return is_same and verdict.source is not Source.RECALL and not observation.is_unhealthy
    if verdict.source is Source.RECALL:
        # Evidence that has cleared takes nothing from the entry. Being withheld or retired does.
        has_cleared = _has_cleared(current, recollection) and not observation.is_unhealthy
        return has_cleared and not _has_relapsed_since(case.incident, current)
    return True


def check_relapse(
    connection: Connection, context: Context, incident: Incident, seen: Observation
) -> None:
    """Compare the evidence of a relapse with that of the answer which people had acted on."""
    if not incident.relapses:
        return
    earlier = incident if incident.answer_id else incidents.before(connection, incident)
    if earlier:
        note_if_another_fault(connection, context, earlier, seen)


def note_if_another_fault(
    connection: Connection, context: Context, earlier: Incident, seen: Observation
) -> None:
    """Record that what looked like a relapse is another fault, if the evidence `seen` shows so.

    The lifecycle calls any alert within an hour of a resolve a relapse, before evidence is in.
    Once the ledger says otherwise, the first entry loses no trust by it.
    """
    history = ledger.of_incidents(connection, [earlier.id])
    turns = [event.what for event in history if event.what in _TURNS]
    if turns[-1:] == [EventType.RESOLVED]:  # the relapse may be over before its evidence is in
        turns.pop()
    if not earlier.answer_id or turns[-1:] != [EventType.RELAPSED]:
        return
    if _was_replaced_by_another_fault(answers.get(connection, earlier.answer_id).observation, seen):
        ledger.append(connection, LedgerEvent(EventType.ANOTHER_FAULT, context.clock(), earlier.id))


def _was_replaced_by_another_fault(earlier: Observation, now: Observation) -> bool:
    """Whether the earlier fault is seen to be gone, and something else is wrong in its place."""
    if _causes(now):
        return is_another_fault(earlier, now)
    is_another_alert = {a.name for a in now.alerts}.isdisjoint(a.name for a in earlier.alerts)
    was_seen = now.checked(Kind.CONTAINER) and not any(gap.hides_fault for gap in now.gaps)
    return bool(_causes(earlier)) and is_another_alert and was_seen and not now.is_unhealthy


def _has_cleared(current: Answer, recollection: Recollection) -> bool:
    """Return whether the answer's entry now fails only because its evidence is gone."""
    for proof in recollection.proofs:
        if proof.entry.identity == current.identity:
            return proof.objection is not None and proof.objection.code in _EVIDENCE_IS_GONE
    return False


def _has_relapsed_since(incident: Incident, current: Answer) -> bool:
    """Return whether the alert has relapsed since the answer, which then needs a new proof."""
    is_newer = incident.latest_start > current.observation.at
    return incident.relapses > 0 and is_newer and not incident.resolved_at


def _firing(observation: Observation) -> set[tuple[str, frozenset[tuple[str, str]]]]:
    return {(a.name, frozenset(identifying_labels(a).items())) for a in observation.alerts}


def _causes(observation: Observation) -> set[tuple[str, str]]:
    """Return each object with what is wrong with it: the root, or else whatever is fatal."""
    if not observation.chain:
        return _faults(observation.own_signals)
    root = observation.chain[0]
    if root.type is FindingType.BROKEN:
        return _faults(s for s in observation.signals if s.owner == root.object)
    if root.is_from_log_lines:
        return {(root.object.resource, lasting_text(mask(key))) for key in root.keys}
    if root.certainty is Certainty.SYMPTOM:
        return _faults(observation.own_signals)
    return {(root.object.resource, mask(" ".join(root.keys) or root.says))}


def _faults(signals: Iterable[Signal]) -> set[tuple[str, str]]:
    own = [s for s in signals if s.is_cause and not s.points_to]
    fatal = [signal for signal in own if signal.weight is Weight.FATAL]
    return {
        (s.owner.resource, s.fault or " ".join(s.keys) or lasting_text(s.text))
        for s in fatal or own
    }
