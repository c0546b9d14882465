import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli.setup.changes import to_add
from cli.setup.clients import entries_for
from cli.setup.install import set_up
from hive.errors import Refusal
from swarm.agents.places import has_our_hooks
from swarm.editing import jsonc
from tests.support.disk import full_disk

CLIENTS = ["opencode", "claude", "codex"]

OPENCODE = """// My config
{
\t"model": "a/b", /* the "good" one, see http://example.invalid */
\t"mcp": {
\t\t"mine": {"type": "local", "command": ["x"]} // keep me
\t},
}
"""
CLAUDE = """{
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "mine"}]}]},
    "permissions": {"allow": []}
}"""
CODEX = (
    '# My config\nmodel = "x"  # fast\n\n[mcp_servers.mine]\ncommand = "x"\n\n# Looks\n[tui]\nbell = false\n'
)
THEIRS = {
    "opencode.jsonc": OPENCODE,
    ".mcp.json": '{"mcpServers": {}}',
    ".claude/settings.json": CLAUDE,
    ".codex/config.toml": CODEX,
    ".codex/hooks.json": "",
}


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def snapshot(root):
    paths = [path for path in root.rglob("*") if ".git" not in path.parts or "hooks" in path.parts]
    return {path: (path.is_file() and path.read_bytes(), path.lstat().st_mode) for path in paths}


def add(root, *targets):
    return set_up(list(targets), root, remove=False, dry_run=False)


def remove(root, *targets):
    return set_up(list(targets), root, remove=True, dry_run=False)


def hook(project, text):
    path = project.root / ".git/hooks/pre-commit"
    path.write_text(text)
    path.chmod(0o755)
    return path


def is_subsequence(part, whole):
    letters = iter(whole)
    return all(letter in letters for letter in part)


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_setting_up_twice_only_adds_our_entries_and_removal_restores_the_bytes(project, saved):
    project.write(THEIRS)
    for name, text in THEIRS.items():
        (project.root / name).write_bytes(saved(text))
    hook(project, "#!/bin/sh\nexec true\n")
    before = snapshot(project.root)

    project.swarm("setup", *CLIENTS, "git")
    once = snapshot(project.root)
    assert all(is_subsequence(before[path][0], once[path][0]) for path in before if path.is_file())
    servers = jsonc.get((project.root / "opencode.jsonc").read_text("utf-8-sig"), ["mcp"])
    assert list(servers) == ["mine", "hiveswarm"] and servers["hiveswarm"]["command"][0] == "hiveswarm"
    codex = tomllib.loads((project.root / ".codex/config.toml").read_text("utf-8-sig"))
    assert list(codex["mcp_servers"]) == ["mine", "hiveswarm"] and codex["tui"] == {"bell": False}

    project.swarm("setup", *CLIENTS, "git")
    assert snapshot(project.root) == once
    project.swarm("setup", *CLIENTS, "git", "--remove")
    assert snapshot(project.root) == before


def test_a_new_project_and_an_empty_home_are_left_as_they_were(project, home):
    for root, folder in ((project.root, project.root), (None, home)):
        before = snapshot(folder)
        add(root, *CLIENTS)
        assert len(list(folder.rglob("orchestrate*"))) == 3
        remove(root, *CLIENTS)
        assert snapshot(folder) == before


def test_what_the_user_adds_later_survives_an_update_and_removal(project):
    add(project.root, *CLIENTS)
    config, settings = project.root / ".codex/config.toml", project.root / ".claude/settings.json"
    config.write_text(config.read_text() + 'MINE = "1"\n\n# Looks\n[tui]\nbell = false\n')
    mine = {"type": "command", "command": "mine"}
    settings.write_text(jsonc.put(settings.read_text(), ("hooks", "Stop", 0, "hooks", 1), mine))
    add(project.root, *CLIENTS)
    assert 'MINE = "1"' in config.read_text()
    remove(project.root, *CLIENTS)
    assert config.read_text() == "# Looks\n[tui]\nbell = false\n"
    assert json.loads(settings.read_text()) == {"hooks": {"Stop": [{"hooks": [mine]}]}}


