"""Keeps a request for a silence until an approver confirms it. `silencer` then makes it."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from runlore.alerts.model import ALERTMANAGER, Alert
from runlore.alerts.targets import selector
from runlore.db import notes
from runlore.db.schema import from_json, to_json
from runlore.incidents import episodes
from runlore.incidents import store as incidents
from runlore.incidents.model import Ending, Status
from runlore.incidents.reports import label
from runlore.notify.cards import Approval
from runlore.oncall.replies import Caller
from runlore.runtime import outbox
from runlore.runtime.context import Context
from runlore.runtime.outbox import Message
from runlore.util.errors import InputError
from runlore.util.text import plural
from runlore.util.time import format_duration, parse_duration

# The outbox's destination, and the owner of the notes. Each incident has one note: its `Silence`s.
SILENCES = "silences"
_EVENTS = "silence-approvals"

# Alertmanager's own default.
_USUAL_SPAN = timedelta(hours=2)
_SHORTEST, _LONGEST = timedelta(minutes=1), timedelta(days=7)
# Each is a silence of its own. More are better matched by a person, in Alertmanager.
_MAX_ALERTS = 50
_TOKEN = re.compile(r"silence-(\d{1,15})-[0-9a-f]{16}")
_UNIT = re.compile(r"(?<=[\d ])(?:([mhdw])(?:inute|in|our|r|ay|eek)s?)\b")


@dataclass(frozen=True, slots=True)
class Silence:
    """A request to silence the alerts that an incident had when it was made."""

    token: str
    caller: Caller
    span: timedelta
    alerts: tuple[Alert, ...]
    asked_at: datetime
    approver: str = ""
    is_withdrawn: bool = False


class MakeSilence(Message):
    """An approved silence, which Alertmanager is still to get."""

    silence: Silence
    # The tokens of the incident's earlier silences, which end once this one is made.
    replaces: tuple[str, ...] = ()


class LiftSilences(Message):
    """A request to end the silences that have these tokens."""

    tokens: tuple[str, ...]
    caller: Caller


def is_token(token: str) -> bool:
    """Return whether an approval is for a silence."""
    return bool(_TOKEN.fullmatch(token))


def request(connection: Connection, context: Context, caller: Caller, typed_span: str) -> None:
    """Ask for approval of a silence. Raises InputError if there can be none."""
    settings, span = context.settings, _span_in(typed_span)
    if settings.alertmanager is None:
        raise InputError("RunLore does not know your Alertmanager; set alertmanager.url")
    if not settings.notify.approvers_in(caller.chat):
        raise InputError(f"nobody could approve it; set notify.{caller.chat}.approver_ids")
    firing = _unresolved_alerts(connection, caller.incident)
    if not firing:
        raise InputError(f"{label(caller.incident)} is over")
    alerts = tuple(alert for alert in firing if alert.trigger == ALERTMANAGER)
    if len(firing) > _MAX_ALERTS:
        raise InputError(f"it has over {_MAX_ALERTS} alerts; silence those in Alertmanager")
    if not alerts:
        raise InputError("none of its firing alerts came from Alertmanager")
    token = f"silence-{caller.incident}-{secrets.token_hex(8)}"
    silence = Silence(token, caller, span, alerts, context.clock())
    _store(connection, caller.incident, [*_of_incident(connection, caller.incident), silence])
    what = f"{plural(len(alerts), 'alert')} of {label(caller.incident)}"
    says = f"{caller.actor} asks to silence {what} for {format_duration(span)}."
    caller.reply(connection, context, says, _described(alerts), Approval(token, "Silence"))


def approve(
    connection: Connection,
    context: Context,
    chat: str,
    token: str,
    user: str,
    key: str,
    *,
    aloud: bool,
) -> str:
    """Approve a silence if the user may, and return what to tell them. `aloud` also posts it."""
    number = int(token.split("-")[1])
    silences = _of_incident(connection, number)
    silence = next((s for s in silences if s.token == token and s.caller.chat == chat), None)
    if silence is None:
        return "Not approved: RunLore has no record of this request any more."
    approver = f"{chat}:{user}"
    is_new = notes.is_first(connection, _EVENTS, key, number)  # a chat may deliver one twice
    reason = _why_not(connection, context, silence, user)
    if reason:
        if aloud and is_new:
            silence.caller.reply(connection, context, f"{user}: Not approved: {reason}.")
        return f"Not approved: {reason}."
    approved = replace(silence, approver=approver)
    _store(connection, number, [approved if other is silence else other for other in silences])
    earlier = tuple(other.token for other in silences if other.approver)
    message = MakeSilence(silence=approved, replaces=earlier)
    outbox.add(connection, SILENCES, token, number, message, context.clock())
    return f"Approved: silence {label(number)} for {format_duration(silence.span)}."


def lift(connection: Connection, context: Context, caller: Caller) -> None:
    """End an incident's silences, and withdraw those that wait. That needs no approver."""
    tokens, was_waiting = [], False
    for number in (caller.incident, *incidents.joined_to(connection, caller.incident)):
        silences = _of_incident(connection, number)
        tokens += [silence.token for silence in silences if silence.approver]
        was_waiting |= any(not (silence.approver or silence.is_withdrawn) for silence in silences)
        _store(connection, number, [replace(silence, is_withdrawn=True) for silence in silences])
    if tokens:
        message, key = LiftSilences(tokens=tuple(tokens), caller=caller), secrets.token_hex(8)
        outbox.add(connection, SILENCES, key, caller.incident, message, context.clock())
    elif was_waiting:
        caller.reply(connection, context, f"{caller.actor} has withdrawn the request.")
    else:
        raise InputError(f"RunLore has made no silence for {label(caller.incident)}")


