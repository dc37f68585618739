"""The routes and the Action's script, against a real daemon and a stand-in for GitHub."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.changes import change, commit, save
from tests.support.daemon import Daemon, run, run_json
from tests.support.lore import new_repository
from tests.support.monitoring import samples
from tests.support.recordings import HEALTHY, shop_with, unpack
from tests.support.rig.processes import wait_for
from tests.support.rig.programs import require

ROOT = Path(__file__).parents[2]
ACTION = ROOT / "deploy/action"
CI, API = "token-for-ci", "token-for-people"


def serving(folder):
    config = {
        "server": {"api_token_env": "API"},
        "preflight": {"token_env": "CI_TOKEN", "timezone": "Asia/Tokyo"},
    }
    snapshot, env = unpack(HEALTHY["shop"], folder / "snapshot"), {"API": API, "CI_TOKEN": CI}
    return Daemon(folder, "--snapshot", snapshot, config=config, env=env)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("preflight")) as running:
        yield running


@pytest.fixture
def blank(tmp_path):
    """The Action rates at the present hour, where the other tests' failures may make a pattern."""
    with serving(tmp_path) as running:
        yield running


def call(daemon, path, body=None, token=CI, status=200):
    response = daemon.request(path, body and json.dumps(body).encode(), token)
    assert status in (None, response.status), response.body
    return json.loads(response.body)


def test_every_route_takes_a_token_and_that_of_ci_opens_no_other(daemon):
    for path in ("/api/preflight", "/api/changes", "/api/changes/a/outcome"):
        call(daemon, path, change(0), token="wrong", status=401)
    call(daemon, "/api/changes/a", token=None, status=401)
    call(daemon, "/api/incidents", status=401)
    call(daemon, "/api/changes/a/outcome", {"failed": True}, token=API, status=404)
    assert "`at`" in call(daemon, "/api/preflight", change(0, at="soon"), status=400)["error"]


def test_a_report_can_be_repeated_and_is_kept_beside_its_rating(daemon):
    line = {"id": "shop/a#1", "services": ["a"]}
    rating = call(daemon, "/api/preflight", line)
    first = call(daemon, "/api/changes", line)
    assert first["at"].endswith("+09:00")
    assert call(daemon, "/api/changes", line) == first
    for _ in range(2):
        shown = call(daemon, f"/api/changes/{quote(line['id'], '')}/outcome", {"failed": True})
    assert shown == first | {"failed": True, "rating": rating}
    assert call(daemon, "/api/changes", line) == shown
    assert samples(daemon.request("/metrics").body)["preflight_ratings missed"] == 1


def test_the_command_asks_a_daemon(daemon, tmp_path, monkeypatch):
    lines = [change(day, service="b", failed=True) for day in range(3)]
    asking = ("preflight", "--url", daemon.url, "--change", save(tmp_path / "c", lines[2]))
    assert "put its token in RUNLORE_TOKEN" in run(*asking, status=2).stderr
    monkeypatch.setenv("RUNLORE_TOKEN", CI)
    run("preflight", "--url", daemon.url, "--record", save(tmp_path / "h", *lines[:2]))
    assert run_json(*asking)[0]["because"] == ["d1h11", "d0h11"]


