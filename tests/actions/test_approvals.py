"""What an approval is good for: one operation, on the object as it was, once, and not for long."""

import asyncio
from datetime import timedelta

import pytest

from runlore.actions import store
from runlore.db.schema import offers
from runlore.incidents import ledger
from runlore.util.errors import UnavailableError
from tests.support.deployments import deployment
from tests.support.site import ClusterObject
from tests.support.slack.people import buttons
from tests.support.slack.rules import words
from tests.support.slack.standin import Channel

ON_BOTH = pytest.mark.parametrize("lore", ["sqlite", "postgres"], indirect=True)


class CrashError(Exception):
    pass


@pytest.fixture
async def app(site, team):
    """Its restart is on offer. Its generation is 1 until something is written."""
    app = site.workload()
    await team.meet(app, "restart")
    return app


async def test_an_expired_offer_is_refused_and_a_new_one_is_made_once(app, team):
    token = team.token()
    await team.wait(minutes=15)
    assert team.open() == []
    assert "you are not in" in await team.approve(token, "U0MALLORY")
    assert team.open() == []
    for _ in range(2):
        assert "Not approved: it expired" in await team.approve(token)
    assert (app.generation, len(team.open())) == (1, 1)
    await team.approve()
    assert app.generation == 2


async def test_a_fix_is_offered_approved_and_followed_in_its_teams_channel(site, team):
    team.slack.channels.append(channel := Channel("C0SHOP", "shop"))
    team.lore.config["notify"]["routes"] = [{"match": {"team": "shop"}, "slack_channel": "#shop"}]
    app = site.workload()
    await team.meet(app, "restart", team="shop")
    [offer] = [message for message in channel.messages if "Approve" in buttons(message)]
    assert offer["thread_ts"] == channel.messages[0]["ts"]
    await team.approve(buttons(offer)["Approve"]["value"])
    assert "Applied, watching for recovery" in "".join(map(words, channel.messages))
    assert (app.generation, team.said) == (2, "")


async def test_an_offer_that_cannot_be_read_holds_up_no_other(app, team):
    row = {"token": "odd", "incident_id": 1, "stage": "approved", "offer": {"odd": True}}
    async with team.lore.open() as pipeline:
        insert = offers.insert().values(**row, due_at=team.lore.now)
        await pipeline.context.commit(lambda connection: connection.execute(insert))
    assert "no record of this offer" in await team.approve("odd")
    await team.approve()
    assert ("Applied, watching for recovery" in team.said, app.generation) == (True, 2)


async def test_an_approval_expires_while_the_daemon_is_down(app, team):
    await team.approve_and_stop()
    await team.wait(minutes=15)
    assert ("approved: it expired" in team.said, app.generation) == (True, 1)


@pytest.mark.parametrize(
    ("key", "value", "says"),
    [
        ("actions.allow.protected_namespaces", ["shop-*"], "is protected"),
        ("notify.slack.approver_ids", ["U0BOB"], "no longer in notify.slack.approver_ids"),
    ],
)
async def test_the_settings_are_checked_again_at_the_write(app, team, key, value, says):
    await team.approve_and_stop()
    team.lore.config[key] = value
    await team.wait()
    assert (says in team.said, app.generation) == (True, 1)


@pytest.mark.parametrize(
    ("key", "value"), [("actions.mode", "suggest"), ("notify.slack.approver_ids", [])]
)
async def test_an_old_button_approves_nothing_once_approving_is_turned_off(app, team, key, value):
    team.lore.config[key] = value
    assert ((await team.approve()).startswith("Not approved"), app.generation) == (True, 1)


async def test_a_changed_spec_needs_a_new_approval_and_a_changed_status_does_not(app, team):
    app.patch(spec={"minReadySeconds": 5})
    await team.approve()
    assert ("has changed since the dry run" in team.said, app.generation) == (True, 2)
    app.site.kubelet.run_pod(*app.pods())
    await team.approve()
    assert app.generation == 3


async def test_a_namesake_is_not_the_object_that_was_approved(app, site, team):
    site.plane.delete("Deployment", app.name, site.shop)
    again = ClusterObject(site, *site.plane.apply(deployment(site.shop, app.name)))
    await team.approve()
    assert ("has changed since the dry run" in team.said, again.generation) == (True, 1)


