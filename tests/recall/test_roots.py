"""An entry is proved only by its root. One that fits only a symptom is a lead."""

from dataclasses import replace
from datetime import timedelta

import pytest

from runlore.alerts.model import Alert
from runlore.catalog.entry import Condition, Signature
from runlore.catalog.format import parse_entry
from runlore.catalog.search import Index
from runlore.catalog.validation import check_entry
from runlore.evidence.chain import Finding, FindingType
from runlore.evidence.model import Kind, Observation
from runlore.kube.refs import Ref
from runlore.proposals import plans, store
from runlore.proposals.lessons import from_account
from runlore.recall.roots import root_of
from runlore.recall.trials import Precedent, try_signature
from tests.support.lore import entry_text
from tests.support.model.scripted import error
from tests.support.services import calling, roll_out, serve, start_job
from tests.support.world import T0, World, dying_of, stamp

FULL = "sorry, too many clients already"
HOG = "The report Job takes every connection."


def shop(days=0, db_logs=FULL, job="report"):
    world = World(T0 + timedelta(days=days))
    serve(world, "web", "GET http://pay:8080/ answered 500", **calling(PAY="http://pay:8080"))
    serve(world, "pay", f"connect to db:8080 failed: {db_logs}", **calling(DB_HOST="db"))
    serve(world, "db", db_logs)
    if job:
        start_job(world, job, **calling(PGHOST="db"))
    return world


def on(world, service):
    return world.alert("HighErrorRate", service=service)


async def meet(lore, world, service="web"):
    return await lore.meet(world, on(world, service))


async def teach(lore, world, cause, service="web", **account):
    """Teach and merge, and end the incident so that the next is another."""
    path = await lore.teach(world, cause, on(world, service), **account)
    await lore.resolve(on(world, service))
    return path


@pytest.mark.parametrize(
    ("taught_at", "alerted_at"), [("pay", "web"), ("web", "pay"), ("web", "db")]
)
async def test_a_fault_is_recalled_whichever_service_alerts(lore, taught_at, alerted_at):
    path = await teach(lore, shop(), HOG, taught_at)
    report = await meet(lore, shop(1), alerted_at)
    assert (report["entry"], report["provisional"]) == (path, False)
    assert report["chain"][0]["object"] == "Job/report"


@pytest.mark.parametrize("other", [{"job": "backup"}, {"job": None}, {"db_logs": "disk full"}])
async def test_the_same_symptom_from_another_root_is_not_served(lore, other):
    await teach(lore, shop(), HOG)
    assert (await meet(lore, shop(1, **other)))["source"] == "triage"


@pytest.mark.parametrize(
    ("resource", "text", "job", "is_proved"),
    [
        ("shop/pay", FULL, None, True),
        ("shop/db", FULL, None, True),
        ("shop/pay", FULL, "report", False),
        ("shop/web", "GET http://pay:8080/ answered", None, False),
    ],
)
async def test_an_older_entry_is_proved_only_if_it_explains_the_root(
    lore, resource, text, job, is_proved
):
    lore.write(resource=resource, signature={"all": [{"kind": "log", "text": text}]})
    report = await meet(lore, shop(job=job))
    assert (report["source"] == "recall") is is_proved
    assert [lead["entry"] for lead in report["leads"]] == ([] if is_proved else ["pool.md"])
    assert is_proved or "Shrink the pool" not in str(report["steps"])


def filling(days):
    world = World(T0 + timedelta(days=days))
    world.add("PersistentVolumeClaim", "data", status={"phase": "Bound"})
    return world, world.alert("KubePersistentVolumeFillingUp", persistentvolumeclaim="data")


async def test_the_causes_of_one_symptom_are_separate_leads_with_how_often_each_was_right(lore):
    slot, backups = "An inactive replication slot kept WAL.", "Old backups were never deleted."
    for day, cause in enumerate([backups, slot, slot]):
        world, alert = filling(day)
        review = await lore.learn(await lore.meet(world, alert), cause, worked=["Drop the slot"])
        if review.branch:
            lore.merge(review.branch)
        await lore.resolve(alert)
    report = await lore.meet(*filling(9))
    assert (report["source"], report["steps"]) == ("triage", [])
    assert [(lead["cause"], lead["right"]) for lead in report["leads"]] == [(slot, 2), (backups, 1)]
    assert "Drop the slot" not in str(report)