def test_a_command_of_the_users_own_is_kept(project):
    project.write({".claude/commands/orchestrate.md": "Mine\n"})
    assert "is yours" in " ".join(add(project.root, "claude")["next"])
    remove(project.root, "claude")
    assert (project.root / ".claude/commands/orchestrate.md").read_text() == "Mine\n"


def test_a_dry_run_shows_our_lines_and_none_of_the_users(project):
    project.write({"opencode.json": '{\n  "model": "a/b",\n  "key": "secret"\n}\n'})
    before = snapshot(project.root)
    shown = project.swarm("setup", "opencode", "--dry-run").stdout
    assert '"hiveswarm"' in shown and "secret" not in shown
    assert snapshot(project.root) == before


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".codex/hooks.json", '{\n"hooks": }', "line 2"),
        (".mcp.json", '{"mcpServers": []}', "mcpServers is not an object"),
        (".codex/config.toml", "model = ", "line 1"),
        (".codex/config.toml", "mcp_servers.hiveswarm.env = 1", "env a table"),
        ("opencode.json", "[" * 100_000, "Nested over 100"),
        ("opencode.json", "[" + "1," * 60_000, "Over 50,000 entries"),
    ],
    ids=["json", "shape", "toml", "toml-shape", "nesting", "entries"],
)
def test_a_bad_file_is_named_and_nothing_changes(project, name, text, cause):
    project.write({name: text})
    before = snapshot(project.root)
    with pytest.raises(Refusal, match=f"{name}.*{cause}"):
        add(project.root, *CLIENTS)
    assert snapshot(project.root) == before


def test_a_failed_write_undoes_the_earlier_ones(project):
    project.write({".codex": "a file where a folder should be"})
    before = snapshot(project.root)
    project.swarm("setup", *CLIENTS, code=1)
    assert snapshot(project.root) == before


def test_a_full_disk_and_a_read_only_file_are_named_and_leave_nothing_behind(project):
    project.write({".claude/settings.json": json.dumps({"note": "x" * 200_000})})
    before = snapshot(project.root)
    with full_disk(100_000), pytest.raises(Refusal, match=r"settings\.json cannot be written"):
        add(project.root, *CLIENTS)
    assert snapshot(project.root) == before

    (project.root / ".claude/settings.json").chmod(0o444)
    before = snapshot(project.root)
    with pytest.raises(Refusal, match=r"settings\.json is read-only"):
        add(project.root, *CLIENTS)
    assert snapshot(project.root) == before


def test_what_a_running_client_writes_meanwhile_is_not_overwritten(project):
    change, *_ = to_add(entries_for("claude", project.root)[0])
    project.write({".mcp.json": '{"theirs": 1}'})
    with pytest.raises(Refusal, match="has just changed"):
        change.make()
    assert (project.root / ".mcp.json").read_text() == '{"theirs": 1}'


def test_a_hook_that_only_mentions_us_is_the_users(project):
    mine = {"type": "command", "command": "~/src/hiveswarm/hooks/lint.sh"}
    text = json.dumps({"hooks": {"Stop": [{"hooks": [mine]}]}})
    project.write({".claude/settings.json": text})
    assert not has_our_hooks("claude", project.root, os.environ.get)
    add(project.root, *CLIENTS)
    assert "lint.sh" in (project.root / ".claude/settings.json").read_text()
    assert all(has_our_hooks(client, project.root, os.environ.get) for client in CLIENTS)


def test_the_users_entry_for_a_server_elsewhere_stays_as_it_is(project):
    url = "https://hive.example/mcp"
    theirs = {
        "opencode.json": json.dumps({"mcp": {"hiveswarm": {"type": "remote", "url": url}}}),
        ".codex/config.toml": f'mcp_optional_startup_grace_ms = 0\n[mcp_servers.hiveswarm]\nurl = "{url}"\n',
    }
    project.write(theirs)
    for change in (add, remove):
        change(project.root, *CLIENTS)
        assert {name: (project.root / name).read_text() for name in theirs} == theirs


