"""What redaction does for whole incidents: their evidence, their proposals and their recall."""

import json

import pytest

from tests.support.daemon import run
from tests.support.lore import git
from tests.support.world import World, dying_of

X, Y = "plum-Tree" + "-sky", "Hq7" + "vN2xLp9w"
BARE = f"the server does not know {X}"


def in_an_earlier_line():
    world = World()
    for pod in world.deployment("orders-api"):
        world.crash(pod, f"INFO using amqp://app:{X}@mq\n" + "INFO tick\n" * 20 + dying_of(BARE))
    return world, world.alert()


def in_an_event():
    world = World.crashing(BARE)
    pod = next(item for item in world.objects if item["kind"] == "Pod")
    world.event(pod, "Unhealthy", f"Liveness probe failed: redis-cli -a {X} ping")
    return world, world.alert()


def in_a_variable():
    world = World()
    for pod in world.deployment("orders-api", env=[{"name": "DB_PW", "value": X}]):
        world.crash(pod, dying_of(BARE))
    return world, world.alert()


def in_an_argument():
    world = World()
    for pod in world.deployment("orders-api", args=["serve", "--password", X]):
        world.crash(pod, dying_of(BARE))
    return world, world.alert()


def in_a_later_pod():
    """As in a rollout, the pods do not all have the same password."""
    world = World()
    first, second = world.deployment("orders-api", 2, env=[{"name": "DB_PW", "value": Y}])
    second["spec"] = json.loads(json.dumps(second["spec"]).replace(Y, X))
    world.crash(first, dying_of(f"the server does not know {Y}"))
    world.crash(second, dying_of(BARE))
    return world, world.alert()


def in_an_annotation():
    world = World.crashing(BARE)
    notes = {"dashboard": f"https://ann:{X}@grafana.example", "summary": f"It tried {X}"}
    return world, world.alert() | {"annotations": notes}


IN_A_POD = [in_an_earlier_line, in_a_variable, in_an_argument, in_a_later_pod]


@pytest.mark.parametrize("given_away", [*IN_A_POD, in_an_event, in_an_annotation])
async def test_a_secret_that_one_place_gives_away_is_removed_from_the_others(lore, given_away):
    report = await lore.meet(*given_away())
    review = await lore.learn(report, f"Someone changed it from {X}.")
    stored = b"".join(file.read_bytes() for file in lore.state.glob("*.db*"))
    assert "the server does not know [redacted]" in str(report)
    assert X not in str(report) + lore.proposed(review)
    assert X.encode() not in stored


@pytest.mark.parametrize("given_away", IN_A_POD)
def test_a_saved_snapshot_has_no_secret_that_a_pod_gives_away(tmp_path, given_away):
    source = given_away()[0].save(tmp_path / "cluster")
    run("snapshot", tmp_path / "saved", "-n", "shop", "--snapshot", source)
    saved = "".join(file.read_text() for file in (tmp_path / "saved").rglob("*.*"))
    assert "the server does not know [redacted]" in saved
    assert X not in saved


async def test_a_secret_of_the_log_is_removed_from_the_alert_in_the_verdict(lore):
    world = World.crashing(f"cannot reach amqp://app:{X}@mq")
    report = await lore.meet(world, world.alert() | {"annotations": {"summary": f"Tried {X}"}})
    assert "Tried [redacted]" in str(report)
    assert X not in str(report)


async def test_a_password_that_is_the_workloads_name_leaves_that_name(lore):
    name = "inventory-reporter"
    report = await lore.meet(World.crashing(f"{name} refused password={name}", name=name))
    assert f"{name} refused password=[redacted]" in str(report)


@pytest.mark.parametrize(
    "error",
    [
        "Command '['mysqldump', '-uroot', '-p{}']' returned non-zero exit status 2",
        'parse "postgres://app:{0}@db": invalid port ":{0}" after host',
        "permission denied for CREATE ROLE app LOGIN PASSWORD '{}'",
    ],
)
async def test_an_entry_is_recalled_after_its_password_was_rotated(lore, error):
    await lore.teach(World.crashing(error.format(X)))
    assert (await lore.meet(World.crashing(error.format(Y), days=9)))["source"] == "recall"


async def test_an_entry_is_recalled_when_nothing_gives_its_bare_secret_away(lore):
    await lore.teach(in_an_event()[0])
    assert (await lore.meet(World.crashing(BARE, days=9)))["source"] == "recall"


@pytest.mark.parametrize(
    ("error", "other"),
    [
        ("no token: invalid_client", "no token: temporarily_unavailable"),
        ("cannot fetch token: 401 Unauthorized", "cannot fetch token: 503 Service Unavailable"),
        ("dial tcp auth:8080: connection refused", "dial tcp auth:9090: connection refused"),
    ],
)
async def test_two_faults_that_differ_beside_a_secrets_name_stay_two(lore, error, other):
    await lore.teach(World.crashing(error))
    assert (await lore.meet(World.crashing(error, days=9)))["source"] == "recall"
    assert (await lore.meet(World.crashing(other, days=19)))["source"] == "triage"


async def test_workloads_whose_names_look_like_keys_are_separate_incidents(lore):
    world, names = World(), ["shop-sk-frontend", "shop-sk-backend"]
    pods = [world.deployment(name, replicas=1)[0] for name in names]
    for pod in pods:
        world.crash(pod, dying_of("the table is corrupt"))
    lore.see(world)
    reports = await lore.send(*(world.alert(pod=pod["metadata"]["name"]) for pod in pods))
    assert sorted(r["resource"] for r in reports) == sorted(f"shop/{name}" for name in names)


def declined(address, card, **when):
    world = World.crashing(**when)
    line = (
        f'{{"level":"fatal","msg":"cannot charge {card} for to:{address}: the ledger is corrupt",'
        '"customer":"Ann Lee","street":"12 Elm Row"}\n'
    )
    for pod in (item for item in [*world.objects] if item["kind"] == "Pod"):
        world.crash(pod, line)
    return world


async def test_a_proposal_has_no_personal_data_and_still_recalls_the_next_customer(lore):
    report = await lore.meet(declined("Ann@Example.com", "4111 1111 1111 1111"))
    review = await lore.learn(
        report, "The row of ann@example.com is corrupt.", worked=["Refund 4111111111111111."]
    )
    in_git = git(lore.kb, "log", "--patch", review.branch).lower()
    assert "cannot charge <card> for to:<email>: the ledger is corrupt" in in_git
    assert [text for text in ("ann@", "4111", "ann lee", "elm row") if text in in_git] == []
    lore.merge(review.branch)
    again = await lore.meet(declined("bob@shop.example", "5500 0000 0000 0004", days=9))
    assert again["source"] == "recall"
