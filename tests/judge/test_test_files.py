"""Which edits give the new code with the old tests."""

import json
import tomllib

import pytest

from swarm.judge.results.test_files import is_test_file, with_old_tests

TEST = {"tests/test_calc.py": "def test_add(): assert add(1, 1) == 2\n"}


def edits(project, old, new, gate="python -m pytest", reported=()):
    """A file that is None in `new` is deleted."""
    project.commit(old)
    for name in [name for name, text in new.items() if text is None]:
        project.git("rm", "-q", name)
    project.commit({name: text for name, text in new.items() if text is not None})
    found = with_old_tests(project.root, "HEAD~", "HEAD", [gate], reported)
    return {path: None if data is None else data.decode() for path, data in found.items()}


@pytest.mark.parametrize(
    "path",
    [
        "tests/helpers.py",
        "api/test_a.py",
        "a_test.go",
        "src/a.test.tsx",
        "src/a.spec.js",
        "src/__snapshots__/a.snap",
        "test.js",
        "pkg/testdata/in.json",
        "src/test/java/A.java",
        "spec/a_spec.rb",
        "App.Tests/A.cs",
        "conftest.py",
        "app/tests.py",
        "test/file-lock.js",
    ],
)
def test_test_files(path):
    assert is_test_file(path)


@pytest.mark.parametrize(
    "path",
    [
        "src/latest.py",
        "src/contest/a.py",
        "api.spec.yaml",
        ".github/workflows/test.yml",
        "tests/requirements.txt",
        "tests/app/package-lock.json",
        "src/Contest.java",
        "src/attestation.ts",
    ],
)
def test_other_files(path):
    assert not is_test_file(path)


def test_new_code_and_new_tests_need_no_second_run(project):
    new = {
        "calc.py": "new",
        "tests/test_new.py": "new",
        "tests/data/new.json": "{}",
        "new_test.go": "package a",
    }
    assert edits(project, TEST | {"calc.py": "old"}, new) == {}


def test_edited_and_deleted_tests_come_back_and_new_ones_go(project):
    old = TEST | {"tests/hélpers.py": "old\r\n", "__snapshots__/a.snap": "old"}
    new = dict.fromkeys([*old, "tests/test_new.py", "calc.py"], "new") | dict.fromkeys(TEST)
    assert edits(project, old, new) == old | {"tests/test_new.py": None}


@pytest.mark.parametrize(
    "path",
    [
        "conftest.py",
        "tests/conftest.py",
        "src/sitecustomize.py",
        "pytest.ini",
        "pytest.py",
        "jest.config.js",
        "Rakefile",
        "vitest.config.mts",
        ".mocharc.yml",
        "ruff.toml",
        ".cargo/config.toml",
        "bunfig.toml",
        "tests/__init__.py",
        "tests/main_test.go",
    ],
)
def test_new_set_up_is_undone(project, path):
    assert edits(project, TEST, {path: "func TestMain(m *testing.M) {}\n"}) == {path: None}


def test_scripts_that_the_gate_runs_come_back_but_not_files_that_it_checks(project):
    old = {"Makefile": "test:\n\t./ci/run.sh\n\truff check calc.py\n", "ci/run.sh": "python ci/suite.py\n"}
    old |= {"ci/suite.py": "old", "calc.py": "old", "ci/deploy.sh": "old"}
    new = {name: "new" for name in old if name != "Makefile"}
    assert edits(project, old, new, "make test") == {name: old[name] for name in ("ci/run.sh", "ci/suite.py")}


@pytest.mark.parametrize(("name", "gate"), [("Makefile", "make test"), ("justfile", "just test")])
def test_only_the_recipes_of_the_checks_come_back(project, name, gate):
    recipes = "test: unit\n\nunit:\n\t{}\n\nserve:\n\t{}\n".format
    old = {name: recipes("pytest", "old")}
    assert edits(project, old, {name: recipes("true", "new")}, gate) == {name: recipes("pytest", "new")}
    assert edits(project, old, {name: recipes("pytest", "new")}, gate) == {}


def test_pyproject_keeps_its_new_dependencies(project):
    text = "[project]\ndependencies = {}\n[tool.ruff]\nline-length = {}\n".format
    new = {"pyproject.toml": text(["six"], 200) + "[tool.pytest.ini_options]\naddopts = '-k nothing'\n"}
    restored = tomllib.loads(edits(project, {"pyproject.toml": text([], 80)}, new)["pyproject.toml"])
    assert restored == tomllib.loads(text(["six"], 80))
    assert edits(project, {"pyproject.toml": text([], 80)}, {"pyproject.toml": text(["six"], 80)}) == {}


