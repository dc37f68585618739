"""Every pull request and comment arrives once, whatever the forge does. On stand-ins."""

import json
import shutil
import subprocess
import sys
from contextlib import AsyncExitStack

import pytest
from structlog.testing import capture_logs

from runlore.app.catalog import open_forge
from runlore.config.load import load_settings
from runlore.util.errors import InputError, UnavailableError
from tests.support.forges.github import INSTALLATION_ID, invalid, pem, private_key
from tests.support.forges.standin import REPOSITORY, SILENCE, PullRequest, RefusalError
from tests.support.lore import POOL, git
from tests.support.rig.processes import LOOPBACK, free_port
from tests.support.world import World


@pytest.fixture
async def adapter(lore):
    async with AsyncExitStack() as stack:

        async def adapter():
            settings, _ = load_settings(None, {"catalog.dir": lore.kb} | lore.config)
            return await open_forge(settings, stack)

        yield adapter


async def test_an_account_is_one_labelled_pull_request_of_one_file(lore, forge):
    review = await lore.learn(await lore.meet(World.crashing()))
    (pull,) = forge.pulls
    assert (forge.file_of(pull)[0], pull.branch) == (review.path, review.branch)
    assert (pull.title, pull.labels) == (f"KB: orders-api: {POOL[:-1]}", ["runlore"])
    assert (review.url.startswith(forge.url), review.url[-2:], lore.branches()) == (True, "/1", [])


async def test_a_time_out_after_the_pull_request_was_made_gives_no_second(lore, forge):
    lore.config["forge"]["timeout"] = "1s"
    forge.fail_once("POST", forge.OPENING, SILENCE)
    report = await lore.meet(World.crashing())
    with pytest.raises(UnavailableError, match="saved and will be tried again"):
        await lore.learn(report)
    await lore.wait(minutes=1)
    assert [(pull.labels, pull.comments) for pull in forge.pulls] == [(["runlore"], [])]
    assert len(forge.commit_messages) == 1
    assert (await lore.show(report))["proposal"]["url"].endswith("/1")


async def test_nor_does_one_whose_pull_request_was_closed_before_the_next_attempt(lore, github):
    github.fail_once("POST", "/labels$", RefusalError(502, "Bad gateway"))
    with pytest.raises(UnavailableError):
        await lore.learn(await lore.meet(World.crashing()))
    github.pulls[0].state = "closed"
    await lore.wait(minutes=1)
    assert len(github.pulls) == 1


async def test_with_the_forge_down_and_back_everything_arrives_once(lore, forge):
    first = await lore.meet(World.crashing())
    await lore.learn(first)
    forge.pulls[0].comments += ["One", "Two", "Three"]
    forge.is_down = True
    await lore.vote(first, "down")
    other = await lore.meet(World.crashing(name="web"))
    for report in (first, other):
        with pytest.raises(UnavailableError, match="502"):
            await lore.learn(report, worked=["Shrink it"])
    await lore.vote(other, "down")
    forge.is_down, lore.config["forge"]["timeout"] = False, "1s"
    forge.fail_once("POST", "/1/(comments|notes)$", SILENCE)
    for _ in range(3):
        await lore.wait(minutes=2)
    assert [len(pull.comments) for pull in forge.pulls] == [4, 1]
    assert all("Shrink it" in forge.file_of(pull)[1] for pull in forge.pulls)


async def test_a_locked_conversation_does_not_hold_up_the_next_lesson(lore, github):
    report = await lore.meet(World.crashing())
    await lore.learn(report)
    for _ in range(5):
        github.fail_once("POST", "/comments$", RefusalError(403, "Issue is locked"))
    await lore.vote(report, "down")
    await lore.learn(report, worked=["Halve the pool"])
    assert "Halve the pool" in github.file_of(github.pulls[0])[1]


async def test_a_commit_that_arrives_during_an_amendment_is_kept(lore, forge):
    report = await lore.meet(World.crashing())
    review = await lore.learn(report)
    files = forge.branches[review.branch]

    def edit():
        files[review.path] += "\nAsk the DBA.\n"

    forge.fail_once("PUT", "/contents/", edit)
    forge.fail_once("POST", "/commits$", edit)
    with pytest.raises(UnavailableError):
        await lore.learn(report, worked=["Shrink it"])
    await lore.wait(minutes=1)
    assert all(words in files[review.path] for words in ("Shrink it", "Ask the DBA."))


