"""The commands that a script in Python, JavaScript, Ruby, Perl or PHP spells out in its strings."""

import re
from collections.abc import Iterator

from swarm.judge.discovery.programs import Program
from swarm.judge.discovery.tree import Tree, join

_STARTS_PROGRAMS = re.compile(
    r"subprocess|child_process|execa|shelljs|\bzx\b|Open3|Deno\.Command|\$`"
    r"|\b(system|popen|spawn\w*|passthru|shell_exec|exec[lv]?p?|sh)\b ?[(\"']"
)
_STRING = r"""(?:"[^"\n]{0,500}"|'[^'\n]{0,500}'|`[^`]{0,500}`)"""
# As in `run(["twine", "upload"])` and `spawn("npm", ["publish"])`, strings in a row are one command.
_STRINGS = re.compile(rf"{_STRING}(?:\s{{0,99}},[\s\[]{{0,99}}f?{_STRING}){{0,30}}")
_COMMENT = re.compile(r"^[ \t]*(#|//|/?\*).*", re.MULTILINE)
# Only a string that begins with one of these is read, since prose such as "can publish" fits a hazard too.
_PROGRAM = re.compile(
    r"(\./\S+|npm|npx|pnpm|yarn|bun|node|python3?|sh|bash|make|just|uv|poetry|hatch|flit|pdm|twine|cargo|gem"
    r"|dotnet|mvn|gradle|lerna|changeset|docker|git|gh|aws|gcloud|gsutil|az|kubectl|helm|terraform|tofu|pulumi"
    r"|heroku|vercel|netlify|firebase|flyctl|wrangler|serverless|ansible-playbook|mkdocs|scp|rsync) \S"
)
_LOCAL = re.compile(r"git (-\S+ \S+ )*(commit|tag) ")  # A test may make a repository to work on.


def commands_in(tree: Tree, program: Program, folder: str) -> list[str]:
    """Those of the script that the program is, is given as a file, or is given as text."""
    given = [word for word in program.argv if not word.startswith("-")][:3]
    if program.launcher.endswith("m"):  # python -m
        module = given[0].replace(".", "/") if given else ""
        given = [f"{module}.py", f"{module}/__main__.py"]
    is_inline = not {"-c", "-e", "--eval"}.isdisjoint(program.argv[1:2])
    texts = program.argv[2:3] if is_inline else [tree.text(join(folder, word)) for word in given]
    found = (command for text in texts if _STARTS_PROGRAMS.search(text) for command in _spelt_out(text))
    return list(dict.fromkeys(found))


def _spelt_out(text: str) -> Iterator[str]:
    for row in _STRINGS.finditer(_COMMENT.sub("", text)):
        strings = [string[1:-1] for string in re.findall(_STRING, row[0])]
        strings[:0] = ["python"] if strings[0] == "-m" else []  # after `sys.executable`
        for start in range(len(strings)):  # The row may also be a list of whole commands.
            for command in map(str.strip, re.split(r"&&|[;\n]", " ".join(strings[start:]))):
                if _PROGRAM.match(command) and not _LOCAL.match(f"{command} "):
                    yield command
