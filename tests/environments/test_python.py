import hashlib
import json
import shutil
import sys

import pytest

from swarm.environments import SetupFailed
from swarm.environments.pyproject import Pyproject
from tests.environments.bench import python_package, save, sh, snapshot, wheel
from tests.support.programs import need

IGNORED = {".gitignore": "generated.py\n__pycache__/\n"}
WHERE = "python -c 'import app; print(app.__file__)'"


@pytest.fixture(autouse=True)
def wheels(offline, tmp_path):
    return {name: wheel(tmp_path / "wheels", name) for name in ("dep", "extra", "unused")}


def has(bench, module):
    return bench.sh(f"python -c 'import {module}' 2>/dev/null && echo yes || true") == "yes"


def test_uv_installs_what_the_user_chose_and_follows_the_lock_file(project, workspace):
    need("uv")
    choices = '[project.optional-dependencies]\nfast = ["dep"]\nslow = ["unused"]\nall = ["app[fast,slow]"]\n'
    project.write(IGNORED | python_package(more=choices))
    sh(project.root, "uv sync --extra fast")
    save(project)
    before = snapshot(project.root)
    bench = workspace()
    assert (bench.notes, has(bench, "dep"), has(bench, "unused")) == ([], True, False)
    assert bench.sh(WHERE) == f"{bench.tree}/src/app/__init__.py"
    bench.sh("uv run python -c 'import dep'")
    bench.reset()
    assert bench.commands == []

    bench.sh("echo broken | tee .venv/lib/*/site-packages/dep.py")
    assert bench.sh("pip install -q unused && unused") == f"{bench.tree}/.venv"
    bench.reset()
    assert (bench.sh("dep"), has(bench, "unused")) == (f"{bench.tree}/.venv", False)

    bench.commit("uv add --no-sync extra")
    bench.reset()
    assert has(bench, "extra")
    bench.commit("uv add --frozen unused")
    with pytest.raises(SetupFailed, match=r"uv\.lock does not match"):
        bench.reset()
    assert snapshot(project.root) == before


def test_what_a_build_generates_is_made_again_from_each_commit(project, workspace):
    need("uv")
    project.write(IGNORED | python_package(more="[tool.hatch.build.hooks.custom]\n"))
    project.write({"generate.txt": "print('old')"})
    sh(project.root, "uv sync")
    save(project)
    bench = workspace()
    bench.reset()
    assert (bench.commands, bench.sh("python -m app.generated")) == ([], "old")
    bench.commit("echo \"print('new')\" > generate.txt")
    bench.reset()
    assert bench.sh("python -m app.generated") == "new"
    bench.sh("rm -r .venv")
    bench.reset()
    assert bench.sh("python -m app.generated") == "new"


def test_a_version_from_git_is_not_built_again_for_each_commit(project, workspace):
    need("uv")
    hook = '[tool.hatch.build.hooks.vcs]\nversion-file = "src/app/generated.py"\n'
    project.write(IGNORED | python_package(more=hook) | {"generate.txt": "print('1.0')"})
    sh(project.root, "uv sync")
    save(project)
    bench = workspace()
    bench.commit("echo 'x = 1' > src/app/__init__.py")
    bench.reset()
    assert (bench.commands, bench.sh("python -m app.generated")) == ([], "1.0")
    bench.sh("rm src/app/generated.py")
    bench.reset()
    assert bench.sh("python -m app.generated") == "1.0"


def test_poetrys_environment_is_found_outside_the_project(project, workspace, wheels, home):
    need("poetry")
    group = f'[tool.poetry.group.more]\noptional = true\ndependencies.dep.path = "{wheels["dep"]}"\n'
    project.write(IGNORED | python_package(more=group))
    sh(project.root, "poetry install --with more")
    save(project)
    before = snapshot(home / ".cache/pypoetry/virtualenvs")
    first, second = workspace(), workspace()
    assert (first.notes, second.commands) == ([], [])
    assert second.sh(f"poetry run {WHERE}") == f"{second.tree}/src/app/__init__.py"
    assert second.sh("dep").startswith(str(second.folder))
    assert snapshot(home / ".cache/pypoetry/virtualenvs") == before


