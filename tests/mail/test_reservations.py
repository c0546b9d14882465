import json
import subprocess
import sys

import pytest

from cli import dispatch
from hive.tool import TOOLS
from hive.tools import hive_create, hive_start
from mail.reservations import queue
from mail.reservations.queue import ReservationRequest, join
from mail.tools import (
    holds_of,
    retire,
    swarmmail_force_release,
    swarmmail_holds,
    swarmmail_inbox,
    swarmmail_read_message,
    swarmmail_release,
    swarmmail_reserve,
    swarmmail_send,
)
from tests.mail.helpers import in_background, refusal
from tests.support.project import PATIENCE
from tests.swarm.bench import wait_until

# Separate processes, all let go at once on a repository with no database yet.
RACE = """
import json, os, sys
import filelock, mail.migrations
from hive.errors import Refusal
from hive.session import open_session
from mail.tools import swarmmail_reserve

gate, opener = os.pipe()
for number in range(32):
    if not os.fork():
        os.close(opener)
        os.read(gate, 1)
        with open_session(".", f"w{number}") as session:
            try:
                result = swarmmail_reserve(session, [f"own/{number}", ["src/a.py", "./src/*.py"][number % 2]])
            except Refusal as refused:
                result = refused.as_json()
        os.write(1, (json.dumps(result) + "\\n").encode())
        os._exit(0)
os.close(opener)
"""


def queued(project, session, name, paths, **arguments):
    future = in_background(project, name, swarmmail_reserve, paths, wait_seconds=PATIENCE, **arguments)
    wait_until(lambda: name in [one["agent"] for one in swarmmail_holds(session)["waiting"]])
    return future


def test_of_32_processes_one_gets_the_path_and_the_others_are_told_who(project):
    done = subprocess.run([sys.executable, "-c", RACE], cwd=project.root, capture_output=True, text=True)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(results) == 32, done.stderr
    (winner,) = [result["agent_name"] for result in results if "granted" in result]
    told = [result["error"]["conflicts"][0]["holder"] for result in results if "error" in result]
    assert told == [winner] * 31
    assert project.call("swarmmail_holds")["total"] == 2


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize(
    "pair",
    [
        ("src/*.py", "src/**"),
        ("src/a*.py", "src/*b.py"),
        ("./src/a.py", "src/a.py"),
        ("**/*.py", "src/deep/a.py"),
        ("{docs,Src}/x", "Src/x/y"),
    ],
)
def test_overlapping_patterns_are_refused_in_both_orders(alice, bob, pair, flip):
    held, wanted = reversed(pair) if flip else pair
    swarmmail_reserve(alice, [held])
    assert refusal(swarmmail_reserve, bob, [wanted]).code == "conflict"


def test_a_refusal_grants_nothing_and_says_who_why_and_until_when(alice, bob):
    until = swarmmail_reserve(alice, ["src/*.py"], reason="hv-1: login")["expires_at"]
    message = refusal(swarmmail_reserve, bob, ["docs", "src/**"]).message
    assert all(part in message for part in ("alice", "hv-1: login", until, "src/x.py"))
    assert refusal(swarmmail_reserve, bob, ["docs", "../elsewhere"]).code == "invalid"
    assert holds_of(bob.store, "bob") == []


def test_shared_holds_keep_out_only_exclusive_ones(alice, bob):
    swarmmail_reserve(alice, ["src"], exclusive=False)
    swarmmail_reserve(bob, ["src/a.py"], exclusive=False)
    assert "bob shares src/a.py" in refusal(swarmmail_reserve, alice, ["src"]).message
    swarmmail_release(bob)
    assert holds_of(alice.store, "alice") == []
    swarmmail_reserve(alice, ["src"])
    assert refusal(swarmmail_reserve, bob, ["src/a.py"], exclusive=False).code == "conflict"


def test_holds_expire_unless_renewed(clock, alice, bob):
    swarmmail_reserve(alice, ["a", "b"], ttl_seconds=60, reason="login")
    clock.advance(50)
    swarmmail_reserve(alice, ["./a"], ttl_seconds=60)
    clock.advance(20)
    assert holds_of(alice.store, "alice") == ["a"]
    assert swarmmail_reserve(bob, ["b"])["granted"] == ["b"]
    assert "login" in refusal(swarmmail_reserve, bob, ["a"]).message
    assert refusal(swarmmail_reserve, alice, ["b"]).code == "conflict"


def test_release_ends_only_my_holds_inside_what_i_name(alice, bob):
    swarmmail_reserve(alice, ["src/a.py", "src/lib/*.py", "docs/**", "app/[id].tsx"])
    swarmmail_reserve(bob, ["src/b.py"])
    assert swarmmail_release(alice, []) == {"released": []}
    assert swarmmail_release(alice, ["docs/a.md"]) == {"released": [], "still_held": ["docs/**"]}
    assert sorted(swarmmail_release(alice, ["./src/"])["released"]) == ["src/a.py", "src/lib/*.py"]
    assert swarmmail_release(alice, ["app/[id].tsx"])["released"] == ["app/[id].tsx"]
    assert swarmmail_release(alice)["released"] == ["docs/**"]
    assert holds_of(bob.store, "bob") == ["src/b.py"]


