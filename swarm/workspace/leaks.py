"""Finding secrets in what a worker has committed, before any of it reaches the user's repository."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from hive.credentials import UNKNOWN_KIND, find_credentials, suspect_lines
from hive.secrets import Secrets, held_by, spellings_of
from hive.secrets_rules import is_long_hex, is_random
from swarm.workspace.objects import (
    CHUNK_BYTES,
    GitObject,
    StartGit,
    changes_between,
    git_in,
    is_binary,
    output_of,
    read_objects,
    text_of,
)

COMMIT_MESSAGE = "a commit message"  # stands where a path would
FILE_MASK = "[secret removed]"  # unlike "[redacted]", which a project's own code may well hold
MAX_SEARCHED_VALUES = 200
_OVERLAP_BYTES = 4096  # more than it takes to recognise any credential
_LOCK_FILES = (".lock", ".sum", "-lock.json", "-lock.yaml", "-lock.yml", ".lockfile", "shrinkwrap.json")


def secrets_added(
    git: StartGit, base: str | Sequence[str], tips: Sequence[str], secrets: Secrets
) -> dict[str, str]:
    """Path -> where its secret is from, for all that the tips, commits or trees, add to the base.

    It covers every commit on the way, since a file that was deleted again is still in the history.
    """
    leaks, secrets = _leaks(git, base, tips, secrets)
    return {secrets.mask(path): secrets.values[value] for _, path, value in leaks}


def without_secrets(git: StartGit, base: str | Sequence[str], tree: str, secrets: Secrets) -> str:
    """The tree, with the secrets that it adds to the base masked in its files and their names."""
    leaks, secrets = _leaks(git, base, [tree], secrets)
    if not leaks:
        return tree
    leaking = {id for id, _, _ in leaks}
    folders: dict[str, list[list[str]]] = defaultdict(list)
    for entry in text_of(git, "ls-tree", "-rtz", tree).split("\0")[:-1]:
        said, _, path = entry.partition("\t")
        folders[os.path.dirname(path)].append([*said.split(), path])

    def rewritten(kind: str, id: str, path: str) -> str:
        if kind == "blob" and id in leaking:
            (blob,) = (_store_masked(git, found.chunks, secrets) for found in read_objects(git, [id]))
            return blob
        if kind != "tree":
            return id
        old = [(mode, kind, id, os.path.basename(path)) for mode, kind, id, path in folders[path]]
        new = [
            (mode, kind, rewritten(kind, id, path), secrets.mask(os.path.basename(path)))
            for mode, kind, id, path in folders[path]
        ]
        if new == old:
            return id
        by_name = {name: f"{mode} {kind} {id}\t{name}\0" for mode, kind, id, name in new}
        return text_of(git, "mktree", "-z", "--missing", stdin="".join(by_name.values())).strip()

    return rewritten("tree", tree, "")


def large_files_with_secrets(files: Iterable[Path], secrets: Secrets) -> dict[str, str]:
    """Id -> where its secret is from, for files of Git LFS. A commit holds only the id, in a pointer."""
    found = {}
    for path in files if secrets else ():
        with path.open("rb") as file:
            for piece in secrets.whole_pieces(iter(partial(file.read, CHUNK_BYTES), b"")):
                if values := secrets.found_in(piece):
                    found[path.name] = secrets.values[values[0]]
    return found


def _leaks(
    git: StartGit, base: str | Sequence[str], tips: Sequence[str], secrets: Secrets
) -> tuple[list[tuple[str, str, str]], Secrets]:
    """(object, path, value) for each secret that is added, and the secrets that the base does not hold."""
    if not secrets or not tips:
        return [], secrets
    bases = [base] if isinstance(base, str) else list(base)
    # Git leaves a commit's files out of a bare tree only if it is given that commit's tree too.
    known = [f"^{commit}{suffix}" for commit in bases for suffix in ("", "^{tree}")]
    listed = text_of(git, "rev-list", "--objects", *tips, *known, "--").split("\n")[:-1]
    leaks = {
        (found.id, path, value): None
        for found in read_objects(git, listed)
        for path, value in _secrets_of(found, secrets)
    }
    if not leaks:
        return [], secrets
    in_base = partial(held_by, partial(text_of, git, check=False), bases)
    held = in_base(secrets.values)
    # The base may hold a value only in another spelling, as a Kubernetes manifest does.
    forms = {form: value for _, _, value in leaks if value not in held for form in spellings_of(value)}
    held |= {forms[form] for form in in_base(forms)}
    return [leak for leak in leaks if leak[2] not in held], secrets.without(held)


def _secrets_of(found: GitObject, secrets: Secrets) -> Iterator[tuple[str, str]]:
    for piece in secrets.whole_pieces(found.chunks):
        for value in secrets.found_in(piece):
            if found.kind == "tree":  # it is in the name of one of the entries
                yield os.path.join(found.path, f"*{value}*"), value
            else:
                yield found.path if found.kind == "blob" else COMMIT_MESSAGE, value


def _store_masked(git: StartGit, chunks: Iterable[bytes], secrets: Secrets) -> str:
    masked = (secrets.mask_bytes(piece, FILE_MASK) for piece in secrets.whole_pieces(chunks))
    with output_of(git, "hash-object", "-w", "--stdin", stdin=masked) as output:
        return output.read().decode().strip()


def credentials_added(root: Path, old: str, new: str) -> list[str]:
    """Phrases that follow "It", for what only looks like a credential and is nowhere in `old`."""
    git = git_in(root)
    changes = [change for change in changes_between(root, old, new) if change.blob != change.old_blob]
    before = [change.old_blob for change in changes if change.old_blob]
    after = [f"{change.blob} {change.path}".replace("\n", " ") for change in changes if change.blob]
    added = {value: (kind, path) for value, kind, path in _credentials(git, after)}
    if added:
        for value, _, _ in _credentials(git, before):
            added.pop(value, None)
    held = held_by(partial(text_of, git, check=False), [old], list(added)[:MAX_SEARCHED_VALUES])
    places = dict.fromkeys(place for value, place in added.items() if value not in held)
    return [f"adds what looks like {kind} to {path}" for kind, path in places]


def _credentials(git: StartGit, blobs: list[str]) -> Iterator[tuple[str, str, str]]:
    """(value, kind, path) for each credential in a text file. Only the first line of a value is given."""
    for blob in read_objects(git, blobs) if blobs else ():
        seen, is_lock_file = set(), blob.path.endswith(_LOCK_FILES)
        for text in _overlapping_text(blob.chunks):
            for kind, value in find_credentials(text):
                value = value.split()[0]
                if kind == UNKNOWN_KIND and (is_lock_file or not (is_random(value) or is_long_hex(value))):
                    continue  # a package's hash, or a name such as Ed25519PrivateKeyLoader
                if value not in seen:  # a token of a known kind also fits the unknown kind, which comes last
                    seen.add(value)
                    yield value, kind, blob.path


def _overlapping_text(chunks: Iterator[bytes]) -> Iterator[str]:
    rest = b""
    for chunk in chunks:
        if not rest and is_binary(chunk):
            return
        yield os.fsdecode(suspect_lines(rest + chunk)).replace("\\n", "\n")
        rest = chunk[-_OVERLAP_BYTES:]
