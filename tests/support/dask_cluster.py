"""A real Dask scheduler and workers on loopback. Each worker has a home of its own, as on another machine."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

DASK = str(Path(sys.executable).with_name("dask"))
PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster:
    def __init__(self, folder, env=None, protocol="tcp"):
        self.folder = folder
        self.env = {
            "PATH": f"{Path(DASK).parent}{os.pathsep}{os.environ['PATH']}",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.env |= env or {}
        self.file = folder / "scheduler.json"
        self.options = [*PRIVATE, "--protocol", protocol, "--scheduler-file", str(self.file)]
        self.processes = {}
        self._start("scheduler", "scheduler", "--port", "0")

    @property
    def address(self):
        self._await("scheduler", lambda: self.file.exists() and self.file.read_text().endswith("}"))
        return json.loads(self.file.read_text())["address"]

    def home(self, name):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def config(self, name, text):
        path = self.home(name) / ".config" / "hiveswarm" / "swarm.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def add(self, *names, slots=2, port=0):
        """Start those of these workers that are not running. Their children know them as $HOST."""
        for name in names:
            if name not in self.processes or self.processes[name].poll() is not None:
                own = ["--name", name, "--nthreads", str(slots), "--worker-port", str(port)]
                self._start(name, "worker", *own, "--no-nanny", "--memory-limit", "0")
        for name in names:
            self._await(name, lambda name=name: "Registered to" in self.log(name))

    def log(self, name):
        return (self.home(name) / "dask.log").read_text()

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def listening(self):
        sockets = (
            each
            for process in self.processes.values()
            for each in psutil.Process(process.pid).net_connections()
        )
        return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}

    def close(self):
        for name in self.processes:
            self.kill(name)

    def _start(self, name, *arguments):
        home = self.home(name)
        with (home / "dask.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [DASK, *arguments, *self.options],
                cwd=home,
                env=self.env | {"HOME": str(home), "HOST": name, "DASK_TEMPORARY_DIRECTORY": str(home)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _await(self, name, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.processes[name].poll() is None and time.monotonic() < deadline, self.log(name)
            time.sleep(0.02)
