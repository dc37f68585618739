"""Commands in Slack's stand-in, and their silences on a real Alertmanager."""

import json

import pytest

from runlore.oncall.commands import Verb, command_in
from tests.support.daemon import Daemon
from tests.support.rig.loopback import fetch
from tests.support.rig.monitoring import Alertmanager
from tests.support.rig.processes import wait_for
from tests.support.slack import rules
from tests.support.slack.people import click, deliver, reply
from tests.support.slack.standin import BOT
from tests.support.world import SLOTS, World

OURS = {
    "alertname": "Down",
    "severity": "critical",
    "namespace": "shop",
    "deployment": "orders-api",
}


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("Silence this for 2h", (Verb.SILENCE, "", "2h")),
        (": please mute INC-12 for 30 minutes.", (Verb.SILENCE, "INC-12", "30 minutes")),
        ("silence 1d", (Verb.SILENCE, "", "1d")),
        ("lift the silence", (Verb.LIFT, "", "")),
        ("ack", (Verb.ACKNOWLEDGE, "", "")),
        ("Can you resolve this incident?", (Verb.RESOLVE, "", "")),
        ("mark it as resolved", (Verb.RESOLVE, "", "")),
        ("will this resolve itself?", None),
        ("how do I resolve this", None),
        ("don't close it", None),
        ("lift the silence of INC-12", (Verb.LIFT, "INC-12", "")),
        ("`ack` 👍, thanks!", (Verb.ACKNOWLEDGE, "", "")),
        ("silence until tomorrow", (Verb.SILENCE, "", "until tomorrow")),
        ("ack :eyes: :+1::skin-tone-3:", (Verb.ACKNOWLEDGE, "", "")),
        ("resolve?", None),
        ("resolve :question:", None),
        ("resolve ❓", None),
        ("mark this", None),
    ],
)
def test_only_a_whole_message_is_a_command(text, command):
    found = command_in(text)
    assert (found and (found.verb, found.incident, found.span)) == command


class Thread:
    """Alice in the thread of the first incident."""

    def __init__(self, slack, daemon):
        self.slack, self.daemon = slack, daemon
        self.main = wait_for(slack.messages, "the verdict")[0]
        self.sees("Evidence")

    def says(self, text):
        mention = reply(self.slack, self.main, f"<@{BOT['user']}> {text}")
        for _ in range(2):  # Slack may deliver one twice
            deliver(self.daemon.port, mention | {"authorizations": [{"user_id": BOT["user"]}]})

    def seen(self, text):
        ours = [m for m in self.slack.messages(self.main) if "blocks" in m]
        return [message for message in ours if text in rules.words(message)]

    def sees(self, text):
        return wait_for(lambda: self.seen(text), f"a reply with {text!r}")[-1]


@pytest.fixture
def daemon(slack, lore, tmp_path):
    lore.see(World.crashing())

    def make(**config):
        config["notify"] = {"slack": slack.settings(approver_ids=["U0BOB"])}
        return Daemon(tmp_path, "--snapshot", lore.snapshot, config=config, env=slack.env)

    return make


def test_a_silence_is_approved_made_for_exactly_its_alerts_and_lifted(slack, daemon):
    def api(path, body=None):
        sent = json.dumps(body).encode() if body else None
        kind = {"Content-Type": "application/json"}
        got = fetch(alertmanager.port, f"/api/v2/{path}", "POST" if body else "GET", sent, kind)
        return json.loads(got.body or "null")

    def silenced():
        return [each["labels"] for each in api("alerts") if each["status"]["silencedBy"]]

    with Alertmanager("http://127.0.0.1:1/unused") as alertmanager:
        wider, other = OURS | {"cluster": "elsewhere"}, OURS | {"deployment": "cart"}
        api("alerts", [{"labels": labels} for labels in (OURS, wider, other)])
        [held] = [each for each in api("alerts") if each["labels"] == OURS]
        with daemon(alertmanager={"url": alertmanager.url}) as runlore:
            fields = {name: held[name] for name in ("labels", "fingerprint", "startsAt")}
            runlore.post(fields | {"status": "firing"})
            thread = Thread(slack, runlore)
            thread.says("Silence this for 2 hours")
            request = thread.sees("slack:U0ALICE asks to silence 1 alert of INC-1 for 2h")
            deliver(runlore.port, click(slack, request, "Silence", "U0ALICE"))
            wait_for(lambda: "approver_ids" in str(slack.whispers), "the refusal")
            assert api("silences") == []

            for _ in range(2):
                deliver(runlore.port, click(slack, request, "Silence", "U0BOB"))
            thread.sees("asked by slack:U0ALICE, approved by slack:U0BOB")
            [silence] = api("silences")
            assert (silence["createdBy"], silenced()) == ("slack:U0ALICE", [OURS])

            thread.says("resolve")  # its alert still fires, so it can still be silenced
            thread.sees("has closed INC-1")
            thread.says("silence 30m")
            deliver(runlore.port, click(slack, thread.sees("for 30m"), "Silence", "U0BOB"))
            wait_for(lambda: len(thread.seen("approved by")) == 2, "the second silence")
            assert [s["id"] for s in api("silences") if s["status"]["state"] == "expired"] == [
                silence["id"]
            ]

            unrelated = [{"name": "x", "value": "y", "isRegex": False}]
            api("silences", silence | {"id": "", "comment": "by hand", "matchers": unrelated})
            thread.says("lift the silence")
            thread.sees("has lifted the silence")
            states = {each["comment"][:7]: each["status"]["state"] for each in api("silences")}
            assert (states, silenced()) == ({"RunLore": "expired", "by hand": "active"}, [])
            history = [line["what"] for line in runlore.get("/api/incidents/INC-1")["history"]]
    assert (history[-2:], len(thread.seen("asks to silence"))) == (["silenced", "unsilenced"], 2)


def test_an_incident_is_asked_about_acknowledged_and_closed_in_its_thread(slack, daemon):
    with daemon() as runlore:
        runlore.post(World.crashing().alert())
        thread = Thread(slack, runlore)
        thread.says("show me the logs")
        assert SLOTS in rules.words(thread.sees("INC-1: show me the logs"))
        thread.says("silence this")
        thread.sees("Not done: RunLore does not know your Alertmanager; set alertmanager.url")
        thread.says("ack")
        runlore.wait_for("the acknowledgement", acknowledged_by="slack:U0ALICE")
        thread.says("resolve")
        runlore.wait_for("its end", ended_by="person")
        thread.sees("slack:U0ALICE has closed INC-1")
        thread.says("ack INC-7")
        thread.sees("Not done: there is no incident INC-7")
    assert len(thread.seen("has acknowledged")) == 1
