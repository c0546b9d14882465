import pytest

from hive import tools
from hive.tools import NewSubtask
from tests.hive.clones import refused


def test_ready_is_by_priority_then_oldest_and_leaves_out_epics(hive):
    first, urgent, second = hive.new("First"), hive.new("Urgent", priority=0), hive.new("Second")
    hive.new("Epic", type="epic")
    assert hive.ready_ids() == [urgent, first, second]
    assert hive.ready(limit=1)["total"] == 3


def test_a_dependency_holds_back_a_cell_and_everything_under_it(hive):
    gate = hive.new("Gate")
    epic = hive.new("Epic", type="epic", depends_on=[gate])
    child = hive.new("Child", parent_id=epic)
    grandchild = hive.new("Grandchild", parent_id=child)
    assert hive.ready_ids() == [gate]
    assert hive.why(grandchild)["reasons"] == [f"Its ancestor {epic} waits for {gate} (open): Gate."]
    assert [cell["id"] for cell in hive.blocked()["cells"]] == [child, grandchild]
    hive.close(gate, "Done")
    assert hive.ready_ids() == [grandchild]
    hive.reopen(gate)
    assert hive.ready_ids() == [gate]
    hive.delete(gate)
    assert hive.ready_ids() == [grandchild]
    hive.update(epic, status="blocked")
    assert hive.ready_ids() == []
    hive.update(child, parent_id="")
    assert hive.ready_ids() == [grandchild]


def test_a_deferred_cell_and_its_children_wake_on_their_date(hive):
    parent = hive.new("Parent")
    child = hive.new("Child", parent_id=parent)
    hive.defer(parent, "3d")
    assert hive.ready() == {"cells": [], "total": 0}
    assert "deferred until" in refused("not_ready", hive.start, child)
    hive.skew = 3 * 86_400 + 1
    assert hive.ready_ids() == [child]
    hive.defer(child, "2999-01-31")
    hive.defer(child, "now")
    assert hive.ready()["total"] == 1
    assert "2030-01-31" in refused("invalid", hive.defer, child, "01/02/2030")
    assert "has passed" in refused("invalid", hive.defer, child, "2001-01-01")


def test_an_epic_is_created_whole_and_in_order(hive):
    subtasks = [NewSubtask(f"Step {n}", dependencies=[n + 1] if n < 999 else []) for n in range(1000)]
    made = hive.create_epic("Epic", subtasks)
    assert [cell["title"] for cell in made["subtasks"]] == [one.title for one in subtasks]
    assert hive.ready_ids() == [made["subtasks"][-1]["id"]]
    hive.close(made["subtasks"][-1]["id"], "Done")
    progress = hive.show(made["epic"]["id"])["progress"]
    assert (progress["closed"], progress["total"]) == (1, 1000)


@pytest.mark.parametrize(
    ("subtasks", "said"),
    [
        ([NewSubtask("A"), NewSubtask(" ")], "subtasks[1].title"),
        ([NewSubtask("A", dependencies=[1]), NewSubtask("B", dependencies=[0])], "cycle"),
        ([NewSubtask("A", dependencies=[-1])], "from 0 to 0"),
        ([NewSubtask("A"), NewSubtask("B", description="ghp_" + "a1B2c3D4e5F6" * 3)], "GitHub token"),
    ],
)
def test_a_bad_epic_creates_nothing_even_inside_a_transaction(hive, subtasks, said):
    hive.stats()
    with hive.store.transaction():
        assert said in refused("invalid", hive.create_epic, "Epic", subtasks)
    assert hive.stats()["total"] == 0


def test_cycles_are_refused_through_links_and_parents(hive):
    a = hive.new("A")
    b = hive.new("B", depends_on=[a])
    child = hive.new("Child", parent_id=b)
    assert f"{a} -> {b} -> {a}" in refused("invalid", hive.update, a, title="Changed", add_depends_on=[b])
    refused("invalid", hive.link, a, child)
    refused("invalid", hive.link, b, child)
    refused("invalid", hive.link, a, a)
    refused("invalid", hive.update, b, parent_id=child)
    refused("invalid", hive.create, "Waits for its own parent", parent_id=b, depends_on=[b])
    assert hive.titles() == ["A", "B", "Child"]
    hive.link(a, b, type="related")
    hive.link(child, a)
    assert hive.show(a)["links"] == [{"type": "related", "id": b}]
    assert hive.ready_ids() == [a]
    assert "links" not in hive.unlink(a, b)


