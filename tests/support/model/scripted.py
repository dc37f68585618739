"""A SCRIPTED OpenAI-compatible endpoint. No model is behind it: it says what the test wrote.

It proves plumbing and checks, and nothing about diagnosis. It speaks real HTTP on 127.0.0.1 from
its own thread, so async tests, sync tests and subprocesses can all use it.

    with ScriptedEndpoint() as endpoint:
        endpoint.script(tool_call("pod_logs", pod="a"), findings("Disk full", "E2"), review(True))
        ...  # point `model.base_url` at endpoint.base_url, or use endpoint.settings()
        assert "E2" in endpoint.requests[0].text
"""

import json
import re
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from tests.support.rig.processes import LOOPBACK

FINDINGS, REVIEW, PICK = "submit_findings", "submit_review", "pick_entry"


@dataclass(frozen=True)
class Received:
    path: str
    headers: Message
    body: dict[str, Any]

    @property
    def messages(self) -> list[dict[str, Any]]:
        return self.body["messages"]

    @property
    def text(self) -> str:
        return "\n".join(str(message.get("content") or "") for message in self.messages)

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def tool_answers(self) -> list[str]:
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    def id_of(self, words: str) -> str:
        """The id of the first piece of evidence shown with these words, or else `E0`."""
        pieces = re.finditer(r"^(E\d+) .*(?:\n  .*)*", self.text, re.MULTILINE)
        return next((piece[1] for piece in pieces if words in piece[0]), "E0")


@dataclass(frozen=True)
class Answer:
    # Bytes are sent as they are, and anything else as JSON.
    body: Any
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)

    def using(self, sent: int, written: int = 50, **more: Any) -> "Answer":
        """With usage stated. Otherwise there is none, and the client estimates it."""
        usage = {"prompt_tokens": sent, "completion_tokens": written, **more}
        return replace(self, body=self.body | {"usage": usage})


# No answer until the endpoint stops, and a connection closed without one.
HANG, DROP = Answer("hang"), Answer("drop")

Line = Answer | Callable[[Received], "Line"]


def message(content: Any = None, **fields: Any) -> Answer:
    """An assistant's message with exactly these fields."""
    reason = "tool_calls" if fields.get("tool_calls") else "stop"
    said = {"role": "assistant", "content": content, **fields}
    choice = {"index": 0, "message": said, "finish_reason": reason}
    return Answer({"object": "chat.completion", "model": "scripted", "choices": [choice]})


def tool_calls(*calls: tuple[str, Any]) -> Answer:
    """Each call is a name and its arguments. Arguments that are text are sent as they are."""
    made = [
        {
            "id": f"call_{number}",
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for number, (name, a) in enumerate(calls)
    ]
    return message(tool_calls=made)


def tool_call(name: str, /, **arguments: Any) -> Answer:
    return tool_calls((name, arguments))


def cause(summary: str, *evidence: str, confidence: Any = 0.9, **more: Any) -> dict[str, Any]:
    return {"summary": summary, "confidence": confidence, "evidence": evidence, **more}


def findings(summary: str = "", *evidence: str, confidence: Any = 0.9, **fields: Any) -> Answer:
    """Findings with one cause. `fields` add to the arguments or replace them, `causes` too."""
    arguments = {
        "verdict": "action_required",
        "title": summary,
        "confidence": confidence,
        "causes": [cause(summary, *evidence, confidence=confidence)],
    }
    return tool_call(FINDINGS, **(arguments | fields))


def review(*supported: bool, confidence: float = 1.0, reason: str = "scripted") -> Answer:
    """The verify pass's reply: whether each cause in turn is upheld."""
    judgements = [
        {"claim": number, "supported": upheld, "confidence": confidence, "reason": reason}
        for number, upheld in enumerate(supported, 1)
    ]
    return tool_call(REVIEW, judgements=judgements)


def pick(entry: str = "none", *evidence: str, confidence: float = 0.8) -> Answer:
    return tool_call(PICK, entry=entry, evidence=evidence, confidence=confidence)


def error(status: int, text: str = "scripted error", **fields: Any) -> Answer:
    """In OpenAI's shape. It asks for no wait before a retry, which keeps tests quick."""
    return Answer({"error": {"message": text, **fields}}, status, {"Retry-After": "0"})


_UNSCRIPTED = error(400, "the script has no answer to this request")


def by_stage(
    *, findings: Line = _UNSCRIPTED, review: Line = _UNSCRIPTED, pick: Line = _UNSCRIPTED
) -> Line:
    """For `otherwise`: answers by what is asked for, however many incidents run at once."""
    stages = {FINDINGS: findings, REVIEW: review, PICK: pick}
    return lambda request: next((stages[t] for t in request.tools if t in stages), _UNSCRIPTED)


class ScriptedEndpoint:
    def __init__(self) -> None:
        self.requests: list[Received] = []
        # The answer once the script has run out.
        self.otherwise: Line = _UNSCRIPTED
        # What a GET is answered with, by path.
        self.pages: dict[str, Any] = {}
        self._lines: deque[Line] = deque()
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def script(self, *lines: Line) -> None:
        """Queue answers, one a request. A function is called with the request for its answer."""
        self._lines.extend(lines)

    def settings(self, **more: Any) -> dict[str, Any]:
        """The `model` section of a config that uses this endpoint."""
        return {"base_url": self.base_url, "model": "scripted", **more}

    def __enter__(self) -> Self:
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                with suppress(ConnectionError, json.JSONDecodeError):  # A client may die.
                    endpoint._serve(self)

            def do_GET(self) -> None:
                page = endpoint.pages.get(self.path)
                _send(self, error(404) if page is None else Answer(page))

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        self._server.socket.listen()  # Its own backlog of 5 would stall a storm.
        self.base_url = f"http://{LOOPBACK}:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, http: BaseHTTPRequestHandler) -> None:
        sent = json.loads(http.rfile.read(int(http.headers["Content-Length"])))
        request = Received(http.path, http.headers, sent)
        with self._lock:
            self.requests.append(request)
            answer = self._lines.popleft() if self._lines else self.otherwise
        while not isinstance(answer, Answer):
            answer = answer(request)
        if answer is HANG:
            self._stopping.wait()
        if answer is HANG or answer is DROP:
            return
        _send(http, answer)


def _send(http: BaseHTTPRequestHandler, answer: Answer) -> None:
    body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
    http.send_response(answer.status)
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
    for name, value in (headers | dict(answer.headers)).items():
        http.send_header(name, value)
    http.end_headers()
    http.wfile.write(body)
