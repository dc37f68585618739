"""Writes an entry's file, and edits one without touching what is not being changed.

To edit front matter, ruamel.yaml says where each key and its value begin and end, and only that
text is replaced. Loading and dumping the whole would indent lists anew, and drop the comments that
follow a replaced value.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from textwrap import indent
from typing import Any

import yaml
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from runlore.catalog import format, markdown
from runlore.catalog.entry import Condition, Signature
from runlore.kube.operations import without_marks
from runlore.util.errors import InputError
from runlore.util.parsing import load_yaml
from runlore.verdict import Step

# Wide enough that no value is folded over several lines.
_WIDTH = 10_000
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_CANNOT_EDIT = "its front matter cannot be changed safely; write it as plain `key: value` lines"


@dataclass(frozen=True, slots=True)
class _Pair:
    """A top-level key with its value. `start` and `end` are offsets in the front matter."""

    key: str
    start: int
    end: int
    # Something else refers to an anchor in it.
    is_referred_to: bool
    # The comment beside a block scalar's `|` or `>`.
    comment: str


@dataclass(frozen=True, slots=True)
class _Layout:
    """Where the keys of a front matter are, and in what style it is written."""

    pairs: list[_Pair]
    # The whole is written as `{key: value, ...}`.
    is_flow: bool
    # The column of the keys.
    margin: int


def dump(data: Mapping[str, Any], *, flow: bool = False) -> str:
    """Write YAML with the library that reads entries, so that `no` or `1:30` gets its quotes."""
    return yaml.dump(
        dict(data),
        Dumper=_DUMPER,
        sort_keys=False,
        allow_unicode=True,
        width=_WIDTH,
        default_flow_style=flow,
    )


def set_keys(text: str, values: Mapping[str, Any]) -> str:
    """Set top-level keys of the front matter, in whatever case they were written.

    A value of None removes its key. Raises InputError if the edit would change anything else.
    """
    header, _ = format.split_front_matter(text)
    edited = header
    for key, value in values.items():
        edited = _set_key(edited, key, value)
    written = _values_in(edited)
    for key, value in (_values_in(header) | dict(values)).items():
        # By their repr, since YAML's .nan does not equal itself.
        if repr(written.get(key)) != repr(value):
            raise InputError(_CANNOT_EDIT)
    return text.replace(header, edited, 1)


def render_entry(meta: Mapping[str, Any], sections: Mapping[str, str]) -> str:
    """Return the text of a new entry.

    `sections` maps headings to Markdown. Empty keys and sections are left out.
    """
    body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items() if text)
    header = dump({key: value for key, value in meta.items() if value})
    return f"---\n{header}---\n{body}"


def signature_data(signature: Signature) -> dict[str, Any]:
    """Return a signature as it is written in front matter."""
    parts = {"all": signature.all, "none": signature.none}
    return {
        key: [_condition_data(condition) for condition in conditions]
        for key, conditions in parts.items()
        if conditions
    }


def step_line(step: Step) -> str:
    """Return a step as an item of the Resolution list."""
    label = format.WORKED if step.confirmed else format.SUGGESTED
    warning = "" if step.reversible else format.IRREVERSIBLE
    mark = f" {step.operation.mark}" if step.operation else ""
    return f"- {label}{markdown.escape(without_marks(step.text))}{warning}{mark}"


def bullets(texts: tuple[str, ...] | list[str]) -> str:
    """Return texts as an escaped Markdown list."""
    return "\n".join(f"- {markdown.escape(text)}" for text in texts)


def set_section(text: str, meaning: str, content: str, *, append: bool = False) -> str:
    """Replace or extend the section that has this meaning or heading, or add it at the end."""
    _, body = format.split_front_matter(text)
    front = text.removesuffix(body)
    sections, _ = markdown.parse_sections(body)
    section = next((s for s in sections if meaning in (s.meaning, s.heading)), None)
    lines = body.split("\n")
    if section is None:
        # The new heading takes the level of the first known one.
        known = next((lines[s.start - 1] for s in sections if s.meaning), "")
        marks = re.match(r"#+", known)
        body = f"{body.rstrip()}\n\n{marks[0] if marks else '##'} {meaning}\n\n{content}\n"
    else:
        old = "\n".join(lines[section.start : section.end]).strip() if append else ""
        in_one_list = old.rpartition("\n")[2].startswith("- ") and content.startswith("- ")
        new = f"{old}\n{content}" if in_one_list else f"{old}\n\n{content}".strip()
        body = "\n".join([*lines[: section.start], "", new, "", *lines[section.end :]])
    return f"{front.rstrip()}\n{body}"


def _condition_data(condition: Condition) -> dict[str, Any]:
    fields: dict[str, Any] = {"kind": str(condition.kind), "object": condition.object}
    fields |= {"reason": condition.reason, "text": condition.text, "labels": dict(condition.labels)}
    return {key: value for key, value in fields.items() if value}


def _values_in(header: str) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in load_yaml(header).items()}


def _set_key(header: str, key: str, value: object) -> str:
    if _values_in(header).get(key) == value:
        return header
    layout = _layout_of(header)
    written = dump({key: value}, flow=layout.is_flow).strip()
    margin = " " * layout.margin
    written = written[1:-1] if layout.is_flow else indent(written, margin).lstrip()
    separator = ", " if layout.is_flow else f"\n{margin}"
    pairs = [pair for pair in layout.pairs if pair.key == key]
    if not pairs and layout.is_flow:
        end = layout.pairs[-1].end
        return header[:end] + separator + written + header[end:]
    if not pairs:
        return f"{header}{margin}{written}\n"
    # A value that is merged in with `<<` would show again, so there the key is set to null.
    can_remove = not layout.is_flow and all(pair.key != "<<" for pair in layout.pairs)
    for pair in reversed(pairs):
        before, old, after = header[: pair.start], header[pair.start : pair.end], header[pair.end :]
        if pair.is_referred_to:
            header = before + _renamed(old) + separator + written + after
        elif value is None and can_remove and after.startswith("\n"):
            header = before.rstrip(" ") + after[1:]
        else:
            header = before + written + pair.comment + after
    return header


def _renamed(pair: str) -> str:
    """Rename a key to `former_KEY`, so that aliases of its anchor keep their meaning."""
    quote = pair[0] if pair[0] in "'\"" else ""
    return f"{quote}former_{pair.removeprefix(quote)}"


def _layout_of(header: str) -> _Layout:
    try:
        # ruamel.yaml refuses tabs that the reader of entries takes. A space keeps the offsets.
        parsed = list(YAML(typ="safe", pure=True).parse(header.replace("\t", " ")))
    except YAMLError as error:
        raise InputError(_CANNOT_EDIT) from error
    # Two events open the stream and the document, and two close them.
    mapping, *inside, _ = parsed[2:-2]
    aliased = {event.anchor for event in inside if isinstance(event, events.AliasEvent)}
    nodes = list(_nodes_in(inside))
    pairs = [
        _pair_of(header, key, value, aliased)
        for key, value in zip(nodes[::2], nodes[1::2], strict=True)
    ]
    return _Layout(pairs, bool(mapping.flow_style), inside[0].start_mark.column)


def _nodes_in(inside: list[Any]) -> Iterator[list[Any]]:
    """Group a mapping's events: those of a key, those of its value, and so on."""
    node, depth = [], 0
    for event in inside:
        node.append(event)
        if isinstance(event, events.CollectionStartEvent):
            depth += 1
        elif isinstance(event, events.CollectionEndEvent):
            depth -= 1
        if depth == 0:
            yield node
            node = []


def _pair_of(header: str, key: list[Any], value: list[Any], aliased: set[str]) -> _Pair:
    start = key[0].start_mark.index
    # The end of an indented list or mapping has no width, and lies past the comments that follow.
    ends = [
        event.end_mark.index
        for event in value
        if isinstance(event, events.ScalarEvent) or event.end_mark.index > event.start_mark.index
    ]
    end = start + len(header[start : max(ends)].rstrip())
    anchors = {
        event.anchor
        for event in value
        if isinstance(event, events.ScalarEvent | events.CollectionStartEvent)
    }
    comment = ""
    if isinstance(value[0], events.ScalarEvent) and value[0].style in ("|", ">"):
        first_line = header[value[0].start_mark.index : end].partition("\n")[0]
        comment = "".join(first_line.partition(" #")[1:])
    name = key[0].value if isinstance(key[0], events.ScalarEvent) else ""
    return _Pair(name.strip().lower(), start, end, bool(anchors & aliased), comment)
