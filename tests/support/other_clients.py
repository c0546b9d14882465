"""The other agents that we know by name, set up for the scripted model, with no updates or telemetry."""

import json
import shutil

import pytest

from tests.support.programs import need

MODEL = "scripted"

KIMI = """default_model = "{model}"
telemetry = false

[providers.mock]
type = "openai"
base_url = "{url}/v1"
api_key = "dummy"

[models.{model}]
provider = "mock"
model = "{model}"
max_context_size = 128000
"""


def use(name, model, home, monkeypatch):
    """Point the agent at the model. Only Gemini CLI is pinned. The others are tried where installed."""
    if name == "gemini":
        need(name)
    elif not shutil.which(name):
        pytest.skip(f"{name} is not installed.")
    files, env = _SETTINGS[name](model.url)
    for path, content in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(content if isinstance(content, str) else json.dumps(content))
    for variable, value in env.items():
        monkeypatch.setenv(variable, value)


def _quiet(login):
    return {
        "security": {"auth": {"selectedType": login}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }


def _gemini(url):
    env = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_MODEL": "gemini-2.5-flash"}
    return {".gemini/settings.json": _quiet("gemini-api-key")}, env


def _qwen(url):
    env = {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": MODEL}
    # After a turn it would ask the model what to remember and what to suggest, and report no usage for that.
    memory = {"enableManagedAutoMemory": False, "enableManagedAutoDream": False}
    settings = _quiet("openai") | {"memory": memory, "ui": {"enableFollowupSuggestions": False}}
    return {".qwen/settings.json": settings}, env


def _copilot(url):
    env = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_MODEL": MODEL}
    return {}, env | {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}


def _goose(url):
    config = {"GOOSE_PROVIDER": "openai", "GOOSE_MODEL": MODEL, "GOOSE_TELEMETRY_ENABLED": False}
    env = {"OPENAI_HOST": url, "OPENAI_API_KEY": "dummy", "GOOSE_DISABLE_KEYRING": "1"}
    return {".config/goose/config.yaml": config}, env


def _kimi(url):
    env = {"KIMI_DISABLE_TELEMETRY": "1", "KIMI_CODE_NO_AUTO_UPDATE": "1"}
    return {".kimi-code/config.toml": KIMI.format(model=MODEL, url=url)}, env


def _aider(url):
    prices = {"input_cost_per_token": 3e-6, "output_cost_per_token": 15e-6}
    known = {
        f"openai/{MODEL}": {
            "litellm_provider": "openai",
            "mode": "chat",
            "max_input_tokens": 128000,
            **prices,
        }
    }
    files = {".aider.model.metadata.json": known, ".aider/caches/model_prices_and_context_window.json": known}
    env = {"OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": "dummy", "AIDER_MODEL": f"openai/{MODEL}"}
    return files, env | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "AIDER_ANALYTICS": "false"}


_SETTINGS = {
    "gemini": _gemini,
    "qwen": _qwen,
    "copilot": _copilot,
    "goose": _goose,
    "kimi": _kimi,
    "aider": _aider,
}
