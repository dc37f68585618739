"""Reads and edits one section of an entry's Markdown, and leaves its other lines as written.

A section is known by its meaning, such as `markdown.RESOLUTION`, whatever its heading says.
"""

from collections.abc import Callable, Sequence

from runlore.catalog import format, markdown, writing
from runlore.util.redaction import redact_whole


def text_of(text: str, meaning: str) -> str:
    """Return the Markdown of an entry's section, or no text if it has none."""
    lines, _ = _lines_of(text, meaning)
    return "\n".join(lines).strip()


def edit_list(
    text: str,
    meaning: str,
    is_outdated: Callable[[str], bool],
    added: Sequence[str],
    when_empty: str = "",
) -> str:
    """Take items out of a section's list and add others. Lines around them stay as written."""
    lines, section = _lines_of(text, meaning)
    has_outdated = section is not None and any(map(is_outdated, section.points))
    if not added and not has_outdated:
        return text
    lines = [line for line in lines if line.removeprefix("- ") != format.NO_FIX]
    if section and not section.items:  # prose, which would no longer count as steps beside a list
        lines = _as_list(lines)
    spans = _item_spans(lines)
    removed: set[int] = set()
    for span in spans:
        if is_outdated(_item_in(lines[span.start : span.stop])):
            removed.update(span)
    if not spans:
        insert_at = 0
    elif removed:  # what takes the place of a step goes first
        insert_at = spans[0].start
    else:
        insert_at = spans[-1].stop
    before = [line for number, line in enumerate(lines[:insert_at]) if number not in removed]
    after = [
        line for number, line in enumerate(lines[insert_at:], insert_at) if number not in removed
    ]
    content = "\n".join((*before, *added, *after)).strip()
    return writing.set_section(text, meaning, content or when_empty)


def _lines_of(text: str, meaning: str) -> tuple[list[str], markdown.BodySection | None]:
    """Return a section's lines, and the section itself if the entry has it."""
    _, body = format.split_front_matter(text)
    sections, _ = markdown.parse_sections(body)
    for section in sections:
        if section.meaning == meaning:
            return body.split("\n")[section.start : section.end], section
    return [], None


def _as_list(lines: list[str]) -> list[str]:
    """Make each paragraph an item, with the code that follows it. Headings stay between items."""
    listed = list(lines)
    is_in_item = False
    for kind, span in markdown.blocks_of(lines):
        if kind in ("heading_open", "hr"):
            is_in_item = False
            continue
        for number in span:
            listed[number] = f"  {lines[number]}" if lines[number] else ""
        if kind == "paragraph_open" or not is_in_item:
            listed[span.start] = f"- {lines[span.start]}"
        is_in_item = True
    return listed


def _item_spans(lines: list[str]) -> list[range]:
    """Return the lines of each list item. Code right after one is part of it, indented or not."""
    spans = []
    is_after_item = False
    for kind, span in markdown.blocks_of(lines):
        if kind == "list_item_open":
            spans.append(span)
            is_after_item = True
        elif is_after_item and kind in ("fence", "code_block"):
            spans[-1] = range(spans[-1].start, span.stop)
        else:
            is_after_item = False
    return spans


def _item_in(lines: list[str]) -> str:
    """Return the text of one list item, as it is read from an entry."""
    (section,), _ = markdown.parse_sections(redact_whole("\n".join(["# List", *lines])))
    return section.items[0]
