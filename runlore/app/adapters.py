"""Opens the notifiers, chats and sources of evidence that the settings ask for.

One that cannot be set up is logged, and stops nothing else. A notifier's messages then wait for a
start at which it can, and a source is a data gap in every verdict.
"""

import asyncio
import importlib
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from importlib.metadata import entry_points
from typing import Any

import structlog
from pydantic import ValidationError

from runlore.collectors.base import Collector, Unusable
from runlore.collectors.gitops.collector import GitOpsCollector
from runlore.collectors.gitops.repositories import Repository
from runlore.collectors.graph.telemetry import TelemetrySource
from runlore.collectors.kubernetes.collector import KubernetesCollector
from runlore.collectors.plugin import PluginCollector
from runlore.collectors.runner import Collectors
from runlore.config.load import state_dir
from runlore.config.settings import Settings
from runlore.incidents.alertmanager import AlertmanagerApi
from runlore.kube.cluster import Cluster
from runlore.notify.chat import Chat
from runlore.notify.notifier import Notifier
from runlore.notify.plugin import PluginNotifier
from runlore.notify.routes import routed_channels
from runlore.notify.unusable import UnusableChat, UnusableNotifier
from runlore.runtime.metrics import Metrics
from runlore.util.errors import InputError

log = structlog.get_logger()

# By its section under `notify`: a package with `create(section, routed channels) -> Chat`.
_CHATS = {"slack": "runlore.notify.slack", "matrix": "runlore.notify.matrix"}

# By the section that turns it on: a package with `create(settings, cluster) -> list[Collector]`,
# and the extra that it needs.
_BUILT_IN = {
    "metrics": ("runlore.collectors.prometheus", ""),
    "logs": ("runlore.collectors.logs", ""),
    "traces": ("runlore.collectors.traces", ""),
    "network": ("runlore.collectors.hubble", "hubble"),
    "cloud": ("runlore.collectors.aws", "aws"),
    "mcp": ("runlore.collectors.mcp", "mcp"),
}


def load_plugin(group: str, name: str, options: Mapping[str, Any] | None) -> Any:
    """Set up another package's adapter. `group` is `collectors`, `triggers` or `notifiers`."""
    key, installed = f"plugins.{group}.{name}", entry_points(group=f"runlore.{group}")
    if name not in installed.names:
        others = ", ".join(sorted(installed.names)) or "none"
        raise InputError(f"{key}: no installed package provides it; those installed are: {others}")
    try:
        adapter = installed[name].load()
        return adapter(adapter.Settings.model_validate(options or {}))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join((key, *map(str, first['loc'])))}: {first['msg']}") from None
    except Exception as error:  # another package's fault must not keep ours from answering
        raise InputError(f"{key}: cannot be loaded: {type(error).__name__}: {error}") from error


async def open_notifiers(
    settings: Settings, stack: AsyncExitStack
) -> tuple[list[Notifier], list[Chat]]:
    """Return the notifiers that programs read, and the chats. In shadow mode there are none."""
    notifiers: list[Notifier] = []
    chats: list[Chat] = []
    if settings.notify.shadow:
        return notifiers, chats
    for name in wanted_notifiers(settings):
        try:
            opened = await open_notifier(name, settings, stack)
        except InputError as error:
            log.warning(f"notify.{name} is off", reason=str(error))
            is_chat = name in _CHATS and name not in settings.plugins.notifiers
            stand_in = UnusableChat if is_chat else UnusableNotifier
            opened = stand_in(name, str(error))
        if isinstance(opened, Notifier):
            notifiers.append(opened)
        else:
            chats.append(opened)
    return notifiers, chats


def wanted_notifiers(settings: Settings) -> list[str]:
    """Return the names of the chats and notifiers that are configured."""
    names = []
    for name in _CHATS:
        section = getattr(settings.notify, name)
        if section and section.model_fields_set:
            names.append(name)
    if settings.notify.webhook.url_env:
        names.append("webhook")
    return list(dict.fromkeys((*names, *settings.plugins.notifiers)))


