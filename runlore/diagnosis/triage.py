"""Makes a verdict from the evidence alone, without the catalog or a model.

Where the walk has found a root, `chain` puts that into words. Otherwise `causes` picks the signals
that best explain the alert, and this module words each with its analyzer from `analyzers`.
It never guesses: with no cause in the evidence, the verdict is inconclusive.
"""

from dataclasses import dataclass

from runlore.diagnosis.analyzers import Analyzer, analyzer_for
from runlore.diagnosis.causes import likely_causes
from runlore.diagnosis.chain import verdict_of_chain
from runlore.diagnosis.wording import (
    QUOTE_CHARS,
    TITLE_BYTES,
    fill_steps,
    innermost_errors,
    without_clutter,
)
from runlore.evidence.chain import Certainty, FindingType
from runlore.evidence.model import Kind, Observation, Relation, Signal, Weight
from runlore.evidence.words import is_connectivity
from runlore.kube.refs import RULE
from runlore.util.text import clip, one_line
from runlore.verdict import Call, Cause, Link, Source, Step, Verdict

_MAX_CAUSES = 3
_MAX_STEPS = 4
_MAX_QUOTES = 3
_MAX_NEIGHBOURS = 3

# Triage names what is broken, which is often not why; so it stays below a proved entry's 0.75.
_CONFIDENCE = {Weight.FATAL: 0.7, Weight.CAUSE: 0.5, Weight.SYMPTOM: 0.3}

_CALLS = {Weight.FATAL: Call.ACTION_REQUIRED, Weight.CAUSE: Call.ACTION_SUGGESTED}


@dataclass(frozen=True, slots=True)
class _Explanation:
    """One likely cause in words, with the signal that it rests on."""

    signal: Signal
    title: str
    cause: Cause
    steps: tuple[Step, ...]


def triage(observation: Observation) -> Verdict:
    """Return a verdict that names what the evidence shows to be broken."""
    groups = likely_causes(observation)[:_MAX_CAUSES]
    explanations = [_explain(signals, observation) for signals in groups]
    if _chain_says_more(observation, explanations):
        return verdict_of_chain(observation)
    if not explanations:
        return _nothing_found(observation)
    first = explanations[0]
    call = _CALLS.get(_weight_as_cause(first.signal, observation), Call.INCONCLUSIVE)
    doubt = _doubt_about(first.signal, observation)
    questions: tuple[str, ...] = (doubt,) if doubt else ()
    if call is Call.INCONCLUSIVE:
        unknown = "No evidence names the cause; these findings only say where to look."
        questions = (unknown, *_neighbours(observation))
    steps = dict.fromkeys(step for explanation in explanations for step in explanation.steps)
    return Verdict(
        source=Source.TRIAGE,
        verdict=call,
        confidence=first.cause.confidence,
        title=one_line(first.title, TITLE_BYTES),
        causes=tuple(explanation.cause for explanation in explanations),
        chain=(Link(str(first.signal.owner), first.cause.summary, first.cause.evidence),),
        steps=tuple(steps)[:_MAX_STEPS],
        open_questions=questions,
    )


def _weight_as_cause(signal: Signal, observation: Observation) -> Weight:
    """Return how much a signal weighs as the cause of this alert."""
    if signal.relation is Relation.NEIGHBOUR:
        return Weight.SYMPTOM
    is_doubted = signal.weight is Weight.FATAL and _doubt_about(signal, observation)
    return Weight.CAUSE if is_doubted else signal.weight


def _doubt_about(signal: Signal, observation: Observation) -> str:
    """Return why an error in a log may not be the cause, or no text if nothing says so."""
    if signal.kind is not Kind.LOG:
        return ""
    if observation.chain:
        return f"What made {signal.owner} fail in this way is not known."
    may_be_passed_on = not signal.stops_its_object or is_connectivity(signal.text)
    if may_be_passed_on and any(gap.hides_fault for gap in observation.gaps):
        return "This error may be only a symptom: not all that is behind it was examined."
    return ""


def _chain_says_more(observation: Observation, explanations: list[_Explanation]) -> bool:
    """Return whether the walk found a better root than the subject's own signals name."""
    if not observation.chain:
        return False
    root = observation.chain[0]
    causes = [e.signal for e in explanations if e.signal.is_cause]
    if explanations and root.type is FindingType.UNAVAILABLE and len(observation.chain) == 1:
        return False  # its own probes and exits say more
    if root.certainty is Certainty.FAULT or not causes:
        return True
    # The root is uncertain. A cause that is surer than a log line or a metric wins over it,
    # unless the chain explains that cause.
    explained = {f.object for f in observation.chain[1:] if f.type is FindingType.BROKEN}
    if any(s.kind not in (Kind.LOG, Kind.METRIC) and s.owner not in explained for s in causes):
        return False
    # Otherwise the chain wins if it leads beyond the object that the signals are on.
    return len(observation.chain) > 1 or root.object != causes[0].owner


