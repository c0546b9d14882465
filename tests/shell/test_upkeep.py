"""The entries that ask no model. None of them loses anything of the person's."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from hive.errors import Refusal
from hive.tools import hive_close, hive_create, hive_start
from learning.tools import memory_export, memory_find, memory_remove, memory_store
from swarm import tools
from tests.support.programs import need
from tests.swarm.bench import report, step, until_file, wait_until

KEY = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


def test_archive_keeps_every_commit_and_restores_the_branch_whole(project, session, tmp_path, monkeypatch):
    with monkeypatch.context() as long_ago:
        long_ago.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        project.git("switch", "-qc", "old/idea")
        dropped = project.commit({"a": "1"})
        project.git("commit", "-q", "--amend", "-m", "Reworded")
        tip = project.git("rev-parse", "HEAD")
        for name in ("master", "elsewhere", "swarm/r-abc123"):
            project.git("branch", name)
        project.git("-c", "core.logAllRefUpdates=false", "branch", "unlogged")
        project.git("worktree", "add", "-q", str(tmp_path / "other"), "elsewhere")
    project.git("branch", "made-today")
    project.git("switch", "-q", "main")
    branches = project.git("branch")

    assert [each["branch"] for each in tools.project_archive(session, dry_run=True)["stale"]] == [
        "old/idea",
        "unlogged",
    ]
    assert project.git("branch") == branches
    tools.project_archive(session)
    assert project.git("branch") == branches.replace("  old/idea\n", "").replace("\n  unlogged", "")

    project.git("branch", "old/idea")
    with pytest.raises(Refusal, match="named old/idea again"):
        tools.project_archive(session, restore="old/idea")
    project.git("branch", "-D", "old/idea")
    with pytest.raises(Refusal, match="Did you mean old/idea"):
        tools.project_archive(session, restore="old/ida")
    assert "Restored old/idea" in project.swarm("project", "archive", "--restore", "old/idea").stdout
    assert project.git("rev-parse", "old/idea") == tip and "old/idea" not in project.git(
        "for-each-ref", "refs/archive"
    )
    assert dropped in project.git("reflog", "--format=%H", "old/idea")


def test_standup_and_journal_tell_what_happened(project, session, bench):
    hive_close(session, hive_create(session, "Finished")["id"], "Done")
    hive_start(session, hive_create(session, "Begun")["id"])
    hive_create(session, "Later\x1b[2J")
    run = bench.run(step("Store", f"touch a; {report(decided=['Use SQLite'])}", ["a"]))["run"]
    said = project.swarm("project", "standup").stdout
    sections = {block.partition("\n")[0]: block for block in said.split("\n\n")}
    assert "Finished" in sections["Done"] and "Begun" in sections["In progress"]
    assert f"land {run}" in sections["Waiting for you"] and "Start (Tester)" in sections["Committed"]
    assert r"Later\x1b[2J" in sections["Next"]
    assert tools.project_standup(session, days=0)["closed"]["total"] == 0

    told = [each["text"] for each in tools.harvest_journal(session)["entries"]]
    assert told[0].startswith(f"Run {run}") and "Store, decided: Use SQLite" in told[1:-1]


def test_consume_takes_sections_and_leaves_private_files_out(project, session):
    guide = "---\ntitle: x\n---\n# Guide\n## Tokens\nThey rotate.\n```sh\n# no heading\n```\n"
    guide += "## Logs\nKept a week.\n"
    project.write(
        {
            ".gitignore": "private.md\n",
            "docs/guide.md": guide,
            "docs/private.md": "My salary",
            "docs/.hidden/a.md": "My diary",
            "docs/keys.md": f"Use {KEY}",
        }
    )
    (project.root / "docs/link.md").symlink_to("private.md")
    docs = project.root / "docs"

    def stored():
        return sorted(each["information"] for each in memory_export(session)["memories"])

    assert tools.harvest_consume(session, docs, dry_run=True)["stored"] == 2 and stored() == []
    assert [each["file"] for each in tools.harvest_consume(session, docs)["skipped"]] == ["docs/keys.md"]
    assert stored() == [
        "docs/guide.md > Guide > Logs: Kept a week.",
        "docs/guide.md > Guide > Tokens: They rotate.\n```sh\n# no heading\n```",
    ]
    (docs / "guide.md").write_text("\ufeff" + guide.replace("week", "month").replace("\n", "\r\n"))
    again = tools.harvest_consume(session, docs / "guide.md")
    assert (again["stored"], again["known"], again["replaced"]) == (1, 1, 1)
    assert "a month" in memory_find(session, "logs")["results"][0]["content"]
    with pytest.raises(Refusal, match="GitHub token"):
        tools.harvest_consume(session, docs / "keys.md")


def test_diff_shows_how_the_memory_changed(session):
    memory_store(session, "Tokens rotate")
    memory_remove(session, memory_store(session, "Tokens last for ever")["id"])
    changes = tools.harvest_diff(session)
    assert [each["content"] for each in changes["added"]["first"]] == ["Tokens rotate"]
    assert [each["content"] for each in changes["removed"]["first"]] == ["Tokens last for ever"]
    assert tools.harvest_diff(session, days=0)["added"]["total"] == 0


def test_verify_fails_for_checks_that_pass_only_in_the_checkout(project, session, bench):
    assert "No test was found" in tools.project_verify(session)["warnings"][0]
    bench.config('gates = ["test -e needed"]')
    project.write({"needed": ""})
    assert "`test -e needed`: red" in project.swarm("init-project", "verify", code=1).stdout
    project.commit({"needed": ""})
    assert tools.project_verify(session)["ready"]


def test_reset_loses_no_work_and_no_edit(project, session, bench):
    project.commit(
        {"main.go": "", ".swarm/worker.md": "Speak French.\n", ".mcp.json": '{"mcpServers": {}}\n'}
    )
    project.swarm("setup", "claude", "git")
    tools.project_provision(session)
    command = project.root / ".claude/commands/project.md"
    command.write_text(command.read_text() + "My own line\n")
    memory_store(session, "Tokens rotate")
    run = bench.run(step("Make a", "touch a", ["a"]))

    before = project.git("status", "--porcelain")
    assert "dry run" in project.swarm("init-project", "reset", "--dry-run").stdout
    assert project.git("status", "--porcelain") == before
    done = json.loads(project.swarm("init-project", "reset", "--json").stdout)
    assert (
        project.git("status", "--porcelain") == "" and not (project.root / ".git/hooks/pre-commit").exists()
    )
    assert "My own line" in Path(done["backup"], ".claude/commands/project.md").read_text()
    assert bench.status()["run"] == run["run"] and "a" in bench.files(run)
    assert memory_find(session, "rotate")["results"]


@pytest.fixture
def tmux(monkeypatch):
    """A server of the test's own. Its socket needs a short path."""
    need("tmux")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMUX_TMPDIR", folder)

        def ask(*words):
            return subprocess.run(["tmux", *words], capture_output=True, text=True, env=os.environ).stdout

        yield ask
        ask("kill-server")


def test_each_worker_gets_a_pane_while_it_works(project, bench, tmux):
    steps = [
        step(f"Make #{{{name}}}", f"echo at {name}; {until_file(name)}; touch {name}", [name])
        for name in "ab"
    ]
    runner = bench.start("ultrawork", "--plan", bench.plan(*steps))
    wait_until(lambda: "tmux attach" in project.swarm("project", "workspace", code=None).stdout)

    def panes():
        return dict(line.split(" ", 1) for line in tmux("list-panes", "-a", "-F", "#D #T").splitlines())

    pane = wait_until(
        lambda: next((id for id, title in panes().items() if title.endswith("Make #{b}")), None)
    )
    wait_until(lambda: len(panes()) == 3 and "at b" in tmux("capture-pane", "-p", "-t", pane))
    (bench.out / "b").touch()
    wait_until(lambda: pane not in panes())
    (bench.out / "a").touch()
    assert runner.wait() == 0
    assert "nobody is at work" in project.swarm("project", "workspace", code=1).stderr
