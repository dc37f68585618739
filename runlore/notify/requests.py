"""The queue for work that a person has asked for in chat, such as an answer or a silence."""

from abc import abstractmethod
from datetime import datetime, timedelta

from pydantic import ValidationError
from sqlalchemy import Connection

from runlore.db.schema import from_json
from runlore.runtime.outbox import Envelope, M, Outbox
from runlore.runtime.queue import Failure

# Whoever asked is waiting, and should soon hear that they must do it themselves.
_TRIED_FOR = timedelta(minutes=1)


class RequestQueue(Outbox[M]):
    """An outbox that gives up after a minute, and says so to whoever asked."""

    @abstractmethod
    def report_failure(
        self, connection: Connection, request: M, envelope: Envelope, reason: str
    ) -> None:
        """Tell whoever asked that the request is given up, and why."""

    def next_attempt(
        self, connection: Connection, envelope: Envelope, failure: Failure
    ) -> datetime | None:
        if self.context.clock() - envelope.created_at <= _TRIED_FOR:
            return failure.retry_at
        try:
            request: M = from_json(self._message_type, envelope.payload)
        except ValidationError:  # there is no telling who asked
            return None
        self.report_failure(connection, request, envelope, failure.reason)
        return None
