"""Gathers what collectors find, and turns it into an `Observation`.

All evidence comes in through `EvidenceBuilder`, which redacts it on the way. A secret that one
source reveals may also be in text that another source noted earlier, so `close` removes every
secret known by then from all of it.

Ids are given last, in order of rank, so E1 is the most informative piece whichever source was
fastest.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from runlore.alerts.redaction import without_known
from runlore.evidence.chain import Certainty, Chain, Finding, FindingType
from runlore.evidence.changes import Change
from runlore.evidence.curves import Curve, thinned
from runlore.evidence.model import (
    Evidence,
    FaultType,
    Gap,
    Kind,
    Observation,
    RelatedObject,
    Relation,
    Scope,
    Signal,
    Target,
    Weight,
)
from runlore.kube.refs import Ref
from runlore.util.masking import contains, mask, middle_of
from runlore.util.redaction import KnownSecrets, redact, remembering
from runlore.util.text import CUT, clip

# What one incident keeps. More is unreadable at 2 a.m., and is cut from the least informative end.
MAX_EVIDENCE = 60
MAX_EVIDENCE_CHARS = 1200
_MAX_QUOTE_CHARS = 600
# Signals and findings are redacted at this length, and only then masked and cut to a quote.
_MAX_RAW_CHARS = 2400
_MAX_DIFF_CHARS = 4000
_MAX_REASON_CHARS = 100
_MAX_AUTHOR_CHARS = 100
_MAX_PATH_CHARS = 300

# An alert trails its fault by the rule's `for:`, which the payload does not carry.
UNKNOWN_FOR = timedelta(hours=1)
# The onset is put this far before the first abnormal status, which trails its cause: probes must
# fail several times, and a node gets most of a minute.
ONSET_LEAD = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class Place:
    """Where something was seen: an object, its lasting owner, and its relation to the subject."""

    object: Ref
    owner: Ref
    relation: Relation


@dataclass(frozen=True, slots=True)
class RawSignal:
    """A signal as a collector reports it, before the builder redacts and masks it.

    `Signal` describes the fields that the two share.
    """

    kind: Kind
    reason: str
    words: str
    weight: Weight
    fault: str = ""
    count: int = 1
    # The parts of `words` that identify the fault, where the rest may differ when it recurs.
    keys: tuple[str, ...] = ()
    fault_type: FaultType = FaultType.OTHER
    condition_type: str = ""
    container: str = ""
    # These two must be parts of `words`. They are dropped if redaction changes them there.
    new_value: str = ""
    short_quote: str = ""


@dataclass(slots=True)
class EvidenceBuilder:
    """The evidence of one collection so far. All collectors write to the same one."""

    target: Target
    # Collectors may correct these three from what they see.
    subject: Ref
    now: datetime
    onset: datetime
    root: Ref | None = None
    subject_is_gone: bool = False
    related_objects: tuple[RelatedObject, ...] = ()
    # Kinds of signal that some collector has looked for.
    covered: set[Kind] = field(default_factory=set)
    # Kinds of which no current signal is still to come, though their source is not done.
    exhausted: set[Kind] = field(default_factory=set)
    # The names of sources that met an error and noted it as a gap, where they might have raised.
    failed: set[str] = field(default_factory=set)
    signals: list[Signal] = field(default_factory=list)
    secrets: KnownSecrets = field(default_factory=KnownSecrets)
    # What each signal was made from. Masking would change a secret too much to find it later.
    _raw_signals: list[tuple[RawSignal, Place]] = field(default_factory=list)
    _evidence: dict[str, tuple[Evidence, Place]] = field(default_factory=dict)
    # Keys count up. From this one on, the evidence is neither the cluster's nor an alert's.
    _others_from: float = math.inf
    # Where in `signals` each distinct signal is.
    _positions: dict[tuple[Kind, Ref, str, str], int] = field(default_factory=dict)
    _gaps: dict[str, Gap] = field(default_factory=dict)
    _changes: list[Change] = field(default_factory=list)
    _chain: Chain = field(default_factory=list)
    _curves: list[Curve] = field(default_factory=list)

    @classmethod
    def open(cls, target: Target, now: datetime) -> "EvidenceBuilder":
        """Start a collection, with a first guess at the onset that the cluster may correct."""
        onset = min(target.started_at, now) - UNKNOWN_FOR
        secrets = KnownSecrets(mark for alert in target.alerts for mark in alert.secrets)
        return cls(target, target.subject, now, onset, secrets=secrets)

    @property
    def alerted_at(self) -> datetime:
        """When the alert began, or now if its clock is ahead of ours."""
        return min(self.target.started_at, self.now)

    @property
    def scope(self) -> Scope:
        """The objects and the time to ask about, as far as they are known yet."""
        subject_alone = (RelatedObject(self.subject, Relation.SUBJECT),)
        return Scope(
            subject=self.subject,
            alerts=self.target.alerts,
            onset=self.onset,
            now=self.now,
            related_objects=self.related_objects or subject_alone,
            origin=self.target.origin,
            cluster_name=self.target.cluster_name,
        )

    def note(
        self,
        source: str,
        place: Place,
        text: str,
        *raw_signals: RawSignal,
        at: datetime | None = None,
        curve: Curve | None = None,
    ) -> bool:
        """Record evidence, and return whether it was new.

        Forty pods that say the same thing leave one piece and one signal.
        """
        key = str(len(self._evidence))
        are_new = [self._add_signal(raw_signal, place, key) for raw_signal in raw_signals]
        if any(are_new) or not raw_signals:
            evidence = Evidence(
                key, source, str(place.object), self._redact(text, MAX_EVIDENCE_CHARS), at
            )
            self._evidence[key] = (evidence, place)
            if curve:
                self._curves.append(replace(curve, points=thinned(curve.points), evidence=key))
        return key in self._evidence

    def note_change(
        self, source: str, place: Place, change: Change, *raw_signals: RawSignal
    ) -> None:
        """Record a change as evidence, and add it to the verdict's list of what changed."""
        key = str(len(self._evidence))
        text = f"{change.summary}\n{change.diff}".strip()
        if self.note(source, place, text, *raw_signals, at=change.at):
            clean = replace(
                change,
                summary=self._redact(change.summary, _MAX_QUOTE_CHARS),
                author=self._redact(change.author, _MAX_AUTHOR_CHARS),
                files=tuple(self._redact(name, _MAX_PATH_CHARS) for name in change.files),
                diff=self._redact(change.diff, _MAX_DIFF_CHARS),
                images=tuple(self._redact(image, _MAX_PATH_CHARS) for image in change.images),
                chart=self._redact(change.chart, _MAX_PATH_CHARS),
                evidence=key,
            )
            self._changes.append(clean)

    def note_chain(self, chain: Chain) -> None:
        """Record the causal chain. Each finding with words of its own becomes evidence."""
        for finding in chain:
            key = ""
            if finding.type is not FindingType.BROKEN:
                key = str(len(self._evidence))
                place = Place(finding.object, finding.object, Relation.LINKED)
                trace = f"\nTrace {finding.trace}" if finding.trace else ""
                self.note("graph", place, finding.text + trace, at=finding.since)
            clean = _cleaned_finding(finding, partial(self._redact, limit=_MAX_RAW_CHARS))
            self._chain.append(replace(clean, evidence=key))

    def mark_cluster_done(self) -> None:
        """Keep the evidence so far ahead of any of equal rank that other sources add."""
        self._others_from = len(self._evidence)

    def gap(self, text: str, *blinds: Kind, hides_fault: bool = False) -> None:
        """Record that something could not be read. `Gap` describes the arguments."""
        text = self._redact(text, _MAX_QUOTE_CHARS)
        self._gaps[text] = Gap(text, frozenset(blinds), hides_fault)

    def blame(self, culprit: Ref, is_consequence: Callable[[Signal], bool]) -> None:
        """Mark signals as following from the failure of another object."""
        self.signals = [
            replace(signal, points_to=culprit) if is_consequence(signal) else signal
            for signal in self.signals
        ]

    def reweigh(self, weight: Weight, applies: Callable[[Signal], bool]) -> None:
        """Give signals another weight, where later evidence shows that they matter more or less."""
        self.signals = [replace(s, weight=weight) if applies(s) else s for s in self.signals]

    def close(self) -> Observation:
        """Return what has been noted so far as an observation. More may be noted afterwards."""
        if not self.secrets:
            return self._observation(self.signals)
        self.secrets.spare(self.scope.names)
        signals = [
            _without_known(signal, raw_signal, place, self.secrets)
            for signal, (raw_signal, place) in zip(self.signals, self._raw_signals, strict=True)
        ]
        seen = self._observation(signals)
        clean = self.secrets.remove_from
        return replace(
            seen,
            alerts=tuple(without_known(alert, self.secrets) for alert in seen.alerts),
            evidence=tuple(replace(piece, text=clean(piece.text)) for piece in seen.evidence),
            gaps=tuple(replace(gap, text=clean(gap.text)) for gap in seen.gaps),
            changes=tuple(
                replace(
                    change,
                    summary=clean(change.summary),
                    diff=clean(change.diff),
                    images=tuple(map(clean, change.images)),
                    chart=clean(change.chart),
                )
                for change in seen.changes
            ),
            chain=tuple(_cleaned_finding(finding, clean) for finding in seen.chain),
            secrets=self.secrets.fingerprints(),
        )

    def _observation(self, signals: list[Signal]) -> Observation:
        """Rank the evidence, give it its ids in place of its keys, and cut it to the limit."""
        steady_order = {key: position for position, key in enumerate(self._in_steady_order())}
        signals = sorted(signals, key=lambda signal: (signal.rank, steady_order[signal.evidence]))

        order = self._in_order_of_rank(list(steady_order), signals)
        ids = {key: f"E{number}" for number, key in enumerate(order[:MAX_EVIDENCE], start=1)}
        gaps = list(self._gaps.values())
        if len(order) > MAX_EVIDENCE:
            gaps.append(_gap_for_cut([s for s in signals if s.evidence not in ids], len(order)))
        changes = sorted(self._changes, key=lambda change: change.at or self.now, reverse=True)
        return Observation(
            subject=self.subject,
            alerts=self.target.alerts,
            at=self.now,
            onset=self.onset,
            evidence=tuple(replace(self._evidence[key][0], id=ids[key]) for key in ids),
            signals=tuple(
                replace(s, evidence=ids[s.evidence]) for s in signals if s.evidence in ids
            ),
            gaps=tuple(gaps),
            covered=frozenset(self.covered),
            root=self.root,
            origin=self.target.origin,
            cluster_name=self.target.cluster_name,
            subject_is_gone=self.subject_is_gone,
            parties=self.related_objects,
            chain=tuple(replace(f, evidence=ids.get(f.evidence, "")) for f in self._chain),
            curves=tuple(replace(c, evidence=ids.get(c.evidence, "")) for c in self._curves),
            changes=tuple(replace(c, evidence=ids.get(c.evidence, "")) for c in changes),
        )

    def _in_order_of_rank(self, keys: list[str], signals: list[Signal]) -> list[str]:
        """Sort evidence: the chain's from its root on, and then the rest by its best signal."""
        ranks = {signal.evidence: signal.rank for signal in reversed(signals)}
        is_only_symptom = [link.certainty for link in self._chain] == [Certainty.SYMPTOM]
        for position, link in enumerate([] if is_only_symptom else self._chain):
            # A `BROKEN` link has no evidence but that of its object's fatal signals.
            fatal = (s for s in signals if s.owner == link.object and s.weight is Weight.FATAL)
            for key in [link.evidence] if link.evidence else [s.evidence for s in fatal]:
                ranks[key] = (False, False, -1, position)  # ahead of any `Signal.rank`

        def rank(key: str) -> tuple[bool, bool, int, int]:
            # Evidence without a signal is context: it follows the current signals beside it.
            _, place = self._evidence[key]
            return ranks.get(key, (False, place.relation is Relation.NEIGHBOUR, len(Weight), 0))

        return sorted(keys, key=rank)

    def _in_steady_order(self) -> list[str]:
        """Return the keys of the evidence in an order that does not depend on timing.

        Sources and objects are read at the same time, but one source notes one object in order.
        """
        nearness = {related.ref: n for n, related in enumerate(self.scope.related_objects)}

        def turn(key: str) -> tuple[str, int, Ref]:
            evidence, place = self._evidence[key]
            source = evidence.source if int(key) >= self._others_from else ""
            return source, nearness.get(place.owner, len(nearness)), place.owner

        return sorted(self._evidence, key=turn)

    def _add_signal(self, raw_signal: RawSignal, place: Place, evidence: str) -> bool:
        """Add a signal, or merge it with an equal one. Return whether it is new or ranks higher."""
        raw_signal = _cleaned(raw_signal, partial(self._redact, limit=_MAX_RAW_CHARS))
        signal = _signal(raw_signal, place, evidence)
        key = (signal.kind, signal.owner, signal.reason, signal.text)
        position = self._positions.setdefault(key, len(self.signals))
        if position == len(self.signals):
            self.signals.append(signal)
            self._raw_signals.append((raw_signal, place))
            return True
        known = self.signals[position]
        stronger = signal if signal.rank < known.rank else known
        self.signals[position] = replace(stronger, count=known.count + signal.count)
        if stronger is signal:
            self._raw_signals[position] = (raw_signal, place)
        return stronger is signal

    def _redact(self, text: str, limit: int) -> str:
        self.secrets.spare((self.subject.name, self.subject.namespace))
        with remembering(self.secrets):
            return redact(text, limit)


