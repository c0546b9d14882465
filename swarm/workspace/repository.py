"""The two git folders of a workspace. Both borrow the user's objects and share nothing else.

The `.git` in the work tree is the worker's, to do with as it likes, and is made anew for every task. The
runner checks out and saves through a private one, so nothing that a worker does to its config or its index
can hide an edit or name a program for the runner to start.
"""

import os
import shutil
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from hive.errors import Refusal
from hive.git import environment
from swarm.descendants import variables_with
from swarm.environments.files import remove
from swarm.sandbox import Sandbox
from swarm.workspace.context import RunContext
from swarm.workspace.packs import packing, unpack

# Larger files are streamed, not held in memory.
_BIG_FILES = ("-c", "core.bigFileThreshold=16m")
LARGE_INDEX_BYTES = 500_000  # about 5,000 files
# It speeds up the worker's own `git status`. Ours asks for ignored files too, and then git does not use it.
_UNTRACKED_CACHE = "[core]\n\tuntrackedCache = true\n"


class PrivateRepository:
    def __init__(self, context: RunContext, git_dir: Path, tree: Path, sandbox: Sandbox, owner: str) -> None:
        self.context = context
        self.git_dir = git_dir
        self.tree = tree
        self._sandbox = sandbox.allowing(git_dir)
        self._variables = {**context.identity, **variables_with(f"{owner}/git"), "LC_ALL": "C"}

    def lay_out(self, commit: str, excludes: bytes) -> None:
        """Start afresh at this commit. The index stays, since it says which files need no rewriting."""
        for path in self.git_dir.glob("*"):
            if path.name != "index":
                remove(path)
        _write_git_folder(
            self.context, self.git_dir, {"HEAD": f"{commit}\n".encode(), "info/exclude": excludes}
        )

    def lay_out_workers(self, commit: str) -> None:
        """Give the work tree a new `.git`, on the run's branch at this commit, with the user's other refs."""
        git_dir, branch = self.tree / ".git", self.context.branch
        remove(git_dir)
        packed = "".join(f"{target} {ref}\n" for ref, target in self.context.git.refs.items())
        files = {
            "HEAD": f"ref: {branch}\n".encode(),
            branch: f"{commit}\n".encode(),
            "packed-refs": os.fsencode(packed),
            "info/exclude": (self.git_dir / "info" / "exclude").read_bytes(),
        }
        is_large = (self.git_dir / "index").stat().st_size > LARGE_INDEX_BYTES
        _write_git_folder(self.context, git_dir, files, _UNTRACKED_CACHE if is_large else "")
        shutil.copy2(self.git_dir / "index", git_dir / "index")

    def on_tree(self, *args: str, stdin: str = "") -> str:
        """Run git on the work tree. That starts filters and enters submodules, so it is sandboxed."""
        argv = self._argv(f"--work-tree={self.tree}", *args)
        child = self._sandbox.popen(argv, **self._options({}), **_PIPES)
        return _output(child, args, stdin)

    def on_objects(self, *args: str, stdin: str = "") -> str:
        """Run git on objects alone, the worker's own commits among them."""
        return _output(self.start(*args, **_PIPES), args, stdin)

    def start(self, *args: str, **options: Any) -> "subprocess.Popen[bytes]":
        workers = self.tree / ".git" / "objects"
        variables = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(workers)} if workers.is_dir() else {}
        return subprocess.Popen(self._argv(*args), **self._options(variables), **options)

    def in_workers(self, *args: str, folder: Path | None = None) -> str:
        """Run git as the worker would, with its config, and so in the sandbox."""
        options = self._options({"GIT_CEILING_DIRECTORIES": str((folder or self.tree).parent)})
        argv = ["git", "-C", str(folder or self.tree), *args]
        return _output(self._sandbox.popen(argv, **options, **_PIPES), args, "")

    def hand_over(self, commit: str, known: list[str], withheld: Collection[str] = ()) -> None:
        """Give the user what the commit adds to the `known` commits, but not the `withheld` large files."""
        with packing(self.start, [commit], known, "--window=0") as pack:
            unpack(self.context.root, pack)
        self._hand_over_large_files(withheld)

    def new_large_files(self) -> list[Path]:
        """Git LFS keeps content beside the objects. It finds the user's by itself, through the alternates."""
        files = self.git_dir.glob("lfs/objects/*/*/*")
        return [
            ours for ours in files if not (self.context.common_dir / ours.relative_to(self.git_dir)).exists()
        ]

    def _hand_over_large_files(self, withheld: Collection[str]) -> None:
        for ours in self.new_large_files():
            theirs = self.context.common_dir / ours.relative_to(self.git_dir)
            if ours.name not in withheld:
                theirs.parent.mkdir(parents=True, exist_ok=True)
                draft = theirs.with_suffix(f".{os.urandom(4).hex()}")
                shutil.copyfile(ours, draft)
                draft.rename(theirs)

    def unlock(self) -> None:
        """A killed runner's git may have left its lock."""
        (self.git_dir / "index.lock").unlink(missing_ok=True)

    def _argv(self, *args: str) -> list[str]:
        return ["git", f"--git-dir={self.git_dir}", "-c", f"core.hooksPath={os.devnull}", *_BIG_FILES, *args]

    def _options(self, variables: Mapping[str, str]) -> dict[str, Any]:
        return {"cwd": self.tree, "env": environment({**self._variables, **variables})}


_PIPES: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def _output(child: "subprocess.Popen[bytes]", args: tuple[str, ...], stdin: str) -> str:
    output, errors = child.communicate(os.fsencode(stdin))
    if child.returncode:
        said = " ".join(os.fsdecode(errors or output).split())
        raise Refusal("git", f"`git {' '.join(args)[:80]}` failed: {said}")
    return os.fsdecode(output).removesuffix("\n")


def _quoted(path: Path) -> str:
    """In git's list of folders, a colon in a name needs quotes."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _write_git_folder(
    context: RunContext, git_dir: Path, files: dict[str, bytes], defaults: str = ""
) -> None:
    """Write the files of gitrepository-layout(5). `git init` and `git config` would take ten processes."""
    files = files | {
        "config": os.fsencode(defaults + context.git.config),
        "objects/info/alternates": os.fsencode(f"{context.common_dir / 'objects'}\n"),
    }
    if (shallow := context.common_dir / "shallow").exists():
        files["shallow"] = shallow.read_bytes()
    for name in ("refs/heads", "hooks", "objects/pack"):
        (git_dir / name).mkdir(parents=True)
    for name, content in files.items():
        (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (git_dir / name).write_bytes(content)
    for name, theirs in context.git.copied.items():
        if theirs.is_dir() and not theirs.is_symlink():
            shutil.copytree(theirs, git_dir / name, symlinks=True)
        elif os.path.lexists(theirs):
            shutil.copy2(theirs, git_dir / name, follow_symlinks=False)
