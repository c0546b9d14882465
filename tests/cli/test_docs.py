"""The manual is true: its commands run, its links lead somewhere, and its reference is current."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from cli.tree import root
from docs import reference
from tests.support.project import SWARM, Project

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, project, tmp_path):
    project.git("remote", "add", "origin", str(Project.create(tmp_path / "origin", "--bare").root))
    path = os.pathsep.join([str(Path(SWARM).parent), os.environ["PATH"]])
    script = "".join(blocks(page, "sh"))
    done = subprocess.run(
        ["sh", "-exc", script],
        cwd=project.root,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_tutorial_shows_what_its_commands_print(project, tmp_path):
    """It leaves some lines out, and parallel workers may print in another order."""

    def lines(text):
        varying = r"^\d\d:\d\d:\d\d |\b(r-|hv-)\w+|\b[0-9a-f]{7,10}\b|\bw\d\b"
        return {" ".join(re.sub(varying, "", line).split()) for line in text.splitlines()}

    text = "".join(blocks(ROOT / "docs" / "tutorial.md", "console"))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
    path = os.pathsep.join([str(Path(SWARM).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", "".join(f"{command} 2>&1\necho NEXT\n" for command, _ in steps)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "HIVESWARM": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for (command, shown), printed in zip(steps, done.stdout.split("NEXT\n")[:-1], strict=True):
        assert lines(shown) <= lines(printed), f"{command}\n{printed}"


def test_the_library_example_runs(project):
    (example,) = blocks(reference.PAGE, "python")
    assert (
        subprocess.check_output([sys.executable, "-c", example], cwd=project.root, text=True) == "importer\n"
    )


def test_every_command_that_the_docs_or_a_message_names_exists():
    sources = [
        path
        for package in ("cli", "hive", "learning", "mail", "swarm")
        for path in ROOT.glob(f"{package}/**/*.py")
    ]
    text = "\n".join(path.read_text() for path in [*PAGES, *sources])
    context = click.Context(root)
    for named in set(re.findall(r"`swarm((?: [a-z][a-z-]*){1,2})[ `]", text)):
        command = root
        for word in named.split():
            if isinstance(command, click.Group):
                assert word in command.list_commands(context), f"swarm{named}"
                command = command.get_command(context, word)


def test_links_lead_to_a_page_and_a_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in slugs, f"{page.name}: {target}#{anchor}"


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "Run `make docs`."
