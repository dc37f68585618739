"""Tells an author's answer from what a template left: a prompt, an example or a placeholder.

In doubt a passage is not the author's. That costs only its extraction, since the entry quotes the
whole document anyway.
"""

import re
import textwrap

from runlore.catalog.passages import bare, is_code, is_row, passages_of
from runlore.catalog.search import tokenize
from runlore.importer.documents import Document
from runlore.importer.vocabulary import TITLE

# A template talks about incidents in general, in this small vocabulary. A report has to name
# something: a disk, a certificate, a queue. No word here names a thing that can break.
_WORDS = """
a about above account action actual add affect after again alert all also an analysis and answer any
anything apply are as ask assign at attach audience author avoid aware back background bad badly be
been before began begin being below best better between big blame blameless both brief briefly
bullet business but by call can capture cause chain change check chronological clear clearly command
complete concise condition confirm consider context contribute copy could couple cover customer date
deem define describe description descriptive detail detect detection determine diagnose did discover
do document does done due duration during each early else end engineer enough enter etc even event
ever every everything exact example experience explain explanation external factor fail failure
fault few field fill final find first fix focus follow for form from future general get gist give go
good got had happen has have he help here high how i identify if immediate impact important improve
in incident include individual information insert instance internal into investigate involve is
issue it item its just keep key know language last later lead learn least led lesson level like line
link list long made main major make many may me mean meaning measure mention might minute mitigate
mitigation more most much must name need new next no not note notice number occur of off on once one
only or order other our out outage outline over overall overview own owner paragraph people per
permanent person place plain please point possible postmortem prevent priority problem process
provide question quick rather reach read reader real reason record recover recovery recurrence
relevant replace report resolution resolve respond responder response restore result review right
root run s same say second section see sentence service severe severity share short should simple so
solution some someone something specific start state step stop such summarise summarize summary
symptom system t take taken team technical tell template temporary term text than that the their
them then there these they thing third this those three through ticket time timeline title to too
took trigger try two under underlying understand until up us use user utc very via was way we well
went were what when where whether which while who whom whose why will with within without word work
would write wrong you your
"""
_GENERIC = frozenset(tokenize(_WORDS))
# The share of generic words that marks a prompt by itself, and beside an order to write.
_NEARLY_ALL, _MOST = 0.85, 0.5
_WORDS_IN_A_SENTENCE = 8
# A prompt shows itself well within this many characters.
_HEAD = 600

# What is written where there is no answer: "TBD", "not found yet", "see below", "Done", "14:05".
_NO_ANSWER = """
a above am an analysis applicable are at available be been being below cancelled cannot cause closed
comments complete completed confirmed currently declined determined do done duplicate established
false filled fix fixed found h has have hours i identified idea in incomplete inconclusive into
investigated investigating investigation is it know known looking m min minutes mitigated n na never
nil no none not nothing null ongoing open pending pm progress rca reproduce resolution resolved
review root s see so far still sure t tba tbc tbd the this time timeline to todo true unclear under
undetermined unidentified unknown unresolved utc was we wip won yes yet
as dito ditto idem same
unbekannt unklar offen noch inconnu inconnue en cours à déterminer desconocida desconocido pendiente
nicht ermittelt bekannt non pas déterminée identifiée não determinada identificada
desconhecida sconosciuta onbekend неизвестна 不明 調査中 未定 未知 待定
"""
_NO_ANSWER_WORDS = frozenset(_NO_ANSWER.split())
_NOT_KNOWN = re.compile(
    r"(?i)^\W*(?:tb[dac]|todo|to be \w+ed|(?:still )?under investigation)\b|\b(?:unknown|unclear"
    r"|tb[dac]|(?:not|never) (?:yet |been )*(?:identified|determined|known))(?: yet)?$"
)
_REFERENCE = re.compile(r"\[[^\]]*\]\([^)]*\)|https?://\S+|\b[A-Z]+-\d+\b")

