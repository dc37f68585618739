"""Decides when a message gives up on its routed channel, and words why it is in the default one."""

from dataclasses import replace

from runlore.notify.cards import LINE_BYTES, Card, CardLine
from runlore.util.errors import DeclinedError, InputError, RunLoreError, UnavailableError
from runlore.util.text import one_line

# About 3 s of failures. A room on a server that is down is never refused, and only fails.
MOST_ATTEMPTS = 3


def is_unusable(error: RunLoreError, attempts: int) -> bool:
    """Return whether an error shows that the channel cannot be used. A rate limit does not."""
    if isinstance(error, DeclinedError | InputError):
        return True
    is_limited = isinstance(error, UnavailableError) and error.retry_after is not None
    return attempts >= MOST_ATTEMPTS and not is_limited


def excuse_for(channel: str, error: RunLoreError) -> str:
    """Say why a message is not in its own channel."""
    return one_line(f"⚠️ Posted here because {channel} cannot be used. {error}", LINE_BYTES)


def with_excuse(card: Card, excuse: str) -> Card:
    """Add an excuse, if there is one, under the first line of the card's small print."""
    if not excuse:
        return card
    return replace(card, footer=(*card.footer[:1], CardLine(excuse), *card.footer[1:]))
