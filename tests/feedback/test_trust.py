"""The seven properties of trust: seeded simulations of the formula, then the pipeline around it."""

import random
from datetime import timedelta

import pytest

from runlore.feedback.history import History, summarise
from runlore.feedback.trust import PRIOR
from runlore.incidents.ledger import EventType, LedgerEvent
from tests.support.lore import POOL
from tests.support.model.scripted import by_stage, findings, review
from tests.support.world import EXPIRED, T0, World, alert, resolved

FLOOR = 0.5
SUCCESSES, FAILURES = ("resolve", "up"), ("relapse", "overdue", "down")


def facts_of(incident, outcomes):
    at = T0 + timedelta(days=incident)
    answered = {"revision": "r", "seen_at": at.isoformat()}
    span = {"started_at": at.isoformat(), "ended_at": (at + timedelta(minutes=9)).isoformat()}
    happenings = {
        "resolve": (EventType.RESOLVED, span),
        "relapse": (EventType.RELAPSED, {}),
        "overdue": (EventType.OVERDUE, {}),
        "up": (EventType.VOTED, {"vote": 1}),
        "down": (EventType.VOTED, {"vote": -1}),
    }
    yield LedgerEvent(EventType.ANSWERED, at, incident, incident, "entry", data=answered)
    yield LedgerEvent(EventType.DELIVERED, at, incident, incident)
    for what, data in map(happenings.get, outcomes.split()):
        yield LedgerEvent(what, at, incident, incident, actor="alice", data=data)


def after(outcomes_by_incident):
    history = History(FLOOR)
    for number, outcomes in enumerate(outcomes_by_incident, 1):
        lines = dict(enumerate(facts_of(number, outcomes), 100 * number))
        history.update({number: summarise("entry", lines)})
    return history.trust("r")


def histories(count=100, longest=30):
    rng = random.Random(7)
    return [rng.choices(SUCCESSES + FAILURES, k=rng.randint(0, longest)) for _ in range(count)]


def test_a_pending_incident_is_no_observation_and_a_flapping_one_is_one():
    for history in histories():
        assert after([*history, ""]).value == after(history).value
        assert after([*history, "resolve relapse " * 9]).value == after([*history, "relapse"]).value


def test_success_never_lowers_trust_and_failure_always_does():
    for history in histories():
        before = after(history).value
        assert all(after([*history, success]).value >= before for success in SUCCESSES)
        assert all(after([*history, failure]).value < before for failure in FAILURES)


def test_a_person_outweighs_a_resolve():
    for history in histories():
        value = {
            last: after([*history, last]).value
            for last in (*SUCCESSES, *FAILURES, "down resolve", "up relapse")
        }
        assert value["up"] > value["resolve"]
        assert value["down"] < value["relapse"]
        assert (value["down resolve"], value["up relapse"]) == (value["down"], value["up"])


def test_a_late_resolve_corrects_an_overdue_one():
    for history in histories():
        assert after([*history, "overdue resolve"]).value == after([*history, "resolve"]).value


def test_a_new_entry_that_never_helps_is_withheld_after_three_and_a_veteran_within_five():
    rng = random.Random(7)
    for _ in range(100):
        failures = rng.choices(FAILURES, k=5)
        assert not after(failures[:2]).withheld
        assert after(failures[:3]).withheld
        assert after([*rng.choices(SUCCESSES, k=50), *failures]).withheld


@pytest.mark.parametrize(
    ("successes", "failures"),
    [(["resolve"], ["relapse"]), (["up"], ["down"]), (SUCCESSES, FAILURES)],
)
def test_an_entry_that_helps_nine_times_in_ten_is_withheld_from_under_five_percent(
    successes, failures
):
    """Over 200 incidents each, and at its worst: once withheld, nothing brings it back."""
    rng, entries, incidents, withheld = random.Random(7), 200, 200, 0
    for _ in range(entries):
        history = [
            rng.choice(successes if rng.random() < 0.9 else failures) for _ in range(incidents)
        ]
        moves = after(history).moves
        withheld += next(
            (incidents - n for n, move in enumerate(moves, 1) if move.trust < FLOOR), 0
        )
    print(f"withheld from {withheld / (entries * incidents):.2%}")
    assert withheld / (entries * incidents) < 0.05


async def outcomes(lore, path="pool.md"):
    return [move.outcome for move in (await lore.trust(path)).moves]


async def withhold(lore):
    for day in (1, 2, 3):
        report = await lore.meet(World.crashing(days=day))
        assert report["source"] == "recall"
        await lore.vote(report, "down")


