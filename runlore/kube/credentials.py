"""Keeps a kubeconfig's token fresh, since kubernetes-asyncio loads it only once.

The token of an exec plugin, as on EKS, GKE and AKS, lasts from minutes to an hour.
"""

import asyncio
from datetime import datetime
from http import HTTPStatus
from typing import Any

from kubernetes_asyncio import client, config
from kubernetes_asyncio.config.kube_config import KubeConfigLoader

from runlore.util.time import Clock

# A plugin that waits for a person to log in would otherwise be waited for without end.
_PLUGIN_SECONDS = 60
_EXPIRY = "exec_plugin_expiry"


class RenewingClient(client.ApiClient):
    """An API client that gets a new token when its own has expired, or is refused."""

    def __init__(
        self, configuration: client.Configuration, loader: KubeConfigLoader, clock: Clock
    ) -> None:
        super().__init__(configuration)
        # It holds the kubeconfig as it was, so a switch of context cannot bring another's token.
        self._loader = loader
        self._clock = clock
        self._expiry: datetime | None = getattr(loader, _EXPIRY, None)
        self._renewals = 0
        self._renewing: asyncio.Task[None] | None = None

    async def call_api(self, *args: Any, **options: Any) -> Any:
        """Send a request. After a 401 nothing was done, so it is safe to send once more."""
        if self._renewing or (self._expiry and self._expiry <= self._clock()):
            await self._renew()
        renewals = self._renewals
        response = await super().call_api(*args, **options)
        if response.status != HTTPStatus.UNAUTHORIZED:
            return response
        response.release()
        if renewals == self._renewals:
            await self._renew()
        return await super().call_api(*args, **options)

    async def close(self) -> None:
        """Close the connections, and stop waiting for a plugin."""
        if self._renewing:
            self._renewing.cancel()
        await super().close()

    async def _renew(self) -> None:
        """Wait for a new token. Requests share one run of the plugin, which outlives them."""
        self._renewing = self._renewing or asyncio.create_task(self._load())
        await asyncio.shield(self._renewing)

    async def _load(self) -> None:
        # While it knows of an expiry that is still to come, the loader does not run the plugin.
        vars(self._loader).pop(_EXPIRY, None)
        try:
            async with asyncio.timeout(_PLUGIN_SECONDS):
                await self._loader.load_and_set(self.configuration)
            self._expiry = getattr(self._loader, _EXPIRY, None)
            self._renewals += 1
        except (config.ConfigException, OSError, TypeError, ValueError) as error:
            reason = str(error) or type(error).__name__
            raise config.ConfigException(f"its token could not be renewed: {reason}") from error
        finally:
            self._renewing = None
