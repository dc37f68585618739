"""Running twice, duplicates, limits, and what an import does to investigations."""

import asyncio
import os
import pty
import shutil
import subprocess
import sys

import pytest

from runlore.db.schema import from_json
from runlore.importer import inputs
from runlore.incidents.reports import Report
from runlore.notify.verdict_cards import verdict_card
from tests.support.daemon import run, run_json
from tests.support.imports import SAMPLES
from tests.support.model.scripted import findings, review
from tests.support.world import SLOTS, World

NOTES = (SAMPLES / "filled" / "notes.txt").read_text()


def test_a_second_run_changes_nothing_even_from_another_place(imports):
    first = imports.run(SAMPLES)
    written = imports.written()
    again = imports.run(shutil.copytree(SAMPLES, imports.folder / "moved"))
    assert imports.written() == written
    assert [row["path"] for row in again] == [row["path"] for row in first]
    assert all(row["skipped"] for row in again)


def test_a_changed_input_replaces_its_entry_unless_a_person_has_edited_that(imports):
    first = imports.one(imports.file("a.txt", NOTES))
    second = imports.one(imports.file("a.txt", NOTES.replace("never", "not")))
    assert (second.path, second.identity) == (first.path, first.identity)
    assert second.cause == "old snapshots were not pruned"

    edited = (imports.out / first.path).rename(imports.out / "renamed.md")
    edited.write_text(edited.read_text() + "\nA reviewer's remark.\n")
    written = imports.written()
    (row,) = imports.run(imports.file("a.txt", NOTES.replace("never", "seldom")))
    assert (row["path"], "edited" in row["skipped"]) == ("renamed.md", True)
    assert imports.written() == written


def test_another_incident_under_an_old_file_name_replaces_nothing(imports):
    imports.one(imports.file("a.txt", NOTES))
    (row,) = imports.run(imports.file("a.txt", NOTES.replace("01-09", "02-20")))
    assert len(imports.written()) == 2
    assert "recurrence" in row["notes"][0]


def test_a_copy_is_skipped_and_a_near_duplicate_is_kept_and_reported(imports):
    imports.file("a.txt", NOTES)
    imports.file("b.txt", NOTES)
    path = imports.file("c.txt", NOTES.replace("lifted", "removed"))
    original, copy, reworded = imports.run(path.parent)
    assert (copy["path"], copy["skipped"]) == (original["path"], "is already imported")
    assert reworded["similar"] == [original["path"]]
    assert "near-duplicate" in reworded["notes"][0]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("empty.md", "", "nothing to learn"),
        ("a.pdf", "%PDF", "save it as"),
        ("a.md", b"\0\1\2" * 9, "not text"),
        ("a.json", '{"issues": [', "not valid JSON"),
        ("a.json", "[" * 100 + "]" * 100, "nested deeper"),
        ("a.csv", "x,y\n1,2\n", "no header"),
        ("a.csv", "title,cause\n" + "a,b\n" * 10_001, "more than 10,000"),
        ("a.md", "word " * 300_000, "limit of 1 MiB"),
        ("a.zip", "PK", "damaged"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_file_is_named_and_loses_no_other(imports, name, content, reason):
    bad, good = imports.run(imports.file(name, content), imports.file("z.txt", NOTES))
    assert (bad["path"], reason in bad["skipped"], good["type"]) == (None, True, "Incident")


def test_a_missing_path_or_too_many_files_stop_it_before_anything_is_written(imports, monkeypatch):
    command = ("kb", "import", "--out", imports.out, SAMPLES)
    assert "no such file" in run(*command, imports.folder / "typo", status=2).stderr
    monkeypatch.setattr(inputs, "MAX_FILES", 3)
    assert "at most 3 files" in run(*command, status=2).stderr
    assert not imports.written()


def test_a_terminal_shows_progress_and_standard_output_stays_clean(imports):
    ours, theirs = pty.openpty()
    command = ["kb", "import", imports.file("a.txt", NOTES), "--out", imports.out, "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "runlore", *command],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    assert b"Reading" in os.read(ours, 10_000)
    os.close(ours)
    assert (done.stdout[:9], done.stdout.count(b"\n")) == (b'{"input":', 1)


async def test_an_imported_concept_is_related_when_it_fits_and_otherwise_unseen(
    imports, lore, model
):
    fitting = imports.file("slots.md", f"# Crashes\n## Symptom\n`{SLOTS}`\n## Cause\nTBD\n")
    imports.out = lore.kb
    _, ours = await asyncio.to_thread(imports.entries, SAMPLES / "filled" / "open.md", fitting)
    model.script(findings("The pool", "E1"), review(True))
    report = await lore.meet(World.crashing())
    assert (report["source"], report["related"]) == ("investigation", [ours.path])
    assert "Gateway resets" not in model.requests[0].text
    assert report["passages"] == [{"entry": ours.path, "title": "Crashes", "text": f"`{SLOTS}`"}]


async def test_an_unmarked_cause_is_quoted_wherever_its_report_is_related(imports, lore):
    passage = f"The root cause was a pool of 50, so pods logged {SLOTS}."
    text = f"# Orders outage\n\nSix of us met on Monday.\n\n{passage}\n\nThanks go to the DBAs."
    imports.out = lore.kb
    await asyncio.to_thread(imports.one, imports.file("a.md", text))
    report = await lore.meet(World.crashing())
    assert (report["source"], report["entry"]) == ("triage", None)
    assert [each["text"] for each in report["passages"]] == [passage]
    assert passage in str(verdict_card(from_json(Report, report), lambda _: None))

    places = ("--kb", lore.kb, "--state", lore.state)
    shown = await asyncio.to_thread(run, "incidents", report["incident"], *places)
    assert passage in " ".join(shown.stdout.split())
    (answer,) = await asyncio.to_thread(run_json, "ask", "what of the outage of pool?", *places)
    assert f'No cause or fix was extracted. Its document says: "{passage}"' in str(answer)


async def test_a_report_about_the_root_is_quoted_when_the_alert_is_elsewhere(imports, lore):
    world = World()
    owner = None
    for kind, said in [
        ("Certificate", "Issuing certificate as Secret does not exist"),
        ("Challenge", "The solver's TXT record is missing from the zone"),
    ]:
        status = {"conditions": [world.condition("Ready", "False", "Failed", said)]}
        owner = world.add(kind, "shop-tls", owner, apiVersion="cert-manager.io/v1", status=status)
    passage = "A cleanup job ran, so the solver found its TXT record missing from our zone."
    imports.out = lore.kb
    await asyncio.to_thread(imports.one, imports.file("a.md", f"# Bad Monday\n\n{passage}"))
    report = await lore.meet(world, world.alert("CertManagerCertNotReady", name="shop-tls"))
    assert [each["text"] for each in report["passages"]] == [passage]
