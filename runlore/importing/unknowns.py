"""Tells a text that says "we do not know" from one that gives a cause or a fix."""

import re

from runlore.importing.passages import bare

# Not knowing is said well within this many characters.
_HEAD = 600

_NOTHING = r"n/?a|none|nil|null|nothing|no|todo|to do|wip|fixme"
_NOT_KNOWN = (
    r"tb[dac]|unknown|unclear|undetermined|unidentified|unresolved|inconclusive|pending|ongoing"
    r"|open|no idea|not sure|in progress|(?:under |being |pending )?investigat(?:ion|ing|ed)"
    r"|(?:under|in|pending) (?:review|analysis)|looking(?: into (?:it|this))?|no (?:fix|resolution)"
    r"|to be (?:determined|confirmed|decided|done|investigated|written|added|completed|filled in)"
    r"|(?:not|never) (?:yet )?(?:been )?(?:known|found|identified|determined|established|fixed"
    r"|resolved|understood|confirmed|clear|available|applicable|recorded)|not yet"
)
_UNKNOWN = re.compile(
    rf"(?i)(?:(?:still|currently|we are|we.re|it is|investigation(?: is)?) )*"
    rf"(?:{_NOT_KNOWN}|{_NOTHING})(?: (?:yet|so far|for now|at (?:this|the) \w+|as of [\w ]+))?"
    r"(?:\W*$|\s*[.,;:(\u2013—]| - | but )|tb[dac]\b|todo\b|(?:we(?: are|.re) )?still investigating"
)
_SAID_UNKNOWN = re.compile(
    r"(?i)\b(?:cause|reason|fix|resolution|rca)\b(?: (?:of|for) [\w -]{1,40}?)?:?"
    rf"(?: (?:is|was|remains?|has|still|currently|as yet))* (?:{_NOT_KNOWN})(?:\W*$|[.,;:]| (?:yet"
    r"|at this|and|but|as)\b)|\b(?:not|n.t|never|unable to|yet to|trying to) (?:yet )?(?:been able"
    r" to )?(?:know|f[io]u?nd|identif|determin|establish|understand|figure)\w*(?: out)? (?:yet|why"
    r"|what caused|(?:the|a) (?:\w+ )?(?:cause|fix))|\b(?:do not|don.t) know\W*$"
    r"|\bno (?:\w+ ){0,2}(?:cause|fix|resolution|solution)(?:\W*$| (?:yet|was|has|is|found|ident))"
)
_THEN_KNOWN = re.compile(r"(?i)\b(?:at first|initially|until|turn(?:ed|s) out|eventually|later)\b")


def says_unknown(text: str) -> bool:
    """ "TBD" and "we never found the cause" do. "Unknown column in field list" does not."""
    head = " ".join(re.sub(r"[*_]|```\w*|#", "", bare(text[:_HEAD])).split()).lstrip("[(")
    first = re.split(r"(?<=[.!?]) ", head)[0]
    if _THEN_KNOWN.search(first):
        return False
    return not re.search(r"\w", head) or bool(_UNKNOWN.match(head) or _SAID_UNKNOWN.search(first))


def says_nothing(text: str) -> bool:
    """A whole value that only marks a gap."""
    return bool(re.fullmatch(rf"(?i)\W*(?:{_NOTHING}|tb[dac]|unknown)?\W*", text[:_HEAD]))
