"""Answers from the database: what fires now, what was noisiest, and what keeps coming back."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from runlore.ask.audience import Audience
from runlore.ask.history import Occurrence
from runlore.ask.question import Period
from runlore.ask.response import Statement, Topic
from runlore.catalog.search import Index
from runlore.db.schema import episodes
from runlore.incidents import reports
from runlore.incidents import store as incidents
from runlore.incidents.model import Incident
from runlore.incidents.reports import Report, label
from runlore.incidents.store import Filter
from runlore.util.masking import mask
from runlore.util.text import one_line, plural
from runlore.util.time import format_duration

# Past this, a note says how many more there are.
_MAX_FIRING = 300
_MAX_READ = 5000
_MAX_RANKED = 10
_MAX_CITES = 8
_TEXT_BYTES = 300


def firing(
    connection: sa.Connection, audience: Audience, now: datetime
) -> tuple[list[Statement], int]:
    """Return a line for each root that fires, the most severe first, and how many are left out."""
    every, _ = incidents.newest(connection, _MAX_READ, 0, Filter(is_firing=True))
    visible = audience.visible(connection, [incident.id for incident in every])
    by_root: dict[str, list[Incident]] = defaultdict(list)
    for incident in sorted(every, key=lambda incident: (incident.priority, incident.id)):
        if incident.id in visible:
            by_root[incident.root_key or incident.group_key].append(incident)
    groups = list(by_root.values())
    shown = groups[:_MAX_FIRING]
    firsts = reports.of(connection, [group[0].id for group in shown], most_episodes=1)
    lines = [_root_line(first, group, now) for first, group in zip(firsts, shown, strict=True)]
    return lines, len(groups) - len(lines)


def noisiest(connection: sa.Connection, audience: Audience, period: Period) -> list[Statement]:
    """Return the rules that fired most often in a period."""
    row = episodes.c
    rule = row.alert["labels"]["alertname"].as_string().label("rule")
    query = sa.select(rule, row.incident_id, sa.func.count()).group_by("rule", row.incident_id)
    if period.since:
        query = query.where(row.starts_at >= period.since)
    if period.until:
        query = query.where(row.starts_at < period.until)
    rows = connection.execute(query.order_by(row.incident_id.desc())).all()
    visible = audience.visible(connection, {number for _, number, _ in rows})
    firings: Counter[str] = Counter()
    cites: dict[str, list[str]] = defaultdict(list)
    for name, number, count in rows:
        if name and number in visible:
            firings[name] += count
            cites[name].append(label(number))
    return [
        Statement(
            Topic.NOISE,
            f"{name} fired {plural(count, 'time')}, in {plural(len(cites[name]), 'incident')}.",
            tuple(cites[name][:_MAX_CITES]),
        )
        for name, count in firings.most_common(_MAX_RANKED)
    ]


def recurring(past: Sequence[Occurrence], index: Index, period: Period) -> list[Statement]:
    """Return the faults that came more than once: those of one entry, or with one finding."""
    by_fault: dict[tuple[str, ...], list[Occurrence]] = defaultdict(list)
    for occurrence in past:
        fault = (occurrence.resource, mask(occurrence.finding or occurrence.alerts))
        if period.covers(occurrence.at):
            by_fault[(occurrence.identity,) if occurrence.identity else fault].append(occurrence)
    repeated = sorted((times for times in by_fault.values() if len(times) > 1), key=len)
    return [_fault_line(times, index) for times in reversed(repeated[-_MAX_RANKED:])]


def _root_line(report: Report, group: Sequence[Incident], now: datetime) -> Statement:
    since = min(one.latest_start if one.relapses else one.started_at for one in group)
    text = f"{report.resource}, {report.severity}, for {format_duration(now - since)}: "
    text += report.shown_verdict.title
    cites = tuple(label(incident.id) for incident in group)
    return Statement(Topic.FIRING, one_line(text, _TEXT_BYTES), cites)


def _fault_line(times: Sequence[Occurrence], index: Index) -> Statement:
    latest = max(times, key=lambda occurrence: occurrence.at)
    entry = index.by_identity.get(latest.identity or "")
    what = entry.title if entry else latest.finding or latest.alerts
    text = f"{len(times)} times, last on {latest.at:%Y-%m-%d} on {latest.resource}: {what}"
    cites = tuple(occurrence.cite for occurrence in times[:_MAX_CITES])
    return Statement(Topic.RECURRING, one_line(text, _TEXT_BYTES), cites)
