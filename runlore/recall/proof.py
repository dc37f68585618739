"""Tests whether the evidence proves one entry.

Every condition of the signature must hold, and the entry must explain the root and all that is
fatal. Otherwise the proof carries an objection, which people read as the reason why the entry was
not served. Nothing here does I/O. `ranking` then chooses among the proofs.
"""

from dataclasses import dataclass

from runlore.catalog import scope
from runlore.catalog.entry import Condition, Entry, Signature
from runlore.catalog.scope import Reach
from runlore.catalog.search import tokenize
from runlore.evidence.chain import FindingType
from runlore.evidence.model import Kind, Observation, Signal, Weight
from runlore.evidence.words import own_words
from runlore.recall import false_alarms, roots
from runlore.recall.conditions import describes, signals_meeting, target_is_firing
from runlore.recall.matching import comparable, has_text, lasting_middle, without_queries
from runlore.util.text import one_line
from runlore.verdict import Call, Cause

# The objection to an entry whose conditions hold, but would for other faults too.
LEAD = "lead"

_QUOTE_BYTES = 160
# Two causes are one if they share this much of the shorter. A cause that adds only a few words to
# the error is compared whole.
_SHARED_EXPLANATION = 0.25
_FEW_WORDS = 3
# Every healthy workload logs an error once or twice.
_FREQUENT = 3


@dataclass(frozen=True, slots=True)
class ConditionCheck:
    """The result of testing one condition, as the recall trace shows it."""

    condition: str
    held: bool
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Objection:
    """A reason not to serve an entry."""

    # One of a few fixed words, for metrics.
    code: str
    text: str


@dataclass(frozen=True, slots=True)
class Proof:
    """The result of testing one entry. It proves the entry only if it has no objection."""

    entry: Entry
    reach: Reach
    checks: tuple[ConditionCheck, ...]
    # The signals that satisfy `all`, the most informative first.
    matched: tuple[Signal, ...]
    objection: Objection | None

    @property
    def is_wildcard(self) -> bool:
        """Whether the entry is about a class of fault, rather than about this workload."""
        return self.reach <= Reach.CLASS

    @property
    def rests_on_the_alert(self) -> bool:
        """Whether the signature matched only alerts and symptoms, and no cause."""
        return not any(signal.is_cause for signal in self.matched)

    @property
    def nearly_held(self) -> bool:
        """Whether all that the signature needs was found, including a cause."""
        required = len(self.entry.signature.all) if self.entry.signature else 0
        return not self.rests_on_the_alert and all(check.held for check in self.checks[:required])


def reach_of(entry: Entry, observation: Observation) -> Reach:
    """Return how closely the entry's resource names anything that this incident is about."""
    resource = scope.normalise(entry.resource)
    reaches = [scope.reach_in(resource, observation)]
    reaches += [scope.reach_of(resource, ref) for ref in observation.alternative_subjects]
    if entry.alert_resource:
        reaches.append(scope.reach_in(scope.normalise(entry.alert_resource), observation))
    return max(reaches)


def prove(entry: Entry, signature: Signature, observation: Observation) -> Proof:
    """Test a signature against the evidence, on behalf of this entry."""
    current = [signal for signal in observation.all_signals if signal.is_current]
    stale = [signal for signal in observation.signals if not signal.is_current]

    def find(condition: Condition) -> list[Signal]:
        if not target_is_firing(condition, observation):
            return []
        return signals_meeting(condition, current, entry, observation)

    checks: list[ConditionCheck] = []
    objections: list[Objection] = []
    matched: list[Signal] = []
    for condition in signature.all:
        found = find(condition)
        matched += found
        checks.append(ConditionCheck(f"needs {condition}", bool(found), _ids(found)))
        if not found:
            stale_matches = signals_meeting(condition, stale, entry, observation)
            objections.append(_why_missing(condition, stale_matches, observation))
    for condition in signature.none:
        found = find(condition)
        checked = observation.checked(condition.kind)
        checks.append(ConditionCheck(f"rules out {condition}", checked and not found, _ids(found)))
        if found:
            text = f"it rules out {condition}, but {_cite(found[0])}"
            objections.append(Objection("ruled_out", text))
        elif not checked:
            text = f"it rules out {condition}, which could not be checked"
            objections.append(Objection("not_checked", text))
    ranked = tuple(sorted(dict.fromkeys(matched), key=lambda signal: signal.rank))
    objection = (
        next(iter(objections), None)
        or _another_fault(entry, ranked, observation)
        or _weak_evidence(entry, ranked, observation)
        or _only_a_lead(entry, ranked, observation)
        or _longer_error(entry, signature, ranked)
        or _other_target(entry, signature, ranked, observation)
    )
    return Proof(entry, reach_of(entry, observation), tuple(checks), ranked, objection)


