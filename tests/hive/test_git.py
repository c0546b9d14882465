"""The state branch in the repositories that people really have."""

import json
import shutil
import subprocess

import pytest

from hive.journal import reconcile, segments
from tests.hive.clones import commit_to_branch, refused, sync_all
from tests.support.project import Project


@pytest.mark.parametrize(
    "options",
    [
        ("--single-branch",),
        ("--depth=1",),
        ("--depth=1", "--no-single-branch"),
        ("--filter=blob:none",),
        ("--filter=tree:0",),
    ],
)
def test_partial_clones_read_and_write(clone, remote, options):
    remote.git("config", "uploadpack.allowFilter", "true")
    full = clone()
    for title in ("A", "B"):
        full.new(title)
        full.sync()
    partial = clone(*options)
    partial.new("C")
    full.new("D")
    sync_all(full, partial)
    assert full.titles() == partial.titles() == ["A", "B", "C", "D"]
    assert partial.sync() == {"pulled": 0, "pushed": 0, "remote": "origin"}


def test_a_blobless_clone_works_offline_after_a_fetch(clone, remote, capsys):
    remote.git("config", "uploadpack.allowFilter", "true")
    full, blobless = clone(), clone("--filter=blob:none")
    full.new("Theirs")
    full.sync()
    blobless.git("fetch", "-q")
    away = remote.root.rename(remote.root.with_name("away"))
    blobless.store.refresh()
    assert "when online" in capsys.readouterr().err
    blobless.new("Mine")
    blobless.store.flush()
    away.rename(remote.root)
    blobless.sync()
    assert blobless.titles() == ["Mine", "Theirs"]


def test_sha256_repositories_sync(clone, tmp_path):
    remote = Project.create(tmp_path / "sha256.git", "--bare", "--object-format=sha256")
    clones = []
    for title in ("A", "B"):
        checkout = Project.create(tmp_path / title, "--object-format=sha256")
        checkout.git("remote", "add", "origin", str(remote.root))
        clones.append(clone(root=checkout.root))
        clones[-1].new(title)
    sync_all(*clones)
    clones[0].git("gc", "-q")
    clones[0].new("C")
    sync_all(*clones)
    assert clones[1].titles() == ["A", "B", "C"]
    remote.git("fsck", "--strict")


def test_a_copied_folder_is_a_clone_of_its_own(clone, tmp_path):
    original = clone()
    id = original.new("Not flushed yet")
    copy = clone(root=shutil.copytree(original.project.root, tmp_path / "copy"))
    original.comment(id, "Original")
    copy.comment(id, "Copy")
    sync_all(original, copy)
    assert original.exported() == copy.exported()
    assert len(copy.show(id)["history"]) == 3


@pytest.mark.parametrize("options", [(), ("--depth=1", "--no-single-branch")])
@pytest.mark.parametrize(
    "damage", [("branch", "-f", "hive-state", "hive-state~2"), ("branch", "-D", "hive-state")]
)
def test_sync_restores_a_rewound_or_deleted_remote_branch(clone, remote, damage, options):
    first = clone()
    for title in "ABC":
        first.new(title)
        first.sync()
    second = clone(*options)
    remote.git(*damage)
    remote.git("gc", "-q", "--prune=now")
    assert second.sync()["pushed"] >= 2
    assert clone().titles() == ["A", "B", "C"]


@pytest.mark.parametrize(
    "damage", [("branch", "-f", "hive-state", "hive-state~"), ("branch", "-D", "hive-state")]
)
def test_a_rewound_or_deleted_local_branch_is_written_again(hive, clone, tmp_path, damage):
    for title in "AB":
        hive.new(title)
        hive.store.flush()
    hive.git(*damage)
    hive.git("reflog", "expire", "--expire=now", "--all")
    hive.git("gc", "-q", "--prune=now")
    hive.store.refresh()
    assert clone(root=hive.project.clone(tmp_path / "fresh").root).titles() == ["A", "B"]


def test_sync_touches_nothing_but_the_state_branch(clone, remote):
    one = clone()
    one.git("checkout", "-q", "-b", "topic", "main")
    one.project.commit({"README.md": "topic\n"})
    one.git("checkout", "-q", "main")
    one.project.commit({"README.md": "main\n"})
    one.git("tag", "-a", "-m", "Private", "private")
    one.git("config", "push.followTags", "true")
    assert subprocess.run(["git", "rebase", "topic"], cwd=one.project.root, capture_output=True).returncode
    one.project.write({"staged.txt": "staged\n"})
    one.git("add", "staged.txt")

    def snapshot():
        files = [(one.project.root / name).read_bytes() for name in (".git/index", ".git/HEAD", "README.md")]
        return files, remote.git("rev-parse", "main")

    before = snapshot()
    one.new()
    assert one.sync()["pushed"] == 1
    assert snapshot() == before
    assert remote.git("for-each-ref", "--format=%(refname:short)").split() == ["hive-state", "main"]
    files = remote.git("ls-tree", "-r", "--name-only", "hive-state").split()
    assert [name for name in files if not name.endswith(".jsonl")] == ["hive.json"]


