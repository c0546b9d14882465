"""The live page's speed in a real browser: `python -m benchmarks.ui [chromium|firefox] [CELLS]`."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.harness import Table, make_repository, scratch
from benchmarks.hive import WORDS, history
from benchmarks.surfaces.project import write_attempts
from hive.session import Session, open_session
from hive.tools import hive_close, hive_create
from swarm.api.start import Request, create_run
from swarm.engine.runner import drive
from swarm.records.liveness import sole_runner
from swarm.records.record import Record
from tests.support.browsers import Tab, open_browser
from tests.support.live_page import LivePage

SUBTASKS = 1_000
DIFF_LINES = 10_000
EVENTS = 15
IDLE_SECONDS = 65  # long enough to hold the one time a minute that an idle page is made again

# Both give the time of the first frame that is drawn with what they look for.
_UNTIL_DRAWN = """const [selector, done] = arguments;
const look = () => document.querySelector(selector)
    ? requestAnimationFrame(() => setTimeout(() => done(performance.now()))) : setTimeout(look, 5);
look();"""
_WATCH_FOR = """const text = arguments[0];
window.seen = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (!document.querySelector("main").textContent.includes(text)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
}).observe(document.body, {subtree: true, childList: true, characterData: true}));"""


def planned_run(session: Session, folder: Path, subtasks: list[dict[str, object]]) -> Record:
    (folder / "plan.json").write_text(json.dumps({"epic": "Benchmark", "subtasks": subtasks}))
    return create_run(session.store, Request(plan_file=folder / "plan.json", gates=["true"]))


def large_run(session: Session, folder: Path) -> Record:
    subtasks: list[dict[str, object]] = [
        {"title": f"Part {n}", "run": "true", "files": [f"part{n}"], "dependencies": [n - 4] if n > 3 else []}
        for n in range(SUBTASKS)
    ]
    record = planned_run(session, folder, subtasks)
    write_attempts(record)
    return record


def opening(table: Table, tab: Tab, ui: LivePage, name: str, path: str, selector: str) -> None:
    """The first load of this address: nothing of it is kept yet, by the browser or the server."""
    tab.driver.get("about:blank")
    tab.driver.get(f"{ui.origin}{path}#key={ui.key}")
    table.value(f"open {name}", tab.driver.execute_async_script(_UNTIL_DRAWN, selector), "ms", most=1_000)


def event_delay(table: Table, tab: Tab, name: str, cause: Callable[[str], object]) -> None:
    delays = []
    for number in range(EVENTS):
        text = f"News {number} of {name}."
        tab.run(_WATCH_FOR, text)
        time.sleep(0.5 + number / 100)  # so that events fall on each part of the server's cycle
        cause(text)
        committed = time.time()
        delays.append(tab.driver.execute_async_script("seen.then(arguments[0])") - committed * 1e3)
    table.value(f"event on {name}, median", statistics.median(delays), "ms", most=300)
    table.value(f"event on {name}, slowest", max(delays), "ms")


def telling(record: Record) -> Callable[[str], None]:
    def tell(text: str) -> None:
        with record.editing():
            record.tell(text)

    return tell


def idle(table: Table, ui: LivePage) -> None:
    server = psutil.Process(ui.process.pid)
    server.cpu_percent()
    time.sleep(IDLE_SECONDS)
    table.value("server with an idle tab on that board", server.cpu_percent() * 10, "ms/s", most=10)


def measure(table: Table, session: Session, tab: Tab, ui: LivePage, folder: Path, cells: int) -> None:
    tab.driver.get(ui.address)
    tab.find("main")
    lines = f"seq -f 'value_%g = compute(first, second)' {DIFF_LINES} > large.py"
    small = planned_run(session, folder, [{"title": "Large file", "run": lines}])
    drive(session.store, small.run.id)
    opening(table, tab, ui, f"a diff of {DIFF_LINES:,} lines", f"/runs/{small.run.id}/changes", ".chunk")
    assert tab.run("return document.querySelectorAll('.add').length") == DIFF_LINES
    opening(table, tab, ui, "a small run", f"/runs/{small.run.id}", ".lane")
    event_delay(table, tab, "a small run", telling(small))

    tab.driver.get("about:blank")
    large = large_run(session, folder)
    home, name = f"/runs/{large.run.id}", f"a run of {SUBTASKS:,}"
    with sole_runner(large):
        opening(table, tab, ui, f"{name} subtasks", home, ".lane")
        event_delay(table, tab, name, telling(large))
    with large.editing():
        large.stop("completed")
        large.finish()
    for page, selector in (("", ".lane"), ("/graph", ".node"), ("/plan", ".step")):
        opening(table, tab, ui, f"that run{page} when it has ended", f"{home}{page}", selector)

    tab.driver.get("about:blank")
    session.store.record_many(history(cells))
    session.store.flush()
    opening(table, tab, ui, f"the board of {cells:,} cells", "/hive", ".card")
    ui.get(f"/hive?text={WORDS[1]}")  # the first search in a clone builds the index
    opening(table, tab, ui, "that board, filtered by a common word", f"/hive?text={WORDS[0]}", ".card")
    cell = hive_create(session, "One cell")["id"]
    opening(table, tab, ui, "one of its cells", f"/cells/{cell}", "h1")
    tab.click("Hive")
    tab.find(".card")
    event_delay(
        table,
        tab,
        "that board",
        lambda text: hive_close(session, hive_create(session, text, priority=0)["id"], "Done"),
    )
    idle(table, ui)


def main() -> None:
    browser = sys.argv[1] if sys.argv[1:] else "chromium"
    table, cells = Table(), int(sys.argv[2]) if sys.argv[2:] else 100_000
    with scratch() as folder:
        root = make_repository(folder / "project")
        ui = LivePage(root, "--no-open")
        try:
            with open_session(root) as session, open_browser(browser, folder / "profile") as tab:
                measure(table, session, tab, ui, folder, cells)
        finally:
            ui.stop()
    table.finish()


if __name__ == "__main__":
    main()