@pytest.mark.parametrize("place", ["project/venv", "else where"])
def test_an_environment_with_no_lock_file_is_copied_and_added_to(
    place, project, workspace, tmp_path, monkeypatch
):
    need("uv")
    theirs = tmp_path / place
    project.write(
        IGNORED | python_package() | {"requirements-dev.txt": "dep\n", "requirements-docs.txt": "no\n"}
    )
    sh(project.root, f"uv venv '{theirs}' && uv pip install -p '{theirs}' --link-mode=symlink -e . dep")
    save(project)
    if place == "else where":
        monkeypatch.setenv("VIRTUAL_ENV", str(theirs))
    before = snapshot(theirs)
    bench = workspace()
    assert (bench.commands, bench.sh(WHERE)) == ([], f"{bench.tree}/src/app/__init__.py")
    assert bench.sh("dep").startswith(str(bench.folder))
    assert bench.sh('find "$VIRTUAL_ENV/lib" -type l') == ""
    bench.commit("echo extra >> requirements-dev.txt && echo 'dependencies = [\"unused\"]' >> pyproject.toml")
    bench.reset()
    assert has(bench, "dep, extra, unused")
    bench.commit("echo extra > requirements-dev.txt")
    bench.reset()
    assert has(bench, "extra") and not has(bench, "dep")
    assert snapshot(theirs) == before


def test_an_environment_made_for_another_checkout_runs_the_workspaces_code(project, workspace, tmp_path):
    need("uv")
    project.commit(IGNORED | python_package())
    other = project.clone(tmp_path / "other")
    sh(other.root, f"uv venv && uv pip install -e . dep && cp -RP .venv {project.root}")
    bench = workspace()
    assert bench.sh(f"{WHERE} && dep").split() == [f"{bench.tree}/src/app/__init__.py", f"{bench.tree}/.venv"]


@pytest.mark.parametrize(
    "setting",
    [
        '[tool.hatch.version]\npath = "src/app/__init__.py"',
        '[tool.setuptools.dynamic]\nversion = {attr = "app.__version__"}',
        "",
    ],
)
def test_a_new_version_in_the_source_calls_for_new_metadata(setting, project):
    project.write({"pyproject.toml": f'[project]\nname = "app"\ndynamic = ["version"]\n{setting}'})
    project.write({"src/app/__init__.py": '__version__ = "1.2.10"'})
    declared = Pyproject(project.root)
    assert [declared.names_another_version(version) for version in ("1.2.1", "1.2.10")] == [True, False]


@pytest.mark.parametrize(
    ("source", "installed"),
    [
        ('__version__ = "1.02.0-beta"', "1.2.0b0"),
        ('__version__ = "v2.0-rc.1"', "2.0rc1"),
        ("VERSION = (3, 1, 4)", "3.1.4"),
        ("from ._about import __version__", "5.0"),
    ],
)
def test_a_version_that_is_written_another_way_calls_for_no_install(source, installed, project):
    project.write({"pyproject.toml": '[project]\nname = "app"\ndynamic = ["version"]\n'})
    project.write({"app/__init__.py": source, "app/_about.py": '__version__ = "5.0"'})
    declared = Pyproject(project.root)
    assert [declared.names_another_version(version) for version in (installed, "1.2.0")] == [False, True]


def test_a_version_in_the_source_is_built_again_only_once_it_has_changed(project):
    build = '[build-system]\nrequires = ["setuptools-scm"]\n[project]\ndynamic = ["version"]\n'
    dynamic = '[tool.setuptools.dynamic]\nversion = {file = "VERSION"}'
    project.write({"pyproject.toml": build + dynamic, "VERSION": "1.1\n"})
    declared = Pyproject(project.root)
    assert [declared.builds_only_the_version(version) for version in ("1.1", "1.0")] == [True, False]


def test_a_python_version_file_calls_for_no_install_where_pip_would_not_read_it(project, workspace):
    need("uv")
    project.write(IGNORED | python_package() | {".python-version": "3.11\n"})
    sh(project.root, "uv venv && uv pip install -e .")
    save(project)
    bench = workspace()
    bench.commit("echo 3.11.9 > .python-version")
    bench.reset()
    assert bench.commands == []


