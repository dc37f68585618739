"""Parses JSON and YAML from outside within limits, and reads values out of the result.

An error names the place and the cause. The `dig` functions never raise, whatever the data's shape.
"""

import json
from collections.abc import Iterator
from typing import Any

import yaml

from runlore.util.errors import InputError

MAX_DEPTH = 64

# Aliases may multiply a YAML document by this many nodes: ample for anchors in a values file,
# and far short of what an alias bomb needs.
_MAX_ALIASED_NODES = 100_000
_CONTAINERS = frozenset({dict, list})


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Leaves dates as text, as JSON does, so that one parser reads them all."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


def load_json(text: str, *, max_depth: int = MAX_DEPTH) -> Any:
    """Parse JSON. Raises InputError if it is invalid or nested too deep."""
    try:
        data = json.loads(text)
    except RecursionError:
        raise _too_deep(max_depth) from None
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from error
    level = [data]
    for _ in range(max_depth + 1):
        containers = [item for item in level if type(item) in _CONTAINERS]
        if not containers:
            return data
        level = []
        for container in containers:
            level.extend(container.values() if isinstance(container, dict) else container)
    raise _too_deep(max_depth)


def load_yaml_documents(text: str) -> list[Any]:
    """Parse a YAML stream into its documents that are not empty. Raises InputError."""
    try:
        # An alias needs a `*`, and each level of nesting one of the other characters.
        if "*" in text or sum(map(text.count, "[{-:?")) > MAX_DEPTH:
            _check_shape(yaml.parse(text, Loader=_Loader))
        return [doc for doc in yaml.load_all(text, Loader=_Loader) if doc is not None]
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"not valid YAML{line}: {error.problem}") from error
    # PyYAML lets a value that does not fit its tag, such as `!!bool maybe`, raise anything.
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from error


def load_yaml(text: str) -> Any:
    """Parse one YAML document, or return None if it is empty. Raises InputError."""
    documents = load_yaml_documents(text)
    if len(documents) > 1:
        raise InputError(f"holds {len(documents)} YAML documents; keep one")
    return documents[0] if documents else None


def dig(data: Any, *path: str) -> Any:
    """Return `data[a][b]`, or None where any step is missing or is not a mapping."""
    for key in path:
        if not isinstance(data, dict):
            return None
        data = data.get(key)
    return data


def dig_text(data: Any, *path: str) -> str:
    """Return the scalar at `path` as text, or an empty string."""
    return as_text(dig(data, *path))


def as_text(value: object) -> str:
    """Return a scalar as text. None, a list or a mapping gives an empty string."""
    if type(value) is str:
        return value
    return "" if value is None or isinstance(value, dict | list) else str(value)


def dig_int(data: Any, *path: str) -> int:
    """Return the integer at `path`, or 0."""
    value = dig(data, *path)
    return value if isinstance(value, int) else 0


def dig_map(data: Any, *path: str) -> dict[str, Any]:
    """Return the mapping at `path`, or an empty one."""
    value = dig(data, *path)
    return value if isinstance(value, dict) else {}


def dig_list(data: Any, *path: str) -> list[dict[str, Any]]:
    """Return the mappings in the list at `path`."""
    value = dig(data, *path)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _check_shape(events: Iterator[yaml.Event]) -> None:
    """Measure depth and alias expansion on the event stream, before anything is built."""
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    nodes = aliased = 0
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_nodes):
                raise InputError(f"the YAML alias *{event.anchor} refers to itself")
            size = sizes.get(event.anchor, 1)
            nodes += size
            aliased += size
            if aliased > _MAX_ALIASED_NODES:
                raise InputError("its YAML aliases expand too far; write the values out")
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, nodes))
            nodes += 1
            if len(open_nodes) > MAX_DEPTH:
                raise _too_deep(MAX_DEPTH)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = nodes - start
        elif isinstance(event, yaml.ScalarEvent):
            # A long string costs as much to copy as many short ones.
            sizes[event.anchor] = 1 + len(event.value) // 100
            nodes += sizes[event.anchor]


def _too_deep(max_depth: int) -> InputError:
    return InputError(f"nested deeper than the limit of {max_depth} levels")
