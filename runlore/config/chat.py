"""Settings of the two chat notifiers, Slack and Matrix."""

from collections.abc import Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Self

from pydantic import model_validator

from runlore.config.fields import EnvName, Interval, Names, Section, Url


class Slack(Section):
    """How to post to Slack, and how to receive clicks and replies from it."""

    webhook_url_env: EnvName | None = None
    """The variable that holds an incoming webhook's URL. It is used only if there is no bot
    token and channel."""
    bot_token_env: EnvName | None = None
    """The variable that holds the bot token (`xoxb-...`)."""
    channel: str | None = None
    """The channel to post in: a name such as `"#alerts"`, or an ID such as `C0123ABCD`."""
    signing_secret_env: EnvName | None = None
    """The variable that holds the signing secret. Setting it opens `/slack/interactions` and
    `/slack/events`."""
    app_token_env: EnvName | None = None
    """The variable that holds the app-level token (`xapp-...`). Setting it turns on Socket Mode."""
    feedback_buttons: bool | None = None
    """Whether messages have the vote buttons and the form. By default they do if Socket Mode or
    the signing secret is set up."""
    thread_capture: bool | None = None
    """Whether to learn from replies in threads, and to answer mentions. The default is the same
    as for `feedback_buttons`."""
    approver_ids: Names = ()
    """The member IDs, such as `U012ABCDEF`, of the people who may approve a fix or a silence.
    Without any, Slack gets no offers."""
    api_url: Url = "https://slack.com/api/"
    """The address of the Web API. Change it for GovSlack or a gateway."""
    timeout: Interval = timedelta(seconds=10)
    """The time limit for one call to Slack."""


class Matrix(Section):
    """The Matrix account and room to use."""

    homeserver: Url | None = None
    """The base URL of the client API. `.well-known` is not looked up."""
    room_id: str | None = None
    """The room's ID, with or without a `:server` part, or its alias. An alias is the more
    reliable way to join a room on another server."""
    access_token_env: EnvName | None = None
    """The variable that holds the bot's access token."""
    feedback_reactions: bool = True
    """Whether 👍 and 👎 reactions count as votes."""
    thread_capture: bool = True
    """Whether to learn from replies and to answer mentions. If this and `feedback_reactions` are
    off and there are no approvers, RunLore does not read the room."""
    approver_ids: Names = ()
    """The user IDs of the people who may approve a fix or a silence with ✅. Without any, Matrix
    gets no offers."""
    allow_unencrypted: bool = False
    """Whether to post unencrypted messages even if the room is encrypted."""


class Route(Section):
    """Where some alerts' incidents are posted, in place of the default channel and room."""

    match: dict[str, str] = {}
    """Labels that the alert must have, each with a glob for its value."""
    slack_channel: str | None = None
    """The Slack channel, written like `notify.slack.channel`. Without it, that one is used."""
    matrix_room: str | None = None
    """The Matrix room, written like `notify.matrix.room_id`. Without it, that one is used."""

    @model_validator(mode="after")
    def _names_a_place(self) -> Self:
        if not (self.slack_channel or self.matrix_room):
            raise ValueError('needs slack_channel or matrix_room; put a name in quotes: "#team"')
        return self

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Return whether an alert has all of its labels."""
        wanted = self.match.items()
        return all(name in labels and fnmatchcase(labels[name], glob) for name, glob in wanted)
