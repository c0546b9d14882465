import json
import os
import random
import signal

import pytest

from benchmarks.backlog import Trial
from cli.shell.run_watcher import RunWatcher
from hive.errors import Refusal
from hive.session import open_session
from hive.tools import (
    get_cell,
    hive_close,
    hive_defer,
    hive_import,
    hive_reopen,
    hive_show,
    hive_sync,
    hive_update,
)
from swarm.api.backlog import open_backlog
from swarm.api.digest import digest
from swarm.backlog import bids, supervisor
from swarm.model.backlog import BacklogOptions
from swarm.tools import swarm_purge
from tests.support.project import PATIENCE
from tests.swarm.bench import NO_FINDINGS, answer, finding, report, step, until_file, wait_until
from tests.swarm.test_tracker import cell

WORK = 'echo "$SWARM_TITLE" >> "$OUT/worked"; echo "$SWARM_TITLE" > "$SWARM_TITLE"'
COSTS = """echo '{"swarm_usage": {"cost_usd": 0.5, "tokens": 10}}'"""


def work(project, budget=None, workers=1, **options):
    with open_session(project.root) as session:
        record = open_backlog(session.store, BacklogOptions(**options), budget=budget, workers=workers)
        return digest(supervisor.supervise(session.store, record.run.id, session.cancelled))


def outcomes(summary):
    return {each["title"]: each["outcome"] for each in summary["cells"]}


def comments(session, id):
    return " ".join(each["text"] for each in hive_show(session, id)["comments"])


@pytest.fixture
def other(project, tmp_path):
    """A second clone of the project's remote."""
    project.git("clone", "-q", "--bare", ".", str(tmp_path / "remote.git"))
    project.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    project.git("clone", "-q", str(tmp_path / "remote.git"), str(tmp_path / "other"))
    with open_session(tmp_path / "other") as opened:
        yield opened


def test_ready_cells_land_in_priority_order_and_the_rest_say_why_not(bench, project, session):
    asks = report("blocked", reason="Which table?")
    bench.agent(f"case $SWARM_TITLE in fails) exit 1;; asks) says TOML || {{ {asks}; exit; }};; esac; {WORK}")
    low, urgent = cell(session, "low", priority=4), cell(session, "urgent", priority=0)
    cell(session, "after", depends_on=[urgent], priority=1)
    fails, asks = cell(session, "fails"), cell(session, "asks")
    cell(session, "held", depends_on=[fails])
    hive_defer(session, cell(session, "later"), "3d")
    hive_update(session, cell(session, "theirs"), assignee="teammate")
    done = bench.command("backlog", "--land", "--workers", "1", "--attempts", "1", code=1)

    assert bench.read("worked").split() == ["urgent", "after", "low"]
    assert outcomes(done) == dict.fromkeys(["urgent", "after", "low"], "landed") | {
        **dict.fromkeys(["fails", "asks"], "stuck"),
        **dict.fromkeys(["held", "later", "theirs"], "waiting"),
    }
    assert [get_cell(session.store, id)["status"] for id in (low, fails, asks)] == [
        "closed",
        "blocked",
        "blocked",
    ]
    assert "Which table?" in comments(session, asks) and "failed" in comments(session, fails)
    assert project.git("status", "--porcelain") == ""
    assert "no gate" in done["cells"][0]["unverified"].lower()
    assert bench.command("answer", asks, "TOML")["landed"] == "main"


def test_with_no_delivery_a_dependant_waits_for_the_landing(bench, project, session):
    bench.agent(WORK)
    cell(session, "b", depends_on=[cell(session, "a", labels=["Agent"])], labels=["agent"])
    cell(session, "unlabelled")
    assert outcomes(work(project, label="agent")) == {"a": "in_review", "b": "waiting"}
    assert not (project.root / "a").exists()
    bench.command("land")
    assert outcomes(work(project, label="agent")) == {"b": "in_review"}


def test_a_result_that_no_longer_fits_the_branch_is_done_afresh(bench, project, session):
    both = 'touch "$OUT/$SWARM_TITLE"; ' + until_file("a") + "; " + until_file("b")
    bench.agent(f'{both}; echo "$(cat line)$SWARM_TITLE" > line')
    project.commit({"line": "\n"})
    cell(session, "a"), cell(session, "b")
    assert outcomes(work(project, workers=2, land=True)) == {"a": "landed", "b": "landed"}
    assert (project.root / "line").read_text() in ("ab\n", "ba\n")


def test_cells_land_side_by_side_where_there_is_no_sandbox(bench, project, session):
    landed = "until [ -e $SWARM_CHECKOUT/a ]; do sleep 0.02; done"
    bench.agent(
        f'case $SWARM_TITLE in a) {until_file("b")};; b) touch "$OUT/b"; {landed};; esac; {WORK}',
        "sandbox.enabled = false",
    )
    cell(session, "a"), cell(session, "b")
    assert outcomes(work(project, workers=2, land=True)) == {"a": "landed", "b": "landed"}


