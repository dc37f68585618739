"""Lays an incident out as a prompt's text of a given size, however much was collected.

Each list has a share of the room. Within it, items are first shortened and only then left out, from
the end, and the model is told how many it does not see.

Whoever can write a log line can write to the model, so all such text is fenced as data. Inside the
fence every `<` is escaped. Text can therefore neither close the fence nor spell a chat template's
own markers, which local servers would obey.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from runlore.alerts.model import Alert
from runlore.catalog.entry import Entry
from runlore.catalog.scope import is_class
from runlore.evidence.model import Evidence, Kind, Observation, Relation, Signal
from runlore.llm.tokens import count_text
from runlore.recall.runbooks import diagnosis_in
from runlore.util.redaction import redact
from runlore.util.text import clip, one_line
from runlore.util.time import format_time

OPEN, CLOSE = "<untrusted_data>", "</untrusted_data>"

T = TypeVar("T")

# Characters an item, tried in turn. The narrowest still holds an error line.
_WIDTHS = (2400, 1200, 800, 560, 400, 280, 200)
# The most informative pieces of evidence get this many times the width of the rest.
_LEADING, _LEADING_FACTOR = 3, 3
# A heading, and the line that counts what is left out.
_SECTION_TOKENS = 24
# An entry's first steps and failed attempts stand for the rest.
_ADVICE_ITEMS = 3
# The timeline gives the order; the evidence has the words.
_TIMELINE_EVENTS, _TIMELINE_BYTES = 6, 130
# Names are at most 253 characters in Kubernetes.
NAME_BYTES = 300
# Labels that say who sent an alert, not what it is about.
_SENDER_LABELS = frozenset({"alertname", "prometheus", "endpoint", "uid", "job", "metrics_path"})


def fenced(text: str) -> str:
    """Mark text as untrusted data that the model must not obey."""
    return f"{OPEN}\n{escaped(text)}\n{CLOSE}"


def escaped(text: str) -> str:
    """Escape `<`, so that text cannot close the fence."""
    return text.replace("<", "&lt;")


def unescaped(text: str) -> str:
    """Undo `escaped` in text that the model has copied out of the fence."""
    return text.replace("&lt;", "<")


class PromptText:
    """The data of one prompt, built section by section within a number of tokens."""

    def __init__(self, observation: Observation, tokens: int) -> None:
        self._observation = observation
        subject = observation.subject
        place = f" in namespace {subject.namespace}" if subject.namespace else ""
        self._head = (
            f"Subject: {line(f'{subject}{place}', NAME_BYTES)}\n"
            f"Onset: {format_time(observation.onset)}. Now: {format_time(observation.at)}."
        )
        if observation.root:
            self._head += f"\nIts trouble traces to {line(str(observation.root), NAME_BYTES)}."
        self._sections: list[str] = []
        self._tokens = self._left = tokens - count_text(escaped(self._head))

    def add(
        self, heading: str, items: Sequence[T], show: Callable[[T, int], str], share: float
    ) -> None:
        """Add a section that takes at most `share` of the tokens.

        `show` writes one item in about the given number of characters.
        """
        tokens = min(self._left, int(share * self._tokens))
        section = _section(heading, items, show, tokens)
        if section:
            self._sections.append(section)
            self._left -= count_text(escaped(section)) + 1

    def add_alerts(self, share: float) -> None:
        """Add the alerts, one line for each name."""
        by_name: dict[str, list[Alert]] = defaultdict(list)
        for alert in sorted(self._observation.alerts, key=lambda alert: alert.priority):
            by_name[alert.name].append(alert)
        self.add("Alerts", list(by_name.values()), _show_alerts, share)

    def add_timeline(self, share: float) -> None:
        """Add changes and events in order, unless there was no change."""
        observation = self._observation
        changes = [(c.at, f"{c.evidence} change: {c.summary}") for c in observation.changes]
        if not changes:
            return
        events = [
            (piece.at, f"{piece.id} {piece.object}: {piece.text}")
            for piece in observation.evidence
            if piece.source in ("events", "alert")
        ]
        dated = sorted((at, text) for at, text in changes + events[:_TIMELINE_EVENTS] if at)
        lines = [f"{format_time(at)} {text}" for at, text in dated]
        self.add("Timeline", lines, lambda text, _: show_line(text, _TIMELINE_BYTES), share)

    def with_evidence(self, evidence: Sequence[Evidence]) -> str:
        """Return the finished text, in which the evidence has all the room that is left."""
        signals = signals_by_evidence(self._observation)
        leading = {piece.id for piece in evidence[:_LEADING]}

        def show(piece: Evidence, width: int) -> str:
            if piece.id in leading:
                width *= _LEADING_FACTOR
            return show_evidence(piece, clip(piece.text, width), _tag(signals.get(piece.id, [])))

        section = _section("Evidence", evidence, show, self._left)
        return "\n\n".join(filter(None, (self._head, section, *self._sections)))


def signals_by_evidence(observation: Observation) -> dict[str, list[Signal]]:
    """Group an observation's signals by the id of their evidence."""
    signals: dict[str, list[Signal]] = defaultdict(list)
    for signal in observation.signals:
        signals[signal.evidence].append(signal)
    return dict(signals)


