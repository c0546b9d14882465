"""What one command is: a test runner, a linter, or something else, and how best to run it."""

import re
from dataclasses import dataclass, field

from swarm.judge.discovery.shell import ASSIGNMENT, unquote
from swarm.judge.discovery.steps import StepRole

# Each pattern is matched at the start of a command. Its first group names the tool.
_TESTS = {
    "python": r"(pytest|unittest|nose2|trial|stestr|(?:manage\.py|django-admin|django) test)",
    "node": r"(vitest|jest|mocha|ava|tap|tape|uvu|jasmine|borp|qunit|bun test|deno test"
    r"|(?:react-scripts|ng) test)"
    r"|(node|tsx) (?:.* )?--test|node (?:.* )?\S*node_modules/\S*\b(jest|mocha|vitest)(?:\.[cm]?js)?",
    "cargo": r"(cargo test)",
    "go": r"(go test|ginkgo)",
    "maven": r"(mvnw?) (?:.* )?(?:test|verify|package)",
    "gradle": r"(gradlew?) (?:.* )?(?:test|check|build)",
    "cmake": r"(ctest)",
    "dotnet": r"(dotnet test)",
    "ruby": r"(rspec|(?:rake|rails) (?:test|spec))|(rake)(?= $)",
    "": r"(phpunit|pest|bats|(?:mix|swift|dart|flutter|zig build|composer) test)",
}
_LINTERS = {
    "python": r"(ruff(?: check| format)?|flake8|pylint|mypy|(?:based)?pyright|(?:ty|pyrefly) check"
    r"|black|isort"
    r"|pycodestyle|pyflakes|pydocstyle|bandit|lint-imports|codespell|yamllint|(?:mypy\.)?stubtest"
    r"|vulture|deptry)",
    "node": r"(eslint|biome (?:check|lint|ci|format)|oxlint|oxfmt|xo|standard|stylelint|jshint|tsd"
    r"|knip|svelte-check"
    r"|tstyche|dtslint|tslint|(?:next|ng|deno) lint|(?:astro|dprint|flow) check|vue-tsc)"
    r"|(prettier) (?:.* )?(?:--check|-c|-l|--list-different)|(tsc|tsgo) (?:.* )?--noEmit",
    "cargo": r"(cargo (?:clippy|fmt))",
    "go": r"(go vet|golangci-lint run|staticcheck|revive|golint)|(gofmt|gofumpt|goimports) (?:.* )?-[ld]",
    "ruby": r"(rubocop|standardrb|rake rubocop|srb tc)",
    "dotnet": r"(dotnet format)",
    "": r"(shellcheck|actionlint|hadolint|typos|clang-format|phpstan|psalm|phpcs)",
}
_KNOWN: list[tuple[StepRole, str, re.Pattern[str]]] = [
    *(("test", ecosystem, re.compile(f"(?:{pattern}) ")) for ecosystem, pattern in _TESTS.items()),
    *(("lint", ecosystem, re.compile(f"(?:{pattern}) ")) for ecosystem, pattern in _LINTERS.items()),
]
_NOISE = re.compile(
    r"(set|exit|return|:|ls|pwd|which|hash|type|command -v|tput|tee|trap|unset|shift|local|open|popd|env) "
    r"|(coverage|nyc|c8) (report|html|xml|json|lcov|combine|erase|check-coverage) |go tool cover |diff-cover "
    r"|(test|\[) .*[(`]go(fmt|fumpt|imports) .*|go (version|env) "
    r"|(source|\.) \S*activate |\S+ (\S+ )?(--version|-V|--help) (>.*)?$"
)
_INTERPRETERS = {"python": "python", "node": "node", "tsx": "node", "ts-node": "node", "ruby": "ruby"}

# Wrappers that only choose an environment or measure coverage, and their options that take a value.
_WRAPPERS = re.compile(
    r"((uv|poetry|pipenv|pdm|rye|coverage) run|(npm|pnpm|yarn) exec|npx|bunx|nyc|c8|cross-env|env|time|exec) "
)
_WRAPPER_OPTIONS = re.compile(
    r"--(group|only-group|no-group|extra|with\S*|python|package|resolution|env-file|source|include"
    r"|omit|rcfile"
    r"|exclude|reporter|lines|branches|functions|statements|context|data-file|concurrency)|-[prxnu]"
)
_PYTHON_MODULES = ("pytest", "unittest", "nose2", "django", "mypy.stubtest")
_ENVIRONMENT_FOLDER = re.compile(r"(.*/)?(\.?v?env[\w.-]*/bin|node_modules/\.bin)/")


@dataclass
class Program:
    """A command without its wrappers."""

    words: list[str]  # as written, but for the program's folder if that is an environment's
    variables: dict[str, str] = field(default_factory=dict)
    launcher: str = ""  # such as "python -m", kept in front of the words
    folder: str = ""  # where a wrapper runs it, from where the command is
    is_rewritten: bool = False

    @property
    def argv(self) -> list[str]:
        return [unquote(word) for word in self.words]

    @property
    def name(self) -> str:
        return unquote(self.words[0]).rpartition("/")[2]

    @property
    def line(self) -> str:
        """What the patterns are matched against."""
        return " ".join([self.name, *self.argv[1:]])[:2000]

    @property
    def command(self) -> str:
        return " ".join([self.launcher, *self.words]).strip()


