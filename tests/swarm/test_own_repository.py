"""A workspace is a repository of its own, which takes over what git needs from the user's."""

import json
import os
import shutil
import subprocess

import pytest

from hive.repo import Repo
from swarm.state_folder import caches_folder, user_state
from swarm.workspace.places import pools_folder
from swarm.workspace.pool import Pool
from swarm.workspace.trimming import trim
from tests.support.programs import need
from tests.support.project import Project
from tests.swarm.bench import states, step, wait_until


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_git_in_a_workspace_reaches_nothing_of_the_users_even_with_no_sandbox(bench, project, tmp_path):
    bench.config("sandbox.enabled = false")
    remote = Project.create(tmp_path / "remote", "--bare")
    project.git("remote", "add", "origin", str(remote.root))
    project.git("tag", "v1")
    project.write({"README.md": "precious"})
    project.git("stash", "-q")

    def state():
        refs = project.git("for-each-ref", "refs/heads/main", "refs/heads/x", "refs/tags", "refs/stash")
        return (
            refs,
            project.git("config", "--local", "--list"),
            sorted(os.listdir(project.root / ".git/hooks")),
        )

    before = state()
    careless = f"""git branch --show-current > "$OUT/branch"; git describe --tags > "$OUT/tag"
        git stash pop; git stash clear; git config user.name bot; git config core.bare true
        git config core.bare false; git tag -d v1; git branch -D main; git branch x; git gc -q --prune=now
        touch "$(git rev-parse --git-path hooks)/pre-commit"
        git push origin HEAD:main; git push {remote.root} HEAD:main; touch a"""
    done = bench.run(step("a", careless))
    assert (state(), remote.git("for-each-ref")) == (before, "")
    assert (bench.read("branch"), bench.read("tag")) == (f"{done['branch']}\n", "v1\n")
    assert (bench.files(done), bench.show(done, "README.md")) == (["README.md", "a"], "# Project")


@pytest.mark.parametrize(
    "wander",
    [
        "git checkout -q old; touch new",
        "git checkout -q old; touch new; git add -A; git commit -qm New",
        "git reset -q --hard HEAD~; touch new",
        "git reset -q --soft HEAD~; touch new",
        "touch new; git add -A; git commit -q --amend -m Amended",
        "rm -rf .git; git init -q; touch new; git add -A; git commit -qm First",
    ],
)
def test_a_worker_that_leaves_its_branch_reverts_nothing_of_the_users(bench, project, wander):
    project.git("switch", "-qc", "old")
    project.commit({"unmerged": ""})
    project.git("switch", "-q", "main")
    project.commit({"mine": ""})
    assert bench.files(bench.run(step("a", wander), attempts=1)) == ["README.md", "mine", "new"]


def test_a_workers_stash_and_side_branches_are_saved(bench, project):
    work = """echo stashed > README.md; git stash -q
        git switch -qc side; echo aside > README.md; git commit -qam Aside; git switch -q -; touch a; false"""
    saved = bench.run(step("a", work), attempts=1)["subtasks"][0]["saved"]
    history = project.git("log", "-p", "-m", saved)
    assert "+stashed" in history and "+aside" in history


def test_the_runner_starts_nothing_that_a_workers_config_names(bench):
    noted = script(bench.out / "noted", 'touch "$OUT/started"; cat')
    work = f"""git config core.fsmonitor {noted}; git config filter.x.clean {noted}
        echo '* filter=x' > .gitattributes; cp {noted} .git/hooks/post-index-change"""
    assert states(bench.run(step("a", work), step("b", "touch b", needs=[0]))) == [("merged", 1)] * 2
    assert not (bench.out / "started").exists()


def test_a_hook_that_makes_a_repository_leaves_the_users_alone(bench, project):
    script(project.root / ".git/hooks/pre-commit", 'cd "$(mktemp -d)" && git init -q; touch "$OUT/ran"')
    done = bench.run(step("a", "git config core.hooksPath /dev/null; touch a"))
    assert (states(done), project.git("config", "core.bare")) == ([("merged", 1)], "false")
    assert (bench.out / "ran").exists()


def test_config_that_applies_to_the_checkouts_folder_alone_is_taken_over(bench, project, home):
    (home / "work.inc").write_text('[user]\nemail = work@example.invalid\n[alias]\nq = "say \\"a\\\\b\\""\n')
    with (home / ".gitconfig").open("a") as config:
        config.write(f'[includeIf "gitdir:{project.root}/"]\npath = work.inc\n')
    done = bench.run(step("a", "git config alias.q > a"))
    assert project.git("log", "-1", "--format=%ae", done["branch"]) == "work@example.invalid"
    assert bench.show(done, "a") == project.git("config", "alias.q")


def test_git_crypt_files_are_plain_in_the_workspace_and_encrypted_in_the_commit(bench, project):
    need("git-crypt")
    subprocess.run(["git-crypt", "init"], cwd=project.root, check=True, capture_output=True)
    project.commit({".gitattributes": "conf filter=git-crypt diff=git-crypt\n", "conf": "plain\n"})
    done = bench.run(step("a", "echo more >> conf; git status -s > seen"), gates=["grep -q plain conf"])
    stored = subprocess.check_output(["git", "cat-file", "blob", f"{done['branch']}:conf"], cwd=project.root)
    assert stored.startswith(b"\0GITCRYPT")
    bench.command("land")
    assert (project.root / "conf").read_text() == "plain\nmore\n"


