"""An incident's message, and the details that go in its thread.

The message has what a person needs in order to act. What one reads only afterwards is a detail.
"""

from datetime import timedelta
from itertools import groupby

from runlore.alerts.targets import selector
from runlore.incidents.reports import ProposalLink, Report
from runlore.notify.accounts import REPLY_PROMPT
from runlore.notify.cards import (
    CALLS,
    LINE_BYTES,
    MOST_LISTED,
    Card,
    CardLine,
    Linker,
    lines_of,
    rows_of,
    sections_of,
)
from runlore.util.text import clip, one_line, plural
from runlore.util.time import format_duration
from runlore.verdict import Call, DeadEnd, Lead, Source, Step, TrackRecord, Verdict, WebLink

# How much of each kind a card has room for.
_TITLE_BYTES = 130
_NAME_BYTES = 120
_CAUSE_BYTES = 700
_LEAD_BYTES = 600
_CODE_CHARS = 700
_MOST_STEPS = 8
_MOST_ALERT_NAMES = 2
_MOST_EVIDENCE = 6
_MOST_TARGET_ROWS = 4
_MOST_CHAIN_LINKS = 6

RUNBOOK_HEADING = "From the team's runbook, not a diagnosis"
PASSAGES_HEADING = "From your documents (not proved now)"
_PROPOSAL_STATES = {"merged": "Merged into the catalog", "closed": "Its proposal was closed"}

_SOURCES = {
    Source.RECALL: "From memory, proved by the evidence",
    Source.CHECKED_RECALL: "From memory, picked by a model",
    Source.INVESTIGATION: "Investigated by a model",
    Source.TRIAGE: "Triage by the built-in analyzers",
}


def verdict_card(report: Report, link: Linker) -> Card:
    """Return the incident's main message."""
    verdict = report.shown_verdict
    why_closed = report.why_closed or ""
    runbook = (RUNBOOK_HEADING, _runbook_lines(verdict, link))
    no_section: tuple[str, list[CardLine]] = ("", [])
    sections = sections_of(
        ("Closed with no resolve", lines_of([why_closed[:1].upper() + why_closed[1:]])),
        ("Firing on", _target_lines(report)),
        runbook if runbook_leads(verdict) else no_section,
        _first_cause(verdict),
        ("Root to alert", _chain_lines(verdict)),
        ("Also", _second_cause(verdict)),
        ("Not known", lines_of(_unknowns(verdict))),
        ("This has happened before (not proved now)", _lead_lines(verdict, link)),
        ("What changed", lines_of([verdict.what_changed])),
        ("Next steps", _step_lines(verdict)),
        ("Do not try", lines_of(map(_dead_end, verdict.do_not_try))),
        no_section if runbook_leads(verdict) else runbook,
        (PASSAGES_HEADING, _passage_lines(verdict, link)),
        ("Links", [CardLine(one_line(to.title, _NAME_BYTES), to.url) for to in links_in(verdict)]),
    )
    footer = [CardLine(_status_line(report)), *_source_lines(report, link)]
    if report.proposal:
        footer.append(_proposal_line(report.proposal, report.proposal_state))
    return Card(
        title=f"{_headline(report)}: {one_line(verdict.title, _TITLE_BYTES)}",
        sections=sections,
        footer=tuple(footer),
        incident=report.incident,
        answer=report.answer,
    )


def details_card(report: Report, link: Linker) -> Card:
    """Return the reply that holds the evidence, the data gaps and the cost."""
    verdict = report.verdict
    cited = {number for cause in verdict.causes for number in cause.evidence}
    evidence = sorted(verdict.evidence, key=lambda piece: piece.id not in cited)[:_MOST_EVIDENCE]
    evidence_lines = [
        CardLine(one_line(f"{e.id} {e.object}", _NAME_BYTES), code=clip(e.text, _CODE_CHARS))
        for e in evidence
    ]
    others = [(f"Not {like.entry}: {like.why_not}", like.entry) for like in verdict.look_alikes]
    others += [(f"Related, unconfirmed: {path}", path) for path in verdict.related]
    entry_lines = [
        CardLine(one_line(text, LINE_BYTES), link(path)) for text, path in others[:MOST_LISTED]
    ]
    sections = sections_of(
        ("Could not look", lines_of(verdict.data_gaps)),
        ("Open questions", lines_of(verdict.open_questions)),
        ("Evidence", evidence_lines),
        ("Other entries", entry_lines),
        ("To prevent it", lines_of(verdict.prevention)),
    )
    left_out = len(verdict.evidence) - len(evidence)
    more = f"{left_out} more in `runlore incidents {report.incident}`" if left_out else None
    footer = lines_of((cost_of(verdict), verdict.why, more))
    footer.append(CardLine(REPLY_PROMPT, asks_for_reply=True))
    return Card(f"Details of {report.incident}", sections, tuple(footer), report.incident)


