"""The reply to a command, in the thread where it was given."""

from dataclasses import dataclass

from sqlalchemy import Connection

from runlore.notify import routing
from runlore.notify.cards import Approval, Card, Linker, rows_of, sections_of
from runlore.notify.messages import Reply
from runlore.runtime.context import Context


class CommandReply(Reply):
    """One sentence, with a list and a request for approval if there is one."""

    says: str
    listed: tuple[str, ...] = ()
    approval: Approval | None = None

    def cards(self, link: Linker) -> list[Card]:
        return [Card(self.says, sections_of(("", rows_of(self.listed))), approval=self.approval)]


@dataclass(frozen=True, slots=True)
class Caller:
    """Who gave a command about an incident, and where."""

    incident: int
    chat: str
    thread: str
    user: str

    @property
    def actor(self) -> str:
        """The person, as the ledger names them."""
        return f"{self.chat}:{self.user}"

    def reply(
        self,
        connection: Connection,
        context: Context,
        says: str,
        listed: tuple[str, ...] = (),
        approval: Approval | None = None,
    ) -> None:
        """Queue a reply."""
        message = CommandReply(says=says, thread=self.thread, listed=listed, approval=approval)
        routing.enqueue_for(connection, context, [self.chat], self.incident, message)