def test_with_no_environment_at_all_the_workspaces_code_runs_and_pip_installs_there(project, workspace):
    project.commit(IGNORED | python_package())
    bench = workspace()
    assert bench.sh(WHERE) == f"{bench.tree}/src/app/__init__.py"
    bench.sh("pip install dep")
    assert bench.sh("dep").startswith(str(bench.folder))
    bench.reset()
    assert not has(bench, "dep")


def test_each_sub_folder_runs_in_its_own_environment(project, workspace):
    need("uv")
    for folder, needed in (("api", "dep"), ("jobs", "extra")):
        project.write(python_package(more=f'dependencies = ["{needed}"]\n', folder=folder))
        sh(project.root / folder, "uv sync")
    save(project)
    bench = workspace()
    assert bench.sh(f"cd jobs/src && {WHERE} && extra").split() == [
        f"{bench.tree}/jobs/src/app/__init__.py",
        f"{bench.tree}/jobs/.venv",
    ]
    assert bench.sh("cd api && uv run dep") == f"{bench.tree}/api/.venv"


def test_the_active_environment_of_a_sub_folder_serves_the_root_too(project, workspace, monkeypatch):
    need("uv")
    project.commit(IGNORED | python_package(folder="api") | {"pyproject.toml": "[tool.ruff]\n"})
    sh(project.root / "api", "uv venv && uv pip install -e .")
    monkeypatch.setenv("VIRTUAL_ENV", str(project.root / "api/.venv"))
    bench = workspace()
    assert bench.sh(WHERE) == f"{bench.tree}/api/src/app/__init__.py"


def test_a_uv_workspace_is_installed_once(project, workspace):
    need("uv")
    project.write(IGNORED | python_package(more='[tool.uv.workspace]\nmembers = ["libs/*"]\n'))
    project.write(python_package("core", 'dependencies = ["dep"]\n', "libs/core"))
    sh(project.root, "uv sync --all-packages")
    save(project)
    bench = workspace()
    assert len(bench.commands) == 1
    assert has(bench, "app, core, dep")


def test_a_conda_environment_is_copied_and_updated_from_its_file(project, workspace, tmp_path, monkeypatch):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed, and Debian does not have it")
    package = tmp_path / "package"
    index = {
        "name": "tool",
        "version": "1",
        "build": "0",
        "build_number": 0,
        "depends": [],
        "subdir": "noarch",
    }
    (package / "info").mkdir(parents=True)
    (package / "info/index.json").write_text(json.dumps(index))
    (package / "info/files").write_text("tool.txt\n")
    (package / "tool.txt").write_text("installed")
    channel = tmp_path / "channel"
    (channel / "noarch").mkdir(parents=True)
    archive = shutil.make_archive(channel / "noarch/tool-1-0", "bztar", package)
    content = (channel / archive).read_bytes()
    listed = index | {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    (channel / "noarch/repodata.json").write_text(json.dumps({"packages": {"tool-1-0.tar.bz2": listed}}))

    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(tmp_path / "mamba"))
    theirs = tmp_path / "mamba/envs/app"
    sh(tmp_path, f"micromamba create -y -n app --offline && mkdir -p {theirs}/bin")
    (theirs / "bin/python").symlink_to(sys.executable)
    project.commit(
        {"environment.yml": f"name: app\nchannels: ['file://{channel}', nodefaults]\ndependencies:\n"}
    )
    before = snapshot(theirs)
    bench = workspace()
    assert bench.commands == []
    bench.commit("echo '  - tool' >> environment.yml")
    bench.reset()
    assert bench.sh('cat "$CONDA_PREFIX/tool.txt"') == "installed"
    assert bench.sh('find "$CONDA_PREFIX/tool.txt" -links 1')
    assert snapshot(theirs) == before

    project.commit({"environment.yml": (bench.tree / "environment.yml").read_text()})
    sh(project.root, "micromamba env update -y -n app --file environment.yml")
    bench = workspace()
    assert bench.sh('cat "$CONDA_PREFIX/tool.txt"') == "installed"
    bench.commit("sed -i.bak /-.tool/d environment.yml; rm environment.yml.bak")
    bench.reset()
    assert "tool.txt" not in bench.sh('ls "$CONDA_PREFIX"')
    assert (theirs / "tool.txt").exists()
