"""Two changes that each add a dependency merge, with a lock file that its package manager accepts."""

import pytest

from hive.repo import Repo
from swarm.config import load_config
from swarm.workspace.context import open_context
from swarm.workspace.merging import merge_change
from tests.environments.bench import python_package, save, sh, tarball, wheel
from tests.support.programs import need

NODE = {"package.json": '{\n  "name": "app",\n  "version": "1.0.0"\n}\n'}
CRATE = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n\n[dependencies]\n'
RUST = {"Cargo.toml": CRATE.format("app"), "src/lib.rs": ""}
POETRY = {
    "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
    "dependencies = []\n[tool.poetry]\npackage-mode = false\n"
}
MANAGERS = {
    "npm": (NODE, "package-lock.json", "npm install ./vendor/{}-1.0.0.tgz", "npm ci"),
    "pnpm": (NODE, "pnpm-lock.yaml", "pnpm add ./vendor/{}-1.0.0.tgz", "pnpm install --frozen-lockfile"),
    "yarn": (NODE, "yarn.lock", "yarn add file:./vendor/{}-1.0.0.tgz", "yarn install --frozen-lockfile"),
    "bun": (NODE, "bun.lock", "bun add ./vendor/{}-1.0.0.tgz", "bun install --frozen-lockfile"),
    "uv": (python_package(), "uv.lock", "uv add --no-sync {}", "uv lock --locked"),
    "poetry": (
        POETRY,
        "poetry.lock",
        "poetry add --lock vendor/{}-1-py3-none-any.whl",
        "poetry check --lock",
    ),
    "cargo": (RUST, "Cargo.lock", "cargo add --path vendor/{} && cargo fetch", "cargo fetch --locked"),
}


def two_changes(project, first, second):
    base, made = project.git("rev-parse", "HEAD"), []
    for command in (first, second):
        project.git("checkout", "-q", "--detach", base)
        sh(project.root, f"{command} && rm -rf node_modules", {"POETRY_VIRTUALENVS_CREATE": "false"})
        save(project)
        made.append(project.git("rev-parse", "HEAD"))
    repo = Repo.find(project.root)
    with open_context(repo, "r-test", load_config(repo)) as context:
        merged = merge_change(context, *made)
        assert not context.pool.leased("r-test")
    return merged


@pytest.mark.parametrize("manager", MANAGERS)
def test_two_new_dependencies(project, tmp_path, manager):
    need(manager)
    files, lock, add, check = MANAGERS[manager]
    project.write({f"app/{name}": text for name, text in files.items()})
    project.write({".gitattributes": "*.lock -merge\n"})
    for name in ("left", "right"):
        project.write(
            {f"app/vendor/{name}/Cargo.toml": CRATE.format(name), f"app/vendor/{name}/src/lib.rs": ""}
        )
        tarball(project.root / "app/vendor", name)
        wheel(project.root / "app/vendor", name)
        wheel(tmp_path / "wheels", name)
    save(project)

    merged = two_changes(project, *(f"cd app && {add.format(name)}" for name in ("left", "right")))
    assert not merged.conflicts
    assert f"app/{lock}" in merged.resolved
    project.git("read-tree", "-u", "--reset", merged.tree)
    assert all(name in (project.root / "app" / lock).read_text() for name in ("left", "right"))
    sh(project.root / "app", check, {"POETRY_VIRTUALENVS_CREATE": "false"})


def test_an_upgrade_that_only_the_lock_file_holds_is_not_undone(project, tmp_path):
    need("uv")
    for name in ("left", "right"):
        wheel(tmp_path / "wheels", name)
    project.write(python_package(more='dependencies = ["left"]\n') | {".gitattributes": "*.lock -merge\n"})
    sh(project.root, "uv lock")
    save(project)
    merged = two_changes(project, "uv add --no-sync right", "sed -i.old s/left-1-/left-2-/ uv.lock")
    assert merged.conflicts == ["uv.lock"]


def test_go_keeps_both_checksums_and_an_unknown_lock_file_is_a_conflict(project):
    project.commit({"go.sum": "a v1 h1:a=\nold v1 h1:o=\n", "Gemfile.lock": "a\n"})
    add = "printf 'a v1 h1:a=\\n{0} v1 h1:{0}=\\n' > go.sum; echo {0} >> Gemfile.lock"
    assert "Gemfile.lock" in two_changes(project, add.format("c"), add.format("b")).conflicts
    project.git("checkout", "-q", "main")
    merged = two_changes(project, *(add.partition(";")[0].format(name) for name in "cb"))
    assert project.git("show", f"{merged.tree}:go.sum") == "a v1 h1:a=\nb v1 h1:b=\nc v1 h1:c="
