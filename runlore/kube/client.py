"""The Kubernetes API, through kubernetes-asyncio's credentials and transport, as raw JSON.

The library's typed models reject ordinary events, and raw JSON lets snapshots share all the code.
Only GET requests are made here.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime, timedelta

import aiohttp
import yaml
from kubernetes_asyncio import client, config

from runlore.config.settings import MIB, Kubernetes
from runlore.kube.cluster import LOG_LINES, MAX_ITEMS, Listing, Object, WatchEvent
from runlore.kube.credentials import RenewingClient
from runlore.kube.kinds import BUILT_IN, ApiResource, is_custom_group
from runlore.kube.parsing import parse_object, parse_page
from runlore.kube.watch import Watch
from runlore.runtime.http import proxy_for
from runlore.util.errors import InputError, UnavailableError
from runlore.util.parsing import dig, dig_list, dig_text
from runlore.util.time import Clock, format_duration

_PAGE_SIZE = 500  # kubectl's default
_MAX_RESPONSE_BYTES = 64 * MIB
_REASON_CHARS = 200
# CRDs come and go rarely, and so do permissions.
_DISCOVERY_LIFETIME = timedelta(minutes=10)
# Names come from alert labels and from a model, and go into a URL's path.
_SAFE_NAME = re.compile(r"[A-Za-z0-9][\w.:-]{0,252}")
# The name of an object that does not exist.
_ABSENT_NAME = "runlore-permission-check"


class LiveCluster:
    """The `Cluster` for a real API server. That protocol describes most of the methods."""

    def __init__(self, api: client.ApiClient, timeout: timedelta, clock: Clock) -> None:
        self.api = api
        self._timeout = timeout
        self._clock = clock
        self._custom: dict[str, ApiResource] = {}
        self._forbidden_kinds: set[str] = set()
        self._discovered_at: datetime | None = None
        self._discovering = asyncio.Lock()

    @classmethod
    async def connect(
        cls, settings: Kubernetes, clock: Clock, kubeconfig: str | None
    ) -> "LiveCluster":
        """Load a kubeconfig's credentials, or with None those of the pod's service account."""
        configuration = client.Configuration()
        # Or aiohttp would look for a proxy and a .netrc at every request, each in a thread.
        configuration.trust_env = False
        loader = None
        try:
            if kubeconfig is None:
                config.load_incluster_config(client_configuration=configuration)
            else:
                loader = await config.load_kube_config(
                    config_file=kubeconfig,
                    context=settings.context,
                    client_configuration=configuration,
                    persist_config=False,
                )
            configuration.proxy = configuration.proxy or proxy_for(configuration.host or "")
            # The library rereads a service account's token by itself.
            api = (
                RenewingClient(configuration, loader, clock)
                if loader
                else client.ApiClient(configuration)
            )
            return cls(api, settings.timeout, clock)
        except (config.ConfigException, OSError, yaml.YAMLError, TypeError, ValueError) as error:
            raise InputError(f"the Kubernetes credentials cannot be loaded: {error}") from error

    async def now(self) -> datetime:
        return self._clock()

    async def list(
        self,
        kind: str,
        namespace: str = "",
        *,
        labels: Mapping[str, str] | None = None,
        fields: Mapping[str, str] | None = None,
        unless: Sequence[tuple[str, str]] = (),
    ) -> Listing:
        api = await self._api_for(kind)
        query = {"limit": str(_PAGE_SIZE)}
        if labels:
            query["labelSelector"] = ",".join(f"{key}={value}" for key, value in labels.items())
        terms = [f"{field}={value}" for field, value in (fields or {}).items()]
        terms += [f"{field}!={value}" for field, value in unless]
        if terms:
            query["fieldSelector"] = ",".join(terms)
        items: list[Object] = []
        while len(items) < MAX_ITEMS:
            status, body = await self._request(api.path(_safe_name(namespace)), query)
            if status == 403 and kind in self._custom:
                self._forbidden_kinds.add(kind)
            # In a thread, parsing would hold the interpreter lock just the same.
            page, query["continue"] = parse_page(_checked(status, body), kind)
            items += (_with_kind(item, kind, api) for item in page)
            if not query["continue"]:
                return Listing(items)
        return Listing(items, cut=True)

    async def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        api = await self._api_for(kind)
        status, body = await self._request(
            f"{api.path(_safe_name(namespace))}/{_safe_name(name)}", {}
        )
        if status == 404:
            return None
        return _with_kind(parse_object(_checked(status, body), kind), kind, api)

    async def logs(self, namespace: str, pod: str, container: str, *, previous: bool) -> str:
        # `limitBytes` would drop the newest lines, which are the ones that matter.
        query = {
            "container": container,
            "tailLines": str(LOG_LINES),
            "timestamps": "true",
            "previous": str(previous).lower(),
        }
        path = f"{BUILT_IN['Pod'].path(_safe_name(namespace))}/{_safe_name(pod)}/log"
        text = _checked(*await self._request(path, query)).decode(errors="replace")
        if text.startswith("unable to retrieve container logs"):  # the kubelet sends this as a 200
            raise UnavailableError(text[:_REASON_CHARS].strip())
        return text

    async def custom_kinds(self, *, namespaced: bool = True) -> tuple[str, ...]:
        await self._discover()
        readable = (kind for kind in self._custom if kind not in self._forbidden_kinds)
        return tuple(kind for kind in readable if self._custom[kind].namespaced == namespaced)

    async def watch(
        self, kind: str, namespace: str = ""
    ) -> AsyncIterator[tuple[WatchEvent, Object]]:
        async def page(path: str, query: Mapping[str, str]) -> Object | None:
            status, body = await self._request(path, query)
            return None if status == 404 else parse_object(_checked(status, body))

        async for seen, item in Watch(self.api, page, kind, _safe_name(namespace)).run():
            if item and kind not in BUILT_IN and kind not in self._custom:
                self._discovered_at = None  # its CRD is new, and the collector is about to need it
            yield seen, item

    async def missing_permission(self, verb: str, kind: str, namespace: str) -> str:
        """Return the permission that is missing, as RBAC names it, or "". `verb` may be `logs`.

        It asks for an object that does not exist, which is authorised before it is looked for.
        """
        api = await self._api_for(kind)
        namespace = _safe_name(namespace)
        query = {}
        if verb in ("get", "logs"):
            path = f"{api.path(namespace or 'default')}/{_ABSENT_NAME}"
            if verb == "logs":
                path += "/log"
        else:
            path = api.path(namespace)
            query = {"fieldSelector": f"metadata.name={_ABSENT_NAME}", "resourceVersion": "0"}
            if verb == "watch":
                query |= {"watch": "true", "timeoutSeconds": "1"}
        status, body = await self._request(path, query)
        if status in (200, 404):
            return ""
        if status != 403:
            raise _error_for(status, body)
        if verb == "logs":
            return "get pods/log"
        group = api.version.rpartition("/")[0]
        return f"{verb} {api.plural}.{group}" if group else f"{verb} {api.plural}"

    def problems(self) -> tuple[str, ...]:
        return ()

    async def close(self) -> None:
        await self.api.close()

    async def _api_for(self, kind: str) -> ApiResource:
        if kind in BUILT_IN:
            return BUILT_IN[kind]
        await self._discover()
        for known, api in self._custom.items():
            if kind in (known, known.partition(".")[0]):
                return api
        raise UnavailableError(f"{kind} is not a kind that RunLore can read in this cluster")

    async def _discover(self) -> None:
        """Find the cluster's custom kinds, unless that was done recently."""
        async with self._discovering:
            if self._discovered_at and self._clock() - self._discovered_at < _DISCOVERY_LIFETIME:
                return
            groups = dig_list(await self._document("/apis"), "groups")
            # A kind may be missing from its group's preferred version.
            versions = [
                dig_text(version, "groupVersion")
                for group in groups
                if is_custom_group(dig_text(group, "name"))
                for version in (dig(group, "preferredVersion"), *dig_list(group, "versions"))
            ]
            found = await asyncio.gather(*map(self._kinds_of, dict.fromkeys(versions)))
            self._custom = {}
            for kinds in found:
                for kind, api in kinds.items():
                    self._custom.setdefault(kind, api)
            self._forbidden_kinds.clear()
            self._discovered_at = self._clock()

    async def _kinds_of(self, version: str) -> dict[str, ApiResource]:
        """Return the kinds that report a status in one version of an API group."""
        try:
            listed = await self._document(f"/apis/{version}")
        except UnavailableError:
            return {}  # an aggregated API that is down must not hide the others
        resources = {dig_text(item, "name"): item for item in dig_list(listed, "resources")}
        group = version.partition("/")[0]
        kinds = {}
        for name, item in resources.items():
            is_subresource = "/" in name
            # Argo CD's Application has a status, and no subresource for it.
            has_status = f"{name}/status" in resources or item.get("kind") == "Application"
            if has_status and not is_subresource:
                kinds[f"{item['kind']}.{group}"] = ApiResource(version, name, item["namespaced"])
        return kinds

    async def _document(self, path: str) -> Object:
        return parse_object(_checked(*await self._request(path, {})))

    async def _request(self, path: str, query: Mapping[str, str]) -> tuple[int, bytes]:
        try:
            async with asyncio.timeout(self._timeout.total_seconds()):
                response = await self.api.call_api(
                    path,
                    "GET",
                    query_params=list(query.items()),
                    header_params={"Accept": "application/json, */*"},
                    auth_settings=["BearerToken"],
                    _preload_content=False,
                )
                async with response:
                    body = bytearray()
                    async for chunk in response.content.iter_any():
                        body += chunk
                        if len(body) > _MAX_RESPONSE_BYTES:
                            raise UnavailableError("the answer is larger than 64 MiB")
                    return response.status, bytes(body)
        except TimeoutError as error:
            wait = format_duration(self._timeout)
            raise UnavailableError(f"the Kubernetes API timed out after {wait}") from error
        except (aiohttp.ClientError, OSError, config.ConfigException) as error:
            raise UnavailableError(f"the Kubernetes API cannot be reached ({error})") from error


def _safe_name(name: str) -> str:
    if name and not _SAFE_NAME.fullmatch(name):
        raise UnavailableError(f"{name[:80]!r} is not a valid Kubernetes name")
    return name


def _checked(status: int, body: bytes) -> bytes:
    """Return the body of a good answer, and raise UnavailableError for any other."""
    if status != 200:
        raise _error_for(status, body)
    return body


def _error_for(status: int, body: bytes) -> UnavailableError:
    try:
        message = dig_text(parse_object(body), "message")
    except UnavailableError:
        message = ""
    if status == 403:
        # The server's own text repeats for every kind; with one wording, the gaps merge.
        return UnavailableError("403 Forbidden; grant RunLore's account read access")
    return UnavailableError(
        f"HTTP {status}: {message or body[:_REASON_CHARS].decode(errors='replace')}"
    )


def _with_kind(item: Object, kind: str, api: ApiResource) -> Object:
    """Return the object with the kind and version that a list leaves out of its items."""
    item["kind"], item["apiVersion"] = kind.partition(".")[0], api.version
    return item
