"""Parses the API server's JSON, without the `managedFields` that RunLore does not read.

A namespace's lists are the largest thing that a diagnosis holds, and much in them repeats: replicas
have the same containers, volumes and owner. So the objects of a list share the fields in which they
are equal. That halves the work of the garbage collector, whose pauses make the slowest recalls.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from runlore.kube.cluster import Object
from runlore.kube.kinds import WITHOUT_REVISIONS
from runlore.util.errors import UnavailableError
from runlore.util.parsing import dig_map, dig_text

# Each pod's token volume has a random name, which would set it apart from the other replicas.
_TOKEN_VOLUME = re.compile(rb'"kube-api-access-\w{5}"')
_NOT_JSON = "the Kubernetes API's answer is empty or is not JSON"

# A part of an object, such as its spec. The fields of one that has any are still JSON.
_Part = dict[str, msgspec.Raw] | list[Any] | str | int | float | bool | None


class _Page(msgspec.Struct):
    items: list[dict[str, _Part]] | None
    metadata: Object | None = None


class _ParsedOnce(dict[bytes, Any]):
    """Gives the value of a piece of JSON, and the same value for the same piece."""

    def __missing__(self, text: bytes) -> Any:
        value = self[text] = msgspec.json.decode(text)
        return value


def parse_object(body: bytes, kind: str = "") -> Object:
    """Return the object in an answer. Raises UnavailableError."""
    with _expecting_json():
        item = msgspec.json.decode(body, type=Object)
    if not item:
        raise UnavailableError(_NOT_JSON)
    drop_managed_fields(item, kind)
    return item


def parse_page(body: bytes, kind: str) -> tuple[list[Object], str]:
    """Return a page's objects, and the token for the next page if any. Raises UnavailableError."""
    if kind == "Pod":
        body = _TOKEN_VOLUME.sub(b'"kube-api-access"', body)
    parsed = _ParsedOnce()
    with _expecting_json():
        page = msgspec.json.decode(body, type=_Page)
        items: list[Object] = page.items or []
        for item in items:
            drop_managed_fields(item, kind)
            for part in item.values():
                if isinstance(part, dict):
                    for field, text in part.items():
                        part[field] = parsed[bytes(text)]
    return items, dig_text(page.metadata, "continue")


def drop_managed_fields(item: Object, kind: str) -> None:
    """Remove what is half of a typical object, unless it is the only record of its edits."""
    if kind not in WITHOUT_REVISIONS:
        dig_map(item, "metadata").pop("managedFields", None)


@contextmanager
def _expecting_json() -> Iterator[None]:
    try:
        yield
    except msgspec.ValidationError as error:  # it names a field, and never a value
        raise UnavailableError(f"the Kubernetes API's answer cannot be read: {error}") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise UnavailableError(_NOT_JSON) from error
