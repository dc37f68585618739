"""Each operation, and each check, on a real API server with the chart's token."""

import asyncio

import pytest

from runlore.catalog.format import parse_entry
from runlore.proposals import store as proposals
from runlore.proposals.forges.base import PullRequestState
from tests.support.lore import git
from tests.support.rig.gitops import install_argocd_crd


@pytest.fixture
def argocd(site, corpora):
    install_argocd_crd(site.plane, corpora)


async def test_a_scale_shows_its_effect_waits_for_approval_and_can_be_undone(site, team):
    app = site.workload()
    await team.meet(app, "scale to 3")
    assert "spec.replicas: 1 → 3" in team.said
    assert f"kubectl -n {site.shop} scale deployment/{app.name} --replicas=3" in team.said
    assert app.generation == 1
    await team.approve()
    assert app.now["spec"]["replicas"] == 3
    await team.lore.vote(team.report, "down")
    await team.lore.resolve(team.firing, minutes=1)
    assert f"If you need it: undo “scale Deployment {app.resource} to 3”" in team.open()[-1]["text"]
    await team.approve()
    assert (app.now["spec"]["replicas"], team.open()) == (1, [])
    assert {f["result"] for f in await team.ledger() if f["what"] == "judged"} == {"done"}


async def test_no_undo_is_promised_that_the_bounds_would_refuse(site, team):
    team.lore.config["actions.allow.min_replicas"] = 2
    await team.meet(site.workload(), "scale to 3")
    assert "it has no undo" in team.said


