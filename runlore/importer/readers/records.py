"""Reads one row or object of an export into a document, whatever its columns are called."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from runlore.catalog.markdown import FAILED, PREVENTION, RESOLUTION
from runlore.importer import vocabulary as words
from runlore.importer.documents import Document, redacted
from runlore.importer.outline import add_fact, read_prose
from runlore.importer.readers.jira import from_adf, from_wiki
from runlore.util.parsing import dig, dig_text
from runlore.util.redaction import REDACTED, names_a_secret

Fields = Sequence[tuple[str, Any]]

# A value with fewer words than this may be a name or a time, and with more it is prose.
_FEWEST_PROSE_WORDS = 8
_NAMING_KEYS = ("displayName", "name", "value", "summary", "title", "text", "label")
# A tracker's "Resolution" says how a ticket was closed, and not what fixed the fault. In Jira's
# own exports it is always a choice from a list. Elsewhere it is known only by its words.
_CLOSURE = re.compile(r"(?i)works as \w+|not a bug|can.?t reproduce")
# What a tracker keeps about a ticket, and no author wrote.
_BOOKKEEPING = re.compile(
    r"(?i)self|expand|avatarUrls|iconUrl|watche(?:s|rs)|votes|last ?viewed|e-?mail ?address"
    r"|(?:aggregate)?progress|work ?ratio|status ?category.*|(?:custom field \()?rank\)?"
)
_JIRA_COMMENT = re.compile(r"^(\d[^;\n]{5,30});([^;\n]{0,80});")


def read_record(source: str, place: str, fields: Fields) -> Document:
    """Return the document for one record. `place` names one that has no id of its own."""
    document = Document(source, key=place)
    if not any(words.role_of(name) == words.TITLE and value for name, value in fields):
        fields = [("title" if _is_headline(name, value) else name, value) for name, value in fields]
    document.text = "\n\n".join(add_fields(document, fields))
    ids = sorted(document.facts.get(words.ID, ()), key=str.isdigit)  # OPS-12 rather than 10012
    document.source = f"{source}#{ids[0][:80] if ids else place}"
    document.title = document.fact(words.TITLE)
    when = " ".join(document.fact(role) for role in words.TIMES[:3])
    document.key = ids[0] if ids else f"{document.title} {when}"
    return document


def tells_what_happened(name: str) -> bool:
    """Return whether a column is a title or a section, not only a short fact."""
    return words.role_of(name) == words.TITLE or bool(words.section_of(name))


def add_fields(document: Document, fields: Fields) -> list[str]:
    """Add named values to a document as facts and sections. Return each as redacted Markdown."""
    is_jira = any(re.match(r"(?i)issue ?(?:key|type)", name) for name, _ in fields)
    is_jira_csv = any(name.lower() == "issue id" for name, _ in fields)
    written = []
    for name, value in _flattened(fields):
        heading, meaning = _heading_of(name), words.section_of(name)
        texts = [redacted(text) for text in _texts(value) if text.strip()]
        if texts and names_a_secret(name):
            texts = [REDACTED]
        if meaning == words.DISCUSSION:
            for text in texts:
                comment = from_wiki(_JIRA_COMMENT.sub(r"\1, \2:\n\n", text), surely=is_jira)
                read_prose(document, comment, heading, meaning)
                written.append(labelled(heading, comment))
        elif texts:
            is_list = len(texts) > 1 or (
                isinstance(value, list) and meaning in (RESOLUTION, FAILED, PREVENTION)
            )
            listed = "\n".join("- " + text.replace("\n", "\n  ") for text in texts)
            text = listed if is_list else from_wiki(texts[0], surely=is_jira)
            is_jiras_own = is_jira_csv or bool(dig(value, "name"))
            is_closure = is_jiras_own and name.lower() == "resolution" and _is_brief(text)
            if not is_closure:
                _add_field(document, name, text, ", ".join(texts))
            written.append(labelled(heading, text))
    return written


def labelled(label: str, text: str) -> str:
    """Return Markdown with a label before it: on its first line, unless that starts a block."""
    gap = "\n\n" if re.match(r"[-#|`]|1\. ", text) else " "
    return f"{label}:{gap}{text}"


def _flattened(fields: Fields) -> Iterator[tuple[str, Any]]:
    """Yield the fields, and those of a group such as `cause: {category, detail}` in its place."""
    for name, value in fields:
        if _BOOKKEEPING.fullmatch(name):
            continue
        if not isinstance(value, dict) or _is_one_value(name, value):
            yield name, value
        else:
            # In `times: {start, end}` the keys speak for themselves, and in `owner: {title}` not.
            is_bare = not words.is_known(name) or words.role_of(name) in (*words.TIMES, words.CLOCK)
            yield from _flattened(
                [(str(k) if is_bare else f"{name} {k}", v) for k, v in value.items()]
            )


def _is_one_value(name: str, value: dict[Any, Any]) -> bool:
    """Return whether an object is rich text, comments, or a reference to a user or a status."""
    is_reference = "self" in value or words.role_of(name) or len(value.keys() - {"id"}) == 1
    is_text = "comments" in value or "body" in value or value.get("type") == "doc"
    return is_text or bool(is_reference and _text(value))


@lru_cache(maxsize=4096)
def _heading_of(name: str) -> str:
    """Return a column's name as words: `rootCause` gives `Root cause`."""
    heading = re.sub(r"(?i)^custom ?field\W*\((.*)\)$", r"\1", name).replace("_", " ").strip()
    heading = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda m: f" {m[0].lower()}", redacted(heading))
    return " ".join((heading[:1].upper() + heading[1:]).split()) or "Notes"


def _add_field(document: Document, name: str, text: str, fact: str) -> None:
    role, meaning = words.role_of(name), words.section_of(name)
    is_brief = _is_brief(fact)
    if role and (is_brief or not meaning):  # "Resolved by" may hold a person or the fix
        add_fact(document, name, fact)
    elif (meaning or not is_brief) and not _CLOSURE.fullmatch(fact):
        read_prose(document, text, _heading_of(name), meaning)


def _is_brief(text: str) -> bool:
    return len(text.split()) < _FEWEST_PROSE_WORDS


def _is_headline(name: str, value: Any) -> bool:
    is_summary = words.words_of(name) in ("summary", "issue", "problem")
    return is_summary and isinstance(value, str) and "\n" not in value and len(value) <= 255


def _texts(value: Any) -> Iterator[str]:
    """Yield the text of a value, or of each item of a list."""
    if isinstance(value, dict) and "comments" in value:
        value = value["comments"]
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, dict) or _is_one_value("", item):
            author = _text(dig(item, "author"))
            yield f"{author}:\n\n{_text(item)}" if author else _text(item)
        else:
            named = ((str(key), each) for key, each in item.items())
            shown = (REDACTED if names_a_secret(key) else _text(each) for key, each in named)
            yield "\n".join(filter(None, shown))


def _text(value: Any) -> str:
    if not isinstance(value, dict):
        return ", ".join(map(_text, value)) if isinstance(value, list) else dig_text(value)
    if value.get("type") == "doc":
        return from_adf(value)
    if "body" in value:
        return _text(value["body"])
    names = (dig_text(value, key) for key in _NAMING_KEYS)
    return next(filter(None, names), "")
