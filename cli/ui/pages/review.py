"""The diff of a run or of one subtask, beside the evidence."""

import math

from cli.ui.diffs import diff_for_page
from cli.ui.pages.runs import one_page, open_run, open_task
from cli.ui.reader import Page, Query, Reader
from swarm.api.candidates import candidates_of
from swarm.api.inspection import commit_of

CANDIDATES_ON_A_PAGE = 4


def of_run(reader: Reader, query: Query, run: str) -> Page:
    record, data = open_run(reader, run)
    diff = diff_for_page(reader.store, record.run.base, record.run.head, data["run"].get("findings", []))
    return Page("changes.html", data, {"diff": diff})


def of_task(reader: Reader, query: Query, run: str, task: str) -> Page:
    record, found, data = open_task(reader, run, task)
    commit = commit_of(found)
    findings = [{"commit": record.run.head} | each for each in data["run"].get("findings", [])]
    diff = diff_for_page(reader.store, f"{commit}^", commit, findings) if commit else None
    return Page("task_changes.html", data, {"diff": diff})


def candidates(reader: Reader, query: Query, run: str) -> Page:
    record, data = open_run(reader, run)
    best_first = sorted(
        candidates_of(record), key=lambda each: (not each["chosen"], each["rank"] or math.inf)
    )
    shown, pages = one_page(best_first, query, CANDIDATES_ON_A_PAGE)
    diffs = [
        each["commit"] and diff_for_page(reader.store, each["base"], each["commit"], []) for each in shown
    ]
    return Page("candidates.html", data | {"candidates": shown, "pages": pages}, {"diffs": diffs})
