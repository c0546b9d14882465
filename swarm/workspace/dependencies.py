"""Lending a worktree what git does not check out: ignored files, installed packages and submodules.

Packages are linked one by one, into folders of the worktree's own. An install there then leaves the user's
folders alone, and the project's own code is found in the worktree and not in the checkout.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from hive.git import git, try_git

_MANIFESTS = ("*package.json", "*pyproject.toml", "*setup.py")
_MOST_PROJECTS = 200


def find_venv(root: Path) -> Path | None:
    return next((root / name for name in (".venv", "venv") if (root / name / "pyvenv.cfg").is_file()), None)


def copy_ignored(root: Path, worktree: Path, patterns: Sequence[str]) -> list[str]:
    """Copy only what git ignores in the worktree too, and return its names. A folder is copied once."""
    names = [str(path.relative_to(root)) for pattern in patterns for path in root.glob(pattern)]
    if not names:
        return []
    asked = "".join(f"{name}{'/' * (root / name).is_dir()}\0" for name in names)
    ignored = try_git(worktree, "check-ignore", "-z", "--stdin", stdin=asked).stdout.split("\0")[:-1]
    for name in ignored:
        theirs, ours = root / name, worktree / name
        ours.parent.mkdir(parents=True, exist_ok=True)
        if theirs.is_file():
            ours.unlink(missing_ok=True)  # it may be read-only, or a link by now
            shutil.copy2(theirs, ours)
        elif theirs.is_dir() and not ours.exists():
            shutil.copytree(theirs, ours, symlinks=True)
    return ignored


def project_folders(worktree: Path) -> tuple[list[str], list[str]]:
    """The folders of Node projects and of Python projects, relative to the root."""
    listed = [Path(name) for name in git(worktree, "ls-files", "-z", "--", *_MANIFESTS).split("\0") if name]
    listed = [path for path in listed if "node_modules" not in path.parts][:_MOST_PROJECTS]
    node = [str(path.parent) for path in listed if path.name == "package.json"]
    return node, [str(path.parent) for path in listed if path.name in ("pyproject.toml", "setup.py")]


def lend_packages(root: Path, worktree: Path, node_folders: Sequence[str]) -> None:
    for folder in dict.fromkeys([".", *node_folders]):
        theirs, ours = root / folder / "node_modules", worktree / folder / "node_modules"
        if theirs.is_dir() and not ours.exists():
            _link_modules(theirs, ours)
    if (venv := find_venv(root)) and not (worktree / venv.name).exists():
        _overlay_venv(venv, worktree / venv.name)


def _link_modules(theirs: Path, ours: Path) -> None:
    ours.mkdir()
    for entry in theirs.iterdir():
        if entry.is_symlink():  # a workspace's relative link must lead into the worktree
            (ours / entry.name).symlink_to(entry.readlink())
        elif entry.name.startswith("@") or entry.name == ".bin":
            _link_modules(entry, ours / entry.name)
        elif entry.name == ".pnpm" or not entry.name.startswith("."):  # the rest are caches and state
            (ours / entry.name).symlink_to(entry)


def _overlay_venv(theirs: Path, ours: Path) -> None:
    """An empty environment that sees the user's packages."""
    (ours / "bin").mkdir(parents=True)
    (ours / ".gitignore").write_text("*\n")
    shutil.copy(theirs / "pyvenv.cfg", ours)
    for packages in theirs.glob("lib/*/site-packages"):
        own = ours / packages.relative_to(theirs)
        own.mkdir(parents=True)
        (own / "checkout.pth").write_text(f"import site; site.addsitedir({str(packages)!a})\n")
    for entry in theirs.glob("bin/*"):
        own = ours / "bin" / entry.name
        if entry.is_symlink():
            own.symlink_to(entry.readlink())
        elif (
            entry.is_file() and entry.stat().st_size < 20_000 and b"\0" not in (script := entry.read_bytes())
        ):
            own.write_bytes(script.replace(os.fsencode(theirs), os.fsencode(ours)))
            shutil.copymode(entry, own)
        else:
            own.symlink_to(entry)


def python_roots(root: Path, worktree: Path, python_folders: Sequence[str]) -> list[str]:
    """The worktree's folders that must come before an editable install of the checkout."""
    venv = find_venv(root) or Path(os.environ.get("VIRTUAL_ENV") or root / ".venv")
    named = [
        line
        for pth in venv.glob("lib/*/site-packages/*.pth")
        for line in os.fsdecode(pth.read_bytes()).splitlines()
    ]
    named += os.environ.get("PYTHONPATH", "").split(os.pathsep)
    inside = (Path(line).resolve() for line in named if os.path.isabs(line))
    roots = [str(path.relative_to(root)) for path in inside if path.is_relative_to(root)]
    for folder in python_folders:
        is_fixture = {"test", "tests", "examples", "docs"} & set(Path(folder).parts)
        if not is_fixture and not (worktree / folder / "__init__.py").exists():
            has_src = (worktree / folder / "src").is_dir() and not (
                worktree / folder / "src/__init__.py"
            ).exists()
            roots.append(f"{folder}/src" if has_src else folder)
    return [str(worktree / folder) for folder in dict.fromkeys(roots)]


def submodules(worktree: Path) -> dict[str, str]:
    """Path -> commit."""
    if not (worktree / ".gitmodules").exists():
        return {}
    entries = (entry.partition("\t") for entry in git(worktree, "ls-files", "-z", "--stage").split("\0"))
    return {path: said.split()[1] for said, _, path in entries if said.startswith("160000")}


def check_out_submodules(root: Path, worktree: Path) -> None:
    """Borrow those that the user has checked out. This needs no network and no lock on the shared config."""
    for path, commit in submodules(worktree).items():
        theirs, ours = root / path, worktree / path
        if not (theirs / ".git").exists():
            continue
        if not (ours / ".git").exists():
            git(worktree, "clone", "-q", "--shared", "--no-checkout", "--", str(theirs), str(ours))
            git(
                ours,
                "remote",
                "set-url",
                "origin",
                try_git(theirs, "remote", "get-url", "origin").stdout.strip() or str(theirs),
            )
        if try_git(ours, "checkout", "-qf", "--detach", commit).returncode:
            git(ours, "fetch", "-q", "origin", commit)
            git(ours, "checkout", "-qf", "--detach", commit)
        git(ours, "clean", "-qffd")
        check_out_submodules(theirs, ours)