async def open_notifier(name: str, settings: Settings, stack: AsyncExitStack) -> Notifier | Chat:
    """Set up one chat or notifier, or raise InputError."""
    plugins = settings.plugins
    opened: Notifier | Chat
    if name in plugins.notifiers:
        adapter = await asyncio.to_thread(load_plugin, "notifiers", name, plugins.notifiers[name])
        opened = PluginNotifier(name, adapter, plugins.timeout)
    elif name in _CHATS:
        package = await asyncio.to_thread(importlib.import_module, _CHATS[name])
        opened = package.create(getattr(settings.notify, name), routed_channels(settings, name))
    else:
        from runlore.notify.webhook import Webhook

        opened = Webhook(settings.notify.webhook)
    stack.push_async_callback(opened.close)
    return opened


async def open_sources(
    settings: Settings,
    cluster: Cluster,
    stack: AsyncExitStack,
    metrics: Metrics | None = None,
    *,
    only_cluster: bool = False,
) -> Collectors:
    """Set up the collectors."""
    # In a thread, since some take a second to import.
    others = [] if only_cluster else await asyncio.to_thread(_configured, settings, cluster)
    for source in others:
        stack.push_async_callback(source.close)
    investigation = settings.investigation
    telemetry = [source for source in others if isinstance(source, TelemetrySource)]
    namespaces = investigation.pod_log_namespaces
    kubernetes = KubernetesCollector(cluster, settings.kubernetes, namespaces, telemetry)
    stack.push_async_callback(kubernetes.close)
    return Collectors(kubernetes, others, investigation.tool_timeout, metrics or Metrics())


def open_repositories(settings: Settings, stack: AsyncExitStack) -> list[Repository]:
    """Open copies of the GitOps repositories for preflight, so that no incident waits for it."""
    folder = state_dir(settings) / "repositories" / "preflight"
    repositories = [Repository(listed, folder) for listed in settings.gitops.repos]
    for repository in repositories:
        stack.push_async_callback(repository.close)
    return repositories


def open_alertmanager(settings: Settings, stack: AsyncExitStack) -> AlertmanagerApi | None:
    """Return a client for Alertmanager's API, if one is configured."""
    if settings.alertmanager is None:
        return None
    try:
        api = AlertmanagerApi(settings.alertmanager)
    except InputError as error:
        log.warning("alertmanager is off", reason=str(error))
        return None
    stack.push_async_callback(api.close)
    return api


def _configured(settings: Settings, cluster: Cluster) -> list[Collector]:
    makers: dict[str, Callable[[], list[Collector]]] = {
        section: partial(_built_in, section, settings, cluster)
        for section in _BUILT_IN
        if getattr(settings, section) is not None
    }
    if settings.kubernetes.snapshot:  # it may hold these
        makers |= {s: partial(_built_in, s, settings, cluster) for s in ("metrics", "traces")}
    makers |= {name: partial(_plugin, name, settings) for name in settings.plugins.collectors}
    repositories = state_dir(settings) / "repositories"
    sources: list[Collector] = [GitOpsCollector(cluster, settings.gitops, repositories)]
    for name, make in makers.items():
        try:
            sources += make()
        except InputError as error:
            log.warning(f"{name} is off", reason=str(error))
            sources.append(Unusable(name, str(error)))
    return sources


def _built_in(section: str, settings: Settings, cluster: Cluster) -> list[Collector]:
    package, extra = _BUILT_IN[section]
    try:
        return list(importlib.import_module(package).create(settings, cluster))
    except ModuleNotFoundError as error:
        remedy = f"install RunLore with its `{extra}` extra"
        raise InputError(f"{error.name} is not installed; {remedy}") from error


def _plugin(name: str, settings: Settings) -> list[Collector]:
    adapter = load_plugin("collectors", name, settings.plugins.collectors[name])
    return [PluginCollector(name, adapter, settings.plugins.timeout)]
