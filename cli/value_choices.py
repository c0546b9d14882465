"""The values that an argument can take, for our shell and for bash, zsh and fish."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import click
from click.shell_completion import CompletionItem

from cli.output import one_line
from cli.typed_lines import PATHS
from hive.cells.cell import CLOSED, DELETED, IN_REVIEW, STAGES
from hive.cells.lookup import PREFIX
from hive.errors import EXPECTED
from hive.store import Store

MAX_OFFERED = 40
RECENT = 300  # cells, of the most pressing and of the newest, whose titles are matched loosely
MAX_READ = 1_000  # by one query
MAX_FILES = 20_000

Choices = dict[str, str]  # a value, and a few words about it

_CELLS = ("id", "bead_id", "target", "parent_id", "depends_on", "add_depends_on", "remove_depends_on")
_AGENTS = ("agent_name", "to", "holder", "sender", "assignee", "worker")
_STATUS = {stage: status.replace("_", " ") for status, stage in STAGES.items()}


def matching(typed: str, choices: Mapping[str, str], *, described: bool = False) -> Choices:
    """Those that start with it, then those that hold it, then those that hold its letters in order."""
    typed = typed.lower()
    loose = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, typed)))

    def rank(value: str) -> int:
        name, about = value.lower(), choices[value].lower() if described else ""
        tests = (
            name.lstrip("/-").startswith(typed.lstrip("/-")) and typed in name,
            typed in name,
            typed in about,
        )
        if any(tests):
            return tests.index(True)
        return 3 if loose.match(name) or any(map(loose.match, about.split())) else 4

    ranks = {value: rank(value) for value in choices}
    return {value: choices[value] for value in sorted(ranks, key=ranks.__getitem__) if ranks[value] < 4}


def values_for(store: Callable[[], Store], branch: str, param: click.Parameter, typed: str) -> Choices:
    """`store` is called only if the values are in it. A completion never fails: it offers nothing."""
    with suppress(ValueError, *EXPECTED):  # the first, for a NUL in a path
        found = _values(store, branch, param, typed[:200])
        fit = (value for value in found if value.isprintable())
        return {value: one_line(found[value])[:70] for value in islice(fit, MAX_OFFERED)}
    return {}


def _values(store: Callable[[], Store], branch: str, param: click.Parameter, typed: str) -> Choices:
    name = param.name
    if isinstance(param.type, click.Choice):
        return matching(typed, dict.fromkeys(map(str, param.type.choices), ""))
    if name in PATHS:
        return _paths(typed)
    if name in ("epic", "epic_id") or (name in _CELLS and branch != "memory"):
        return _cells(store(), typed, epics=name in ("epic", "epic_id"))
    source = _SOURCES.get(f"{branch} {name}") or _SOURCES.get("agents" if name in _AGENTS else str(name))
    return matching(typed, source(store()), described=True) if source else {}


def _paths(typed: str) -> Choices:
    folder, slash, name = typed.rpartition("/")
    with os.scandir(os.path.expanduser(folder + slash) or ".") as found:
        entries = [each for each in islice(found, MAX_FILES) if name[:1] == "." or each.name[0] != "."]
    names = sorted(f"{each.name}/" if each.is_dir() else each.name for each in entries)
    return {folder + slash + each: "" for each in matching(name, dict.fromkeys(names, ""))}


def _cells(store: Store, typed: str, *, epics: bool) -> Choices:
    """Each query reads one index and a bounded number of cells, so this is quick in any hive."""
    db, text = store.tables(), typed.lower()
    fits = (
        f"stage NOT IN ({IN_REVIEW}, {CLOSED}, {DELETED}) AND issue_type = 'epic'"
        if epics
        else f"stage < {DELETED}"
    )

    def select(limit: int, clauses: str, *values: str) -> Choices:
        among = f"(SELECT number FROM cells {clauses} LIMIT {MAX_READ}) CROSS JOIN cells USING (number)"
        query = f"SELECT id, stage, json_extract(state, '$.title') FROM {among} WHERE {fits} LIMIT {limit}"
        return {id: f"{title} ({_STATUS[stage]})" for id, stage, title in db.execute(query, values)}

    def likeliest(limit: int) -> Choices:
        return select(limit, "ORDER BY stage, priority, born") | select(limit, "ORDER BY number DESC")

    found = {}
    if PREFIX.startswith(text):  # so far it could be any cell
        found = {id: about for id, about in likeliest(MAX_OFFERED).items() if id.startswith(text)}
    for start in dict.fromkeys((typed, text, PREFIX + text)) if not found else ():
        found |= select(MAX_OFFERED, "WHERE id >= ? AND id < ?", start, f"{start}\U0010ffff")
    if len(found) < MAX_OFFERED and text and not text.startswith(PREFIX):
        found |= select(
            MAX_OFFERED, "INDEXED BY cells_by_words WHERE words IS NOT NULL AND instr(words, ?)", text
        )
    return found or matching(text, likeliest(RECENT), described=True)


def _runs(store: Store) -> Choices:
    from swarm.records.encoding import SCHEMA
    from swarm.records.lookup import LISTED

    query = (
        f"SELECT id, json_extract(state, '$.goal') FROM runs WHERE {LISTED} ORDER BY number DESC LIMIT 200"
    )
    return _pairs(store.tables(SCHEMA).execute(query))


def _subtasks(store: Store) -> Choices:
    """Of the latest runs, those that wait for a person first."""
    from swarm.records.lookup import run_ids
    from swarm.records.record import Record

    found = [each for run in run_ids(store)[:3] for each in Record(store, run).subtasks.values()]
    found.sort(key=lambda each: each.status not in ("blocked", "awaiting_approval", "failed"))
    return {each.id: f"{each.title} ({each.status.replace('_', ' ')})" for each in found}


def _agents(store: Store) -> Choices:
    from mail.schema import tables

    query = "SELECT name, task FROM mail_agents WHERE NOT retired ORDER BY last_seen DESC LIMIT 500"
    return _pairs(tables(store).execute(query))


def _clients(store: Store) -> Choices:
    from hive.config import read_config
    from swarm.agents.known import CLIENTS

    own = read_config(store.repo).get("agents")
    configured = dict.fromkeys(own if isinstance(own, dict) else (), "from your config")
    return configured | dict.fromkeys(CLIENTS, "")


def _memories(store: Store) -> Choices:
    from learning.memory.notes import ALIVE, memories

    query = f"SELECT id, substr(content, 1, 100) FROM learning_memories WHERE {ALIVE} ORDER BY number DESC"
    return _pairs(memories(store).execute(f"{query} LIMIT 500"))


def _ideas(store: Store) -> Choices:
    from swarm.project.ideas import ideas_of

    return {idea.name: idea.stage(store.repo) for idea in ideas_of(store.repo)}


def _pairs(rows: Iterable[Any]) -> Choices:
    return {value: about or "" for value, about in rows}


_SOURCES: dict[str, Callable[[Store], Choices]] = {
    "run": _runs,
    "subtask": _subtasks,
    "agents": _agents,
    **dict.fromkeys(("agent", "orchestrate agents", "project agents"), _clients),
    "memory id": _memories,
    "ideation name": _ideas,
}


def offer_values(branch: str, command: click.Command) -> None:
    """Let click's completion for other shells use the same values. They complete paths themselves."""
    from hive.repo import Repo

    def items(param: click.Parameter, typed: str) -> list[CompletionItem]:
        if param.name in PATHS:
            return [CompletionItem(typed, type="file")]
        found = values_for(lambda: Store(Repo.find()), branch, param, typed)
        # Those shells put a value on the command line unquoted, and an imported id could be anything.
        plain = [value for value in found if re.fullmatch(r"\w[\w.:@/+-]*", value)]
        # They also complete only as far as all offers agree, so a loose match must not spoil a plain one.
        plain = [value for value in plain if value.startswith(typed)] or plain
        # Click's script for fish ends a description at a comma.
        return [CompletionItem(value, help=found[value].replace(",", "") or None) for value in plain]

    for param in command.params:
        param.shell_complete = lambda _, typed, param=param: items(param, typed)  # type: ignore[method-assign,misc]
