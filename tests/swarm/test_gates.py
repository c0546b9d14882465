from tests.swarm.bench import states, step


def test_a_protected_path_needs_approval_and_can_be_turned_down(bench, project):
    bench.config('protected = [".github"]')
    work = "touch a; [ $SWARM_ATTEMPT = 2 ] || { mkdir .github; touch .github/ci.yml; }"
    held = bench.run(step("CI", work))
    assert ".github/ci.yml, which is protected" in held["subtasks"][0]["question"]
    bench.command("retry", held["subtasks"][0]["id"], "Leave CI alone")
    assert bench.files(bench.resume()) == ["README.md", "a"]


def test_a_blank_gate_verifies_nothing(bench):
    done = bench.command("swarm", "--plan", bench.plan(step("a", "touch a"), gates=[" "]))
    assert (done["verification"], done["gates"]) == ("unverified", [])


def test_what_a_gate_prints_reaches_its_fixer_but_not_the_shared_state(bench, project, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hunter2")
    bench.agent("says hunter2 && touch fixed || touch tried")
    done = bench.command("swarm", "--plan", bench.plan(step("a")), "--gate", "echo $PRIVATE; test -e fixed")
    assert "hunter2" not in project.git("log", "-p", "hive-state", done["branch"])


def test_a_held_change_can_be_approved_after_a_cancel(bench):
    bench.config('protected = "a"')
    bench.run(step("a", "touch a"))
    bench.command("cancel")
    assert states(bench.command("approve")) == [("merged", 1)]