async def test_a_lead_does_not_keep_a_model_from_investigating(lore, model):
    signature = {"all": [{"kind": "alert", "reason": "KubePersistentVolumeFillingUp"}]}
    lore.write(resource="shop/data", signature=signature)
    report = await lore.meet(*filling(0))
    assert (report["entry"], len(report["leads"])) == (None, 1)
    assert "submit_findings" in model.requests[0].tools
    assert "Its pool is too large" in model.requests[0].text


async def test_a_lead_that_a_person_confirms_gains_what_would_prove_it(lore):
    cause = "The image resizer ran out of threads."
    quiet = World()
    quiet.deployment("web")
    path = await teach(lore, quiet, cause)
    loud = World(T0 + timedelta(days=1))
    serve(loud, "web", "resizer: no free thread in the pool")
    assert await teach(lore, loud, cause) == path
    loud = World(T0 + timedelta(days=2))
    serve(loud, "web", "resizer: no free thread in the pool")
    assert (await meet(lore, loud))["entry"] == path


async def test_a_new_image_and_failing_requests_are_what_every_bad_release_shows(lore):
    world = World()
    pod = serve(world, "web")
    world.logs[pod["metadata"]["name"], "logs.txt"] += (
        f'{world.ago(0)} "GET / HTTP/1.1" 500 9\n' * 30
    )
    roll_out(world, "web", image="registry.example/web:1.4.1")
    report = await meet(lore, world)
    assert report["title"].startswith("Deployment/web rolled out")
    assert "signature:" not in lore.proposed(await lore.learn(report, "The cart page is broken."))


LONG = "cannot start: " + "reading the settings of the tenant; " * 6
BASE64 = "cluster id {} does not match the stored one"
PAIRS = {
    "a further clause": (
        "could not load the pricing rules",
        "could not load the pricing rules: S3 returned AccessDenied",
    ),
    "a clause in the cut": tuple(
        f"{LONG}{why}; {LONG}" for why in ("vault is sealed", "quota is spent")
    ),
    "an OAuth error": (
        "cannot get a token: invalid_client",
        "cannot get a token: temporarily_unavailable",
    ),
}


@pytest.mark.parametrize(("taught", "other"), PAIRS.values(), ids=PAIRS)
async def test_the_part_that_differs_is_kept(lore, taught, other):
    path = await lore.teach(World.crashing(taught), "The first cause.")
    assert (await lore.meet(World.crashing(other, days=1)))["entry"] is None
    assert (await lore.meet(World.crashing(taught, days=2)))["entry"] == path


@pytest.mark.parametrize(
    "id", ["ntrJmbVDTm-jUIEpt8-kZQ", "q1Sh9xISia2zwGINzRvyQw", "-oLdQx_wEtKmZbYyHcAgPw"]
)
async def test_an_id_in_base64_is_no_part_of_the_fault(lore, id):
    path = await lore.teach(
        World.crashing(BASE64.format("PivcewOYSnAm-mUMUNNJUw")), "Data is lost."
    )
    assert (await lore.meet(World.crashing(BASE64.format(id), days=1)))["entry"] == path


async def test_a_warning_that_a_person_cites_is_the_signature(lore):
    def slow(days):
        world = World(T0 + timedelta(days=days))
        [pod] = world.deployment("web", 1)
        world.log(pod, "WARN sequential scan on orders took 4.2s\nINFO served\n" * 20)
        return world

    report = await meet(lore, slow(0))
    [cite] = [piece["id"] for piece in report["evidence"] if "sequential" in piece["text"]]
    review = await lore.learn(report, "The index on orders was dropped.", cited=[cite])
    lore.merge(review.branch)
    assert (await meet(lore, slow(1)))["entry"] == review.path


