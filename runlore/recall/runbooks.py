"""Finds the team's runbook for a firing alert, and reads its first checks.

A runbook says what to do whenever an alert fires. It proves nothing, and earns no trust.
"""

import re
from collections.abc import Sequence
from enum import IntEnum

from runlore.catalog import markdown
from runlore.catalog.entry import Entry
from runlore.catalog.format import is_irreversible
from runlore.evidence.model import Observation
from runlore.recall.proof import reach_of
from runlore.verdict import Step

_TYPES = ("playbook", "runbook")
# A line such as `**Alerts:** HighLatency, HighErrorRate`.
_ALERT_LINE = re.compile(r"(?im)^[^\w\n]*alert(?:s|[ _]?names?)?[^\w\n]*[:|].*")
# A name such as `KubeAPIDown` or `disk_full`, which unlike `Down` is no ordinary word.
_COMPOUND = re.compile(r"\S*(?:[a-z][A-Z]|[A-Z]{2}[a-z]|\w[_-]\w)\S*")
_LINK = re.compile(r"\[([^\[\]\n]*)\](?:\(([^)\n]{0,2000})\)|\[\w*\])")
_FIRST_LINE_OF_CODE = re.compile(r"(?s)```[^\n]*+\n *+([^\n]++).*?```")
_TAG = re.compile(r"</?(?:details|summary)>")
_PLACEHOLDERS = ("", "todo", "tbd", "na", "tobeadded")


class _Naming(IntEnum):
    """How plainly an entry names an alert."""

    NOT = 0
    IN_SYMPTOM = 1
    LISTED = 2  # in its title, a heading, a tag or a line that lists its alerts
    AS_TITLE = 3


def find_runbook(entries: Sequence[Entry], observation: Observation) -> Entry | None:
    """Return the runbook that names one of the alerts most plainly. `entries` are in scope."""
    own = [entry for entry in entries if not (entry.seeded or entry.commons or entry.derived)]
    # An imported runbook that has no fix is an open case.
    runbooks = [
        e for e in own if e.type.lower() in _TYPES or (e.is_open_case and not e.occurred_at)
    ]
    by_urgency = sorted(observation.alerts, key=lambda alert: (not alert.firing, alert.priority))
    for name in dict.fromkeys(alert.name for alert in by_urgency if _letters(alert.name)):
        named = [entry for entry in runbooks if _naming(entry, name)]
        if named:
            # One that is written for this workload goes before one for all.
            return max(
                named,
                key=lambda e: (reach_of(e, observation), _naming(e, name), not e.is_open_case),
            )
    return None


def checks_in(runbook: Entry) -> list[Step]:
    """Return the points of a runbook's Diagnosis section, or if there are none, its steps.

    The lines after a check's first are code. No check has an operation, since nothing may be
    offered for approval unless evidence calls for it.
    """
    points = [point for section in _diagnosis(runbook) for point in section.points]
    written = [Step(p, not is_irreversible(p)) for p in points if _letters(p) not in _PLACEHOLDERS]
    code_starts = set(_FIRST_LINE_OF_CODE.findall(runbook.body))
    checks = []
    for step in written or runbook.steps:
        is_all_code = step.text.partition("\n")[0] in code_starts
        text = f"See:\n{step.text}" if is_all_code else _without_markup(step.text)
        checks.append(Step(text, step.reversible, runbook.path, from_runbook=True))
    return checks


def diagnosis_in(runbook: Entry) -> str:
    """Return the text of a runbook's Diagnosis section, as it is written."""
    lines = runbook.body.split("\n")
    parts = ("\n".join(lines[section.start : section.end]) for section in _diagnosis(runbook))
    return "\n".join(parts).strip()


def _diagnosis(runbook: Entry) -> list[markdown.BodySection]:
    sections, _ = markdown.parse_sections(runbook.body)
    return [section for section in sections if section.meaning == markdown.INVESTIGATE]


def _naming(entry: Entry, name: str) -> _Naming:
    letters = _letters(name)
    if letters in (_letters(entry.title), _letters(entry.resource.removeprefix("alert://"))):
        return _Naming.AS_TITLE
    if entry.is_open_case:
        return _Naming.NOT
    word = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
    if name in entry.body and any(map(word.search, _ALERT_LINE.findall(entry.body))):
        return _Naming.LISTED
    if not _COMPOUND.fullmatch(name):
        return _Naming.NOT
    if any(map(word.search, (entry.title, *entry.headings, *entry.tags))):
        return _Naming.LISTED
    # The runbook of one alert may well mention another.
    is_for_another = _COMPOUND.fullmatch(entry.title)
    return _Naming.IN_SYMPTOM if word.search(entry.symptom) and not is_for_another else _Naming.NOT


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()


def _without_markup(point: str) -> str:
    """Write the links in a point's first line as text, and leave its code as it is."""

    def spelled_out(link: re.Match[str]) -> str:
        is_web = (link[2] or "").startswith(("http://", "https://"))
        return f"{link[1]} ({link[2]})" if is_web else link[1]

    prose, newline, code = point.partition("\n")
    # The split alternates: text outside code spans, a span, and so on.
    parts = re.split(r"(`[^`]+`)", prose)
    parts[::2] = [_LINK.sub(spelled_out, _TAG.sub("", p)).replace("**", "") for p in parts[::2]]
    return f"{''.join(parts)}{newline}{code}".strip()
