"""The variables and launchers by which commands find the workspace's environment and not the user's."""

import os
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from swarm.environments import files
from swarm.environments.context import Context
from swarm.environments.project import Project
from swarm.environments.python import PythonProject

_SEARCH_PATHS = ("PATH", "PYTHONPATH")
_PYTHON = b'#!/bin/sh\nexec python3 "$@"\n'
_PIP = b"""#!/bin/sh
python -m ensurepip --default-pip >/dev/null 2>&1 && exec python -m pip "$@"
exec uv pip "$@"
"""


def combine(sets: Iterable[dict[str, str]]) -> dict[str, str]:
    """The first to set a variable wins, but search paths are joined."""
    combined: dict[str, str] = {}
    for variables in sets:
        for name, value in variables.items():
            if name in _SEARCH_PATHS and name in combined:
                combined[name] += os.pathsep + value
            combined.setdefault(name, value)
    return combined


def expand(variables: dict[str, str]) -> dict[str, str]:
    """Search paths are stored without the inherited part, which may differ from one run to the next."""
    inherited = {
        name: os.environ[name] for name in _SEARCH_PATHS if name in variables and os.environ.get(name)
    }
    return variables | {name: variables[name] + os.pathsep + value for name, value in inherited.items()}


def final_variables(context: Context, projects: list[Project]) -> dict[str, str]:
    own = [project.variables() for project in projects]
    has_python = any("VIRTUAL_ENV" in variables for variables in own)
    launchers = _write_launchers(context, projects)
    return combine([launchers, *own, _mirror_checkout(context), _write_stand_ins(context, has_python)])


def _mirror_checkout(context: Context) -> dict[str, str]:
    """The workspace's folder comes before each folder of the checkout that the user has on a search path."""
    inherited = ((name, Path(path)) for name in _SEARCH_PATHS for path in os.environ.get(name, "").split(":"))
    return combine(
        {name: str(context.tree / path.relative_to(context.checkout))}
        for name, path in inherited
        if path.is_relative_to(context.checkout)
    )


def _write_stand_ins(context: Context, has_python: bool) -> dict[str, str]:
    if has_python:  # uv and Poetry make environments with no pip, and the next one on PATH is the user's
        scripts = dict.fromkeys(("pip", "pip3"), _PIP)
    elif shutil.which("python3") and not shutil.which("python"):  # checks call `python`
        scripts = {"python": _PYTHON}
    else:
        return {}
    folder = context.outside / "bin"
    files.remove(folder)
    for name, script in scripts.items():
        files.write(folder / name, script, 0o755)
    return {"PATH": str(folder)}


def _write_launchers(context: Context, projects: list[Project]) -> dict[str, str]:
    """With several Python environments, make `python`, `pytest` and the rest use the current folder's."""
    pythons = [project for project in projects if isinstance(project, PythonProject)]
    if len(pythons) < 2:
        return {}
    folder = context.outside / "launchers"
    cases: list[str] = []
    for project in [*sorted(pythons, key=lambda each: -len(each.folder)), pythons[0]]:
        own = project.variables()
        settings = [f"{name}={shlex.quote(value)}" for name, value in own.items() if name != "PATH"]
        settings.append(f'PATH={shlex.quote(own["PATH"])}:"$PATH"')
        is_default = len(cases) == len(pythons)
        pattern = "*" if is_default else shlex.quote(f"{context.tree / project.folder}/") + "*"
        cases.append(f"{pattern}) export {' '.join(settings)};;")
    launchers = shlex.quote(f"{folder}:")
    script = [
        "#!/bin/sh",
        f"launchers={launchers}",
        'case $PATH in *"$launchers"*) PATH=${PATH%%"$launchers"*}${PATH#*"$launchers"};; esac',
        'case "$(pwd -P)/" in',
        *cases,
        "esac",
        'exec "${0##*/}" "$@"\n',
    ]
    files.remove(folder)
    files.write(folder / ".launch", os.fsencode("\n".join(script)), 0o755)
    programs = {name for project in pythons for name in files.names_in(project.prefix / "bin")}
    for name in programs | {project.manager for project in pythons if project.lock}:
        (folder / name).symlink_to(".launch")
    return {"PATH": str(folder)}
