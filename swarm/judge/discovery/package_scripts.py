"""The scripts of package.json, and the tools that run them across a workspace."""

import fnmatch
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from hive.parsing import table
from swarm.judge.discovery.hazards import hazard_of
from swarm.judge.discovery.projects import node_members
from swarm.judge.discovery.steps import Call, Entry, Script, entry_names, kind_of
from swarm.judge.discovery.tree import Tree, join, string, strings, upwards

_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_FILTER_OPTIONS = ("--filter", "-F", "--workspace", "--scope", "workspace")
_ALL_MEMBERS = ("-r", "--recursive", "--workspaces", "-ws", "workspaces", "recursive")
# One project checks with these, and another builds or rewrites. So they count only if they run a known check.
_MAY_CHECK = ("types", "type", "tsc", "ts", "typescript", "compile", "prettier", "biome")
_TURBO_OPTIONS = ("--force", "--continue", "--env-mode=loose")


def entries(tree: Tree, folder: str) -> Iterator[Entry]:
    scripts = scripts_of(tree, folder)
    for name in [*entry_names(scripts), *(name for name in _MAY_CHECK if name in scripts)]:
        why = f"`{name}` in {join(folder, 'package.json')}"
        yield Entry([Script(run_script(tree, folder, name), folder, why)], is_task=name not in _MAY_CHECK)


def scripts_of(tree: Tree, folder: str) -> dict[str, str]:
    scripts = table(tree.json(join(folder, "package.json")), "scripts")
    return {name: text for name, text in scripts.items() if isinstance(text, str)}


def run_script(tree: Tree, folder: str, name: str) -> str:
    """The command that runs a script with the project's package manager."""
    manager = _manager(tree, folder)
    return shlex.join([manager, name] if name == "test" and manager != "bun" else [manager, "run", name])


def _manager(tree: Tree, folder: str) -> str:
    for each in upwards(folder):
        declared = string(tree.json(join(each, "package.json")).get("packageManager")).partition("@")[0]
        if declared in ("npm", *_LOCKS.values()):
            return declared
        if lock := tree.first(each, *_LOCKS, "package-lock.json", "pnpm-workspace.yaml"):
            return _LOCKS.get(lock.rpartition("/")[2], "pnpm" if lock.endswith(".yaml") else "npm")
    return "npm"


def called(tree: Tree, argv: list[str], folder: str) -> Call | None:
    if argv[0] in ("npm", "pnpm", "yarn", "bun", "lerna") or argv[:2] == ["node", "--run"]:
        return _by_manager(tree, argv, folder)
    if argv[0] in ("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently"):
        return _several(tree, argv, folder)
    if argv[0] in ("turbo", "nx"):
        return _by_build_tool(tree, argv, folder)
    return None


def _by_manager(tree: Tree, argv: list[str], folder: str) -> Call | None:
    manager, is_recursive = argv[0], argv[0] == "lerna"
    words: list[str] = []
    filters = []
    rest = iter(argv[1:])
    for word in rest:
        option, _, value = word.partition("=")
        has_name = bool(words) and words[-1] not in ("run", "run-script")
        if word == "--" or (has_name and manager not in ("npm", "lerna")):
            words += [word, *rest]
        elif option in _FOLDER_OPTIONS:
            folder = join(folder, value or next(rest, ""))
        elif option in _FILTER_OPTIONS or (manager, option) == ("npm", "-w"):
            filters.append(value or next(rest, ""))
        elif word in _ALL_MEMBERS:
            is_recursive = True
        elif not word.startswith("-") and word != "foreach":
            words.append(word)
    is_run = words[:1] in (["run"], ["run-script"])
    if not (words := words[is_run:]) or (manager == "bun" and words[0] == "test" and not is_run):
        return None
    name, arguments = "test" if words[0] == "t" else words[0], [word for word in words[1:] if word != "--"]
    if is_recursive or filters:
        # One check for each member, since these commands stop at the first member that fails.
        members = [each for each in node_members(tree, folder) if _is_picked(tree, folder, each, filters)]
        return Call("", scripts) if (scripts := _in_members(tree, members, name)) else None
    scripts_here = scripts_of(tree, folder)
    if name.startswith("/"):
        return Call(
            "", [Script(run_script(tree, folder, each), folder) for each in _matching(scripts_here, name)]
        )
    if name not in scripts_here:
        if "--if-present" in argv:
            return Call(name, [])
        is_program = manager in ("pnpm", "yarn", "bun") and not hazard_of(shlex.join([manager, *words]))
        return Call("", [Script(shlex.join(words[name == "exec" :]), folder)]) if is_program else None
    scripts = [Script(f"{scripts_here[name]} {shlex.join(arguments)}", folder)]
    for place, hook in ((0, f"pre{name}"), (2, f"post{name}")):
        if hook in scripts_here:
            scripts.insert(place, Script(scripts_here[hook], folder))
    if _uses_plug_and_play(tree, folder):  # Only yarn can find the programs.
        scripts = [replace(script, exact=False) for script in scripts]
    return Call(name, scripts, kind="lint" if name == "check" else kind_of(name))


