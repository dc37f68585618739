"""The answer to an incident. Field names are public: they are the JSON that scripts read."""

from dataclasses import dataclass, field
from enum import StrEnum

from runlore.evidence.changes import Change
from runlore.evidence.model import Evidence
from runlore.kube.operations import Operation, StepRecord
from runlore.kube.refs import Ref
from runlore.llm.types import Usage


class Source(StrEnum):
    RECALL = "recall"
    CHECKED_RECALL = "checked_recall"
    INVESTIGATION = "investigation"
    TRIAGE = "triage"


class Call(StrEnum):
    """What the person on call should do."""

    NO_ACTION = "no_action"
    ACTION_SUGGESTED = "action_suggested"
    ACTION_REQUIRED = "action_required"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, slots=True)
class Cause:
    summary: str
    confidence: float
    evidence: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Link:
    """One step of the way from the root to the alert."""

    object: str
    summary: str
    evidence: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Step:
    text: str
    reversible: bool = True
    entry: str | None = None
    # A person reported that it worked. Otherwise it is only suggested.
    confirmed: bool = False
    # As it was written, and the object that it is for in this incident.
    operation: Operation | None = None
    target: Ref | None = None
    # How a person does the operation, or else why it should not be done.
    command: str | None = None
    obstacle: str | None = None
    record: StepRecord | None = None
    # It is one of the runbook's checks for this alert, and no diagnosis has led to it.
    from_runbook: bool = False


@dataclass(frozen=True, slots=True)
class Runbook:
    """The team's own instructions for the alert, whatever its cause."""

    entry: str
    title: str
    checks: tuple[Step, ...] = ()


@dataclass(frozen=True, slots=True)
class WebLink:
    """An http or https address that is worth opening."""

    title: str
    url: str


@dataclass(frozen=True, slots=True)
class DeadEnd:
    text: str
    # The entry that records it. It is empty if the step has failed in this very incident.
    entry: str


@dataclass(frozen=True, slots=True)
class LookAlike:
    entry: str
    why_not: str


@dataclass(frozen=True, slots=True)
class Lead:
    """A cause that this symptom has had before. Nothing proves that it is the cause now."""

    entry: str
    cause: str
    # In how many incidents it was the cause, and was given and was not.
    right: int
    wrong: int
    # What speaks against it, or would tell it from the others.
    check: str
    # What worked then, unless it may not be possible to undo.
    worked: str | None = None


@dataclass(frozen=True, slots=True)
class Passage:
    """What a related document that the team imported says. Nothing proves that it applies."""

    entry: str
    title: str
    text: str


@dataclass(frozen=True, slots=True)
class TrackRecord:
    """How the served entry has fared, from the ledger."""

    trust: float
    # Earlier incidents that it answered or was learned from.
    recurrences: int
    helped: int
    failed: int
    median_resolve_seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    source: Source
    verdict: Call
    confidence: float
    title: str
    # Why the answer came from this source and not a better one.
    why: str = ""
    entry: str | None = None
    causes: tuple[Cause, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    steps: tuple[Step, ...] = ()
    do_not_try: tuple[DeadEnd, ...] = ()
    look_alikes: tuple[LookAlike, ...] = ()
    related: tuple[str, ...] = ()
    data_gaps: tuple[str, ...] = ()
    open_questions: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)
    # For an investigation: whether a second pass upheld the cause.
    verified: bool = False
    # For a recall: the entry may not be the whole story, and the first open question says why.
    provisional: bool = False
    track_record: TrackRecord | None = None
    prevention: tuple[str, ...] = ()
    runbook_url: str | None = None
    what_changed: str | None = None
    changes: tuple[Change, ...] = ()
    # From the root to the alert.
    chain: tuple[Link, ...] = ()
    leads: tuple[Lead, ...] = ()
    runbook: Runbook | None = None
    links: tuple[WebLink, ...] = ()
    passages: tuple[Passage, ...] = ()
