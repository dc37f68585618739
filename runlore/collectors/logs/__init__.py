"""Evidence from a log store, which remembers pods that the kubelet has forgotten.

`collector` records what `history` finds out. `store` sends each `search` in the language of `loki`,
`victorialogs` or `opensearch`.
"""

import base64

from runlore.collectors.base import Collector
from runlore.collectors.logs.collector import LogsCollector
from runlore.collectors.logs.store import Store
from runlore.config.fields import read_secret
from runlore.config.integrations import Logs
from runlore.config.settings import Settings
from runlore.kube.cluster import Cluster
from runlore.runtime.http import HttpClient


def create(settings: Settings, cluster: Cluster) -> list[Collector]:
    """Return the logs collector, or none if `logs` is not configured."""
    section = settings.logs
    if section is None or section == Logs():
        return []
    store = Store(HttpClient("logs", _with_credentials(section)), section)
    return [LogsCollector(store, section.timeout, settings.investigation.pod_log_namespaces)]


def _with_credentials(section: Logs) -> Logs:
    """Return the settings with the API key or the password among their headers."""
    if section.api_key_env:
        authorization = f"ApiKey {read_secret(section.api_key_env, 'logs.api_key_env')}"
    elif section.password_env:
        pair = f"{section.username}:{read_secret(section.password_env, 'logs.password_env')}"
        authorization = f"Basic {base64.b64encode(pair.encode()).decode()}"
    else:
        return section
    return section.model_copy(
        update={"headers": section.headers | {"Authorization": authorization}}
    )
