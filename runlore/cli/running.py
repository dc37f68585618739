"""The commands that run the whole of RunLore: the daemon, and the demo."""

from functools import partial

import click

from runlore.cli.options import Options, command
from runlore.util.errors import InputError


@click.command()
@click.option(
    "--listen", metavar="HOST:PORT", help="Listen on this address. The default is 127.0.0.1:8080."
)
@command
async def serve(options: Options, listen: str | None) -> None:
    """Run the daemon, which receives alerts, answers them and serves the console."""
    from runlore.app import daemon

    await daemon.serve(options.settings({"server.listen": listen}, daemon=True))


@click.command()
@click.option(
    "--serve",
    "with_console",
    is_flag=True,
    help="After the demo, serve its incidents in the console until Ctrl-C.",
)
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="With --serve, listen on this address. The default is 127.0.0.1:8080.",
)
@command
async def demo(options: Options, with_console: bool, listen: str | None) -> None:
    """Show an incident being learned and then recalled. No cluster, key or network is needed."""
    from runlore.cli.views.demo import step_view
    from runlore.demo import NEXT_STEPS, DemoStep, open_workspace, run_demo

    def show(step: DemoStep) -> None:
        options.show(step.result, partial(step_view, step))

    if listen and not with_console:
        raise InputError("--listen is where --serve listens; pass both, or neither")
    server = options.settings({"server.listen": listen}).server
    with open_workspace() as workspace:
        if not with_console:
            await run_demo(workspace, show)
            options.say(NEXT_STEPS)
            return
        from runlore.demo.serving import INVITATION, DemoConsole

        def announce(url: str) -> None:
            where = {"url": url, "kb": str(workspace.kb)}
            options.show(where, lambda: INVITATION.format(**where))

        # First, so that a bad address is refused before the demo has run.
        console = DemoConsole.from_settings(server)
        await run_demo(workspace, show)
        await console.serve(workspace, announce)