def test_a_checked_out_branch_is_not_moved(clone):
    one, other = clone(), clone()
    one.new("A")
    sync_all(one, other)
    one.git("checkout", "-q", "hive-state")
    tip = one.git("rev-parse", "HEAD")
    other.new("B")
    other.sync()
    one.new("C")
    assert "checked out" in refused("conflict", one.sync)
    assert (one.titles(), one.git("rev-parse", "HEAD")) == (["A", "B", "C"], tip)
    one.git("checkout", "-q", "main")
    sync_all(one, other)
    assert other.titles() == ["A", "B", "C"]


def test_sync_retries_when_another_clone_pushes_first(clone):
    slow, quick = clone(), clone()
    slow.new("Slow")
    quick.new("Quick")
    quick.store.flush()
    hook = slow.project.root / ".git/hooks/pre-push"
    hook.write_text(
        f'#!/bin/sh\nrm "$0"\nunset GIT_DIR\ngit -C "{quick.project.root}" push -q origin hive-state\n'
    )
    hook.chmod(0o755)
    assert slow.sync() == {"pulled": 1, "pushed": 1, "remote": "origin"}
    assert clone().titles() == ["Quick", "Slow"]


def test_sync_says_what_stopped_it_and_keeps_everything(clone, remote, hive):
    assert "no remote" in hive.sync()["warnings"][0]
    one = clone()
    one.new("Kept")
    assert "Did you mean origin?" in refused("not_found", one.sync, "orign")
    away = remote.root.rename(remote.root.with_name("away"))
    assert "Every change is kept" in refused("unavailable", one.sync)
    away.rename(remote.root)
    assert one.sync()["pushed"] == 1


def test_a_remote_may_have_a_slash_in_its_name(clone):
    a, b = clone(), clone()
    b.git("remote", "rename", "origin", "team/main")
    for one in (a, b):
        one.new(one.session.agent)
        one.sync()
    assert len(b.titles()) == 2


def test_loose_objects_get_packed(hive, monkeypatch):
    monkeypatch.setattr(reconcile, "COMMITS_PER_PACK", 3)
    for title in "ABCD":
        hive.new(title)
        hive.store.flush()
    assert int(hive.git("count-objects").split()[0]) == 3 + 6  # the project's first commit, and our last
    hive.git("fsck", "--strict")


def test_a_pack_repeats_no_earlier_object(hive, monkeypatch):
    monkeypatch.setattr(reconcile, "COMMITS_PER_PACK", 3)
    for number in range(12):
        hive.new(f"Cell {number}")
        hive.store.flush()
    distinct = len(hive.git("rev-list", "--objects", "hive-state").splitlines())
    assert f"in-pack: {distinct}\n" in hive.git("count-objects", "-v")


def test_a_commit_says_what_changed(hive):
    def message():
        hive.store.flush()
        return hive.git("log", "-1", "--format=%B", "hive-state").strip().splitlines()

    first = hive.new("Fix the\x00form\x1b")
    assert message() == [f"Create {first}: Fix the form"]
    hive.update(first, priority=0, add_labels=["ui"], comment="Soon")
    assert message() == [f"Change the priority and labels of, comment on {first}: Fix the form"]
    hive.close(first, "Done")
    second = hive.new("Next")
    closing = f"Close {first}: Fix the form"
    assert message() == [f"{closing} (and more)", "", closing, f"Create {second}: Next"]
    hive.load(*({"id": f"x-{number}", "title": "Row"} for number in range(60)))
    assert message()[-1] == "Further changes: 10"
    hive.redact("Next")
    assert "Next" not in hive.git("log", "hive-state")
    hive.git("fsck", "--strict")


def test_a_newer_format_or_a_strangers_branch_is_left_alone(hive):
    hive.git("branch", "hive-state", "main")
    assert "not Hiveswarm's" in refused("conflict", hive.store.refresh)
    commit_to_branch(hive, {"hive.json": '{"format": 2}'})
    tip = hive.git("rev-parse", "hive-state")
    hive.store.refresh()
    assert "Upgrade" in hive.create("Kept in the database")["warnings"][0]
    hive.store.flush()
    assert hive.git("rev-parse", "hive-state") == tip


def test_bad_lines_and_values_on_the_branch_are_passed_over(hive):
    id = hive.new("Kept")
    hive.store.flush()
    good = {
        "id": "1" * 24,
        "at": 1,
        "kind": "cell.edit",
        "target": id,
        "actor": "peer",
        "data": {},
        "later": 1,
    }
    rows = [
        good | {"data": {"set": {"title": 5, "priority": 0, "status": [], "colour": "red"}, "add": 1}},
        good | {"id": "2" * 24, "kind": "cell.from-the-future"},
        good | {"id": "3" * 24, "data": {"set": {"title": "\ud800"}}},
        good | {"id": 7},
        [],
    ]
    huge = json.dumps(good | {"id": "4" * 24, "data": {"set": {"title": "x" * segments.MAX_BYTES}}})
    lines = "".join(f"{json.dumps(row)}\r\n" for row in rows)
    commit_to_branch(hive, {"huge.jsonl": huge, "x.jsonl": lines + "{\n"})
    hive.store.refresh()
    assert (hive.show(id)["title"], hive.show(id)["priority"]) == ("Kept", 0)
    assert "5 lines are not operations" in hive.project.swarm("doctor").stdout
