"""Which checks are found in projects of each shape, and which steps are never taken."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from swarm import tools
from swarm.judge.discovery import discover, missing_programs
from swarm.judge.discovery.tree import MAX_BYTES

PYTEST = "python -m pytest"
CARGO = "cargo test --workspace --no-fail-fast"
GO = "go test -count=1 ./..."
CMAKE = (
    "cmake -S . -B build{} && cmake --build build --parallel 4"
    " && ctest --test-dir build --output-on-failure --no-tests=error"
)
PYTHON = {"pyproject.toml": "[project]\nname = 'calc'\n", "tests/test_calc.py": "def test_a():\n    pass\n"}
GO_MODULE = {"go.mod": "module calc\n", "calc_test.go": "package calc\n"}
UNITTEST = "import unittest\n\n\nclass Case(unittest.TestCase):\n    def test_a(self):\n        pass\n"


def package(more=None, **scripts):
    named = {name.replace("_", ":"): text for name, text in scripts.items()}
    return json.dumps({"scripts": named, **(more or {})})


def workflow(*steps, on="push", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {".github/workflows/ci.yml": json.dumps({"on": on, "jobs": {"ci": {"steps": steps, **job}}})}


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def found(project, files):
    project.commit(files)
    return discover(project.root)


def commands(discovery, kind=None):
    return [check.command for check in discovery.checks if kind in (None, check.kind)]


SHAPES = {
    "nothing": ({"notes.txt": ""}, [], []),
    "loose python tests": ({"tests/test_a.py": "def test_a(): pass"}, [PYTEST], []),
    "unittest in a package": (
        {"tests/__init__.py": "", "tests/test_a.py": UNITTEST},
        ["python -m unittest discover"],
        [],
    ),
    "unittest in a plain folder": ({"t/test_a.py": UNITTEST}, ["python -m unittest discover -s t"], []),
    "unittest cases that pytest runs": ({"test_a.py": UNITTEST, "conftest.py": ""}, [PYTEST], []),
    "a plain function in the last of many files": (
        {f"t/test_a{n}.py": UNITTEST for n in range(20)} | {"t/test_z.py": "def test_z(): pass"},
        [PYTEST],
        [],
    ),
    "pytest imported in the last of many files": (
        {f"t/test_a{n}.py": UNITTEST for n in range(20)} | {"t/test_z.py": "import os, pytest"},
        [PYTEST],
        [],
    ),
    "django": ({"manage.py": "", "shop/tests.py": "import django.test"}, ["python manage.py test"], []),
    "a linter that is set up but never run": (PYTHON | {"ruff.toml": ""}, [PYTEST], []),
    "the test script of npm init": (
        {"package.json": package(test='echo "Error: no test specified" && exit 1')},
        [],
        [],
    ),
    "package scripts": (
        {"package.json": package(test="vitest", lint="eslint .", typecheck="tsc"), "pnpm-lock.yaml": ""},
        ["pnpm test"],
        ["pnpm run lint", "pnpm run typecheck"],
    ),
    "a script whose name leaves open whether it checks": (
        {"package.json": package(test="jest", types="tsc --noEmit", prettier="prettier --write .")},
        ["npm test"],
        ["npm run types"],
    ),
    "a script of such a name that builds": (
        {"package.json": package(test="jest", types="tsc --emitDeclarationOnly", compile="babel src")},
        ["npm test"],
        [],
    ),
    "a linter inside the test script": (
        {"package.json": package(test="xo && npm run build && ava", build="tsc")},
        ["npm run build && ava"],
        ["xo"],
    ),
    "a linter as pretest": (
        {"package.json": package(pretest="npm run lint", test="mocha --bail", lint="eslint .")},
        ["mocha"],
        ["npm run lint"],
    ),
    "several scripts at once": (
        {"package.json": package(test="run-s test:*", test_unit="node t.js", test_types="tsd")},
        ["npm run test:unit"],
        ["npm run test:types"],
    ),
    "scripts picked by a pattern": (
        {
            "package.json": package(test="pnpm run /^test:/", test_a="jest", test_lint="xo"),
            "pnpm-lock.yaml": "",
        },
        ["pnpm run test:a"],
        ["pnpm run test:lint"],
    ),
    "checks that are known only by their names": (
        {"package.json": package(test="npm run api:check && mocha && tsc", api_check="node api.js")},
        ["mocha"],
        ["npm run api:check", "tsc"],
    ),
    "make with its own runner": (GO_MODULE | {"Makefile": "all:\n\ntest: all\n\t./run\n"}, ["make test"], []),
    "make that loops over test programs": (
        {
            "Makefile": 'test:\n\tfor t in t/*.sh; do sh "$$t" || exit 1; done\n'
            "\tfor t in a b; do ./$$t; done\n"
        },
        ["make test"],
        [],
    ),
    "make that tests in a build folder": (
        {"Makefile": "test:\n\tmkdir -p out\n\tcd out && cmake .. && make && ./unit\n"},
        ["make test"],
        [],
    ),
    "a makefile beside CMake, which knows other tests": (
        {"CMakeLists.txt": "enable_testing()", "Makefile": "test: tests\n\t./demo\ntests:\n\tgcc demo.c\n"},
        ["make test", CMAKE.format("")],
        [],
    ),
    "a makefile that drives CMake": (
        {"CMakeLists.txt": "enable_testing()", "Makefile": "test:\n\tcmake -B out\n\tout/unit\n"},
        ["make test"],
        [],
    ),
    "CMake tests that are built on request": (
        {
            "CMakeLists.txt": 'option(CALC_BUILD_TESTS "Tests (all)" OFF)\noption(CALC_FUZZ_TESTS "" OFF)\n'
            'option(NO_TESTS "" OFF)\noption(CALC_TEST "" ON)\ninclude(CTest)\n'
        },
        [CMAKE.format(" -DCALC_BUILD_TESTS=ON")],
        [],
    ),
    "mypy that would install stubs": (
        PYTHON | {"Makefile": "lint:\n\tmypy -p calc --install-types --non-interactive\n"},
        [PYTEST],
        ["mypy -p calc"],
    ),
    "make check that runs make test": (
        PYTHON | {"Makefile": "check: lint\n\t$(MAKE) test\nlint:\n\truff check .\ntest:\n\tpytest\n"},
        ["make test"],
        ["make lint"],
    ),
    "make that covers one language of two": (
        PYTHON | {"Makefile": "test:\n\tpytest\n", "package.json": package(test="jest")},
        ["make test", "npm test"],
        [],
    ),
    "an unknown runner beside a second language": (
        PYTHON | {"package.json": package(test="our-runner")},
        ["npm test", PYTEST],
        [],
    ),
    "make that would sync the environment and stop early": (
        PYTHON
        | {"Makefile": "RUN ?= uv run --group dev\nexport TZ := UTC\ntest:\n\t@$(RUN) pytest -xq tests\n"},
        [f"TZ=UTC {PYTEST} -q tests"],
        [],
    ),
    "make with an included file and an install step": (
        PYTHON
        | {
            "Makefile": "include mk/*.mk\n",
            "mk/python.mk": "test: .venv\n\t.venv/bin/python -m pytest\n"
            ".venv:\n\tpython3 -m venv $@\n\ttouch $@\n",
        },
        [PYTEST],
        [],
    ),
    "make that ignores the result": (PYTHON | {"Makefile": "test:\n\t-pytest -k a\n"}, [PYTEST], []),
    "make with a loop": (
        GO_MODULE | {"Makefile": "test:\n\tfor d in a b; do \\\n\t  go test ./$$d; done\n"},
        [GO],
        [],
    ),
    "make with a guard before a linter": (
        {"Makefile": 'lint:\n\truff check .\n\t[ "$(FILES)" = "" ] || mypy .\n'},
        [],
        ["ruff check .", "mypy ."],
    ),
    "make over several modules": (
        inside("a", GO_MODULE)
        | inside("b", GO_MODULE)
        | {"Makefile": "test:\n\t$(foreach d,a b,(cd $(d) && go test -race ./... | tee log) &&) true\n"},
        ["cd a && go test -count=1 -race ./...", "cd b && go test -count=1 -race ./..."],
        [],
    ),
    "a script that hides the exit code": ({"package.json": package(test="jest; echo done")}, ["jest"], []),
    "a CI job that runs a few of the tests": (
        PYTHON | {"tests/test_b.py": "", "tests/e2e/test_c.py": ""} | workflow("pytest tests/test_b.py"),
        [PYTEST],
        [],
    ),
    "a python project inside another": (
        PYTHON | inside("plugin", PYTHON) | {"tools/requirements.txt": ""},
        [f"{PYTEST} --ignore=plugin", f"cd plugin && {PYTEST}"],
        [],
    ),
    "tox with one environment for several jobs": (
        PYTHON | {"tox.ini": "[testenv]\ncommands =\n  tests: pytest -ra\n  mypy: mypy calc\n"},
        [f"{PYTEST} -ra"],
        ["mypy calc"],
    ),
    "just, called by CI": (
        PYTHON | {"justfile": "check:\n    ruff check .\n    pytest\n"} | workflow("just check"),
        [PYTEST],
        ["ruff check ."],
    ),
    "just with parameters": (
        PYTHON
        | {
            "Justfile": "src := 'calc'\n@test *args:\n  pytest {{args}}\nlint: (run 'mypy')\n"
            "run tool:\n  uv run {{tool}} {{ src }}\n"
        },
        ["just test"],
        ["mypy calc"],
    ),
    "tox.ini": (
        PYTHON
        | {
            "tox.ini": "[testenv]\nsetenv =\n  MODE = test\ncommands =\n  cov: coverage erase\n"
            "  {envpython} -m pytest --cov calc --basetemp={envtmpdir} {posargs:tests}\n"
            "[testenv:lint]\nsetenv =\ncommands = flake8 calc\n[testenv:release]\ncommands = twine upload x\n"
        },
        [f"MODE=test {PYTEST} tests"],
        ["flake8 calc"],
    ),
    "tox in pyproject.toml": (
        PYTHON
        | {
            "pyproject.toml": "[tool.tox.env_run_base]\n"
            "commands = [['pytest', {replace = 'posargs', default = ['tests']}]]\n"
            "[tool.tox.env.typing]\ncommands = [['mypy']]\n"
        },
        [f"{PYTEST} tests"],
        ["mypy"],
    ),
    "nox": (
        PYTHON
        | {
            "noxfile.py": "import nox\nPATHS = ['calc', 'tests']\n@nox.session(name='lint')\ndef style(s):\n"
            "    s.install('flake8')\n    s.run('flake8', *PATHS)\n"
            "@nox.session\ndef tests(s):\n    s.run('coverage', 'run', '-m', 'pytest', '-ra', *s.posargs)\n"
        },
        [f"{PYTEST} -ra"],
        ["flake8 calc tests"],
    ),
    "pre-commit": (
        PYTHON
        | {
            "calc/a.py": "",
            "calc/made/b.py": "",
            "ruff.toml": "fix = true\n",
            ".pre-commit-config.yaml": "exclude: ^calc/made/\nrepos:\n- repo: x\n  hooks:\n"
            "  - {id: ruff, args: [--fix]}\n  - {id: black, files: ^tests}\n  - {id: trailing-whitespace}\n"
            "  - {id: types, entry: uv run mypy, pass_filenames: false}\n"
            "  - {id: pylint, stages: [manual]}\n",
        }
        | workflow("pre-commit run --all-files"),
        [PYTEST],
        ["mypy", "ruff check --force-exclude calc/a.py tests --no-fix", "black --check tests"],
    ),
    "a workflow": (
        PYTHON
        | workflow(
            "pip install -e .\nruff check .",
            {"run": "poetry run pytest --cov=calc -n auto", "env": {"MODE": "a b"}},
            "pytest --runslow",
            {"run": "mypy .", "continue-on-error": True},
            "./scripts/notify",
        ),
        [f"MODE='a b' {PYTEST}"],
        ["ruff check ."],
    ),
    "a workflow for releases": (PYTHON | workflow("flake8", on={"push": {"tags": ["v*"]}}), [PYTEST], []),
    "a workflow that calls a shell script": (
        PYTHON
        | {
            "scripts/check": '#!/bin/sh\ncd "$(dirname "$0")/.."\n'
            'FILES="calc tests"\nmypy $FILES\nblack $FILES\n'
        }
        | workflow("scripts/check"),
        [PYTEST],
        ["mypy calc tests"],
    ),
    "gitlab": (
        PYTHON
        | {
            ".gitlab-ci.yml": ".py: &py\n  variables: {MODE: ci}\n.lint:\n  script: [flake8]\n"
            "unit:\n  <<: *py\n  script:\n  - pip install .\n  - pytest tests\nstyle:\n  extends: .lint\n"
            "try:\n  allow_failure: true\n  script: mypy .\nother:\n  script: !reference [.lint, script]\n"
        },
        [f"MODE=ci {PYTEST} tests"],
        ["flake8"],
    ),
    "go in CI": (
        GO_MODULE
        | workflow(
            'test -z "$(gofmt -l .)"', "go vet ./...", "go test -run X -bench . ./...", "go test -race ./..."
        ),
        ["go test -count=1 -race ./..."],
        ["! gofmt -l . | grep .", "go vet ./..."],
    ),
    "go modules": (
        {"go.work": "use ./a\nuse ./b\n"} | inside("a", GO_MODULE) | inside("b", GO_MODULE),
        [f"cd a && {GO}", f"cd b && {GO}"],
        [],
    ),
    "cargo with a test of one member": (
        {
            "Cargo.toml": "[package]\n[workspace]\nmembers = ['crates/*']\nexclude = ['crates/apart']\n",
            "crates/core/Cargo.toml": "",
            "crates/apart/Cargo.toml": "",
        }
        | workflow("cargo test -p core", "cargo fmt", "cargo clippy -- -D warnings"),
        [CARGO, f"cd crates/apart && {CARGO}"],
        ["cargo clippy -- -D warnings"],
    ),
    "maven": (
        {"pom.xml": "", "mvnw": "", "core/pom.xml": "", "core/src/test/java/ATest.java": ""},
        ["./mvnw --batch-mode --fail-at-end test"],
        [],
    ),
    "gradle": (
        {"settings.gradle.kts": "", "app/build.gradle.kts": "", "app/src/test/kotlin/ATest.kt": ""},
        ["gradle test --continue --no-build-cache --no-daemon"],
        [],
    ),
    "dotnet": ({"App.sln": "", "tests/App.Tests/App.Tests.csproj": ""}, ["dotnet test ./App.sln"], []),
    "ruby": (
        {"Gemfile": "", "spec/a_spec.rb": ""} | workflow("bundle install", "bundle exec rubocop"),
        ["bundle exec rspec"],
        ["bundle exec rubocop"],
    ),
    "a workspace whose script runs its members": (
        {
            "package.json": package({"packageManager": "pnpm@9.0.0"}, test="pnpm -r test"),
            "pnpm-workspace.yaml": "packages: ['packages/*']",
            "packages/a/package.json": package(test="jest"),
            "packages/b/package.json": package(test="node t.js"),
        },
        ["cd packages/a && pnpm test", "cd packages/b && pnpm test"],
        [],
    ),
    "turborepo": (
        {
            "package.json": package({"workspaces": ["apps/*"]}, test="turbo run test"),
            "apps/a/package.json": package(test="jest"),
            "apps/b/package.json": package(test="jest"),
        },
        ["turbo run test --force --continue --env-mode=loose"],
        [],
    ),
    "fixtures, examples and vendored code": (
        PYTHON
        | inside("examples/shop", PYTHON)
        | inside("vendor/lib", GO_MODULE)
        | {"tests/app/package.json": package(test="jest")},
        [PYTEST],
        [],
    ),
}


@pytest.mark.parametrize(("files", "tests", "linters"), SHAPES.values(), ids=SHAPES)
def test_each_shape_of_project_gets_its_checks(project, files, tests, linters):
    discovery = found(project, files)
    assert commands(discovery, "test") == tests
    assert sorted(commands(discovery, "lint")) == sorted(linters)


def python_script(text):
    return {"Makefile": "test:\n\tpython ci/all.py\n", "ci/all.py": text}


def node_script(text):
    return {"package.json": package(test="node all.mjs", x="npm publish"), "all.mjs": text}


def test_a_script_that_only_speaks_of_publishing_is_run(project):
    text = """// execSync("npm publish")
        it("can publish events", () => require("child_process").execSync("git init && git commit -m x"))"""
    assert commands(found(project, node_script(text))) == ["npm test"]


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"Makefile": "test: ship\n\t./run\nship: up\nup:\n\taws s3 sync . s3://x\n"}, "deploys"),
        ({"Makefile": "test:\n\t./run\n\tgit push origin main\n"}, "deploys"),
        ({"Makefile": "define up\n\ttwine upload x\nendef\ntest:\n\t./run\n\t$(call up,a)\n"}, "deploys"),
        ({"Makefile": "test:\n\tif true; then ./scripts/deploy.py; fi\n"}, "deploys"),
        ({"Makefile": "test:\n\t./run --key $(API_KEY)\n"}, "secret"),
        ({"Makefile": "D = docker compose\ntest:\n\t$(D) up -d\n\tjest\n"}, "Docker"),
        ({"justfile": "test: image\n  ./run\nimage:\n  echo $(docker build -q .)\n"}, "Docker"),
        ({"Makefile": "test:\n\tfor d in */; do $(MAKE) -C $$d test; done\n"}, "only known when"),
        ({"Makefile": "test:\n\t./run\n\tls | xargs -n1 twine upload\n"}, "deploys"),
        (python_script('subprocess.run([sys.executable, "-m", "twine",\n "upload", *files])'), "deploys"),
        (
            python_script('for step in ["./run", "cd out && aws s3 sync . s3://x"]: os.system(step)'),
            "deploys",
        ),
        (node_script("require('child_process').spawnSync('npm', ['run', 'x'])"), "deploys"),
        (node_script("await $`git push origin ${branch}`"), "deploys"),
        ({"Makefile": "test:\n\truby -e 'system \"gem push x.gem\"'\n"}, "deploys"),
        ({"package.json": package(test="playwright test")}, "browsers"),
        ({"package.json": package(test="jest --watchAll")}, "waits"),
        ({"package.json": package(test="node t.js", posttest="npm run x", x="npm publish")}, "deploys"),
        ({"package.json": package(lint="npm run a -- --fix", a="eslint .")}, "rewrites"),
        ({"package.json": package(lint="prettier -w .")}, "rewrites"),
        ({"package.json": package(test="sh t.sh"), "t.sh": "npm ci\n"}, "installs"),
        (workflow({"run": "jest", "env": {"KEY": "${{ secrets.KEY }}"}}), "secret"),
        (workflow("jest", services={"db": {"image": "postgres"}}), "Docker"),
        (workflow("jest", environment="production"), "deploys"),
    ],
)
def test_a_step_with_side_effects_is_never_run(project, files, why):
    discovery = found(project, files)
    assert set(commands(discovery)) <= {"node t.js"}
    assert any(why in reason for _, reason in discovery.left_out), discovery.left_out


def test_each_project_is_tested_in_its_own_environment(project):
    folder = "it's $(a) b"
    files = inside(folder, PYTHON) | {"web/package.json": package(test="jest"), "site/package.json": "{}"}
    matrix = {"matrix": {"part": ["web"]}}
    files |= workflow({"run": "npx eslint .", "working-directory": "${{ matrix.part }}"}, strategy=matrix)
    discovery = found(project, files)
    assert (discovery.projects, discovery.untested) == ([folder, "site", "web"], ["site"])
    web, backend, lint = discovery.checks
    assert (web.command, web.folder, backend.folder, lint.folder) == (
        "cd web && npm test",
        "web",
        folder,
        "web",
    )

    assert missing_programs(lint, project.root, "") == ["eslint"]
    path = str(project.root / "bin")
    for check, name in ((backend, "bin/python"), (lint, "web/node_modules/.bin/eslint")):
        project.write({name: '#!/bin/sh\necho "$PWD" "$@"\n'})
        (project.root / name).chmod(0o755)
        assert missing_programs(check, project.root, path) == []
        said = subprocess.check_output(
            check.command, shell=True, cwd=project.root, env={"PATH": path}, text=True
        )
        assert said.startswith(f"{project.root / check.folder} ")


def test_a_red_linter_does_not_hide_the_tests(project):
    makefile = "test: lint\n\tpython -m unittest test_a\nlint:\n\tpython bad_style.py\n"
    discovery = found(project, {"Makefile": makefile, "bad_style.py": "exit(1)", "test_a.py": UNITTEST})
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    codes = {
        check.kind: subprocess.run(check.command, shell=True, cwd=project.root, env=env).returncode
        for check in discovery.checks
    }
    assert codes == {"test": 0, "lint": 2}


def test_only_the_given_commit_is_read(project):
    first = project.commit(GO_MODULE)
    project.commit({"Makefile": "test:\n\t./run\n"})
    project.write({"Makefile": "lint:\n\tflake8\n"})
    assert commands(discover(project.root, first)) == [GO]
    assert commands(discover(project.root)) == ["make test"]


@pytest.mark.parametrize("shape", ["tox.ini", "nox", "gitlab", "just with parameters", "make with a loop"])
def test_files_saved_on_windows_give_the_same_checks(project, shape):
    files, tests, linters = SHAPES[shape]
    saved = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}
    assert commands(found(project, saved)) == tests + linters


def test_damaged_and_huge_files_are_named_and_the_rest_is_still_found(project):
    damaged = {
        "package.json": '{"scripts": ',
        "Makefile": "test:\n\t./run\n" + "#" * MAX_BYTES,
        "tox.ini": "[testenv\n",
        "noxfile.py": "def (",
        ".gitlab-ci.yml": "[" * 200_000,
        ".pre-commit-config.yaml": "a: *missing",
    }
    discovery = found(project, PYTHON | damaged | workflow("flake8", 7, {"run": ["a"]}, env="x", strategy=[]))
    assert commands(discovery) == [PYTEST, "flake8"]
    assert {step for step, _ in discovery.left_out} == set(damaged)


def test_tasks_that_call_each_other_without_end_are_left_out(project):
    doubling = "".join(f"t{n}: t{n + 1} t{n + 1} t{n + 1}\n" for n in range(40))
    makefile = f"A = $(A) $(A)\nlint:\n\t$(A)\ntest: t0\n\t./run\n{doubling}"
    discovery = found(project, {"Makefile": makefile})
    assert commands(discovery, "test") == []
    assert any("too long" in why for _, why in discovery.left_out)


def test_detect_shows_what_will_run_and_why(project, session):
    project.commit(PYTHON | {"web/package.json": package(lint="eslint --fix .")} | workflow("mypy ."))
    shown = project.swarm("init-project", "detect").stdout
    assert "job `ci` in .github/workflows/ci.yml" in shown and "untested: web" in shown
    assert "cd web && npm run lint  it rewrites files" in shown

    project.commit({"swarm.toml": 'gates = ["./check"]\n'})
    facts = tools.project_detect(session)
    assert [check["command"] for check in facts["checks"]] == facts["gates"] == ["./check"]
    assert [each["step"] for each in facts["left_out"]] == [PYTEST, "mypy ."]


def test_a_rule_has_the_prerequisites_and_variables_of_included_files_too(project):
    files = {
        "Makefile": "SUITES = a\ninclude more.mk\ntest: $(SUITES)\na b c:\n\tpytest tests/$@\n",
        "more.mk": "SUITES += b\ntest: c\ninclude Makefile\n",
        **{f"tests/{name}/test_it.py": "" for name in "abc"},
    }
    assert sorted(commands(found(project, files))) == ["make a", "make b", "make c"]


def test_a_coverage_flag_does_not_take_the_path_after_it_away(project):
    files = {"tests/a/test_a.py": "", "tests/b/test_b.py": ""}
    files["Makefile"] = "test:\n\tpytest -x --cov calc tests/a --cov-branch tests/b\n"
    assert commands(found(project, files)) == [f"{PYTEST} tests/a tests/b"]


def test_a_monorepos_project_may_be_called_data(project):
    files = GO_MODULE | inside("services/data", GO_MODULE) | inside("examples/data", GO_MODULE)
    assert commands(found(project, files | inside("data", GO_MODULE))) == [GO, f"cd services/data && {GO}"]
