"""Running plans in a real repository, with shell scripts as workers and as the model."""

import json
import os
import shlex
import subprocess
import time

import psutil

from hive.session import open_session
from swarm.api.control import prepare_resume
from swarm.api.start import Request, create_run
from swarm.api.summary import summarise
from swarm.engine.runner import drive
from swarm.records.record import Record
from tests.support.project import PATIENCE, SWARM

NO_FINDINGS = """echo '{"findings": []}'"""
# It finds the task done, but gives no permission to change what a test expects.
ALL_IS_WELL = f"""if says 'You are the test reviewer'; then {NO_FINDINGS}
else echo '{{"findings": [], "criteria": [{{"index": 0, "verdict": "met"}}]}}'; fi"""
OWN_FILE = 'touch "$SWARM_SUBTASK"'


def answer(**said):
    return f"printf '%s\\n' {shlex.quote(json.dumps(said))}"


def report(status="done", **said):
    return answer(status=status, **said)


def finding(problem, file="a", **more):
    return answer(findings=[{"file": file, "problem": problem, **more}])


def verdicts(*given):
    criteria = [{"index": at, "verdict": each, "evidence": why} for at, (each, why) in enumerate(given)]
    return answer(findings=[], criteria=criteria)


def kinds(bench):
    return sorted(prompt.split(".")[0].removeprefix("You are the ") for prompt in bench.prompts("reviewer"))


def step(title, run=None, files=(), needs=(), **more):
    return {"title": title, "run": run, "files": list(files), "dependencies": list(needs), **more}


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def until_file(name):
    """Shell code that waits for a file in $OUT, so that a test fixes an order without sleeping."""
    return f'until [ -e "$OUT/{name}" ]; do sleep 0.02; done'


def until_merged(path):
    return (
        f"until git -C $SWARM_CHECKOUT cat-file -e swarm/$SWARM_RUN:{path} 2>/dev/null; do sleep 0.02; done"
    )


class Bench:
    def __init__(self, project, out):
        self.project = project
        self.out = out  # outside the repository; scripts know it as $OUT
        self.started = []

    def plan(self, *steps, **more):
        path = self.out / "plan.json"
        path.write_text(json.dumps({"epic": {"title": "The task"}, "subtasks": steps, **more}))
        return path

    def config(self, text):
        """In the user's own file, so that the checkout stays clean."""
        path = self.out.parent / "config" / "hiveswarm" / "swarm.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def script(self, name, worker, planner="false", reviewer=ALL_IS_WELL):
        """An agent's table. Its scripts find the prompt in $PROMPT, and all prompts are kept in order."""
        path = self.out / f"{name}.sh"
        path.write_text(
            'PROMPT=$(mktemp "$OUT/prompt-XXXXXX"); cat > "$PROMPT"\n'
            f'echo "$SWARM_ROLE $PROMPT {name}" >> "$OUT/prompts"\n'
            'says() { grep -q -e "$1" "$PROMPT"; }\n'
            f"case $SWARM_ROLE in\nworker) {worker}\n;;\nplanner) {planner}\n;;\n*) {reviewer}\n;;\nesac\n"
        )
        return f'[agents.{name}]\ncommand = ["sh", "{path}"]\n'

    def agent(self, worker, config="", **roles):
        self.config(f"{config}\n{self.script('bot', worker, **roles)}")

    def turns(self, role):
        listed = [line.split() for line in self.read("prompts").splitlines()]
        return [(name, (self.out / path).read_text()) for each, path, name in listed if each == role]

    def prompts(self, role):
        return [prompt for _, prompt in self.turns(role)]

    def read(self, name):
        return (self.out / name).read_text() if (self.out / name).exists() else ""

    def is_hanging(self):
        """Whether the script that wrote its pid to $OUT/pid is still there."""
        return bool(pid := self.read("pid")) and is_alive(pid)

    def run(self, *steps, **request):
        with open_session(self.project.root) as session:
            plan = {"plan_file": self.plan(*steps)} if steps else {}
            record = create_run(session.store, Request(**plan, **request))
            return summarise(drive(session.store, record.run.id))

    def resume(self):
        with open_session(self.project.root) as session:
            record = Record.find(session.store, None)
            prepare_resume(record)
            return summarise(drive(session.store, record.run.id))

    def status(self):
        with open_session(self.project.root) as session:
            return summarise(Record.find(session.store, None))

    def story(self):
        with open_session(self.project.root) as session:
            return "\n".join(row["text"] for row in Record.find(session.store, None).story())

    def command(self, *args, code=0, **options):
        return json.loads(self.project.swarm("orchestrate", *args, "--json", code=code, **options).stdout)

    def start(self, *args):
        """The real command, in the background and in a process group of its own, as in a terminal."""
        process = subprocess.Popen(
            [SWARM, "orchestrate", *map(str, args), "--json"],
            cwd=self.project.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def show(self, summary, path):
        return self.project.git("show", f"{summary['branch']}:{path}")

    def files(self, summary):
        return self.project.git("ls-tree", "-r", "--name-only", summary["branch"]).splitlines()


def states(summary):
    return [(subtask["status"], subtask["attempts"]) for subtask in summary["subtasks"]]
