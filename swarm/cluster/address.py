"""Addresses that people give: a scheduler to call, and a place to listen."""

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING

from hive.errors import Refusal
from hive.git import try_git
from hive.repo import Repo

if TYPE_CHECKING:
    from socket import socket

THIS_MACHINE = "local"


def checked_address(repo: Repo, text: str | None) -> str | None:
    """None for this machine. Refuses what is known not to work without calling the scheduler."""
    if text is None or (address := text.strip().rstrip("/").lower()) == THIS_MACHINE:
        return None
    found = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-f:]+\]):([0-9]{1,5})", address)
    if not found or not 0 < int(found[1]) < 65_536:
        step = "Give the one that `dask scheduler` prints, such as tcp://build-1:8786."
        raise Refusal("invalid", f"{text[:80]!r} is not a scheduler's address. {step}")
    if find_spec("distributed") is None:
        raise Refusal("unavailable", "--cluster needs Dask. Install Hiveswarm with its `cluster` extra.")
    # A bundle would bring back an LFS file's pointer and leave its content on the host.
    attributes = ("--", ".gitattributes", "*/.gitattributes")
    if try_git(repo.root, "grep", "-q", "^[^#]*filter=lfs", "HEAD", *attributes).returncode == 0:
        raise Refusal(
            "invalid", "This repository uses Git LFS, whose files cannot travel. Leave --cluster out."
        )
    return address


def listen_on(host: str, port: int, step: str) -> "socket":
    """`step` says where the user can choose another address."""
    from socket import AF_INET, AF_INET6, create_server

    if not (name := host.strip(" []")):  # to a socket that means every address, and here an unset variable
        raise Refusal("invalid", f"The address to listen on is empty. {step}")
    try:
        return create_server((name, port), family=AF_INET6 if ":" in name else AF_INET, backlog=2048)
    except (OSError, TypeError) as error:  # the second, for a name that cannot be encoded
        raise Refusal("unavailable", f"Cannot listen on {host[:80]} port {port}: {error}. {step}") from None
