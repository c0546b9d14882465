"""One turn of any agent, from start to reply."""

import threading
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from hive.errors import Refusal
from swarm.agents.base import AgentSpec, Job, OnAction, Reply

MOST_STARTS = 3


def run_agent(spec: AgentSpec, job: Job, stop: threading.Event, on_action: OnAction) -> Reply:
    """Run the job within its limits. A client's failure is a reply, never an exception."""
    from swarm.agents.turn import Turn
    from swarm.processes import run_process

    adapter: type[Turn] = import_module(f"swarm.agents.{spec.protocol}").Adapter
    for _ in range(MOST_STARTS):
        turn = adapter(spec, job, on_action)
        # What we hand the client stays out of the worktree, since the runner commits all it finds there.
        with TemporaryDirectory(prefix="hiveswarm-") as scratch:
            try:
                launch = turn.launch(Path(scratch))
            except Refusal as refusal:
                return Reply("provider_fault", detail=f"{spec.label} cannot start. {refusal}")
            ended = run_process(
                launch.argv,
                cwd=job.cwd,
                env={**turn.environment, **launch.env},
                owner=job.owner,
                log=job.log,
                seconds=job.limits.seconds,
                stop=stop,
                stdin=launch.stdin,
                on_line=turn.on_line,
                on_error_line=turn.on_error_line,
                give_up=turn.must_stop,
                unlogged=turn.heartbeat,
                interrupt=turn.reports_on_interrupt,
                secrets=job.secrets,
                sandbox=turn.sandbox.allowing(Path(scratch)),
            )
        turn.clean_up()
        if not turn.is_false_start(ended):
            break
        job = replace(job, conversation=None)
    # A client that streams its answer can send a secret in pieces, which only the whole text shows.
    reply = turn.reply(ended)
    return replace(reply, text=job.secrets.mask(reply.text), detail=job.secrets.mask(reply.detail))
