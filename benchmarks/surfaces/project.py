"""A project that has some of everything, in proportion to its size."""

import json
from contextlib import ExitStack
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
from swarm.engine.runner import drive
from swarm.records.record import Record
from tests.support.live_page import LivePage

ME = "me"
_PLAN = {"epic": {"title": "Notes"}, "subtasks": [{"title": "Write notes", "files": ["notes"]}]}
_IDEAS = {"ideas": [dict.fromkeys(("name", "idea", "gain"), "Notes")] * 4}
_PICK = dict.fromkeys(("name", "why", "catch", "first_step"), "Notes")
_SHORTLIST = {"picks": [_PICK | {"effort": "days", "from_ideas": ["Notes"]}] * 2, "passed_over": "Nothing"}

# Stands in for every model, and answers at once.
_AGENT = f"""\
id=$(sed -n 's/^- [*][*]\\([0-9a-f]*\\)[*][*]$/\\1/p')
case $SWARM_STEP in
  message) exec echo '{{"subject": "Add notes"}}' ;;
  entries) exec printf '{{"additions": [{{"lines": ["- Notes"], "commits": ["%s"]}}], "left_out": []}}' $id ;;
  checks) verdict='"real": true, "security": false, "why": "So", "title": "Bug"'
    exec printf '{{"verdicts": [%s]}}' "$(printf "{{$verdict, \\"id\\": \\"%s\\"}}\\n" $id | paste -sd, -)" ;;
  merged) exec echo '{{"groups": []}}' ;;
  guides) exec echo '{{"purpose": "Notes", "where_to_look": [{{"path": "agent.sh", "to": "Answer"}}],
    "conventions": [], "pitfalls": []}}' ;;
  thinkers) exec echo '{json.dumps(_IDEAS)}' ;;
  shortlist) exec echo '{json.dumps(_SHORTLIST)}' ;;
  audits) exec echo '{{"covered": "All", "findings": []}}' ;;
  made) exec echo '{{"name": "notes", "description": "Notes", "body": "Write notes."}}' ;;
  judge) exec echo '{{"ranking": [0, 1], "reason": "So"}}' ;;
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
        f"{size // 10:,} files and commits; {size // 20:,} holds; plans of {size // 100:,} subtasks; "
        f"{size // 200:,} runs; diffs of {size // 2:,} lines"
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


def write_attempts(record: Record) -> None:
    """Into the record, as if from four workers, since to run them would take minutes."""
    with record.editing():
        for n, task in enumerate(record.subtasks.values()):
            attempt = record.start(task, f"{record.run.id}.w{n % 4}")
            record.end(attempt, "declined")
            record.move(task, "done")


class Project(ExitStack):
    """What scenarios make their arguments from. None of this is timed."""

    def __init__(self, session: Session, size: int) -> None:
        super().__init__()
        self.session, self.size, self.root = session, size, session.store.repo.root
        self.other = session.acting_as(AGENTS[0])
        self.cells = [cell["id"] for cell in hive.hive_query(session, type="task", limit=200)["cells"]]
        self.epics = [cell["id"] for cell in hive.hive_query(session, type="epic", status="open")["cells"]]
        learn.conversations_index(session)
        for _ in range(3):  # each call indexes the repository for a limited time
            learn.learning_advise(session, title())
        for _ in range(size // 200):
            self.new_run(self.short_plan())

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

    def finish_run(self, workflow: str = "swarm", *options: str) -> str:
        said = run(self.root, SWARM, "orchestrate", workflow, "Write notes", *options, "--json")
        return json.loads(said)["run"]

    def proposed_run(self) -> str:
        id = create_run(self.session.store, Request(pattern="hive", task="Write notes")).run.id
        drive(self.session.store, id)
        return id

    def first_subtask(self, id: str) -> str:
        return next(iter(Record(self.session.store, id).subtasks))

    @cached_property
    def long_run(self) -> str:
        record = create_run(self.session.store, Request(pattern="swarm", plan=self.plan()))
        write_attempts(record)
        return swarm.swarm_cancel(self.session, record.run.id)["run"]

    @cached_property
    def large_change(self) -> str:
        lines = f"seq -f 'value_%g = compute(first, second)' {self.size // 2} | tee large.py"
        file = self.root.with_suffix(".json")
        file.write_text(json.dumps({"epic": "Large", "subtasks": [{"title": "Large file", "run": lines}]}))
        id = create_run(self.session.store, Request(plan_file=file)).run.id
        drive(self.session.store, id)
        return id

    @cached_property
    def run_with_candidates(self) -> str:
        return self.finish_run("best-of", "--candidates=2")

    @cached_property
    def ui(self) -> LivePage:
        page = LivePage(self.root, "--no-open")
        self.callback(page.stop)
        return page

    @cached_property
    def command_page(self) -> str:
        return self.ui.do("command", command="init-project status")["go"]
