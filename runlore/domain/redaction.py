"""Redaction removes credentials from text where it enters, so nothing downstream holds one.

It must leave the diagnosis readable: `secret "db" not found` and `password authentication
failed` name no secret value, and stay as they are. Every pattern is bounded, so the time taken
is linear in the text.
"""

import json
import re
import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from runlore.domain.text import CUT, clip, printable

REDACTED = "[redacted]"

# How far past a limit `redact` reads, so that the final cut never splits an unseen secret.
_MARGIN = 4096

_STRING = re.compile(r'(?<!\\)"(?:[^"\\\n]|\\.)*+"')
# A request's body, in an error, in a JSON log line.
_MAX_NESTING = 2

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----BEGIN).){0,16000}?-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"|(?:(?:\s|\\n|\d{4}-\d\d-\d\dT\S{9,24} ){1,8}[A-Za-z0-9+/=]{16,200}){0,200})",
    re.DOTALL,
)

# Credentials that announce themselves.
_TOKENS = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    + "|".join(
        (
            r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # AWS access key
            r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",
            r"gl(?:pat|rt|dt|cbt|ptt)-[\w.-]{16,}",  # GitLab
            r"xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}",  # Slack
            r"sk-(?=[\w-]{0,40}[A-Z0-9])[\w-]{20,}",  # OpenAI, Anthropic
            r"[sr]k_(?:live|test)_\w{10,}|whsec_\w{16,}",  # Stripe
            r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",  # Google
            r"eyJ[\w-]{6,2000}\.[\w-]{6,8000}\.[\w-]*",  # JWT
            r"SG\.[\w-]{16,100}\.[\w-]{16,}",  # SendGrid
            r"(?:npm|hf|gsk|shpat|dop_v1|glsa|glc)_[A-Za-z0-9_=]{24,}",
            r"pypi-[\w-]{30,}|dckr_pat_[\w-]{16,}",
            r"hv[sbr]\.[\w-]{20,}",  # Vault
            r"syt_\w{20,}",  # Matrix
            r"ATATT3[\w=-]{30,}",  # Atlassian
            r"AGE-SECRET-KEY-1[A-Z0-9]{20,}",
            r"LS0tLS1CRUdJTi[A-Za-z0-9+/=]{20,}",  # a PEM block in base64, as in a kubeconfig
            r"\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}",  # bcrypt
            r"\d{8,10}:AA[\w-]{30,}",  # Telegram
        )
    )
    + ")"
)

_SECRET_NAME = (
    r"pass(?:word|wd|phrase)|pwd|(?<![a-z])pass|secret|token|credentials?|(?<![a-z])(?:auth|sig)"
    r"|signature|(?:api|access|secret|private|account|signing|encryption|master|licen[cs]e|routing"
    r"|integration|app|subscription|session)[_.-]?key(?:[_-]?(?:data|base))?|dockerconfigjson"
    r"|client-key-data"
)
# `DB_PASSWORD_PROD` holds a secret, and `DB_PASSWORD_FILE` only says something about one.
_ABOUT_A_SECRET = "FILE|PATH|DIR|NAME|REF|URL|URI|ENDPOINT|TTL|EXPIR|LENGTH|MIN|MAX|TYPE|ENV|ID|ARN"
_NAMES_A_SECRET = re.compile(
    rf"(?i)(?:{_SECRET_NAME}|authorization|cookie|dsn"
    rf"|(?:password|passwd|api_?key)(?:_(?!{_ABOUT_A_SECRET})[a-z\d]{{1,20}}){{1,3}})$"
)
# More than that pattern or `_A_REFERENCE` can match.
_NAME_ENDING = 100
_NAMES_A_PASSWORD = re.compile(r"(?i)pass(?:word|wd|phrase)$")
# Charts and pods refer to a Secret object, or to a key in one, under these names.
_REFERS_TO_A_SECRET = r"(?i:existing[\w-]{0,30}secret(?:[\w-]{0,20}key)?|pull[_-]?secret)"
_A_REFERENCE = re.compile(rf"{_REFERS_TO_A_SECRET}$")
_BEFORE_A_REFERENCE = re.compile(rf"{_REFERS_TO_A_SECRET}\W{{1,24}}$")
_OBJECT_NAME = re.compile(r"\W{0,2}[a-z0-9][a-z0-9.-]{0,252}\W{0,2}")
_SECRET_FLAG = "password|token|api-?key|secret-?key|client-secret"
# A quotation mark, if there is one, which may itself be inside a string.
_MARK = r"(?:\\?[\"'])?"
_QUOTED = r"\\\"(?:(?!\\\").){1,4000}\\\"|\"(?:[^\"\\\n]|\\.){1,4000}\"|'[^'\n]{1,4000}'"

