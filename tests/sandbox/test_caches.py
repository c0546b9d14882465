"""Package managers inside the sandbox, installing from files so that no test needs the network."""

import json

import pytest

from tests.environments.bench import tarball, wheel
from tests.environments.conftest import RUSTUP_HOME
from tests.support.programs import need
from tests.support.project import Project


def node_project(work, tmp_path):
    needs = {"dep": f"file:{tarball(tmp_path, 'dep')}"}
    (work / "package.json").write_text(json.dumps({"name": "app", "dependencies": needs}))


def python_project(work, tmp_path):
    wheel(work, "dep")


def rust_project(work, tmp_path):
    dep = Project.create(tmp_path / "dep")
    dep.commit({"Cargo.toml": '[package]\nname = "dep"\nversion = "1.0.0"\n', "src/lib.rs": ""})
    manifest = f'[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\ndep.git = "file://{dep.root}"\n'
    Project(work).write({"Cargo.toml": manifest, "src/lib.rs": ""})


# How to make a project, the command that installs it, and the cache that a person who has used it has.
MANAGERS = {
    "npm": (node_project, "npm install --offline --no-audit --no-update-notifier", ".npm"),
    "uv": (python_project, "uv run --offline --with ./dep-*.whl python -c 'import dep'", ".cache/uv"),
    "cargo": (rust_project, f"RUSTUP_HOME='{RUSTUP_HOME}' cargo fetch", ".cargo"),
}


@pytest.mark.parametrize("used_before", [True, False], ids=["used before", "new"])
@pytest.mark.parametrize("manager", MANAGERS)
def test_an_install_shares_the_persons_cache_or_leaves_no_litter(
    backend, shell, work, home, tmp_path, manager, used_before
):
    need(manager)
    make, command, cache = MANAGERS[manager]
    make(work, tmp_path)
    if used_before:
        (home / cache).mkdir(parents=True)
    done = shell(command)
    assert done.code == 0, done.tail
    if used_before:
        assert any(path.is_file() and path.stat().st_size for path in (home / cache).rglob("*"))
    else:
        assert sorted(path.name for path in home.iterdir()) == [".cache", ".gitconfig"]


@pytest.mark.parametrize("manager", ["uv", "cargo"])
def test_a_worker_installs_and_edits_without_changing_the_persons_packages(
    backend, shell, work, home, tmp_path, manager
):
    need(manager)
    make, command, cache = MANAGERS[manager]
    make(work, tmp_path)
    (home / cache).mkdir(parents=True)
    assert shell(command).code == 0
    theirs = [path for name in ("dep.py", "lib.rs") for path in (home / cache).rglob(name)]
    found = '"$UV_CACHE_DIR" ${CARGO_HOME:+"$CARGO_HOME"} ~ -name dep.py -o -name lib.rs'
    edit = f'find {found} | while read -r file; do echo edited > "$file" && echo wrote; done'
    done = shell(f'{command} && mkdir "${{XDG_CACHE_HOME:-$HOME/.cache}}/tool" && {edit}', as_worker=True)
    assert "wrote" in done.tail, done.tail
    assert theirs and not any("edited" in path.read_text() for path in theirs)


def test_a_cache_is_found_where_the_person_moved_it(backend, shell, home, monkeypatch):
    monkeypatch.setenv("GOPATH", f"{home}/first:{home}/second")
    monkeypatch.setenv("PIP_CACHE_DIR", "~/pip cache")
    (home / ".npmrc").write_bytes(b'\xef\xbb\xbfcache = "${HOME}/npm" # moved\r\n\r\n; store-dir=~/old\r\n')
    folders = ("first/pkg/mod", "pip cache", "npm", "first/bin", "second", "old")
    done = shell("".join(f'mkdir -p ~/"{folder}/a" 2>/dev/null; echo $?;' for folder in folders))
    assert done.tail.split() == ["0", "0", "0", "1", "1", "1"]


def test_a_cache_that_holds_the_active_environment_is_replaced(backend, shell, home, monkeypatch):
    environment = home / ".cache/uv/archive-v0/ours"
    environment.mkdir(parents=True)
    monkeypatch.setenv("VIRTUAL_ENV", str(environment))
    done = shell(
        'mkdir -p "${UV_CACHE_DIR:?}/archive-v0/new" "${GOCACHE:?}/new" && ! touch "$VIRTUAL_ENV/file"'
    )
    assert done.code == 0, done.tail
    assert list(environment.parent.rglob("*")) == [environment]
