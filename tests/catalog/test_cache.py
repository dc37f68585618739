"""What was parsed is kept for the next process, and never changes what that process sees."""

import os
import random
import shutil
from pathlib import Path
from unittest import mock

import pytest

from runlore.catalog import cache, folder
from runlore.catalog.cache import ParseCache
from runlore.catalog.folder import Folder
from runlore.catalog.search import Index
from runlore.util.redaction import KnownSecrets, redact, remembering
from tests.support.lore import SLOTS_SIGNATURE, entry_text

SEED = Path(__file__).parents[2] / "kb-seed"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "kb"
    root.mkdir()
    (root / "yak.md").write_text(entry_text("The yak failed.", signature=SLOTS_SIGNATURE))
    (root / "gnu.md").write_text(entry_text("It used password=hunter2hunter2.", clusters=["prod"]))
    return root


def restart(root):
    """Return the folder as a new process reads it, and the files that it had to parse."""
    read = Folder(root, 100_000, cache=ParseCache(root.parent / "entries.cache"))
    with mock.patch.object(folder, "parse_entry", wraps=folder.parse_entry) as parse:
        read.scan()
    return read, sorted(call.args[0] for call in parse.call_args_list)


def test_a_restart_parses_nothing_and_has_the_same_entries(root):
    shutil.copytree(SEED, root / "seed")
    rule = {"all": [{"dependency": "psycopg"}, {"hours": "17-23"}]}
    (root / "rule.md").write_text(entry_text(preflight=rule, stale_after="2030-01-02"))
    (root / "faulty.md").write_text(entry_text(cause=""))
    (root / "é.md").write_text(
        entry_text(more="- Do it. (operation: scale to 3 on deployment/a/b)")
    )
    first, _ = restart(root)
    second, parsed = restart(root)
    assert (parsed, len(second.entries) > 6) == ([], True)
    assert second.parsed == first.parsed
    assert [e.identity for e in second.entries] == [e.identity for e in first.entries]
    assert [e.revision for e in second.entries] == [e.revision for e in first.entries]
    terms = [each.terms for each in second.parsed]
    hits = Index(second.entries, terms).search("yak CrashLoopBackOff", 9)
    assert hits == Index(first.entries).search("yak CrashLoopBackOff", 9) != []


def test_an_edit_is_seen_even_with_the_same_size_and_time_and_the_old_text_is_dropped(root):
    restart(root)
    file, before = root / "yak.md", (root / "yak.md").stat()
    file.write_text(file.read_text().replace("yak", "elk"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    read, parsed = restart(root)
    assert (parsed, read.entries[1].cause) == (["yak.md"], "The elk failed.")
    file.write_text(file.read_text().replace("elk", "yak"))
    assert restart(root)[1] == ["yak.md"]


def test_a_file_whose_name_is_not_unicode_is_the_only_one_parsed_again(root):
    name = os.fsdecode(b"caf\xe9.md")
    (root / name).write_text(entry_text())
    restart(root)
    assert restart(root)[1] == [name]


def test_other_code_parses_everything_again(root, monkeypatch):
    restart(root)
    monkeypatch.setattr(cache, "code_digest", lambda: "another version")
    assert restart(root)[1] == ["gnu.md", "yak.md"]


def test_it_is_private_and_holds_no_secret(root):
    restart(root)
    file = root.parent / "entries.cache"
    assert (file.stat().st_mode & 0o077, b"hunter2" in file.read_bytes()) == (0, False)


def test_a_damaged_cache_changes_nothing_and_mends_itself(root):
    expected, file = restart(root)[0].parsed, root.parent / "entries.cache"
    whole, rng = file.read_bytes(), random.Random(3)
    damaged = [b"", b"no database" * 99, whole[:5000], whole.replace(b"yak failed", b"elk failed")]
    used = [position for position, byte in enumerate(whole) if byte]
    for position in rng.sample(used[:250], 25) + rng.sample(used, 15):
        damaged.append(whole[:position] + rng.randbytes(4) + whole[position + 4 :])
    for data in damaged:
        file.write_bytes(data)
        assert restart(root)[0].parsed == expected
    restart(root)
    assert restart(root)[1] == []


def test_a_cache_that_cannot_be_written_changes_nothing(root):
    (root.parent / "entries.cache").mkdir()
    assert len(restart(root)[0].entries) == 2


async def test_one_incidents_secrets_do_not_change_an_entry_that_is_read_meanwhile(lore):
    async with lore.open() as pipeline:
        lore.write(cause="The pool of zebra-db-01 is too large.")
        with remembering(KnownSecrets()):
            assert "zebra" not in redact("password=zebra-db-01") + redact("of zebra-db-01")
            await pipeline.memory.catalog.load(sync=False)
        assert "zebra-db-01" in pipeline.memory.catalog.index.by_path["pool.md"].cause