@pytest.mark.parametrize("servers", ['mcp_servers.mine.command = "x"', 'mcp_servers = {mine.command = "x"}'])
def test_servers_may_be_written_in_any_way_that_toml_allows(project, servers):
    project.write({".codex/config.toml": f'{servers}\nmodel = "m"\n'})
    add(project.root, "codex")
    settings = tomllib.loads((project.root / ".codex/config.toml").read_text())
    assert settings["model"] == "m" and list(settings["mcp_servers"]) == ["mine", "hiveswarm"]


def test_removal_keeps_an_indented_table_that_follows_ours(project):
    add(project.root, "codex")
    config = project.root / ".codex/config.toml"
    config.write_text(config.read_text() + "  [tui]\n  bell = false\n")
    remove(project.root, "codex")
    assert tomllib.loads(config.read_text()) == {"tui": {"bell": False}}


def test_a_file_that_was_moved_into_dotfiles_keeps_its_link_and_loses_our_entry(home, tmp_path):
    add(None, "claude")
    assert (home / ".claude.json").stat().st_mode & 0o777 == 0o600  # the client will put keys in it
    real = (home / ".claude.json").rename(tmp_path / "claude.json")
    (home / ".claude.json").symlink_to(real)
    remove(None, "claude")
    assert (home / ".claude.json").is_symlink() and real.read_text() == "{}\n"


def test_a_linked_private_config_stays_linked_and_private(project, tmp_path):
    real = tmp_path / "dotfiles.json"
    real.write_text("{}\n")
    real.chmod(0o600)
    (project.root / ".mcp.json").symlink_to(real)
    add(project.root, "claude")
    assert "hiveswarm" in real.read_text() and real.stat().st_mode & 0o777 == 0o600
    remove(project.root, "claude")
    assert (project.root / ".mcp.json").is_symlink() and real.read_text() == "{}\n"


def test_without_our_command_on_path_the_config_names_this_installation(project, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    advice = " ".join(add(project.root, "opencode")["next"])
    assert "not on PATH" in advice
    assert sys.executable in (project.root / "opencode.json").read_text()


BY_ITS_NAME = f"""#!{sys.executable}
import os
if os.path.basename(__file__) == "pre-commit" and os.path.exists(os.path.dirname(__file__) + "/../config"):
    open("ran", "w")
raise SystemExit(os.path.exists("bad"))
"""


@pytest.mark.parametrize(
    "script", ["#!/bin/sh\ntouch ran\nexec test ! -e bad\n", BY_ITS_NAME], ids=["sh", "python"]
)
def test_the_guard_refuses_a_held_file_and_the_earlier_hook_still_runs(project, script):
    path = hook(project, script)
    add(project.root, "git")
    add(project.root, "git")
    project.call("swarmmail_reserve", agent_name="other", paths=["held.txt"])
    project.commit({"free.txt": "x"})
    assert (project.root / "ran").exists()
    project.write({"bad": "", "held.txt": "x"})
    assert subprocess.run(["git", "commit", "--allow-empty", "-m", "x"], cwd=project.root).returncode
    assert not list(project.root.glob(".git/hooks.*"))
    project.git("add", "held.txt")
    refused = subprocess.run(["git", "commit", "-m", "x"], cwd=project.root, capture_output=True, text=True)
    assert refused.returncode and "other" in refused.stderr
    remove(project.root, "git")
    assert path.read_text() == script and list(path.parent.glob("*hiveswarm*")) == []


GAPS = st.lists(st.sampled_from([" ", "\n", "\n\t", '// a, "b"}\n', "/* , } */"]), max_size=2).map("".join)


@given(st.lists(st.sampled_from(['"a"', '"//"', '"}"']), unique=True, min_size=1), st.booleans(), st.data())
def test_an_entry_comes_out_of_any_layout_as_it_went_in(keys, trailing_comma, data):
    def gap():
        return data.draw(GAPS)

    members = ",".join(f'{gap()}{key}{gap()}:{gap()}[1,"/*"]{gap()}' for key in keys)
    text = f"{gap()}{{{members}{',' * trailing_comma}{gap()}}}{gap()}"
    added = jsonc.put(text, ("mcp", "ours"), {"x": [1]})
    assert jsonc.get(added, ()) == jsonc.get(text, ()) | {"mcp": {"ours": {"x": [1]}}}
    assert jsonc.drop(added, ("mcp", "ours")) == text