def _explain(signals: list[Signal], observation: Observation) -> _Explanation:
    """Put a group of signals into words. The first decides the analyzer and the confidence."""
    signal, quoted = signals[0], signals[:_MAX_QUOTES]
    analyzer = analyzer_for(signal)
    who, says = _subject_and_phrase(signal, analyzer)
    quotes = (without_clutter(signal.short_quote or signal.quote) for signal in quoted)
    detail = "; ".join(clip(quote, QUOTE_CHARS).rstrip(".") for quote in quotes)
    summary = f"{who} {says}: {detail}."
    cited = [id for s in quoted for id in _evidence_for(s, observation)]

    effect = next((s for s in observation.own_signals if s.points_to == signal.owner), None)
    if effect and signal.is_cause:
        effect_quote = clip(effect.quote, QUOTE_CHARS // 2).rstrip(".")
        summary += f" As a result, {effect.owner} fails: {effect_quote}."
        cited.append(effect.evidence)
    elif signal.owner == observation.root:
        summary += f" {observation.subject} depends on it."
    confidence = _CONFIDENCE[_weight_as_cause(signal, observation)]
    cause = Cause(summary, confidence, tuple(dict.fromkeys(cited)))

    if signal.kind in (Kind.CONDITION, Kind.EVENT) and analyzer.quotes_error_chain:
        detail = innermost_errors(f"{who} {says}: ", signal.quote) or detail
    if signal.owner.kind == "Deployment":  # the usual kind, so a title leaves it out
        who = signal.owner.name
    steps = (
        () if signal.kind is Kind.ALERT else fill_steps(analyzer.steps, signal.object, signal.owner)
    )
    return _Explanation(signal, f"{who} {says}: {detail}", cause, steps)


def _subject_and_phrase(signal: Signal, analyzer: Analyzer) -> tuple[str, str]:
    """Return the two parts of a sentence such as "Deployment/web cannot pull its image"."""
    is_on_rule = signal.owner.kind == RULE
    if signal.kind is not Kind.ALERT:
        return "The cluster" if is_on_rule else str(signal.owner), analyzer.says
    if is_on_rule:
        return signal.reason or "An alert", "is firing"
    return str(signal.owner), f"has {signal.reason} firing"


def _evidence_for(signal: Signal, observation: Observation) -> list[str]:
    """Return the ids of a signal's evidence, other views of its fault, and the exit it explains."""
    others = []
    for other in observation.own_signals:
        is_same_fault = bool(signal.fault) and other.fault == signal.fault
        is_exit = other.kind is Kind.CONTAINER and other.reason == "Error"
        is_its_exit = is_exit and signal.reason == "LastWords"
        if other.owner == signal.owner and (is_same_fault or is_its_exit):
            others.append(other.evidence)
    return [signal.evidence, *others[:2]]


def _nothing_found(observation: Observation) -> Verdict:
    subject = observation.subject
    alert = observation.alerts[0].name or "The alert"
    is_hidden = any(gap.hides_fault for gap in observation.gaps)
    series = (s for s in observation.signals if s.reason == "AlertSeries")
    moved = next((signal.short_quote for signal in series), "")
    if moved and not is_hidden:
        title = f"{alert} {moved} on {subject.resource}, and nothing that was read explains it"
    elif subject.kind == RULE:
        title = f"{alert} is firing, and nothing that was read explains it"
    elif observation.checked(Kind.CONDITION) and not is_hidden:
        title = f"{alert}: nothing abnormal was found on {subject.resource}"
    else:
        title = f"{alert}: {subject.resource} could not be examined"
    question = "Does the alert's own query still hold? Its cause may be outside what RunLore reads."
    return Verdict(
        source=Source.TRIAGE,
        verdict=Call.INCONCLUSIVE,
        confidence=0.0,
        title=one_line(title, TITLE_BYTES),
        open_questions=(question, *_neighbours(observation)),
    )


def _neighbours(observation: Observation) -> tuple[str, ...]:
    """Return an open question about unrelated failures in the namespace, if there are any."""
    failing = {
        s.owner: s.evidence
        for s in reversed(observation.signals)
        if s.relation is Relation.NEIGHBOUR and s.weight is Weight.FATAL
    }
    if not failing:
        return ()
    nearest = list(failing.items())[-_MAX_NEIGHBOURS:]
    named = ", ".join(f"{owner} ({evidence})" for owner, evidence in nearest)
    return (f"Also failing in the namespace, with no known link to this: {named}.",)
