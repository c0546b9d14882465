"""The ignored files that a workspace needs: env files, local agent instructions, and what the user lists."""

import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from hive.env_files import MAX_ENV_FILE_BYTES
from hive.errors import Refusal
from hive.files import read_text
from hive.git import git
from hive.secrets import is_env_file
from hive.settings_files import MAX_SETTINGS_BYTES, is_settings_file

INCLUDE_FILE = ".worktreeinclude"
MAX_INCLUDE_BYTES = 1_000_000
_ENV_FILES = (".env", ".env.*", "!.env/", "!.env.*/")  # a folder of that name is a virtual environment
_INSTRUCTIONS = (
    *("AGENTS.md", "AGENTS.local.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"),
    *("QWEN.md", ".cursorrules", ".windsurfrules", ".clinerules", "/.claude/rules/", "/.cursor/rules/"),
    *("/.github/copilot-instructions.md", "/.github/instructions/"),
)
_PRODUCTION = re.compile(r"(?<![a-z])(prod|production|prd|live)(?![a-z])", re.IGNORECASE)


def find_local_files(checkout: Path, patterns: Sequence[str] | None) -> list[str]:
    """The paths of the files to carry. `patterns` is `worktree.copy`; None means the env files."""
    if not (checkout / ".git").exists():  # a cluster's host may have no checkout
        return []
    copied = _ENV_FILES if patterns is None else [f"/{PurePosixPath(pattern)}" for pattern in patterns]
    include = checkout / INCLUDE_FILE
    included = read_text(include, MAX_INCLUDE_BYTES).splitlines() if include.is_file() else []
    # Git names an ignored folder without looking into it, so a huge node_modules costs nothing.
    ignored = git(checkout, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    names = [name.rstrip("/") for name in ignored.split("\0")[:-1]]
    if not names:
        return []
    wanted = _Wanted(checkout, [*_INSTRUCTIONS, *copied, *included])
    found = sorted({file for name in names for file in wanted.files(name, wanted.has_parent_of(name))})
    for name in found:
        if is_env_file(name) or is_settings_file(name):
            _refuse_unsearchable(checkout / name)
    return found


def _refuse_unsearchable(path: Path) -> None:
    most = MAX_ENV_FILE_BYTES if is_env_file(path.name) else MAX_SETTINGS_BYTES
    if path.is_file() and path.stat().st_size > most:
        raise Refusal(
            "too_large",
            f"{path} is over {most:,} bytes, so not all of its secrets could be masked. Shorten it, or add "
            f"`!{path.name}` to {INCLUDE_FILE}. Commands can still read it under $SWARM_CHECKOUT.",
        )


class _Wanted:
    """Lines in the syntax of `.gitignore`, which here say what to take."""

    def __init__(self, checkout: Path, lines: list[str]) -> None:
        from dulwich.ignore import IgnoreFilter

        self._checkout = checkout
        lines = [line.rstrip() for line in lines if line.strip() and not line.startswith("#")]
        self._filter = IgnoreFilter(map(os.fsencode, lines))
        self._patterns = [line.strip("/").split("/") for line in lines if not line.startswith("!")]

    def has_parent_of(self, name: str) -> bool:
        return any(self._matches(f"{parent}/") for parent in PurePosixPath(name).parents[:-1])

    def files(self, name: str, in_wanted_folder: bool) -> Iterator[str]:
        path = self._checkout / name
        if path.name == ".git":
            return
        if not os.path.isdir(path) or (in_wanted_folder and path.is_symlink()):
            if (in_wanted_folder or self._matches(name)) and not self._is_for_production(path.name):
                yield name
            return
        # Installed packages name the checkout's paths. A workspace gets its own.
        is_installed = path.name == "node_modules" or os.path.exists(path / "pyvenv.cfg")
        is_wanted = not is_installed and (in_wanted_folder or self._matches(f"{name}/"))
        may_enter = is_wanted or self._leads_into(name.split("/"), follow_stars=not path.is_symlink())
        if may_enter and os.access(path, os.R_OK | os.X_OK):
            for entry in os.listdir(path):
                yield from self.files(f"{name}/{entry}", is_wanted)

    def _matches(self, name: str) -> bool:
        return bool(self._filter.is_ignored(os.fsencode(name)))

    def _leads_into(self, folder: list[str], follow_stars: bool) -> bool:
        """Whether a pattern names this ignored folder on its way. `.env` and `**/.env` name none."""
        for pattern in self._patterns:
            if pattern[0] == "**":
                if folder[-1] in pattern[1:-1]:
                    return True
                continue
            fixed = pattern[: pattern.index("**")] if "**" in pattern else pattern[:-1]
            goes_on = "**" in pattern and follow_stars and folder[-1] != "node_modules"
            if (len(folder) <= len(fixed) or goes_on) and all(map(fnmatchcase, folder, fixed)):
                return True
        return False

    def _is_for_production(self, name: str) -> bool:
        """Such an env file is taken only if a pattern says so, as `.env.prod*` does and `.env*` does not."""
        if not (is_env_file(name) and _PRODUCTION.search(name)):
            return False
        return not any(_PRODUCTION.search(last) and fnmatchcase(name, last) for *_, last in self._patterns)


def copy_local_files(checkout: Path, tree: Path, names: Sequence[str]) -> list[str]:
    """Make these files in the tree as they are in the checkout, and return those that it now has.

    This runs outside the sandbox, in a tree that a worker has used, so it follows no link there.
    The caller leaves out any name that the tree's commit tracks.
    """
    copied = []
    for name in sorted(names, key=lambda name: os.path.islink(checkout / name)):  # a link needs its target
        source, target = checkout / name, tree / name
        link = _link_within(checkout, tree, name)
        is_readable = os.path.isfile(source) and os.access(source, os.R_OK)
        if not (link or is_readable) or not _make_folders(tree, name):
            continue
        copied.append(name)
        if not link and _is_copy(source, target):
            continue
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        target.unlink(missing_ok=True)  # it may be read-only, or a link by now
        if link:
            target.symlink_to(link)
        else:
            shutil.copy2(source, target)
    return sorted(copied)


def _link_within(checkout: Path, tree: Path, name: str) -> str | None:
    """If the file is a link to something that the tree has too, what that link should be in the tree."""
    if not os.path.islink(checkout / name):
        return None
    inside = os.path.relpath(os.path.realpath(checkout / name), os.path.realpath(checkout))
    if inside.split("/")[0] == ".." or not os.path.exists(tree / inside):
        return None
    return os.path.relpath(tree / inside, (tree / name).parent)


def _make_folders(tree: Path, name: str) -> bool:
    """False if a link or a file stands where one of the folders should be."""
    for parent in reversed(PurePosixPath(name).parents[:-1]):
        try:
            if not stat.S_ISDIR(os.lstat(tree / parent).st_mode):
                return False
        except FileNotFoundError:
            os.mkdir(tree / parent)
    return True


def _is_copy(source: Path, target: Path) -> bool:
    try:
        theirs, ours = source.stat(), target.lstat()
    except FileNotFoundError:
        return False
    same = ("st_mode", "st_size", "st_mtime_ns")
    return ours.st_nlink == 1 and all(getattr(theirs, key) == getattr(ours, key) for key in same)
