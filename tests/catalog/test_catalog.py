"""Reading, searching and syncing a catalog."""

import base64
import codecs
import os
import shutil
from datetime import UTC, datetime
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rank_bm25 import BM25Okapi

from runlore.catalog import markdown
from runlore.catalog.folder import Folder
from runlore.catalog.format import parse_entry
from runlore.catalog.search import Index, PostingsBM25, TokenCounts
from runlore.catalog.sync import Catalog, CatalogSource, Mirror
from runlore.runtime.metrics import Metrics
from runlore.util.errors import InputError, UnavailableError
from runlore.util.git import Remote
from tests.support.lore import SLOTS_SIGNATURE, entry_text, git, new_repository
from tests.support.rig.loopback import Response, serve

IN_THE_WILD = """\
---
Type: Runbook
resource: helmrelease://*
timestamp: 2026-03-03
tags: [no, flux]
status: Active
owner: {team: platform}
---
# Why it happens

A hook hangs.

```sh
# Resolution
```

# Fix

1. Suspend it:

   ```
   flux suspend hr NAME
   ```
2. Delete the PVC.

### Afterwards

- Resume it.
"""


def scanned(root):
    folder = Folder(root, 10_000)
    folder.scan()
    return folder


def test_an_entry_in_another_style_is_read_by_what_its_headings_mean():
    entry = parse_entry("flux/stuck.md", IN_THE_WILD)
    assert (entry.title, entry.status, entry.cause.split("\n")[0]) == (
        "stuck",
        "active",
        "A hook hangs.",
    )
    assert [(step.text, step.reversible) for step in entry.steps] == [
        ("Suspend it:\nflux suspend hr NAME", True),
        ("Delete the PVC.", False),
        ("Resume it.", True),
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: (
            f"\n{text}".replace("## Cause", "## ROOT CAUSE:")
            .replace("kind: log", "Kind: Log")
            .encode()
        ),
    ],
)
def test_an_entry_reads_alike_however_it_was_saved(tmp_path, save):
    text = entry_text("The café’s pool.", signature=SLOTS_SIGNATURE)  # noqa: RUF001
    (tmp_path / "A.MD").write_bytes(save(text))
    (entry,), clean = scanned(tmp_path).entries, parse_entry("A.MD", text)
    assert (entry.cause, entry.steps, entry.identity) == (clean.cause, clean.steps, clean.identity)


@pytest.mark.parametrize(
    "written", ["2027-03-04", "'2027-03-04T01:00:00+01:00'", "2027/3/4", "4 March 2027"]
)
def test_a_date_may_be_spelled_in_any_clear_way(written):
    entry = parse_entry("a.md", f"---\ntype: Concept\nstale_after: {written}\n---\n")
    assert entry.stale_after == datetime(2027, 3, 4, tzinfo=UTC)


@pytest.mark.parametrize(
    ("header", "says"),
    [
        ("title: x", "has no `type`"),
        ("type: [", "not valid YAML at line"),
        ("type: x\nstale_after: 03/04/2027", "is not a clear date"),
        ("type: x\nsignature: {all: [{kind: logs}]}", r"all\[0\].kind: 'logs' is not one of"),
        ("type: x\nsignature: {all: [{kind: log, txt: a}]}", "did you mean `text`"),
        ("type: x\nsignature: {all: [{kind: log}], non: [{kind: change}]}", "did you mean `none`"),
        ("type: x\nsignature: {none: [{kind: change}]}", "needs at least one condition"),
    ],
)
def test_what_would_make_an_entry_unsafe_is_an_error(header, says):
    with pytest.raises(InputError, match=says):
        parse_entry("a.md", f"---\n{header}\n---\n")


def test_a_folder_loads_its_entries_and_names_its_broken_files(tmp_path):
    files = dict.fromkeys(("README.md", "SECURITY.md", "index.md", "broken.md"), "# Hi")
    files |= {"OOM.md": entry_text(), "huge.md": entry_text("x" * 10_000), "log.md": entry_text()}
    files["CONTRIBUTING.md"] = f"# Writing an entry\n\n```markdown\n{entry_text()}```\n"
    files["DNS.md"] = "---\ntype: Incident\nsignature: {any: []}\n---\n"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    folder = scanned(tmp_path)
    assert [entry.path for entry in folder.entries] == ["OOM.md"]
    assert {p.path: p.message[:12] for p in folder.problems} == {
        "DNS.md": "signature: `",
        "broken.md": "has no front",
        "huge.md": "is larger th",
    }


def test_a_configmap_mount_loads_and_a_link_out_of_the_catalog_does_not(tmp_path):
    root = tmp_path / "mount"
    (root / "..2026_03_03/incidents").mkdir(parents=True)
    for path in (
        root / "..2026_03_03/a.md",
        root / "..2026_03_03/incidents/b.md",
        tmp_path / "private.md",
    ):
        path.write_text(entry_text())
    links = {"..data": "..2026_03_03", "a.md": "..data/a.md", "incidents": "..data/incidents"}
    for name, target in (links | {"out.md": "../private.md", "loop": "."}).items():
        (root / name).symlink_to(target)
    assert [entry.path for entry in scanned(root).entries] == ["a.md", "incidents/b.md"]


def test_one_changed_entry_does_not_parse_the_others_again(tmp_path):
    (tmp_path / "a.md").write_text(entry_text())
    folder = scanned(tmp_path)
    (before,) = folder.entries
    assert not folder.scan()
    (tmp_path / "b.md").write_text(entry_text())
    assert folder.scan()
    assert folder.entries[0] is before


