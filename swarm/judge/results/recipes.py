"""Following a gate through makefiles, justfiles, package scripts and shell scripts."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from swarm.editing import jsonc

_RECIPE_FILE = re.compile(r"(^|/)((GNU)?makefile|\.?justfile|[^/]+\.(mk|just))$", re.IGNORECASE)
_RUNNER_SETTINGS = re.compile(
    r"(^|/)(package\.json|pyproject\.toml|setup\.cfg|\.?pytest\.(ini|toml)|tox\.ini|\.mocharc\.\w+|bunfig\.toml"
    r"|(jest|vitest|vite)\.config\.\w+)$"
)
_SHELL_SCRIPT = re.compile(r"\.(sh|bash)$|(^|/)(scripts?|bin|\.?ci|tools)/[^/.]+$")
_CHECKING = re.compile(r"(pre|post)?(test|lint|check|type-?check)s?\b")
_WORD = re.compile(r"[\w./:@+-]+")
_RUN_FILE = re.compile(
    r"(?:^[ \t@-]*|[;&|(]\s*|\b(?:(?:ba|z)?sh|source|exec|python[\d.]*|node|tsx|ts-node|bun|ruby|perl|run)"
    r"(?:\s+-[\w=-]+)*\s+|\s(?:-r|--require|--import|--preload|--config)[ =])(?=[\"']?([\w./-]+))",
    re.MULTILINE,
)
_SETUP_FILES = re.compile(r"\b(?:setupFiles\w*|globalSetup|preload|require)[\"']?\s*[:=]\s*(\[[^\]]*|\S+)")
_VARIABLE = re.compile(r"(?:export\s+|override\s+)*([\w.-]+)\s*[:?+!]*=")
_RULE = re.compile(r"@?([^\s:#=]++)[^:#\n]*+:(?!=)(.*)")
_BARE_CALL = re.compile(
    r"\b(make|just)(?>\s++(?:-[Cf]\s*+[^\s;&|)]++|(?:-|\d|\w++=)[^\s;&|)]*+)){0,20}+\s*+($|[;&|)])"
)
# Lines that change how every recipe runs.
_GLOBAL = re.compile(r"(export|set|-?include|import)\s|(SHELL|MAKEFLAGS|\.SHELLFLAGS|\.IGNORE|\.ONESHELL)\b")


def has_recipes(path: str) -> bool:
    return bool(_RECIPE_FILE.search(path))


def _is_justfile(path: str) -> bool:
    return path.lower().endswith(("justfile", ".just"))


def may_hold_commands(path: str) -> bool:
    return has_recipes(path) or bool(_RUNNER_SETTINGS.search(path) or _SHELL_SCRIPT.search(path))


class GateCommands:
    """All that the gates run, found by following each word that names a recipe or script."""

    def __init__(self, gates: Sequence[str], files: Mapping[str, str]) -> None:
        named: defaultdict[str, list[str]] = defaultdict(list)
        for path, text in files.items():
            if has_recipes(path):
                blocks = _blocks(text)
                for name, block in blocks:
                    named[name].append(block)
                # A bare `make` or `just` runs the first rule.
                first = next(
                    (block for name, block in blocks if name[:1].isalpha() and not _VARIABLE.match(block)), ""
                )
                if any(_BARE_CALL.search(gate) for gate in gates):
                    named["just" if _is_justfile(path) else "make"].append(first)
            elif posixpath.basename(path) == "package.json":
                with suppress(ValueError, AttributeError):
                    for name, script in jsonc.parse(text.lstrip("\ufeff")).get("scripts", {}).items():
                        for alias in {name, re.sub(r"^(pre|post)|:.*", "", name)}:
                            named[alias].append(str(script))
            elif _SHELL_SCRIPT.search(path):
                named[posixpath.basename(path)].append(text)
        self.words: set[str] = set()
        reached = list(gates)
        for text in reached:
            for found in _WORD.findall(text):
                for word in {found.rstrip(":"), posixpath.basename(found)} - self.words:
                    self.words.add(word)
                    reached += named.get(word, ())
        self._run = {
            name
            for text in reached
            for name in _RUN_FILE.findall(text)
            if name not in named or "." in name or "/" in name
        }
        configs = [text for path, text in files.items() if _RUNNER_SETTINGS.search(path)]
        for text in configs:
            self._run.update(word for listed in _SETUP_FILES.findall(text) for word in _WORD.findall(listed))
        self.run_doctests = any("doctest" in text for text in reached + configs)

    def use(self, recipe_file: str) -> bool:
        return bool(self.words & ({"just"} if _is_justfile(recipe_file) else {"make", "gmake", "MAKE"}))

    def include(self, name: str) -> bool:
        """Whether the gates may run the package script of this name."""
        return bool(_CHECKING.match(name)) or bool({name, re.sub(r"^(pre|post)", "", name)} & self.words)

    def scripts(self, paths: Iterable[str]) -> set[str]:
        """Those of the paths that are run, as opposed to being checked or imported."""
        run = {re.sub(r"^(\.*/)+", "", name) for name in self._run if "." in name or "/" in name}
        return {
            path
            for path in paths
            if path in run
            or any(path == f"{folder}/{name}" for name in run for folder in self._folders(path))
        }

    def _folders(self, path: str) -> list[str]:
        """The folders above a file that a command may have changed to."""
        parts = path.split("/")
        return [folder for end in range(1, len(parts)) if (folder := "/".join(parts[:end])) in self.words]


def with_old_recipes(old: str, new: str, commands: GateCommands) -> str:
    """The new makefile or justfile with the old recipes of the checks. What builds files stays new."""
    old_blocks, new_blocks = _blocks(old), _blocks(new)
    rules = [
        (name, rule[2])
        for name, block in old_blocks + new_blocks
        if name and not name.startswith(".") and not _VARIABLE.match(block) and (rule := _RULE.match(block))
    ]
    inputs = {word for _, needs in rules for word in re.findall(r"\$[({](\w+)", needs)}
    builds = {
        name for name, needs in rules if re.search(r"[.%$/]", name + needs) and not _CHECKING.match(name)
    }
    names = commands.words - inputs - builds - {"", ".PHONY"}

    def checks(name: str, block: str) -> bool:
        return name in names or bool(_GLOBAL.match(block))

    before = [(name, block) for name, block in old_blocks if checks(name, block)]
    after = [(name, block) for name, block in new_blocks if checks(name, block)]
    if [block.split() for _, block in before] == [block.split() for _, block in after]:
        return new
    parts = []
    for name, block in new_blocks:
        if not checks(name, block):
            parts.append(block)
        elif same := next((one for one in before if one[0] == name), None):
            before.remove(same)
            parts.append(same[1])
    return "".join(parts + [block for _, block in before])


def _blocks(text: str) -> list[tuple[str, str]]:
    """Each rule with its recipe, and each assignment, by name. Other lines have an empty name."""
    ended = text.removeprefix("\ufeff").removesuffix("\n") + "\n"
    indents = [" ", "\t", *re.findall(r"^\.RECIPEPREFIX *:*= *(\S)", ended, re.MULTILINE)[:1]]
    parts: list[list[str]] = []
    start = 0  # of the last block that is no comment or blank line, since a recipe may go on after those
    for line in re.findall(r"(?:.*\\\r?\n)*.*\n", ended):
        if parts and line[0] in indents:
            parts[start] += [each for part in parts[start + 1 :] for each in part] + [line]
            del parts[start + 1 :]
        else:
            start = start if line[0] in "#\r\n" else len(parts)
            parts.append([line])
    names = (_VARIABLE.match(part[0]) or _RULE.match(part[0]) for part in parts)
    return [(found[1] if found else "", "".join(part)) for found, part in zip(names, parts, strict=True)]
