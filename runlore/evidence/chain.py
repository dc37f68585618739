"""The causal chain of an incident: findings that lead from its root to its alert.

Chains are stored as JSON with their observation, so field names and enum values must not change.
A finding's type and keys also go into users' signatures.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import IntEnum, StrEnum

from runlore.kube.refs import Ref

# A cause comes before its effect, but a quiet log shows its onset up to this much late.
LATE = timedelta(seconds=30)


class FindingType(StrEnum):
    """What a comparison has found."""

    # A spec does not fit what it must fit.
    SELECTOR = "selector"
    SERVICE_PORT = "service_port"
    ADDRESS = "address"
    NO_REPLICAS = "no_replicas"
    PLACEMENT = "placement"
    NODE_CLOSED = "node_closed"
    CLAIM = "claim"
    QUOTA = "quota"
    PROBE_TIMING = "probe_timing"
    COMPONENT_DOWN = "component_down"
    SIDECAR = "sidecar"
    # A custom resource's own status says what is wrong.
    REPORTED = "reported"
    # Kubernetes or a crash says why its pods do not run. The words are in its fatal signal.
    BROKEN = "broken"
    # Something happened just before the onset.
    ROLLOUT = "rollout"
    CONFIG_EDIT = "config_edit"
    NEW_CLIENT = "new_client"
    NEW_BACKEND = "new_backend"
    NEW_SERVICE = "new_service"
    SILENCE = "silence"
    SUSPENDED = "suspended"
    # Metrics show it at a limit, or telemetry shows trouble in a call that leaves the cluster.
    SATURATED = "saturated"
    OUTSIDE_CALL = "outside_call"
    # Its log has errors, or other lines, that it did not have before.
    NEW_ERRORS = "new_errors"
    NEW_LINES = "new_lines"
    # It only shows that it is in trouble.
    FAILED_REQUESTS = "failed_requests"
    SLOW = "slow"
    UNAVAILABLE = "unavailable"


class Certainty(IntEnum):
    """How surely a finding at the root of a chain is the cause, the surest first."""

    FAULT = 0
    SUSPECT = 1
    SYMPTOM = 2


_SUSPECTS = (
    FindingType.ROLLOUT,
    FindingType.CONFIG_EDIT,
    FindingType.NEW_CLIENT,
    FindingType.NEW_BACKEND,
    FindingType.NEW_SERVICE,
    FindingType.SILENCE,
    FindingType.SUSPENDED,
    FindingType.SATURATED,
    FindingType.OUTSIDE_CALL,
    FindingType.NEW_ERRORS,
    FindingType.NEW_LINES,
)
_CHANGES = (
    FindingType.ROLLOUT,
    FindingType.CONFIG_EDIT,
    FindingType.NEW_CLIENT,
    FindingType.NEW_BACKEND,
    FindingType.NEW_SERVICE,
)
_SYMPTOMS = (FindingType.FAILED_REQUESTS, FindingType.SLOW, FindingType.UNAVAILABLE)


@dataclass(frozen=True, slots=True)
class Finding:
    """One difference on one object: from what it must fit, or from how it was before."""

    type: FindingType
    object: Ref
    # It follows the object's name: "Service/cart" "targets port 3000, and its pods serve 8080".
    says: str = ""
    # A program's own words, if it has any.
    quote: str = ""
    since: datetime | None = None
    # It is a fault, but nothing that was seen ties it to the alert.
    is_unlinked: bool = False
    # The parts of its text that will be the same when the fault comes back. By default, `says`.
    keys: tuple[str, ...] = ()
    # The reason of its signal, where a metric has one. By default, its type.
    reason: str = ""
    # Values that tell this fault from others. An error that has them all is about it.
    values: tuple[str, ...] = ()
    # The id of a trace that shows it.
    trace: str = ""
    # For a rollout: the revision before it.
    revision: str = ""
    # The id of its evidence, which the builder gives it. One that is `BROKEN` has none.
    evidence: str = ""

    @property
    def certainty(self) -> Certainty:
        """How surely it is the cause, if nothing explains it in turn."""
        if self.type in _SYMPTOMS:
            return Certainty.SYMPTOM
        if self.type in _SUSPECTS or self.is_unlinked:
            return Certainty.SUSPECT
        return Certainty.FAULT

    @property
    def is_from_log_lines(self) -> bool:
        """Whether it quotes lines that are new in a log."""
        return self.type in (FindingType.NEW_ERRORS, FindingType.NEW_LINES)

    @property
    def is_misfit(self) -> bool:
        """Whether a comparison has shown it to be a fault."""
        return self.certainty is Certainty.FAULT and self.type is not FindingType.BROKEN

    @property
    def is_change(self) -> bool:
        """Whether it is something that was done, rather than a state."""
        return self.type in _CHANGES

    @property
    def text(self) -> str:
        """What it says, with its quote."""
        return f"{self.says}: {self.quote}" if self.quote else self.says


# Findings that each explain the next, root first.
Chain = list[Finding]


def coincide(cause: Finding, effect: Finding | None) -> bool:
    """Return whether two findings are known to have begun together."""
    onset = effect.since if effect else None
    return bool(cause.since and onset and abs(cause.since - onset) <= LATE)


def unlinked(chain: Chain) -> Chain:
    """Return a chain whose root is only a suspect, since nothing ties it to the alert."""
    return [replace(root, is_unlinked=True) for root in chain[:1]] + chain[1:]


def best_of(chains: list[Chain]) -> Chain:
    """Return the chain with the surest root, and of those the one that explains most."""

    def rank(chain: Chain) -> tuple[Certainty, bool, int]:
        return chain[0].certainty, chain[0].is_unlinked, -len(chain)

    return min(filter(None, chains), key=rank, default=[])
