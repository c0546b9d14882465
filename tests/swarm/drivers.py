"""Taking a run as far as it goes, on each executor, with the same shell script as its workers."""

import json
import os
import subprocess

from hive.errors import Refusal
from hive.session import open_session
from swarm import tools
from swarm.api.control import prepare_resume
from swarm.api.start import Request, create_run
from swarm.api.summary import summarise
from swarm.engine.runner import drive
from swarm.records.record import Record


def latest(session):
    return Record.find(session.store, None)


class Runner:
    """On this machine, or on the hosts of a cluster."""

    def __init__(self, bench, cluster=None):
        self.bench, self.cluster = bench, cluster
        self.request = {"cluster": cluster.address} if cluster else {}

    def create(self, worker, *steps, config="", **request):
        self.bench.agent(worker, config)
        for host in "ab" if self.cluster else ():
            self.cluster.config(host, self.bench.script("bot", worker))
        with open_session(self.bench.project.root) as session:
            plan = self.bench.plan(*steps)
            create_run(session.store, Request("ultrawork", plan_file=plan, **self.request, **request))

    def run(self, *arguments, **options):
        self.create(*arguments, **options)
        return self.go_on()

    def go_on(self):
        with open_session(self.bench.project.root) as session:
            prepare_resume(record := latest(session))
            return summarise(drive(session.store, record.run.id))

    def result(self, summary, path):
        return self.bench.show(summary, path)


class Subagents(Runner):
    """A host that does only what the run's `next` tells it to."""

    def __init__(self, bench):
        super().__init__(bench)
        self.request = {"hosted": True}
        self.workers = {}

    def go_on(self):
        with open_session(self.bench.project.root) as session:
            summary = tools.swarm_resume(session)
            while summary["status"] == "running":
                subtask = next(each for each in summary["subtasks"] if self._is_offered(each, summary))
                if subtask["status"] == "merging":
                    self._complete(session, subtask)
                else:
                    spawned = tools.swarm_spawn_subtask(session, subtask["id"])
                    self.workers[subtask["id"]] = spawned["agent_name"]
                    self._work(session, subtask, spawned["prompt"])
                summary = tools.swarm_status(session)
            return summary

    def result(self, summary, path):
        return (self.bench.project.root / path).read_text().removesuffix("\n")

    def _is_offered(self, subtask, summary):
        return subtask["status"] in ("pending", "merging") and subtask["id"] in summary["next"]

    def _work(self, session, subtask, prompt):
        said = subprocess.run(
            ["sh", self.bench.out / "bot.sh"],
            cwd=self.bench.project.root,
            env=os.environ | {"SWARM_ROLE": "worker", "SWARM_TITLE": subtask["title"]},
            input=prompt,
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        if '"blocked"' in said:
            worker = session.acting_as(self.workers[subtask["id"]])
            tools.swarm_progress(worker, subtask["id"], "blocked", json.loads(said)["reason"])
        else:
            self._complete(session, subtask)

    def _complete(self, session, subtask):
        try:
            tools.swarm_complete(session.acting_as(self.workers[subtask["id"]]), subtask["id"], "Done")
        except Refusal as refusal:
            if latest(session).tasks[subtask["id"]].status == "running":
                self._work(session, subtask, refusal.message)
