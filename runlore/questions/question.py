"""What a question asks about: names that must appear, words that should, and a period."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from runlore.domain.errors import InputError, TooLargeError
from runlore.domain.redaction import redact
from runlore.memory.search import tokenize
from runlore.questions.periods import ALWAYS, Period, split_period

MAX_CHARS = 2000

_WORD = re.compile(r"\w(?:[\w./-]*\w)?")
_INCIDENT = re.compile(r"(?i)\bINC-(\d{1,15})\b")
# `payment-service`, `503`, `CloudWatch`, `OOM`: an answer that lacks it is about something else.
_NAME = re.compile(r"\d|\w[./_-]\w|.[A-Z]")
# These look like names, and only qualify one, as in `HTTP 503`.
_QUALIFIERS = frozenset({"http", "https", "api", "k8s", "aws", "tcp"})

# The words of asking, and of failing in general. They say what to tell, and not about what.
_ASKING = frozenset(
    tokenize(
        """about again all alert alerts always any anything bad before best break breaking broke
        broken can cause caused causes come comes common could did do does doing down during else
        ever explain fail failed failing failure failures fix fixed fixes frequent frequently get
        gets getting give go goes going gone got had happen happened happening happens help helped
        history how i incident incidents issue issues just keep keeps kept know last lately long
        main many me most much my need not often our outage outages over past pattern patterns
        please prevent prevention problem problems recent recently recur recurring resolve resolved
        root s see seen should show so some still stop summarise summarize t take takes tell there
        these they thing things time times top tried trouble try up us usual usually we went what
        when where which who why will work worked works worst would wrong you""".lower()
    )
)


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    names: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    incidents: frozenset[int] = frozenset()
    period: Period = ALWAYS

    @property
    def is_about_everything(self) -> bool:
        return not (self.names or self.words or self.incidents)


def read_question(text: str, known: Mapping[str, str], now: datetime) -> Question:
    """`known` are the names of workloads and products, which may look like any other word."""
    if len(text) > MAX_CHARS:
        raise TooLargeError(f"the question is longer than the limit of {MAX_CHARS} characters")
    text = " ".join(redact(text).split())
    if not _WORD.search(text):
        raise InputError("the question is empty; ask, for example, why a service keeps failing")
    period, rest = split_period(_INCIDENT.sub("", text), now)
    words = [w for w in _WORD.findall(rest.lower() if rest.isupper() else rest) if _is_topic(w)]
    words = [known.get(word.lower(), word) for word in words]
    names = [word for word in words if word.lower() in known or _NAME.search(word)]
    names = [name for name in names if name.lower() not in _QUALIFIERS]
    return Question(
        text,
        tuple(dict.fromkeys(names)),
        tuple(dict.fromkeys(word for word in words if word not in names)),
        frozenset(map(int, _INCIDENT.findall(text))),
        period,
    )


def _is_topic(word: str) -> bool:
    return any(token not in _ASKING for token in tokenize(word))