# A blank to fill in: `{name}`, `<name>`, `[name]`, `$NAME`, `____` or `YYYY`.
_SLOT = re.compile(
    r"\{\{?[\w ,.:]+\}|<[\w ,.]+>|\[(?!REDACTED)[^\W\d][\w ,./]{2,}\](?![(\[:])|\$[A-Z_]{3,}|_{3,}"
    r"|\b(?:XXX+|NNN+|YYYY|HH:MM|[Ll]orem ipsum)\b"
)
# A whole passage in italics or in brackets.
_SET_APART = re.compile(r"([*_])(?!\1).*\1[.?]?|\(.*\)|\[[^\]]*\]|<[^>]*>|\{.*\}")
_ORDER_TO_WRITE = re.compile(
    r"(?i)\W*(?:(?:please|briefly) )?(?:describe|summari[sz]e|explain|outline|walk (?:us )?through"
    r"|tell us|discuss|fill in|beschreibe?n?|décri(?:re|vez)|describa|descreva|descrivi)\b"
)
_TO_THE_AUTHOR = re.compile(
    r"(?i)^\W*(?:detail|list|state|note|write|provide|include|document|give|add|enter|identify"
    r"|record|say) (?:an?|the|all|any|each|wh\w+|how|in)\b|^(?:what|how|why|who)\b"
    r"|\b(?:you|your|here|this section|sentences|blam\w+)\b"
)
_EXAMPLE = re.compile(r"(?i)\W*(?:e\.g\.|(?:example|sample)s?[*_]*(?::|$))")
# A number, a command or an identifier.
_PARTICULAR = re.compile(r"\d\d|`|\w[=_]\w|\b[A-Z]?[a-z]+[A-Z]\w+")
_PAST_TENSE = re.compile(r"\b(?:was|were|had|did|ran|went|broke|took|made)\b|ed\b")
_NO_TITLE = re.compile(
    r"(?i)\b(?:incident|outage|post\W?mortem|report|title|review|notes|write\W?up|template|rca"
    r"|runbook|blameless|name|date|of|the)\b|\[[^\]]*\]|\{[^}]*\}|<[^>]*>"
)


def answer_in(text: str, *, are_steps: bool = False) -> str:
    """Return a section's text without what a template left, or nothing if it gives no answer.

    `are_steps` says that it gives orders, as a runbook does, so an order is no sign of a prompt.
    """
    kept: list[str] = []
    has_begun = False
    for passage in passages_of(text):
        if _EXAMPLE.match(passage) and not (are_steps and has_begun):
            break  # nothing says where an example ends
        # Once the author has begun, even "This is not the real cause" is theirs.
        is_order = not are_steps and _ORDER_TO_WRITE.match(passage)
        if has_begun and not (is_order or _is_a_blank(passage)):
            kept.append(passage.rstrip())
            continue
        first, _, rest = passage.partition("\n")
        if first.endswith(tuple(".?*_)")) and rest[:1].isupper() and _is_prompt(first, are_steps):
            passage = rest  # the author has answered on the very next line
        if not passage.strip() or _introduces(passage):
            kept.append(passage.rstrip())
        elif not _is_prompt(passage, are_steps, has_begun):
            kept.append(passage.rstrip())
            has_begun = True
    answer = textwrap.dedent("\n".join(kept)).strip("\n")
    lines = [line for line in answer.split("\n") if line and not _introduces(line)]
    if not are_steps and all(line.rstrip("*_").endswith("?") for line in lines):
        return ""
    # In a runbook, a link to more instructions is a step. In a report it only points elsewhere.
    is_step = are_steps and "](" in answer and not says_unknown(answer)
    return answer if is_step or not all(map(_has_no_answer, lines)) else ""


def says_unknown(text: str) -> bool:
    """Return whether a text opens by saying that there is no answer, such as "Still unknown"."""
    opening = re.split(r"[.,;!(\u2013—]| - |\n\n", bare(text[:_HEAD]).strip("*_"))[0]
    has_words = re.search(r"[^\W\d_]", opening) and not _REFERENCE.search(opening)
    return bool(has_words and _has_no_answer(opening)) or bool(_NOT_KNOWN.search(opening))


