"""The report's figures, its Markdown, and its page in headless browsers."""

import pytest
from markdown_it import MarkdownIt

from cli.report.gather import gather
from cli.report.graph import lay_out
from cli.report.render import as_html, as_markdown
from hive.errors import Refusal
from hive.tools import hive_comment, hive_create
from learning.money import dollars
from learning.tools import learning_promote
from mail.tools import swarmmail_init, swarmmail_reserve, swarmmail_send
from swarm.records.record import Record
from tests.report.story import CONFIG, MARKUP, record_outcomes, tell_story
from tests.swarm.bench import answer, step
from tests.swarm.bench import report as report_of

CODES = "\x1b]0;owned\x07\x1b[2J\u202e"


@pytest.fixture
def record(session, bench):
    """A run, with markup and escape codes wherever people or agents can put text."""
    bench.config(CONFIG)
    made = tell_story(session, f"Goal {MARKUP}", f"Part {MARKUP}")
    cell = {
        "title": f"Cell {MARKUP}{CODES}{'w' * 90}",
        "priority": 0,
        "links": [f"blocks {made.run.epic_id}"],
    }
    session.store.record("cell.create", "hv-imported", cell, "someone")
    worker = session.acting_as(f"{made.run.id}.w1")
    swarmmail_init(session, "Tester")
    swarmmail_send(worker, ["Tester"], f"Subject {MARKUP}", f"Body {MARKUP}{CODES} ghp_{'a1B2c3D4e5F6' * 3}")
    swarmmail_send(session.acting_as("ada"), ["Tester"], "Lunch", "At noon")
    swarmmail_reserve(worker, ["auth/**"], reason=f"Reason {MARKUP}")
    record_outcomes(session, "tests <img src=x> first", [True] * 9)
    return made


def page_of(session, tmp_path, run=None):
    path = tmp_path / "report.html"
    path.write_text(as_html(gather(session, run)), encoding="utf-8")
    return path


def test_the_critical_path_and_the_saving(session, bench):
    bench.config(CONFIG)
    tell_story(session)
    report = gather(session, None)
    # The login page ended just before the callback route began, but is not what that waited for.
    assert report["runs"][0]["critical_path"] == [
        "Plan",
        "Provider client",
        "Callback route",
        "Document the set-up",
    ]
    cost = report["cost"]
    assert [(row["model"], row["cost_usd"]) for row in cost["models"]] == [
        ("bot:medium", 0.75),
        ("bot:small", 0.55),
    ]
    assert cost["saving"]["saved_usd"] == pytest.approx(0.75 * 5 + 0.55 * 10 - 1.30)

    bench.config(CONFIG.replace("large = {input = 10, output = 50}", ""))
    assert "bot:large has no price" in gather(session, None)["cost"]["saving"]["why_not"]


def test_a_long_wait_is_cut_from_the_timeline(session, bench):
    bench.config(CONFIG)
    record = tell_story(session)
    with record.editing():
        record.run.created -= 30_000
        record.attempts[0].started -= 30_000
        record.attempts[0].ended -= 30_000
    run = gather(session, None)["runs"][0]
    assert run["timeline"]["span"] == pytest.approx(645)
    assert [row["turns"][0]["drawn_at"] for row in run["timeline"]["rows"][:2]] == pytest.approx(
        [0, 75], abs=0.01
    )


def test_a_report_on_one_run_leaves_out_the_rest(session, record):
    hive_create(session, "Unrelated")
    text = as_markdown(gather(session, record.run.id))
    assert "Login page" in text and "Subject" in text and "auth/" in text
    assert "Unrelated" not in text and "Lunch" not in text
    with pytest.raises(Refusal, match="There is no run"):
        gather(session, "r-zzzzzz")


def test_markup_stays_text_in_markdown(session, record):
    text = as_markdown(gather(session, None))
    assert "\x1b" not in text and "\u202e" not in text and "ghp_" not in text
    tokens = MarkdownIt().enable("table").parse(text)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "code_inline"}
    assert sum(MARKUP in child.content for child in inline) >= 7
    assert all("<" not in token.content for token in tokens if token.type == "fence")
    assert "Estimate:" in text and "proven" in text


