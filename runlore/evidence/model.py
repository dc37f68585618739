"""The types that describe what was seen during an incident.

Evidence is text for people and the model to read. A signal is the masked, comparable form of
abnormal evidence, which an entry's signature tests. An observation holds both for one incident. All
text here is already redacted: see `builder`, which makes these.

Observations are stored as JSON, so field names and enum values must not change.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from runlore.alerts.model import Alert
from runlore.alerts.subjects import subject_of
from runlore.evidence.chain import Certainty, Finding, FindingType
from runlore.evidence.changes import Change
from runlore.evidence.curves import Curve
from runlore.evidence.words import is_informative
from runlore.kube.refs import RULE, Ref
from runlore.util.masking import mask, middle_of
from runlore.util.redaction.known import is_readable


class Kind(StrEnum):
    """The sort of source that a signal comes from."""

    CONTAINER = "container"
    EVENT = "event"
    CONDITION = "condition"
    LOG = "log"
    CHANGE = "change"
    METRIC = "metric"
    FLOW = "flow"
    CLOUD = "cloud"
    ALERT = "alert"


class Weight(StrEnum):
    """How much a signal says about the fault, from most to least."""

    FATAL = "fatal"  # a cause that stops its object working; an entry must explain it
    CAUSE = "cause"  # specific to one fault
    SYMPTOM = "symptom"  # true of many faults
    NOISE = "noise"  # healthy pods show it too, or it began before the onset
    HISTORY = "history"  # over before the onset, or since put right


class Relation(StrEnum):
    """How near a signal's object is to the incident's subject, from nearest to farthest."""

    SUBJECT = "subject"  # the subject, its pods and its ReplicaSets or Jobs
    LINKED = "linked"  # reached by a reference: its node, claims, Service, a dependency
    NEIGHBOUR = "neighbour"  # only shares the namespace


class FaultType(StrEnum):
    """The Kubernetes faults that some rule treats specially. Every other is `OTHER`."""

    SCHEDULING = "scheduling"
    POD_CREATION = "pod_creation"
    IMAGE_PULL = "image_pull"
    UNNAMED_IMAGE_PULL = "unnamed_image_pull"  # the message does not say which image
    CONTAINER_START = "container_start"
    VOLUME_MOUNT = "volume_mount"
    VOLUME_ATTACH = "volume_attach"
    NETWORK_NOT_READY = "network_not_ready"
    AUTOSCALER_METRICS = "autoscaler_metrics"
    OTHER = "other"


class Origin(StrEnum):
    """Whether an alert is from the cluster that RunLore reads."""

    LOCAL = "local"
    FOREIGN = "foreign"
    # Several clusters send alerts, and this one has not been given its name.
    UNKNOWN = "unknown"


WHICH_CLUSTER = (
    "Alerts come from several clusters, so the evidence may be of another cluster than the alert. "
    "Set kubernetes.cluster_name to the cluster label of the one that RunLore reads."
)

_WEIGHTS = list(Weight)
_RELATIONS = list(Relation)
# The kinds of signal in which Kubernetes itself reports an object's state.
_STATE = (Kind.CONTAINER, Kind.EVENT, Kind.CONDITION)

# For signals that were stored without a `fault_type`: how their `fault` begins.
_STORED_FAULT_TYPES = {
    "schedule ": FaultType.SCHEDULING,
    "create ": FaultType.POD_CREATION,
    "image ": FaultType.IMAGE_PULL,
    "start ": FaultType.CONTAINER_START,
    "FailedMount": FaultType.VOLUME_MOUNT,
    "FailedAttachVolume": FaultType.VOLUME_ATTACH,
    "NetworkNotReady": FaultType.NETWORK_NOT_READY,
    "metrics ": FaultType.AUTOSCALER_METRICS,
}


@dataclass(frozen=True, slots=True)
class Evidence:
    """One piece of text from one source, cited by its id, such as `E1`."""

    id: str
    source: str
    object: str
    text: str
    at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Signal:
    """One abnormal fact, in a form that reads the same when the fault comes back."""

    kind: Kind
    # What it was seen on, such as a pod, and the lasting object behind that, such as a Deployment.
    object: Ref
    owner: Ref
    # One word, such as `OOMKilled`.
    reason: str
    # The masked text, and the same words as they were seen.
    text: str
    quote: str
    weight: Weight
    relation: Relation
    # The id of the evidence that it comes from.
    evidence: str
    # Signals of one owner that share this are views of one fault: a container state and its event.
    fault: str = ""
    # The failed node or dependency that this is a consequence of.
    points_to: Ref | None = None
    count: int = 1
    # The parts of `text` that identify the fault, where the rest may differ when it recurs.
    keys: tuple[str, ...] = ()
    # None only in stored JSON from before the field existed. Loading then fills it in.
    fault_type: FaultType | None = None
    # For a status condition: its type, such as `Ready`.
    condition_type: str = ""
    # For a container's state: the container's name.
    container: str = ""
    # For a change: what it was changed to, such as an image or a limit.
    new_value: str = ""
    # The quote without a lead-in that a headline has no room for. Empty if it has none.
    short_quote: str = ""
    # The masked clauses that were cut out of a long `text`.
    middle: str = ""

    def __post_init__(self) -> None:
        """Complete a signal that was stored without `fault_type` and `condition_type`.

        A vote can make an entry of an old incident, and its signature depends on both. The
        other fields may stay empty: a recall is then at worst provisional, or a title longer.
        """
        if self.fault_type is not None:
            return
        fault_type = FaultType.OTHER
        for prefix, stored_type in _STORED_FAULT_TYPES.items():
            if self.fault.startswith(prefix):
                fault_type = stored_type
        object.__setattr__(self, "fault_type", fault_type)
        if self.kind is Kind.CONDITION and "=" in self.quote:
            object.__setattr__(self, "condition_type", self.quote.partition("=")[0])

    @property
    def stops_its_object(self) -> bool:
        """Whether it is fatal, and is more than an error in the log of a pod that still runs."""
        is_survived = self.kind is Kind.LOG and self.reason != "LastWords"
        return self.weight is Weight.FATAL and not is_survived

    @property
    def is_cause(self) -> bool:
        """Whether it is specific to one fault, rather than true of many."""
        return self.weight in (Weight.FATAL, Weight.CAUSE)

    @property
    def is_citable(self) -> bool:
        """Whether it is a warning that may be a cause, though only a person can say so."""
        return self.reason == "Warn" and self.weight is Weight.SYMPTOM and is_informative(self.text)

    @property
    def is_current(self) -> bool:
        """Whether it belongs to this incident, rather than to the past or to normal operation."""
        return self.weight not in (Weight.NOISE, Weight.HISTORY)

    @property
    def fault_key(self) -> Hashable:
        """A key that the views of one fault share, and no other signal."""
        return (self.owner, self.fault) if self.fault else self

    @property
    def rank(self) -> tuple[bool, bool, int, int]:
        """A sort key that puts the most informative signal first."""
        return (
            not self.is_current,
            self.relation is Relation.NEIGHBOUR,
            _WEIGHTS.index(self.weight),
            _RELATIONS.index(self.relation),
        )


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that could not be read. It never means that nothing is there."""

    text: str
    # The kinds of signal whose absence is therefore unproved.
    blinds: frozenset[Kind] = frozenset()
    # What is missing would have said why the subject fails, so no entry can be proved.
    hides_fault: bool = False