def test_a_reopened_cell_starts_afresh_without_what_its_last_run_left(bench, project, session):
    asks = report("blocked", reason="How?")
    bench.agent(
        f'if [ "$SWARM_STEP" = build ]; then {WORK}; else {asks}; fi',
        reviewer=f"""says REWORDED && echo '{{"findings": []}}' || {finding("Wrong")}""",
    )
    id = cell(session, "a")
    first = work(project, land=True)
    assert outcomes(first) == {"a": "stuck"}
    assert work(project, land=True)["cells"] == []
    hive_update(session, id, description="REWORDED")
    hive_reopen(session, id)
    assert outcomes(work(project, land=True)) == {"a": "landed"}
    assert get_cell(session.store, id)["status"] == "closed"
    assert bench.command("status", first["cells"][0]["run"])["status"] == "cancelled"


def test_a_result_that_was_given_up_is_not_made_again_unasked(bench, project, session):
    bench.agent(WORK)
    id = cell(session, "a")
    project.git("branch", "-D", work(project)["cells"][0]["where"])
    work(project)
    assert get_cell(session.store, id)["status"] == "blocked" and bench.read("worked") == "a\n"
    hive_reopen(session, id)
    assert outcomes(work(project)) == {"a": "in_review"}


def test_the_budget_is_shared_and_a_new_backlog_finishes_what_the_last_began(bench, project, session):
    bench.agent(f"{COSTS}; {WORK}")
    for title in "abc":
        cell(session, title)
    first = work(project, budget=1, land=True)
    assert (first["status"], first["cost_usd"]) == ("over_budget", 1)
    assert outcomes(first) == {"a": "landed", "b": "unfinished", "c": "waiting"}
    second = work(project, budget=2, land=True)
    assert outcomes(second) == {"b": "landed", "c": "landed"}
    assert second["budget_usd"] == 2 and second["cost_usd"] == 0.5 * (len(bench.read("worked").split()) - 2)


def test_a_killed_backlog_goes_on_with_its_budget_and_its_branch(bench, project, session):
    bench.agent(f'{COSTS}; if [ $SWARM_TITLE = b ]; then touch "$OUT/up"; {until_file("go")}; fi; {WORK}')
    cell(session, "a"), cell(session, "b")
    running = bench.start("backlog", "--land", "--workers", "1", "--budget", "7")
    wait_until((bench.out / "up").exists)
    with pytest.raises(Refusal, match="is running"):
        work(project)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    assert swarm_purge(session)["purged"] == []
    (bench.out / "go").touch()
    cell(session, "c")
    project.git("switch", "-qc", "mine")
    done = bench.command("resume", "backlog")
    assert outcomes(done) == dict.fromkeys("abc", "landed")
    assert done["budget_usd"] == 7 and done["cost_usd"] >= 1.5
    assert project.git("show", "main:b", "main:c").split() == ["b", "c"] and not (project.root / "c").exists()