@pytest.mark.parametrize(
    ("tool", "arguments"), [("hive_close", {"reason": "Done"}), ("hive_update", {"status": "closed"})]
)
def test_closing_my_last_cell_releases_my_holds(alice, tool, arguments):
    cells = [hive_start(alice, hive_create(alice, title)["id"])["id"] for title in ("Form", "Store")]
    swarmmail_reserve(alice, ["src"])
    closed = [dispatch.call(alice, TOOLS[tool], {"id": cell, **arguments}) for cell in cells]
    assert [cell.get("released") for cell in closed] == [None, ["src"]]
    swarmmail_reserve(alice, ["docs"])
    dispatch.call(alice, TOOLS[tool], {"id": cells[1], **arguments})  # a retry, which closes nothing
    assert holds_of(alice.store, "alice") == ["docs"]


def test_a_person_can_force_a_release_and_the_holder_is_told(session, alice, bob):
    swarmmail_reserve(alice, ["src/**", "docs"])
    assert refusal(swarmmail_force_release, bob, ["src/a.py"]).code == "forbidden"
    swarmmail_force_release(session, ["src/a.py"], reason="Hotfix")
    assert holds_of(session.store, "alice") == ["docs"]
    (told,) = swarmmail_inbox(alice, urgent_only=True)["messages"]
    assert "src/**" in told["subject"] and "Hotfix" in swarmmail_read_message(alice, told["id"])["body"]


def test_waiters_are_served_in_turn(project, session, alice):
    swarmmail_reserve(alice, ["a"])
    line = {name: queued(project, session, name, ["a"]) for name in ("w1", "w2", "w3")}
    holder = "alice"
    for name, waiter in line.items():
        retire(session.store, holder)
        assert waiter.result(PATIENCE)["granted"] == ["a"]
        holder = name


def test_a_newcomer_cannot_starve_a_waiter_but_a_holder_can_go_on(project, session, alice, bob):
    swarmmail_reserve(alice, ["a"])
    waiter = queued(project, session, "w1", ["a", "b", "c"])
    assert "w1 is first in line for b" in refusal(swarmmail_reserve, bob, ["b"]).message
    assert swarmmail_reserve(alice, ["a", "c"])["granted"] == ["a", "c"]
    swarmmail_release(alice)
    assert waiter.result(PATIENCE)["granted"] == ["a", "b", "c"]


def test_a_wait_that_would_deadlock_is_refused(project, session, alice, bob, carol):
    for agent, path in ((alice, "a"), (bob, "b"), (carol, "c")):
        swarmmail_reserve(agent, [path])
    first, second = queued(project, session, "alice", ["b"]), queued(project, session, "bob", ["c"])
    assert "deadlock: alice waits" in refusal(swarmmail_reserve, carol, ["a"], wait_seconds=PATIENCE).message
    swarmmail_release(carol)
    assert second.result(PATIENCE)["granted"] == ["c"]
    swarmmail_release(bob)
    assert first.result(PATIENCE)["granted"] == ["b"]


def test_a_waiter_that_timed_out_keeps_its_place_but_blocks_nobody(project, session, alice, bob, carol):
    swarmmail_reserve(alice, ["a"])
    assert "keep your place" in refusal(swarmmail_reserve, bob, ["a", "b"], wait_seconds=0.05).message
    swarmmail_reserve(carol, ["b"], ttl_seconds=0.2)
    later, again = queued(project, session, "w1", ["a"]), queued(project, session, "bob", ["a", "b"])
    swarmmail_release(alice)
    assert again.result(PATIENCE)["granted"] == ["a", "b"]
    swarmmail_release(bob)
    assert later.result(PATIENCE)["granted"] == ["a"]


def test_a_waiter_that_died_soon_stops_holding_up_the_line(clock, alice):
    join(alice.store, ReservationRequest("dead", ["a"], True))
    assert refusal(swarmmail_reserve, alice, ["a"]).code == "conflict"
    clock.advance(queue.LEASE_SECONDS + 1)
    assert swarmmail_reserve(alice, ["a"])["granted"] == ["a"]


def test_a_waiter_that_lives_renews_its_place(project, alice, monkeypatch):
    def lapses_at():
        return alice.store.db.execute("SELECT max(waiting_until) FROM mail_waiters").fetchone()[0]

    monkeypatch.setattr(queue, "LEASE_SECONDS", 0.1)
    swarmmail_reserve(alice, ["a"])
    waiter = in_background(project, "w1", swarmmail_reserve, ["a"], wait_seconds=2 * PATIENCE)
    first = wait_until(lapses_at)
    wait_until(lambda: lapses_at() > first)
    swarmmail_release(alice)
    assert waiter.result(PATIENCE)["granted"] == ["a"]


def test_mail_and_holds_never_reach_git(project, alice):
    swarmmail_reserve(alice, ["private-path"])
    swarmmail_send(alice, ["user"], "private-subject", "")
    hive_create(alice, "shared-title")
    alice.store.flush()
    stored = project.git("log", "-p", "--all")
    assert "shared-title" in stored and "private" not in stored
