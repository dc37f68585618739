"""A change's rating, and the scores of a replayed history, in a terminal."""

from collections.abc import Mapping
from typing import Any

from rich.text import Text

from runlore.preflight.fit.report import details_of
from runlore.preflight.replay import Score
from runlore.util.text import plural, printable

_RISK_STYLES = {"high": "bold red", "low": "green"}
_SCORE_ROW = "{:14}{:>10}{:>10}{:>14}"


def rating_view(rating: Mapping[str, Any]) -> Text:
    """Render a rating and its fit. It takes JSON, because a daemon may have sent it."""
    change = printable(str(rating.get("id")))
    risk = printable(str(rating.get("risk")))
    reason = printable(str(rating.get("reason")))
    details = (f"\n  {printable(line)}" for line in details_of(rating))
    style = _RISK_STYLES.get(risk, "yellow")
    return Text.assemble(f"{change}  ", (risk, style), f"  {reason}", *details)


def scores_table(scores: Mapping[str, Score]) -> str:
    """Return a table of how well preflight and each baseline predicted the failures."""
    own = scores["preflight"]
    failed = own.caught + own.missed
    total = failed + own.false_alarms + own.rightly_quiet
    lines = [
        f"\n{plural(total, 'change')}, {failed} failed",
        _SCORE_ROW.format("", "precision", "recall", "false alarms"),
    ]
    for name, score in scores.items():
        shares = (score.precision, score.recall, score.false_alarm_rate)
        cells = ["-" if share is None else f"{share:.1%}" for share in shares]
        lines.append(_SCORE_ROW.format(name, *cells))
    return "\n".join(lines)
