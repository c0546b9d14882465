"""Answers that are kept, so that the same read-only question about the same tree is paid for once."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from hive.files import replace_text
from hive.git import git
from hive.private import private_folder
from hive.repo import Repo
from swarm.agents import AgentSpec, Reply, Usage
from swarm.engine.asking import REFUSED
from swarm.executors.base import Assignment, AttemptResult
from swarm.model.job import Job
from swarm.workspace.commits import readable
from swarm.workspace.places import answers_folder

MAX_KEPT = 1000


class AnswerCache:
    """For one attempt. Only an answer that has passed its checks is kept."""

    def __init__(
        self,
        repo: Repo,
        job: Job,
        attempt: Callable[[Assignment], AttemptResult],
        mask: Callable[[str], str],
        *,
        is_fresh: bool,
    ) -> None:
        self._repo, self._job, self._attempt, self._mask, self._is_fresh = repo, job, attempt, mask, is_fresh
        self._folder = answers_folder(repo)
        self._name = ""
        self._was_found = False

    def attempt(self, assignment: Assignment) -> AttemptResult:
        if self._job.reuse:
            self._name = self._name_of(assignment)
        if self._name and not (self._is_fresh or assignment.feedback):
            with suppress(FileNotFoundError):
                text = (self._folder / self._name).read_text(encoding="utf-8")
                self._was_found = True
                return AttemptResult(reply=Reply("finished", text, usage=Usage(0, 0)))
        return self._attempt(assignment)

    def settle(self, result: AttemptResult) -> AttemptResult:
        if self._was_found:
            return replace(result, report=replace(result.report, is_reused=True))
        if self._name and result.reply.ending == "finished" and not result.problem:
            private_folder(self._folder)
            replace_text(self._folder / self._name, readable(self._mask(result.reply.text)))
            with suppress(FileNotFoundError):  # another thread is trimming it too
                for old in sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime)[MAX_KEPT:]:
                    old.unlink()
        return result

    def _name_of(self, assignment: Assignment) -> str:
        agent, job = assignment.doer, self._job
        assert isinstance(agent, AgentSpec)
        tree = git(self._repo.root, "rev-parse", f"{assignment.base}^{{tree}}")
        question = assignment.prompt.partition(REFUSED)[0].removesuffix("## ")
        # Several agents are asked the same thing for the sake of different answers, so the index counts.
        parts = [
            tree,
            question,
            assignment.schema,
            job.key,
            job.index,
            agent.label,
            agent.effort,
            agent.command,
        ]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
