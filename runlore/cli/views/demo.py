"""One step of the demo."""

from rich.console import Group, RenderableType
from rich.text import Text

from runlore.cli.views.verdicts import verdict
from runlore.demo import Beat


def demo_beat(beat: Beat) -> RenderableType:
    body = verdict(beat.result) if "verdict" in beat.result else Text(beat.detail + "\n")
    return Group(Text(f"── {beat.heading}", "bold cyan"), Text(f"$ {beat.command}\n", "dim"), body)