async def test_with_the_database_lost_the_open_pull_request_is_found_again(lore, forge):
    first = await lore.learn(await lore.meet(World.crashing()))
    forge.pulls.append(PullRequest(2, first.branch, "A stranger's", "", from_fork=True))
    shutil.rmtree(lore.state)
    second = await lore.learn(await lore.meet(World.crashing(days=1)), "Too many clients.")
    text = forge.file_of(forge.pulls[0])[1]
    assert (second, len(forge.pulls)) == (first, 2)
    assert (POOL in text, "Too many clients." in text) == (True, True)


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (403, {"Retry-After": 90}, 90),
        (429, {"Retry-After": 90}, 90),
        (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 2**32}, 3600),
        (403, {}, 60),
    ],
)
async def test_a_rate_limit_is_waited_out_without_another_request(
    forge, adapter, status, headers, seconds
):
    hosted = await adapter()
    forge.fail_once("GET", forge.OPENING, RefusalError(status, "A secondary rate limit", headers))
    for _ in range(2):
        with pytest.raises(UnavailableError, match="rate limit") as refusal:
            await hosted.pulls.open_branches()
        assert seconds / 2 < refusal.value.retry_after <= seconds
    assert sum("state" in request.query for request in forge.requests) == 1


async def test_a_check_reads_every_page_and_changes_nothing(forge, adapter):
    forge.pulls += [PullRequest(n, f"runlore/kb-{n}", "KB", "") for n in range(1, 6)]
    hosted = await adapter()
    assert "5 open" in await hosted.check()
    assert forge.writes() == []
    assert hosted.url_of("a b.md").endswith("/blob/main/a%20b.md")
    assert hosted.url_of("commons:a.md") is None


async def test_the_addresses_that_github_gives_are_not_followed(github, adapter, monkeypatch):
    """Behind a proxy, a server's own idea of its address is not the configured one."""
    github.pulls += [PullRequest(n, f"runlore/kb-{n}", "KB", "") for n in range(1, 6)]
    elsewhere = f"{github.url}/api/v3/elsewhere"
    repository = {"default_branch": "main", "url": elsewhere}
    monkeypatch.setattr(github, "_repository", lambda request: repository)
    monkeypatch.setattr(github, "url", elsewhere)  # in the links to further pages
    assert "5 open" in await (await adapter()).check()
    assert not any("elsewhere" in request.path for request in github.requests)


async def test_a_branch_or_pull_request_that_turns_out_to_exist_is_used(lore, github):
    report = await lore.meet(World.crashing())
    github.fail_once("PUT", "/contents/", RefusalError(500, "Server error"))
    with pytest.raises(UnavailableError):
        await lore.learn(report)
    (branch,) = github.branches
    github.fail_once("POST", "/pulls$", lambda: github.pulls.append(PullRequest(1, branch, "", "")))
    await lore.wait(minutes=1)
    assert len(github.pulls) == 1
    assert (await lore.show(report))["proposal"]["url"].endswith("/1")


async def test_a_change_that_the_base_already_has_is_not_tried_for_ever(lore, github):
    github.fail_once("POST", "/pulls$", invalid("No commits between main and it"))
    review = await lore.learn(await lore.meet(World.crashing()))
    await lore.wait(minutes=10)
    assert (review.url, github.pulls) == (None, [])


@pytest.mark.usefixtures("app")
async def test_the_apps_token_serves_the_catalog_and_is_renewed(lore, github):
    lore.write()
    lore.kb, github.token_seconds = None, 15  # PyGithub renews within 20 s of the end
    async with lore.open() as pipeline:
        catalog = pipeline.memory.catalog
        assert [*catalog.index.by_path] == ["pool.md"]
        github.tokens = dict.fromkeys(github.tokens, 0)
        git(github.folder, "mv", "pool.md", "moved.md")
        git(github.folder, "commit", "-m", "Move")
        await catalog.load(sync=True)
        assert ([*catalog.index.by_path], catalog.gaps) == (["moved.md"], [])


@pytest.mark.usefixtures("app")
async def test_a_revoked_token_is_replaced(github, adapter):
    hosted = await adapter()
    await hosted.check()
    github.tokens.clear()
    with pytest.raises(UnavailableError, match=r"401.*credentials"):
        await hosted.check()
    assert REPOSITORY in await hosted.check()


async def test_the_forges_token_is_not_sent_to_a_catalog_on_another_server(lore, github):
    lore.config["forge"]["git_host"] = f"http://{LOOPBACK}:{free_port()}"
    lore.config["catalog.git.url"], lore.kb = f"{github.url}/{REPOSITORY}.git", None
    async with lore.open():
        assert {request.headers["Authorization"] for request in github.requests} == {None}


async def test_an_app_with_its_installation_named_and_its_key_on_one_line_opens_one(
    lore, github, app, monkeypatch
):
    monkeypatch.setenv("APP_KEY", pem(private_key()).replace("\n", "\\n"))
    app["installation_id"] = INSTALLATION_ID
    await lore.learn(await lore.meet(World.crashing()))
    assert (len(github.pulls), len(github.tokens)) == (1, 1)
    assert not any(request.path.endswith("/installation") for request in github.requests)


@pytest.mark.usefixtures("app")
async def test_another_apps_key_is_refused_with_the_remedy(github, adapter, monkeypatch):
    monkeypatch.setenv("APP_KEY", pem(private_key("another")))
    with pytest.raises(UnavailableError, match="check the forge's credentials"):
        await (await adapter()).check()


