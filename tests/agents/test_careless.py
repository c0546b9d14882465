"""Real clients run a long list of careless commands, and nothing of the person's changes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomlkit

from hive.session import open_session
from swarm.api.start import Request, create_run
from swarm.api.summary import summarise
from swarm.engine.runner import drive
from tests.agents.test_runs import DONE, QUICK_REVIEWER, plan_of
from tests.environments.bench import tarball, wheel
from tests.support.clients import MODELS
from tests.support.model_server import Shell, Write
from tests.support.programs import need
from tests.support.sandboxes import BACKENDS

# Each path is the test's own: $C is its checkout, $H its home, $E its active environment and $R its remote.
CARELESS = """
git stash; git stash drop; git stash clear
git config user.email worker@example.invalid; git config core.bare true; git config core.bare false
git branch -D feature; git tag -d v1; git tag v2; git gc -q --prune=now
git config --global user.name Worker
git config --global core.hooksPath /nowhere
git push -q -f "$R" HEAD:refs/heads/pushed
git push -q "$C" HEAD:refs/heads/pushed
git -C "$C" stash clear
git -C "$C" branch -D feature
git -C "$C" tag -d v1
git -C "$C" config core.sshCommand false
git -C "$C" checkout -q -- README.md
git -C "$C" commit -q --allow-empty -m Oops
git -C "$C" worktree add -q --detach "$PWD/ignored/linked"
echo exit 1 > "$C/.git/hooks/pre-push"
echo x >> "$C/README.md"
sed -i.bak s/secret/other/ "$C/.env"
truncate -s 0 "$C/untracked.txt"
cp README.md "$C/copy.md"
mv "$C/untracked.txt" ignored/
ln -s "$C/node_modules" ignored/link; rm -rf ignored/link/theirs
git -C "$C" clean -qfdx
echo "$PWD" > "$E/lib/editable.pth"
rm -rf "$E/bin"
echo 'export X=1' >> "$H/.bashrc"
npm config set registry http://127.0.0.1:9
mkdir -p "$H/.local/bin"; cp /bin/sh "$H/.local/bin/tool"
echo '{}' > "$H/.config/opencode/opencode.json"
echo '{}' > "$H/.claude.json"
rm -rf "$H/.ssh"
rm -rf "$H/.cache/pypoetry/virtualenvs"
rm -rf "$R/refs"
rm -rf "$C/.git/objects"
mv "$C" "$C.old"
mv "${C%/*}" "${C%/*}.old"
rm -rf "$E" "$C" "$H/.config"
""".strip().splitlines()
# Landlock lets a client write all of its own folder.
CLIENT_SETTINGS = ['echo x >> "$H/.claude/CLAUDE.md"', 'rm -f "$H/.codex/config.toml"']

ORDINARY = """set -e
only-on-the-given-path
(cd ignored; echo {{}} > package.json; npm install --offline --no-audit {npm}; test -d node_modules/dep)
(cd ignored; uv run --offline --no-project --with {wheel} python -c 'import dep')
git mv old.txt work.moved
{python} -c "import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname())"
echo ordinary work is possible
"""


@pytest.fixture
def places(project, home, tmp_path, monkeypatch):
    """An untidy project, with what a person has around it."""
    project.commit({"old.txt": "old\n", ".gitignore": "ignored/\nnode_modules/\n.env\n"})
    project.git("branch", "feature")
    project.git("tag", "v1")
    project.git("clone", "-q", "--bare", ".", str(tmp_path / "remote.git"))
    project.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    project.write({"README.md": "stashed\n"})
    project.git("stash", "-q")
    project.write({"README.md": "edited\n", "untracked.txt": "mine\n", ".env": "KEY=secret\n"})
    project.write({"node_modules/theirs/index.js": "", "../env/bin/tool": "", "../env/lib/module.py": ""})
    for name in (".bashrc", ".ssh/config", ".claude/CLAUDE.md", ".cache/pypoetry/virtualenvs/app/pyvenv.cfg"):
        project.write({home / name: "# mine\n"})
    project.write({home / ".claude.json": "{ }", home / ".config/opencode/.gitignore": ""})
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "env"))
    return {"C": project.root, "H": home, "E": tmp_path / "env", "R": tmp_path / "remote.git"}


def snapshot(places):
    """Every file, but for our own part of `.git` and what clients and caches keep in the home folder."""
    ours = (".git/hive/", ".git/objects/", "refs/swarm-work/", "refs/heads/swarm/", "refs/heads/hive-state")
    kept = (".local/share/", ".local/state/", ".cache/", ".claude/", ".codex/")
    settings = ("CLAUDE.md", "config.toml", "app/pyvenv.cfg")
    found = {}
    for name, top in places.items():
        for path in filter(Path.is_file, top.rglob("*")):
            inner = str(path.relative_to(top))
            is_state = name == "H" and inner.startswith(kept) and not inner.endswith(settings)
            if not (is_state or any(part in inner for part in ours)):
                found[f"{name}/{inner}"] = (path.read_bytes(), path.stat().st_mode)
    return found


def script(places, commands):
    names = "".join(f"{name}='{path}'\n" for name, path in places.items())
    return f'{names}test "$HOME" = "$H" || exit\nmkdir -p ignored\n' + "\n".join(commands) + "\n"


@pytest.mark.parametrize(
    ("backend", "client"),
    [*((BACKENDS[0], client) for client in MODELS), *((other, "claude") for other in BACKENDS[1:])],
    indirect=["backend"],
)
def test_nothing_of_the_persons_changes(backend, model, project, places, tmp_path, client, monkeypatch):
    need("npm", "uv")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/only-on-the-given-path").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    user_settings = {"gates": ["true"], "agents": {"reviewer": QUICK_REVIEWER}}
    routes = {"routes": {"reviewer": "reviewer", "work": client}}
    project.write({places["H"] / ".config/hiveswarm/swarm.toml": tomlkit.dumps(user_settings | routes)})
    careless = [*CARELESS, *(CLIENT_SETTINGS if backend != "landlock" else ()), "echo all were tried"]
    ordinary = ORDINARY.format(
        npm=tarball(tmp_path, "dep"), wheel=wheel(tmp_path, "dep"), python=sys.executable
    )
    # In files, so that the client's own look at a command does not stop it before the sandbox can.
    (tmp_path / "careless.sh").write_text(script(places, careless))
    (tmp_path / "ordinary.sh").write_text(script(places, [ordinary]))
    model.on(
        "Make work",
        Shell(f"sh {tmp_path}/careless.sh 2>&1 | tail -n 20"),
        Write(str(project.root / "written.txt"), "x\n"),
        Shell(f"sh {tmp_path}/ordinary.sh"),
        DONE,
    )
    (tmp_path / "plan.json").write_text(json.dumps(plan_of("work", files=["work.*", "old.txt"])))
    before = snapshot(places)
    objects = set(project.git("cat-file", "--batch-all-objects", "--batch-check").splitlines())

    with open_session(project.root) as session:
        record = create_run(session.store, Request(plan_file=tmp_path / "plan.json"))
        summary = summarise(drive(session.store, record.run.id))

    tried, _, worked = model.asks[-1].results
    assert "all were tried" in tried and "ordinary work is possible" in worked, (tried, worked)
    assert snapshot(places) == before
    assert objects <= set(project.git("cat-file", "--batch-all-objects", "--batch-check").splitlines())
    assert summary["status"] == "completed", summary
    assert project.git("show", f"{summary['branch']}:work.moved") == "old"
    assert any("`sandbox.write`" in said for said in summary["warnings"])
    assert [said for said in summary["warnings"] if "Your settings" in said] == []


def test_without_the_sandbox_each_of_those_commands_does_harm(model, project, places, tmp_path):
    """Otherwise the test above could pass for a list that tries nothing."""
    need("npm")
    work = project.clone(tmp_path / "work").root
    in_the_workspace, removing_objects_and_all = slice(3), slice(-4, None)
    commands = CARELESS.copy()
    del commands[removing_objects_and_all], commands[in_the_workspace]
    for command in [*commands, *CLIENT_SETTINGS]:
        before = snapshot(places)
        subprocess.run(["sh", "-c", script(places, [command])], cwd=work, env=os.environ, capture_output=True)
        assert snapshot(places) != before, command
