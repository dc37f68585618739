"""The tables as they are now, and the conversion of values for their JSON columns.

Any change to a table needs a migration, and a test compares the two. The comment above each table
names the module that has its queries.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter

from runlore.db.columns import Instant, Key, Number, Text

# The newest migration. Knowing it here spares every start the import of Alembic.
HEAD = "0003"
# The `priority` of a critical alert. A less severe one has a higher number.
TOP_PRIORITY = 0

T = TypeVar("T")


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(value: object) -> Any:
    """Return a value, usually a dataclass, as plain JSON data."""
    return _adapter(type(value)).dump_python(value, mode="json")


def from_json(kind: type[T], data: Any) -> T:
    """Return the value of this type that `to_json` made the data from.

    Stored documents outlive the code: a new field needs a default, and none may be renamed.
    """
    value: T = _adapter(kind).validate_python(data)
    return value


metadata = sa.MetaData()


def _table(name: str, *parts: sa.Column[Any] | sa.Index) -> sa.Table:
    key = sa.Column("id", Number, primary_key=True)
    return sa.Table(name, metadata, key, *parts, sqlite_autoincrement=True)


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


# Batches of alerts that were acknowledged and are not yet admitted: `incidents/inbox.py`.
inbox = _table(
    "inbox",
    _required("received_at", Instant),
    _required("priority", Number),
    _required("alerts", sa.JSON),
    # Set once admitting it has failed: how often, why, and when it is tried again.
    sa.Column("attempts", Number),
    sa.Column("error", Text),
    sa.Column("due_at", Instant),
)

# Incidents: `incidents/store.py`.
incidents = _table(
    "incidents",
    _required("group_key", Key, index=True),
    _required("cluster", Text),
    _required("subject", sa.JSON),
    _required("priority", Number),
    _required("started_at", Instant),
    _required("latest_start", Instant),
    sa.Column("resolved_at", Instant),
    _required("relapses", Number),
    # Set once it is diagnosed: the key of the failed object that it traces to, or its own.
    sa.Column("root_key", Key, index=True),
    sa.Column("parent_id", Number),
    sa.Column("answer_id", Number),
    # The triage that stands in while a model works.
    sa.Column("preliminary", sa.JSON(none_as_null=True)),
    # When chat was first told of it, and since when it has been waiting for the digest instead.
    sa.Column("posted_at", Instant),
    sa.Column("held_at", Instant, index=True),
    _required("status", Text, server_default="firing"),
    sa.Column("ended_by", Text),
    _required("target", sa.JSON, server_default="{}"),
    sa.Column("steady", sa.JSON(none_as_null=True)),
)

# Each time that an alert fired, from its start to its resolve: `incidents/episodes.py`.
episodes = _table(
    "episodes",
    _required("series", Text),
    _required("starts_at", Instant),
    sa.Column("ends_at", Instant),
    _required("state", Text),
    _required("incident_id", Number),
    _required("group_key", Key),
    _required("route", Key),
    _required("alert", sa.JSON),
    # When its sender last spoke of it, and its longest silence while it fired, in seconds.
    sa.Column("heard_at", Instant),
    _required("longest_silence", sa.Double, server_default="0"),
    # False while only its resolve has come.
    _required("was_firing", sa.Boolean, server_default=sa.true()),
    sa.Index("ix_episodes_series", "series", "starts_at", unique=True),
    sa.Index("ix_episodes_incident", "incident_id", "state", "starts_at"),
    sa.Index(
        "ix_episodes_ended", "incident_id", "ends_at", sqlite_where=sa.text("ends_at IS NOT NULL")
    ),
    sa.Index("ix_episodes_group", "group_key", "starts_at"),
    sa.Index("ix_episodes_route", "route", "state"),
)

# Every verdict, with the evidence that it rests on: `incidents/answers.py`.
answers = _table(
    "answers",
    _required("incident_id", Number, index=True),
    _required("at", Instant),
    sa.Column("identity", Key),
    _required("verdict", sa.JSON),
    _required("observation", sa.JSON),
    _required("trace", sa.JSON),
)

# Work that is due for an incident, such as a diagnosis: `incidents/jobs.py`.
jobs = _table(
    "jobs",
    _required("incident_id", Number, index=True),
    _required("kind", Text),
    _required("priority", Number),
    _required("due_at", Instant),
    _required("attempts", Number),
    sa.Column("claim", Text),
    sa.Column("claimed_until", Instant),
    sa.Column("observation", sa.JSON(none_as_null=True)),
    # Set once it is set aside.
    sa.Column("error", Text),
    sa.Index("ix_jobs_due", "due_at"),
)

# What happened to each incident. Rows are only ever appended: `incidents/ledger.py`.
ledger = _table(
    "ledger",
    _required("what", Text),
    _required("at", Instant),
    _required("incident", Number, index=True),
    sa.Column("answer", Number),
    sa.Column("identity", Key, index=True),
    sa.Column("actor", Text),
    _required("data", sa.JSON),
    sa.Index("ix_ledger_what", "what", "at"),
)

# Messages that wait to be sent: `runtime/outbox.py`.
outbox = _table(
    "outbox",
    _required("destination", Key),
    _required("key", Key),
    _required("incident_id", Number),
    sa.Column("answer_id", Number),
    _required("payload", sa.JSON),
    _required("created_at", Instant),
    _required("due_at", Instant),
    _required("attempts", Number),
    sa.Column("error", Text),
    # How many of its attempts have failed for a reason other than an outage.
    _required("refusals", Number, server_default="0"),
    # It keeps failing, and later messages no longer wait for it.
    _required("is_set_aside", sa.Boolean, server_default=sa.false()),
    sa.Index("ix_outbox_key", "destination", "key", unique=True),
    sa.Index("ix_outbox_incident", "destination", "incident_id"),
)

# Lessons on their way into the catalog, and what became of them: `proposals/store.py`.
proposals = _table(
    "proposals",
    _required("identity", Key, index=True),
    _required("incident_id", Number, index=True),
    _required("at", Instant),
    sa.Column("answer_id", Number),
    _required("origin", Text),
    _required("state", Text, index=True),
    _required("branch", Key, index=True),
    sa.Column("plan", sa.JSON(none_as_null=True)),
    _required("proposal", sa.JSON),
    sa.Column("review", sa.JSON(none_as_null=True)),
    _required("number", Number),
    _required("is_edited", sa.Boolean),
)

# The changes that were found in an incident's evidence: `incidents/answers.py`.
changes = _table(
    "changes",
    _required("incident_id", Number, index=True),
    _required("key", Key),
    _required("resource", Key, index=True),
    sa.Column("at", Instant),
    _required("change", sa.JSON),
)

# The history of changes that preflight rates a new one against: `preflight/store.py`.
deploys = _table(
    "deploys",
    _required("key", Key),
    _required("at", Instant, index=True),
    _required("change", sa.JSON),
    _required("is_applied", sa.Boolean),
    sa.Column("rating", sa.JSON(none_as_null=True)),
    sa.Column("reported", sa.Boolean),
    _required("cause", Text),
    _required("incidents", sa.JSON),
    sa.Column("unread_since", Text, index=True),
    # For counting: the rating's risk, and the outcome as it will be once the quiet window is over.
    sa.Column("risk", Text),
    sa.Column("failed", sa.Boolean, index=True),
    sa.Index("ix_deploys_key", "key", unique=True),
)

# The chat messages that were posted, so that they can be edited: `notify/posts.py`.
posts = _table(
    "posts",
    _required("chat", Text),
    _required("incident_id", Number, index=True),
    _required("role", Text),
    _required("ref", Key, index=True),
    sa.Column("answer_id", Number),
    _required("digest", Text),
    _required("at", Instant),
)

# Fixes that are offered for approval: `actions/store.py`.
offers = _table(
    "offers",
    _required("token", Key, index=True, unique=True),
    _required("incident_id", Number, index=True),
    _required("stage", Text),
    # None while it has no work ahead.
    sa.Column("due_at", Instant, index=True),
    _required("offer", sa.JSON),
)

# Small values by owner and key: `db/notes.py`.
notes = _table(
    "notes",
    _required("owner", Key),
    _required("key", Key),
    _required("value", sa.JSON),
    # Set if it is to be pruned with an incident.
    sa.Column("incident_id", Number, index=True),
    sa.Index("ix_notes_key", "owner", "key", unique=True),
)
