"""The git program. A token travels in the environment, never in an argument, a remote or a log."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from runlore.domain.errors import InputError, UnavailableError
from runlore.domain.redaction import redact

_TIMEOUT_SECONDS = 120
# No git command of ours holds a lock for this long, so such a lock was left by a killed one.
_STALE_LOCK_SECONDS = 10

# Set when RunLore is run from a Git hook; they would point every command at that repository.
_INHERITED_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# Run by a shell, in which printf is built in, so the token is no program's argument.
_CREDENTIAL_HELPER = """!f() { test "$1" != get || printf '%s\\n' "$RUNLORE_GIT_LOGIN"; }; f"""


@dataclass(frozen=True, slots=True)
class Remote:
    url: str
    # `user:password`, for HTTP.
    credentials: str = field(default="", repr=False)
    # Gives a token that is good now, where tokens expire. It serves if there are no credentials.
    issue_token: Callable[[], Awaitable[str]] | None = field(default=None, repr=False)

    @classmethod
    def at(cls, url: str, token: str | None = None) -> "Remote":
        """Credentials written into the URL are taken out of it, since it becomes an argument."""
        written = ""
        if found := re.match(r"(https?://)([^/]*)@(.*)", url):
            url, written = found[1] + found[3], unquote(found[2])
        elif ":" not in url:  # a path, and git runs in another folder
            url = str(Path(url).absolute())
        credentials = f"x-access-token:{token}" if token else written
        return cls(url, credentials if ":" in credentials or not credentials else f"{credentials}:")

    async def fresh_environment(self) -> dict[str, str]:
        if self.credentials or not self.issue_token:
            return self.environment()
        return Remote.at(self.url, await self.issue_token()).environment()

    def environment(self) -> dict[str, str]:
        """Config that gives the token to this URL's server when it asks, and to no other.

        A header would be simpler, but git goes on sending that wherever it is redirected.
        """
        if not (self.credentials and (origin := re.match(r"(?i)https?://[^/]+", self.url))):
            return {}
        user, _, password = self.credentials.partition(":")
        env = {"RUNLORE_GIT_LOGIN": f"username={user}\npassword={password}"}
        # The empty helper turns off the user's own, which would store the token.
        config = {"credential.helper": "", f"credential.{origin[0]}.helper": _CREDENTIAL_HELPER}
        inherited = os.environ.get("GIT_CONFIG_COUNT", "")
        first = int(inherited) if inherited.isdecimal() else 0
        for number, (key, value) in enumerate(config.items(), first):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env | {"GIT_CONFIG_COUNT": str(first + len(config))}


@dataclass(frozen=True, slots=True)
class Git:
    folder: Path

    async def run(
        self,
        *args: str,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> str:
        """Standard output, stripped and cut at `limit` bytes. Raises UnavailableError."""
        inherited = {k: v for k, v in os.environ.items() if k not in _INHERITED_LOCATIONS}
        try:
            process = await asyncio.create_subprocess_exec(
                *("git", "-C", str(self.folder), *args),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env={**inherited, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **(env or {})},
                start_new_session=True,
            )
        except FileNotFoundError as error:
            raise InputError("git is not installed; install it") from error
        except OSError as error:  # such as no memory, or too many open files
            raise UnavailableError(f"git cannot be started: {error.strerror}") from error
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                output = b""
                if limit and process.stdout:
                    try:
                        return (await process.stdout.readexactly(limit)).decode(errors="replace")
                    except asyncio.IncompleteReadError as short:
                        output = short.partial
                rest, errors = await process.communicate(stdin.encode())
        except TimeoutError as error:
            raise UnavailableError(f"git {args[0]} took over {_TIMEOUT_SECONDS} s") from error
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # its transport helpers too
                await process.communicate()
        if process.returncode:
            said = redact(" ".join(errors.decode(errors="replace").split()), 400)
            raise UnavailableError(f"git {args[0]} failed: {said}")
        return (output + rest).decode(errors="replace").strip()

    async def ask(
        self, *args: str, env: Mapping[str, str] | None = None, limit: int | None = None
    ) -> str | None:
        """For questions that git answers with its exit status: None means no."""
        try:
            return await self.run(*args, env=env, limit=limit)
        except UnavailableError:
            return None

    async def init(self, *, bare: bool = False) -> None:
        """For a private copy. It can be run again, so an interrupted one needs no cleaning up."""

        def prepare() -> None:
            self.folder.mkdir(parents=True, exist_ok=True)
            repository = self.folder if bare else self.folder / ".git"
            for lock in (*repository.glob("*.lock"), *repository.glob("refs/**/*.lock")):
                with contextlib.suppress(FileNotFoundError):
                    if time.time() - lock.stat().st_mtime > _STALE_LOCK_SECONDS:
                        lock.unlink()

        await asyncio.to_thread(prepare)
        await self.run("init", "--quiet", *["--bare"] * bare)

    async def is_repository(self) -> bool:
        """Whether the folder is in one, and is not merely lying ignored inside one."""
        if (
            not shutil.which("git")
            or await self.ask("rev-parse", "--is-inside-work-tree") != "true"
        ):
            return False
        is_top = not await self.ask("rev-parse", "--show-prefix")
        return is_top or await self.ask("check-ignore", "--quiet", ".") is None

    async def identity(self) -> dict[str, str]:
        """Environment that commits as RunLore where the user has no Git identity."""
        if await self.ask("config", "user.email"):
            return {}
        ours = {"NAME": "RunLore", "EMAIL": "runlore@localhost"}
        names = {f"GIT_{r}_{k}": v for r in ("AUTHOR", "COMMITTER") for k, v in ours.items()}
        return {name: os.environ.get(name, value) for name, value in names.items()}
