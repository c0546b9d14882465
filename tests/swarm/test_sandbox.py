"""Whole runs: what the person is told, with a sandbox and without one."""

import json
from pathlib import Path

import pytest

from tests.support.project import SWARM
from tests.swarm.bench import states, step, until_file

OFF = "[sandbox]\nenabled = false\n"


def test_a_workers_refused_write_names_the_path_and_the_setting_that_allows_it(backend, bench, home):
    (home / "my data").mkdir()
    bench.agent('echo x > "$HOME/my data/file"; echo x > a')
    summary = bench.run(step("Write", files=["a"]))
    assert summary["status"] == "completed" and not (home / "my data/file").exists()
    (warning,) = (said for said in summary["warnings"] if "sandbox" in said)
    assert f"{home}/my data/file." in warning and "`sandbox.write`" in warning

    bench.agent('echo x > "$HOME/my data/file"; echo x > a', '[sandbox]\nwrite = "~/my data"')
    assert not any("sandbox" in said for said in bench.run(step("Write", files=["a"]))["warnings"])
    assert (home / "my data/file").exists()


@pytest.mark.parametrize("writer", ["gate", "hook", "set-up"])
def test_so_does_that_of_any_other_command(backend, bench, project, home, writer):
    write = 'touch "$HOME/file"'
    settings = {"gate": f"gates = ['{write}']", "set-up": f"worktree.setup = '{write}'", "hook": ""}
    bench.config(f"attempts = 1\n{settings[writer]}")
    if writer == "hook":
        project.write({".git/hooks/pre-commit": f"#!/bin/sh\n{write}\n"})
        (project.root / ".git/hooks/pre-commit").chmod(0o755)
    told = json.dumps(bench.run(step("Write", "echo x > a", ["a"])))
    assert f"The sandbox refused a write to {home}/file. If" in told and not (home / "file").exists()


def test_a_gate_can_make_a_run_of_its_own_which_is_confined_too(backend, bench, home):
    (bench.out / "inner.toml").write_text(
        'epic = "Inner"\n[[subtasks]]\ntitle = "Write"\nrun = \'touch "$SWARM_CHECKOUT/stray"; echo x > b\'\n'
    )
    inner = (
        'set -e; cd "$(mktemp -d "$OUT/inner-XXXX")"; git init -q; git commit -q --allow-empty -m Start\n'
        f'XDG_CONFIG_HOME=/nowhere "{SWARM}" orchestrate swarm --plan "$OUT/inner.toml" --gate true --land\n'
    )
    (bench.out / "inner.sh").write_text(inner)
    bench.config("""gates = ['test ! -e a || sh "$OUT/inner.sh"']\nattempts = 1""")
    summary = bench.run(step("Write", "echo x > a", ["a"]))
    assert summary["status"] == "completed", summary
    for folder in bench.out.glob("inner-*"):
        assert (folder / "b").exists() and not (folder / "stray").exists()
    assert list(bench.out.glob("inner-*/b"))


def test_without_a_sandbox_a_run_warns_and_its_own_refs_do_not_stop_it(bench):
    bench.config(OFF)
    summary = bench.run(step("One", "echo x > a", ["a"]), step("Two", "echo x > b", ["b"], [0]))
    assert summary["status"] == "completed"
    assert sum("without a sandbox" in said and "sandbox.enabled" in said for said in summary["warnings"]) == 1


@pytest.mark.parametrize("ends", [True, False], ids=["at the end", "while it works"])
def test_without_a_sandbox_a_run_stops_when_the_persons_refs_or_config_change(bench, project, ends):
    project.git("tag", "v1")
    was = project.git("rev-parse", "--short=12", "v1")
    careless = 'git -C "$SWARM_CHECKOUT" tag -d v1; git config --global my.password hunter2'
    bench.config(OFF)
    wait = "true" if ends else until_file("go")
    summary = bench.run(step("Write", f'test -e "$OUT/go" || {{ {careless}; }}; {wait}; echo x > a', ["a"]))
    assert summary["status"] == "blocked"
    told = json.dumps(summary)
    assert f"refs/tags/v1 ({was} -> none)" in told and "git config my.password" in told
    assert "resume" in summary["reason"] and "hunter2" not in summary["reason"]

    (bench.out / "go").touch()
    resumed = bench.resume()
    assert resumed["status"] == "completed" and states(resumed) == [("merged", 1)]


def test_without_a_sandbox_a_run_names_the_persons_files_that_changed(bench, project):
    project.commit({".gitignore": ".env\n", "edited": "", "restored": ""})
    project.write({".env": "A=1\n", "edited": "mine", "restored": "mine", "left": "mine"})
    bench.config(OFF)
    careless = "echo >> .env; echo >> edited; git checkout -q restored; rm README.md; touch new"
    done = bench.run(step("Write", f'touch a; cd "$SWARM_CHECKOUT"; {careless}', ["a"]))
    assert "without a sandbox: .env, README.md, edited, new, restored. If" in done["warnings"][-1]


def test_a_clients_settings_are_protected_or_else_kept_and_named(backend, bench, home):
    settings = home / ".claude/settings.json"
    settings.parent.mkdir()
    settings.write_text("mine")
    bench.config(
        bench.script("claude-like", "touch a; cd ~/.claude; echo x > settings.json; touch CLAUDE.md")
    )
    (said,) = (each for each in bench.run(step("Write"))["warnings"] if "Your settings" in each)
    assert f"{home}/.claude/CLAUDE.md (new)" in said
    kept = said.partition("its earlier text is in ")[2].partition(")")[0]
    assert (Path(kept) if backend == "landlock" else settings).read_text() == "mine"


@pytest.mark.parametrize(("config", "status"), [("", "ok"), (OFF, "warning")])
def test_doctor_reports_the_sandbox(backend, bench, project, config, status):
    bench.config(config)
    checks = json.loads(project.swarm("doctor", "--json").stdout)["checks"]
    assert [check["status"] for check in checks if check["check"] == "sandbox"] == [status]


@pytest.mark.parametrize("is_agent", [True, False], ids=["agent", "command"])
def test_a_gate_can_write_a_cache_that_packages_are_linked_to_and_a_worker_cannot(bench, home, is_agent):
    (home / ".cache/uv").mkdir(parents=True)
    work = "touch a ~/.cache/uv/worker; true"
    bench.agent(work)
    done = bench.run(step("Write", None if is_agent else work, ["a"]), gates=["touch ~/.cache/uv/gate"])
    assert done["status"] == "completed"
    assert [path.name for path in (home / ".cache/uv").iterdir()] == ["gate"]
