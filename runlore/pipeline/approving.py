"""A person's approval, which only a chat can bring: nowhere else does a person have an identity."""

from dataclasses import replace

from sqlalchemy import Connection

from runlore.actions.policy import approvers_in
from runlore.domain.ledger import Happening
from runlore.domain.offers import Offer, Stage
from runlore.pipeline import notices, offering
from runlore.pipeline.context import Context
from runlore.store import notes, offers

_HEARD = "approvals"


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
    """Returns what to tell the person. With `aloud`, a refusal is also said in the thread."""
    offer = offers.find(connection, token)
    if offer is None:
        return "Not approved: RunLore has no record of this offer any more."
    if said := notes.get(connection, _HEARD, key):  # a chat may bring one event twice
        return str(said)
    asked = replace(offer, approver=f"{chat}:{user}")
    if reason := _why_not(connection, context, offer, chat, user):
        said = f"Not approved: {reason}."
        offering.record(connection, context, asked, Happening.REFUSED, reason=reason)
        context.metrics.approvals_refused.inc()
        if aloud:
            notices.remark(connection, context, chat, offer.incident, f"{user}: {said}")
    else:
        said = f"Approved: {offer.what}."
        offering.move(connection, context, asked, Stage.APPROVED, due=context.clock())
        offering.record(connection, context, asked, Happening.APPROVED)
    notes.put(connection, _HEARD, key, said, offer.incident)
    return said


def _why_not(
    connection: Connection, context: Context, offer: Offer, chat: str, user: str
) -> str | None:
    if user not in approvers_in(chat, context.settings):
        return f"you are not in notify.{chat}.approver_ids"
    if chat not in context.approving:
        return "RunLore is no longer set up to apply fixes; see actions.mode"
    if offer.stage is Stage.OPEN:
        if not (over := offering.why_over(connection, offer, context.clock())):
            return None
        offer = offering.move(connection, context, offer, *over)
    if offer.stage is Stage.EXPIRED and offering.offer_again(connection, context, offer):
        return f"{offer.reason}. A new offer follows, with a new dry run"
    if offer.stage is Stage.EXPIRED and (gone := offering.why_withdrawn(connection, offer)):
        return f"{offer.reason}, and {gone}"
    if offer.stage in (Stage.EXPIRED, Stage.WITHDRAWN, Stage.REFUSED):
        return offer.reason
    return f"{offer.approver} has approved it already, and an approval works once"
