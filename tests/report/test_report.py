"""The report's figures, its Markdown, and its page in headless Chromium."""

import pytest
from markdown_it import MarkdownIt

from cli.report.gather import gather
from cli.report.graph import lay_out
from cli.report.render import as_html, as_markdown
from hive.errors import Refusal
from hive.tools import hive_create
from mail.tools import swarmmail_init, swarmmail_reserve, swarmmail_send
from tests.report.story import CONFIG, record_outcomes, tell_story
from tests.swarm.bench import step

MARKUP = """"'></script><img src=x onerror=alert(1)><!-- {{ 7*7 }} [a](http://b) | `c`"""
CODES = "\x1b]0;owned\x07\x1b[2J\u202e"
PHONE = {"viewport": {"width": 360, "height": 740}}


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
    assert run["seconds"] - run["paused"] == pytest.approx(645)
    assert [row["turns"][0]["drawn_at"] for row in run["timeline"][:2]] == pytest.approx([0, 75], abs=0.01)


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


def test_the_page_shows_everything_and_markup_stays_text(session, record, tmp_path, open_page):
    page = open_page(page_of(session, tmp_path), **PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    text = page.inner_text("body")
    for where in ("Goal", "Part", "Cell", "Subject", "Body", "Reason"):
        assert f"{where} {MARKUP}" in text
    assert "\\x1b]0;owned" in text and "\x1b" not in text and "\u202e" not in text and "ghp_" not in text
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    assert page.locator(".track i").count() == 7 and page.locator(".track i.critical").count() == 5
    assert page.locator(".run .node").count() == page.locator(".run .graph path").count() == 5
    assert page.locator("#hive .node").count() == 2
    assert page.locator(".curve polyline").count() == 4
    assert "Estimate" in page.inner_text("#saving") and "$7.95" in page.inner_text("#saving")
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.click("#theme")
    dark = background()
    page.emulate_media(color_scheme="dark")
    page.reload()
    assert background() == dark != light


def test_the_command_reports_a_real_run(project, bench, tmp_path, open_page):
    assert "There is no run yet" in project.swarm("report").stdout
    run = bench.run(step("First", "touch a", ["a"]), step("Second", "touch b", ["b"], [0]))["run"]
    project.swarm("report", run, "--html", tmp_path / "run.html", "--markdown", tmp_path / "run.md")
    assert "Critical path: First → Second" in (tmp_path / "run.md").read_text()
    assert open_page(tmp_path / "run.html").locator(".on-path .name").all_inner_texts() == ["First", "Second"]


def test_a_report_replaces_only_an_earlier_report(project):
    assert "is not a report" in project.swarm("report", "--html", "README.md", code=1).stderr
    assert project.git("status", "--porcelain") == ""
    (project.root / "r.md").write_text(project.swarm("report").stdout)
    project.swarm("report", "--html", "r.md")
    project.swarm("report", "--markdown", "r.md")
    assert "# project\n" in (project.root / "r.md").read_text()


def test_ten_thousand_cells_can_be_paged_and_filtered(session, tmp_path, open_page):
    def cell(number):
        waits = {"links": [f"blocks hv-{number - 1}"]} if number % 2 else {}
        return "cell.create", f"hv-{number}", {"title": f"Task number{number}.", **waits}, "planner"

    session.store.record_many(map(cell, range(10_000)))
    page = open_page(page_of(session, tmp_path))
    ready = page.locator(".column").first
    assert ready.locator(".total").inner_text() == "5,000"
    assert page.evaluate("document.querySelectorAll('*').length") < 3_000
    ready.get_by_text("Show more").click()
    assert ready.locator("li").count() == 100
    page.fill("#filter", "NUMBER9999.")
    assert page.locator(".column li").all_inner_texts() == ["Task number9999.\nhv-9999 · P2 · task"]
