"""Which packages of a Node project must be built before its tests can import them, and in what order."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hive.git import try_git
from hive.parsing import table
from swarm.environments.context import Context

Packages = Mapping[str, dict[str, Any]]  # folder -> package.json
_HOOK_INSTALLER = re.compile(r"(npx |is-ci \|\| )?(husky|simple-git-hooks|lefthook)( install)?( \|\| \w+)?")
_TEST_FILES = ("*.test.*", "*.spec.*", "test/*", "tests/*", "test.*", "*__tests__/*")


def dependencies(manifest: dict[str, Any]) -> dict[str, str]:
    kinds = ("peerDependencies", "optionalDependencies", "devDependencies", "dependencies")
    return {name: str(spec) for kind in kinds for name, spec in table(manifest, kind).items()}


def generates(script: object) -> bool:
    return isinstance(script, str) and not _HOOK_INSTALLER.fullmatch(script.strip())


def in_build_order(packages: Packages) -> list[str]:
    """Each after those that it depends on, as far as cycles allow. The root comes last."""
    folders = {str(manifest.get("name")): folder for folder, manifest in packages.items()}
    seen: set[str] = set()

    def visit(folder: str) -> Iterator[str]:
        if folder not in seen:
            seen.add(folder)
            for name in dependencies(packages[folder]):
                if name in folders:
                    yield from visit(folders[name])
            yield folder

    root, *members = packages
    return [found for folder in (*members, root) for found in visit(folder)]


def needs_build(context: Context, folder: str, packages: Packages) -> bool:
    """Whether an entry point is missing that a sibling or the package's own tests import."""
    manifest = packages[folder]
    scripts = table(manifest, "scripts")
    fields = [manifest.get(field) for field in ("main", "module", "types", "bin", "exports")]
    missing = [path for path in _paths(fields) if not _exists(context, folder, path)]
    if "build" not in scripts or not missing:
        return False
    theirs = context.checkout / folder
    is_installed = (context.checkout / next(iter(packages)) / "node_modules").exists()
    if is_installed and not any((theirs / path.partition("/")[0]).exists() for path in missing):
        return False  # the user works without that build
    name = str(manifest.get("name"))
    if any(name in dependencies(other) for other in packages.values()):
        return True
    if "build" in f"{scripts.get('pretest')} {scripts.get('test')}":
        return False
    # Tests reach a build by its folder, by the package's name, or through the package's own folder.
    outputs = "|".join({re.escape(path.partition("/")[0]) for path in missing})
    imported = (
        rf"""(from|require\(|import\()[ ]*["']((\.\.?/)+({outputs})[/"']|({name}|(\.\./)*\.\./?)["'])"""
    )
    tests = [posixpath.join(folder, pattern) for pattern in _TEST_FILES]
    return not try_git(context.repository, "grep", "-qE", imported, context.commit, "--", *tests).returncode


def _paths(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield posixpath.normpath(posixpath.dirname(value.partition("*")[0]) if "*" in value else value)
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def _exists(context: Context, folder: str, path: str) -> bool:
    return any((context.tree / folder / f"{path}{ending}").exists() for ending in ("", ".js", ".ts"))