def test_the_command_has_a_daemon_compare_manifests(daemon, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNLORE_TOKEN", CI)
    file = save(tmp_path / "new", {"items": shop_with({"Service/cart/spec/ports/0/port": "80"})})
    asking = ("preflight", "--url", daemon.url, "--manifests", file, "--namespace", "shop")
    (rating,) = run_json(*asking)
    assert rating["risk"] == "high"
    assert any("cart:8080 in CART_URL" in misfit for misfit in rating["fit"]["misfits"])
    assert call(daemon, "/api/changes/manifests")["rating"]["reason"] == rating["reason"]
    wrong = {"id": "a", "manifests": [{"kind": "Service"}]}
    assert "`manifests[0]`" in call(daemon, "/api/preflight", wrong, status=400)["error"]


def test_the_webhooks_of_flux_and_argo_cd_record_what_was_applied(daemon):
    event = {"severity": "info", "reason": "UpgradeSucceeded", "metadata": {"revision": "4.2.0"}}
    event["involvedObject"] = {"kind": "HelmRelease", "name": "ingress", "namespace": "edge"}
    call(daemon, "/webhook/flux", event, status=202)
    app = {"app": "mailer", "health": "Healthy", "sync": "Synced", "revision": "ab" * 20}
    call(daemon, "/webhook/argocd", app, status=202)
    assert call(daemon, "/api/changes/ingress@4.2.0")["dependencies"] == ["ingress@4.2.0"]
    assert call(daemon, f"/api/changes/{'ab' * 20}")["services"] == ["mailer"]
    wait_for(lambda: call(daemon, f"/api/changes/{'ab' * 20}")["rating"], "its rating")


@pytest.fixture
async def github():
    """Pull request 7, under a workflow's token. A person has copied the Action's mark."""
    person = {"type": "User", "login": "someone"}
    comments = [{"id": n, "user": person, "body": "<!-- runlore-preflight -->"} for n in range(100)]

    async def answer(request):
        assert request.headers["Authorization"] == "Bearer workflow-token"
        match request.method, request.path.removeprefix("/repos/shop/app").split("/")[1:]:
            case "GET", ["issues", "7", "comments"]:
                size = int(request.query.get("per_page", 30))
                return web.json_response(comments[(int(request.query["page"]) - 1) * size :][:size])
            case "POST", ["issues", "7", "comments"]:
                bot = {"type": "Bot", "login": "github-actions[bot]"}
                comments.append({"id": len(comments), "user": bot} | await request.json())
                return web.json_response(comments[-1], status=201)
            case "PATCH", ["issues", "comments", number] if int(number) >= 100:
                comments[int(number)] |= await request.json()
                return web.json_response(comments[int(number)])
            case "GET", ["commits", _, "pulls"]:
                return web.json_response([{"number": 7, "merged_at": "2026-01-01T00:00:00Z"}])
        return web.json_response({"message": "Resource not accessible by integration"}, status=403)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        yield str(server.make_url("")), comments


async def test_the_action_comments_once_and_reports_the_outcome(blank, github, tmp_path):
    (url, comments), code = github, new_repository(tmp_path / "code")
    service = "{kind: Service, metadata: {name: cache}, spec: {ports: [port: %d]}}"
    base = commit(code, {"requirements.txt": "lxml==5.0", "a.yaml": service % 6379})
    head = commit(code, {"requirements.txt": "lxml==5.1", "a.yaml": service % 6380})
    pull = {"number": 7, "title": "$(touch ran)\n::stop-commands::x"}
    event = {"before": base, "pull_request": pull | {"base": {"sha": base}, "head": {"sha": head}}}
    env = os.environ | {
        "PYTHONPATH": str(ROOT),
        "GITHUB_EVENT_PATH": str(save(tmp_path / "event.json", event)),
        "GITHUB_OUTPUT": str(tmp_path / "outputs"),
        "GITHUB_API_URL": url,
        "GITHUB_REPOSITORY": "shop/app",
        "GITHUB_SHA": head,
        "GITHUB_TOKEN": "workflow-token",
        "RUNLORE_URL": blank.url,
        "RUNLORE_TOKEN": CI,
    }

    async def step(**inputs):
        command = [sys.executable, ACTION / "preflight.py"]
        options = {"cwd": code, "env": env | inputs, "capture_output": True, "text": True}
        done = await asyncio.to_thread(subprocess.run, command, **options)
        return done.returncode, done.stdout + done.stderr

    assert await step() == (0, "The risk is high.\n")
    assert "has cache:6379 in REDIS" in comments[100]["body"].replace("\u200b", "")
    assert "\n- Depends on it: Deployment/cache in shop" in comments[100]["body"]
    for day in (20, 21):
        line = change(day, day, bumps=["lxml"], failed=True, cause="@all <img>")
        call(blank, "/api/changes", line | {"files": []})
    (tmp_path / "rendered").write_text(service % 6379)
    inputs = {"RUNLORE_MANIFESTS": str(tmp_path / "rendered"), "RUNLORE_FAIL_ON_HIGH": "true"}
    assert await step(**inputs) == (1, "The risk is high.\n")
    (ours,) = (comment["body"] for comment in comments[100:])
    assert "bumping lxml failed" in ours
    assert "cache:6379" not in ours
    assert "@all" not in ours
    assert (tmp_path / "outputs").read_text() == "risk=high\n" * 2

    assert await step(RUNLORE_OUTCOME="failure") == (0, "Reported failure.\n")
    shown = call(blank, f"/api/changes/{head}")
    assert (shown["failed"], shown["rating"]["risk"]) == (True, "high")
    assert shown["dependencies"] == ["lxml@5.1"]


def test_the_workflow_and_the_actions_inputs_pass_actionlint(tmp_path):
    """actionlint checks a step against its action only where that is a local one."""
    code, text = new_repository(tmp_path / "code"), (ACTION / "workflow.yml").read_text()
    files = {
        ".github/workflows/shipped.yml": text,
        ".github/workflows/local.yml": text.replace("your-org/runlore/deploy/action@main", "./a"),
        "a/action.yml": (ACTION / "action.yml").read_text(),
    }
    commit(code, files)
    command = [require("actionlint"), "-shellcheck", require("shellcheck")]
    done = subprocess.run(command, cwd=code, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_expression_is_written_into_a_shell_script():
    steps = yaml.safe_load((ACTION / "action.yml").read_text())["runs"]["steps"]
    scripts = [step["run"] for step in steps if "run" in step]
    assert scripts
    assert not any("${{" in script for script in scripts)
