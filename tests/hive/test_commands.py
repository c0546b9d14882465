"""The tracker as a person meets it."""

import os
import pty
import subprocess
import sys

from click.testing import CliRunner

from cli.tree import root
from hive.tool import TOOLS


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
