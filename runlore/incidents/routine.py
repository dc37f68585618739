"""Admits a batch of alerts, and the routine ones among them in a few statements for all.

Two kinds are routine, and a storm is made of them. One repeats an episode that is firing. The other
was never seen, and joins the firing incident of its own group. Each has the result that
`Admission.admit` would give it.
"""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from runlore.alerts.model import PAGERDUTY, STATE_TRIGGERS
from runlore.incidents import episodes, events, jobs, recorder
from runlore.incidents.admission import Admission
from runlore.incidents.effects import Diagnose, Effect
from runlore.incidents.filters import accepts
from runlore.incidents.jobs import JobKind
from runlore.incidents.model import Episode, Incident, ReceivedAlert
from runlore.incidents.state_changes import admit_page, admit_state


def admit_in_order(admission: Admission, alerts: Sequence[ReceivedAlert]) -> list[int | None]:
    """Admit a batch, and return each alert's incident, or None if the filters ignore it."""
    numbers = []
    for may_be_routine, run in groupby(alerts, _may_be_routine):
        alike = list(run)
        if may_be_routine and len(alike) > 1:
            numbers += _admit_together(admission, alike)
        else:
            numbers += [_admit_one(admission, received) for received in alike]
    return numbers


def _may_be_routine(received: ReceivedAlert) -> bool:
    return received.alert.is_repeated and received.alert.is_order_independent


def _admit_one(admission: Admission, received: ReceivedAlert) -> int | None:
    if received.alert.trigger == PAGERDUTY:
        return admit_page(admission, received)
    if received.alert.trigger in STATE_TRIGGERS:
        return admit_state(admission, received)
    return admission.admit(received)


def _admit_together(admission: Admission, alerts: Sequence[ReceivedAlert]) -> list[int | None]:
    names = [(episodes.series_of(received.alert), received.key) for received in alerts]
    routine = _Routine(admission, names)
    numbers = [routine.take(each, *name) for each, name in zip(alerts, names, strict=True)]
    routine.store()
    return [number or admission.admit(each) for each, number in zip(alerts, numbers, strict=True)]


class _Routine:
    """Collects the routine alerts of a batch, and then stores them."""

    def __init__(self, admission: Admission, names: Sequence[tuple[str, str]]) -> None:
        """`names` has each alert's series and group key."""
        self._admission = admission
        connection = admission.connection
        self._seen_series = episodes.known_series(connection, {series for series, _ in names})
        self._firing = episodes.firing_by_start(connection, self._seen_series)
        new_keys = {key for series, key in names if series not in self._seen_series}
        self._growing = episodes.growing_incidents(connection, new_keys)
        self._repeats: dict[str, tuple[Episode, datetime]] = {}
        self._joining: list[tuple[ReceivedAlert, Incident]] = []
        self._events: list[tuple[Incident, events.Event]] = []
        # Once an alert is left to `Admission.admit`, later ones of its series or group follow it.
        self._left: set[str] = set()

    def take(self, received: ReceivedAlert, series: str, key: str) -> int | None:
        """Return the alert's incident if it is routine, or else None."""
        number = None
        if series not in self._left and key not in self._left:
            is_seen = series in self._seen_series
            number = self._repeat(received, series) if is_seen else self._join(received, key)
        self._seen_series.add(series)
        if number is None:
            self._left |= {series, key}
        return number

    def store(self) -> None:
        """Write what was taken."""
        admission, metrics = self._admission, self._admission.context.metrics
        episodes.hear_all(admission.connection, self._repeats.values())
        episodes.add_all(admission.connection, self._joining)
        if self._events:
            self._record_events()
        metrics.alerts_suppressed.inc(len(self._repeats))
        metrics.alerts_coalesced.inc(len(self._joining))

    def _record_events(self) -> None:
        connection, context = self._admission.connection, self._admission.context
        numbers = {incident.id for incident, _ in self._events}
        due, now = jobs.due_times(connection, JobKind.DIAGNOSE, numbers), context.clock()

        def is_needed(incident: Incident, effect: Effect) -> bool:
            """In a storm, most incidents already have a diagnosis that comes soon enough."""
            if isinstance(effect, Diagnose) and incident.id in due:
                return now + effect.after < due[incident.id]
            return True

        recorder.record_all(connection, context, self._events, is_needed)

    def _repeat(self, received: ReceivedAlert, series: str) -> int | None:
        episode = self._firing.get((series, received.alert.starts_at))
        if episode is None or series in self._repeats:
            return None
        self._repeats[series] = episode, received.at
        return episode.incident_id

    def _join(self, received: ReceivedAlert, key: str) -> int | None:
        alert, triggers = received.alert, self._admission.settings.triggers.incidents
        if key not in self._growing or alert.starts_at is None or not accepts(triggers, alert):
            return None
        incident, newest_start = self._growing[key]
        is_close = abs(alert.starts_at - newest_start) <= triggers.dedup.window
        if not is_close or alert.priority < incident.priority:
            return None
        self._growing[key] = incident, max(newest_start, alert.starts_at)
        self._joining.append((received, incident))
        self._events.append((incident, self._admission.fired(alert, alert.starts_at)))
        return incident.id