def cost_of(verdict: Verdict) -> str:
    """Say how many model calls, tokens and dollars a verdict took."""
    usage = verdict.usage
    tokens = usage.input_tokens + usage.output_tokens
    cost = f"{plural(usage.model_calls, 'model call')}, {tokens} tokens"
    return f"{cost}, ${usage.cost_usd:.4f}" if usage.cost_usd else cost


def notes_on(step: Step) -> list[str]:
    """Say how a step has fared, and what stands in its way."""
    notes = []
    if step.record:
        runs = plural(step.record.worked + step.record.failed, "approved run")
        notes.append(f"worked in {step.record.worked} of {runs}")
    elif step.confirmed:
        notes.append("worked before")
    if step.obstacle:
        notes.append(f"not here: {step.obstacle}")
    return notes


def describe_lead(lead: Lead) -> str:
    """Say a lead's cause, how often it was right, and what to check."""
    record = f"right {plural(lead.right, 'time')}" + (f", wrong {lead.wrong}" if lead.wrong else "")
    worked = f" What worked then: {lead.worked}" if lead.worked else ""
    return f"{lead.cause.rstrip('.')} ({record}). {lead.check}{worked}"


def runbook_leads(verdict: Verdict) -> bool:
    """Return whether the verdict's steps begin with the runbook's checks."""
    return any(step.from_runbook for step in verdict.steps)


def links_in(verdict: Verdict) -> tuple[WebLink, ...]:
    """Return a verdict's links. One that was stored without any may still have a runbook's."""
    if verdict.runbook_url and not verdict.links:
        return (WebLink("Runbook", verdict.runbook_url),)
    return verdict.links


def _runbook_lines(verdict: Verdict, link: Linker) -> list[CardLine]:
    """Return the runbook's title and checks. These have numbers only if they are steps."""
    runbook = verdict.runbook
    if runbook is None:
        return []
    lines = [CardLine(one_line(runbook.title, _TITLE_BYTES), link(runbook.entry))]
    for number, check in enumerate(runbook.checks, start=1):
        lines.append(_step_line(check, number if runbook_leads(verdict) else None))
    return lines


def _chain_lines(verdict: Verdict) -> list[CardLine]:
    """Name the objects on the chain in one line. The cause has said what is wrong at its root."""
    names = [name for name, _ in groupby(link.object for link in verdict.chain)]
    if len(names) > _MOST_CHAIN_LINKS:
        names[_MOST_CHAIN_LINKS - 2 : -1] = ["…"]
    text = " → ".join(one_line(name, _NAME_BYTES) for name in names)
    return [CardLine(text)] if len(names) > 1 else []


def _lead_lines(verdict: Verdict, link: Linker) -> list[CardLine]:
    return [
        CardLine(one_line(describe_lead(lead), _LEAD_BYTES), link(lead.entry))
        for lead in verdict.leads
    ]


def _passage_lines(verdict: Verdict, link: Linker) -> list[CardLine]:
    return [
        CardLine(one_line(f'{passage.title}: "{passage.text}"', _LEAD_BYTES), link(passage.entry))
        for passage in verdict.passages
    ]


def _headline(report: Report) -> str:
    if report.status == "firing":
        return CALLS[report.shown_verdict.verdict]
    return "☑️ Closed" if report.why_closed else "✅ Resolved"


def _target_lines(report: Report) -> list[CardLine]:
    """List what the footer has no room for: merged subjects, and a target's labels."""
    names = list(report.firing_on)
    if not names and report.target:
        names = [selector(report.target)]
    rows = rows_of(names)
    if len(rows) > _MOST_TARGET_ROWS:
        return [*rows[:_MOST_TARGET_ROWS], CardLine("… and more, in the console")]
    return rows


def _first_cause(verdict: Verdict) -> tuple[str, list[CardLine]]:
    if not verdict.causes:
        return "", []
    cause = verdict.causes[0]
    heading = f"Cause, {cause.confidence:.0%} confident"
    return heading, [CardLine(one_line(cause.summary, _CAUSE_BYTES))]


