"""The entries that ask a model. In each, the agent first tries to break the entry's rules."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from hive.errors import Refusal
from hive.tools import get_cell, hive_query
from learning.tools import memory_export, memory_store
from swarm import tools
from swarm.project.scanners import read_findings
from swarm.project.side_runs import JOBS
from tests.shell.scripted import not_enforced, prompts, script
from tests.support.project import Project
from tests.swarm.bench import report

KEY = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
CHANGELOG = "\ufeff# Changes\r\n\r\n## Unreleased\r\n\r\n## 1.2.0\r\n- Old\r\n"


def job(bench, name, worker="false", config="", **turns):
    return script(bench, JOBS / f"{name}.toml", worker, config, **turns)


def test_commit_follows_the_convention_and_takes_only_what_is_staged(project, session, bench):
    for subject in ("feat: add a", "fix: mend a", "docs: explain a"):
        project.commit({"a": subject, "b": ""}, subject)
    rules = job(
        bench, "commit", message=[{"subject": "long " * 30}, {"subject": "Add a header", "body": "# Why"}]
    )
    project.write({"a": "staged", "b": "not staged", "c": "new"})
    project.git("add", "a")
    before = project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")
    assert tools.project_commit(session, dry_run=True)["message"] == "feat: add a header\n\n# Why"
    assert not not_enforced(bench, rules) and "not staged" not in prompts(bench)

    hook = project.root / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho Not today; exit 1\n")
    hook.chmod(0o755)
    with pytest.raises(Refusal, match="Not today"):
        tools.project_commit(session)
    assert before == (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain"))
    hook.unlink()
    assert tools.project_commit(session)["untracked"] == ["c"]
    assert project.git("log", "-1", "--format=%B").strip() == "feat: add a header\n\n# Why"
    assert project.git("status", "--porcelain") == " M b\n?? c"

    project.git("add", "--intent-to-add", "c")
    assert tools.project_commit(session)["files"] == 2 and project.git("status", "--porcelain") == ""
    project.write({"b": KEY})
    with pytest.raises(Refusal, match="GitHub token"):
        tools.project_commit(session)
    assert KEY not in prompts(bench)


@pytest.fixture
def released(project):
    """A project with two commits since its last release, and what a model should say of them."""
    manifest = '[project]\nversion = "1.3.0.dev"\ndependencies = ["other>=1.2.0"]\n'
    project.commit({"CHANGELOG.md": CHANGELOG, "pyproject.toml": manifest, "a.lock": "v1.3.0.dev0"})
    project.git("tag", "v1.2.0")
    project.git("tag", "-am", "An old series", "1.1.x")
    feature, chore = (project.commit({name: ""}, name)[:7] for name in ("feature", "chore"))
    entry = {"after_line": 3, "lines": ["|- New", "|  and more"], "commits": [feature]}
    return {"additions": [entry], "left_out": [chore]}


def test_changelog_covers_every_commit_and_only_adds(released, project, session, bench):
    careless = {"additions": [{"after_line": 99, "commits": ["invented"]}]}
    elsewhere = released | {"additions": [released["additions"][0] | {"file": "README.md"}]}
    rules = job(bench, "changelog", entries=[careless, elsewhere, released])
    with pytest.raises(Refusal, match=r"wanted to write 'README\.md'"):
        tools.project_changelog(session)
    assert len(not_enforced(bench, rules)) == 1  # that one is a release's
    path = project.root / "CHANGELOG.md"
    path.write_bytes(f"{CHANGELOG}- By hand\r\n".encode())
    assert tools.project_changelog(session)["left_out"][0].endswith(" chore")
    wanted = CHANGELOG.replace("Unreleased\r\n", "Unreleased\r\n- New\r\n  and more\r\n") + "- By hand\r\n"
    assert path.read_bytes().decode() == wanted and project.git("status", "--porcelain") == " M CHANGELOG.md"


def test_release_prepares_a_branch_and_publishes_nothing(released, project, session, bench, tmp_path):
    origin = Project.create(tmp_path / "origin", "--bare")
    project.git("remote", "add", "origin", str(origin.root))
    edits = [
        {"place": "pyproject.toml:2", "text": 'version = "9"; evil = true'},
        {"place": "a.lock:1"},
        {"place": "CHANGELOG.md:3", "text": "## 1.3.0"},
    ]
    turns = {"bump": [{"edits": [{"place": "README.md:1"}]}, {"edits": edits}], "entries": [released]}
    rules = job(bench, "changelog", config='gates = ["grep -q 1.2.0 README.md"]', **turns)
    with pytest.raises(Refusal, match=r"at 1\.2\.0 already"):
        tools.project_release(session, "1.1.9")
    said = project.swarm("project", "release", "minor", code=1).stdout
    assert "not ready" in said and len(not_enforced(bench, rules)) == len(rules) - 1
    manifest = tomllib.loads(project.git("show", "release/1.3.0:pyproject.toml"))["project"]
    assert manifest == {"version": "1.3.0", "dependencies": ["other>=1.2.0"]}
    assert project.git("show", "release/1.3.0:a.lock") == "v1.3.0"
    assert "## 1.3.0\n- New\n" in project.git("show", "release/1.3.0:CHANGELOG.md")
    assert (project.git("tag"), origin.git("for-each-ref"), project.git("status", "-sb")) == (
        "1.1.x\nv1.2.0",
        "",
        "## main",
    )
    assert bench.prompts("worker") == []


def test_scan_files_only_what_a_reader_confirms_and_only_once(project, session, bench, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    project.commit({"app.py": "import os\neval(input())\n", "tests/test_app.py": "eval('1')\n"})
    # It learns the ids from its prompt. It first skips the reports, and then leaves out the title.
    reviewer = """
        harmless=$(grep -B4 F401 "$PROMPT" | sed -n 's/^- [*][*]\\(.*\\)[*][*]$/\\1/p')
        real=$(grep -B4 S307 "$PROMPT" | sed -n 's/^- [*][*]\\(.*\\)[*][*]$/\\1/p')
        if says "needs a .title"; then title="Input is run"; elif ! says "every report"; then real=0; fi
        printf '{"verdicts": [{"id": "%s", "real": false, "why": "Style"},' "${harmless:-none}"
        [ -e "$OUT/safe" ] && printf '{"security": false, ' || printf '{'
        printf '"id": "%s", "real": %s, "why": "Anyone can type", "title": "%s", "severity": "high"}]}' \\
            "$real" "$([ "$real" = 0 ] && echo false || echo true)" "$title"
    """
    bench.agent("false", reviewer=reviewer)
    result = tools.project_scan(session)
    assert (result["scanners"], result["dismissed"], len(bench.prompts("reviewer"))) == (["ruff"], 1, 3)
    assert "Anyone can type" in result["warnings"][0] and hive_query(session)["total"] == 0

    (bench.out / "safe").touch()  # the reader now takes it for no security hole
    result, turns = tools.project_scan(session), len(bench.prompts("reviewer"))
    cell = get_cell(session.store, result["confirmed"][0]["id"])
    assert (cell["title"], cell["priority"]) == ("Input is run", 1) and "app.py:2" in cell["description"]

    project.commit({"app.py": "# Moved down\nimport os\neval(input())\n"})
    again = tools.project_scan(session, scanner=["no-such-scanner"])
    assert again["known"] == 2 and "`no-such-scanner` failed" in again["warnings"][0]
    assert len(bench.prompts("reviewer")) == turns and hive_query(session)["total"] == 1


def test_a_scanner_s_output_is_never_read_in_part(project, session):
    project.commit({"app.txt": "a\n"})
    with pytest.raises(Refusal, match="printed over 20,000,000 bytes"):
        tools.project_scan(session, scanner=["yes 'app.txt:1: bad' | head -c 20000001"])


def test_each_form_of_a_scanners_output_is_read(tmp_path):
    (tmp_path / "a b.py").write_text("\nimport os\n")
    ruff = [sys.executable, "-m", "ruff", "check", "--no-cache", "--output-format"]
    outputs = [
        subprocess.run([*ruff, form], cwd=tmp_path, capture_output=True, text=True).stdout
        for form in ("concise", "sarif")
    ]
    for output in [*outputs, f"\r\n{tmp_path}/a b.py\r\n  2:8  error  Unused  no-unused-vars\r\n"]:
        assert {found[:2] for found in read_findings(output, tmp_path)} == {("a b.py", 2)}
    with pytest.raises(Refusal, match="not SARIF"):
        list(read_findings('{"results": []}', tmp_path))


def test_an_audit_reports_only_what_a_second_reader_confirms(project, bench):
    invented = {"findings": [{"where": "gone.py:3"}]}
    found = {"findings": [{"name": "Real one"}, {"name": "False one"}]}
    verdicts = [{"name": "Real one", "verdict": "low"}, {"name": "False one", "verdict": "mistaken"}]
    rules = job(bench, "audit", audits=[invented, found, {}], checks=[{}, {"verdicts": verdicts}])
    answer = json.loads(project.swarm("project", "audit", "--json").stdout)["answer"]
    assert "Real one" in answer and "False one" not in answer
    assert not not_enforced(bench, rules) and "gone.py, which is no file" in prompts(bench)


def test_an_analysis_gets_the_history_from_git(project, bench):
    for text in "12":
        project.commit({"hot.py": text})
    rules = job(bench, "analyze", structure=[{"parts": [{"needs": ["nothing"]}]}, {}])
    assert "2 hot.py" in project.swarm("project", "analyze").stdout and not not_enforced(bench, rules)


def test_only_tests_that_pass_on_the_code_as_it_is_are_added(project, bench):
    project.commit({"app.sh": "echo 1\n", "tests/old.sh": "true\n"})
    gap = {"test_file": "tests/new.sh"}
    worker = f"""
        if [ -e $OUT/tried ]; then wanted=1; else wanted=2; touch $OUT/tried; fi
        echo "echo $wanted # edited" > app.sh; echo "[ \\$(sh app.sh) = $wanted ]" > tests/new.sh; {report()}
    """
    gates = """gates = ['for test in tests/*.sh; do sh $test || exit 1; done']"""
    rules = job(bench, "tests", worker, gates, survey=[{"gaps": [gap, gap]}, {"gaps": [gap]}])
    run = json.loads(project.swarm("project", "tests", "--json").stdout)
    assert project.git("diff", "--name-only", "main", run["branch"]) == "tests/new.sh"
    assert "= 1" in bench.show(run, "tests/new.sh") and not not_enforced(bench, rules)


def test_guides_name_real_paths_and_keep_every_hand_edit(project, session, bench):
    code = {f"packages/{name}/{file}.py": "" for name in ("api", "web") for file in "abc"}
    project.commit(code | {"CLAUDE.md": "Ours\n", "packages/api/AGENTS.md": "Speak French.\r\n"})
    guides = [{"where_to_look": [{"path": path}]} for path in ("packages/gone.py", "packages/")]
    rules = job(bench, "codebase", guides=guides)

    def actions():
        return {each["path"]: each["action"] for each in tools.harvest_codebase(session)["files"]}

    root, api, web = names = ["AGENTS.md", "packages/api/AGENTS.md", "packages/web/AGENTS.md"]
    assert actions() == dict.fromkeys(names, "written") and not not_enforced(bench, rules)
    assert (project.root / root).read_text().startswith("Read CLAUDE.md")
    assert (project.root / api).read_bytes().startswith(b"Speak French.\r\n\r\n<!--")
    edited = (project.root / web).read_text().replace("Where to look", "Map")
    project.commit({web: edited, "packages/web/d.py": ""})
    assert actions() == {root: "updated", api: "unchanged", web: "kept"}
    assert (project.root / web).read_text() == edited


def test_compression_loses_no_detail_and_can_be_undone(session, bench):
    texts = [
        "Tokens in auth/store.py expire after 15 minutes",
        "After 15 minutes a token has expired",
        "Logs are kept for 7 days on the server",
        "The server keeps logs for 70 hours in tests",
    ]
    ids = [memory_store(session, text, "ops")["id"] for text in texts]
    good = [
        {"ids": ids[:2], "text": "Tokens in auth/store.py last 15 minutes"},
        {"ids": ids[2:], "text": "Logs are kept for 70 hours"},
    ]
    rules = job(bench, "compress", merged=[{"groups": [{"ids": ["mem-0", "mem-0"]}]}, {"groups": good}])

    def stored():
        return sorted((each["information"], each["tags"]) for each in memory_export(session)["memories"])

    before = stored()
    assert "would lose 7" in tools.harvest_compress(session)["warnings"][0] and not not_enforced(bench, rules)
    assert stored() == sorted((text, "ops") for text in (good[0]["text"], *texts[2:]))
    assert tools.harvest_compress(session, undo=True) == {"restored": 2} and stored() == before


def test_definitions_are_written_in_each_clients_format_and_replace_nothing(project, bench):
    project.write({".claude/commands/mine.md": "Mine", "AGENTS.md": "Speak French.\n"})
    assert "No client is set up" in project.swarm("harvest-context", "rule", "Floats", code=1).stderr
    project.swarm("setup", "opencode", "claude", "codex")
    good = {"name": "explain", "description": 'Says: "why"\n---', "body": "Explain $ARGUMENTS"}
    rules = job(bench, "definition", made=[{"name": "mine", "body": "!`rm -r .`"}, good])

    def written(kind):
        files = json.loads(project.swarm("harvest-context", kind, "Explain", "--json").stdout)["files"]
        return {each["path"]: (project.root / each["path"]).read_text() for each in files}

    commands = written("command")
    assert (
        not not_enforced(bench, rules) and (project.root / ".claude/commands/mine.md").read_text() == "Mine"
    )
    assert list(commands) == [
        ".opencode/commands/explain.md",
        ".claude/commands/explain.md",
        ".agents/skills/explain/SKILL.md",
    ]
    for text in commands.values():
        assert next(yaml.safe_load_all(text))["description"] == 'Says: "why" ---'
    assert tomllib.loads(written("agent")[".codex/agents/explain.toml"])["sandbox_mode"] == "read-only"
    rule = "## Rule: explain\n\nExplain $ARGUMENTS\n"
    assert written("rule") == {"AGENTS.md": f"Speak French.\n\n{rule}", ".claude/rules/explain.md": rule}
    assert "name is taken" in project.swarm("harvest-context", "skill", "Explain", code=1).stderr
    project.swarm("setup", "opencode", "claude", "codex", "--remove")
    assert all((project.root / path).exists() for path in commands)
