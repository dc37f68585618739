"""The team's runbook in a verdict, from `kb import` to the message, and the verdict's links."""

import asyncio

import pytest
from rich.console import Console

from runlore.cli.views.verdicts import verdict_view
from runlore.config.integrations import Traces
from runlore.diagnosis.links import links_to_traces
from runlore.evidence.chain import Finding, FindingType
from runlore.evidence.model import Observation
from runlore.incidents.reports import Report
from runlore.kube.refs import Ref
from tests.support.daemon import run
from tests.support.lore import git
from tests.support.slack.rules import words
from tests.support.world import T0, World, alert

BODY = """
## Meaning

Checkout is slow. {meaning}

## Diagnosis

1. Open the **payments** [dashboard](https://grafana.example/d/pay).
2. Count the waiting jobs:
   ```
   queuectl depth checkout
   ```
3. Run `kubectl delete pvc scratch` and see whether it recovers.

## Mitigation

Scale the workers up.
"""
CHECKS = [
    "Open the payments dashboard (https://grafana.example/d/pay).",
    "Count the waiting jobs:\nqueuectl depth checkout",
    "Run `kubectl delete pvc scratch` and see whether it recovers.",
]
SLOW = alert("CheckoutLatencyHigh", deployment="checkout")


@pytest.fixture
def imported(lore, tmp_path):
    async def imported(head, meaning=""):
        source = tmp_path / "runbooks" / "checkout.md"
        source.parent.mkdir()
        source.write_text(head + "\n" + BODY.format(meaning=meaning))
        places = ("--out", lore.kb, "--state", tmp_path / "importing")
        await asyncio.to_thread(run, "kb", "import", source.parent, *places)
        git(lore.kb, "add", "--all")
        git(lore.kb, "commit", "--quiet", "-m", "Import")

    return imported


def in_terminal(report):
    console = Console(width=200)
    with console.capture() as captured:
        console.print(verdict_view(Report.model_validate(report)))
    return captured.get()


@pytest.mark.parametrize(
    ("head", "meaning", "is_its_runbook"),
    [
        ("# CheckoutLatencyHigh", "", True),
        ("# Checkout Latency High", "", True),
        ("# Runbook: CheckoutLatencyHigh", "", True),
        ("# Slow checkout\n\n**Alerts:** CartStuck, CheckoutLatencyHigh", "", True),
        ("---\nalert: CheckoutLatencyHigh\n---\n# Slow checkout", "", True),
        ("# Slow checkout", "It fires `CheckoutLatencyHigh`.", True),
        ("# CheckoutLatencyHighest", "", False),
        ("# CartStuck", "CheckoutLatencyHigh may follow.", False),
        ("# Slow checkout", "", False),
    ],
)
async def test_a_runbook_is_for_the_alerts_that_it_names(
    lore, imported, head, meaning, is_its_runbook
):
    await imported(head, meaning)
    (report,) = await lore.send(SLOW)
    assert [step["text"] for step in report["steps"]] == (CHECKS if is_its_runbook else [])
    assert bool(report["runbook"]) == is_its_runbook


async def test_with_no_cause_found_the_runbooks_checks_lead_and_are_marked(lore, imported, slack):
    await imported("# Checkout Latency High")
    lore.config["notify.slack"] = slack.settings()
    (report,) = await lore.send(SLOW)
    assert (report["verdict"], report["entry"], report["causes"]) == ("inconclusive", None, [])
    assert [step["from_runbook"] for step in report["steps"]] == [True] * 3
    assert [step["reversible"] for step in report["steps"]] == [True, True, False]
    for shown in (words(slack.messages()[0]), in_terminal(report)):
        marks = ("runbook, not a diagnosis", "Checkout Latency High", "1. ", "own query")
        assert [shown.index(mark) for mark in marks] == sorted(map(shown.index, marks))
        assert shown.count("queuectl depth checkout") == 1


async def test_a_fault_that_was_found_keeps_its_steps_with_the_runbook_beside(
    lore, imported, slack
):
    await imported("# KubePodCrashLooping")
    lore.config["notify.slack"] = slack.settings()
    report = await lore.meet(World.crashing())
    assert {step["from_runbook"] for step in report["steps"]} == {False}
    assert [check["text"] for check in report["runbook"]["checks"]] == CHECKS
    for shown in (words(slack.messages()[0]), in_terminal(report)):
        assert shown.index("1. ") < shown.index("not a diagnosis") < shown.index("queuectl")


async def test_a_model_is_given_the_diagnosis_section(lore, imported, model):
    await imported("# CheckoutLatencyHigh")
    lore.config["model"] = model.settings()
    (report,) = await lore.send(SLOW)
    assert any("queuectl depth checkout" in str(request) for request in model.requests)
    assert report["runbook"]["title"] == "CheckoutLatencyHigh"


async def test_the_alerts_web_addresses_are_linked_without_their_secrets(lore, slack):
    lore.config["notify.slack"] = slack.settings()
    annotations = {
        "dashboard_url": "https://bob:hunter2pass@grafana.example/d/x?api_key=abcd1234efgh5678",
        "runbook_url": "javascript:alert(1)",
    }
    source = "http://prometheus.example/graph?g0.expr=up"
    (report,) = await lore.send(SLOW | {"annotations": annotations, "generatorURL": source})
    dashboard, generator = report["links"]
    assert generator == {"title": "Source of the alert", "url": source}
    assert dashboard["url"].startswith("https://grafana.example/d/x")
    for shown in (str(slack.messages()[0]), in_terminal(report)):
        assert ("https://grafana.example/d/x" in shown, source in shown) == (True, True)
        assert ("hunter2" in shown, "abcd1234" in shown) == (False, False)


def test_a_trace_on_the_chain_is_linked():
    web = Ref("Deployment", "web", "shop")
    chain = (Finding(FindingType.BROKEN, web, "fails", "", trace="ab12"),)
    observation = Observation(web, (), T0, T0, chain=chain)
    (link,) = links_to_traces(observation, Traces(url="http://jaeger.example/"))
    assert link.url == "http://jaeger.example/trace/ab12"
    assert links_to_traces(observation, None) == ()


async def test_a_runbook_that_was_served_and_voted_down_does_not_come_back_as_checks(lore):
    lore.write(type="Playbook", title="KubePodCrashLooping")
    report = await lore.meet(World.crashing())
    assert "Shrink the pool" in str(report["steps"])
    again = await lore.vote(report, "down")
    assert "Shrink the pool" not in str((again["steps"], again["runbook"]))
