"""Importing the task lists of other tools."""

import json
import os
import time

import pytest

from hive.tools import hive_import
from tests.hive.clones import refused, sync_all

TASK_MASTER = {
    "master": {
        "tasks": [
            {"id": 1, "title": "Schema", "status": "done", "subtasks": [{"id": 1, "title": "Left pending"}]},
            {
                "id": 2,
                "title": "Sign-in",
                "status": "pending",
                "priority": "high",
                "dependencies": [1],
                "details": "Use the session table.",
                "testStrategy": "Sign in twice.",
                "subtasks": [
                    {"id": 1, "title": "Form", "dependencies": ["1.1", 2.2]},
                    {"id": 2, "title": "Hashing", "status": "pending", "testStrategy": None},
                    {"id": 3, "title": "Lockout", "dependencies": [1, 9]},
                ],
            },
            {"id": "9", "title": "Audit", "status": "review", "dependencies": [77]},
            {"id": 10, "title": "Export", "status": "in-progress"},
        ],
        "metadata": {},
    },
    "v2": {"tasks": [{"id": 1, "title": "Themes", "priority": "low"}]},
}
SPEC_KIT = """\
---
description: Tasks
---
# Tasks: Photo albums

<!--
- [ ] T900 A sample
-->
## Phase 1: Setup
- [x] T001 Make the package
- [ ] T002 [P] Add a linter
- [ ] T003 [P] Add a formatter

## Phase 2: User Story 1 - Albums
### Tests
- [ ] T004 [P] [US1] Test albums
### Code
- [ ] **T005** [P] [US1] Store albums
  - Keep their order.
- [ ] T006 [US1] List albums (depends on T002-T003)

## Phase 3: User Story 2 - Sharing
- [ ] T007 [US2] Share an album

## Phase 4: Polish
- [ ] T008 Write the manual

```text
- [ ] T901 An example
```
"""
OPENSPEC = (
    "## 1. Store\n- [x] 1.1 Add the table\n- [ ] 1.2 Add an index\n## 2. Page\n- [ ] 2.1 Draw the form\n"
)
CHECKLIST = """\
# Launch
* [ ] Write the announcement
    * [X] Draft it
    * [ ] Have it read
* Not a task, nor is [x](link)
* [x](link) nor this

## Later
1. [ ] Answer questions
   on the forum
2. [-] Print posters
"""


def load(hive, name, content=None, **options):
    if content is not None:
        hive.project.write({name: content if isinstance(content, str) else json.dumps(content, indent=1)})
    return hive_import(hive.session, hive.project.root / name, **options)


def ready_titles(hive):
    return [cell["title"] for cell in hive.ready()["cells"]]


def waits(hive):
    return {cell["id"]: cell["depends_on"] for cell in hive.query(limit=100)["cells"] if cell["depends_on"]}


def test_task_master(hive):
    result = load(hive, "tasks.json", TASK_MASTER)
    assert (result["format"], result["created"]) == ("Task Master", 9)
    assert "depends on task 77" in result["warnings"][0]
    assert waits(hive) == {"tm-2": ["tm-1"], "tm-2.1": ["tm-1.1", "tm-2.2"], "tm-2.3": ["tm-2.1", "tm-9"]}
    assert hive.ready_ids() == ["tm-2.2", "tm-v2-1"]
    statuses = [hive.show(id)["status"] for id in ("tm-1.1", "tm-9", "tm-10")]
    assert statuses == ["closed", "blocked", "in_progress"]
    extra = hive.show("tm-2")["extra"]
    assert (extra["design"], extra["test_strategy"]) == ("Use the session table.", "Sign in twice.")
    assert hive.show("tm-2.2")["priority"] == 1
    assert load(hive, "tasks.json", TASK_MASTER["master"])["unchanged"] == 8  # as it was before tags


def test_ralph(hive):
    stories = [
        {
            "id": "US-002",
            "title": "Show tags",
            "priority": 10,
            "passes": False,
            "acceptanceCriteria": ["Blue"],
        },
        {"id": "US-001", "title": "Store tags", "priority": 1, "passes": True},
        {"id": "US-003", "title": "Edit tags", "priority": 9, "passes": False},
    ]
    load(hive, "prd.json", {"branchName": "ralph/tags", "userStories": stories})
    assert waits(hive) == {"tags-us-003": ["tags-us-001"], "tags-us-002": ["tags-us-003"]}
    assert hive.show("tags")["progress"]["closed"] == 1
    assert hive.show("tags-us-002")["extra"]["acceptance_criteria"] == "- Blue"
    stories[0]["dependsOn"] = ["US-001"]
    assert load(hive, "prd.json", {"branchName": "ralph/next", "userStories": stories})["created"] == 4
    assert set(hive.ready_ids()) == {"tags-us-003", "next-us-003", "next-us-002"}


