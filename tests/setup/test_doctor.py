import json
import os
from pathlib import Path

import pytest

from swarm.agents.known import CLIENTS
from tests.support.clients import BIN, MODELS, PINNED, trust
from tests.support.other_clients import use


@pytest.fixture(autouse=True)
def only_the_pinned_agents(model, home, monkeypatch):
    """Doctor starts every agent that it finds, so any other on this machine is hidden."""
    folder = home / "bin"
    folder.mkdir()
    for place in reversed(os.environ["PATH"].split(os.pathsep)):
        for program in Path(place).glob("*"):
            (folder / program.name).unlink(missing_ok=True)
            (folder / program.name).symlink_to(program)
    for name in CLIENTS.keys() - MODELS.keys():
        (folder / CLIENTS[name].command[0]).unlink(missing_ok=True)
    monkeypatch.setenv("PATH", str(folder))
    return folder


def checks(project, code):
    return {
        check["check"]: check
        for check in json.loads(project.swarm("doctor", "--json", code=code).stdout)["checks"]
    }


def findings(project, code):
    return {name: check["status"] for name, check in checks(project, code).items() if name in MODELS}


def test_doctor_tells_a_client_that_starts_our_server_from_one_that_cannot(model, project, home):
    project.swarm("setup", "claude", "--global")  # but the folder is not trusted yet
    assert findings(project, 0) == dict.fromkeys(MODELS, "warning")
    project.swarm("setup", "claude", "--global", "--remove")
    project.swarm("setup", *MODELS)
    trust(home, project)
    assert findings(project, 0) == dict.fromkeys(MODELS, "ok")

    for name in ("opencode.json", ".mcp.json", ".codex/config.toml"):
        config = project.root / name
        config.write_text(config.read_text().replace('"coordinator"', '"no-such-role"'))
    assert findings(project, 1) == dict.fromkeys(MODELS, "failed")
    assert model.asks == []


def test_doctor_launches_each_agent_and_names_its_version(
    model, project, home, only_the_pinned_agents, opencode2, monkeypatch
):
    programs = only_the_pinned_agents
    (programs / "gemini").symlink_to(BIN / "gemini")
    use("gemini", model, home, monkeypatch)
    (programs / "codex").unlink()
    (programs / "codex").write_text(
        f'#!/bin/sh\n[ "$1" = --version ] || set -- --dropped\nexec {BIN}/codex "$@"\n'
    )
    (programs / "codex").chmod(0o755)
    project.write({"swarm.toml": 'agent = "codex"\n'})
    project.swarm("setup", "opencode")

    found = checks(project, 1)
    assert found["opencode"]["detail"] == "Version 2.2.5 starts as a worker. It starts our server."
    assert found["claude"]["detail"].startswith(f"Version {PINNED['claude']} starts as a worker.")
    assert found["gemini"]["status"] == "warning" and "trust the folder" in found["gemini"]["detail"]
    assert found["codex"]["status"] == "failed"
    assert f"codex {PINNED['codex']} rejects our command line" in found["codex"]["detail"]
    assert model.asks == []


def test_doctor_finds_a_plugin_that_opencode_2_cannot_load_and_a_server_that_fails(
    project, only_the_pinned_agents, opencode2
):
    for name in MODELS:
        (only_the_pinned_agents / name).unlink()
    project.swarm("setup", "opencode")
    plugin, config = project.root / ".opencode/plugins/hiveswarm.js", project.root / "opencode.json"
    plugin.write_text(plugin.read_text().replace("export default", "export const Hiveswarm ="))
    assert "out of date" in checks(project, 0)["opencode"]["detail"]
    config.write_text(config.read_text().replace('"coordinator"', '"no-such-role"'))
    assert "does not start our server" in checks(project, 1)["opencode"]["detail"]
