"""Reads a command in a mention, and carries it out.

A command is the whole of a message, so that "will this resolve itself?" closes nothing. Only a
person's own text gets here, and never that of a model or a log.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from sqlalchemy import Connection

from runlore.incidents import events, recorder
from runlore.incidents.model import Incident, Status
from runlore.incidents.reports import label
from runlore.notify import routing
from runlore.oncall import silences
from runlore.oncall.replies import Caller
from runlore.runtime.context import Context
from runlore.util.errors import InputError

_MAX_CHARS = 100
# Slack writes an emoji by its name, as in `:eyes:`.
_QUESTION_MARK = re.compile(r"[\uff1f❓❔]|:\w*question:")
# Emoji, quotation marks, a chat's markup and all punctuation but a question mark.
_NOT_WORDS = re.compile(r"(?<!\w):[\w+-]+:|[^\w\s?.-]|_|\.(?!\d)")
_POLITE = re.compile(r"^(?:please )?|(?: (?:please|thanks|thank you|thx))*$")
_REQUEST = re.compile(r"(?:can|could|would) you (.*?)\s*\??")
_IT = r"(?: (?:this|it|that|these|the))?(?: (?:incident|alerts?))?(?: (?P<incident>inc-?\d+))?"


class Verb(Enum):
    """What a command does."""

    ACKNOWLEDGE = auto()
    RESOLVE = auto()
    SILENCE = auto()
    LIFT = auto()
    # Give an incident that is only a line in a storm message a message of its own.
    OPEN = auto()


_FORMS = {
    Verb.OPEN: r"open (?:incident )?(?P<incident>inc-?\d+)",
    Verb.ACKNOWLEDGE: rf"(?:ack|acknowledged?){_IT}",
    Verb.RESOLVE: rf"(?:resolve|close|mark(?=.* resolved$)){_IT}(?: (?:as )?resolved)?",
    Verb.SILENCE: rf"(?:silence|mute|snooze){_IT}(?: (?:for |(?=\d|until ))(?P<span>.+))?",
    Verb.LIFT: r"(?:unsilence|unmute|(?:lift|remove|end|cancel|stop|delete|expire)(?: \w+)? "
    rf"silences?(?: on| for| of)?){_IT}",
}


@dataclass(frozen=True, slots=True)
class Command:
    """A command as it was typed."""

    verb: Verb
    # Empty where it is left out.
    incident: str
    span: str


def command_in(text: str) -> Command | None:
    """Return the command that a mention is, or None if it is a question."""
    if len(text) > _MAX_CHARS:
        return None
    typed = _QUESTION_MARK.sub("?", text.lower())
    typed = " ".join(_NOT_WORDS.sub(" ", typed).split())
    request = _REQUEST.fullmatch(typed)
    typed = request[1] if request else typed
    if "?" in typed:
        return None
    for verb, form in _FORMS.items():
        found = re.fullmatch(form, _POLITE.sub("", typed))
        if found:
            parts = found.groupdict(default="")
            return Command(verb, parts["incident"].upper(), parts.get("span", ""))
    return None


def carry_out(
    connection: Connection, context: Context, command: Command, incident: Incident, caller: Caller
) -> None:
    """Carry out a command and reply. Raises InputError before anything has changed."""
    name = label(incident.id)
    if command.verb is Verb.LIFT:
        silences.lift(connection, context, caller)
    elif command.verb is Verb.OPEN:
        _open(connection, context, incident, caller)
    elif command.verb is Verb.SILENCE:
        silences.request(connection, context, caller, command.span)
    elif incident.status is not Status.FIRING:
        raise InputError(f"{name} is over")
    elif command.verb is Verb.ACKNOWLEDGE:
        recorder.record(connection, context, incident.id, events.Acknowledged(caller.actor))
        caller.reply(connection, context, f"{caller.actor} has acknowledged {name}.")
    else:
        closed = events.ClosedByPerson(context.clock(), caller.actor)
        recorder.record(connection, context, incident.id, closed)
        says = f"{caller.actor} has closed {name}. It opens again if its alert still fires."
        caller.reply(connection, context, says)


def _open(connection: Connection, context: Context, incident: Incident, caller: Caller) -> None:
    name = label(incident.id)
    if incident.posted_at:
        raise InputError(f"{name} already has its own message")
    if not (incident.answer_id or incident.preliminary):
        raise InputError(f"{name} has no verdict yet; ask again in a minute")
    routing.give_own_message(connection, context, incident.id)
    caller.reply(connection, context, f"{name} now has its own message, with its steps and votes.")
