"""A cell stays in review until its code lands, by whatever way."""

import json

import pytest

from hive.cells.landing import noticing
from hive.errors import Refusal
from hive.session import open_session
from hive.tools import (
    export_lines,
    get_cell,
    hive_create,
    hive_import,
    hive_ready,
    hive_show,
    hive_start,
    hive_status,
    hive_sync,
    why_missing,
)
from swarm.api.control import swarm_cancel
from swarm.api.landing import swarm_land
from swarm.api.purging import swarm_purge
from swarm.api.status import swarm_status
from swarm.records.record import Record
from tests.support.project import Project
from tests.swarm.bench import OWN_FILE, states, step

LINES = "".join(f"{number}\n" for number in range(9))


@pytest.fixture
def done(bench, project):
    project.commit({"list": LINES})
    return bench.run(step("a", "sed -i.old s/4/four/ list; rm list.old"), step("b", "touch b", needs=[0]))


def statuses(session, done):
    session.store.refresh()
    ids = [done["epic_id"], *(each["id"] for each in done["subtasks"])]
    return [get_cell(session.store, id)["status"] for id in ids]


def ready(session):
    return [cell["title"] for cell in hive_ready(session)["cells"]]


def squash(project, branch, message="Something else"):
    project.git("merge", "-q", "--squash", branch)
    project.git("commit", "-qm", message)


def test_a_merge_a_rebase_or_a_squash_closes_the_cells(project, session, done, tmp_path):
    def squash_with_more(clone, branch):
        clone.git("merge", "-q", "--squash", branch)
        clone.commit({"more": ""})

    def squash_then_edit(clone, branch):
        squash(clone, branch)
        clone.commit({"list": "Replaced\n"})

    hive_create(session, "Next", depends_on=[done["epic_id"]])
    session.store.flush()
    ways = [
        lambda clone, branch: clone.git("merge", "-q", "--no-edit", branch),
        lambda clone, branch: clone.git("cherry-pick", f"main..{branch}"),
        squash_with_more,
        squash_then_edit,
    ]
    for number, way in enumerate(ways):
        clone = project.clone(tmp_path / f"clone{number}")
        clone.commit({"list": LINES.replace("2", "two")})
        with open_session(clone.root) as theirs:
            assert (ready(theirs), statuses(theirs, done)) == ([], ["in_review"] * 3)
            way(clone, f"origin/{done['branch']}")
            assert (ready(theirs), statuses(theirs, done)) == (["Next"], ["closed"] * 3), number
            assert "warnings" not in hive_start(theirs)


def test_only_what_has_landed_closes_and_the_run_hears_of_it(project, session, done):
    project.git("switch", "-qc", "trial", done["branch"])
    hive_status(session)
    assert statuses(session, done) == ["in_review"] * 3
    project.git("switch", "-q", "main")
    project.commit({"other": ""})
    project.git("cherry-pick", f"{done['branch']}~")
    assert "landed" not in swarm_status(session)
    assert statuses(session, done) == ["in_review", "closed", "in_review"]
    project.git("cherry-pick", done["branch"])
    project.git("branch", "-qD", "trial")
    assert (swarm_status(session)["landed"], statuses(session, done)) == ("main", ["closed"] * 3)
    assert Record(session.store, done["run"]).events()[-1][1].commit == project.git("rev-parse", "main")
    assert swarm_purge(session)["purged"] == [done["run"]]


def test_no_history_is_read_while_no_branch_has_moved(project, session, done, monkeypatch):
    read, history = [], noticing.History
    monkeypatch.setattr(noticing, "History", lambda *given: read.append(history(*given)) or read[-1])
    commits = [project.commit({"x": ""})]
    ready(session)
    ready(session)
    commits.append(project.commit({"y": ""}))
    ready(session)
    assert [list(each.messages) for each in read] == [[commit] for commit in commits]


def test_a_teammate_sees_a_squash_without_the_runs_branch_and_not_a_forks(project, session, done, tmp_path):
    remote = Project.create(tmp_path / "remote", "--bare")
    project.git("remote", "add", "origin", str(remote.root))
    project.git("push", "-q", "origin", "main")
    hive_sync(session)
    squash(project, done["branch"])
    clone = remote.clone(tmp_path / "clone")
    clone.git("fetch", "-q", str(project.root), "main:refs/remotes/fork/main")
    with open_session(clone.root) as theirs:
        hive_sync(theirs)
        assert statuses(theirs, done) == ["in_review"] * 3
        project.git("push", "-q", "origin", "main")
        clone.git("fetch", "-q")
        assert hive_sync(theirs)["pushed"] == 3
        assert get_cell(theirs.store, done["epic_id"])["close_reason"].startswith("Landed on origin/main")