def test_ids_resolve_by_prefix_and_offer_corrections(hive):
    hive.load(*({"id": id, "title": id} for id in ("bd-1", "bd-10", "bd-27", "bd-28", "long-name-x7q")))
    epic = hive.create_epic("Epic", [NewSubtask("A")])["epic"]["id"]
    for typed, meant in (
        ("bd-1", "bd-1"),
        (epic[:-1], epic),
        (epic[3:].upper(), epic),
        ("x7q", "long-name-x7q"),
    ):
        assert tools.resolve_id(hive.store, typed) == meant
    assert "bd-27, bd-28" in refused("ambiguous", hive.show, "bd-2")
    assert f"Did you mean {epic}" in refused("not_found", hive.show, epic[:-1] + "u")
    refused("not_found", hive.show, "bd-%")
    refused("invalid", hive.show, " ")


def test_a_near_duplicate_of_an_unclosed_cell_is_named(hive):
    for number in range(40):
        hive.new(f"Fix the build of package {number}")
    original = hive.new("Fix the login form validation")
    for title in (
        "fix login form validation",
        "Login form: fix the validation!",
        "Fix the login form validaton",
    ):
        made = hive.create(title)
        assert made["similar"] == [original]
        hive.close(made["id"], "Duplicate")
    assert hive.create_epic("Fix login form validation", [])["similar"] == [original]
    assert "similar" not in hive.create("Fix the build of package 41")
    assert "similar" not in hive.create("Fix the signup page layout")


def test_search_covers_all_text_follows_edits_and_has_no_syntax(hive):
    body = hive.new("Other", description="The tokens expire early")
    named = hive.new("Token refresh")
    assert [cell["id"] for cell in hive.query(text="token")["cells"]] == [named, body]
    hive.update(body, description="Gone", comment="Seen on Zürich's proxy")
    hive.handoff(named, risks=["Clock drift"])
    for text, ids in (
        ("token", [named]),
        ("zurich prox", [body]),
        ('"clock drift"', [named]),
        ('a" OR title:*', []),
    ):
        assert [cell["id"] for cell in hive.query(text=text)["cells"]] == ids


@pytest.mark.parametrize(
    "filters", [{}, {"ready": True}, {"status": "open"}, {"label": "UI"}, {"text": "cell"}]
)
def test_pages_cover_every_cell_once(hive, filters):
    ids = [hive.new(f"Cell {number}", priority=number % 3, labels=["ui"]) for number in range(7)]
    seen, page = [], {"next": None}
    for _ in range(3):
        page = hive.query(limit=3, cursor=page["next"], **filters)
        seen += [cell["id"] for cell in page["cells"]]
        assert page["total"] == 7
    assert (sorted(seen), page["next"]) == (sorted(ids), None)
    refused("invalid", hive.query, cursor="nonsense", **filters)


def test_a_wrong_label_gets_a_suggestion(hive):
    hive.new(labels=["security"])
    assert "Did you mean security?" in hive.query(label="secuirty")["warnings"][0]


def test_show_is_bounded_and_history_has_the_rest(hive):
    id = hive.new("Before")
    hive.handoff(id, decided=["Use the keychain"], remaining=["Refresh on 401"])
    for number in range(30):
        hive.comment(id, f"Comment {number}")
    hive.update(id, title="After")
    shown = hive.show(id)
    assert [note["text"] for note in shown["comments"]] == [f"Comment {number}" for number in range(10, 30)]
    assert shown["handoffs"][0]["remaining"] == ["Refresh on 401"]
    rest = hive.history(id, cursor=hive.history(id)["next"])
    assert (rest["history"][-1]["set"]["title"], rest["next"]) == ("Before", None)


