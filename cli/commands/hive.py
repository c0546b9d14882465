"""The `swarm hive` commands that are not tools."""

import sys

import click

from cli import dispatch, output
from cli.invocation import current_invocation
from cli.subcommands import example, json_option
from hive.errors import Refusal
from hive.journal.refs import BRANCH
from hive.tools import export_lines, hive_redact

PURGE_STEPS = f"""\
If it was a credential, revoke it first. Then, to remove the copies that git still holds:
  1. swarm hive sync        (replaces {BRANCH} on the remote, which must allow a force push to it)
  2. swarm hive sync in every other clone, then here again, which masks their own copies of it
  3. In every clone, this one too: swarm hive sync && swarm doctor && git gc --prune=now
  4. Run `git gc --prune=now` on the remote, or ask its host to drop unreachable commits."""


@click.command("export", epilog=example("swarm hive export > issues.jsonl"))
def export() -> None:
    """Write every cell to standard output, as issues.jsonl."""
    with dispatch.session_here() as session:
        for line in export_lines(session.store):
            sys.stdout.buffer.write(f"{line}\n".encode())
        sys.stdout.buffer.flush()


@click.command("redact", params=[json_option()], epilog=example("swarm hive redact 'db.internal.example'"))
@click.argument("text", required=False)
def redact(text: str | None, as_json: bool) -> None:
    """Remove a text from every cell, outcome and memory, from their history, and from mail and runs.

    It cannot be undone. Without TEXT it is asked for, or read from standard input, and so stays out of your
    shell's history.
    """
    if dispatch.is_worker():
        raise Refusal("forbidden", "A worker cannot run `swarm hive redact`. Tell the user what to remove.")
    if text is None:
        # In a script, what follows its line is more commands.
        read = sys.stdin.readline if current_invocation().in_shell else sys.stdin.read
        text = click.prompt("Text", hide_input=True) if sys.stdin.isatty() else read(200_000).rstrip("\r\n")
    with dispatch.session_here() as session:
        result = hive_redact(session, text)
    if as_json:
        print(dispatch.to_json(result))
        return
    if result["local"]:
        output.say("Masked it in this clone's mail, runs, logs or private lessons.")
    if result["unmaskable"]:
        output.say(f"It remains in the ids, links or field names of {result['unmaskable']} operations.")
    if operations := result["operations"]:
        output.say(f"Masked it in: {', '.join(result['targets'])}. Operations changed: {operations}.")
        output.say(PURGE_STEPS)


def commands() -> list[click.Command]:
    return [export, redact]
