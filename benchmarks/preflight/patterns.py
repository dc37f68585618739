"""The kinds of pattern that are planted.

A pattern is a test on a change, so one that happens to match fails as a planted one does.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from benchmarks.preflight.teams import FREIGHT, SHOP, Draft, Team, version


@dataclass(frozen=True)
class Trait:
    has: Callable[[Draft], bool]
    give: Callable[[Draft], None]
    # What a person might call it in a cause.
    name: str = ""


@dataclass(frozen=True)
class Traits:
    """Draws traits that a team's changes can have."""

    team: Team
    rng: random.Random

    def dependency(self, start: str = "") -> Trait:
        name, prefix = self.rng.choice(self.team.libraries.split()), start and f"{start}."
        return Trait(
            lambda d: name in d.dependencies and d.dependencies[name].startswith(prefix),
            lambda d: d.dependencies.update({name: version(self.rng, start)}),
            name,
        )

    def directory(self) -> Trait:
        name = self.rng.choice(self.team.shared.split())
        return Trait(
            lambda d: any(file.startswith(f"{name}/") for file in d.files),
            lambda d: d.files.append(f"{name}/{self.rng.randrange(40)}.yaml"),
            name,
        )

    def file(self) -> Trait:
        name = f"{self.rng.choice(self.team.shared.split())}/main.yaml"
        return Trait(lambda d: name in d.files, lambda d: d.files.append(name), name)

    def in_its_service(self, sign: str, *paths: str) -> Trait:
        """One of these paths, each of which holds the sign."""

        def give(draft: Draft) -> None:
            draft.files.append(f"{self.team.home}/{draft.services[0]}/{self.rng.choice(paths)}")

        return Trait(lambda d: any(sign in file for file in d.files), give)

    def service(self, skipping: int = 1) -> Trait:
        """Any but the busiest."""
        name = self.rng.choice([*self.team.services][skipping:])

        def give(draft: Draft) -> None:
            draft.files = [path.replace(draft.services[0], name) for path in draft.files]
            draft.services = [name]

        return Trait(lambda d: name in d.services, give, name)

    def weekday(self, among: range = range(5)) -> Trait:
        day = self.rng.choice(among)

        def give(draft: Draft) -> None:
            draft.at += timedelta(days=day - draft.at.weekday())

        return Trait(lambda d: d.at.weekday() == day, give)

    def hours(self, length: int, starts: range = range(9, 17)) -> Trait:
        first = self.rng.choice(starts)
        window = [(first + step) % 24 for step in range(length)]

        def give(draft: Draft) -> None:
            draft.at = draft.at.replace(hour=self.rng.choice(window))

        return Trait(lambda d: d.at.hour in window, give)


@dataclass(frozen=True)
class Kinds:
    team: Team
    # One whose name ends in "later fixed" bites in the first half, "starting late" in the second.
    by_name: dict[str, Callable[[Traits], list[Trait]]]


# The logic was tuned on these.
DEVELOPMENT = Kinds(
    SHOP,
    {
        "dependency": lambda t: [t.dependency()],
        "major version": lambda t: [t.dependency("4")],
        "two dependencies": lambda t: [t.dependency(), t.dependency()],
        "dependency in a service": lambda t: [t.dependency(), t.service()],
        "dependency, later fixed": lambda t: [t.dependency()],
        "file": lambda t: [t.file()],
        "directory": lambda t: [t.directory()],
        "directory in some hours": lambda t: [t.directory(), t.hours(3)],
        "directory, starting late": lambda t: [t.directory()],
        "service": lambda t: [t.service(5)],
        "service on a weekday": lambda t: [t.service(), t.weekday()],
        "weekday": lambda t: [t.weekday(range(4, 7))],
        "weekly job": lambda t: [t.weekday(), t.hours(2)],
        "hour": lambda t: [t.hours(1, range(7, 20))],
        "nightly job, starting late": lambda t: [t.hours(2, range(1, 5))],
        "across midnight": lambda t: [t.hours(4, range(22, 24))],
    },
)
# Never tune on these. If you do, they move to the development set, and new ones take their place.
HELD_OUT = Kinds(
    FREIGHT,
    {
        "minor version": lambda t: [t.dependency("2.7")],
        "dependency on a weekday": lambda t: [t.dependency(), t.weekday()],
        "dependency with a directory": lambda t: [t.dependency(), t.directory()],
        "file name in any service": lambda t: [t.in_its_service("/Dockerfile", "Dockerfile")],
        "folder in any service": lambda t: [
            t.in_its_service("/schema/", "schema/tables.ts", "schema/seed.json", "schema/up.sh")
        ],
        "file type": lambda t: [t.in_its_service(".proto", "api.proto", "src/events.proto")],
        "folder of one service": lambda t: [
            t.service(),
            t.in_its_service("/cache/", "cache/keys.ts", "cache/ttl.ts"),
        ],
        "service in some hours": lambda t: [t.service(), t.hours(2)],
        "Friday evening": lambda t: [t.weekday(range(4, 5)), t.hours(4, range(16, 19))],
        "service, starting late": lambda t: [t.service(6)],
    },
)
