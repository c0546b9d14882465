"""Whose state is taken in, where ours goes, and what is said of it."""

import pytest

from hive.unshared import Unshared
from tests.hive.clones import commit_to_branch, refused, sync_all


def has_state(repository):
    return bool(repository.git("branch", "--list", "hive-state"))


@pytest.fixture
def fork(remote, tmp_path):
    return remote.clone(tmp_path / "fork.git", "--bare")


def test_a_fetched_fork_is_left_alone_until_a_person_syncs_with_it(clone):
    ours, contributor = clone(), clone()
    contributor.new("Theirs")
    contributor.store.flush()
    ours.git("remote", "add", "contributor", str(contributor.project.root))
    ours.git("fetch", "-q", "contributor")
    ours.store.refresh()
    ours.new("Ours")
    ours.sync()
    ours.project.swarm("doctor")
    assert ours.titles() == clone().titles() == ["Ours"]
    assert "Ask the user" in refused("forbidden", ours.sync, "contributor")
    assert ours.acting_as(None).sync("contributor")["pulled"] == 1
    assert ours.titles() == ["Ours", "Theirs"]


def test_with_several_remotes_and_no_origin_the_person_chooses(clone, fork):
    one, other = clone(), clone()
    other.new("Theirs")
    other.sync()
    one.git("remote", "rename", "origin", "team")
    one.git("remote", "add", "fork", str(fork.root))
    one.git("fetch", "-q", "--all")
    one.store.refresh()
    assert one.titles() == []
    assert "branch.hive-state.remote" in refused("ambiguous", one.sync)
    one.git("config", "branch.hive-state.remote", "team")
    one.store.refresh()
    assert one.titles() == ["Theirs"]


@pytest.mark.parametrize("setting", ["remote.pushDefault", "branch.hive-state.pushRemote"])
def test_sync_fetches_from_origin_and_pushes_where_git_would(clone, remote, fork, setting):
    mine, team = clone(), clone()
    team.new("The team's")
    team.sync()
    mine.git("config", setting, "mine")
    mine.new("A note to myself")
    assert setting in refused("not_found", mine.sync)
    mine.git("remote", "add", "mine", str(fork.root))
    assert mine.sync() == {"pulled": 1, "pushed": 2, "remote": "mine"}
    assert has_state(fork) and clone().titles() == ["The team's"]
    team.new("Later")
    team.sync()
    mine.git("fetch", "-q", "origin")
    mine.store.refresh()
    assert len(mine.titles()) == 3 and mine.status()["unshared"] == 0


def test_clones_that_share_a_push_url_merge_through_it(clone, remote, fork):
    a, b = clone(), clone()
    for one in (a, b):
        one.git("remote", "set-url", "--push", "origin", str(fork.root))
        one.new(one.session.agent)
    sync_all(a, b)
    assert len(a.titles()) == 2 and not has_state(remote)


def test_a_pre_push_hook_that_refuses_is_named_and_can_be_skipped(clone, remote):
    one = clone()
    hook = one.project.root / ".git/hooks/pre-push"
    hook.write_text("#!/bin/sh\nseq 1000 >&2\nexit 1\n")
    hook.chmod(0o755)
    one.new()
    assert "--no-verify" in refused("unavailable", one.sync)
    assert not has_state(remote)
    assert one.sync(no_verify=True)["pushed"] == 1


def test_a_remotes_own_refusal_is_not_blamed_on_the_pre_push_hook(clone, remote):
    one = clone()
    for hook, code in ((one.project.root / ".git/hooks/pre-push", 0), (remote.root / "hooks/pre-receive", 1)):
        hook.write_text(f"#!/bin/sh\nexit {code}\n")
        hook.chmod(0o755)
    one.new()
    assert "--no-verify" not in refused("unavailable", one.sync)


def test_status_lists_what_is_unshared_however_the_rest_was_pushed(clone):
    one, other = clone(), clone()
    watching = Unshared(one.store)
    id = one.new("Mine")
    assert len(watching.ids()) == 1
    one.store.flush()
    one.close(id, "Done")
    other.new("Theirs")
    other.sync()
    one.git("fetch", "-q")
    one.store.refresh()
    assert one.status() == {"remote": "origin", "unshared": 2, "changes": [f"Create, close {id}: Mine"]}
    assert len(watching.ids()) == 2
    one.git("push", "-q", "origin", "hive-state")
    assert watching.ids() == []
    one.git("remote", "remove", "origin")
    assert one.status() == {"remote": None, "unshared": 0, "changes": []}


@pytest.mark.parametrize(("marker", "said"), [('{"format": 2}', "Upgrade"), ("{", "not Hiveswarm's")])
def test_a_remote_branch_that_cannot_be_read_stops_only_sync(clone, remote, marker, said):
    one, newer = clone(), clone()
    one.new("Before")
    sync_all(one, newer)
    commit_to_branch(newer, {"hive.json": marker})
    newer.git("push", "-q", "origin", "hive-state")
    one.git("fetch", "-q")
    assert said in one.project.call("hive_create", title="After")["warnings"][0]
    assert said in refused("unavailable", one.sync)
    assert said in one.project.swarm("doctor", code=1).stdout
    assert one.titles() == ["After", "Before"]
    assert remote.git("rev-parse", "hive-state") == newer.git("rev-parse", "hive-state")
    remote.git("branch", "-f", "hive-state", "hive-state~")
    assert one.sync() == {"pulled": 0, "pushed": 1, "remote": "origin"}
