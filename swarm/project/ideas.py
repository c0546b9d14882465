"""Ideas, and the interview that makes one clear enough to plan. Every answer is saved at once."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hive.credentials import refuse_credentials
from hive.errors import Refusal, did_you_mean, require_text
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool
from swarm.project import method_runs

UNFINISHED = ("interview", "answered", "started")
PLANS = Path(".swarm", "plans")
DOCUMENTS = Path(".swarm", "ideas")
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
    method: str = "plan"
    run: str | None = None  # of any other method

    @property
    def unanswered(self) -> str | None:
        return next((topic for topic in QUESTIONS if topic not in self.answers), None)

    @property
    def plan_file(self) -> Path:
        """From the root of the project."""
        return PLANS / f"{self.name}.json"

    @property
    def document(self) -> Path:
        return DOCUMENTS / f"{self.name}.md"

    def save(self, repo: Repo) -> None:
        from swarm.editing import files

        files.write(repo.state_dir / "ideas" / f"{self.name}.json", json.dumps(vars(self)).encode())

    def stage(self, repo: Repo) -> str:
        if (repo.root / self.plan_file).exists():
            return "filed" if self.epic else "planned"
        if self.run:
            return "written" if (repo.root / self.document).exists() else "started"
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
    taken |= {path.stem.lower() for path in (repo.root / DOCUMENTS).glob("*.md")}
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 3)))
    return Idea(next(name for name in names if name not in taken), goal.strip())


def begin(session: Session, goal: str, method: str = "plan", **options: Any) -> Idea:
    repo = session.store.repo
    new_idea(repo, goal)  # a bad one starts no run
    run = None if method == "plan" else method_runs.start_method(session, method, goal, **options)
    with session.store.transaction():  # as a lock, so that two ideas cannot take one name
        idea = new_idea(repo, goal)
        idea.method, idea.run = method, run
        idea.save(repo)
    return idea


def progress(session: Session, idea: Idea, driver: method_runs.Driver | None = None) -> Result:
    """The open question. A method's agents first do all that comes before it."""
    if idea.run:
        asked: Result = {"question": method_runs.next_question(session, idea.run, idea.name, driver)}
    elif topic := idea.unanswered:
        asked = {"question": QUESTIONS[topic], "number": len(idea.answers) + 1, "of": len(QUESTIONS)}
        asked["required"] = topic == "acceptance"
    else:
        asked = {"question": None}
    step = f"answer {idea.name} [ITEM]..." if asked["question"] else f"draft {idea.name}"
    return {"name": idea.name, **asked, "next": f"swarm ideation {step}"}


def take_answer(session: Session, idea: Idea, items: list[str]) -> None:
    said = [item.strip() for item in items if item.strip()]
    if len(said) > MAX_ITEMS:
        raise Refusal("too_large", f"That is {len(said)} points. Give {MAX_ITEMS} or fewer.")
    require_text("The answer", "".join(said), MAX_TEXT, blank=True)
    refuse_credentials("\n".join(said).encode().decode())  # a bad byte would fail every draft
    if idea.run:
        method_runs.answer_question(session, idea.run, idea.name, said)
    elif (topic := idea.unanswered) is None:
        raise Refusal("conflict", f"{idea.name} has no open question. See `swarm ideation status`.")
    elif topic == "acceptance" and not said:
        raise Refusal(
            "invalid", "A plan needs at least one acceptance criterion. Say how you would check it."
        )
    else:
        if topic == "parts" and said:
            from swarm.planning.validate import check_plan

            check_plan(session.store, plan_of_steps(idea.goal, said), by_person=True).valid_plan("That list")
        idea.answers[topic] = said
    idea.save(session.store.repo)


@tool("ideation begin", "all", slow=True)
def ideation_begin(session: Session, idea: str, method: str = "plan") -> Result:
    """Begin a method on an idea, and give its first question, if it has any.

    `swarm ideation METHOD` asks the questions for you. This is for scripts and agents.

    Args:
        idea: What you want, in a sentence or two.
        method: One of those that `swarm ideation` lists.

    Example:
        swarm ideation begin "Export reports as CSV"
    """
    return progress(session, begin(session, idea, method.strip().lower()))


@tool("ideation question", "all", slow=True, positional=("name",))
def ideation_question(session: Session, name: str | None = None) -> Result:
    """An idea's open question. A method that was interrupted goes on until it has one.

    Args:
        name: The idea. By default, the latest that is not finished.

    Example:
        swarm ideation question
    """
    return progress(session, find_idea(session.store.repo, name, *UNFINISHED))


@tool("ideation answer", "all", slow=True, positional=("name", "items"))
def ideation_answer(session: Session, name: str, items: list[str] | None = None) -> Result:
    """Answer an idea's open question, and give the next.

    Args:
        name: The idea.
        items: One point each. Give none to pass over the question.

    Example:
        swarm ideation answer export-reports-as-csv "Analysts, who copy tables by hand"
    """
    idea = find_idea(session.store.repo, name)
    take_answer(session, idea, items or [])
    return progress(session, idea)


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
            "written": f"swarm ideation decomposition {idea.name}",
        }
        step = steps.get(stage, f"swarm ideation resume {idea.name}")
        rows.append({"name": idea.name, "method": idea.method, "stage": stage, "next": step})
    return {"ideas": rows, "total": len(ideas)}
