"""Commands that run the whole: the daemon and the demo."""

import gc
from functools import partial

import click

from runlore.cli.options import Options, command
from runlore.domain.errors import InputError


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="Default 127.0.0.1:8080.")
@command
async def serve(options: Options, listen: str | None) -> None:
    """Run the daemon."""
    gc.disable()  # nothing that is imported is garbage
    from runlore.app import daemon

    gc.freeze()
    gc.enable()
    await daemon.serve(options.settings({"server.listen": listen}, daemon=True))


@click.command()
@click.option("--serve", "serves", is_flag=True, help="Then serve the console, until Ctrl-C.")
@click.option("--listen", metavar="HOST:PORT", help="For --serve. Default 127.0.0.1:8080.")
@command
async def demo(options: Options, serves: bool, listen: str | None) -> None:
    """Run the whole loop on shipped snapshots. No cluster, key or network."""
    from runlore.cli.views.demo import demo_beat
    from runlore.demo import NEXT_STEPS, Beat, run_demo, set_stage

    def show(beat: Beat) -> None:
        options.show(beat.result, partial(demo_beat, beat))

    if listen and not serves:
        raise InputError("--listen is where --serve listens; pass both, or neither")
    server = options.settings({"server.listen": listen}).server
    with set_stage() as stage:
        if not serves:
            await run_demo(stage, show)
            options.say(NEXT_STEPS)
            return
        from runlore.demo.serving import INVITATION, Venue

        def invite(url: str) -> None:
            where = {"url": url, "kb": str(stage.kb)}
            options.show(where, lambda: INVITATION.format(**where))

        venue = Venue.of(server)
        await run_demo(stage, show)
        await venue.serve(stage, invite)