def test_a_cycle_from_two_clones_is_drawn():
    drawn = lay_out([{"id": "a", "needs": ["b"]}, {"id": "b", "needs": ["a"]}])
    assert len(drawn["edges"]) == 2 and len({node["x"] for node in drawn["nodes"]}) == 2


def test_the_page_shows_everything_and_markup_stays_text(session, record, tmp_path, tab):
    hive_comment(session, "hv-imported", f"Comment {MARKUP}")
    hive_create(session, "תיקון התצוגה (v2)!")
    tab.resize(360, 740)
    tab.driver.get(page_of(session, tmp_path).as_uri())
    tab.run("document.querySelectorAll('details').forEach(each => each.open = true)")
    text = tab.text()
    for where in ("Goal", "Part", "Cell", "Subject", "Body", "Reason"):
        assert f"{where} {MARKUP}" in text
    assert "\\x1b]0;owned" in text and "\x1b" not in text and "\u202e" not in text and "ghp_" not in text
    counts = {"img": 0, "script": 2, ".track i": 7, ".track i.critical": 5, ".run .node": 5, "#hive .node": 2}
    assert {selector: len(tab.texts(selector)) for selector in counts} == counts
    assert "gate failed w1, bot:small · 1 min 40 s · $0.10" in tab.text(".turn")
    assert "Estimate" in tab.text("#saving") and "$7.95" in tab.text("#saving")
    assert len(tab.texts(".curve polyline")) == 4 and "תיקון" in tab.text(".card :dir(rtl)")
    assert tab.fits() and tab.run("return performance.getEntriesByType('resource').length") == 0

    tab.click("Cell")
    tab.sees(f"Comment {MARKUP}", "dialog")
    assert "It waits for" in tab.text("dialog") and not tab.texts("img")
    tab.click("Close", "dialog")

    background = "return getComputedStyle(document.body).backgroundColor"
    before = tab.run(background)
    tab.click("Light or dark")
    assert tab.run(background) != before


def test_the_command_reports_a_real_run(project, bench, tmp_path):
    assert "There is no run yet" in project.swarm("report").stdout
    steps = step("First", "touch a", ["a"]), step("Second", "touch b", ["b"], [0])
    run = bench.run(*steps, gates=["test -e README.md"])["run"]
    project.swarm("report", run, "--html", tmp_path / "run.html", "--markdown", tmp_path / "run.md")
    text = (tmp_path / "run.md").read_text()
    assert "Critical path: First → Second" in text and "Status: completed, verified." in text
    assert '"badge good">verified<' in (tmp_path / "run.html").read_text()


def test_each_subtask_that_needs_a_person_has_its_cause_and_next_step(session, bench):
    bench.agent(report_of("blocked", reason="Which colour?"))
    gate = "if [ -e bad ]; then echo the-gate-said-so; exit 1; fi"
    steps = step("Asks", files=["a"]), step("Breaks", "touch bad", ["bad"])
    asks, breaks = bench.run(*steps, gates=[gate], attempts=1)["subtasks"]
    report = gather(session, None)
    for text in (as_html(report), as_markdown(report).replace("\\", "")):
        assert "Which colour?" in text and f"answer {asks['id']} TEXT" in text
        assert breaks["saved"] in text and f"retry {breaks['id']} [TEXT]" in text
    (run,) = report["runs"]
    assert "\nthe-gate-said-so" in run["needs"][1]["output"] and run["gates"][0]["refused"] == ["Breaks"]
    assert 'class="gate bad"' in as_html(report)


