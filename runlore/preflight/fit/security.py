"""Compares a workload with the Pod Security level that a change gives its namespace.

Namespaces are not read from the cluster, so a level is known only from the change's manifests. The
settings that every pod must have, and the commonest that none may, are compared.
"""

from collections.abc import Iterator

from runlore.collectors.graph.graph import Workload
from runlore.kube import objects
from runlore.kube.cluster import Object
from runlore.kube.refs import Ref
from runlore.preflight.fit.world import Misfit, World
from runlore.util.parsing import dig, dig_list, dig_map, dig_text

_ENFORCE = "pod-security.kubernetes.io/enforce"


def security_misfits(world: World, workload: Workload) -> list[Misfit]:
    """Return a misfit if the namespace would refuse a workload's next pod."""
    namespace = world.plan.replaced.get(Ref("Namespace", workload.ref.namespace))
    level = dig_text(namespace, "metadata", "labels", _ENFORCE)
    faults = list(_not_baseline(workload.template)) if level in ("baseline", "restricted") else []
    faults += _not_restricted(workload.template) if level == "restricted" else ()
    says = f"is refused by its namespace's Pod Security level, {level}"
    found = ", ".join(dict.fromkeys(faults))
    return [Misfit(workload.ref, f"{says}: it has {found}", says)] if faults else []


def _not_baseline(pod: Object) -> Iterator[str]:
    yield from (key for key in ("hostNetwork", "hostPID", "hostIPC") if dig(pod, "spec", key))
    if any("hostPath" in volume for volume in dig_list(pod, "spec", "volumes")):
        yield "a hostPath volume"
    if any(dig(c, "securityContext", "privileged") for c in objects.containers_of(pod)):
        yield "a privileged container"


def _not_restricted(pod: Object) -> Iterator[str]:
    for container in objects.containers_of(pod):
        context = dig_map(pod, "spec", "securityContext") | dig_map(container, "securityContext")
        if context.get("allowPrivilegeEscalation") is not False:
            yield "no allowPrivilegeEscalation: false"
        if "'ALL'" not in str(dig(context, "capabilities", "drop")):
            yield "no capabilities.drop: [ALL]"
        if not context.get("runAsNonRoot"):
            yield "no runAsNonRoot: true"
        if dig_text(context, "seccompProfile", "type") not in ("RuntimeDefault", "Localhost"):
            yield "no seccompProfile"
