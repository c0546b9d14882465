"""`swarm doctor`."""

import sys

import click

from cli import dispatch, output
from cli.setup.checks import examine_clients
from cli.setup.guard import examine_guard
from cli.setup.sandbox import examine_sandbox
from cli.subcommands import example, json_option
from hive.doctor import examine
from hive.repo import Repo
from learning.memory import private
from mail import schema
from swarm.gateway import tokens
from swarm.records import encoding

# The journal cannot rebuild these.
LOCAL_SCHEMAS = (schema.SCHEMA, encoding.SCHEMA, tokens.SCHEMA, private.SCHEMA)


@click.command("doctor", params=[json_option()], epilog=example("swarm doctor"))
def command(as_json: bool) -> None:
    """Check this project's state against git, repair it, and try each agent client.

    Exits 1 if something stays broken.
    """
    dispatch.require_own_hive()
    repo = Repo.find()
    findings = [
        *examine(repo, LOCAL_SCHEMAS),
        *examine_guard(repo.root),
        *examine_sandbox(repo),
        *examine_clients(repo),
    ]
    rows = [finding._asdict() for finding in findings]
    is_well = all(finding.status != "failed" for finding in findings)
    if as_json:
        print(dispatch.to_json({"ok": is_well, "checks": rows}))
    else:
        output.say(output.table(rows, ["check", "status", "detail"]))
    sys.exit(0 if is_well else 1)
