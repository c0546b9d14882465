"""`swarm models setup`, and a tier's effort."""

import json
import os
import shutil
import tomllib

import pytest

from hive.config import user_file
from hive.errors import Refusal
from swarm.agents.base import AgentSpec, Price
from swarm.agents.login import Login
from swarm.routing import Router, RoutingConfig
from swarm.routing.catalog import Account, find_accounts
from swarm.routing.proposal import likely_billing, propose


def account(name, is_subscription=False, **output_prices):
    models = [
        AgentSpec(name, model, price=price and Price(price / 5, price, price / 50))
        for model, price in output_prices.items()
    ]
    return Account(name, models, is_subscription)


def proposed(*accounts, **billing):
    billing = {each.name: likely_billing(each, accounts) for each in accounts} | billing
    return {tier: [spec.label for spec in specs] for tier, specs in propose(accounts, billing).items()}


@pytest.fixture
def only(model, tmp_path, monkeypatch):
    """Leave only these clients on PATH."""

    def keep(*clients):
        (folder := tmp_path / "bin").mkdir()
        for name in (*clients, "git", "node"):
            (folder / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(folder))

    return keep


def test_tiers_follow_what_a_call_really_costs():
    paid = account("paid", extreme=600, new=15, old=10, small=1, large=25)
    flat = account("flat", True, large=40, medium=16)
    assert proposed(paid, flat, account("unknown", own=None)) == {
        "fast": ["flat:medium", "paid:small"],
        "mid": ["flat:medium", "paid:new"],
        "top": ["flat:large", "paid:large"],
    }
    assert proposed(paid, flat, flat="metered")["top"] == ["paid:large", "flat:large"]
    assert proposed(account("unknown", own=None)) == {"mid": ["unknown:own"]}
    assert proposed(account("dear", large=40)) == {"mid": ["dear:large"]}


def test_setup_lists_real_clients_models_asks_and_saves(project, model, home, only, monkeypatch):
    only("claude", "codex")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")
    config = home / ".codex/config.toml"
    config.write_text(config.read_text().replace('env_key = "MOCK_KEY"', "requires_openai_auth = true"))
    user_file().parent.mkdir(parents=True)
    user_file().write_text(original := '# Mine\nworkers = 2\n[tiers]\nFast = "codex"\n')

    shown = json.loads(project.swarm("models", "setup", "--json").stdout)
    assert shown["billing"] == {"claude": "subscription", "codex": "metered"}
    assert "not one of" in project.swarm("models", "setup", stdin="maybe\n", code=1).stderr
    assert user_file().read_text() == original

    project.swarm("models", "setup", stdin="\ufeff\r\nSubscription\r\ny\r\n")
    saved = tomllib.loads(user_file().read_text())
    assert user_file().read_text().startswith("# Mine\nworkers = 2\n")
    assert saved["models"] == {"codex": {"subscription": True}}
    assert [choices[0] for choices in saved["tiers"].values()] == [
        "claude:haiku",
        "claude:sonnet",
        "claude:opus",
    ]
    assert all(choices[1].startswith("codex:gpt-") for choices in saved["tiers"].values())
    rows = json.loads(project.swarm("models", "--json").stdout)["tiers"]
    assert {row["cost"] for row in rows} == {"free (subscription)"}
    assert model.asks == [] and project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("version", [1, 2])
def test_opencodes_models_are_found_with_their_prices(request, only, version):
    if version == 2:
        request.getfixturevalue("opencode2")
    only("opencode")
    [found] = find_accounts(Router(RoutingConfig()))
    prices = {spec.label: spec.price for spec in found.models}
    assert (found.name, found.is_subscription) == ("opencode:mock", False)
    assert (prices["opencode:mock/m1"], prices["opencode:mock/unpriced"]) == (Price(3, 15, 0.3), None)


@pytest.mark.parametrize(
    "change, label",
    [
        ({}, "opencode:p/m"),
        *(({"id": id}, "opencode") for id in (None, "a\0", "\ud800")),
        *(({"cost": {"input": 1, "output": 2, "cache": {"read": x}}}, "opencode") for x in (None, "x", -1)),
    ],
)
def test_a_list_with_a_wrong_value_leaves_the_default_model(monkeypatch, change, label):
    model = {"providerID": "p", "id": "m", "status": "active", "capabilities": {"toolcall": True}, "cost": []}
    monkeypatch.setattr("swarm.routing.catalog.is_installed", lambda spec: spec.agent == "opencode")
    monkeypatch.setattr(Login, "output", lambda *_: json.dumps(model | change, indent=2))
    assert proposed(*find_accounts(Router(RoutingConfig()))) == {"mid": [label]}


def test_a_list_with_crlf_reads_as_a_clean_one(monkeypatch):
    model = {"providerID": "p", "id": "m", "status": "active", "capabilities": {"toolcall": True}, "cost": []}
    printed = f"p/m\n{json.dumps(model, indent=2)}\n".replace("\n", "\r\n")
    monkeypatch.setattr("swarm.routing.catalog.is_installed", lambda spec: spec.agent == "opencode")
    monkeypatch.setattr(Login, "output", lambda *_: printed)
    assert proposed(*find_accounts(Router(RoutingConfig()))) == {"mid": ["opencode:p/m"]}


def test_setup_with_no_client_says_so(project, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    said = project.swarm("models", "setup", "--yes", env={"PATH": os.fspath(tmp_path / "bin")}, code=1).stderr
    assert "No coding agent is installed" in said and not user_file().exists()


def test_efforts_make_tiers_of_one_model():
    router = Router(RoutingConfig(agent="claude:sonnet", effort={"Fast": "low", "top": "max"}))
    assert [router.choice(tier).effort for tier in router.tiers()] == ["low", None, "max"]
    assert Router(router.config, "codex").choice("fast").effort is None
    with pytest.raises(Refusal, match="Did you mean fast"):
        Router(RoutingConfig(agent="claude", effort={"fats": "low"})).check_names()
