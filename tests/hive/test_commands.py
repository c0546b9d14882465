"""The tracker as a person meets it."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from rich.cells import cell_len

from cli.shell.run_watcher import RunWatcher
from cli.tree import root
from hive.tool import TOOLS
from tests.hive.clones import refused


def test_every_subcommand_prints_what_it_did(project, remote, monkeypatch):
    monkeypatch.chdir(project.root)
    project.git("remote", "add", "origin", str(remote.root))
    project.write({"in.jsonl": '{"id": "a-1", "title": "One\\u001b[2J"}\n{"id": "a-2", "title": "Two"}\n'})
    steps = [
        (["import", "in.jsonl"], "2 created"),
        (["create", "Two"], "This looks like a-2"),
        (["create-epic", "Epic", '[{"title": "Part", "estimated_complexity": 2}]'], "task: Part"),
        (["link", "a-2", "a-1"], "depends on a-1"),
        (["why", "a-2"], "It waits for a-1"),
        (["blocked"], "It waits for a-1"),
        (["tree"], "0/1 closed"),
        (["graph", "a-2"], "n1 --> n0"),
        (["ready", "--limit", "1"], "1 of 3"),
        (["start", "a-1"], "[in_progress, Tester]"),
        (["release", "a-1"], "[open]"),
        (["update", "a-1", "--priority", "0"], "P0"),
        (["comment", "a-1", "Hello"], "Added a comment"),
        (["handoff", "a-1", "--risks", "Many"], "Added a handoff"),
        (["show", "a-1"], "risks: Many"),
        (["history", "a-1"], "priority=0"),
        (["query", "hello"], "One\\x1b[2J"),
        (["defer", "a-1", "tomorrow"], "deferred until"),
        (["unlink", "a-2", "a-1"], "a-2 [open]"),
        (["close", "a-2", "Done"], "[closed]"),
        (["reopen", "a-2"], "[open]"),
        (["delete", "a-2"], "Deleted a-2"),
        (["list"], "Part"),
        (["board"], "Waiting (1)"),
        (["stats"], "4 cells"),
        (["conflicts"], "no cycle"),
        (["export"], '"status":"tombstone"'),
        (["status"], "16 changes to the hive are not shared"),
        (["sync", "--no-verify"], "pulled: 0. Pushed: 16"),
    ]
    for words, expected in steps:
        done = CliRunner().invoke(root, ["hive", *words], catch_exceptions=False)
        assert expected in done.output, words
    commands = {
        tool.command.removeprefix("hive ") for tool in TOOLS.values() if tool.command.startswith("hive ")
    }
    assert commands <= {words[0] for words, _ in steps}


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return lambda *words: CliRunner().invoke(root, ["hive", *words], catch_exceptions=False).output


def test_several_cells_are_changed_together_or_not_at_all(hive, run):
    a, b, c = (hive.new(title) for title in "ABC")
    changed = json.loads(run("update", a, b, a[:8], "--priority", "0", "--json"))["cells"]
    assert [(cell["id"], cell["priority"]) for cell in changed] == [(a, 0), (b, 0)]
    assert "cycle" in refused("invalid", run, "update", a, c, "--add-depends-on", c)
    assert "reason is missing" in refused("invalid", run, "close", a, b)
    assert "in quotes" in refused("invalid", run, "close", a, b[3], "duplicate")
    assert hive.ready_ids() == [a, b, c]
    assert run("close", f"{a},{b}", c, "All done").count("[closed]") == 3
    assert json.loads(run("reopen", b, "--json"))["id"] == b


def test_list_leaves_out_closed_cells_and_both_it_and_query_filter_by_assignee(hive):
    done, held, free = (hive.new(title) for title in ("Done", "Held", "Free"))
    for id in (done, held):
        hive.start(id)
    hive.close(done, "Done")

    def ids(result):
        assert result["total"] == len(result["cells"])
        return [cell["id"] for cell in result["cells"]]

    assert ids(hive.list()) == [held, free]
    assert ids(hive.list(all=True)) == [held, free, done]
    assert ids(hive.list(assignee="Agent-0")) == [held]
    assert ids(hive.query(assignee="agent-0")) == [held, done]
    assert ids(hive.query(assignee="agent-0", text="done")) == [done]


def test_the_board_fits_the_terminal_and_keeps_titles_as_text(hive, run, monkeypatch):
    first = hive.new("[red]登录[/red]\x1b[2J")
    waiting, taken, old, new = (hive.new(title) for title in ("Waiting", "Taken", "Old", "New"))
    hive.link(waiting, first)
    hive.start(taken)
    for id in (old, new):
        hive.close(id, "Done")
    monkeypatch.setenv("COLUMNS", "100")
    lines = run("board", "--limit", "1").splitlines()
    assert {cell_len(line) for line in lines} == {100}
    assert re.findall(r"hv-\w+", lines[3]) == [waiting, first, taken, new]
    assert "[red]登录[/red]\\x1b" in lines[4] and "and 1 more" in lines[-2]


def test_a_runs_status_and_the_toolbar_say_what_is_unshared(clone, tmp_path):
    one, watcher = clone(), RunWatcher()
    (tmp_path / "plan.json").write_text('{"epic": "E", "subtasks": [{"title": "A", "run": "echo a > a"}]}')
    one.project.swarm("orchestrate", "swarm", "--plan", tmp_path / "plan.json", "--gate", "true", code=None)
    one.store.refresh()
    count = one.status()["unshared"]
    assert f"{count} changes to the hive are not shared" in one.project.swarm("orchestrate", "status").stdout
    watcher.look(one.store)
    assert ("", f"{count} unshared") in watcher.toolbar
    one.sync()
    watcher.look(one.store)
    assert "unshared" not in str(watcher.toolbar)


def test_a_read_loads_no_heavy_library(hive):
    hive.new()
    hive.store.flush()
    code = "import sys, cli.tree; cli.tree.root(['hive', 'ready'], standalone_mode=0); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=hive.project.root, capture_output=True, text=True)
    assert "A cell" in done.stdout
    assert not {"dulwich", "pydantic", "sqlite_utils", "rich", "filelock", "rapidfuzz"} & set(
        done.stdout.split()
    )


def test_the_first_command_in_a_clone_draws_progress_on_a_terminal(hive, tmp_path):
    hive.new()
    hive.store.flush()
    code = "import hive.progress, hiveswarm; hive.progress.QUIET_SECONDS = 0; hiveswarm.main()"
    screen, terminal = pty.openpty()
    folder = hive.project.clone(tmp_path / "fresh").root
    command = [sys.executable, "-c", code, "hive", "ready"]
    subprocess.run(
        command,
        cwd=folder,
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    assert b"Reading the journal" in os.read(screen, 100_000)
    os.close(screen)
    os.close(terminal)