def _unresolved_alerts(connection: Connection, number: int) -> list[Alert]:
    """Return the alerts that may still fire, as those of an incident that was closed by hand do."""
    incident = incidents.get(connection, number)
    alerts = episodes.alerts_of(connection, number, _MAX_ALERTS + 1)
    if incident.status is Status.FIRING or incident.ended_by is Ending.RESOLVE:
        return [alert for alert in alerts if alert.firing]
    return list({alert.fingerprint: alert for alert in alerts if alert.ends_at is None}.values())


def _why_not(connection: Connection, context: Context, silence: Silence, user: str) -> str:
    settings, chat = context.settings, silence.caller.chat
    timeout = settings.actions.approval_timeout
    if user not in settings.notify.approvers_in(chat):
        return f"you are not in notify.{chat}.approver_ids"
    if silence.is_withdrawn:
        return "the request was withdrawn"
    if silence.approver:
        return f"{silence.approver} has approved it already"
    if context.clock() - silence.asked_at > timeout:
        return f"the request is older than {format_duration(timeout)}; ask again"
    if incidents.get(connection, silence.caller.incident).ended_by is Ending.RESOLVE:
        return "the incident is over"
    return ""


def _span_in(typed: str) -> timedelta:
    if not typed:
        return _USUAL_SPAN
    try:
        span = parse_duration(_UNIT.sub(r"\1", re.sub(r"^(?:an?|one) ", "1 ", typed)))
    except ValueError:
        raise InputError("say how long like this: silence this for 2h") from None
    if not _SHORTEST <= span <= _LONGEST:
        shortest, longest = format_duration(_SHORTEST), format_duration(_LONGEST)
        raise InputError(f"a silence lasts from {shortest} to {longest}")
    return span


def _described(alerts: Sequence[Alert]) -> tuple[str, ...]:
    """Return the labels that these alerts share, and then what sets each apart."""
    first = alerts[0].labels.items()
    shared = {
        name: value for name, value in first if all(a.labels.get(name) == value for a in alerts)
    }
    own = ({k: v for k, v in alert.labels.items() if k not in shared} for alert in alerts)
    return tuple(filter(None, map(selector, (shared, *own))))


def _of_incident(connection: Connection, number: int) -> list[Silence]:
    return [from_json(Silence, one) for one in notes.get(connection, SILENCES, label(number)) or ()]


def _store(connection: Connection, number: int, every: list[Silence]) -> None:
    notes.put(connection, SILENCES, label(number), list(map(to_json, every)) or None, number)
