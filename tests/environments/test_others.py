import pytest

from swarm.environments import SetupFailed, lock_files_of
from tests.environments.bench import save, sh
from tests.support.programs import need


def test_a_project_with_no_packages_runs_nothing(workspace):
    bench = workspace()
    assert not (bench.folder / "log").exists()
    assert bench.environment.kept() == []


def test_the_set_up_command_runs_again_when_a_manifest_or_its_output_changes(project, workspace):
    project.commit({".gitignore": "made/\n", "deep/Gemfile.lock": "1"})
    bench = workspace("mkdir made && cp deep/Gemfile.lock made/ && echo x >> README.md && touch litter")
    bench.commit("echo other > other.txt")
    bench.reset()
    assert (bench.commands, bench.sh("cat made/*")) == ([], "1")
    for damage in (lambda: bench.commit("echo 2 > deep/Gemfile.lock"), lambda: bench.sh("rm made/*")):
        damage()
        bench.reset()
        assert bench.sh("cat made/*") == "2"


def test_a_failing_set_up_command_is_named(workspace):
    with pytest.raises(SetupFailed, match=r"(?s)no luck.*worktree\.setup"):
        workspace("echo no luck; false")


def test_a_generated_file_that_a_later_commit_tracks_is_left_as_committed(project, workspace):
    project.commit({".gitignore": "made\n", "Gemfile": "1"})
    bench = workspace("test -e made || echo generated > made")
    bench.commit("echo committed > made && git add -f made")
    bench.reset()
    assert bench.sh("cat made") == "committed"


def test_cargo_keeps_the_builds_of_dependencies_and_not_the_projects_own(project, workspace, tmp_path):
    need("cargo")
    sh(tmp_path, "cargo new -q --lib --vcs none dep && cargo new -q --lib --vcs none extra")
    sh(project.root, "cargo init -q --name app && cargo add -q --offline --path ../dep")
    sh(project.root, "echo /target > .gitignore && cargo generate-lockfile --offline")
    save(project)
    bench = workspace()
    bench.sh("cargo build --offline")
    bench.reset()
    assert not (bench.tree / "target/debug/app").exists()
    built = bench.sh("cargo build --offline 2>&1")
    assert "Compiling app" in built
    assert "Compiling dep" not in built
    bench.commit("echo 'extra = { path = \"../extra\" }' >> Cargo.toml")
    with pytest.raises(SetupFailed, match=r"Cargo\.lock does not match"):
        bench.reset()


def test_go_finds_a_module_beside_the_repository_and_refuses_a_missing_sum(project, workspace, tmp_path):
    need("go")
    (tmp_path / "dep").mkdir()
    (tmp_path / "dep/go.mod").write_text("module example.test/dep\n")
    (tmp_path / "dep/dep.go").write_text("package dep\n")
    required = "module app\ngo 1.19\nrequire example.test/dep v1.0.0\n"
    source = 'package app\nimport _ "example.test/dep"\n'
    project.commit({"go.mod": required + "replace example.test/dep => ../dep\n", "app.go": source})
    bench = workspace()
    bench.sh("go build ./...")
    bench.commit("go mod edit -dropreplace example.test/dep")
    with pytest.raises(SetupFailed, match="go mod tidy"):
        bench.reset()


def test_translations_are_compiled_from_the_commit(project, workspace):
    need("msgfmt")
    project.commit({".gitignore": "*.mo\n", "locale/de.po": 'msgid "yes"\nmsgstr "ja"\n'})
    sh(project.root, "msgfmt -o locale/de.mo locale/de.po")
    bench = workspace()
    assert b"ja" in (bench.tree / "locale/de.mo").read_bytes()
    bench.commit("""printf 'msgid "yes"\\nmsgstr "doch"\\n' > locale/de.po""")
    bench.reset()
    assert b"doch" in (bench.tree / "locale/de.mo").read_bytes()


@pytest.mark.parametrize(
    ("manifest", "owned"),
    [
        ("packages/a/package.json", ["pnpm-lock.yaml"]),
        ("api/pyproject.toml", ["api/uv.lock"]),
        ("api-old/pyproject.toml", []),
        ("requirements.in", ["requirements.txt"]),
        ("README.md", []),
    ],
)
def test_a_manifest_owns_the_lock_files_beside_and_above_it(manifest, owned):
    changed = ["pnpm-lock.yaml", "api/uv.lock", "web/yarn.lock", "requirements.txt", "src/a.py"]
    assert lock_files_of(manifest, changed) == owned