@dataclass(frozen=True, slots=True)
class Target:
    """What collectors are asked to examine: a subject, and the alerts that fire on it."""

    subject: Ref
    alerts: tuple[Alert, ...]
    started_at: datetime
    # Other objects that the catalog has blamed for alerts on this subject.
    suspects: tuple[Ref, ...] = ()
    origin: Origin = Origin.LOCAL
    # `kubernetes.cluster_name`, if it is set.
    cluster_name: str = ""
    # It is for one team's question, so no log line may lead into another namespace.
    is_confined: bool = False
    # When the work on it was due. What has been read since for other incidents serves it too.
    due_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class RelatedObject:
    """An object that is involved in an incident and outlives its pods, such as a Deployment."""

    ref: Ref
    relation: Relation
    # A sample of its pods, those in trouble first, and their nodes.
    pods: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    # Nothing but a log line ties its namespace to the incident.
    is_only_logged: bool = False


@dataclass(frozen=True, slots=True)
class Scope:
    """The objects and the time that a source or its tools may ask about.

    Names in it come from alerts, so quote them in any query.
    """

    subject: Ref
    alerts: tuple[Alert, ...]
    onset: datetime
    now: datetime
    # The subject first, then what it refers to. Only the subject, if the cluster is unreadable.
    related_objects: tuple[RelatedObject, ...]
    origin: Origin = Origin.LOCAL
    cluster_name: str = ""
    # Whoever asks may see only these objects' namespaces, whatever else the settings allow.
    is_confined: bool = False

    @property
    def cluster(self) -> str:
        """The alert's cluster. One that names none is taken to be from ours."""
        if self.alerts and self.alerts[0].cluster:
            return self.alerts[0].cluster
        return self.cluster_name

    @property
    def names(self) -> set[str]:
        """The names and namespaces of the objects that are involved."""
        refs = (self.subject, *(related.ref for related in self.related_objects))
        return {name for ref in refs for name in (ref.name, ref.namespace)}