def test_a_subtask_that_a_new_plan_replaced_is_not_counted(session, bench):
    first, second = (answer(epic="E", subtasks=[step(name, files=[name])]) for name in "ab")
    bench.agent(
        f'[ "$SWARM_TITLE" = b ] && touch b || {report_of("replan", reason="No")}',
        planner=f'if [ -e "$OUT/once" ]; then {second}; else touch "$OUT/once"; {first}; fi',
    )
    bench.run(task="Do it")
    report = gather(session, None)
    assert (report["runs"][0]["done"], report["runs"][0]["total"]) == (1, 1)


def test_a_linter_that_was_red_before_the_run_says_so(session, bench, project):
    project.commit(
        {"Makefile": "test:\n\ttrue\nlint:\n\tsh lint.sh\n", "lint.sh": "grep -q never README.md\n"}
    )
    bench.run(step("a", "touch a"))
    page = as_html(gather(session, None))
    assert "as it did before the run" in page and 'class="gate bad"' not in page


def test_a_refused_plan_is_sent_back_and_a_providers_fault_is_not(session, bench):
    plan = answer(epic="E", subtasks=[step("Only", files=["a"])])
    bench.agent("touch a", planner=f'if [ -e "$OUT/once" ]; then {plan}; else touch "$OUT/once"; echo no; fi')
    record = Record(session.store, bench.run(task="Do it")["run"])
    with record.editing():
        record.attempts[2].ending = "provider_fault"
    rows = gather(session, None)["runs"][0]["timeline"]["rows"][:2]
    assert [[turn["outcome"] for turn in row["turns"]] for row in rows] == [
        ["sent back", "done"],
        ["stopped"],
    ]


def test_a_graph_past_its_limit_keeps_what_needs_a_person():
    nodes = [{"id": n, "needs": [n - 1] if 0 < n < 209 else [], "urgent": n == 209} for n in range(210)]
    drawn = lay_out(nodes)
    assert drawn["left_out"] == 10 and 209 in [node["id"] for node in drawn["nodes"]]


def test_a_proven_pattern_is_not_dropped_for_candidates(session):
    record_outcomes(session, "proven once", [True])
    learning_promote(session, "proven once", "It held for a year")
    for number in range(30):
        record_outcomes(session, f"candidate {number}", [True, True])
    text = as_markdown(gather(session, None))
    assert "| Neutral |" in text and "| proven once |" in text and "It held for a year" in text


def test_a_small_cost_is_not_free_and_a_loss_has_its_sign_first():
    assert [dollars(each) for each in (0, 0.004, 1e-7, -0.65, 1234.5)] == [
        "$0.00",
        "$0.004",
        "$0.0001",
        "-$0.65",
        "$1,234.50",
    ]


def test_a_report_replaces_only_an_earlier_report(project):
    assert "is not a report" in project.swarm("report", "--html", "README.md", code=1).stderr
    assert project.git("status", "--porcelain") == ""
    (project.root / "r.md").write_text(project.swarm("report").stdout)
    project.swarm("report", "--html", "r.md")
    project.swarm("report", "--markdown", "r.md")
    assert "# project\n" in (project.root / "r.md").read_text()


@pytest.mark.parametrize("tab", ["chromium"], indirect=True)
def test_ten_thousand_cells_can_be_paged_and_filtered(session, tmp_path, tab):
    def cell(number):
        waits = {"links": [f"blocks hv-{number - 1}"]} if number % 2 else {}
        return "cell.create", f"hv-{number}", {"title": f"Task number{number}.", **waits}, "planner"

    session.store.record_many(map(cell, range(10_000)))
    hive_create(session, "Café", priority=0, labels=["menu"])
    tab.driver.get(page_of(session, tmp_path).as_uri())
    ready = ".column:nth-child(2)"
    assert tab.text(f"{ready} .total") == "5,001" and len(tab.texts("*")) < 3_000
    tab.click("Show more", ready)
    assert len(tab.texts(f"{ready} li")) == 100
    for words, title in (
        ("NUMBER9999.", "Task number9999."),
        ("cafe", "Café"),
        ("P0", "Café"),
        ("menu", "Café"),
    ):
        tab.find("#filter").clear()
        tab.type("#filter", words)
        assert tab.texts(".card bdi") == [title]
