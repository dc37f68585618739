"""Finds a workload's complaints in a log store, and whether each is new.

Lines are read as the kubelet's are, and grouped by the signal that they would give. A complaint is
called new only if the hours before the onset are proved not to have it.
"""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from runlore.collectors.logs.search import Search, SearchResult, StoredLine
from runlore.collectors.logs.store import Store
from runlore.collectors.querying import pod_pattern
from runlore.evidence.builder import EvidenceBuilder, Place, RawSignal
from runlore.evidence.logs.classify import Run, read_log
from runlore.evidence.logs.levels import Level
from runlore.evidence.logs.records import LogRecord, parse_records
from runlore.evidence.model import Kind, Origin, RelatedObject, Scope, Target, Weight
from runlore.kube.refs import Ref
from runlore.util.errors import UnavailableError

# The lines of one trace are written together. After a filter, others only seem to be adjacent.
_TOGETHER_NANOSECONDS = 2 * 10**9

# Long enough to see a complaint that an hourly job makes several times over.
BASELINE = timedelta(hours=6)
# A node's clock may be ahead of the API server's.
CLOCK_SKEW = timedelta(minutes=1)

# A word that took this many values before the onset is a variable, in a line of at least so many
# words. Fewer values may be the names of a workload's few dependencies.
_VARIABLE = 5
_FEWEST_WORDS = 4


@dataclass(slots=True)
class LineGroup:
    """The lines that read the same once masked."""

    text: str
    # The latest occurrence.
    place: Place
    record: LogRecord
    times: list[datetime] = field(default_factory=list)
    pods: set[str] = field(default_factory=set)

    def weight(self, onset: datetime) -> Weight:
        """Weigh the group by the rules for a pod's own log, under which it is never fatal."""
        first = replace(self.record, at=self.times[0])
        return read_log([first, self.record], Run.READY, onset)[0].weight


def grouped(
    lines: Sequence[StoredLine], related: RelatedObject, now: datetime, least: Level = Level.WARN
) -> dict[str, LineGroup]:
    """Group the lines of at least this level by their masked text."""
    groups: dict[str, LineGroup] = {}
    texts: dict[tuple[str, str], str] = {}
    for at, pod, record in sorted(_records(lines, now), key=lambda found: found[0]):
        if record.level < least or not record.message:
            continue
        where = Ref("Pod", pod, related.ref.namespace) if pod else related.ref
        place = Place(where, related.ref, related.relation)
        if (pod, record.message) not in texts:
            texts[pod, record.message] = _signal_text(record.message, place, now)
        text = texts[pod, record.message]
        group = groups.setdefault(text, LineGroup(text, place, record))
        group.place, group.record = place, record
        group.times.append(at)
        if pod:
            group.pods.add(pod)
    return groups


class Age(Enum):
    """Whether a complaint was already made before the incident."""

    NEW = auto()
    OLD = auto()
    UNKNOWN = auto()


