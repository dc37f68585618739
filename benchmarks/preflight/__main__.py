"""Prints the table of docs/project/measurements.md.

Run `python -m benchmarks.preflight development|held_out`, which takes about four minutes.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

from benchmarks.preflight.histories import history
from benchmarks.preflight.patterns import DEVELOPMENT, HELD_OUT, Kinds
from runlore.preflight.changes import read_report
from runlore.preflight.replay import Score, replay

SETS = {"development": (DEVELOPMENT, range(60)), "held_out": (HELD_OUT, range(4000, 4060))}
# A history's length, its patterns, the share that fails by accident, and each pattern's share.
SHAPES = [(length, 3, 0.02, 0.05) for length in (150, 200, 300, 600)]
SHAPES += [(300, 1, 0.02, 0.05), (300, 3, 0.08, 0.05), (24, 3, 0.05, 0.15)]
COLUMNS = ["Changes", "Patterns", "Accidents", "Failed", "Recall", "Oracle", "False alarms"]
COLUMNS += ["Precision", "Third", "Later", "On target"]


def row(kinds: Kinds, seeds: range, shape: tuple[int, int, float, float]) -> list[str]:
    """Replay one history for each seed, and return the cells of their row."""
    length, planted, accidents, share = shape
    scores, thirds, later = [], [], []
    for seed in seeds:
        lines = history(seed, kinds, length, accidents=accidents, planted=planted, share=share)
        warned = [rating.risk == "high" for rating in replay([*map(read_report, lines)])]
        scores.append(Score.of(zip(warned, (line["failed"] for line in lines), strict=True)))
        for failures in _failures_by_pattern(lines, warned):
            thirds += failures[2:3]
            later += failures[3:]
    total = sum(scores, Score())
    failed = total.caught + total.missed
    met = sum((s.recall or 0) >= 0.7 and (s.false_alarm_rate or 0) <= 0.05 for s in scores)
    oracle = (len(thirds) + len(later)) / failed
    shares = (failed / length / len(seeds), total.recall, oracle, total.false_alarm_rate)
    shares += (total.precision, sum(thirds) / len(thirds), sum(later) / len(later))
    given = [str(length), str(planted), f"{accidents:.0%}"]
    return [*given, *(f"{share:.1%}" for share in shares), f"{met} of {len(seeds)}"]


def _failures_by_pattern(lines: list[dict], warned: list[bool]) -> Iterator[list[bool]]:
    """Yield a list for each planted pattern: whether each of its failures was warned of."""
    found = defaultdict(list)
    for line, is_warned in zip(lines, warned, strict=True):
        if line["planted"] and line["failed"]:
            found[line["planted"]].append(is_warned)
    yield from found.values()


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in SETS:
        sys.exit(f"usage: python -m benchmarks.preflight {'|'.join(SETS)}")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for shape in SHAPES:
        print(f"| {' | '.join(row(*SETS[sys.argv[1]], shape))} |", flush=True)
