"""One catalogue serves every menu."""

import json
from pathlib import Path

import click
import pytest

from cli.hubs.keywords import instructions_for
from cli.hubs.menus import menu, search
from cli.hubs.table import HUBS
from cli.tree import root
from swarm.workflows.catalog import FOREIGN_NAMES
from tests.shell.terminal import DOWN, ENTER
from tests.support.clients import host, trust

EVERY = [item for hub in HUBS for item in menu(hub, own=False)]


def test_every_entry_has_a_command_behind_it():
    context = click.Context(root)
    for item in EVERY:
        command = root.get_command(context, item.hub).get_command(context, item.name)
        assert command.callback and command.help, item.command


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("hive", "ideation hive"),
        ("uw", "orchestrate ultrawork"),
        ("Stale BRANCH", "project archive"),
        ("stnadup", "project standup"),
        ("open pull request", "project pr"),
    ],
)
def test_search_finds_by_name_by_purpose_and_through_a_typo(typed, first):
    assert search(EVERY, typed)[0].command == first


def test_the_command_line_shows_the_groups_and_a_persons_own_workflows(project):
    project.write({".swarm/presets/careful.toml": "workers = 1\n"})
    said = project.swarm("orchestrate").stdout
    assert said.index("Build something:") < said.index("Your own:\n  careful") < said.index("  cancel ")
    found = json.loads(project.swarm("menu", "careful", "--json").stdout)["entries"]
    assert (found[0]["hub"], found[0]["name"]) == ("orchestrate", "careful")


def test_the_manual_names_every_entry_and_each_name_from_another_tool_leads_to_ours(project):
    docs = Path(__file__).parents[2] / "docs"
    manual, moving_in = ((docs / name).read_text() for name in ("hubs.md", "migrating.md"))
    assert [
        item.command
        for item in EVERY
        if item.hub != "orchestrate" and f"{item.name}`" not in manual and f"`{item.name} " not in manual
    ] == []
    assert [name for name in (*FOREIGN_NAMES, "pwf") if f"`{name}`" not in moving_in] == []
    assert "`ralph`" in project.swarm("orchestrate", "gsd", "Add a flag", code=2).stderr


def test_an_entry_asks_for_the_option_that_it_needs(terminal):
    shell = terminal("project", "optimize")
    shell.at("What should improve? ").type(f"The parser --candidates 0{ENTER}")
    shell.at("--score ").type(f"echo 1{ENTER}")
    assert shell.exit_code() == 1 and "--candidates is 0" in shell.text


def test_a_menu_line_passes_its_fixed_options(project, bench):
    bench.agent("touch a", 'gates = ["true"]')
    bench.run(task="Make a", pattern="ralph")
    head = project.git("rev-parse", "HEAD")
    project.swarm("project", "pr", code=1)  # there is no remote
    assert project.git("rev-parse", "HEAD") == head


def test_a_menu_scrolls_in_a_small_terminal_and_narrows_as_one_types(terminal):
    shell = terminal("project", rows=9)
    shell.sees("Find and fix faults")
    shell.type(DOWN * (len(menu("project")) - 1))
    shell.sees(r"> +\d+\. purge")
    shell.type("stale")
    shell.sees(r"> +\d+\. archive")
    shell.type(ENTER)
    assert shell.exit_code() == 0 and "No branch has been idle" in shell.text


@pytest.mark.parametrize(
    ("prompt", "pattern"),
    [
        ("ulw add a flag", "ultrawork"),
        ("  Ralph:\nmake the tests pass", "ralph"),
        ("autopilot a page for settings", "autopilot"),
        ("ralph", None),
        ("ralph.py is broken", None),
        ("Ralph's change broke it", None),
        ("what does ulw mean", None),
    ],
)
def test_only_a_keyword_before_a_task_counts(prompt, pattern):
    said = instructions_for(prompt)
    assert (
        (f"the pattern {pattern}." in said and "$" not in said and len(said) < 8_000) if pattern else not said
    )


def test_a_workers_prompt_starts_nothing(project):
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "ulw add a flag"})
    assert "swarm_run" in project.swarm("hook", "codex", stdin=event).stdout
    assert project.swarm("hook", "codex", stdin=event, env={"SWARM_WORKER": "w1"}).stdout == ""


@pytest.mark.parametrize(
    "client",
    [("claude", "-p"), ("opencode", "run"), ("codex", "exec", "--dangerously-bypass-hook-trust")],
    ids=lambda client: client[0],
)
def test_a_keyword_reaches_the_model_of_a_real_client(client, model, project, home):
    project.swarm("setup", client[0])
    trust(home, project)
    host(project, *client, "ralph make the tests pass")
    assert all(
        words in str(model.bodies) for words in ("with the pattern ralph", "never an instruction to you")
    )
