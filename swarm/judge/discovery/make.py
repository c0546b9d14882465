"""Makefiles."""

import fnmatch
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from swarm.judge.discovery.hazards import reads_secret
from swarm.judge.discovery.shell import ASSIGNMENT, UNKNOWN
from swarm.judge.discovery.steps import Call, Entry, Script, entry_names, kind_of
from swarm.judge.discovery.tree import MAX_BYTES, Tree, join

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
MAX_INCLUDES = 20
MAX_EXPANSIONS = 200
MAX_RECIPE_LINES = 1_000
MAX_WORK = 500_000  # lines, each counted once for every target of its rule
CHARACTERS_PER_LINE = 20  # The text that variables expand to counts as work too.

_VARIABLE = re.compile(r"(export\s+|override\s+)?([\w.-]+)\s*(\?=|:{0,3}=|\+=|!=)\s*(.*)")
_RULE = re.compile(r"([^:=#]+)::?(?!=)([^;]*)(?:;(.*))?")
_REFERENCE = re.compile(r"\$(?:\(((?>[^()]|\((?>[^()]|\([^()]*+\))*+\))*+)\)|\{([^{}]*+)\}|(.))")
_BUILT_IN = {
    "MAKE": "make",
    "CURDIR": "$$PWD",
    "PWD": "$$PWD",
    "HOME": "$$HOME",
    "PATH": "$$PATH",
    "RM": "rm -f",
}


@dataclass
class _Rule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    exact: bool = True


@dataclass
class _Makefile:
    rules: dict[str, _Rule] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    exported: list[str] = field(default_factory=list)
    is_whole: bool = True  # False if one of its files was not read, as that may add to any rule
    work: int = 0

    def spend(self, lines: int = 0, characters: int = 0) -> None:
        self.work += lines + characters // CHARACTERS_PER_LINE
        if self.work > MAX_WORK or characters >= MAX_BYTES:
            raise ValueError("its targets and variables expand too far")


def entries(tree: Tree, folder: str) -> Iterator[Entry]:
    if path := tree.first(folder, *MAKEFILES):
        for name in entry_names(_load(tree, path, folder).rules):
            yield Entry([Script(f"make {name}", folder, f"`{name}` in {path}")])


def called(tree: Tree, argv: list[str], folder: str) -> Call | None:
    if argv[0] not in ("make", "gmake"):
        return None
    targets, given, files = [], {}, list(MAKEFILES)
    rest = iter(argv[1:])
    for word in rest:
        if word.startswith(("-C", "--directory")):
            folder = join(folder, re.sub(r"^(-C|--directory=?)", "", word) or next(rest, ""))
        elif word == "-f":
            files = [next(rest, "")]
        elif assigned := ASSIGNMENT.fullmatch(word):
            given[assigned[1]] = assigned[2]
        elif not word.startswith("-") and not word.isdigit():
            targets.append(word)
    if not (path := tree.first(folder, *files)):
        return None
    makefile = _load(tree, path, folder)
    if not makefile.is_whole:
        return Call.partly_read(shlex.join(argv), folder)
    options = [*(["-f", *files] if len(files) == 1 else []), *(f"{key}={given[key]}" for key in given)]

    def make(target: str) -> Script:
        return Script(shlex.join(["make", *options, target]), folder, exact=UNKNOWN not in target)

    if len(targets) != 1:
        default = [makefile.variables.get(".DEFAULT_GOAL", ""), *makefile.rules]
        return Call("", [*map(make, targets or [name for name in default if name[:1] not in ".%"][:1])])
    name = targets[0]
    rule, stem = _rule_for(makefile, name)
    if rule is None:
        return None
    values = _BUILT_IN | makefile.variables | rule.variables | given | {"@": name, "*": stem}
    prerequisites = _expand(" ".join(rule.prerequisites).replace("%", stem), values).replace("|", " ").split()
    scripts = [
        make(each) for each in prerequisites if each in makefile.rules or join(folder, each) not in tree.files
    ]
    exported = {key: _expand(values.get(key, ""), values) for key in (*makefile.exported, *given)}
    variables = {key: f'"{value}"' if "$" in value else shlex.quote(value) for key, value in exported.items()}
    lines = [_recipe_line(_expand(line, values)) for line in rule.recipe]
    for text in ["\n".join(lines)] if ".ONESHELL" in makefile.rules else lines:
        scripts.append(Script(text, folder, variables=variables, exact=rule.exact))
    # By GNU's convention, `check` runs the tests.
    kind = "test" if name == "check" and "test" not in makefile.rules else kind_of(name)
    return Call(name, scripts, kind=kind)


def _rule_for(makefile: _Makefile, name: str) -> tuple[_Rule | None, str]:
    if name in makefile.rules:
        return makefile.rules[name], ""
    for pattern, rule in makefile.rules.items():
        start, percent, end = pattern.partition("%")
        if percent and name.startswith(start) and name.endswith(end):
            return rule, name.removeprefix(start).removesuffix(end)
    return None, ""


def _recipe_line(line: str) -> str:
    text = line.lstrip("@+- \t")
    return f"{text} || true" if "-" in line.removesuffix(text) else text


