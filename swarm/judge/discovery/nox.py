"""nox. We read the commands from its sessions' source, and run neither nox nor the noxfile."""

import ast
import shlex
from collections.abc import Iterator

from hive.parsing import parse_python
from swarm.judge.discovery.shell import UNKNOWN
from swarm.judge.discovery.steps import Call, Entry, Script, entry_names
from swarm.judge.discovery.tree import Tree, join

MAX_WORDS = 100

_CUT = f"{UNKNOWN}:cut"  # stands for the words past the limit


def entries(tree: Tree, folder: str) -> Iterator[Entry]:
    path = join(folder, "noxfile.py")
    for name in entry_names(tree.parsed(path, _parse) or {}):
        yield Entry([Script(f"nox -s {name}", folder, f"`{name}` in {path}")], is_task=False)


def called(tree: Tree, argv: list[str], folder: str) -> Call | None:
    if argv[0] != "nox":
        return None
    path = join(folder, "noxfile.py")
    sessions = tree.parsed(path, _parse) or {}
    names = [word if word in sessions else word.partition("-")[0] for word in argv[1:]]
    lines = [line for name in names for line in sessions.get(name, [])]
    if any(_CUT in line for line in lines):
        tree.give_up(path, f"a call has over {MAX_WORDS} arguments")
    return Call("", [Script(line.replace(_CUT, UNKNOWN), folder) for line in lines], usable=False)


def _parse(text: str) -> dict[str, list[str]]:
    module = parse_python(text)
    shared = _constants(module.body, {})
    sessions = {}
    for function in module.body:
        if not isinstance(function, ast.FunctionDef):
            continue
        for decorator in function.decorator_list:
            if "session" in ast.unparse(decorator).partition("(")[0]:
                named = [each.value for each in getattr(decorator, "keywords", []) if each.arg == "name"]
                name = "".join(_words(named[0], shared)) if named else function.name
                sessions[name] = list(_commands(function, _constants(function.body, shared)))
                break
    return sessions


def _constants(body: list[ast.stmt], outer: dict[str, list[str]]) -> dict[str, list[str]]:
    known = dict(outer)
    for statement in body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                known[name] = _words(value, known)
    return known


def _commands(function: ast.FunctionDef, known: dict[str, list[str]]) -> Iterator[str]:
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda node: node.lineno):
        if isinstance(call.func, ast.Attribute) and call.func.attr == "run":
            yield shlex.join(_words(ast.List(call.args), known))


def _words(node: ast.expr, known: dict[str, list[str]]) -> list[str]:
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.Attribute(attr="posargs") | ast.Name(id="posargs"):
            return []
        case ast.Name(id=name):
            return known.get(name, [UNKNOWN])
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            words = [word for part in parts for word in _words(part, known)]
            return words if len(words) <= MAX_WORDS else [*words[:MAX_WORDS], _CUT]
        case ast.Starred(value=value) | ast.IfExp(orelse=value) | ast.BoolOp(values=[*_, value]):
            return _words(value, known)
    return [UNKNOWN]
