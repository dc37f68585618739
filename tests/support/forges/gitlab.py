"""A stand-in for GitLab's REST API. Like GitLab, it obeys a line that starts with `/close`."""

import re
from urllib.parse import urlencode

from tests.support.forges.standin import REPOSITORY, RefusalError, StandIn

TOKEN = "a-project-token"

_PROJECT = "/api/v4/projects/team%2Fkb"


class GitLab(StandIn):
    ROUTES = (
        ("GET", _PROJECT, "_project"),
        ("GET", f"{_PROJECT}/repository/branches/([^/]+)", "_branch"),
        ("GET", f"{_PROJECT}/repository/files/([^/]+)", "_read"),
        ("POST", f"{_PROJECT}/repository/commits", "_commit"),
        ("GET", f"{_PROJECT}/merge_requests", "_list"),
        ("POST", f"{_PROJECT}/merge_requests", "_open"),
        ("PUT", rf"{_PROJECT}/merge_requests/(\d+)", "_edit"),
        ("GET", rf"{_PROJECT}/merge_requests/(\d+)/diffs", "_diffs"),
        ("GET", rf"{_PROJECT}/merge_requests/(\d+)/notes", "_comments"),
        ("POST", rf"{_PROJECT}/merge_requests/(\d+)/notes", "_comment"),
    )
    OPENING = "/merge_requests$"

    def settings(self):
        gitlab = {"base_url": self.url, "token_env": "GITLAB_TOKEN"}
        return {"provider": "gitlab", "kb_repo": REPOSITORY, "gitlab": gitlab}

    def environment(self):
        return {"GITLAB_TOKEN": TOKEN}

    def _as_first_named(self, request):
        """Under its old name, a read is sent to the project's number, and a write is refused."""
        by_number = "/api/v4/projects/1"
        if self.name != REPOSITORY and request.path.startswith(_PROJECT):
            if request.method != "GET":
                raise RefusalError(405, "Non GET methods are not allowed for moved projects")
            url = (
                f"{self.url}{request.path.replace(_PROJECT, by_number)}?{urlencode(request.query)}"
            )
            raise RefusalError(301, "Moved", {"Location": url})
        return request.path.replace(by_number, _PROJECT)

    def _is_valid(self, token):
        return token == TOKEN

    def _authenticate(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise RefusalError(401, "401 Unauthorized")

    def _project(self, request):
        return {"id": 1, "default_branch": "main"}

    def _branch(self, request, name):
        if name not in ("main", *self.branches):
            raise RefusalError(404, "404 Branch Not Found")
        return {"name": name}

    def _read(self, request, path):
        if file := self._file(request.query["ref"], path):
            return {"content": file["content"], "last_commit_id": file["sha"]}
        raise RefusalError(404, "404 File Not Found")

    def _commit(self, request):
        branch, start = request.body["branch"], request.body.get("start_branch")
        if start and branch in self.branches:
            raise RefusalError(400, f"A branch called '{branch}' already exists")
        if not start and branch not in self.branches:
            raise RefusalError(400, "You can only create or edit files when you are on a branch")
        for action in (actions := request.body["actions"]):
            old = self._file(start or branch, action["file_path"])
            if bool(old) != (action["action"] == "update"):
                raise RefusalError(400, "A file with this name already exists, or doesn't exist")
            if old and action.get("last_commit_id", old["sha"]) != old["sha"]:
                raise RefusalError(400, "The file has changed since you started editing it")
        self.branches.setdefault(branch, {}).update((a["file_path"], a["content"]) for a in actions)
        self.commit_messages.append(request.body["commit_message"])
        return 201, {}, {}

    def _list(self, request):
        state, branch = request.query.get("state", "all"), request.query.get("source_branch")
        found = [
            data
            for data in map(self._as_json, reversed(self.pulls))
            if state in ("all", data["state"]) and branch in (None, data["source_branch"])
        ]
        return self._page(request, found)

    def _open(self, request):
        wanted = request.body
        if wanted["source_branch"] not in self.branches or wanted["target_branch"] != "main":
            raise RefusalError(400, {"source_branch": ["does not exist"]})
        if self._has_open_pull(wanted["source_branch"]):
            raise RefusalError(409, ["Another open merge request already exists"])
        words = wanted["title"], wanted["description"]
        pull = self._add_pull(wanted["source_branch"], *words, labels=wanted["labels"].split(","))
        if re.search(r"(?m)^/close", pull.body):
            pull.state = "closed"
        return 201, self._as_json(pull), {}

    def _edit(self, request, number):
        pull = self._numbered(number)
        pull.title = request.body.get("title", pull.title)
        pull.body = request.body.get("description", pull.body)
        return self._as_json(pull)

    def _diffs(self, request, number):
        changed = self.branches[self._numbered(number).branch]
        return self._page(request, [{"new_path": path, "deleted_file": False} for path in changed])

    def _as_json(self, pull):
        return {
            "iid": pull.number,
            "web_url": f"{self.url}/{REPOSITORY}/-/merge_requests/{pull.number}",
            "title": pull.title,
            "description": pull.body,
            "state": "opened" if pull.state == "open" else pull.state,
            "source_branch": pull.branch,
            "source_project_id": 2 if pull.from_fork else 1,
            "target_project_id": 1,
        }
