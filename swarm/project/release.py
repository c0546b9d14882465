"""Preparing a release on a branch of its own. No agent here may write, and nothing is tagged or pushed."""

import os
import re
from pathlib import Path

from hive.errors import Refusal
from hive.git import git, try_git
from hive.session import Session
from hive.tool import Result, tool
from swarm.project import changelog as log
from swarm.project.checking import all_pass, gate_row, try_gates
from swarm.project.history import commits_in, has_uncommitted_edits, require_head
from swarm.workspace import commits

MAX_PLACES = 200
_PARTS = ("major", "minor", "patch")
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "setup.cfg", "setup.py", "mix.exs", "pom.xml")
_STATES_VERSION = re.compile(rf"""(?im)^[ \t{{"'<_]*version["'>_]*\s*+[:=]?\s*+["']?({log.VERSION})""")


def _content(root: Path, head: str, name: str) -> bytes | None:
    done = try_git(root, "cat-file", "blob", f"{head}:{name}")
    return None if done.returncode else os.fsencode(done.stdout)


def _next_version(wanted: str, last: str | None) -> str:
    if wanted in _PARTS:
        if last is None:
            raise Refusal(
                "not_found", "No tag or manifest has a version to count from. Give one, such as 0.1.0."
            )
        at, numbers = _PARTS.index(wanted), log.version_numbers(last)
        return ".".join(map(str, [*numbers[:at], numbers[at] + 1, 0, 0][:3]))
    if not re.fullmatch(log.VERSION, wanted):
        raise Refusal(
            "invalid", f"{wanted[:40]!r} is no version. Give major, minor, patch or one such as 1.2.0."
        )
    return wanted


def _places(root: Path, head: str, versions: list[str], changelog: str, text: str) -> dict[str, str]:
    """`path:line` -> the line, for all that a release may rewrite."""
    found = {}
    patterns = [word for version in versions for word in ("-e", version)]
    listed = (
        try_git(root, "grep", "--no-color", "--no-column", "-znIF", *patterns, head).stdout
        if versions
        else ""
    )
    for path, number, line in re.findall(rf"^{head}:(.*?)\0(\d+)\0(.*?)\r?$", commits.readable(listed), re.M):
        if path != changelog and len(line) < 300 and _with_version(line, versions, "") != line:
            found[f"{path}:{number}"] = line
    found = dict(sorted(found.items(), key=lambda place: place[0].count("/"))[:MAX_PLACES])
    lines = log.lines_of(text)[: log.MAX_SHOWN_LINES]
    for number, line in enumerate(lines, 1):
        if re.search(r"(?i)\b(unreleased|upcoming|next release|in development)\b", line):
            # With it come its heading and underline, as reStructuredText has them.
            around = range(max(number - 3, 1), min(number + 1, len(lines)) + 1)
            found |= {f"{changelog}:{at}": lines[at - 1] for at in around if lines[at - 1].strip()}
    return found


def _edited(root: Path, head: str, values: Result, changelog: str, version: str) -> dict[str, bytes | None]:
    edits: dict[str, dict[int, str]] = {changelog: {}}
    if values["bump"]:
        for edit in values["bump"]["edits"]:
            path, _, number = edit["place"].rpartition(":")
            edits.setdefault(path, {})[int(number)] = edit["text"]
    additions = values["entries"]["additions"] if values["entries"] else []

    def changed(path: str) -> bytes:
        def change(lines: list[str]) -> str:
            for number, text in edits[path].items():
                old = lines[number - 1]
                if path == changelog:
                    lines[number - 1] = text
                else:  # only the version changes, whatever else the model wrote
                    lines[number - 1] = _with_version(old, values["inputs"]["current"], version)
            return log.with_additions(lines, additions if path == changelog else [])

        return log.edit(_content(root, head, path), change)

    return {path: changed(path) for path in edits}


