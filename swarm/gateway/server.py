"""The runner's side: a port, a token for each turn, and a `swarm mcp --http` that starts on demand."""

import os
import select
import shutil
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hive.private import open_private
from swarm.gateway.client import CONNECT_SECONDS, VARIABLE, CoordinatorClient
from swarm.gateway.listening import listen_on
from swarm.gateway.turn_tokens import TurnTokens, private_file
from swarm.processes import own_command
from swarm.workspace.context import RunContext

if TYPE_CHECKING:
    from swarm.agents import AgentSpec

LOOPBACK = "127.0.0.1"
RESTART_SECONDS = 1.0


class Gateway:
    """Any thread may use it."""

    def __init__(self, folder: Path, address: CoordinatorClient) -> None:
        self._folder = folder
        self._address = address

    @contextmanager
    def client_for(self, name: str, doer: "AgentSpec | str | None") -> Iterator[CoordinatorClient]:
        """A client that acts as `name` until the block ends."""
        # An agent client runs our hooks around every tool call. A plain command may never call at all.
        if doer is not None and not isinstance(doer, str) and doer.protocol != "command":
            with suppress(OSError):  # a connection starts the server; if none works, its caller will say so
                socket.create_connection((self._address.host, self._address.port), CONNECT_SECONDS).close()
        with TurnTokens(self._folder).issue(name) as token:
            yield self._address._replace(token=token)

    @contextmanager
    def variables_for(self, name: str, doer: "AgentSpec | str | None") -> Iterator[dict[str, str]]:
        """The same for a process on this machine, as what to add to its environment."""
        with self.client_for(name, doer) as client, variables_of(client, self._folder) as variables:
            yield variables


@contextmanager
def variables_of(client: CoordinatorClient, folder: Path) -> Iterator[dict[str, str]]:
    """The variable that gives a process this client, through a file in `folder`."""
    with private_file(folder / f"client-{os.urandom(8).hex()}.json", client.to_json()) as path:
        yield {VARIABLE: str(path)}


@contextmanager
def open_gateway(
    context: RunContext, host: str = LOOPBACK, port: int = 0, tls: Any = None
) -> Iterator[Gateway]:
    """`tls` is Dask's security settings if a cluster uses them, so that tokens are as safe as the rest."""
    step = "Set cluster.tools_host to an address of this machine, and cluster.tools_port to a free port."
    if (host, port) == (LOOPBACK, 0):
        step = "Workers call their runner there, so allow connections on the loopback interface."
    folder = context.logs / "gateway"
    shutil.rmtree(folder, ignore_errors=True)  # the tokens of a runner that was killed
    folder.mkdir(mode=0o700)

    def path_of(name: str, pem: str) -> Path:
        """Dask's settings hold a file's name or its content, and a key must not be an argument."""
        if "\n" not in pem:
            return Path(pem).absolute()
        (folder / name).write_text(pem, encoding="utf-8")
        return folder / name

    try:
        options = ["--role", "worker", "--host", host, "--turn-tokens", str(folder)]
        authority = ""
        if tls:
            options += ["--cert", str(path_of("cert.pem", tls.tls_client_cert))]
            if tls.tls_client_key:
                options += ["--key", str(path_of("key.pem", tls.tls_client_key))]
            authority = path_of("authority.pem", tls.tls_ca_file).read_text("ascii", "ignore")
        with listen_on(host, port, step) as listener, _serving(context, listener, options):
            address = CoordinatorClient(
                host, listener.getsockname()[1], "", authority, str(context.common_dir)
            )
            yield Gateway(folder, address)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _serving(context: RunContext, listener: socket.socket, options: list[str]) -> Iterator[None]:
    """Start the server when someone first calls, and again if it dies. It ends when the runner does."""
    command = [*own_command(), "mcp", "--http", "--socket", str(listener.fileno()), *options]
    closed, held = os.pipe()  # the server's standard input, which closes however the runner ends

    def serve() -> None:
        while closed not in _readable([closed, listener.fileno()]):
            # If the disk is full, say, the callers are told below, and the next one tries again.
            with suppress(OSError), open_private(context.logs / "tools.log") as log:
                subprocess.run(
                    command,
                    cwd=context.root,
                    stdin=closed,
                    stdout=log,
                    stderr=log,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,  # Ctrl-C is for the runner, whose workers may still call
                )
            # If it could not even start, its callers would otherwise wait until they time out.
            while _readable([listener.fileno()], 0):
                listener.accept()[0].close()
            _readable([closed], RESTART_SECONDS)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield
    finally:
        os.close(held)
        thread.join()
        os.close(closed)


def _readable(descriptors: list[int], seconds: float | None = None) -> list[int]:
    poll = select.poll()  # `select` refuses a descriptor above 1023, which a large run reaches
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(None if seconds is None else seconds * 1000)]