def unexplained(matched: tuple[Signal, ...], observation: Observation) -> list[Signal]:
    """Return the fatal signals that are not matched, nor a view or consequence of one that is."""
    faults = {(signal.owner, signal.fault) for signal in matched if signal.fault}
    culprits = {signal.owner for signal in matched if signal.is_cause}
    root = roots.root_of(observation)
    has_root = root is not None and roots.explains_root(matched, root, observation)
    return [
        signal
        for signal in observation.own_signals
        if signal.weight is Weight.FATAL
        and signal not in matched
        and (signal.owner, signal.fault) not in faults
        and signal.points_to not in culprits
        and not (has_root and roots.follows_from_root(signal, observation))
        and not any(signal.owner == s.owner and signal.text == s.text for s in matched)
    ]


def alarming_errors(observation: Observation) -> list[Signal]:
    """Return errors that stop nothing, yet are too severe or frequent to call the alert false."""
    alarming = []
    for signal in observation.own_signals:
        if signal.kind is not Kind.LOG or not signal.is_cause:
            continue
        if signal.reason == "Fatal" or (signal.reason == "Error" and signal.count >= _FREQUENT):
            alarming.append(signal)
    return alarming


def is_same_cause(proof: Proof, cause: Cause) -> bool:
    """Return whether a finding rests on the entry's signals, and explains them as the entry does.

    The words of the error itself do not count: two accounts that disagree would both quote them.
    """
    if not any(signal.evidence in cause.evidence for signal in proof.matched):
        return False
    quoted = {
        word for signal in proof.matched for word in tokenize(f"{signal.owner} {signal.quote}")
    }
    found, written = (set(tokenize(text)) for text in (cause.summary, proof.entry.cause))
    if min(len(found - quoted), len(written - quoted)) > _FEW_WORDS:
        found, written = found - quoted, written - quoted
    return len(found & written) >= _SHARED_EXPLANATION * min(len(found), len(written))


def _another_fault(
    entry: Entry, matched: tuple[Signal, ...], observation: Observation
) -> Objection | None:
    """Object if something fatal is left unexplained, or may be hidden by a data gap."""
    left = unexplained(matched, observation)
    if left:
        text = f"its conditions hold, but it does not explain that {_cite(left[0])}"
        # An entry that matches no cause describes a symptom of this fault, so it is still a lead.
        is_on_symptom = entry.call is not Call.NO_ACTION and not any(s.is_cause for s in matched)
        return Objection(LEAD if is_on_symptom or observation.chain else "unexplained", text)
    for gap in observation.gaps:
        if gap.hides_fault:
            text = f"its conditions hold, but another fault may be unseen. {gap.text}"
            return Objection("not_checked", text)
    return None


def _weak_evidence(
    entry: Entry, matched: tuple[Signal, ...], observation: Observation
) -> Objection | None:
    """Object to an entry that matches only symptoms, unless it is a false alarm that may."""
    causes = [signal for signal in matched if signal.is_cause or signal.is_citable]
    if causes:
        only_survived_errors = all(
            s.kind is Kind.LOG and s.weight is not Weight.FATAL for s in causes
        )
        if only_survived_errors and entry.seeded:
            return Objection(
                "symptoms_only", "it matches only an error that the workload lives with"
            )
        return None
    only_symptoms = "it matches only symptoms, which many faults share"
    if entry.call is not Call.NO_ACTION:
        return Objection(LEAD, only_symptoms)
    if not _alert_suffices(matched, observation):
        return Objection("symptoms_only", only_symptoms)
    for error in alarming_errors(observation):
        if not has_text(entry.body, error.text):
            return Objection("unexplained", f"it calls this a false alarm, but {_cite(error)}")
    return None


