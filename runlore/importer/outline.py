"""Divides prose into sections and facts, however its author marked the headings.

A heading may be ATX, setext, a bold line, a bare line, `Label:` or a table's cell. A section ends
at whatever may be the next heading: what is cut off by mistake is only not extracted.
"""

import re
import textwrap
from dataclasses import dataclass, field

from runlore.catalog import passages
from runlore.catalog.markdown import CAUSE, FAILED, INVESTIGATE, PREVENTION, RESOLUTION, SYMPTOM
from runlore.importer import templates
from runlore.importer import vocabulary as words
from runlore.importer.documents import Document, Part
from runlore.importer.vocabulary import DISCUSSION, LESSONS, OTHER_INCIDENTS, STEPS, TIMELINE, WHYS

# Below every `#` level: a line that stands alone, and one whose text follows its label.
_LINE_LEVEL, _LABEL_LEVEL = 7, 8
# The title of a `<details>` block counts as the lowest heading.
_FOLDED_LEVEL = 6
_LONGEST_HEADING = 200
_LONGEST_FACT = 200
_MOST_WORDS_IN_A_BARE_HEADING = 6
# A badge or a few facts may stand above a document's title.
_LINES_ABOVE_TITLE = 9
# Whatever stands under one of these belongs to it: a "Fix" among the action items is one of them.
_ENCLOSING = (PREVENTION, TIMELINE, LESSONS, FAILED, OTHER_INCIDENTS, words.THEORIES)
_ANSWERS = (CAUSE, WHYS, RESOLUTION, STEPS, FAILED)

_ATX = re.compile(r" {0,3}(#{1,6})(?:\s+|(?=[A-Z][a-z]))(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(?:={2,}|-{2,}|_{3,})\s*")
# As in reStructuredText. In Markdown it would open a code block.
_TILDE_UNDERLINE = re.compile(r"(?m)^(.{4,200})\n(~{4,})$")
_BOLD = re.compile(r"(?:\d[\d.)\\]* |[^\w\s*_>|+-]{1,3} ?)?(\*\*|__)((?:(?!\1).)+)\1:?")
_LABELLED = re.compile(
    r"(?P<item>[-*+•] +|\d{1,2}[.)] +)?(?P<label>(?::\w+: )?[^:|`.,\n]{2,48}?)"
    r"(?::[*_]{0,2}(?:\s+|$)|\uff1a| [-\u2013—] )(?P<value>.*)"
)
# In pasted output, these are the start of an error, which must stay whole.
_ERROR_LABEL = re.compile(r"(?i)\W*(?:caused by|errors?|details?|text|body|notes?)\W*")
_ONE_ROW = re.compile(r"(?m)^((?:\|[^|\n]*+){4,}+)\n\|[ :|-]+\n(\|.*)$(?!\n\|)")
# What is commented or struck out, and the title of a folded block. Code matches too, to be kept.
_MARKUP = re.compile(
    r"(?s)(?m:^[ \t]*(```|~~~).*?^[ \t]*\1)|`[^`\n]+`"
    r"|(?P<hidden><!--.*?(?:-->|\Z)|(?<!~)~~(?=[^~\s])(?:(?!\n\n)[^~]){1,2000}(?<=\S)~~ ?"
    r"|<(?P<tag>s|del|strike)>.{1,500}?</(?P=tag)> ?)"
    r"|<summary>(?P<title>[^\n]{1,200}?)</summary>"
)


@dataclass(slots=True)
class _Section:
    """A section that is being read."""

    level: int
    heading: str
    meaning: str | None
    lines: list[str] = field(default_factory=list)
    # Its label started a list item.
    is_item: bool = False
    # Its heading is not known, so a label under it may mean anything.
    is_unknown: bool = False
    # As in a `Part`.
    is_mention: bool = False
    is_doubtful: bool = False
    under: tuple[str, ...] = ()


def read_prose(
    document: Document, text: str, heading: str = "", meaning: str | None = None
) -> None:
    """Add the sections and facts of a redacted text to a document.

    `heading` and `meaning` are those of the field that held the text.
    """
    text = as_shown(text).replace("\N{NO-BREAK SPACE}", " ")  # as wikis and word processors leave
    text = "\n".join(line.rstrip() for line in text.split("\n"))
    text = _TILDE_UNDERLINE.sub(lambda m: f"{m[1]}\n---" if len(m[1]) == len(m[2]) else m[0], text)
    _Outline(document, _Section(0, heading, meaning)).read(text)


