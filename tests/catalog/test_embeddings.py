"""Embeddings, through the real client against a stand-in. benchmarks/embeddings has real scores."""

import asyncio
from datetime import timedelta
from functools import partial

import pytest
import yaml
from structlog.testing import capture_logs

from runlore.catalog.embeddings import (
    BACKOFF_SECONDS,
    BASELINE_TEXTS,
    BATCH,
    EmbeddingIndex,
    VectorCache,
)
from runlore.catalog.format import parse_entry
from runlore.catalog.search import Index
from runlore.config.load import load_settings
from runlore.config.model import Embeddings
from runlore.llm.embeddings import OpenAIEmbedder
from runlore.util.errors import InputError
from tests.support.daemon import run, run_json
from tests.support.embedding import embeds, sent
from tests.support.lore import entry_text
from tests.support.model import scripted
from tests.support.model.scripted import Answer, ScriptedEndpoint
from tests.support.world import EXPIRED, World

DISK = "The disk filled up."
SESSIONS = "Too many sessions were opened."
REWORDED = "no storage room"


@pytest.fixture
def server(lore):
    with ScriptedEndpoint() as endpoint:
        endpoint.otherwise = embeds
        lore.config["model.embeddings"] = endpoint.settings(timeout="20s")
        write(lore, "disk.md", DISK)
        write(lore, "dns.md", "The resolver dropped queries.")
        yield endpoint


def write(lore, path, cause, **meta):
    (lore.kb / path).write_text(entry_text(cause, **{"resource": "shop/*"} | meta))


def options(lore):
    file = lore.kb.parent / "config.yaml"
    file.write_text(yaml.safe_dump({"model": {"embeddings": lore.config["model.embeddings"]}}))
    return "--config", file, "--kb", lore.kb, "--state", lore.state


async def search(lore, text=REWORDED):
    async with lore.open() as pipeline:
        return [entry.path for entry, _ in await pipeline.memory.catalog.search(text, 10)]


def warnings(logs):
    return " ".join(str(line) for line in logs if line["log_level"] == "warning")


def test_search_finds_an_entry_in_other_words_with_no_chat_model(lore, server):
    assert run_json("kb", "search", REWORDED, "--kb", lore.kb) == []
    assert [hit["path"] for hit in run_json("kb", "search", REWORDED, *options(lore))] == [
        "disk.md"
    ]
    assert run_json("kb", "search", "pancakes", *options(lore)) == []


async def test_an_exact_name_outranks_what_is_nearer_in_meaning(lore, server):
    write(lore, "named.md", "See the runbook.", title="KubeThingStuck")
    assert await search(lore, f"KubeThingStuck {REWORDED}") == ["named.md", "disk.md"]


async def test_only_new_and_changed_entries_are_sent_again(lore, server):
    await search(lore)
    write(lore, "dns.md", "The resolver was restarted.")
    server.requests.clear()
    await search(lore)
    assert ["restarted" in text for text in sent(server) if text != REWORDED] == [True]
    lore.config["model.embeddings"]["model"] = "another"
    await search(lore)
    assert any(DISK in text for text in sent(server))


def test_kb_embed_sends_batches_once_and_fails_aloud(lore, server):
    for number in range(2 * BATCH):
        write(lore, f"{number}.md", f"Cause {number}.")
    server.script(embeds, scripted.error(503, "loading"))
    assert "HTTP 503" in run("kb", "embed", *options(lore), status=1).stderr
    total = 2 * BATCH + 2
    for embedded in (total - (BATCH - len(BASELINE_TEXTS)), 0):
        assert run_json("kb", "embed", *options(lore)) == [{"entries": total, "embedded": embedded}]
    assert max(len(request.body["input"]) for request in server.requests) == BATCH
    assert "model.embeddings" in run("kb", "embed", "--kb", lore.kb, status=2).stderr


async def test_a_followed_catalog_is_embedded_before_anyone_asks(lore, server):
    async with lore.open() as pipeline:
        catalog = pipeline.memory.catalog
        following = asyncio.create_task(catalog.follow(catalog.sources[0]))
        async with asyncio.timeout(20):
            while not any(DISK in text for text in sent(server)):
                await asyncio.sleep(0.02)
        following.cancel()


