"""Following a script through make, just, package scripts and the rest, down to the programs that it runs."""

import re
import shlex
from dataclasses import replace

from swarm.judge.discovery import just, make, nox, package_scripts, pre_commit, shell, tox
from swarm.judge.discovery.hazards import DOCKER, SECRET, SEPARABLE, hazard_of, hazard_of_name, reads_secret
from swarm.judge.discovery.programs import Program, identify, improve, is_partial, needed_program, unwrap
from swarm.judge.discovery.steps import Call, Script, Step, kind_of
from swarm.judge.discovery.tree import Tree, join

MAX_DEPTH = 20
MAX_COMMANDS = 10_000  # in the whole repository
TOO_COMPLEX = "it is too long or too deeply nested to follow"

_RESOLVERS = (make.called, just.called, package_scripts.called, tox.called, nox.called, pre_commit.called)
# These only change how output looks or where it goes, or would undo the workspace's environment.
_UNWANTED_VARIABLE = re.compile(
    r".*COLOR.*|(COVERAGE|UV|PIP|TOX|POETRY|CI|GITHUB|CARGO)(_.*)?|.*_VERSION|VIRTUAL_ENV|RUST_BACKTRACE|TERM"
)
_FOR_LINTERS = re.compile(r"\w+PATH|GOFLAGS|GOOS|NODE_OPTIONS|(DJANGO|ESLINT)_\w+")


class Follower:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._budget = MAX_COMMANDS

    def steps(self, script: Script, callers: tuple[tuple[str, str], ...] = ()) -> list[Step]:
        found = []
        for command in shell.commands(script.text, script.folder, script.variables, script.arguments):
            self._budget -= 1
            if self._budget < 0 or len(callers) > MAX_DEPTH:
                return [Step(script.text[:100], script.folder, script.why, False, hazard=TOO_COMPLEX)]
            found.append(self._step(command, script, callers))
        return found

    def _step(self, command: shell.Command, script: Script, callers: tuple[tuple[str, str], ...]) -> Step:
        program = unwrap(command.words)
        folder = join(command.folder, program.folder)
        variables = {**command.variables, **program.variables}
        role, tool, ecosystem = identify(program)
        step = Step(program.command, folder, script.why, script.exact, role, tool, ecosystem)
        step.hazard = hazard_of(program.line) if role != "noise" else ""
        if any(map(reads_secret, [*command.words, *program.variables.values()])):
            step.hazard = SECRET
        call = None if tool else self._called(program, folder)
        if call and (folder, program.command) not in callers:
            step.call = call
            step.hazard = hazard_of_name(call.name) or (SECRET if step.hazard == SECRET else "")
            step.command = call.command or step.command
            step.is_rewritten = bool(call.command)
            for inner in call.scripts:
                inner = replace(inner, why=script.why, variables=variables | dict(inner.variables))
                step.children += self.steps(inner, (*callers, (folder, program.command)))
            _name_unknown_check(step, call)
        elif tool:
            self._describe_tool(step, program)
        elif role == "setup":
            step.hazard = step.hazard or _hazard_of_script(program)
        # A linter needs none of the services and secrets that its CI job has.
        is_linter = bool(step.checks()) and all(leaf.role == "lint" for leaf in step.checks())
        if script.hazard and not (is_linter and script.hazard in (DOCKER, SECRET)):
            step.hazard = script.hazard
        step.is_rewritten = step.is_rewritten or program.is_rewritten
        needed = needed_program(program, role)
        step.programs = (needed,) if needed and (tool or call) else ()
        if tool in ("gofmt", "gofumpt", "goimports"):  # These exit with 0 whatever they find.
            step.command, step.exact, step.is_rewritten = f"! {tool} -l . | grep .", True, True
            return step
        # A value that we could not work out may stand in an option that has been dropped since.
        is_resolved = shell.is_resolved(step.command) and all(
            map(shell.is_resolved, program.variables.values())
        )
        step.exact = step.exact and command.exact and is_resolved and folder in self._tree.folders
        if command.ignored:
            for leaf in step.leaves():
                leaf.role = "noise"
        if is_linter:
            variables = {key: value for key, value in variables.items() if _FOR_LINTERS.fullmatch(key)}
        step.command = _with_variables(step.command, variables | program.variables)
        return step

    def _called(self, program: Program, folder: str) -> Call | None:
        argv = program.argv
        for called in _RESOLVERS:
            if call := called(self._tree, argv, folder):
                return call
        if argv[0] in ("sh", "bash", "source", "."):
            if argv[1:2] == ["-c"]:
                return Call("", [Script(" ".join(argv[2:3]), folder)])
            argv = argv[1:] if argv[1:2] not in (["-e"], ["-x"], ["-ex"]) else argv[2:]
        elif "/" not in argv[0] or program.launcher:
            return None
        return self._shell_script(argv, folder) if argv else None

    def _shell_script(self, argv: list[str], folder: str) -> Call | None:
        path = join(folder, argv[0])
        text = self._tree.text(path)
        if not text or not (path.endswith(".sh") or re.match(r"#!.*\b(ba|da|z)?sh\b", text)):
            return None
        own_folder = shlex.quote(argv[0].rpartition("/")[0] or ".")
        text = re.sub(r"""\$\(dirname "?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?\)""", lambda _: own_folder, text)
        name = path.rpartition("/")[2].removesuffix(".sh")
        kind = "lint" if name == "check" else kind_of(re.sub(r"^run[_-]?", "", name))
        return Call(name, [Script(text, folder, arguments=shlex.join(argv[1:]))], kind=kind)

    def _describe_tool(self, step: Step, program: Program) -> None:
        tree = self._tree
        paths = (join(step.folder, re.sub(r"(\.\.\.|\*.*)$", "", word)) for word in program.argv[1:])
        is_subcommand = len(step.tool.split()) - 1
        step.operands = tuple(p for p in list(paths)[is_subcommand:] if p in tree.files or p in tree.folders)
        step.is_partial = is_partial(program, step.tool)
        if step.tool == "ruff check" and "--no-fix" not in program.words and self._ruff_fixes(step.folder):
            program.words.append("--no-fix")
            program.is_rewritten = True
        improve(program, step.tool)
        step.command = program.command

    def _ruff_fixes(self, folder: str) -> bool:
        names = ("pyproject.toml", "ruff.toml", ".ruff.toml")
        texts = (self._tree.text(join(each, name)) for each in {folder, ""} for name in names)
        return any(re.search(r"^fix\s*=\s*true", text, re.MULTILINE) for text in texts)