def _gap_for_cut(dropped: list[Signal], total: int) -> Gap:
    """Return the gap for evidence past the limit, so that its signals do not count as absent."""
    kinds = {s.kind for s in dropped if s.is_current and s.relation is not Relation.NEIGHBOUR}
    text = f"Evidence was cut to the {MAX_EVIDENCE} most informative of {total} pieces."
    return Gap(text, frozenset(kinds))


def _cleaned(raw_signal: RawSignal, clean: Callable[[str], str]) -> RawSignal:
    """Apply `clean` to the text of a raw signal."""
    return replace(
        raw_signal,
        reason=clean(raw_signal.reason),
        words=clean(raw_signal.words),
        fault=clean(raw_signal.fault),
        keys=tuple(map(clean, raw_signal.keys)),
    )


def _cleaned_finding(finding: Finding, clean: Callable[[str], str]) -> Finding:
    keys = tuple(clean(key) for key in finding.keys if key)
    return replace(
        finding,
        says=clean(finding.says),
        quote=clean(finding.quote),
        keys=keys,
        values=tuple(map(clean, finding.values)),
    )


def _signal(raw_signal: RawSignal, place: Place, evidence: str) -> Signal:
    """Mask a raw signal that has been redacted."""
    quote = " ".join(raw_signal.words.split())
    text = mask(_with_lasting_name(quote, place))
    keys = tuple(mask(_with_lasting_name(key, place)) for key in raw_signal.keys)
    return Signal(
        kind=raw_signal.kind,
        object=place.object,
        owner=place.owner,
        reason=clip(raw_signal.reason, _MAX_REASON_CHARS),
        text=text,
        quote=clip(quote, _MAX_QUOTE_CHARS),
        weight=raw_signal.weight,
        relation=place.relation,
        evidence=evidence,
        fault=mask(_with_lasting_name(raw_signal.fault, place)),
        count=raw_signal.count,
        middle=middle_of(_with_lasting_name(quote, place)) if CUT in text else "",
        keys=keys if all(contains(text, key) for key in keys) else (),
        fault_type=raw_signal.fault_type,
        condition_type=_if_quoted(raw_signal.condition_type, quote),
        container=_if_quoted(raw_signal.container, quote),
        new_value=_if_quoted(raw_signal.new_value, quote),
        short_quote=_if_quoted(raw_signal.short_quote, quote),
    )


