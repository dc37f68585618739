"""Every parser of outside text, as a function of that text, with samples to start from.

Each may refuse with InputError. Anything else that it raises is a fault.
"""

import io
import json
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

import yaml

from runlore.alerts.pages import Page
from runlore.alerts.subjects import subject_of
from runlore.ask.intents import request_in
from runlore.ask.question import cleaned, read_question
from runlore.catalog.format import parse_entry
from runlore.catalog.passages import best_passage
from runlore.catalog.validation import check_entry
from runlore.collectors.gitops.diffs import shown_lines
from runlore.collectors.namespaces import Namespaces
from runlore.collectors.prometheus import promql
from runlore.config.load import load_settings
from runlore.config.settings import MIB, Limits
from runlore.db.schema import to_json
from runlore.evidence.logs.classify import Run, read_log
from runlore.evidence.logs.records import parse_records
from runlore.importer import compose, marked, templates
from runlore.importer.documents import Document
from runlore.importer.inputs import InputFile, read_files
from runlore.kube.snapshot import read_contents
from runlore.notify.accounts import account_in
from runlore.notify.slack import blocks as slack_markup
from runlore.preflight.changes import read_history
from runlore.preflight.manifests import bumps, services_of
from runlore.preflight.replay import replay
from runlore.proposals import escape
from runlore.triggers.manual import parse_any
from runlore.util.errors import InputError
from runlore.util.masking import mask
from runlore.util.redaction import redact_whole
from runlore.util.time import parse_duration, parse_time
from runlore.web.console import markup
from tests.support import senders
from tests.support.lore import SLOTS_SIGNATURE, entry_text
from tests.support.world import SLOTS, T0, World, alert, payload

_FOLDER = tempfile.TemporaryDirectory()


def _bytes(text):
    return text.encode(errors="replace")


def _saved(name, text):
    (path := Path(_FOLDER.name, name)).write_bytes(_bytes(text))
    return path


def webhook(text):
    for found in parse_any(_bytes(text), Limits()).alerts:
        subject_of(found), Page.of(found).clues, Page.of(found).rule
        json.dumps(to_json(found), ensure_ascii=False).encode()


def entry(text):
    found = parse_entry("a.md", text)
    check_entry(found), markup.markdown(found)


def snapshot(name, text):
    path = _saved(name, text)
    read_contents(path.parent, [path])


def log(text):
    records = parse_records(text, T0)
    for run in Run:
        read_log(records, run, T0)


def instant(text):
    parse_time(text)
    with suppress(ValueError):
        assert parse_duration(text).total_seconds() >= 0


def query(text):
    promql.narrowed(promql.underlying(text), {"pod": "a"})
    promql.confined(text, Namespaces(("shop",)))


def imported(name, text):
    data = _bytes(text)
    file = InputFile(PurePosixPath(name), name, name, len(data), partial(io.BytesIO, data))
    for given in next(read_files([file], MIB, None)):
        if isinstance(document := given.read, Document) and not templates.is_blank(document):
            entry = compose.compose(document, marked.extract(document), {"fingerprint": "0" * 16})
            best_passage(parse_entry("a.md", entry), name)


def manifest(text):
    """Its first line is its name."""
    name, _, content = text.partition("\n")
    bumps(name, "", content), services_of(name, "", content)


def shown(text):
    escape.plain(text), escape.prose(text, 2000), escape.block(text, 2000)
    slack_markup.prose(text), markup.prose(text, ["E1"])


