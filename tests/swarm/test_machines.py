"""What differs on macOS and with new git, tried as nearly as Linux allows."""

import os
import subprocess
import sys

import psutil
import pytest

from hive.database import connect
from swarm import descendants
from swarm.processes import reap
from swarm.state_folder import user_state
from tests.support.project import Project
from tests.swarm.bench import Bench, is_alive, states, step, until_file, wait_until


def test_the_state_folder_has_no_space_on_macos(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert user_state() == home / ".local/state/hiveswarm"


def test_the_database_is_flushed_past_the_drives_cache(tmp_path):
    assert connect(tmp_path / "db").execute("PRAGMA fullfsync").fetchone()[0] == 1


def test_paths_with_spaces_work_and_a_bad_change_still_fails_its_gate(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "Application Support"))
    project = Project.create(tmp_path / "my project")
    project.commit({"Makefile": "test:\n\ttest ! -e bad\n"})
    project.write({".git/hooks/commit-msg": '#!/bin/sh\necho Hooked >> "$1"\n'})
    (project.root / ".git/hooks/commit-msg").chmod(0o755)
    spaced = Bench(project, bench.out)
    spaced.config("attempts = 1")
    summary = spaced.run(step("Good", "touch good", ["good"]), step("Bad", "touch bad", ["bad"]))
    assert states(summary) == [("merged", 1), ("failed", 1)]
    assert "Hooked" in project.git("log", "-1", summary["branch"])


@pytest.mark.parametrize("runner", ["lives", "is killed"])
def test_an_orphan_that_hides_its_environment_is_ended(bench, tmp_path, monkeypatch, runner):
    # As on macOS, the environment is the only mark. The runner's own process gets the same treatment.
    (tmp_path / "sitecustomize.py").write_text("import swarm.descendants as d; d._prlimit = lambda: None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(descendants, "_prlimit", lambda: None)
    start = (
        "import subprocess as s; print(s.Popen(['/bin/sleep', '300'], env={}, start_new_session=True).pid)"
    )
    script = f'"{sys.executable}" -c "{start}" > "$OUT/draft"; mv "$OUT/draft" "$OUT/pid"; {until_file("go")}'
    process = bench.start("swarm", "--plan", bench.plan(step("Leave", f"{script}; touch a", ["a"])))
    orphan = psutil.Process(int(wait_until(lambda: bench.read("pid"))))
    if orphan.ppid() != 1:
        orphan.kill()
        pytest.skip("Orphans go to another process than the first on this machine.")
    with subprocess.Popen(["/bin/sleep", "300"], env={}, cwd=orphan.cwd()) as persons:
        if runner == "lives":
            (bench.out / "go").touch()
            assert process.wait() == 0
        else:
            process.kill()
            process.wait()
            reap(bench.status()["run"])
        was_spared = persons.poll() is None
        persons.kill()
    assert not is_alive(orphan.pid) and was_spared


def test_a_rename_of_letter_case_alone_lands(bench, project):
    project.commit({"Button.js": "1\n", "Parts/a.js": "2\n", "Parts/b.js": "3\n"})
    project.git("config", "core.ignorecase", "true")
    renames = "rm Parts/b.js; mv Button.js x; mv x button.js; mv Parts x; mv x parts"
    summary = bench.run(step("Rename", renames))
    assert bench.files(summary) == ["README.md", "button.js", "parts/a.js"]
    again = bench.run(step("Add", "touch new"))  # in the same workspace, from the old spellings
    assert bench.files(again) == ["Button.js", "Parts/a.js", "Parts/b.js", "README.md", "new"]


def test_two_spellings_that_share_one_file_on_disk_are_no_change(bench, project):
    other = project.git("hash-object", "-w", os.devnull)
    project.git("update-index", "--add", "--cacheinfo", f"100644,{other},readme.md")
    project.git("commit", "-qm", "Add a second spelling")
    project.git("config", "core.ignorecase", "true")
    as_that_disk_does = "test README.md -ef readme.md || mv readme.md README.md"
    summary = bench.run(step("Add", f"{as_that_disk_does}; touch new", ["new"]))
    assert project.git("diff", "--name-only", "HEAD", summary["branch"]) == "new"


def test_a_repository_with_reftable_runs_syncs_and_keeps_a_checked_out_branch_still(bench, tmp_path):
    if "ref-format" not in subprocess.run(["git", "init", "-h"], capture_output=True, text=True).stdout:
        pytest.skip("reftable needs git 2.45. `.ci/versions` runs this test with the newest.")
    project = Project.create(tmp_path / "reftable", "--ref-format=reftable")
    project.commit({"README.md": "# Project\n"})
    runs = Bench(project, bench.out)
    steps = [step(name, f"touch {name}", [name]) for name in "abc"]
    asks = """if [ -e "$OUT/go" ]; then touch d; else echo '{"status": "blocked", "reason": "Why?"}'; fi"""
    blocked = runs.run(*steps, step("d", asks, ["d"], [0, 1, 2]))
    assert runs.files(blocked) == ["README.md", "a", "b", "c"]

    project.git("switch", "-q", blocked["branch"])
    (bench.out / "go").touch()
    runs.command("retry", blocked["subtasks"][3]["id"])
    assert runs.resume()["status"] == "completed" and project.git("status", "--porcelain") == ""
    project.git("switch", "-q", "main")
    runs.resume()
    runs.command("land")
    assert (project.root / "d").exists()
    clone = project.clone(tmp_path / "clone", "--ref-format=reftable")
    assert "closed" in clone.swarm("hive", "show", blocked["subtasks"][0]["id"], "--json").stdout
