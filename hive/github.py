"""GitHub's API, through the person's own `gh`, so that their login and their host apply."""

import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from hive.credentials import scrub
from hive.errors import Refusal
from hive.git import environment, git
from hive.parsing import parse_json
from hive.times import iso_seconds

REQUEST_SECONDS = 120
MAX_TRIES = 3
MAX_WAIT_SECONDS = 10  # a rate limit that lasts longer is left to the caller
MAX_RESET_SECONDS = 86_400  # GitHub's limits last an hour, so a later time is a mistake
PAGE_INFO = "pageInfo { hasNextPage endCursor }"
WRITERS = ("ADMIN", "MAINTAIN", "WRITE")
_PLAIN = {"NO_COLOR": "1", "CLICOLOR_FORCE": "0", "GH_FORCE_TTY": "", "GH_PROMPT_DISABLED": "1"}
_PASSING_FAULTS = (502, 503, 504)
# Of the fields that are read by subscript, those that GitHub may leave null, as for a deleted user.
_NULLABLE = frozenset(
    {"author", "conclusion", "databaseId", "defaultBranchRef", "headRepository", "line", "mergeCommit"}
    | {"mergedAt", "pullRequestReview", "statusCheckRollup", "viewerPermission"}
)
# Every other field that has no fields of its own is text.
_SCALARS: dict[str, type] = {
    **dict.fromkeys(("databaseId", "line", "number", "totalCount"), int),
    **dict.fromkeys(("authorCanPushToRepository", "hasNextPage", "isMinimized", "isResolved"), bool),
    "viewerDidAuthor": bool,
}

Node = dict[str, Any]
T = TypeVar("T")


class _Reply(Node):
    """An object in a reply. To read a field that it lacks is a `Refusal`, so nothing acts on half a reply."""

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key)) is None and not (key in _NULLABLE and key in self):
            raise Refusal("unavailable", f"GitHub's reply has no `{key}`. Try again later.")
        return value


class GitHub:
    """One repository. By default it is the one that gh picks from git's remotes: a fork's is `upstream`.

    A failure is a `Refusal` whose details have the HTTP `status` and, after a rate limit, `retry_at`.
    """

    def __init__(self, root: Path, repository: str | None = None, seconds: float = REQUEST_SECONDS) -> None:
        self.root, self._seconds = root, seconds
        self._writers: dict[str, bool] = {}
        # Unlike `gh api`, this command follows the host of the repository's remote.
        done = self._gh("repo", "view", "--json", "url", "--", *filter(None, [repository]))
        if done.returncode:
            raise _failure(done.stderr, 0, {})
        self.url: str = _field(done.stdout, "url", str)
        if self.url.count("/") < 2:
            raise _unexpected(done.stdout)
        self.host, self.owner, self.name = self.url.split("/")[-3:]

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    def graphql(self, query: str, **variables: object) -> Node:
        body = json.dumps({"query": query, "variables": variables})
        # A mutation that timed out may have been carried out, so only a query is sent again.
        text = self._request("graphql", "--input", "-", body=body, may_repeat=query.startswith("query"))
        data = _field(text, "data", _Reply)
        # A field is an object if the query selects fields from it. One with an alias goes by that.
        objects = re.findall(r"\b(\w+)(?:: \w+)?(?:\([^()]*\))? ?\{", query)
        _check_types(data, _SCALARS | dict.fromkeys(objects, dict) | {"nodes": list})
        return data

    def repository(self, selection: str, after: str | None = None, full_name: str = "") -> Node:
        """Fields of the repository, or of another on its host. The selection may page with `$after`."""
        owner, name = (full_name or self.full_name).split("/")
        cursor = ", $after: String" if "$after" in selection else ""
        head = f"query($owner: String!, $name: String!{cursor})"
        query = f"{head} {{ repository(owner: $owner, name: $name) {{ {selection} }} }}"
        return _Reply(self.graphql(query, owner=owner, name=name, after=after)["repository"])

    def mutate(self, name: str, selection: str = "clientMutationId", **given: object) -> Node:
        kind = f"{name[0].upper()}{name[1:]}Input"
        query = f"mutation($input: {kind}!) {{ {name}(input: $input) {{ {selection} }} }}"
        return _Reply(self.graphql(query, input=given)[name])

    def all_nodes(self, owner: Node, kind: str, field: str, fields: str) -> Iterator[Node]:
        """All of a node's connection, whose first page came with the node. `kind` is the node's type."""
        page = owner[field]
        yield from filter(None, page["nodes"])
        selection = (
            f"... on {kind} {{ {field}(first: 100, after: $after) {{ nodes {{ {fields} }} {PAGE_INFO} }} }}"
        )
        query = f"query($id: ID!, $after: String) {{ node(id: $id) {{ {selection} }} }}"
        while page["pageInfo"]["hasNextPage"]:
            page = self.graphql(query, id=owner["id"], after=page["pageInfo"]["endCursor"])["node"][field]
            yield from filter(None, page["nodes"])

    def get(self, path: str) -> str:
        """The body of a REST resource under the repository."""
        return self._request(f"repos/{self.full_name}/{path}", may_repeat=True)

    def can_write(self, login: str) -> bool:
        """False too where GitHub will not say, as to a caller who has no write access themselves."""
        if login not in self._writers:
            try:
                path = f"collaborators/{quote(login, safe='')}/permission"
                found = _field(self.get(path), "permission", str)
            except Refusal as refusal:
                if "retry_at" in refusal.details or refusal.details.get("status") not in (403, 404):
                    raise
                found = "admin" if login.lower() == self.owner.lower() else "none"
            self._writers[login] = found.upper() in WRITERS
        return self._writers[login]

    def number_of(self, url: str) -> int | None:
        """None unless it is the address of one of this repository's pull requests."""
        found = re.fullmatch(rf"{re.escape(self.url)}/pull/(\d{{1,9}})", url, re.IGNORECASE)
        return int(found[1]) if found else None

    def remotes(self) -> dict[str, str]:
        """Git's remotes, each with the OWNER/NAME in its address."""
        return {remote: self.name_of(remote) for remote in git(self.root, "remote").split()}

    def name_of(self, remote: str, *, push: bool = False) -> str:
        address = git(self.root, "remote", "get-url", *(["--push"] if push else []), "--", remote)
        return "/".join(re.split("[/:]", address.rstrip("/").removesuffix(".git"))[-2:])

    def _request(self, *args: str, body: str = "", may_repeat: bool) -> str:
        for tried in range(1, MAX_TRIES + 1):
            done = self._gh("api", "--include", "--hostname", self.host, *args, stdin=body)
            head, _, text = done.stdout.partition("\n\n")
            if not done.returncode:
                return text
            from email.parser import HeaderParser  # slow to import, and every command on runs loads this file

            first, _, rest = head.partition("\n")
            status = int(found[1]) if (found := re.match(r"HTTP/\S+ (\d{3})", first)) else 0
            headers = {name.lower(): value for name, value in HeaderParser().parsestr(rest).items()}
            refusal = _failure(done.stderr, status, headers)
            if isinstance(retry_at := refusal.details.get("retry_at"), float):
                wait = retry_at - time.time()
            elif may_repeat and status in _PASSING_FAULTS:
                wait = 0.25 * 2**tried
            else:
                break
            if wait > MAX_WAIT_SECONDS or tried == MAX_TRIES:
                break
            time.sleep(max(wait, 0))
        raise refusal

    def _gh(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                ["gh", *args],
                cwd=self.root,
                env=environment(_PLAIN),
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self._seconds,
            )
        except FileNotFoundError:
            step = "Install GitHub's command line and run `gh auth login`."
            raise Refusal("unavailable", f"gh is not on PATH. {step}") from None
        except subprocess.TimeoutExpired:
            raise Refusal(
                "unavailable", f"gh gave no answer in {self._seconds:g} seconds. Try again."
            ) from None


