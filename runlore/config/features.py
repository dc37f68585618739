"""Settings of the two features around an incident: approved fixes, and preflight."""

from datetime import UTC, timedelta, tzinfo
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from runlore.config.fields import AnyCase, EnvName, Interval, Names, Section


class AllowedActions(Section):
    """The bounds on what an approved fix may change."""

    namespaces: Names = ()
    """The exact names of the namespaces in which objects may be changed. For a Flux or Argo CD
    operation, list the namespace of the Flux or Argo CD object."""
    protected_namespaces: Names = ()
    """Names or globs of namespaces that are never changed, even if `namespaces` lists them.
    `kube-*` is always protected."""
    kinds: Names = ()
    """The kinds that may be changed, among Deployment, StatefulSet, DaemonSet, Kustomization,
    HelmRelease and Application."""
    min_replicas: NonNegativeInt = 1
    """The fewest replicas that a workload may be scaled to."""
    max_replicas: NonNegativeInt = 20
    """The most replicas that a workload may be scaled to. Scaling a workload that was outside
    these bounds has no undo."""

    @model_validator(mode="after")
    def _check_replica_bounds(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError("min_replicas is above max_replicas; lower it")
        return self


class Actions(Section):
    """Whether RunLore offers to apply fixes, and within which limits."""

    mode: Annotated[Literal["suggest", "approve", "off"], AnyCase] = "suggest"
    """`suggest` shows the command for each operation, `approve` also offers to apply it, and
    `off` does neither."""
    allow: AllowedActions = AllowedActions()
    """What an approved fix may change. By default it may change nothing."""
    approval_timeout: Interval = timedelta(minutes=15)
    """The offer of a fix or a silence must be approved and applied within this time."""
    recovery_timeout: Interval = timedelta(minutes=15)
    """How long recovery may take before a fix counts as failed. The default is one and a half
    times a Deployment's default progress deadline."""


class PreflightSettings(Section):
    """How changes are rated before they go out."""

    timezone: str = "UTC"
    """The team's time zone, such as `Europe/Paris`, for changes whose time has no offset."""
    quiet_window: Interval = timedelta(hours=2)
    """How long a change must go without an incident to count as a success."""
    propose_after: Annotated[int, Field(ge=2)] = 3
    """How many failures a pattern needs before it is proposed as a rule. The least is 2."""
    manifest_paths: Names = ("*",)
    """Globs of the files in Git whose manifests go to this cluster, such as `clusters/prod/*`. A
    `*` also matches `/`. The default is every file."""
    token_env: EnvName | None = None
    """The variable that holds a token for CI, which opens the preflight routes and no others."""

    @property
    def zone(self) -> tzinfo:
        """The time zone that `timezone` names."""
        return _find_zone(self.timezone)

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        _find_zone(name)
        return name


def _find_zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(f"{name[:40]!r} is not a time zone; write it like Europe/Paris") from None
