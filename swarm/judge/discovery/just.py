"""Justfiles."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from swarm.judge.discovery.shell import UNKNOWN, unquote, words_of
from swarm.judge.discovery.steps import Call, Entry, Script, entry_names, kind_of
from swarm.judge.discovery.tree import Tree, join, upwards

MAX_IMPORTS = 20

_VARIABLE = re.compile(r"(export\s+|alias\s+|set\s+)?([\w-]+)\s*:=\s*((?>'[^']*+'|\"[^\"]*+\"|[^#])*+)")
_IMPORT = re.compile(r"""import\??\s+['"]([^'"]+)""")
_RECIPE = re.compile(r"""@?([\w-]++)((?>'[^']*+'|"[^"]*+"|[^:'"])*+):(?!=)([^#]*).*""")


@dataclass
class _Recipe:
    parameters: list[str]
    dependencies: str
    attributes: str
    body: list[str] = field(default_factory=list)


@dataclass
class _Justfile:
    recipes: dict[str, _Recipe] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    exported: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    exact: bool = True  # False if a setting changes how recipes run
    is_whole: bool = True  # False if one of its files was not read, as a recipe may depend on that


def entries(tree: Tree, folder: str) -> Iterator[Entry]:
    if path := _justfile_in(tree, folder):
        for name in entry_names(_load(tree, path).recipes):
            yield Entry([Script(f"just {name}", folder, f"`{name}` in {path}")])


def called(tree: Tree, argv: list[str], folder: str) -> Call | None:
    if argv[0] != "just":
        return None
    path = next(filter(None, (_justfile_in(tree, each) for each in upwards(folder))), "")
    justfile = _load(tree, path)
    if not justfile.is_whole:
        return Call.partly_read(shlex.join(argv), folder)
    name, *arguments = argv[1:] or [next(iter(justfile.recipes), "")]
    if (recipe := justfile.recipes.get(name)) is None:
        return None
    folder = path.rpartition("/")[0]
    if arguments and not recipe.parameters:
        return Call("", [Script(shlex.join(["just", *each]), folder) for each in ([name], arguments)])

    values = dict(justfile.variables)
    for place, parameter in enumerate(recipe.parameters):
        key, has_default, default = parameter.lstrip("*+$").partition("=")
        given = arguments[place:] if parameter[0] in "*+" else arguments[place : place + 1]
        if not given and not has_default and parameter[0] != "*":
            return Call(name, [Script(f"just {name}", folder, hazard="it needs an argument")])
        values[key] = " ".join(given) or _value(default or "''", values)

    scripts = []
    for with_arguments, plain in re.findall(r"\(([^()]*)\)|([\w:-]+)", recipe.dependencies):
        other, *passed = words_of(with_arguments) or [plain]
        words = ["just", other, *filter(None, (_value(word, values) for word in passed))]
        scripts.append(Script(shlex.join(words), folder))
    if moved := re.search(r"""working-directory\W+([^'"]+)""", recipe.attributes):
        folder = join(folder, moved[1])
    lines = [
        re.sub(r"\{\{([^{}]*)\}\}", lambda found: _value(found[1], values), line) for line in recipe.body
    ]
    exact = justfile.exact
    if lines and (lines[0].startswith("#!") or "script" in recipe.attributes):
        exact = exact and lines[0].endswith("sh")
        lines = ["\n".join(lines)]
    variables = {key: shlex.quote(values[key]) for key in justfile.exported}
    for line in lines:
        text = f"{line.lstrip('@-')} || true" if line.lstrip("@").startswith("-") else line.lstrip("@")
        scripts.append(Script(text, folder, "", variables, exact, arguments=shlex.join(arguments)))
    is_only_check = name == "check" and "test" not in justfile.recipes
    return Call(name, scripts, kind="test" if is_only_check else kind_of(name))


def _value(expression: str, values: dict[str, str]) -> str:
    expression = expression.strip()
    if default := re.fullmatch(r"env(?:_var_or_default)?\([^,]*,(.*)\)", expression):
        expression = default[1].strip()
    if re.fullmatch(r"""'[^']*'|"[^"]*\"""", expression):
        return unquote(expression)[:10_000]
    return "just" if expression == "just_executable()" else values.get(expression, UNKNOWN)


def _justfile_in(tree: Tree, folder: str) -> str:
    names = (name for name in tree.folders.get(folder, []) if name.lower() in ("justfile", ".justfile"))
    return tree.first(folder, *names)


def _load(tree: Tree, path: str) -> _Justfile:
    """With the files that it imports, whose recipes and variables give way to its own."""
    whole, paths = _Justfile(), [path]
    for each in paths:
        part = tree.parsed(each, _parse) or _Justfile()
        whole.recipes = whole.recipes | part.recipes | whole.recipes
        whole.variables = part.variables | whole.variables
        whole.exported += part.exported
        whole.exact &= part.exact
        found = (join(each.rpartition("/")[0], name) for name in part.imports)
        new = [name for name in dict.fromkeys(found) if name not in paths]
        room = MAX_IMPORTS + 1 - len(paths)
        whole.is_whole &= len(new) <= room and each not in tree.unread
        paths += new[:room]
    return whole


def _parse(text: str) -> _Justfile:
    justfile = _Justfile()
    recipe, attributes = None, ""
    for line in re.sub(r"\\\n[ \t]*", " ", text).split("\n"):
        if not line.strip() or line.startswith("#"):
            continue
        if line[0] in " \t":
            if recipe:
                recipe.body.append(line.strip())
            continue
        recipe = None
        if line.startswith("["):
            attributes += line
            continue
        if imported := _IMPORT.match(line):
            justfile.imports.append(imported[1])
        elif re.match(r"set\s+(dotenv|export|working-directory)", line):
            justfile.exact = False
        elif assigned := _VARIABLE.match(line):
            prefix, name, value = (assigned[1] or "").strip(), assigned[2], assigned[3]
            if prefix == "alias":
                justfile.recipes[name] = _Recipe([], value, "")
            elif prefix != "set":
                justfile.variables[name] = _value(value, justfile.variables)
                justfile.exported += [name] if prefix else []
        elif found := _RECIPE.fullmatch(line):
            recipe = _Recipe(words_of(found[2]), found[3], attributes)
            systems = re.findall(r"[\[,]\s*(windows|macos|linux|unix)\s*(?=[,\]])", attributes)
            if set(systems) != {"windows"}:
                justfile.recipes[found[1]] = recipe
        attributes = ""
    return justfile
