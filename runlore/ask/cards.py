"""The response to a question as chat shows it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from runlore.ask.response import HEADINGS, Claim, Response, Statement, Topic
from runlore.notify.cards import LINE_BYTES, Card, CardLine, Linker, sections_of
from runlore.util.text import one_line

# How much a card has room for.
_TITLE_BYTES = 140
_LINES_PER_TOPIC = 5
_LINES_PER_LIST = 15
_MOST_CITES = 3
# Slack cuts the end off a longer block of code, and a log's last lines matter most.
_QUOTE_BYTES = 1000

_ABOUT_AN_ENTRY = (Topic.CAUSE, Topic.READING, Topic.ENTRY)
# These are the whole answer, so they go on in further cards where others are cut.
_LISTS = (Topic.FIRING, Topic.NOISE, Topic.RECURRING, Topic.EVENT, Topic.CHANGE, Topic.HELP)


def response_cards(response: Response, link: Linker) -> list[Card]:
    """Return an answer as cards: a model's sentences if there are any, then the facts by topic."""
    footer, facts = tuple(CardLine(note) for note in response.notes), response.facts
    if not facts:
        return [Card(one_line(response.notes[0], LINE_BYTES), footer=footer[1:])]
    if facts[0].topic in _LISTS:
        title, heading = _title(response, response.incident or ""), HEADINGS[facts[0].topic]
        pages = [facts[n : n + _LINES_PER_LIST] for n in range(0, len(facts), _LINES_PER_LIST)]
        return [Card(title, sections_of((heading, _lines(page, link))), footer) for page in pages]
    parts: list[tuple[str, Sequence[Claim | Statement]]] = [("", response.claims)]
    for topic, of_topic in groupby(facts, lambda fact: fact.topic):
        parts.append((HEADINGS[topic], list(of_topic)))
    if any(len(items) > _LINES_PER_TOPIC for _, items in parts):
        footer += (CardLine("`runlore ask` gives more."),)
    sections = [(heading, _lines(items[:_LINES_PER_TOPIC], link)) for heading, items in parts]
    title = _title(response, response.incident or "From memory")
    return [Card(title, sections_of(*sections), footer)]


def _title(response: Response, source: str) -> str:
    return one_line(f"{source}: {response.question}" if source else response.question, _TITLE_BYTES)


def _lines(items: Sequence[Claim | Statement], link: Linker) -> list[CardLine]:
    return [line for item in items for line in _cited(item, link)]


def _cited(item: Claim | Statement, link: Linker) -> Iterator[CardLine]:
    """Yield a sentence with its citations. An entry with a link needs a line of its own."""
    is_about_entry = isinstance(item, Statement) and item.topic in _ABOUT_AN_ENTRY
    url = link(item.cites[0]) if is_about_entry else None
    cites = item.cites[1:] if url else item.cites
    names = ", ".join(cite.rpartition("/")[2] for cite in cites[:_MOST_CITES])
    if len(cites) > _MOST_CITES:
        names += f" and {len(cites) - _MOST_CITES} more"
    first, *rest = _in_parts(item.quote if isinstance(item, Statement) else "")
    yield CardLine(f"{item.text} [{names}]" if names else item.text, code=first)
    for part in rest:
        yield CardLine("", code=part)
    if url:
        yield CardLine(item.cites[0], url)


def _in_parts(quote: str) -> list[str]:
    """Split a quote between its lines, into parts that each fit a block of code."""
    first, *lines = quote.split("\n")
    parts = [first]
    for line in lines:
        if len(f"{parts[-1]}\n{line}".encode()) <= _QUOTE_BYTES:
            parts[-1] += f"\n{line}"
        else:
            parts.append(line)
    return parts
