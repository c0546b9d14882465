"""Opening a port, with a clear error for an address that cannot be used."""

from socket import AF_INET, AF_INET6, create_server, socket

from hive.errors import Refusal


def listen_on(host: str, port: int, step: str) -> socket:
    """`step` says where the user can choose another address."""
    if not (name := host.strip(" []")):  # to a socket that means every address, and here an unset variable
        raise Refusal("invalid", f"The address to listen on is empty. {step}")
    try:
        return create_server((name, port), family=AF_INET6 if ":" in name else AF_INET, backlog=2048)
    except (OSError, TypeError) as error:  # the second, for a name that cannot be encoded
        raise Refusal("unavailable", f"Cannot listen on {host[:80]} port {port}: {error}. {step}") from None
