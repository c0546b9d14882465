"""The tool that lands a run."""

from hive.errors import Refusal
from hive.session import Session
from hive.tool import Result, tool
from swarm.api.summary import summarise
from swarm.records.liveness import sole_runner
from swarm.records.record import Record


@tool("orchestrate land", "people", slow=True, positional=("run",))
def swarm_land(
    session: Session,
    run: str | None = None,
    onto: str | None = None,
    pr: bool = False,
    dry_run: bool = False,
    remote: str | None = None,
    partial: bool = False,
    unverified: bool = False,
    head: str | None = None,
) -> Result:
    """Bring a run's result onto your branch. Uncommitted edits are left alone.

    If the branch has moved since the run began, the two are merged away from your checkout and the gates
    run on the merge first.

    Args:
        run: By default, the latest.
        onto: The branch. By default, the one that the run started from.
        pr: Push the run's branch and open a pull request with `gh` instead, or update the one that is open.
        dry_run: With --pr, show the pull request, and push and post nothing.
        remote: Where --pr pushes. By default, where git would.
        partial: Land what has merged, although the run has not completed.
        unverified: Land it although a gate failed or could not judge it.
        head: Refuse unless the run's result is still this commit, the one that you read.

    Example:
        swarm orchestrate land
    """
    from swarm.landing.fate import notice
    from swarm.landing.landing import land, preview

    record = Record.find(session.store, run)
    if (dry_run or remote) and not pr:
        raise Refusal("invalid", "--dry-run and --remote are for a pull request. Add --pr.")
    if dry_run:
        return preview(record, onto=onto, remote=remote, partial=partial, unverified=unverified)
    with sole_runner(record):
        record.reload()
        if head and not record.run.head.startswith(head.lower()):
            said = f"The result is no longer {head[:10]}: it is {record.run.head[:10]}."
            raise Refusal("conflict", f"{said} Read it again with `swarm orchestrate diff {record.run.id}`.")
        if pr and record.run.open_pull_request:  # if it is closed by now, the person wants another
            notice(record, online=True)
        land(
            record,
            session.cancelled,
            onto=onto,
            pr=pr,
            remote=remote,
            partial=partial,
            unverified=unverified,
        )
    return summarise(record)