async def test_a_generic_status_proves_nothing_where_an_event_says_why(lore):
    def failing(days, why):
        world = World(T0 + timedelta(days=days))
        status = {"conditions": [world.condition("Ready", "False", "Error", "could not sync")]}
        item = world.add("Mirror", "docs", status=status)
        item["apiVersion"] = "mirror.example/v1"
        world.event(item, "UpdateFailed", why)
        return world, world.alert("MirrorDown", kind="Mirror", name="docs")

    generic = {"all": [{"kind": "condition", "text": "could not sync"}]}
    lore.write(resource="shop/docs", signature=generic)
    world, alert = failing(0, "the bucket answers: access denied")
    report = await lore.meet(world, alert)
    assert (report["source"], "access denied" in report["title"]) == ("triage", True)
    assert report["leads"][0]["entry"] == "pool.md"


@pytest.mark.parametrize("has_model", [False, True])
async def test_a_look_alike_that_is_voted_down_proposes_the_condition_that_refuses_it(
    lore, request, has_model
):
    def crashing(days, first=""):
        world = World(T0 + timedelta(days=days))
        for pod in world.deployment("orders-api"):
            world.crash(pod, f"{first}{dying_of('the lease has expired')}")
        return world

    path = await lore.teach(crashing(0), "The API server was slow.")
    clock = "ERROR the clock is skewed, and tokens are rejected\n"
    wrong = await lore.meet(crashing(1, clock))
    assert wrong["entry"] == path, wrong["look_alikes"]
    if has_model:  # the answer with the 👎 is then still the current one when this is proposed
        request.getfixturevalue("model").otherwise = error(400)
    await lore.vote(wrong, "down")
    lore.config.clear()
    lore.merge((await lore.show(wrong))["proposal"]["branch"])
    refused = await lore.meet(crashing(2, clock))
    assert "rules out log" in refused["look_alikes"][0]["why_not"]
    assert (await lore.meet(crashing(3)))["entry"] == path


async def test_a_lesson_is_a_lead_on_another_workload_with_the_same_fault(lore):
    def mismatched(days, name):
        world = World(T0 + timedelta(days=days))
        world.deployment(name)
        world.service(name, selector={"app": f"old-{name}"})
        return world

    path = await teach(lore, mismatched(0, "web"), "The chart renamed the app label.")
    report = await meet(lore, mismatched(1, "cart"), "cart")
    assert (report["entry"], report["leads"][0]["entry"]) == (None, path)
    assert "on shop/web" in report["leads"][0]["check"]


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ({"kind": "metric", "reason": "VolumeSaturated"}, "add the log line"),
        ({"kind": "alert", "reason": "DiskFilling"}, "it repeats the alert"),
        ({"kind": "container", "reason": "CrashLoopBackOff"}, "add the error's own words"),
        ({"kind": "condition", "text": "Cluster Is Not Ready"}, "add the reason"),
        ({"kind": "log", "text": 'configuration file "a" contains errors'}, "add the reason"),
        ({"kind": "log", "text": FULL}, None),
    ],
)
def test_validation_names_a_weak_signature_and_what_to_add(condition, advice):
    text = entry_text(resource="shop/db", signature={"all": [condition]})
    warnings = [problem.message for problem in check_entry(parse_entry("a.md", text))]
    assert [advice in warning for warning in warnings] == ([True] if advice else [])


def edited_proxy(days):
    world = World(T0 + timedelta(days=days))
    pod = serve(world, "web", envFrom=[{"configMapRef": {"name": "proxy"}}])
    lines = (
        f'{stamp(world.now - timedelta(seconds=age))} "GET / HTTP/1.1" {503 if age < 40 else 200} 9'
        for age in range(200, 0, -1)
    )
    world.log(pod, "\n".join(lines))
    settings = world.add("ConfigMap", "proxy", data={"proxy.cfg": f"listen 80\nversion {days}"})
    written = {"time": world.ago(1), "fieldsV1": {"f:data": {"f:proxy.cfg": {}}}}
    settings["metadata"]["managedFields"] = [written]
    return world


async def test_that_a_file_was_edited_proves_no_particular_mistake_in_it(lore):
    path = await teach(lore, edited_proxy(0), "The health check had a wrong path.")
    report = await meet(lore, edited_proxy(1))
    assert report["chain"][0]["object"] == "ConfigMap/proxy"
    assert (report["source"], [lead["entry"] for lead in report["leads"]]) == ("triage", [path])


