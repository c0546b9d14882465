"""Following a script through make, just, package scripts and the rest, down to the programs that it runs."""

import re
from dataclasses import replace
from functools import lru_cache

from swarm.judge.discovery import just, make, nox, package_scripts, pre_commit, shell, shell_scripts, tox
from swarm.judge.discovery.hazards import (
    DOCKER,
    HIDDEN,
    PUBLISHES,
    SECRET,
    SEPARABLE,
    TOO_COMPLEX,
    hazard_of,
    hazard_of_name,
    hazard_of_unknown,
    reads_secret,
)
from swarm.judge.discovery.other_scripts import commands_in
from swarm.judge.discovery.programs import Program, identify, needed_program, unwrap
from swarm.judge.discovery.runner_options import improve, is_partial, operands
from swarm.judge.discovery.steps import Call, Script, TaskStep
from swarm.judge.discovery.tree import Tree, join

MAX_DEPTH = 20
MAX_SCRIPT = 50_000  # characters
MAX_COMMANDS = 10_000  # in the whole repository
MAX_SPELT_OUT = 200  # commands in one script of another language
VARIABLES_PER_COMMAND = 200  # A command has its own copy of those exported, so this many count as one more.

_RESOLVERS = (
    make.called,
    just.called,
    package_scripts.called,
    tox.called,
    nox.called,
    pre_commit.called,
    shell_scripts.called,
)
# These exit with 0 whatever they find, so projects wrap them in tests of their output. We use our own.
_GO_FORMATTERS = ("gofmt", "gofumpt", "goimports")
_COMPILER = re.compile(r"(cc|gcc|clang|[cg]\+\+|clang\+\+)(-[\d.]+)?")
_TASK_RUNNERS = ("make", "just", "npm", "pnpm", "yarn")
# These only change how output looks or where it goes, or would undo the workspace's environment.
_UNWANTED_VARIABLE = re.compile(
    r".*COLOR.*|(COVERAGE|UV|PIP|TOX|POETRY|CI|GIT|GITHUB|CARGO|DEBIAN)(_.*)?|.*_VERSION|VIRTUAL_ENV"
    r"|RUST_BACKTRACE|TERM|PYTHONDONTWRITEBYTECODE"
)
_FOR_LINTERS = re.compile(r"\w+PATH|GOFLAGS|GOOS|NODE_OPTIONS|(DJANGO|ESLINT)_\w+")

Callers = tuple[tuple[str, str], ...]  # the folder and command of each call that led here