async def test_many_alerts_of_one_incident_are_one_observation(lore):
    lore.write()
    world = World.crashing()
    lore.see(world)
    alerts = [world.alert(f"Rule{n}") for n in range(5)]
    await lore.send(*alerts)
    for firing in alerts:
        await lore.resolve(firing, minutes=2)
    report = await lore.meet(World.crashing(days=1))
    assert await outcomes(lore) == ["resolved", "pending"]
    record = {
        "trust": 0.81,
        "recurrences": 1,
        "helped": 1,
        "failed": 0,
        "median_resolve_seconds": 660,
    }
    assert report["track_record"] == record


async def test_an_alert_that_cleared_before_the_verdict_gives_no_credit(lore):
    lore.write()
    world = World.crashing()
    await lore.meet(world)
    await lore.send(resolved(world.alert(), world.now - timedelta(seconds=10)))
    assert await outcomes(lore) == ["resolved_before_delivery"]


async def test_a_verdict_that_never_reached_anyone_gives_no_credit(lore, receiver, monkeypatch):
    monkeypatch.setenv("HOOK", receiver.url)
    lore.config["notify.webhook.url_env"] = "HOOK"
    receiver.status = 500
    lore.write()
    world = World.crashing()
    await lore.meet(world)
    await lore.resolve(world.alert())
    assert (await lore.trust()).value == PRIOR


async def test_a_flapping_alert_is_one_incident_and_one_failure(lore):
    lore.write()
    for minutes in range(0, 120, 20):
        world = World.crashing(minutes=minutes)
        report = await lore.meet(world)
        await lore.resolve(world.alert())
    assert (report["incident"], report["relapses"], report["answer"]) == ("INC-1", 5, 1)
    assert await outcomes(lore) == ["relapsed"]


async def hear_a_resolve(lore, receiver="runlore"):
    await lore.send(alert("Other", T0 - timedelta(days=1), T0, deployment="x"), receiver=receiver)


async def test_a_slow_fix_counts_against_until_its_resolve_comes(lore):
    lore.write()
    await hear_a_resolve(lore)
    world = World.crashing()
    await lore.meet(world)
    await lore.wait(hours=3)
    assert await outcomes(lore) == ["pending"]
    await lore.wait(hours=2)
    assert await outcomes(lore) == ["overdue"]
    await lore.resolve(world.alert())
    assert await outcomes(lore) == ["resolved"]


@pytest.mark.parametrize("excuse", ["its route sends no resolves", "it is well", "no_action"])
async def test_a_missing_resolve_does_not_count_against_where(lore, excuse):
    lore.write(verdict="no_action" if excuse == "no_action" else None)
    await hear_a_resolve(lore, "another" if "route" in excuse else "runlore")
    await lore.meet(World.crashing())
    if excuse == "it is well":
        world = World()
        world.deployment("orders-api")
        lore.see(world)
    await lore.wait(days=1)
    assert await outcomes(lore) == ["pending"]


async def test_a_downvote_brings_a_fresh_answer_at_once_and_can_be_changed_or_withdrawn(lore):
    lore.write()
    report = await lore.meet(World.crashing())
    await lore.vote(report, "down")
    fresh = await lore.vote(report, "down", "ALICE")
    assert (fresh["source"], fresh["answer"]) == ("triage", 2)
    assert "voted down" in fresh["look_alikes"][0]["why_not"]
    assert await outcomes(lore) == ["downvoted"]
    assert (await lore.vote(report, "up"))["source"] == "recall"
    assert await outcomes(lore) == ["upvoted"]
    await lore.vote(report, "withdraw")
    assert (await lore.trust()).value == PRIOR


async def test_a_fresh_investigation_is_told_what_was_rejected_and_is_not_offered_the_entry(
    lore, model
):
    lore.write(more="## Failed attempts\n\n- Restarting\n")
    model.script(findings("Another client leaks connections", "E1"), review(True))
    fresh = await lore.vote(await lore.meet(World.crashing()), "down")
    assert (fresh["source"], fresh["related"]) == ("investigation", [])
    assert POOL in model.requests[0].text
    assert "Shrink the pool" not in model.requests[0].text


async def test_a_poisoned_entry_is_withheld_though_its_alerts_resolve_and_it_is_renamed(lore):
    lore.write()
    for day in range(3):
        world = World.crashing(days=day)
        await lore.vote(await lore.meet(world), "down")
        await lore.resolve(world.alert())
    (lore.kb / "pool.md").unlink()
    lore.write("renamed.md", title="Another title")
    report = await lore.meet(World.crashing(days=9))
    assert report["entry"] is None
    assert "withheld at trust 0.41" in report["look_alikes"][0]["why_not"]


