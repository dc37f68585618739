"""Two made-up teams, and the changes that each makes on an ordinary day."""

import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone


@dataclass
class Draft:
    at: datetime
    services: list[str]
    files: list[str]
    dependencies: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Team:
    """Names are set apart by spaces."""

    # With how often each changes. A busy one is in many changes that fail.
    services: dict[str, int]
    libraries: str
    # The folder of the services, the files in each, and folders that belong to none.
    home: str
    sources: str
    shared: str
    # The file in a service that every bump edits, if there is one.
    manifest: str
    # How often it deploys on each weekday, its working hours, and its changes a week.
    days: list[int]
    hours: range
    pace: int

    def ordinary(self, rng: random.Random, zone: timezone, length: int) -> Draft:
        at = datetime(2025, 1, 6, tzinfo=zone) + timedelta(
            weeks=rng.randrange(length // self.pace),
            days=rng.choices(range(7), self.days)[0],
            hours=rng.choice(self.hours) if rng.random() < 0.92 else rng.randrange(24),
            minutes=rng.randrange(60),
        )
        count = rng.choice([1, 1, 1, 2])
        services = sorted({*rng.choices([*self.services], [*self.services.values()], k=count)})
        sources = rng.sample(self.sources.split(), rng.randint(1, 2))
        draft = Draft(at, services, [f"{self.home}/{s}/{p}" for s in services for p in sources])
        if rng.random() < 0.15:
            folder = rng.choice(self.shared.split())
            draft.files.append(f"{folder}/{rng.choice(['main', rng.randrange(40)])}.yaml")
        for name in rng.sample(self.libraries.split(), rng.choice([0, 0, 0, 1, 1, 2])):
            draft.dependencies[name] = version(rng)
        return draft

    def files_of(self, draft: Draft) -> list[str]:
        is_edited = self.manifest and draft.dependencies
        return draft.files + [
            f"{self.home}/{s}/{self.manifest}" for s in draft.services if is_edited
        ]


def version(rng: random.Random, start: str = "") -> str:
    given = start.split(".") if start else []
    parts = (rng.randint(1, 3), rng.randrange(4), rng.randrange(3))
    return ".".join([*given, *map(str, parts[len(given) :])])


SHOP = Team(
    services={"gateway": 8, "orders": 4, "billing": 3, "search": 2, "mailer": 2}
    | {"ledger": 1, "catalog": 1, "reports": 1},
    libraries="psycopg redis grpcio celery boto3 httpx pydantic kafka lxml jinja2 numpy pillow "
    "sentry-sdk uvicorn",
    home="services",
    sources="api/routes.py api/auth.py core/models.py core/jobs.py README.md",
    shared="infra/dns infra/network db/migrations charts/ingress config/flags",
    manifest="",
    days=[10, 10, 10, 10, 6, 1, 1],
    hours=range(8, 19),
    pace=12,
)
FREIGHT = Team(
    services={"portal": 5, "tracking": 4, "quotes": 3, "routing": 3, "customs": 2}
    | {"invoices": 2, "depot": 2, "fleet": 1, "sms": 1},
    libraries="pgx ioredis fastify amqplib knex undici zod luxon sharp bullmq pino aws-sdk "
    "protobufjs helmet jose ws",
    home="apps",
    sources="src/server.ts src/handlers.ts src/client.ts src/queue.ts src/types.ts src/metrics.ts "
    "test/api.test.ts deploy/values.yaml",
    shared="platform/mesh platform/queues clusters/prod policies/quota",
    manifest="package.json",
    days=[8, 10, 10, 9, 8, 0, 0],
    hours=range(7, 20),
    pace=20,
)
