"""One wrong clock, or one damaged id, skews nothing."""

import json
import time

import pytest

from hive.doctor import examine
from hive.journal.operation import stamp
from hive.times import iso, micros
from tests.hive.clones import commit_to_branch, sync_all

YEAR_2099 = 4_070_908_800


@pytest.fixture(
    params=[
        (stamp(micros(YEAR_2099)) + "a" * 10, YEAR_2099),
        ("7" + "f" * 23, 1_700_000_000),
        ("f" * 60, 1_700_000_000),
    ],
    ids=["misdated", "damaged", "greatest"],
)
def skewed(request, clone):
    """Two clones, and a cell with a comment and an edit from the future."""
    a, b = clone(), clone()
    cell = a.new("First")
    a.store.flush()
    id, at = request.param
    common = {"at": at, "target": cell, "actor": "peer"}
    rows = [
        {"id": id[:-1] + "0", "kind": "cell.comment", "data": {"text": "Hello"}} | common,
        {"id": id, "kind": "cell.edit", "data": {"set": {"title": "From the future"}}} | common,
    ]
    commit_to_branch(a, {"future.jsonl": "".join(f"{json.dumps(row)}\n" for row in rows)})
    sync_all(a, b)
    return a, b, cell


def test_the_later_of_two_edits_still_wins(skewed):
    a, b, cell = skewed
    for number in range(5):
        a.update(cell, title=f"Earlier {number}")
    b.skew = 1
    b.update(cell, title="Later")
    sync_all(a, b)
    assert a.titles() == b.titles() == ["Later"]
    a.update(cell, title="Latest, by a clock that is behind")
    sync_all(a, b)
    assert b.titles() == ["Latest, by a clock that is behind"]
    assert b.show(cell)["updated_at"] < iso(micros(time.time() + 3_600))


def test_other_cells_keep_the_time_of_day_and_reach_other_clones(skewed):
    a, b, _ = skewed
    other = a.new("Other")
    sync_all(a, b)
    (id,) = b.store.db.execute("SELECT id FROM operations WHERE target = ?", (other,)).fetchone()
    assert id < stamp(micros(time.time() + 1))
    assert "by peer" in next(found.detail for found in examine(b.store.repo) if found.check == "dates")


def test_ids_do_not_grow_while_a_cell_is_edited(skewed):
    a, _, cell = skewed
    a.store.now = lambda now=time.time(): now  # noqa: B008
    made = a.store.record_many(("cell.comment", cell, {"text": str(n)}, "a") for n in range(20))
    ids = [one.id for one in made] + [a.store.record("cell.comment", cell, {}, "a").id for _ in range(20)]
    assert ids == sorted(ids) and len(set(map(len, ids))) == 1


def test_the_export_can_be_imported(skewed, hive):
    a, _, _ = skewed
    assert hive.load(*a.exported().values())["created"] == 1
    assert hive.titles() == ["From the future"]
    assert a.load(*a.exported().values())["created"] == 0
    assert len(a.show(hive.ready_ids()[0])["comments"]) == 1