def as_shown(text: str) -> str:
    """Return a text without what is commented or struck out."""
    return _MARKUP.sub(_in_place_of, text)


def add_fact(document: Document, label: str, value: str) -> None:
    """Add a short labelled value, such as a date or a service, unless it is a placeholder."""
    role = words.role_of(label)
    if role == words.TITLE or (role and not templates.is_placeholder(value)):
        document.facts.setdefault(role or "", []).append(" ".join(value.split()).strip("*`"))
        if role in (*words.TIMES, words.CLOCK) and re.search(r"(?i)(?<![a-z])utc\b", label):
            document.facts[words.ZONE] = ["UTC"]


class _Outline:
    """Reads one text, line by line. Each `_take` method consumes a line of its kind."""

    def __init__(self, document: Document, top: _Section) -> None:
        self._document = document
        self._stack = [top]
        self._sections = [top]
        self._wants_title = not top.heading

    def read(self, text: str) -> None:
        # Each piece is a line, or a whole code block.
        pieces = []
        for passage in passages.passages_of(_ONE_ROW.sub(_transposed, text)):
            pieces += [passage] if passages.is_code(passage) else passage.split("\n")
        for piece, following in zip(pieces, [*pieces[1:], ""], strict=True):
            if passages.is_code(piece):
                self._stack[-1].lines.append(piece)
            elif _UNDERLINE.fullmatch(piece):
                self._stack[-1].lines.append("")
            elif piece.strip() == "</details>":
                self._close(_FOLDED_LEVEL)
            elif not (self._take_heading(piece, following) or self._take_row(piece, following)):
                self._take_line(piece)
        for section in self._sections:
            self._finish(section)

    def _take_heading(self, line: str, following: str) -> bool:
        text = line.strip()
        atx, bold = _ATX.fullmatch(line), _BOLD.fullmatch(text)
        if atx:
            self._open_heading(len(atx[1]), atx[2].rstrip("# "))
        elif not text or len(text) > _LONGEST_HEADING or passages.is_row(line):
            return False
        elif re.fullmatch(r"\s*(?:==+|--+)\s*", following) and not _is_statement(text):
            self._open_heading(1 if "=" in following else 2, text)
        elif bold and not _is_statement(bold[2]) and not self._is_the_answer(bold[2]):
            self._open_heading(_LINE_LEVEL, bold[2])
        elif not bold and self._is_bare_heading(line):
            self._open_heading(_LINE_LEVEL, text)
        else:
            return False
        return True

    def _is_the_answer(self, bold: str) -> bool:
        """Return whether a bold line is the text of an empty section, and not the next heading."""
        top = self._stack[-1]
        if top.meaning not in (*_ANSWERS, SYMPTOM) or top.level >= _LINE_LEVEL or any(top.lines):
            return False
        is_label = bold.endswith((":", "?"))
        is_known_heading = top.level > 0 and words.is_known(bold)
        return not (is_label or is_known_heading)

    def _is_bare_heading(self, line: str) -> bool:
        """Return whether a line without any mark is a heading."""
        top, text = self._stack[-1], line.strip()
        if line.startswith(("  ", "\t")) or _is_statement(text) or _ERROR_LABEL.fullmatch(text):
            return False
        # A step such as "2. Fix" is a heading only where the others are bare too.
        if text[0].isdigit() and any(1 < section.level < _LINE_LEVEL for section in self._stack):
            return False
        if words.section_of(text) and not re.search(r"\d", text[4:]):
            return not text[0].islower() or text.endswith(":")
        # One that is not known ends an answer whose own heading had no level.
        if not (top.level == _LINE_LEVEL and top.meaning in _ANSWERS and any(top.lines)):
            return False
        continues_sentence = text[0].islower() or top.lines[-1][-1:] not in ("", ".", "。")
        is_step = text[0].isdigit() and not top.heading[:1].isdigit()
        is_short = len(text.split()) <= _MOST_WORDS_IN_A_BARE_HEADING
        return is_short and not (is_step or continues_sentence)

    def _take_row(self, row: str, following: str) -> bool:
        """Read a table's row of labels and values."""
        if not passages.is_row(row) or self._within() not in (None, SYMPTOM):
            return False
        cells = passages.cells_of(row)
        labels, values = cells[::2], cells[1::2]
        if len(labels) != len(values) or not all(map(words.is_known, filter(None, labels))):
            return False
        for label, value in zip(labels, values, strict=True):
            # A header such as `| Cause | Evidence |` names two columns.
            if passages.is_rule(following) and len(value.split()) < 3 and value[:1].isalpha():
                return False
            if words.role_of(label):
                add_fact(self._document, label, value)
            else:
                lines, meaning = re.split(r"<br ?/?>", value), words.section_of(label)
                self._add(_Section(_LABEL_LEVEL, _unmarked(label), meaning, lines))
        return True

    def _take_line(self, line: str) -> None:
        labelled = _LABELLED.fullmatch(line)
        if labelled and (line[0].isspace() or _ERROR_LABEL.fullmatch(labelled["label"])):
            labelled = None
        if self._ends_section(line, labelled):
            self._stack.pop()
        if not (labelled and self._take_label(labelled)):
            self._stack[-1].lines.append(line)

    def _ends_section(self, line: str, labelled: re.Match[str] | None) -> bool:
        """Return whether this line is past the end of a section whose heading has no level."""
        top = self._stack[-1]
        if top.level < _LINE_LEVEL:
            return False
        is_item = passages.bare(line) != line.strip() and not line[0].isspace()
        if top.level == _LABEL_LEVEL and (not line.strip() or (is_item and top.is_item)):
            return True
        is_field = labelled and not is_item and re.fullmatch(r"\D+", labelled["label"])
        return bool(is_field) and top.meaning in _ANSWERS

    def _take_label(self, labelled: re.Match[str]) -> bool:
        """Read `Label: value` as a fact or as the start of a section, if it is either."""
        label, value, within = labelled["label"], labelled["value"], self._within()
        if within in _ENCLOSING or re.match(r"\W*\d\d", label):
            return False
        is_in_answer = within in (*_ANSWERS, INVESTIGATE)
        if words.role_of(label) and not is_in_answer and len(value) <= _LONGEST_FACT:
            add_fact(self._document, label, value)
            return True
        meaning = words.section_of(label)
        if meaning in (None, within) or (is_in_answer and meaning in (SYMPTOM, DISCUSSION)):
            return False
        if self._stack[-1].level == _LABEL_LEVEL:
            self._stack.pop()
        is_under_cause = within == CAUSE and 0 < self._stack[-1].level < _LINE_LEVEL
        # There it names a cause or a fix that was weighed, or one side of the cause: "Trigger:".
        if within == INVESTIGATE or (is_under_cause and meaning == words.ASIDE):
            return False
        self._push(_Section(_LABEL_LEVEL, label, meaning, [value], bool(labelled["item"])))
        return True

    def _open_heading(self, level: int, heading: str) -> None:
        """Read a heading as the title, as a line of the section above, or as a new section."""
        heading = _unmarked(heading)
        is_first, self._wants_title = self._wants_title, False
        self._close(level)
        parent = self._stack[-1]
        label, _, value = heading.partition(": ")
        meaning, label_meaning = words.section_of(heading), words.section_of(label)
        is_at_top = is_first and not any(parent.lines[_LINES_ABOVE_TITLE:])
        # Action items under the lessons are a section of their own.
        is_action_items = parent.meaning == LESSONS and meaning == PREVENTION
        subheading = ["", f"{'#' * min(2 + level - parent.level, _FOLDED_LEVEL)} {heading}", ""]
        if is_at_top and not meaning:
            self._document.title = heading
            self._push(_Section(level, "", None))
        elif parent.meaning in _ENCLOSING and not is_action_items:
            parent.lines += subheading
        elif parent.meaning == CAUSE and self._continues_cause(level, heading):
            parent.lines += ["", heading if value else f"{heading}:", ""]
        elif label_meaning and words.section_of(value) == WHYS:  # "Root cause: Five whys"
            self._push(_Section(level, value, WHYS))
        elif label_meaning and value:  # "Root cause: The disk was full"
            self._push(_Section(level, label, label_meaning, [value, ""]))
        elif _continues(parent.meaning, heading):
            parent.lines += subheading
        elif not meaning and self._may_be_title(level, heading):
            self._push(_Section(level, heading, None))
        else:
            section = _Section(level, heading, meaning, is_unknown=not words.is_known(heading))
            section.is_doubtful = words.sets_aside(heading)
            self._push(section)

    def _continues_cause(self, level: int, heading: str) -> bool:
        """Return whether a subheading goes on with the cause that it stands in.

        Once a cause has been cut off it does not resume, since its end alone could mislead.
        """
        cause = self._stack[-1]
        label, _, value = heading.partition(": ")
        latest = self._sections[-1]
        is_cut_off = latest is not cause and latest.level != _LABEL_LEVEL
        if is_cut_off:
            return False
        if value and words.section_of(label):
            return words.section_of(label) == CAUSE
        if words.is_known(heading):
            return words.section_of(heading) == SYMPTOM and "impact" not in heading.lower()
        # The subsections of an analysis also hold what was checked and found healthy.
        is_analysis = level < _LINE_LEVEL and re.search(r"(?i)analy|identif|rca", cause.heading)
        return not (is_analysis or words.sets_aside(heading))

    def _may_be_title(self, level: int, heading: str) -> bool:
        """Return whether a heading is one such as "Post-mortem", or the title's second line."""
        last = self._sections[-1]
        follows_title = bool(last.level) and not last.heading
        is_no_section = level <= last.level or templates.is_untitled(self._document.title)
        return (follows_title and is_no_section) or templates.is_untitled(words.words_of(heading))

    def _close(self, level: int) -> None:
        """End the open sections of this level and below."""
        while self._stack[-1].level >= level:
            self._stack.pop()

    def _push(self, section: _Section) -> None:
        self._add(section)
        self._stack.append(section)

    def _add(self, section: _Section) -> None:
        """Record a section, with what the headings above it say of it."""
        is_label = section.level == _LABEL_LEVEL
        section.is_mention = is_label or any(above.meaning == SYMPTOM for above in self._stack)
        section.under = tuple(above.heading for above in self._stack if above.is_unknown)
        if self._stack[-1].is_doubtful or (is_label and section.under):
            section.is_doubtful = True
        self._sections.append(section)

    def _within(self) -> str | None:
        """Return the meaning of the heading or the field that the line stands under."""
        return next(s.meaning for s in reversed(self._stack) if s.level < _LABEL_LEVEL)

    def _finish(self, section: _Section) -> None:
        text = textwrap.dedent("\n".join(section.lines)).strip("\n").rstrip()
        if words.role_of(section.heading) and not section.meaning and len(text) <= _LONGEST_FACT:
            values = filter(None, map(passages.bare, text.split("\n")))
            add_fact(self._document, section.heading, ", ".join(values))
        elif text or section.heading:
            part = Part(
                section.heading,
                section.meaning,
                text,
                is_mention=section.is_mention,
                is_doubtful=section.is_doubtful,
                under=section.under,
            )
            self._document.parts.append(part)