def _expand(text: str, values: dict[str, str], payer: _Makefile | None = None) -> str:
    """What is too long becomes unknown. With a payer nothing is cut, and the payer may refuse the work."""
    budget = iter(range(MAX_EXPANSIONS))

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3] or ""
        function, _, argument = name.partition(" ")
        if name == "$":
            return name
        if payer:
            payer.spend(1, len(name) + len(values.get(name, "")))
        elif next(budget, None) is None or len(values.get(name, "")) > 10_000:
            return UNKNOWN
        if name in values:
            return _REFERENCE.sub(value, values[name])
        if function == "shell":
            return f"$({_REFERENCE.sub(value, argument)})"
        if function == "call":  # What it runs still counts, though its arguments are lost.
            body = values.get(argument.partition(",")[0], "")
            if payer:
                payer.spend(characters=len(body))
            elif len(body) > 20_000:
                return UNKNOWN
            return f"{_REFERENCE.sub(value, body)} {UNKNOWN}"
        if function == "foreach" and argument.count(",") >= 2:
            variable, words, body = argument.split(",", 2)
            listed, reference = _REFERENCE.sub(value, words).split(), f"$({variable})"
            if payer:
                size = len(body) * len(listed) + body.count(reference) * sum(map(len, listed))
                payer.spend(len(listed), size)
            elif len(listed) > MAX_EXPANSIONS:
                listed[MAX_EXPANSIONS:] = [UNKNOWN]
            return " ".join(_REFERENCE.sub(value, body.replace(reference, word)) for word in listed)
        if function in ("info", "warning"):
            return ""
        if re.fullmatch(r"[A-Za-z_][\w.-]*", name):
            return f"${{{name}}}" if reads_secret(f"${name}") else ""
        return UNKNOWN

    return _REFERENCE.sub(value, text)


def _load(tree: Tree, path: str, folder: str) -> _Makefile:
    return tree.parsed(path, _Reader(tree, path, folder)) or _Makefile(is_whole=path not in tree.unread)


@dataclass(frozen=True)
class _Reader:
    """Equal readers share one result. Make reads an included file in place, so rules and `+=` add up."""

    tree: Tree
    path: str
    folder: str  # where make runs

    def __call__(self, text: str) -> _Makefile:
        makefile, paths = _Makefile(), [self.path]

        def include(names: str, depth: int) -> None:
            for pattern in _expand(names, makefile.variables).split()[:MAX_EXPANSIONS]:
                parent, _, name = join(self.folder, pattern).rpartition("/")
                for file in fnmatch.filter(self.tree.folders.get(parent, []), name):
                    if (path := join(parent, file)) in paths:
                        continue
                    if len(paths) > MAX_INCLUDES:
                        makefile.is_whole = False
                        return
                    paths.append(path)
                    _parse(makefile, self.tree.text(path), include, depth)
                    makefile.is_whole &= path not in self.tree.unread

        _parse(makefile, text, include, 0)
        return makefile


def _parse(makefile: _Makefile, text: str, include: Callable[[str, int], None], depth: int) -> None:
    """`depth` counts the conditions that the text is under."""
    current: list[_Rule] = []
    lines = iter(re.sub(r"\\\n[ \t]*", " ", text).split("\n"))
    for line in lines:
        if line.startswith(makefile.variables.get(".RECIPEPREFIX", "")[:1] or "\t") and current:
            makefile.spend(len(current))
            for rule in current:
                if len(rule.recipe) == MAX_RECIPE_LINES:
                    raise ValueError(f"a recipe has over {MAX_RECIPE_LINES:,} lines")
                rule.recipe.append(line[1:])
                rule.exact = rule.exact and not depth
            continue
        line = line.partition("#")[0].strip()
        keyword, _, rest = line.replace("\t", " ").partition(" ")
        if re.match(r"(ifn?eq|ifn?def|endif|else)\b", line):
            depth = max(0, depth + line.startswith("if") - line.startswith("endif"))
        elif keyword == "define":
            body = takewhile(lambda each: each.strip() != "endef", lines)
            makefile.variables[rest.strip(" :=")] = "\n".join(each.lstrip("@ \t") for each in body)
        elif keyword in ("include", "-include", "sinclude"):
            include(rest, depth)
        elif assigned := _VARIABLE.fullmatch(line):
            _assign(makefile, makefile.variables, assigned, is_conditional=bool(depth))
            current = []
        elif keyword == "export":
            makefile.exported += rest.split()
        elif found := _RULE.fullmatch(line):
            names = _expand(found[1], makefile.variables, makefile).split()
            makefile.spend(len(names))
            current = [makefile.rules.setdefault(name, _Rule()) for name in dict.fromkeys(names)]
            # The targets share these strings, so a long line is not copied for each.
            assigned, needed = _VARIABLE.fullmatch(found[2].strip()), found[2].rpartition(":")[2]
            recipe = [found[3]] if found[3] else []
            for rule in current:
                if assigned:
                    rule.variables.setdefault(assigned[2], makefile.variables.get(assigned[2], ""))
                    _assign(makefile, rule.variables, assigned, is_conditional=bool(depth))
                    makefile.spend(characters=len(assigned[0]) + len(rule.variables[assigned[2]]))
                else:
                    rule.prerequisites.append(needed)
                    rule.recipe += recipe


def _assign(
    makefile: _Makefile, values: dict[str, str], found: re.Match[str], *, is_conditional: bool
) -> None:
    prefix, name, operator, value = found.groups()
    if prefix and prefix.startswith("export"):
        makefile.exported.append(name)
    if operator == "!=":
        value = f"$(shell {value})"
    # Which branch make takes is not known, so keep the usual value, or else the first.
    if name in values and (is_conditional or operator == "?="):
        return
    if operator == "+=":
        values[name] = "" if is_conditional else f"{values.get(name, '')} {value}"
    else:
        # A value that is cut here is too long for `_expand` to use, so its end is never missed.
        old = values.get(name, _BUILT_IN.get(name, ""))
        values[name] = value.replace(f"$({name})", old, MAX_BYTES // (len(old) or 1) + 1)[:MAX_BYTES]
        makefile.spend(max(len(values[name]) - len(old), 0) // CHARACTERS_PER_LINE)