@pytest.mark.parametrize("harm", ["deleted", "damaged", "unwritable"])
async def test_the_cache_is_not_needed(lore, server, harm):
    await search(lore)
    cache = lore.state / "embeddings.cache"
    cache.unlink()
    if harm == "damaged":
        cache.write_text("not a database " * 100)
    if harm == "unwritable":
        cache.mkdir()
    assert await search(lore) == ["disk.md"]
    server.requests.clear()
    assert await search(lore) == ["disk.md"]
    assert (sent(server) == [REWORDED]) == (harm != "unwritable")


def each(embedding):
    return lambda request: Answer({"data": [{"embedding": embedding}] * len(request.body["input"])})


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Answer(b"<html>Welcome</html>"), "did not answer with embeddings"),
        (Answer({"data": [1, 2]}), "did not answer with embeddings"),
        (Answer({"data": []}), "one vector"),
        (each([float("nan"), 1]), "finite"),
        (each([1e300, 1]), "finite"),
        (each([]), "one vector"),
        (each([[1, 2], [3]]), "one vector"),
        (each(None), "one vector"),
        (scripted.error(429), "HTTP 429"),
        (scripted.DROP, "cannot be reached"),
        (scripted.HANG, "did not answer within"),
    ],
)
async def test_a_faulty_server_leaves_bm25_and_a_warning(lore, server, answer, reason):
    server.otherwise = answer
    lore.config["model.embeddings"]["timeout"] = "1s" if answer is scripted.HANG else "20s"
    with capture_logs() as logs:
        assert await search(lore, "resolver storage") == ["dns.md"]
    assert reason in warnings(logs)
    server.otherwise = embeds
    lore.config["model.embeddings"]["timeout"] = "20s"
    assert await search(lore) == ["disk.md"]


async def test_a_failed_server_is_left_alone_for_a_while_and_then_used_again(server, tmp_path):
    now, index = [0], Index([parse_entry("disk.md", entry_text(DISK))])
    connect = partial(OpenAIEmbedder, Embeddings(**server.settings()))
    cache = VectorCache(tmp_path / "cache", "scripted")
    embeddings = EmbeddingIndex(connect, cache, timedelta(seconds=20), lambda: now[0])
    await embeddings.fill(index)
    server.script(scripted.error(500))
    for _ in range(3):
        assert await embeddings.rank([REWORDED], index, index.entries) == []
    assert sent(server).count(REWORDED) == 1
    now[0] += BACKOFF_SECONDS
    assert await embeddings.rank([REWORDED], index, index.entries)
    await embeddings.close()


async def test_a_changed_dimension_drops_the_cache(lore, server):
    await search(lore)
    server.otherwise = partial(embeds, extra=3)
    with capture_logs() as logs:
        assert await search(lore) == []
    assert "now gives 8 dimensions where it gave 5" in warnings(logs)
    assert await search(lore) == ["disk.md"]


async def test_what_is_too_much_for_a_server_is_sent_in_smaller_parts(lore, server):
    def small(request):
        texts = request.body["input"]
        too_much = len(texts) > 2 or max(map(len, texts)) > 400
        return scripted.error(500, "input is too large to process") if too_much else embeds

    write(lore, "disk.md", DISK + " And so on." * 500)
    server.otherwise = small
    assert await search(lore) == ["disk.md"]


async def test_no_secret_is_sent(lore, server):
    write(lore, "disk.md", f"{DISK} See postgres://app:hunter2@db/orders.")
    await search(lore, "storage of postgres://app:swordfish9@db")
    everything = " ".join(sent(server))
    assert everything.count("postgres://app:") == 2
    assert "hunter2" not in everything
    assert "swordfish9" not in everything


async def test_the_server_gets_its_own_key_and_no_other(lore, server, model, monkeypatch):
    for name in ("OPENAI_API_KEY", "CHAT_KEY", "OWN_KEY"):
        monkeypatch.setenv(name, f"value-of-{name}")
    lore.config["model.api_key_env"] = "CHAT_KEY"
    lore.config["model.embeddings"] = lore.config.pop("model.embeddings")
    await search(lore)
    assert {request.headers["Authorization"] for request in server.requests} == {None}
    lore.config["model.embeddings"]["api_key_env"] = "OWN_KEY"
    server.script(Answer(b"value-of-OWN_KEY", 307, {"Location": f"{model.base_url}/embeddings"}))
    with capture_logs() as logs:
        await search(lore)
    assert server.requests[-1].headers["Authorization"] == "Bearer value-of-OWN_KEY"
    assert model.requests == []
    assert ("HTTP 307" in warnings(logs), "value-of" in warnings(logs)) == (True, False)


