"""Two clones work one backlog, under random kills, provider limits and failures.

`python -m benchmarks.backlog [CELLS] [SEED]`. The agent is a shell script, and all else is real. The trial
does what people would: it restarts a killed backlog, and shares each clone's main branch between rounds.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.harness import SWARM, Table, make_repository, run, scratch
from hive.session import open_session
from hive.tools import hive_create, hive_show, hive_sync

# A cell's title is its fate and its number. These are the fates' shares.
FATES = {"plain": 70, "flaky": 8, "wrong": 6, "limited": 6, "outage": 4, "hopeless": 3, "asks": 3}
STUCK = ("hopeless", "asks")
AGENT = """cat > /dev/null
[ "$SWARM_ROLE" = worker ] || { echo '{"findings": [], "criteria": [{"verdict": "met"}]}'; exit; }
echo "$SWARM_TITLE $SWARM_RUN" >> "$OUT/turns"
first() { mkdir "$OUT/met/$SWARM_TITLE" 2>/dev/null; }
echo '{"swarm_usage": {"cost_usd": 0.01}}'
case $SWARM_TITLE in
hopeless*) exit 1;;
asks*) echo '{"status": "blocked", "reason": "Which table?"}'; exit;;
flaky*) first && exit 1;;
wrong*) first && { echo broken > "$SWARM_TITLE"; exit; };;
limited*) first && { echo "{\\"swarm_retry_at\\": $(($(date +%s) + 2))}"; exit 75; };;
outage*) first && exit 75;;
esac
for need in $(cat "$OUT/needs/$SWARM_TITLE"); do [ -e "$need" ] || echo "$SWARM_TITLE" >> "$OUT/lacked"; done
echo "$SWARM_RUN" > "$SWARM_TITLE"
"""
GATE = "! grep -qs broken wrong-*"
WORKERS = 2
SYNC_SECONDS = 2
MAX_SECONDS = 7200


@dataclass
class Trial:
    folder: Path
    chance: random.Random
    cells: dict[str, str] = field(default_factory=dict)  # titles, by id
    needs: dict[str, list[str]] = field(default_factory=dict)
    kills: int = 0

    @property
    def clones(self) -> list[Path]:
        return [self.folder / "one", self.folder / "two"]

    @property
    def out(self) -> Path:
        return self.folder / "out"

    def set_up(self, count: int) -> None:
        for name in ("met", "needs"):
            (self.out / name).mkdir(parents=True)
        (self.out / "agent.sh").write_text(f"OUT={self.out}\n{AGENT}")
        first = make_repository(self.folder / "first")
        config = f'gates = ["{GATE}"]\n[agents.script]\ncommand = ["sh", "{self.out}/agent.sh"]\n'
        (first / "swarm.toml").write_text(config)
        run(
            first, "sh", "-c", "git add -A && git commit -qm Configure && git clone -q --bare . ../remote.git"
        )
        for clone in self.clones:
            run(self.folder, "git", "clone", "-q", "remote.git", clone.name)
        fates = [*FATES, *self.chance.choices(list(FATES), list(FATES.values()), k=count - len(FATES))]
        self.chance.shuffle(fates)
        with open_session(self.clones[0]) as session:
            for number, fate in enumerate(fates):
                has_needs = number > 1 and self.chance.random() < 0.2
                needs = self.chance.sample(list(self.cells), self.chance.randint(1, 2)) if has_needs else []
                title, priority = f"{fate}-{number}", self.chance.randint(0, 4)
                id = hive_create(session, title, priority=priority, depends_on=needs)["id"]
                self.cells[id], self.needs[id] = title, needs
                (self.out / "needs" / title).write_text(" ".join(map(self.cells.__getitem__, needs)))
            hive_sync(session)

    def start(self, clone: Path, *options: str) -> subprocess.Popen[bytes]:
        command = [SWARM, "orchestrate", "backlog", "--land", "--json", f"--workers={WORKERS}", *options]
        with (
            (self.out / f"{clone.name}.json").open("w") as digest,
            (self.out / f"{clone.name}.log").open("a") as log,
        ):
            return subprocess.Popen(command, cwd=clone, stdout=digest, stderr=log, start_new_session=True)

    def turns(self) -> list[list[str]]:
        path = self.out / "turns"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def work(self, turns_between_kills: int) -> None:
        """Rounds go on until one does nothing new."""
        while True:
            before = len(self.turns())
            self._round(turns_between_kills)
            self._share_code()
            if len(self.turns()) == before:
                return

    def _round(self, turns_between_kills: int) -> None:
        """Kills follow progress, so that a slow machine gets as many, and then a random pause."""
        running = {clone: self.start(clone, f"--interval={SYNC_SECONDS}") for clone in self.clones}
        deadline, due = time.monotonic() + MAX_SECONDS, 0
        try:
            while alive := [clone for clone, process in running.items() if process.poll() is None]:
                assert time.monotonic() < deadline, "A backlog never ended."
                due = due or len(self.turns()) + self.chance.randint(1, 2 * turns_between_kills)
                time.sleep(0.05)
                if len(self.turns()) >= due:
                    time.sleep(self.chance.uniform(0, 1))
                    clone, due = self.chance.choice(alive), 0
                    if running[clone].poll() is None:
                        self.chance.choice([os.kill, os.killpg])(running[clone].pid, signal.SIGKILL)
                        running[clone].wait()
                        running[clone] = self.start(clone, f"--interval={SYNC_SECONDS}")
                        self.kills += 1
        finally:
            for process in running.values():
                process.terminate()
                process.wait()
        for clone in self.clones:
            said = (self.out / f"{clone.name}.json").read_text()
            assert said and json.loads(said).get("status") == "completed", said[-2000:] or self.log(clone)

    def log(self, clone: Path) -> str:
        return (self.out / f"{clone.name}.log").read_text()[-3000:]

    def _share_code(self) -> None:
        for clone in [*self.clones, self.clones[0]]:
            run(clone, "sh", "-c", "git pull -q --no-rebase --no-edit origin main && git push -q origin main")

    def faults(self) -> list[str]:
        """What breaks the promise that each cell lands once, or says why not."""
        runs = Counter(title for title, _ in set(map(tuple, self.turns())))
        found = [f"{title} was given to {count} runs." for title, count in runs.items() if count > 1]
        if (self.out / "lacked").exists():
            found.append(f"These lacked a prerequisite: {(self.out / 'lacked').read_text().split()}")
        for clone in self.clones:
            commits = Counter(run(clone, "git", "log", "--no-merges", "--format=", "--name-only").split())
            waiting = {
                row["id"]: row for row in json.loads((self.out / f"{clone.name}.json").read_text())["cells"]
            }
            with open_session(clone) as session:
                hive_sync(session)
                for id, title in self.cells.items():
                    cell, expected = hive_show(session, id), self.expected(id)
                    says_why = (
                        cell["comments"] if expected == "blocked" else "waits for" in str(waiting.get(id))
                    )
                    if (cell["status"], commits[title]) != (expected, expected == "closed"):
                        found.append(f"{title} ({id}) is {cell['status']} with {commits[title]} commit(s).")
                    elif expected != "closed" and not says_why:
                        found.append(f"{title} ({id}) does not say why it has not landed.")
            if changes := run(clone, "git", "status", "--porcelain"):
                found.append(f"The checkout of {clone.name} has changes: {changes}")
        return found

    def expected(self, id: str) -> str:
        if any(self.expected(need) != "closed" for need in self.needs[id]):
            return "open"
        return "blocked" if self.cells[id].startswith(STUCK) else "closed"


def processor_seconds(process: psutil.Process) -> float:
    """With that of its children that have ended, which are git's."""
    return sum(process.cpu_times()[:4])


