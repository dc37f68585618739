"""Post-mortems, runbooks and notes."""

import re

import pytest

from runlore.importer.dates import read_moment
from runlore.importer.templates import says_unknown
from tests.support.daemon import run, run_json
from tests.support.imports import SAMPLES, steps

FILLED, SHAPES = SAMPLES / "filled", SAMPLES / "shapes"


def words(text):
    return re.findall(r"\w+", text)


@pytest.mark.parametrize(
    ("name", "cause", "fix"),
    [
        ("emoji.md", "Each pod opened 50 connections", "Set `DB_POOL_SIZE=10`"),
        ("bold.md", "The relay's certificate expired", "We resumed the job"),
        ("notes.txt", "old snapshots were never pruned", "pruned the snapshots"),
        ("numbered.txt", "Upstream keepalive mismatch.", "Aligned the timeouts."),
        ("bullets.md", "TTLs expired together", "added jitter"),
        ("terse.md", "Disk full.", "Bigger disk."),
        ("whys.md", "Why did the broker die?\nIts disk filled.", "Unknown to us, retention"),
    ],
)
def test_a_cause_and_a_fix_are_found_under_any_style_of_heading(imports, name, cause, fix):
    entry = imports.one(FILLED / name)
    assert entry.type == "Incident"
    assert entry.cause.startswith(cause)
    assert steps(entry)[0].startswith(fix)


MARKED = {
    "confluence.md": (
        "The migration held a lock on `entries`. It had no lock timeout.",
        ["We cancelled the migration."],
    ),
    "german.md": ("Das Zertifikat des LDAP-Servers war abgelaufen.", ["Zertifikat erneuert."]),
    "google-docs.md": ("A 900 MB TIFF crashed every worker that took it.", []),
    "google-docs.txt": (
        "The NAT gateway ran out of ports.",
        ["We attached two more addresses to the gateway."],
    ),
    "japanese.md": ("", []),
    "labels.md": (
        "Two schedulers ran after the failover.",
        ["Stopped the scheduler in the old region."],
    ),
    "mixed-list.md": (
        "The bucket policy denied the new role.",
        [
            "Neither of these made a difference: Restarting the exporter; Rotating its key",
            "In the end we added the role to the policy.",
        ],
    ),
    "pager.md": ("", []),
    "polish.md": ("", []),
    "sre-book.md": (
        "A file descriptor leaked on every failed lookup.",
        ["Sent traffic to the spare cluster and doubled its replicas."],
    ),
    "theories.md": ("", []),
    "thread.json#1741946400.1": ("", ["scaled the sidecars to 4"]),
    "tracker.csv#PRB01": ("", []),
    "tracker.csv#PRB02": ("A font was missing from the image", ["Added the font"]),
    "two-incidents.md": ("", []),
}


def test_only_what_the_structure_marks_is_the_cause_or_the_fix(imports):
    rows = {row["input"].rpartition("/")[2]: row for row in imports.run(SHAPES)}
    entries = {name: imports.entry(row) for name, row in rows.items()}
    assert {name: (entry.cause, steps(entry)) for name, entry in entries.items()} == MARKED
    for name, entry in entries.items():
        is_whole = all(MARKED[name])
        assert (entry.type == "Incident", not rows[name]["needs_person"]) == (is_whole, is_whole)
    assert "opensesame" not in entries["confluence.md"].body


