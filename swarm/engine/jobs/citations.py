"""Whether the files and lines that an answer cites exist in the commit that was read."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hive.git import git
from swarm.model.job import Job
from swarm.workspace.objects import git_in, read_objects

_PATH = r"[\w@.+()\[\]/-]{1,300}"
# `src/a.py:3`, `a.py:3-9`, `a.py#L3` and `a.py, line 3`. In backticks, the path may hold spaces.
_CITATION = re.compile(
    rf"(?:`([^`\n:#]{{1,300}})|(?<![\w@.+:/\]-])({_PATH}))"
    r"(?::|#L|`?,? lines? )(\d{1,9})(?:[-\u2013]L?(\d{1,9}))?(?!\w|\.\d)"
)
_HOST = re.compile(r"\.(com|org|net|io|dev|local|internal|example|test|invalid)$|^[\d.]+$")
_FILE = re.compile(r"\.[A-Za-z]\w{0,9}$")


def false_citations(root: Path, job: Job, answer: dict[str, Any]) -> list[str]:
    if not job.cites or not (cited := set(_citations(answer))):
        return []
    entries = (each.partition("\t") for each in git(root, "ls-tree", "-r", "-z", str(job.at)).split("\0"))
    blobs = {path: about.split()[2] for about, _, path in entries if " blob " in about}
    meant = {(path, line): _files_meant(path, blobs) for path, line, _ in cited}
    wanted = {blobs[path] for paths in meant.values() for path in paths}
    lengths = {blob.id: _count_lines(blob.chunks) for blob in read_objects(git_in(root), wanted)}
    faults = []
    for path, line, is_a_file in sorted(cited):
        longest = max((lengths[blobs[each]] for each in meant[path, line]), default=None)
        if longest is None and is_a_file:
            faults.append(f"It cites {path}, which is no file of this repository.")
        elif longest is not None and line > longest:
            faults.append(f"It cites line {line} of {path}, which has {longest}.")
    return list(dict.fromkeys(faults))


def _citations(value: Any) -> Iterator[tuple[str, int, bool]]:
    """A path, its last cited line or 0, and whether it surely means a file, and not a host and port."""
    if isinstance(value, str):
        for quoted, bare, first, last in _CITATION.findall(value):
            path = quoted or bare
            yield path, max(int(first), int(last or 0)), bool(_FILE.search(path) and not _HOST.search(path))
    elif isinstance(value, list):
        for part in value:
            yield from _citations(part)
    elif isinstance(value, dict):
        if isinstance(path := value.get("file"), str) and path and not _CITATION.fullmatch(path):
            yield path, value["line"] if isinstance(value.get("line"), int) else 0, True
        yield from _citations(list(value.values()))


def _files_meant(cited: str, files: dict[str, str]) -> list[str]:
    """Agents cite a file by the end of its path, or from the root of the disk, and put marks before it."""
    for spelling in (cited, cited.rpartition(" ")[2], re.split(r"[^\w@.+/-]", cited)[-1]):
        path = spelling.removeprefix("./")
        if path.startswith("/"):
            path = max((each for each in files if path.endswith(f"/{each}")), key=len, default=path)
        if found := [path] if path in files else [each for each in files if each.endswith(f"/{path}")]:
            return found
    return []


def _count_lines(chunks: Iterator[bytes]) -> int:
    count, last = 0, b"\n"
    for chunk in chunks:
        count, last = count + chunk.count(b"\n"), chunk[-1:] or last
    return count + (last != b"\n")