def test_a_change_that_changes_nothing_is_not_recorded(hive):
    id = hive.new("Same", labels=["a"])
    hive.update(id, title="Same", description="", status="open", add_labels=["a"], remove_labels=["b"])
    assert len(hive.show(id)["history"]) == 1
    assert hive.update(id, priority=0, remove_labels=["A"])["labels"] == []
    assert hive.show(id)["priority"] == 0


def test_delete_asks_about_children_and_can_be_undone(hive):
    epic = hive.create_epic("Epic", [NewSubtask("A")])["epic"]["id"]
    refused("conflict", hive.delete, epic)
    assert hive.delete(epic, children=True)["deleted"] == 2
    assert (hive.stats()["total"], hive.titles()) == (0, [])
    assert "reopen" in refused("not_found", hive.show, epic)
    hive.reopen(epic)
    assert hive.titles() == ["Epic"]


def test_tree_and_graph_show_links_and_keep_text_as_text(hive):
    gate = hive.new('"]; click n0 call evil() <b>')
    made = hive.create_epic("Epic", [NewSubtask("A"), NewSubtask("B", dependencies=[0])])
    epic, (a, b) = made["epic"]["id"], (cell["id"] for cell in made["subtasks"])
    hive.link(a, gate)
    rows = hive.tree(epic)["cells"]
    assert [(row["id"], row["depth"]) for row in rows] == [(epic, 0), (a, 1), (gate, 2), (b, 1)]
    assert rows[-1]["after"] == [a]
    assert "more" in hive.tree(epic, limit=2)
    graph = hive.graph(epic)["mermaid"]
    assert "n1 --> n2" in graph and "n3 --> n1" in graph
    assert graph.count('"') == 8 and "<" not in graph


def test_limits_are_refused_with_their_size(hive):
    assert "500" in refused("too_large", hive.create, "x" * 501)
    assert "1,000" in refused("too_large", hive.create, "x", labels=[str(n) for n in range(1001)])
    assert "0 to 4" in refused("invalid", hive.create, "x", priority=5)
    assert "Did you mean bug" in refused("invalid", hive.create, "x", type="bugs")


def test_a_path_of_this_machine_is_stored_from_the_top_of_the_repository(hive):
    root = hive.project.root
    cell = hive.create("Paths", files=[f"{root}/src/*.py", "src/*.py", f"{root}/conf.d/"])
    assert cell["files"] == ["src/*.py", "conf.d/"]
    assert "outside" in refused("invalid", hive.update, cell["id"], files=["~/notes.txt"])


def test_a_label_is_not_added_again_in_another_case(hive):
    assert hive.update(hive.new(labels=["Bug"]), add_labels=["bug", "ui"])["labels"] == ["Bug", "ui"]


def test_a_deferral_too_far_away_to_store_is_refused(hive):
    assert "blocked" in refused("invalid", hive.defer, hive.new(), "9999-06-30")


def test_a_parent_is_offered_only_after_its_children(hive):
    parent, other = hive.new("Parent", type="feature", priority=0), hive.new("Other")
    child = hive.new("Child", parent_id=parent, priority=1)
    assert hive.ready_ids() == [child, other]
    assert hive.why(parent)["reasons"] == [f"It waits for its child {child} (open): Child."]
    assert hive.start()["id"] == child
    hive.close(child, "Done")
    assert hive.ready_ids() == [parent, other]
    hive.reopen(child)
    hive.update(child, parent_id=other)
    assert hive.ready_ids() == [parent, child]
    assert "waits for its child" in hive.start(other)["warnings"][0]
    hive.release(other)
    hive.delete(child)
    assert hive.ready_ids() == [parent, other]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("登录", [0]),
        ("崩", [0]),
        ("oauth 页面", [0]),
        ("バグ", [1]),
        ("ﾊﾞｸﾞ", [1]),
        ('"画面のバグ"', [1]),
        ("再現", [1]),
        ("로그인", [2]),
        ("录登", []),
    ],
)
def test_search_finds_words_in_scripts_without_spaces(hive, text, found):
    ids = [hive.new(title) for title in ("修复OAuth登录页面的崩溃", "ログイン画面のバグ", "로그인이 실패")]
    hive.comment(ids[1], "本番でも再現します")
    assert [cell["id"] for cell in hive.query(text=text)["cells"]] == [ids[place] for place in found]
