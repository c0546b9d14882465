"""The coordinator's tools, served to its remote workers by a `swarm mcp --http` that ends with the runner."""

import os
import select
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from swarm.cluster.address import listen_on
from swarm.cluster.line import Line
from swarm.processes import own_command
from swarm.workspace.site import Site


@contextmanager
def open_gateway(site: Site, host: str, port: int, tls: Any) -> Iterator[Line]:
    """`tls` is Dask's security settings if the cluster uses them, so that tokens are as safe as the rest."""
    step = "Set cluster.tools_host to an address of this machine, and cluster.tools_port to a free port."
    with listen_on(host, port, step) as listener, ExitStack() as files:

        def path_of(pem: str) -> str:
            """Dask's settings hold a file's name or its content, and a key must not be an argument."""
            if "\n" not in pem:
                return os.path.abspath(pem)
            file = files.enter_context(tempfile.NamedTemporaryFile(dir=site.worktrees, buffering=0))
            file.write(pem.encode())
            return file.name

        options = ["--role", "worker", "--host", host]
        if tls:
            options += ["--cert", path_of(tls.tls_client_cert)]
            options += ["--key", path_of(tls.tls_client_key)] if tls.tls_client_key else []
        authority = Path(path_of(tls.tls_ca_file)).read_text("ascii", "ignore") if tls else ""
        with _serving(site, listener, options):
            yield Line(host, listener.getsockname()[1], authority=authority)


@contextmanager
def _serving(site: Site, listener: socket.socket, options: list[str]) -> Iterator[None]:
    command = [*own_command(), "mcp", "--http", "--socket", str(listener.fileno()), *options]
    alive, ours = os.pipe()

    def serve() -> None:
        """Start the server when someone first calls, and again if it dies."""
        with (site.logs / "tools.log").open("ab") as log:
            while alive not in select.select([alive, listener.fileno()], [], [])[0]:
                subprocess.run(
                    command,
                    cwd=site.root,
                    stdin=alive,
                    stdout=log,
                    stderr=log,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,  # Ctrl-C is for the runner, whose workers may still call
                )
                select.select([alive], [], [], 1)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield
    finally:
        os.close(ours)
        thread.join()
        os.close(alive)