def test_spec_kit(hive):
    assert load(hive, "specs/004-albums/tasks.md", SPEC_KIT)["format"] == "spec-kit"
    assert {id[-1]: "".join(other[-1] for other in others) for id, others in waits(hive).items()} == {
        "2": "1",
        "3": "1",
        "4": "23",
        "5": "4",
        "6": "523",
        "7": "23",
        "8": "67",
    }
    cell = hive.show("t005")
    assert (cell["title"], cell["labels"], cell["parent_id"]) == ("Store albums", ["US1"], "004-albums")
    assert cell["description"] == "- Keep their order.\n\nListed under: Phase 2: User Story 1 - Albums > Code"
    assert hive.show("004-albums")["title"] == "Photo albums"
    assert load(hive, "specs")["unchanged"] == 9


def test_openspec_also_once_the_change_is_archived(hive):
    hive.project.write({"openspec/changes/archive/2025-01-01-old/tasks.md": OPENSPEC})
    hive.project.write({"openspec/changes/add-notes/tasks.md": OPENSPEC})
    assert load(hive, "openspec")["created"] == 4
    assert hive.ready_ids() == ["add-notes-1.2"]
    done = OPENSPEC.replace("[ ]", "[x]")
    assert load(hive, "openspec/changes/archive/2025-02-01-add-notes/tasks.md", done)["created"] == 0
    assert hive.list()["total"] == 0
    load(hive, "openspec/changes/unnumbered/tasks.md", "- [ ] First\n- [ ] Second\n")
    assert ready_titles(hive) == ["First"]


def test_a_checklist_however_it_was_saved(hive):
    assert load(hive, "TODO.md", CHECKLIST)["created"] == 5
    assert ready_titles(hive) == ["Have it read", "Answer questions on the forum"]
    assert load(hive, "TODO.md", "\ufeff" + CHECKLIST.replace("\n", "\r\n"))["unchanged"] == 5
    assert load(hive, "TODO.md", CHECKLIST.replace("* ", "*\xa0"))["unchanged"] == 5
    (warning,) = load(hive, "TODO.md", CHECKLIST + "\n-[ ] No space\n")["warnings"]
    assert "-[ ] No space" in warning


def backlog_task(id, title, *lines, body=""):
    return "\n".join(["---", f"id: {id}", f"title: {title}", *lines, "---", body])


def test_backlog_md(hive):
    body = (
        "## Description\n<!-- SECTION:DESCRIPTION:BEGIN -->\nWhy\n<!-- SECTION:DESCRIPTION:END -->\n"
        "## Acceptance Criteria\n- [ ] #1 It is quick\n## Links\nNone"
    )
    files = {
        "tasks/readme.md": "# Tasks",
        "tasks/app-2 - A.md": backlog_task("APP-2", "Search", "status: To Do", "assignee: @dev", body=body),
        "tasks/app-2.1 - B.md": backlog_task("APP-2.1", "Index", "parent_task_id: task-02"),
        "tasks/app-2.10 - C.md": backlog_task("APP-2.10", "Rank", "dependencies:", "  - 2.1", "  - APP-1"),
        "tasks/app-10 - D.md": backlog_task("APP-10", "Ten"),
        "tasks/app-9 - E.md": backlog_task("APP-9", "Nine"),
        "tasks/app-11 - F.md": backlog_task("APP-11", "Dragged to the top", "ordinal: 1000"),
        "completed/app-1 - G.md": backlog_task("APP-1", "Start", "status: Shipped"),
        "drafts/draft-1 - H.md": backlog_task("DRAFT-1", "Maybe", "status: To Do"),
        "archive/tasks/app-9 - I.md": backlog_task("APP-9", "Abandoned"),
    }
    hive.project.write({f"backlog/{name}": text for name, text in files.items()})
    assert load(hive, "backlog")["created"] == 8
    assert hive.ready_ids() == ["app-11", "app-2.1", "app-9", "app-10"]
    assert waits(hive) == {"app-2.10": ["app-2.1", "app-1"]}
    cell = hive.show("app-2")
    assert (cell["description"], cell["assignee"]) == ("Why\n## Links\nNone", "dev")
    assert cell["extra"]["acceptance_criteria"] == "- [ ] #1 It is quick"
    assert "Import the folder" in refused("invalid", load, hive, "backlog/tasks/app-9 - E.md")
    hive.project.write({"backlog/tasks/app-12 - J.md": backlog_task("APP-12", "&a [x]", "labels: *a")})
    assert "app-12 - J.md" in refused("invalid", load, hive, "backlog/tasks")
    assert load(hive, "backlog/tasks", skip_bad_lines=True)["unchanged"] == 8


