"""Reads lists of incidents or tickets in JSON, JSON Lines or YAML.

A bad record is skipped, and the others are still read.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from runlore.importer.documents import Document, Skip
from runlore.importer.readers import limits, slack
from runlore.importer.readers.records import Fields, read_record, tells_what_happened
from runlore.importer.vocabulary import is_known
from runlore.util.errors import InputError
from runlore.util.parsing import dig, dig_map, load_json, load_yaml_documents

Read = Document | Skip

# A list holds records if one of its first items is one.
_SAMPLED_ITEMS = 20
# An object with this many known fields is a record itself, not a wrapper around a list of them.
_FIELDS_OF_A_RECORD = 4

# From a line's first character that is no space to its end.
_LINE = re.compile(r"\S.*")


def read_json(source: str, text: str) -> Iterator[Read]:
    """Read a JSON or JSON Lines export, or a Slack channel's messages."""
    limits.check_json(text)
    try:
        data = load_json(text)
    except InputError:
        if not _is_json_lines(text):
            raise
        return _read_lines(source, text)
    if slack.are_messages(data):
        return slack.read_channel(source, data, {})
    return _read_data(source, data)


def read_yaml(source: str, text: str) -> Iterator[Read]:
    """Read a YAML export: one list of records, or a document for each."""
    limits.check_yaml(text)
    documents = load_yaml_documents(text)
    return _read_data(source, documents[0] if len(documents) == 1 else documents)


def _read_data(source: str, data: Any) -> Iterator[Read]:
    first = next(iter(data), None) if isinstance(data, list) else data
    if all(dig(first, key) for key in ("apiVersion", "kind", "metadata")):
        raise InputError("is a Kubernetes manifest")
    records = _records_in(data)
    limits.check_records(records)
    names = dig_map(data, "names")  # Jira's names for its custom fields
    return (_read_object(source, f"item={n}", item, names) for n, item in enumerate(records, 1))


def _is_json_lines(text: str) -> bool:
    """Return whether at least half of the first lines are each a whole object."""
    lines = [line[0] for line in islice(_LINE.finditer(text), limits.MAX_RECORDS)]
    whole = [line for line in lines if line.startswith("{") and line.rstrip().endswith("}")]
    return len(lines) >= 2 and 2 * len(whole) >= len(lines)


def _read_lines(source: str, text: str) -> Iterator[Read]:
    limits.check_records(_LINE.finditer(text))
    number, counted_to = 1, 0
    for line in _LINE.finditer(text):
        number += text.count("\n", counted_to, line.start())
        counted_to = line.start()
        yield _read_line(source, f"line={number}", line[0])


def _read_line(source: str, place: str, line: str) -> Read:
    try:
        return _read_object(source, place, load_json(line), {})
    except InputError as error:
        return Skip(f"{source}#{place}", f"is {error}")


def _read_object(source: str, place: str, item: Any, names: dict[str, Any]) -> Read:
    if not isinstance(item, dict):
        return Skip(f"{source}#{place}", "is not an object with fields")
    fields = _fields(item, names)
    if limits.is_too_long(fields):
        return limits.too_long(f"{source}#{place}")
    if not any(tells_what_happened(name) for name, _ in fields):
        return Skip(f"{source}#{place}", "has no field such as title, description, cause or fix")
    return read_record(source, place, fields)


def _fields(item: dict[Any, Any], names: dict[str, Any]) -> Fields:
    """Return a record's fields. Jira keeps them under `fields`, and JSON:API under `attributes`."""
    inner = next((key for key in ("fields", "attributes") if dig_map(item, key)), None)
    if inner:
        item = {key: item[key] for key in ("key", "id") if key in item} | item[inner]
    return [(str(names.get(key, key)), value) for key, value in item.items()]


def _records_in(data: Any) -> list[Any]:
    """Return the list of records, wherever an export has wrapped it."""
    if not isinstance(data, dict):
        return data if isinstance(data, list) else [data]
    known_fields = [name for name, _ in _fields(data, {}) if is_known(name)]
    lists: list[list[Any]] = []
    for key, value in data.items():
        is_unknown_list = isinstance(value, list) and not is_known(str(key))
        if is_unknown_list and any(map(_is_record, value[:_SAMPLED_ITEMS])):
            lists.append(value)
    if lists and (len(known_fields) < _FIELDS_OF_A_RECORD or not _is_record(data)):
        return max(lists, key=len)
    if _is_record(data):
        return [data]
    inner = {key: value for key, value in data.items() if isinstance(value, dict)}
    if inner and all(map(_is_record, inner.values())):
        return [{"id": key} | value for key, value in inner.items()]
    return max(map(_records_in, inner.values()), key=len, default=[data])


def _is_record(item: Any) -> bool:
    fields = _fields(item, {}) if isinstance(item, dict) else ()
    texts = (n for n, value in fields if isinstance(value, str) or dig(value, "type") == "doc")
    return any(map(tells_what_happened, texts))
