"""The lab's recordings as clusters to compare with, and its manifests as things to change."""

import json
import zipfile
from functools import cache
from pathlib import Path

import yaml

from runlore.config.settings import Settings
from runlore.preflight.fit.check import check_fit
from runlore.preflight.fit.edits import between, read_objects

ROOT = Path(__file__).parents[2]
SCENARIOS = ROOT / "benchmarks/scenarios"
# In these, no object differs from the application's manifests.
HEALTHY = {
    "shop": "lab/chronic-error",
    "velo": "blind/exhausted-ids",
    "parcels": "unseen/revoked-grant",
}
SHOP = read_objects((ROOT / "lab/manifests/shop.yaml").read_text())
_APP = "/spec/template/spec/containers/0"
_CERTIFICATES = ("bank-ca", "kube-root-ca.crt")
_DECLARED = ("deployments", "statefulsets", "daemonsets", "jobs", "cronjobs", "services")
_DECLARED += ("configmaps", "persistentvolumeclaims", "resourcequotas", "nodes")


def unpack(recording, folder):
    with zipfile.ZipFile(SCENARIOS / recording / "first.zip") as archive:
        archive.extractall(folder)
    return folder


@cache
def declared_in(recording):
    """A recording's objects, without a CronJob's Jobs and what differs between installations."""
    found = []
    with zipfile.ZipFile(SCENARIOS / recording / "first.zip") as archive:
        for name in (n for n in archive.namelist() if Path(n).stem in _DECLARED):
            found += json.loads(archive.read(name))["items"]
    found = [item for item in found if not item["metadata"].get("ownerReferences")]
    for item in found:
        item["metadata"] = {key: item["metadata"].get(key) for key in ("name", "namespace")}
        spec = item.get("spec", {})
        spec.pop("clusterIP", None)
        spec.pop("clusterIPs", None)
        spec.get("template", {}).get("metadata", {}).pop("annotations", None)
    kept = [item for item in found if item["metadata"]["name"] not in _CERTIFICATES]
    return read_objects(json.dumps({"items": kept}))


def shop_with(changes, adding=""):
    return edited(SHOP, changes, adding)


def edited(manifests, changes, adding=""):
    """Manifests with changes, which map `Kind/name/path/to/field` to YAML, or None.

    In a path, POD is the pod's spec, and APP its first container.
    """
    items = {f"{i['kind']}/{i['metadata']['name']}": json.loads(json.dumps(i)) for i in manifests}
    for place, value in changes.items():
        place = place.replace("/POD", "/spec/template/spec").replace("/APP", _APP)
        kind, name, *path = place.split("/")
        *parents, last = f"{kind}/{name}", *(int(p) if p.isdigit() else p for p in path)
        holder = items
        for key in parents:
            holder = holder[key]
        if value is None:
            del holder[last]
        else:
            holder[last] = yaml.safe_load(value)
    return read_objects(json.dumps({"items": [*items.values()]})) + read_objects(adding)


def has_both(fit, *values):
    return any(all(value in misfit for value in values) for misfit in fit.misfits)


async def fit_of(cluster, changes, adding="", entries=(), old=SHOP, meter=None):
    edits = between(old, shop_with(changes, adding), "shop")
    return await check_fit(cluster, edits, entries, Settings(), meter)
