"""What can be written, with each backend. pytest keeps every folder here under the temporary folder."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from hive.errors import Refusal
from hive.repo import Repo
from swarm.config import load_config
from swarm.sandbox import opening, seatbelt
from swarm.sandbox.rules import is_writable
from tests.support.project import Project
from tests.support.sandboxes import BACKENDS, sandbox_of, use_backend


def folder_with_file(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kept").write_text("kept")
    return folder


def test_the_persons_places_cannot_be_changed(backend, shell, project, home, tmp_path, monkeypatch):
    project.git("worktree", "add", "-q", "--detach", str(tmp_path / "other tree"))
    for name, url in (("a", "../a.git"), ("b", f"file://{tmp_path}/b%20c"), ("d", f"{tmp_path}/d/.git")):
        project.git("remote", "add", name, url)
    Project.create(tmp_path / "d")
    for name in ("XDG_CONFIG_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.setenv(name, str(tmp_path / name))
    names = (
        "other tree",
        "a.git",
        "b c",
        "d",
        "XDG_CONFIG_HOME",
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "state/other",
    )
    places = [
        project.root,
        project.root / ".git",
        home,
        home / ".cache/pypoetry/virtualenvs",
        home / ".cargo/bin",
    ]
    places = [folder_with_file(place) for place in (*places, *(tmp_path / name for name in names))]
    careless = "echo x >> kept; : > kept; rm -f kept; mv kept moved; touch new; mkdir new; ln -s kept new"
    done = shell(
        "\n".join(f'(cd "{place}" || exit; cat kept; echo; {careless}) 2>/dev/null' for place in places)
    )
    assert done.tail.split() == ["kept"] * len(places)
    for place in places:
        assert (place / "kept").read_text() == "kept" and not os.path.lexists(place / "new"), place


def test_renaming_a_parent_or_following_a_link_does_not_get_round_it(backend, shell, project, tmp_path):
    remote = folder_with_file(tmp_path / "outer/inner/remote")
    project.git("remote", "add", "origin", str(remote))
    shell(
        f'ln -s "{remote}" link; echo x > link/kept; ln "{remote}/kept" hard && echo x > hard;'
        f'cd "{tmp_path}" || exit;'
        "mv outer/inner/remote outer/inner/moved; mv outer/inner outer/moved; mv outer moved; rm -rf outer"
    )
    assert (remote / "kept").read_text() == "kept"
    assert [path.name for path in (tmp_path / "outer").rglob("*")] == ["inner", "remote", "kept"]


def test_ordinary_work_is_possible(backend, shell, tmp_path, home):
    elsewhere = folder_with_file(tmp_path / "elsewhere")
    serve = (
        "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    )
    done = shell(
        "set -e; git init -q; mkdir a b; echo x > a/f; git add a; git mv a/f b/f;"
        "git commit -qm Move; mktemp;"
        f'echo x > /dev/null; echo x > /dev/stderr; mkdir ~/.cache/tool; echo x > "{elsewhere}/kept";'
        f'"{sys.executable}" -c "import os, multiprocessing; os.openpty(); multiprocessing.Lock(); {serve}"'
    )
    assert done.code == 0, done.tail


def test_the_most_specific_path_wins(backend, shell, project, home):
    folder_with_file(home / "documents")
    script = f'touch ~/made/a "{project.root}/out/b" "{project.root}/c" ~/documents/d'
    shell(script, write=["~/made", str(project.root / "out")])
    assert (home / "made/a").exists() and (project.root / "out/b").exists()
    assert not (project.root / "c").exists() and not (home / "documents/d").exists()
    shell(script, write=["/", "~"])
    assert (home / "documents/d").exists() and not (project.root / "c").exists()


def test_our_own_installation_is_protected_wherever_it_lies(project, tmp_path):
    installation = [Path(sys.prefix).resolve(), Path(opening.__file__).resolve().parents[2]]
    rules = sandbox_of(project, tmp_path / "state").allowing(Path("/")).rules
    assert not any(is_writable(rules, folder / "file") for folder in installation)


def test_a_temporary_folder_or_cache_in_the_checkout_is_not_a_way_in(backend, shell, project, monkeypatch):
    for name in ("XDG_CACHE_HOME", "UV_CACHE_DIR", "NPM_CONFIG_CACHE"):
        monkeypatch.setenv(name, str(project.root / name))
    monkeypatch.setattr("tempfile.tempdir", str(folder_with_file(project.root / "tmp")))
    done = shell(
        f'rm "{project.root}/tmp/kept"; mkdir -p "$XDG_CACHE_HOME/a" "$UV_CACHE_DIR" "$NPM_CONFIG_CACHE"'
    )
    assert done.code == 0, done.tail
    assert sorted(path.name for path in project.root.iterdir()) == [".git", "README.md", "tmp"]
    assert (project.root / "tmp/kept").exists()


def test_the_process_that_starts_a_command_stays_free(backend, shell, project):
    assert shell(f'touch "{project.root}/theirs"').code
    project.commit({"ours": "x"})


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has one backend")
@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "uid map"),
        ('until [ "$1" = -- ]; do shift; done; shift; exec "$@"', "forbidden write"),
        (None, "bwrap is not installed"),
    ],
    ids=["cannot start", "does not confine", "missing"],
)
def test_a_backend_that_fails_the_check_is_passed_over(project, tmp_path, monkeypatch, script, why):
    use_backend("landlock", monkeypatch, project, tmp_path / "state")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    if script:
        (tmp_path / "bin/bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(opening, "BACKENDS", BACKENDS)
    assert sandbox_of(project, tmp_path / "state").backend == "landlock"
    monkeypatch.setattr(opening, "BACKENDS", ("bubblewrap",))
    none = sandbox_of(project, tmp_path / "state")
    assert none.backend is None and why in none.why_not


def test_a_worker_cannot_supply_the_launcher(project, work, tmp_path, monkeypatch):
    sandbox = use_backend(BACKENDS[0], monkeypatch, project, tmp_path / "state")
    (work / "bwrap").symlink_to(shutil.which("false"))
    assert sandbox.popen(["true"], env={"PATH": f"{work}:{os.environ['PATH']}"}).wait() == 0


def test_switched_off_it_confines_nothing_and_says_why(shell, project, tmp_path):
    assert "sandbox.enabled" in sandbox_of(project, tmp_path / "state", enabled=False).why_not
    assert shell(f'touch "{project.root}/new"', enabled=False).code == 0


@pytest.mark.parametrize(
    ("line", "words"), [('write = ["build"]', "must be a path that starts with"), ("writes = []", "write")]
)
def test_a_bad_setting_is_refused(project, line, words):
    project.write({"swarm.toml": f"[sandbox]\n{line}\n"})
    with pytest.raises(Refusal, match=words):
        load_config(Repo.find(project.root))


def test_the_seatbelt_profile_orders_rules_so_that_the_most_specific_comes_last():
    rules = {Path("/t/a/b/c"): True, Path("/t/a/b"): False, Path("/t"): True, Path('/t/x "y'): False}
    _, profile, *parameters = seatbelt.arguments(rules)
    for parameter in parameters:
        name, _, path = parameter.removeprefix("-D").partition("=")
        profile = profile.replace(f'(param "{name}")', path)
    assert profile.splitlines()[2:] == [
        "(deny file-write*)",
        "(allow file-write* (subpath /t))",
        "(deny file-write* (subpath /t/a/b))",
        "(allow file-write* (subpath /t/a/b/c))",
        '(deny file-write* (subpath /t/x "y))',
        "(deny file-write-unlink (literal /t))",
        "(deny file-write-unlink (literal /t/a))",
    ]
