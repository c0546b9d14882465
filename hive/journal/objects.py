"""Writing commits of the state branch straight into the object store, away from HEAD and the index."""

import json
import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator

from dulwich.object_format import get_object_format
from dulwich.object_store import DiskObjectStore
from dulwich.objects import Blob, Commit, ObjectID, ShaFile, Tree

from hive.errors import Refusal
from hive.git import git, try_git
from hive.journal.refs import BRANCH
from hive.journal.segments import SUFFIX
from hive.repo import Repo

FORMAT = 1
MARKER = "hive.json"
SEGMENT_BYTES = 2_000_000
_ABOUT = "Hiveswarm's journal. Do not edit this branch: use `swarm hive`."
_COMMITTER = b"Hiveswarm <hiveswarm@localhost>"  # each operation names its own author


class ForeignBranch(Refusal):
    """A state branch that is not ours to read: another program's, or a newer release's."""


class NewerFormat(ForeignBranch):
    pass


class Objects:
    def __init__(self, repo: Repo, known_commit: str) -> None:
        """`known_commit` is any commit's id, or "". Its length tells the hash function without asking git."""
        name = {40: "sha1", 64: "sha256"}.get(len(known_commit))
        self.format = get_object_format(name or git(repo.common_dir, "rev-parse", "--show-object-format"))
        self.folder = repo.common_dir / "objects"
        self.store = DiskObjectStore(self.folder, object_format=self.format)

    def close(self) -> None:
        self.store.close()

    def era_of(self, commit: str) -> str:
        """Which redactions a commit's history is clean of. Refuses a branch that we cannot read."""
        root = self._tree(self.tree_of(commit))
        try:
            marker = json.loads(self._get(root[MARKER.encode()][1]).as_raw_string())
            is_newer, era = marker["format"] > FORMAT, str(marker.get("era", ""))
        except (KeyError, ValueError, TypeError):
            raise ForeignBranch(
                "conflict",
                f"A branch named {BRANCH} ({commit[:10]}) is not Hiveswarm's: it has no valid {MARKER}. "
                f"Rename it, on the remote too if it is there (`git branch -m {BRANCH} NAME`).",
            ) from None
        if is_newer:
            said = f"A newer Hiveswarm wrote {BRANCH}, so this clone cannot read or share changes."
            raise NewerFormat("unavailable", f"{said} Its own are kept. Upgrade Hiveswarm.")
        return era

    def tree_of(self, commit: str) -> ObjectID:
        found = self._get(ObjectID(commit.encode()))
        assert isinstance(found, Commit)
        return ObjectID(found.tree)

    def add_marker(self, era: str) -> dict[str, str]:
        text = json.dumps({"format": FORMAT, "era": era, "about": _ABOUT}, indent=2) + "\n"
        return {MARKER: self._add(Blob.from_string(text.encode())).decode()}

    def add_segments(self, lines: Iterable[str]) -> dict[str, str]:
        """Blob ids by path. Small folders keep the trees that each commit rewrites small."""
        blobs = [self._add(Blob.from_string(segment)).decode() for segment in _segments(lines)]
        return {f"{'/'.join(blob[:3])}/{blob[:32]}{SUFFIX}": blob for blob in blobs}

    def add_tree(self, base: ObjectID | None, files: dict[str, str]) -> ObjectID:
        """The tree `base` with these files added."""
        tree = self._tree(base) if base else Tree()
        folders: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for path, blob in files.items():
            name, _, rest = path.partition("/")
            if rest:
                folders[name][rest] = blob
            else:
                tree[name.encode(errors="surrogateescape")] = (stat.S_IFREG | 0o644, ObjectID(blob.encode()))
        for name, inside in folders.items():
            key = name.encode(errors="surrogateescape")
            below = tree[key][1] if key in tree and stat.S_ISDIR(tree[key][0]) else None
            tree[key] = (stat.S_IFDIR, self.add_tree(below, inside))
        return self._add(tree)

    def add_commit(self, tree: ObjectID, parents: list[str], message: str) -> str:
        commit = Commit()
        commit.tree = tree
        commit.parents = [ObjectID(parent.encode()) for parent in parents]
        commit.author = commit.committer = _COMMITTER
        commit.author_time = commit.commit_time = int(time.time())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = f"{message}\n".encode()
        return self._add(commit).decode()

    def _add(self, made: ShaFile) -> ObjectID:
        """Not `store.add_object`: a kill or a full disk leaves its lock file, which stops every retry."""
        id = made.get_id(self.format).decode()
        folder = self.folder / id[:2]
        folder.mkdir(exist_ok=True)
        draft = folder / f"tmp_obj_{os.urandom(6).hex()}"  # git's own name for one, so `git gc` sweeps it
        try:
            with draft.open("xb") as file:
                file.write(made.as_legacy_object(compression_level=1))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(folder / id[2:])
        except OSError:
            draft.unlink(missing_ok=True)
            raise
        return ObjectID(id.encode())

    def _get(self, id: ObjectID) -> ShaFile:
        try:
            return self.store[id]
        except Exception as error:  # dulwich has no common class for a missing or damaged object
            said = f"The object {id.decode()} of {BRANCH} cannot be read ({type(error).__name__})."
            raise Refusal("git", f"{said} Run `swarm doctor`.") from None

    def _tree(self, id: ObjectID) -> Tree:
        found = self._get(id)
        assert isinstance(found, Tree)
        return found


def _segments(lines: Iterable[str]) -> Iterator[bytes]:
    segment = bytearray()
    for line in lines:
        segment += f"{line}\n".encode()
        if len(segment) >= SEGMENT_BYTES:
            yield bytes(segment)
            segment.clear()
    if segment:
        yield bytes(segment)


def pack(repo: Repo, commit: str) -> None:
    """Pack the branch's loose objects, each of which fills a disk block. A failure loses nothing."""
    # `--unpacked` stops the walk at packed commits. `--incremental` leaves out their trees and segments.
    only_new = ("--revs", "--unpacked", "--incremental", "--non-empty")
    options = (*only_new, "--delta-base-offset", "--missing=allow-any", "--quiet")
    try_git(repo.common_dir, "pack-objects", *options, "objects/pack/pack", stdin=f"{commit}\n")
    try_git(repo.common_dir, "prune-packed", "--quiet")
