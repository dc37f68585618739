"""A webhook of `sources.custom`, whose JSON the settings map to alerts.

Each alert is put in Alertmanager's form, so that it is redacted and limited as those are.
"""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import structlog

from runlore.alerts.model import CUSTOM, fingerprint_of
from runlore.config.settings import Limits
from runlore.config.webhooks import CustomWebhook
from runlore.triggers.alertmanager import read_group
from runlore.triggers.base import (
    MAX_ANNOTATION_CHARS,
    Headers,
    Payload,
    RequestSignature,
    RequiredAuth,
    is_hmac,
    read_json,
)
from runlore.util.errors import InputError, TooLargeError
from runlore.util.expressions import Document
from runlore.util.parsing import as_text, dig_map
from runlore.util.time import parse_time

log = structlog.get_logger()

# Seconds since 1970 have ten digits, and each finer unit three more.
_EPOCH = re.compile(r"([0-9]{10})(?:\.?([0-9]{1,9}))?")


class Custom:
    """The `Trigger` for one named webhook."""

    def __init__(self, name: str, settings: CustomWebhook) -> None:
        self.name = name
        self._settings = settings
        self.signature: RequestSignature | None = None
        if settings.signature_header:
            self.signature = RequestSignature(
                settings.signature_header,
                f"sources.custom.{name}.secret_env",
                settings.secret_env,
                RequiredAuth.BOTH if settings.token_env else RequiredAuth.SIGNATURE,
                self._is_signed,
            )

    def parse(self, body: bytes, headers: Headers, limits: Limits) -> Payload:
        data = read_json(body, limits)
        reader = _Reader(self.name, self._settings, Document(data))
        code = as_text(reader.value("confirmation", data))
        if code:
            text = f"the sender asks you to confirm its subscription to /webhook/{self.name}"
            log.warning(text, code=code[:MAX_ANNOTATION_CHARS])
            return Payload()
        items = reader.items(data)
        if len(items) > limits.alerts_per_payload:
            raise TooLargeError(
                f"holds {len(items)} alerts, over limits.alerts_per_payload "
                f"({limits.alerts_per_payload})"
            )
        alerts = []
        for number, item in enumerate(items):
            try:
                alerts.append(reader.alert(item))
            except InputError as error:
                reader.problems.append(f"alerts[{number}]: {error}")
        if reader.problems and not any(alerts):
            raise InputError(reader.problems[-1])
        group = {"receiver": f"/webhook/{self.name}", "alerts": [*filter(None, alerts)]}
        return replace(read_group(group, limits, CUSTOM), skipped=reader.problems)

    def _is_signed(self, secret: str, body: bytes, headers: Headers) -> bool:
        given = headers.get(self._settings.signature_header or "", "")
        return is_hmac(given.removeprefix("sha256="), secret, body)


class _Reader:
    """Evaluates a webhook's expressions on one payload."""

    def __init__(self, webhook: str, settings: CustomWebhook, document: Document) -> None:
        self._webhook = webhook
        self._settings = settings
        self._document = document
        self.problems: list[str] = []

    def items(self, data: Any) -> list[Any]:
        """Return the part of the payload that each alert is read from."""
        found = self.value("alerts", data)
        if not isinstance(found, dict | list):
            raise self._error("alerts", "gives neither an object nor a list")
        return found if isinstance(found, list) else [found]

    def alert(self, item: Any) -> dict[str, Any] | None:
        """Return an item in Alertmanager's form, or None if it neither fires nor has resolved."""
        is_resolved = self._holds("resolved", item)
        if not is_resolved and self._settings.firing and not self._holds("firing", item):
            return None
        name = as_text(self.value("name", item)).strip()
        if not name:
            raise self._error("name", "gives no text")
        labels = self._labels(item) | {"alertname": name}
        identity = {"id": as_text(self._optional("id", item))}
        if not identity["id"]:
            identity = {key: value for key, value in labels.items() if key != "severity"}
        at = _instant(self._optional("time", item))
        return {
            "status": "resolved" if is_resolved else "firing",
            "fingerprint": fingerprint_of(identity | {"__webhook": self._webhook}),
            "labels": labels,
            "annotations": {"description": self._optional("description", item)},
            "endsAt" if is_resolved else "startsAt": at,
            "generatorURL": self._optional("url", item),
        }

    def value(self, key: str, item: Any) -> Any:
        """Return the value of the setting `key`, or None if it is not set."""
        _, dot, label = key.partition(".")
        expression = self._settings.labels[label] if dot else getattr(self._settings, key)
        try:
            return self._document.evaluate(expression, item) if expression else None
        except InputError as error:
            raise self._error(key, f"fails: {error}") from None

    def _optional(self, key: str, item: Any) -> Any:
        """Return a value that the alert can do without, so that an odd one does not lose it."""
        try:
            return self.value(key, item)
        except InputError as error:
            self.problems.append(str(error))
            return None

    def _holds(self, key: str, item: Any) -> bool:
        found = self.value(key, item)
        # Or `resolved: status` would take the text "firing" for true, and drop every alert.
        if found is not None and not isinstance(found, bool):
            raise self._error(key, "gives neither true nor false; write it like status == 'ok'")
        return bool(found)

    def _labels(self, item: Any) -> dict[str, str]:
        keys = [f"labels.{label}" for label in self._settings.labels]
        pairs = [*dig_map(self._optional("labels_from", item)).items()]
        for key in (*keys, "severity", "namespace", "workload"):
            pairs.append((key.removeprefix("labels."), self._optional(key, item)))
        texts = ((label, as_text(value).strip()) for label, value in pairs)
        return {label: text for label, text in texts if text}

    def _error(self, key: str, problem: str) -> InputError:
        return InputError(f"sources.custom.{self._webhook}.{key} {problem}")


def _instant(value: Any) -> datetime | None:
    """Read a written time, or a count of seconds or any finer unit since 1970."""
    epoch = _EPOCH.fullmatch(as_text(value))
    if epoch:
        return datetime.fromtimestamp(float(f"{epoch[1]}.{epoch[2] or 0}"), UTC)
    return parse_time(value)