def test_no_dependant_starts_on_a_base_that_lacks_its_prerequisite(bench, project, session, done):
    bench.agent(OWN_FILE)
    epic = hive_create(session, "Later", type="epic")["id"]
    inside = hive_create(session, "Inside", parent_id=epic, depends_on=[done["subtasks"][1]["id"]])["id"]
    alone = hive_create(session, "Alone", depends_on=[done["epic_id"]])["id"]
    waiting = bench.run(epic=epic, pattern="ultrawork")
    assert waiting["status"] == "blocked" and done["branch"] in waiting["warnings"][0]

    project.git("branch", "old")
    swarm_land(session, done["run"])
    assert bench.prompts("worker") == []
    assert {"b", inside} <= set(bench.files(bench.resume()))
    project.git("switch", "-q", "old")
    with pytest.raises(Refusal, match="landed on main"):
        bench.run(task=alone, pattern="ralph", gates=["true"])
    assert "landed on main" in hive_start(session, alone)["warnings"][0]
    project.commit({"other": ""})
    project.git("rebase", "-q", "old", "main")
    project.git("revert", "--no-edit", "HEAD")
    assert "was reverted" in why_missing(session.store, done["epic_id"], "HEAD")
    assert why_missing(session.store, done["subtasks"][0]["id"], "HEAD") == ""
    project.git("revert", "--no-edit", "HEAD")
    assert why_missing(session.store, done["epic_id"], "HEAD") == ""


def test_a_run_that_has_merged_work_takes_in_its_prerequisite_when_that_lands(bench, project, session, done):
    bench.agent(f'{OWN_FILE}; test "$SWARM_TITLE" = Free || test -e b')
    epic = hive_create(session, "Later", type="epic")["id"]
    free = hive_create(session, "Free", parent_id=epic)["id"]
    inside = hive_create(session, "Inside", parent_id=epic, depends_on=[done["epic_id"]])["id"]
    assert states(bench.run(epic=epic, pattern="ultrawork", gates=["true"])) == [
        ("merged", 1),
        ("pending", 0),
    ]
    assert bench.resume()["status"] == "blocked"
    squash(project, done["branch"])
    later = bench.resume()
    assert (later["verification"], states(later)) == ("verified", [("merged", 1)] * 2)
    swarm_land(session)
    assert {"b", free, inside} <= set(project.git("ls-files").split())


@pytest.mark.parametrize("how", ["deleted", "purged"])
def test_abandoned_work_reopens_its_cells(project, session, done, how):
    if how == "purged":
        swarm_purge(session, done["run"], force=True)
    else:
        project.git("branch", "-c", done["branch"], "swarm/kept")
        project.git("branch", "-D", done["branch"])
        assert ready(session) == []
        project.git("branch", "-m", "swarm/kept", done["branch"])
        assert ready(session) == []
        project.git("branch", "-D", done["branch"])
        assert "reopened" in swarm_status(session)["reason"]
    assert (ready(session), statuses(session, done)) == (["a"], ["open"] * 3)
    assert how in hive_show(session, done["subtasks"][0]["id"])["comments"][-1]["text"]


def test_a_cancelled_run_gives_its_cells_back_until_it_lands(bench, session):
    failed = bench.run(step("a", "touch a"), step("b", "false"), attempts=1)
    assert statuses(session, failed) == ["open", "in_review", "open"]
    swarm_cancel(session)
    assert statuses(session, failed) == ["open"] * 3
    swarm_land(session, partial=True)
    assert statuses(session, failed) == ["open", "closed", "open"]


def test_the_first_release_reads_it_as_blocked_and_an_export_keeps_it(project, session, done, tmp_path):
    journal = project.git("grep", "-h", "cell.edit", "hive-state").splitlines()
    written = [json.loads(line)["data"].get("set", {}) for line in journal]
    assert {each["status"] for each in written if {"status", "review"} <= each.keys()} == {"blocked"}

    # This is how that release has indexed such cells, by the time that its user upgrades.
    with session.store.transaction():
        session.store.db.execute("UPDATE cells SET stage = 2, state = json_set(state, '$.status', 'blocked')")
        session.store.db.execute("DELETE FROM _sqlite_migrations WHERE name = 'index_cells_in_review'")
    with open_session(project.root) as upgraded:
        assert statuses(upgraded, done) == ["in_review"] * 3
        (tmp_path / "issues.jsonl").write_text("\n".join(export_lines(upgraded.store)))
    other = project.clone(tmp_path / "other", "--single-branch")
    with open_session(other.root) as theirs:
        hive_import(theirs, tmp_path / "issues.jsonl")
        assert statuses(theirs, done) == ["in_review"] * 3
        other.git("pull", "-q", "origin", done["branch"])
        assert (ready(theirs), statuses(theirs, done)) == ([], ["closed"] * 3)


def test_a_newer_journal_format_does_not_block_cancel(bench, project, tmp_path):
    bench.run(step("a", "touch a"), step("b", "false"), attempts=1)
    newer = project.clone(tmp_path / "newer", "--branch", "hive-state")
    newer.commit({"hive.json": '{"format": 99}'})
    project.git("remote", "add", "origin", str(newer.root))
    project.git("fetch", "-q")
    assert "newer" in project.call("hive_ready")["warnings"][0]
    assert bench.command("cancel")["status"] == "cancelled"
