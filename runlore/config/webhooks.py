"""Settings of `sources.custom`: webhooks whose JSON is mapped to alerts with JMESPath."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from runlore.config.fields import EnvName, Section
from runlore.util import expressions

Expression = Annotated[str, AfterValidator(expressions.checked)]

_BUILT_IN = ("alertmanager", "grafana", "pagerduty", "flux", "argocd")


class CustomWebhook(Section):
    """One tool's webhook."""

    alerts: Expression = "@"
    """The alert in the payload, or the list of them. The other expressions are read on each."""
    name: Expression
    """The alert's name, which should be the same each time that it fires."""
    id: Expression | None = None
    """What an alert and its resolve have in common. The default is its name and its labels,
    apart from the severity."""
    resolved: Expression | None = None
    """Whether it has recovered, such as `status == 'ok'`."""
    firing: Expression | None = None
    """Whether one that has not recovered is firing. If not, it is dropped. The default is true."""
    severity: Expression | None = None
    """Its severity. The default is a warning."""
    namespace: Expression | None = None
    """The namespace that it is about."""
    workload: Expression | None = None
    """The name of the workload that it is about."""
    labels: dict[str, Expression] = {}
    """More labels, such as `pod` or `cluster`, each with its expression."""
    labels_from: Expression | None = None
    """An object whose keys all become labels. The keys above replace those of the same name."""
    description: Expression | None = None
    """What is wrong, in words."""
    url: Expression | None = None
    """A link to the alert."""
    time: Expression | None = None
    """When it fired or recovered: a date and time, or a Unix time in seconds or a finer unit. The
    default is when it arrives."""
    confirmation: Expression | None = None
    """The code in a request to confirm a subscription, read on the whole payload. It is logged."""
    token_env: EnvName | None = None
    """The variable that holds this webhook's own token, which replaces the shared one."""
    secret_env: EnvName | None = None
    """The variable that holds the secret with which the sender signs its requests."""
    signature_header: str | None = None
    """The header that has the body's HMAC-SHA256 in hexadecimal, with or without `sha256=`."""

    @model_validator(mode="after")
    def _has_a_whole_signature(self) -> Self:
        if bool(self.secret_env) != bool(self.signature_header):
            raise ValueError("set both secret_env and signature_header, or neither")
        return self


def _with_usable_names(webhooks: dict[str, CustomWebhook]) -> dict[str, CustomWebhook]:
    for name in webhooks:
        if name.lower() in _BUILT_IN:
            raise ValueError(f"/webhook/{name.lower()} is built in; give yours another name")
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", name):
            raise ValueError(
                f"{name[:80]!r} cannot be in a route; use up to 63 letters, digits, - and _"
            )
    return webhooks


CustomWebhooks = Annotated[dict[str, CustomWebhook], AfterValidator(_with_usable_names)]
