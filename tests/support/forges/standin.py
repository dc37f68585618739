"""What the stand-ins for GitHub and GitLab share: one repository, and ways to make it fail.

`main` is a real Git repository, which is also served to git over HTTP. Other branches are kept in
memory. A subclass adds the routes, the credentials and the refusals of its forge.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.lore import git
from tests.support.rig.processes import LOOPBACK, POLL_SECONDS

REPOSITORY = "team/kb"
# Small, so that a few pull requests already take several pages.
PAGE_SIZE = 2
# A fault: the request is carried out, and its answer never comes.
SILENCE = "silence"


class RefusalError(Exception):
    def __init__(self, status, message, headers=None, **more):
        self.answer = status, {"message": message, **more}, headers or {}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict


@dataclass
class PullRequest:
    number: int
    branch: str
    title: str
    body: str
    state: str = "open"
    labels: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    from_fork: bool = False


class StandIn:
    ROUTES = ()

    def __init__(self, folder):
        self.folder = folder
        self.branches = {}  # the files that each has changed
        self.pulls = []
        self.commit_messages = []
        self.requests = []
        self.is_down = False
        # Its `owner/name`, which a test may change.
        self.name = REPOSITORY
        self.page_size = PAGE_SIZE
        # Called once a write is carried out, and before its sender hears so.
        self.after_write = lambda: None
        self._faults = []
        self._ending = threading.Event()

    def __enter__(self):
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
                body = json.loads(self.rfile.read(size) or "{}")
                query = dict(parse_qsl(url.query))
                request = Request(self.command, url.path, query, self.headers, body)
                status, data, headers = stand_in._answer(request)
                sent = data if isinstance(data, bytes) else json.dumps(data).encode()
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in {**headers, "Content-Length": len(sent)}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(sent)

            do_GET = do_POST = do_PUT = do_PATCH = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        self.url = f"http://{LOOPBACK}:{self._server.server_port}"
        serving = threading.Thread(target=self._server.serve_forever, args=(POLL_SECONDS,))
        serving.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._server.shutdown()
        self._server.server_close()

    def fail_once(self, method, pattern, fault):
        """`fault` is SILENCE, a RefusalError, or something to do before the request is answered."""
        self._faults.append((method, pattern, fault))

    def writes(self):
        return [r for r in self.requests if r.method != "GET" and "access_tokens" not in r.path]

    def file_of(self, pull):
        ((path, text),) = self.branches[pull.branch].items()
        return path, text

    def merge(self, pull):
        for path, text in self.branches[pull.branch].items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--quiet", "-m", pull.title)
        pull.state = "merged"

    def _answer(self, request):
        self.requests.append(request)
        due = (f for f in self._faults if f[0] == request.method and re.search(f[1], request.path))
        if fault := next(due, None):
            self._faults.remove(fault)
            fault = fault[2]
        try:
            if self.is_down:
                return 502, b"<html>Bad gateway</html>", {}
            if isinstance(fault, RefusalError):
                raise fault
            if callable(fault):
                fault()
            answer = self._route(request)
        except RefusalError as refusal:
            return refusal.answer
        if request.method != "GET":
            self.after_write()
        if fault == SILENCE:
            self._ending.wait()
        return answer if isinstance(answer, tuple) else (200, answer, {})

    def _route(self, request):
        if request.path.startswith(start := f"/{REPOSITORY}.git/"):
            return self._serve_git(request, request.path.removeprefix(start))
        path = self._as_first_named(request)
        for method, pattern, name in self.ROUTES:
            if method == request.method and (found := re.fullmatch(pattern, path)):
                self._authenticate(request)
                return getattr(self, name)(request, *map(unquote, found.groups()))
        raise RefusalError(404, "Not Found")

    def _serve_git(self, request, path):
        basic = request.headers.get("Authorization", "").removeprefix("Basic ")
        if not self._is_valid(base64.b64decode(basic).decode().partition(":")[2]):
            return 401, b"", {"WWW-Authenticate": 'Basic realm="forge"'}
        git(self.folder, "update-server-info")
        file = self.folder / ".git" / path
        return (200, file.read_bytes(), {}) if file.is_file() else (404, b"", {})

    def _file(self, branch, path):
        if branch != "main" and branch not in self.branches:
            return None
        merged = self.folder / path
        text = self.branches.get(branch, {}).get(
            path, merged.is_file() and merged.read_bytes().decode()
        )
        if not text:
            return None
        data = text.encode()
        return {"content": base64.encodebytes(data).decode(), "sha": hashlib.sha1(data).hexdigest()}

    def _has_open_pull(self, branch):
        return any((p.branch, p.state, p.from_fork) == (branch, "open", False) for p in self.pulls)

    def _add_pull(self, branch, title, body, **more):
        self.pulls.append(PullRequest(len(self.pulls) + 1, branch, title, body, **more))
        return self.pulls[-1]

    def _numbered(self, number):
        if not 0 < int(number) <= len(self.pulls):
            raise RefusalError(404, "Not Found")
        return self.pulls[int(number) - 1]

    def _page(self, request, items):
        page = int(request.query.get("page", 1))
        link = {"Link": f'<{self.url}{request.path}?page={page + 1}>; rel="next"'}
        has_more = len(items) > page * self.page_size
        return (
            200,
            items[(page - 1) * self.page_size : page * self.page_size],
            link if has_more else {},
        )

    def _comments(self, request, number):
        return self._page(request, [{"body": text} for text in self._numbered(number).comments])

    def _comment(self, request, number):
        self._numbered(number).comments.append(request.body["body"])
        return 201, {"id": 1}, {}
