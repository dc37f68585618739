"""A pull request's life, on a real Gitea."""

import shutil
from dataclasses import replace

import pytest

from runlore.util.errors import UnavailableError
from tests.support.lore import POOL, SLOTS_SIGNATURE, entry_text
from tests.support.rig.gitea import TOKEN_ENV
from tests.support.world import SLOTS, World


@pytest.fixture
def repository(gitea, lore, monkeypatch):
    """It is the catalog too, and private, so every sync needs the forge's token."""
    monkeypatch.setenv(TOKEN_ENV, gitea.token)
    made = gitea.new_repository()
    lore.kb, lore.config["forge"] = None, made.settings
    return made


async def propose(lore, repository, report, cause=POOL, **account):
    """Gitea may refuse a pull request just after a push, and the outbox then tries again."""
    for _ in range(10):
        try:
            await lore.learn(report, cause, **account)
            break
        except UnavailableError as error:
            assert "404" in str(error)  # noqa: PT017
    (pull,) = repository.pulls()
    return pull


@pytest.mark.parametrize(("provider", "style"), [("gitea", "squash"), ("github", "merge")])
async def test_an_account_is_reviewed_merged_recalled_and_amended(
    lore, repository, provider, style
):
    if provider == "github":
        api = {"provider": provider, "github_api_url": f"{repository.gitea.url}/api/v1"}
        lore.config["forge"] |= api | {"git_host": None}
    report = await lore.meet(World.crashing())
    pull = await propose(lore, repository, report, worked=["Shrink it"])
    (path,), branch = repository.files(pull), pull["head"]["ref"]
    assert (pull["title"][:4], branch[:11]) == ("KB: ", "runlore/kb-")
    assert [label["name"] for label in pull["labels"]] == ["runlore"]
    assert SLOTS in pull["body"]
    assert (await lore.show(report))["proposal"]["url"] == pull["html_url"]

    repository.merge(pull, style, delete=style == "merge")
    repository.write(path, repository.read(path) + "\nAdded after the merge.\n")
    again = await lore.meet(World.crashing(days=1))
    assert (again["source"], again["entry"]) == ("recall", path)

    second = await propose(lore, repository, again, None, failed=["Restart"])
    assert (repository.files(second), second["head"]["ref"]) == ([path], f"{branch}-2")
    repository.merge(second, style)
    assert repository.read(path).endswith("after the merge.\n\n## Failed attempts\n\n- Restart\n")


async def test_a_repeat_keeps_a_reviewers_file_title_and_body(lore, repository):
    pull = await propose(lore, repository, await lore.meet(World.crashing()), failed=["Wait"])
    (path,), branch = repository.files(pull), pull["head"]["ref"]
    repository.write(path, repository.read(path, branch) + "\nAsk the DBA.\n", branch)
    repository.edit(pull, title="KB: Mine", body="My words")
    repeat = await lore.meet(World.crashing(days=1))
    pull = await propose(lore, repository, repeat, failed=["Restart"])
    assert repository.read(path, branch).endswith("- Wait\n- Restart\n\nAsk the DBA.\n")
    assert (pull["title"], pull["body"]) == ("KB: Mine", "My words")
    assert repository.comments(pull) == ["This now also rests on a person's account of INC-2."]


async def test_a_downvote_is_noted_and_a_closed_pull_request_returns_when_a_person_asks(
    lore, repository
):
    report = await lore.meet(World.crashing())
    first = await propose(lore, repository, report, "Gremlins.")
    await lore.vote(report, "down")
    (note,) = repository.comments(first)
    assert "voted down answer 1 to INC-1" in note
    repository.close(first)
    shutil.rmtree(lore.state)
    fresh = await propose(lore, repository, await lore.meet(World.crashing(days=1)))
    text = repository.read(*repository.files(fresh), fresh["head"]["ref"])
    assert (fresh["number"], POOL in text, "Gremlins" in text) == (2, True, False)


async def test_an_entry_that_keeps_failing_is_retired_by_a_merge(lore, repository):
    repository.write("pool.md", entry_text(resource="shop/orders-api", signature=SLOTS_SIGNATURE))
    for day in range(3):
        await lore.vote(await lore.meet(World.crashing(days=day)), "down")
    await lore.wait(minutes=1)
    (pull,) = repository.pulls()
    assert f"{repository.gitea.url}/{repository.name}/src/branch/HEAD/pool.md" in pull["body"]
    repository.merge(pull)
    assert "status: retired" in repository.read("pool.md")


async def test_a_proposal_reaches_a_repository_that_was_renamed(lore, gitea, repository):
    renamed = replace(repository, name=f"{repository.name}-2")
    change = {"name": renamed.name.partition("/")[2]}
    assert gitea.request("PATCH", f"/repos/{repository.name}", change)[0] == 200
    pull = await propose(lore, renamed, await lore.meet(World.crashing()))
    assert POOL in renamed.read(*renamed.files(pull), pull["head"]["ref"])
    assert [label["name"] for label in pull["labels"]] == ["runlore"]
