"""Reviewing the project's own latest change, and working on it until nothing is left to find."""

from pathlib import Path

from hive.errors import Refusal
from hive.git import git, try_git
from hive.session import Session
from hive.tool import Result, tool
from swarm.model.result import FINDING_IS_FIXED
from swarm.model.run import SIDE_RUN
from swarm.model.workflow import Review
from swarm.project.checking import all_pass, gate_row, try_gates
from swarm.project.history import TRUNKS, has_uncommitted_edits, require_head, tree_of
from swarm.records.lookup import run_ids
from swarm.records.record import Record
from swarm.workspace import commits

MAX_WARNINGS = 25


def _base(root: Path, identity: dict[str, str], since: str | None, head: str, tree: str) -> str:
    """Where the change began: at the trunk, else at the last commit, else at the one before it."""
    # Only the first is the trunk: on `main`, a forgotten `master` would put years of work under review.
    trunk = [name for name in TRUNKS if commits.resolve(root, name)][:1]
    for name in [since] if since else [*trunk, "@{upstream}"]:
        fork = try_git(root, "merge-base", "--end-of-options", name, head).stdout.strip()
        if fork and (since or fork != head):
            return fork
    if since:
        raise Refusal("not_found", f"{since[:80]!r} is no commit in this history. Name a branch or a commit.")
    if tree != tree_of(root, head):
        return head
    return commits.resolve(root, f"{head}^") or commits.empty_commit(root, identity)


def _review(session: Session, since: str | None, *, uncommitted: bool) -> tuple[Result, str | None]:
    """The review, and the run in which its reviewers worked."""
    from swarm.api.costs import cost_of
    from swarm.executors.checkout import open_checkout_context, read_checkout
    from swarm.judge.evidence import add_judgement, as_json
    from swarm.model.gates import Evidence
    from swarm.project.side_runs import run_step, why_no_agent

    root = session.store.repo.root
    head = require_head(root)
    with open_checkout_context(session.store) as context:
        tree, withheld = read_checkout(session.store.repo) if uncommitted else (head, {})
        tree = commits.graft(root, tree, head, withheld)
        base = _base(root, context.identity, since, head, tree)
        subject = commits.commit_tree(root, tree, [head], "Under review\n", context.identity)
        judge, gates = try_gates(session, context, base, subject)
        # Red gates are reported as they are. Only green ones can be green because a test was changed.
        judgement, evidence = judge.compare(base, subject, [gate for gate in gates if gate.green]), Evidence()
    add_judgement(evidence, judgement, "nobody")
    warnings = [f"The change alters what {test} expects." for test in judgement.changed_expectations][
        :MAX_WARNINGS
    ]
    warnings += [
        f"{path} holds a secret ({source}), so it was left out." for path, source in withheld.items()
    ]
    if not gates:
        warnings.append("No gate was found, so nothing was tested.")

    changes, record, paid = commits.changed_files(root, base, subject), None, []
    if missing := why_no_agent(session):
        warnings.append(f"No model read the change. {missing}")
    elif changes and not (record := _same_review(session, base, subject)):
        titles = commits.readable(git(root, "log", "-20", "--format=%s", f"{base}..{head}"))
        goal = f"Judge the change by itself. Its commits, if any, are titled:\n{titles}"
        record = run_step(session, Review(rounds=1), goal, base, subject)
        paid = record.attempts
    findings = [
        {
            "kind": task.step.split()[0],
            "file": finding.file,
            "problem": finding.problem,
            "severity": finding.severity,
        }
        for task in (record.tasks.values() if record else ())
        for finding in task.report.findings
    ]
    review = {
        "clean": all(each["severity"] == "minor" for each in findings) and all_pass(gates),
        "base": base[:10],
        "files": len(changes),
        "gates": list(map(gate_row, gates)),
        "evidence": as_json(head, gates, evidence),
        "findings": findings,
        "warnings": warnings,
    }
    review |= {"reused": True} if record and not paid else {}
    return review | cost_of(paid), record.run.id if record else None


def _same_review(session: Session, base: str, subject: str) -> Record | None:
    """The last review if it read the same change, so that `converge` fixes what the person read."""
    store, root = session.store, session.store.repo.root
    side_runs = (Record(store, run) for run in run_ids(store, listed=False) if run.startswith(SIDE_RUN))
    record = next((each for each in side_runs if each.run.workflow.find(Review)), None)
    if record is None or record.run.status != "completed" or not commits.resolve(root, record.run.head):
        return None
    pairs = ((base, record.run.base), (subject, record.run.head))
    return record if all(tree_of(root, ours) == tree_of(root, theirs) for ours, theirs in pairs) else None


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
    return _review(session, since, uncommitted=True)[0]


@tool("project converge", "all", slow=True, positional=("since",))
def project_converge(session: Session, since: str | None = None) -> Result:
    """Review what is committed, then start a run that fixes it until the gates and the reviewers are content.

    The run goes on in the background, and its work lands on a branch of its own.

    Args:
        since: Review all that came after this branch or commit.

    Example:
        swarm project converge
    """
    from swarm.api.launch import launch
    from swarm.api.start import Request, create_run
    from swarm.records.sharing import for_hive

    root = session.store.repo.root
    if has_uncommitted_edits(root):
        raise Refusal(
            "conflict", "A run starts from a commit, and you have uncommitted edits. Commit them first."
        )
    review, reviewed_in = _review(session, since, uncommitted=False)
    if review["clean"]:
        return {"review": review, "run": None}
    work: dict[str, list[str]] = {}
    for gate in review["gates"]:
        if gate["green"] is False:
            said = f"`{gate['command']}` fails. Fix the cause, not the check.\n{gate['output']}"
            work.setdefault("Make the gates pass", []).append(said)
    needs = list(range(len(work)))
    findings = [each for each in review["findings"] if each["severity"] == "blocking"]
    # The hive is shared, so what the reviewers found goes only to the worker.
    work |= {"Fix review findings": []} if findings else {}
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
        "subtasks": subtasks,
    }
    record = create_run(
        session.store, Request("autopilot", plan=plan, parent=reviewed_in, from_afar=session.fixed)
    )
    with record.editing():
        points = [f"{each['file'] or 'The change'}: {each['problem']}" for each in findings]
        record.run.acceptance = [FINDING_IS_FIXED + each for each in points]
        for task in record.subtasks.values():  # each worker is told the criteria
            task.brief.private = bool(findings)
    if record.run.status == "running":
        launch(record)
    return {"review": review, "run": record.run.id}
