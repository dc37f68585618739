"""The results of `runlore eval` in a terminal."""

from collections.abc import Mapping

from rich.console import Group, RenderableType
from rich.text import Text

from runlore.cli.views.layout import section
from runlore.evaluation.scoring import ScenarioResult, ScoreCount

_COLUMN_WIDTH = len("100 of 100 (100%)  ")


def scenario_view(result: ScenarioResult) -> RenderableType:
    """Render whether a scenario passed, and each reason why not."""
    label = ("FAIL", "bold red") if result.failures else ("ok  ", "green")
    reasons = "".join(f"\n       {failure}" for failure in result.failures)
    return Text.assemble(label, f" {result.scenario}{reasons}")


def summary_view(summary: Mapping[str, ScoreCount | float]) -> RenderableType:
    """Render the scores and the costs of a whole run, with a model's scores beside triage's."""
    rows, paired = [], []
    for name, figure in summary.items():
        models_name = name.replace("triage_", "model_")
        if models_name != name and models_name in summary:
            both = _columns(_format(name, figure), _format(name, summary[models_name]))
            paired.append((_label(name.replace("triage_", "")), both))
        elif "model_" not in name or name.replace("model_", "triage_") not in summary:
            rows.append((_label(name), _format(name, figure)))
    if paired:
        paired.insert(0, ("", _columns("no model", "your model")))
    return Group(*section("Diagnosis", paired), *section("Summary", rows))


def _columns(left: str, right: str) -> str:
    return f"{left:<{_COLUMN_WIDTH}}{right}"


def _label(name: str) -> str:
    return name.replace("_", " ").replace(".", ": ")


def _format(name: str, figure: ScoreCount | float) -> str:
    if isinstance(figure, ScoreCount):
        return f"{figure.right} of {figure.of} ({figure.right / figure.of:.0%})"
    return f"${figure:.4f}" if name.endswith("cost_usd") else str(figure)
