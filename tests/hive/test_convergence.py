import random
import time
from contextlib import suppress

import pytest

from hive.cells import index
from hive.cells.blockers import why_not_ready
from hive.cells.cell import STATUSES
from hive.doctor import examine
from hive.errors import Refusal
from hive.times import iso, micros
from hive.tools import NewSubtask
from tests.hive.clones import sync_all


def act(dice, one):
    ids = [id for (id,) in one.store.db.execute("SELECT id FROM cells ORDER BY born")] or [one.new()]
    id, other = dice.choice(ids[:8]), dice.choice(ids)
    word = f"word-{dice.randrange(6)}"
    row = {"id": f"bd-{dice.randrange(3)}", "title": word, "labels": [word], "comments": [{"text": word}]}
    row |= {"status": dice.choice(STATUSES), "updated_at": iso(micros(time.time() + dice.uniform(-9, 9)))}
    actions = (
        lambda: one.create(word, parent_id=dice.choice([None, id]), depends_on=dice.choice([[], [other]])),
        lambda: one.create_epic(word, [NewSubtask("A"), NewSubtask("B", dependencies=[0])]),
        lambda: one.update(id, title=word, comment=word),
        lambda: one.update(id, priority=dice.randrange(5), type=dice.choice(["task", "epic"])),
        lambda: one.update(id, status=dice.choice(STATUSES)),
        lambda: one.update(id, parent_id=other),
        lambda: one.update(id, add_labels=[word]),
        lambda: one.update(id, remove_labels=[word]),
        lambda: one.link(id, other),
        lambda: one.unlink(id, other),
        lambda: one.start(id),
        lambda: one.release(id),
        lambda: one.close(id, word),
        lambda: one.reopen(id),
        lambda: one.delete(id),
        lambda: one.defer(id, dice.choice(["2999-01-01", "now"])),
        lambda: one.load(row),
    )
    with suppress(Refusal):
        dice.choice(actions)()


def view(one):
    """All that a clone shows. The stored ready list must also agree with the rule, cell by cell."""
    cells = [index.load(one.store.db, id) for id in one.exported()]
    ready = one.ready_ids()
    assert set(ready) == {cell["id"] for cell in cells if not why_not_ready(one.store, cell)}
    assert one.stats()["ready"] == len(ready)
    return cells, ready, one.stats(), one.exported()


@pytest.mark.parametrize("seed", range(3))
def test_three_clones_converge_and_equal_a_rebuild_from_git(clone, seed):
    dice = random.Random(seed)
    clones = [clone(), clone(), clone()]
    for step in range(200):
        one = dice.choice(clones)
        if dice.random() < 0.1:
            one.skew = dice.uniform(-(10**5), 10**5)
        if step == 120 and seed % 2:
            one.comment(one.new(), "word-1")
            one.redact("word-1")
        if dice.random() < 0.07:
            one.sync()
        elif dice.random() < 0.02:
            one.git("fetch", "-q")
            one.store.refresh()
        act(dice, one)
    for one in clones:
        one.skew = 0
        one.store.db.execute("UPDATE leases SET expires = 1e12")  # so that looking records no lapse
    dice.shuffle(clones)
    sync_all(*clones)
    sync_all(*clones)  # the last to sync may have extended a redaction to what it received
    fresh = clone()
    assert view(clones[0]) == view(clones[1]) == view(clones[2]) == view(fresh)
    assert len(fresh.exported()) > 10
    assert len({one.git("rev-parse", "hive-state") for one in (*clones, fresh)}) == 1
    assert "repaired" not in {finding.status for finding in examine(clones[0].store.repo)}
