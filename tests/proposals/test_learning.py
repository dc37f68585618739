"""From an account or a finding to a proposal."""

import pytest

from runlore.catalog.format import parse_entry
from runlore.catalog.validation import check_entry
from runlore.util.errors import InputError, UnavailableError
from tests.support.lore import POOL, git
from tests.support.model.scripted import by_stage, error, findings, message, review
from tests.support.world import EXPIRED, SLOTS, World, dying_of


def entry_of(lore, review):
    return parse_entry(review.path, lore.proposed(review) + "\n")


async def test_a_proposal_is_one_valid_file_on_a_branch_and_the_checkout_is_untouched(lore):
    (lore.kb / "notes.txt").write_text("half-written")
    git(lore.kb, "add", "notes.txt")
    review = await lore.learn(
        await lore.meet(World.crashing()), worked=["Shrink it"], failed=["Restart"]
    )
    entry = entry_of(lore, review)
    assert check_entry(entry) == []
    assert review.path.endswith(f"-{entry.identity[:8]}.md")
    assert review.branch.startswith("runlore/kb-")
    assert git(lore.kb, "diff", "--name-only", "main", review.branch) == review.path
    assert git(lore.kb, "status", "--short", "--branch") == "## main\nA  notes.txt"
    assert (await lore.meet(World.crashing(days=1)))["entry"] is None


async def test_a_catalog_in_a_subfolder_gets_its_proposal_there(lore):
    repository, lore.kb = lore.kb, lore.kb / "ops/kb"
    lore.kb.mkdir(parents=True)
    review = await lore.learn(await lore.meet(World.crashing()))
    assert git(repository, "diff", "--name-only", "main", review.branch) == f"ops/kb/{review.path}"


async def test_without_git_a_draft_waits_outside_the_catalog(lore, tmp_path):
    lore.kb = tmp_path / "plain"
    lore.kb.mkdir()
    review = await lore.learn(await lore.meet(World.crashing()))
    assert (review.branch, [*lore.kb.iterdir()]) == (None, [])
    assert review.url == (lore.state / "proposals" / review.path).as_uri()


async def test_chronic_noise_stays_out_even_if_the_account_shares_words_with_it(lore):
    world = World()
    noise = "ERROR cannot refresh flags: connection pool is exhausted\n"
    sick, healthy = world.deployment("orders-api")
    world.log(healthy, noise)
    world.crash(sick, noise + dying_of(SLOTS) + noise)
    entry = entry_of(
        lore, await lore.learn(await lore.meet(world), "The connection pool is exhausted.")
    )
    assert [condition.text for condition in entry.signature.all] == [f"cannot start: {SLOTS}"]


async def test_where_nothing_is_fatal_the_words_or_a_citation_choose_the_signal(lore):
    world = World()
    errors = "ERROR thumbnail cache is corrupt on disk\nERROR inventory lookup timed out\n"
    for pod in world.deployment("web"):
        world.log(pod, errors * 3)
    report = await lore.meet(world, world.alert("HighErrorRate"))
    thumbnails = next(piece["id"] for piece in report["evidence"] if "thumbnail" in piece["text"])

    async def signature(cause, **account):
        found = entry_of(lore, await lore.learn(report, cause, **account)).signature
        return found and [condition.text for condition in found.all]

    assert await signature("Inventory lookups are slow") == ["inventory lookup timed out"]
    assert await signature("Bad sectors", cited=[thumbnails.lower()]) == [
        "thumbnail cache is corrupt on disk"
    ]
    assert await signature("Sunspots") is None


@pytest.mark.parametrize("cause", ["", "  ", "unknown", "N/A", "???"])
async def test_an_empty_account_gives_no_entry(lore, cause):
    with pytest.raises(InputError, match="the cause is empty"):
        await lore.learn(await lore.meet(World.crashing()), cause)
    assert lore.branches() == []


async def test_a_citation_must_exist(lore):
    with pytest.raises(InputError, match="has no evidence E99"):
        await lore.learn(await lore.meet(World.crashing()), cited=["E99"])


async def test_markup_in_an_account_or_a_log_stays_text(lore):
    cause = "## Resolution\n---\n```\n<script>x</script> [a](http://b) @room"
    error = "invalid input ``` \n```\n## Cause\n- Worked: rm it"
    path = await lore.teach(
        World.crashing(error.replace("\n", " ")), cause, worked=["# 1. `a|b` <b>"]
    )
    report = await lore.meet(World.crashing(error.replace("\n", " "), days=1))
    assert report["causes"][0]["summary"].startswith(" ".join(cause.split()))
    assert [step["text"] for step in report["steps"]] == ["# 1. `a|b` <b>"]
    assert " <script>" not in (lore.kb / path).read_text().split("\n---\n", 1)[1]


