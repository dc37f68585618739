"""Removes credentials from text where it enters, so that nothing downstream holds one.

It must leave the diagnosis readable: `secret "db" not found` and `token: expired` hold no secret,
and stay as they are. The time taken is linear in the text.

`formats`, `named` and `commands` each find secrets in their own way, and `known` removes what
they found from wherever else it stands.
"""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from runlore.util.parsing import dig_list, dig_text
from runlore.util.redaction import values
from runlore.util.redaction.commands import command_secrets
from runlore.util.redaction.formats import PRIVATE_KEY, formatted_secrets
from runlore.util.redaction.known import KnownSecrets
from runlore.util.redaction.named import named_secrets
from runlore.util.redaction.names import HINT, Secrecy, names_a_secret, secrecy_of
from runlore.util.redaction.spans import Span
from runlore.util.redaction.values import REDACTED
from runlore.util.text import CUT, clip, printable, shape_of

__all__ = [
    "REDACTED",
    "KnownSecrets",
    "learn_secrets",
    "learn_secrets_of_pod",
    "names_a_secret",
    "redact",
    "redact_data",
    "redact_named",
    "redact_whole",
    "remembering",
    "without_private_keys",
]

# How far past a limit `redact` reads, so that the final cut never splits an unseen secret.
_MARGIN = 4096

_STRING = re.compile(r'(?<!\\)"(?:[^"\\\n]|\\.)*+"')
# A request's body, in an error, in a JSON log line.
_MAX_NESTING = 2
# This bounds the work on a list. Those beyond it are still found by their own names.
_MOST_IN_A_COMMAND = 100
# A line without a credential's name needs one of these to give a secret away.
_OTHER_HINT = re.compile(r"@|identified|[\s\"']-[a-z]")

_remembered: ContextVar[KnownSecrets | None] = ContextVar("known_secrets", default=None)


@contextmanager
def remembering(known: KnownSecrets) -> Iterator[None]:
    """Within this, all redaction adds the secrets that it finds to `known`, and removes those.

    Tasks and `asyncio.to_thread` inherit it, so no source or tool can forget to pass it on.
    """
    token = _remembered.set(known)
    try:
        yield
    finally:
        _remembered.reset(token)


def redact(text: str, limit: int = 8000) -> str:
    """`text` without credentials or control characters, and at most `limit` characters long."""
    known = _known()
    text = printable(_near_the_ends(text, limit + _MARGIN))
    text = _without_credentials(text, known, _MAX_NESTING)
    return clip(known.remove_from(text) if known else text, limit)


def redact_whole(text: str) -> str:
    """Redact without cutting, though the mark may be longer than the secret that it replaces."""
    return redact(text, sys.maxsize)


def learn_secrets(text: str) -> None:
    """Within `remembering`, take note of the secrets in a text of which little will be kept."""
    known = _remembered.get()
    if known is None:
        return
    # Most lines of a log differ only in their numbers, and no hint has one.
    shapes = shape_of(text.lower()).split("\n")
    hinted = {shape for shape in set(shapes) if HINT.search(shape) or _OTHER_HINT.search(shape)}
    for line, shape in zip(text.split("\n"), shapes, strict=True):
        if shape in hinted:
            _without_credentials(_near_the_ends(line, _MARGIN), known, _MAX_NESTING)


def learn_secrets_of_pod(pod: Mapping[str, Any]) -> None:
    """Within `remembering`, take note of the secrets in a pod's variables and arguments."""
    for kind in ("initContainers", "containers"):
        for container in dig_list(pod, "spec", kind):
            fields = {key: container.get(key) for key in ("env", "command", "args")}
            _redact_fields(fields, "")


def without_private_keys(text: str) -> str:
    """Remove PEM keys. They span lines, so this runs on a whole log before it is split."""
    return PRIVATE_KEY.sub(REDACTED, text) if "PRIVATE KEY" in text else text


def redact_named(name: str, value: str, limit: int = 8000) -> str:
    """Redact the value of a label or variable, whose name may be all that marks it as a secret."""
    clean = redact(value, limit)
    # Bare `secret` is how labels and volumes name a Secret object.
    if not values.is_secret(value[:_MARGIN], name) or (name == "secret" and values.is_name(value)):
        return clean
    _known().add(Span(0, value, is_certain=secrecy_of(name) is Secrecy.CERTAIN))
    return REDACTED


def redact_data(data: Any) -> Any:
    """A copy of parsed JSON with every string redacted."""
    known = _known()
    known.spare(dig_text(data, "metadata", key) for key in ("name", "namespace"))
    with remembering(known):
        clean = _redact_fields(data, "")
        # A field may hold a secret that only a later one gave away.
        return _redact_fields(clean, "") if known else clean


def _redact_fields(data: Any, name: str) -> Any:
    if isinstance(data, str):
        return redact_named(name, data)
    if type(data) is int and secrecy_of(name) is Secrecy.CERTAIN:  # YAML reads 123456 as a number
        return REDACTED
    if isinstance(data, Mapping):
        variable = str(data.get("name", ""))
        _learn_from_command(data.get("command"), data.get("args"))
        return {
            key: _redact_fields(value, variable if key == "value" else str(key))
            for key, value in data.items()
        }
    if isinstance(data, list):
        return _redact_arguments(data)
    return data


def _redact_arguments(items: list[Any]) -> list[Any]:
    """In a command line, the program and the flag before it show an argument to be a secret."""
    hidden = tuple(_learn_from_command(items)[:_MOST_IN_A_COMMAND])
    clean = []
    for item in items:
        if isinstance(item, str) and item.endswith(hidden):
            item = item.removesuffix(next(filter(item.endswith, hidden))) + REDACTED
        clean.append(_redact_fields(item, ""))
    return clean


def _learn_from_command(*parts: Any) -> list[str]:
    """The secrets in lists of strings, read together as one command."""
    words = [word for part in parts if isinstance(part, list) for word in part]
    if len(words) < 2 or not all(isinstance(word, str) for word in words):
        return []
    line = json.dumps(words, ensure_ascii=False)
    spans = [*command_secrets(line), *named_secrets(line)]
    for span in spans:
        _known().add(span)
    return [_unescaped(span.value) for span in spans if span.value]


def _unescaped(value: str) -> str:
    try:
        return str(json.loads(f'"{value}"'))
    except ValueError:
        return value


def _known() -> KnownSecrets:
    known = _remembered.get()
    return KnownSecrets() if known is None else known


def _without_credentials(text: str, known: KnownSecrets, nesting: int) -> str:
    text = without_private_keys(text)
    if nesting and "\\" in text:
        text = _STRING.sub(lambda found: _within_string(found[0], known, nesting - 1), text)
    spans = [*formatted_secrets(text), *named_secrets(text), *command_secrets(text)]
    pieces, position = [], 0
    for span in sorted(spans, key=lambda span: span.start):
        known.add(span)
        if span.value and span.start >= position:
            pieces += [text[position : span.start], REDACTED]
            position = span.end
        elif span.value:
            position = max(position, span.end)
    return "".join([*pieces, text[position:]])


def _within_string(literal: str, known: KnownSecrets, nesting: int) -> str:
    """A JSON log escapes the quotes and line ends by which a secret is known."""
    if "\\" not in literal:
        return literal
    try:
        meant = printable(json.loads(literal, strict=False))
    except ValueError:
        return literal
    clean = _without_credentials(meant, known, nesting)
    return literal if clean == meant else json.dumps(clean, ensure_ascii=False)


def _near_the_ends(text: str, reach: int) -> str:
    if len(text) <= 2 * reach:
        return text
    return text[:reach] + CUT + text[-reach:]