@pytest.mark.parametrize(
    ("text", "cause", "fix"),
    [
        ("## Early guesses\n### Root cause\nA slow broker.\n### Fix\nNew disks.", "", []),
        ("## Red herrings\n- Cause: a slow broker\n- Fix: new disks", "", []),
        ("## Possible causes\nFix: new disks\n## Timeline\n14:02 paged", "", []),
        ("Suspected cause: a slow broker\n\n## Investigation\nRead the logs.", "", []),
        ("Probable cause: a slow broker\n\nFix: new disks", "", ["new disks"]),
        ("## Cause\nA slow broker.\n## A week later\n### Cause\nA bad switch.", "", []),
        ("## Analysis\n### Cause\nA bad switch.", "A bad switch.", []),
        ("# Billing lag\n## Cause\nA bad switch.", "A bad switch.", []),
        ("## Cause\n~~A slow broker.~~ A bad switch.", "A bad switch.", []),
        ("h2. Cause\n-A slow broker.- A bad switch.", "A bad switch.", []),
        ("## Fix\n- <s>New disks</s>\n- Ran `a ~~b~~`", "", ["Ran `a ~~b~~`"]),
        (
            "## Fix\n<details><summary>Dead ends</summary>\n\nDisks.\n</details>\n\nNew switch.",
            "",
            ["New switch."],
        ),
        ("Cause: same as above\n\nFix: ditto", "", []),
    ],
)
def test_what_the_author_has_set_aside_is_no_cause_or_fix(imports, text, cause, fix):
    entry = imports.one(imports.file("a.md", f"# Kafka\n\n{text}\n"))
    assert (entry.cause, steps(entry)) == (cause, fix)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("## Tuesday's lag\nSee Grafana.\n## Deep dive\n### Cause\nA bad switch.", "A bad switch."),
        ("## What we assumed\n### Broker 2\n#### Cause\nA slow disk.", ""),
        ("## Progress\n- Root cause: tracked down by Ana", ""),
        ("Hi.\n## Lag\n### Cause\nA slow disk.\n## Resets\n### Root cause\nA bad switch.", ""),
        ("## Summary\n### Cause\nThe network.\n## Cause\nA bad switch.", "A bad switch."),
        ("## Cause\n### Switch firmware\nIt lost frames.", "Switch firmware: It lost frames."),
        (
            "## Cause\nA bad switch.\n### Disks (ruled out)\nSlow.\n### Fsync\nLate.",
            "A bad switch.",
        ),
        ("## Root cause analysis\n### Broker disks\nAll healthy.", ""),
        (
            "## RCA\n**Seen (2 follow-up runs):**\nA bad switch.",
            "Seen (2 follow-up runs): A bad switch.",
        ),
        ("## Causes\n### Cause 1: heat\n### Cause 2: dust", "Cause 1: heat Cause 2: dust"),
        ("## Cause\n- Trigger: a reboot\n- Flaw: one PSU", "Trigger: a reboot Flaw: one PSU"),
        (
            "## Cause\nA switch.\n\nThis is not the real cause.",
            "A switch. This is not the real cause.",
        ),
        ("## What went wrong, and why?\nA bad switch.", "A bad switch."),
        ("## RCA: five whys\nWhy the lag? Lost frames.\n## Cause\nA bad switch.", "A bad switch."),
        ("## Causa\nNo determinada, faltan los logs.", ""),
    ],
)
def test_a_marked_cause_is_taken_whole_and_in_context_or_not_at_all(imports, text, cause):
    entry = imports.one(
        imports.file("a.md", f"# Kafka\n\nConsumers lagged.\n\n## Impact\nLate mail.\n{text}\n")
    )
    assert words(entry.cause) == words(cause)


def test_a_reports_fix_keeps_its_subsections_but_not_what_failed_or_is_planned(imports):
    fix = (
        "### Attempt 1\nNew disks.\n#### Outcome\nStill slow.\n"
        "### Replace the wrong cable\n#### Rack 4\nSwapped port 7.\n"
        "### Proposed redesign\nA second switch."
    )
    entry = imports.one(imports.file("a.md", f"# Kafka\n## Cause\nA cable.\n## Fix\n{fix}"))
    assert steps(entry) == ["Replace the wrong cable: Rack 4: Swapped port 7."]


TABLE = """| Date | **Incident** | Root cause | Fix |
|---|---|---|---|
| 2025-02-03 | [Mail bounced](mail.md) | No SPF record | Ran `dig \\| tee`<br>Added the record |
| | | | |
| 2025-02-09 | Search was slow | TBD | Warmed the cache |
| 2025-02-11 | Carts | lost | Redis filled | Doubled its memory |
"""


