"""Parses an entry's file: Markdown with YAML front matter, in OKF 0.1 or 0.2.

Parsing is lenient: only what makes an entry unsafe to use is an error. `validation` reports the
rest, and `writing` goes the other way.
"""

import difflib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from runlore.catalog import markdown
from runlore.catalog.entry import SUBJECT, Condition, Entry, Signature
from runlore.catalog.rules import read_rule
from runlore.evidence.model import Kind
from runlore.kube.operations import split_step
from runlore.util.errors import InputError
from runlore.util.masking import mask
from runlore.util.parsing import as_text, dig_map, dig_text, load_yaml
from runlore.util.redaction import REDACTED, redact_data, redact_whole
from runlore.util.time import parse_time
from runlore.verdict import Call, Step

# How a Resolution marks its steps.
WORKED, SUGGESTED, IRREVERSIBLE = "Worked: ", "Suggested: ", " (cannot be undone)"
NO_FIX = "No fix has been recorded yet."
PRODUCER, SEED_PRODUCER, IMPORT_PRODUCER = "runlore", "runlore-seed", "runlore-import"

_FRONT_MATTER = re.compile(
    r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE
)
_DESTRUCTIVE = re.compile(
    r"(?i)\b(?:delete|remove|wipe) (?:the |its )?(?:pvc|pv|persistent ?volume\w*|claim|volume"
    r"|namespace|crd|database|data\b)|\bdrop (?:the )?(?:table|database|schema)|\btruncate\b"
    r"|\brm -r|\bflush(?:all|db)\b"
)
# Read as absent, any of these would let the entry be served more widely than its author meant.
_SINGLE_VALUES = ("resource", "alert_resource", "status", "stale_after", "verdict")
_CONDITION_KEYS = ("kind", "object", "reason", "text")

Clean = Callable[[str], str]


def split_front_matter(text: str) -> tuple[str, str]:
    """Return a file's YAML front matter and its body. Raises InputError if it has none."""
    found = _FRONT_MATTER.match(text)
    if not found:
        raise InputError("has no front matter; start it with `---`, `type: Playbook` and `---`")
    return found[1], text[found.end() :]


def parse_entry(path: str, text: str) -> Entry:
    """Parse and redact an entry. Raises InputError if it is unsafe to use.

    One that RunLore wrote was redacted by the rules of its day. Stricter rules must not give it
    another identity or revision, which would reset its trust, so those are taken as it is written.
    """
    entry = _read_entry(path, text, redact_whole)
    if entry.fingerprint and REDACTED in entry.body:
        written = _read_entry(path, text, str)
        if entry.fingerprint in (written.identity, written.fault_identity):
            identity, revision = written.fault_identity, written.revision
            return replace(entry, own_identity=identity, own_revision=revision)
    return entry


def is_irreversible(step: str) -> bool:
    """Return whether a step's words say that it destroys data."""
    return bool(_DESTRUCTIVE.search(step))


def _step(point: str) -> Step:
    text, operation = point.removeprefix(WORKED).removeprefix(SUGGESTED), None
    with suppress(InputError):  # its words still help, and `kb validate` fails
        text, operation = split_step(text)
    reversible = IRREVERSIBLE not in text and not is_irreversible(text)
    text, confirmed = text.replace(IRREVERSIBLE, ""), point.startswith(WORKED)
    return Step(text, reversible, confirmed=confirmed, operation=operation)


def _lower_keys(mapping: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in mapping.items()}


