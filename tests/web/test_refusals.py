"""What a real daemon answers to wrong tokens and to unknown paths."""

import json

import pytest

from runlore.web.throttle import MAX_GUESSES, UNGUESSABLE_CHARS
from tests.support.daemon import Daemon
from tests.support.rig.loopback import fetch
from tests.support.world import alert, payload


def test_wrong_tokens_close_the_api_and_the_console_and_never_the_webhooks(lore, tmp_path):
    config = {
        "server": {"api_token_env": "API", "webhook_token_env": "HOOK"},
        "preflight": {"token_env": "CI"},
    }
    tokens = {"API": "the-api-token", "HOOK": "the-webhook-token", "CI": "the-ci-token"}
    paths = ("/api/incidents", "/api/incidents/INC-1", "/api/changes/1", "/")
    places = ("--kb", lore.kb, "--snapshot", lore.snapshot)
    with Daemon(tmp_path, *places, config=config, env=tokens) as daemon:
        for _ in range(2 * MAX_GUESSES):
            assert daemon.request("/api/changes/1", token=tokens["CI"]).status == 404
            assert daemon.request("/api/incidents").status == 401
        for guess in range(MAX_GUESSES):
            daemon.request(paths[guess % len(paths)], token=f"guess-{guess}")
        assert {daemon.request(path, token=tokens["API"]).status for path in paths} == {429}
        body = json.dumps(payload(alert(deployment="cart"))).encode()
        for guess in range(2 * MAX_GUESSES):
            assert daemon.request("/webhook/alertmanager", body, f"guess-{guess}").status == 401
        assert daemon.request("/webhook/alertmanager", body, tokens["HOOK"]).status == 202


@pytest.mark.parametrize(("long", "short"), [("API", "CI"), ("CI", "API")])
def test_guesses_lock_out_only_a_token_that_is_short_enough_to_guess(lore, tmp_path, long, short):
    config = {"server": {"api_token_env": "API"}, "preflight": {"token_env": "CI"}}
    tokens = {long: "x" * UNGUESSABLE_CHARS, short: "short-token"}
    places = ("--kb", lore.kb, "--snapshot", lore.snapshot)
    with Daemon(tmp_path, *places, config=config, env=tokens) as daemon:
        for guess in range(MAX_GUESSES):
            for path in ("/api/changes/1", "/api/incidents"):
                daemon.request(path, token=f"guess-{guess}")
        statuses = [daemon.request("/api/changes/1", token=tokens[t]).status for t in (long, short)]
        assert statuses == [404, 429]
        for path in ("/api/incidents", "/"):
            status = daemon.request(path, token=tokens["API"]).status
            assert status == (200 if long == "API" else 429)


def test_an_unknown_path_is_a_page_for_a_browser_and_json_for_a_program(lore, tmp_path):
    with Daemon(tmp_path, "--kb", lore.kb, "--snapshot", lore.snapshot) as daemon:
        page = fetch(daemon.port, "/incident/1", headers={"Accept": "text/html"})
        reply = daemon.request("/api/incident")
    assert (page.status, b'<a href="/">the incidents</a>' in page.body) == (404, True)
    assert (reply.status, json.loads(reply.body)) == (404, {"error": "there is no such route"})
