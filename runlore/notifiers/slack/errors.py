"""Slack's terse reasons, as errors that say what to do."""

from collections.abc import Mapping

from runlore.domain.errors import DeclinedError, UnavailableError

# For a 429 that does not say: Slack counts calls by the minute.
_UNSTATED_WAIT_SECONDS = 60.0
# As in the outbox. One absurd header must not silence the channel until a restart.
_LONGEST_WAIT_SECONDS = 3600.0
# Slack's own trouble. The call may or may not have taken effect.
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_REMEDIES = {
    "check notify.slack.channel, and if the channel is private, /invite the app to it": (
        "channel_not_found",
    ),
    "/invite the app to the channel": ("not_in_channel",),
    "unarchive the channel, or choose another": ("is_archived", "channel_is_archived"),
    "copy the token from the app's settings again, and check which variable holds it": (
        "invalid_auth",
        "not_authed",
        "not_allowed_token_type",
    ),
    "install the app again, and use its new token": (
        "token_revoked",
        "token_expired",
        "account_inactive",
    ),
    "ask a workspace admin to let the app post there": (
        "restricted_action",
        "restricted_action_read_only_channel",
        "action_prohibited",
        "posting_to_general_channel_denied",
    ),
    "make a new webhook, and put its URL where notify.slack.webhook_url_env says": (
        "no_service",
        "no_active_hooks",
        "no_team",
        "invalid_token",
    ),
}


class RefusedError(DeclinedError):
    """Slack said no, and did nothing. It will say no again until a person changes something."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


def failure(
    doing: str, status: int, code: str, headers: Mapping[str, str], scope: str = ""
) -> UnavailableError:
    """`doing` is what was asked, such as `post to #alerts`."""
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = headers.get("Retry-After", "")
        seconds = float(wait) if wait.isdecimal() else _UNSTATED_WAIT_SECONDS
        return rate_limited(doing, min(seconds, _LONGEST_WAIT_SECONDS))
    reason = code or f"HTTP {status}, and not Slack's kind of answer"
    if status >= 500 or code in _PASSING:
        return UnavailableError(f"Slack failed to {doing}: {reason}")
    remedy = next(
        (remedy for remedy, codes in _REMEDIES.items() if code in codes),
        "check notify.slack and the app's settings",
    )
    if code == "missing_scope":
        remedy = f"give the app the scope {scope or 'that it lacks'}, and install it again"
    return RefusedError(f"Slack refused to {doing}: {reason}; {remedy}", code)


def rate_limited(doing: str, wait: float) -> UnavailableError:
    return UnavailableError(f"Slack will not {doing} yet: ratelimited", retry_after=wait)


def unreachable(doing: str, error: Exception) -> UnavailableError:
    """Only the error's type is told, since its text may quote a URL that is a credential."""
    return UnavailableError(f"Slack cannot be reached to {doing} ({type(error).__name__})")
