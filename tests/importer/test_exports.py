"""Jira, Slack, and lists of incidents."""

import csv
import io
import json
import shutil

import pytest

from tests.support.imports import SAMPLES, Imports, steps

EXPORTS = SAMPLES / "exports"
LIST = (EXPORTS / "list.csv").read_text()
ROW = "{},Disk is full,Logs were never rotated,Rotated them\n"
HEADER = "Date,Title,Cause,Fix\n"


def delimited(delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(csv.reader(io.StringIO(LIST)))
    return out.getvalue()


def test_a_jira_csv_gives_its_repeated_columns_and_wiki_markup(imports):
    fixed, unknown = imports.entries(EXPORTS / "jira.csv")
    assert (fixed.title, fixed.tags) == ("Orders API times out", ("orders-api", "database", "sev2"))
    assert fixed.symptom.endswith("`context deadline exceeded`.\nSELECT * FROM orders;")
    assert fixed.cause == "An index was dropped by a migration"
    assert (fixed.steps, "Fixed by recreating the index." in fixed.body) == ((), True)
    assert imports.times(fixed) == ("2024-03-12T15:04:00", "2024-03-12T16:30:00")
    assert (unknown.type, unknown.steps) == ("Concept", ())  # "Done" is no fix


def test_a_ticket_for_planned_work_is_skipped(imports):
    text = "Summary,Issue Type,Description\nDark mode,Story,Add a dark theme to the shop\n"
    assert "planned work" in imports.run(imports.file("a.csv", text))[0]["skipped"]


def test_a_record_without_a_title_is_named_by_its_service_and_cause(imports):
    entry = imports.one(imports.file("a.csv", "service,cause,fix\ncart,pool spent,**raised it**\n"))
    assert (entry.title, steps(entry)) == ("cart: pool spent", ["**raised it**"])


def test_a_yaml_list_is_read_like_a_json_one(imports):
    entry = imports.one(imports.file("a.yaml", "- {title: Cart is down, why: OOM, fix: More RAM}"))
    assert (entry.title, entry.cause, steps(entry)) == ("Cart is down", "OOM", ["More RAM"])


def test_a_jira_json_gives_its_custom_fields_and_rich_text(imports):
    entry = imports.one(EXPORTS / "jira.json")
    assert entry.symptom == "Pods stay in `ImagePullBackOff`\n401 Unauthorized"
    assert (entry.cause, steps(entry)) == ("The pull token had expired.", ["Issue a new token"])
    assert imports.times(entry)[0] == "2024-04-02T08:15:00+02:00"
    assert imports.meta(entry)["sources"] == [{"resource": "jira.json#OPS-20"}]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_slack_thread_is_read_across_days_with_names_and_without_guesses(imports, is_zipped):
    export = EXPORTS / "slack"
    if is_zipped:
        export = shutil.make_archive(imports.folder / "export", "zip", export)
    thread, lunch, channel = imports.run(export)
    entry = imports.entry(thread)
    assert entry.title == "cart is down, @dba can you look?"
    assert "dial tcp: i/o timeout -> redis:6379" in entry.symptom
    assert entry.cause == "a new NetworkPolicy blocks egress to redis"
    assert (entry.steps, "Restarted cart. Didn't help." in entry.body) == ((), True)
    assert imports.times(entry) == ("2025-03-04T23:46:40+00:00", None)
    assert "no fault" in lunch["skipped"]
    assert (channel["type"], imports.entry(channel).cause) == ("Concept", "")


@pytest.mark.parametrize("wrap", [None, lambda items: items, lambda items: {"data": {"x": items}}])
def test_json_records_are_read_whatever_their_keys_and_wrapping(imports, wrap):
    path = EXPORTS / "list.jsonl"
    if wrap:
        items = [*map(json.loads, path.read_text().splitlines())]
        path = imports.file("list.json", json.dumps(wrap(items)))
    dns, uploads = imports.entries(path)
    assert (dns.cause, dns.tags) == ("CoreDNS was OOM killed", ("web", "api"))
    assert steps(dns) == ["Raised its memory limit", "Added a replica"]
    assert dns.failed_attempts == ("Flushing the cache",)
    assert uploads.type == "Incident"


@pytest.mark.parametrize(
    "saved",
    [
        LIST.replace("\n", "\r\n").encode("utf-8-sig"),
        LIST.encode("cp1252"),
        delimited("\t").encode("utf-16"),
        delimited(";"),
        "sep=;\n" + delimited(";"),
        "Incident summary, first quarter\nExported on,2025-04-02\n\n" + LIST + ",,,\n",
    ],
    ids=["bom-crlf", "windows-1252", "utf-16-tabs", "semicolons", "sep-line", "title-rows"],
)
def test_a_spreadsheets_habits_change_nothing(imports, tmp_path, saved):
    clean = Imports(tmp_path / "clean").entries(EXPORTS / "list.csv")
    assert len(clean) == 3
    assert imports.entries(imports.file("list.csv", saved)) == clean


def test_the_order_of_day_and_month_is_settled_from_the_whole_file(imports):
    path = imports.file("a.csv", HEADER + ROW.format("03/04/2025") + ROW.format("25/04/2025"))
    assert [imports.times(e)[0] for e in imports.entries(path)] == ["2025-04-03", "2025-04-25"]


def test_an_ambiguous_date_is_reported_and_left_out_until_its_order_is_given(imports):
    path = imports.file("a.csv", HEADER + ROW.format("03/04/2025"))
    (row,) = imports.run(path)
    assert "03/04/2025" in row["notes"][0]
    assert imports.times(imports.entry(row)) == (None, None)
    entry = imports.one(path, "--dates", "month-first")
    assert (entry.path, imports.times(entry)[0]) == (row["path"], "2025-03-04")


def test_a_bad_row_loses_no_other(imports):
    rows = [ROW.format("2025-01-01"), '2025-01-02,"Open quote,a,b\n', "2025-01-03,a,b,c,d\n"]
    rows.append('2025-01-04,"Queue, stuck",A poison message,Dropped it\n')
    found = imports.run(imports.file("a.csv", HEADER + "".join(rows)))
    assert [row["type"] for row in found] == ["Incident", None, None, "Incident"]
    assert (found[1]["input"][-6:], "quote" in found[1]["skipped"]) == ("line=3", True)
    assert "5 cells under 4 columns" in found[2]["skipped"]

    lines = (EXPORTS / "list.jsonl").read_text().replace("\n", '\n{"title": \n', 1)
    found = imports.run(imports.file("a.jsonl", lines))
    assert ["not valid JSON" in (row["skipped"] or "") for row in found] == [False, True, False]


def test_a_secret_is_redacted_in_any_column(imports):
    token = "ghp_" + "a1B2" * 9
    record = {"title": f"Leaked {token}", "cause": f"CI printed {token}", "password": "opensesame"}
    imports.one(imports.file("a.json", json.dumps(record | {"comments": [token], "tags": [token]})))
    assert not any(s in str(imports.written()).lower() for s in ("a1b2", "opensesame"))


def test_an_end_before_the_start_is_left_out_whatever_their_offsets(imports):
    rows = (
        "Title,Started,Ended,Cause,Fix\n"
        "A,2025-03-14T10:00+01:00,2025-03-14T09:30Z,Disk full,Pruned it\n"
        "B,2025-03-14T10:00-07:00,2025-03-14T11:00Z,Bad filter,Removed it\n"
        "C,2025-03-14 10:00,2025-03-13,Hot key,Split it\n"
    )
    ends = [imports.times(entry)[1] for entry in imports.entries(imports.file("a.csv", rows))]
    assert ends == ["2025-03-14T09:30:00+00:00", None, None]


def test_every_field_of_a_record_is_kept(imports):
    record = {
        "title": "Cart is down",
        "cause": {"summary": "Pool spent", "details": "A leak in retries"},
        "customfield_10001": "Ask storage",
        "owner": {"team": "shop", "title": "Captain"},
        "links": [{"name": "Graph", "note": "Flat since noon"}],
        "comments": [{"author": {"name": "dba"}, "body": "Seen before"}],
    }
    entry = imports.one(imports.file("a.json", json.dumps(record)))
    assert (entry.title, entry.cause) == ("Cart is down", "Pool spent\nA leak in retries")
    for kept in ("Ask storage", "shop", "Captain", "Graph", "Flat since", "dba", "Seen before"):
        assert kept in entry.body


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Summary,Issue id,Cause,Resolution\nNo mail,10001,Disk full,Known Error\n"),
        ("a.json", '[{"title": "No mail", "cause": "Disk full", "resolution": {"name": "Kept"}}]'),
    ],
)
def test_jiras_own_resolution_field_is_no_fix_whatever_its_value(imports, name, text):
    entry = imports.one(imports.file(name, text))
    assert (entry.cause, steps(entry)) == ("Disk full", [])


def test_a_code_fence_around_a_csv_is_no_row(imports):
    text = f"```csv\r\n{HEADER}{ROW.format('2025-03-04')}```\r\nThat is all, thanks.\r\n"
    (row,) = imports.run(imports.file("a.csv", text))
    assert imports.entry(row).cause == "Logs were never rotated"
