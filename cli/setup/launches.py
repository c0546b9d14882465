"""Starting an agent as a run would start a worker, and stopping it before it asks its model anything."""

import os
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from hive.doctor import Diagnosis
from hive.git import git
from mail.hooks import TRIAL
from swarm.agents import AgentSpec, Limits, TurnRequest, run_agent
from swarm.agents.known import client_name
from swarm.agents.trust import gemini_trusts
from swarm.agents.versions import client_version
from swarm.sandbox import Sandbox

# If its hooks do not run, nothing stops the request. The limit then ends the turn.
_LIMITS = Limits(seconds=120, silence_seconds=120, tokens=1)
_PROMPT = "Reply with the word OK, and use no tool."


def try_launch(spec: AgentSpec, checkout: Path, sandbox: Sandbox) -> Diagnosis:
    stop = threading.Event()
    with TemporaryDirectory(prefix="hiveswarm-") as scratch:
        folder = Path(scratch).resolve()
        tree, started = folder / "tree", folder / "started"
        git(folder, "init", "--quiet", str(tree))
        request = TurnRequest(
            _PROMPT,
            tree,
            "worker",
            name="doctor",
            owner="doctor",
            log=folder / "log",
            limits=_LIMITS,
            env={TRIAL: str(started)},
            sandbox=sandbox.allowing(folder),
            checkout=checkout,
        )
        reply = run_agent(spec, request, stop, lambda *_: None)
        if not started.exists() and reply.ending not in ("finished", "over_budget"):
            said = f"It cannot be a worker. {' '.join(reply.detail.split())[-400:]}"
            # An agent that only lacks a login is not broken.
            return Diagnosis(spec.agent, "warning" if reply.ending == "provider_fault" else "failed", said)
        starts = f"Version {client_version(spec, request, stop) or 'unknown'} starts as a worker"
        if not started.exists():
            step = "Update it, and check that its hooks or plugins are not switched off."
            return Diagnosis(spec.agent, "warning", f"{starts}, but runs none of our hooks. {step}")
    variables = {**os.environ, **dict(spec.env)}
    if client_name(spec) == "gemini" and not gemini_trusts(checkout, lambda name: variables.get(name, "")):
        step = "To give it both, start gemini here and trust the folder."
        return Diagnosis(spec.agent, "warning", f"{starts}, but without our tools or GEMINI.md. {step}")
    return Diagnosis(spec.agent, "ok", f"{starts}.")
