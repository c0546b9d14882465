import json
import os
import shutil

import pytest

from swarm.environments import SetupFailed
from tests.environments.bench import save, sh, snapshot, tarball
from tests.support.programs import need

IGNORED = {".gitignore": "node_modules/\ndist/\nmade.txt\n"}
VERSION = "node -p \"require('dep')\""


def manifest(**fields):
    return json.dumps({"name": "app", "private": True, **fields})


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn", "bun"])
def test_the_lock_file_is_installed_and_a_workers_edit_reaches_nobody(manager, project, workspace, tmp_path):
    need(manager)
    tarball(tmp_path, "dep")
    tarball(tmp_path, "extra")
    project.write(IGNORED | {"package.json": manifest()})
    sh(project.root, f"{manager} add ../dep-1.0.0.tgz")
    save(project)
    before = snapshot(project.root)

    bench = workspace()
    assert bench.notes == []
    assert (bench.tree / "node_modules/dep/index.js").stat().st_nlink == 1
    bench.sh("mkdir -p node_modules/.cache && touch node_modules/.cache/stale")
    bench.reset()
    assert bench.commands == []
    assert not (bench.tree / "node_modules/.cache").exists()

    bench.sh("echo 'module.exports = 0' > node_modules/dep/index.js")
    bench.reset()
    assert bench.sh(VERSION) == "1.0.0"
    assert (bench.tree / "node_modules/.bin/dep").is_symlink() == (
        project.root / "node_modules/.bin/dep"
    ).is_symlink()

    bench = workspace()  # a copy of the template, if the manager has one
    assert (bench.sh(VERSION), bench.commands == []) == ("1.0.0", manager != "bun")
    added = bench.commit(f"{manager} add {os.path.relpath(tmp_path, bench.tree)}/extra-1.0.0.tgz")
    assert (bench.tree / "node_modules/extra/index.js").stat().st_nlink == 1
    bench.sh("rm -rf node_modules")
    bench.reset(added)
    assert bench.sh("node -p \"require('extra')\"") == "1.0.0"
    assert snapshot(project.root) == before


@pytest.fixture
def npm_project(project, tmp_path):
    need("npm")
    tarball(tmp_path, "dep")
    project.write(IGNORED | {"package.json": manifest()})
    sh(project.root, "npm add ../dep-1.0.0.tgz")
    save(project)
    return project


def test_a_second_workspace_is_copied_from_a_template_that_may_vanish(npm_project, workspace, tmp_path):
    first = workspace()
    first.sh("rm node_modules/dep/index.js")
    second = workspace()
    assert (second.commands, second.sh(VERSION)) == ([], "1.0.0")

    (saved,) = tmp_path.glob("workspaces/templates/*/0/dep/index.js")
    saved.unlink()
    first.reset()
    assert first.sh(VERSION) == "1.0.0"


def test_a_failed_install_falls_back_to_a_copy_only_if_the_manifests_are_the_users(
    npm_project, workspace, tmp_path
):
    (tmp_path / "dep-1.0.0.tgz").unlink()
    shutil.rmtree(sh(tmp_path, "npm config get cache"))
    bench = workspace()
    assert "a copy of your packages" in bench.notes[0]
    assert bench.sh(VERSION) == "1.0.0"

    bench.commit("npm pkg set version=2.0.0")
    bench.reset()
    assert bench.sh(VERSION) == "1.0.0"

    bench.commit(f"npm pkg set dependencies.extra=file:{tarball(tmp_path, 'extra')}")
    with pytest.raises(SetupFailed, match=r"package-lock\.json does not match"):
        bench.reset()


