"""Path patterns. Reservations, the plan validator, the scheduler and the scope check all use this code."""

import os
import re
from contextlib import suppress
from functools import cached_property
from typing import Any
from unicodedata import normalize

from hive.errors import Refusal, require_text
from hive.repo import Repo
from mail.paths import braces
from mail.paths.links import Walk, widened
from mail.paths.patterns import BELOW, PathPattern, Shape, common_path, is_named
from mail.paths.segments import Glob, unescape
from mail.paths.spelling import Worktrees, is_wild, looks_like_file

MAX_CHARACTERS = 1_000
_MAX_REMEMBERED = 50_000


class Paths:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self._parsed: dict[str, PathPattern] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Paths, (self.repo,), {"ignores_case": self.ignores_case}

    @cached_property
    def ignores_case(self) -> bool:
        return self.repo.ignores_case

    @cached_property
    def worktrees(self) -> Worktrees:
        return Worktrees(str(self.repo.root), str(self.repo.common_dir))

    def key(self, text: str) -> str:
        """The form in which two spellings of one name are equal."""
        text = normalize("NFC", text)
        return text.casefold() if self.ignores_case else text

    def normalise(self, pattern: str) -> str:
        """The pattern relative to the repository's top, in braces with what it reaches through symlinks."""
        return self._with_targets(self.in_git(pattern))

    def in_git(self, pattern: str) -> str:
        """Like `normalise`, without the targets of symlinks below it. A diff names those separately."""
        require_text("A path", pattern, MAX_CHARACTERS)
        text = pattern.strip()
        if re.search(r"[\x00-\x1f\ud800-\udfff]", text):
            raise Refusal("invalid", f"{pattern!r} has a control character. Give one plain path per entry.")
        if "\\" in re.sub(r"\\[^\w/.]", "", text):
            raise Refusal("invalid", f"{pattern!r} has a backslash. Write `/` between folders.")
        if text.startswith("~/"):
            text = os.path.expanduser(text)
        if text.startswith(top := f"{self.repo.root}/"):  # its own name may hold braces or wildcards
            text = "./" + text.removeprefix(top)
        spelt = (one for choice in braces.expand(text) for one in self.worktrees.spellings(choice))
        choices = list(dict.fromkeys(normalize("NFC", one) for one in spelt))
        as_written = normalize("NFC", text.removeprefix("./"))
        normalised = as_written if braces.expand(as_written) == choices else braces.join(choices)
        self._parse(normalised)  # refuses one that is too intricate
        return normalised

    def _with_targets(self, pattern: str) -> str:
        choices = braces.expand(pattern)
        walks = (Walk(choice, self.worktrees, self.key, self.ignores_case) for choice in choices)
        targets = dict.fromkeys(normalize("NFC", one) for walk in walks for one in walk.beyond_links())
        if not (new := [one for one in targets if one not in choices]):
            return pattern
        # To hold too much is safer than to leave a target out.
        for wider in widened(new):
            joined = braces.join(list(dict.fromkeys([*choices, *wider])))
            with suppress(Refusal):
                if len(joined) <= MAX_CHARACTERS and joined.isprintable():
                    self._parse(joined)
                    return joined
        return "**"

    def overlap(self, a: str, b: str) -> str | None:
        """A path that two normalised patterns both cover, if there can be one."""
        one, other = self._parsed.get(a) or self._parse(a), self._parsed.get(b) or self._parse(b)
        if not (one.prefix.startswith(other.prefix) or other.prefix.startswith(one.prefix)):
            return None
        if b < a:  # the same example in either order
            one, other = other, one
        for first in one.shapes:
            for second in other.shapes:
                if path := self._shared(first, second):
                    return next((text for text in sorted((a, b)) if self.key(text) == path), path)
        return None

    def covers(self, pattern: str, path: str) -> bool:
        """Whether a normalised pattern covers a file. The path is literal, as git prints it."""
        parsed, path = self._parsed.get(pattern) or self._parse(pattern), self.key(path)
        if "{" in pattern and path == self.key(pattern):  # a file that is really called `{a,b}.txt`
            return True
        if not (path + "/").startswith(parsed.prefix):
            return False
        names = path.rstrip("/").split("/")
        return any(
            common_path((*shape, None) if is_named(shape) else shape, names) for shape in parsed.shapes
        )

    def contains(self, outer: str, inner: str) -> bool:
        """Whether one pattern plainly takes in another: it covers the other's path, or its whole folder."""
        outers = braces.expand(outer)
        return all(any(self._contains(one, choice) for one in outers) for choice in braces.expand(inner))

    def _contains(self, outer: str, inner: str) -> bool:
        if outer == inner or not is_wild(inner):
            return outer == inner or self.covers(outer, unescape(inner))
        whole = outer.removesuffix("**").removesuffix("/")
        return not whole or self.prefix_of(inner).startswith(self.key(whole) + "/")

    def prefix_of(self, pattern: str) -> str:
        """What every covered path starts with, once a slash is added to the path."""
        return (self._parsed.get(pattern) or self._parse(pattern)).prefix

    def _parse(self, pattern: str) -> PathPattern:
        if len(self._parsed) > _MAX_REMEMBERED:
            self._parsed.clear()
        parsed = self._parsed[pattern] = PathPattern(self.key(pattern), self.ignores_case)
        return parsed

    def _shared(self, a: Shape, b: Shape) -> str | None:
        for first in self._readings(a, b):
            for second in self._readings(b, a):
                if path := common_path(first, second):
                    return path
        return None

    def _readings(self, shape: Shape, other: Shape) -> list[Shape]:
        """The shape itself and, if it may name a folder, what is below that."""
        if not is_named(shape):
            return [shape]
        # Were every name a possible folder, `README.md` would meet `**/*.py` at `README.md/x.py`.
        is_folder = shape[-1] in other[:-1] or self._may_be_folder(shape)
        return [shape, (*shape, *BELOW)] if is_folder else [shape]

    def _may_be_folder(self, shape: Shape) -> bool:
        names = [part.text if isinstance(part, Glob) else part or "**" for part in shape]
        on_disk = os.path.join(self.repo.root, *names)
        return not os.path.isfile(on_disk) and (not looks_like_file(names[-1]) or os.path.isdir(on_disk))
