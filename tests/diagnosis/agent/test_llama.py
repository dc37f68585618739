"""Against a real llama-server, with RUNLORE_TEST_LLAMA=1. Run with `-s` to see the figures.

Its model has 135M parameters: these prove the protocol and the token estimate, not diagnosis.
"""

import base64
import json
import random
import uuid
from urllib.parse import urlsplit

import pytest

from runlore.config.model import ModelSettings
from runlore.diagnosis.agent.loop import OPENING_TOKENS
from runlore.doctor.model import model_checks
from runlore.llm.tokens import count_text
from runlore.util.errors import ContextOverflowError
from tests.support.model.incident import CAUSE, CERTIFICATE, POOL, SLOTS, brief, observation
from tests.support.model.lab import estimated_size, first_request_on
from tests.support.model.scripted import findings, review
from tests.support.rig.llama import LlamaServer
from tests.support.rig.loopback import fetch

_random = random.Random(0)
TEXTS = {
    "evidence": "\n".join(piece.text for piece in observation().evidence),
    "prose": f"{POOL.cause} {POOL.symptom} {CERTIFICATE.cause} {CERTIFICATE.title}",
    "json logs": json.dumps({"ts": 1773481251.377, "lvl": "warn", "msg": "slow", "ms": 912}) * 9,
    "stack trace": "\tat org.postgresql.jdbc.PgConnection.<init>(PgConnection.java:273)\n" * 9,
    "uuids": " ".join(str(uuid.UUID(int=_random.getrandbits(128))) for _ in range(30)),
    "pod names": " ".join(
        "kube-proxy-" + "".join(_random.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
        for _ in range(50)
    ),
    "base64": base64.b64encode(_random.randbytes(600)).decode(),
    "japanese": "データベースへの接続に失敗しました。" * 9,
}


@pytest.fixture(scope="module")
def llama():
    with LlamaServer() as server:
        yield server


@pytest.fixture
def model(llama, connect):
    return connect(base_url=llama.base_url, model=llama.model, max_tokens=100)


def ask(llama, path, **body):
    port = urlsplit(llama.base_url).port
    return json.loads(fetch(port, path, "POST", json.dumps(body).encode()).body)


def real_count(llama, text):
    return len(ask(llama, "/tokenize", content=text)["tokens"])


def real_size(llama, request):
    """This model's chat template has no place for tools, so their schemas are counted apart."""
    prompt = ask(llama, "/apply-template", messages=request.messages)["prompt"]
    return sum(
        real_count(llama, text) for text in (prompt, *map(json.dumps, request.body["tools"]))
    )


@pytest.mark.parametrize("kind", TEXTS)
def test_the_estimate_does_not_undercount(kind, llama):
    estimate, real = count_text(TEXTS[kind]), real_count(llama, TEXTS[kind])
    print(f"\n{kind}: estimated {estimate}, real {real}")
    assert estimate >= real


async def test_the_first_request_is_small(llama, endpoint, investigator):
    endpoint.script(findings(CAUSE, SLOTS), review(True).using(1))
    estimate = (await investigator().investigate(brief())).usage.input_tokens - 1
    real = real_size(llama, endpoint.requests[0])
    print(f"\n{real} tokens; estimated {estimate}")
    assert real <= estimate <= OPENING_TOKENS


@pytest.mark.parametrize("scenario", ["first-edge", "first-nearest"])
def test_the_first_request_on_the_labs_connection_hog_is_small(scenario, llama, endpoint, tmp_path):
    first = first_request_on(f"connection-hog/{scenario}", endpoint, tmp_path)
    real = real_size(llama, first)
    print(f"\n{scenario}: {real} tokens; estimated {estimated_size(first)}")
    assert real <= estimated_size(first) <= OPENING_TOKENS


async def test_doctor_says_that_this_model_calls_no_tool(llama):
    settings = ModelSettings(base_url=llama.base_url, model=llama.model, max_tokens=60)
    (check,) = model_checks(settings)
    result = await check.run()
    assert (result.status, "made no tool call" in result.detail) == ("fail", True)
    assert "model.model" in result.remedy


async def test_an_overflow_states_the_window(model):
    with pytest.raises(ContextOverflowError) as caught:
        await model.complete([{"role": "user", "content": "word " * 9000}], [])
    assert caught.value.window == 8192


async def test_a_poor_model_ends_in_a_checked_verdict_or_a_stated_failure(model, investigator):
    inquiry = await investigator(model, max_steps=3, timeout="20m").investigate(brief())
    print(f"\n{inquiry.usage}: {inquiry.failure or inquiry.verdict.title}")
    assert inquiry.usage.model_calls
    assert inquiry.verdict or inquiry.failure.startswith(("The model wrote", "The model's"))


async def test_a_poor_pick_is_no_failure(model, investigator):
    picked = await investigator(model).pick(brief(), [POOL, CERTIFICATE])
    print(f"\n{picked}")
    assert (picked.usage.model_calls, picked.failure) == (1, "")
