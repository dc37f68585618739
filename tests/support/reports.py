"""Reports of each kind of verdict, as the pipeline hands them to a chat."""

from dataclasses import replace

from runlore.db.schema import from_json, to_json
from runlore.evidence.model import Evidence
from runlore.incidents.reports import Report
from runlore.llm.types import Usage
from runlore.notify.verdict_cards import details_card, verdict_card
from runlore.verdict import Call, Cause, DeadEnd, LookAlike, Source, Step, TrackRecord, Verdict
from tests.support.world import SLOTS

ENTRY = "incidents/orders-api-pool-1a2b3c4d.md"
HOSTILE = (
    "<!channel> @here <@U0BOSS> <!subteam^S1> ``` <https://evil.example|click> "
    "https://evil.example/x <script> &amp; `"
)

TRIAGE = Verdict(
    Source.TRIAGE,
    Call.ACTION_REQUIRED,
    0.6,
    "orders-api cannot connect to Postgres",
    why="No entry fits, and no model is set",
    causes=(Cause(f"orders-api exits with: {SLOTS}", 0.6, ("E1",)),),
    evidence=(Evidence("E1", "pod_logs", "Pod/orders-api-6f7c9-x2k4q", f"INFO up\nFATAL {SLOTS}"),),
    steps=(Step("Read `kubectl logs --previous` of orders-api"),),
    data_gaps=("The metrics could not be read",),
)
RECALL = replace(
    TRIAGE,
    source=Source.RECALL,
    why="The entry's signature holds",
    entry=ENTRY,
    causes=(Cause("Its pool is too large, so Postgres runs out of slots.", 0.82, ("E1",)),),
    steps=(Step("Set POOL_SIZE to 10", confirmed=True), Step("End idle sessions", False)),
    do_not_try=(DeadEnd("Restarting the pods", ENTRY),),
    data_gaps=(),
    track_record=TrackRecord(0.82, 4, 3, 1, 540),
)
CHECKED_RECALL = replace(
    RECALL, source=Source.CHECKED_RECALL, why="A model picked it", usage=Usage(1, 900, 40)
)
INVESTIGATION = replace(
    TRIAGE,
    source=Source.INVESTIGATION,
    why="No entry fits",
    verified=True,
    what_changed="Replicas went from 2 to 12, 17 minutes ago",
    look_alikes=(LookAlike(ENTRY, "it expects no recent change"),),
    open_questions=("Is max_connections < 100?",),
    runbook_url="https://runbooks.example/crashloop?team=shop&env=prod",
    usage=Usage(4, 9000, 700, 0.0123),
)
BY_SOURCE = {v.source.value: v for v in (RECALL, CHECKED_RECALL, INVESTIGATION, TRIAGE)}


def largest(filler):
    """Every field is there, and every text and list is longer than a card shows."""

    def text(name):
        return f"{name} {filler * 2000}"

    def several(name):
        return tuple(text(f"{name} {number}") for number in range(1, 13))

    return replace(
        RECALL,
        title=text("Title"),
        why=text("Why"),
        entry=text("entry"),
        causes=tuple(Cause(summary, 0.9, ("E1",)) for summary in several("Cause")),
        evidence=tuple(Evidence(f"E{n}", "pod_logs", text("Pod"), text("Log")) for n in range(60)),
        steps=tuple(Step(step, reversible=False, confirmed=True) for step in several("Step")),
        do_not_try=tuple(DeadEnd(step, ENTRY) for step in several("Dead end")),
        look_alikes=tuple(LookAlike(ENTRY, why) for why in several("Look-alike")),
        related=several("related"),
        data_gaps=several("Gap"),
        open_questions=several("Question"),
        prevention=several("Measure"),
        what_changed=text("Change"),
        runbook_url=INVESTIGATION.runbook_url,
    )


def report(verdict, **more):
    return {
        "incident": "INC-12",
        "status": "firing",
        "resource": "shop/orders-api",
        "alerts": 3,
        "episodes": [{"alertname": name} for name in ("KubePodCrashLooping", "Errors", "Latency")],
        **to_json(verdict),
        "answer": 7,
        "preliminary": None,
        "cluster": "prod",
        "severity": "critical",
        "started_at": "2026-03-03T02:09:00Z",
        "resolved_at": None,
        "relapses": 0,
        "votes": {"up": [], "down": []},
        "proposal": None,
    } | more


def cards(verdict, **more):
    """The message, and the details in its thread."""
    made = from_json(Report, report(verdict, **more))
    return [
        card(made, "https://git.example/kb/{:.200}".format) for card in (verdict_card, details_card)
    ]
