"""Compares the ConfigMaps, Secrets and keys that a workload needs with those that there are.

Of a Secret, only what the change's own manifests say is known.
"""

from collections.abc import Iterator

from runlore.collectors.graph.graph import Workload
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.refs import Ref
from runlore.preflight.fit.world import Misfit, World
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_list, dig_map, dig_text

_FIELDS = {"ConfigMap": "configMap", "Secret": "secret"}
# Kubernetes puts it in every namespace.
_ROOT_CERTIFICATE = "kube-root-ca.crt"
# By the field of a pod that names one. One that a workload needs today is taken to exist.
_NOT_READ = {
    "serviceAccountName": "ServiceAccount",
    "priorityClassName": "PriorityClass",
    "runtimeClassName": "RuntimeClass",
}
_MAX_KEYS = 8


async def reference_misfits(world: World, workload: Workload) -> list[Misfit]:
    """Return each object or key without which a workload's pods cannot start."""
    found = []
    for ref, key in needs_of(workload.template, workload.ref.namespace):
        try:
            item = await world.plan.needed(ref)
        except UnavailableError as error:
            # Whichever workload needs them today shows that the key and its object exist.
            needs = f"its key {key}" if key else "it"
            says = f"could not be looked up, and {workload.ref} needs {needs} ({error})"
            found += [Misfit(ref, says, f"has {each}", is_sure=False) for each in (key, "")]
            continue
        keys = sorted({*dig_map(item, "data"), *dig_map(item, "binaryData")})
        if item is None:
            says = f"needs {ref}, which does not exist"
            found.append(Misfit(workload.ref, says, missing=ref.name))
        elif key and key not in keys:
            what = f"the key {key} of {ref}"
            says = f"needs {what}, which has {', '.join(keys[:_MAX_KEYS]) or 'no key'}"
            # A chart declares an empty Secret for a controller to fill with a token or a key.
            may_be_filled = ref.kind == "Secret" and not keys
            found.append(Misfit(workload.ref, says, what, is_sure=not may_be_filled))
    for field, kind in _NOT_READ.items():
        name = dig_text(workload.template, "spec", field)
        if name not in ("", "default"):
            ref = Ref(kind, name, workload.ref.namespace if kind == "ServiceAccount" else "")
            says = f"is needed by {workload.ref}, and RunLore does not read that kind"
            found.append(Misfit(ref, says, "is needed", is_sure=False))
    return found


def needs_of(pod: Object, namespace: str) -> Iterator[tuple[Ref, str]]:
    """Yield each ConfigMap and Secret that is not optional, with a key of it or no text."""
    for kind, field in _FIELDS.items():
        for source in _sources(pod, field):
            name = dig_text(source, "name") or dig_text(source, "secretName")
            if name not in ("", _ROOT_CERTIFICATE) and not source.get("optional"):
                for holder in dig_list(source, "items") or [source]:
                    yield Ref(kind, name, namespace), dig_text(holder, "key")


def _sources(pod: Object, field: str) -> Iterator[Object]:
    for volume in dig_list(pod, "spec", "volumes"):
        yield from (dig_map(s, field) for s in (volume, *dig_list(volume, "projected", "sources")))
    for container in objects.containers_of(pod):
        yield from (dig_map(source, f"{field}Ref") for source in dig_list(container, "envFrom"))
        yield from (dig_map(v, "valueFrom", f"{field}KeyRef") for v in dig_list(container, "env"))
