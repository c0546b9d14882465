"""The stored repository of format 1, which every release must open."""

import json

import pytest

from hive import tools as hive
from hive.doctor import examine
from hive.session import open_session
from learning import tools as learning
from mail import tools as mail
from tests.fixtures.stored import restore_database, restore_git

pytestmark = pytest.mark.usefixtures("alone_with_stored_runs")


@pytest.fixture
def stored(tmp_path):
    return restore_git("format-1", tmp_path / "stored")


def stop_the_clock(session, seconds_later=60):
    """At the time of making, since claims and holds expire and outcomes decay."""
    made = session.store.db.execute("SELECT max(json_extract(line, '$.at')) FROM operations").fetchone()[0]
    session.store.now = lambda: made + seconds_later


def check_shared_state(session):
    cells = {cell["title"]: cell for cell in hive.hive_query(session)["cells"]}
    assert {title: cell["status"] for title, cell in cells.items()} == {
        **dict.fromkeys(("Add OAuth", "Login", "Imported"), "open"),
        **dict.fromkeys(("Write the notes", "First note", "Second note"), "closed"),
        "Token store": "in_progress",
    }
    cell = hive.hive_show(session, cells["Token store"]["id"])
    assert (cell["assignee"], cell["priority"], cell["labels"]) == ("alice", 0, ["auth"])
    assert cell["links"] == [{"type": "discovered-from", "id": "bd-1"}]
    assert cells["Login"]["depends_on"] == [cell["id"]]
    assert cell["comments"][0]["text"] == "It is on ████████"
    assert cell["handoffs"][0]["remaining"] == ["Refresh on 401"]
    actions = ["create", "edit", "comment", "edit", "claim", "handoff"]
    assert [entry["action"] for entry in cell["history"]] == actions
    assert hive.hive_show(session, "bd-1")["extra"] == {"design": "Kept as it is"}
    assert hive.hive_query(session, text="tracker")["cells"] == hive.hive_ready(session)["cells"] != []

    report = learning.learning_report(session)
    maturity = {pattern["name"]: pattern["maturity"] for pattern in report["patterns"]}
    assert maturity == {"file-based": "deprecated", "risk-based": "proven"}
    assert (report["outcomes"], report["models"][0]["cost_usd"]) == (5, 1)  # the run counts once
    found = learning.memory_find(session, "tokens")["results"]
    assert [(each["content"], each["tags"]) for each in found] == [("Refresh tokens rotate on use", ["auth"])]


def test_the_branch_alone_gives_all_shared_state(stored):
    with open_session(stored.root) as session:
        stop_the_clock(session)
        check_shared_state(session)


def test_an_index_from_the_first_release_learns_of_parents_and_unspaced_words(session):
    child = hive.hive_create(session, "修复登录", parent_id=hive.hive_create(session, "Parent")["id"])["id"]
    hive.hive_query(session, text="parent")
    session.store.db.executescript(
        """UPDATE cells SET ready_at = 0; UPDATE cell_text SET title = replace(title, ' ', '');
        DELETE FROM _sqlite_migrations WHERE name = 'hold_parents_and_index_text_again'"""
    )
    session.store.db.close()
    session.store.connect()
    assert [cell["id"] for cell in hive.hive_ready(session)["cells"]] == [child]
    assert hive.hive_stats(session)["ready"] == hive.hive_query(session, text="登录")["total"] == 1


def test_the_database_opens_with_its_mail_holds_and_run(stored):
    restore_database("format-1", stored)
    with open_session(stored.root) as session:
        stop_the_clock(session)
        check_shared_state(session)
        assert mail.holds_of(session.store, "alice") == ["auth/**"]
        assert mail.swarmmail_inbox(session.acting_as("alice"))["messages"][0]["subject"] == "Re: Schema"
        assert mail.swarmmail_search(session, "table")["messages"][0]["from"] == "alice"
        hive.hive_create(session, "Written by a later release")
    assert {finding.status for finding in examine(session.store.repo)} == {"ok"}
    run = json.loads(stored.swarm("orchestrate", "status", "--json").stdout)
    assert [run["status"], *(each["status"] for each in run["subtasks"])] == ["completed", "merged", "merged"]
    assert "Second note" in stored.swarm("report").stdout
    stored.swarm("learn", "report")  # which judges the stored run as a whole
    with open_session(stored.root) as session:
        assert [row[0] for row in session.store.db.execute("SELECT id FROM learning_runs")] == [run["run"]]