def test_a_renumbered_or_reworded_task_keeps_its_cell_and_the_edits_made_here(hive):
    load(hive, "notes/tasks.md", OPENSPEC)
    hive.close("notes-1.2", "Done here")
    hive.update("notes-2.1", priority=0)
    edited = OPENSPEC.replace("1.2 Add an", "1.2 Check the backup\n- [ ] 1.3 Add an").replace("form", "forms")
    assert load(hive, "notes/tasks.md", edited)["created"] == 1
    assert (hive.show("notes-1.2")["title"], hive.show("notes-1.2")["status"]) == ("Add an index", "closed")
    assert (hive.show("notes-2.1")["title"], hive.show("notes-2.1")["priority"]) == ("Draw the forms", 0)
    assert "Check the backup" in ready_titles(hive)


def test_a_new_task_is_not_taken_for_a_like_one_that_is_done(hive):
    load(hive, "TODO.md", "- [x] Add a test for login\n- [ ] Buy a domain\n")
    result = load(hive, "TODO.md", "- [ ] Add a test for logout\n")
    assert result["created"] == 1 and "no longer in" in result["warnings"][0]
    assert sorted(ready_titles(hive)) == ["Add a test for logout", "Buy a domain"]


def test_clones_that_import_one_list_share_its_cells_and_a_stale_copy_reopens_nothing(clone, monkeypatch):
    a, b = clone(), clone()
    for one in (a, b):
        monkeypatch.setenv("GIT_COMMITTER_DATE", "2025-01-01T00:00:00Z")
        one.project.commit({"TODO.md": "- [ ] First\n- [ ] Second\n- [ ] Second\n"})
    load(a, "TODO.md")
    load(a, "TODO.md", "- [x] First\n- [ ] Second\n- [ ] Second\n")
    os.utime(b.project.root / "TODO.md", (time.time() + 5,) * 2)  # as a checkout would
    load(b, "TODO.md")
    sync_all(a, b)
    assert load(b, "TODO.md")["unchanged"] == 3
    assert ready_titles(a) == ready_titles(b) == ["Second", "Second"]


def test_another_list_of_the_same_name_needs_a_prefix(hive, tmp_path):
    load(hive, "TODO.md", "- [ ] Ours\n")
    (tmp_path / "TODO.md").write_text("- [ ] Theirs\n")
    assert "--prefix" in refused("conflict", load, hive, tmp_path / "TODO.md")
    load(hive, tmp_path / "TODO.md", prefix="Home")
    assert load(hive, tmp_path / "TODO.md")["unchanged"] == 1
    assert hive.titles() == ["Ours", "Theirs"] and str(tmp_path) not in json.dumps(hive.exported())


def test_a_bad_task_is_named_and_can_be_skipped(hive):
    tasks = {"tasks": [{"id": 1, "title": "Good"}, {"id": 2}]}
    assert "Task 2 of master: title is missing" in refused("invalid", load, hive, "tasks.json", tasks)
    assert hive.titles() == []
    assert load(hive, "tasks.json", skip_bad_lines=True)["bad_lines"] == 1


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("tasks.json", {"version": "2.0.0", "tasks": [{"label": "build"}]}, "unknown format"),
        ("cards.json", [{"name": "A card"}], "unknown format"),
        ("log.jsonl", '{"level": "info"}\n' * 9, "unknown format"),
        ("tasks.csv", "id,title\n1,First\n", "unknown format"),
        ("README.md", "# Project\n- A feature\n", "unknown format"),
        ("tasks.json", '{\n"tasks": [,]}', "line 2"),
        ("tasks.json", "[" * 100_000, "not valid JSON"),
        ("tasks.json", {"master": {"tasks": []}}, "nothing that can be imported"),
        ("issues.json", [], "nothing that can be imported"),
        ("issues.jsonl", "\n", "nothing that can be imported"),
        ("issues.jsonl", '{"id": "a", "title": "A", "priority": 9}', "Line 1: priority"),
        ("TODO.md", "", "empty"),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.parametrize("skip", [False, True])
def test_importing_nothing_is_not_a_success(hive, name, content, said, skip):
    assert said in refused("invalid", load, hive, name, content, skip_bad_lines=skip)


def test_a_pipe_is_read_like_a_file(project):
    done = project.swarm("hive", "import", "/dev/stdin", stdin='{"id": "a-1", "title": "Piped"}\n')
    assert done.stdout == "Read as issues.jsonl: 1 created.\n"
