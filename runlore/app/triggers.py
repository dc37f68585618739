"""The daemon's triggers: every webhook with its auth, and the watches that are switched on."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial

import structlog

from runlore.app.adapters import load_plugin
from runlore.app.pipeline import Pipeline
from runlore.config.settings import Settings
from runlore.kube.cluster import Cluster
from runlore.kube.kinds import MANAGERS_BY_ENGINE
from runlore.runtime.supervisor import Supervisor
from runlore.triggers.alertmanager import Alertmanager
from runlore.triggers.argocd import ArgoCD
from runlore.triggers.base import Trigger
from runlore.triggers.custom import Custom
from runlore.triggers.flux import Flux
from runlore.triggers.grafana import Grafana
from runlore.triggers.pagerduty import PagerDuty
from runlore.triggers.plugin import PluginTrigger
from runlore.triggers.watches.reporter import Reporter, View
from runlore.util.errors import InputError
from runlore.util.time import Clock
from runlore.web.auth import (
    Address,
    WebhookAuth,
    custom_token_auth,
    webhook_auth,
    webhook_token_auth,
)

log = structlog.get_logger()


async def open_plugins(settings: Settings, stack: AsyncExitStack) -> list[Trigger]:
    """Set up the triggers that other packages provide. One that fails is logged and left out."""
    plugins: list[Trigger] = []
    for name, options in settings.plugins.triggers.items():
        try:
            plugin = PluginTrigger(
                name, await asyncio.to_thread(load_plugin, "triggers", name, options)
            )
        except InputError as error:
            log.warning(f"the {name} plugin is off", reason=str(error))
        else:
            stack.push_async_callback(plugin.close)
            plugins.append(plugin)
    return plugins


def webhooks_for(
    settings: Settings, address: Address, plugins: Sequence[Trigger] = ()
) -> list[tuple[Trigger, WebhookAuth]]:
    """Return each trigger that is posted to, with what a request to it must carry."""
    sources, bearer = settings.sources, webhook_token_auth(settings.server, address)
    triggers: list[Trigger] = [
        Alertmanager(),
        Grafana(sources.grafana),
        PagerDuty(sources.pagerduty),
        Flux(sources.flux),
        ArgoCD(),
    ]
    tokens = {trigger.name: bearer for trigger in triggers}
    for name, webhook in sources.custom.items():
        triggers.append(Custom(name, webhook))
        tokens[name] = custom_token_auth(name, webhook.token_env, bearer)
    for plugin in plugins:
        if plugin.name in tokens:
            log.warning(f"the {plugin.name} plugin is off", reason="another trigger has that name")
        else:
            triggers.append(plugin)
            tokens[plugin.name] = bearer
    may_be_open = address.is_loopback or settings.server.allow_unauthenticated_webhooks
    mounted = [
        (trigger, webhook_auth(trigger.signature, tokens[trigger.name], may_be_open=may_be_open))
        for trigger in triggers
    ]
    for trigger, auth in mounted:
        if auth.why_disabled:
            report = log.warning if was_set_up(trigger) else log.info
            report(f"/webhook/{trigger.name}: {auth.why_disabled}")
    return mounted


def was_set_up(trigger: Trigger) -> bool:
    """Return whether the settings show that someone means to use this webhook."""
    return isinstance(trigger, Custom) or bool(trigger.signature and trigger.signature.secret_env)


def start_watches(pipeline: Pipeline, tasks: Supervisor) -> None:
    """Start the watches that are switched on."""
    settings, clock = pipeline.context.settings, pipeline.context.clock
    for view in _views(settings, pipeline.cluster, clock):
        reporter = Reporter(view, pipeline.intake, clock, settings.kubernetes.cluster_name)
        tasks.start("watch", view.run)
        tasks.start("watch", reporter.run)
        if hasattr(view, "applied"):  # a GitOps view, whose deploys are preflight's history
            tasks.start("preflight", partial(pipeline.preflight.follow, view.applied))


def _views(settings: Settings, cluster: Cluster, clock: Clock) -> list[View]:
    views: list[View] = []
    if settings.sources.gitops.enabled:
        from runlore.triggers.watches.gitops import DEBOUNCE, GitOpsView

        engine, debounce = settings.gitops.engine, settings.triggers.gitops_failures.debounce
        debounce = DEBOUNCE if debounce is None else debounce
        engines = [engine] if engine else list(MANAGERS_BY_ENGINE)
        views += [GitOpsView(cluster, name, debounce, clock) for name in engines]
    if settings.sources.workloads.enabled:
        from runlore.triggers.watches.workloads import WorkloadView

        views.append(WorkloadView(cluster, settings.sources.workloads))
    return views
