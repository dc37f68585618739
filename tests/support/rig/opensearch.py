"""A real OpenSearch. It takes half a minute to start, so its tests run only when asked for."""

import json
import os
import pwd
import shutil
from collections.abc import Iterable
from typing import Any

import pytest

from tests.support.rig.loopback import fetch
from tests.support.rig.processes import LOOPBACK, Process, Service, free_port
from tests.support.rig.programs import require

_START_SECONDS = 300


class OpenSearch(Service):
    port: int
    url: str

    def _start(self) -> None:
        if os.environ.get("RUNLORE_TEST_OPENSEARCH") != "1":
            pytest.skip("OpenSearch is slow to start: set RUNLORE_TEST_OPENSEARCH=1")
        program = require("opensearch", install="tests/support/rig/install.sh opensearch")
        prefix = next(
            folder for folder in program.resolve().parents if (folder / "libexec").is_dir()
        )
        # It writes to its own folder, refuses root, and nobody else can reach root's home.
        copy = shutil.copytree(prefix, self.directory / "copy", symlinks=True)
        home = copy / "libexec/opensearch"
        (home / "plugins").mkdir(exist_ok=True)
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        command = [
            home / "bin/opensearch",
            "-Ediscovery.type=single-node",
            f"-Enetwork.host={LOOPBACK}",
            f"-Ehttp.port={self.port}",
            f"-Etransport.port={free_port()}",
            "-Ecluster.routing.allocation.disk.threshold_enabled=false",
        ]
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            for path in (self.directory, home, *home.rglob("*")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)
            ids = (f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups")
            command[:0] = [require("setpriv"), *ids]
        env = {
            "PATH": os.defpath,
            "OPENSEARCH_JAVA_HOME": str(copy / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
            "OPENSEARCH_TMPDIR": str(self.directory),
        }
        process = Process(command, self.directory / "opensearch.log", env)
        self._cleanup.callback(process.stop, grace=0)
        process.wait_until(
            lambda: fetch(self.port, "/_cluster/health").status == 200, _START_SECONDS
        )

    def request(self, method: str, path: str, *documents: object) -> Any:
        body = "".join(json.dumps(document) + "\n" for document in documents).encode()
        status, answer = fetch(self.port, path, method, body, {"Content-Type": "application/json"})
        assert status == 200, answer
        return json.loads(answer)

    def add(self, index: str, documents: Iterable[object]) -> None:
        """Returns once they can be searched."""
        lines = [line for document in documents for line in ({"index": {}}, document)]
        answer = self.request("POST", f"/{index}/_bulk?refresh=true", *lines)
        assert not answer["errors"], answer["items"][0]