def beside_a_stopped_dependency(days, error, name="web"):
    world = World(T0 + timedelta(days=days))
    serve(world, name, error, **calling(ADS="http://ads:8080"))
    world.deployment("ads", 0)
    world.service("ads")
    return world


async def test_a_fault_that_nobody_ties_to_the_alert_is_not_the_whole_signature(lore):
    template = "the template cart.html has no field price"
    path = await teach(lore, beside_a_stopped_dependency(0, template), "A bad template went out.")
    other = await meet(lore, beside_a_stopped_dependency(1, "the session key has expired"))
    assert other["entry"] is None
    assert (await meet(lore, beside_a_stopped_dependency(2, template)))["entry"] == path


async def test_an_entry_on_a_root_that_nothing_ties_to_this_alert_is_provisional(lore):
    refused = beside_a_stopped_dependency(0, "dial tcp ads:8080: connection refused")
    path = await teach(lore, refused, "Someone scaled ads down.")
    report = await meet(lore, beside_a_stopped_dependency(1, "no such coupon", "cart"), "cart")
    assert (report["entry"], report["provisional"]) == (path, True)


def asking(days, query, why="connection refused"):
    return World.crashing(f"GET http://rates:9292/prices?{query}: {why}", days=days)


async def test_the_query_of_a_request_is_no_part_of_the_signature(lore):
    path = await lore.teach(asking(0, "plan=casual&name=maria"), "The rates were down.")
    assert "maria" not in parse_entry(path, (lore.kb / path).read_text()).signature.all[0].text
    assert (await lore.meet(asking(1, "plan=student")))["entry"] == path
    assert (await lore.meet(asking(2, "plan=casual", "certificate has expired")))["entry"] is None


async def test_a_signature_that_holds_a_query_asks_for_that_query(lore):
    lore.write(signature={"all": [{"kind": "log", "text": "/prices?plan=casual"}]})
    assert (await lore.meet(asking(0, "plan=casual")))["entry"] == "pool.md"
    assert (await lore.meet(asking(1, "plan=student")))["entry"] is None


async def test_a_lead_without_a_cause_is_not_confirmed_by_an_account_of_anything(lore):
    generic = {"all": [{"kind": "container", "reason": "CrashLoopBackOff"}]}
    lore.write(cause="", title="The pool is too large", signature=generic)
    report = await lore.meet(World.crashing("certificate has expired"))
    assert report["leads"][0]["entry"] == "pool.md"
    assert (await lore.learn(report, "The certificate was not renewed.")).path != "pool.md"


async def test_the_incident_that_taught_a_lead_does_not_fail_the_signature_that_mends_it(lore):
    def filling_db(days):
        world = World(T0 + timedelta(days=days))
        serve(world, "web", "cannot write the order", **calling(DB_HOST="db"))
        serve(world, "db", FULL)
        return world

    path = await teach(lore, filling_db(0), HOG)
    async with lore.open() as pipeline:
        entry = pipeline.memory.catalog.index.by_path[path]
        [row] = await pipeline.context.database.read(store.of_identity, entry.identity)
    observation = row.plan.observation
    weak = replace(entry, signature=Signature((Condition(Kind.ALERT),)))
    learned = [(weak.identity, Precedent("INC-1", observation))]
    made = plans.plan(from_account(HOG), observation, Index([weak]), weak, learned)
    assert (made.re_signs, made.derivation.signature) == (True, entry.signature)


@pytest.mark.parametrize(("failed", "verdict"), [(0, "no_action"), (30, "inconclusive")])
async def test_the_alert_alone_proves_no_false_alarm_while_requests_fail(lore, failed, verdict):
    alarm = {"all": [{"kind": "alert", "reason": "HighErrorRate"}]}
    lore.write(resource="shop/web", verdict="no_action", signature=alarm)
    world = World()
    name = serve(world, "web")["metadata"]["name"]
    world.logs[name, "logs.txt"] += f'{world.ago(0)} "GET / HTTP/1.1" 500 9\n' * failed
    assert (await meet(lore, world))["verdict"] == verdict


