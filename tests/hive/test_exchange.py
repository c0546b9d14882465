import json
import time

import pytest

from hive.times import iso, micros
from tests.hive.clones import refused, sync_all


def row(id, day=1, **fields):
    times = {"created_at": "2025-01-01T00:00:00Z", "updated_at": f"2025-01-{day:02}T00:00:00Z"}
    return {"id": id, "title": id, "status": "open", "priority": 2} | times | fields


def link(target, type="blocks", **more):
    return {"depends_on_id": target, "type": type} | more


ROWS = [
    row("app--x.1", parent_id="app--x", comments=[{"author": "a", "text": "+1"}] * 2, labels=["b", "a"]),
    row("app--x", issue_type="epic", created_at="2024-12-31T17:00:00.123456789-07:00", assignee=None),
    row(
        "bd-1",
        dependencies=[link("app--x", "parent-child"), link("bd-2", "parent-child"), link("bd-2", by="me")],
    ),
    row(
        "bd-2", status="hooked", issue_type="spike", design="Kept", pinned=0, metadata="{}", defer_until=None
    ),
    row("bd-3", status="tombstone", deleted_at="2025-01-01T00:00:00Z"),
    row("bd-4", dependencies=[link("bd-3"), link("external:a:b")], closed_at="2025-01-01T00:00:00Z"),
    {"_type": "memory", "key": "k", "value": "v"},
]


def test_every_live_row_is_imported_and_a_second_import_changes_nothing(hive):
    counts = {"created": 5, "updated": 0, "unchanged": 0, "deleted": 1, "not_cells": 1}
    assert hive.load(*ROWS) == {"format": "issues.jsonl", **counts}
    assert hive.ready_ids() == ["app--x.1", "bd-4"]
    assert hive.show("app--x")["progress"]["total"] == 2
    assert [note["text"] for note in hive.show("app--x.1")["comments"]] == ["+1", "+1"]
    assert hive.show("bd-2")["status"] == "in_progress"
    rows = hive.exported()
    assert rows["app--x"]["created_at"] == "2025-01-01T00:00:00.123456Z"
    assert {name: rows["bd-2"][name] for name in ("status", "issue_type", "design", "pinned")} == {
        "status": "hooked",
        "issue_type": "spike",
        "design": "Kept",
        "pinned": 0,
    }
    assert rows["bd-1"]["dependencies"][-1]["by"] == "me"
    assert hive.load(*reversed(ROWS))["unchanged"] == 6
    assert hive.exported() == rows


def test_an_unknown_status_is_kept_and_is_not_ready(hive):
    hive.load(row("bd-1", status="on-hold"), row("bd-2", status="Closed."))
    assert [one["status"] for one in hive.exported().values()] == ["on-hold", "closed"]
    assert hive.ready_ids() == []
    hive.reopen("bd-1")
    assert hive.exported()["bd-1"]["status"] == "open"


def test_export_round_trips(hive, clone):
    hive.load(*ROWS)
    id = hive.new("Ours\u2028 ü", files=["src/**"], depends_on=["bd-4"], description="Two\nlines")
    hive.update(id, comment="A comment")
    hive.handoff(id, risks=["One"])
    hive.defer(id, "2d")
    hive.close("bd-2", "Done")
    hive.delete("app--x.1")
    rows, other = hive.exported(), clone()
    other.load(*rows.values())
    assert other.exported() == rows
    assert other.ready_ids() == hive.ready_ids()
    assert hive.load(*rows.values())["unchanged"] == len(rows)


def test_an_export_imported_into_an_unsynced_clone_repeats_no_note(clone):
    a, b = clone(), clone()
    shared = a.new("Shared")
    sync_all(a, b)
    a.load(row("bd-1", comments=[{"id": 7, "text": "Old"}]))
    ids = (shared, a.new("Unshared"), "bd-1")
    for id in ids:
        a.handoff(id, risks=["One"])
        a.comment(id, "+1")
        a.comment(id, "+1")
    rows = a.exported()
    b.load(*rows.values())
    assert b.exported() == rows
    sync_all(b, a)
    assert a.exported() == b.exported() == rows
    rows[shared]["comments"][0]["text"] = "Edited in the file"
    b.load(rows[shared])
    sync_all(b, a)
    assert a.exported() == b.exported()
    assert sorted(note["text"] for note in a.show(shared)["comments"]) == ["+1", "+1", "Edited in the file"]


