"""`sources.custom`, with the manual's own examples and payloads written from each sender's docs."""

import base64
import json
import re
from datetime import timedelta
from http.client import HTTPConnection
from pathlib import Path
from string import Template

import pytest
import yaml

from runlore.app.triggers import webhooks_for
from runlore.config.load import load_settings
from runlore.config.settings import Limits, Settings
from runlore.triggers.custom import Custom
from runlore.util.errors import InputError, TooLargeError
from runlore.web.auth import Address
from tests.support.chart.helm import Helm, config_of
from tests.support.daemon import Daemon, run, run_json
from tests.support.rig.loopback import fetch
from tests.support.senders import outline, signature
from tests.support.world import SLOTS, T0, World

PAGE = (Path(__file__).parents[2] / "docs/connect/custom-webhooks.md").read_text()
EXAMPLES = {
    name: webhook
    for block in re.findall(r"(?s)```yaml\n(.*?)```", PAGE)
    for name, webhook in yaml.safe_load(block)["sources"]["custom"].items()
}
UPTIME, DATADOG = re.findall(r"(?s)```json\n(.*?)```", PAGE)
ARN = "arn:aws:cloudwatch:eu-west-3:123456789012:alarm:Restarts"


def when(is_firing):
    return T0.replace(minute=T0.minute + (0 if is_firing else 5))


def uptime(is_firing):
    return json.loads(UPTIME if is_firing else UPTIME.replace('"down"', '"up"'))


def datadog(is_firing, transition=None):
    transition = transition or ("Triggered" if is_firing else "Recovered")
    scope = "kube_deployment:orders-api,kube_namespace:shop"
    filled = Template(DATADOG).substitute(
        ALERT_ID=1234,
        ALERT_SCOPE=scope,
        ALERT_TRANSITION=transition,
        ALERT_PRIORITY="",
        ALERT_TITLE=f"[{transition} on {{{scope}}}] Pods restart",
        ALERT_STATUS="kubernetes.containers.restarts was > 5",
        TAGS=f"env:prod,{scope},monitor",
        LINK="https://app.datadoghq.com/event/event?id=1",
        DATE=int(when(is_firing).timestamp() * 1000),
    )
    return json.loads(filled)


def sentry(is_firing):
    incident = {"id": "4", "projects": ["orders-api"], "alert_rule": {"name": "Many errors"}}
    incident["date_started"] = T0.isoformat()
    incident["date_closed"] = None if is_firing else when(False).isoformat()
    data = {"metric_alert": incident, "description_text": "1000 events in the last 10 minutes"}
    return {"action": "critical" if is_firing else "resolved", "data": data}


def cloudwatch(is_firing, state=None):
    dimensions = [
        {"name": "PodName", "value": "orders-api"},
        {"name": "Namespace", "value": "shop"},
    ]
    alarm = {
        "AlarmName": "Restarts",
        "AlarmArn": ARN,
        "NewStateValue": state or ("ALARM" if is_firing else "OK"),
        "NewStateReason": "Threshold Crossed",
        "StateChangeTime": f"{when(is_firing):%Y-%m-%dT%H:%M:%S}.000+0000",
        "Trigger": {"Namespace": "ContainerInsights", "Dimensions": dimensions},
    }
    return {"Type": "Notification", "Message": json.dumps(alarm)}


def eventbridge(is_firing):
    metric = {"dimensions": {"PodName": "orders-api", "Namespace": "shop"}}
    state = {"value": "ALARM" if is_firing else "OK", "timestamp": when(is_firing).isoformat()}
    metrics = [{"expression": "m1 * 2"}, {"metricStat": {"metric": metric}}]
    detail = {"alarmName": "Restarts", "state": state, "configuration": {"metrics": metrics}}
    return {"resources": [ARN], "detail": detail}


SENDERS = {each.__name__: each for each in (uptime, datadog, sentry, cloudwatch, eventbridge)}


def parse(example, body, limits=None, **changes):
    settings, _ = load_settings(None, {"sources.custom.it": EXAMPLES.get(example, {}) | changes})
    trigger = Custom(example, settings.sources.custom["it"])
    return trigger.parse(json.dumps(body).encode(), {}, limits or Limits())


async def deliver(lore, example, *bodies):
    async with lore.open() as pipeline:
        for body in bodies:
            await pipeline.answer(parse(example, body).alerts)
    return await lore.incidents()


@pytest.mark.parametrize("name", EXAMPLES)
async def test_each_example_opens_one_incident_on_its_workload_and_resolves_it(lore, name):
    lore.see(World.crashing())
    firing, resolved = SENDERS[name](True), SENDERS[name](False)
    (report,) = await deliver(lore, name, resolved, firing, firing)
    assert outline([report]) == [("shop/orders-api", "firing", 1, 0)]
    assert SLOTS in report["causes"][0]["summary"]
    lore.now = when(False)
    assert outline(await deliver(lore, name, resolved)) == [("shop/orders-api", "resolved", 1, 0)]


