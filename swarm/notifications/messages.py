"""Which of a run's events are worth a notification, and what it says."""

from dataclasses import dataclass
from typing import Literal

from swarm.model import events
from swarm.model.state import RunState

Kind = Literal["needs_person", "waiting", "ended", "landed", "pull_request"]
MAX_TEXT = 2000
_FOR_A_PERSON = ("blocked", "awaiting_approval", "over_budget")


@dataclass(frozen=True, kw_only=True)
class Notification:
    """Its fields are the JSON that the `notify` command gets."""

    event: Kind
    run: str
    status: str
    title: str
    text: str
    cell: str | None = None
    task: str | None = None
    backlog: str | None = None
    until: float | None = None
    is_quiet: bool = False  # it is for the command alone, and not worth a bell or a window


def notification_of(state: RunState, event: events.Event) -> Notification | None:
    run = state.run
    if not (run.is_listed or run.backlog):  # someone is waiting for a command to return
        return None

    def made(
        kind: Kind, status: str, text: str, *, task: str | None = None, is_quiet: bool = False
    ) -> Notification:
        return Notification(
            event=kind,
            run=run.id,
            status=status,
            title=run.goal.partition("\n")[0][:200],
            text=text.strip()[:MAX_TEXT],
            cell=run.cell or run.epic_id,
            task=task,
            backlog=run.parent if run.is_of_backlog else None,
            until=event.until if isinstance(event, events.Waiting) else None,
            is_quiet=is_quiet,
        )

    match event:
        case events.TaskMoved(status="blocked" | "awaiting_approval"):
            said = f"{event.title} needs a person: {event.question}"
            # In an interview, a question that follows at once finds the person still there.
            is_interview = run.workflow.name.startswith("ideation ") and all(
                task.kind == "question" for task in list(state.tasks.values())[-2:]
            )
            return made("needs_person", event.status, said, task=event.task, is_quiet=is_interview)
        case events.RunMoved() if event.status != "running":
            kind: Kind = "needs_person" if event.status in _FOR_A_PERSON else "ended"
            is_known = event.status in ("cancelled", "interrupted") or (
                kind == "needs_person" and any(task.question for task in state.tasks.values())
            )
            is_routine = run.is_of_backlog and event.status in ("completed", "over_budget")
            parts = [event.text, run.reason, run.backlog.tally if run.backlog else ""]
            return made(kind, event.status, " ".join(filter(None, parts)), is_quiet=is_known or is_routine)
        case events.Waiting():
            return made("waiting", "waiting", event.text, is_quiet=run.is_of_backlog)
        case events.NeedsPerson():
            return made("needs_person", event.status, event.text, task=event.task)
        case events.Landed():
            return made("landed", run.status, event.text, is_quiet=True)
        case events.PullRequestOpened(is_news=True):
            return made("pull_request", run.status, event.text, is_quiet=True)
    return None
