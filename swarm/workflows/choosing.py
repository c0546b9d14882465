"""The steps that choose among candidates: running their tests against each other, and a ranked vote."""

import random
from collections.abc import Sequence
from typing import Any

from swarm.judge.results.test_files import is_test_file
from swarm.model.job import Shown
from swarm.model.task import Task
from swarm.model.workflow import CrossTest, Vote
from swarm.workflows.expressions import Fault
from swarm.workflows.scope import Scope

MAX_CANDIDATES = 64


def cross_test(step: CrossTest, scope: Scope) -> list[dict[str, Any]]:
    """The drafts that no other outdoes, with those that pass the most first."""
    drafts = [each for each in scope.listed(step.among) if scope.draft(each) and each["changed"]]
    # Weakening a test is the cheapest way to pass it, so it loses to any draft that did without.
    drafts = [each for each in drafts if not each["changed_tests"]] or drafts
    authors = [each["id"] for each in drafts if any(map(is_test_file, each["changed"]))]
    tried = [each["id"] for each in drafts if set(authors) - {each["id"]}]

    def make(index: int) -> Task:
        own, commit = tried[index], scope.state.tasks[tried[index]].work.commit
        rivals = [author for author in authors if author != own]
        return scope.new_task(step, "check", f"the others' tests on {own}", at=commit, rivals=rivals)

    passes = {each["id"]: {each["id"]}.intersection(authors) for each in drafts}
    notes = dict.fromkeys(passes, "It fails no test that another candidate wrote.")
    for index, task in scope.delivered(step, len(tried), make).items():
        if fails := ", ".join(task.report.data.get("fails", ())):
            notes[tried[index]] = f"With other candidates' tests, which may be wrong, it fails: {fails}"
        passes[tried[index]].update(task.report.data["passes"])
    kept = [each for each in drafts if not any(passes[each["id"]] < other for other in passes.values())]
    kept.sort(key=lambda each: -len(passes[each["id"]]))
    return [each | {"note": notes[each["id"]]} for each in kept]


def vote(step: Vote, scope: Scope) -> dict[str, Any]:
    items, run = scope.items(step, step.among, MAX_CANDIDATES), scope.state.run
    if not items:
        raise Fault(f"`{step.among}` gives nothing to vote on.")
    shuffled = random.Random(f"{run.id} {scope.key_of(step)}").sample(range(len(items)), len(items))

    def order_for(voter: int) -> list[int]:
        """Models favour the first that they are shown, so each voter starts with another."""
        return shuffled[voter % len(items) :] + shuffled[: voter % len(items)]

    def make(voter: int) -> Task:
        shown = [_shown(f"Candidate {at}", items[each], scope) for at, each in enumerate(order_for(voter))]
        job: dict[str, Any] = {"tier": step.tier, "at": run.head, "answer": "ranking", "shown": shown}
        title = f"vote {voter + 1} among {len(items)} candidates"
        task = scope.new_task(step, "report", title, scope.prompt(step.prompt), **job)
        if int(step.voters) > 1 and (agents := run.workflow.agents):
            task.route.agent = agents[voter % len(agents)]
        return task

    voters = int(step.voters) if len(items) > 1 else 0
    tasks = scope.delivered(step, voters, make, at_least=step.at_least)
    ballots = [[order_for(voter)[at] for at in task.report.data["ranking"]] for voter, task in tasks.items()]
    ranking = count(ballots, len(items))
    votes = [
        {
            "choice": items[ballot[0]],
            "reason": task.report.data["reason"],
            "agrees": ballot[0] == ranking[0],
            "shown": [items[at] for at in order_for(voter)],  # its reason numbers them in this order
        }
        for ballot, (voter, task) in zip(ballots, tasks.items(), strict=True)
    ]
    return {
        "winner": items[ranking[0]],
        "ranking": [items[at] for at in ranking],
        "votes": votes,
        "dissent": [each for each in votes if not each["agrees"]],
    }


def count(ballots: Sequence[Sequence[int]], size: int) -> list[int]:
    """Best first, by Copeland's method: contests of two won, then their margins, then the given order.

    What a ballot leaves out ties for its last place.
    """
    places = [[ballot.index(at) if at in ballot else size for at in range(size)] for ballot in ballots]

    def standing(own: int) -> tuple[int, int]:
        margins = [sum(_sign(place[other] - place[own]) for place in places) for other in range(size)]
        return -sum(map(_sign, margins)), -sum(margins)

    return sorted(range(size), key=standing)


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


def _shown(title: str, item: Any, scope: Scope) -> Shown:
    """A draft is shown as its change alone, since its summary could name its author or argue its case."""
    if not isinstance(item, dict):
        return Shown(title, str(item))
    if "changed" in item and (draft := scope.draft(item)):
        return Shown(title, item.get("note", ""), f"{draft.work.commit}^", draft.work.commit)
    parts = {key: part for key, part in item.items() if key != "item"}
    listed = "\n".join(f"{key}: {part}" for key, part in parts.items())
    return Shown(title, str(parts["answer"]) if list(parts) == ["answer"] else listed)
