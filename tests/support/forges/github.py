"""A stand-in for GitHub Enterprise's REST API. It enforces what GitHub documents, and no more."""

import base64
import secrets
import time
from datetime import UTC, datetime
from functools import cache
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.forges.standin import REPOSITORY, RefusalError, StandIn
from tests.support.lore import git

APP_ID, INSTALLATION_ID = 123456, 7654321
PERSONAL_TOKEN = "a-personal-token"
MAX_BODY_CHARS = 65_536

_REPO = f"/api/v3/repos/{REPOSITORY}"


@cache
def private_key(name="the App's"):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def pem(key):
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


def invalid(message):
    return RefusalError(422, "Validation Failed", errors=[{"code": "custom", "message": message}])


class GitHub(StandIn):
    ROUTES = (
        ("GET", f"{_REPO}/installation", "_installation"),
        ("POST", f"/api/v3/app/installations/{INSTALLATION_ID}/access_tokens", "_issue"),
        ("GET", _REPO, "_repository"),
        ("GET", f"{_REPO}/(?:git/ref/heads|branches)/main", "_main"),
        ("GET", f"{_REPO}/git/commits/(.+)", "_commit"),
        ("POST", f"{_REPO}/git/trees", "_make_tree"),
        ("POST", f"{_REPO}/git/commits", "_make_commit"),
        ("POST", f"{_REPO}/git/refs", "_make_branch"),
        ("GET", f"{_REPO}/contents/(.+)", "_read"),
        ("PUT", f"{_REPO}/contents/(.+)", "_write"),
        ("GET", f"{_REPO}/pulls", "_list"),
        ("POST", f"{_REPO}/pulls", "_open"),
        ("GET", rf"{_REPO}/pulls/(\d+)", "_get"),
        ("PATCH", rf"{_REPO}/pulls/(\d+)", "_edit"),
        ("GET", rf"{_REPO}/pulls/(\d+)/files", "_files"),
        ("POST", rf"{_REPO}/issues/(\d+)/labels", "_label"),
        ("GET", rf"{_REPO}/issues/(\d+)/comments", "_comments"),
        ("POST", rf"{_REPO}/issues/(\d+)/comments", "_comment"),
    )
    OPENING = "/pulls$"

    def __init__(self, folder):
        super().__init__(folder)
        self.token_seconds = 3600
        self.tokens = {}  # when each installation token expires
        self._objects = {}  # the files that each new tree or commit changes, and its message

    def settings(self):
        return {"kb_repo": REPOSITORY, "github_api_url": f"{self.url}/api/v3", "token_env": "TOKEN"}

    def environment(self):
        return {"TOKEN": PERSONAL_TOKEN}

    def _as_first_named(self, request):
        """Under its old name, a read gets 301 and a write 307, both to the repository's number."""
        by_number = "/api/v3/repositories/1"
        if self.name != REPOSITORY and request.path.startswith(_REPO):
            url = f"{self.url}{request.path.replace(_REPO, by_number)}?{urlencode(request.query)}"
            status = 301 if request.method == "GET" else 307
            raise RefusalError(status, "Moved Permanently", {"Location": url}, url=url)
        return request.path.replace(by_number, _REPO).replace(f"/api/v3/repos/{self.name}", _REPO)

    def _is_valid(self, token):
        return token == PERSONAL_TOKEN or self.tokens.get(token, 0) > time.time()

    def _authenticate(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if "installation" not in request.path:
            if not self._is_valid(token):
                raise RefusalError(401, "Bad credentials")
            return
        try:
            key, needed = private_key().public_key(), {"require": ["iat", "exp"]}
            claims = jwt.decode(token, key, ["RS256"], needed, issuer=str(APP_ID))
        except jwt.PyJWTError:
            raise RefusalError(401, "A JSON web token could not be decoded") from None
        if scheme != "Bearer" or claims["exp"] > time.time() + 600:
            raise RefusalError(401, "'Expiration time' claim ('exp') is too far in the future")

    def _installation(self, request):
        return {"id": INSTALLATION_ID}

    def _issue(self, request):
        token, until = f"installation-{secrets.token_hex(8)}", time.time() + self.token_seconds
        self.tokens[token] = until
        expiry = f"{datetime.fromtimestamp(until, UTC):%Y-%m-%dT%H:%M:%SZ}"
        return 201, {"token": token, "expires_at": expiry}, {}

    def _repository(self, request):
        return {"default_branch": "main", "full_name": self.name}

    def _main(self, request):
        return {"object": {"sha": git(self.folder, "rev-parse", "main")}}

    def _make_branch(self, request):
        branch = request.body["ref"].removeprefix("refs/heads/")
        if branch in self.branches:
            raise RefusalError(422, "Reference already exists")
        commits = {git(self.folder, "rev-parse", "main"): ({}, [])} | self._objects
        if request.body["sha"] not in commits:
            raise RefusalError(422, "Object does not exist")
        self.branches[branch], messages = commits[request.body["sha"]]
        self.commit_messages += messages
        return 201, {}, {}

    def _commit(self, request, sha):
        return {"sha": sha, "tree": {"sha": git(self.folder, "rev-parse", f"{sha}^{{tree}}")}}

    def _make_tree(self, request):
        """GitHub would take one without its base, and lose every other file."""
        assert request.body["base_tree"] == git(self.folder, "rev-parse", "main^{tree}")
        return self._keep({file["path"]: file["content"] for file in request.body["tree"]})

    def _make_commit(self, request):
        assert request.body["parents"] == [git(self.folder, "rev-parse", "main")]
        return self._keep(self._objects[request.body["tree"]][0], request.body["message"])

    def _keep(self, files, *messages):
        self._objects[sha := secrets.token_hex(20)] = files, messages
        return 201, {"sha": sha}, {}

    def _read(self, request, path):
        if file := self._file(request.query["ref"], path):
            return file | {"type": "file", "encoding": "base64"}
        raise RefusalError(404, "Not Found")

    def _write(self, request, path):
        branch, sha = request.body["branch"], request.body.get("sha")
        if branch not in self.branches:
            raise RefusalError(404, f"Branch {branch} not found")
        if (old := self._file(branch, path)) and old["sha"] != sha:
            raise RefusalError(409 if sha else 422, f"{path} does not match {sha}")
        self.branches[branch][path] = base64.b64decode(request.body["content"]).decode()
        self.commit_messages.append(request.body["message"])
        written = {"path": path, "sha": self._file(branch, path)["sha"]}
        return 201, {"content": written, "commit": {"sha": secrets.token_hex(20)}}, {}

    def _list(self, request):
        state, head = request.query.get("state", "open"), request.query.get("head")
        found = [
            data
            for data in map(self._as_json, reversed(self.pulls))
            if state in ("all", data["state"]) and head in (None, data["head"]["label"])
        ]
        return self._page(request, found)

    def _open(self, request):
        branch, body = request.body["head"], request.body["body"]
        if branch not in self.branches or request.body["base"] != "main":
            raise RefusalError(422, "Validation Failed", errors=[{"code": "invalid"}])
        if self._has_open_pull(branch):
            raise invalid(f"A pull request already exists for team:{branch}.")
        if not self.branches[branch]:
            raise invalid(f"No commits between main and {branch}")
        if len(body) > MAX_BODY_CHARS:
            raise invalid("body is too long (maximum is 65536 characters)")
        return 201, self._as_json(self._add_pull(branch, request.body["title"], body)), {}

    def _get(self, request, number):
        return self._as_json(self._numbered(number))

    def _edit(self, request, number):
        if len(request.body.get("body", "")) > MAX_BODY_CHARS:
            raise invalid("body is too long (maximum is 65536 characters)")
        vars(self._numbered(number)).update(request.body)
        return self._get(request, number)

    def _files(self, request, number):
        changed = self.branches[self._numbered(number).branch]
        return self._page(request, [{"filename": path, "status": "added"} for path in changed])

    def _label(self, request, number):
        pull = self._numbered(number)
        pull.labels = sorted({*pull.labels, *request.body["labels"]})
        return [{"name": name} for name in pull.labels]

    def _as_json(self, pull):
        owner, repository = ("stranger", 2) if pull.from_fork else (self.name.split("/")[0], 1)
        return {
            "number": pull.number,
            "html_url": f"{self.url}/{REPOSITORY}/pull/{pull.number}",
            "title": pull.title,
            "body": pull.body,
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if pull.state == "merged" else None,
            "head": {
                "ref": pull.branch,
                "label": f"{owner}:{pull.branch}",
                "repo": {"id": repository},
            },
            "base": {"ref": "main", "repo": {"id": 1}},
        }
