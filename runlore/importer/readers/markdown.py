"""Reads a post-mortem, a runbook or notes: Markdown or plain text, perhaps with front matter."""

from runlore.catalog.format import split_front_matter
from runlore.catalog.markdown import fenced
from runlore.importer import vocabulary as words
from runlore.importer.documents import Document, redacted
from runlore.importer.outline import read_prose
from runlore.importer.readers.jira import from_wiki
from runlore.importer.readers.records import add_fields
from runlore.util.errors import InputError
from runlore.util.parsing import load_yaml

# A line this short that stands alone at the top, and is no sentence, is a title.
_LONGEST_TITLE = 120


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


def _take_title_from_first_line(document: Document) -> None:
    opening = next((part for part in document.having(None) if not part.heading), None)
    if opening is None:
        return
    first, _, rest = opening.text.partition("\n")
    stands_alone = rest[0].isspace() if rest else len(document.parts) > 1
    if stands_alone and len(first) <= _LONGEST_TITLE and first[0].isalnum() and first[-1] != ".":
        document.title = first.strip()
        opening.text = rest.strip("\n")
