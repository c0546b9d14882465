"""Bringing the many spellings of a path to one, relative to the top of whichever worktree holds it."""

import os
import re

from hive.errors import Refusal

_WILD = re.compile(r"[*?\\]")


def is_wild(part: str) -> bool:
    return bool(re.search(r"[*?]", re.sub(r"\\.", "", part)))


def escape(path: str) -> str:
    return _WILD.sub(r"\\\g<0>", path)


def looks_like_file(name: str) -> bool:
    return "." in name[1:].replace("...", "")  # not `.github`, nor the route folder `[...slug]`


class Worktrees:
    """The repository's checkouts."""

    def __init__(self, root: str, common_dir: str) -> None:
        self.root = os.path.realpath(root)
        self.common_dir = common_dir

    def spellings(self, pattern: str) -> list[str]:
        """What a pattern without braces stands for: one pattern, or two for a symlink and its target."""
        parts = pattern.split("/")
        plain = next((at for at, part in enumerate(parts) if _WILD.search(part)), len(parts))
        head = os.path.join(self.root, "/".join([*parts[:plain], ""]) if plain < len(parts) else pattern)
        tail = [part for part in parts[plain:] if part not in ("", ".")]
        if ".." in tail:
            raise Refusal("invalid", f"{pattern!r} has `..` after a wildcard. Write the path without `..`.")
        folder = parts[-1] in ("", ".", "..")
        found = []
        for path in self.locate(head):
            spelt = [*(escape(path).split("/") if path else []), *tail]
            # A name that could pass for a file's, and a wildcard, need `**` to cover what is below them.
            unclear = not spelt or (
                (folder and bool(tail or looks_like_file(spelt[-1]))) and spelt[-1] != "**"
            )
            found.append("/".join([*spelt, "**"] if unclear else spelt))
        if not found:
            raise Refusal(
                "invalid", f"{pattern!r} is outside the repository. Give a path relative to its top folder."
            )
        if any(".git" in one.lower().split("/") for one in found):
            raise Refusal("invalid", f"{pattern!r} is inside .git. Give a path in the working tree.")
        return found

    def locate(self, path: str) -> list[str]:
        """What an absolute path touches in the repository: itself and, for a symlink, its target."""
        real = [os.path.realpath(path)]
        if os.path.islink(path):
            real.insert(0, os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)))
        return [found for one in real if (found := self._relative(one)) is not None]

    def _relative(self, path: str) -> str | None:
        """Climb to the nearest top of a worktree, since one can lie inside another."""
        top = path
        while top != self.root and not self._is_worktree(top):
            if top == os.path.dirname(top):
                return None
            top = os.path.dirname(top)
        return path[len(top) :].lstrip("/")

    def _is_worktree(self, folder: str) -> bool:
        git_dir = os.path.join(folder, ".git")
        if os.path.isfile(git_dir):
            with open(git_dir, "rb") as link:
                git_dir = os.path.join(folder, os.fsdecode(link.readline()).removeprefix("gitdir:").strip())
        # Comparing files, not names, leaves case and Unicode forms to the file system.
        return os.path.exists(git_dir) and any(
            os.path.samefile(one, self.common_dir)
            for one in (git_dir, *([f"{git_dir}/../.."] if os.path.exists(f"{git_dir}/commondir") else []))
        )
