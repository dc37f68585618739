"""Reads a config file and command-line options into validated settings.

An error names the file, the key and the remedy, in place of pydantic's own report.
"""

import difflib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from runlore.config.fields import Section, section_of
from runlore.config.legacy import drop_legacy_keys
from runlore.config.settings import MIB, Settings
from runlore.util.errors import InputError
from runlore.util.parsing import dig_map, load_yaml
from runlore.util.text import decode

# How like a known key an unknown one must be for "did you mean". It is a little below difflib's
# default of 0.6, because a wrong suggestion costs nothing.
_SUGGESTION_SIMILARITY = 0.55

# The keys of the Helm chart's values.yaml, by which a values file with no `config:` is known.
_CHART_VALUES = """
replicaCount image imagePullSecrets nameOverride fullnameOverride env envFrom existingSecret
persistence service serviceAccount rbac networkPolicy serviceMonitor prometheusRule vmServiceScrape
vmRule dashboard resources podSecurityContext securityContext nodeSelector tolerations affinity
priorityClassName podAnnotations podLabels extraVolumes extraVolumeMounts
"""
_CHART_KEYS = frozenset(_CHART_VALUES.split())
_CHART_CATALOG = ("configMap", "gitSync", "mountPath")


def load_settings(
    file: Path | None, overrides: Mapping[str, object] | None = None
) -> tuple[Settings, list[str]]:
    """Return the settings, and any warnings for the user.

    `overrides` maps dotted keys, such as `catalog.dir`, to values that replace the file's.
    """
    try:
        tree = _read_tree(file) if file else {}
        warnings = drop_legacy_keys(tree)
        for key, value in (overrides or {}).items():
            _set_key(tree, key.split("."), value)
        settings = Settings.model_validate(tree)
        return settings, [*warnings, *_warn_of_ineffective(settings)]
    except ValidationError as error:
        problems = "\n".join(f"{file or 'options'}: {_explain(item)}" for item in error.errors())
        raise InputError(problems) from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def state_dir(settings: Settings) -> Path:
    """Return the folder that holds the SQLite database and the copies of repositories."""
    home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return settings.database.dir or Path(home) / "runlore"


def _warn_of_ineffective(settings: Settings) -> list[str]:
    """Return a warning for each setting that does nothing because another is missing."""
    has_limit = settings.investigation.max_cost_per_investigation > 0
    if has_limit and settings.model.model and not settings.model.pricing.is_stated:
        return [
            "investigation.max_cost_per_investigation limits nothing without model.pricing; "
            "set the prices, or remove the limit"
        ]
    return []


def _read_tree(file: Path) -> dict[str, Any]:
    """Return the mapping in a config file, or the one under `config:` in a Helm values file."""
    try:
        with file.open("rb") as stream:
            data = stream.read(MIB + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error
    if len(data) > MIB:
        raise InputError("is larger than the limit of 1 MiB for a config file")
    tree = load_yaml(decode(data)) or {}
    if isinstance(tree, dict) and ("config" in tree or _is_only_chart_values(tree)):
        tree = tree.get("config") or {}
    if not isinstance(tree, dict):
        raise InputError("must hold a mapping of settings, such as `model: {...}`")
    return tree


def _is_only_chart_values(tree: dict[str, Any]) -> bool:
    """Return whether it has Helm values and no settings. Raises InputError if it mixes the two."""
    values = [key for key in tree if key in _CHART_KEYS]
    # Both have a `catalog`.
    others = [key for key in tree if key not in values and key != "catalog"]
    others += [f"catalog.{key}" for key in dig_map(tree, "catalog") if key not in _CHART_CATALOG]
    if values and others:
        raise InputError(
            f"{values[0]} is a value of the Helm chart, and {others[0]} is not; in a values file, "
            "put RunLore's settings under `config:`"
        )
    return bool(values)


def _set_key(tree: dict[str, Any], path: Sequence[str], value: object) -> None:
    for key in path[:-1]:
        tree[key] = dig_map(tree, key)
        tree = tree[key]
    tree[path[-1]] = value


def _explain(error: ErrorDetails) -> str:
    """Return one of pydantic's errors as a sentence that names the key."""
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        *parents, name = error["loc"]
        known = _keys_under(parents)
        nearest = difflib.get_close_matches(str(name).lower(), known, cutoff=_SUGGESTION_SIMILARITY)
        if nearest:
            meant = ".".join([*map(str, parents), nearest[0]])
            return f"{key} is not a setting; did you mean {meant}?"
        return f"{key} is not a setting; the keys here are: {', '.join(known) or 'none'}"
    if error["type"] == "model_type":
        known = _keys_under(error["loc"])
        wanted = f"a mapping with keys among: {', '.join(known)}" if known else "{}, or left out"
        return f"{key}: must be {wanted}"
    if error["type"] == "tuple_type":
        return f"{key}: must be a list, such as [a, b]"
    message = error["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message


def _keys_under(path: Sequence[str | int]) -> list[str]:
    """Return the keys of the section at this path. An entry's position or name is passed over."""
    section: type[Section] | None = Settings
    is_entry = False
    for key in path:
        if section and not is_entry:
            field = section.model_fields[str(key)]
            section = section_of(field)
            is_entry = get_origin(field.annotation) in (tuple, dict)
        else:
            is_entry = False
    return list(section.model_fields) if section else []
