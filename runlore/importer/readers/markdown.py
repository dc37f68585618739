"""Reads a post-mortem, a runbook or notes: Markdown or plain text, perhaps with front matter."""

import re
from collections.abc import Iterator
from itertools import groupby

from runlore.catalog.format import split_front_matter
from runlore.catalog.markdown import CAUSE, INVESTIGATE, RESOLUTION, SYMPTOM, fenced
from runlore.catalog.passages import cells_of, is_row, is_rule, passages_of
from runlore.importer import vocabulary as words
from runlore.importer.documents import Document, Part, redacted
from runlore.importer.outline import read_prose
from runlore.importer.readers import limits
from runlore.importer.readers.jira import from_wiki
from runlore.importer.readers.records import Fields, add_fields, read_record
from runlore.util.errors import InputError
from runlore.util.parsing import load_yaml

# A line this short that stands alone at the top, and is no sentence, is a title.
_LONGEST_TITLE = 120


def read_documents(source: str, text: str) -> Iterator[Document]:
    """Yield a file's document, and one for each row of a table that lists incidents."""
    document = read_document(source, text)
    tables = list(_incident_tables(document))
    listed = {row for table in tables for row in table}
    lines = {line for part in document.parts for line in part.text.split("\n") if line}
    if not tables or lines - listed or document.having(INVESTIGATE):
        # No model may then quote a row as the cause of the whole document.
        document.parts += [Part("", words.OTHER_INCIDENTS, "\n".join(rows)) for rows in tables]
        yield document
    records = [_fields_of(header, row) for header, _, *rows in tables for row in rows]
    limits.check_records(records)
    for number, fields in enumerate(filter(None, records), start=1):
        yield read_record(source, f"row={number}", fields)


def read_document(source: str, text: str) -> Document:
    """Parse one file. Raises InputError if it is a catalog entry already."""
    document = Document(source)
    try:
        header, body = split_front_matter(text)
        meta = load_yaml(header)
    except InputError:
        meta = None  # whatever stands between the dashes is then read as text
    if isinstance(meta, dict):
        if "fingerprint" in meta or isinstance(meta.get("signature"), dict):
            raise InputError("is an entry already; copy it into the catalog")
        add_fields(
            document, [(str(k), value) for k, value in meta.items() if words.is_known(str(k))]
        )
        document.text, text = f"{fenced(redacted(header.strip()))}\n\n", body
    text = redacted(from_wiki(text))
    document.text += text
    read_prose(document, text)
    if not (document.title or document.fact(words.TITLE)):
        _take_title_from_first_line(document)
    return document


def _incident_tables(document: Document) -> Iterator[list[str]]:
    """Yield the lines of each table that lists incidents."""
    # In a report or a runbook about one fault, a table is only a part of the account.
    if document.having(CAUSE, RESOLUTION, words.TIMELINE, words.LESSONS):
        return
    for part in document.having(None, SYMPTOM, INVESTIGATE):
        tables = (list(rows) for _, rows in groupby(passages_of(part.text), key=is_row))
        if not part.is_doubtful:
            yield from filter(_lists_incidents, tables)


def _lists_incidents(table: list[str]) -> bool:
    """Return whether one column says what happened, and another gives its cause or its fix."""
    if len(table) < 3 or not is_rule(table[1]):
        return False
    columns = {words.section_of(name) or words.role_of(name) for name in cells_of(table[0])}
    return bool(columns & {words.TITLE, SYMPTOM} and columns & {CAUSE, RESOLUTION})


def _fields_of(header: str, row: str) -> Fields:
    """Return a row's filled cells by their columns. If a stray `|` shifts them, it is only text."""
    names = [name.strip("*_") for name in cells_of(header)]
    cells = [re.sub(r"<br ?/?>", "\n", cell).replace("\\|", "|") for cell in cells_of(row)]
    if any(cells[len(names) :]):
        return [("Description", row.strip("| "))]
    return [(name, cell) for name, cell in zip(names, cells, strict=False) if cell]


def _take_title_from_first_line(document: Document) -> None:
    opening = next((part for part in document.having(None) if not part.heading), None)
    if opening is None:
        return
    first, _, rest = opening.text.partition("\n")
    stands_alone = rest[0].isspace() if rest else len(document.parts) > 1
    if stands_alone and len(first) <= _LONGEST_TITLE and first[0].isalnum() and first[-1] != ".":
        document.title = first.strip()
        opening.text = rest.strip("\n")
