"""In an agent client, a prompt that starts with `ulw`, `ralph` or `autopilot` starts that workflow."""

import re
from pathlib import Path

KEYWORDS = {"ulw": "ultrawork", "ultrawork": "ultrawork", "ralph": "ralph", "autopilot": "autopilot"}
# `opencode run` puts a prompt that has spaces in quotes.
_START = re.compile(rf"""\s*"?({"|".join(KEYWORDS)}):?\s+\S""", re.IGNORECASE)

_INTRODUCTION = """\
The person's message starts with "{word}", which asks for a Hiveswarm run with the pattern {pattern}. The rest
is the task. Start the run now, as follows, unless they are plainly only talking about that word.

"""


def instructions_for(prompt: str) -> str:
    """What to add to the prompt: the orchestrate hub's own steps, or nothing.

    The client's model starts the run, and not the hook, since the task may lean on the conversation.
    """
    if not (found := _START.match(prompt)):
        return ""

    import tomllib

    from cli.hubs.clients import STATUS_WAIT

    text = (Path(__file__).parents[1] / "setup" / "prompts.toml").read_text(encoding="utf-8")
    hub: str = tomllib.loads(text)["commands"]["orchestrate"]["prompt"].replace("$STATUS_WAIT", STATUS_WAIT)
    role, steps = hub.partition("The request:")[0], hub[hub.index("1. Call") :]
    pattern = KEYWORDS[found[1].lower()]
    if pattern == "ralph":
        role += "Make no plan: call swarm_run with the pattern and the task, and go on at step 5.\n\n"
    return _INTRODUCTION.format(word=found[1], pattern=pattern) + role + steps