def _matching(scripts: dict[str, str], pattern: str) -> list[str]:
    """pnpm takes a regular expression between slashes for a name."""
    try:
        return list(filter(re.compile(pattern.strip("/")).search, scripts))
    except (re.error, RecursionError, OverflowError):
        return []


def _uses_plug_and_play(tree: Tree, folder: str) -> bool:
    settings = next(filter(None, (tree.first(each, ".yarnrc.yml") for each in upwards(folder))), "")
    return bool(settings) and tree.yaml(settings).get("nodeLinker", "pnp") == "pnp"


def _is_picked(tree: Tree, root: str, member: str, filters: list[str]) -> bool:
    name = string(tree.json(join(member, "package.json")).get("name"))

    def matches(pattern: str) -> bool:
        pattern = pattern.removesuffix("...").strip("!{}")
        names = fnmatch.filter([name, name.rpartition("/")[2]], pattern)
        return bool(names) or fnmatch.fnmatchcase(member, join(root, pattern))

    wanted = [each for each in filters if not each.startswith("!")]
    unwanted = [each for each in filters if each.startswith("!")]
    return (not wanted or any(map(matches, wanted))) and not any(map(matches, unwanted))


def _in_members(tree: Tree, members: list[str], name: str) -> list[Script]:
    return [Script(run_script(tree, each, name), each) for each in members if name in scripts_of(tree, each)]


def _several(tree: Tree, argv: list[str], folder: str) -> Call:
    scripts = []
    for before, word in pairwise(argv):
        if word.startswith("-") or (argv[0] == "concurrently" and before in ("-n", "--names", "-c", "-p")):
            continue
        pattern = re.sub(r"^(npm|pnpm|yarn|bun):", "", word)
        if names := fnmatch.filter(scripts_of(tree, folder), pattern):
            scripts += [Script(run_script(tree, folder, name), folder) for name in names]
        else:
            scripts.append(Script(word if argv[0] == "concurrently" else f"npm run {word}", folder))
    return Call("", scripts)


def _by_build_tool(tree: Tree, argv: list[str], folder: str) -> Call | None:
    """Turborepo and Nx build what each task depends on, so they run whole, but without their caches."""
    members = node_members(tree, folder)
    words = [word.rpartition("=")[2] for word in argv[1:] if not word.startswith("--filter")]
    tasks = [
        word for word in words if kind_of(word) or any(word in scripts_of(tree, each) for each in members)
    ]
    if not tasks:
        return None
    if argv[0] == "nx":
        command = shlex.join(["nx", "run-many", "--skip-nx-cache", "-t", *tasks])
    else:
        # In its strict mode turbo would hide the variables that collect each test's result.
        command = shlex.join([*argv, *(each for each in _TURBO_OPTIONS if each not in argv)])
    config = tree.json(join(folder, "turbo.json"))
    needs = [table(config.get("tasks") or config.get("pipeline"), task).get("dependsOn") for task in tasks]
    names = dict.fromkeys([*(name.lstrip("^") for each in needs for name in strings(each)), *tasks])
    scripts = [replace(script, exact=False) for name in names for script in _in_members(tree, members, name)]
    return Call(tasks[0], scripts, kind=kind_of(tasks[0]), command=command)