def _in_place_of(markup: re.Match[str]) -> str:
    """Return what stands in place of a match of `_MARKUP`."""
    if markup["title"]:
        return f"\n\n{'#' * _FOLDED_LEVEL} {markup['title']}\n\n"
    return "" if markup["hidden"] else markup[0]


def _continues(parent: str | None, heading: str) -> bool:
    """Return whether a subheading goes on with the diagnosis or the fix that it stands in."""
    meaning = words.section_of(heading)
    if parent == INVESTIGATE:
        return meaning in (None, INVESTIGATE, STEPS, SYMPTOM, DISCUSSION)
    return parent in (RESOLUTION, STEPS) and meaning in (None, RESOLUTION, STEPS)


def _is_statement(line: str) -> bool:
    """Return whether a line is a sentence, a list item or a labelled value, and so no heading."""
    labelled = _LABELLED.fullmatch(line)
    has_value = labelled and labelled["value"] and words.is_known(labelled["label"])
    return bool(has_value or re.search(r"^[-*+>•] |[.!。]$", line))


def _transposed(table: re.Match[str]) -> str:
    """Turn a table with one row of values so that each row has a label and its value."""
    labels, values = passages.cells_of(table[1]), passages.cells_of(table[2])
    rows = (f"| {label} | {value} |" for label, value in zip(labels, values, strict=False))
    return "\n".join(rows) if all(map(words.is_known, labels[:2])) else table[0]


def _unmarked(heading: str) -> str:
    heading = re.sub(r"\*\*|__|\s*\{#[^}]*\}$|\\(?=\W)", "", heading[:1000])
    return " ".join(heading.strip("*_:= \t").split())
