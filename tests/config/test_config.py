"""Settings are validated at start, and an error names the file, the key and the remedy."""

import codecs
import re
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from runlore.config.load import load_settings
from runlore.util.errors import InputError

CHART = Path(__file__).parents[2] / "deploy/helm/runlore"
REFERENCE_VALUES = """\
envFrom: [{secretRef: {name: runlore-secrets}}]
config:
  gitops: {engine: argocd}
  sources: {alertmanager: {}, gitops: {enabled: true}}
  model: {provider: openai, model: glm-5.2, base_url: "https://llm.example/v4/", api_key_env: KEY}
  metrics: {url: "http://prometheus.monitoring.svc:9090"}
  cloud: {provider: aws, region: eu-west-3}
  catalog: {instant_recall: {enabled: true}}
  notify: {slack: {bot_token_env: SLACK_BOT_TOKEN, channel: "#alerts", feedback_buttons: true}}
  forge: {kb_repo: your-org/runlore-kb}
"""
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.fixture
def load(tmp_path):
    def load(text, **overrides):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(tmp_path / "c.yaml", overrides)

    return load


def test_a_helm_values_file_loads(load):
    settings, warnings = load(REFERENCE_VALUES)
    assert (settings.model.model, warnings) == ("glm-5.2", [])


def test_a_helm_values_file_without_config_gives_the_defaults(load):
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    del values["config"]
    assert load(yaml.safe_dump(values)) == load("image: {repository: runlore}") == load("")


@pytest.mark.parametrize("settings", ["model: {model: m}", "catalog: {dir: kb}", "modle: {}"])
def test_settings_beside_a_charts_values_are_refused_and_not_ignored(load, settings):
    with pytest.raises(InputError, match=r"image is a value of the Helm chart.* under `config:`"):
        load(f"image: {{repository: runlore}}\n{settings}")


@pytest.mark.parametrize("profile", ["minimal", "standard"])
def test_the_go_runlores_profiles_load(corpora, profile):
    settings, _ = load_settings(corpora / f"go-runlore-values/{profile}.yaml")
    assert settings.model.provider == "anthropic"


def test_each_of_the_go_runlores_other_keys_gives_one_warning(load):
    text = (
        "telemetry: {a: 1}\ncatalog: {instant_recall: {min_score: 1}}\nactions: {mode: Auto, x: 1}"
    )
    settings, warnings = load(text)
    named = sorted(warning.split()[0].rstrip(":") for warning in warnings)
    assert named == ["actions.mode", "actions.x", "catalog.instant_recall.min_score", "telemetry"]
    assert settings.actions.mode == "approve"


def test_a_released_key_that_has_no_effect_loads_with_a_warning(load):
    text = "lease: {name: a}\ninvestigation: {coalesce: {enabled: false, debounce: 9s}}"
    settings, warnings = load(text)
    named = [warning.split()[0] for warning in warnings]
    assert named == [
        "investigation.coalesce.enabled",
        "lease.name",
    ]
    assert settings.investigation.coalesce.debounce.seconds == 9


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("modle: {}", "modle is not a setting; did you mean model?"),
        (
            "investigation: {rate_limit: {windw: 1h}}",
            "did you mean investigation.rate_limit.window?",
        ),
        ("mcp: {servers: [{name: a, ulr: b}]}", "did you mean mcp.servers.0.url?"),
        (
            "investigation: {timeout: 5 parsecs}",
            "investigation.timeout: '5 parsecs' is not a duration",
        ),
        ("investigation: {timeout: 30}", "write it like 90s"),
        ("model: {base_url: 'http://x'}", "model.model is missing"),
        ("model: gpt", "model: must be a mapping"),
        ("actions: {allow: {protected_namespace: a}}", "mean actions.allow.protected_namespaces?"),
        ("sources: {alertmanager: true}", "must be {}, or left out"),
        ("forge: {skip_verdicts: no_action}", "must be a list"),
        ("- a", "must hold a mapping"),
        ("a: [", "not valid YAML at line"),
        (BOMB, "aliases expand too far"),
        ("a: &a [*a]", "refers to itself"),
        ("[" * 65 + "]" * 65, "64 levels"),
    ],
    ids=range(15),
)
def test_a_bad_setting_is_named_with_its_file_and_remedy(load, text, says):
    with pytest.raises(InputError, match=rf"c\.yaml: .*{re.escape(says)}"):
        load(text)


def test_a_secret_pasted_in_place_of_a_variables_name_is_not_repeated(load):
    with pytest.raises(InputError, match="name of an environment variable") as refusal:
        load("model: {model: m, api_key_env: sk-hunter2}")
    assert "hunter2" not in str(refusal.value)


def test_a_file_from_windows_with_empty_keys_reads_like_a_clean_one(load):
    text = b"sources:\n  alertmanager:\nlogging: {level: WARN}\ninvestigation: {timeout: 1h30m}\n"
    settings, _ = load(codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"))
    assert (settings.logging.level, settings.investigation.timeout) == (
        "warn",
        timedelta(minutes=90),
    )


def test_a_path_may_start_at_the_home_folder(load):
    assert load("database: {dir: ~/state}")[0].database.dir == Path.home() / "state"


def test_an_option_overrides_the_file(load):
    settings, _ = load(
        "catalog: {dir: a, instant_recall: {enabled: false}}", **{"catalog.dir": "b"}
    )
    assert (settings.catalog.dir, settings.catalog.instant_recall.enabled) == (Path("b"), False)


@pytest.mark.parametrize(
    ("forge", "host"),
    [
        ("", "github.com"),
        ("github_api_url: 'https://git.example/api/v3'", "git.example"),
        ("provider: gitlab, gitlab: {base_url: 'https://lab.example'}", "lab.example"),
    ],
)
def test_the_forges_repository_is_sought_on_the_forges_own_host(load, forge, host):
    settings, _ = load(f"forge: {{kb_repo: a/b, {forge}}}")
    assert settings.forge.kb_url == f"https://{host}/a/b.git"


def test_a_cost_limit_needs_prices():
    limited = {"model.model": "any", "investigation.max_cost_per_investigation": 0.5}
    _, (warning,) = load_settings(None, limited)
    assert "limits nothing without model.pricing" in warning
    prices = {"input_usd_per_mtok": 3, "output_usd_per_mtok": 15}
    settings, warnings = load_settings(None, limited | {"model.pricing": prices})
    assert (settings.investigation.max_cost_per_investigation, warnings) == (0.5, [])