def is_placeholder(text: str) -> bool:
    """Return whether a short value is a blank to fill in, such as `[date]`, or says nothing."""
    return bool(_SLOT.search(text)) or text.strip("*_ .").lower() in ("", "-", "n/a", "tbd", "none")


def is_untitled(title: str) -> bool:
    """Return whether a title has only words such as "Incident report", or placeholders."""
    return not re.search(r"[^\W_]", _NO_TITLE.sub("", title[:200]))


def is_blank(document: Document) -> bool:
    """Return whether a document is a template that nobody has filled in.

    It has headings, and neither its title nor its text is about anything in particular.
    """
    title = document.title or document.fact(TITLE)
    is_anonymous = is_untitled(title) or _generic_share(_SLOT.sub("", title)) >= _MOST
    is_form = sum(1 for part in document.parts if part.heading and part.meaning) > 1
    if document.key or not (is_anonymous and is_form):
        return False
    if _generic_share(_REFERENCE.sub("", document.text)) < _MOST:
        return False
    texts = [part.text for part in document.parts if part.heading and not is_row(part.text)]
    answers = [answer_in(text) for text in texts]
    prose = "\n".join(line for line in "\n".join(answers).split("\n") if not is_row(line))
    is_particular = document.occurred_at or _PARTICULAR.search(prose)
    if _SLOT.search(title) and not is_particular:
        return True
    has_prompts = any(text and not answer for text, answer in zip(texts, answers, strict=True))
    return _generic_share(prose) > (_MOST if has_prompts and not is_particular else _NEARLY_ALL)


def _introduces(passage: str) -> bool:
    """Return whether it is a heading or a lead-in, which is no answer but qualifies the next."""
    if not passage.rstrip("*_ ").endswith(":"):
        return bool(re.fullmatch("#.*", passage))
    text = passage[:_HEAD]
    is_to_the_author = _TO_THE_AUTHOR.search(text) and not _PAST_TENSE.search(text)
    return not (is_to_the_author or _ORDER_TO_WRITE.match(text))


def _is_a_blank(passage: str) -> bool:
    """Return whether it looks like something to fill in, whatever its words."""
    return bool(_SLOT.search(passage) or _SET_APART.fullmatch(bare(passage)) or not bare(passage))


def _is_prompt(passage: str, is_step: bool, has_begun: bool = False) -> bool:
    # Within an answer, what is set apart may be a warning or a query, which names something.
    may_be_set_apart = not (is_step or has_begun) or _generic_share(passage[:_HEAD]) > _MOST
    if is_code(passage):
        lines = passage.split("\n")[1:-1]
        return may_be_set_apart and all(_SET_APART.fullmatch(line.strip()) for line in lines)
    text = " ".join(bare(line) for line in passage[:_HEAD].split("\n"))
    if not text or (may_be_set_apart and _SET_APART.fullmatch(text)):
        return True
    if _ORDER_TO_WRITE.match(text) and not is_step:
        return True
    if _PARTICULAR.search(_SLOT.sub("", text)):
        return False
    share = _generic_share(_SLOT.sub("", text))
    if is_step:
        return share == 1
    if _SLOT.search(text) or _TO_THE_AUTHOR.search(text) or passage.startswith(">"):
        return share > _MOST
    is_vague = share > (_MOST if len(text.split()) >= _WORDS_IN_A_SENTENCE else _NEARLY_ALL)
    return is_vague and not _PAST_TENSE.search(text)


def _has_no_answer(line: str) -> bool:
    words = re.findall(r"[^\W\d_]+", _REFERENCE.sub(" ", line).lower())
    return _NO_ANSWER_WORDS.issuperset(words) and not is_row(line) and not is_code(line)


def _generic_share(text: str) -> float:
    """Return the share of a text's words that any template might use. It is 1 for no words."""
    words = [word for word in tokenize(text) if not word.isdigit()]
    return sum(word in _GENERIC for word in words) / len(words) if words else 1.0