def test_a_table_of_incidents_gives_an_entry_for_each_row(imports):
    mail, search, shifted = imports.entries(imports.file("log.md", f"# Incidents\n\n{TABLE}"))
    assert (mail.type, mail.title, mail.cause) == ("Incident", "Mail bounced", "No SPF record")
    assert steps(mail) == ["Ran `dig | tee` Added the record"]
    assert imports.times(mail)[0] == "2025-02-03"
    assert (search.type, search.cause, steps(search)) == ("Concept", "", ["Warmed the cache"])
    assert (shifted.cause, shifted.steps) == ("", ())

    intro = "Everything that paged the storefront team since the move to Frankfurt."
    changed = f"# Incidents\n\n{intro}\n\n{TABLE.replace('TBD', 'A cold cache')}"
    page, updated = imports.entries(imports.file("log.md", changed))
    assert (intro in page.body, page.cause) == (True, "")
    assert (updated.path, updated.cause) == (search.path, "A cold cache")


@pytest.mark.parametrize(
    "above", ["## Cause\nA bad switch.\n## History", "## Action items", "## Possible culprits"]
)
def test_a_table_within_one_report_or_set_aside_gives_no_entries(imports, above):
    text = f"# Kafka\n\nConsumers lagged.\n\n## Impact\nLate mail.\n{above}\n\n{TABLE}"
    assert "SPF" not in imports.one(imports.file("a.md", text)).cause


def test_an_entry_quotes_its_whole_document_in_order(imports):
    with_secrets = ("emoji.md", "confluence.md")
    paths = [*FILLED.iterdir(), *SHAPES.glob("*.md"), *SHAPES.glob("*.txt")]
    paths = [path for path in paths if path.name not in with_secrets]
    for path, entry in zip(paths, imports.entries(*paths), strict=True):
        assert words(entry.body.partition("## Document")[2]) == words(path.read_text())


def test_every_import_ends_with_the_entries_that_need_a_person(imports):
    paths = (FILLED / "story.txt", FILLED / "mixed.md", FILLED / "terse.md")
    for _ in range(2):
        said = run("kb", "import", *paths, "--out", imports.out).output.splitlines()
        assert said[-3].startswith("2 entries need a person.")
        assert re.fullmatch(r"  concepts/last-night.*: No cause or fix was extracted.", said[-2])
        assert re.fullmatch(r"  concepts/api-outage.*: No fix was extracted.", said[-1])


def test_a_templates_prompts_stay_out_of_what_is_extracted(imports):
    entry = imports.one(FILLED / "emoji.md")
    assert "# from the pod\nFATAL: remaining connection slots are reserved\nRoot" in entry.symptom
    assert entry.failed_attempts == ("Restarting the pods",)
    assert entry.prevention == ("[ ] Document how to size the pool",)
    for gone in ("Copy this file", "Give the reader", "Explain why", "due date", "hunter2"):
        assert gone not in entry.body.partition("## Document")[0]
    assert "hunter2" not in entry.body


def test_the_front_matter_holds_what_the_report_says_and_no_more(imports):
    entry = imports.one(FILLED / "emoji.md")
    assert (entry.resource, entry.tags) == ("shop/checkout-api", ("checkout-api",))
    assert imports.times(entry) == ("2025-03-06T13:50:00+00:00", None)
    assert imports.meta(entry)["sources"] == [{"resource": "emoji.md"}]
    assert entry.signature is None

    entry = imports.one(FILLED / "notes.txt")
    assert (entry.resource, imports.times(entry)) == ("*", ("2025-01-09T03:12:00", None))
    assert "Caused by: java.io.IOException" in entry.symptom


def test_a_table_with_its_labels_on_top_gives_facts_too(imports):
    table = "| Started | Service | Severity |\n|---|---|---|\n| 2025-01-09 | Search | High |\n"
    entry = imports.one(imports.file("a.md", f"# Index is down\n\n{table}\nCause: disk full\n"))
    assert (entry.tags, imports.times(entry)[0]) == (("Search",), "2025-01-09")


def test_a_very_wide_row_trailing_spaces_and_decomposed_accents_change_nothing(imports):
    text = f"# Ausfall\n{'|a' * 5000}\n\nUrsache  \nPlatte voll.  \nDank  \nAn alle.\n"
    entry = imports.one(imports.file("a.txt", text + "\nLo\u0308sung\nPlatte getauscht."))
    assert (entry.cause, steps(entry)) == ("Platte voll.", ["Platte getauscht."])