def _with_version(line: str, current: list[str], version: str) -> str:
    old = "|".join(map(re.escape, sorted(current, key=len, reverse=True)))
    # A lock file spells 1.2.dev as 1.2.dev0.
    return re.sub(rf"(?<![\d.])({old})((?<=[a-z])0)?(?!\.?\d)", version, line)


@tool("project release", "people", slow=True)
def project_release(session: Session, version: str, since: str | None = None) -> Result:
    """Prepare a release on the branch release/VERSION: the version, the changelog, and a run of the gates.

    It never tags, pushes or publishes, and your checkout stays as it is. The command exits with 1 if a gate
    fails.

    Args:
        version: major, minor, patch, or the version itself.
        since: The tag or commit to start the changelog after. By default, the last release's tag.

    Example:
        swarm project release minor
    """
    from swarm.executors.checkout import open_checkout_context
    from swarm.project.side_runs import run_job
    from swarm.workspace.subjects import candidates

    root = session.store.repo.root
    head = require_head(root)
    tag = log.last_tag(root, head)
    tagged = re.fullmatch(rf"(.*?)({log.VERSION})", tag or "")
    manifests = (log.text_of(_content(root, head, name)) for name in _MANIFESTS)
    stated = [said[1] for text in manifests if (said := _STATES_VERSION.search(text))]
    current = list(dict.fromkeys([*([tagged[2]] if tagged else []), *stated]))
    version = _next_version(version.strip().lower().removeprefix("v"), next(iter(current), None))
    branch, new_tag = f"release/{version}", f"{tagged[1] if tagged else 'v'}{version}"
    later = [each for each in current if log.version_numbers(each) > log.version_numbers(version)]
    if later or commits.resolve(root, f"refs/tags/{new_tag}"):
        raise Refusal("conflict", f"The project is at {[*later, version][0]} already. Give a later version.")
    for name in (branch, "release"):
        if commits.branch_tip(root, name):
            raise Refusal("conflict", f"The branch {name} is in the way of {branch}. Rename or delete it.")

    changelog = log.find_changelog(session.store.repo, head)
    text = log.text_of(_content(root, head, changelog.file))
    since, found = log.commits_since(root, head, since, changelog.file)
    if tag and not found:
        raise Refusal("not_ready", f"There is no commit since {since}, so there is nothing to release.")
    places = _places(root, head, current, changelog.file, text)
    given = log.job_inputs(changelog._replace(fragments=""), text, found)
    given |= {"version": version, "places": places, "current": current}
    values, cost = run_job(session, "changelog", f"Prepare release {version}.", given, head)
    tree = commits.with_files(root, head, _edited(root, head, values, changelog.file, version))

    history = [each.subject for each in commits_in(root, "-30", head)]
    is_typed = candidates(history, [], "Release", "")[0] != "Release"
    subject = f"chore: release {version}" if is_typed else f"Release {version}"
    with open_checkout_context(session.store) as context:
        commit = commits.commit_tree(root, tree, [head], f"{subject}\n", context.identity)
        _, gates = try_gates(session, context, head, commit)
    git(root, "branch", "--no-track", branch, commit)
    changed = list(map(commits.readable, commits.changed_files(root, head, commit)))
    warnings = [] if gates else ["No gate was found, so nothing was tested."]
    if stated and version not in stated and not set(_MANIFESTS).intersection(changed):
        warnings.append(f"The manifest still says {stated[0]}. Change it on the branch if it should not.")
    if changelog.fragments:
        warnings.append(f"The entries in {changelog.fragments}/ are left for their own tool to collect.")
    if has_uncommitted_edits(root):
        warnings.append("Your uncommitted edits are not part of it.")
    return {
        "ready": all_pass(gates),
        "version": version,
        "branch": branch,
        "tag": new_tag,
        "files": changed,
        "gates": list(map(gate_row, gates)),
        "warnings": warnings,
        **cost,
    }
