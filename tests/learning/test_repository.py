import itertools
from fnmatch import fnmatchcase

import pytest

from hive.session import open_session
from learning.repository import index
from learning.tools import advise, plan_warnings, suggest_files
from tests.learning.helpers import attempt, wait
from tests.support.project import Project

FILLER = {f"lib/part{number}.py": f"value = {number}\n" for number in range(12)}


def covers(pattern, path):
    return fnmatchcase(path, pattern) or path.startswith(f"{pattern}/")


@pytest.fixture
def shop(project):
    project.commit(FILLER | {"src/money.py": "def roundHalfEven(): ...\n", "src/cart/view é.py": ""}, "Begin")
    for number in range(4):
        changed = ("api/schema.json", "web/types.ts", "CHANGES.md")
        project.commit(dict.fromkeys(changed, f"{number}\n"), f"Extend the invoice format {number}")
    for number in range(5):
        project.commit({"CHANGES.md": f"tidy {number}\n", f"lib/part{number}.py": "tidy\n"}, "Tidy")
    return project


def test_files_are_found_by_path_contents_and_history(shop, store):
    assert suggest_files(store, "Show totals in the cart")[0] == "src/cart/view é.py"
    assert suggest_files(store, "Make round_half_even exact")[0] == "src/money.py"
    assert suggest_files(store, 'Mend ./lib/part9.py. "OR" (NEAR *')[0] == "lib/part9.py"
    assert {"api/schema.json", "web/types.ts"} <= set(suggest_files(store, "Add tax to invoices", 3))


def test_suggestions_follow_the_checkout(shop, store):
    suggest_files(store, "Anything")
    shop.git("switch", "-q", "-c", "other")
    shop.git("rm", "-q", "src/money.py")
    shop.commit({"lib/part7.py": "changed\n"}, "Support vouchers")
    found = suggest_files(store, "Round vouchers")
    assert found[0] == "lib/part7.py"
    assert "src/money.py" not in found
    shop.git("switch", "-q", "main")
    assert suggest_files(store, "Round vouchers")[0] == "src/money.py"
    (shop.root / ".git/hive/repository-1.db").write_text("damaged " * 100)
    assert suggest_files(store, "Round vouchers")[0] == "src/money.py"


def test_advice_needs_no_commit(tmp_path):
    project = Project.create(tmp_path / "new")
    with open_session(project.root) as session:
        assert advise(session.store, "Add a cart").suggested_files == []
        project.write({"cart.py": ""})
        project.git("add", "cart.py")
        assert advise(session.store, "Add a cart").suggested_files == ["cart.py"]


def test_partial_clones_work_and_download_nothing(shop, tmp_path):
    shop.git("config", "uploadpack.allowFilter", "true")
    for number, option in enumerate(("--depth=1", "--filter=blob:none", "--filter=tree:0")):
        clone = shop.clone(tmp_path / str(number), option)
        packs = set((clone.root / ".git/objects/pack").iterdir())
        with open_session(clone.root) as session:
            assert suggest_files(session.store, "Make round_half_even exact")[0] == "src/money.py"
            if "blob" in option:
                assert "web/types.ts" in suggest_files(session.store, "Add tax to invoices", 3)
        assert set((clone.root / ".git/objects/pack").iterdir()) == packs


def test_indexing_stops_at_its_deadline_and_goes_on_in_the_next_call(shop, store, monkeypatch):
    monkeypatch.setattr(index, "SECONDS", 0)
    assert suggest_files(store, "roundHalfEven")[0] != "src/money.py"
    assert suggest_files(store, "roundHalfEven")[0] == "src/money.py"


def test_splitting_files_that_change_together_is_warned_of(shop, store):
    files = [["api"], ["**/*.ts"], ["CHANGES.md"]]
    [warning] = plan_warnings(store, files, [(0, 1), (0, 2), (1, 2)], covers)
    assert "subtasks[0] and subtasks[1]" in warning
    assert "api/schema.json and web/types.ts changed together in 4 of their 4 commits" in warning
    assert plan_warnings(store, files, [(0, 2), (1, 2)], covers) == []
    assert "better left whole" in plan_warnings(store, files[:2], [(0, 1)], covers)[-1]


def test_past_conflicts_are_warned_of_until_they_fade(session, store):
    attempt(session, False, cell="cart-3", conflicts=["a.py", "b.py"])
    assert (
        "a.py and b.py conflicted before (in cart-3)"
        in plan_warnings(store, [["a.py"], ["b.py"]], [(0, 1)], covers)[0]
    )
    assert "both can change a.py" in plan_warnings(store, [["a.py"], []], [(0, 1)], covers)[0]
    wide = plan_warnings(
        store, [["a.py"], ["b.py"]] * 100, list(itertools.combinations(range(200), 2)), covers
    )
    assert len(wide) == 7
    wait(session, 200)
    assert plan_warnings(store, [["a.py"], ["b.py"]], [(0, 1)], covers) == []
