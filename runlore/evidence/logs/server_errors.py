"""Describes the 5xx response in a line of an access log, with the reason if Envoy gives one.

The description leaves out the path, the client and the timings, so that all the requests that fail
in one way read the same: `a request failed with status 503: no healthy upstream (UH)`.
"""

import re
from collections.abc import Mapping
from typing import Any

# The common log format, which nginx, Apache, Envoy and most servers extend.
_REQUEST = re.compile(
    r'"[A-Z]{3,7} \S{1,2000}(?: HTTP/[\d.]{1,3})?" (?P<status>[1-5]\d\d)\b'
    r"(?: (?P<flags>[A-Z]{2,5}(?:,[A-Z]{2,5}){0,5})\b)?"
)
_ISTIO_CLUSTER = re.compile(
    r"\b(?:in|out)bound\|(?P<port>\d{1,5})\|[\w.-]{0,63}\|(?P<host>[\w.-]+)"
)
_TLS_ERROR = re.compile(r"TLS[_ ]error:[^\"]{0,200}?([A-Z][A-Z\d]*(?:_[A-Z\d]+)+)\b")
# Envoy's response flags, in the words of its manual where they are searched for.
_ENVOY_FLAGS = {
    "UH": "no healthy upstream",
    "UF": "upstream connection failure",
    "UO": "upstream overflow at a circuit breaker",
    "UT": "upstream request timeout",
    "UC": "upstream connection termination",
    "UR": "upstream remote reset",
    "URX": "upstream retry limit exceeded",
    "NC": "upstream cluster not found",
    "FI": "aborted by fault injection",
    "RLSE": "rate limit service unavailable",
    "UPE": "upstream protocol violation",
    "OM": "rejected by the overload manager",
    "DF": "upstream DNS resolution failure",
}


def access_log_failure(text: str) -> str | None:
    """Describe the server error in an access log's line.

    Returns no text if the request did not fail on the server, and None for any other kind of line.
    """
    request = _REQUEST.search(text)
    if not request:
        return None
    return _describe_failure(request["status"], request["flags"] or "", text[request.end() :])


def envoy_json_failure(fields: Mapping[str, Any]) -> str | None:
    """Do what `access_log_failure` does, for Envoy's access log in JSON."""
    if "response_flags" not in fields:
        return None
    cluster = fields.get("upstream_cluster", "")
    transport = fields.get("upstream_transport_failure_reason", "")
    status = str(fields.get("response_code", ""))
    return _describe_failure(status, str(fields["response_flags"]), f"{cluster} {transport}")


def _describe_failure(status: str, flags: str, rest: str) -> str:
    if not status.startswith("5"):
        return ""
    reasons = ", ".join(
        f"{_ENVOY_FLAGS[flag]} ({flag})" for flag in flags.split(",") if flag in _ENVOY_FLAGS
    )
    if not reasons:
        return f"a request failed with status {status}"
    cluster = _ISTIO_CLUSTER.search(rest)
    target = f" to {cluster['host']}:{cluster['port']}" if cluster else ""
    tls = _TLS_ERROR.search(rest)
    if tls:
        reasons += f", TLS {tls[1]}"
    return f"a request{target} failed with status {status}: {reasons}"
