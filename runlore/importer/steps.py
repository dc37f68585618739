"""Rewrites a section of instructions as a list in which each item can be read alone.

An entry's steps are the items of its list, and each is shown without its neighbours. An author also
writes prose between lists, lists of examples or links, and headings that say when a step applies.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from textwrap import dedent, indent

from runlore.catalog.markdown import RESOLUTION, blocks_of
from runlore.catalog.passages import bare, is_code
from runlore.importer import vocabulary as words

_ITEM, _HEADING = "list_item_open", "heading_open"
_CODE = ("fence", "code_block")
_MARKER = re.compile(r" *(?:[-*+]|\d+[.)]) *")
_ONLY_A_LINK = re.compile(r"\[[^\]]*\]\(\S*\)|<?https?://\S+")

# A token's type, and its Markdown.
_Block = tuple[str, str]


def as_steps(text: str) -> str:
    """Return a section as a list of steps. One that is all prose, or all list, stays as it is."""
    lines = text.split("\n")
    blocks = [(kind, "\n".join(lines[at.start : at.stop])) for kind, at in blocks_of(lines)]
    kinds = {kind for kind, _ in blocks}
    if kinds == {_ITEM} or kinds.isdisjoint((_ITEM, _HEADING)):
        return text
    items = []
    for heading, under in _by_heading(blocks):
        for step in _steps_in(under):
            gap = "\n\n" if is_code(step) or step.startswith(("    ", ">")) else " "
            whole = f"{heading}:{gap}{step}" if heading else step
            items.append(f"- {indent(whole, '  ')[2:]}")
    return "\n".join(items)


def _by_heading(blocks: list[_Block]) -> list[tuple[str, list[_Block]]]:
    """Group blocks under all their headings. One such as "Steps" says nothing, and is left out."""
    titles: dict[int, str] = {}
    groups: list[tuple[str, list[_Block]]] = [("", [])]
    for kind, text in blocks:
        if kind == _HEADING:
            title = text.partition("\n")[0].strip("#: ")
            level = len(text) - len(text.lstrip("#"))
            titles = {above: name for above, name in titles.items() if above < level}
            if words.section_of(title) not in (RESOLUTION, words.STEPS):
                titles[level] = title
            groups.append((": ".join(titles.values()), []))
        else:
            groups[-1][1].append((kind, text))
    return groups


def _steps_in(blocks: list[_Block]) -> list[str]:
    """Return each paragraph and item, with the code and the bullets that belong to it."""
    steps: list[str] = []
    for kind, run in groupby(blocks, key=lambda block: block[0]):
        texts = [text for _, text in run]
        is_introduced = bool(steps) and steps[-1].rstrip("*_").endswith(":")
        if kind in _CODE and steps:
            steps[-1] = "\n\n".join([steps[-1], *texts])
        elif kind != _ITEM:
            steps += texts
        elif is_introduced and not texts[0].lstrip()[0].isdigit():
            # They may be examples, or what did not help. Only numbers say that each is a step.
            steps[-1] = "\n".join([steps[-1], *_separated(texts)])
        elif not steps or not all(_ONLY_A_LINK.fullmatch(bare(text)) for text in texts):
            steps += map(_without_marker, texts)
    return steps


def _separated(items: list[str]) -> Iterator[str]:
    """Yield the items so that they stay apart when they are shown on one line."""
    yield from (item if item.endswith((*".,;:?!", "```")) else f"{item};" for item in items[:-1])
    yield items[-1]


def _without_marker(item: str) -> str:
    return dedent(_MARKER.sub(lambda marker: " " * len(marker[0]), item, count=1)).lstrip(" ")