async def test_an_offer_ends_with_a_resolve_and_is_made_anew_on_a_relapse(app, team):
    token = team.token()
    await team.lore.resolve(team.firing, minutes=1)
    assert "the incident has resolved" in await team.approve(token)
    assert (team.open(), app.generation) == ([], 1)
    await team.wait(minutes=1)
    await team.meet(app)
    assert team.token() != token


async def test_a_vote_down_between_the_approval_and_the_write_stops_it(app, team):
    await team.approve_and_stop()
    await team.lore.vote(team.report, "down")
    await team.wait()
    assert ("its answer was voted down" in team.said, app.generation) == (True, 1)


async def test_an_offer_ends_when_the_entry_no_longer_has_its_operation(app, team):
    token = team.token()
    team.lore.now += timedelta(minutes=1)
    await team.meet(app, "scale to 2", container="other")
    assert "its answer was replaced" in await team.approve(token)
    assert ["scale" in message["text"] for message in team.open()] == [True]


async def test_offers_are_pruned_with_their_incident_and_what_was_done_stays_in_the_ledger(
    app, team
):
    await team.approve(token := team.token())
    await team.wait(hours=4)
    team.lore.now += timedelta(days=91)
    async with team.lore.open() as pipeline:
        database = pipeline.context.database
        assert await pipeline.pruner.prune() == 1
        assert await database.read(store.of_incident, 1) == []
        assert "applied" in [fact.what for fact in await database.read(ledger.of_incidents, [1])]
        assert "no record of this offer" in await team.click(pipeline, token)
    assert app.generation == 2


async def interrupt(team, error, *, after_the_write):
    async with team.lore.open() as pipeline:
        await team.click(pipeline, team.token())
        writer = pipeline.offers.executor.writer
        patch = writer.patch

        async def interrupted(*args, **options):
            if after_the_write and not await patch(*args, **options):
                return
            raise error

        writer.patch = interrupted
        await pipeline.offers.run_next()


@pytest.mark.parametrize("error", [CrashError(), UnavailableError("no answer")])
async def test_a_write_whose_answer_is_lost_is_found_on_the_object(app, team, error):
    await interrupt(team, error, after_the_write=True)
    await team.wait(minutes=16)
    assert [fact["what"] for fact in await team.ledger()][:2] == ["approved", "applied"]
    assert app.generation == 2


async def test_a_write_that_may_have_been_made_and_overwritten_is_not_made_again(app, team):
    await interrupt(team, CrashError(), after_the_write=True)
    template = {"metadata": {"annotations": None}}
    app.patch(
        metadata={"annotations": {"runlore/last-operation": None}}, spec={"template": template}
    )
    await team.wait(minutes=1)
    assert ("shows no trace of it" in team.said, app.generation) == (True, 3)


async def test_a_write_that_was_never_sent_is_made_after_the_crash(site, team):
    flux = site.kustomization()  # no controller touches it meanwhile
    await team.meet(flux, "flux suspend")
    await interrupt(team, CrashError(), after_the_write=False)
    assert flux.generation == 1
    await team.wait(minutes=1)
    assert flux.now["spec"]["suspend"] is True


@ON_BOTH
async def test_a_replica_that_stalls_before_its_write_doubles_nothing(site, team):
    flux = site.kustomization()
    await team.meet(flux, "flux suspend")
    stalled, goes_on = asyncio.Event(), asyncio.Event()
    async with team.running() as slow, team.lore.open() as other:
        said = await asyncio.gather(*(team.click(p, team.token()) for p in (slow, other)))
        assert sorted(words.split(":")[0] for words in said) == ["Approved", "Not approved"]
        writer = slow.offers.executor.writer
        patch = writer.patch

        async def late(*args, **options):
            stalled.set()
            await goes_on.wait()
            return await patch(*args, **options)

        writer.patch = late
        working = asyncio.create_task(slow.offers.run_next())
        await stalled.wait()
        team.lore.now += timedelta(minutes=1)
        await other.offers.run_next()
        flux.patch(spec={"suspend": False})
        goes_on.set()
        await working
    assert flux.now["spec"]["suspend"] is False
    assert [fact["what"] for fact in await team.ledger()].count("applied") == 1
