"""One turn of any agent, from start to reply."""

import threading
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from hive.errors import Refusal
from swarm.agents.base import AgentSpec, OnAction, Reply, TurnRequest, Usage
from swarm.agents.versions import client_version, is_opencode_2

if TYPE_CHECKING:
    from swarm.agents.turn import Turn

MAX_STARTS = 5


def run_agent(spec: AgentSpec, request: TurnRequest, stop: threading.Event, on_action: OnAction) -> Reply:
    """Run the turn within its limits. A client's failure is a reply, never an exception."""
    from swarm.agents.login import Login
    from swarm.processes import run_process
    from swarm.sandbox.client_settings import SettingsWatch

    adapter, spent = _adapter(spec, request, stop), Usage()
    first = adapter(spec, request, on_action)
    settings = SettingsWatch(first.sandbox, spec.names, first.inherited)
    for _ in range(MAX_STARTS):
        turn = adapter(spec, request, on_action)
        # A turn that starts again has still spent what it had.
        turn.usage, turn.answered = spent, bool(spent.tokens)
        if (
            spec.subscription is None
            and Login(spec, request.cwd, dict(request.env), turn.sandbox).is_subscription()
        ):
            turn.spec = replace(spec, subscription=True)
        # What we hand the client stays out of the worktree, since the runner commits all it finds there.
        with TemporaryDirectory(prefix="hiveswarm-") as scratch:
            try:
                launch = turn.launch(Path(scratch))
            except Refusal as refusal:
                return Reply("client_fault", detail=f"{spec.label} cannot start. {refusal}")
            ended = run_process(
                launch.argv,
                cwd=request.cwd,
                env={**turn.environment, **launch.env},
                owner=request.owner,
                log=request.log,
                seconds=request.limits.seconds,
                stop=stop,
                stdin=launch.stdin,
                on_line=turn.on_line,
                on_error_line=turn.on_error_line,
                give_up=turn.must_stop,
                unlogged=turn.heartbeat,
                interrupt=turn.reports_on_interrupt,
                secrets=request.secrets,
                sandbox=turn.sandbox.allowing(Path(scratch)),
            )
            turn.clean_up()
        again = turn.without_schema(ended)
        if not again and (said := turn.rejection(ended)):
            return Reply("client_fault", detail=_rejected(spec, request, stop, said), usage=Usage(0, 0.0))
        if stop.is_set() or (again := again or turn.next_start(ended)) is None:
            break
        request, spent = again, turn.usage
    # A client that streams its answer can send a secret in pieces, which only the whole text shows.
    reply = replace(turn.reply(ended), warning=settings.warning())
    return replace(reply, text=request.secrets.mask(reply.text), detail=request.secrets.mask(reply.detail))


def _adapter(spec: AgentSpec, request: TurnRequest, stop: threading.Event) -> "type[Turn]":
    module: str = spec.protocol
    if module == "opencode" and is_opencode_2(client_version(spec, request, stop)):
        module = "opencode2"
    adapter: type[Turn] = import_module(f"swarm.agents.{module}").Adapter
    return adapter


def _rejected(spec: AgentSpec, request: TurnRequest, stop: threading.Event, said: str) -> str:
    version = client_version(spec, request, stop) or "(version unknown)"
    step = "Update it or Hiveswarm, or choose another agent with `swarm models`."
    return request.secrets.mask(
        f"{spec.agent} {version} rejects our command line. {said[:200].rstrip('.')}. {step}"
    )
