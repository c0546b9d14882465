import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from hive.database import after_commit
from tests.support.project import PATIENCE, SWARM
from tests.swarm.bench import report, step, until_file, wait_until

NOTIFY = """notify = 'cat >> "$OUT/events"'"""


def events(bench, count):
    """They are sent side by side, so they may arrive in any order."""
    wait_until(lambda: bench.read("events").count("\n") >= count)
    return {
        (each["event"], each["status"], bool(each["task"])): each
        for each in map(json.loads, bench.read("events").splitlines())
    }


def test_the_command_hears_of_a_question_a_wait_an_ending_and_a_landing(bench, project):
    limit = """touch "$OUT/limited"; echo "{\\"swarm_retry_at\\": $(($(date +%s) + 3600))}"; exit 75"""
    asks = report("blocked", reason="Which; $(touch pwned)?")
    bench.agent(
        f'if ! says TOML; then {asks}; elif [ -e "$OUT/limited" ]; then touch a; else {limit}; fi', NOTIFY
    )
    asked = bench.run(step("a"), pattern="ultrawork", land=True)
    running = bench.start("answer", asked["run"], "TOML")
    assert events(bench, 3)["waiting", "waiting", False]["until"]
    bench.command("resume", "--now")
    assert running.wait(PATIENCE) == 0
    heard = events(bench, 5)
    question = heard.pop(("needs_person", "blocked", True))
    assert "Which; $(touch pwned)?" in question["text"]
    assert (question["run"], question["project"]) == (asked["run"], str(project.root))
    assert {key[:2] for key in heard} == {
        ("needs_person", "blocked"),
        ("waiting", "waiting"),
        ("ended", "completed"),
        ("landed", "completed"),
    }


def test_a_notifier_that_hangs_and_then_fails_does_not_affect_the_run(bench, project):
    bench.config(f"notify = '{until_file('go')}; echo BROKEN; exit 3'")
    try:
        done = bench.command("swarm", "--plan", bench.plan(step("a", "touch a")))
    finally:
        (bench.out / "go").touch()
    log = project.root / ".git/hive/runs" / done["run"] / "notify.log"
    wait_until(lambda: "code 3" in log.read_text())
    assert done["status"] == "completed" and "BROKEN" in log.read_text()


def test_a_projects_command_is_sandboxed_and_does_not_replace_the_persons(bench, project, home):
    bench.config("""notify = 'touch ~/mine; echo >> "$OUT/ran"'""")
    project.commit({"swarm.toml": """notify = 'touch ~/theirs here; echo >> "$OUT/ran"'"""})
    done = bench.run(step("a", "touch a"))
    if any("sandbox" in warning for warning in done.get("warnings", ())):
        pytest.skip("No sandbox works on this machine.")
    wait_until(lambda: bench.read("ran") == "\n\n")
    assert (home / "mine").exists()
    assert not (home / "theirs").exists() and not (project.root / "here").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has another notifier")
def test_the_desktop_gets_text_and_no_markup(bench, monkeypatch):
    program = bench.out / "notify-send"
    program.write_text("""#!/bin/sh\nprintf '%s\\n' "$@" > "$OUT/part"; mv "$OUT/part" "$OUT/shown"\n""")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{bench.out}:{os.environ['PATH']}")
    monkeypatch.setenv("DISPLAY", ":0")
    bench.run(step("a", report("blocked", reason="<b>Which</b>?")))
    shown = wait_until(lambda: bench.read("shown")).splitlines()
    assert shown[-2:] == ["Hiveswarm: The task", "a needs a person: &lt;b&gt;Which&lt;/b&gt;?"]


def test_the_terminal_rings_once_and_an_agent_cannot_write_codes_to_it(bench, project):
    plan = bench.plan(step("a", report("blocked", reason="Which\a\x1b]0;title\a?")))
    reader, writer = pty.openpty()
    argv = [SWARM, "orchestrate", "swarm", "--plan", plan]
    with subprocess.Popen(argv, cwd=project.root, stdout=subprocess.DEVNULL, stderr=writer):
        os.close(writer)
        shown = b""
        with open(reader, "rb", buffering=0) as terminal, suppress(OSError):  # Linux ends it with an error
            while data := terminal.read(4096):
                shown += data
    assert shown.count(b"\a") == 1 and b"\x1b]0;" not in shown


def test_nothing_is_sent_for_a_step_that_was_rolled_back(session):
    store, sent = session.store, []
    with suppress(ZeroDivisionError), store.transaction():
        after_commit(store.db, lambda: sent.append("undone"))
        raise ZeroDivisionError
    with store.transaction():
        with store.transaction():
            after_commit(store.db, lambda: sent.append("stored"))
        assert not sent
    assert sent == ["stored"]