@dataclass(frozen=True, slots=True)
class Observation:
    """Everything collected for one incident at one moment, the most informative first."""

    subject: Ref
    alerts: tuple[Alert, ...]
    # The cluster's time, which for a snapshot is not the clock's.
    at: datetime
    onset: datetime
    evidence: tuple[Evidence, ...] = ()
    signals: tuple[Signal, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # The kinds of signal that some collector looked for.
    covered: frozenset[Kind] = frozenset()
    # The one failed node or dependency that the subject's trouble traces to.
    root: Ref | None = None
    # The subject first, then what it refers to.
    parties: tuple[RelatedObject, ...] = ()
    # Newest first.
    changes: tuple[Change, ...] = ()
    # From the root to the subject. Empty where the signals say all that is known.
    chain: tuple[Finding, ...] = ()
    # The series behind its alerts.
    curves: tuple[Curve, ...] = ()
    # Some sources were not waited for.
    is_partial: bool = False
    origin: Origin = Origin.LOCAL
    cluster_name: str = ""
    # The cluster was read, and has no such object.
    subject_is_gone: bool = False
    # Fingerprints of what was redacted from it, by which that is removed from later readings too.
    secrets: tuple[str, ...] = field(default=(), compare=False)

    @property
    def scope(self) -> Scope:
        """The objects and the time that a model's tools may ask about."""
        return Scope(
            subject=self.subject,
            alerts=self.alerts,
            onset=self.onset,
            now=self.at,
            related_objects=self.parties or (RelatedObject(self.subject, Relation.SUBJECT),),
            origin=self.origin,
            cluster_name=self.cluster_name,
        )

    @property
    def cluster(self) -> str:
        """The name of the cluster that the alert is from."""
        return self.scope.cluster

    @property
    def knows_its_secrets(self) -> bool:
        """Whether the secrets that were redacted from it can still be recognised.

        After a restart they cannot, and only collecting again can tell what to redact.
        """
        return all(map(is_readable, self.secrets))

    @property
    def own_signals(self) -> list[Signal]:
        """The current signals on the subject and on what it refers to, without the alerts."""
        return [
            signal
            for signal in self.signals
            if signal.is_current
            and signal.relation is not Relation.NEIGHBOUR
            and signal.kind is not Kind.ALERT
        ]

    @property
    def chain_signals(self) -> list[Signal]:
        """The signals of each link of the chain, root first."""
        return [signal for finding in self.chain for signal in self.signals_of(finding)]

    @property
    def all_signals(self) -> list[Signal]:
        """The signals, and those that only the chain has."""
        return list(dict.fromkeys((*self.chain_signals, *self.signals)))

    def signals_of(self, finding: Finding) -> list[Signal]:
        """Return a finding in the form that a signature tests."""
        ref = finding.object
        if finding.type is FindingType.BROKEN:
            return [s for s in self.signals if s.owner == ref and s.weight is Weight.FATAL]
        relation = Relation.SUBJECT if ref.resource == self.subject.resource else Relation.LINKED
        return [_as_signal(finding, relation)]

    @property
    def names_of_subject(self) -> list[Ref]:
        """The subject, and the rule that its labels name if they only hinted at it."""
        named = subject_of(self.alerts[0]) if self.alerts else self.subject
        is_hint = named.kind == RULE or (named.name == self.subject.name and not named.namespace)
        return list(dict.fromkeys([self.subject, named] if is_hint else [self.subject]))

    @property
    def culprit(self) -> Ref | None:
        """The object whose trouble this incident shares with any other that traces to it."""
        if self.root:
            return self.root
        if self.chain:
            root = self.chain[0]
            # Two alerts that end at the same symptom of their own subject may have two causes.
            says_more = root.certainty is not Certainty.SYMPTOM or len(self.chain) > 1
            return root.object if says_more and not root.is_unlinked else None
        has_fault = any(signal.weight is Weight.FATAL for signal in self.own_signals)
        return self.subject if has_fault and self.subject.kind != RULE else None

    @property
    def alternative_subjects(self) -> list[Ref]:
        """What an entry may be about besides the subject.

        That is the root, the objects on the chain and, where the subject is an alerting rule, the
        failing objects behind it.
        """
        refs = [self.root] if self.root else []
        refs += [finding.object for finding in self.chain]
        if self.subject.kind == RULE:
            for signal in self.own_signals:
                if signal.is_cause and signal.relation is Relation.SUBJECT:
                    refs.append(signal.owner)
        return list(dict.fromkeys(refs))

    @property
    def is_unhealthy(self) -> bool:
        """Whether Kubernetes reports trouble with the subject, or something fatal was found on it.

        A change, a metric or an occasional error in a log does not count.
        """
        return any(
            signal.weight is Weight.FATAL or signal.kind in _STATE
            for signal in self.own_signals
            if signal.relation is Relation.SUBJECT
        )

    def checked(self, kind: Kind) -> bool:
        """Return whether finding no signal of this kind means that there is none."""
        return kind in self.covered and not any(kind in gap.blinds for gap in self.gaps)


def _as_signal(finding: Finding, relation: Relation) -> Signal:
    """Return the signal for a finding that has words of its own."""
    keys = tuple(map(mask, finding.keys or (finding.says,)))
    signal = Signal(
        kind=Kind.CHANGE if finding.is_change else Kind.CONDITION,
        object=finding.object,
        owner=finding.object,
        reason=finding.reason or finding.type.title().replace("_", ""),  # such as `ServicePort`
        text="; ".join(keys),
        quote=finding.text,
        weight=Weight.CAUSE,
        relation=relation,
        evidence=finding.evidence,
        keys=keys,
        fault_type=FaultType.OTHER,
    )
    if finding.is_from_log_lines:
        line = finding.keys[0] if finding.keys else finding.quote
        level = "Error" if finding.type is FindingType.NEW_ERRORS else "Warn"
        return replace(signal, kind=Kind.LOG, reason=level, quote=line, middle=middle_of(line))
    if finding.type is FindingType.SATURATED:
        return replace(signal, kind=Kind.METRIC)
    if finding.certainty is Certainty.SYMPTOM:
        # Its figures differ every time, so a condition can hold only its reason.
        return replace(signal, text="", keys=("",), weight=Weight.SYMPTOM)
    return signal
