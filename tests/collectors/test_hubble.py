import subprocess
from datetime import timedelta

import grpc
import pytest

from runlore.doctor.sources import source_checks
from runlore.evidence.model import Kind, Weight
from runlore.kube.refs import Ref
from runlore.util.errors import InputError, UnavailableError
from tests.support.hubble import Flow, Relay
from tests.support.sources import gaps, observe, signals, sources_of, use_tool
from tests.support.world import T0, World

POD, DB = "shop/orders-api-6d5f7c9b8d-x2x4z", "data/postgres-0"
RECENT = T0 - timedelta(minutes=2)


@pytest.fixture
async def relay(lore):
    relay = Relay()
    async with relay.serving() as address:
        lore.config["network"] = {"provider": "hubble", "hubble": {"url": address}}
        yield relay


def unready(days=0):
    world = World(T0 + timedelta(days=days))
    for pod in world.deployment("orders-api"):
        world.unready(pod)
    world.service("orders-api")
    return world


async def test_drops_in_both_directions_are_grouped_with_their_counts_and_policy(lore, relay):
    relay.flows = [Flow(RECENT, POD, DB, reason=181, policy="deny-db")] * 3
    relay.flows += [
        Flow(RECENT, f"edge/gateway-7c9d8f6b5-{end}", POD, 8080, direction=1, policy="closed")
        for end in ("bbbbb", "ccccc")
    ]
    relay.flows += [Flow(RECENT, POD, "world", 53, protocol=2, host="dns.example")]
    relay.flows += [Flow(RECENT, POD, "data/cache-0", verdict=verdict) for verdict in (1, 4)]
    seen = await observe(lore, unready())
    found = signals(seen, Kind.FLOW)
    assert [(s.keys[0], s.count, s.text.partition(" policy ")[2]) for s in found] == [
        ("to data/postgres on TCP port 5432", 3, "shop/deny-db"),
        ("from edge/gateway on TCP port 8080", 2, "shop/closed"),
        ("to dns.example on UDP port 53", 1, "(none allows it)"),
    ]
    assert {(s.reason, s.weight, s.owner) for s in found} == {
        ("PolicyDenied", Weight.CAUSE, seen.subject)
    }
    assert "3 flows dropped at the sender's egress" in seen.evidence[0].text
    assert "10.0.2.9" in seen.evidence[0].text
    assert seen.checked(Kind.FLOW)


async def test_only_a_new_policy_drop_is_a_cause(lore, relay):
    relay.flows = [Flow(at, POD, "world", 443) for at in (T0 - timedelta(minutes=40), RECENT)]
    relay.flows += [Flow(RECENT, POD, DB, reason=reason) for reason in (151, 158)]
    found = signals(await observe(lore, unready()), Kind.FLOW)
    assert {s.text.split(" is ")[1]: s.weight for s in found} == {
        "dropped (SERVICE_BACKEND_NOT_FOUND)": Weight.SYMPTOM,
        "dropped (STALE_OR_UNROUTABLE_IP)": Weight.NOISE,
        "denied by network policy (none allows it)": Weight.NOISE,
    }


@pytest.mark.parametrize(
    ("support", "weight"),
    [
        ("nothing", Weight.SYMPTOM),
        ("an earlier flow", Weight.CAUSE),
        ("a new policy", Weight.CAUSE),
        ("dial tcp 10.96.0.7:5432: i/o timeout", Weight.CAUSE),
        ("cannot connect to postgres.data.svc: timed out", Weight.CAUSE),
        ("cannot connect to redis:6379: timed out", Weight.SYMPTOM),
    ],
)
async def test_once_hubble_has_forgotten_a_denial_needs_support(lore, relay, support, weight):
    world = unready()
    relay.flows, relay.forgotten = [Flow(RECENT, POD, DB)], 100_000
    if support == "an earlier flow":
        relay.flows.insert(0, Flow(T0 - timedelta(minutes=40), POD, DB, verdict=1))
    elif support == "a new policy":
        world.add("NetworkPolicy", "closed", age=18, spec={"podSelector": {}})
    elif support != "nothing":
        world = World.crashing(support)
    seen = await observe(lore, world)
    assert [s.weight for s in signals(seen, Kind.FLOW) if s.reason == "PolicyDenied"] == [weight]
    assert ("Could not tell whether the denied" in gaps(seen)) == (weight is Weight.SYMPTOM)


async def test_replies_to_many_ports_are_one_group(lore, relay):
    relay.flows = [Flow(RECENT, DB, POD, port, source_port=5432) for port in (40001, 40002)]
    (found,) = signals(await observe(lore, unready()), Kind.FLOW)
    assert found.keys == ("from data/postgres in reply from TCP port 5432",)


async def test_a_namesakes_drops_are_not_the_subjects_and_no_drops_prove_nothing(lore, relay):
    relay.flows = [Flow(RECENT, "shop/orders-api-worker-6d5f7c9b8d-x2x4z", DB)]
    seen = await observe(lore, unready())
    assert (signals(seen, Kind.FLOW), seen.checked(Kind.FLOW)) == ([], False)
    assert "proves little" in gaps(seen)


async def test_a_services_drops_are_those_of_the_workload_behind_it(lore, relay):
    relay.flows = [Flow(RECENT, "world", POD, 8080)]
    seen = await observe(lore, unready(), Ref("Service", "orders-api", "shop"))
    assert [str(s.owner) for s in signals(seen, Kind.FLOW)] == ["Deployment/orders-api"]