def show_evidence(piece: Evidence, text: str, tag: str = "") -> str:
    """Write a piece of evidence, indented so that no line can pass for another piece."""
    when = format_time(piece.at) if piece.at else ""
    about = (piece.id, tag, piece.source, piece.object, when)
    heading = one_line(" ".join(filter(None, about)), NAME_BYTES)
    return "\n  ".join((heading, *text.splitlines()))


def show_entry(entry: Entry, width: int) -> str:
    """Write an entry's cause, proof and advice."""
    proof = "; ".join(map(str, entry.signature.all)) if entry.signature else ""
    # Only a wildcard entry's operations are sure to be for the subject, as a model's must be.
    steps = (
        f"{step.text} {step.operation.mark}"
        if step.operation and is_class(entry.resource)
        else step.text
        for step in entry.steps[:_ADVICE_ITEMS]
    )
    parts = (
        ("About", entry.resource),
        ("Cause" if entry.cause else "Says", entry.cause or entry.description or entry.body),
        ("Shows as", proof or entry.symptom),
        ("Fix", "; ".join(steps)),
        ("Failed attempts", "; ".join(entry.failed_attempts[:_ADVICE_ITEMS])),
    )
    details = (f"{name}: {line(text, width // 2)}" for name, text in parts if text)
    return "\n  ".join((show_line(f"{entry.path}: {entry.title}", NAME_BYTES), *details))


def show_runbook(entry: Entry, width: int) -> str:
    """Write a runbook's title, and its Diagnosis section or else its steps."""
    checks = diagnosis_in(entry) or "; ".join(step.text for step in entry.steps)
    heading = show_line(f"{entry.path}: {entry.title}", NAME_BYTES)
    return f"{heading}\n  {line(checks, width)}"


def show_standing(entry: Entry, width: int) -> str:
    """Write a constraint or a convention on one line."""
    return show_line(f"{entry.path}: {entry.title}. {entry.description} {entry.body}", width)


def show_line(text: str, width: int) -> str:
    """Write text as one item of a list."""
    return f"- {line(text, width)}"


def line(text: str, width: int) -> str:
    """Return text redacted and on one line. Entries and people's words pass no collector."""
    return one_line(redact(text, 4 * width), width)


def lines_that_fit(lines: Sequence[str], tokens: int) -> str:
    """Join as many of the first lines as fit in `tokens` once they are escaped."""
    kept = []
    for text in lines:
        tokens -= count_text(escaped(text)) + 1
        if tokens <= 0:
            break
        kept.append(text)
    return "\n".join(kept)


def _section(heading: str, items: Sequence[T], show: Callable[[T, int], str], tokens: int) -> str:
    """Write a list at the greatest width that fits, or else as many items as fit."""
    if not items or tokens < _SECTION_TOKENS:
        return ""
    for width in _WIDTHS:
        shown, left = [], tokens - _SECTION_TOKENS
        for item in items:
            text = show(item, width)
            left -= count_text(escaped(text)) + 1
            if left < 0:
                break
            shown.append(text)
        else:
            return "\n".join((f"# {heading}", *shown))
    hidden = len(items) - len(shown)
    if not shown:  # Even the first is too long: cut it to a byte a token, which always fits.
        first = escaped(show(items[0], _WIDTHS[-1])).encode(errors="replace")
        shown, hidden = [first[: tokens - _SECTION_TOKENS].decode(errors="ignore")], hidden - 1
    return "\n".join((f"# {heading}", *shown, f"({hidden} more not shown)"))


def _show_alerts(alerts: list[Alert], width: int) -> str:
    first = alerts[0]
    count = f" ({len(alerts)} alerts; the first)" if len(alerts) > 1 else ""
    labels = " ".join(f"{k}={v}" for k, v in first.labels.items() if k not in _SENDER_LABELS)
    return show_line(f"{first.name}{count}: {first.description} [{labels}]", width)


def _tag(signals: list[Signal]) -> str:
    if not signals:
        return ""
    best = min(signals, key=lambda signal: signal.rank)
    weight = "alert" if best.kind is Kind.ALERT else best.weight
    return f"[{weight}]" if best.relation is Relation.SUBJECT else f"[{weight}, {best.relation}]"
