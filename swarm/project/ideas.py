"""Ideas, and the interview that makes one clear enough to plan. Every answer is saved at once."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from hive.credentials import refuse_credentials
from hive.errors import Refusal, did_you_mean, require_text
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool

PLANS = Path(".swarm", "plans")
MAX_TEXT = 5_000
MAX_ITEMS = 50
MAX_LISTED = 50

QUESTIONS = {
    "purpose": "Who is it for, and what problem does it solve for them?",
    "acceptance": "What must be true when it is done? Give things that a test or a reader could check.",
    "constraints": "What must it keep to? Think of interfaces, libraries, speed and compatibility.",
    "excluded": "What is out of scope?",
    "parts": "Which steps does it take, in order? Write each as TITLE or TITLE: FILE, FILE. "
    "Give none, and the planner decides.",
}


@dataclass
class Idea:
    name: str
    goal: str
    answers: dict[str, list[str]] = field(default_factory=dict)
    epic: str | None = None

    @property
    def unanswered(self) -> str | None:
        return next((topic for topic in QUESTIONS if topic not in self.answers), None)

    @property
    def plan_file(self) -> Path:
        """From the root of the project."""
        return PLANS / f"{self.name}.json"

    def save(self, repo: Repo) -> None:
        from swarm.editing import files

        files.write(repo.state_dir / "ideas" / f"{self.name}.json", json.dumps(vars(self)).encode())

    def stage(self, repo: Repo) -> str:
        if (repo.root / self.plan_file).exists():
            return "filed" if self.epic else "planned"
        return "interview" if self.unanswered else "answered"


def _load(path: Path) -> Idea:
    try:
        return Idea(**json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise Refusal("storage", f"The saved interview {path} is damaged. Delete that file.") from None


def ideas_of(repo: Repo) -> list[Idea]:
    """The one last worked on comes first. A plan that came through git counts as an idea."""
    saved = sorted(repo.state_dir.glob("ideas/*.json"), key=lambda path: -path.stat().st_mtime_ns)
    ideas = {path.stem: _load(path) for path in saved}
    for path in sorted((repo.root / PLANS).glob("*.json")):
        ideas.setdefault(path.stem, Idea(path.stem, path.stem, {topic: [] for topic in QUESTIONS}))
    return list(ideas.values())


def find_idea(repo: Repo, name: str | None, *stages: str) -> Idea:
    """By default, the latest that is at one of these stages."""
    ideas = ideas_of(repo)
    for idea in ideas:
        if idea.name.lower() == name.strip().lower() if name else idea.stage(repo) in stages:
            return idea
    if name:
        hint = did_you_mean(name, (idea.name for idea in ideas))
        raise Refusal(
            "not_found", f"There is no idea {name[:80]!r}.{hint} `swarm ideation status` lists them."
        )
    raise Refusal("not_found", 'No idea is waiting for that. Start one with `swarm ideation plan "IDEA"`.')


def new_idea(repo: Repo, goal: str) -> Idea:
    require_text("The idea", goal, MAX_TEXT)
    refuse_credentials(goal)
    goal.encode()  # a bad byte must fail now, and not after the interview
    stem = "-".join(re.findall(r"[^\W_]+", goal.lower().replace("'", ""))[:5])[:40].strip("-") or "idea"
    taken = {idea.name.lower() for idea in ideas_of(repo)}
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
    return Idea(next(name for name in names if name not in taken), goal.strip())


def _progress(idea: Idea) -> Result:
    if (topic := idea.unanswered) is None:
        return {"name": idea.name, "question": None, "next": f"swarm ideation draft {idea.name}"}
    return {
        "name": idea.name,
        "question": QUESTIONS[topic],
        "number": len(idea.answers) + 1,
        "of": len(QUESTIONS),
        "required": topic == "acceptance",
        "next": f"swarm ideation answer {idea.name} [ITEM]...",
    }


@tool("ideation begin", "all")
def ideation_begin(session: Session, idea: str) -> Result:
    """Begin an interview about an idea, and give its first question.

    `swarm ideation plan` asks the questions for you. This is for scripts and agents.

    Args:
        idea: What you want, in a sentence or two.

    Example:
        swarm ideation begin "Export reports as CSV"
    """
    with session.store.transaction():  # as a lock, so that two ideas cannot take one name
        made = new_idea(session.store.repo, idea)
        made.save(session.store.repo)
    return _progress(made)


@tool("ideation question", "all", positional=("name",))
def ideation_question(session: Session, name: str | None = None) -> Result:
    """An interview's open question.

    Args:
        name: The idea. By default, the latest that has no plan yet.

    Example:
        swarm ideation question
    """
    return _progress(find_idea(session.store.repo, name, "interview", "answered"))


@tool("ideation answer", "all", positional=("name", "items"))
def ideation_answer(session: Session, name: str, items: list[str] | None = None) -> Result:
    """Answer an interview's open question, and give the next.

    Args:
        name: The idea.
        items: One point each. Give none to pass over the question.

    Example:
        swarm ideation answer export-reports-as-csv "Analysts, who copy tables by hand"
    """
    repo = session.store.repo
    idea = find_idea(repo, name)
    if (topic := idea.unanswered) is None:
        raise Refusal("conflict", f"{idea.name} has no open question. See `swarm ideation status`.")
    said = [item.strip() for item in items or () if item.strip()]
    if topic == "acceptance" and not said:
        raise Refusal(
            "invalid", "A plan needs at least one acceptance criterion. Say how you would check it."
        )
    if len(said) > MAX_ITEMS:
        raise Refusal("too_large", f"That is {len(said)} points. Give {MAX_ITEMS} or fewer.")
    require_text("The answer", "".join(said), MAX_TEXT, blank=True)
    refuse_credentials("\n".join(said).encode().decode())  # a bad byte would fail every draft
    if topic == "parts" and said:
        from swarm.planning.validate import check_plan

        check_plan(session.store, plan_of_steps(idea.goal, said), by_person=True).valid_plan("That list")
    idea.answers[topic] = said
    idea.save(repo)
    return _progress(idea)


def _is_path(word: str) -> bool:
    """Not a version, a URL or `e.g.`, which would become the only thing that the step may change."""
    return bool(re.search(r"[/*]|\.[A-Za-z][\w-]*$", word)) and not re.search(r"\s|://", word)


def plan_of_steps(goal: str, steps: list[str]) -> Result:
    """A step with files waits only for the earlier ones that have none. One without waits for all of them."""
    subtasks: list[Result] = []
    for step in steps:
        title, _, rest = step.rpartition(": ")
        files = [name.strip() for name in rest.split(",")]
        if not title or not all(map(_is_path, files)):
            title, files = step, []
        needs = [place for place, earlier in enumerate(subtasks) if not (files and earlier["files"])]
        subtasks.append({"title": title[:200], "description": step, "files": files, "dependencies": needs})
    return {"epic": {"title": goal.splitlines()[0][:200]}, "subtasks": subtasks}


@tool("ideation status", "all")
def ideation_status(session: Session) -> Result:
    """List ideas, and the next step for each.

    Example:
        swarm ideation status
    """
    repo, rows = session.store.repo, []
    ideas = ideas_of(repo)
    for idea in ideas[:MAX_LISTED]:
        stage = idea.stage(repo)
        file = shlex.quote(os.path.relpath(repo.root / idea.plan_file))
        steps = {
            "planned": f"swarm orchestrate swarm --plan {file}",
            "filed": f"swarm orchestrate hive --epic {idea.epic}",
        }
        step = steps.get(stage, f"swarm ideation resume {idea.name}")
        rows.append({"name": idea.name, "stage": stage, "next": step})
    return {"ideas": rows, "total": len(ideas)}
