"""The verdict that is left once findings have been checked and verified.

A model writes its title and steps for its likeliest cause. If that cause falls, they fall with it.
"""

from runlore.domain.evidence import Observation
from runlore.domain.text import one_line
from runlore.domain.verdict import Call, Source, Verdict
from runlore.investigation.model.checks import MOST_ITEMS, TITLE_BYTES, Checks, fatal_signals
from runlore.investigation.model.forms import Findings
from runlore.investigation.model.verify import Verification

# As many places as a person would open first.
_MOST_LEADS = 3


def conclude(
    findings: Findings, verification: Verification, checks: Checks, observation: Observation
) -> Verdict:
    """Without its evidence, gaps and usage, which are not the model's to state."""
    objections = [
        f"The verify pass rejected a cause: {reason or 'the evidence does not show it'}"
        for reason in verification.objections
    ]
    asked = map(checks.text, (*objections, *findings.open_questions))
    questions = tuple(dict.fromkeys(filter(None, asked)))[:MOST_ITEMS]
    claims = verification.claims
    lead_stands = not findings.causes or any(claim.leads for claim in claims)
    steps = checks.steps(findings.steps) if lead_stands else ()
    if not claims:
        return Verdict(
            Source.INVESTIGATION,
            Call.INCONCLUSIVE,
            0.0,
            one_line(f"No cause established for {observation.subject.resource}", TITLE_BYTES),
            # Steps are kept where the model knew that it had no cause: they say where to look.
            steps=steps if findings.verdict is Call.INCONCLUSIVE else (),
            open_questions=(_where_to_look(observation), *questions),
        )
    best = claims[0]
    call = findings.verdict or Call.ACTION_SUGGESTED
    # A false alarm that repeats goes to the digest, and a log line can talk a model into one.
    if call is Call.NO_ACTION and (fatal := fatal_signals(observation)):
        failing = f"{fatal[0].evidence} shows {fatal[0].owner} failing"
        doubt = f"The model calls this harmless, but {failing}."
        call, questions = Call.ACTION_SUGGESTED, (doubt, *questions)
    elif call is Call.NO_ACTION and not lead_stands:
        call = Call.ACTION_SUGGESTED
    overall = 1.0 if findings.confidence is None else findings.confidence
    title = checks.title(findings) if best.leads else ""
    return Verdict(
        Source.INVESTIGATION,
        call,
        min(overall, best.cause.confidence),
        title or one_line(best.cause.summary, TITLE_BYTES),
        causes=tuple(claim.cause for claim in claims),
        steps=steps,
        do_not_try=checks.dead_ends(findings.do_not_try),
        open_questions=questions,
        verified=not verification.unavailable,
    )


def _where_to_look(observation: Observation) -> str:
    leads: dict[str, str] = {}
    for signal in sorted(observation.own_signals, key=lambda signal: signal.rank):
        what = signal.reason or signal.kind
        leads.setdefault(signal.evidence, f"{what} on {signal.object} ({signal.evidence})")
    places = ", ".join(list(leads.values())[:_MOST_LEADS])
    fallback = f"what the alert measures, and recent changes to {observation.subject}"
    return f"The evidence does not establish a cause. Look at {places or fallback}."
