"""The coordinator's tools, served to its remote workers by a `swarm mcp --http` that ends with the runner."""

import os
import select
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hive.errors import Refusal
from swarm.cluster.line import Line
from swarm.processes import own_command
from swarm.workspace.site import Site


@contextmanager
def open_gateway(site: Site, host: str, port: int, tls: Any) -> Iterator[Line]:
    """`tls` is Dask's security settings if the cluster uses them, so that tokens are as safe as the rest."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        step = "Set cluster.tools_host to an address of this machine, and cluster.tools_port to a free port."
        raise Refusal(
            "unavailable", f"Cannot listen on {host} port {port}: {error.strerror}. {step}"
        ) from None
    command = [*own_command(), "mcp", "--http", "--role", "worker", "--host", host]
    command += ["--socket", str(listener.fileno())]
    if tls:
        command += [
            "--cert",
            tls.tls_client_cert,
            *(["--key", tls.tls_client_key] if tls.tls_client_key else []),
        ]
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

    with listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield Line(
                host, listener.getsockname()[1], authority=Path(tls.tls_ca_file).read_text() if tls else ""
            )
        finally:
            os.close(ours)
            thread.join()
            os.close(alive)
