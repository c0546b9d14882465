import json
import os
import pickle

import pytest

from hive.errors import Refusal
from swarm.agents import Usage
from swarm.api.models import swarm_models
from swarm.routing import Router, RoutingConfig
from tests.support.disk import full_disk
from tests.support.project import Project

AGENTS = {"a": {"command": ["true"]}, "b": {"command": "true --flag"}, "gone": {"command": ["no-such-agent"]}}
TIERS = {"fast": ["a:small", "gone", "b:small"], "mid": "a:medium", "top": "a:large"}


def router(override=None, **config):
    return Router(RoutingConfig(agents=AGENTS, **config), override)


def test_with_no_tiers_the_default_model_does_everything():
    plain = router()
    tier = plain.first_tier("worker", "deep")
    assert plain.tiers() == [tier] and plain.next_tier(tier) is None and not plain.needs_consent(tier)
    assert pickle.loads(pickle.dumps(plain.choice(tier, 3))).label == "a"


def test_work_starts_cheap_and_the_top_needs_consent():
    tiered = router(tiers=TIERS)
    assert [tiered.first_tier("worker", kind) for kind in (None, "Deep", "new")] == ["fast", "mid", "fast"]
    assert tiered.first_tier("planner", "quick") == "mid"
    assert [tiered.next_tier(tier) for tier in tiered.tiers()] == ["mid", "top", None]
    assert tiered.needs_consent("top") and not router(tiers=TIERS, allow_top=True).needs_consent("top")


def test_a_tier_that_is_missing_or_repeats_another_is_no_step_up():
    assert router(tiers={"fast": "a:x", "mid": "a:x", "top": "a:y"}).tiers() == ["fast", "top"]
    assert router(tiers={"fast": "a:x"}).tiers() == ["fast"]
    assert router(tiers={"fast": "a:x"}, agent="b").choice("mid").label == "b"
    only_top = router(tiers={"top": "a:large"})
    assert only_top.choice(only_top.first_tier("worker")).label == "a"


def test_the_top_tiers_agent_is_not_made_the_default():
    guarded = router(tiers={"top": "a"})
    assert guarded.choice(guarded.first_tier("worker")).label == "b" and guarded.needs_consent("top")


def test_limits_and_prices_apply_in_any_letter_case():
    capitals = router(concurrency={"A:Big": 1}, models={"A": {"subscription": True}})
    spec = capitals.spec("a:big")
    assert spec.subscription and not capitals.has_room(spec, [spec])


def test_a_category_can_go_to_a_tier_of_the_users_own_or_to_one_model():
    routed = router(tiers={"Art": ["b:draw"]}, routes={"Visual": "art", "sql": "b:Query"})
    labels = [routed.choice(routed.first_tier("worker", kind)).label for kind in ("visual", "sql")]
    assert labels == ["b:draw", "b:Query"] and routed.next_tier("art") is None


def test_the_agent_option_beats_the_config():
    forced = router("b:org/model:tag", tiers=TIERS, routes={"deep": "top"})
    assert forced.choice(forced.first_tier("worker", "deep")).model == "org/model:tag"


def test_fallbacks_wrap_round_skip_missing_agents_and_put_a_subscription_first():
    assert [router(tiers=TIERS).choice("fast", n).agent for n in range(3)] == ["a", "b", "a"]
    assert router(tiers=TIERS, models={"b": {"subscription": True}}).choice("fast").agent == "b"


def test_concurrency_is_limited_by_model_then_provider_then_default():
    limited = router(concurrency={"p/one": 3, "p": 2, "default": 1})
    one, two, three, other = map(limited.spec, ["a:p/one", "a:p/two", "b:p/three", "a:q/x"])
    assert limited.has_room(one, [one, one]) and not limited.has_room(one, [one] * 3)
    assert limited.has_room(two, [three, other]) and not limited.has_room(two, [one, three])
    assert limited.has_room(other, [one]) and not limited.has_room(other, [other])


def test_cost_is_reported_else_priced_else_unknown():
    priced = router(models={"a:x": {"input": 1, "output": 10, "cached": 0.1}, "b": {"subscription": True}})

    def cost(choice, reported):
        return priced.spec(choice).priced(Usage(3_000_000, reported, 1_000_000, 1_000_000)).cost_usd

    assert [cost("a:x", 2), cost("a:x", None), cost("a:y", None), cost("b:z", 2)] == [2, 11.1, None, 0]


def test_a_missing_or_misspelt_agent_is_refused_with_a_next_step(monkeypatch):
    with pytest.raises(Refusal, match="Did you mean claude"):
        router("cluade").check()
    with pytest.raises(Refusal, match="no-such-agent is not on PATH"):
        router("gone").check()
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(Refusal, match="npm install"):
        Router(RoutingConfig()).check()


def test_swarm_models_changes_the_mapping_and_keeps_comments(project):
    original = '# Ours\n[agents.a]\ncommand = ["true"]  # a stand-in\n'
    project.write({"swarm.toml": original})
    project.swarm("models", "top", "a:large", "a:other")
    shown = json.loads(project.swarm("models", "migrations", "top", "--json").stdout)
    assert [row["choice"] for row in shown["tiers"]] == ["a", "a:large", "a:other"]
    assert {"work": "migrations", "tier": "top"} in shown["routes"]

    changed = (project.root / "swarm.toml").read_text()
    assert "Did you mean top" in project.swarm("models", "deep", "tpo", code=1).stderr
    assert changed.startswith(original) and (project.root / "swarm.toml").read_text() == changed
    assert "migrations" not in project.swarm("models", "migrations", "--reset").stdout


def test_swarm_models_keeps_how_the_file_was_saved_and_loses_nothing_to_a_full_disk(project, session):
    config = project.root / "swarm.toml"
    saved = ('# Ours\r\n[tiers]\r\nArt = ["codex"]\r\n').encode("utf-8-sig")
    config.write_bytes(saved)
    with full_disk(), pytest.raises(Refusal, match=r"swarm\.toml cannot be written"):
        swarm_models(session, "art", ["claude"])
    assert config.read_bytes() == saved
    swarm_models(session, "art", ["claude"])
    assert config.read_bytes() == saved.replace(b"codex", b"claude")
    assert project.git("status", "--porcelain") == "?? swarm.toml"


def test_a_relative_program_is_found_from_any_folder(project):
    project.write({"swarm.toml": 'agents.a.command = "./bin/agent --go"', "bin/agent": "#!/bin/sh\n"})
    (project.root / "bin/agent").chmod(0o755)
    shown = json.loads(Project(project.root / "bin").swarm("models", "--json").stdout)
    assert shown["tiers"][0]["installed"]