def test_with_no_lock_file_a_new_dependency_is_installed_on_the_copy(npm_project, workspace, tmp_path):
    npm_project.git("rm", "-q", "package-lock.json")
    save(npm_project)
    bench = workspace()
    assert (bench.commands, bench.sh(VERSION)) == ([], "1.0.0")
    bench.commit(f"npm pkg set dependencies.extra=file:{tarball(tmp_path, 'extra')}")
    bench.reset()
    assert bench.sh("node -p \"require('extra') + require('dep')\"") == "1.0.01.0.0"
    assert not (bench.tree / "package-lock.json").exists()


def test_a_folder_beside_the_repository_is_found(project, workspace, tmp_path):
    need("npm")
    (tmp_path / "dep").mkdir()
    (tmp_path / "dep/package.json").write_text(manifest(name="dep", version="1.0.0"))
    (tmp_path / "dep/index.js").write_text("module.exports = 'beside'")
    project.write(IGNORED | {"package.json": manifest()})
    sh(project.root, "npm add ../dep")
    save(project)
    bench = workspace()
    assert (bench.notes, bench.sh(VERSION)) == ([], "beside")


def test_a_monorepo_is_installed_once_and_what_siblings_import_is_built_from_the_commit(project, workspace):
    need("npm")
    build = {"build": "mkdir -p dist && cp *.js dist/"}
    project.write(
        IGNORED
        | {
            "package.json": manifest(workspaces=["packages/*"], scripts={"prepare": "cp README.md made.txt"}),
            "packages/dep/package.json": manifest(name="dep", main="dist/index.js", scripts=build),
            "packages/dep/index.js": "module.exports = 'old'",
            "packages/dep/gone.js": "",
            "packages/web/package.json": manifest(name="web", dependencies={"dep": "*"}),
            "examples/one/package.json": manifest(dependencies={"absent": "1"}),
        }
    )
    sh(project.root, "npm install && npm run build -w dep")
    save(project)
    bench = workspace()
    assert [command.split()[1] for command in bench.commands] == ["ci", "run"]
    assert bench.sh(VERSION) == "old"
    bench.reset()
    assert (bench.commands, bench.sh(VERSION)) == ([], "old")

    bench.commit("echo new > README.md && cd packages/dep && rm gone.js && sed -i.bak s/old/new/ index.js")
    bench.reset()
    assert (bench.sh(VERSION), bench.sh("cat made.txt")) == ("new", "new")
    assert not (bench.tree / "packages/dep/dist/gone.js").exists()


def test_a_sibling_that_pnpm_injects_as_a_copy_follows_the_commit(project, workspace):
    need("pnpm")
    uses = manifest(dependencies={"dep": "workspace:*"}, dependenciesMeta={"dep": {"injected": True}})
    sibling = {
        "dep/package.json": manifest(name="dep", version="1.0.0"),
        "dep/index.js": "module.exports = 1",
    }
    project.write(
        IGNORED
        | sibling
        | {"package.json": uses, "pnpm-workspace.yaml": "packages: [dep]\ndedupeInjectedDeps: false"}
    )
    sh(project.root, "pnpm install")
    save(project)
    bench = workspace()
    assert ".pnpm" in str((bench.tree / "node_modules/dep").resolve())
    workspace()  # it waits until the template is saved
    bench.reset(bench.commit("rm dep/index.js; echo 'module.exports = 2' > dep/index.js"))
    assert bench.sh(VERSION) == "2"


def test_a_link_that_a_worker_planted_is_not_followed(project, workspace):
    project.commit(IGNORED | {"web/package.json": manifest()})
    project.write({"web/node_modules/dep/index.js": "mine", "web/node_modules/.cache/kept": ""})
    before = snapshot(project.root)
    bench = workspace()
    bench.sh(f"rm -r web/node_modules && ln -s {project.root}/web/node_modules web/")
    bench.reset()
    assert not (bench.tree / "web/node_modules").is_symlink()
    assert bench.sh("cat web/node_modules/dep/index.js") == "mine"
    bench.commit(f"rm -r web && ln -s {project.root}/web web")
    bench.reset()
    assert snapshot(project.root) == before
