"""A project that has some of everything, in proportion to its size."""

import json
from functools import cached_property
from pathlib import Path

from benchmarks.harness import SWARM, run
from benchmarks.hive import DICE, history, title, words
from benchmarks.learning import speed
from benchmarks.mail import AGENTS, pattern
from hive import tools as hive
from hive.session import Session, open_session
from learning import tools as learn
from mail import tools as mail
from swarm import tools as swarm
from swarm.api.start import Request, create_run

ME = "me"
_PLAN = {"epic": {"title": "Notes"}, "subtasks": [{"title": "Write notes", "files": ["notes"]}]}

# Stands in for every model, and answers at once.
_AGENT = f"""\
id=$(sed -n 's/^- [*][*]\\([0-9a-f]*\\)[*][*]$/\\1/p')
case $SWARM_STEP in
  message) exec echo '{{"subject": "Add notes"}}' ;;
  entries) exec printf '{{"additions": [{{"lines": ["- Notes"], "commits": ["%s"]}}], "left_out": []}}' $id ;;
  checks) verdict='"real": true, "security": false, "why": "So", "title": "Bug"'
    exec printf '{{"verdicts": [{{"id": "%s", %s}}]}}' $id "$verdict" ;;
  merged) exec echo '{{"groups": []}}' ;;
  guides) exec echo '{{"purpose": "Notes", "where_to_look": [{{"path": "agent.sh", "to": "Answer"}}],
    "conventions": [], "pitfalls": []}}' ;;
esac
case $SWARM_ROLE in
  planner) echo '{json.dumps(_PLAN)}' ;;
  worker) echo $$ >> notes ;;
  *) echo '{{"findings": []}}' ;;
esac
"""
_CONFIG = """\
gates = ["true"]
tiers = {fast = "script", mid = "script", top = "script"}
agents.script.command = ["sh", "agent.sh"]
"""


def write_lines(path: Path, rows) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return str(path)


def describe(size: int) -> str:
    return (
        f"{size:,} cells and messages; {size // 4:,} outcomes and memories; "
        f"{size // 10:,} files and commits; {size // 20:,} holds; plans of {size // 100:,} subtasks"
    )


def build(root: Path, size: int) -> Path:
    speed.generate(root, files=size // 10, commits=size // 10)
    (root / "agent.sh").write_text(_AGENT)
    (root / "swarm.toml").write_text(_CONFIG)
    run(root, "git", "add", "-A")
    run(root, "git", "commit", "-qm", "Configure")
    run(root, "git", "clone", "-q", "--bare", ".", f"{root}.git")
    run(root, "git", "remote", "add", "origin", f"{root}.git")
    speed.fill(root, size // 4)
    with open_session(root, ME) as session:
        session.store.record_many(history(size))
        memories = ({"information": words(40)} for _ in range(size // 4))
        learn.memory_import(session, Path(write_lines(root.with_suffix(".jsonl"), memories)))
        for name in (ME, *AGENTS):
            mail.swarmmail_init(session, name)
        with session.store.transaction():
            for number in range(size):  # all unread, and half of them for the agent that is timed
                to = ME if number % 2 else DICE.choice(AGENTS)
                mail.swarmmail_send(session.acting_as(DICE.choice(AGENTS)), [to], words(5), words(40))
            for number in range(size // 20):
                mail.swarmmail_reserve(session.acting_as(DICE.choice(AGENTS)), [pattern(number)])
        hive.hive_sync(session)
    for number in range(size // 100):
        turn = {"type": "user", "cwd": str(root)}
        turns = (turn | {"message": {"role": "user", "content": words(40)}} for _ in range(20))
        write_lines(Path.home() / f".claude/projects/{root.name}/{number}.jsonl", turns)
    return root


class Project:
    """What scenarios make their arguments from. None of this is timed."""

    def __init__(self, session: Session, size: int) -> None:
        self.session, self.size, self.root = session, size, session.store.repo.root
        self.other = session.acting_as(AGENTS[0])
        self.cells = [cell["id"] for cell in hive.hive_query(session, type="task", limit=200)["cells"]]
        self.epics = [cell["id"] for cell in hive.hive_query(session, type="epic", status="open")["cells"]]
        learn.conversations_index(session)
        for _ in range(3):  # each call indexes the repository for a limited time
            learn.learning_advise(session, title())

    def cell(self) -> str:
        return DICE.choice(self.cells)

    def new_cell(self, **fields) -> str:
        return hive.hive_create(self.session, title(), **fields)["id"]

    def claimed_cell(self, **fields) -> str:
        return hive.hive_start(self.session, self.new_cell(**fields))["id"]

    def message(self, **fields) -> int:
        return mail.swarmmail_send(self.other, [ME], words(5), words(40), **fields)["message_id"]

    def memory(self) -> str:
        return learn.memory_store(self.session, words(40))["id"]

    def file(self, rows) -> str:
        return write_lines(self.root.with_suffix(".jsonl"), rows)

    def plan(self) -> dict:
        """Chains of four subtasks."""
        subtasks = [
            {"title": title(), "files": [f"new/{n}.py"], "dependencies": [n - 1] * (n % 4 > 0)}
            for n in range(self.size // 100)
        ]
        return {"epic": {"title": title()}, "subtasks": subtasks}

    def short_plan(self) -> dict:
        return _PLAN

    def new_run(self, plan: dict) -> str:
        """A run that was cancelled before any work began."""
        id = create_run(self.session.store, Request(pattern="swarm", plan=plan)).run.id
        return swarm.swarm_cancel(self.session, id)["run"]

    @cached_property
    def stopped_run(self) -> str:
        return self.new_run(self.plan())

    @cached_property
    def completed_run(self) -> str:
        return self.finish_run()

    def finish_run(self) -> str:
        return json.loads(run(self.root, SWARM, "orchestrate", "swarm", "Write notes", "--json"))["run"]
