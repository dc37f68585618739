"""The result of one of the doctor's checks."""

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from runlore.cli.views.layout import Data

_STATUS_STYLES = {"ok": "green", "off": "dim", "warn": "yellow", "fail": "bold red"}


def check_result(result: Data) -> RenderableType:
    status = result["status"]
    grid = Table.grid(padding=(0, 1))
    grid.add_column(width=4)
    grid.add_column(min_width=10, no_wrap=True)
    grid.add_column(overflow="fold")
    mark = Text(status.upper() if status == "fail" else status, _STATUS_STYLES[status])
    grid.add_row(mark, Text(result["check"], "bold"), Text(result["detail"]))
    if result["remedy"]:
        grid.add_row("", "", Text(f"→ {result['remedy']}", "dim" if status == "off" else ""))
    return grid
