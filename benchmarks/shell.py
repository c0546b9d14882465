"""The shell's and the report's speed: `python -m benchmarks.shell [CELLS]`."""

import os
import subprocess
import sys
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from benchmarks.harness import BARE_PYTHON, SWARM, Table, make_repository, medians, run, scratch, seconds
from benchmarks.hive import WORDS, history
from cli.shell import catalog
from cli.shell.completer import ShellCompleter
from hive.session import open_session
from hive.store import Store


def until_prompt(folder: Path) -> subprocess.Popen[bytes]:
    """Start the shell on a pseudo-terminal, and return once it has drawn its prompt."""
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm-256color"}
    shell = subprocess.Popen([SWARM], cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    seen = b""
    while b"swarm>" not in seen:
        seen += os.read(ours, 4096) or sys.exit(f"The shell ended: {seen!r}")
    shell.kill()
    os.close(ours)
    return shell


def prompt(table: Table, name: str, root: Path) -> None:
    taken = medians({"it": lambda: until_prompt(root).wait(), "bare": lambda: run(root, *BARE_PYTHON)}, 15)
    table.ratio(f"prompt, {name}", taken["it"], taken["bare"], most=30)


def completion(table: Table, store: Store) -> None:
    catalog.warm_up()  # as the shell does behind its first prompt
    completer = ShellCompleter(lambda: store)
    some_id = store.db.execute("SELECT id FROM cells ORDER BY number DESC").fetchone()[0]
    lines = {
        "a command": "orch",
        "an option": "hive query --st",
        "any cell": "hive show ",
        "the start of an id": f"hive show {some_id[:7]}",
        "a common word of a title": f"hive show {WORDS[0]}",
        "a rare word of a title": f"hive show {WORDS[-1]}",
        "letters of a word": "hive show dcmnt",
        "any epic": "ulw --epic ",
        "an epic by a common word": f"ulw --epic {WORDS[0]}",
        "an epic that is not there": "ulw --epic zzqq",
        "a cell that is not there": "hive show zzqq",
    }
    for name, line in lines.items():

        def complete(line: str = line) -> list[object]:
            return list(completer.get_completions(Document(line), CompleteEvent(completion_requested=True)))

        assert bool(complete()) != name.endswith("not there"), name
        table.value(f"complete {name}", medians({name: complete}, 15)[name] * 1e6, "us", most=30_000)


def main() -> None:
    table, cells = Table(), int(sys.argv[1]) if sys.argv[1:] else 100_000
    with scratch() as folder:
        root = make_repository(folder / "project")
        prompt(table, "empty hive", root)
        with open_session(root) as session:
            session.store.record_many(history(cells))
            session.store.flush()
            prompt(table, f"{cells:,} cells", root)
            completion(table, session.store)
        run(root, SWARM, "report", "--html", "page.html")
        taken = seconds(lambda: run(root, SWARM, "report", "--html", "page.html"))
        table.value(f"report --html, {cells:,} cells", taken * 1e3, "ms")
        table.value("size of that page", (root / "page.html").stat().st_size / 1e3, "kB")
    table.finish()


if __name__ == "__main__":
    main()