class Follower:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._budget = MAX_COMMANDS

    def steps(self, script: Script, callers: Callers = ()) -> list[TaskStep]:
        too_complex = [TaskStep(script.text, script.folder, script.why, exact=False, hazard=TOO_COMPLEX)]
        if len(script.text) > MAX_SCRIPT or len(callers) > MAX_DEPTH:
            return too_complex
        found = []
        for command in shell.commands(script.text, script.folder, script.variables, script.arguments):
            self._budget -= 1 + len(command.variables) // VARIABLES_PER_COMMAND
            if self._budget < 0:
                return too_complex
            found.append(self._step(command, script, callers))
        return found

    def _step(self, command: shell.ShellCommand, script: Script, callers: Callers) -> TaskStep:
        program = unwrap(command.words)
        folder = join(command.folder, program.folder)
        role, tool, ecosystem = identify(program)
        step = TaskStep(program.command, folder, script.why, command.is_plain, role, tool, ecosystem)
        step.variables = {**command.variables, **program.variables}
        is_secret = any(map(reads_secret, command.words))
        if tool:
            self._describe_tool(step, program, command)
        elif (folder, program.command) not in callers and (call := self._called(program, folder)):
            self._follow(step, call, (*callers, (folder, program.command)))
        elif role == "setup":
            step.hazard = hazard_of_unknown(program.line) or (HIDDEN if _is_hidden(program, command) else "")
        if role == "setup" and not (step.call or step.hazard):
            step.hazard = self._hazard_in_strings(program, folder, callers)
        step.program = needed_program(program, role)
        step.is_rewritten = step.is_rewritten or program.is_rewritten
        is_resolved = all(map(shell.is_resolved, [step.command, *program.variables.values()]))
        step.exact = step.exact and script.exact and is_resolved and folder in self._tree.folders

        # A linter needs none of the services, secrets and settings that its CI job has.
        is_linter = {leaf.role for leaf in step.checks()} == {"lint"}
        if script.hazard and not (is_linter and script.hazard in (DOCKER, SECRET)):
            step.hazard = script.hazard
        step.hazard = SECRET if is_secret else step.hazard
        step.variables = {
            name: value
            for name, value in step.variables.items()
            if _is_wanted(name, value)
            if not is_linter or name in program.variables or _FOR_LINTERS.fullmatch(name)
        }
        if command.is_ignored and tool not in _GO_FORMATTERS:
            for leaf in step.leaves():
                leaf.role = "noise"
        return step

    def _hazard_in_strings(self, program: Program, folder: str, callers: Callers) -> str:
        """A script in another language may name a command that publishes."""
        if (here := (folder, program.command)) in callers:
            return ""
        if len(commands := commands_in(self._tree, program, folder)) > MAX_SPELT_OUT:
            return TOO_COMPLEX
        scripts = (Script(text, folder) for text in commands)
        steps = (step for script in scripts for step in self.steps(script, (*callers, here)))
        return PUBLISHES if any(each.hazard == PUBLISHES for step in steps for each in step.walk()) else ""

    def _called(self, program: Program, folder: str) -> Call | None:
        argv = program.argv
        return next(filter(None, (called(self._tree, argv, folder) for called in _RESOLVERS)), None)

    def _follow(self, step: TaskStep, call: Call, callers: Callers) -> None:
        step.call, step.hazard = call, hazard_of_name(call.name)
        step.command, step.is_rewritten = call.command or step.command, bool(call.command)
        for script in call.scripts:
            inner = replace(script, why=step.why, variables={**step.variables, **script.variables})
            step.children += self.steps(inner, callers)
        if not step.children:
            step.role = call.kind if call.command and call.kind else "noise"
        elif call.kind:
            _name_unknown_checks(step, call)

    def _describe_tool(self, step: TaskStep, program: Program, command: shell.ShellCommand) -> None:
        step.hazard = hazard_of(program.line)
        step.operands = operands(self._tree, program, step.tool, step.folder)
        step.is_partial = is_partial(program, step.tool)
        improve(self._tree, program, step.tool, step.folder)
        step.command = program.command
        if step.tool in _GO_FORMATTERS:
            step.command, step.exact, step.is_rewritten = f"! {step.tool} -l . | grep .", True, True
        elif step.role == "lint" and command.is_conditional and not command.is_piped:
            step.exact = command.is_clear
        elif step.role == "test" and command.is_piped and not command.is_conditional:
            step.exact, step.is_rewritten = command.is_clear, True
        step.is_rewritten = step.is_rewritten or command.hides_status


def _is_hidden(program: Program, command: shell.ShellCommand) -> bool:
    """Whether it runs a program or a task that we cannot name. A loop over test programs is plain enough."""
    if program.name in _TASK_RUNNERS:
        return not shell.is_resolved(f"{command.folder} {program.command}")
    name = program.command if program.name in ("sh", "bash", "eval") else program.name
    return not shell.is_resolved(
        re.sub(r"\$\{?(\w+)", lambda found: "" if found[1] in command.loops else found[0], name)
    )


def _name_unknown_checks(step: TaskStep, call: Call) -> None:
    """A task called `test` that ends with a program that we do not know runs its tests with that program."""
    assert call.kind
    if not step.is_usable() or any(leaf.hazard not in ("", *SEPARABLE) for leaf in step.leaves()):
        return
    has_known = any(leaf.tool for leaf in step.checks())
    kind = "lint" if has_known and call.name == "check" else call.kind
    for child in step.children if has_known or kind == "lint" else step.children[:-1]:
        name = child.call.name if child.call else child.command if kind == "lint" else ""
        if (
            re.search("check|lint|verify|valid", name)
            and not child.checks()
            and (last := _last_unknown(child))
        ):
            last.role = "lint"
    for child in reversed(step.children):
        if child.checks():
            return
        if last := _last_unknown(child):
            # After a known tool, only a script is likely to be one more check, and not tidying up.
            if has_known and last.command.startswith("tsc"):
                last.role = "lint"
            elif _COMPILER.fullmatch(last.program) and kind == "test":
                pass  # a rule such as `tests: unit.o` only builds them
            elif last.ecosystem or not has_known:
                last.role = kind
            return


def _last_unknown(step: TaskStep) -> TaskStep | None:
    unknown = [leaf for leaf in step.leaves() if leaf.role == "setup" and not leaf.hazard]
    return unknown[-1] if unknown else None


@lru_cache(maxsize=MAX_COMMANDS)
def _is_wanted(name: str, value: str) -> bool:
    is_setting = re.fullmatch(r"[A-Z_][A-Z\d_]*", name) and not _UNWANTED_VARIABLE.fullmatch(name)
    return bool(is_setting and shell.is_resolved(value) and shell.unquote(value))
