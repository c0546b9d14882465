"""The values that must not leave this machine: those of the project's local files and of our environment."""

import json
import os
import re
from binascii import b2a_base64
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from hive.config import PROJECT_FILE, config_files, read_toml, user_file
from hive.credentials import MASK
from hive.env_files import read_env_file
from hive.errors import Refusal
from hive.git import try_git
from hive.private import open_private
from hive.repo import Repo
from hive.secrets_rules import secrets_in
from hive.settings_files import is_settings_file, read_settings

_ENV_FILE_LIST = "env-files"
_BASE64_LINE = 76  # where the `base64` program wraps its output
_MIN_LAST_LINE = 8  # a shorter end of a wrapped value could be any text

Committed = Callable[[Collection[str]], Collection[str]]  # which of these values the project holds itself


class Secrets:
    """Values to mask, each with where it is from, such as "API_KEY in .env". No value holds a line end.

    A value that the project has committed is no secret. To find that out is a search of all its files, so
    `committed` is not asked until one of the values turns up.
    """

    def __init__(self, candidates: Mapping[str, str] = {}, committed: Committed = lambda _: ()) -> None:
        self.candidates = candidates
        self._committed = committed

    def __bool__(self) -> bool:
        return bool(self.candidates)

    @cached_property
    def values(self) -> Mapping[str, str]:
        public = self._committed(self.candidates)
        return {value: source for value, source in self.candidates.items() if value not in public}

    @cached_property
    def spellings(self) -> dict[bytes, str]:
        """Each way to write a value -> the value. The longest is first, since it may hold a shorter one."""
        pairs = [(_encode(spelling), value) for value in self.candidates for spelling in spellings_of(value)]
        return dict(sorted(pairs, key=lambda pair: -len(pair[0])))

    def without(self, values: Collection[str]) -> "Secrets":
        return Secrets({value: source for value, source in self.values.items() if value not in values})

    def found_in(self, data: bytes) -> list[str]:
        return [value for form, value in self.spellings.items() if form in data and value in self.values]

    def mask(self, text: str) -> str:
        if not self:
            return text
        return self.mask_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def mask_bytes(self, data: bytes, mask: str = MASK) -> bytes:
        for spelling, value in self.spellings.items():
            if spelling in data and value in self.values:
                data = data.replace(spelling, mask.encode())
        return data

    def mask_data(self, data: Any, keep: Collection[str] = ()) -> Any:
        """JSON data with its texts masked. Keys stay as they are, and so do the values of those in `keep`."""
        if not self:
            return data
        if isinstance(data, dict):
            return {key: part if key in keep else self.mask_data(part, keep) for key, part in data.items()}
        if isinstance(data, list | tuple):
            return [self.mask_data(part, keep) for part in data]
        return self.mask(data) if isinstance(data, str) else data

    def split(self, data: bytes) -> tuple[bytes, bytes]:
        """Cut a stream's data where no value is cut. The rest, part of a line, must wait for what follows."""
        longest = len(next(iter(self.spellings), b" "))
        line = data.rfind(b"\n") + 1
        cut, before = max(line, len(data) - longest + 1), None
        while line < cut != before:
            before = cut
            for spelling in self.spellings:
                start = data.find(spelling, max(cut - len(spelling) + 1, 0), cut + len(spelling) - 1)
                cut = start if start >= 0 else cut
        return data[:cut], data[cut:]

    def whole_pieces(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The same bytes, cut so that no value lies across two pieces."""
        rest = b""
        for chunk in chunks:
            piece, rest = self.split(rest + chunk)
            yield piece
        yield rest


NO_SECRETS = Secrets()


class ProjectSecrets:
    """Those of the env files at the root, of `[agents]` and of this process's environment.

    A run passes the `local_files` that it copies, and the env and settings files among them count too.
    Other callers have no time to search the checkout, so they use the list that `remember_env_files` left.
    """

    def __init__(self, repo: Repo, local_files: Sequence[str] | None = None) -> None:
        self._repo = repo
        self._local_files = local_files
        self._known: tuple[dict[str, tuple[int, int] | None], Secrets] = {}, NO_SECRETS

    def current(self) -> Secrets:
        """A file that has changed is read again. Its old values stay secret, since copies may hold them."""
        stamps, secrets = self._known
        if not stamps or any(_stamp(path) != stamp for path, stamp in stamps.items()):
            repo, env_files = self._repo, list(_env_files(self._repo, self._local_files))
            paths = [repo.root, repo.root / PROJECT_FILE, user_file(), repo.state_dir / _ENV_FILE_LIST]
            stamps = {str(path): _stamp(str(path)) for path in (*paths, *(path for _, path in env_files))}
            if (found := self._read(env_files)).keys() - secrets.candidates.keys():
                secrets = Secrets({**secrets.candidates, **found}, self._committed)
            self._known = stamps, secrets
        return secrets

    def _read(self, env_files: list[tuple[str, Path]]) -> dict[str, str]:
        found: dict[str, str] = {}

        def add(secrets: Iterable[tuple[str, str]], place: str) -> None:
            for name, secret in secrets:
                found.setdefault(secret, f"{name} in {place}")

        for name, path in env_files:
            add(_secrets_of_file(path, _stamp(str(path))), name)
        for path in config_files(self._repo):
            add(_secrets_among(_agent_variables(path), in_file=True), path.name)
        add(_secrets_among(os.environ.items(), in_file=False), "the environment")
        return found

    def _committed(self, values: Collection[str]) -> set[str]:
        root = self._repo.root

        def git(*args: str, stdin: str = "") -> str:
            return try_git(root, *args, stdin=stdin, env={"GIT_NO_LAZY_FETCH": "1"}).stdout

        # A development password is often the project's name, which is in every path that we store.
        return held_by(git, ["HEAD"], values) | {value for value in values if value in root.parts}


def _secrets_among(variables: Iterable[tuple[str, str]], *, in_file: bool) -> list[tuple[str, str]]:
    return [
        (name, secret) for name, value in variables for secret in secrets_in(name, value, in_file=in_file)
    ]


@lru_cache(maxsize=4096)
def _secrets_of_file(path: Path, _stamp: tuple[int, int] | None) -> list[tuple[str, str]]:
    is_env = is_env_file(path.name)
    return _secrets_among(read_env_file(path) if is_env else read_settings(path), in_file=is_env)


def remember_env_files(repo: Repo, local_files: Sequence[str]) -> None:
    """Every command that writes reads these files, so a settings file that holds no secret is left out."""
    paths = {name: repo.root / name for name in _worth_reading(local_files)}
    names = [
        name for name, path in paths.items() if is_env_file(name) or _secrets_of_file(path, _stamp(str(path)))
    ]
    draft = repo.state_dir / f"{_ENV_FILE_LIST}.{os.urandom(4).hex()}"
    with open_private(draft) as file:
        file.write(b"".join(os.fsencode(name) + b"\0" for name in names))
    draft.replace(repo.state_dir / _ENV_FILE_LIST)


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ctime_ns, found.st_size


def held_by(git: Callable[..., str], commits: Sequence[str], values: Collection[str]) -> set[str]:
    """Those of the values that are in a file or a path of one of the commits."""
    if not values or not commits:
        return set()
    # The values go by standard input, since anyone on the machine can read a command line.
    search = ("grep", "--no-color", "--no-recurse-submodules", "-ahoF", "-f", "-", *commits, "--")
    text = git(*search, stdin="".join(f"{value}\n" for value in values))
    text += "".join(git("ls-tree", "-rz", "--name-only", commit) for commit in commits)
    return {value for value in values if value in text}


def is_env_file(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return name.startswith((".env.", ".env-", ".env_", ".dev.vars")) or name.endswith((".env", ".envrc"))


def _worth_reading(local_files: Sequence[str]) -> list[str]:
    return [*filter(is_env_file, local_files), *filter(is_settings_file, local_files)]


def _env_files(repo: Repo, local_files: Sequence[str] | None) -> Iterator[tuple[str, Path]]:
    names = _worth_reading(local_files or ())
    if local_files is None:
        with suppress(FileNotFoundError):
            names = os.fsdecode((repo.state_dir / _ENV_FILE_LIST).read_bytes()).split("\0")[:-1]
    # A linked worktree of the user's often has no env file of its own.
    main = repo.common_dir.parent if repo.common_dir.name == ".git" else repo.root
    for root in dict.fromkeys([repo.root, main]):
        with suppress(OSError):
            for name in dict.fromkeys([*sorted(filter(is_env_file, os.listdir(root))), *names]):
                yield name, root / name


def _agent_variables(config: Path) -> Iterator[tuple[str, str]]:
    # A file with a fault starts no agent, and the command that needs the file reports the fault.
    with suppress(Refusal, OSError, AttributeError):
        if b"env" in config.read_bytes():
            for agent in read_toml(config).get("agents", {}).values():
                yield from ((name, str(value)) for name, value in agent.get("env", {}).items())


def spellings_of(value: str) -> set[str]:
    """The value as it is, escaped, in hexadecimal and in base64."""
    data = _encode(value)
    return _escaped(value) | {data.hex(), data.hex().upper()} | _in_base64(data)


def _in_base64(data: bytes) -> set[str]:
    """The characters that the value alone decides, at each of the three places where it can start."""
    forms = set()
    for offset in range(3):
        encoded = b2a_base64(bytes(offset) + data, newline=False).decode()
        forms.add(encoded[(offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3])
        if offset == 0 and len(encoded) > _BASE64_LINE:
            whole = encoded[: len(data) * 4 // 3]
            lines = (whole[at : at + _BASE64_LINE] for at in range(0, len(whole), _BASE64_LINE))
            forms |= {line for line in lines if len(line) >= _MIN_LAST_LINE}
    return forms | {form.replace("+", "-").replace("/", "_") for form in forms}


def _escaped(value: str) -> set[str]:
    """The value as it is, in JSON, in JSON that is inside JSON, and in a URL."""
    if value.isascii() and value.replace("-", "").replace("_", "").isalnum():
        return {value}
    from urllib.parse import quote, quote_plus

    forms = {value}
    for _ in range(2):
        forms |= {json.dumps(form, ensure_ascii=ascii)[1:-1] for form in forms for ascii in (True, False)}
    escaped = json.dumps(value)[1:-1]
    as_go_does = escaped.replace("&", "\\u0026").replace("<", "\\u003c").replace(">", "\\u003e")
    in_urls = {quote(_encode(value), safe) for safe in ("", "/", "!'()*")} | {quote_plus(_encode(value))}
    in_urls |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls}
    return forms | in_urls | {as_go_does, escaped.replace("/", "\\/")}


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