@pytest.mark.parametrize("name", sorted({*EXAMPLES} - {"uptime"}))
def test_each_example_reads_its_senders_times(name):
    (firing,), (resolved,) = (parse(name, SENDERS[name](state)).alerts for state in (True, False))
    assert (firing.starts_at, resolved.ends_at) == (when(True), when(False))


async def test_a_resolve_that_is_overtaken_in_the_inbox_does_not_end_the_next_firing(lore):
    await deliver(lore, "sentry", sentry(True))
    async with lore.open() as pipeline:
        for minutes, is_firing in ((5, False), (6, True)):
            lore.now = T0 + timedelta(minutes=minutes)
            await pipeline.intake.accept(parse("sentry", sentry(is_firing)).alerts)
        await pipeline.intake.drain()
    assert [report["status"] for report in await lore.incidents()] == ["firing"]


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ([(True, "warning"), (False, "critical")], "resolved"),
        ([(True, "info"), (True, "critical"), (False, "critical")], "resolved"),
        ([(True, "warning"), (False, "critical"), (True, "critical")], "firing"),
    ],
)
async def test_a_resolve_never_overtakes_its_firing_in_the_inbox(lore, sent, status):
    async with lore.open() as pipeline:
        for seconds, (is_firing, severity) in enumerate(sent):
            lore.now = T0 + timedelta(seconds=seconds)
            payload = parse("uptime", uptime(is_firing), severity=f"'{severity}'")
            await pipeline.intake.accept(payload.alerts)
        await pipeline.intake.drain()
    assert [report["status"] for report in await lore.incidents()] == [status]


def test_investigate_reads_a_saved_payload_as_its_webhook_does(lore, tmp_path):
    lore.see(World.crashing())
    (config := tmp_path / "config.yaml").write_text(json.dumps({"sources": {"custom": EXAMPLES}}))
    command = ("investigate", "--config", config, "--state", lore.state, "--snapshot")
    command += (lore.snapshot, "--alert", UPTIME)
    (report,) = run_json(*command, "--webhook", "uptime")
    assert SLOTS in report["causes"][0]["summary"]
    assert "name that with --webhook" in run(*command, status=None).stderr
    assert "it has: cloudwatch," in run(*command, "--webhook", "upteim", status=None).stderr


def test_what_is_neither_firing_nor_resolved_is_accepted_and_dropped():
    for name, body in [
        ("datadog", datadog(True, "No Data")),
        ("cloudwatch", cloudwatch(True, "INSUFFICIENT_DATA")),
        ("sentry", {"action": "created", "data": {"installation": {}}}),
        ("sentry", {"action": "resolved", "data": {"issue": {"id": "7"}}}),
    ]:
        assert (parse(name, body).alerts, parse(name, body).skipped) == ([], [])


def test_sentrys_issue_alerts_and_snss_raw_messages_are_read_too():
    tags = [["namespace", "shop"], ["service", "web"]]
    event = {"issue_id": "7", "title": "KeyError", "level": "fatal", "tags": tags}
    body = {"action": "triggered", "data": {"event": event, "triggered_rule": "New issue"}}
    (alert,) = parse("sentry", body).alerts
    assert (alert.name, alert.namespace, alert.labels["workload"]) == ("New issue", "shop", "web")
    raw = json.loads(cloudwatch(True)["Message"])
    assert parse("cloudwatch", raw) == parse("cloudwatch", cloudwatch(True))


def test_an_odd_alert_or_field_loses_no_other():
    checks = [{"check": "A", "tags": 5}, "junk", {"check": "B", "tags": ["x"]}]
    found = parse("uptime", {"checks": checks}, description="join(',', tags)")
    assert [(alert.name, alert.description) for alert in found.alerts] == [("A", ""), ("B", "x")]
    assert [problem.split(" fails")[0] for problem in found.skipped] == [
        "sources.custom.uptime.description",
        "alerts[1]: sources.custom.uptime.name gives no text",
    ]


@pytest.mark.parametrize(
    ("body", "changes", "says"),
    [
        ({}, {}, "uptime.alerts gives neither"),
        (uptime(True), {"resolved": "state"}, "uptime.resolved gives neither true nor false"),
        (uptime(True), {"firing": "state > `1`"}, "uptime.firing fails"),
    ],
)
def test_a_payload_that_the_expressions_do_not_fit_is_refused_by_key(body, changes, says):
    with pytest.raises(InputError, match=says):
        parse("uptime", body, **changes)


