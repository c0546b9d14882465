"""The shell and the live view, driven through a real pseudo-terminal."""

import json
import re

from hive.tools import hive_create, hive_update
from mail.tools import swarmmail_init, swarmmail_send
from tests.shell.terminal import CTRL_C, CTRL_D, CTRL_U, DOWN, ENTER, ESCAPE, HOSTILE, RIGHT, TAB, UP
from tests.swarm.bench import step, until_file

COLOUR = re.compile(r"\x1b\[(\d+;)*([349][0-7]|[34]8)[;m]")


def assert_stayed_text(terminal):
    assert "[red]<b>x</b>" in terminal.text
    assert terminal.screen.title == ""
    raw = terminal.raw.replace("\x1b]9;Hiveswarm: ", "")  # our own notification
    assert "\x1b]" not in raw and "\x1b[2J" not in raw


def test_a_menu_leads_to_an_entry_and_then_to_the_next_step(project, terminal):
    project.commit({"go.mod": "module x\n", "main.go": "package main\n"})
    shell = terminal()
    shell.enter("/project")
    shell.sees(r"2\. converge +Fix what the review finds")
    shell.type(ESCAPE)

    shell.enter("/init-project")
    shell.sees(r"10\. reset")
    shell.type(DOWN + ENTER)
    shell.sees(r"(?s)languages: Go.*Next: /init-project provision")
    shell.sees("swarm> /init-project provision")
    shell.at().type(RIGHT + ENTER)
    shell.sees("Wrote .swarm/worker.md")
    assert "It is written in Go." in (project.root / ".swarm/worker.md").read_text()

    shell.enter("/harvest-context")
    shell.sees(r"3\. search")
    shell.type("3" + ENTER)
    shell.at("For what? ").type("the user's tokens" + ENTER)
    shell.sees("No memory matches")
    shell.at().type(CTRL_D)
    assert shell.exit_code() == 0
    assert COLOUR.search(shell.raw)


def test_completion_errors_history_and_toolbar(project, session, terminal):
    cell = hive_create(session, "Fix the login form")["id"]
    swarmmail_init(session, "Tester")
    swarmmail_send(session.acting_as("ada"), ["Tester"], HOSTILE, HOSTILE)
    shell = terminal(env={"NO_COLOR": "1"})
    shell.sees(r"project \| 0 running \| 1 ready \| 1 unread \| spent today: \$0.00")

    shell.at().type("/idn")
    shell.sees("/ideation +Turn an idea")
    shell.type(CTRL_U + "hive show logi")
    shell.sees(rf"{cell} +Fix the login form \(open\)")
    shell.type(TAB)
    shell.at(f"swarm> hive show {cell}").type(ENTER)
    shell.sees(f"(?s)hive show {cell}\n.*Fix the login form")

    shell.enter("hive redy")
    shell.sees("Did you mean ready")
    shell.enter("hive show nothing-like-it")
    shell.sees("Error: There is no cell")
    shell.at().type("half a line" + CTRL_C)
    shell.enter("mail read 1")
    shell.sees("0 unread")
    assert_stayed_text(shell)
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    shell.enter(f"memory store {secret}")
    shell.sees("looks like a GitHub token")
    shell.enter("exit")
    assert shell.exit_code() == 0
    assert not COLOUR.search(shell.raw)
    assert secret not in (project.root / ".git/hive/history").read_text()

    again = terminal()
    again.sees("1 ready")
    again.type(UP + UP)
    again.at("swarm> mail read 1")


def test_a_whole_hive_run_with_its_approval_and_a_question(project, session, bench, terminal):
    plan = {
        "epic": {"title": "Greet"},
        "subtasks": [step("Write it", files=["a.txt"]), step("Sign it", needs=[0])],
    }
    (bench.out / "answer").write_text(json.dumps(plan))
    (bench.out / "asks").write_text(json.dumps({"status": "blocked", "reason": f"Whose name? {HOSTILE}"}))
    worker = """if says "subtask: Write"; then echo hello > a.txt
        elif says "Ada's"; then echo Ada > b.txt; else cat "$OUT/asks"; fi"""
    bench.agent(worker, 'gates = ["true"]', planner=f'{until_file("go")}; cat "$OUT/answer"')
    shell = terminal()
    shell.enter("/orchestrate hive Greet the user's friend")
    run = shell.sees(r"Run (r-\w+) goes on in the background")[1]
    shell.sees("1 running")

    # The plan arrives in the middle of a line, which is kept.
    shell.at().type("hive sta")
    shell.at("swarm> hive sta")
    (bench.out / "go").touch()
    shell.sees(rf"(?s){run} awaits your approval.*1\. Write it +a.txt.*2\. Sign it \(after 1\)")
    shell.sees("1 waiting for you")
    shell.at("swarm> hive sta").type("ts" + ENTER)
    shell.sees("swarm> hive stats\n.*3")
    assert not bench.prompts("worker")
    assert "Greet the user's friend" in bench.prompts("planner")[0]

    # What is approved is what was shown.
    first = bench.status()["subtasks"][0]["id"]
    hive_update(session, first, title="Write it all")
    shell.enter(f"approve {run[2:6]}")
    shell.sees("The plan is not the one with hash")
    hive_update(session, first, title="Write it")
    shell.enter("approve")

    cell = shell.sees(r"Sign it \((\S+)\) asks:\n +Whose name\?")[1]
    assert_stayed_text(shell)
    shell.enter(f"answer {cell} Use Ada's name")
    shell.sees(f"{run} completed, verified")
    shell.enter("land")
    shell.sees("Landed: main")
    assert (project.root / "b.txt").read_text() == "Ada\n"
    assert "Tester approved plan" in bench.story()


def test_the_shell_opens_outside_a_repository(tmp_path, terminal):
    (tmp_path / "plain").mkdir()
    shell = terminal(folder=tmp_path / "plain", columns=200)
    shell.sees("is not in a git repository")
    shell.at().type("hive show " + TAB)
    shell.sees("--json")
    shell.type(CTRL_C)
    shell.enter("!git init -q")
    shell.sees("0 ready")


def test_the_live_view_shows_workers_and_the_merge_queue(bench, terminal):
    slow = f"echo half way; {until_file('work')}; touch b"
    plan = bench.plan(
        step("Quick one", "touch a", ["a"]),
        step("[red]<b>x</b>", f"printf '%s\\n' '{HOSTILE}'; {slow}", ["b"]),
    )
    gate = f"if [ -e a ]; then {until_file('gate')}; fi"
    view = terminal("orchestrate", "swarm", "--plan", plan, "--gate", gate, columns=80, env={"NO_COLOR": "1"})
    view.sees(r"w\d +\[red\]<b>x</b> +running +half way +0:0\d")
    view.sees("merge queue: Quick one")
    (bench.out / "gate").touch()
    (bench.out / "work").touch()
    assert view.exit_code() == 0
    assert "completed, verified" in view.text and "WORKER" not in view.text
    assert_stayed_text(view)
    assert not COLOUR.search(view.raw)

    logs = terminal("orchestrate", "logs", bench.status()["subtasks"][1]["id"])
    assert logs.exit_code() == 0
    assert_stayed_text(logs)
