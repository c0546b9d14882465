"""What the shims for `go`, `cargo` and `bun` do with a command that may run tests.

Importing `json` and `re` takes longer than starting Python, so that waits until the real program has started.
"""

from __future__ import annotations

import os

from .hiding import hide_hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from .records import Records

_IGNORED_SIGNALS = (13, 25)  # Python ignores SIGPIPE and SIGXFSZ, and a child would inherit that


def main(scratch: str, real: str, args: list[str]) -> NoReturn:
    """Run the real program, and end as it does."""
    program = os.path.basename(real)
    at = _subcommand(args)
    if args[at : at + 1] == ["test"] or (program == "cargo" and args[at : at + 1] == ["t"]):
        hide_hooks(scratch)
        before, after = [real, *args[: at + 1]], args[at + 1 :]
        if os.access(os.path.join(scratch, "records"), os.W_OK) or program == "cargo":
            {"go": _go, "cargo": _cargo, "bun": _bun}[program](scratch, before, after)
    _become([real, *args])


def _subcommand(args: list[str]) -> int:
    at = 0
    while at < len(args) and args[at].startswith(("-", "+")):
        at += 2 if args[at] in ("-C", "-Z", "--config", "--color") else 1
    return at


def _become(argv: list[str]) -> NoReturn:
    import signal

    for number in _IGNORED_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)


def _start(argv: list[str], stdout: int = 1) -> int:
    redirect = [(os.POSIX_SPAWN_DUP2, stdout, 1)]
    return os.posix_spawn(argv[0], argv, os.environ, file_actions=redirect, setsigdef=_IGNORED_SIGNALS)


def _end_like(pid: int, records: Records) -> NoReturn:
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    records.close()
    os._exit(code if code >= 0 else 128 - code)  # all output is flushed, and nothing else needs tidying


def _cargo(scratch: str, before: list[str], after: list[str]) -> NoReturn:
    """Have Cargo name every test and run every test program. The recorder reads its output."""
    own = after[: after.index("--")] if "--" in after else after
    added = [] if "--no-fail-fast" in own else ["--no-fail-fast"]
    os.environ["CARGO_TERM_QUIET"] = "false"
    _become([arg for arg in before + added + after if arg not in ("-q", "--quiet")])


def _bun(scratch: str, before: list[str], after: list[str]) -> None:
    """Have Bun write a JUnit report beside the records, unless the project has chosen a reporter."""
    from contextlib import suppress

    from .records import Records

    settings = ""
    with suppress(OSError), open("bunfig.toml", errors="replace") as file:
        settings = file.read()
    if "junit" in settings or any(arg.startswith("--reporter") for arg in after):
        return
    records = Records(scratch)
    report = ["--reporter=junit", f"--reporter-outfile={os.path.splitext(records.path)[0]}.xml"]
    kept = [arg for arg in after if not arg.startswith("--bail=")]
    _end_like(_start(before + report + kept), records)


def _go(scratch: str, before: list[str], after: list[str]) -> None:
    """Run `go test -json`, and print what the command as given would have printed.

    GOFLAGS=-json would reach `go vet` too, which then exits with 0 whatever it finds.
    """
    given = after + os.environ.get("GOFLAGS", "").split()
    flags = {arg.lstrip("-").partition("=")[0] for arg in given if arg.startswith("-")}
    if flags & {"c", "n", "h", "help", "list", "bench", "fuzz"}:
        return
    first = {"-C": 2, "-C=": 1}.get(after[0][:3], 0) if after else 0  # -C must stay the first flag
    # Go's cache of results does not know what a test's subprocesses read, and would hide a flaky test.
    added = ["-json"] if "count" in flags else ["-json", "-count=1"]
    if os.path.exists(os.path.join(scratch, "only.json")):
        from .go_events import tests_in
        from .records import selected_files

        names = tests_in(selected_files(scratch))
        if names:  # a `-run` of the project's comes later, and wins
            added.append(f"-run=^({'|'.join(names)})$")
    rest = [arg for arg in after[first:] if arg not in ("-failfast", "--failfast")]
    output, writer = os.pipe()
    pid = _start(before + after[:first] + added + rest, stdout=writer)
    os.close(writer)

    from .go_events import relay
    from .records import Records

    records = Records(scratch)
    with open(output, "rb") as lines:
        relay(lines, records, flags)
    _end_like(pid, records)
