"""The built-in kinds that RunLore reads. Secrets are not among them, on purpose.

The kinds of Flux and Argo CD, qualified, since other operators use the same short names.
"""

from dataclasses import dataclass

KUSTOMIZATION = "Kustomization.kustomize.toolkit.fluxcd.io"
HELM_RELEASE = "HelmRelease.helm.toolkit.fluxcd.io"
APPLICATION = "Application.argoproj.io"
ARTIFACT_GENERATOR = "ArtifactGenerator.source.extensions.fluxcd.io"

_SOURCES = ("GitRepository", "OCIRepository", "ExternalArtifact", "HelmRepository", "Bucket")

QUALIFIED = {
    kind.partition(".")[0]: kind
    for kind in (
        KUSTOMIZATION,
        HELM_RELEASE,
        APPLICATION,
        ARTIFACT_GENERATOR,
        *(f"{source}.source.toolkit.fluxcd.io" for source in _SOURCES),
    )
}
MANAGERS = ("Kustomization", "HelmRelease", "Application")
MANAGERS_BY_ENGINE = {"flux": (KUSTOMIZATION, HELM_RELEASE), "argocd": (APPLICATION,)}


@dataclass(frozen=True, slots=True)
class ApiResource:
    version: str
    plural: str
    namespaced: bool = True

    def path(self, namespace: str) -> str:
        base = f"/apis/{self.version}" if "/" in self.version else f"/api/{self.version}"
        scope = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        return f"{base}{scope}/{self.plural}"


BUILT_IN = {
    "Pod": ApiResource("v1", "pods"),
    "Event": ApiResource("v1", "events"),
    "Service": ApiResource("v1", "services"),
    "PersistentVolumeClaim": ApiResource("v1", "persistentvolumeclaims"),
    "ResourceQuota": ApiResource("v1", "resourcequotas"),
    "LimitRange": ApiResource("v1", "limitranges"),
    "Node": ApiResource("v1", "nodes", namespaced=False),
    "PersistentVolume": ApiResource("v1", "persistentvolumes", namespaced=False),
    "Deployment": ApiResource("apps/v1", "deployments"),
    "ReplicaSet": ApiResource("apps/v1", "replicasets"),
    "StatefulSet": ApiResource("apps/v1", "statefulsets"),
    "DaemonSet": ApiResource("apps/v1", "daemonsets"),
    "ControllerRevision": ApiResource("apps/v1", "controllerrevisions"),
    "Job": ApiResource("batch/v1", "jobs"),
    "CronJob": ApiResource("batch/v1", "cronjobs"),
    "HorizontalPodAutoscaler": ApiResource("autoscaling/v2", "horizontalpodautoscalers"),
    "PodDisruptionBudget": ApiResource("policy/v1", "poddisruptionbudgets"),
    "Ingress": ApiResource("networking.k8s.io/v1", "ingresses"),
    "NetworkPolicy": ApiResource("networking.k8s.io/v1", "networkpolicies"),
    "ConfigMap": ApiResource("v1", "configmaps"),
    "EndpointSlice": ApiResource("discovery.k8s.io/v1", "endpointslices"),
    "Lease": ApiResource("coordination.k8s.io/v1", "leases"),
    "StorageClass": ApiResource("storage.k8s.io/v1", "storageclasses", namespaced=False),
}
# A diagnosis does without these, and says so. Each has the only verb that is used on it.
OPTIONAL = {"ConfigMap": "get", "EndpointSlice": "list", "Lease": "list", "StorageClass": "list"}
OPTIONAL["LimitRange"] = "list"  # only preflight reads it
# These have no revisions, so only their `managedFields` say what was edited, and when.
WITHOUT_REVISIONS = frozenset(("ConfigMap", "Service"))


def is_custom_group(group: str) -> bool:
    built_in = "." not in group or (group.endswith(".k8s.io") and group.count(".") == 2)
    return not built_in and group not in (
        "rbac.authorization.k8s.io",
        "flowcontrol.apiserver.k8s.io",
    )


def qualified_kind(kind: str, api_version: str) -> str:
    """`Kind.group` for a custom resource, since two groups may use one kind's name."""
    group = api_version.rpartition("/")[0]
    return f"{kind}.{group}" if is_custom_group(group) else kind
