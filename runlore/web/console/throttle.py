"""Slows the guessing of the token. Each process counts for itself.

Behind a proxy everyone has one address, so it must be hard to shut others out by accident: a stale
token that is sent again and again is one guess, and a session that is live needs no token.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

# More than a person mistypes, and 14,400 guesses a day.
GUESSES, WINDOW_SECONDS = 10, 60
# Bounds the memory. Past it, the address that has been quiet longest is forgotten.
_ADDRESSES = 10_000


@dataclass(frozen=True, slots=True)
class Throttle:
    clock: Callable[[], float] = time.monotonic
    # For each address, when each wrong token was first tried, by its hash.
    _wrong: dict[str, dict[int, float]] = field(default_factory=dict)

    def wait_for(self, address: str) -> int:
        """The seconds until a token from there is looked at again, or 0."""
        recent = self._recent(address)
        if len(recent) < GUESSES:
            return 0
        return math.ceil(min(recent.values()) + WINDOW_SECONDS - self.clock())

    def note_wrong(self, address: str, guess: str) -> None:
        recent = {hash(guess): self.clock()} | self._recent(address)
        self._wrong.pop(address, None)
        self._wrong[address] = recent
        if len(self._wrong) > _ADDRESSES:
            del self._wrong[next(iter(self._wrong))]

    def _recent(self, address: str) -> dict[int, float]:
        since = self.clock() - WINDOW_SECONDS
        return {guess: at for guess, at in self._wrong.get(address, {}).items() if at > since}
