import json
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from cli.dispatch import MAX_REQUEST_BYTES
from cli.http import hooks
from cli.http.auth import MAX_OPEN_CALLS
from hive.errors import Refusal
from hive.session import open_session
from mail.hooks.events import HookEvent
from swarm.gateway.client import VARIABLE, WORKSPACE, CoordinatorClient, from_workspace_top
from swarm.gateway.listening import listen_on
from swarm.gateway.tokens import token_create, token_list, token_revoke
from tests.http.conftest import ACCEPT, serving
from tests.support.project import PATIENCE
from tests.swarm.bench import wait_until


def test_it_listens_on_loopback_and_refuses_a_missing_unknown_expired_or_revoked_token(served):
    assert served.url.startswith("http://127.0.0.1:")
    made = json.loads(served.project.swarm("token", "create", "ada", "--json").stdout)
    assert served.post(made["token"]).status_code == 200
    assert made["id"] in served.project.swarm("token", "list").stdout
    served.project.swarm("token", "revoke", made["id"])
    with open_session(served.project.root) as session:
        session.store.now = lambda: time.time() - 2 * 86_400
        expired = token_create(session, "old", days=1)["token"]
    for token in (None, "hsw_unknown", expired, made["token"]):
        response = served.post(token)
        assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorized")
        assert response.headers["WWW-Authenticate"].startswith("Bearer")


def test_only_a_hash_is_stored_and_no_token_has_a_persons_or_a_runs_name(session):
    token = token_create(session, "ada")["token"]
    assert not any(
        token.encode() in path.read_bytes() for path in session.store.repo.state_dir.glob("hive.db*")
    )
    assert token not in str(token_list(session))
    for name in ("tester", "r-12ab34", "R-12ab34.w1", "user"):
        with pytest.raises(Refusal):
            token_create(session, name)
    with pytest.raises(Refusal, match="Did you mean ada"):
        token_revoke(session, "adda")
    assert token_revoke(session, "ADA") == {"revoked": 1}
    token_create(session, "zoe\u0308")
    assert token_revoke(session, "zoe\u0308") == {"revoked": 1}


def test_revoking_ends_a_call_that_waits(served):
    holder, waiter = served.token("holder"), served.token("waiter")
    served.call(holder, "swarmmail_reserve", paths=["wanted"])
    with ThreadPoolExecutor(1) as pool, open_session(served.project.root) as session:
        waiting = pool.submit(
            served.refused, waiter, "swarmmail_reserve", paths=["wanted"], wait_seconds=PATIENCE
        )
        wait_until(lambda: session.store.db.execute("SELECT 1 FROM mail_waiters").fetchone())
        token_revoke(session, "waiter")
        assert waiting.result() == "forbidden"


def test_a_token_fixes_the_role_and_the_server_can_lower_it(served, home):
    worker, everything = served.token("bea"), served.token("cy", "all")
    listed = {tool["name"] for tool in served.result(worker, "tools/list")["tools"]}
    assert "swarmmail_send" in listed and "hive_close" not in listed
    assert served.refused(worker, "hive_start") == "forbidden"
    assert served.refused(everything, "token_create", name="more") == "forbidden"
    assert "error" not in served.call(everything, "hive_stats")
    with serving(served.project, home, "--role", "worker") as lower:
        assert lower.refused(everything, "hive_stats") == "forbidden"


def test_one_agent_cannot_act_as_another(served):
    dee, eve = served.token("dee", "all"), served.token("eve", "all")
    claimed, free = (served.call(dee, "hive_create", title=title)["id"] for title in ("Claimed", "Free"))
    served.call(dee, "hive_start", id=claimed)
    served.call(dee, "swarmmail_reserve", paths=["dee.py"])
    letter = served.call(served.token("fay"), "swarmmail_send", to=["dee"], subject="Private", body="Hello")
    as_dee = {"agent_name": "dee"}

    assert served.call(eve, "swarmmail_init", **as_dee)["agent_name"] == "eve"
    assert served.call(eve, "swarmmail_inbox", **as_dee)["messages"] == []
    assert "notice" not in served.call(eve, "hive_query", **as_dee)
    assert (
        served.refused(eve, "swarmmail_read_message", message_id=letter["message_id"], **as_dee)
        == "not_found"
    )
    served.call(eve, "swarmmail_release", **as_dee)
    assert served.refused(eve, "swarmmail_reserve", paths=["dee.py"], **as_dee) == "conflict"
    assert served.refused(eve, "hive_close", id=claimed, reason="Mine", **as_dee) == "conflict"
    assert served.refused(eve, "swarm_complete", bead_id=claimed, summary="Done", **as_dee) == "conflict"
    assert served.refused(eve, "hive_close", id=claimed, reason="Mine", force=True) == "forbidden"
    assert served.refused(eve, "hive_release", id=claimed, force=True) == "forbidden"
    assert served.refused(eve, "hive_update", id=free, status="in_progress", assignee="dee") == "forbidden"
    assert served.refused(eve, "swarm_spawn_subtask", bead_id=free, worker="dee") == "forbidden"
    assert served.call(eve, "swarm_spawn_subtask", bead_id=free)["agent_name"] == "eve"
    assert served.refused(eve, "hive_update", id=free, assignee="dee") == "forbidden"
    assert served.call(eve, "hive_update", id=free, assignee="dee", status="open")["assignee"] == "dee"
    assert served.call(dee, "hive_show", id=claimed)["assignee"] == "dee"


