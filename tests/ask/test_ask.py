"""`runlore ask`. The model here is scripted: it shows what is checked, not how well one writes."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from runlore.ask.question import read_question
from runlore.util.errors import InputError
from tests.support.daemon import run, run_json
from tests.support.incidents import outlive_a_dead_node
from tests.support.lore import POOL
from tests.support.model import scripted
from tests.support.world import EXPIRED, T0, World, alert

WHY = "why does orders-api keep going down?"


@pytest.fixture
async def past(lore):
    """Four Tuesdays of one fault, one other fault, and another workload's."""
    world = World.crashing()
    lore.path = await lore.teach(
        world, worked=["Halve the pool"], failed=["A restart"], prevention=["Add PgBouncer"]
    )
    await lore.resolve(world.alert(), 19)
    for days in (7, 14, 21):
        world = World.crashing(days=days)
        await lore.meet(world)
        await lore.resolve(world.alert(), 9)
    await lore.meet(World.crashing(EXPIRED, days=23, minutes=600))
    await lore.meet(
        World.crashing("cannot open /data/cart.db: no space left", days=24, name="cart")
    )
    return lore


async def ask(lore, question):
    async with lore.open() as pipeline:
        return await pipeline.answerer.answer(question)


def by_topic(response):
    return {fact.topic: fact for fact in reversed(response.facts)}


async def test_the_facts_cover_causes_counts_times_patterns_and_advice(past):
    response = await ask(past, WHY)
    facts = by_topic(response)
    assert facts["count"].text.startswith("5 incidents")
    assert POOL in facts["cause"].text
    assert "4 times" in facts["cause"].text
    assert facts["cause"].cites == (past.path, "INC-4", "INC-3", "INC-2", "INC-1")
    assert ("x509" in facts["finding"].text, facts["finding"].cites) == (True, ("INC-5",))
    assert [fact.text for fact in response.facts if fact.topic == "pattern"] == [
        "4 of 5 times were on a Tuesday.",
        "4 of 5 times were between 02:00 and 03:00 UTC.",
    ]
    assert facts["duration"].text == "Resolved in 10m at the median of 4; the longest took 20m."
    said = [facts[topic].text for topic in ("worked", "failed", "prevention")]
    assert said == ["Halve the pool", "A restart", "Add PgBouncer"]
    assert {*response.citations} == {past.path, *(f"INC-{n}" for n in range(1, 6))}


async def test_only_what_the_question_is_about_is_cited(past):
    about = {
        "What's wrong with cart?": [6],
        "WHY DOES ORDERS-API FAIL": [1, 2, 3, 4, 5],
        "when did we run out of connection slots?": [1, 2, 3, 4],
        "any expired certificates?": [5],
        "what happened in INC-5?": [5],
        "what failed in the last 2 days?": [5, 6],
        f"what happened on {T0 + timedelta(weeks=1):%Y-%m-%d}?": [2],
        "what breaks most often?": [1, 2, 3, 4, 5, 6],
        "why does payment-service keep going down?": [],
        "why is the frobnicator slow?": [],
        "what happened to orders-api in 2019?": [],
    }
    for question, incidents in about.items():
        response = await ask(past, question)
        cited = sorted(int(cite[4:]) for cite in response.citations if cite.startswith("INC-"))
        assert (question, cited) == (question, incidents)
        assert bool(response.facts) == bool(incidents) != ("Nothing about" in str(response.notes))


@pytest.mark.parametrize(
    ("said", "period"),
    [
        ("on 2026-03-03", "from 2026-03-03 00:00 until 2026-03-04 00:00"),
        ("2026-03-03", "from 2026-03-03 00:00 until 2026-03-04 00:00"),
        ("on March 3rd, 2025", "from 2025-03-03 00:00 until 2025-03-04 00:00"),
        ("in 2026-02", "from 2026-02-01 00:00 until 2026-03-01 00:00"),
        ("in December", "from 2025-12-01 00:00 until 2026-01-01 00:00"),
        ("between 1 Feb and 2 Feb", "from 2026-02-01 00:00 until 2026-02-03 00:00"),
        ("since 2025", "from 2025-01-01 00:00"),
        ("before 2026", "until 2026-01-01 00:00"),
        ("in the last 12h", "from 2026-03-13 21:00"),
        ("this morning", "from 2026-03-13 09:00"),
        ("yesterday", "from 2026-03-12 09:00"),
    ],
)
def test_a_period_is_not_taken_for_a_name(said, period):
    question = read_question(f"what broke {said}?", {}, datetime(2026, 3, 14, 9, tzinfo=UTC))
    assert (str(question.period), question.is_about_everything) == (period, True)


def test_a_name_is_not_taken_for_a_period_and_a_date_that_never_was_is_refused():
    for name in ("on march-api", "job-2026-03-03", "to 2048", "in marketing", "this db"):
        assert str(read_question(f"what went wrong {name}", {}, T0).period) == ""
    with pytest.raises(InputError, match="2026-13-01 is not a date"):
        read_question("what broke since 2026-13-01?", {}, T0)


async def test_an_answer_that_was_voted_down_is_no_occurrence_of_its_entry(lore):
    lore.write()
    await lore.vote(await lore.meet(World.crashing()), "down")
    assert by_topic(await ask(lore, WHY))["cause"].cites == ("pool.md",)


