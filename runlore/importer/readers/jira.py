"""Converts Jira's two formats for rich text to Markdown: wiki markup and Atlassian Document Format.

jira2markdown is not used for the first: it takes seconds for a few pages of plain prose, and turns
text such as `/var/*` or `!important!` into markup.
"""

import re
from typing import Any

from runlore.catalog.markdown import fenced
from runlore.util.parsing import dig_int, dig_list, dig_text

_IS_WIKI = re.compile(r"(?m)^h[1-6]\. |\{(?:code|noformat|panel|quote)[:}]|^\|\|\w")
_WIKI_CODE = re.compile(r"(?s)\{(code|noformat)(?::[^}\n]{0,200})?\}(.*?)(?:\{\1\}|\Z)")
_WIKI = (
    (r"(?m)^[ \t]*(#+) ", lambda m: "   " * (len(m[1]) - 1) + "1. "),
    (r"(?m)^[ \t]*(\*+) ", lambda m: "  " * (len(m[1]) - 1) + "- "),
    (r"(?m)^h([1-6])\. ", lambda m: "#" * int(m[1]) + " "),
    (r"\{panel:title=([^|}\n]{1,200})[^}\n]{0,200}\}", r"\n### \1\n"),
    (r"\{(?:panel|quote|color)(?::[^}\n]{0,200})?\}", ""),
    (r"\{\{([^\n]{1,500}?)\}\}", r"`\1`"),
    (r"(?<![\w*])\*(?=\w)([^*\n]{1,200})(?<=\S)\*(?![\w*])", r"**\1**"),
    # Struck out. Only words that start a sentence count, since commands are full of dashes.
    (r"(?<!\S)-((?=A |[A-Z][a-z]+ )[^\n]{1,500}?[\w.])-(?!\S)", r"~~\1~~"),
    (r"\[([^|\]\n]{1,200})\|(https?://[^\]\s]{1,2000})\]", r"[\1](\2)"),
    (r"\[~(?:accountid:)?([^\]\n]{1,100})\]", r"\1"),
    (r"(?m)^\|\|.*", lambda m: f"{m[0].replace('||', '|')}\n|{'---|' * (m[0].count('||') - 1)}"),
)


def from_wiki(text: str, *, surely: bool = False) -> str:
    """Convert wiki markup. Other text is unchanged, unless it is `surely` from Jira."""
    if "```" in text or not (surely or _IS_WIKI.search(text)):
        return text
    pieces = []
    position = 0
    for block in _WIKI_CODE.finditer(text):
        pieces.append(_wiki_prose(text[position : block.start()]))
        pieces.append("\n" + fenced(block[2].strip("\n")) + "\n")
        position = block.end()
    pieces.append(_wiki_prose(text[position:]))
    return "".join(pieces)


def from_adf(node: dict[str, Any]) -> str:
    """Convert a node of Atlassian Document Format, with all below it."""
    kind = dig_text(node, "type")
    children = [from_adf(child) for child in dig_list(node, "content")]
    match kind:
        case _ if "text" in node:
            return _marked(node)
        case "hardBreak":
            return "\n"
        case "paragraph" | "taskItem" | "decisionItem":
            return "".join(children)
        case "heading":
            return f"{'#' * min(6, dig_int(node, 'attrs', 'level') or 2)} {''.join(children)}"
        case "codeBlock":
            return fenced("".join(children))
        case "bulletList" | "orderedList" | "taskList" | "decisionList":
            mark = "1. " if kind == "orderedList" else "- "
            return "\n".join(mark + c.replace("\n", "\n" + " " * len(mark)) for c in children)
        case "tableRow":
            return "| " + " | ".join(" ".join(cell.split()) for cell in children) + " |"
        case "table" if children:
            return "\n".join([children[0], "|" + "---|" * children[0].count(" |"), *children[1:]])
    # A mention, a status or a card has no children.
    return (
        "\n\n".join(children) or dig_text(node, "attrs", "text") or dig_text(node, "attrs", "url")
    )


def _marked(node: dict[str, Any]) -> str:
    text = dig_text(node, "text")
    marks = {dig_text(mark, "type"): mark for mark in dig_list(node, "marks")}
    for name, delimiter in (("code", "`"), ("strong", "**"), ("em", "_"), ("strike", "~~")):
        if name in marks and text.strip():
            text = text.replace(text.strip(), f"{delimiter}{text.strip()}{delimiter}")
    return f"[{text}]({dig_text(marks['link'], 'attrs', 'href')})" if "link" in marks else text


def _wiki_prose(text: str) -> str:
    for pattern, replacement in _WIKI:
        text = re.sub(pattern, replacement, text)
    return text
