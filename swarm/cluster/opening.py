"""Connecting a run to its cluster."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import distributed

from hive.config import PROJECT_FILE
from hive.errors import Refusal
from hive.git import git, try_git
from swarm.cluster.executor import ClusterExecutor
from swarm.cluster.host import ClusterConnection
from swarm.cluster.host_pool import HostPool
from swarm.cluster.messages import RunSettings
from swarm.cluster.notices import RunNotices
from swarm.cluster.transfer import Transfer
from swarm.config import Config
from swarm.gateway.server import open_gateway
from swarm.records.record import Record
from swarm.workspace.commits import work_refs
from swarm.workspace.context import RunContext

CONNECT_SECONDS = 10


@contextmanager
def open_cluster(
    record: Record, context: RunContext, address: str, config: Config
) -> Iterator[ClusterExecutor]:
    with ExitStack() as stack:
        dask = stack.enter_context(_connect(address, context.run))
        listen_at = config.cluster.tools_host or _address_facing(address)
        tls = dask.security if address.startswith("tls://") else None
        gateway = stack.enter_context(open_gateway(context, listen_at, config.cluster.tools_port, tls))
        notices = stack.enter_context(closing(RunNotices(record.store.repo, context.run)))
        packs = stack.enter_context(TemporaryDirectory(dir=context.logs, ignore_cleanup_errors=True))
        transfer = Transfer(context.root, Path(packs), work_refs(context.run))
        settings = _settings(context, record.run.base, config)
        hosts = HostPool(ClusterConnection(dask, settings, transfer, notices), config.cluster.wait_for_hosts)
        stack.callback(lambda: hosts.close(is_over=record.run.status == "completed"))
        yield ClusterExecutor(context, gateway, hosts)


@contextmanager
def _connect(address: str, run: str) -> Iterator[Any]:
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False, name=f"hiveswarm-{run}")
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        said = f"The scheduler at {address} cannot be used: {error.__cause__ or error}."
        step = f"Check that it runs, and Dask's TLS settings. Then run `swarm orchestrate resume {run}`"
        raise Refusal("unavailable", f"{said} {step}, with --cluster to name another.") from None
    try:
        yield client
    finally:
        with suppress(OSError):  # the scheduler has gone already
            client.close(timeout=2)


def _address_facing(scheduler: str) -> str:
    """This machine's address on the route to the scheduler."""
    host, _, port = scheduler.rpartition("/")[2].rpartition(":")
    with socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS) as connection:
        return str(connection.getsockname()[0])


def _settings(context: RunContext, base: str, config: Config) -> RunSettings:
    shallow = context.common_dir / "shallow"
    return RunSettings(
        run=context.run,
        first_commit=git(context.root, "rev-list", "--first-parent", "--max-parents=0", base),
        shallow=shallow.read_text() if shallow.exists() else "",
        config=try_git(context.root, "cat-file", "blob", f"{base}:{PROJECT_FILE}").stdout.removeprefix(
            "\ufeff"
        ),
        excludes=context.git.excludes,
        setup=context.setup,
        copied=config.worktree.copied,
        gate_seconds=context.gate_seconds,
        lost_after=config.cluster.lost_after,
    )