def _only_a_lead(
    entry: Entry, matched: tuple[Signal, ...], observation: Observation
) -> Objection | None:
    """Object to an entry that other faults would prove as well."""
    root = roots.root_of(observation)
    if root and not roots.explains_root(matched, root, observation):
        shown = observation.signals_of(root)
        found = _cite(shown[0]) if shown else f"{root.object} fails"
        return Objection(LEAD, f"it fits a symptom, but does not explain that {found}")
    is_specific = any(roots.is_specific(signal, observation) for signal in matched)
    # An entry for a whole class of fault may be vague, since it is served only provisionally.
    is_class = scope.is_class(entry.resource) and not entry.derived
    if entry.call is not Call.NO_ACTION and not (is_class or is_specific):
        return Objection(LEAD, "it matches only what every fault of this kind shows")
    return None


def _longer_error(
    entry: Entry, signature: Signature, matched: tuple[Signal, ...]
) -> Objection | None:
    """Object if the error now says more than a derived signature quotes.

    RunLore quotes a whole error, so more words mean another fault. A person may quote part of one
    on purpose, so a signature that was written or edited by hand is exempt.
    """
    is_as_derived = entry.derived and entry.fingerprint in (entry.identity, entry.fault_identity)
    if not is_as_derived:
        return None
    lines = [signal for signal in matched if signal.kind is Kind.LOG]
    for owner in {line.owner for line in lines}:
        own = [line for line in lines if line.owner == owner]
        if all(_has_unquoted_words(line, signature) for line in own):
            return Objection(LEAD, f"the error goes on to say more: {_cite(own[0])}")
    return None


def _has_unquoted_words(line: Signal, signature: Signature) -> bool:
    """Return whether a line has words after all that the conditions quote, or in a part cut out."""

    def plain(text: str) -> str:
        return comparable(without_queries(text)).casefold()

    quoted = [plain(condition.text) for condition in signature.all if condition.kind is Kind.LOG]
    text = plain(line.text)
    ends = [text.rfind(part) + len(part) for part in quoted if part in text]
    unquoted = [part for part in lasting_middle(line) if plain(part) not in quoted]
    return bool(own_words(text[max(ends, default=len(text)) :]) or unquoted)


def _other_target(
    entry: Entry, signature: Signature, matched: tuple[Signal, ...], observation: Observation
) -> Objection | None:
    """Object to a false alarm that does not name every firing target."""
    if entry.call is not Call.NO_ACTION:
        return None
    has_cause = any(signal.is_cause for signal in matched)
    target = false_alarms.first_unnamed(entry, signature, observation, has_cause=has_cause)
    if target:
        return Objection("other_target", f"it is a false alarm that does not name {target} exactly")
    return None


def _alert_suffices(matched: tuple[Signal, ...], observation: Observation) -> bool:
    """Return whether the alerts alone can prove a false alarm: only on a healthy subject."""
    alerts = {signal for signal in observation.signals if signal.kind is Kind.ALERT}
    fails_requests = any(link.type is FindingType.FAILED_REQUESTS for link in observation.chain)
    is_healthy = false_alarms.is_known_healthy(observation) and not fails_requests
    return is_healthy and alerts <= set(matched)


def _why_missing(condition: Condition, stale: list[Signal], observation: Observation) -> Objection:
    """Explain why a condition does not hold. `stale` are its matches that are not current."""
    needs = f"it needs {condition}"
    if stale:
        is_history = stale[0].weight is Weight.HISTORY
        why = "is from before this incident" if is_history else "is background noise"
        return Objection("stale", f"{needs}, but {stale[0].evidence} {why}")
    if not observation.checked(condition.kind):
        return Objection("not_checked", f"{needs}, which could not be checked")
    for other in observation.signals:
        if other.is_current and condition.text and describes(condition, other):
            return Objection(
                "elsewhere", f"{needs}, but that is on {other.owner} ({other.evidence})"
            )
    for instead in observation.own_signals:
        if instead.weight is Weight.FATAL:
            return Objection("absent", f"{needs}, which is absent; {_cite(instead)}")
    return Objection("absent", f"{needs}, which is absent")


def _ids(signals: list[Signal]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(signal.evidence for signal in signals))


def _cite(signal: Signal) -> str:
    return f'{signal.evidence} shows "{one_line(signal.quote, _QUOTE_BYTES)}" on {signal.owner}'