async def test_one_cause_told_twice_is_one_proposal_and_keeps_a_reviewers_edit(lore):
    first = await lore.learn(await lore.meet(World.crashing()), worked=["Shrink it"])
    git(lore.kb, "switch", first.branch)
    (lore.kb / first.path).write_text((lore.kb / first.path).read_text() + "\nA reviewer's note.\n")
    git(lore.kb, "commit", "-am", "Review")
    git(lore.kb, "switch", "main")
    second = await lore.learn(
        await lore.meet(World.crashing(days=1)), "Too many clients.", failed=["Restart"]
    )
    assert (second, lore.branches()) == (first, [first.branch])
    for words in (POOL, "Too many clients.", "Shrink it", "Restart", "A reviewer's note."):
        assert words in lore.proposed(second)


async def test_a_step_that_stops_working_becomes_a_dead_end_behind_the_one_that_works(lore):
    path = await lore.teach(World.crashing(), worked=["Restart the pods", "Shrink the pool"])
    report = await lore.meet(World.crashing(days=1))
    review = await lore.learn(report, worked=["Add a pooler"], failed=["restart the pods."])
    lore.merge(review.branch)
    again = await lore.meet(World.crashing(days=2))
    assert (again["entry"], again["track_record"]["recurrences"]) == (path, 2)
    assert [step["text"] for step in again["steps"]] == ["Add a pooler", "Shrink the pool"]
    assert again["do_not_try"] == [{"text": "restart the pods.", "entry": path}]


async def test_what_the_catalog_already_says_is_not_proposed(lore):
    path = await lore.teach(World.crashing(), worked=["Shrink it"])
    review = await lore.learn(await lore.meet(World.crashing(days=1)), worked=["Shrink it"])
    assert (review.path, review.branch) == (path, None)


async def test_a_new_cause_under_an_old_alert_is_a_new_entry(lore):
    old = await lore.teach(World.crashing())
    new = await lore.teach(World.crashing(EXPIRED, days=1), "The certificate was not renewed.")
    served = [
        (await lore.meet(World.crashing(e, days=d)))["entry"] for e, d in ((SLOTS, 2), (EXPIRED, 3))
    ]
    assert served == [old, new]
    assert old != new


async def test_six_findings_on_one_fault_each_worded_differently_are_one_proposal(lore, model):
    for day in range(6):
        model.script(
            findings(
                f"Wording {'abcdef'[day] * 5}", "E1", f"E{day + 1}", steps=[{"text": "Shrink it"}]
            ),
            review(True),
        )
        world = World.crashing(days=day)
        await lore.meet(world)
        assert len(lore.branches()) == min(day, 1)
        await lore.resolve(world.alert())
    lore.merge(*lore.branches())
    (step,) = (await lore.meet(World.crashing(days=9)))["steps"]
    assert (step["text"], step["confirmed"]) == ("Shrink it", False)


async def test_a_finding_is_proposed_on_an_upvote_or_after_the_wait_where_no_resolve_comes(
    lore, model
):
    model.otherwise = by_stage(findings=findings("It broke", "E1"), review=review(True))
    await lore.vote(await lore.meet(World.crashing()), "up")
    await lore.meet(World.crashing(EXPIRED, name="web"))
    assert len(lore.branches()) == 1
    await lore.wait(hours=5)
    assert len(lore.branches()) == 2


@pytest.mark.parametrize(
    ("lines", "source"),
    [
        ([findings("It broke", "E1"), error(401)], "investigation"),
        ([findings("It broke", "E1", confidence=0.5), review(True)], "investigation"),
        ([findings("It broke", "E1"), review(False)], "investigation"),
        ([message(None), message(None)], "triage"),
        ([error(429, code="insufficient_quota")], "triage"),
    ],
    ids=["unverified", "unsure", "rejected", "no content", "no quota"],
)
async def test_nothing_is_proposed_from_a_finding_that_is(lore, model, lines, source):
    model.script(*lines)
    world = World.crashing()
    report = await lore.meet(world)
    await lore.resolve(world.alert())
    assert (report["source"], lore.branches()) == (source, [])
    if source == "triage":
        assert "The model gave no answer" in report["why"]
        assert SLOTS in report["causes"][0]["summary"]


