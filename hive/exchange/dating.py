"""When a file that has no dates inside was last changed."""

from pathlib import Path

from hive.git import try_git


def changed_at(path: Path, now: int) -> int:
    """In microseconds. For what is as it was committed it is the commit's date, which every clone shares."""
    folder, name = (path, ".") if path.is_dir() else (path.parent, path.name)
    git = ("--literal-pathspecs", "--no-optional-locks")
    changes = try_git(folder, *git, "status", "--porcelain", "--untracked-files=all", "--", name)
    last = try_git(
        folder, *git, "log", "-1", "--no-show-signature", "--format=%ct", "--", name
    ).stdout.strip()
    if last and not changes.stdout and not changes.returncode:
        return min(int(last) * 1_000_000 + 999_999, now)  # git drops the fraction of a second
    parts = [path, *path.glob("*"), *path.glob("*/*")] if path.is_dir() else [path.resolve()]
    return min(max(part.lstat().st_mtime_ns for part in parts) // 1_000, now)