async def test_a_new_identity_starts_anew(lore):
    lore.write()
    await withhold(lore)
    lore.write(signature={"all": [{"kind": "log", "text": "connection slots"}]})
    assert (await lore.trust()).value == PRIOR


async def test_a_merged_correction_brings_a_withheld_entry_back(lore):
    lore.write()
    await withhold(lore)
    review = await lore.learn(
        await lore.meet(World.crashing(days=4)), "A batch job leaks connections."
    )
    assert (review.path, (await lore.trust()).withheld) == ("pool.md", True)
    lore.merge(review.branch)
    report = await lore.meet(World.crashing(days=5))
    assert report["causes"][0]["summary"].startswith("A batch job leaks connections.")
    assert (await outcomes(lore))[-2:] == ["corrected", "pending"]


@pytest.mark.parametrize(
    ("finding", "returns"),
    [
        ("The pool is too large and uses up the connection slots of Postgres", True),
        ("A nightly report holds idle transactions open until no connection slots remain", False),
    ],
)
async def test_an_investigation_brings_it_back_only_by_reaching_its_cause(
    lore, model, finding, returns
):
    lore.write()
    model.otherwise = by_stage(findings=findings(finding, "E1"), review=review(True))
    await withhold(lore)
    assert (await lore.meet(World.crashing(days=4)))["source"] == "investigation"
    assert (await lore.trust()).withheld is not returns


async def test_a_new_cause_under_an_old_alert_gives_the_old_entry_nothing(lore):
    lore.write()
    world = World.crashing(EXPIRED)
    report = await lore.meet(world)
    await lore.resolve(world.alert())
    await lore.vote(report, "up")
    assert (await lore.trust()).moves == ()


async def test_a_downvote_after_the_fix_is_answered_from_the_evidence_of_then(lore):
    lore.write()
    world = World.crashing()
    report = await lore.meet(world)
    await lore.resolve(world.alert())
    well = World(T0 + timedelta(hours=5))
    well.deployment("orders-api")
    lore.see(well)
    fresh = await lore.vote(report, "down")
    assert (fresh["source"], "slots" in fresh["causes"][0]["summary"]) == ("triage", True)


async def test_neither_punctuation_nor_a_return_to_failed_advice_is_a_correction(lore):
    lore.write()
    await withhold(lore)
    lore.write(cause=POOL.upper().replace(",", " -"))
    assert (await lore.trust()).withheld
    lore.write(cause="A batch job leaks connections.")
    for day in range(10, 13):
        await lore.vote(await lore.meet(World.crashing(days=day)), "down")
    lore.write()
    assert (await lore.trust()).withheld


async def test_an_incident_that_a_late_alert_reopens_has_a_new_deadline(lore):
    lore.write()
    await lore.meet(World.crashing())
    await lore.resolve(World.crashing().alert(), 5)
    await lore.send(alert("SlowRequests", T0 + timedelta(minutes=4), deployment="orders-api"))
    await lore.wait(hours=3)
    assert await outcomes(lore) == ["pending"]
    await lore.wait(hours=2)
    assert await outcomes(lore) == ["overdue"]


async def test_in_shadow_mode_a_fix_that_nobody_was_told_of_does_not_fail(lore):
    lore.write()
    lore.config["notify.shadow"] = True
    await hear_a_resolve(lore)
    await lore.meet(World.crashing())
    await lore.wait(hours=5)
    assert await outcomes(lore) == ["pending"]


async def test_a_vote_stays_with_a_clusters_entry_when_the_general_one_answers_next(lore):
    lore.config["kubernetes.cluster_name"] = "prod"
    lore.write()
    lore.write("prod.md", clusters=["prod"])
    report = await lore.meet(World.crashing())
    assert (report["entry"], (await lore.vote(report, "down"))["entry"]) == ("prod.md", "pool.md")
    assert await outcomes(lore, "prod.md") == ["downvoted"]
    assert await outcomes(lore) == ["pending"]


async def test_a_copy_in_the_commons_does_not_bring_a_withheld_entry_back(lore, tmp_path):
    lore.write("api.md")
    await withhold(lore)
    (tmp_path / "commons").mkdir()
    (tmp_path / "commons/shared.md").write_text((lore.kb / "api.md").read_text())
    lore.config["catalog.commons.dir"] = tmp_path / "commons"
    assert (await lore.meet(World.crashing(days=4)))["entry"] is None
