import json

from tests.support.clients import MODELS, trust


def findings(project, code):
    checks = json.loads(project.swarm("doctor", "--json", code=code).stdout)["checks"]
    return {check["check"]: check["status"] for check in checks if check["check"] in MODELS}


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
