"""A verdict in a terminal: what to do, why, the evidence, what not to try, what is unknown."""

from collections.abc import Sequence
from datetime import timedelta

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from runlore.cli.views.layout import bullets, section
from runlore.incidents.ledger import LedgerEvent
from runlore.incidents.reports import DetailedReport, Report
from runlore.notify.verdict_cards import (
    PASSAGES_HEADING,
    RUNBOOK_HEADING,
    cost_of,
    describe_lead,
    links_in,
    notes_on,
    runbook_leads,
)
from runlore.util.text import clip, one_line, plural
from runlore.util.time import format_duration, format_time
from runlore.verdict import Call, DeadEnd, Source, Step, TrackRecord, Verdict

_EVIDENCE_CHARS = 400
# Where no cause cites any evidence, this many pieces are shown.
_UNCITED_SHOWN = 3
_CELL_BYTES = 60
_LINK_BYTES = 160
_CALL_STYLES = {
    Call.ACTION_REQUIRED: "bold white on red",
    Call.ACTION_SUGGESTED: "bold black on yellow",
    Call.NO_ACTION: "bold black on green",
    Call.INCONCLUSIVE: "bold reverse",
}
_SOURCES = {
    Source.RECALL: "From memory",
    Source.CHECKED_RECALL: "From memory, checked by a model",
    Source.INVESTIGATION: "Not from memory: a model investigated",
    Source.TRIAGE: "Not from memory: triage by the built-in analyzers",
}
_VOTES = {1: "up", -1: "down", 0: "withdrawn"}

# A section's rows, each a short label and its text.
Rows = list[tuple[str, str]]


def verdict_view(
    report: Report, *, all_evidence: bool = False, without_memory: bool = False
) -> RenderableType:
    """Render an incident's verdict."""
    verdict = report.verdict
    call = f" {verdict.verdict.replace('_', ' ').upper()} "
    facts = _facts(report)
    if without_memory:
        facts.append("without memory")
    numbered = enumerate(verdict.steps, start=1)
    steps = [(f"{number}.", _step(step)) for number, step in numbered if not step.from_runbook]
    to_do = [section("What to do", steps), section(RUNBOOK_HEADING, _runbook(verdict))]
    if runbook_leads(verdict):
        to_do.reverse()
    causes = [f"{cause.summary} [{', '.join(cause.evidence)}]" for cause in verdict.causes]
    dead_ends = [_dead_end(tried) for tried in verdict.do_not_try]
    leads = [f"{describe_lead(lead)} ({lead.entry})" for lead in verdict.leads]
    passages = [f'{each.title}: "{each.text}" ({each.entry})' for each in verdict.passages]
    source = "Waiting" if report.is_waiting else _SOURCES[verdict.source]
    return Group(
        Text.assemble((call, _CALL_STYLES[verdict.verdict]), " ", (verdict.title, "bold")),
        Text(" · ".join(facts), "dim"),
        *to_do[0],
        *to_do[1],
        *section("Why", bullets(causes)),
        *section("From the root to the alert", _chain(verdict)),
        *section("This has happened before (not proved now)", bullets(leads)),
        *section(PASSAGES_HEADING, bullets(passages)),
        *section("What changed", _changes(verdict)),
        *section("Evidence", _all_evidence(verdict) if all_evidence else _cited_evidence(report)),
        *section("Do not try", bullets(dead_ends)),
        *section("To prevent it", bullets(verdict.prevention)),
        *section("Unknown", bullets([*verdict.open_questions, *verdict.data_gaps])),
        *section("Links", bullets([f"{link.title}: {link.url}" for link in links_in(verdict)])),
        *section(source, bullets(_provenance(report))),
        Text(),
    )


def detailed_view(report: DetailedReport) -> RenderableType:
    """Render a verdict with its recall trace, its signals, its alerts and its history."""
    signals = [
        (s.evidence, f"{s.weight} {s.kind} {s.reason} on {s.owner}: {s.text}")
        for s in report.signals
    ]
    episodes = [f"{e.alertname} on {e.object}, {e.status}" for e in report.episodes]
    history = [(format_time(event.at), _event(event)) for event in report.history]
    trace = _trace(report) or [("", "No entry with a signature was in scope.")]
    return Group(
        verdict_view(report, all_evidence=True),
        *section("Recall trace", trace)[1:],  # the verdict has ended with an empty line
        *section("Signals", signals),
        *section("Alerts", bullets(episodes)),
        *section("History", history),
    )


def comparison_view(remembering: Report, blank: Report) -> RenderableType:
    """Render what differs between two verdicts that have just been shown in full."""
    table = Table(remembering.incident, "With memory", "Without memory", box=None, pad_edge=False)
    left, right = _comparison_column(remembering), _comparison_column(blank)
    for name in left:
        table.add_row(Text(name, "dim"), Text(left[name]), Text(right[name]))
    return Group(table, Text("The answer without memory was not recorded or sent.\n", "dim"))


def incident_table(reports: Sequence[Report], total: int) -> RenderableType:
    """Render incidents, one to a row."""
    if not reports:
        return Text(
            "No incidents yet. `runlore investigate --alert ...` or `runlore serve` makes some."
        )
    table = Table(box=None, pad_edge=False)
    for name in ("INCIDENT", "STARTED", "STATUS", "RESOURCE", "SOURCE", "VERDICT", "TITLE"):
        table.add_column(name, no_wrap=name != "TITLE")
    for report in reports:
        started, verdict = format_time(report.started_at), report.verdict
        cells = (report.incident, started, report.status, report.resource, _source_of(report))
        table.add_row(*(Text(cell) for cell in (*cells, verdict.verdict, verdict.title)))
    if total > len(reports):
        return Group(table, Text(f"{total - len(reports)} more; raise --limit to see them."))
    return table