async def test_a_missing_key_is_named_and_search_goes_on(lore, server):
    lore.config["model.embeddings"]["api_key_env"] = "NOT_THERE"
    with capture_logs() as logs:
        assert await search(lore, "resolver") == ["dns.md"]
    assert ("NOT_THERE" in warnings(logs), server.requests) == (True, [])


def test_a_key_has_no_default_server_to_go_to():
    with pytest.raises(InputError, match=r"model\.embeddings: needs both base_url and model"):
        load_settings(None, {"model.embeddings": {"model": "m", "api_key_env": "KEY"}})


async def test_a_proved_recall_makes_no_embedding_call(lore, server):
    lore.write()
    assert ((await lore.meet(World.crashing()))["source"], server.requests) == ("recall", [])


async def test_an_entry_in_other_words_is_related_if_in_scope_and_never_served(lore, server):
    write(lore, "sessions.md", SESSIONS)
    write(lore, "elsewhere.md", SESSIONS, resource="bank/*")
    write(lore, "retired.md", SESSIONS, status="retired")
    signature = {"all": [{"kind": "log", "text": "too many sessions"}]}
    write(lore, "disproved.md", SESSIONS, resource="shop/orders-api", signature=signature)
    report = await lore.meet(World.crashing())
    assert (report["source"], report["entry"]) == ("triage", None)
    assert report["related"] == ["sessions.md"]
    assert (await lore.meet(World.crashing(EXPIRED, days=1)))["related"] == []
    del lore.config["model.embeddings"]
    assert (await lore.meet(World.crashing(days=2)))["related"] == []


async def test_a_model_may_confirm_such_an_entry_by_live_evidence(lore, model, server):
    write(lore, "sessions.md", SESSIONS)
    model.script(lambda request: scripted.pick("sessions.md", request.id_of("connection slots")))
    report = await lore.meet(World.crashing())
    assert (report["source"], report["entry"]) == ("checked_recall", "sessions.md")


async def test_an_import_that_lacks_its_fix_is_related_and_no_candidate(lore, model, server):
    write(lore, "sessions.md", SESSIONS, type="Concept", generated={"by": "runlore-import/1"})
    model.otherwise = scripted.by_stage(pick=scripted.pick("sessions.md", "E1"))
    assert (await lore.meet(World.crashing()))["related"] == ["sessions.md"]
    assert not any(scripted.PICK in request.tools for request in model.requests)


async def test_an_alert_alone_makes_an_entry_related_and_no_candidate(lore, model, server):
    model.otherwise = scripted.by_stage(pick=scripted.pick("disk.md", "E1"))
    world = World()
    world.deployment("orders-api")
    report = await lore.meet(world, world.alert("Trouble") | {"annotations": {"summary": REWORDED}})
    assert (report["related"], report["entry"]) == (["disk.md"], None)
    assert not any(scripted.PICK in request.tools for request in model.requests)


async def test_a_hung_server_still_leaves_a_verdict(lore, server):
    server.otherwise = scripted.HANG
    lore.config["model.embeddings"]["timeout"] = "1s"
    assert (await lore.meet(World.crashing()))["source"] == "triage"


async def test_ask_cites_what_is_alike_and_nothing_for_the_unknown(lore, server):
    async with lore.open() as pipeline:
        ask = pipeline.answerer.answer
        found = await ask("why did we run short of storage?")
        assert found.citations == ("disk.md",)
        assert "by meaning" in found.notes[0]
        for unknown in ("why is the frobnicator slow?", "is payment-service short of storage?"):
            response = await ask(unknown)
            assert (response.facts, response.notes[0][:7]) == ((), "Nothing")


@pytest.mark.parametrize(
    ("answer", "status"), [(embeds, "ok"), (each([1, 1]), "warn"), (scripted.error(401), "fail")]
)
def test_the_doctor_tries_the_model(lore, server, answer, status):
    server.otherwise = answer
    results = run_json("doctor", *options(lore), status=None)
    assert [found["status"] for found in results if found["check"] == "model.embeddings"] == [
        status
    ]