def _without_known(
    signal: Signal, raw_signal: RawSignal, place: Place, known: KnownSecrets
) -> Signal:
    """Make a signal again without these secrets, keeping what collectors decided about it."""
    clean = _cleaned(raw_signal, known.remove_from)
    if clean == raw_signal:
        return signal
    again = _signal(clean, place, signal.evidence)
    return replace(again, weight=signal.weight, points_to=signal.points_to, count=signal.count)


def _with_lasting_name(text: str, place: Place) -> str:
    """Replace a pod's, ReplicaSet's or Job's generated name with its owner's and `-<id>`.

    Masking can only guess at such suffixes. Where the object is known, no guess is needed.
    """
    seen_on, owner = place.object, place.owner
    if seen_on.kind not in ("Pod", "ReplicaSet", "Job") or seen_on.name == owner.name:
        return text
    pattern = re.escape(seen_on.name)
    if seen_on.kind != "Pod":
        pattern += r"(?:-[a-z0-9]{5}\b)?"  # the names of its pods too
    return re.sub(pattern, f"{owner.name}-<id>", text)


def _if_quoted(part: str, quote: str) -> str:
    """Return a part of the raw words only if it has survived their redaction."""
    part = " ".join(part.split())
    return clip(part, _MAX_QUOTE_CHARS) if part in quote else ""
