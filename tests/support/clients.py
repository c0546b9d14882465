"""Real agent clients, set up in the test's own home as a user of the scripted model would have them."""

import json
import os
import re
import subprocess
import sys
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from tests.support.model_server import PRICE, ModelServer
from tests.support.programs import unavailable

BIN = Path(__file__).parents[2] / ".clients" / "node_modules" / ".bin"
OPENCODE_2 = BIN.parents[1] / "opencode2" / "node_modules" / ".bin"

_PACKAGES = json.loads(Path(__file__).with_name("package.json").read_text())["dependencies"]
PINNED = {
    name: version
    for name in ("opencode", "claude", "codex")
    for package, version in _PACKAGES.items()
    if name in package
}

# Each client's default model. Claude Code's list price for this one is PRICE.
MODELS = {"opencode": "m1", "claude": "claude-sonnet-4-5", "codex": "gpt-5.5"}

# An agent named "acp": OpenCode again, through the Agent Client Protocol.
ACP = {"agents": {"acp": {"protocol": "acp", "command": ["opencode", "acp"]}}}

# In place of OpenCode's list of every provider's models. Reading that is over a third of a turn's work.
MODEL_LIST = ".config/no-models.json"

ENVIRONMENT = {
    "npm_config_offline": "true",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # A script calls our tools in its first turn, so that must wait for the server, even on a busy machine.
    "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "120000",
    "MCP_CONNECT_TIMEOUT_MS": "120000",
    "MCP_TIMEOUT": "120000",
    "DISABLE_AUTOUPDATER": "1",
    "ANTHROPIC_API_KEY": "dummy",
    "ANTHROPIC_MODEL": MODELS["claude"],
    "MOCK_KEY": "dummy",
}

CODEX = """model = "{model}"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics = {{enabled = false}}
features = {{plugins = false, apps = false}}

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""


def opencode_config(url):
    cost = {"input": PRICE["input"], "output": PRICE["output"], "cache_read": PRICE["cached"]}
    free = {"tool_call": True, "limit": {"context": 128000, "output": 4096}}
    models = {name: free | {"cost": cost} for name in ("m1", "m2", "m3", "m4")} | {"unpriced": free}
    options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
    return {
        "$schema": "https://opencode.ai/config.json",
        "share": "disabled",
        "enabled_providers": ["mock"],
        "model": "mock/m1",
        "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}},
    }


def configure(home, url):
    """Write the clients' own config, and return the environment that goes with it."""
    files = {
        ".config/opencode/opencode.json": json.dumps(opencode_config(url)),
        MODEL_LIST: "{}",
        ".codex/config.toml": CODEX.format(model=MODELS["codex"], url=url),
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    path = os.pathsep.join([str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]])
    return ENVIRONMENT | {
        "ANTHROPIC_BASE_URL": url,
        "PATH": path,
        "OPENCODE_MODELS_PATH": str(home / MODEL_LIST),
    }


@pytest.fixture
def model(home, monkeypatch):
    """The scripted model, with all three clients on PATH and pointed at it."""
    if not all((BIN / name).exists() for name in MODELS):
        reason = "The agent clients are not installed. Install npm, then run `make clients`."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    server = ModelServer()
    for name, value in configure(home, server.url).items():
        monkeypatch.setenv(name, value)
    yield server
    server.close()


@pytest.fixture
def opencode2(model, monkeypatch):
    """Make `opencode` version 2."""
    if not (OPENCODE_2 / "opencode").exists():
        unavailable("OpenCode 2 is not installed. Run `make clients`.")
    monkeypatch.setenv("PATH", f"{OPENCODE_2}{os.pathsep}{os.environ['PATH']}")


@contextmanager
def opencode_server(project, seconds=240):
    """The server behind OpenCode's terminal interface. Yields a function that posts to it."""
    command = ["opencode", "serve", "--hostname", "127.0.0.1", "--port", "0"]
    env = os.environ | {"PWD": str(project.root), "OPENCODE_SERVER_PASSWORD": "dummy"}
    login = b64encode(b"opencode:dummy").decode()
    headers = {"Content-Type": "application/json", "Authorization": f"Basic {login}"}
    server = subprocess.Popen(
        command, cwd=project.root, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    )
    try:
        url = next(found[0] for line in server.stdout if (found := re.search(r"http://127\S+", line)))

        def post(path, body):
            with urlopen(
                Request(url + path, json.dumps(body).encode(), headers), timeout=seconds
            ) as response:
                return json.loads(response.read() or "null")

        yield post
    finally:
        server.kill()
        server.communicate()


def trust(home, project):
    """Answer yes, as a user does when a client first starts in a folder."""
    (home / ".claude.json").write_text(
        json.dumps({"projects": {str(project.root): {"hasTrustDialogAccepted": True}}})
    )
    with (home / ".codex/config.toml").open("a") as config:
        config.write(f'\n[projects."{project.root}"]\ntrust_level = "trusted"\n')


def host(project, *argv, seconds=240):
    """Run a client in the project, as its user would. Returns what it printed."""
    done = subprocess.run(
        argv,
        cwd=project.root,
        env=os.environ | {"PWD": str(project.root)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=seconds,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
