"""The live page in Chromium and Firefox, on real runs."""

import os
from contextlib import suppress
from pathlib import Path

from selenium.webdriver.common.keys import Keys

from hive.tools import hive_create, hive_show, hive_update
from mail.tools import swarmmail_init, swarmmail_send
from tests.report.story import MARKUP
from tests.swarm.bench import answer, finding, report, step, until_file, wait_until

PLAN = answer(epic="Greetings", subtasks=[step("English", files=["en.txt"]), step("Klingon", files=["tlh"])])
REVISION = answer(epic="Greetings", subtasks=[step("Louder", files=["en.txt"], description="SHOUT")])
WORKER = f"""
if says SHOUT; then echo HELLO > en.txt
elif says "Answer: British"; then echo hello > en.txt; mkdir -p deploy; echo on > deploy/flag
else
    echo "Reading the project"; {until_file("more")}; echo "Found two spellings"; {until_file("ask")}
    {report("blocked", reason="Which spelling?")}
fi"""


def test_a_run_from_its_task_to_landing(project, session, bench, ui, tab):
    planner = f'if says "en.txt:1"; then {REVISION}; else {PLAN}; fi'
    reviewer = finding("It is quiet.", "en.txt", line=1, severity="minor")
    config = 'gates = ["test -e README.md"]\nprotected = ["deploy/**"]'
    bench.agent(WORKER, config, planner=planner, reviewer=reviewer)
    project.write({".swarm/workflows/careful.toml": 'extends = "swarm"\napproval = true\n'})
    tab.driver.get(ui.address)
    tab.sees("There is no run yet")
    tab.press("n")
    tab.type("[name=task]", "Greet people")
    tab.click("careful")
    tab.click("Start the run")

    tab.click("Read the plan")
    tab.sees("Klingon")
    hive_update(session, bench.status()["subtasks"][1]["id"], title="Elvish")
    tab.sees("Elvish")
    tab.sees("This has changed since you opened it.")
    tab.click("Approve the plan")
    tab.sees("The plan is not the one", "output")
    tab.click("I have read it")
    tab.click("Edit")
    tab.type("[name='1.files']", "\ndeploy/flag")
    tab.click("Leave this subtask out", "#subtask-2")
    tab.click("Approve this plan")

    # Output arrives while the person is in the middle of a word.
    tab.click("English", "#at-work")
    tab.sees("Reading the project", ".terminal")
    tab.type("[name=text]", "Be poli")
    (bench.out / "more").touch()
    tab.sees("Found two spellings", ".terminal")
    tab.press("te")
    assert tab.value("[name=text]") == "Be polite"

    tab.click("Needs you")
    (bench.out / "ask").touch()
    tab.sees("Which spelling?")
    assert tab.driver.title.startswith("(1) ")
    tab.type("[name=text]", "British", Keys.CONTROL, Keys.ENTER)
    tab.sees("Change to approve")
    tab.click("Read the change")
    tab.sees("deploy/flag", ".file summary")
    tab.click("Approve")

    tab.sees("merged", "header")
    tab.click("Needs you")
    tab.sees("Ready to review")
    assert "No run is waiting" not in tab.driver.page_source
    tab.click("Review")
    tab.sees("It is quiet.", ".file .finding")
    tab.click("1", "[data-path='en.txt']")
    tab.press("Say it louder")
    tab.driver.refresh()
    assert tab.value(".file .comment textarea") == "Say it louder"
    tab.click("Send as a revision")
    tab.click("Read the plan")
    assert "en.txt:1\n> hello\nSay it louder" in bench.prompts("planner")[-1]
    tab.click("Approve the plan")

    tab.sees("verified", "header")
    tab.click("Land on main")
    tab.sees("Landed: main")
    assert (project.root / "en.txt").read_text() == "HELLO\n"
    assert not (project.root / "tlh").exists()


def test_the_hive_on_a_phone_and_the_life_of_the_key(project, session, bench, launch, tab, tmp_path):
    cell = hive_create(session, f"Café {MARKUP} {'w' * 90}", priority=0, description=MARKUP)["id"]
    hive_create(session, "Unrelated")
    swarmmail_init(session, "Tester")
    swarmmail_send(session.acting_as("ada"), ["Tester"], f"Subject {MARKUP}", "Hello")
    opened = bench.out / "opened"
    opener = bench.out / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > {opened}.new; mv {opened}.new {opened}\n')
    opener.chmod(0o755)
    ui = launch(env=os.environ | {"BROWSER": str(opener)})
    wait_until(opened.exists)
    tab.resize(390, 800)
    tab.driver.get(opened.read_text().strip())
    tab.sees(f"Subject {MARKUP}")

    tab.press("3")
    tab.sees("Unrelated")
    tab.press("/")
    tab.press("cafe p0")
    tab.wait(lambda: len(tab.texts(".card")) == 1, "one card")
    assert tab.fits()
    tab.click("Café")
    tab.sees(MARKUP, ".text")
    assert tab.fits() and not tab.texts("main img")

    # Another's edit shows at once, and is not undone by saving the form.
    tab.click("Edit")
    tab.type("[name=add_labels]", "menu")
    hive_update(session, cell, description="Rewritten")
    tab.wait(lambda: tab.value("[name=description]") == "Rewritten", "the new description")
    tab.click("Save")
    tab.sees("menu", ".properties")
    assert hive_show(session, cell)["description"] == "Rewritten"

    tab.type("[name=text]", "Half a thought")
    tab.driver.refresh()
    assert tab.value("[name=text]") == "Half a thought"
    first = tab.driver.current_window_handle
    tab.driver.switch_to.new_window("tab")
    tab.driver.get(f"{ui.origin}/hive?text=unrelated")
    tab.sees("Unrelated", ".card")
    assert tab.run(
        "return performance.getEntries().every(e => !/^http/.test(e.name) || e.name.startsWith(origin))"
    )

    # The first tab outlives the server, and comes back when another tab gets the next launch's key.
    ui.stop()
    again = launch("--no-open", port=ui.port)
    tab.wait(lambda: tab.find("#locked").is_displayed(), "the request for a key")
    tab.type("[name=address]", again.address, Keys.ENTER)
    tab.wait(lambda: not tab.find("#locked").is_displayed(), "the page again")
    tab.driver.switch_to.window(first)
    hive_update(session, cell, title="Renamed")
    tab.sees("Renamed", "h1")
    tab.click("Comment")
    tab.sees("Half a thought", ".message")

    # A browser writes its history and storage by the time it has closed.
    assert tab.driver.get_cookies() == []
    tab.close()
    contents = []
    for folder, _, names in os.walk(tmp_path / "profile"):
        for path in filter(Path.is_file, (Path(folder, name) for name in names)):
            with suppress(FileNotFoundError):  # the browser's last process has just removed it
                contents.append(path.read_bytes())
    stored = b"".join([*contents, opened.read_bytes()])
    assert any(f"127.0.0.1:{ui.port}".encode() in each for each in contents)
    for key in (ui.key, again.key):
        assert key.encode() not in stored and key.encode("utf-16-le") not in stored