@dataclass(slots=True)
class LogHistory:
    """One workload's stored complaints.

    It is filled in as answers come, so that a deadline loses only what was still awaited.
    """

    store: Store
    related: RelatedObject
    scope: Scope
    groups: dict[str, LineGroup] = field(default_factory=dict)
    ages: dict[str, Age] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    # Lines of any level, since the onset and before it.
    lines: int = 0
    earlier_lines: int = 0
    is_cut: bool = False
    # Whether part of the store failed to answer.
    is_partial: bool = False

    async def read(self) -> None:
        """Read the incident's lines, and then the baseline before it.

        Raises UnavailableError only if nothing at all could be read.
        """
        recent = self._search(is_baseline=False)
        page = await self.store.find(recent)
        self._note_missing(page)
        lines = list(page.lines)
        self.lines, self.is_cut = sum(1 for line in lines if line.text), page.is_cut
        await self._group(lines)
        if page.is_cut:
            end = lines[0].at if lines else recent.end
            rest = replace(recent, end=end, only_trouble=True)
            more = await self._find(rest, "older lines of the incident")
            if more:
                lines, self.is_cut = [*more.lines, *lines], more.is_cut
                await self._group(lines)
        baseline = await self._find(self._search(is_baseline=True), "the time before the incident")
        if baseline:
            self.earlier_lines = len(baseline.lines)
            await self._group([*baseline.lines, *lines])
            old = await asyncio.to_thread(_already_there, self.groups, self.scope.onset)
            unseen = Age.NEW if baseline.is_whole else Age.UNKNOWN
            self.ages = {text: Age.OLD if text in old else unseen for text in self.groups}

    async def look_back(self, group: LineGroup) -> None:
        """Search the whole baseline for one line, where it was too long to be read whole."""
        # Words that survive masking are in every occurrence, and are no secret.
        runs = re.findall(r"[A-Za-z]+(?: [A-Za-z]+)*", re.sub(r"<\w+>|\[\w+\]", ",", group.text))
        words = max((run for run in runs if run in group.record.text), key=len, default="")
        sought = next((text for text in group.record.text.split("\n") if words in text), "")
        search = replace(self._search(is_baseline=True), text=words)
        page = await self._find(search, "the time before the incident") if words else None
        if page is None:
            return
        # The rest of a trace does not come with it, so the lines are compared one by one.
        alone = [StoredLine(0, group.place.object.name, "", sought)]
        apart = [replace(line, container=str(n)) for n, line in enumerate(page.lines)]
        ours, theirs = [
            await asyncio.to_thread(grouped, lines, self.related, self.scope.now, Level.INFO)
            for lines in (alone, apart)
        ]
        if theirs.keys() & {group.text, *ours}:
            self.ages[group.text] = Age.OLD
        elif page.is_whole:
            self.ages[group.text] = Age.NEW

    def _search(self, *, is_baseline: bool) -> Search:
        scope, ref = self.scope, self.related.ref
        start, end = scope.onset, scope.now + CLOCK_SKEW
        if is_baseline:
            start, end = start - BASELINE, start
        pods, is_remote = pod_pattern(self.related), scope.origin is Origin.FOREIGN
        return Search(ref.namespace, pods, start, end, cluster=scope.cluster, is_remote=is_remote)

    async def _find(self, search: Search, what: str) -> SearchResult | None:
        try:
            page = await self.store.find(search)
        except UnavailableError as error:
            reason = str(error).rstrip(".")
            self.gaps.append(f"Could not read the logs of {self.related.ref} for {what}: {reason}.")
            return None
        self._note_missing(page)
        return page

    def _note_missing(self, page: SearchResult) -> None:
        if page.missing:
            self.is_partial = True
            reason = page.missing.rstrip(".")
            self.gaps.append(f"The store gave only some logs of {self.related.ref}: {reason}.")

    async def _group(self, lines: list[StoredLine]) -> None:
        self.groups = await asyncio.to_thread(grouped, lines, self.related, self.scope.now)


def _signal_text(message: str, place: Place, now: datetime) -> str:
    """Return the text that a message would have as a signal, by asking a scratch builder."""
    scratch = EvidenceBuilder.open(Target(place.owner, (), now), now)
    scratch.note("", place, "", RawSignal(Kind.LOG, "", message, Weight.NOISE))
    return scratch.signals[0].text


def _records(
    lines: Sequence[StoredLine], now: datetime
) -> Iterator[tuple[datetime, str, LogRecord]]:
    """Yield each record in these lines with its time and its pod."""
    bursts: dict[tuple[str, str], list[list[StoredLine]]] = defaultdict(list)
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


def _already_there(groups: Mapping[str, LineGroup], onset: datetime) -> set[str]:
    """Return the complaints that were made before the onset, or differ from such in one word.

    Masking leaves a customer's name in, so one old complaint can read as many new ones.
    """
    old = {text for text, group in groups.items() if group.times[0] < onset}
    blanks = Counter(blank for text in old for blank in _with_one_word_blank(text))
    return old | {
        text
        for text in groups
        if any(blanks[blank] >= _VARIABLE for blank in _with_one_word_blank(text))
    }


def _with_one_word_blank(text: str) -> list[tuple[str, str]]:
    words = re.finditer(r"\S+", text) if len(text.split()) >= _FEWEST_WORDS else ()
    return [(text[: word.start()], text[word.end() :]) for word in words]
