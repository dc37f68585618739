"""A Flux Kustomization that cannot be applied, where the alert names only the custom resource."""

from uuid import UUID

from benchmarks.capture import alerts, nodes
from benchmarks.capture.cases import Family
from benchmarks.capture.manifests import definition, manifest
from benchmarks.capture.stage import Stage

flux = Family("flux-immutable-job", "2026-08-18", ["immutable"])
FLUX = "kustomize.toolkit.fluxcd.io"
KUSTOMIZATIONS = definition(FLUX, "Kustomization")


def immutable(s: Stage, namespace: str = "loyalty") -> str:
    uid = UUID(int=s.random.getrandbits(128), version=4)
    return (
        f'Job/{namespace}/seed-tiers dry-run failed (Invalid): Job.batch "seed-tiers" is invalid: '
        'spec.template: Invalid value: core.PodTemplateSpec{ObjectMeta:v1.ObjectMeta{Name:"", '
        f'Labels:map[string]string{{"batch.kubernetes.io/controller-uid":"{uid}"'
        '}}, Spec:core.PodSpec{Containers:[]core.Container{core.Container{Name:"seed", '
        f'Image:"registry.example.com/{namespace}/seed:{s.version}"}}}}}}}}: field is immutable'
    )


def fail_sync(s: Stage, name: str, message: str, reason: str = "ReconciliationFailed") -> None:
    if not s.nodes:
        nodes.add(s)
        s.apply(KUSTOMIZATIONS)
        s.include("Kustomization")
    source = {"kind": "GitRepository", "name": "fleet"}
    spec = {"interval": "10m", "retryInterval": "2m", "path": f"./apps/{name}", "sourceRef": source}
    (made,) = s.apply(manifest(f"{FLUX}/v1", "Kustomization", "tenants", name, spec=spec))
    s.at(0)
    ready = {"type": "Ready", "status": "False", "reason": reason, "message": message}
    status = {
        "conditions": [ready | {"lastTransitionTime": s.clock.stamp(0)}],
        "lastAppliedRevision": f"main@sha1:{s.random.randbytes(20).hex()}",
        "lastAttemptedRevision": f"main@sha1:{s.random.randbytes(20).hex()}",
    }
    s.plane.patch_status("Kustomization", name, "tenants", status)
    s.event(made, reason, message, count=int(s.now / 2), source="kustomize-controller")


def not_synced(s: Stage) -> None:
    labels = {"kind": "Kustomization", "name": "loyalty", "exported_namespace": "tenants"}
    labels |= {"namespace": "flux-system", "job": "flux-system/flux", "status": "False"}
    alerts.fire(s, "FluxReconciliationFailure", labels, "direct")


@flux.origin(
    "A Kustomization cannot be applied, because it changes the template of an existing Job.",
    "Image automation bumped the tag in the seed-tiers Job. A Job's template is immutable, so the "
    "dry run failed and blocked the whole sync.",
    worked=["Deleted the finished Job and reconciled"],
    failed=["flux reconcile --with-source"],
)
def flux_origin(s: Stage) -> None:
    fail_sync(s, "loyalty", immutable(s))
    not_synced(s)


@flux.recurrence("Another tag and revision, under a rule on kube-state-metrics.", minutes=30)
def next_tag(s: Stage) -> None:
    fail_sync(s, "loyalty", immutable(s))
    labels = {"customresource_kind": "Kustomization", "customresource_group": FLUX}
    labels |= {"name": "loyalty", "exported_namespace": "tenants", "ready": "False"}
    alerts.fire(s, "FluxResourceNotReady", labels, "exporter")


@flux.recurrence("A dump, which has the events but no custom resources.", dump=True)
def dump_without_kustomizations(s: Stage) -> None:
    fail_sync(s, "loyalty", immutable(s))
    not_synced(s)


@flux.look_alike(
    "A neighbour meets the immutable Job, while the subject names a file that is gone.",
    [r"hpa\.yaml|no such file"],
    not_cause=["immutable"],
)
def immutable_on_neighbour(s: Stage) -> None:
    missing = (
        "kustomize build failed: accumulating resources: accumulation err='accumulating resources "
        "from 'hpa.yaml': open /tmp/kustomization-2291840417/apps/loyalty/hpa.yaml: no such file "
        "or directory'"
    )
    fail_sync(s, "loyalty", missing, "BuildFailed")
    fail_sync(s, "referrals", immutable(s, "referrals"))
    not_synced(s)


@flux.look_alike(
    "Neither Kustomizations nor events can be listed.", None, without=["Kustomization", "Event"]
)
def nothing_listable(s: Stage) -> None:
    fail_sync(s, "loyalty", immutable(s))
    not_synced(s)
