"""Works a lesson into the file on its branch, and words the pull request. No I/O.

It parses the file several times, which takes seconds for the largest, so call it in a thread.
"""

from dataclasses import dataclass, replace

from runlore.curation import amendments, briefs, proposing
from runlore.curation.briefs import Linker
from runlore.curation.proposing import Plan
from runlore.domain.documents import dig
from runlore.domain.ports import Proposal, Pull
from runlore.memory import okf
from runlore.memory.index import Index
from runlore.pipeline.reports import label
from runlore.store.proposals import Origin, Proposed, State

_SOURCES = {
    Origin.ACCOUNT: "a person's account of {}",
    Origin.FINDING: "a model's verified finding on {}",
    Origin.SIGNATURE: "the evidence of {}",
    Origin.RETIREMENT: "its failure in {}",
    Origin.PATTERN: "the history of changes",
}


@dataclass(frozen=True, slots=True)
class Branch:
    """The lessons that are bound for one branch, and what the forge says of it."""

    # Only its branch and its path are settled.
    place: Proposal
    rows: list[Proposed]
    pull: Pull | None

    @property
    def sent(self) -> list[Proposed]:
        return [row for row in self.rows if row.review or row.state is State.OPENING]

    def is_edited(self, text: str | None) -> bool:
        ours = {row.proposal.content.strip() for row in self.rows}
        is_changed = bool(self.pull and text and text.strip() not in ours)
        return is_changed or any(row.is_edited for row in self.rows)


@dataclass(frozen=True, slots=True)
class File:
    path: str
    # Its text on the branch and on the base. None where it is not there.
    seen: str | None
    merged: str | None


def revise(
    row: Proposed, plan: Plan | None, branch: Branch, file: File, index: Index, link: Linker
) -> Proposal:
    """Raises InputError if the file cannot be read as an entry."""
    place, start = replace(branch.place, path=file.path), file.seen or file.merged
    if row.origin is Origin.PATTERN:
        return replace(place, content=start or place.content)
    if plan is None:
        return replace(place, content=amendments.retire(start or place.content))
    others = [other for other in branch.sent if other.id != row.id]
    accounts = [other for other in others if other.origin is Origin.ACCOUNT]
    is_ours = not branch.is_edited(file.seen)
    # In a draft that no reviewer has touched, a person overrules a model, and themselves.
    is_their_draft = not file.merged and all(a.incident_id == row.incident_id for a in accounts)
    speaks = plan.lesson.by_person and not plan.lesson.is_borrowed
    if is_ours and not (file.merged or accounts) and (speaks or plan.replaces):
        start = None
    corrects = is_ours and (plan.corrects or is_their_draft)
    # A pull request of its own shows that an attempt which seemed to fail wrote the lesson.
    written = file.seen if branch.pull and row.state is State.OPENING and not others else None
    text = written or proposing.revise(plan, start, row.at, corrects=corrects)
    entry = okf.parse_entry(file.path, text)
    before = okf.parse_entry(file.path, file.merged) if file.merged else None
    body = briefs.for_lesson(entry, before, plan.observation, _sources([*others, row]), index, link)
    return replace(place, title=briefs.title_of(entry), content=text, body=body)


def _sources(rows: list[Proposed]) -> list[str]:
    """Oldest first. A finding lends no weight to the cause that a person gave in its place."""
    overruled = {row.incident_id for row in rows if _gives_a_cause(row)}
    standing = (r for r in rows if r.origin is not Origin.FINDING or r.incident_id not in overruled)
    return [*dict.fromkeys(map(source_of, sorted(standing, key=lambda row: row.id)))]


def _gives_a_cause(row: Proposed) -> bool:
    return row.origin is Origin.ACCOUNT and not dig(row.plan, "lesson", "is_borrowed")


def source_of(row: Proposed) -> str:
    is_of_steps = row.origin is Origin.ACCOUNT and not _gives_a_cause(row)
    said = "a person's word on the steps of {}" if is_of_steps else _SOURCES[row.origin]
    if dig(row.plan, "lesson", "is_observed"):
        said = "an approved operation that did not help in {}"
    return said.format(label(row.incident_id))
