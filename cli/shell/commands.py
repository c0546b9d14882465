"""Running one line. Whatever goes wrong, the shell goes on."""

import re
import subprocess
import sys
from typing import NamedTuple

import click

from cli.hubs.asking import require_short
from cli.invocation import Invocation
from cli.output import say
from cli.shell import catalog
from cli.signals import restoring_signal_handlers
from cli.tree import BRANCHES, HubGroup, root
from cli.typed_lines import arguments_for, words_of
from hive.errors import EXPECTED, Refusal, did_you_mean


class LineResult(NamedTuple):
    ok: bool
    next: str = ""


class ExitShell(Exception):
    """The person typed `exit`."""


def commands_in(text: str) -> list[str]:
    """Pasted lines are several commands if each looks like one, and else one command with a long text."""
    text = re.sub(r"\A(\s*#.*)+", "", text)
    lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]
    known = ("swarm", *catalog.FIRST_WORDS, *BRANCHES)
    return lines if all(line[0] == "!" or line.split()[0] in known for line in lines) else [text]


def run_line(line: str, *, background: bool) -> LineResult:
    invocation = Invocation(in_shell=True, in_background=background)
    try:
        with restoring_signal_handlers():
            ok = _run(line.strip(), invocation)
        return LineResult(ok, catalog.as_typed(invocation.next_step) if ok else "")
    except ExitShell:
        raise
    except SystemExit as exit:
        return LineResult(not exit.code)
    except (click.Abort, KeyboardInterrupt):
        if not background:
            raise KeyboardInterrupt from None
        say("Stopped. Runs in the background go on.", err=True)
    except click.ClickException as error:
        say(f"Error: {error.format_message()}\n{_advice(error, line)}", err=True)
    except EXPECTED as error:
        invocation.show_error(error)
    except Exception as error:
        step = "Run it outside the shell, as `swarm ...`, for the traceback."
        say(f"Error: this is a bug in Hiveswarm ({error!r}). {step}", err=True)
    return LineResult(False)


def _run(line: str, invocation: Invocation) -> bool:
    require_short(line)
    if not line or line.startswith("#"):
        return True
    if line.startswith("!"):
        sys.stdout.flush()
        stdin = None if invocation.in_background else subprocess.DEVNULL  # or it reads the script
        return subprocess.run(line[1:], shell=True, stdin=stdin).returncode == 0
    words = words_of(line)
    first = words[0].text.lower().removeprefix("/")
    if first in ("exit", "quit"):
        raise ExitShell
    if first == "clear" and len(words) == 1:
        click.clear()
        return True
    is_about_shell = all(word.text.lower() in catalog.BUILT_IN for word in words[1:])
    if first in ("help", "?", "", "swarm") and is_about_shell:
        say(_overview())
        return True
    path, command, rest = catalog.locate(words[1:] if first == "help" else words)
    if not path and not (rest and rest[0].is_option):
        raise _unknown(rest[0].text if rest else first, is_prose=len(rest) > 2)
    if first == "help":
        arguments = [*(word.text for word in rest[:1] if isinstance(command, click.Group)), "--help"]
    elif path[:1] and path[0] in catalog.OUTSIDE:
        raise Refusal(
            "invalid", f"`swarm {path[0]}` does not work inside the shell. Leave with `exit` first."
        )
    elif rest:
        arguments = arguments_for(command, line[rest[0].start :])
    else:  # a hub shows its menu, and any other group its help
        arguments = ["--help"] if command.no_args_is_help and not isinstance(command, HubGroup) else []
    code = root.main([*path, *arguments], "swarm", standalone_mode=False, obj=invocation)
    return not code


def _unknown(word: str, *, is_prose: bool) -> Refusal:
    word = word.lower()[:80]
    inside = [catalog.as_typed(f"{name} {word}") for name in BRANCHES if word in catalog.children((name,))]
    hint = f" Did you mean {' or '.join(inside[:3])}?" if inside else did_you_mean(word, catalog.FIRST_WORDS)
    task = " To have a task done, put `/orchestrate swarm` before it." if is_prose else ""
    return Refusal("not_found", f"There is no command {word!r}.{hint} `help` lists them.{task}")


def _advice(error: click.ClickException, line: str) -> str:
    if {">", ">>", "|"} & {word.raw for word in words_of(line)}:
        return "For pipes and redirection, start the line with `!swarm`."
    context = getattr(error, "ctx", None)
    see_help = f"See `help{context.command_path.removeprefix('swarm') if context else ''}`."
    if isinstance(error, click.NoSuchOption):
        return f"If it is part of your text, put the text in quotes. {see_help}"
    return see_help


def _overview() -> str:
    def part(title: str, names: list[str]) -> str:
        return "\n".join([title, *(f"  {name:<18}{catalog.FIRST_WORDS[name]}" for name in names)])

    hubs = [name for name in catalog.FIRST_WORDS if name.startswith("/")]
    others = [name for name in catalog.FIRST_WORDS if name not in (*hubs, *catalog.SHORTCUTS)]
    keys = "Tab completes, Right takes a suggestion, Ctrl-R searches history, and !COMMAND runs in sh."
    return "\n\n".join(
        [part("Hubs", hubs), part("Runs", list(catalog.SHORTCUTS)), part("Everything else", others), keys]
    )
