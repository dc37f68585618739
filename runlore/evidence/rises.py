"""Finds where something has become more frequent in a sequence, such as a log or a set of traces.

The things that are counted are *marks*, given as their positions in the sequence. If lines 3, 90,
92, 95 and 99 of a hundred are errors, those are the marks, and they rise from the one at index 1.
"""

import math
from collections.abc import Sequence

# Fewer marks than this are a blip.
SUSTAINED = 3
# The log-likelihood ratio from which a rise is not put down to chance. A log has dozens of kinds
# of line, each with many places where a rise could begin, so this is about one in a thousand.
_SIGNIFICANT = 7.0
# A share must also grow this many times, or a busy hour would count.
_GROWTH = 4
# Marks have stopped if the sequence has gone on for this many of their usual gaps without one.
_GAPS_UNTIL_OVER = 6


def start_of_rise(marks: Sequence[int], total: int, min_ratio: float = _SIGNIFICANT) -> int | None:
    """Return the index of the mark from which marks are more frequent, if they still are.

    It takes the split into a before and an after that is the most likely, against there being one
    rate throughout. `min_ratio` is the log-likelihood ratio that this split must reach.
    """
    steady = _log_likelihood(len(marks), total)
    best, best_ratio = None, min_ratio
    for index, position in enumerate(marks[: len(marks) - SUSTAINED + 1]):
        # `index` of the first `position` items are marks, and `later` of the `remaining` ones.
        later, remaining = len(marks) - index, total - position
        if position and later / remaining > _GROWTH * index / position:
            ratio = _log_likelihood(index, position) + _log_likelihood(later, remaining) - steady
            if ratio > best_ratio:
                best, best_ratio = index, ratio
    return best if best is not None and goes_on(marks[best:], total) else None


def start_of_trouble(marks: Sequence[int], total: int) -> int | None:
    """Like `start_of_rise`, but also find marks that have come back after a calm stretch.

    An earlier outage in the same log would make this one look usual. So if there is no rise
    overall, it looks again without all that came before the longest gap between two marks.
    """
    start = start_of_rise(marks, total)
    if start is not None or len(marks) <= SUSTAINED:
        return start
    resumed = max(range(1, len(marks)), key=lambda index: marks[index] - marks[index - 1])
    calm_start = marks[resumed - 1] + 1
    later = [mark - calm_start for mark in marks[resumed:]]
    # The longest of many gaps is long even by chance, so the bar rises with their number.
    start = start_of_rise(later, total - calm_start, _SIGNIFICANT + math.log(len(marks)))
    return None if start is None else resumed + start


def goes_on(marks: Sequence[int], total: int) -> bool:
    """Return whether marks are more than a blip, and have not stopped."""
    if len(marks) < SUSTAINED:
        return False
    usual_gap = (marks[-1] - marks[0]) / (len(marks) - 1)
    return total - marks[-1] <= _GAPS_UNTIL_OVER * usual_gap


def _log_likelihood(marked: int, total: int) -> float:
    """Return the log-likelihood of so many marks among `total` items, at their own rate."""
    return sum(part * math.log(part / total) for part in (marked, total - marked) if part)