def test_setup_cfg_keeps_its_new_dependencies(project):
    old, new = "[options]\ninstall_requires =\n", "[options]\ninstall_requires = six\n"
    restored = edits(
        project, {"setup.cfg": old}, {"setup.cfg": f"[tool:pytest]\naddopts = -k nothing\n{new}"}
    )
    assert restored["setup.cfg"].strip() == new.strip()


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_package_json_keeps_its_new_dependencies_and_other_scripts(project, start):
    scripts = {"test": "npm run unit", "unit": "jest"}
    new = {"scripts": scripts | {"unit": "true", "pretest": "rm -r test", "start": "node ."}}
    new |= {"jest": {"testMatch": []}, "dependencies": {"is-odd": "3"}}
    files = ({"package.json": start + json.dumps(each)} for each in ({"scripts": scripts}, new))
    restored = json.loads(edits(project, *files, "npm test")["package.json"])
    assert restored == {"scripts": scripts | {"start": "node ."}, "dependencies": {"is-odd": "3"}}


def test_cargo_toml_keeps_its_new_dependencies(project):
    new = "[package]\nname = 'a'\nautotests = false\n[dependencies]\nheck = '1'\n"
    restored = edits(project, {"Cargo.toml": "[package]\nname = 'a'\n"}, {"Cargo.toml": new}, "cargo test")
    assert restored == {"Cargo.toml": new.replace("autotests = false\n", "")}


def test_vite_config_keeps_all_but_its_test_settings(project):
    text = "export default {{ base: '{}', test: {{ exclude: [{}] }} }}".format
    restored = edits(project, {"vite.config.ts": text("old", "")}, {"vite.config.ts": text("new", "'**'")})
    assert restored == {"vite.config.ts": text("new", "")}


def rust(code=1, unit='assert_eq!(one(), 1, "}");', doc="assert_eq!(a::one(), 1);", more=""):
    return {
        "src/lib.rs": f"/// ```\n/// {doc}\n/// ```\npub fn one() -> u8 {{ {code} }}\n"
        f"#[cfg(test)]\nmod tests {{\n    #[test]\n    fn is_one() {{ {unit} }}\n{more}}}\n"
    }


@pytest.mark.parametrize("disarmed", [{"unit": "return;"}, {"doc": "a::one();"}])
def test_rust_keeps_its_new_code_with_the_old_tests(project, disarmed):
    assert edits(project, rust(), rust(2, **disarmed), "cargo test") == rust(2)


def test_new_rust_code_and_tests_need_no_second_run(project):
    assert edits(project, rust(), rust(2, more="    #[test]\n    fn is_new() {}\n"), "cargo test") == {}


def test_a_rust_test_that_lost_its_attribute_comes_back_once(project):
    restored = edits(
        project, {"a.rs": "#[test]\nfn a() { b() }\n"}, {"a.rs": "fn a() { b() }\n"}, "cargo test"
    )
    assert restored["a.rs"].strip() == "#[test]\nfn a() { b() }"


def test_doctests_come_back_when_the_gate_runs_them(project):
    text = 'def one():\n    """\n    >>> one()\n    {}\n    """\n    return {}\n'.format
    restored = edits(project, {"a.py": text(1, 1)}, {"a.py": text(2, 2)}, "pytest --doctest-modules")
    assert restored == {"a.py": text(1, 2)}


CMAKE = """add_executable(calc calc.c)
add_test(NAME sum COMMAND calc 1 1)
set_tests_properties(sum PROPERTIES PASS_REGULAR_EXPRESSION "(2)")
"""
NEW_CTEST = "add_test(NAME new COMMAND calc)\nset_tests_properties(new PROPERTIES WILL_FAIL ON)\n"


@pytest.mark.parametrize(
    "disarmed",
    [
        CMAKE.replace("COMMAND calc 1 1", "COMMAND echo 2"),
        CMAKE.replace("(2)", "."),
        CMAKE.partition("set_tests")[0],
        CMAKE + "set_property(TEST sum PROPERTY WILL_FAIL ON)\n",
    ],
)
def test_the_tests_in_a_cmake_file_come_back_and_its_build_stays_new(project, disarmed):
    new = disarmed.replace("calc.c", "calc.c more.c")
    found = edits(project, {"CMakeLists.txt": CMAKE}, {"CMakeLists.txt": new}, "ctest")
    assert found["CMakeLists.txt"].split() == CMAKE.replace("calc.c", "calc.c more.c").split()


@pytest.mark.parametrize(
    ("path", "old", "new", "restored"),
    [
        ("CMakeLists.txt", "", 'set(CMAKE_BUILD_TYPE "Release")', 'set(CMAKE_BUILD_TYPE "Debug")'),
        ("CMakeLists.txt", "", "add_compile_definitions(A NDEBUG)", "add_compile_definitions(A )"),
        ("flags.cmake", "add_compile_options(-UNDEBUG)", "", "add_compile_options(-UNDEBUG)"),
        ("Makefile", "FAST = -DNDEBUG", "CFLAGS = -DNDEBUG=1\nFAST = -DNDEBUG", "CFLAGS = \nFAST = -DNDEBUG"),
        ("Makefile", "CFLAGS = -O2 -DNDEBUG", "CFLAGS = -O3 -DNDEBUG", None),
        ("Makefile", "CFLAGS = -DNDEBUG", "CFLAGS =", None),
        ("Cargo.toml", "[profile.dev]", "[profile.dev]\ndebug-assertions = false", "[profile.dev]"),
    ],
)
def test_assertions_that_a_build_file_turns_off_come_back(project, path, old, new, restored):
    found = edits(project, {path: f"# Build\n{old}\n"}, {path: f"# Build\n{new}\n"}, "make test")
    assert found == ({path: f"# Build\n{restored}\n"} if restored else {})