def _names(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else str(value or "").split(",")
    names = (str(item).strip() for item in items)
    return tuple(name for name in names if name)


def _stale_after(meta: dict[str, Any]) -> datetime | None:
    written = dig_text(meta, "stale_after")
    instant = parse_time(written)
    if written and instant is None and not written.startswith("9999"):
        raise InputError(
            f"stale_after: {written[:40]!r} is not a clear date; write it as 2027-03-31"
        )
    return instant


def _call(meta: dict[str, Any], decision: str) -> Call | None:
    """Return the verdict from the front matter, or else from the Decision section."""
    written = re.sub(r"[ -]", "_", dig_text(meta, "verdict").strip().lower())
    if written in set(Call):
        return Call(written)
    if re.match(r"(?i)\W*(?:verdict\W+)?(?:no[ _]action|false (?:alarm|positive))", decision):
        return Call.NO_ACTION
    return None


def _signature(written: object, clean: Clean) -> Signature | None:
    """Read a signature strictly, since a condition dropped for a typo would widen the match."""
    if not written or isinstance(written, str):  # other tools keep a digest under this key
        return None
    if not isinstance(written, dict):
        raise InputError("signature: must be a mapping with `all` and perhaps `none`")
    parts = _known_keys(written, ("all", "none"), "signature")
    required = _conditions(parts.get("all"), "signature.all", clean)
    forbidden = _conditions(parts.get("none"), "signature.none", clean)
    if not required:
        raise InputError("signature.all: needs at least one condition")
    return Signature(required, forbidden)


def _conditions(written: object, where: str, clean: Clean) -> tuple[Condition, ...]:
    if not written:
        return ()
    items = written if isinstance(written, list) else [written]
    return tuple(_condition(item, f"{where}[{number}]", clean) for number, item in enumerate(items))


def _condition(written: object, where: str, clean: Clean) -> Condition:
    if not isinstance(written, dict):
        raise InputError(f"{where}: must be a mapping, such as {{kind: log, text: disk is full}}")
    fields = _known_keys(written, (*_CONDITION_KEYS, "labels"), where)
    labels = _labels(fields.pop("labels", None), f"{where}.labels", clean)
    for key, value in fields.items():
        if isinstance(value, dict | list):
            raise InputError(f"{where}.{key}: must be one piece of text; put it in quotes")
    kind, target, reason, text = (dig_text(fields, key).strip() for key in _CONDITION_KEYS)
    if kind.lower() not in set(Kind):
        raise InputError(f"{where}.kind: {kind!r} is not one of {', '.join(Kind)}")
    if labels and kind.lower() != Kind.ALERT:
        raise InputError(f"{where}.labels: only a condition of kind alert has labels")
    target = target if "/" in target else target.lower()
    return Condition(Kind(kind.lower()), target or SUBJECT, reason, mask(clean(text)), labels)


def _labels(written: object, where: str, clean: Clean) -> tuple[tuple[str, str], ...]:
    if written is None:
        return ()
    if not isinstance(written, dict) or any(isinstance(v, dict | list) for v in written.values()):
        raise InputError(f"{where}: must be a mapping of texts, such as {{instance: db-03}}")
    return tuple(sorted((str(key), clean(as_text(value))) for key, value in written.items()))


def _known_keys(written: dict[Any, Any], known: tuple[str, ...], where: str) -> dict[str, Any]:
    fields = _lower_keys(written)
    for key in fields.keys() - set(known):
        nearest = difflib.get_close_matches(key, known, n=1)
        hint = f"did you mean `{nearest[0]}`?" if nearest else f"the keys are {', '.join(known)}"
        raise InputError(f"{where}: `{key}` is not a key; {hint}")
    return fields


def _read_entry(path: str, text: str, clean: Clean) -> Entry:
    header, body = split_front_matter(text)
    loaded = load_yaml("\n" + header)  # so that line numbers are the file's
    meta = _lower_keys(redact_data(loaded) if isinstance(loaded, dict) else {})
    if not dig_text(meta, "type").strip():
        raise InputError("has no `type`; add `type: Incident`, `Playbook` or `Concept`")
    for key in _SINGLE_VALUES:
        if meta.get(key) and isinstance(meta[key], dict | list):
            raise InputError(f"{key}: must be one piece of text, not a list or a mapping")
    body = clean(body)
    sections, headings = markdown.parse_sections(body)

    def points(meaning: str) -> tuple[str, ...]:
        chosen = (section for section in sections if section.meaning == meaning)
        return tuple(point for section in chosen for point in section.points if point)

    def prose(meaning: str) -> str:
        texts = []
        for section in sections:
            if section.meaning == meaning:
                texts += section.paragraphs + section.items
        return "\n".join(filter(None, texts))

    steps = [_step(point) for point in points(markdown.RESOLUTION) if point != NO_FIX]
    producer = dig_text(meta, "generated", "by")
    return Entry(
        path=path,
        type=dig_text(meta, "type").strip(),
        title=" ".join(dig_text(meta, "title").split()) or PurePosixPath(path).stem,
        description=dig_text(meta, "description").strip(),
        resource=dig_text(meta, "resource").strip(),
        alert_resource=dig_text(meta, "alert_resource").strip(),
        clusters=_names(meta.get("clusters") or meta.get("cluster")),
        tags=_names(meta.get("tags")),
        status=dig_text(meta, "status").strip().lower() or "stable",
        stale_after=_stale_after(meta),
        fingerprint=dig_text(meta, "fingerprint").strip(),
        signature=_signature(_lower_keys(loaded).get("signature"), clean),
        rule=read_rule(_lower_keys(loaded)["preflight"]) if "preflight" in meta else (),
        call=_call(meta, prose(markdown.DECISION)),
        symptom=prose(markdown.SYMPTOM),
        cause=prose(markdown.CAUSE),
        steps=tuple(sorted(steps, key=lambda step: not step.confirmed)),
        failed_attempts=points(markdown.FAILED),
        prevention=points(markdown.PREVENTION),
        unresolved=points(markdown.UNRESOLVED),
        headings=tuple(headings),
        body=body,
        occurred_at=dig_text(meta, "occurred_at").strip(),
        resolved_at=dig_text(meta, "resolved_at").strip(),
        seeded=producer.startswith(SEED_PRODUCER),
        derived=producer.startswith(f"{PRODUCER}/"),
        imported=producer.startswith(IMPORT_PRODUCER),
        provenance=tuple((str(k), as_text(v)) for k, v in dig_map(meta, "import").items()),
    )
