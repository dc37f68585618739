"""Reads a Slack export: a folder for each channel, with a JSON file for each day.

Each thread about a fault is a document. So is a whole channel that was made for one incident.
"""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from runlore.catalog.markdown import CAUSE, RESOLUTION, SYMPTOM, escape, fenced
from runlore.catalog.validation import MAX_TITLE_BYTES
from runlore.importer import vocabulary as words
from runlore.importer.documents import Document, Skip, redacted
from runlore.importer.outline import read_prose
from runlore.importer.readers import limits
from runlore.importer.readers.records import labelled
from runlore.util.parsing import dig_list, dig_text
from runlore.util.text import one_line, plural

DAY_FILE = re.compile(r"\d{4}-\d\d-\d\d\.json")

Message = dict[str, Any]

_STAMP = re.compile(r"\d{10}(?:\.\d+)?")
_ONE_INCIDENT = re.compile(r"(?i)_?(?:inc|incident|sev\d?|outage)[-_].*\d")
# A thread with none of these, and with no marked cause or fix, is left out as small talk.
_TROUBLE = re.compile(
    r"(?i)```|\b(?:alert|alarm|page[ds]|error|fail|outage|down\b|incident|crash|time[ds]? ?out|5xx"
    r"|5\d\ds?\b|unavailable|degrad|latenc|broke|unhealthy|oom|stuck|refused|expired|problem|slow"
    r"|firing|unable|cannot|can.t|exhaust|spik|lag|issue|missing|full|evict|cause|fix|not work)"
)
_HOUSEKEEPING = re.compile(r"(?:channel|group)_\w+|bot_(?:add|remove)|(?:un)?pinned_item|tombstone")


def are_messages(data: Any) -> bool:
    """Return whether parsed JSON is a list of Slack messages."""
    return isinstance(data, list) and any(
        _STAMP.fullmatch(dig_text(item, "ts")) and "text" in item for item in data[:20]
    )


def names_in(users: Any) -> dict[str, str]:
    """Return the names in an export's users.json, by user id."""
    return {dig_text(user, "id"): _name(user) for user in dig_list(users)}


def read_channel(
    source: str, messages: list[Any], users: Mapping[str, str]
) -> Iterator[Document | Skip]:
    """Yield a document for each thread about a fault, and skips for the rest."""
    by_stamp = {
        dig_text(message, "ts"): message
        for message in messages
        if _STAMP.fullmatch(dig_text(message, "ts"))
        and not _HOUSEKEEPING.fullmatch(dig_text(message, "subtype"))
    }
    is_one_incident = _ONE_INCIDENT.match(source.rpartition("/")[2])
    threads = defaultdict(list)
    for stamp in sorted(by_stamp, key=float):
        message = by_stamp[stamp]
        thread_stamp = dig_text(message, "thread_ts") or stamp
        threads["" if is_one_incident else thread_stamp].append(message)
    unthreaded = 0
    for thread in threads.values():
        if limits.is_too_long([_words_in(message) for message in thread]):
            yield limits.too_long(f"{source}#{dig_text(thread[0], 'ts')}")
            continue
        document = _document(source, thread, users)
        explains = document.having(CAUSE, RESOLUTION)
        if len(thread) == 1 and not explains:
            unthreaded += 1
        elif explains or is_one_incident or _TROUBLE.search(document.text):
            yield document
        else:
            yield Skip(document.source, "is a thread that tells of no fault")
    if unthreaded:
        yield Skip(source, f"has {plural(unthreaded, 'message')} outside any thread")


def _document(source: str, thread: list[Message], users: Mapping[str, str]) -> Document:
    stamp = dig_text(thread[0], "ts")
    document = Document(f"{source}#{stamp}", key=stamp, facts={words.DETECTED: [stamp]})
    opening = _text(thread[0], users)
    headline = re.sub(r"(?<!\w):[a-z_+\d-]+:|\*\*|^\W*@(?:here|channel)", "", opening)
    first_line = next((line for line in headline.split("\n") if re.search(r"\w", line)), "")
    document.title = one_line(first_line.replace("```text", "").lstrip("# "), MAX_TITLE_BYTES)
    read_prose(document, opening, SYMPTOM, SYMPTOM)
    said = [opening]
    for message in thread[1:]:
        text = _text(message, users)
        if text:
            read_prose(document, text, words.DISCUSSION, words.DISCUSSION)
            author = users.get(dig_text(message, "user")) or _name(message) or "Someone"
            said.append(labelled(escape(author), text))
    document.text = "\n\n".join(said)
    return document


def _name(person: Any) -> str:
    places = [(key, "real_name") for key in ("profile", "user_profile")]
    places += [("profile", "display_name"), ("bot_profile", "name")]
    names = (dig_text(person, *path) for path in (*places, ["real_name"], ["name"], ["username"]))
    return redacted(next(filter(None, names), ""))


def _words_in(message: Message) -> str:
    """Return a message's raw text. An alert from a bot has it in attachments or blocks."""
    texts = [dig_text(message, "text")]
    if not texts[0]:
        texts += [dig_text(block, "text", "text") for block in dig_list(message, "blocks")]
    for attached in dig_list(message, "attachments"):
        own = [dig_text(attached, key) for key in ("pretext", "title", "text")]
        texts += own if any(own) else [dig_text(attached, "fallback")]
    return "\n\n".join(filter(None, texts))


def _text(message: Message, users: Mapping[str, str]) -> str:
    """Return a message as redacted Markdown."""

    def link(found: re.Match[str]) -> str:
        target, _, label = found[1].partition("|")
        if target.startswith(("@", "#", "!")):
            name = label.lstrip("@") or users.get(target[1:]) or target[1:]
            return f"{'#' if target[0] == '#' else '@'}{name}"
        return label if label and target.endswith(label) else f"{label} {target}".strip()

    linked = re.sub(r"<([^<>\n]{1,2000})>", link, _words_in(message))
    pieces = []
    is_code = False
    for piece in linked.split("```"):
        if is_code:
            pieces.append("\n" + fenced(piece.strip("\n")) + "\n")
        else:
            bold = re.sub(r"(?<![\w*])\*([^*\n]+)\*(?![\w*])", r"**\1**", piece)
            pieces.append(re.sub(r"(?m)^[ \t]*• ", "- ", bold))
        is_code = not is_code
    escapes = re.compile(r"&(?:amp|lt|gt);")
    return redacted(escapes.sub(lambda found: html.unescape(found[0]), "".join(pieces)).strip())