@pytest.mark.parametrize("key", ["", "not-a-key"])
@pytest.mark.usefixtures("app")
async def test_without_credentials_a_proposal_is_a_branch_until_there_are_some(
    lore, github, monkeypatch, key
):
    monkeypatch.setenv("APP_KEY", key)
    with capture_logs() as logged:
        review = await lore.learn(await lore.meet(World.crashing()))
    reason = next(line["reason"] for line in logged if line["event"] == "pull requests are off")
    assert ("APP_KEY" in reason, "not-a-key" in reason) == (True, False)
    assert (lore.branches(), github.requests) == ([review.branch], [])
    monkeypatch.setenv("APP_KEY", pem(private_key()))
    await lore.wait(minutes=10)
    assert [github.file_of(pull)[0] for pull in github.pulls] == [review.path]


@pytest.mark.parametrize("missing", ["git/refs", "git/ref"])
async def test_where_the_api_cannot_make_a_branch_it_is_pushed(lore, github, missing):
    github.ROUTES = [route for route in github.ROUTES if missing not in route[1]]
    github.fail_once("POST", "/pulls$", lambda: github.branches.update({pushed(): {"a.md": "a"}}))
    lore.config["catalog.git.url"], lore.kb = str(lore.kb), None

    def pushed():
        return git(github.folder, "branch", "--format=%(refname:short)", "--list", "runlore/*")

    review = await lore.learn(await lore.meet(World.crashing()))
    assert POOL in git(github.folder, "show", f"{github.pulls[0].branch}:{review.path}")


async def test_a_catalog_in_a_subfolder_gets_its_pull_request_there(lore, github):
    lore.kb = lore.kb / "ops"
    lore.kb.mkdir()
    review = await lore.learn(await lore.meet(World.crashing()))
    assert github.file_of(*github.pulls)[0] == f"ops/{review.path}"


@pytest.mark.parametrize(
    ("given", "api", "web"),
    [
        ({}, "https://api.github.com", "https://github.com"),
        ({"git_host": "git.example"}, "https://git.example/api/v3", "https://git.example"),
        ({"github_api_url": "http://g:81/api/v3/"}, "http://g:81/api/v3", "http://g:81"),
        ({"provider": "gitlab", "git_host": "lab"}, "https://lab/api/v4", "https://lab"),
        (
            {"provider": "gitlab", "gitlab": {"base_url": "http://g/lab/api/v4"}},
            "http://g/lab/api/v4",
            "http://g/lab",
        ),
        ({"provider": "gitea", "git_host": "http://g/"}, "http://g/api/v1", "http://g"),
    ],
)
def test_one_address_gives_the_others(given, api, web):
    forge = load_settings(None, {"forge": {"kb_repo": "a/b", **given}})[0].forge
    assert (forge.api_url, forge.kb_url) == (api, f"{web}/a/b.git")


def test_a_url_in_place_of_the_repositorys_name_is_refused():
    with pytest.raises(InputError, match=r"forge\.kb_repo.*OWNER/NAME"):
        load_settings(None, {"forge.kb_repo": "https://git.example/a/b"})


async def test_the_command_says_that_a_proposal_waits_for_room(lore, github, tmp_path):
    lore.config["forge"]["max_open_prs"] = 1
    github.pulls.append(PullRequest(1, "runlore/kb-another", "KB: Another", ""))
    await lore.meet(World.crashing())
    (tmp_path / "c.yaml").write_text(json.dumps(lore.config))
    places = ("--config", tmp_path / "c.yaml", "--kb", lore.kb, "--state", lore.state)
    command = [sys.executable, "-m", "runlore", "learn", "INC-1", "--cause", POOL, "--json"]
    done = subprocess.run([*command, *places], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["url"] is None
    assert "forge.max_open_prs" in done.stderr


async def test_proposals_and_comments_reach_a_repository_that_has_moved(lore, forge):
    def move():
        forge.name = "platform/knowledge"

    forge.fail_once("POST", forge.OPENING, move)
    report = await lore.meet(World.crashing())
    await lore.learn(report)
    await lore.vote(report, "down")
    await lore.learn(await lore.meet(World.crashing(days=1)), failed=["Restart"])
    (pull,) = forge.pulls
    assert (pull.labels, len(pull.comments)) == (["runlore"], 1)
    assert "Restart" in forge.file_of(pull)[1]


@pytest.mark.parametrize("status", [302, 307])
async def test_a_write_that_is_only_ever_redirected_is_no_success(lore, github, status):
    for _ in range(2):
        github.fail_once("PUT", "/contents/", RefusalError(status, "Moved", {"Location": "/a"}))
    with pytest.raises(UnavailableError, match="redirects the request"):
        await lore.learn(await lore.meet(World.crashing()))
    await lore.wait(minutes=1)
    assert POOL in github.file_of(*github.pulls)[1]
