"""What a workspace's repository takes over from the user's: config, refs, hooks and filters' keys."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hive.git import git, try_git
from hive.journal.refs import BRANCH

MAX_FILTER_STATE_BYTES = 1_000_000
_TRUE = ("true", "yes", "on", "1")
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
# Running the tests leaves these behind, and a young project does not ignore them yet.
_LITTER = ("__pycache__/", "node_modules/", ".venv/", ".DS_Store", "*.egg-info/", "/.opencode/.gitignore")
# These describe the user's own repository, or lead back to it or to its remotes.
_NOT_INHERITED = re.compile(
    r"(include|includeif|extensions|remote|remotes|branch|submodule|maintenance)\."
    r"|core\.(bare|worktree|repositoryformatversion)$|lfs\.(storage|url|pushurl)$"
)
_OVERRIDES = (
    ("core.sparseCheckout", "false"),  # or gates would pass on the part that the user has checked out
    ("index.sparse", "false"),
    ("core.splitIndex", "false"),  # the index is copied as one file
    ("core.fsmonitor", "false"),
    ("core.ignoreStat", "false"),
    ("core.trustctime", "true"),
    ("core.checkStat", "default"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("commit.gpgSign", "false"),  # the runner signs what merges, outside the sandbox
    ("tag.gpgSign", "false"),
    ("lfs.skipdownloaderrors", "true"),  # a file that the user has not fetched stays a pointer
)
_GITS_OWN_FOLDERS = {
    *("objects", "refs", "reftable", "logs", "info", "hooks", "branches", "worktrees", "modules", "rr-cache"),
    *("rebase-merge", "rebase-apply", "sequencer", "lfs", "annex", "hive"),
}


@dataclass(frozen=True)
class GitSettings:
    config: str  # the text of a workspace's config file
    refs: dict[str, str]  # the user's branches and tags as the run found them, for tools that read them
    excludes: bytes
    hooks: Path | None  # the folder of the user's commit hooks
    has_commit_hooks: bool  # in that folder, or in the config
    copied: dict[str, Path]  # parts of the user's git folder, by their place in it
    sign: bool
    ignores_case: bool
    is_partial: bool  # a partial clone, which lacks the files that it has not needed yet


def read_settings(root: Path, common_dir: Path) -> GitSettings:
    """`common_dir` holds the objects. On a cluster's host, `root` is another repository than that."""
    entries = list(_config_entries(root))
    values = {key: value for key, value, _ in entries}
    places = git(root, "rev-parse", "--path-format=absolute", "--git-common-dir", "--git-path", "hooks")
    git_dir, hooks = map(Path, places.split("\n"))
    has_hook_files = any(os.access(hooks / name, os.X_OK) for name in _COMMIT_HOOKS)
    has_config_hooks = any(
        re.fullmatch(r"hook\..+\.event", key) and value in _COMMIT_HOOKS for key, value, _ in entries
    )
    copied = [path for path in git_dir.glob("hooks/*") if path.suffix != ".sample"]
    copied += git_dir.glob("info/attributes")
    if any(key.startswith("filter.") for key in values):
        copied += _filter_state(git_dir)
    return GitSettings(
        config=_config_text(entries),
        refs=_refs(common_dir),
        excludes=excludes_of(root, git_dir),
        hooks=hooks if has_hook_files else None,
        has_commit_hooks=has_hook_files or has_config_hooks,
        copied={str(path.relative_to(git_dir)): path for path in copied},
        sign=values.get("commit.gpgsign", "").lower() in _TRUE,
        ignores_case=values.get("core.ignorecase", "").lower() in _TRUE,
        is_partial=any(key.endswith((".promisor", ".partialclone")) for key in values),
    )


def excludes_of(root: Path, git_dir: Path) -> bytes:
    """What is never committed, besides what the project ignores: the user's own rules, and litter."""
    named = try_git(root, "config", "--type=path", "core.excludesFile").stdout.strip()
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"
    files = (root / named if named else default, git_dir / "info" / "exclude")
    rules = [file.read_bytes() for file in files if file.is_file()]
    return b"\n".join([*rules, *map(os.fsencode, _LITTER), b""])


def _config_entries(root: Path) -> Iterator[tuple[str, str, bool]]:
    """Each key and value, and whether git would find it from any other folder too."""
    words = git(root, "config", "--list", "-z", "--show-scope", "--show-origin").split("\0")
    main_files: dict[str, str] = {}
    for scope, origin, entry in zip(words[::3], words[1::3], words[2::3], strict=False):
        key, has_value, value = entry.partition("\n")
        # An included file may apply to this folder alone, as one with a work address does.
        is_main_file = main_files.setdefault(scope, origin) == origin
        is_everywhere = scope == "command" or (scope in ("system", "global") and is_main_file)
        yield key, value if has_value else "true", is_everywhere


def _config_text(entries: list[tuple[str, str, bool]]) -> str:
    kept = [
        (key, value) for key, value, everywhere in entries if not (everywhere or _NOT_INHERITED.match(key))
    ]
    hashes = [(key, value) for key, value, _ in entries if key == "extensions.objectformat"]
    # With no remote, a worker could still push by address, with the user's credentials.
    addresses = (value for key, value, _ in entries if re.fullmatch(r"remote\..+\.(push)?url", key))
    no_push = [("url.a-workspace-cannot-push://.pushInsteadOf", address) for address in addresses]
    version = ("core.repositoryformatversion", "1" if hashes else "0")
    return "".join(_stanza(*entry) for entry in [version, *hashes, *kept, *no_push, *_OVERRIDES])


def _stanza(key: str, value: str) -> str:
    """One setting in the syntax of git-config(1)."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    path, _, name = key.rpartition(".")
    section, has_subsection, subsection = path.partition(".")
    header = f"{section} {quoted(subsection)}" if has_subsection else section
    return f"[{header}]\n\t{name} = {quoted(value)}\n"


def _refs(common_dir: Path) -> dict[str, str]:
    kinds = ("refs/heads", "refs/remotes", "refs/tags")
    listed = git(common_dir, "--git-dir=.", "for-each-ref", "--format=%(refname) %(objectname)", *kinds)
    found = dict(line.split(" ") for line in listed.split("\n") if line)
    return {
        ref: target
        for ref, target in found.items()
        if not ref.endswith(f"/{BRANCH}") and not ref.startswith("refs/heads/swarm/")
    }


def _filter_state(git_dir: Path) -> list[Path]:
    """Filters such as git-crypt and transcrypt keep their keys in a folder of their own."""

    def is_small(folder: Path) -> bool:
        size = 0
        for path in folder.rglob("*"):
            if (size := size + max(path.lstat().st_size, 4096)) > MAX_FILTER_STATE_BYTES:
                return False
        return True

    unknown = (path for path in git_dir.iterdir() if path.name not in _GITS_OWN_FOLDERS)
    return [path for path in unknown if path.is_dir() and is_small(path)]