def _source_of(report: Report) -> str:
    return "waiting" if report.is_waiting else report.verdict.source


def _facts(report: Report) -> list[str]:
    status = f"closed: {report.why_closed}" if report.why_closed else report.status
    facts = [report.incident, report.resource, status, plural(report.alerts, "alert")]
    if not report.incident:  # it is from a scan
        facts = [report.resource]
    if report.relapses:
        facts.append(plural(report.relapses, "relapse"))
    if report.verdict.causes:
        facts.append(f"confidence {report.verdict.confidence:.0%}")
    return facts


def _step(step: Step) -> str:
    notes = notes_on(step)
    if not step.reversible:
        notes.append("CANNOT BE UNDONE")
    text = f"{step.text} ({'; '.join(notes)})" if notes else step.text
    return f"{text}\n{step.command}" if step.command else text


def _dead_end(tried: DeadEnd) -> str:
    when = f"before, says {tried.entry}" if tried.entry else "in this incident"
    return f"{tried.text} (failed {when})"


def _runbook(verdict: Verdict) -> Rows:
    runbook = verdict.runbook
    if runbook is None:
        return []
    rows = [("", f"{runbook.title} ({runbook.entry})")]
    for number, check in enumerate(runbook.checks, start=1):
        rows.append((f"{number}." if runbook_leads(verdict) else "-", _step(check)))
    return rows


def _chain(verdict: Verdict) -> Rows:
    links = verdict.chain if len(verdict.chain) > 1 else ()
    return [
        ("->" if n else "", one_line(link.summary, _LINK_BYTES)) for n, link in enumerate(links)
    ]


def _changes(verdict: Verdict) -> Rows:
    rows = [("", verdict.what_changed)] if verdict.what_changed else []
    diffs = [change.diff for change in verdict.changes if change.recent and change.diff]
    if diffs:
        rows.append(("", diffs[0]))
    return rows


def _all_evidence(verdict: Verdict) -> Rows:
    return [(piece.id, f"{piece.object}: {piece.text}") for piece in verdict.evidence]


def _cited_evidence(report: Report) -> Rows:
    verdict = report.verdict
    cited = {number for cause in verdict.causes for number in cause.evidence}
    # A diff has been shown under "What changed".
    cited -= {change.evidence for change in verdict.changes if change.diff}
    shown = [piece for piece in verdict.evidence if piece.id in cited]
    shown = shown or list(verdict.evidence[:_UNCITED_SHOWN])
    rows = [(piece.id, f"{piece.object}: {clip(piece.text, _EVIDENCE_CHARS)}") for piece in shown]
    left_out = len(verdict.evidence) - len(shown)
    if left_out and report.incident:
        rows.append(("", f"{left_out} more in `runlore incidents {report.incident}`"))
    return rows


def _provenance(report: Report) -> list[str]:
    """Say where the verdict came from, what else was considered, and what it cost."""
    verdict = report.verdict
    lines = [f"{verdict.entry}: {verdict.why}" if verdict.entry else verdict.why]
    if verdict.track_record:
        lines.append(_track_record(verdict.track_record))
    lines += [f"Not {like.entry}: {like.why_not}" for like in verdict.look_alikes]
    lines += [f"Related, unconfirmed: {path}" for path in verdict.related]
    for way, people in (("up", report.votes.up), ("down", report.votes.down)):
        if people:
            lines.append(f"Voted {way}: {', '.join(people)}")
    lines.append(f"{cost_of(verdict)}.")
    return [line for line in lines if line]


def _track_record(record: TrackRecord) -> str:
    parts = [f"trust {record.trust:.2f}, helped {record.helped}, failed {record.failed}"]
    if record.recurrences:
        parts.insert(0, f"seen {plural(record.recurrences, 'time')} before")
    if record.median_resolve_seconds is not None:
        usual = format_duration(timedelta(seconds=record.median_resolve_seconds))
        parts.append(f"it took {usual} to resolve")
    return "; ".join(parts).capitalize() + "."


def _trace(report: DetailedReport) -> Rows:
    rows = []
    for tried in report.trace:
        rows.append(("-", f"{tried.entry}: {tried.why_not or 'proved'}"))
        for check in tried.checks:
            seen = f" [{', '.join(check.evidence)}]" if check.evidence else ""
            rows.append(("", f"{'held' if check.held else 'FAILED'}: {check.condition}{seen}"))
    return rows


def _event(event: LedgerEvent) -> str:
    data = event.data
    parts = [event.what, _VOTES.get(data.get("vote", "")), event.actor]
    parts += [data.get(name) for name in ("source", "entry", "action")]
    if data.get("reason"):
        parts.append(f"({data.get('result', 'why')}: {data['reason']})")
    if event.answer:
        parts.append(f"(answer {event.answer})")
    return " ".join(part for part in parts if part)


def _comparison_column(report: Report) -> dict[str, str]:
    verdict, usage = report.verdict, report.verdict.usage
    return {
        "Source": _source_of(report).replace("_", " "),
        "Verdict": verdict.verdict.replace("_", " "),
        "Confidence": f"{verdict.confidence:.0%}",
        "First step": one_line(_step(verdict.steps[0]), _CELL_BYTES) if verdict.steps else "none",
        "Dead ends named": str(len(verdict.do_not_try)),
        "Model calls": str(usage.model_calls),
        "Tokens": str(usage.input_tokens + usage.output_tokens),
        "Cost": f"${usage.cost_usd:.4f}",
    }
