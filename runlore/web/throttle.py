"""Counts wrong tokens by address, for the API and the console together.

Webhooks are never throttled. Behind a proxy a guesser shares the sender's address, and must not be
able to keep alerts out. A token that is too long to guess is not throttled either.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

# Ten a minute is more than a person mistypes, and allows only 14,400 guesses a day.
MAX_GUESSES = 10
WINDOW_SECONDS = 60
# As long as 128 random bits in hexadecimal. The chart generates 40 characters.
UNGUESSABLE_CHARS = 32
# Bounds the throttle's memory. Past it, the address that has been quiet longest is forgotten.
_MAX_ADDRESSES = 10_000


@dataclass(frozen=True, slots=True)
class Throttle:
    """Slows the guessing of the token. Each process counts for itself.

    Behind a proxy everyone has one address, so it must be hard to lock others out by accident. A
    stale token that is sent again and again counts as one guess, and a live session needs no token.
    """

    clock: Callable[[], float] = time.monotonic
    is_on: bool = True
    # For each address, the hashes of its wrong tokens, and when each was first tried.
    _wrong: dict[str, dict[int, float]] = field(default_factory=dict)

    @classmethod
    def for_token(cls, token: str) -> "Throttle":
        """Return a throttle that is on only if this token is short enough to guess."""
        return cls(is_on=len(token) < UNGUESSABLE_CHARS)

    def seconds_to_wait(self, address: str) -> int:
        """Return how long it is until a token from this address is checked again, or 0."""
        recent = self._recent_guesses(address)
        if not self.is_on or len(recent) < MAX_GUESSES:
            return 0
        return math.ceil(min(recent.values()) + WINDOW_SECONDS - self.clock())

    def record_wrong(self, address: str, guess: str) -> None:
        """Count a wrong token against an address."""
        recent = self._recent_guesses(address)
        recent.setdefault(hash(guess), self.clock())
        # Insert the address anew, so that the dict stays in order of the last guess.
        self._wrong.pop(address, None)
        self._wrong[address] = recent
        if len(self._wrong) > _MAX_ADDRESSES:
            quietest = next(iter(self._wrong))
            del self._wrong[quietest]

    def _recent_guesses(self, address: str) -> dict[int, float]:
        since = self.clock() - WINDOW_SECONDS
        return {guess: at for guess, at in self._wrong.get(address, {}).items() if at > since}
