"""The results of an evaluation."""

from rich.console import Group, RenderableType
from rich.text import Text

from runlore.cli.views.layout import Data, section


def scenario_result(result: Data) -> RenderableType:
    mark = ("FAIL", "bold red") if result["failures"] else ("ok  ", "green")
    reasons = "".join(f"\n       {failure}" for failure in result["failures"])
    return Text.assemble(mark, f" {result['scenario']}{reasons}")


def evaluation_summary(summary: Data) -> RenderableType:
    def figure(value: int | Data) -> str:
        if isinstance(value, int):
            return str(value)
        return f"{value['right']} of {value['of']} ({value['right'] / value['of']:.0%})"

    rows = [(name.replace("_", " "), figure(value)) for name, value in summary.items()]
    return Group(*section("Summary", rows))
