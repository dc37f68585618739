"""Makes and lifts silences on Alertmanager, and says in the thread what came of it.

Each silence has its request's token in its comment. So an attempt that is repeated makes no second
silence, and lifting ends none that a person has made.
"""

from sqlalchemy import Connection

from runlore.incidents import ledger
from runlore.incidents.alertmanager import AlertmanagerApi
from runlore.incidents.ledger import EventType, LedgerEvent
from runlore.incidents.reports import label
from runlore.notify.requests import RequestQueue
from runlore.oncall.replies import Caller
from runlore.oncall.silences import SILENCES, LiftSilences, MakeSilence
from runlore.runtime import outbox
from runlore.runtime.context import Context
from runlore.runtime.outbox import Envelope
from runlore.util.errors import UnavailableError
from runlore.util.text import plural
from runlore.util.time import format_time

_Work = MakeSilence | LiftSilences


class Silencer(RequestQueue[_Work]):
    """The queue of work for Alertmanager."""

    def __init__(self, context: Context, alertmanager: AlertmanagerApi | None) -> None:
        super().__init__(context, SILENCES, _Work, self._carry_out)
        self._alertmanager = alertmanager

    def report_failure(
        self, connection: Connection, request: _Work, envelope: Envelope, reason: str
    ) -> None:
        caller = request.silence.caller if isinstance(request, MakeSilence) else request.caller
        what = "made" if isinstance(request, MakeSilence) else "lifted"
        says = f"The silence could not be {what}, so check Alertmanager: {reason}."
        caller.reply(connection, self.context, says)

    async def _carry_out(self, work: _Work, envelope: Envelope) -> None:
        if self._alertmanager is None:
            raise UnavailableError("the alertmanager settings are missing or unusable")
        if isinstance(work, MakeSilence):
            await self._make(self._alertmanager, work, envelope)
            return
        count = await self._alertmanager.lift(work.tokens)
        says = f"{work.caller.actor} has lifted the silence of {label(work.caller.incident)}."
        if not count and envelope.attempts == 1:
            says = f"No silence that RunLore made for {label(work.caller.incident)} is in force."
        line = self._line(EventType.UNSILENCED, work.caller) if count else None
        await self._report(envelope, work.caller, says, line)

    async def _make(self, api: AlertmanagerApi, work: MakeSilence, envelope: Envelope) -> None:
        silence = work.silence
        caller, name = silence.caller, label(silence.caller.incident)
        # From the approval, so that every attempt gives the same end.
        until = envelope.created_at + silence.span
        who = f"asked by {caller.actor}, approved by {silence.approver}"
        comment = f"RunLore {name}: {who}."
        count = await api.silence(silence.alerts, until, caller.actor, comment, silence.token)
        says = f"Nothing was silenced: Alertmanager no longer has the alerts of {name}."
        line = None
        if count:
            await api.lift(work.replaces)
            says = f"Silenced {plural(count, 'alert')} of {name} until {until:%Y-%m-%d %H:%M} UTC, "
            says += f"{who}. To end it sooner, tell me: lift the silence."
            facts = {"until": format_time(until), "approver": silence.approver}
            line = self._line(EventType.SILENCED, caller, **facts)
        await self._report(envelope, caller, says, line)

    def _line(self, what: EventType, caller: Caller, **data: str) -> LedgerEvent:
        now = self.context.clock()
        return LedgerEvent(what, now, caller.incident, actor=caller.actor, data=data)

    async def _report(
        self, envelope: Envelope, caller: Caller, says: str, line: LedgerEvent | None
    ) -> None:
        def report(connection: Connection) -> None:
            if outbox.is_first_reply(connection, envelope):
                if line:
                    ledger.append(connection, line)
                caller.reply(connection, self.context, says)

        await self.context.commit(report)