def test_a_newer_row_changes_only_what_changed_in_it(hive):
    hive.load(row("bd-1", labels=["gone"]))
    hive.update("bd-1", title="Ours", add_labels=["ours"])
    later = iso(micros(time.time() + 5))
    hive.load(row("bd-1", status="closed", labels=["theirs"], updated_at=later, comments=[{"text": "New"}]))
    cell = hive.show("bd-1")
    assert (cell["title"], cell["status"], cell["labels"]) == ("Ours", "closed", ["ours", "theirs"])
    assert len(cell["comments"]) == 1


def test_an_older_file_never_overwrites_newer_edits(hive):
    id = hive.new("Exported")
    old = hive.exported()[id]
    hive.skew = -1000
    hive.update(id, title="Newer")
    hive.load(old, row("bd-1", 9, title="Newer"), row("bd-1", 2), {"id": "bd-1", "title": "Undated"})
    assert hive.titles() == ["Newer", "Newer"]
    hive.load(hive.exported()[id] | {"title": "Edited in the file"})
    assert hive.show(id)["title"] == "Edited in the file"


def test_an_import_in_another_clone_does_not_overwrite_edits_either(clone):
    a, b = clone(), clone()
    a.load(*ROWS)
    a.update("bd-4", title="Newer")
    a.delete("bd-1")
    b.load(*ROWS)
    b.load(row("bd-4", 2, title="Older", priority=0))
    sync_all(a, b)
    assert a.exported() == b.exported()
    assert (b.show("bd-4")["title"], b.show("bd-4")["priority"]) == ("Newer", 0)
    assert len(b.show("app--x.1")["comments"]) == 2
    b.load(row("bd-3", 9), row("bd-1", 9))
    assert {"bd-1", "bd-3"}.isdisjoint(b.titles())


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ('{"id": "bd-9", "title": ', "not one JSON object"),
        ("<<<<<<< HEAD", "conflict marker"),
        ("[]", "not a JSON object"),
        ("[" * 100_000, "too deep"),
        ({"id": "bd-9"}, "title is missing"),
        (row("bd 9"), "id"),
        (row("bd-9", priority=9), "priority"),
        (row("bd-9", updated_at="01/02/2025"), "updated_at"),
        (row("bd-9", updated_at="2999-01-01T00:00:00Z"), "in the future"),
        (row("bd-9", weight=float("nan")), "cannot be stored"),
        (row("bd-9", notes="ghp_" + "a1B2c3D4e5F6" * 3), "GitHub token"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_line_is_named_and_nothing_is_lost(hive, bad, said):
    hive.new("Stored")
    message = refused("invalid", hive.load, row("bd-1"), "", bad)
    assert "Line 3" in message and said in message
    assert hive.titles() == ["Stored"]
    assert hive.load(row("bd-1"), bad, skip_bad_lines=True)["bad_lines"] == 1
    assert hive.titles() == ["Stored", "bd-1"]


def test_a_file_as_people_save_it_reads_like_a_clean_one(hive, clone):
    hive.load(row("bd-1", status="in_progress", issue_type="bug", priority=1))
    typed = row(
        " bd-1", title="bd-1 ", status="In Progress", issue_type="Bug", priority="P1", updated_at="2025-01-01"
    )
    other = clone()
    other.load(f"\ufeff{json.dumps(typed)}\r", " \r")
    assert other.exported() == hive.exported()


@pytest.mark.parametrize("others", [0, 60])
def test_an_import_reports_the_cycle_that_it_makes(hive, others):
    def waiting(id, target):
        return {"id": id, "title": id, "dependencies": [{"depends_on_id": target, "type": "blocks"}]}

    assert "cycles" not in hive.load(waiting("x-a", "x-b"))
    unrelated = ({"id": f"x-{number}", "title": "Other"} for number in range(others))
    (ring,) = hive.load(waiting("x-b", "x-a"), *unrelated)["cycles"]
    assert set(ring) == {"x-a", "x-b"}
