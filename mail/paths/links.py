"""What a wildcard or a folder reaches through the symlinks below it."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from hive.git import try_git
from mail.paths.segments import Segment, common_name, parse, unescape
from mail.paths.spelling import Worktrees, escape, is_wild

_ENTRIES_BEFORE_ASKING_GIT = 5_000  # reading this many costs less than starting it


class Walk:
    """One pattern, without braces, followed over the disk. A place is how many of its parts are matched."""

    def __init__(self, pattern: str, worktrees: Worktrees, key: Callable[[str], str], fold: bool) -> None:
        self.worktrees, self.key = worktrees, key
        self.written = pattern.split("/")
        self.parts = self.written if is_wild(self.written[-1]) else [*self.written, "**"]  # may be a folder
        self.segments: list[Segment | None] = [
            None if part == "**" else parse(key(part), fold) for part in self.parts
        ]

    def beyond_links(self) -> list[str]:
        """Patterns for the files that it matches by a symlink's name and not by their own."""
        end = len(self.parts)
        plain = next(at for at, part in enumerate(self.parts) if is_wild(part) or "[" in part)
        top = unescape("/".join(self.parts[:plain]))
        if os.path.islink(os.path.join(self.worktrees.root, top)):
            return []  # its target is a spelling of its own
        pending = [(top, plain)]
        seen, found = set(pending), set()
        while pending:
            for link, places in self._links(*pending.pop()):
                real = os.path.realpath(os.path.join(self.worktrees.root, link))
                for target in self.worktrees.locate(real):
                    if ".git" in target.lower().split("/"):
                        continue
                    new = places - self._after({0}, target.split("/") if target else [])
                    if end in new and not os.path.isdir(real):
                        found.add(escape(target))
                    for place in new - {end} if not os.path.isfile(real) else ():
                        if place - 1 in new and self.segments[place - 1] is None:
                            continue  # the `**` before it takes this in
                        found.add("/".join(filter(None, [escape(target), *(self.written[place:] or ["**"])])))
                        if (target, place) not in seen:
                            seen.add((target, place))
                            pending.append((target, place))
        return sorted(found)

    def _links(self, top: str, place: int) -> Iterator[tuple[str, set[int]]]:
        """Each symlink below a folder that the pattern enters there, and the places that it leads to."""
        pending, read = [(top, {place})], 0
        while pending:
            folder, places = pending.pop()
            if read > _ENTRIES_BEFORE_ASKING_GIT and self._is_ignored(folder, top):
                continue
            for entry in _entries(os.path.join(self.worktrees.root, folder)):
                read += 1
                if entry.is_file(follow_symlinks=False) or entry.name == ".git":
                    continue
                path, after = os.path.join(folder, entry.name), self._after(places, [entry.name])
                if not entry.is_symlink():
                    pending += [(path, after)] if after - {len(self.parts)} else []
                elif after and not self._is_ignored(folder, top):
                    yield path, after

    def _after(self, places: set[int], names: Iterable[str]) -> set[int]:
        for name in map(self.key, names):
            before, places = self._past_stars(places) - {len(self.parts)}, set()
            for place in before:
                if (segment := self.segments[place]) is None:
                    places |= {place, place + 1}
                elif common_name(name, segment):
                    places.add(place + 1)
        return self._past_stars(places)

    def _past_stars(self, places: set[int]) -> set[int]:
        places = set(places)
        for place, segment in enumerate(self.segments):
            # `src/**` is what is in src, so a last `**` must match something.
            if segment is None and place in places and place != len(self.written) - 1:
                places.add(place + 1)
        return places

    def _is_ignored(self, folder: str, top: str) -> bool:
        """Were node_modules entered, a package's folder would take in every package that it uses."""
        while len(folder) > len(top):
            if f"{folder}/" in self._ignored:
                return True
            folder = os.path.dirname(folder)
        return False

    @cached_property
    def _ignored(self) -> set[str]:
        # Unlike ls-files, status leaves out a folder that merely holds nothing but ignored files.
        asked = ("--no-optional-locks", "status", "--porcelain", "-z", "--ignored=matching", "-unormal")
        listed = try_git(self.worktrees.root, *asked, "--ignore-submodules").stdout.split("\0")
        return {line[3:] for line in listed if line.startswith("!! ")}


def widened(patterns: list[str]) -> Iterator[list[str]]:
    """The patterns, then ever fewer and wider ones that take them in."""
    yield patterns
    split = [pattern.split("/") for pattern in patterns]
    for depth in reversed(range(max(map(len, split), default=0))):
        wider = ("/".join([*parts[:depth], "**"] if len(parts) > depth else parts) for parts in split)
        yield list(dict.fromkeys(wider))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:  # a file, or nothing yet
        return []
