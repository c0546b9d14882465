"""What the pages show and what their forms do, over HTTP."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli.ui.diffs import diff_for_page
from cli.ui.plan_form import edited_plan
from cli.ui.transcript import transcript
from hive.errors import Refusal
from hive.tools import hive_create, hive_show, hive_update
from learning.tools import memory_store
from mail.tools import swarmmail_holds, swarmmail_inbox, swarmmail_init, swarmmail_reserve, swarmmail_send
from tests.report.story import CONFIG, MARKUP, record_outcomes, tell_story
from tests.swarm.bench import answer, states, step, until_file, wait_until


def pinned(html, name):
    return re.search(rf'name="{name}" value="(\w+)" data-pinned', html)[1]


def ends_as(bench, status):
    return wait_until(lambda: (found := bench.status())["status"] == status and found)


def test_text_stays_text_on_every_page(project, session, bench, ui):
    bench.config(CONFIG)
    text = f"{MARKUP}\x1b[2J\u202e"
    record = tell_story(session, f"Goal {MARKUP}", f"Part {MARKUP}")
    with record.editing():
        record.warn(text)
    fields = {"title": text, "description": text, "labels": [text], "assignee": text, "files": [text]}
    session.store.record("cell.create", "odd/id#1", fields, text)
    swarmmail_init(session, "Tester")
    swarmmail_send(session.acting_as("ada"), ["Tester"], text, text)
    swarmmail_reserve(session.acting_as("ada"), ["a"], reason=text)
    record_outcomes(session, "tests <img src=x> first", [True])
    run = f"/runs/{record.run.id}"
    assert 'href="/cells/odd/id%231"' in ui.get("/hive")
    for path in (
        *("/", "/runs", "/hive", "/mail", "/learning", "/learning/pattern?name=tests+<img+src=x>+first"),
        *("/cells/odd/id%231", "/cells/odd/id%231?edit=1", "/new?cell=odd/id%231", "/mail?text=<img+src=x"),
        *(run, f"{run}/graph", f"{run}/plan", f"{run}/log", f"{run}/tasks/{next(iter(record.subtasks))}"),
    ):
        html = ui.get(path)
        assert "&lt;img src=x" in html, path
        assert not re.search("<img src=x|\x1b|\u202e", html), path
    for path in ("/runs/r-<img+src=x>", "/cells/<img+src=x>", f"{run}/tasks/nothing", "/nowhere"):
        reply = ui.send("GET", path)
        assert reply.status == 404 and "Not found" in reply.text and "<img+" not in reply.text
    assert "Login page" in ui.get(f"{run}?page=99999999999&attempt=x")


def test_a_request_that_waits_is_answered_by_a_change(session, ui):
    known = {"If-None-Match": ui.send("GET", "/hive").headers["ETag"]}
    assert ui.send("GET", "/hive", headers=known).status == 304
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(
            wait_until, lambda: ui.send("GET", "/hive", headers=known | {"Prefer": "wait"}).text, 240
        )
        hive_create(session, "Just now")
        assert "Just now" in waiting.result()


def test_an_approval_and_a_landing_are_bound_to_what_was_shown(project, session, bench, ui):
    bench.config('protected = ["held"]')
    run = bench.run(step("Held", 'echo "$SWARM_ATTEMPT" > held', ["held"]), pattern="hive")
    id, cell = run["run"], run["subtasks"][0]["id"]
    shown = pinned(ui.get(f"/runs/{id}/plan"), "hash")
    hive_update(session, cell, description="Something else")
    assert "not the one" in ui.do("approve", 409, run=id, hash=shown)["error"]
    assert "no hash" in ui.do("approve", 409, run=id)["error"]
    shown = pinned(ui.get(f"/runs/{id}/plan?edit=json"), "hash")
    for plan, said in (("{", "not valid JSON"), ("null", "has faults"), ("[1]", "A plan is an object")):
        assert said in ui.do("approve", 409, run=id, hash=shown, plan=plan)["error"]
    ui.do("approve", run=id, hash=shown)

    wait_until(lambda: states(bench.status()) == [("awaiting_approval", 1)])
    first = pinned(ui.get("/"), "hash")
    ends_as(bench, "awaiting_approval")
    ui.do("swarm_retry", subtask=cell, text="Once more")
    wait_until(lambda: states(bench.status()) == [("awaiting_approval", 2)])
    ends_as(bench, "awaiting_approval")
    assert "Read it again" in ui.do("approve", 409, run=id, subtask=cell, hash=first)["error"]
    ui.do("approve", run=id, subtask=cell, hash=pinned(ui.get(f"/runs/{id}/tasks/{cell}/changes"), "hash"))

    ends_as(bench, "completed")
    assert "no longer" in ui.do("swarm_land", 409, run=id, head=project.git("rev-parse", "HEAD"))["error"]
    assert not (project.root / "held").exists()
    ui.do("swarm_land", run=id, head=pinned(ui.get(f"/runs/{id}/changes"), "head"))
    assert (project.root / "held").read_text() == "2\n"
    assert ui.do("swarm_purge", run=id)["go"] == "/runs" and id not in ui.get("/runs")


def test_a_cell_is_run_cancelled_resumed_and_skipped(session, bench, ui):
    bench.agent(f"{until_file('go')}; exit 1", "attempts = 1")
    cell = hive_create(session, "Mend the roof")["id"]
    assert f'name="task" value="{cell}"' in ui.get(f"/new?cell={cell}")
    assert "Give a number" in ui.do("start", 409, task=cell, budget="lots")["error"]
    id = ui.do("start", task=cell, pattern="ralph", gates="true\n\n", budget="3")["go"].removeprefix("/runs/")
    wait_until(lambda: 'id="at-work"' in ui.get(f"/runs/{id}"))
    ui.do("swarm_cancel", run=id)
    assert "Resume" in ui.get(f"/runs/{id}") and "of $3.00" in ui.get(f"/runs/{id}")
    (bench.out / "go").touch()
    ui.do("resume", run=id, budget="5")
    ends_as(bench, "failed")
    assert "Mend the roof" in ui.get("/") and "of $5.00" in ui.get(f"/runs/{id}")
    ui.do("swarm_skip", subtask=cell)
    assert states(bench.status())[0][0] == "skipped"
    wait_until(lambda: bench.status()["status"] != "running")


def test_candidates_side_by_side_from_a_workflow_with_inputs(bench, ui):
    bench.agent(
        'echo "tried by $SWARM_AGENT" > a', reviewer=answer(ranking=[1, 0], reason="Shorter", criteria=[])
    )
    assert 'name="best-of:candidates"' in ui.get("/new") and "draft candidate" in ui.get("/workflows/best-of")
    form = {"task": "Try", "pattern": "best-of", "gates": "true", "evolutionary:candidates": "9"}
    assert "--candidates" in ui.do("start", 409, **form, **{"best-of:candidates": "few"})["error"]
    run = ui.do("start", **form, **{"best-of:candidates": "2"})["go"]
    ends_as(bench, "completed")
    html = ui.get(f"{run}/candidates")
    assert html.count("tried by") == 2 and html.count(">chosen<") == 1 and "Candidates" in ui.get(run)


def test_a_workflows_question_and_confirmation(project, bench, ui):
    steps = '{do = "question", id = "colour", prompt = "Which?"}, {do = "confirm", prompt = "Sure?"}'
    project.write(
        {".swarm/workflows/ask.toml": f'steps = [{steps}, {{do = "say", text = "{{{{ colour.answer }}}}"}}]'}
    )
    run = ui.do("start", task="Paint", pattern="ask")["go"].removeprefix("/runs/")
    for status, action in (("blocked", "swarm_answer"), ("awaiting_approval", "approve")):
        ends_as(bench, status)
        fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]+)"', ui.get("/")))
        ui.do(action, **fields, text="Ochre")
    ends_as(bench, "completed")
    assert "Ochre" in ui.get(f"/runs/{run}").partition("<h2>Answer</h2>")[2][:100]


def test_a_menus_entry_runs_with_its_text_as_one_argument(session, ui):
    memory_store(session, "Run --help before you guess")
    assert "Search the memory" in ui.get("/commands?text=serch")
    assert "No menu has" in ui.do("command", 404, command="token create")["error"]
    page = ui.do("command", command="harvest-context search", text="--help")["go"]
    wait_until(lambda: ">done<" in ui.get(page))
    assert "before you guess" in ui.get(page)


def test_a_command_can_be_stopped_and_a_backlog_has_no_page_of_its_own(session, bench, ui):
    bench.agent(f'touch "$OUT/began"; {until_file("never")}', 'gates = ["true"]')
    hive_create(session, "Mend the roof")
    page = ui.do("command", command="orchestrate backlog")["go"]
    wait_until((bench.out / "began").exists)
    assert "Mend the roof" in ui.get("/runs") and "is a backlog" in ui.send("GET", "/runs/backlog").text
    ui.do("stop_command", id=page.removeprefix("/commands/"))
    wait_until(lambda: "exit code" in ui.get(page))
    wait_until(lambda: bench.status()["status"] != "running")


def test_cells_mail_and_reservations(session, ui):
    made = ui.do("hive_create", title="New", priority="1", labels="a, b", files="src/{x,y}.py\r\ndocs/")
    id = made["go"].removeprefix("/cells/")
    ui.do("hive_update", id=id, remove_labels="a", add_labels="c")
    assert "0 to 4" in ui.do("hive_update", 409, id=id, priority="9")["error"]
    ui.do("hive_close", id=id, reason="Done", agent_name="someone-else")
    cell = hive_show(session, id)
    assert (cell["labels"], cell["files"], cell["status"]) == (
        ["b", "c"],
        ["src/{x,y}.py", "docs/"],
        "closed",
    )
    assert cell["history"][-1]["actor"] == "Tester"
    assert f'id="card-{id}"' in ui.get("/hive?text=p1+c") and "card-" not in ui.get("/hive?text=P0")
    assert "card-" not in ui.get("/hive?text=%22")

    ada = session.acting_as("ada")
    swarmmail_reserve(ada, ["src/**"])
    ui.do("swarmmail_send", to="ada", subject="Hello", body="There")
    asked = swarmmail_send(ada, ["Tester"], "Lunch?", "At noon")["message_id"]
    assert "Lunch?" in ui.get("/") and "src/**" in ui.get("/mail")
    ui.do("swarmmail_reply", message_id=str(asked), body="Yes", everyone="true")
    ui.do("swarmmail_force_release", paths="src/**", holder="ada")
    assert "Lunch?" not in ui.get("/") and swarmmail_holds(session)["total"] == 0
    assert swarmmail_inbox(ada)["total"] == 3


@pytest.mark.parametrize(
    ("now", "shown"),
    [
        ("new a b c", "3bMinor finding Wrong4c"),
        ("b c", "1bMinor finding Wrong2c"),
        ("a b new c", "2bMinor finding Wrong3new"),
        ("a other c", None),
    ],
)
def test_a_finding_follows_its_line_through_later_work(project, session, now, shown):
    old = project.commit({"other": ""})
    read = project.commit({"src/file": "a\nb\nc\n"})
    new = project.commit({"src/file": "\n".join([*now.split(), ""])})
    finding = {"file": "src/file", "line": 2, "commit": read, "severity": "minor", "problem": "Wrong"}
    text = diff_for_page(session.store, old, new, [finding])["files"][0]["html"].striptags()
    assert shown in text if shown else "Wrong" not in text


def test_a_diff_with_odd_paths_and_lines(project, session):
    lines = "".join(f"line {n}\n" for n in range(20))
    old = project.commit({"old name.py": lines, "gone": "-- a/x\n", "crlf.txt": "a\r\nb\r\n"})
    project.git("mv", "old name.py", 'é "new".py')
    project.git("rm", "-q", "gone")
    (project.root / "image").write_bytes(b"\0\1")
    project.git("add", "image")
    changed = {
        'é "new".py': lines.replace("line 9", "x = '<b>'"),
        "crlf.txt": "a\r\n[c]\u202e",
        "ü b/x": "+++ b\n",
    }
    new = project.commit(changed)
    finding = {"file": 'é "new".py', "line": 10, "severity": "minor", "problem": "<i>"}
    files = {each["path"]: each for each in diff_for_page(session.store, old, new, [finding])["files"]}
    assert {path: (each["remarks"], each["added"], each["removed"]) for path, each in files.items()} == {
        "crlf.txt": ("", 1, 1),
        "gone": ("deleted file", 0, 1),
        "image": ("new file, binary", 0, 0),
        'é "new".py': ("rename from old name.py", 1, 1),
        "ü b/x": ("new file", 1, 0),
    }
    assert "10x = '<b>'Minor finding <i>11line 10" in files['é "new".py']["html"].striptags()
    assert "<b>'" not in files['é "new".py']["html"] and "<i>" not in files['é "new".py']["html"]
    assert "[c]\\u202e" in files["crlf.txt"]["html"]


def test_the_plan_form_renumbers_and_keeps_what_it_does_not_show():
    plan = {
        "gates": ["make"],
        "subtasks": [{"title": "A"}, {"title": "B"}, {"title": "C", "skills": ["sql"]}],
    }
    form = {"epic.title": "E", "1.remove": "true", "2.title": "B", "3.title": "C", "3.after": "1, 2"}
    edited = edited_plan(plan, form | {"4.title": "D", "4.after": "3", "4.files": " d \r\n\r\ne"})
    assert edited["gates"] == ["make"] and edited["subtasks"] == [
        {"title": "B"},
        {"title": "C", "skills": ["sql"], "dependencies": [0]},
        {"title": "D", "files": ["d", "e"], "dependencies": [1]},
    ]
    with pytest.raises(Refusal, match="from 1 to 3"):
        edited_plan(plan, form | {"3.after": "4"})


def test_a_clients_events_are_shown_as_words(tmp_path):
    call = {"type": "tool_use", "id": "toolu_1", "input": {"command": "pytest -q"}}
    events = [
        {"type": "system", "plugins": [{"path": "builtin"}]},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "I will test."}, call]}},
        {"type": "finished", "command": "pytest -q", "output": "3 passed"},
        {"total": 3},
    ]
    log = tmp_path / "log"
    log.write_bytes(
        "".join(f"{json.dumps(each)}\n" for each in events).encode() + b'\x1b[31mred\x1b[0m\n{"half'
    )
    assert (
        transcript(log, raw=False)["text"] == 'I will test.\n$ pytest -q\n3 passed\n{"total": 3}\nred\n{"half'
    )
    assert "toolu_1" in transcript(log, raw=True)["text"]
    assert transcript(tmp_path / "not yet", raw=False)["text"] == ""
