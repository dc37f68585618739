"""Reads what an Argo CD Application has deployed, from each of its sources."""

from runlore.collectors.gitops.history import Delivery, DeployedRevision
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.util.parsing import dig, dig_list, dig_map, dig_text


def of_application(item: Object) -> list[Delivery]:
    """Return a delivery for each of the Application's sources that has been deployed."""
    sources = _sources(item)
    deliveries = []
    for position, source in enumerate(sources):
        deploys = _deploys(dig_map(item, "status"), position)
        if deploys:
            url = "" if source.get("chart") else dig_text(source, "repoURL")
            deliveries.append(
                Delivery(deploys, url, _paths(source, sources), dig_text(source, "chart"))
            )
    return deliveries


def _sources(item: Object) -> list[Object]:
    """Return what is synced. With a hydrator that is its rendered manifests, and nothing else."""
    hydrator = dig_map(item, "spec", "sourceHydrator")
    if hydrator:
        rendered = dig_map(hydrator, "syncSource")
        url = dig_text(rendered, "repoURL") or dig_text(hydrator, "drySource", "repoURL")
        return [{"repoURL": url, "path": dig_text(rendered, "path")}]
    return dig_list(item, "spec", "sources") or [dig_map(item, "spec", "source")]


def _deploys(status: Object, position: int) -> tuple[DeployedRevision, ...]:
    """Return the revisions of the source at this position, oldest first.

    The history holds only full syncs that succeeded, so the last operation is read too.
    """
    operation = dig_map(status, "operationState")
    started = objects.time_at(operation, "startedAt")
    seen = [
        DeployedRevision(_revision(entry, position), objects.time_at(entry, "deployedAt"))
        for entry in dig_list(status, "history")
    ]
    attempted = _revision(dig_map(operation, "syncResult"), position) or _revision(
        dig_map(operation, "operation", "sync"), position
    )
    newest = seen[-1].at if seen else None
    if not (started and newest and started < newest):
        seen.append(DeployedRevision(attempted, started, operation.get("phase") == "Succeeded"))
    # Manifests that cannot be rendered never reach an operation.
    wanted = _revision(dig_map(status, "sync"), position)
    errors = [c for c in dig_list(status, "conditions") if dig_text(c, "type").endswith("Error")]
    if errors or not any(deploy.revision for deploy in seen):
        at = objects.time_at(errors[0], "lastTransitionTime") if errors else None
        seen.append(DeployedRevision(wanted, at, succeeded=not errors))
    deploys: list[DeployedRevision] = []
    for deploy in seen:
        is_repeat = bool(deploys) and deploys[-1].revision == deploy.revision
        if deploy.revision and not is_repeat:
            deploys.append(deploy)
    return tuple(deploys)


def _revision(record: Object, position: int) -> str:
    revisions = record.get("revisions")
    if isinstance(revisions, list) and revisions:
        return str(revisions[position]) if position < len(revisions) else ""
    return dig_text(record, "revision") if position == 0 else ""


def _paths(source: Object, sources: list[Object]) -> tuple[str, ...]:
    """Return a source's folder, its values files, and those that others take from it as `$ref/`."""
    path, prefix = dig_text(source, "path"), f"${dig_text(source, 'ref')}/"
    own = [f"{path}/{file}" for file in _values_files(source) if not file.startswith("$")]
    lent = [
        file.removeprefix(prefix)
        for other in sources
        for file in _values_files(other)
        if file.startswith(prefix)
    ]
    if lent and not path:  # it is only there to lend its files
        return tuple(lent)
    return (path, *own, *lent)


def _values_files(source: Object) -> list[str]:
    files = dig(source, "helm", "valueFiles")
    return [str(file) for file in files] if isinstance(files, list) else []
