"""Only the person who launched the page gets in."""

import json
import os
import shlex
import socket
import subprocess
import sys

import psutil
import pytest
from starlette.datastructures import Headers

from cli.ui.access import TICKET_SECONDS, Access, require_own_account
from cli.ui.pages.routes import ROUTES
from hive.errors import Refusal
from hive.tools import hive_create, hive_query
from tests.swarm.bench import step

NEW_CELL = json.dumps({"title": "Made"})


def test_nothing_is_shown_or_done_without_the_key_or_from_another_site(session, ui):
    hive_create(session, "Private")
    refused = [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "Bearer é.é"}, 401),
        ({"Authorization": None, "Cookie": f"key={ui.key}"}, 401),
        ({"Host": f"rebound.invalid:{ui.port}"}, 421),
        ({"Host": "127.0.0.1.rebound.invalid"}, 421),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ]
    for headers, status in refused:
        for request in (
            ("GET", "/hive", None),
            ("POST", "/do/hive_create", NEW_CELL),
            ("POST", "/enter", None),
        ):
            reply = ui.send(*request, headers)
            assert reply.status == status and "Private" not in reply.text and ui.key not in reply.text
    shell = ui.send("GET", "/hive", headers={"Authorization": None, "Accept": "text/html"})
    assert shell.status == 200 and "Private" not in shell.text and "Ticket" not in shell.headers
    assert "default-src 'none'" in shell.headers["Content-Security-Policy"]

    assert ui.send("GET", "/do/hive_create?title=Made").status == 404
    assert ui.send("POST", "/do/token_create", '{"name": "a"}').status == 404
    assert ui.send("POST", "/do/hive_create", "[").status == 409
    assert ui.send("POST", "/do/hive_create", headers={"Content-Length": "5000000"}).status == 413
    assert hive_query(session)["total"] == 1
    listening = psutil.Process(ui.process.pid).net_connections()
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_a_ticket_works_once_and_not_for_long():
    now = 1_000
    access = Access(lambda: now)
    first, second = (Headers({"authorization": f"Bearer {access.new_ticket()}"}) for _ in range(2))
    with pytest.raises(Refusal):
        access.require_key(first)
    with pytest.raises(Refusal):
        Access(lambda: now).exchange(first)
    assert access.exchange(first) == access.key
    with pytest.raises(Refusal):
        access.exchange(first)
    now += TICKET_SECONDS + 1
    with pytest.raises(Refusal):
        access.exchange(second)


def test_a_printed_address_works_once_so_a_browsers_history_lets_nobody_in(launch):
    ui = launch("--no-open", stderr=subprocess.PIPE)
    following = next(line for line in ui.process.stderr if "#key=" in line).strip().partition("#key=")[2]

    def status(method, path, ticket):
        return ui.send(method, path, headers={"Authorization": f"Bearer {ticket}"}).status

    assert [status("POST", "/enter", ui.printed), status("GET", "/hive", following)] == [401, 401]
    assert [status("POST", "/enter", following) for _ in range(2)] == [200, 401]


def test_the_ticket_that_opens_the_browser_needs_a_caller_in_the_persons_account():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as ours,
    ):
        ports = ours.getsockname()[1], server.getsockname()[1]
        require_own_account(ports)
        with pytest.raises(Refusal):  # as for a socket whose process is another user's
            require_own_account((ports[1], ports[1]))


def test_a_worker_that_has_the_key_can_still_do_nothing(session, bench, ui):
    script = f"""
import http.client
connection = http.client.HTTPConnection("127.0.0.1", {ui.port})
connection.request("POST", "/do/hive_create", {NEW_CELL!r}, {{"Authorization": "Bearer {ui.key}"}})
print(connection.getresponse().status)"""
    run = bench.run(step("Try", f"{sys.executable} -c {shlex.quote(script)} > status", ["status"]))
    assert bench.show(run, "status") == "403"
    assert hive_query(session, text="Made")["total"] == 0
    ui.do("hive_create", title="Made")


def test_reading_changes_nothing_and_the_key_is_written_nowhere(project, session, bench, home, ui):
    run = bench.run(step("First", "echo a > a", ["a"]))
    cell = run["subtasks"][0]["id"]
    parts = {"{run}": run["run"], "{task:path}": cell, "{id:path}": cell, "{name}": "swarm"}
    paths = [path for path in ROUTES if path not in ("/{rest:path}", "/learning/pattern", "/commands/{id}")]
    for name, value in parts.items():
        paths = [path.replace(name, value) for path in paths]
    ui.get("/learning")  # the first reader makes the tables
    before = list(session.store.db.iterdump()), project.git("for-each-ref")
    for path in paths:
        assert ui.key not in ui.get(path)
    assert (list(session.store.db.iterdump()), project.git("for-each-ref")) == before

    server = psutil.Process(ui.process.pid)
    assert ui.key not in str([server.cmdline(), server.environ()])
    files = [path for folder in (project.root, home) for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if ui.key.encode() in path.read_bytes()]


def test_a_page_that_an_agent_launched_cannot_approve(bench, launch):
    run = bench.run(step("First", "touch a", ["a"]), pattern="hive")
    ui = launch("--no-open", env=os.environ | {"CLAUDECODE": "1"})
    assert "Only a person" in ui.do("approve", 403, run=run["run"], hash=run["approval"]["hash"])["error"]


def test_a_taken_port_and_a_worker_are_refused(project, ui):
    assert "Choose another --port" in project.swarm("ui", "--no-open", "--port", ui.port, code=1).stderr
    assert "A worker cannot" in project.swarm("ui", "--no-open", code=1, env={"SWARM_WORKER": "1"}).stderr