async def test_a_rollback_made_by_hand_is_not_rolled_back_and_runlores_own_can_be(site, team):
    app, other = site.workload(), site.workload("StatefulSet")
    good = app.now["spec"]["template"]
    good["metadata"]["labels"]["track"] = None
    for each in (app, other):
        each.settle()
    await asyncio.sleep(1)  # revisions are dated in whole seconds
    for each in (app, other):
        each.release()
    await team.meet(app, "roll back", f"roll back on statefulset/{other.resource}")
    app.patch(spec={"template": good})
    await team.approve(team.token(0))
    assert (len(team.open()), "has been rolled back already" in team.said) == (1, True)
    await team.approve()
    other.settle()
    await team.approve()
    assert other.now["spec"]["template"]["spec"]["containers"][0]["image"] == "app:2"


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
async def test_a_rollback_restores_the_template_from_before_the_release(site, team, kind):
    app = site.workload(kind)
    good = app.now["spec"]["template"]
    app.release(env=[{"name": "DB_PASSWORD", "value": "hunter2"}])
    restarted = {"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}}
    app.patch(spec={"template": {"metadata": restarted}})
    app.settle()
    bad = app.now["spec"]["template"]
    await team.meet(app, "roll back")
    assert f"containers[app].image: app:2 → {app.name}:1" in team.said
    assert ("--to-revision=1" in team.said, "hunter2" in team.said) == (True, False)
    await team.approve()
    assert app.now["spec"]["template"] == good
    await team.approve()
    assert app.now["spec"]["template"] == bad


async def test_what_flux_would_revert_is_offered_only_once_flux_is_suspended(site, team):
    flux = site.kustomization()
    app = site.workload(labels=flux.owner_labels)
    report = await team.meet(app, "flux suspend", "scale to 2", "restart")
    assert [bool(step["command"]) for step in report["steps"]] == [True, False, True]
    assert (
        f"In Git, set the replicas of Deployment/{app.name} to 2 (under ./apps/shop)" in team.said
    )
    _, restart = team.open()
    assert "restart Deployment" in restart["text"]
    await team.approve(team.token(0))
    assert flux.now["spec"]["suspend"] is True
    await team.approve()
    assert app.now["spec"]["replicas"] == 2


async def test_a_resume_that_has_expired_is_offered_once_more_after_the_resolve(site, team):
    flux = site.kustomization()
    await team.meet(site.workload(labels=flux.owner_labels), "flux suspend")
    await team.approve()
    await team.wait(minutes=15)
    assert team.open() == []
    await team.lore.resolve(team.firing, minutes=1)
    await team.wait()
    assert ["Flux is still suspended" in offer["text"] for offer in team.open()] == [True]
    token = team.token()
    await team.wait(minutes=15)
    assert team.open() == []
    await team.approve(token)
    await team.approve()
    assert flux.now["spec"]["suspend"] is False


async def test_after_a_failure_its_undo_and_the_other_steps_are_offered_anew(site, team):
    app = site.workload()
    await team.meet(app, "scale to 3", "restart")
    await team.wait(minutes=1)
    await team.approve(team.token(0))
    await team.wait(minutes=15)
    later = team.said.partition("It did not help")[2]
    assert (later.count("Waiting for approval: restart"), later.count("undo “scale")) == (1, 1)
    await team.approve()
    assert app.now["spec"]["replicas"] == 1


@pytest.mark.parametrize("kind", ["kustomization", "helm_release"])
async def test_a_reconcile_has_worked_once_flux_has_handled_it_and_is_ready(site, team, kind):
    flux = getattr(site, kind)()
    await team.meet(flux, "flux reconcile")
    await team.approve()
    notes = flux.now["metadata"]["annotations"]
    asked = notes["reconcile.fluxcd.io/requestedAt"]
    assert notes.get("reconcile.fluxcd.io/resetAt") == (asked if kind == "helm_release" else None)
    ready = {"type": "Ready", "status": "True", "reason": "Done", "message": ""}
    status = {"observedGeneration": 1, "conditions": [ready | {"lastTransitionTime": asked}]}
    site.plane.patch_status(flux.kind, flux.name, flux.namespace, status)
    await team.lore.resolve(team.firing, minutes=1)
    await team.wait()
    assert "It worked" not in team.said
    site.plane.patch_status(flux.kind, flux.name, flux.namespace, {"lastHandledReconcileAt": asked})
    await team.wait(minutes=1)
    assert "It worked" in team.said


async def test_a_sync_is_to_the_revision_shown_and_argo_cds_own_would_revert_a_scale(
    site, team, argocd
):
    argo = site.application(syncPolicy={"automated": {"selfHeal": True}})
    await team.meet(site.workload(labels=argo.owner_labels), "scale to 2", "argocd sync")
    assert f"Application {argo.resource} would revert it" in team.said
    assert f"operation.sync.revision: (not set) → {'a' * 40}" in team.said
    argo.patch(status={"health": {"status": "Degraded"}})
    await team.approve()
    assert argo.now["operation"]["sync"] == {"revision": "a" * 40, "syncStrategy": {"hook": {}}}


async def test_a_change_to_a_hydrated_application_belongs_in_its_dry_source(site, team, argocd):
    dry = {"repoURL": "https://git.invalid/fleet", "targetRevision": "main", "path": "dry/shop"}
    hydrator = {"drySource": dry, "syncSource": {"targetBranch": "prod", "path": "shop"}}
    argo = site.application(sourceHydrator=hydrator, syncPolicy={"automated": {"selfHeal": True}})
    await team.meet(site.workload(labels=argo.owner_labels), "scale to 2")
    assert "(under dry/shop)" in team.said


@pytest.mark.parametrize(
    ("config", "labels", "says"),
    [
        ({"actions.allow.namespaces": []}, {}, "is not in actions.allow.namespaces"),
        ({"actions.allow.kinds": []}, {}, "Deployment is not in actions.allow.kinds"),
        ({"actions.allow.max_replicas": 2}, {}, "3 replicas is outside 1 to 2"),
        ({}, {"cluster": "staging"}, "set kubernetes.cluster_name"),
        ({"kubernetes.cluster_name": "prod"}, {"cluster": "staging"}, "is from cluster staging"),
    ],
)
async def test_what_the_settings_do_not_allow_is_not_offered(site, team, config, labels, says):
    team.lore.config |= config
    await team.meet(site.workload(), "scale to 3", **labels)
    assert (says in team.said, team.open()) == (True, [])


async def test_kube_system_is_protected_even_if_it_is_listed(site, team):
    team.lore.config["actions.allow.namespaces"] = ["kube-system"]
    await team.meet(site.workload(), "restart on deployment/kube-system/coredns")
    assert ("kube-system is protected" in team.said, team.open()) == (True, [])


async def test_a_dry_run_that_the_api_server_forbids_is_told(site, team):
    team.lore.config["actions.allow.protected_namespaces"] = []
    await team.meet(site.workload(namespace=site.vault), "restart")
    assert ("HTTP 403" in team.said, team.open()) == (True, [])


async def test_an_autoscaler_that_came_after_the_offer_stops_the_scale(site, team):
    app = site.workload()
    await team.meet(app, "scale to 3")
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": app.name}
    site.custom(
        "autoscaling/v2", "HorizontalPodAutoscaler", {"maxReplicas": 5, "scaleTargetRef": scaled}
    )
    await team.approve()
    assert ("would undo it; change its minReplicas" in team.said, app.generation) == (True, 1)


async def test_a_step_that_failed_is_proposed_as_a_dead_end_and_goes_last(site, team, lore):
    app = site.workload()
    await team.meet(app, "restart", "scale to 2")
    await team.approve(team.token(0))
    # The alert resolves with the pod that it was about, and the new pod never comes up.
    await lore.resolve(team.firing, minutes=1)
    await team.wait(minutes=13)
    assert lore.branches() == []
    await team.wait(minutes=2)
    assert "It did not help" in team.said
    assert "proposed as a dead end in fix.md" in team.said
    entry = parse_entry("fix.md", git(lore.kb, "show", f"{lore.branches()[0]}:fix.md"))
    assert entry.failed_attempts == ("Step 1.",)
    assert [str(step.operation) for step in entry.steps] == ["scale to 2"]
    assert len((await lore.trust("fix.md")).moves) == 1

    await team.wait(days=1)
    steps = (await team.meet(app))["steps"]
    assert [(s["text"], s["record"]) for s in steps] == [
        ("Step 2.", None),
        ("Step 1.", {"worked": 0, "failed": 1}),
    ]
    assert "worked in 0 of 1 approved run" in team.said

    async with lore.open() as pipeline:
        await pipeline.context.database.write(
            proposals.settle, *lore.branches(), PullRequestState.CLOSED
        )
    await team.approve()
    await team.wait(minutes=15)
    assert "or a reviewer has declined it" in team.said


async def test_a_recovery_after_someone_elses_change_is_not_the_steps(site, team):
    app = site.workload()
    await team.meet(app, "restart")
    await team.approve()
    app.release()
    await team.lore.resolve(team.firing, minutes=1)
    await team.wait()
    assert (await team.ledger())[-1]["result"] == "done"