def test_large_files_are_there_and_new_ones_land(bench, project):
    need("git-lfs")
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "old\n"})
    done = bench.run(step("a", "cat old.bin old.bin > new.bin"), gates=["! grep -q sha256 *.bin"])
    assert (done["verification"], "oid sha256" in bench.show(done, "new.bin")) == ("verified", True)
    bench.command("land")
    assert (project.root / "new.bin").read_text() == "old\nold\n"


@pytest.mark.parametrize("options", [["--depth=1"], ["--filter=blob:none", "--sparse"]])
def test_a_clone_that_lacks_history_or_files_works(bench, project, tmp_path, options):
    project.commit({"deep/file": "there\n"})
    project.git("config", "uploadpack.allowFilter", "true")
    bench.project = project.clone(tmp_path / "clone", *options)
    done = bench.run(step("a", "git log --oneline > /dev/null && cp deep/file a"), attempts=1)
    assert bench.show(done, "a") == "there"


def test_a_repository_with_longer_hashes_works(bench, tmp_path):
    bench.project = Project.create(tmp_path / "long", "--object-format=sha256")
    bench.project.commit({"a": "1"})
    assert bench.show(bench.run(step("b", "git show HEAD:a > b")), "b") == "1"


def test_workspaces_are_used_again_without_private_files_and_purge_frees_them(bench, project):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": "A=1\n"})
    places = {bench.show(bench.run(step("a", "test -e .env && pwd > a")), "a") for _ in range(2)}
    assert len(places) == 1
    assert not list(pools_folder().rglob(".env"))
    bench.command("purge")
    assert not os.path.exists(places.pop())


def test_the_cap_on_disk_takes_the_oldest_and_never_unsaved_work(bench, project):
    ask = json.dumps({"status": "blocked", "reason": "Which?"})
    asked = bench.run(step("a", f"touch a; echo '{ask}'"))
    pool = Pool.of(Repo.find(project.root))
    for age, name in enumerate(("new", "old")):
        (pool.templates / name).mkdir()
        (pool.templates / name / "big").write_bytes(b"x" * 2_000_000)
        os.utime(pool.templates / name, (0, 1000 - age))
    trim(3_500_000)
    assert [path.name for path in pool.templates.iterdir()] == ["new"]
    bench.config("worktree.max_gb = 0")
    bench.run(step("b", "touch b"))
    wait_until(lambda: not pool.spare())
    assert (pool.tree_of(asked["run"], 1) / "a").exists()


def test_a_worker_in_a_large_repository_has_gits_untracked_cache(bench, monkeypatch):
    monkeypatch.setattr("swarm.workspace.repository.LARGE_INDEX_BYTES", 0)
    done = bench.run(
        step("a", "git status; touch new; git status -s > a; git config core.untrackedCache >> a")
    )
    assert bench.show(done, "a").split() == ["??", "a", "??", "new", "true"]


def test_the_caches_are_freed_when_no_run_is_live_and_what_used_them_is_set_up_again(bench, project):
    caches = caches_folder(user_state())
    bench.config('worktree.setup = "echo >> $OUT/setups"')
    ask = json.dumps({"status": "blocked", "reason": "Which?"})
    asked = bench.run(step("a", f"touch a; echo '{ask}'"))
    (caches / "big").write_bytes(b"x" * 2_000_000)
    with Pool(pools_folder() / "0ther").in_use(0):
        bench.command("purge")
        trim(1_000_000)
    trim(100_000_000)
    assert (caches / "big").exists()
    bench.command("purge")
    assert not caches.exists()

    (bench.out / "setups").unlink()
    bench.command("answer", asked["subtasks"][0]["id"], "That one", code=None)
    assert bench.read("setups")
    (caches / "big").write_bytes(b"x" * 2_000_000)
    trim(1_500_000)
    assert not caches.exists()


@pytest.mark.parametrize("state", [".local/state", "Library/Application Support"], ids=["Linux", "macOS"])
def test_work_in_a_linked_worktree_of_the_first_release_is_taken_in(bench, project, home, state):
    ask = json.dumps({"status": "blocked", "reason": "Which?"})
    asked = bench.run(step("a", f"echo '{ask}'"))
    run, cell = asked["run"], asked["subtasks"][0]["id"]
    shutil.rmtree(pools_folder())
    old = home / state / "hiveswarm/worktrees" / run / f"{run}-1"
    project.git("worktree", "add", "-q", "--detach", str(old))
    (old.parent / "1.json").write_text(json.dumps({"cell": cell, "base": project.git("rev-parse", "HEAD")}))
    (old / "by-hand").touch()
    bench.command("submit", cell)
    assert bench.files(bench.resume()) == ["README.md", "by-hand"]
    assert (len(project.git("worktree", "list").splitlines()), old.exists()) == (1, False)
