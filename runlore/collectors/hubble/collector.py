"""Records the flows that the network drops to and from the subject's pods.

`relay` streams the flows, and `drops` groups and weighs them.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from runlore.collectors.base import DegradedError
from runlore.collectors.hubble.drops import Drops, sender, workload_of
from runlore.collectors.hubble.relay import MAX_FLOWS, Relay
from runlore.evidence.builder import EvidenceBuilder, Place
from runlore.evidence.model import Kind, RelatedObject, Relation, Scope, Weight
from runlore.llm.types import Reading, Tool, ToolSpec
from runlore.util.errors import InputError, UnavailableError
from runlore.util.parsing import dig_text
from runlore.util.redaction import redact
from runlore.util.text import plural

# Drops in this time before the onset show which ones the workload lives with.
_BASELINE = timedelta(minutes=30)
# A node's clock may run ahead of the API server's.
_SKEW = timedelta(minutes=1)
_MAX_GROUPS = 6
_MAX_WORKLOADS = 3
_MAX_READINGS = 12

_PROVES_LITTLE = "it keeps only each node's latest flows, so that proves little"
_SPEC = ToolSpec(
    "dropped_flows",
    "Dropped network flows in the namespace.",
    {"type": "object", "properties": {"pod": {"type": "string", "description": "Name prefix"}}},
)


class HubbleCollector:
    """The source for Hubble Relay."""

    name = "Hubble"
    kinds = frozenset({Kind.FLOW})

    def __init__(self, relay: Relay, timeout: timedelta) -> None:
        self.timeout = timeout
        self._relay = relay

    async def collect(self, builder: EvidenceBuilder) -> None:
        """Record the drops of the subject's workloads. Finding none is a data gap."""
        scope = builder.scope
        watched = [(related, Drops(scope.now)) for related in _workloads(scope)]
        if not watched:
            builder.gap(f"Hubble was not asked: no pods are known for {scope.subject}.", Kind.FLOW)
            return

        def take(flow: Any) -> None:
            for related, drops in watched:
                outbound = _belongs(flow.source, related)
                if outbound or _belongs(flow.destination, related):
                    drops.add(flow, outbound=outbound)

        prefixes = [prefix for related, _ in watched for prefix in _prefixes(related)]
        try:
            coverage = await self._relay.drops(
                prefixes, scope.onset - _BASELINE, scope.now + _SKEW, take
            )
            for related, drops in watched:
                await self._doubt_denials(builder, related, drops)
        finally:
            # A stream that breaks or stalls has still shown what came before.
            noted = sum(
                _note(builder, related, drops, _MAX_GROUPS // len(watched))
                for related, drops in watched
            )
        if coverage.missing:
            builder.gap(f"Flows may be missing, since Hubble {coverage.missing}.", Kind.FLOW)
        if coverage.is_cut:
            builder.gap(f"Only Hubble's first {MAX_FLOWS} dropped flows were read.", Kind.FLOW)
        elif not noted and not coverage.missing:
            text = f"Hubble shows no dropped flows for {scope.subject}, but {_PROVES_LITTLE}."
            builder.gap(text, Kind.FLOW)

    async def tools(self, scope: Scope) -> Sequence[Tool]:
        """Return `dropped_flows`, if the subject has a namespace."""
        return [Tool(_SPEC, partial(self._dropped_flows, scope))] if scope.subject.namespace else []

    async def check(self) -> str:
        """Check that Relay answers, and reaches every node."""
        nodes = await self._relay.ping()
        if nodes.missing:
            raise DegradedError(f"Hubble Relay at {self._relay.address} {nodes.missing}")
        return f"Hubble Relay at {self._relay.address}"

    async def close(self) -> None:
        """Do nothing: no connection is kept open."""

    async def _doubt_denials(
        self, builder: EvidenceBuilder, related: RelatedObject, drops: Drops
    ) -> None:
        """Mark the denials that look new only because Hubble has forgotten the earlier flows.

        One stays a cause if the incident's errors name its peer or port, or if a policy is new.
        """
        onset = builder.onset
        signals = [signal for signal in builder.signals if signal.is_current]
        if any(s.kind is Kind.CHANGE and s.reason == "NetworkPolicy" for s in signals):
            return
        errors = " ".join(s.quote for s in signals if s.kind in (Kind.LOG, Kind.CONTAINER))
        # With dots for addresses and host names, and without for the `db` of `db.shop.svc`.
        words = {*re.findall(r"[\w.-]+", errors), *re.findall(r"[\w-]+", errors)}
        denials = [group for group in drops.ranked(onset) if group.weight(onset) is Weight.CAUSE]
        unconfirmed = [group for group in denials if not group.is_named_in(words)]
        # A Relay that cannot say has still shown its drops.
        with suppress(UnavailableError):
            pods = _prefixes(related)
            if unconfirmed and await self._relay.has_forgotten(pods, onset - _BASELINE, onset):
                for group in unconfirmed:
                    group.is_doubtful = True
                text = f"Could not tell whether the denied traffic of {related.ref} is new."
                builder.gap(text)

    async def _dropped_flows(self, scope: Scope, arguments: Mapping[str, Any]) -> list[Reading]:
        namespace, drops = scope.subject.namespace, Drops(scope.now)
        home, _, pod = dig_text(dict(arguments), "pod").rpartition("/")
        if home not in ("", "Pod", namespace):
            raise InputError(f"only pods in {namespace} are in scope")
        coverage = await self._relay.drops(
            [f"{namespace}/{pod}"],
            scope.onset - _BASELINE,
            scope.now + _SKEW,
            lambda flow: drops.add(flow, outbound=True, prefix=f"from {sender(flow)} "),
        )
        groups = drops.ranked(scope.onset)
        if not groups:
            why = f"it {coverage.missing}" if coverage.missing else _PROVES_LITTLE
            raise UnavailableError(f"Hubble shows no such drops, but {why}")
        about = f"Namespace/{namespace}"
        readings = [
            Reading(_SPEC.name, about, redact(group.text(scope.onset)), group.last)
            for group in groups[:_MAX_READINGS]
        ]
        if coverage.is_cut or len(groups) > _MAX_READINGS:
            readings.append(Reading(_SPEC.name, about, "[cut: there are more; name a pod]"))
        if coverage.missing:
            readings.append(Reading(_SPEC.name, about, f"[cut: Hubble {coverage.missing}]"))
        return readings


def _workloads(scope: Scope) -> list[RelatedObject]:
    """Return the subject, or else the workloads behind it, as for a Service."""
    found = [
        related
        for related in scope.related_objects
        if related.ref.is_workload and related.ref.namespace
    ]
    own = [related for related in found if related.relation is Relation.SUBJECT]
    return (own or found)[:_MAX_WORKLOADS]


def _prefixes(related: RelatedObject) -> list[str]:
    ref = related.ref
    names = [ref.name, *(pod for pod in related.pods if not pod.startswith(ref.name))]
    return [f"{ref.namespace}/{name}" for name in names]


def _belongs(endpoint: Any, related: RelatedObject) -> bool:
    """Return whether a flow's endpoint is one of this workload's pods.

    Relay matches by prefix, so it also sends the drops of `web-admin` when asked for `web`.
    """
    pod, ref = endpoint.pod_name, related.ref
    return endpoint.namespace == ref.namespace and (
        pod in related.pods or ref.name in (pod, workload_of(pod), pod.rpartition("-")[0])
    )


def _note(builder: EvidenceBuilder, related: RelatedObject, drops: Drops, room: int) -> int:
    """Record up to `room` groups of drops. Return how many groups there are."""
    place, onset = Place(related.ref, related.ref, related.relation), builder.onset
    groups = drops.ranked(onset)
    for group in groups[:room]:
        builder.note("hubble", place, group.text(onset), group.to_signal(onset), at=group.last)
    left = [group for group in groups[room:] if group.weight(onset) is not Weight.NOISE]
    if left:
        text = f"Left out: {plural(len(left), 'smaller group')} of dropped flows on {related.ref}."
        builder.gap(text, Kind.FLOW)
    return len(groups)