# In each, the group `value` is the secret and the rest is the context that gives it away.
_IN_CONTEXT = tuple(
    re.compile(pattern)
    for pattern in (
        r":\\?/\\?/[^\s:/\"']{0,128}:(?!\d{1,5}(?:[/?,\\]|$))(?P<value>[^\s\"]{1,256})@(?=[\w\[])",
        r"(?<![^\s\"'=(])[A-Za-z][\w.-]{0,64}:(?!//)(?P<value>[^\s\"/@]{3,128})"
        r"@(?!sha\d)[A-Za-z\d][\w.-]{0,200}:\d{2,5}\b",
        r"(?:oracle:\w{1,8}:|sqlplus (?:-\w+ ){0,3})\w{1,64}/(?P<value>[^\s\"@]{1,128})@",
        r"https?://(?P<value>[\w.~+-]{16,256})@",
        r"\b[\w.-]{1,64}:(?P<value>[^\s\"]{1,128})@(?:tcp|unix)\(",
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
        r"|\.webhook\.office\.com)/(?P<value>[\w/@-]{8,})",
        r"(?i)\b(?:authorization|x-auth-[\w-]{1,20})\\?[\"']?\s?[:=]\s?\[?\\?[\"']?"
        r"(?:(?:bearer|basic|token|digest|apikey|negotiate) )?"
        r"(?!(?:bearer|basic|token|digest|apikey|negotiate) )(?P<value>[^\s\"'\\\],]{4,})",
        r"(?i)\b(?:bearer|basic) (?P<value>(?=[\w.~+/-]{0,64}[\d=])[\w.~+/=-]{8,})",
        r"(?i)\bcookie[\"']?: ?[\"']?(?P<value>[\w.-]{1,64}=[^\n\"']{1,4000})",
        rf"(?i)(?<![^\s\"'])--?[\w-]{{0,30}}(?:{_SECRET_FLAG}) (?!-)"
        rf"(?P<value>{_QUOTED}|[^\s\"]+)",
        rf"(?i)[\"']--[\w-]{{0,30}}(?:{_SECRET_FLAG})\\?[\"'], ?(?!\\?.-)(?P<value>{_QUOTED})",
        rf"\b(?:sshpass|(?:docker|podman|registry) login[^\n]{{0,200}}?) -p ?"
        rf"(?P<value>{_QUOTED}|\S+)",
        r"\blogin \S{1,64} password (?P<value>\S+)",
        r"(?i)\bapi key provided: (?P<value>[\w-]{8,})",
        r"[?&]key=(?P<value>[\w-]{20,})",
        r"(?i)%3A%2F%2F[\w.-]{0,64}%3A(?P<value>[\w.%~-]{1,256}?)%40",
        r"(?i)(?:password|secret|token|api_?key)(?:%3D|\\u003d)(?P<value>[^\s\"',;&\\]+)",
        r"\bcurl\b[^\n]{0,200}? (?:-u|--user) ?[\"']?[^\s:]{1,64}:(?P<value>[^\s\"']+)",
        r"\bmysql\w{0,8} [^\n]{0,200}?(?<= )-p(?P<value>\S{3,})",
        r"\bredis-cli [^\n]{0,200}?(?<= )-a (?P<value>\S+)",
        rf"(?i)\b(?:identified by|(?:with|using|encrypted) password) (?P<value>{_QUOTED})",
        r"(?i)<(?:password|secret|token|apikey)>(?P<value>[^<]{1,512})<",
        rf"(?i)\b(?:name|key){_MARK}[:=] ?{_MARK}[\w.]{{0,60}}(?:{_SECRET_NAME}){_MARK}"
        rf"[,\s]{{1,41}}{_MARK}value{_MARK}[:=] ?(?!,)"
        rf"(?P<value>{_QUOTED}|\S{{1,256}}?(?=,ValueFrom:)|\S+)",
        rf"(?:PASSWORD|PASSWD|SECRET|TOKEN|API_?KEY)(?:_(?!{_ABOUT_A_SECRET})[A-Z\d]{{1,20}}){{1,3}}"
        rf"=(?P<value>{_QUOTED}|[^\s\"',;&]+)",
        rf"(?i)(?:{_SECRET_NAME})\\?[\"']?(?:[ \t]{{0,20}}=>?|(?:(?<=[\"']) )?:)[ \t]{{0,20}}"
        rf"(?:[\[b](?=\\?[\"']))?(?P<value>{_QUOTED}|[^\s\"',;&]+)",
    )
)

# Every pattern above needs one of these. Most text has none, and is spared them all.
_MAY_HAVE_CONTEXT = re.compile(
    "@|pass|pwd|secret|token|credential|auth|sig|key|dockerconfig|hook|bearer|basic|cookie|curl"
    "|mysql|redis-cli|identified|login|%40"
)

