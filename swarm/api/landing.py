"""The tool that lands a run."""

from hive.errors import Refusal
from hive.session import Session
from hive.tool import Result, tool
from swarm.api.summary import summarise
from swarm.records.liveness import sole_runner
from swarm.records.lookup import find_run
from swarm.records.record import Record


@tool("orchestrate land", "people", slow=True, positional=("run",))
def swarm_land(
    session: Session,
    run: str | None = None,
    onto: str | None = None,
    pr: bool = False,
    remote: str = "origin",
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
        pr: Push the run's branch and open a pull request with `gh` instead.
        remote: Where --pr pushes.
        partial: Land what has merged, although the run has not completed.
        unverified: Land it although a gate failed or could not judge it.
        head: Refuse unless the run's result is still this commit, the one that you read.

    Example:
        swarm orchestrate land
    """
    from swarm.engine.landing import land

    record = Record(session.store, find_run(session.store, run))
    with sole_runner(record):
        record.reload()
        if head and not record.run.head.startswith(head.lower()):
            said = f"The result is no longer {head[:10]}: it is {record.run.head[:10]}."
            raise Refusal("conflict", f"{said} Read it again with `swarm orchestrate diff {record.run.id}`.")
        land(
            record,
            session.cancelled,
            onto=onto,
            remote=remote if pr else None,
            partial=partial,
            unverified=unverified,
        )
    return summarise(record)