@pytest.mark.parametrize(
    ("alert", "reason", "is_root"),
    [
        ("CPUThrottlingHigh", "CPUThrottled", False),
        ("HighLatency", "CPUThrottled", True),
        ("HighLatency", "VolumeSaturated", True),
    ],
)
def test_a_limit_that_only_repeats_the_alert_is_no_root_to_explain(alert, reason, is_root):
    web = Ref("Deployment", "web", "shop")
    limit = Finding(FindingType.SATURATED, web, "is at a limit", reason=reason)
    seen = Observation(web, (Alert("test", "1", {"alertname": alert}),), T0, T0, chain=(limit,))
    assert (root_of(seen) is limit) is is_root


async def test_a_trial_says_where_the_signature_would_be_only_a_lead(lore):
    review = await lore.learn(await meet(lore, shop()), HOG)
    entry = parse_entry(review.path, lore.proposed(review) + "\n")
    async with lore.open() as pipeline:
        [row] = await pipeline.context.database.read(store.of_identity, entry.identity)
    symptom = Signature((Condition(Kind.LOG, "Deployment/db", text=FULL),))
    own, *_ = try_signature(replace(entry, signature=symptom), row.plan.observation, [])
    assert "only as a lead" in own.text


TEMPLATE = "the template cart.html has no field price"
LICENCE = "the licence of the geocoding library has expired, and lookups are refused"


def with_errors(days, name, *errors):
    """`web` calls `api`, and one of them begins to log all these errors in the same second."""
    world = World(T0 + timedelta(days=days))
    passed_on = "GET http://api:8080/ answered 500" if name == "api" else None
    pods = {"web": serve(world, "web", passed_on, **calling(API="http://api:8080"))}
    pods["api"] = serve(world, "api")
    for age in range(20, 0, -1):
        at = stamp(world.now - timedelta(seconds=age / 20))
        lines = "".join(f"{at} ERROR {error}\n" for error in errors)
        world.logs[pods[name]["metadata"]["name"], "logs.txt"] += lines
    return world


@pytest.mark.parametrize("name", ["web", "api"])
@pytest.mark.parametrize(
    ("cause", "meant", "other"),
    [
        ("The cart template uses the field price, which was renamed.", TEMPLATE, LICENCE),
        ("Nobody renewed the geocoding licence.", LICENCE, TEMPLATE),
    ],
)
async def test_of_two_errors_that_begin_together_the_account_chooses(
    lore, name, cause, meant, other
):
    path = await teach(lore, with_errors(0, name, TEMPLATE, LICENCE), cause)
    assert (await meet(lore, with_errors(1, name, other)))["entry"] is None
    assert (await meet(lore, with_errors(2, name, meant)))["entry"] == path


def misconfigured_redis(days, line):
    world = World(T0 + timedelta(days=days))
    heading = "*** FATAL CONFIG FILE ERROR (Redis 7.0.15) ***\nReading the configuration file"
    log = f"\n{heading}, at line 3\n>>> '{line}'\nBad directive or wrong number of arguments\n"
    for pod in world.deployment("orders-api"):
        world.crash(pod, log)
    return world


async def test_what_the_line_before_the_last_words_names_tells_two_crashes_apart(lore):
    path = await lore.teach(misconfigured_redis(0, "requirepas plum-Tree-sky"), "A typo.")
    assert "plum-Tree-sky" not in str(parse_entry(path, (lore.kb / path).read_text()).signature)
    other = await lore.meet(misconfigured_redis(1, "apendonly yes"))
    assert (other["entry"], "apendonly: Bad directive" in other["title"]) == (None, True)
    assert (await lore.meet(misconfigured_redis(2, "requirepas another")))["entry"] == path


async def test_an_entry_that_was_learned_from_the_last_words_alone_is_still_proved(lore):
    world = World()
    for pod in world.deployment("orders-api"):
        world.crash(pod, "Bad directive or wrong number of arguments\n")
    path = await lore.teach(world, "A typo.")
    assert (await lore.meet(misconfigured_redis(1, "apendonly yes")))["entry"] == path