def test_a_run_asked_for_over_http_waits_for_a_person(served, tmp_path):
    config = served.project.root / "swarm.toml"
    config.write_text(f'[agents.bot]\ncommand = ["touch", "{tmp_path}/ran"]')
    token = served.token("gus", "coordinator")
    for subtask in ({"title": "By an agent"}, {"title": "By a command", "run": f"touch {tmp_path}/ran"}):
        run = served.call(token, "swarm_run", plan={"epic": {"title": "Task"}, "subtasks": [subtask]})
        assert run["status"] == "awaiting_approval"
    served.call(token, "swarm_resume")
    wait_until(lambda: served.call(token, "swarm_status", wait_seconds=50)["status"] != "running")
    assert served.call(token, "swarm_status")["status"] == "awaiting_approval"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 421),
        ({"Host": "[broken"}, 421),
        ({"Host": "HIVE.example:443"}, 200),
        ({"Host": "pasted.example."}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Host": ""}, 421),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000"}, 200),
    ],
)
def test_host_and_origin_are_checked(served, headers, status):
    assert served.post(served.token("hal"), **headers).status_code == status


def test_bodies_are_capped_with_or_without_a_stated_length(served):
    headers = ACCEPT | {"Authorization": f"Bearer {served.token('ida')}", "Content-Type": "application/json"}
    deep = b'{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"a": %s}}' % (b"[" * 210 + b"]" * 210)
    large = b" " * (MAX_REQUEST_BYTES + 1)
    for body, status in ((large, 413), (iter([large]), 413), (b"{", 400), (deep, 400)):
        assert served.http.post(served.url, content=body, headers=headers).status_code == status


def test_one_agent_with_too_many_calls_open_holds_up_nobody_else(served):
    token = served.token("max")
    head = f"POST /hook HTTP/1.1\r\nHost: [::1]\r\nAuthorization: Bearer {token}\r\nContent-Length: 1\r\n\r\n"
    address = ("127.0.0.1", urlsplit(served.url).port)
    with ExitStack() as stack:
        calls = [stack.enter_context(socket.create_connection(address)) for _ in range(MAX_OPEN_CALLS + 1)]
        for call in calls:
            call.sendall(head.encode())
        [answered] = select.select(calls, [], [], PATIENCE)[0]
        assert answered.recv(12) == b"HTTP/1.1 429"
        assert served.post(served.token("ned")).status_code == 200
    wait_until(lambda: served.post(token).status_code == 200)


def test_a_hook_asks_about_few_files_at_once_and_a_large_patch_is_still_checked(
    served, tmp_path, monkeypatch
):
    served.call(served.token("jo"), "swarmmail_reserve", paths=["patch/249"])
    line = CoordinatorClient("127.0.0.1", urlsplit(served.url).port, served.token("kim"))
    monkeypatch.setenv(WORKSPACE, str(tmp_path))
    for files in (["a"] * 500_000, ["a/" * 1_000_000]):
        with pytest.raises(Refusal) as refused:
            line.post("/hook", json.dumps({"about": "edit", "files": files}).encode())
        assert refused.value.code == "too_large"
    (tmp_path / "line").write_text(line.to_json())
    monkeypatch.setenv(VARIABLE, str(tmp_path / "line"))
    patch = "".join(f"*** Add File: patch/{number}\n" for number in range(250))
    event = {"hook_event_name": "PreToolUse", "cwd": str(tmp_path), "tool_name": "patch", "tool_input": patch}
    assert "patch/249 is reserved" in str(hooks.answer(HookEvent(json.dumps(event).encode()), "codex"))


def test_a_hook_that_is_no_question_is_the_callers_fault(served):
    bearer = {"Authorization": f"Bearer {served.token('lee')}"}
    reply = served.http.post(served.url.replace("/mcp", "/hook"), content=b'{"about', headers=bearer)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "invalid")


def test_a_remote_workers_absolute_paths_mean_what_they_do_locally(served, tmp_path, monkeypatch):
    line = CoordinatorClient("127.0.0.1", urlsplit(served.url).port, served.token("lou"))
    monkeypatch.setenv(WORKSPACE, str(tmp_path))
    assert "v1.x/**" in str(line.call("swarmmail_reserve", {"paths": [f"{tmp_path}/v1.x/"]}))
    assert from_workspace_top(str(tmp_path)) == "."


@pytest.mark.parametrize("host", ["", "x" * 300, "\udcff"])
def test_an_address_that_is_empty_or_no_name_opens_no_port(host):
    with pytest.raises(Refusal, match="Choose another"):
        listen_on(host, 0, "Choose another.")


def test_a_port_in_use_and_options_without_http_are_explained(served):
    port = served.url.split(":")[2].removesuffix("/mcp")
    assert "Choose another --port" in served.project.swarm("mcp", "--http", "--port", port, code=1).stderr
    assert "--port needs --http" in served.project.swarm("mcp", "--port", port, code=2).stderr