# What follows `token:` or `secret:` in an error message and is no secret.
_PROSE = re.compile(
    r"(?i)\W{0,2}(?:\[redacted\].*|\*+|expired|invalid|missing|not|no|yes|none|null|nil|true|false"
    r"|empty|required|denied|failed|failure|error|unable|cannot|could|unknown|the|an?|is|was|has"
    r"|bad|wrong|incorrect|timeout|timed|context|connection|permission|access|open|read|dial|get"
    r"|post|rpc|secrets?|token|signature|password|unauthorized|forbidden|malformed|unexpected"
    r"|key|jwt|oauth2|x509|tls|crypto/\w+|authentication|verification|mismatch|must|\w+(?:Error"
    r"|Exception)|\$\(?\{?[A-Z_]+\}?\)?|/(?:etc|var|run|vault|mnt)/[\w./-]+"
    # An error's code, as in `CreateAccessKey: LimitExceeded: ...`.
    r"|(?-i:(?:[A-Z][a-z]+){2,6}(?=:)))\W{0,2}"
)


def redact(text: str, limit: int = 8000) -> str:
    """`text` without credentials or control characters, and at most `limit` characters long."""
    text = printable(_near_the_ends(text, limit + _MARGIN))
    return clip(_without_credentials(text, _MAX_NESTING), limit)


def redact_whole(text: str) -> str:
    """Nothing is cut, though the mark may be longer than the secret that it replaces."""
    return redact(text, sys.maxsize)


def without_private_keys(text: str) -> str:
    """Keys span lines, so this runs on a whole log before it is split."""
    return _PRIVATE_KEY.sub(REDACTED, text) if "PRIVATE KEY" in text else text


def redact_named(name: str, value: str, limit: int = 8000) -> str:
    """The value of a label or variable, whose name may be all that marks it as a secret."""
    return REDACTED if value and names_a_secret(name) else redact(value, limit)


def names_a_secret(name: str) -> bool:
    return _ends_like_a_secret(name[-_NAME_ENDING:])


@lru_cache(maxsize=1024)
def _ends_like_a_secret(name: str) -> bool:
    # Bare `secret` is how labels and volumes name a Secret object.
    return name != "secret" and bool(_NAMES_A_SECRET.search(name)) and not _A_REFERENCE.search(name)


def redact_data(data: Any, name: str = "") -> Any:
    """A copy of parsed JSON with every string redacted."""
    if isinstance(data, str):
        return redact_named(name, data)
    if type(data) is int and _NAMES_A_PASSWORD.search(name):  # YAML reads 123456 as a number
        return REDACTED
    if isinstance(data, Mapping):
        variable = str(data.get("name", ""))
        return {
            key: redact_data(value, variable if key == "value" else str(key))
            for key, value in data.items()
        }
    if isinstance(data, list):
        # In a command line, `--password` names the argument after it.
        flags = [item if isinstance(item, str) and item[:1] == "-" else "" for item in data]
        names = ["", *("" if "=" in flag else flag for flag in flags)]
        return [redact_data(item, flag) for item, flag in zip(data, names, strict=False)]
    return data


def _without_credentials(text: str, nesting: int) -> str:
    text = _TOKENS.sub(REDACTED, without_private_keys(text))
    if not _MAY_HAVE_CONTEXT.search(text.lower()):
        return text
    if nesting and "\\" in text:
        text = _STRING.sub(lambda found: _within_string(found[0], nesting - 1), text)
    for pattern in _IN_CONTEXT:
        text = pattern.sub(_hide_value, text)
    return text


def _within_string(literal: str, nesting: int) -> str:
    """A JSON log escapes the quotes and line ends by which a secret is known."""
    if "\\" not in literal:
        return literal
    try:
        meant = printable(json.loads(literal, strict=False))
    except ValueError:
        return literal
    clean = _without_credentials(meant, nesting)
    return literal if clean == meant else json.dumps(clean, ensure_ascii=False)


def _near_the_ends(text: str, reach: int) -> str:
    if len(text) <= 2 * reach:
        return text
    return text[:reach] + CUT + text[-reach:]


def _hide_value(match: re.Match[str]) -> str:
    value = match["value"]
    before = match.string[match.start() : match.start("value")]
    is_assignment = before.endswith(("=", ":")) or value[0] in "\"'\\"
    if REDACTED[:-1] in value[: len(REDACTED) + 2] or (
        not is_assignment and _PROSE.fullmatch(value)
    ):
        return match[0]
    at = match.start("value")
    if _OBJECT_NAME.fullmatch(value) and _BEFORE_A_REFERENCE.search(match.string, at - 90, at):
        return match[0]
    quote = next((mark for mark in ('\\"', '"', "'") if value.startswith(mark)), "")
    return f"{before}{quote}{REDACTED}{quote}{match.string[match.end('value') : match.end()]}"