def _field(reply: str, key: str, kind: type[T]) -> T:
    """A proxy's login page, or a wrapper of gh that prints a notice, succeeds with other text."""
    with suppress(ValueError, AttributeError):
        if isinstance(value := parse_json(reply, object_hook=_Reply).get(key), kind):
            return value
    raise _unexpected(reply)


def _check_types(node: Node, kinds: dict[str, type]) -> None:
    for key, value in node.items():
        kind = kinds.get(key, str)
        inner = value if isinstance(value, list) else [value] if isinstance(value, dict) else []
        if not isinstance(value, kind | None) or not all(isinstance(each, dict | None) for each in inner):
            raise _unexpected(json.dumps({key: value}))
        for each in filter(None, inner):
            _check_types(each, kinds)


def _unexpected(reply: str) -> Refusal:
    said = scrub(" ".join(reply[:1000].split()))[:200]
    return Refusal("unavailable", f"gh gave an unexpected reply: {said!r}. Check `gh repo view --json url`.")


def _failure(output: str, status: int, headers: dict[str, str]) -> Refusal:
    said = scrub(" ".join(output.split()).removeprefix("gh: "))[:400].rstrip(".")
    if status != 429 and not re.search("rate limit|submitted too quickly", said, re.IGNORECASE):
        is_ours = status in (0, 401, 403, 404) or "Could not resolve" in said
        step = " Check `gh auth status` and `gh repo view`." if is_ours else ""
        step = " Try again later." if status >= 500 else step
        return Refusal("unavailable", f"GitHub: {said}.{step}", status=status)
    if headers.get("retry-after", "").isdecimal():
        retry_at = time.time() + float(headers["retry-after"])
    elif headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        retry_at = float(headers["x-ratelimit-reset"])
    else:
        retry_at = time.time() + 60  # what GitHub asks for when it names no time
    retry_at = min(retry_at, time.time() + MAX_RESET_SECONDS)
    step = f"Try again later, after {iso_seconds(retry_at)}."
    return Refusal("unavailable", f"GitHub: {said}. {step}", status=status, retry_at=retry_at)