def test_a_bold_answer_is_no_heading(imports):
    text = "# Index is down\n## Cause\n\n**Disk full**\n\n## Fix\n\n**Pruned snapshots**\n"
    entry = imports.one(imports.file("a.md", text))
    assert (entry.type, entry.cause) == ("Incident", "**Disk full**")


def test_what_went_wrong_beside_what_went_well_is_no_cause(imports):
    assert "Nobody knew" not in imports.one(FILLED / "bold.md").cause


def test_an_unknown_cause_and_fix_give_a_concept_that_says_so(imports):
    entry = imports.one(FILLED / "open.md")
    assert (entry.type, entry.cause, entry.steps) == ("Concept", "", ())
    assert entry.unresolved == ("No cause or fix was extracted. Read the document below.",)
    assert "We suspect the new kernel." in entry.body
    assert imports.times(entry) == ("2025-05-21", None)


@pytest.mark.parametrize(
    ("text", "is_unknown"),
    [
        ("TBD", True),
        ("**Unknown** - it went away", True),
        ("The root cause has not been identified.", True),
        ("We never found the root cause.", True),
        ("Under investigation", True),
        ("Unknown column 'sku' in field list", False),
        ("Pending pods filled the quota", False),
        ("No space left on device", False),
        ("The root cause was: a full disk", False),
    ],
)
def test_not_knowing_is_told_from_a_cause_that_starts_alike(text, is_unknown):
    assert says_unknown(text) is is_unknown


def test_a_runbook_is_a_playbook_and_its_orders_are_no_template(imports):
    entry = imports.one(FILLED / "redis-memory.md")
    assert entry.type == "Playbook"
    assert steps(entry) == ["Describe the pod and note any recent restarts.", "Raise `maxmemory`."]
    assert "Is one key very large?" in entry.body


@pytest.mark.parametrize(
    ("mitigation", "expected"),
    [
        ("Drain the node.\n\n- [1](https://a.example)\n- https://b.example", ["Drain the node."]),
        ("Add a shard, as in:\n\n- kafka\n- ceph", ["Add a shard, as in: kafka; ceph"]),
        (
            "Fail over:\n1. Fence it.\n   ```\n   fence a\n   ```\n2. Promote b.\n```\nup b\n```",
            ["Fail over:", "Fence it.\nfence a", "Promote b.\nup b"],
        ),
        (
            "### On a replica\n\n- Wipe its disk.\n\n### Other\n\n```\npage dba\n```",
            ["On a replica: Wipe its disk.", "Other:\npage dba"],
        ),
        (
            "_Never on the primary._\n\nWipe its disk.\n\nDo not do this again.",
            ["_Never on the primary._", "Wipe its disk.", "Do not do this again."],
        ),
    ],
    ids=["references", "examples", "numbers and code", "conditions", "warnings"],
)
def test_a_runbooks_step_keeps_what_the_author_said_around_it(imports, mitigation, expected):
    text = f"# DiskFull\n\n## Diagnosis\n\nRun df.\n\n## Mitigation\n\n{mitigation}\n"
    assert steps(imports.one(imports.file("a.md", text))) == expected


def test_a_lead_in_of_plain_words_stays_with_its_list(imports):
    fix = "What we tried first:\n\n- Restarting Redis\n\nWe then doubled its memory."
    cause = "List the causes here:\n\n- Redis filled."
    entry = imports.one(imports.file("a.md", f"# Carts\n## Cause\n{cause}\n## Fix\n{fix}"))
    assert entry.cause == "Redis filled."
    assert steps(entry) == ["What we tried first: Restarting Redis", "We then doubled its memory."]


def test_a_subheading_among_action_items_starts_no_fix(imports):
    text = "# Carts\n## Cause\nRedis filled.\n## Action items\n### Remediation\n- Shard Redis."
    entry = imports.one(imports.file("a.md", text))
    assert (steps(entry), entry.prevention) == ([], ("Shard Redis.",))