PAYLOADS = [
    payload(alert(pod="web-6f7c9d5b8-x2k4q", annotations={"summary": "It is down"})),
    senders.grafana(alert("DatasourceError", rulename="Slow")),
    senders.page("[FIRING:1] KubePodCrashLooping shop (web-6f7c9d5b8-x2k4q critical)"),
    senders.flux_event(),
    senders.application("Degraded", "OutOfSync", "Failed"),
]
META = {
    "type": "Incident",
    "resource": "shop/web",
    "tags": ["db"],
    "preflight": {"all": [{"path": "db/"}, {"hours": "22:00-02:00"}, {"dependency": "a@1.2"}]},
    "stale_after": "2027-01-01",
    "signature": SLOTS_SIGNATURE | {"none": [{"kind": "container", "reason": "OOMKilled"}]},
}
STEPS = "- Add one. (operation: scale to 3)\n\n## Did not work\n\n1. [A restart](b.md)\n"
CONFIG = {
    "model": {"model": "m", "base_url": "http://127.0.0.1:1/v1", "verify": {"model": "v"}},
    "notify": {"digest_at": "09:00", "slack": {"channel": "#a"}, "thread": {}},
    "forge": {"kb_repo": "a/b", "git_host": "git.example", "github_api_url": "http://a/api/v3"},
    "database": {"retention": "30d"},
    "actions": {"mode": "auto"},
    "mcp": {"servers": [{"name": "a", "url": "http://127.0.0.1:1", "tools": ["t"]}]},
}
RECORDS = [
    {"key": "OPS-1", "title": "Orders failed", "created": "03/04/2026 10:00", "service": "web"}
    | {"root cause": "The pool was too large.", "resolution": "Halved it.", "description": SLOTS},
    {
        "key": "OPS-2",
        "fields": {
            "summary": "Down",
            "description": {
                "type": "doc",
                "content": [
                    {
                        "type": "paragraph",
                        "content": [{"type": "text", "text": "Caused by a full disk."}],
                    }
                ],
            },
        },
    },
]
THREAD = [
    {
        "type": "message",
        "ts": "1772503800.1",
        "thread_ts": "1772503800.1",
        "user": "U1",
        "text": said,
    }
    for said in (
        "orders-api is down <https://a.example|see>",
        "root cause: the pool",
        "fixed by a restart",
    )
]
LOG = (
    '2026-03-03T02:00:00Z {"level":"error","ts":1772503800,"msg":"no","status":503}\n'
    'E0303 02:00:01.1 1 a.go:1] failed err="refused"\nlevel=error time=2026-03-03 msg=x\n'
    'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1\n'
    '10.0.0.1 - - [03/Mar/2026:02:00:00 +0000] "GET / HTTP/1.1" 502 0\n'
)
POST_MORTEM = (
    "# Orders failed\n\nDate: 3 March 2026 10:00 CET\n\n| Service | web |\n|---|---|\n\n"
    f"## Root cause\n\nIt was caused by `{SLOTS}`.\n\nh2. Resolution\n\n- We rolled back.\n"
)
CHANGE = {"id": "c1", "at": "2026-03-06T17:30:00+01:00", "services": ["web"], "files": ["db/a.sql"]}
CHANGE |= {"dependencies": ["psycopg@3.1"], "summary": "Bump", "failed": True, "cause": "A lock"}
MANIFESTS = {
    "requirements.txt": "psycopg[binary]>=3.1 ; python_version > '3'",
    "pyproject.toml": '[project]\ndependencies = ["a==1"]\n[tool.a.dependencies]\nb = "1"',
    "package.json": '{"dependencies": {"a": "^1.2"}}',
    "yarn.lock": '"a@^1":\n  version "1.2"',
    "pnpm-lock.yaml": "  /a@1.2:",
    "go.mod": "require a.example/b v1.2.0",
    "pom.xml": "<dependency><artifactId>a</artifactId><version>${v}</version></dependency>",
    "build.gradle": "v = '1'\nimplementation 'a:b:$v'",
    "Gemfile": "gem 'a', '1'",
    "values.yaml": "image: {repository: a, tag: 1.10}",
    "Dockerfile": "ARG V=1\nFROM a:$V AS b",
}
OBJECTS = {"kind": "List", "items": World.crashing().objects}

PARSERS = {
    "payload": (webhook, [*map(json.dumps, PAYLOADS)]),
    "entry": (
        entry,
        [entry_text(**META, more=STEPS)],
    ),
    "snapshot json": (partial(snapshot, "pods.json"), [json.dumps(OBJECTS)]),
    "snapshot yaml": (partial(snapshot, "pods.yaml"), [yaml.safe_dump(OBJECTS["items"][3])]),
    "config": (lambda text: load_settings(_saved("config", text)), [yaml.safe_dump(CONFIG)]),
    "time": (instant, ["1h30m", "2026-03-03T02:00:00+01:00", "3 March 2026"]),
    "log": (log, [LOG]),
    "masking": (mask, ["dial tcp 10.0.0.1:5432 web-6f7c9d5b8-x2k4q took 1.5s, status 503"]),
    "redaction": (redact_whole, ['postgres://a:b@c password="d" Authorization: Bearer e1234567']),
    "diff": (partial(shown_lines, "a.yaml"), ["\n@@\n kind: Secret\n data:\n-  a: b\n+  a: c\n"]),
    "promql": (query, ['sum by (pod) (rate(a{b="c"}[5m])) > 1 and on() d']),
    "reply": (
        lambda text: account_in(slack_markup.as_typed(text)),
        ["<@U1> cause: <https://a.example|a>; worked: 1, 2\nfailed: a restart"],
    ),
    "question": (
        lambda text: (read_question(cleaned(text), {"web": "web"}, T0), request_in(text)),
        ["why did web fail in INC-3 in the last 3 days, or since 2026-01-01?"],
    ),
    "changes": (lambda text: replay(read_history(text)), [json.dumps(CHANGE)]),
    "manifest": (manifest, [f"{name}\n{text}\n" for name, text in MANIFESTS.items()]),
    "shown text": (shown, ["see `a` [E1] https://a.example @b #1 <c> ```"]),
    "import markdown": (partial(imported, "a.md"), [POST_MORTEM]),
    "import json": (partial(imported, "a.json"), [json.dumps(RECORDS), json.dumps(THREAD)]),
    "import yaml": (partial(imported, "a.yaml"), [yaml.safe_dump(RECORDS)]),
    "import csv": (
        partial(imported, "a.csv"),
        [f"{','.join(RECORDS[0])}\n{','.join(RECORDS[0].values())}\n"],
    ),
}


def parse(name, text):
    with suppress(InputError):
        PARSERS[name][0](text)