def test_a_batch_is_limited_and_its_secrets_are_redacted():
    item = {"check": "A", "text": "postgres://app:hunter2@db", "tags": "api_key:hunter2,team:a"}
    (alert,) = parse("", item, name="check", description="text", labels_from="to_map(tags)").alerts
    assert ("hunter2" in repr(alert), alert.labels["team"]) == (False, "a")
    with pytest.raises(TooLargeError, match="alerts_per_payload"):
        parse("", [item] * 3, Limits(alerts_per_payload=2), name="check")


@pytest.mark.parametrize(
    ("webhooks", "says"),
    [
        ({"a": {"name": "title["}}, r"sources.custom.a.name: 'title\[' is not JMESPath"),
        ({"a": {"name": "x", "labels": {"pod": "a b"}}}, "custom.a.labels.pod: 'a b' is not"),
        ({"a": {"name": "x[?lower(y)]"}}, r"lower\(\) is not a function"),
        ({"a": {"name": "join(x)"}}, "is given 1 arguments, and takes 2"),
        ({"a": {"name": "x", "resolve": "y"}}, "did you mean sources.custom.a.resolved"),
        ({"a": {"id": "x"}}, "sources.custom.a.name: Field required"),
        ({"a": {"name": "x", "secret_env": "KEY"}}, "both secret_env and signature_header"),
        ({"a/{b}": {"name": "x"}}, "cannot be in a route"),
    ],
)
def test_a_mistake_in_the_settings_is_named_at_load(webhooks, says):
    with pytest.raises(InputError, match=says):
        load_settings(None, {"sources.custom": webhooks})


def test_no_built_in_route_can_be_taken():
    for trigger, _ in webhooks_for(Settings(), Address("127.0.0.1", 1)):
        with pytest.raises(InputError, match=f"/webhook/{trigger.name} is built in"):
            load_settings(None, {"sources.custom": {trigger.name: {"name": "x"}}})


def test_the_examples_pass_through_the_chart_unchanged(tmp_path):
    rendered = Helm(tmp_path).render({"config": {"sources": {"custom": EXAMPLES}}})
    assert config_of(rendered)["sources"]["custom"] == EXAMPLES


def test_each_route_takes_only_its_own_credential(tmp_path):
    def post(name, headers=None, body=None):
        sent = json.dumps(body or SENDERS[name](True)).encode()
        headers = {"Content-Type": "text/plain; charset=UTF-8"} | (headers or {})
        return fetch(daemon.port, f"/webhook/{name}", "POST", sent, headers).status

    def bearer(token):
        return {"Authorization": f"Bearer {token}"}

    def basic(password):
        return {"Authorization": f"Basic {base64.b64encode(b'sns:' + password).decode()}"}

    def signed(secret):
        return {"Sentry-Hook-Signature": signature(secret, json.dumps(sentry(True)).encode())}

    config = {"server": {"webhook_token_env": "IN"}, "sources": {"custom": EXAMPLES}}
    env = {"IN": "shared", "SENTRY_CLIENT_SECRET": "key", "CLOUDWATCH_WEBHOOK_TOKEN": "own"}
    cases = [
        *((name, {}, 401) for name in EXAMPLES),
        ("uptime", bearer("shared"), 202),
        ("uptime", bearer("own"), 401),
        ("datadog", bearer("shared"), 401),  # its variable is unset
        ("sentry", signed("key"), 202),
        ("sentry", signed("old") | bearer("shared"), 401),
        ("cloudwatch", basic(b"own"), 202),
        ("cloudwatch", bearer("own"), 202),
        ("cloudwatch", basic(b"shared"), 401),
        ("cloudwatch", {"Authorization": "Basic é"}, 401),
    ]
    code = "2336412f37fb687f5d51e6e2425f004a" * 7
    confirmation = {"Type": "SubscriptionConfirmation", "Token": code, "Message": "You have"}
    with Daemon(tmp_path, config=config, env=env) as daemon:
        assert [post(name, headers) for name, headers, _ in cases] == [case[2] for case in cases]
        assert post("cloudwatch", basic(b"own"), confirmation) == 202
        connection = HTTPConnection("127.0.0.1", daemon.port)
        connection.request("POST", "/webhook/cloudwatch", b"{}")
        assert connection.getresponse().headers["WWW-Authenticate"].startswith("Basic realm=")
        connection.close()
        daemon.wait_for("an incident", resource="shop/orders-api")
    assert code in daemon.log.read_text()
    assert "DATADOG_WEBHOOK_TOKEN, which is not set" in daemon.log.read_text()


async def test_a_warning_that_turns_critical_raises_its_incident_and_resolves_once(lore):
    lore.see(World.crashing())
    (report,) = await deliver(lore, "datadog", datadog(True, "Warn"), datadog(True), datadog(True))
    assert (report["severity"], report["status"], report["relapses"]) == ("critical", "firing", 0)
    lore.now = when(False)
    (report,) = await deliver(lore, "datadog", datadog(False))
    assert report["status"] == "resolved"