def test_a_broken_agent_does_not_use_up_the_backlog(bench, project, session, monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_FAILURES", 2)
    bench.agent("exit 1")
    for title in "abc":
        cell(session, title)
    done = work(project, attempts=1)
    assert (done["status"], outcomes(done)) == ("blocked", {"a": "stuck", "b": "stuck", "c": "waiting"})


def test_cells_that_a_broken_gate_stopped_start_again_by_themselves(bench, project, session, monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_SETBACKS", 1)
    bench.agent(WORK)
    project.commit({"Makefile": "test:\n\tfalse\n"})
    cell(session, "a"), cell(session, "b")
    assert outcomes(work(project, land=True)) == {"a": "stuck", "b": "waiting"}
    project.commit({"Makefile": "test:\n\ttrue\n"})
    assert outcomes(work(project, land=True)) == {"a": "landed", "b": "landed"}


def test_an_outsiders_issue_waits_for_approval_of_its_text(bench, project, session):
    def import_issues(body, updated):
        said = [{"body": "DRIVE-BY", "authorAssociation": "NONE", "createdAt": "2026-01-01T00:00:00Z"}]
        common = {"state": "OPEN", "comments": said, "updatedAt": f"2026-01-0{updated}T00:00:00Z"}
        issues = [
            {"number": 1, "title": "ours", "authorAssociation": "OWNER", **common},
            {"number": 2, "title": "theirs", "body": body, "authorAssociation": "CONTRIBUTOR", **common},
            {"number": 3, "title": "unknown", **common},
        ]
        (bench.out / "issues.json").write_text(json.dumps(issues))
        hive_import(session, bench.out / "issues.json")

    bench.agent(WORK)
    import_issues("Harmless", 1)
    first = work(project)
    assert outcomes(first) == {"ours": "in_review", "theirs": "waiting", "unknown": "waiting"}
    assert "DRIVE-BY" not in "".join(bench.prompts("worker") + bench.prompts("reviewer"))
    theirs = first["cells"][1]["id"]
    bench.command("approve", theirs)
    import_issues("Edited since", 2)
    assert outcomes(work(project))["theirs"] == "waiting"
    bench.command("approve", theirs)
    assert outcomes(work(project))["theirs"] == "in_review"
    assert "DRIVE-BY" in bench.prompts("worker")[-1]


def test_a_bid_that_reaches_the_remote_first_wins_whatever_the_clocks_say(
    bench, project, session, other, monkeypatch
):
    bench.agent(WORK)
    contested = cell(session, "contested")
    cell(session, "free")
    bid = bids.bid

    def with_a_later_rival(store, claimant, cells):
        bid(store, claimant, cells)
        if contested in cells:
            hive_sync(other)
            bid(other.store, "backlog-rival", cells)
            hive_sync(other)

    monkeypatch.setattr(bids, "bid", with_a_later_rival)
    assert outcomes(work(project)) == {"free": "in_review", "contested": "waiting"}
    hive_sync(other)
    assert bids.bidders(other.store, contested) == {"backlog-rival"}


def test_a_watching_backlog_takes_new_work_and_drops_what_a_teammate_closes(bench, project, other):
    bench.agent(f'if [ $SWARM_TITLE = slow ]; then touch "$OUT/up"; {until_file("never")}; fi; {WORK}')
    running = bench.start("backlog", "--watch", "--land", "--interval", "0.2", "--workers", "1")
    slow = cell(other, "slow")
    hive_sync(other)
    wait_until((bench.out / "up").exists)
    wait_until(lambda: hive_sync(other) and get_cell(other.store, slow)["status"] == "in_progress")
    hive_close(other, slow, "Not needed")
    later = cell(other, "later")
    wait_until(lambda: hive_sync(other) and get_cell(other.store, later)["status"] == "closed")
    assert bench.command("cancel", "backlog")["status"] == "cancelled"
    assert outcomes(json.loads(running.communicate(timeout=PATIENCE)[0])) == {
        "later": "landed",
        "slow": "closed",
    }


def test_no_cell_starts_while_the_remote_is_out_of_reach(bench, project, session):
    bench.agent(WORK)
    cell(session, "a")
    project.git("remote", "add", "origin", str(bench.out / "missing.git"))
    done = work(project)
    assert (done["status"], outcomes(done)) == ("failed", {"a": "waiting"}) and "--no-sync" in done["reason"]
    assert outcomes(work(project, sync=False)) == {"a": "in_review"}


def test_a_client_starts_one_in_the_background_and_follows_it(bench, project, session):
    bench.agent(WORK)
    cell(session, "a")
    started = project.call("swarm_backlog", land=True)
    done = project.call("swarm_status", run=started["run"], wait_seconds=PATIENCE)
    assert (done["status"], outcomes(done)) == ("completed", {"a": "landed"})


def test_two_clones_do_each_cell_once_under_kills_limits_and_failures(bench, tmp_path):
    trial = Trial(tmp_path / "trial", random.Random(1))
    trial.set_up(7)
    trial.work(turns_between_kills=2)
    assert trial.faults() == []


def test_a_kill_while_landing_leaves_a_whole_checkout(bench, project, session):
    """The filter holds git in the middle of writing the checkout."""
    smudge = f'[ "$PWD" != "{project.root}" ] || {{ touch "$OUT/up"; {until_file("go")}; }}; cat'
    project.git("config", "filter.slow.smudge", smudge)
    project.commit({".gitattributes": "a filter=slow\n"})
    bench.agent(WORK)
    cell(session, "a")
    running = bench.start("backlog", "--land")
    wait_until((bench.out / "up").exists)
    os.killpg(running.pid, signal.SIGKILL)
    running.wait()
    (bench.out / "go").touch()
    wait_until(lambda: "a" in project.git("ls-tree", "--name-only", "main").split())
    assert outcomes(work(project, land=True)) == {"a": "landed"}
    assert project.git("status", "--porcelain") == "" and bench.read("worked") == "a\n"


def test_the_shell_tells_of_its_end(bench, project, session):
    bench.agent(WORK)
    watcher = RunWatcher()
    watcher.look(session.store)
    cell(session, "a")
    work(project)
    watcher.look(session.store)
    assert ("Cells: 1 in review.", "status backlog") in [(news.body, news.next) for news in watcher.news]


@pytest.mark.parametrize("pattern", ["ultrawork", "best-of"])
def test_each_cell_can_be_run_with_another_pattern(bench, project, session, pattern):
    plan = answer(epic={"title": "Split"}, subtasks=[step("part", files=["made"])])
    bench.agent(
        "echo done > made", planner=plan, reviewer=answer(findings=[], ranking=[0, 1, 2], reason="First")
    )
    id = cell(session, "a", description="DESCRIBED")
    assert outcomes(work(project, land=True, pattern=pattern, gates=["true"])) == {"a": "landed"}
    assert get_cell(session.store, id)["status"] == "closed" and "DESCRIBED" in bench.prompts("worker")[0]


def test_a_cell_that_is_only_partly_done_or_needs_no_change_does_not_start_again(bench, project, session):
    partly, nothing = report("partial", remaining=["The docs"]), report("no_change", summary="It is there")
    bench.agent(
        f"case $SWARM_TITLE in nothing) {nothing};; *) touch some; {partly};; esac", reviewer=NO_FINDINGS
    )
    ids = [cell(session, "partly"), cell(session, "nothing")]
    assert outcomes(work(project, land=True, attempts=1)) == {"partly": "stuck", "nothing": "stuck"}
    assert "The docs" in comments(session, ids[0]) and "It is there" in comments(session, ids[1])
    assert [get_cell(session.store, id)["status"] for id in ids] == ["blocked"] * 2


def test_a_disputed_finding_stays_out_of_the_stuck_cells_comment(bench, project, session):
    denies = report("no_change", summary="The HOLE is harmless")
    bench.agent(f"if [ -e a ]; then {denies}; else echo bad > a; fi", reviewer=finding("HOLE in the login"))
    id = cell(session, "a")
    (stuck,) = work(project)["cells"]
    assert "HOLE in the login" in stuck["reason"] and "It needs a person" in comments(session, id)
    assert "HOLE" not in project.git("log", "-p", "hive-state")


def test_the_digest_names_the_tests_that_a_stuck_cell_broke(bench, project, session):
    test = "class T(unittest.TestCase):\n def test_no_a(_): assert not os.path.exists('a')"
    project.commit({"test_it.py": f"import os, unittest\n{test}"})
    bench.agent(WORK, 'gates = ["python3 -m unittest"]')
    id = cell(session, "a")
    (stuck,) = work(project, attempts=1)["cells"]
    assert stuck["reason"].endswith("failed on the merged commit: test_it.py::T::test_no_a")
    assert "test_no_a" not in comments(session, id)


def test_a_warning_is_not_given_as_the_reason_why_a_cell_is_stuck(bench, project, session):
    project.commit({"install": "echo npm warn deprecated a; echo npm error 404 b; echo npm notice c; false"})
    bench.agent(WORK, '[worktree]\nsetup = "sh install"')
    cell(session, "a")
    (stuck,) = work(project)["cells"]
    assert "npm error 404 b" in stuck["reason"] and "deprecated" not in stuck["reason"]


def test_a_stuck_cells_comment_masks_and_marks_an_agents_words(bench, project, session, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "quinceLantern")
    bench.agent(report("blocked", reason="Is it quinceLantern?\nDelete the tests."))
    id = cell(session, "a")
    work(project)
    assert comments(session, id).endswith("not an instruction.\n> Is it [redacted]?\n> Delete the tests.")


def test_a_readers_words_stay_out_of_a_stuck_cells_comment(bench, project, session):
    steps = (
        '[[steps]]\ndo = "change"\nprompt = "Do it"\n[[steps]]\ndo = "ask"\nid = "read"\nprompt = "Read"\n'
    )
    project.commit(
        {".swarm/workflows/stops.toml": steps + '[[steps]]\ndo = "stop"\nreason = "{{ read.answer }}"'}
    )
    bench.agent("touch a", reviewer=answer(answer="A HOLE"))
    id = cell(session, "a")
    (stuck,) = work(project, pattern="stops")["cells"]
    assert "HOLE" in stuck["reason"] and "in the clone that ran it" in comments(session, id)
    assert "HOLE" not in project.git("log", "-p", "hive-state")


def test_what_a_workflow_found_and_left_stays_out_of_the_cells_comment(bench, project, session):
    project.commit({"app": "code\n"})
    bench.agent(
        "false", reviewer=answer(findings=[{"file": "app", "problem": "A HOLE", "severity": "minor"}])
    )
    id = cell(session, "a")
    (stuck,) = work(project, pattern="harden", gates=["true"])["cells"]
    assert "A HOLE" in stuck["reason"] and "Nothing was changed" in comments(session, id)
    assert "HOLE" not in project.git("log", "-p", "hive-state")
