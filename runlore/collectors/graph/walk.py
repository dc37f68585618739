"""Walks from an incident's subject to its root, and returns the chain between them.

It is a depth-first search along calls. `_examine` finds one workload's symptom, `_follow` crosses
each of its calls, and `_trouble_of_server` examines the workload at the far end. Where nothing
further down is abnormal, `suspects` looks for a change or a limit that explains the last symptom.

A chain lists its root first, so each step adds its own finding at the end. An empty chain means
that nothing was found.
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
from runlore.collectors.graph.traffic import Observed, observed_of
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

# How many calls deep the walk goes. Past that, it records a data gap.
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
        # The subject seems well, so the alert may be about the network or one of its clients.
        suspects = self._suspects
        for workload in workloads:
            suspect = (
                await suspects.network_fault(workload)
                or await suspects.stalled_client(workload)
                or await suspects.failing_client(workload)
            )
            if suspect:
                return unlinked(suspect)
        return []

    async def over_namespace(self, inventory: Inventory, *, stop_at_fault: bool) -> list[Chain]:
        """Return a chain for each trouble in a namespace.

        With `stop_at_fault`, the logs of healthy workloads are read only if no fault is found.
        """
        graph, workloads = self._graph, workloads_in(inventory)
        called = {call.ref for w in workloads if w.pods for call in await graph.calls_of(w)}

        def is_called(workload: Workload) -> bool:
            return not called.isdisjoint(map(objects.ref_of, graph.in_front_of(workload)))

        # Only so many logs and traces are read. Begin with the entry points, which have a Service
        # that nothing here calls, since trouble anywhere shows there.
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
        """Return a workload's chain: why its pods do not run, or else why it misbehaves."""
        graph = self._graph
        is_short = is_short_of_pods(graph, workload)
        stopped = await why_not_running(graph, workload) if is_short or is_subject else []
        if stopped:
            return await self._cause_of_crash(workload, stopped) + stopped

        behaviour, observed = await self.behaviours.of(workload), await observed_of(graph, workload)
        symptom = behaviour.symptom() or observed.symptom
        if symptom is None and is_short and not any(map(objects.is_ready, workload.pods)):
            symptom = Finding(FindingType.UNAVAILABLE, workload.ref, "has no ready pod")
        if symptom:
            return await self._trace_symptom(workload, symptom, behaviour, observed)
        if observed.outside:
            cause = await self._suspects.cause_of(workload, observed.outside, [])
            return [*cause, observed.outside]
        if is_subject:
            return await self._examine_quiet_subject(workload, behaviour, observed)
        return []

    async def _examine_quiet_subject(
        self, subject: Workload, behaviour: Behaviour, observed: Observed
    ) -> Chain:
        """Look harder at a subject with no symptom, since the alert says that it has one."""
        graph = self._graph
        if not behaviour.serves_well:
            earliest = graph.state.builder.target.started_at - _ALERT_LAG
            new_lines = behaviour.plain_lines_since(earliest)
            if new_lines:
                return await self._trace_symptom(subject, new_lines, behaviour, observed)
        limit = await self._suspects.limit_reached(subject)
        if limit:
            return limit
        # Read in any case, since Services that it calls in other namespaces join the scope.
        calls = [*await graph.calls_of(subject), *observed.calls]
        if behaviour.serves_well:
            return []
        # Its log shows neither trouble nor health, so anything that it calls may be the cause.
        return best_of(
            [await self._follow(c, None, is_named=c in observed.troubled) for c in calls]
        )

    async def _trace_symptom(
        self, workload: Workload, symptom: Finding, behaviour: Behaviour, observed: Observed
    ) -> Chain:
        """Return a symptom after its cause. If errors name some calls, only those are followed."""
        calls = [*await self._graph.calls_of(workload), *observed.calls]
        named = [*await self._named_by(behaviour, workload), *observed.troubled]
        below = [await self._follow(c, symptom, is_named=c in named) for c in named or calls]
        cause = best_of(below) or await self._suspects.cause_of(workload, symptom, named)
        return [*cause, symptom]

    async def _named_by(self, behaviour: Behaviour, workload: Workload) -> list[Call]:
        """Return the calls that a workload's new complaints name, whether declared or not."""
        graph = self._graph
        declared = await graph.calls_of(workload)
        named = [call for call in declared if behaviour.complains_of(await graph.pattern_for(call))]
        messages = [lines.record.message for lines in behaviour.complaints]
        logged = await graph.calls_in(messages, workload)
        return named + [call for call in logged if all(call.ref != n.ref for n in named)]

    async def _cause_of_crash(self, workload: Workload, stopped: Chain) -> Chain:
        """Return the fault of a dependency that a stopped workload's last words name."""
        graph = self._graph
        signals = graph.state.signals_of(workload.ref)
        fatal = (signal for signal in signals if signal.weight is Weight.FATAL)
        # Kubernetes' own message counts if it has a URL, as for a webhook or a registry.
        last_words = [s.quote for s in fatal if s.kind is Kind.LOG or "://" in s.quote]
        if stopped[0].type is not FindingType.BROKEN or not last_words:
            return []
        declared = await graph.calls_of(workload)
        named = [c for c in declared if re.search(await graph.pattern_for(c), " ".join(last_words))]
        named = named or await graph.calls_in(last_words, workload)
        chain = best_of([await self._follow(call, stopped[0], is_named=True) for call in named])
        return chain if chain and chain[0].certainty is Certainty.FAULT else []

    async def _follow(self, call: Call, effect: Finding | None, *, is_named: bool) -> Chain:
        """Return the trouble at the far end of a call: in its address, its Service or its servers.

        `effect` is the caller's symptom, and `is_named` says that the caller's errors name this
        call. Trouble that is not named, and did not begin with the effect, is only a suspect.
        """
        graph = self._graph
        chain = await address_misfit(graph, call)
        if call.service is None and chain[-1].object != call.ref:
            # Nothing has that name. Such an address may lie unused, unless an error names it.
            return (await self._suspects.missing_service(call, effect) or chain) if is_named else []
        # A port in a log is less sure than a setting, so a server's own fault comes first.
        if call.service and (not chain or call.address.setting == IN_A_LOG):
            misfit = await service_misfit(graph, call.service, is_blamed=is_named)
            if misfit:
                chain = [misfit]
            else:
                servers = await graph.behind(call.service)
                troubles = [await self._trouble_of_server(server, effect) for server in servers]
                chain = best_of([*troubles, chain])
        if chain and not is_named and not coincide(chain[-1], effect):
            return unlinked(chain)
        return chain

    async def _trouble_of_server(self, server: Workload, effect: Finding | None) -> Chain:
        """Return a server's trouble, unless that began after its caller's."""
        chain = await self._explain(server)
        onset = effect.since if effect else None
        if not chain and onset and server not in self._path:
            # A line at any level counts here, if it began together with the caller's trouble.
            lines = (await self.behaviours.of(server)).new_lines_finding()
            if lines and coincide(lines, effect):
                chain = [*await self._suspects.new_client(server, lines), lines]
            chain = chain or await self._trouble_behind_proxy(server, effect)
        began = chain[-1].since if chain else None
        if began and onset and began > onset + LATE:
            return chain if (await self.behaviours.of(server)).may_be_older(began) else []
        return chain

    async def _trouble_behind_proxy(self, proxy: Workload, effect: Finding | None) -> Chain:
        """Return trouble that began with a caller's, behind a server that has only one dependency.

        A connection pooler or a proxy passes errors on, and logs none of them.
        """
        servers = await self._graph.servers_of(await self._graph.calls_of(proxy))
        if len(servers) != 1 or (await self.behaviours.of(proxy)).serves_well:
            return []
        with self._visiting(proxy):
            chain = await self._explain(servers[0])
        return chain if chain and coincide(chain[-1], effect) else []