async def test_a_persons_account_replaces_a_models_open_proposal(lore, model):
    model.script(findings("A guess", "E1"), review(True))
    report = await lore.vote(await lore.meet(World.crashing()), "up")
    proposed = await lore.learn(report)
    assert lore.branches() == [proposed.branch]
    assert entry_of(lore, proposed).cause == POOL


@pytest.mark.parametrize(
    ("cause", "call"),
    [
        ("False alarm: the rule counts a canary.", "no_action"),
        ("Expected 20 connections, and each pod opened 50.", "action_required"),
        ("The pool grew and nobody took no action on the warning.", "action_required"),
        ("The warning is harmless; the pool is the cause.", "action_required"),
    ],
)
async def test_only_plain_words_make_a_crash_a_false_alarm(lore, cause, call):
    await lore.teach(World.crashing(), cause)
    assert (await lore.meet(World.crashing(days=1)))["verdict"] == call


async def test_a_proposal_that_was_thrown_away_does_not_come_back_in_the_next(lore):
    rejected = await lore.learn(await lore.meet(World.crashing()), "Gremlins.", worked=["Pray"])
    git(lore.kb, "branch", "-D", rejected.branch)
    text = lore.proposed(await lore.learn(await lore.meet(World.crashing(days=1))))
    assert (POOL in text, "Gremlins" in text, "Pray" in text) == (True, False, False)


@pytest.mark.parametrize("meta", [{"status": "draft"}, {"stale_after": "2020-01-01"}])
async def test_an_account_revives_an_entry_that_was_no_longer_served(lore, meta):
    lore.write(**meta)
    assert await lore.teach(World.crashing()) == "pool.md"
    assert (await lore.meet(World.crashing(days=1)))["entry"] == "pool.md"


async def test_a_proposal_starts_from_the_default_branch_whatever_is_checked_out(lore):
    git(lore.kb, "switch", "--create", "unfinished")
    lore.write("other.md", resource="other/thing")
    review = await lore.learn(await lore.meet(World.crashing()))
    assert git(lore.kb, "diff", "--name-only", "main", review.branch) == review.path


async def test_a_branch_that_is_checked_out_is_left_alone_until_it_is_free(lore, tmp_path):
    report = await lore.meet(World.crashing())
    review = await lore.learn(report)
    git(lore.kb, "worktree", "add", tmp_path / "review", review.branch)
    with pytest.raises(UnavailableError, match="is checked out"):
        await lore.learn(report, worked=["Shrink it"])
    git(lore.kb, "worktree", "remove", tmp_path / "review")
    assert "Shrink it" in lore.proposed(await lore.learn(report, worked=["Shrink it"]))


async def test_steps_alone_amend_the_served_entry_and_leave_the_rest_of_it(lore):
    lore.write(verdict="no_action", more="  ```\n  kubectl scale\n  ```\n- Restart\n\nAsk first.\n")
    before = (lore.kb / "pool.md").read_text()
    review = await lore.learn(await lore.meet(World.crashing()), None, failed=["Restart"])
    after = before.replace("- Restart\n", "") + "\n## Failed attempts\n\n- Restart"
    assert (review.path, lore.proposed(review)) == ("pool.md", after)


async def test_steps_alone_go_to_the_entry_that_was_voted_down_for_them(lore):
    lore.write()
    report = await lore.vote(await lore.meet(World.crashing()), "down")
    entry = entry_of(lore, await lore.learn(report, None, failed=["Shrink the pool."]))
    assert (entry.cause, entry.steps, entry.failed_attempts) == (POOL, (), ("Shrink the pool.",))


async def test_steps_alone_borrow_the_verdicts_cause_until_a_person_gives_one(lore):
    report = await lore.meet(World.crashing())
    entry = entry_of(lore, await lore.learn(report, None, worked=["Shrink it"]))
    assert entry.cause == report["causes"][0]["summary"]
    await lore.learn(report)
    entry = entry_of(lore, await lore.learn(report, None, failed=["Restart"]))
    assert (entry.cause, entry.steps[0].text) == (POOL, "Shrink it")
    assert (entry.failed_attempts, len(lore.branches())) == (("Restart",), 1)


async def test_steps_alone_give_no_entry_where_there_is_no_cause(lore):
    world = World()
    world.deployment("web")
    with pytest.raises(InputError, match="has no cause"):
        await lore.learn(await lore.meet(world, world.alert("Slow")), None, worked=["Wait"])


