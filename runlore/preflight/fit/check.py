"""Finds the misfits that a change brings: those of the cluster after it, less those before it."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from runlore.catalog import scope
from runlore.catalog.entry import Entry
from runlore.collectors.graph.graph import workloads_in
from runlore.config.settings import Settings
from runlore.kube import objects
from runlore.kube.cluster import Cluster, NoCluster, Object
from runlore.kube.refs import Ref
from runlore.preflight.fit.calls import Callers, callers_in
from runlore.preflight.fit.edits import CLUSTER_WIDE, COMPARED, GENERATED, UNREAD, UNRENDERED, Edit
from runlore.preflight.fit.limits import Meter, limit_misfits
from runlore.preflight.fit.misfits import misfits_in
from runlore.preflight.fit.namespaces import namespaces_to_compare, placed
from runlore.preflight.fit.plan import (
    DISPENSABLE,
    NOT_SAVED,
    Plan,
    Reader,
    alters,
    applied,
    is_partial,
)
from runlore.preflight.fit.policies import doubting_refusals
from runlore.preflight.fit.references import needs_of
from runlore.preflight.fit.untried import new_links, stopped_work, untried_in
from runlore.preflight.fit.variables import variable_misfits
from runlore.preflight.fit.world import Misfit, World, is_wanted, named
from runlore.preflight.model import Fit
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig
from runlore.util.redaction import redact

# CI waits a minute for a rating, and a model may take a third of that.
_SECONDS = 30
_MAX_LINES, _LINE_CHARS = 50, 500
# Each is about a dozen requests, and one for each ConfigMap.
_MAX_NAMESPACES = 20
# Where the comparisons take a list for granted.
_LISTS = ("values", "accessModes")


async def check_fit(
    cluster: Cluster,
    edits: Sequence[Edit],
    entries: Sequence[Entry],
    settings: Settings,
    meter: Meter | None = None,
) -> Fit | None:
    """Compare the edits with the cluster. Return None if none of them is meant for it."""
    globs = settings.preflight.manifest_paths
    edits = [e for e in edits if not e.file or any(fnmatchcase(e.file, g) for g in globs)]
    if all(edit.ref.kind == GENERATED or edit.before == edit.after for edit in edits):
        return None
    check = _Check(Reader(cluster), settings, meter)
    try:
        async with asyncio.timeout(_SECONDS):
            await check.run(edits)
    except TimeoutError:
        check.unchecked.append(f"The comparison was stopped after {_SECONDS} s.")
    name = settings.kubernetes.cluster_name or ""
    here = [entry for entry in entries if scope.in_cluster(entry.clusters, name)]
    return Fit(
        compared=_lines([named(ref) for ref in check.compared]),
        misfits=_lines(check.misfits),
        unchecked=_lines(check.unchecked),
        untried=_lines(check.untried),
        dependents=_lines([named(ref) for ref in check.dependents]),
        entries=await asyncio.to_thread(_rooted_in, check.affected, here),
    )


@dataclass(slots=True)
class _Check:
    """One comparison, and what it has found so far."""

    reader: Reader
    settings: Settings
    meter: Meter | None
    compared: list[Ref] = field(default_factory=list)
    misfits: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    # The objects that change, with the workloads that they are part of; and what calls those.
    affected: list[Ref] = field(default_factory=list)
    dependents: list[Ref] = field(default_factory=list)

    async def run(self, edits: Sequence[Edit]) -> None:
        """Compare the edits. What it has found stays, even if it is stopped."""
        cluster = self.reader.cluster
        others = [edit for edit in edits if edit.ref.kind not in COMPARED]
        edits = [edit for edit in edits if edit.ref.kind in COMPARED]
        self.unchecked += [_why_not_compared(e.ref) for e in others if e.ref.kind != GENERATED]
        if all(edit.before == edit.after for edit in edits):
            return
        if isinstance(cluster, NoCluster):
            self.unchecked.insert(0, "No manifest was compared, since there is no cluster to read.")
            return
        now = await cluster.now()
        self.unchecked += cluster.problems()
        edits = await placed(self.reader, edits)
        before, after = await self._plans(edits)
        log_namespaces = self.settings.investigation.pod_log_namespaces
        past, world = (
            World(Plan(self.reader, plan), after, now, log_namespaces) for plan in (before, after)
        )
        changed = [edit.ref for edit in edits if edit.ref in after and edit.before != edit.after]
        every = await namespaces_to_compare(self.reader, changed)
        namespaces = every[:_MAX_NAMESPACES]
        if every != namespaces:
            self.unchecked.append(f"Only {len(namespaces)} of {len(every)} namespaces were read.")
        for namespace in namespaces:
            today = await misfits_in(past, past, namespace)
            known = {misfit.identity for misfit in today}
            new = [m for m in await misfits_in(world, past, namespace) if m.identity not in known]
            for misfit in doubting_refusals(new, today):
                self._note(misfit, others)
            world.state.need(await world.state.inventory(namespace), "PersistentVolumeClaim")
        self.unchecked += [
            f"{named(ref)} was compared only with the calls that workloads' settings show."
            for ref in self.affected
            if ref.kind == "NetworkPolicy"
        ]
        callers = await callers_in(past, namespaces)
        await self._find_dependents(past, namespaces, callers)
        for namespace in namespaces:
            await self._compare_programs(world, past, namespace, callers)
        for (kind, namespace), reason in self.reader.unlisted.items():
            # A role or a snapshot that predates LimitRanges would put every change in doubt.
            if namespace in ("", *namespaces) and kind != "LimitRange":
                world.state.missed(f"{kind} objects", reason)
        world.state.report_gaps()
        self.unchecked += [gap.text for gap in world.state.builder.close().gaps]

    async def _plans(
        self, edits: Sequence[Edit]
    ) -> tuple[dict[Ref, Object | None], dict[Ref, Object | None]]:
        """Return the objects to lay over the cluster, before the change and after it."""
        before: dict[Ref, Object | None] = {}
        after: dict[Ref, Object | None] = {}
        for edit in sorted(edits, key=is_partial):
            ref = edit.ref
            if edit.before == edit.after:  # it only says what there is
                before[ref] = after[ref] = edit.after
                continue
            self.compared.append(ref)
            try:
                live = after[ref] if ref in after else await self._live(edit)
            except UnavailableError as error:
                self.unchecked.append(f"{named(ref)} was not compared: {error}.")
                continue
            if ref.kind in UNREAD and live:
                before.setdefault(ref, live)
            after[ref] = applied(edit, live)
            # A manifest that is given whole may only repeat what the cluster has.
            if edit.before or not live or alters(live, edit.after):
                self.affected.append(ref)
        return before, after

    async def _live(self, edit: Edit) -> Object | None:
        """Return the object that an edit applies to, or None for a new one."""
        ref = edit.ref
        if not (ref.namespace or ref.kind in CLUSTER_WIDE):
            raise UnavailableError("it names no namespace, so give one")
        if is_partial(edit) and not edit.after:
            raise UnavailableError("a patch of it is removed, so give the rendered manifests")
        if ref.kind == "Namespace" and not edit.after:
            raise UnavailableError("deleting it deletes all that is in it")
        malformed = next(_not_lists(dig(edit.after, "spec")), "")
        if malformed:
            raise UnavailableError(f"its `{malformed}` is not a list")
        try:
            live = edit.before if ref.kind in UNREAD else await self.reader.get(ref)
        except UnavailableError as error:
            if edit.before or is_partial(edit) or ref.kind not in (*DISPENSABLE, "ConfigMap"):
                raise
            self.unchecked.append(f"{named(ref)} counts as new, being unreadable: {error}.")
            return None
        if live is None and await self.reader.may_have_left_out(ref):
            if is_partial(edit):
                raise UnavailableError(NOT_SAVED)
            return edit.before
        if live is None and (edit.before or is_partial(edit)):
            raise UnavailableError("the cluster has no such object to change")
        return live

    def _note(self, misfit: Misfit, others: Sequence[Edit]) -> None:
        """Record a new misfit. What seems missing may be made by something that was not read."""
        for ref in (edit.ref for edit in others if edit.after and misfit.missing):
            is_custom = "." in ref.kind or ref.kind == GENERATED
            if ref.kind == UNRENDERED or (is_custom and ref.name in misfit.missing):
                maker = {UNRENDERED: ref.name, GENERATED: "Kustomize"}.get(ref.kind, str(ref))
                says = f"{misfit.says}, unless {maker} provides it"
                self.unchecked.insert(0, str(replace(misfit, says=says)))
                return
        if misfit.untried:
            self.untried.append(str(misfit))
        elif misfit.is_sure:
            self.misfits.append(str(misfit))
        else:
            self.unchecked.insert(0, str(misfit))

    async def _compare_programs(
        self, world: World, past: World, namespace: str, callers: Callers
    ) -> None:
        """Note what changes for the programs of a namespace."""
        cluster_name = self.settings.kubernetes.cluster_name or ""
        inventory, earlier = [await each.state.inventory(namespace) for each in (world, past)]
        found = []
        for workload in filter(is_wanted, workloads_in(inventory)):
            found += await untried_in(world, past, workload, callers)
            found += await variable_misfits(world, past, workload)
            found += await limit_misfits(world, past, workload, self.meter, cluster_name)
        for misfit in (*found, *stopped_work(inventory, earlier), *new_links(inventory, earlier)):
            self._note(misfit, ())

    async def _find_dependents(
        self, past: World, namespaces: Sequence[str], callers: Callers
    ) -> None:
        """Find the workloads that change, and all that calls them, directly or through others."""
        fronts: dict[Ref, list[Ref]] = {}
        changed = set(self.affected)
        for namespace in namespaces:
            for workload in workloads_in(await past.state.inventory(namespace)):
                services = past.graph(workload.ref).in_front_of(workload)
                fronts[workload.ref] = list(map(objects.ref_of, services))
                claims = objects.claims_of(workload.template)
                parts = [ref for ref, _ in needs_of(workload.template, namespace)]
                parts += fronts[workload.ref]
                parts += [Ref("PersistentVolumeClaim", name, namespace) for name in claims]
                if not changed.isdisjoint(parts):
                    self.affected.append(workload.ref)
        reached = list(dict.fromkeys(self.affected))
        for ref in reached:  # it grows
            for service in [ref] if ref.kind == "Service" else fronts.get(ref, []):
                reached += [caller for caller in callers[service] if caller not in reached]
        self.dependents = [ref for ref in reached if ref not in changed]


def _not_lists(data: object) -> Iterator[str]:
    """Yield the fields that must be lists and are not."""
    if isinstance(data, dict):
        yield from (key for key in _LISTS if not isinstance(data.get(key) or [], list))
        data = list(data.values())
    for part in data if isinstance(data, list) else ():
        yield from _not_lists(part)


def _why_not_compared(ref: Ref) -> str:
    if ref.kind == UNRENDERED:
        return f"What {ref.name} would make was not compared; give the rendered manifests."
    return f"{named(ref)} is of a kind that is not compared."


def _rooted_in(refs: Sequence[Ref], entries: Sequence[Entry]) -> tuple[str, ...]:
    """Return the paths of the team's entries whose root is one of these objects."""
    names = {name for ref in refs for name in scope.spellings(ref)}
    paths = []
    for entry in entries:
        resource = scope.normalise(entry.resource)
        is_family = scope.is_pattern(resource) and not scope.is_class(resource)
        if resource in names or (is_family and any(fnmatchcase(n, resource) for n in names)):
            paths.append(entry.path)
    return tuple(paths[:_MAX_LINES])


def _lines(texts: Sequence[str]) -> tuple[str, ...]:
    distinct = list(dict.fromkeys(texts))
    lines = [redact(" ".join(text.split()), _LINE_CHARS) for text in distinct[:_MAX_LINES]]
    more = len(distinct) - _MAX_LINES
    return (*lines, f"{more} more are left out.") if more > 0 else tuple(lines)
