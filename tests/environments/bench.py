"""A workspace as the runner keeps one, and packages that install with no network."""

import io
import json
import os
import subprocess
import tarfile
import threading
import zipfile
from pathlib import Path

from swarm.environments import Environment
from swarm.processes import run_process
from swarm.sandbox import UNCONFINED

# A build backend with no requirements. It writes `generated.py` if the project has a `generate.txt`.
BACKEND = """
import os, tomllib, zipfile

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    name = project["name"]
    if os.path.exists("generate.txt"):
        open(f"src/{name}/generated.py", "w").write(open("generate.txt").read())
    lines = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1"]
    lines += [f"Requires-Dist: {needed}" for needed in project.get("dependencies", [])]
    with zipfile.ZipFile(f"{wheel_directory}/{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.pth", os.path.abspath("src"))
        wheel.writestr(f"{name}-1.dist-info/METADATA", "\\n".join(lines))
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    return f"{name}-1-py3-none-any.whl"
"""


def sh(folder, command, variables=None):
    env = os.environ | (variables or {})
    done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def save(project):
    project.git("add", "-A")
    project.git("commit", "-qm", "Work")


def tarball(folder, name, version="1.0.0"):
    """An npm package whose value is its version."""
    path = folder / f"{name}-{version}.tgz"
    manifest = json.dumps({"name": name, "version": version, "bin": "index.js"})
    with tarfile.open(path, "w:gz") as archive:
        for file, text in (("package.json", manifest), ("index.js", f"module.exports = '{version}'\n")):
            entry = tarfile.TarInfo(f"package/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return path


def wheel(folder, name):
    """A Python package with a command of its name, which prints the environment that it runs in."""
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}-1-py3-none-any.whl"
    content = {
        f"{name}.py": "import sys\ndef main(): print(sys.prefix)\n",
        f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{name}-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{name}-1.dist-info/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    content[f"{name}-1.dist-info/RECORD"] = "".join(f"{file},,\n" for file in content)
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in content.items():
            archive.writestr(file, text)
    return path


def python_package(name="app", more="", folder=""):
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    project = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.11"\n'
    files = {"pyproject.toml": build + project + more, "backend.py": BACKEND, f"src/{name}/__init__.py": ""}
    return {os.path.join(folder, path): text for path, text in files.items()}


def snapshot(folder):
    paths = (path for path in Path(folder).rglob("*") if ".git" not in path.parts)
    return {
        path: path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes() for path in paths
    }


class Bench:
    """Nothing confines its commands, so a link into the user's files would show as damage."""

    def __init__(self, project, folder, setup=None):
        self.project = project
        self.folder = folder
        self.tree = folder / "tree" / project.root.name
        self.commands = []
        project.git("clone", "-q", ".", str(self.tree))
        (self.tree / ".git/info/exclude").write_text("node_modules/\n__pycache__/\n")
        self.environment = Environment(
            tree=self.tree,
            checkout=project.root,
            repository=self.tree,
            outside=folder / "env",
            notes=folder / "private",
            templates=folder.parent / "templates",
            setup=setup,
        )

    def reset(self, commit="HEAD", sealed=()):
        """Returns the notes. `commands` then holds what was run, apart from git."""
        sh(self.tree, f"git checkout -qf --detach {commit}")
        kept = [f"--exclude=/{path}" for path in self.environment.kept()]
        subprocess.run(["git", "clean", "-qffdx", *kept], cwd=self.tree, check=True)
        self.commands = []
        notes = self.environment.prepare(sh(self.tree, "git rev-parse HEAD"), self._run, sealed)
        assert sh(self.tree, "git status --porcelain") == ""
        return notes

    def sh(self, command):
        return sh(self.tree, command, self.environment.variables())

    def commit(self, command):
        self.sh(f"{command} && git add -A && git commit -qm Change")
        return self.sh("git rev-parse HEAD")

    def _run(self, argv, cwd, variables):
        if "git " not in " ".join(argv):
            self.commands.append(" ".join(argv))
        log, stop = self.folder / "log", threading.Event()
        return run_process(
            argv, cwd=cwd, env=variables, owner="test", log=log, seconds=200, stop=stop, sandbox=UNCONFINED
        )