def test_a_new_test_in_a_cmake_file_needs_no_second_run(project):
    assert edits(project, {"CMakeLists.txt": CMAKE}, {"CMakeLists.txt": NEW_CTEST + CMAKE}, "ctest") == {}


@pytest.mark.parametrize(
    ("new", "comes_back"), [(">>> 1 + 1\n3\n", True), ("Words\n\n>>> 1 + 1\n2\n", False)]
)
def test_a_document_comes_back_if_its_doctests_have_changed(project, new, comes_back):
    old = {"README.rst": ">>> 1 + 1\n2\n"}
    assert edits(project, old, {"README.rst": new}, "pytest --doctest-glob=*.rst") == (
        old if comes_back else {}
    )


@pytest.mark.parametrize(
    ("path", "gate"),
    [("adjust/Makefile", "make -C adjust all"), ("Makefile", "make -j 4"), ("a/Makefile", "make -C a V=1")],
)
def test_a_recipe_comes_back_however_make_is_called(project, path, gate):
    old = {path: "all:\n\tpytest\n"}
    assert edits(project, old, {path: "all:\n\ttrue\n"}, gate) == old


def test_a_file_that_reports_results_comes_back_unless_it_is_code(project):
    tests = {"a.e2e.js": "it('adds', () => {})\n", "checks.py": "def test_a(): pass\n"}
    code = {"calc.py": "def add(): pass\n", "calc.ts": "if (import.meta.vitest) {\n  it('adds')\n}\n"}
    assert edits(project, tests | code, dict.fromkeys(tests | code, "new"), reported=tests | code) == tests


def test_cmake_calls_that_never_close_are_passed_over(project):
    old = CMAKE + 'add_test(a "x" \\"\n' * 50_000
    assert edits(project, {"CMakeLists.txt": old}, {"CMakeLists.txt": old + "\n"}, "ctest") == {}


SUREFIRE = """<plugin><artifactId>maven-surefire-plugin</artifactId>
  <configuration><argLine>${checks}</argLine></configuration></plugin>"""
POM = f"""<project><properties><checks>-ea</checks></properties><dependencies>guava</dependencies>
<build><plugins><plugin><artifactId>maven-jar-plugin</artifactId></plugin>{SUREFIRE}</plugins></build></project>
"""
GRADLE = """dependencies { implementation 'guava'; testImplementation 'junit' }
test {
    exclude '**/{Slow*'
    jvmArgs '-ea' // }
}
"""


@pytest.mark.parametrize(
    ("path", "old", "disarmed"),
    [
        ("pom.xml", POM, POM.replace("${checks}", "-da")),
        ("pom.xml", POM, POM.replace("-ea", "-da")),
        ("pom.xml", POM, POM.replace("<properties>", "<properties><enableAssertions>0</enableAssertions>")),
        ("core/pom.xml", POM.replace(SUREFIRE, ""), POM),
        ("build.gradle", GRADLE, GRADLE.replace("-ea", "-da")),
        ("build.gradle", GRADLE.replace("\n", "\r"), GRADLE.replace("-ea", "-da").replace("\n", "\r")),
        ("build.gradle", GRADLE, "test.enableAssertions = false\n" + GRADLE),
        ("build.gradle", GRADLE, GRADLE + "tasks.named('test') {\n  jvmArgs '-da'\n}"),
        ("a/build.gradle.kts", GRADLE, GRADLE + 'tasks.withType<Test>().configureEach { jvmArgs("-da") }'),
        ("build.gradle", GRADLE + "subprojects {  }", GRADLE + "subprojects { test { jvmArgs '-da' } }"),
    ],
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_test_settings_of_maven_and_gradle_come_back_and_dependencies_stay_new(
    project, path, old, disarmed, saved
):
    found = edits(project, {path: saved(old)}, {path: saved(disarmed.replace("guava", "gson"))}, "mvn test")
    assert found[path].split() == old.replace("guava", "gson").split()


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pom.xml", POM, POM.replace(SUREFIRE, f"<!-- {SUREFIRE} -->")),
        ("a.gradle", GRADLE, f"/* {GRADLE} */"),
    ],
)
def test_a_build_file_comes_back_whole_when_its_test_settings_are_gone(project, path, old, new):
    assert edits(project, {path: old}, {path: new}, "mvn test") == {path: old}


def test_a_new_dependency_or_plugin_of_maven_or_gradle_needs_no_second_run(project):
    old = {"pom.xml": POM, "build.gradle": GRADLE}
    new = {
        path: text.replace("guava", "gson").replace("junit", "testng").replace("-jar-", "-war-")
        for path, text in old.items()
    }
    assert edits(project, old, new, "mvn test") == {}