@pytest.mark.parametrize("size", [0, 1, 2])
def test_search_works_in_a_catalog_of_none_one_or_two(size):
    entries = [
        parse_entry(f"{w}.md", entry_text(f"The {w} failed.")) for w in ("zebra", "yak")[:size]
    ]
    hits = Index(entries).search("zebras", 5)
    assert [(entry.path, score > 0) for entry, score in hits] == [("zebra.md", True)][:size]


WORDS = st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=12)


@given(st.lists(WORDS, min_size=1, max_size=12), WORDS)
def test_scoring_through_postings_equals_the_librarys_own_loop(corpus, query):
    stock, index = BM25Okapi(corpus), PostingsBM25([*map(TokenCounts.of, corpus)])
    stock.idf = {token: index.rarity(token) for token in stock.idf}
    assert index.get_scores(query) == pytest.approx(stock.get_scores(query))


async def test_a_new_index_tokenizes_only_what_changed_and_searches_as_one_made_afresh(tmp_path):
    def write(**words):
        for name, word in words.items():
            (tmp_path / f"{name}.md").write_text(entry_text(f"The {word} failed."))

    catalog = Catalog([CatalogSource(Folder(tmp_path, 10_000))], Metrics())
    write(kept="yak", edited="gnu", gone="elk")
    await catalog.load(sync=False)
    earlier, edited = catalog.index, catalog.entry_at("edited")
    write(edited="yak yak", added="owl")
    (tmp_path / "gone.md").unlink()
    with mock.patch.object(TokenCounts, "of", wraps=TokenCounts.of) as counted:
        await catalog.load(sync=False)
    assert counted.call_count == 2
    afresh = Index(scanned(tmp_path).entries)
    for word in ("yak", "gnu", "elk", "owl", "failed"):
        assert catalog.index.search(word, 5) == afresh.search(word, 5)
    assert catalog.index.by_identity == afresh.by_identity
    assert [entry for entry, _ in earlier.search("gnu owl", 5)] == [edited]


@given(st.text(st.sampled_from([*"#>-*1.`\\<[]()&a;! \n"])))
def test_a_persons_text_reads_back_as_it_was_written(text):
    sections, headings = markdown.parse_sections(f"## Cause\n\n{markdown.escape(text)}\n\n## Fix\n")
    assert headings == ["Cause", "Fix"]
    assert " ".join(sections[0].paragraphs) == " ".join(text.split())


@pytest.fixture
def synced(tmp_path):
    remote = new_repository(tmp_path / "remote")
    mirror = Mirror(tmp_path / "mirror", Remote.at(str(remote)), "main")

    def commit(**files):
        for name, text in files.items():
            (remote / f"{name}.md").write_text(text)
        git(remote, "add", ".")
        git(remote, "commit", "-m", "Change")

    commit(first=entry_text())
    return (
        Catalog([CatalogSource(Folder(mirror.folder, 10_000), mirror)], Metrics()),
        remote,
        commit,
    )


async def test_a_commit_with_one_broken_entry_loads_the_good_ones(synced):
    catalog, _, commit = synced
    commit(second=entry_text(), broken="---\ntype: [\n---\n")
    await catalog.load(sync=True)
    assert ([*catalog.index.by_path], len(catalog.problems)) == (["first.md", "second.md"], 1)


async def test_while_the_remote_is_gone_the_last_good_index_serves_and_says_so(synced):
    catalog, remote, _ = synced
    await catalog.load(sync=True)
    remote.rename(remote.with_name("away"))
    await catalog.load(sync=True)
    assert [*catalog.index.by_path] == ["first.md"]
    assert "may be out of date" in catalog.gaps[0]
    remote.with_name("away").rename(remote)
    await catalog.load(sync=True)
    assert catalog.gaps == []


async def test_an_interrupted_clone_is_finished_by_the_next_sync(synced, tmp_path):
    catalog, _, commit = synced
    await catalog.load(sync=True)
    shutil.rmtree(tmp_path / "mirror/.git/refs")
    (tmp_path / "mirror/first.md").unlink()
    (lock := tmp_path / "mirror/.git/index.lock").touch()
    os.utime(lock, (0, 0))
    commit(second=entry_text())
    await catalog.load(sync=True)
    assert [*catalog.index.by_path] == ["first.md", "second.md"]


@pytest.mark.parametrize(("written", "token"), [("", "hunter2"), ("x-access-token:hunter2@", None)])
async def test_a_token_reaches_the_remote_and_no_file_or_error(tmp_path, written, token):
    seen = []

    def refuse(request):
        seen.append(request.headers["Authorization"])
        return Response(500 if seen[-1] else 401)

    with serve(refuse) as port, pytest.raises(UnavailableError) as failure:
        await Mirror(
            tmp_path, Remote.at(f"http://{written}127.0.0.1:{port}/kb.git", token), None
        ).sync()
    basic = base64.b64encode(b"x-access-token:hunter2").decode()
    assert seen == [None, f"Basic {basic}"]
    left = str(
        [failure.value, *(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())]
    )
    assert "hunter2" not in left
    assert basic not in left


def test_a_large_catalog_shows_a_new_file_at_once_and_an_edit_in_place_later(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    for number in range(500):
        (inner / f"{number}.md").write_text("")
    os.utime(inner, (0, 0))  # or the next change might fall in the same tick of the clock
    folder = Folder(tmp_path, 10_000)
    with mock.patch("time.monotonic", return_value=0) as clock:
        assert folder.scan()
        (inner / "new.md").write_text(entry_text())
        assert folder.scan()
        (inner / "0.md").write_text(entry_text())
        assert not folder.scan()
        clock.return_value = 2
        assert folder.scan()
    assert [entry.path for entry in folder.entries] == ["inner/0.md", "inner/new.md"]
