"""From an idea to a validated plan in a file, and from there into the hive."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from hive.errors import Refusal
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool
from swarm.project.ideas import QUESTIONS, Idea, find_idea, ideas_of, new_idea, plan_of_steps, progress
from swarm.project.places import inside

if TYPE_CHECKING:
    from swarm.planning.validate import Checked

MAX_DOCUMENT = 200_000
_HEADINGS = {"purpose": "Purpose", "constraints": "Constraints", "excluded": "Out of scope"}


def _listed(heading: str, items: list[str] | None) -> str:
    return "\n- ".join([f"{heading}:", *items]) if items else ""


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _brief(idea: Idea) -> str:
    return _joined(*(_listed(heading, idea.answers.get(topic)) for topic, heading in _HEADINGS.items()))


def _split(session: Session, idea: Idea, context: str = "") -> tuple["Checked", Result]:
    """The person's own steps, else a planner's, else the whole idea as one subtask."""
    from swarm.api.costs import cost_of
    from swarm.model.workflow import MakePlan
    from swarm.planning.validate import check_plan
    from swarm.project.side_runs import run_step, why_no_agent
    from swarm.workspace.context import head_or_empty

    store = session.store
    _free_path(store.repo, idea)  # before a planner is paid
    if steps := idea.answers["parts"]:
        return check_plan(store, plan_of_steps(idea.goal, steps), by_person=True), {}
    if missing := why_no_agent(session):
        checked = check_plan(store, plan_of_steps(idea.goal, [idea.goal]), by_person=True)
        checked.warnings.append(f"It is one subtask, since there is no planner to split it. {missing}")
        return checked, {}
    criteria = _listed("Acceptance criteria, which the plan must meet", idea.answers["acceptance"])
    head = head_or_empty(store.repo)
    record = run_step(
        session, MakePlan(instructions=_joined(_brief(idea), criteria, context)), idea.goal, head, head
    )
    return check_plan(store, record.attempts[-1].report.plan, by_person=False), cost_of(record.attempts)


def _free_path(repo: Repo, idea: Idea) -> Path:
    path = inside(repo, idea.plan_file)
    if os.path.lexists(path):
        raise Refusal("conflict", f"{idea.plan_file} exists. Edit it, or delete it to plan again.")
    folder = next(folder for folder in path.parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise Refusal("storage", f"{folder} is not a writable folder. Make it one, and try again.")
    return path


def _write(session: Session, idea: Idea, checked: "Checked") -> Result:
    from swarm.config import load_config
    from swarm.editing import files
    from swarm.judge.gates import project_gates

    repo, plan = session.store.repo, checked.valid_plan("The plan")
    # `--plan` trusts a file's commands as a person's own, so a model's never get into one.
    known = [gate.command for gate in project_gates(repo, load_config(repo))]
    if foreign := [command for command in plan.commands() if command not in known]:
        checked.warnings.append(f"Left out, as no person supplied them: {'; '.join(foreign)[:500]}")
    plan.gates = [gate for gate in plan.gates if gate in known]
    for subtask in plan.subtasks:
        subtask.run, subtask.verify = None, subtask.verify if subtask.verify in known else None
    plan.acceptance = list(dict.fromkeys([*idea.answers["acceptance"], *plan.acceptance]))
    plan.epic.description = _joined(plan.epic.description or idea.goal, _brief(idea))
    with session.store.transaction():  # as a lock: the planner took long, and another may have the name
        path = _free_path(repo, idea)
        files.write(path, f"{json.dumps(plan.as_json(), indent=2, ensure_ascii=False)}\n".encode())
        idea.epic = None  # that of an earlier plan, since deleted
        idea.save(repo)
    return {
        "name": idea.name,
        "file": os.path.relpath(path),
        "plan": plan.as_json(),
        "warnings": checked.warnings,
    }


def _conclude(session: Session, idea: Idea, run: str) -> Result:
    """The ids `saved_plan`, `saved_epic`, `saved_criteria` and `saved_rules` say what a method ends in."""
    from swarm.api.costs import cost_of
    from swarm.editing import files
    from swarm.planning.validate import check_plan
    from swarm.records.record import Record
    from swarm.workflows.walk import values_of

    repo = session.store.repo
    if progress(session, idea)["question"]:
        raise Refusal(
            "not_ready", f"{idea.name} has open questions. Run `swarm ideation resume {idea.name}`."
        )
    record = Record(session.store, run)
    values, path = values_of(record), inside(repo, idea.document)
    text = re.sub(r"\n{3,}", "\n\n", f"# {' '.join(idea.goal.split())}\n\n{record.run.answer}\n")
    if not path.exists():  # one that is there may have been edited
        files.write(path, text.encode())
    result: Result = {"name": idea.name, "run": run, "document": os.path.relpath(path), "text": text}
    warnings = [warning.text for warning in record.run.warnings]
    if rules := values.get("saved_rules"):
        result |= _save_rules(repo, rules, warnings)
    if plan := values.get("saved_plan") or values.get("saved_epic"):
        if not (repo.root / idea.plan_file).exists():
            idea.answers = {"acceptance": values.get("saved_criteria", [])}
            checked = check_plan(
                session.store, {key: plan[key] for key in plan if key != "item"}, by_person=False
            )
            result |= _write(session, idea, checked)
            warnings += result["warnings"]
        result["file"] = os.path.relpath(repo.root / idea.plan_file)
    if values.get("saved_epic"):
        result["epic_id"] = idea.epic or ideation_hive(session, idea.name)["epic_id"]
    return result | {"warnings": warnings} | cost_of(record.attempts)


def _save_rules(repo: Repo, rules: str, warnings: list[str]) -> Result:
    from hive.files import read_text
    from swarm.project import blocks
    from swarm.prompts import CONSTITUTION

    path = inside(repo, CONSTITUTION)
    if path.exists() and blocks.standing(read_text(path, blocks.MAX_BYTES), rules) == "edited":
        warnings.append(
            f"You have edited {CONSTITUTION}, so it stays as it is. Copy in the rules that you want."
        )
        return {}
    blocks.write_block(path, rules)
    return {"rules": os.path.relpath(path)}


@tool("ideation draft", "all", slow=True, positional=("name",))
def ideation_draft(session: Session, name: str | None = None, plan: str | None = None) -> Result:
    """Save what a finished method came to: a validated plan in .swarm/plans, a document, or an epic.

    Args:
        name: The idea. By default, the latest whose questions are all answered.
        plan: A model's answer that holds the plan. By default, your steps are used, or a planner is asked.

    Example:
        swarm ideation draft
    """
    from swarm.planning.validate import check_answer

    idea = find_idea(session.store.repo, name, "answered", "started")
    if idea.run:
        return _conclude(session, idea, idea.run)
    if idea.stage(session.store.repo) == "interview":
        raise Refusal(
            "not_ready", f"{idea.name} has open questions. Run `swarm ideation resume {idea.name}`."
        )
    checked, cost = (check_answer(session.store, plan), {}) if plan else _split(session, idea)
    return _write(session, idea, checked) | cost


@tool("ideation decomposition", "all", slow=True)
def ideation_decomposition(session: Session, task: str) -> Result:
    """Have a planner split a task into a validated plan, with no interview. Nothing runs.

    Args:
        task: What is to be done, or the name of an idea that ended in a document.

    Example:
        swarm ideation decomposition "Add OAuth login"
    """
    from hive.files import read_text

    repo = session.store.repo
    written = (each for each in ideas_of(repo) if each.name == task.strip() and each.stage(repo) == "written")
    idea = next(written, None) or new_idea(repo, task)
    idea.answers = {topic: [] for topic in QUESTIONS}
    document = read_text(inside(repo, idea.document), MAX_DOCUMENT) if idea.run else ""
    lead = "Plan what this document recommends first. The person has read it, and may have edited it."
    checked, cost = _split(session, idea, document and f"{lead}\n\n{document}")
    return _write(session, idea, checked) | cost


@tool("ideation hive", "all", slow=True, positional=("name",))
def ideation_hive(session: Session, name: str | None = None) -> Result:
    """File an idea's plan in the hive, as an epic with its acceptance criteria. Nothing runs.

    Args:
        name: The idea. By default, the latest that has a plan and no epic.

    Example:
        swarm ideation hive
    """
    from hive.tools import NewSubtask, hive_create_epic
    from swarm.planning.validate import check_file

    repo = session.store.repo
    idea = find_idea(repo, name, "planned")
    if idea.stage(repo) not in ("planned", "filed"):
        raise Refusal("not_ready", f"{idea.name} has no plan yet. Run `swarm ideation resume {idea.name}`.")
    plan = check_file(session.store, repo.root / idea.plan_file).valid_plan(idea.plan_file)
    cells = [
        # A cell has no shared files, so it reserves those too.
        NewSubtask(
            each.title, each.description, files=each.files + each.shared, dependencies=each.dependencies
        )
        for each in plan.subtasks
    ]
    description = _joined(plan.epic.description, _listed("Acceptance criteria", plan.acceptance))
    with session.store.transaction():  # one epic, even with two callers or a disk that fills in between
        if epic := find_idea(repo, idea.name).epic:
            raise Refusal("conflict", f"{idea.name} is filed already. See `swarm hive tree {epic}`.")
        idea.epic = hive_create_epic(session, plan.epic.title, cells, description)["epic"]["id"]
        idea.save(repo)
    warnings = []
    if plan.commands() or any(each.skills or each.batch is not None for each in plan.subtasks):
        step = f"To use them, run the plan itself with --plan {idea.plan_file}."
        warnings.append(f"Cells do not hold the plan's commands, skills or batches. {step}")
    return {"name": idea.name, "epic_id": idea.epic, "subtasks": len(cells), "warnings": warnings}