def undisturbed(trial: Trial, table: Table, idle_seconds: float = 180) -> None:
    """Kills would hide a leak, so one process that watches does all of the cells, and is then left idle."""
    process, clone = trial.start(trial.clones[0], "--watch"), trial.clones[0]
    watched, total = psutil.Process(process.pid), sum(trial.expected(id) == "closed" for id in trial.cells)
    samples: dict[int, tuple[int, int]] = {}
    try:
        while (landed := len(list(clone.glob("*-*")))) < total:
            assert process.poll() is None, trial.log(clone)
            samples[landed] = (watched.memory_info().rss, watched.num_fds())
            time.sleep(0.5)
        time.sleep(30)  # for the last runs to end
        before = processor_seconds(watched)
        time.sleep(idle_seconds)
        share = (processor_seconds(watched) - before) / idle_seconds
        open_files = watched.num_fds()
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        process.wait()
    early, late = (
        max(rss for count, (rss, _) in samples.items() if low < 4 * count / total <= low + 1) / 1e6
        for low in (0, 3)
    )
    table.value("peak memory in the first quarter of the cells", early, "MB")
    table.value("peak memory in the last quarter", late, "MB", most=round(early * 1.15))
    table.value(
        "open files when idle",
        open_files,
        "",
        most=min(files for count, (_, files) in samples.items() if count),
    )
    table.value("idle watching, with its syncs", share * 1000, "ms/s", most=10)


def main(count: int = 200, seed: int = 1) -> None:
    table = Table()
    with scratch() as folder:
        os.environ["HOME"] = str(_home(folder))
        trial = Trial(folder / "killed", random.Random(seed))
        trial.set_up(count)
        trial.work(turns_between_kills=5)
        faults = trial.faults()
        print(*faults, sep="\n", end="\n" if faults else "")
        table.value("kills", trial.kills, "")
        for status, number in Counter(map(trial.expected, trial.cells)).items():
            table.value(f"cells that should end {status}", number, "")
        table.value("faults", len(faults), "", most=0)
        calm = Trial(folder / "calm", random.Random(seed))
        calm.set_up(count)
        undisturbed(calm, table)
    table.finish()


def _home(folder: Path) -> Path:
    """Apart from the trial's files, since the sandbox keeps agents out of a home."""
    (folder / "home").mkdir()
    (folder / ".gitconfig").rename(folder / "home" / ".gitconfig")
    return folder / "home"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
