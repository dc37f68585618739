"""Two documents never share an entry, and one document keeps its own."""

import re
import shutil
import zipfile

import pytest

from runlore.catalog.format import parse_entry
from tests.support.daemon import run_json
from tests.support.imports import SAMPLES
from tests.support.lore import git

NAME = "docs/2025-03-04.md"
CARDS = ("Card payments were declined.", "The gateway's certificate expired.", "Renewed it.")
INDEX = ("Queries returned nothing.", "A reindex dropped an alias.", "Restored the alias.")


def report(symptom, cause, fix, title="Incident report"):
    return f"# {title}\n\n## Summary\n\n{symptom}\n\n## Cause\n\n{cause}\n\n## Fix\n\n{fix}\n"


PAYMENTS = report(*CARDS)
EDITED = PAYMENTS.replace("expired", "was revoked")
OTHERS = {
    "other title": report(*INDEX, title="Search outage"),
    "same title": report(*INDEX),
    "longer title": report(*CARDS, title="Incident report for search"),
}


def causes(imports):
    return sorted(
        text.split("## Cause\n\n")[1].split("\n")[0] for text in imports.written().values()
    )


def forget_places(imports):
    """As on another machine, or with entries from before places were recorded."""
    shutil.rmtree(imports.folder / "xdg-state/runlore/import-places")


@pytest.mark.parametrize("other", OTHERS.values(), ids=OTHERS)
@pytest.mark.parametrize("first_is", ["there", "deleted", "unknown"])
def test_another_document_of_the_same_name_gets_its_own_entry(imports, other, first_is):
    folder = imports.file(f"payments/{NAME}", PAYMENTS).parent
    imports.one(folder)
    written = imports.written()
    if first_is == "deleted":
        shutil.rmtree(folder)
    elif first_is == "unknown":
        forget_places(imports)
    imports.one(imports.file(f"search/{NAME}", other).parent)
    assert (written.items() < imports.written().items(), len(imports.written())) == (True, 2)


def test_namesakes_that_differ_in_one_word_each_keep_their_own_entry(imports):
    def save(team, cause):
        return imports.one(imports.file(f"{team}/{NAME}", report(CARDS[0], cause, CARDS[2])).parent)

    paths = [save(team, f"The {team} certificate expired.").path for team in ("eu", "us")]
    again = [save(team, f"The {team} key expired.").path for team in ("us", "eu")]
    assert again == paths[::-1]
    assert causes(imports) == ["The eu key expired.", "The us key expired."]


def test_namesakes_in_archives_are_told_apart(imports):
    for name, text in (("eu.zip", PAYMENTS), ("us.zip", EDITED)):
        with zipfile.ZipFile(imports.folder / name, "w") as archive:
            archive.writestr(NAME, text)
        imports.one(imports.folder / name)
    assert len(imports.written()) == 2


@pytest.mark.parametrize("key", ["1", "INC-1"])
@pytest.mark.parametrize("second", ["search/list.csv", "payments/list.csv"])
def test_a_row_id_that_is_used_again_replaces_nothing(imports, key, second):
    table = f"id,date,title,cause,fix\n{key},2025-03-04,{{}},{{}},{{}}\n"
    imports.one(imports.file("payments/list.csv", table.format(*CARDS)))
    imports.one(imports.file(second, table.format(*INDEX)))
    assert causes(imports) == [INDEX[1], CARDS[1]]


def test_a_ticket_keeps_its_entry_in_the_next_export(imports):
    table = "id,date,title,cause,fix\nOPS-1,2025-03-04 10:05,{},{},{}\n".format(*CARDS)
    first = imports.one(imports.file("march.csv", table))
    second = imports.one(imports.file("april.csv", table.replace("declined", "refused")))
    assert (second.path, second.title) == (first.path, "Card payments were refused.")


@pytest.mark.parametrize("is_known", [True, False])
def test_an_edited_document_keeps_its_entry_in_a_moved_checkout(imports, is_known):
    checkout = imports.file(f"payments/{NAME}", PAYMENTS).parents[1]
    first = imports.one(checkout / "docs")
    checkout.rename(checkout.with_name("moved"))
    if not is_known:
        forget_places(imports)
    assert imports.one(imports.file(f"moved/{NAME}", EDITED).parent).path == first.path
    assert causes(imports) == ["The gateway's certificate was revoked."]


