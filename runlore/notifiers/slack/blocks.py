"""A card as a Slack message. One block over a limit fails the whole message, so all is measured.

The title, the footer and the buttons always have room. Lines are dropped from the end.
"""

import json
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import structlog

from runlore.notifiers.accounts import HOW_TO_TELL
from runlore.notifiers.cards import Card, Line, Section
from runlore.notifiers.chat import Shown
from runlore.notifiers.slack import buttons, markup
from runlore.notifiers.slack.api import Json
from runlore.notifiers.slack.errors import RefusedError
from runlore.notifiers.slack.markup import fit, size

log = structlog.get_logger()
T = TypeVar("T")

# Slack's limits. It publishes none for a whole message, but refuses some near 13,000 characters.
_BLOCKS, _TEXT, _BLOCK_ID, _MESSAGE, _PLAIN_MESSAGE = 50, 3000, 255, 12_000, 4000
# Ours, so that a line that escaping makes five times as long does not crowd out the others.
_TITLE, _LINE, _LINK, _CODE, _NOTIFICATION = 600, 1000, 1400, 1500, 300
_CUT = "Cut to fit Slack. All of it is in `{}`"
_UNFIT = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
# Without these, Slack looks for names and addresses in the text, and fetches the addresses.
_INERT = {"parse": "none", "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


@dataclass(frozen=True, slots=True)
class Controls:
    """What a message may invite people to do, because something listens for it."""

    buttons: bool = False
    replies: bool = False
    approvals: bool = False


async def send_card(
    send: Callable[[Json], Awaitable[T]], card: Card, key: str, controls: Controls
) -> T:
    """As blocks, or as plain text if Slack will not have them."""
    try:
        return await send(message(card, key, controls))
    except RefusedError as error:
        if error.code not in _UNFIT:
            raise
        log.warning("a Slack message goes as plain text", incident=card.incident, reason=error.code)
        return await send(_plain_message(card, controls))


def message(card: Card, key: str, controls: Controls) -> Json:
    is_remark = not (card.sections or card.footer)
    title = fit(markup.prose, card.title, _TEXT) if is_remark else _heading(card.title)
    head = [section(title) | {"block_id": block_id(key)}]
    tail = [_context(footer)] if (footer := _small_print(card, controls)) else []
    if controls.buttons and card.answer is not None:
        tail.append(buttons.under_card(Shown(card.incident, card.answer)))
    if controls.approvals and card.approval:
        tail.append(buttons.to_approve(card.approval))
    cut = [_context(_CUT.format(f"runlore incidents {card.incident}".strip()))]
    body: list[Json] = []
    for longer in _growing(card.sections):
        whole = [*head, *longer, *cut, *tail]
        if len(whole) > _BLOCKS or size(json.dumps(whole, ensure_ascii=False)) > _MESSAGE:
            body += cut
            break
        body = longer
    text = fit(markup.escape, card.title, _NOTIFICATION)
    return {"text": text, "blocks": [*head, *body, *tail], **_INERT}


def block_id(key: str) -> str:
    return f"runlore:{key}"[:_BLOCK_ID]


def section(text: str) -> Json:
    return {"type": "section", "text": _mrkdwn(text)}


def _context(text: str) -> Json:
    return {"type": "context", "elements": [_mrkdwn(text)]}


def _mrkdwn(text: str) -> Json:
    """`verbatim` keeps Slack from making links and mentions of bare words."""
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _heading(text: str) -> str:
    return fit(markup.bold, text, _TITLE)


def _growing(sections: tuple[Section, ...]) -> Iterator[list[Json]]:
    """The blocks, with one more line each time. A section goes on in a new block when it must."""
    full: list[Json] = []
    for part in sections:
        text = _heading(part.heading) if part.heading else ""
        for line in part.lines:
            is_item = len(part.lines) > 1 and not line.code and not re.match(r"\d+\. ", line.text)
            shown = "• " * is_item + _line(line)
            if size(f"{text}\n{shown}") > _TEXT:
                full, text = [*full, section(text)], ""
            if text := f"{text}\n{shown}".strip():
                yield [*full, section(text)]
        full += [section(text)] if text else []


def _line(line: Line) -> str:
    shown = fit(markup.prose, line.text, _LINE)
    if line.url and line.url.lower().startswith(("http://", "https://")):
        linked = fit(partial(markup.link, line.url), line.text, _LINK)
        # An address that leaves no room for its label is not cut, which would break it.
        shown = shown if linked.endswith("|…>") else linked
    return f"{shown}\n{fit(markup.code, line.code, _CODE)}" if line.code else shown


def _footer(card: Card, controls: Controls) -> list[Line]:
    return [line for line in card.footer if controls.replies or line.text != HOW_TO_TELL]


def _small_print(card: Card, controls: Controls) -> str:
    text = ""
    for line in _footer(card, controls):
        longer = f"{text}\n{_line(line)}".strip()
        text = longer if size(longer) <= _TEXT else text
    return text


def _plain_message(card: Card, controls: Controls) -> Json:
    footer = _footer(card, controls)
    lines = [Line(card.title), *footer[:1]]
    for part in card.sections:
        lines += [Line(f"\n{part.heading}"), *part.lines]
    lines += footer[1:]
    text = "\n".join(filter(None, (s for line in lines for s in (line.text, line.url, line.code))))
    # An edit keeps the old blocks unless it names none.
    return {"text": fit(markup.escape, text, _PLAIN_MESSAGE), "blocks": [], **_INERT}
