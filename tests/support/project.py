"""A real git repository, driven through the installed command."""

import json
import os
import subprocess
import sys
from pathlib import Path

SWARM = str(Path(sys.executable).with_name("swarm"))
PATIENCE = 240  # seconds; only a test that has hung waits this long


class Project:
    def __init__(self, root):
        self.root = Path(root)

    @classmethod
    def create(cls, root, *init_options):
        root.mkdir(parents=True)
        project = cls(root)
        project.git("init", "-q", "-b", "main", *init_options)
        return project

    def clone(self, to, *options):
        self.git("clone", "-q", *options, f"file://{self.root}", str(to))
        return Project(to)

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.removesuffix("\n")

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self, files, message="Add files"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-q", "-m", message)
        return self.git("rev-parse", "HEAD")

    def swarm(self, *args, code=0, stdin="", env=None):
        """Run a command and check its exit code (None: any)."""
        done = subprocess.run(
            [SWARM, *map(str, args)],
            cwd=self.root,
            input=stdin,
            capture_output=True,
            text=True,
            env=os.environ | (env or {}),
            timeout=PATIENCE,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def call(self, tool, **arguments):
        return json.loads(self.swarm("call", tool, "-", stdin=json.dumps(arguments)).stdout)

    def refusal(self, tool, **arguments):
        return json.loads(self.swarm("call", tool, "-", stdin=json.dumps(arguments), code=1).stdout)["error"]