def test_a_kubernetes_manifest_is_no_report(imports):
    rules = "groups: [{name: disks, rules: [{summary: The disk of this node is nearly full}]}]"
    text = f"{{apiVersion: a/v1, kind: Rules, metadata: {{name: a}}, spec: {{{rules}}}}}"
    (row,) = imports.run(imports.file("rules.yaml", text))
    assert row["skipped"] == "is a Kubernetes manifest"


def test_a_blank_template_gives_no_entry_or_at_least_no_cause_or_fix(imports):
    rows = imports.run(SAMPLES / "blank")
    kept = [imports.entry(row) for row in rows if "blank template" not in (row["skipped"] or "")]
    # One is worded too freely to be told from a report.
    assert (len(rows), [(e.title, e.cause, e.steps) for e in kept]) == (
        12,
        [("Learning review", "", ())],
    )


@pytest.mark.parametrize(
    "text",
    [
        "# [SEV2] Cart down\n## Cause\nDisk full.\n## Fix\nPruned it.",
        "# Report\n## Summary\n## Timeline\n| 10:00 | Redis evicted carts until memory doubled |",
    ],
)
def test_a_sparse_report_is_no_blank_template(imports, text):
    assert len(imports.entries(imports.file("a.md", text))) == 1


def test_a_half_filled_template_gives_only_what_was_filled_in(imports):
    entry = imports.one(FILLED / "half.md")
    assert (entry.type, entry.title) == ("Concept", "The nightly export crashed on Tuesday.")
    assert (entry.symptom, entry.cause, entry.steps) == (entry.title, "", ())


def test_a_long_title_and_an_open_code_block_still_give_a_valid_entry(imports):
    text = f"# {'Störung ' * 40}\n## Cause\nDisk full\n## Fix\nPruned\n## Impact\n```\nENOSPC"
    entry = imports.one(imports.file("a.md", text))
    assert (entry.type, entry.cause, entry.symptom) == ("Incident", "Disk full", "ENOSPC")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("2025-03-04", "2025-03-04"),
        ("2025-03-04T14:05:09.120-0500", "2025-03-04T14:05:09-05:00"),
        ("Tuesday, March 4th, 2025 at 2pm PST", "2025-03-04T14:00:00-08:00"),
        ("Tue Mar 4 14:05:09 UTC 2025", "2025-03-04T14:05:09+00:00"),
        ("04/Mar/25 12:05 AM", "2025-03-04T00:05:00"),
        ("04.03.2025 14:05", "2025-03-04T14:05:00"),
        ("2025-03-04 14:00-15:30", "2025-03-04T14:00:00"),
        ("2025-03-04 14:00 IST", "2025-03-04T14:00:00"),
        ("1741097100000", "2025-03-04T14:05:00+00:00"),
        ("45720.5", "2025-03-04T12:00:00"),
        ("2025-02-30", ""),
        ("last Tuesday", ""),
    ],
)
def test_a_date_is_as_exact_as_it_was_written(written, read):
    assert read_moment(written, None) == read


def test_the_public_post_mortems_and_runbooks_import_and_no_template_does(imports, corpora):
    folders = (corpora / name for name in ("postmortems", "postmortem-templates", "runbooks"))
    rows = {row["input"].removeprefix(f"{corpora}/"): row for row in imports.run(*folders)}
    reports = [row for name, row in rows.items() if name.startswith("postmortems/PM2")]
    # None has a section for its fix, and "Contributing Factors" is not the cause.
    entries = [imports.entry(row) for row in reports]
    assert [(entry.type, entry.steps) for entry in entries] == [("Concept", ())] * 39
    assert [entry.title for entry in entries if entry.cause] == [entries[0].title]
    assert [row["path"] for name, row in rows.items() if "template" in name] == [None] * 9
    pages = {name: (corpora / name).read_text() for name in rows if name.startswith("runbooks/")}
    finished = [n for n, text in pages.items() if "## Mitigation" in text and "TODO" not in text]
    assert {rows[name]["type"] for name in finished} == {"Playbook"}

    found = run_json("kb", "search", "services returning 503", "--kb", imports.out, "--limit", 3)
    assert [hit["title"] for hit in found] == ["All services returning 503 in Kubernetes"] * 3
