"""How a re-index, in its thread, makes way for more urgent work."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

T = TypeVar("T")


class Pace(Protocol):
    """Passes the items on, and may rest between them. `iter` never does."""

    def __call__(self, items: Iterable[T], /) -> Iterator[T]: ...
