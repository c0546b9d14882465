"""Asking a read-only agent for a plan, a review or a verdict. This runs in a thread of its own."""

import threading
from contextlib import closing, suppress
from dataclasses import dataclass, field

from hive.repo import Repo
from hive.store import Store
from swarm.agents import AgentSpec, Job, Limits, OnAction, Reply, run_agent
from swarm.engine import prompts
from swarm.engine.attempt import keep_prompt
from swarm.engine.reports import Criteria, Findings, read_as
from swarm.planning.decompose import planner_brief
from swarm.planning.validate import Checked, check_answer
from swarm.runs.state import Inquiry, Run
from swarm.workspace.patches import patch_for_reading
from swarm.workspace.places import turn_log
from swarm.workspace.site import Site
from swarm.workspace.workspace import Workspace


@dataclass(frozen=True)
class Question:
    run: Run
    inquiry: Inquiry
    agent: AgentSpec
    name: str
    turn: int
    conversation: str | None
    limits: Limits
    env: dict[str, str] = field(default_factory=dict)  # for its agent


@dataclass
class Answer:
    reply: Reply
    problem: str = ""  # why it cannot be used
    checked: Checked | None = None
    strategy: str | None = None
    findings: list[dict[str, str]] | None = None
    agrees: bool = False
    reason: str = ""


def ask(site: Site, question: Question, stop: threading.Event, on_action: OnAction) -> Answer:
    run, inquiry = question.run, question.inquiry
    assert inquiry.worktree
    workspace, log = Workspace(site, inquiry.worktree), turn_log(site.logs, question.turn)
    workspace.reset(inquiry.head or run.head, log, stop)

    def reply_to(task: str) -> Reply:
        faults = prompts.section("Your last answer was refused. Answer again, in full", inquiry.feedback)
        prompt = faults if question.conversation and faults else f"{task}\n{faults}"
        keep_prompt(site, log, prompt)
        job = Job(
            prompt=prompt,
            cwd=workspace.path,
            role=inquiry.role,
            name=question.name,
            owner=workspace.owner,
            log=log,
            limits=question.limits,
            env=workspace.environment() | question.env,
            sandbox=workspace.sandbox,
            secrets=site.secrets,
            checkout=site.checkout,
            conversation=question.conversation,
            fresh_prompt=f"{task}\n{faults}" if question.conversation else "",
        )
        return run_agent(question.agent, job, stop, on_action)

    if inquiry.kind == "test review":
        patch = patch_for_reading(site.root, f"{inquiry.head}^", str(inquiry.head))
        reply = reply_to(prompts.test_review(run.goal, inquiry.about, patch))
        with suppress(ValueError):
            if (said := read_as(Criteria, reply.text, "criteria")) and len(said.criteria) == 1:
                return Answer(
                    reply, agrees=said.criteria[0].verdict == "met", reason=said.criteria[0].evidence
                )
        return Answer(reply)
    if inquiry.kind != "plan":
        since = run.base if inquiry.kind == "verification" else run.review_from or run.base
        return _findings(
            reply_to(prompts.review(run, inquiry.kind, patch_for_reading(site.root, since, run.head)))
        )
    with closing(Store(Repo(site.root, site.common_dir))) as store:
        gates = [gate.command for gate in run.gates]
        red = [
            f"`{gate.command}` fails now:\n{gate.output[-1500:]}" for gate in run.gates if gate.green is False
        ]
        brief = planner_brief(
            store, run.goal, "\n\n".join(filter(None, [run.pattern.planner, *red])), run.strategy, gates
        )
        reply = reply_to(brief["prompt"])
        checked = check_answer(store, reply.text)
    return Answer(reply, "\n".join(checked.errors), checked, brief["strategy"])


def _findings(reply: Reply) -> Answer:
    try:
        said = read_as(Findings, reply.text, "findings")
    except ValueError as error:
        return Answer(reply, f"Its report is malformed: {error}")
    if said is None:
        return Answer(reply, 'It has no JSON object with "findings".')
    return Answer(reply, findings=[finding.model_dump() for finding in said.findings])
