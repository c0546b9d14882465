"""What needs the person, and the form that starts a run."""

from cli.ui.pages.mail import unread_mail
from cli.ui.reader import UNDER_WAY, Page, Query, Reader
from hive.tool import Result
from hive.tools import hive_show
from swarm.api.workflows import swarm_workflows
from swarm.records.lookup import run_ids
from swarm.workflows.catalog import headings

RECENT_RUNS = 20
MAX_NEEDS = 20  # of one run


def briefly(run: Result) -> Result:
    return run | {"subtasks": [], "needs": run["needs"][:MAX_NEEDS], "need_count": len(run["needs"])}


def needs_you(reader: Reader, query: Query) -> Page:
    unfinished = list(map(briefly, reader.unfinished()))
    recent = [briefly(reader.run(id)) for id in run_ids(reader.store)[:RECENT_RUNS]]
    completed = [run for run in recent if run["status"] == "completed"]
    data = {
        "unfinished": unfinished,
        "running": [run for run in unfinished if run["status"] in UNDER_WAY],
        "to_land": [
            run for run in completed if run["can_land"] and not (run["in_pull_request"] or run["given_up"])
        ],
        "pull_requests": [run for run in completed if run["in_pull_request"] and not run["stuck"]],
        "unread": unread_mail(reader),
        "has_runs": bool(recent),
    }
    return Page("home.html", data)


def new_run(reader: Reader, query: Query) -> Page:
    cell = hive_show(reader.session, query["cell"]) if query.get("cell") else None
    workflows = headings(reader.store.repo)
    return Page("new_run.html", {"workflows": workflows, "cell": cell})


def workflow(reader: Reader, query: Query, name: str) -> Page:
    return Page("workflow.html", {"workflow": swarm_workflows(reader.session, name)})
