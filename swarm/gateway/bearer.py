"""A bearer token, and who it stands for."""

import hashlib
import secrets
from typing import NamedTuple


class Bearer(NamedTuple):
    name: str
    role: str


def new_token() -> str:
    return f"hsw_{secrets.token_urlsafe(32)}"


def hash_of(token: str) -> str:
    """A token is 256 random bits, so it needs neither salt nor a slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()
