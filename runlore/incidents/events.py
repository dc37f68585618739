"""All that can happen to an incident. Each event carries what `lifecycle.apply` needs to know."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from runlore.incidents.model import Ending, Incident
from runlore.kube.refs import Ref
from runlore.verdict import Verdict

# From alerts.


@dataclass(frozen=True, slots=True)
class Opened:
    """Its first alert has come."""

    received_at: datetime
    debounce: timedelta


@dataclass(frozen=True, slots=True)
class Fired:
    """A new episode has joined the incident."""

    start: datetime
    priority: int
    # How long to wait before a diagnosis: of news, and of one more alert like the others.
    debounce: timedelta
    coalesce: timedelta
    # False if its resolve is the first that was heard of it.
    is_firing: bool = True
    is_question: bool = False
    # The alert's name.
    rule: str = ""


@dataclass(frozen=True, slots=True)
class StillFiring:
    """The sender says that an episode fires which had been taken to be over."""

    at: datetime
    debounce: timedelta


@dataclass(frozen=True, slots=True)
class Restated:
    """A firing alert now fails on another revision."""

    debounce: timedelta


@dataclass(frozen=True, slots=True)
class EpisodeEnded:
    """One of its alerts has ended."""

    # The latest end among the incident's episodes.
    at: datetime
    ending: Ending
    # The start of the oldest episode that still fires, if one does.
    firing_since: datetime | None = None
    # Another incident on the same subject that began within the relapse window.
    followed_by: int | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class EndCorrected:
    """Events that came out of order had given it the wrong time of resolving."""

    at: datetime


@dataclass(frozen=True, slots=True)
class FoundToBeRelapse:
    """The resolve of the incident before it has come late."""


@dataclass(frozen=True, slots=True)
class Renamed:
    """An alert names what a page, a watch or a question had only pointed at."""

    group_key: str
    cluster: str
    subject: Ref
    target: Mapping[str, str]


# From evidence.


@dataclass(frozen=True, slots=True)
class RootFound:
    """The evidence traces it to this failed object, or to itself."""

    root_key: str


@dataclass(frozen=True, slots=True)
class Merged:
    """It has the same root as this parent, which takes its episodes."""

    parent: int


@dataclass(frozen=True, slots=True)
class Absorbed:
    """The parent's side of a merge."""

    child: Incident


@dataclass(frozen=True, slots=True)
class Detached:
    """A merged incident's subject still fails, and no longer for its parent's reason."""


@dataclass(frozen=True, slots=True)
class Triaged:
    """A model is at work, and this verdict stands in until it is done."""

    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Answered:
    """It has a new answer."""

    answer: int


@dataclass(frozen=True, slots=True)
class AnswerKept:
    """An investigation has ended with the answer that people have already."""

    # Why no model answered. People may have been told that one would.
    note: str


@dataclass(frozen=True, slots=True)
class DiagnosisFailed:
    """RunLore could not diagnose it again, so its old answer stays."""

    reason: str


@dataclass(frozen=True, slots=True)
class AnswerStands:
    """It has been diagnosed again, and the evidence gives no reason for a new answer."""

    seen_at: datetime
    # The names of its alerts, if the evidence shows the same cause as before.
    explained_rules: tuple[str, ...] = ()


class Health(Enum):
    """How its subject looks at a deadline."""

    HEALTHY = auto()
    UNHEALTHY = auto()
    # The alert names nothing in the cluster.
    NOTHING_TO_EXAMINE = auto()
    # It is in another cluster, or could not be read.
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Deadline:
    """It has fired for another `resolve_deadline`, and has been examined."""

    at: datetime
    subject: Health
    # When any of its firing alerts was last sent, and how much silence ends it.
    heard_at: datetime
    timeout: timedelta
    # Whether its sender would have repeated an alert that still fires.
    silence_is_news: bool
    # What Alertmanager says, if it could be asked.
    still_fires: bool | None = None
    # An entry promised a fix, and the same fault is still there.
    is_overdue: bool = False
    # The subject fails, and not as it did when it was diagnosed.
    has_another_fault: bool = False


# From people.


@dataclass(frozen=True, slots=True)
class Voted:
    """Someone has changed their vote on one of its answers."""

    # Each is 1, -1, or 0 for none.
    vote: int
    before: int


@dataclass(frozen=True, slots=True)
class Acknowledged:
    """Someone has said that they are on it."""

    user: str


@dataclass(frozen=True, slots=True)
class AskedAgain:
    """Someone wants it looked at again."""


@dataclass(frozen=True, slots=True)
class ClosedByPerson:
    """Someone has ended it by hand."""

    at: datetime
    user: str


# From chat.


@dataclass(frozen=True, slots=True)
class Posted:
    """Chat has been told of it."""

    # None if a storm message names it, and it has no message of its own.
    at: datetime | None


@dataclass(frozen=True, slots=True)
class HeldForDigest:
    """It should wake nobody, and waits for the daily digest."""

    at: datetime


@dataclass(frozen=True, slots=True)
class Digested:
    """The digest has listed it."""


Event = (
    Opened
    | Fired
    | StillFiring
    | Restated
    | EpisodeEnded
    | EndCorrected
    | FoundToBeRelapse
    | Renamed
    | RootFound
    | Merged
    | Absorbed
    | Detached
    | Triaged
    | Answered
    | AnswerKept
    | AnswerStands
    | DiagnosisFailed
    | Deadline
    | Voted
    | Acknowledged
    | AskedAgain
    | ClosedByPerson
    | Posted
    | HeldForDigest
    | Digested
)