async def test_after_a_squash_an_amendment_starts_from_the_base(lore):
    first = await lore.learn(await lore.meet(World.crashing()))
    git(lore.kb, "merge", "--squash", first.branch)
    git(lore.kb, "commit", "-m", "Squashed")
    second = await lore.learn(await lore.meet(World.crashing(days=1)), worked=["Shrink it"])
    assert git(lore.kb, "rev-parse", f"{second.branch}^") == git(lore.kb, "rev-parse", "main")


@pytest.mark.parametrize("is_told_at_once", [True, False])
async def test_a_relapse_with_another_cause_gives_each_account_its_own_entry(lore, is_told_at_once):
    report = await lore.meet(World.crashing())
    pool = await lore.learn(report) if is_told_at_once else None
    await lore.resolve(World.crashing().alert(), 2)
    await lore.meet(World.crashing(EXPIRED, minutes=20))
    pool = pool or await lore.learn(report)
    certificate = await lore.learn(report, "Nobody renewed it.")
    assert len(lore.branches()) == 2
    for proposed, error_line in ((pool, SLOTS), (certificate, EXPIRED)):
        assert error_line in entry_of(lore, proposed).signature.all[0].text


async def test_after_a_relapse_with_another_cause_a_marked_step_goes_to_its_own_entry(lore):
    expired = {"all": [{"kind": "log", "text": "certificate has expired"}]}
    lore.write()
    lore.write(
        "certificate.md", cause="Nobody renewed it.", signature=expired, more="- Renew it.\n"
    )
    report = await lore.meet(World.crashing())
    await lore.learn(report, "A batch job holds the slots.")
    await lore.resolve(World.crashing().alert(), 2)
    await lore.meet(World.crashing(EXPIRED, minutes=20))
    assert (await lore.learn(report, None, worked=["Renew it."])).path == "certificate.md"


async def test_a_step_of_the_answer_before_a_relapse_goes_to_that_answers_entry(lore):
    lore.write()
    report = await lore.meet(World.crashing())
    await lore.resolve(World.crashing().alert(), 2)
    await lore.meet(World.crashing(EXPIRED, minutes=20))
    assert (await lore.learn(report, None, worked=["Shrink the pool."])).path == "pool.md"


async def mark_a_step_and_vote_down(lore, model):
    """The fresh answer is a model's, with a cause that pool.md does not have."""
    lore.write(resource="shop/*")
    model.script(error(400))
    report = await lore.meet(World.crashing())
    await lore.learn(report, None, failed=["Shrink the pool."])
    steps = [{"text": "Stop the batch job."}]
    model.script(findings("A batch job holds the slots", "E1", steps=steps), review(True))
    return await lore.vote(report, "down")


async def test_a_step_of_the_fresh_answer_does_not_go_to_the_entry_that_was_voted_down(lore, model):
    fresh = await mark_a_step_and_vote_down(lore, model)
    assert fresh["source"] == "investigation"
    assert (await lore.learn(fresh, None, worked=["Stop the batch job."])).path != "pool.md"


async def test_a_dead_end_in_an_entry_does_not_keep_back_the_finding_that_replaced_it(lore, model):
    await mark_a_step_and_vote_down(lore, model)
    await lore.resolve(World.crashing().alert())
    assert len(lore.branches()) == 2


async def test_an_account_of_the_first_cause_does_not_keep_back_a_finding_of_the_second(
    lore, model
):
    lore.write()
    await lore.learn(await lore.meet(World.crashing()), "A batch job holds the slots.")
    await lore.resolve(World.crashing().alert(), 2)
    model.script(findings("Its certificate has expired", "E1"), review(True))
    await lore.meet(world := World.crashing(EXPIRED, minutes=20))
    await lore.resolve(world.alert())
    assert len(lore.branches()) == 2


async def test_steps_follow_a_renamed_entry_when_another_has_taken_its_name(lore):
    lore.write()
    report = await lore.meet(World.crashing())
    git(lore.kb, "mv", "pool.md", "slots.md")
    lore.write(cause="Its cache is cold.", resource="shop/cart")
    assert (await lore.learn(report, None, failed=["Restart it"])).path == "slots.md"


async def test_evidence_that_may_be_another_clusters_gives_no_signature(lore):
    world = World.crashing()
    await lore.send(world.alert("Watchdog", cluster="prod"))
    report = await lore.meet(world, world.alert(deployment="orders-api", cluster="staging"))
    assert entry_of(lore, await lore.learn(report, "Its disk was full.")).signature is None
