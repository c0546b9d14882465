from tests.support.project import PATIENCE
from tests.swarm.bench import step, until_file, until_merged, wait_until

GATE = "! { test -e a && test -e clash; }"


def test_a_moved_branch_is_merged_and_gated_again(bench, project):
    bench.run(step("a", "touch a"), gates=[GATE])
    tip = project.commit({"clash": ""})
    assert bench.command("land", code=1)["error"]["code"] == "gate_failed"
    assert project.git("rev-parse", "main") == tip

    project.git("mv", "clash", "fine")
    project.git("commit", "-qm", "Rename")
    assert bench.command("land")["landed"] == "main"
    assert project.git("ls-files").split() == ["README.md", "a", "fine"]
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_landing_never_overwrites_an_edit_or_an_ignored_file(bench, project):
    bench.run(step("a", "echo theirs | tee a > README.md"))
    project.git("config", "merge.autoStash", "true")
    (project.root / ".git/info/exclude").write_text("a\n")
    for name in ("README.md", "a"):
        project.write({name: "mine"})
        assert name in bench.command("land", code=1)["error"]["message"]
        assert (project.root / name).read_text() == "mine"
        project.git("checkout", "-q", ".")


def test_a_conflict_with_the_moved_branch_changes_nothing(bench, project):
    bench.run(step("a", "echo theirs > README.md"))
    project.commit({"README.md": "mine\n"})
    assert "conflicts in README.md" in bench.command("land", code=1)["error"]["message"]
    assert project.git("status", "--porcelain") == ""


def test_it_lands_on_the_branch_it_started_from(bench, project):
    done = bench.run(step("a", "touch a"))
    project.git("switch", "-qc", "elsewhere")
    bench.command("land")
    assert project.git("rev-parse", "main") == project.git("rev-parse", done["branch"])
    assert not (project.root / "a").exists()


def test_an_unfinished_run_lands_only_when_asked(bench, project):
    bench.run(step("a", "touch a"), step("b", "false"), attempts=1)
    assert "--partial" in bench.command("land", code=1)["error"]["message"]
    bench.command("land", "--partial")
    assert (project.root / "a").exists()


def test_purge_removes_only_what_is_finished(bench, project):
    failed = bench.run(step("b", "touch b; false"), attempts=1)
    done = bench.run(step("a", "touch a"))
    assert bench.command("purge")["purged"] == []
    bench.command("land")
    assert bench.command("purge")["purged"] == [done["run"]]
    assert done["run"] not in project.git("for-each-ref")
    assert project.git("ls-tree", failed["subtasks"][0]["saved"], "b")

    bench.command("purge", failed["run"], "--force")
    assert project.git("for-each-ref", "--format=%(refname:short)").split() == ["hive-state", "main"]


def test_landing_does_not_bring_back_a_commit_that_was_dropped(bench, project):
    project.commit({"secret": ""})
    bench.run(step("a", "touch a"))
    project.git("reset", "-q", "--hard", "HEAD~")
    said = bench.command("land", code=1)["error"]["message"]
    project.git(*said.split("`")[1].split()[1:])
    assert project.git("ls-files").split() == ["README.md", "a"]


def test_landing_leaves_a_rebase_alone(bench, project):
    project.commit({"b": ""})
    bench.run(step("a", "touch a"))
    project.git("-c", "sequence.editor=echo break >>", "rebase", "-qi", "HEAD~")
    assert "rebase" in bench.command("land", code=1)["error"]["message"]
    project.git("rebase", "--continue")
    project.commit({"c": ""})
    project.git("switch", "-qc", "other")
    assert bench.command("land")["landed"] == "main"
    assert project.git("ls-tree", "--name-only", "main").split() == ["README.md", "a", "b", "c"]


def test_it_lands_where_the_git_folder_is_kept_elsewhere(bench, project, tmp_path):
    project.git("init", "-q", "--separate-git-dir", str(tmp_path / "kept.git"))
    bench.run(step("a", "touch a"))
    bench.command("land")
    assert (project.root / "a").exists()


def test_a_persons_commits_stay_on_the_runs_branch(bench, project):
    done = bench.run(step("a", "touch a"))
    project.git("switch", "-q", done["branch"])
    mine = project.commit({"mine": ""})
    project.git("switch", "-q", "main")
    assert "later commits" in bench.command("land", code=1)["error"]["message"]
    assert project.git("rev-parse", done["branch"]) == mine


def test_the_runs_branch_does_not_move_under_a_person(bench, project):
    later = f'{until_merged("a")}; touch "$OUT/up"; {until_file("go")}; touch b'
    running = bench.start("swarm", "--plan", bench.plan(step("a", "touch a"), step("b", later)))
    wait_until((bench.out / "up").exists)
    project.git("switch", "-q", bench.status()["branch"])
    (bench.out / "go").touch()
    assert running.wait(PATIENCE) == 0
    assert project.git("status", "--porcelain") == ""
    project.git("switch", "-q", "main")
    assert bench.files(bench.resume()) == ["README.md", "a", "b"]
