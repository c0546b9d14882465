import json
import shutil
import subprocess
import sys
from datetime import date, timedelta

import pytest

from hive.doctor import examine
from hive.session import open_session
from hive.tools import export_lines, hive_comment, hive_create, hive_show
from learning.tools import learning_report, memory_export, memory_remove, memory_store
from tests.hive.clones import refused
from tests.learning.helpers import attempt, finish

TOMORROW = str(date.today() + timedelta(days=1))


def notes(store):
    found = []
    store.follow("test", ("note",), lambda news: found.extend(one.data["text"] for one in news), ())
    return found


def statuses(repo):
    return {finding.check: finding.status for finding in examine(repo)}


def everything(session, id):
    cells = {"shown": hive_show(session, id), "exported": list(export_lines(session.store))}
    return cells | memory_export(session) | {"report": learning_report(session, as_of=TOMORROW)}


@pytest.mark.parametrize("damage", ["deleted", "overwritten", "cut short", "fresh clone"])
def test_everything_comes_back_from_git(project, tmp_path, damage):
    with open_session(project.root) as session:
        id = hive_create(session, "Kept")["id"]
        hive_comment(session, id, "A comment")
        memory_store(session, "The cache is per user", "cache")
        memory_remove(session, memory_store(session, "A wrong memory")["id"])
        finish(session, False, 4, strategy="file-based")
        attempt(session, True, model="m", cost_usd=1)
        before = everything(session, id)
    assert before["report"]["warnings"] and before["report"]["models"] and len(before["memories"]) == 1
    path = project.root / ".git/hive/hive.db"
    if damage == "fresh clone":
        project = project.clone(tmp_path / "fresh")
    elif damage == "deleted":
        shutil.rmtree(path.parent)
    else:
        path.write_bytes(b"garbage!" * 999 if damage == "overwritten" else path.read_bytes()[:9000])
    with open_session(project.root) as session:
        assert everything(session, id) == before
    assert len(list(path.parent.glob("damaged-*.db"))) == (damage in ("overwritten", "cut short"))


def test_a_running_process_survives_the_deletion_of_its_database(hive):
    hive.new("Flushed")
    hive.store.flush()
    hive.new("Not flushed")
    shutil.rmtree(hive.store.repo.state_dir)
    hive.store.refresh()
    assert hive.titles() == ["Flushed", "Not flushed"]


def test_doctor_rebuilds_a_wrong_index_and_resets_followers(hive):
    hive.new("Kept")
    hive.store.record("note", "n", {"text": "One"}, "someone")
    assert (notes(hive.store), notes(hive.store)) == (["One"], [])
    assert set(statuses(hive.store.repo).values()) == {"ok"}
    hive.store.db.execute("UPDATE cells SET ready_at = NULL")
    hive.store.db.execute("UPDATE operations SET line = replace(line, 'Kept', 'Lost')")
    assert statuses(hive.store.repo)["index"] == "repaired"
    assert [cell["title"] for cell in hive.ready()["cells"]] == ["Kept"]
    assert notes(hive.store) == ["One"]


PLAN = {"epic": {"title": "Docs"}, "subtasks": [{"title": "Write", "files": ["docs"]}]}


def test_doctor_saves_unflushed_and_local_state_from_a_damaged_database(hive):
    hive.project.call("swarmmail_reserve", paths=["src/**"], agent_name="holder")
    hive.project.swarm("token", "create", "visitor")
    run = hive.project.call("swarm_run", plan=PLAN, hosted=True)["run"]
    id = hive.new("Flushed")
    hive.store.flush()
    hive.update(id, title="Not flushed")
    db = hive.store.db
    page = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'cells'").fetchone()[0]
    db.close()
    with hive.store.path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"garbage!" * 512)
    report = json.loads(hive.project.swarm("doctor", "--json").stdout)
    assert report["checks"][0]["status"] == "repaired"
    assert hive.project.call("hive_show", id=id)["title"] == "Not flushed"
    assert "visitor" in hive.project.swarm("token", "list").stdout
    assert run in hive.project.swarm("orchestrate", "list").stdout
    assert (
        hive.project.refusal("swarmmail_reserve", paths=["src/a"], agent_name="other")["code"] == "conflict"
    )


def test_doctor_writes_a_broken_branch_again(hive):
    for title in "AB":
        hive.new(title)
        hive.store.flush()
    tip = hive.git("rev-parse", "hive-state")
    (hive.project.root / ".git/objects" / tip[:2] / tip[2:]).unlink()
    hive.new("C")
    assert "swarm doctor" in refused("git", hive.store.flush)
    assert statuses(hive.store.repo)["branch"] == "repaired"
    shutil.rmtree(hive.store.repo.state_dir)
    hive.store.refresh()
    assert hive.titles() == ["A", "B", "C"]


# Forks its workers, which is many times cheaper than starting each interpreter.
CROWD = """
import os, signal, sys, time
import dulwich.object_store, hive.journal.reconcile, hive.journal.objects
from hive.errors import Refusal
from hive.journal import refs
from hive.session import open_session
from hive.tools import *

def say(text):
    os.write(1, f"{text}\\n".encode())

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

def die_holding_ref_lock(repo, *_):
    (repo.common_dir / "refs/heads/hive-state.lock").touch()
    die()

def claim(session, number):
    try:
        say("won " + hive_start(session, sys.argv[3])["assignee"])
    except Refusal as refusal:
        say(f"{refusal.code} {refusal.details['holder']}")

def write(session, number):
    for step in range(6):
        say(hive_create(session, f"Cell {number} {step}")["id"])
        hive_ready(session)
        if step == 2 and number == 0:
            with session.store.transaction():
                hive_create(session, "Never acknowledged")
                die()
        if step == 2 and number in (1, 2):
            refs.move = die if number == 1 else die_holding_ref_lock
        if step == 2 and number == 3:
            hive.journal.reconcile._Pass._finish = die
        if step % 2:
            session.store.flush()

gate, opener = os.pipe()
for number in range(int(sys.argv[2])):
    if not os.fork():
        os.close(opener)
        os.read(gate, 1)
        with open_session(".", f"agent-{number}") as session:
            globals()[sys.argv[1]](session, number)
        sys.exit()
os.close(opener)
for number in range(int(sys.argv[2])):
    os.wait()
"""


def crowd(project, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", CROWD, *arguments], cwd=project.root, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_of_32_processes_one_wins_the_claim_and_the_rest_are_told_who(hive):
    said = sorted(crowd(hive.project, "claim", "32", id := hive.new()))
    winner = hive.show(id)["assignee"]
    assert said == [f"conflict {winner}"] * 31 + [f"won {winner}"]


def test_acknowledged_writes_survive_killed_processes_and_their_locks(project, clone, tmp_path):
    acknowledged = crowd(project, "write", "16")
    assert 12 * 6 < len(acknowledged) < 16 * 6
    acknowledged.append(project.call("hive_create", title="The next caller")["id"])
    assert sorted(clone(root=project.clone(tmp_path / "fresh").root).exported()) == sorted(acknowledged)
