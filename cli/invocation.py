"""What a command shares with whatever ran it: the entry point, a hub or the shell."""

import click

from cli import output
from cli.dispatch import to_json
from hive.errors import as_refusal
from hive.tool import Result


class Invocation:
    """It is click's context object."""

    def __init__(self, *, in_shell: bool = False, in_background: bool = False) -> None:
        self.in_shell = in_shell
        self.in_background = in_background  # the shell wants its prompt back while a run goes on
        self.as_json = False
        self.result: Result = {}  # what the command showed, from which a hub picks the next step
        self.next_step = ""  # for the shell to suggest

    def show_error(self, error: Exception) -> None:
        refusal = as_refusal(error)
        if self.as_json:
            print(to_json(refusal.as_json()))
        else:
            output.say(f"Error: {refusal}", err=True)


def current_invocation() -> Invocation:
    return click.get_current_context().find_root().ensure_object(Invocation)
