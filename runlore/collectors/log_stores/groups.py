"""Lines from a store, read as the kubelet's are, and grouped by the signal that they would give."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from runlore.collectors.log_stores.search import Line
from runlore.domain.evidence import Kind, Party, Target, Weight
from runlore.domain.logs.lines import Level
from runlore.domain.logs.reading import Run, read_log
from runlore.domain.logs.records import Record, parse_records
from runlore.domain.notebook import Notebook, Place, Sign
from runlore.domain.refs import Ref

# The lines of one trace are written together. After a filter, others only seem to be adjacent.
_TOGETHER_NANOSECONDS = 2 * 10**9


@dataclass(slots=True)
class Group:
    text: str
    # The latest occurrence.
    place: Place
    record: Record
    times: list[datetime] = field(default_factory=list)
    pods: set[str] = field(default_factory=set)

    def weight(self, onset: datetime) -> Weight:
        """By the rules for a pod's own log, under which two lines are never fatal."""
        first = replace(self.record, at=self.times[0])
        return read_log([first, self.record], Run.READY, onset)[0].weight


def grouped(
    lines: Sequence[Line], party: Party, now: datetime, least: Level = Level.WARN
) -> dict[str, Group]:
    groups: dict[str, Group] = {}
    texts: dict[tuple[str, str], str] = {}
    for at, pod, record in sorted(_records(lines, now), key=lambda found: found[0]):
        if record.level < least or not record.message:
            continue
        where = Ref("Pod", pod, party.ref.namespace) if pod else party.ref
        place = Place(where, party.ref, party.relation)
        if (pod, record.message) not in texts:
            texts[pod, record.message] = _signal_text(record.message, place, now)
        text = texts[pod, record.message]
        group = groups.setdefault(text, Group(text, place, record))
        group.place, group.record = place, record
        group.times.append(at)
        group.pods.update(filter(None, [pod]))
    return groups


def _signal_text(message: str, place: Place, now: datetime) -> str:
    """Only a notebook knows exactly how words become a signal's text, so one is asked."""
    scratch = Notebook.open(Target(place.owner, (), now), now)
    scratch.note("", place, "", Sign(Kind.LOG, "", message, Weight.NOISE))
    return scratch.signals[0].text


def _records(lines: Sequence[Line], now: datetime) -> Iterator[tuple[datetime, str, Record]]:
    bursts: dict[tuple[str, str], list[list[Line]]] = defaultdict(list)
    for line in lines:
        own = bursts[line.pod, line.container]
        if not own or line.nanoseconds - own[-1][-1].nanoseconds > _TOGETHER_NANOSECONDS:
            own.append([])
        own[-1].append(line)
    for (pod, _), own in bursts.items():
        for burst in own:
            # As the kubelet serves a log when it is asked for timestamps.
            log = "\n".join(
                f"{line.at:%Y-%m-%dT%H:%M:%S.%fZ} {text}"
                for line in burst
                for text in line.text.split("\n")
            )
            yield from ((record.at or now, pod, record) for record in parse_records(log, now))