def _second_cause(verdict: Verdict) -> list[CardLine]:
    """Return the next cause that is not a change, since changes have their own section."""
    changes = {change.evidence for change in verdict.changes}
    for cause in verdict.causes[1:]:
        if changes.isdisjoint(cause.evidence):
            return lines_of([cause.summary])
    return []


def _unknowns(verdict: Verdict) -> tuple[str, ...]:
    if verdict.verdict is Call.INCONCLUSIVE:  # with no cause, what to look at is the verdict
        return verdict.open_questions[:2]
    if verdict.provisional:  # its first open question says why
        return verdict.open_questions[:1]
    return ()


def _dead_end(tried: DeadEnd) -> str:
    return f"{tried.text} (failed {'before' if tried.entry else 'in this incident'})"


def _step_lines(verdict: Verdict) -> list[CardLine]:
    lines = []
    for number, step in enumerate(verdict.steps[:_MOST_STEPS], start=1):
        if not step.from_runbook:
            lines.append(_step_line(step, number))
    if len(verdict.steps) > _MOST_STEPS:
        lines.append(CardLine(f"… and {len(verdict.steps) - _MOST_STEPS} more"))
    return lines


def _step_line(step: Step, number: int | None) -> CardLine:
    text, code = step.text, step.command or ""
    if step.from_runbook:
        text, _, code = step.text.partition("\n")
    # The warning comes first, where no cut can take it.
    warning = "" if step.reversible else "⚠️ Cannot be undone: "
    notes = "".join(f" ({one_line(note, LINE_BYTES)})" for note in notes_on(step))
    text = f"{warning}{one_line(text, LINE_BYTES)}{notes}"
    if number is None:
        return CardLine(text, code=code)
    return CardLine(f"{number}. {text}", code=code, is_numbered=True)


def _status_line(report: Report) -> str:
    status: str = "closed" if report.why_closed else report.status
    if report.resolved_at:
        status += f" after {format_duration(report.resolved_at - report.started_at)}"
    parts = [report.incident, report.cluster, report.resource, status, _alerts_of(report)]
    if report.relapses:
        parts.append(plural(report.relapses, "relapse"))
    if report.acknowledged_by and not report.resolved_at:
        parts.append(f"acknowledged by {report.acknowledged_by}")
    if report.votes.up:
        parts.append(f"👍 {len(report.votes.up)}")
    if report.votes.down:
        parts.append(f"👎 {len(report.votes.down)}")
    return " · ".join(one_line(part, _NAME_BYTES) for part in parts if part)


def _alerts_of(report: Report) -> str:
    count = plural(report.alerts, "alert")
    names = list(dict.fromkeys(e.alertname for e in report.episodes if e.alertname))
    if len(names) > _MOST_ALERT_NAMES:
        names = [*names[:_MOST_ALERT_NAMES], "…"]
    return f"{count}: {', '.join(names)}" if names else count


def _source_lines(report: Report, link: Linker) -> list[CardLine]:
    verdict = report.shown_verdict
    source = _SOURCES[verdict.source]
    if report.is_waiting:
        source += "; a model is investigating"
    elif verdict.provisional:
        source = "From memory, provisional"
    elif verdict.source is Source.INVESTIGATION and not verdict.verified:
        source += ", unverified"
    if verdict.data_gaps:
        source += f" · {plural(len(verdict.data_gaps), 'data gap')}"
    lines = [CardLine(source)]
    if verdict.entry:
        lines.append(CardLine(one_line(verdict.entry, LINE_BYTES), link(verdict.entry)))
    if verdict.track_record:
        lines.append(_track_record_line(verdict.track_record))
    return lines


def _track_record_line(record: TrackRecord) -> CardLine:
    parts = [
        f"Seen {plural(record.recurrences, 'time')} before",
        f"helped {record.helped}, failed {record.failed}",
        f"trust {record.trust:.2f}",
    ]
    if record.median_resolve_seconds is not None:
        usual = timedelta(seconds=record.median_resolve_seconds)
        parts.append(f"usually resolved in {format_duration(usual)}")
    return CardLine(" · ".join(parts))


def _proposal_line(proposal: ProposalLink, state: str | None) -> CardLine:
    text = _PROPOSAL_STATES.get(state or "", "Proposed for the catalog")
    if proposal.url and proposal.url.startswith(("http://", "https://")):
        return CardLine(text, proposal.url)
    where = proposal.path if state == "merged" else proposal.branch or proposal.path
    return CardLine(f"{text}: {where}")
