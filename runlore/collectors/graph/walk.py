"""Walks from an incident's subject to its root, and returns the chain between them.

It goes down through dependencies for as long as something there is abnormal. Where that ends,
`suspects` looks for what explains the last symptom.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from runlore.collectors.graph.addresses import IN_A_LOG
from runlore.collectors.graph.behaviour import Behaviour, Behaviours
from runlore.collectors.graph.graph import Call, Graph, Workload, workloads_in
from runlore.collectors.graph.services import address_misfit, service_misfit
from runlore.collectors.graph.suspects import Suspects
from runlore.collectors.graph.traffic import observed_of
from runlore.collectors.graph.workloads import is_short_of_pods, why_not_running
from runlore.evidence.chain import (
    LATE,
    Certainty,
    Chain,
    Finding,
    FindingType,
    best_of,
    coincide,
    unlinked,
)
from runlore.evidence.model import Kind, Weight
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.objects import Inventory
from runlore.kube.refs import Ref
from runlore.util.parsing import dig_text

# Past this, a data gap says what was not seen.
_MAX_DEPTH = 8
# A rule's `for:` is seldom longer. Ordinary lines that began earlier did not set it off.
_ALERT_LAG = timedelta(minutes=15)


class Walk:
    """One search for a root. Each workload is explained once, so that a cycle ends."""

    def __init__(self, graph: Graph) -> None:
        self.behaviours = Behaviours(graph)
        self._graph = graph
        self._chains: dict[Ref, Chain] = {}
        self._path: list[Workload] = []

    @property
    def _suspects(self) -> Suspects:
        # Kept in a field, it would form a cycle that holds the namespace's objects in memory.
        return Suspects(self._graph, self.behaviours, self._path, self._explain)

    async def from_subject(self, services: list[Object], workloads: list[Workload]) -> Chain:
        """Return the chain that best explains an alert on these Services and workloads."""
        chains = [await self._explain(workload, is_subject=True) for workload in workloads]
        misfits = [await service_misfit(self._graph, s, is_blamed=True) for s in services]
        chains = [[misfit] for misfit in misfits if misfit] + chains
        if any(chains):
            return best_of(chains)
        # It seems well, and yet the alert says that it is not reached, or not kept up with.
        suspects = self._suspects
        for one in workloads:
            outside = await suspects.network_fault(one) or await suspects.stalled_client(one)
            outside = outside or await suspects.failing_client(one)
            if outside:
                return unlinked(outside)
        return []

    async def over_namespace(self, inventory: Inventory, *, stop_at_fault: bool) -> list[Chain]:
        """Return a chain for each trouble in a namespace.

        With `stop_at_fault`, the logs of healthy workloads are read only if no fault is found.
        """
        graph, workloads = self._graph, workloads_in(inventory)
        called = {call.ref for w in workloads if w.pods for call in await graph.calls_of(w)}

        def is_called(workload: Workload) -> bool:
            return not called.isdisjoint(map(objects.ref_of, graph.in_front_of(workload)))

        # Trouble anywhere shows at the way in, and only so many logs and traces are read.
        workloads.sort(key=lambda w: (not graph.in_front_of(w), is_called(w)))
        graph.entrances = [workload.ref.name for workload in workloads if workload.pods]
        chains = []
        for workload in workloads:
            # A workload that is scaled down and that nobody calls is only switched off.
            is_wanted = dig_text(workload.item, "spec", "replicas") != "0" or is_called(workload)
            if is_wanted and is_short_of_pods(graph, workload):
                chains.append(await self._explain(workload))
        for service in inventory.items("Service"):
            misfit = await service_misfit(graph, service)
            if misfit:
                chains.append([replace(misfit, is_unlinked=misfit.object not in called)])
        has_fault = any(chain and chain[0].certainty is Certainty.FAULT for chain in chains)
        if not (has_fault and stop_at_fault):
            chains += [await self._explain(workload) for workload in workloads if workload.pods]
        return [chain for chain in chains if chain]

    async def _explain(self, workload: Workload, *, is_subject: bool = False) -> Chain:
        """Return the chain that ends at this workload's trouble, or nothing if it has none."""
        if workload in self._path:
            return []
        if len(self._path) >= _MAX_DEPTH:
            reason = f"the search for the root goes {_MAX_DEPTH} calls deep"
            self._graph.state.missed(f"what is behind {self._path[-1].ref}", reason)
            return []
        if workload.ref not in self._chains:
            with self._visiting(workload):
                self._chains[workload.ref] = await self._examine(workload, is_subject=is_subject)
        return self._chains[workload.ref]

    @contextmanager
    def _visiting(self, workload: Workload) -> Iterator[None]:
        """Put a workload at the end of the path, while what is behind it is examined."""
        self._path.append(workload)
        yield
        self._path.pop()

    async def _examine(self, workload: Workload, *, is_subject: bool) -> Chain:
        graph = self._graph
        is_short = is_short_of_pods(graph, workload)
        stopped = await why_not_running(graph, workload) if is_short or is_subject else []
        if stopped:
            return await self._behind_crash(workload, stopped) + stopped
        behaviour, observed = await self.behaviours.of(workload), await observed_of(graph, workload)
        symptom = behaviour.symptom() or observed.symptom
        if symptom is None and is_short and not any(map(objects.is_ready, workload.pods)):
            symptom = Finding(FindingType.UNAVAILABLE, workload.ref, "has no ready pod")
        if symptom is None and observed.outside:
            return [*await self._suspects.behind(workload, observed.outside, []), observed.outside]
        if symptom is None and is_subject and not behaviour.serves_well:
            symptom = behaviour.new_since(graph.state.builder.target.started_at - _ALERT_LAG)
        if symptom is None and is_subject:
            limit = await self._suspects.limit_reached(workload)
            if limit:
                return limit
        if symptom is None and not is_subject:
            return []

        calls = [*await graph.calls_of(workload), *observed.calls]
        if symptom is None:  # its own log shows no trouble, and perhaps no health either
            calls = [] if behaviour.serves_well else calls
            troubled = observed.troubled
            return best_of([await self._follow(c, None, is_named=c in troubled) for c in calls])
        named = await self._named_by(behaviour, workload) + list(observed.troubled)
        below = [await self._follow(c, symptom, is_named=c in named) for c in named or calls]
        return [*(best_of(below) or await self._suspects.behind(workload, symptom, named)), symptom]

    async def _named_by(self, behaviour: Behaviour, workload: Workload) -> list[Call]:
        """Return the calls that a workload's new complaints name, whether declared or not."""
        graph = self._graph
        declared = await graph.calls_of(workload)
        named = [call for call in declared if behaviour.complains_of(await graph.pattern_for(call))]
        messages = [lines.record.message for lines in behaviour.complaints]
        logged = await graph.calls_in(messages, workload)
        return named + [call for call in logged if all(call.ref != n.ref for n in named)]

    async def _behind_crash(self, workload: Workload, stopped: Chain) -> Chain:
        """Return the fault of a dependency that a stopped workload's last words name."""
        graph = self._graph
        signals = graph.state.signals_of(workload.ref)
        fatal = (signal for signal in signals if signal.weight is Weight.FATAL)
        # Kubernetes' own words have a URL where it could not reach a webhook or a registry.
        words = [s.quote for s in fatal if s.kind is Kind.LOG or "://" in s.quote]
        if stopped[0].type is not FindingType.BROKEN or not words:
            return []
        declared = await graph.calls_of(workload)
        named = [c for c in declared if re.search(await graph.pattern_for(c), " ".join(words))]
        named = named or await graph.calls_in(words, workload)
        chain = best_of([await self._follow(call, stopped[0], is_named=True) for call in named])
        return chain if chain and chain[0].certainty is Certainty.FAULT else []

    async def _follow(self, call: Call, effect: Finding | None, *, is_named: bool) -> Chain:
        """Return the trouble at the far end of a call, which the caller's errors may name."""
        graph = self._graph
        chain = await address_misfit(graph, call)
        if call.service is None and chain[-1].object != call.ref:
            # Nothing has that name. Such an address may lie unused, unless an error names it.
            return (await self._suspects.missing_service(call, effect) or chain) if is_named else []
        # A port in a log is less sure than a setting, so a server's own fault comes first.
        if call.service and (not chain or call.address.setting == IN_A_LOG):
            misfit = await service_misfit(graph, call.service, is_blamed=is_named)
            servers = [] if misfit else await graph.behind(call.service)
            behind = [await self._behind(server, effect) for server in servers]
            chain = [misfit] if misfit else best_of([*behind, chain])
        if chain and not is_named and not coincide(chain[-1], effect):
            return unlinked(chain)
        return chain

    async def _behind(self, server: Workload, effect: Finding | None) -> Chain:
        """Return a server's trouble, unless that began after its caller's."""
        chain = await self._explain(server)
        onset = effect.since if effect else None
        if not chain and onset and server not in self._path:
            # A line at any level counts here, if it began together with the caller's trouble.
            lines = (await self.behaviours.of(server)).quoting_new_lines()
            if lines and coincide(lines, effect):
                chain = [*await self._suspects.new_client(server, lines), lines]
            chain = chain or await self._through(server, effect)
        began = chain[-1].since if chain else None
        if began and onset and began > onset + LATE:
            return chain if (await self.behaviours.of(server)).may_be_older(began) else []
        return chain

    async def _through(self, proxy: Workload, effect: Finding | None) -> Chain:
        """Return trouble that began with a caller's, behind a server that has only one dependency.

        A connection pooler or a proxy passes errors on, and logs none of them.
        """
        servers = await self._graph.servers_of(await self._graph.calls_of(proxy))
        if len(servers) != 1 or (await self.behaviours.of(proxy)).serves_well:
            return []
        with self._visiting(proxy):
            chain = await self._explain(servers[0])
        return chain if chain and coincide(chain[-1], effect) else []
