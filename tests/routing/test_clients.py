"""Limits, quotas, billing and effort, as the real clients report and take them."""

import json
import subprocess
import threading
import time
from base64 import urlsafe_b64encode

import pytest

from swarm.agents import Limits, TurnRequest, run_agent
from swarm.agents.login import Login
from swarm.agents.prices import list_price
from swarm.model.quota import Quota, UsageLimit
from swarm.routing import Router, RoutingConfig
from tests.support.clients import ACP
from tests.support.model_server import Call, Fail, Say, Write
from tests.support.wire import CACHED, FRESH, OUTPUT
from tests.swarm.bench import states, step

RESET = int(time.time()) + 3 * 3600


def claude_headers(**values):
    return {f"anthropic-ratelimit-unified-{name.replace('_', '-')}": value for name, value in values.items()}


@pytest.fixture
def subscribed(model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy")


@pytest.fixture
def client(request, model):
    if request.param == "opencode2":
        request.getfixturevalue("opencode2")
    return request.param.removesuffix("2")


def is_subscription(choice, cwd):
    return Login(Router(RoutingConfig()).spec(choice), cwd).is_subscription()


def test_a_run_on_a_claude_subscription_waits_out_its_limit_and_no_dollar_cap_stops_it(
    bench, model, subscribed
):
    resets = []

    def limited_once(_):
        if resets:
            model.headers = claude_headers(status="allowed", **{"5h_utilization": 0.4, "5h_reset": RESET})
            return Write("a", "1\n")
        resets.append(int(time.time()) + 2)
        model.headers = claude_headers(status="rejected", reset=resets[0], representative_claim="five_hour")
        return Fail(429)

    model.on("Your subtask: Work", limited_once, Say("Done."))
    done = bench.run(step("Work", files=["a"]), agent="claude", pattern="ultrawork", budget=0.001, attempts=1)
    assert (done["status"], states(done), done["cost_usd"]) == ("completed", [("merged", 1)], 0)
    assert "claude has reached a usage limit" in bench.story() and done["tokens"] == model.tokens()
    assert "claude has 60% of its 5-hour quota left." in bench.project.swarm("orchestrate", "status").stdout


@pytest.mark.parametrize(("claim", "is_for_account"), [("five_hour", True), ("seven_day_opus", False)])
def test_claude_tells_when_its_limit_resets(model, turn, subscribed, claim, is_for_account):
    model.headers = claude_headers(status="rejected", reset=RESET, representative_claim=claim)
    model.on("Job", Fail(429))
    assert turn("claude", "Job", role="planner").limit == UsageLimit(RESET, is_for_account)


def test_token_caps_bound_a_subscription_and_extra_usage_costs_dollars(model, turn, subscribed):
    model.on("Endless", Call("no_such_tool"))
    reply = turn("claude", "Endless", role="planner", limits={"tokens": 3000, "cost_usd": 0.001})
    assert (reply.ending, reply.usage.cost_usd) == ("over_budget", 0) and "tokens" in reply.detail

    model.headers = claude_headers(status="rejected", reset=RESET, overage_status="allowed")
    model.on("Job", Say("Done"))
    reply = turn("claude", "Job", role="planner")
    assert (reply.ending, reply.limit) == ("finished", None) and reply.usage.cost_usd > 0


def test_codex_tells_its_quotas_and_which_of_them_is_used_up(model, turn):
    def window(name, used, minutes, reset):
        values = {"used-percent": used, "window-minutes": minutes, "reset-at": reset}
        return {f"x-codex-{name}-{key}": value for key, value in values.items()}

    model.headers = window("primary", 100, 300, RESET) | window("secondary", 40, 10080, RESET + 9000)
    model.on("Job", Fail(429, error={"type": "usage_limit_reached", "resets_at": RESET}))
    reply = turn("codex", "Job", role="planner")
    assert reply.limit == UsageLimit(RESET)
    assert reply.quotas == (Quota("5-hour", 1, RESET), Quota("7-day", 0.4, RESET + 9000))


def test_a_lack_of_credit_is_not_waited_for(model, turn):
    said = "You exceeded your current quota, please check your plan and billing details."
    model.on("Job", Fail(429, message=said, error={"type": "insufficient_quota"}))
    reply = turn("codex", "Job", role="planner")
    assert (reply.ending, reply.limit) == ("provider_fault", None)


def test_codex_is_priced_from_the_list_by_the_model_that_it_chose(model, turn):
    model.on("Job", Say("Done"))
    price = list_price("gpt-5.5")
    assert 0 < price.cached < price.input < price.output
    cost = (FRESH * price.input + CACHED * price.cached + OUTPUT * price.output) / 1e6
    assert turn("codex", "Job", role="planner").usage.cost_usd == pytest.approx(cost)
    assert list_price("openai/gpt-5.5") == price
    assert list_price("ollama/gpt-5.5") is list_price("gpt-oss-20b") is list_price("sonnet") is None


def test_a_claude_login_is_a_subscription_unless_a_key_overrides_it(model, home, tmp_path, monkeypatch):
    login = {
        "accessToken": "dummy",
        "expiresAt": 4e12,
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    }
    (home / ".claude").mkdir()
    (home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    assert not is_subscription("claude", tmp_path)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert is_subscription("claude", tmp_path)
    monkeypatch.setenv("ANOTHER", "environment")  # since an answer is kept
    (home / ".claude/settings.json").write_text(json.dumps({"env": {"ANTHROPIC_API_KEY": "dummy"}}))
    assert not is_subscription("claude", tmp_path)


def test_a_chatgpt_login_is_a_subscription_only_with_openai_as_the_provider(
    model, home, tmp_path, monkeypatch
):
    part = urlsafe_b64encode(b'{"a":"b"}').decode()
    tokens = {"id_token": f"{part}.{part}.x", "access_token": "dummy", "refresh_token": "dummy"}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    (home / ".codex/auth.json").write_text(json.dumps({"tokens": tokens, "last_refresh": now}))
    assert not is_subscription("codex", tmp_path)
    config = home / ".codex/config.toml"
    config.write_text(config.read_text().replace('env_key = "MOCK_KEY"', "requires_openai_auth = true"))
    monkeypatch.delenv("MOCK_KEY")
    assert is_subscription("codex", tmp_path)


def test_opencode_is_on_a_subscription_for_one_provider_at_a_time(model, home, tmp_path, request):
    logins = {"openai": {"type": "oauth"}, "anthropic": {"type": "api"}}
    (home / ".local/share/opencode").mkdir(parents=True)
    (home / ".local/share/opencode/auth.json").write_text(json.dumps(logins))
    choices = ["opencode:openai/a", "opencode:anthropic/a", "opencode:github-copilot/a"]
    assert [is_subscription(choice, tmp_path) for choice in choices] == [True, False, False]
    request.getfixturevalue("opencode2")  # which does not read that file
    assert not is_subscription("opencode:openai/a", tmp_path)


def test_opencode_2_is_on_a_subscription_where_it_is_logged_in(opencode2, tmp_path):
    login = {"type": "oauth", "methodID": "chatgpt-browser", "access": "x", "refresh": "x", "expires": 2**42}
    stored = json.dumps({"integrationID": "openai", "value": login})
    subprocess.run(["opencode", "api", "--standalone", "credential.create", "-d", stored], check=True)
    assert is_subscription("opencode:openai/a", tmp_path)


@pytest.mark.parametrize(
    ("client", "choice", "sent"),
    [
        ("claude", "claude:sonnet", lambda body: body["output_config"]["effort"]),
        ("codex", "codex", lambda body: body["reasoning"]["effort"]),
        ("opencode", "opencode:mock/m1", lambda body: body["reasoning_effort"]),
        ("opencode2", "opencode:mock/m1", lambda body: body["reasoning_effort"]),
        ("opencode", "acp:mock/m1", lambda body: body["reasoning_effort"]),
    ],
    indirect=["client"],
    ids=["claude", "codex", "opencode", "opencode2", "acp"],
)
def test_an_effort_reaches_the_model_and_retry_after_pauses_it(
    model, home, project, tmp_path, client, choice, sent
):
    file = home / ".config/opencode/opencode.json"
    theirs = json.loads(file.read_text())
    theirs["provider"]["mock"]["models"]["m1"]["variants"] = {"xhigh": {"reasoningEffort": "xhigh"}}
    file.write_text(json.dumps(theirs))
    is_acp = choice.startswith("acp")  # which reports no retries
    model.on("Job", Say("Done") if is_acp else Fail(429, retry_after=3600))
    spec = Router(RoutingConfig(tiers={"mid": choice}, effort={"mid": "XHigh"}, **ACP)).choice("mid")
    job = TurnRequest("Job", project.root, "planner", "w1", "test/1", tmp_path / "log", Limits(120, 120))
    before = time.time()
    limit = run_agent(spec, job, threading.Event(), lambda *_: None).limit
    assert sent(next(body for body in model.bodies if body.get("tools"))) == "xhigh"
    if client == "claude":  # which keeps a long wait to itself
        assert limit == UsageLimit(None, is_for_account=False)
    elif not is_acp:
        assert before + 3500 < limit.resets_at < time.time() + 3601 and not limit.is_for_account
