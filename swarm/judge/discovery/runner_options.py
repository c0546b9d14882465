"""The options of known tools: what they select, and which of them a check is better without."""

import re
from itertools import pairwise

from swarm.judge.discovery.programs import Program
from swarm.judge.discovery.shell import words_of
from swarm.judge.discovery.tree import Tree, join

# Options that stop at the first failure, which would hide the results of all later tests.
_STOPPING = {
    "pytest": r"-x|--exitfirst|--maxfail(=\S+| \d+)|--lf|--last-failed|--sw|--stepwise",
    "unittest": r"-f|--failfast",
    "go test": r"-failfast",
    "mocha": r"-b|--bail",
    "jest": r"-b|--bail(=\S+| \d+)?",
    "vitest": r"--bail(=\S+| \d+)?",
}
# Options for reports and for plug-ins that only a CI job or a tox environment is sure to have.
_REPORTING = {
    "pytest": r"--cov-(branch|append|reset)"
    r"|--(cov[\w-]*|junit-?xml|basetemp|durations|numprocesses|dist|color)(=\S*| [^-\s]\S*)?"
    r"|--no-cov\S*|-n ?(auto|logical|\d+)",
    "go test": r"-(coverprofile|covermode|coverpkg)[= ]\S+|-cover",
}
_PARTIAL = {
    "pytest": r"-k|-m [\"']?(?!not)\w|--(collect-only|co|splits)\b",
    "unittest": r"-[kp] |\w+\.test",
    "go test": r"-(run|bench|fuzz|c|list)\b",
    "cargo test": r"-p |--(package|doc|lib|tests?|bins?|examples?|benches|no-run|target"
    r"|no-default-features)\b",
    "vitest": r"bench|--(shard|changed)",
    "jest": r"--(shard|onlyChanged|changedSince)",
}
# Options whose value is a path that the tool does not check.
_WILD_PART = re.compile(r"\.\.\.$|(?<![^/])[^/*]*+\*.*")
_NOT_OPERANDS = re.compile(
    r"--(ignore.*|exclude|config.*|manifest-path|deselect|rootdir|require|cov.*)|-[cr]"
)
_RUFF_SETTINGS = ("pyproject.toml", "ruff.toml", ".ruff.toml")


def operands(tree: Tree, program: Program, tool: str, folder: str) -> tuple[str, ...]:
    """The committed files and folders that it is given."""
    words = pairwise(program.argv[len(tool.split()) - 1 :])
    given = (word for before, word in words if not _NOT_OPERANDS.fullmatch(before))
    paths = (join(folder, _WILD_PART.sub("", word)) for word in given if word[:1] != "-")
    return tuple(path for path in paths if path in tree.files or path in tree.folders)


def is_partial(program: Program, tool: str) -> bool:
    return tool in _PARTIAL and bool(re.search(f" (?:{_PARTIAL[tool]})", program.line))


def improve(tree: Tree, program: Program, tool: str, folder: str) -> None:
    """Make a runner report every test each time that it runs, and keep a linter from changing anything."""
    written = rest = "".join(f" {word}" for word in program.words[1:])
    if tool in _STOPPING:
        rest = re.sub(rf" (?:{_STOPPING[tool]})(?= |$)", "", rest)
    if tool == "pytest":
        rest = re.sub(r" -([vsq]*)x([vsq]*)(?= |$)", r" -\1\2", rest)
    elif tool == "go test" and "-count" not in rest:
        rest = rest.replace(" test", " test -count=1", 1)
    elif tool == "cargo test":
        if "--no-fail-fast" not in rest:
            rest = rest.replace(" test", " test --no-fail-fast", 1)
        if not re.search(r" (--workspace|--all|-p|--package)(?![\w-])", rest):
            rest = rest.replace(" test", " test --workspace", 1)
    elif tool == "mypy":
        rest = re.sub(r" --(install-types|non-interactive)(?= |$)", "", rest)
    elif tool == "ruff check" and "--no-fix" not in rest:
        settings = (tree.text(join(each, name)) for each in (folder, "") for name in _RUFF_SETTINGS)
        if any(re.search(r"^fix\s*=\s*true", text, re.MULTILINE) for text in settings):
            rest += " --no-fix"
    # The results may have to be read from its output.
    rest = re.sub(r" [12&]?>>? ?\S+", "", rest)
    program.is_rewritten = program.is_rewritten or rest != written
    if tool in _REPORTING:
        rest = re.sub(rf" '?(?:{_REPORTING[tool]})(?= |$)", "", rest)
    program.words[1:] = words_of(rest)
