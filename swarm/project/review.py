"""Reviewing the project's own latest change, and working on it until nothing is left to find."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hive.errors import Refusal
from hive.git import git, try_git
from hive.session import Session
from hive.tool import Result, tool
from swarm.runs.state import InquiryKind
from swarm.workspace import commits

if TYPE_CHECKING:
    from swarm.project.asking import Desk

MOST_FINDINGS = 25  # of each reviewer, so that the first cannot crowd out the second
_KINDS: tuple[InquiryKind, ...] = ("code review", "security review")
_TRUNKS = ("origin/HEAD", "main", "master")


def _base(desk: "Desk", since: str | None, head: str, tree: str) -> str:
    """Where the change began: at the trunk, else at the last commit, else at the one before it."""
    root = desk.site.root
    # Only the first is the trunk: on `main`, a forgotten `master` would put years of work under review.
    trunk = [name for name in _TRUNKS if commits.resolve(root, name)][:1]
    for name in [since] if since else [*trunk, "@{upstream}"]:
        fork = try_git(root, "merge-base", "--end-of-options", name, head).stdout.strip()
        if fork and (since or fork != head):
            return fork
    if since:
        raise Refusal("not_found", f"{since[:80]!r} is no commit in this history. Name a branch or a commit.")
    if tree != _tree_of(root, head):
        return head
    return commits.resolve(root, f"{head}^") or commits.empty_commit(root, desk.site.identity)


def _tree_of(root: Path, commit: str) -> str:
    return git(root, "rev-parse", f"{commit}^{{tree}}")


def _review(session: Session, since: str | None, *, uncommitted: bool) -> Result:
    from swarm.hosted.snapshot import tree_of_checkout
    from swarm.judge.evidence import Evidence, as_json
    from swarm.judge.gates import project_gates
    from swarm.judge.judge import Judge
    from swarm.judge.running import run_gates
    from swarm.project.asking import open_desk
    from swarm.runs.summary import cost_of

    repo = session.store.repo
    if (head := commits.resolve(repo.root, "HEAD")) is None:
        raise Refusal("not_ready", "There is no commit yet. Make one, then try again.")
    with open_desk(session.store, session.cancelled) as desk:
        tree = tree_of_checkout(repo.root) if uncommitted else _tree_of(repo.root, head)
        base = _base(desk, since, head, tree)
        subject = commits.commit_tree(repo.root, tree, [head], "Under review\n", desk.site.identity)
        changes, gates = commits.changed_files(repo.root, base, subject), project_gates(repo, desk.config)
        judge = Judge(desk.site, partial(run_gates, desk.site, desk.stop), base)
        gates = judge.try_gates(subject, judge.prepare(subject, gates))
        # Red gates are reported as they are. Only green ones can be green because a test was changed.
        found, evidence = judge.compare(base, subject, [gate for gate in gates if gate.green]), Evidence()
        evidence.add(found, "nobody")
        intent = git(repo.root, "log", "-20", "--format=%s", f"{base}..{head}")
        warnings = [f"The change alters what {test} expects." for test in found.changed_expectations][
            :MOST_FINDINGS
        ]
        if missing := desk.why_no_agent():
            warnings.append(f"No model read the change. {missing}")
        findings = _findings(desk, repo.state_dir, base, subject, intent) if changes and not missing else []
        return {
            "clean": not findings
            and all(gate.green or (gate.not_run and gate.kind == "lint") for gate in gates),
            "base": base[:10],
            "files": len(changes),
            "gates": [
                {"command": gate.command, "green": gate.green}
                | ({} if gate.green else {"output": gate.not_run or commits.readable(gate.output[-1500:])})
                for gate in gates
            ],
            "evidence": as_json(head, gates, evidence),
            "findings": findings,
            "warnings": warnings + ["No gate was found, so nothing was tested."] * (not gates),
            **cost_of(desk.turns),
        }


def _findings(desk: "Desk", folder: Path, base: str, subject: str, intent: str) -> list[Result]:
    """The last answer is kept, so that `converge` fixes what the person read and does not pay twice."""
    from swarm.editing import files

    kept = folder / "review.json"
    key = [_tree_of(desk.site.root, commit) for commit in (base, subject)]
    with suppress(FileNotFoundError, ValueError):
        if (last := json.loads(kept.read_bytes()))["of"] == key:
            return list(last["findings"])
    goal = f"Judge the change by itself. Its commits, if any, are titled:\n{commits.readable(intent)}"
    findings = [
        {"kind": kind.split()[0], **finding}
        for kind in _KINDS
        for finding in (desk.ask(kind, goal, base, subject).findings or [])[:MOST_FINDINGS]
    ]
    with suppress(Refusal):  # on a full disk, the answer that was paid for is still shown
        files.write(kept, json.dumps({"of": key, "findings": findings}).encode())
    return findings


@tool("project review", "all", slow=True, positional=("since",))
def project_review(session: Session, since: str | None = None) -> Result:
    """Run the gates on your latest change, and have a code reviewer and a security reviewer read it.

    The change is your branch since it left the trunk, uncommitted edits included. On the trunk it is the
    uncommitted edits, or else the last commit. All of it happens in a copy of your checkout.

    Args:
        since: Review all that came after this branch or commit.

    Example:
        swarm project review
    """
    return _review(session, since, uncommitted=True)


@tool("project converge", "all", slow=True, positional=("since",))
def project_converge(session: Session, since: str | None = None) -> Result:
    """Review what is committed, then start a run that fixes it until the gates and the reviewers are content.

    The run goes on in the background, and its work lands on a branch of its own.

    Args:
        since: Review all that came after this branch or commit.

    Example:
        swarm project converge
    """
    from swarm.runs.cells import for_hive
    from swarm.runs.launch import swarm_run

    root = session.store.repo.root
    if git(root, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"):
        raise Refusal(
            "conflict", "A run starts from a commit, and you have uncommitted edits. Commit them first."
        )
    review = _review(session, since, uncommitted=False)
    if review["clean"]:
        return {"review": review, "run": None}
    work: dict[str, list[str]] = {}
    for gate in review["gates"]:
        if gate["green"] is False:
            said = f"`{gate['command']}` fails. Fix the cause, not the check.\n{gate['output']}"
            work.setdefault("Make the gates pass", []).append(said)
    needs = list(range(len(work)))
    for finding in review["findings"]:
        title = " ".join(f"Fix review findings in {finding['file'] or 'the change'}".split())
        work.setdefault(title, []).append(f"- {finding['problem']}")
    subtasks = [
        {
            "title": for_hive(title, 200),
            "description": for_hive("\n".join(said), 20_000),
            "dependencies": needs if place else [],
        }
        for place, (title, said) in enumerate(work.items())
    ]
    plan = {
        "epic": {"title": f"Converge the change since {review['base']}"},
        "acceptance": [for_hive(f"This is fixed: {each['problem']}") for each in review["findings"]],
        "subtasks": subtasks,
    }
    return {"review": review, "run": swarm_run(session, plan, pattern="autopilot")["run"]}