def unwrap(written: tuple[str, ...]) -> Program:
    program = Program(list(written))
    words = program.words
    while len(words) > 1:
        start = " ".join([program.name, *words[1:3], ""])
        if assigned := ASSIGNMENT.fullmatch(words[0]):
            program.variables[assigned[1]] = assigned[2]
            del words[0]
        elif wrapper := _WRAPPERS.match(start):
            if not _drop_wrapper(program, wrapper[1]):
                break
        elif start.startswith("bundle exec ") and len(words) > 2:
            program.launcher = "bundle exec"
            del words[:2]
        elif re.fullmatch(r"python[\d.]*|pypy3?", program.name):
            if not _drop_python(program):
                break
        else:
            break
    if found := _ENVIRONMENT_FOLDER.match(unquote(words[0])):
        words[0] = unquote(words[0])[found.end() :] or words[0]
        program.is_rewritten = program.is_rewritten or "node_modules" not in found[0]
    if words[0] in ("pytest", "py.test"):
        words[0], program.launcher = "pytest", program.launcher or "python -m"
    elif words[:3] == ["cargo", "nextest", "run"] or words[0] in ("gotestsum", "richgo", "gotest"):
        _use_plain_runner(program)
    return program


def _drop_wrapper(program: Program, wrapper: str) -> bool:
    rest = program.words[len(wrapper.split()) :]
    is_module = False
    while rest and rest[0].startswith("-"):
        option, _, value = rest.pop(0).partition("=")
        is_module = is_module or option == "-m"
        if option == "--directory":
            program.folder = unquote(value or "".join(rest[:1]))
        if not value and (_WRAPPER_OPTIONS.fullmatch(option) or option in ("--directory", "--project")):
            del rest[:1]
    # With a version, npx downloads the program.
    if not rest or (wrapper in ("npx", "bunx") and "@" in rest[0]):
        return False
    if wrapper == "coverage run" or is_module or rest[0].endswith(".py"):
        rest = ["python", *(["-m"] if is_module else []), *rest]
    program.words[:] = rest
    program.launcher = ""
    program.is_rewritten = program.is_rewritten or wrapper in ("uv run", "pdm run", "pipenv run", "rye run")
    return True


def _drop_python(program: Program) -> bool:
    """Make the module or the script the program, and keep the interpreter's options in the launcher."""
    words = program.words
    options = re.match(r"((-[WX] ?\S+|-[bBdEIOsu]+) )*(-[bBdEIOsu]*m )?", " ".join(words[1:]) + " ")
    assert options
    rest = words[1 + len(options[0].split()) :]
    if not rest or rest[0].startswith("-"):
        return False
    program.is_rewritten = program.is_rewritten or words[0] not in ("python", "python3")
    program.launcher = f"python {options[0]}".strip()
    words[:] = rest
    return True


def _use_plain_runner(program: Program) -> None:
    """These run the same tests as the language's own runner, whose results we can read."""
    words = program.words
    if words[0] == "cargo":
        features = re.findall(r"--all-features|--features[= ]\S+|(?:-p|--package) \S+", " ".join(words))
        words[:] = ["cargo", "test", *" ".join(features).split()]
    elif words[0] == "gotestsum":
        words[:] = ["go", "test", *(words[words.index("--") + 1 :] if "--" in words else ["./..."])]
    else:
        words[:] = ["go", "test", *words[1 + (words[1:2] == ["test"]) :]]
    program.is_rewritten = True


def identify(program: Program) -> tuple[StepRole, str, str]:
    """Its role, the name of the tool if it is a known one, and its ecosystem."""
    line = program.line + " "
    writes_file = any(re.match(r"[\w./$-]*>(?!&)", word) for word in program.words)
    if _NOISE.match(line) or (program.name in ("echo", "printf", "cat") and not writes_file):
        return "noise", "", ""
    for role, ecosystem, pattern in _KNOWN:
        if found := pattern.match(line):
            tool = next(filter(None, found.groups()))
            return role, "ruff check" if tool == "ruff" else tool, ecosystem
    return "setup", "", _INTERPRETERS.get(program.launcher.partition(" ")[0] or program.name, "")


def needed_program(program: Program, role: StepRole) -> str:
    """What must be on PATH. It is empty for a file of the project's own."""
    if program.words[0] == "cargo" and role == "lint":
        return f"cargo-{program.argv[1]}"
    is_linter_module = role == "lint" and program.name not in _PYTHON_MODULES and "python" in program.launcher
    name = program.words[0] if is_linter_module else program.command.split()[0]
    return name if re.fullmatch(r"[\w.+-]+", name) else ""