def test_an_entrys_first_words_in_another_document_get_an_entry_too(imports):
    imports.one(imports.file("a.md", PAYMENTS))
    imports.one(imports.file("a.md", EDITED))
    other = imports.one(imports.file("b.md", PAYMENTS))
    assert (other.cause, len(imports.written())) == (CARDS[1], 2)


@pytest.mark.parametrize(("old", "new"), [("  written:", "  # written:"), ("---\n", "")])
def test_an_edit_that_breaks_the_seal_or_the_entry_is_not_written_over(imports, old, new):
    file = imports.out / imports.one(imports.file("a.md", PAYMENTS)).path
    file.write_text(edited := file.read_text().replace(old, new))
    for text in (PAYMENTS, EDITED):
        run_json("kb", "import", imports.file("a.md", text), "--out", imports.out)
    assert file.read_text() == edited


# What release 0.1.0 wrote for these inputs.
RELEASED = SAMPLES.parent / "released"
ITS_INPUTS = [SAMPLES / n for n in ("shapes/pager.md", "shapes/theories.md", "exports/jira.csv")]


def entries_in(folder):
    files = (path for name in ("incidents", "concepts") for path in folder.glob(f"{name}/*.md"))
    return {path.name: parse_entry(path.name, path.read_text()) for path in files}


def identities(entries):
    return {name: entry.identity for name, entry in entries.items()}


@pytest.mark.parametrize("is_renamed", [False, True])
def test_the_releases_entries_lose_their_guesses_and_keep_their_identities(imports, is_renamed):
    before = entries_in(shutil.copytree(RELEASED, imports.out))
    assert sum(bool(entry.cause) for entry in before.values()) == 3
    renamed = [imports.file(f"new-{path.name}", path.read_text()) for path in ITS_INPUTS]
    imports.run(*(renamed if is_renamed else ITS_INPUTS))
    after = entries_in(imports.out)
    assert identities(after) == identities(before)
    assert [e.cause for e in after.values() if e.cause] == ["An index was dropped by a migration"]


def test_a_persons_edit_of_the_releases_entry_is_kept_and_not_doubled(imports):
    for file in shutil.copytree(RELEASED, imports.out).rglob("*.md"):
        file.write_text(re.sub("title: .*", "title: Reviewed", file.read_text()))
    written = imports.written()
    assert ["edited" in row["skipped"] for row in imports.run(*ITS_INPUTS)] == [True] * 4
    assert imports.written() == written


def test_a_proposal_from_a_fresh_folder_updates_the_releases_entries(imports, lore):
    shutil.copytree(RELEASED, lore.kb, dirs_exist_ok=True)
    git(lore.kb, "add", ".")
    git(lore.kb, "commit", "-m", "Import")
    before = entries_in(lore.kb)
    *_, offered = run_json("kb", "import", *ITS_INPUTS, "--pr", "--kb", lore.kb)
    lore.merge(offered["branch"])
    after = entries_in(lore.kb)
    assert identities(after) == identities(before)
    assert sum("## Document" in entry.body for entry in after.values()) == 4
    *_, offered = run_json(
        "kb", "import", *ITS_INPUTS, "--pr", "--kb", lore.kb, "--out", imports.out
    )
    assert offered["state"] is None


def test_proposals_keep_namesakes_apart_and_update_only_an_unedited_entry(imports, lore):
    def propose(team, text):
        folder = imports.file(f"{team}/{NAME}", text).parent
        row, offered = run_json("kb", "import", folder, "--pr", "--kb", lore.kb)
        if offered["state"] == "opened":
            lore.merge(offered["branch"])
        return lore.kb / row["path"]

    payments, search = propose("payments", PAYMENTS), propose("search", report(*INDEX))
    assert propose("payments", EDITED) == payments != search
    assert ("was revoked" in payments.read_text(), INDEX[1] in search.read_text()) == (True, True)
    payments.write_text(reviewed := payments.read_text() + "\nReviewed.\n")
    git(lore.kb, "commit", "-am", "Review")
    propose("payments", PAYMENTS.replace("expired", "lapsed"))
    assert payments.read_text() == reviewed
