"""What an inquiry found, cut down to a few pieces of evidence or to one reading for a model."""

from collections.abc import Sequence

from runlore.collectors.aws.calls import Call
from runlore.collectors.aws.inquiry import Finding, Inquiry
from runlore.domain.errors import UnavailableError
from runlore.domain.evidence import Kind, Weight
from runlore.domain.model import Reading
from runlore.domain.notebook import Notebook, Sign
from runlore.domain.redaction import redact
from runlore.domain.text import one_line, plural

# With one piece for health and one for other changes, that makes six.
_MAX_SIGNALS = 4
# As many lines of this length as fit in one piece of evidence.
_CONTEXT_LINES = 4
_LINE_BYTES = 260
_TOOL_LINES = 15


def write(notebook: Notebook, inquiry: Inquiry, unlinked: Sequence[Call]) -> None:
    # A controller repeats a failing call every few seconds.
    distinct: dict[object, tuple[Finding, Sign]] = {}
    for finding in inquiry.findings:
        if sign := finding.sign:
            distinct.setdefault((finding.place, sign.reason, sign.keys), (finding, sign))
    ranked = sorted(distinct.values(), key=lambda pair: pair[1].weight is not Weight.CAUSE)
    for finding, sign in ranked[:_MAX_SIGNALS]:
        if finding.change:
            notebook.note_change("cloudtrail", finding.place, finding.change, sign)
        else:
            notebook.note("aws", finding.place, finding.text, sign, at=finding.at)
    if left := ranked[_MAX_SIGNALS:]:
        notebook.gap(f"Left out: {plural(len(left), 'more finding')} from AWS.", Kind.CLOUD)
    if context := [finding for finding in inquiry.findings if not finding.sign]:
        notebook.note("aws", inquiry.account, _health(context, _CONTEXT_LINES))
    if unlinked:
        lines = _calls(inquiry, unlinked, _CONTEXT_LINES)
        notebook.note("cloudtrail", inquiry.account, f"With no known link to this:\n{lines}")
    for gap in inquiry.gaps:
        notebook.gap(gap, Kind.CLOUD)


def readings_of_calls(tool: str, inquiry: Inquiry, calls: Sequence[Call]) -> list[Reading]:
    return _readings(tool, inquiry, _calls(inquiry, calls, _TOOL_LINES))


def readings_of_health(tool: str, inquiry: Inquiry) -> list[Reading]:
    return _readings(tool, inquiry, _health(inquiry.findings, _TOOL_LINES))


def _readings(tool: str, inquiry: Inquiry, text: str) -> list[Reading]:
    if not text and inquiry.gaps:
        raise UnavailableError(redact(" ".join(inquiry.gaps)))
    whole = redact("\n".join((text, *inquiry.gaps)))
    return [Reading(tool, str(inquiry.account.object), whole)] * bool(text)


def _health(findings: Sequence[Finding], limit: int) -> str:
    ordered = sorted(findings, key=lambda finding: (finding.is_well, finding.text))
    return _lines([finding.text for finding in ordered], limit)


def _calls(inquiry: Inquiry, calls: Sequence[Call], limit: int) -> str:
    """Those nearest to the onset, each kind of call once before any is repeated."""
    nearest = sorted(calls, key=lambda call: (abs(call.at - inquiry.scope.onset), call.id))
    firsts = {(call.name, call.error): call for call in reversed(nearest)}
    nearest.sort(key=lambda call: firsts[call.name, call.error] is not call)
    return _lines([call.line() for call in nearest], limit)


def _lines(texts: Sequence[str], limit: int) -> str:
    lines = [one_line(redact(text), _LINE_BYTES) for text in texts[:limit]]
    return "\n".join(lines + [f"[cut: {len(texts) - limit} more]"] * (len(texts) > limit))
