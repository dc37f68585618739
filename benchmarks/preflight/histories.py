"""A seeded history of one team's changes, with planted patterns and unforeseeable failures.

It imports nothing of RunLore.
"""

import random
from datetime import timedelta, timezone

from benchmarks.preflight.patterns import Kinds, Traits

SYMPTOMS = ["requests timed out", "pods restarted", "the error rate rose", "the queue backed up"]
FAULTS = ["pool exhausted", "lock contention", "stale cache", "handshake refused", "quota reached"]
ACCIDENTS = ["a node died", "a zone outage", "a typo", "an expired certificate", "a full disk"]

# A pattern does not bite every time.
BITES = 0.95
# The share of failures whose cause is on record.
TOLD = 0.7


def history(
    seed: int,
    kinds: Kinds,
    length: int,
    *,
    accidents: float = 0.02,
    planted: int = 3,
    share: float = 0.05,
) -> list[dict]:
    """Replay lines. Each pattern is planted in that share of the changes, give or take 2%.

    Other changes meet it by chance, so its real share can be larger.
    `planted` names the kind that a change matches. RunLore ignores that key.
    """
    rng = random.Random(seed)
    team, chosen = kinds.team, rng.sample(sorted(kinds.by_name), planted)
    patterns = {kind: kinds.by_name[kind](Traits(team, rng)) for kind in chosen}
    faults = dict(zip(patterns, rng.sample(FAULTS, planted), strict=True))
    shares = [rng.uniform(share - 0.02, share + 0.02) for _ in patterns]
    zone = timezone(timedelta(hours=rng.choice([-8, -5, 0, 1, 5.5, 9])))
    drafts = [team.ordinary(rng, zone, length) for _ in range(length)]
    for draft in drafts:
        for trait in rng.choices([*patterns.values(), []], [*shares, 1 - sum(shares)])[0]:
            trait.give(draft)
    lines = []
    for number, draft in enumerate(sorted(drafts, key=lambda d: d.at)):
        # The end of the name of the kinds that do not bite in this half of the history.
        dormant = "later fixed" if number > length / 2 else "starting late"
        met = (kind for kind, traits in patterns.items() if all(t.has(draft) for t in traits))
        kind = next((kind for kind in met if not kind.endswith(dormant)), None)
        cause = None
        if kind and rng.random() < BITES:
            culprit = patterns[kind][0].name if rng.random() < 0.5 else ""
            cause = f"{culprit} {faults[kind]}, and {rng.choice(SYMPTOMS)}".strip()
        elif rng.random() < accidents:
            cause = f"{rng.choice(ACCIDENTS)}, and {rng.choice(SYMPTOMS)}"
        is_told = rng.random() < TOLD and cause
        lines.append(
            {
                "id": f"c{number + 1}",
                "at": draft.at.isoformat(),
                "services": draft.services,
                "files": team.files_of(draft),
                "dependencies": [f"{name}@{v}" for name, v in draft.dependencies.items()],
                "summary": f"Change {draft.services[0]}",
                "failed": bool(cause),
                "planted": kind,
            }
            | ({"cause": cause} if is_told else {})
        )
    return lines
