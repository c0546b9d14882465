"""Commands that must never run as a check."""

import re

MAX_WORDS = 30

INSTALLS = "it installs packages"
REWRITES = "it rewrites files"
WATCHES = "it waits for changes or for a person"
PUBLISHES = "it deploys or publishes"
DOCKER = "it needs Docker"
SECRET = "it needs a secret"
BROWSER = "it needs browsers and a running application"
HIDDEN = "what it runs is only known when it runs"
PARTLY_READ = "it is defined in too many files, or in one that cannot be read"
TOO_COMPLEX = "it is too long or too deeply nested to follow"
# Checks that come after one of these still make sense without it.
SEPARABLE = (INSTALLS, REWRITES, BROWSER)

SECRET_NAME = r"\w*(?:TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY|PRIVATE_KEY|CREDENTIALS)\w*"

_OUTWARD = "deploy|publish|release|upload|push"
_FIXERS = (
    r"black|isort|ruff format|cargo fmt|rustfmt|autopep8|yapf|autoflake|pyupgrade|docformatter|mdformat"
    r"|terraform fmt|deno fmt|dotnet format|taplo (fmt|format)|oxfmt"
)
# Each pattern is matched at the start of a command, whose program has lost its folder and its wrappers.
_RULES = (
    (BROWSER, r"(playwright test|cypress run|karma|wdio|nightwatch|start-server-and-test|detox) "),
    (DOCKER, r"(docker|docker-compose|podman|podman-compose|nerdctl|cross|act|kind|minikube|vagrant) "),
    (
        PUBLISHES,
        r"(twine|gh|aws|gcloud|gsutil|az|kubectl|heroku|vercel|netlify|firebase|fly|flyctl|pulumi|serverless"
        r"|ansible-playbook|ssh|scp|sftp|np|semantic-release|release-it|goreleaser|gh-pages|codecov|coveralls"
        r"|goveralls|codeclimate-test-reporter|chromatic|sonar-scanner) "
        r"|(terraform|tofu) (apply|destroy|plan)|helm (install|upgrade|push)|rsync .*\S:|mkdocs gh-deploy"
        r"|git (-[Cc] \S+ |--\S+ )*(push|commit|tag) |(npm|pnpm|yarn|lerna|changeset) version "
        r"|(curl|wget) .*(-X ?(POST|PUT|DELETE|PATCH)|-[TFd] |--(data|form|upload|post))"
        rf"|(?!echo |printf |mkdir |rm |cp |cmake |ctest |pytest )\S+ "
        rf"((npm|nuget|-r|--recursive) )?({_OUTWARD}) "
        r"|(mvnw?|gradlew?) (.* )?(\S*:)?(deploy|publish\w*|release:\w+|upload\w*|jib|sonar\w*) ",
    ),
    (
        INSTALLS,
        r"(sudo|apt|apt-get|apk|brew|yum|dnf|choco|rustup|corepack|virtualenv|venv|pip-sync"
        r"|ensurepip|pipx|uvx) "
        r"|(pip[\d.]*|uv|uv pip|poetry|pipenv|pdm|conda|mamba|gem|bundle|cargo|go|composer|playwright|cypress"
        r"|pre-commit|dotnet tool|dotnet) (-\S+ )*(install|uninstall|sync|add|get|update|venv"
        r"|restore|tool run) "
        r"|(npm|pnpm|yarn|bun) (-\S+ )*(install|i|ci|add|update|upgrade|link|dlx|install-test|it) "
        r"|(yarn|bundle) (--\S+ )*$|go mod download |go run \S+@|setup\.py (install|develop) |(curl|wget) "
        r"|(npx|bunx) |mvnw? (.* )?install ",
    ),
    (
        WATCHES,
        r"(nodemon|ptw|pytest-watch|watchexec|entr|watch|chokidar|sphinx-autobuild) "
        r"|(cargo|vitest) (watch|dev) "
        r"|cypress open |.* --(watch|watchAll|ui|looponfail|pdb|inspect-brk)(=true)? (?!false)"
        r"|(tsc|vitest|mocha|ava) (.* )?-w ",
    ),
    (
        REWRITES,
        r"(?!\[|test ).* --(fix|fix-only|write|write-changes|in-place|apply|apply-unsafe|autocorrect"
        r"|auto-correct|autocorrect-all|updateSnapshot|update-snapshots?|snapshot-update)(=true)? "
        rf"|({_FIXERS}) (?!(.* )?(--check\S*|-check|--diff|-c|--verify-no-changes) )"
        r"|(gofmt|gofumpt|goimports|prettier|shfmt|codespell|typos) (.* )?-[a-z]?w "
        r"|go (fmt|fix|mod tidy) (?!-diff)"
        r"|(jest|vitest|ava) (.* )?(-u|--update) |rubocop (.* )?-[aA] |(clang-format|sed) (.* )?-i"
        r"|cog (.* )?-r "
        r"|(cargo fix|dprint fmt|lint-staged|pip-compile) |git (checkout|reset|clean|stash|restore) "
        r"|(mvnw?|gradlew?) .*spotless:?[aA]pply",
    ),
)
_SCRIPT = re.compile(r"\.(py|[cm]?[jt]s|rb|sh)$|^(deploy|publish|release)$")
_WRAPPERS = ("xargs", "find", "eval", "timeout", "nice", "nohup", "command", "retry", "xvfb-run", "dotenv")
_PATTERNS = [(hazard, re.compile(pattern)) for hazard, pattern in _RULES]


def hazard_of(line: str) -> str:
    """Why this command must not run, or an empty string."""
    return next((hazard for hazard, pattern in _PATTERNS if pattern.match(line[:2000] + " ")), "")


def hazard_of_unknown(line: str) -> str:
    """The same for a program that we do not know. It may be a script with a telling name, or run another."""
    words = line.split()[:MAX_WORDS]
    found = [hazard_of(line)]
    found += [hazard_of_name(word.rpartition("/")[2]) for word in words[:3] if _SCRIPT.search(word)]
    if words and words[0] in _WRAPPERS:
        found += [hazard_of(" ".join(words[start:])) for start in range(1, len(words))]
    return next(filter(None, found), "")


def hazard_of_name(name: str) -> str:
    """What the name of a task or of a script gives away."""
    parts = set(re.split(r"[^a-z]+", name.lower()))
    # In `test-release` or `check-upload`, the second word only says what is checked.
    is_check = parts & {"test", "tests", "check", "lint", "clippy", "build"}
    if parts & {"deploy", "publish"} or (parts & {"release", "upload", "push"} and not is_check):
        return PUBLISHES
    if parts & {"karma", "cypress", "playwright"}:
        return BROWSER
    return DOCKER if "docker" in parts else ""


def reads_secret(text: str) -> bool:
    return bool(re.search(rf"\$[{{(]?{SECRET_NAME}", text[:2000]))
