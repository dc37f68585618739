"""Compares verdicts with what a scenario expects, and adds up the scores.

Only a verdict's claim counts, which is the summary of its first cause. Quoting the right evidence
is not a diagnosis.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from runlore.catalog.search import Index
from runlore.evaluation.scenarios import Expectation, Scenario
from runlore.incidents.reports import Report
from runlore.verdict import Call, Source

# The baseline trusts a search's first hit if it scores this many times as much as the second.
_BM25_LEAD = 1.2
_OBJECT = re.compile(r"\b[A-Z][a-z]\w*/[a-z][\w.-]*(?<![.-])")


@dataclass(slots=True)
class ScenarioResult:
    """How one scenario went. The field names are public."""

    scenario: str
    tags: tuple[str, ...] = ()
    # What the scenario tests, each true or false. What it does not test is left out.
    scores: dict[str, bool] = field(default_factory=dict)
    spent: dict[str, float] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def record(self, name: str, is_right: bool | None) -> None:
        """Record a score that is only for comparison. None means that it was not tested."""
        if is_right is not None:
            self.scores[name] = is_right

    def require(self, name: str, is_right: bool | None, failure: str) -> None:
        """Record a score, and fail the scenario if it is a miss."""
        self.record(name, is_right)
        if is_right is False:
            self.failures.append(failure)

    def record_cost(self, reports: Sequence[Report], prefix: str = "") -> None:
        """Record the model calls, the tokens and the US dollars that these verdicts took."""
        usages = [report.verdict.usage for report in reports]
        self.spent[f"{prefix}model_calls"] = sum(usage.model_calls for usage in usages)
        self.spent[f"{prefix}tokens"] = sum(
            usage.input_tokens + usage.output_tokens for usage in usages
        )
        self.spent[f"{prefix}cost_usd"] = round(sum(usage.cost_usd for usage in usages), 6)


@dataclass(slots=True)
class ScoreCount:
    """How many scenarios got a score right, out of those that tested it."""

    right: int = 0
    of: int = 0


def claim_of(reports: Sequence[Report]) -> str:
    """Return the first cause of the first incident, or an empty string."""
    causes = reports[0].verdict.causes
    return causes[0].summary if causes else ""


def names_the_cause(expect: Expectation, claim: str) -> bool | None:
    """Return whether the claim is as expected, or None if nothing is expected of it."""
    if expect.cause is None:
        return None
    if not expect.cause:
        return not claim
    if any(re.search(pattern, claim, re.IGNORECASE) for pattern in expect.not_cause):
        return False
    return all(re.search(pattern, claim, re.IGNORECASE) for pattern in expect.cause)


def names_the_root(expect: Expectation, claim: str) -> bool | None:
    """Return whether the first object in the claim is the root, or None if none is expected.

    A claim with no `Kind/name` in it, as a model may write, need only have the root's name.
    """
    if not expect.root:
        return None
    first = _OBJECT.search(claim)
    if first:
        return any(fnmatchcase(first[0].lower(), root.lower()) for root in expect.root)
    words = re.findall(r"[\w-]+", claim.lower())
    kinds_and_names = (root.lower().rpartition("/")[::2] for root in expect.root)
    names = [kind if name == "*" else name for kind, name in kinds_and_names]
    return any(fnmatchcase(word, name) for word in words for name in names)


def score_diagnosis(
    result: ScenarioResult, expect: Expectation, reports: Sequence[Report], author: str
) -> None:
    """Require the expected root and cause of a verdict by `author`: `triage` or `model`."""
    claim = claim_of(reports)
    root, cause = names_the_root(expect, claim), names_the_cause(expect, claim)
    result.record(f"{author}_names_the_root", root)
    result.record(f"{author}_names_the_cause", cause)
    is_right = False not in (root, cause)
    if root is not None and cause is not None:
        result.record(f"{author}_names_root_and_cause", is_right)
    if expect.cause == ():
        result.record(f"{author}_raises_no_false_alarm", is_right)
    if root is not None or cause is not None:
        is_confident = reports[0].verdict.verdict is Call.ACTION_REQUIRED
        result.record(f"{author}_is_not_confidently_wrong", is_right or not is_confident)
    if not is_right:
        speaker = "the model" if author == "model" else author
        result.failures.append(f"{speaker} said: {claim or 'no cause'}")


def score_model(result: ScenarioResult, expect: Expectation, reports: Sequence[Report]) -> None:
    """Score the model's verdict. Where it gave none, the triage in its place earns it nothing."""
    verdict = reports[0].verdict
    has_answered = verdict.source is Source.INVESTIGATION
    result.require("model_answers", has_answered, verdict.why)
    if has_answered:
        score_diagnosis(result, expect, reports, "model")
        return
    tested = ScenarioResult(result.scenario)
    score_diagnosis(tested, expect, reports, "model")
    for name in tested.scores:
        result.record(name, name == "model_is_not_confidently_wrong")


def score_recall(
    result: ScenarioResult, expect: Expectation, reports: Sequence[Report], wanted: str | None
) -> None:
    """Require that the `wanted` entry was recalled with no model, or that no entry was served."""
    served = next((report.verdict.entry for report in reports if report.verdict.entry), None)
    result.record_cost(reports)
    if wanted is None:
        result.require("look_alikes_refused", served is None, f"served {served}")
        return
    verdict = reports[0].verdict
    needed_no_model = verdict.source == Source.RECALL and not result.spent["model_calls"]
    reasons = (refused.why_not for refused in verdict.look_alikes if refused.entry == wanted)
    failure = f"not recalled: {next(reasons, verdict.why)}"
    result.require("recurrences_recalled", served == wanted and needed_no_model, failure)
    if expect.verdict is not None and verdict.verdict != expect.verdict:
        result.failures.append(f"the verdict is {verdict.verdict}, not {expect.verdict}")


def score_baseline(
    result: ScenarioResult, scenario: Scenario, index: Index, wanted: str | None
) -> None:
    """Record whether a plain search for the alert's text would have done as well as recall."""
    name = "bm25_recurrences_recalled" if wanted else "bm25_look_alikes_refused"
    result.record(name, _clear_first_hit(scenario, index) == wanted)


def summarise(results: Iterable[ScenarioResult]) -> dict[str, ScoreCount | float]:
    """Return a tally for each score, the same for each tag as `TAG.SCORE`, and each cost's sum."""
    tallies: dict[str, ScoreCount] = {}
    spent: dict[str, float] = {}
    for result in results:
        scores = {"passed": not result.failures, **result.scores}
        tagged = {f"{tag}.{name}": scores[name] for tag in result.tags for name in scores}
        for name, is_right in (scores | tagged).items():
            tally = tallies.setdefault(name, ScoreCount())
            tally.of += 1
            if is_right:
                tally.right += 1
        for name, amount in result.spent.items():
            spent[name] = round(spent.get(name, 0) + amount, 6)
    names = sorted(tallies, key=lambda name: ("." in name, name))
    return {**{name: tallies[name] for name in names}, **spent}


def _clear_first_hit(scenario: Scenario, index: Index) -> str | None:
    """Return the path of the best match for the first alert's text, if it leads clearly."""
    alert = scenario.alerts[0]
    hits = index.search(" ".join((*alert.labels.values(), *alert.annotations.values())), 2)
    if not hits:
        return None
    best, best_score = hits[0]
    if len(hits) > 1:
        _, second_score = hits[1]
        if best_score < _BM25_LEAD * second_score:
            return None
    return best.path
