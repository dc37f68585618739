"""Defines a catalog entry: one lesson, and the evidence that proves that it applies.

`format` reads an entry from its file. Trust is recorded against `Entry.identity`, so the digests
computed here must never change.
"""

import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import datetime

from runlore.alerts.targets import selector
from runlore.catalog.rules import Rule, digest
from runlore.evidence.model import Kind
from runlore.verdict import Call, Step

# A condition's `object` is one of these, or `Kind/name`.
SUBJECT, RESOURCE, NODE, ANY = "subject", "resource", "node", "any"

_NEVER_SERVED = frozenset({"draft", "retired", "deprecated"})


@dataclass(frozen=True, slots=True, order=True)
class Condition:
    """One thing that an incident's evidence must show, or must not.

    It is data, never a pattern: an exact reason and a masked substring. An empty part matches all.
    """

    kind: Kind
    object: str = SUBJECT
    reason: str = ""
    text: str = ""
    # For an alert: exactly the labels that identify its target, sorted and not masked.
    labels: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        quoted = f'"{self.text}"' if self.text else ""
        parts = (self.kind, self.reason, quoted, selector(dict(self.labels)))
        what = " ".join(filter(None, parts))
        places = {SUBJECT: "the subject", RESOURCE: "its resource", NODE: "a node", ANY: "anything"}
        return f"{what} on {places.get(self.object, self.object)}"


@dataclass(frozen=True, slots=True)
class Signature:
    """The conditions that prove an entry: every one of `all` holds, and none of `none`."""

    all: tuple[Condition, ...]
    none: tuple[Condition, ...] = ()


@dataclass(frozen=True, slots=True)
class Entry:
    """One Markdown file of the catalog, parsed and redacted."""

    path: str
    type: str
    title: str
    description: str = ""
    resource: str = ""
    alert_resource: str = ""
    clusters: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    status: str = "stable"
    stale_after: datetime | None = None
    fingerprint: str = ""
    signature: Signature | None = None
    # What to do when it is recalled, where the entry says.
    call: Call | None = None
    symptom: str = ""
    cause: str = ""
    steps: tuple[Step, ...] = ()
    failed_attempts: tuple[str, ...] = ()
    prevention: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()
    headings: tuple[str, ...] = ()
    body: str = ""
    # When the incident that it reports began and ended, as written: a date, or a date and a time.
    occurred_at: str = ""
    resolved_at: str = ""
    # Shipped with RunLore rather than written by the team, whose own entries win over it.
    seeded: bool = False
    # Proposed by RunLore, whose code derived its resource and its signature.
    derived: bool = False
    # Converted from a team's document by `kb import`.
    imported: bool = False
    # The values under its `import` key, by which a later import recognises its document.
    provenance: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    # From a shared catalog: it informs, and never answers alone.
    commons: bool = False
    # The changes that preflight must rate high.
    rule: Rule = ()
    # The identity and revision of the text as RunLore wrote it, if redaction has changed it since.
    own_identity: str = ""
    own_revision: str = ""

    @property
    def identity(self) -> str:
        """The key that trust is recorded under. Rewording or renaming does not change it."""
        if self.rule:
            return digest(self.rule)
        return identity_in(self.clusters, self.fault_identity)

    @property
    def fault_identity(self) -> str:
        """The identity that it shares with entries for the same fault in other clusters."""
        if self.own_identity:
            return self.own_identity
        if self.signature:
            return identity_of(self.resource, self.signature)
        return self.fingerprint or identity_without_signature(self.cause or self.body)

    @property
    def revision(self) -> str:
        """A digest of the advice, which ignores case and punctuation."""
        if self.own_revision:
            return self.own_revision
        advice = (self.cause, *(step.text for step in self.steps), *self.failed_attempts)
        advice += tuple(str(step.operation) for step in self.steps if step.operation)
        return _digest(" ".join(re.findall(r"\w+", " ".join(advice).casefold())))[:16]

    @property
    def is_standing_knowledge(self) -> bool:
        """Whether it is a constraint, architecture note or convention, not a fault."""
        kinds = {"concept", "constraint", "architecture", "convention"}
        return self.type.lower() in kinds and not self.is_open_case

    @property
    def is_open_case(self) -> bool:
        """Whether it was imported without a cause or a fix, and so is never an answer."""
        return self.imported and self.type.lower() == "concept" and not self.signature

    def is_stale(self, now: datetime) -> bool:
        """Return whether it is past the date until which it was to be relied on."""
        return self.stale_after is not None and now >= self.stale_after

    def why_never_served(self, now: datetime) -> str | None:
        """Return why it can answer no incident, or None if it can."""
        return "it is a rule for preflight" if self.rule else self.why_not_in_force(now)

    def why_not_in_force(self, now: datetime) -> str | None:
        """Return why its status or age takes it out of use, or None if it is in use."""
        if self.status in _NEVER_SERVED:
            return f"its status is {self.status}"
        if self.is_stale(now):
            return f"it went stale on {self.stale_after:%Y-%m-%d}"
        return None


def not_extracted(*, cause: bool, fix: bool) -> str:
    """Say which of the two an import did not take. The document itself may well state them."""
    lacking = [name for name, is_lacking in (("cause", cause), ("fix", fix)) if is_lacking]
    return f"No {' or '.join(lacking)} was extracted." if lacking else ""


def identity_of(resource: str, signature: Signature) -> str:
    """Return the identity of an entry with this resource and signature."""

    def canonical(conditions: tuple[Condition, ...]) -> list[tuple[str, ...]]:
        return sorted({parts_of(condition) for condition in conditions})

    def parts_of(condition: Condition) -> tuple[str, ...]:
        place = SUBJECT if condition.object == RESOURCE else condition.object
        labels = map("=".join, condition.labels)
        return condition.kind, place, condition.reason, condition.text.casefold(), *labels

    return _digest(json.dumps([resource, canonical(signature.all), canonical(signature.none)]))


def identity_in(clusters: tuple[str, ...], identity: str) -> str:
    """Return the identity of an entry that holds only in these clusters."""
    names = sorted({cluster.casefold() for cluster in clusters})
    return _digest(json.dumps([identity, names])) if names else identity


def identity_without_signature(cause: str) -> str:
    """Return the identity of an entry that has only the text of its cause."""
    return _digest(" ".join(cause.casefold().split()))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