def _hazard_of_script(program: Program) -> str:
    """All that we know of a script in another language is its name."""
    files = (word for word in program.argv[:3] if re.search(r"^\./|\.(py|[cm]?[jt]s|rb|sh)$", word))
    return next(filter(None, (hazard_of_name(path.rpartition("/")[2]) for path in files)), "")


def _name_unknown_check(step: Step, call: Call) -> None:
    """A task called `test` that ends with a program that we do not know runs its tests with that program."""
    if not step.children:
        step.role = "test" if call.command and call.kind == "test" else "noise"
    for child in step.children if call.kind == "lint" or call.name == "check" else []:
        if (
            child.role == "setup"
            and not child.children
            and re.search("check|lint|verify|validate", child.command)
        ):
            child.role = "lint" if call.kind == "lint" or step.checks() else child.role
    last = next((child for child in reversed(step.children) if not _is_aside(child)), None)
    if not call.kind or last is None or last.checks():
        return
    if any(leaf.hazard and leaf.hazard not in SEPARABLE for leaf in step.leaves()):
        return
    has_known = any(leaf.tool for leaf in step.checks())
    for leaf in reversed(list(last.leaves())):
        # After a known tool, only a script is likely to be one more check, and not tidying up.
        if leaf.role == "setup" and not leaf.hazard and (leaf.ecosystem or not has_known):
            leaf.role = call.kind if call.name != "check" or not has_known else "lint"
            return


def _is_aside(step: Step) -> bool:
    return all(leaf.role == "noise" or leaf.hazard for leaf in step.leaves())


def _with_variables(command: str, variables: dict[str, str]) -> str:
    wanted = (
        f"{name}={value} "
        for name, value in variables.items()
        if name.isidentifier() and not _UNWANTED_VARIABLE.fullmatch(name)
        if shell.is_resolved(value) and shell.unquote(value)
    )
    return "".join(wanted) + command