async def test_a_flood_leaves_six_pieces_and_says_that_it_was_cut(lore, relay):
    relay.flows = [Flow(RECENT, POD, DB, 1000 + n % 50) for n in range(5100)]
    seen = await observe(lore, unready())
    assert len([piece for piece in seen.evidence if piece.source == "hubble"]) == 6
    assert "44 smaller groups" in gaps(seen)
    assert "first 5000" in gaps(seen)


@pytest.mark.parametrize(
    ("then", "says"),
    [("hang", "no answer within 1s"), (grpc.StatusCode.PERMISSION_DENIED, "PERMISSION_DENIED")],
)
async def test_a_stream_that_stops_is_a_data_gap_and_keeps_what_came(lore, relay, then, says):
    lore.config["network"]["timeout"] = "1s"
    relay.flows, relay.then = [Flow(RECENT, POD, DB)], then
    report = await lore.meet(unready())
    assert any("Hubble" in gap and says in gap for gap in report["data_gaps"])
    assert "data/postgres on TCP port 5432" in report["causes"][0]["summary"]


async def test_a_lesson_on_a_drop_is_recalled_for_that_route_only(lore, relay):
    def dropping(days, pod, peer):
        world = unready(days)
        relay.flows = [Flow(world.now, f"shop/orders-api-{pod}", peer)] * (days + 1)
        return world

    first = dropping(0, "6d5f7c9b8d-x2x4z", DB)
    path = await lore.teach(first, "A network policy denies its traffic to Postgres.")
    assert "to data/postgres on TCP port 5432" in (lore.kb / path).read_text()
    again = await lore.meet(dropping(2, "7b8c9d5f6d-q7w8r", "data/postgres-1"))
    other = await lore.meet(dropping(4, "7b8c9d5f6d-q7w8r", "data/ledger-0"))
    assert (again["source"], other["source"]) == ("recall", "triage")


async def test_the_tool_reads_the_namespace_and_no_other(lore, relay):
    relay.flows = [Flow(RECENT, "shop/cart-0", DB), Flow(RECENT, "bank/vault-0", DB)]
    text = await use_tool(lore, unready(), "dropped_flows")
    assert "from shop/cart to data/postgres" in text
    assert "vault" not in text
    with pytest.raises(InputError, match="only pods in shop"):
        await use_tool(lore, unready(), "dropped_flows", pod="bank/vault")
    with pytest.raises(UnavailableError, match="proves little"):
        await use_tool(lore, unready(), "dropped_flows", pod="web")


async def test_tls_checks_relays_certificate(lore, tmp_path):
    key, certificate, name = tmp_path / "key", tmp_path / "crt", "ui.hubble-relay.cilium.io"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=relay"
    files = ["-keyout", key, "-out", certificate, "-addext", f"subjectAltName=DNS:{name}"]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    credentials = grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])

    async def check(**hubble):
        lore.config["network"] = {"hubble": {"url": address, "tls": True, **hubble}}
        async with sources_of(lore, unready()) as sources:
            return await sources.others[-1].check()

    async with Relay().serving(credentials) as address:
        assert address in await check(ca_file=certificate, server_name=name)
        with pytest.raises(UnavailableError, match="UNAVAILABLE"):
            await check(server_name=name)


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ({"network": {"provider": "aws"}}, "network.provider is aws, and only hubble"),
        ({"network": {"provider": "hubble"}}, "network.hubble.url must be"),
        ({"cloud": {"provider": "gcp"}}, "cloud.provider is gcp, and only aws"),
        ({"cloud": {"provider": "aws"}}, "cloud.region must name"),
    ],
)
async def test_a_source_that_cannot_be_set_up_is_a_data_gap(lore, config, says):
    lore.config |= config
    assert says in "".join((await lore.meet(unready()))["data_gaps"])


async def test_an_empty_section_is_no_source(lore):
    lore.config |= {"network": {}, "cloud": {"provider": ""}, "mcp": {"servers": []}}
    async with sources_of(lore, unready()) as sources:
        assert [source.name for source in sources.others] == ["Git"]


@pytest.mark.parametrize(
    ("nodes", "status", "says"),
    [
        ({"a": 1}, "ok", "Hubble Relay at"),
        ({"a": 1, "b": 2}, "warn", "cannot reach 1 node: b"),
        ({"a": 2, "b": 4}, "fail", "cannot reach 2 nodes: a, b"),
        ({}, "fail", "connected to no node"),
    ],
)
async def test_the_check_says_which_nodes_relay_lacks(lore, relay, nodes, status, says):
    relay.nodes = nodes
    async with sources_of(lore, unready()) as sources:
        *_, check = source_checks(sources, None, "")
        result = await check.run()
    assert (result.status, says in result.detail) == (status, True)


async def test_a_node_that_relay_cannot_reach_is_a_gap_beside_the_others_drops(lore, relay):
    relay.flows, relay.nodes = [Flow(RECENT, POD, DB)], {"worker-1": 1, "worker-2": 2}
    seen = await observe(lore, unready())
    assert (len(signals(seen, Kind.FLOW)), seen.checked(Kind.FLOW)) == (1, False)
    assert "cannot reach 1 node: worker-2" in gaps(seen)
    assert "worker-2" in await use_tool(lore, unready(), "dropped_flows")