async def test_dated_reports_count_and_a_retired_one_gives_no_advice(lore):
    for week, status in enumerate(("stable", "stable", "retired")):
        day = f"{T0 + timedelta(weeks=week):%Y-%m-%d}"
        more = f"\n## Prevention\n\n- Plan {week}\n"
        lore.write(
            f"{week}.md",
            cause=f"Cause {week}.",
            signature=None,
            occurred_at=day,
            status=status,
            more=more,
        )
    response = await ask(lore, WHY)
    assert by_topic(response)["pattern"].text == "3 of 3 times were on a Tuesday."
    assert {f.text for f in response.facts if f.topic == "prevention"} == {"Plan 0", "Plan 1"}
    assert any("the entry is retired" in fact.text for fact in response.facts)


async def test_a_stale_entry_gives_no_advice(lore):
    lore.write(stale_after="2026-01-01")
    (fact,) = (await ask(lore, WHY)).facts
    assert fact.text.endswith("(the entry is stale)")


async def test_one_storm_is_no_pattern(lore):
    for name in ("a", "b", "c", "d"):
        await lore.meet(World.crashing(name=name))
    assert by_topic(await ask(lore, "what happened?"))["pattern"].text.startswith("No weekday")


async def test_a_models_sentence_stands_only_if_the_facts_bear_it_out(past, model):
    ids = {fact.topic: f"F{n}" for n, fact in [*enumerate((await ask(past, WHY)).facts, 1)][::-1]}
    kept = {
        "orders-api went down four times because its pool is too large.": "cause",
        "A restart didn't help.": "failed",
    }
    invented = {
        "It was caused by a DNS failure.": "cause",
        "Halving the pool did not work.": "worked",
        "A restart fixed it.": "failed",
        "See INC-99 and incidents/dns.md.": "cause",
        "It happened 40 times.": "count",
        "Its pool is too large.": None,
    }
    for text, topic in (kept | invented).items():
        sentence = {"text": text, "facts": [ids.get(topic, "F99")]}
        model.script(scripted.tool_call("submit_answer", sentences=[sentence]))
        response = await ask(past, WHY)
        assert [claim.text for claim in response.claims] == [text] * (text in kept)
        assert bool(response.notes) == (text in invented)
        assert all({*claim.cites} <= {*response.citations} for claim in response.claims)


async def test_a_model_that_fails_leaves_the_facts_and_the_reason(past, model):
    model.otherwise = scripted.error(401)
    response = await ask(past, WHY)
    assert response.facts
    assert "401" in response.notes[0]


def test_the_command_prints_a_table_or_json_and_refuses_an_empty_question(lore):
    lore.write()
    places = ("--kb", lore.kb, "--state", lore.state)
    assert "Shrink the pool." in run("ask", WHY, *places).stdout
    assert run_json("ask", *WHY.split(), *places)[0]["citations"] == ["pool.md"]
    assert "empty" in run("ask", "?", *places, status=2).stderr
    assert "limit" in run("ask", "why " * 600, *places, status=2).stderr


def test_real_post_mortems_of_one_outage_are_cited_together(corpora, tmp_path):
    imported = run_json("kb", "import", corpora / "postmortems", "--out", tmp_path / "kb")
    numbers = {row["path"]: Path(row["input"]).name[2:10] for row in imported}
    places = ("--kb", tmp_path / "kb", "--state", tmp_path / "state")
    outages = {
        "why do services keep returning 503?": {"2021-005", "2021-006", "2021-007"},
        "logs are missing from cloudwatch, again": {"2021-001", "2022-002", "2023-002"},
    }
    for question, reports in outages.items():
        assert {numbers[c] for c in run_json("ask", question, *places)[0]["citations"]} == reports


async def test_an_incident_that_others_joined_is_found_by_each_of_their_names(lore):
    await outlive_a_dead_node(lore)
    for name in ("INC-1", "INC-2", "orders-api", "payments", "worker-7"):
        assert (name, (await ask(lore, f"what happened to {name}?")).citations) == (
            name,
            ("INC-1",),
        )
    await lore.meet(World.crashing(days=1))
    await lore.meet(World.crashing(days=2))
    count = by_topic(await ask(lore, "what breaks most often?"))["count"]
    assert count.text.endswith("Most on shop/orders-api (2), node://worker-7 (1).")


async def test_an_answer_says_that_pruned_incidents_are_not_counted(lore):
    lore.config["database.retention"] = "1d"
    await lore.meet(World.crashing())
    assert (await ask(lore, WHY)).notes == ()
    await lore.wait(days=3)
    async with lore.open() as pipeline:
        assert await pipeline.pruner.prune() == 1
    for question in (WHY, "what happened in INC-1?"):
        assert "have been pruned" in (await ask(lore, question)).notes[-1]


async def test_an_entry_keeps_its_incidents_when_a_person_edits_its_signature(lore):
    path = await lore.teach(World.crashing())
    assert (await lore.meet(World.crashing(days=1)))["entry"] == path
    lore.write(path, signature={"all": [{"kind": "log", "text": "slots are reserved"}]})
    facts = by_topic(await ask(lore, WHY))
    assert (facts["cause"].cites, "finding" in facts) == ((path, "INC-2", "INC-1"), False)


async def test_a_finding_is_told_however_many_incidents_came_after_it(lore):
    await lore.meet(World.crashing(EXPIRED))
    lore.see(World(T0 + timedelta(days=1)))
    await lore.send(*(alert(starts=lore.now, deployment=f"other-{n}") for n in range(501)))
    for question in ("what happened in INC-1?", "have we had x509 errors?"):
        finding = by_topic(await ask(lore, question))["finding"]
        assert ("x509" in finding.text, finding.cites) == (True, ("INC-1",))
