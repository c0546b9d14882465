import json
from dataclasses import replace

import pytest

from swarm.sandbox import Sandbox
from swarm.sandbox.refusals import refused_writes

LINES = [
    "touch: cannot touch '{path}': {error}",
    "mkdir: cannot create directory \u2018{path}\u2019: {error}",
    "/bin/sh: 1: cannot create {path}: {error}",
    "/bin/bash: line 1: {path}: {error}",
    "OSError: [Errno 30] {error}: '{path}'",
    "Error: EROFS: {lower}, mkdir '{path}'",
    "error: failed to create directory `{path}`: {error} (os error 30)",
    'error: {error} (os error 30) at path "{path}"',
    "go: open {path}: {lower}",
]
ERRORS = {
    "bubblewrap": "Read-only file system",
    "landlock": "Permission denied",
    "seatbelt": "Operation not permitted",
}


@pytest.mark.parametrize("spell", [str, json.dumps], ids=["text", "json"])
@pytest.mark.parametrize("name", ERRORS)
def test_the_path_is_found_in_each_tools_words(home, name, spell):
    path, error = home / "my data/file.db", ERRORS[name]
    for line in LINES:
        output = f"Working\n{line.format(path=path, error=error, lower=error.lower())}\r\nDone"
        if spell is json.dumps:
            output = json.dumps({"output": output}, ensure_ascii=False)
        assert f"refused a write to {path}. " in refused_writes(Sandbox(name), output), line


def test_other_causes_are_not_blamed_on_the_sandbox(home):
    sandbox = Sandbox("landlock").allowing(home)
    assert not refused_writes(sandbox, "git@example.invalid: Permission denied (publickey).")
    assert not refused_writes(sandbox, f"sh: {home}/script: Permission denied")
    assert not refused_writes(Sandbox(), f"touch: '{home}/file': Read-only file system")
    assert "outside the workspace" in refused_writes(
        replace(sandbox, backend="bubblewrap"), "touch: cannot touch '../file': Read-only file system"
    )


def test_condas_list_of_environments_is_refused_in_silence(home):
    said = f'Error opening for writing "{home}/.conda/environments.txt": Read-only file system'
    assert not refused_writes(Sandbox("bubblewrap"), said)
    assert "other.txt" in refused_writes(Sandbox("bubblewrap"), said.replace("environments", "other"))
