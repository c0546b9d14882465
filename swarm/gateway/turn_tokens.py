"""The tokens that a runner gives out, each for one turn.

They are files that only that runner's server reads. So they cost no write to the database, and none of them
works after the runner has gone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hive.private import open_private
from swarm.gateway.bearer import Bearer, hash_of, new_token


class TurnTokens:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def issue(self, name: str) -> Iterator[str]:
        token = new_token()
        with private_file(self.folder / hash_of(token), name):
            yield token

    def bearer_of(self, token: str) -> Bearer | None:
        try:
            return Bearer((self.folder / hash_of(token)).read_text("utf-8"), "worker")
        except FileNotFoundError:
            return None


@contextmanager
def private_file(path: Path, text: str) -> Iterator[Path]:
    """A file that no other user can read, for the length of the block."""
    try:
        with open_private(path, "wb") as file:
            file.write(text.encode())
        yield path
    finally:
        path.unlink(missing_ok=True)
