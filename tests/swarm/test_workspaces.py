"""What a workspace needs beyond the commit, and what git finds hard."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from swarm.state_folder import user_state
from tests.support.project import Project
from tests.swarm.bench import states, step


def test_the_gate_has_env_and_packages_and_tests_the_workspaces_code(bench, project):
    project.commit({".gitignore": ".env\n.venv\n", "pyproject.toml": "", "lib/app.py": "VALUE = 'old'\n"})
    project.write({".env": "TOKEN=1\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    packages = next(project.root.glob(".venv/lib/*/site-packages"))
    (packages / "dependency.py").write_text("")
    (packages / "editable.pth").write_text(f"{project.root / 'lib'}\n")
    tool = project.root / ".venv/bin/check"
    tool.write_text(f"#!{project.root}/.venv/bin/python\nimport app, dependency\nassert app.VALUE != 'bad'\n")
    tool.chmod(0o755)

    edit = "[ $SWARM_ATTEMPT = 1 ] && v=bad || v=new; echo \"VALUE = '$v'\" > lib/app.py"
    done = bench.run(step("edit", edit), gates=["grep -q TOKEN .env && check && .venv/bin/check"])
    assert (done["verification"], states(done)) == ("verified", [("merged", 2)])
    assert ".env" not in bench.files(done)


def test_node_packages_are_copied_and_links_between_them_lead_into_the_workspace(bench, project):
    project.commit({".gitignore": "node_modules/\n", "package.json": "{}", "packages/own/index.js": "old"})
    project.write({"node_modules/@scope/dep/index.js": "dep"})
    (project.root / "node_modules/own").symlink_to("../packages/own")
    work = """echo new > packages/own/index.js; cat node_modules/own/* node_modules/@scope/dep/* > seen
        rm -r node_modules/*"""
    assert bench.show(bench.run(step("a", work)), "seen") == "new\ndep"
    assert (project.root / "node_modules/@scope/dep/index.js").exists()


def test_a_file_that_git_does_not_ignore_is_not_copied(bench, project):
    project.write({".env": "SECRET=1\n"})
    assert bench.files(bench.run(step("a", "touch a"))) == ["README.md", "a"]


def test_a_workspace_is_reused_and_set_up_again_only_when_a_manifest_changes(bench):
    bench.config('[worktree]\nsetup = "echo >> $OUT/setups"')
    chain = [
        step("a", "pwd > a"),
        step("b", "pwd > b; echo {} > package.json", needs=[0]),
        step("c", "pwd > c", needs=[1]),
    ]
    done = bench.run(*chain)
    assert len({bench.show(done, name) for name in "abc"}) == 1
    assert bench.read("setups") == "\n\n"


def test_a_failing_set_up_stops_the_run_and_blames_no_worker(bench):
    bench.config('[worktree]\nsetup = "echo no network; false"')
    done = bench.run(step("a", "touch a"))
    assert (done["status"], states(done)) == ("failed", [("pending", 0)])
    assert "no network" in done["reason"]
    bench.config("")
    assert bench.resume()["status"] == "completed"


def test_renames_binaries_modes_links_and_odd_names(bench, project):
    project.commit({"old/name.txt": "text\n" * 20, "tool.sh": "true\n"})
    odd = ["odd/a b", "odd/-rf", "odd/é\n\"'$x", "app/[id]/page.tsx"]
    (bench.out / "make.py").write_text(
        f"import pathlib\nfor path in map(pathlib.Path, {odd!r}):\n"
        "    path.parent.mkdir(parents=True, exist_ok=True); path.write_bytes(bytes([0, 255]))"
    )
    done = bench.run(
        step(
            "move",
            "mkdir new; mv old/name.txt new; chmod +x tool.sh; ln -s tool.sh link",
            ["old", "new", "tool.sh", "link"],
        ),
        step("odd", f'{sys.executable} "$OUT/make.py"', ["odd/*", "app/[id]/page.tsx"]),
    )
    entries = [entry.split("\t") for entry in project.git("ls-tree", "-rz", done["branch"]).split("\0")[:-1]]
    modes = {path: said.split()[0] for said, path in entries}
    assert modes == dict.fromkeys([*odd, "README.md", "new/name.txt"], "100644") | {
        "tool.sh": "100755",
        "link": "120000",
    }


def test_submodules_are_there_and_an_edit_inside_one_is_kept(bench, project, tmp_path):
    library = Project.create(tmp_path / "library")
    library.commit({"lib.txt": "shared\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "vendor")
    project.git("commit", "-qm", "Add a submodule")
    done = bench.run(
        step("use", "cp vendor/lib.txt used", ["used"]),
        step("edit", "echo mine > vendor/lib.txt"),
        gates=["test -e vendor/lib.txt"],
        attempts=1,
    )
    assert states(done) == [("merged", 1), ("failed", 1)]
    assert bench.show(done, "used") == "shared"
    copy = done["subtasks"][1]["error"].split()[-1].rstrip(".")
    assert (tmp_path / copy / "vendor/lib.txt").read_text() == "mine\n"


def test_the_users_commit_hooks_and_signing_apply(bench, project):
    hooks = {
        "pre-commit": "grep TODO a && exit 1; grep -q tidy a || { echo tidy >> a; exit 1; }",
        "commit-msg": 'echo "Reviewed: yes" >> "$1"',
        "sign": "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signature",
    }
    for name, text in hooks.items():
        (bench.out / name).write_text(f"#!/bin/sh\n{text}\n")
        (bench.out / name).chmod(0o755)
    for setting in (
        ("core.hooksPath", bench.out),
        ("commit.gpgSign", "true"),
        ("gpg.program", bench.out / "sign"),
    ):
        project.git("config", setting[0], str(setting[1]))
    done = bench.run(step("a", "[ $SWARM_ATTEMPT = 1 ] && echo TODO > a || echo ok > a"))
    commit = project.git("cat-file", "commit", done["branch"])
    assert states(done) == [("merged", 2)]
    assert bench.show(done, "a") == "ok\ntidy"
    assert "gpgsig signature" in commit
    assert commit.endswith("Reviewed: yes")


@pytest.mark.parametrize("careless", ["echo build > .gitignore", "git add -f .env; git commit -qm Env"])
def test_a_copied_secret_is_never_committed(bench, project, careless):
    project.commit({".gitignore": ".env*\n"})
    project.write({".env": "PASSWORD=1\n", ".env.example": "PASSWORD=\n"})
    done = bench.run(step("a", f"{careless}; echo '!.env.example' >> .gitignore"))
    assert bench.files(done) == [".env.example", ".gitignore", "README.md"]


def test_a_copied_folder_may_hold_links(bench, project):
    project.commit({".gitignore": ".env\n"})
    bench.config('worktree.copy = ".env"')
    project.write({".env/real": ""})
    (project.root / ".env/link").symlink_to("real")
    assert bench.run(step("a", "touch a"), gates=["test -e .env/link"])["verification"] == "verified"


def test_a_sparse_checkout_gives_whole_workspaces(bench, project):
    project.commit({"in/a": "", "out/b": ""})
    project.git("sparse-checkout", "set", "in")
    done = bench.run(step("a", "echo 1 > out/b; git add out/b"), gates=["grep 1 out/b"], attempts=1)
    assert done["verification"] == "verified"
    assert not (project.root / "out").exists()


@pytest.mark.parametrize("rules", [".gitattributes", "win/.gitattributes"])
def test_a_file_committed_against_its_line_end_rule_is_not_the_workers_change(bench, project, rules):
    project.commit({"win/old.bat": "a\r\n", "win/edited.bat": "a\r\n"})
    project.commit({rules: "*.bat text eol=crlf\n"})
    done = bench.run(step("a", "touch win/old.bat; echo b > win/edited.bat", ["win/edited.bat"]))
    assert states(done) == [("merged", 1)]
    assert project.git("diff", "--name-only", "HEAD", done["branch"]) == "win/edited.bat"
    assert bench.show(done, "win/edited.bat") == "b"


def test_a_file_that_its_worker_made_unreadable_is_in_the_copy(bench, project, monkeypatch):
    access = os.access

    def as_a_user(path, mode):  # root can read anything
        return access(path, mode) and (mode != os.R_OK or bool(os.stat(path).st_mode & 0o400))

    monkeypatch.setattr(os, "access", as_a_user)
    done = bench.run(step("a", "mkdir deep; echo work > deep/a; chmod 0 deep/a"), attempts=1)
    copy = done["subtasks"][0]["error"].partition("A copy is in ")[2].removesuffix(".")
    assert (project.root / copy / "deep/a").read_text() == "work\n"


def test_a_worker_that_removes_its_folder_fails_only_its_attempt(bench):
    done = bench.run(step("a", 'if [ $SWARM_ATTEMPT = 1 ]; then rm -rf "$PWD"; else touch a; fi'))
    assert (states(done), bench.files(done)) == ([("merged", 2)], ["README.md", "a"])


@pytest.mark.parametrize("commits", ["", "git add -A; git commit -qm First"])
def test_a_repository_that_a_generator_made_lands_as_files(bench, commits):
    make = f"git init -q app; cd app; mkdir inner; touch main.js inner/x; {commits}"
    done = bench.run(step("a", make, ["app"]))
    assert bench.files(done) == ["README.md", "app/inner/x", "app/main.js"]


def test_repositories_inside_one_another_land_as_files(bench):
    done = bench.run(step("a", "for _ in 1 2 3 4 5 6; do git init -q a; cd a; done; touch f", ["a"]))
    assert bench.files(done) == ["README.md", "a/a/a/a/a/a/f"]


@pytest.mark.parametrize("named", ["src/lib/core.py", "src/lib", "src/lib/**", "src/lib/*.{py,pyi}"])
def test_an_ignored_file_that_the_subtask_names_lands(bench, project, named):
    project.commit({".gitignore": "lib/\ndist/\n"})
    project.write({"dist/out": ""})
    work = "mkdir -p src/lib/__pycache__ dist; touch src/lib/core.py src/lib/__pycache__/c.pyc dist/out"
    done = bench.run(step("a", work, [named]), gates=["true"])
    assert bench.files(done) == [".gitignore", "README.md", "src/lib/core.py"]
    assert "warnings" not in done


def test_an_ignored_file_that_it_does_not_name_is_reported_and_kept(bench, project):
    project.commit({".gitignore": "lib/\nbuild/\n.*\n!.gitignore\n"})
    made = [".env.test", ".vscode/tasks.json", "src/build/steps.py", "src/lib/core.py"]
    work = f"mkdir -p .vscode src/lib src/build; echo mine | tee src/main.py {' '.join(made)}"
    said = bench.run(step("a", work, ["src/**"]))["warnings"][-1]
    assert "made .env.test, .vscode/, src/build/, src/lib/, which git ignores" in said
    copy = Path(said.partition("smallest files first, is in ")[2].partition(". To")[0])
    assert [(copy / name).read_text() for name in made] == ["mine\n"] * 4


def test_a_file_may_become_a_folder_or_a_link_and_the_reverse(bench, project):
    project.commit({"file": "", "folder/a": "", "linked/a": "", "target/a": "kept"})
    work = "rm -r file folder linked; mkdir file; touch file/a folder; ln -s target linked"
    assert bench.files(bench.run(step("a", work))) == ["README.md", "file/a", "folder", "linked", "target/a"]


@pytest.mark.parametrize("flag", ["assume-unchanged", "skip-worktree"])
def test_an_edit_hidden_from_git_is_saved_and_reaches_no_other_subtask_or_gate(bench, project, flag):
    project.commit({"edited": "old\n", "deleted": "", "other": "old\n"})
    hide = f"git update-index --{flag}"
    done = bench.run(
        step("fails", f"{hide} other; echo bad > other; false", estimated_complexity=5),
        step("hides", f"{hide} edited deleted; echo new > edited; rm deleted"),
        step("relies on the gate's edit", "touch needs-it", needs=[1]),
        gates=[f"{{ [ ! -e needs-it ] || grep gate other; }} && {hide} other && echo gate > other"],
        workers=1,
        attempts=1,
    )
    assert states(done) == [("failed", 1), ("merged", 1), ("failed", 1)]
    assert project.git("show", f"{done['subtasks'][0]['saved']}:other") == "bad"
    assert project.git("diff", "--name-status", "main", done["branch"]) == "D\tdeleted\nM\tedited"


def test_a_worker_that_makes_its_workspace_sparse_deletes_nothing(bench, project):
    project.commit({"in/a": "", "out/b": "there\n"})
    project.git("config", "core.ignoreStat", "true")
    done = bench.run(
        step("a", "git sparse-checkout set in; echo 1 > in/a"), step("b", "cp out/b in/a", needs=[0])
    )
    assert (states(done), bench.show(done, "in/a")) == ([("merged", 1)] * 2, "there")


def test_a_reused_workspace_keeps_nothing_of_a_failed_attempt(bench, project):
    project.commit({"edited": "old\n", "folder/file": "", "tool": ""})
    mess = """echo new > edited; rm -r folder; touch folder added hidden; chmod +x tool; mkdir empty
        echo hidden > .gitignore; false"""
    look = 'found=$(git status --porcelain --ignored; ls; git rev-parse HEAD); echo "$found" > found'
    done = bench.run(step("a", f"if [ $SWARM_ATTEMPT = 1 ]; then {mess}; else {look}; fi"))
    expected = ["README.md", "edited", "folder", "tool", project.git("rev-parse", "main")]
    assert bench.show(done, "found").split() == expected


def test_an_edit_made_while_the_run_waited_does_not_pass_for_the_next_subtasks_work(bench):
    bench.config('protected = ["held"]')
    bench.run(step("a", "touch held"), step("b", "touch b", needs=[0]), workers=1)
    (workspace,) = user_state().glob("workspaces/*/1/tree/project")
    (workspace / "README.md").write_text("tried out\n")
    assert bench.show(bench.command("approve"), "README.md") != "tried out"


def test_a_path_that_holds_only_in_a_workspace_is_rewritten_for_the_checkout(bench, tmp_path_factory):
    far = tmp_path_factory.mktemp("far")
    code = "import os, sys; print(*('# ' + os.path.relpath(path) for path in sys.argv[1:]))"
    done = bench.run(step("a", f'{sys.executable} -c "{code}" "$OUT" {far} > requirements.txt'))
    assert bench.show(done, "requirements.txt") == f"# ../out # {far}"
