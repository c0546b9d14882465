"""Lines, scripts, completion and help."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from cli.hubs.table import HUBS
from cli.shell import catalog
from cli.shell.commands import commands_in, run_line
from cli.shell.completer import ShellCompleter
from cli.tree import root
from cli.typed_lines import arguments_for, quoted, words_of
from hive.errors import Refusal
from hive.tools import hive_close, hive_create, hive_query
from learning.tools import memory_store
from mail.tools import swarmmail_init
from tests.shell.terminal import CTRL_U, TAB
from tests.support.project import SWARM
from tests.swarm.bench import step, until_file, wait_until


def every_command(command=root, path=("swarm",)):
    yield " ".join(path), command
    if isinstance(command, click.Group):
        context = click.Context(root)
        for name in command.list_commands(context):
            yield from every_command(command.get_command(context, name), (*path, name))


def test_every_command_has_help_and_an_example(project, monkeypatch):
    monkeypatch.chdir(project.root)
    commands = dict(every_command())
    assert {f"swarm {hub} {name}" for hub in HUBS for name in HUBS[hub].entries} < set(commands)
    faults = []
    for name, command in commands.items():
        # A command keeps the help option of its first context, and later tests share some commands.
        example = command.get_help(click.Context(command, **root.context_settings)).partition("Example:")[2]
        options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
        faults += [f"{name} has no help"] * (not command.help)
        faults += [f"{name} has no example"] * ("swarm" not in example)
        faults += [f"{name} {each.opts[0]} has no help" for each in options if not each.help]
    assert faults == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ulw fix the user's page", "orchestrate|ultrawork|--|fix the user's page"),
        ('Ralph rename "a b" to c --workers 2', 'orchestrate|ralph|--workers|2|--|rename "a b" to c'),
        ("autopilot 'add a --force flag'", "orchestrate|autopilot|--|add a --force flag"),
        ('swarm orchestrate tdd --gate="make test" x', "orchestrate|tdd|--gate=make test|--|x"),
        ("/orchestrate swarm match \\d+ in $HOME - fast", "orchestrate|swarm|--|match \\d+ in $HOME - fast"),
        ("answer hv-1 'tis Ada's", "orchestrate|answer|--|hv-1|'tis Ada's"),
        ("ulw Two things:\n  - one", "orchestrate|ultrawork|--|Two things:\n  - one"),
        ("hive show a b", "hive|show|--|a|b"),
        ("ulw run git log -- src", "orchestrate|ultrawork|--|run git log -- src"),
        ("answer hv-1 -- --force is fine", "orchestrate|answer|--|hv-1|--force is fine"),
        ("hive create A b --description It fails --json", "hive|create|--description|It fails|--json|--|A b"),
        ("hive create --description Short A b", "hive|create|--description|Short|--|A b"),
        ('mail send ada bob "The schema" "It is in"', "mail|send|--|ada|bob|The schema|It is in"),
        ("ideation answer csv It opens in Excel", "ideation|answer|--|csv|It opens in Excel"),
        ("report --html=~/a --markdown ~/b", "report|--html=@/a|--markdown|@/b"),
        ("hive create ~/notes", "hive|create|--|~/notes"),
    ],
)
def test_prose_needs_no_quotes(line, expected, home):
    path, command, rest = catalog.locate(words_of(line))
    assert "|".join([*path, *arguments_for(command, line[rest[0].start :])]) == expected.replace(
        "@", str(home)
    )


def test_an_option_in_the_middle_of_prose_is_not_obeyed():
    with pytest.raises(Refusal, match="--land is in the middle of your text"):
        arguments_for(catalog.command_at(("orchestrate", "ralph")), "Document the --land flag")


def test_pasted_lines_are_commands_or_else_one_task():
    assert commands_in("hive create A\n\nswarm hive create B\n") == ["hive create A", "swarm hive create B"]
    assert commands_in("# First\nhive ready\n# Then\n!ls") == ["hive ready", "!ls"]
    assert commands_in("ulw Fix the page.\nIt is slow.") == ["ulw Fix the page.\nIt is slow."]


@given(st.text(min_size=1))
def test_a_completed_value_is_read_back_as_it_was(text):
    if not text.startswith("--"):
        assert [word.text for word in words_of(quoted(text))] == [text]


def test_a_script_goes_on_after_errors_and_waits_for_its_runs(project, session, bench):
    plan = bench.plan(step("Make a", "touch a", ["a"]))
    lines = [
        "\ufeff# A comment",
        "hive create Mend the user's page --priority 1",
        "",
        "ready",
        "hive create --nonsense",
        "!cat",
        "/project",
        f"/orchestrate swarm --plan {plan} --gate true",
        "land",
        "exit",
        "hive create Never",
    ]
    done = project.swarm(stdin="\r\n".join(lines), code=1)
    assert "Did you mean hive ready?" in done.stderr and "See `help hive create`" in done.stderr
    assert "retrospect" in done.stdout and "Never" not in done.stdout
    assert (project.root / "a").exists()
    assert [cell["title"] for cell in hive_query(session, status="open")["cells"]] == ["Mend the user's page"]
    assert "ulw" in project.swarm("shell", stdin="help\nhelp ulw\n").stdout


def test_a_signal_that_stops_a_run_stops_its_script(project, session, bench):
    plan = bench.plan(step("Wait", f"touch $OUT/began; {until_file('never')}"))
    script = bench.out / "script"
    script.write_text(f"ulw --plan {plan} --gate true\nhive create Never\n")
    with script.open() as lines, subprocess.Popen([SWARM], cwd=project.root, stdin=lines) as shell:
        wait_until((bench.out / "began").exists)
        shell.terminate()
    assert shell.returncode == 1 and hive_query(session, text="Never")["total"] == 0


def test_input_that_is_no_script_is_refused_at_once(project):
    assert "not UTF-8" in project.swarm(stdin="h\0e\0l\0p\0\n\0" * 3, code=1).stderr
    assert "over 200,000 characters" in project.swarm(stdin=f"hive create A{' ' * 200_000}b", code=1).stderr


def test_a_bug_in_a_command_does_not_end_the_shell(project, monkeypatch, capsys):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    monkeypatch.setattr("cli.dispatch.call", lambda *_: 1 / 0)
    assert not run_line("hive ready", background=True).ok
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_what_is_completed(project, session, bench, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write({"my plans/first.json": "{}"})
    login, closed = (hive_create(session, title)["id"] for title in ("Fix the login form", "Drop telemetry"))
    hive_close(session, closed, "Done")
    swarmmail_init(session, "BlueLake", "Tokens")
    memory = memory_store(session, "Refresh tokens rotate")["id"]
    run = bench.run(step("Make a", "touch a", ["a"]))
    epic = hive_create(session, "Payments", type="epic")["id"]
    completer = ShellCompleter(lambda: session.store)

    def offered(line):
        found = completer.get_completions(Document(line), CompleteEvent(completion_requested=True))
        return {line[: len(line) + each.start_position] + each.text: each.display_meta_text for each in found}

    assert next(iter(offered("orch"))) == "/orchestrate"
    assert "parallelism" in offered("/orchestrate uw")["/orchestrate ultrawork"]
    assert offered("ulw x --wrk") == {"ulw x --workers": "How many work at once."}
    assert list(offered("hive query --status=bl")) == ["hive query --status=blocked"]
    for typed in ("", login[:6], login[3:7], "LOGIN", "lgn"):
        assert offered(f"hive show {typed}")[f"hive show {login}"] == "Fix the login form (open)"
    assert list(offered("hive reopen telem")) == [f"hive reopen {closed}"]
    assert list(offered("ulw --epic ")) == [f"ulw --epic {epic}"]
    assert offered("mail send blk") == {"mail send BlueLake": "Tokens"}
    assert list(offered("ulw --agent cld")) == ["ulw --agent claude"]
    assert list(offered("ulw --plan mpl")) == ['ulw --plan "my plans/"']
    assert list(offered('ulw --plan "my plans/"')) == ['ulw --plan "my plans/first.json"']
    assert offered("land ") == {f"land {run['run']}": "The task"}
    assert list(offered("diff mak")) == [f"diff {run['subtasks'][0]['id']}"]
    assert list(offered("memory show rotate")) == [f"memory show {memory}"]
    assert offered("ulw some prose") == offered("ulw --plan nowhere/") == offered("nonsense x") == {}


START = {
    "bash": (["--norc"], 'eval "$(swarm completion bash)"'),
    "zsh": (["-f"], 'autoload -U compinit; compinit -u -D; eval "$(swarm completion zsh)"'),
    "fish": (["--no-config"], "swarm completion fish | source"),
}


@pytest.mark.parametrize("name", START)
def test_other_shells_complete_commands_and_cells(name, session, terminal):
    program = shutil.which(name)
    if not program:
        pytest.skip(f"{name} is not installed.")
    if subprocess.check_output([program, "-c", "echo $BASH_VERSION"]).startswith(b"3"):
        pytest.skip("Completion needs bash 4.4, and macOS comes with 3.2.")
    cell = hive_create(session, "Fix the login form")["id"]
    options, line = START[name]
    shell = terminal(*options, program=program, env={"PATH": f"{Path(SWARM).parent}:{os.environ['PATH']}"})
    shell.type(f"{line}; echo load''ed\r")
    shell.sees("loaded")
    shell.until(lambda: shell.line.strip())
    shell.type(f"swarm hive query --status o{TAB}")
    shell.until(lambda: "--status open" in shell.line)
    shell.type(f"{CTRL_U}swarm hive sho{TAB}hv{TAB}")
    shell.until(lambda: f"swarm hive show {cell}" in shell.line)
