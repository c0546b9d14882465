"""What the page's forms do. Each calls a tool, or the function that a command of the same name calls."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote

from cli import dispatch
from cli.arguments import checked
from cli.output import safe
from cli.registry import PACKAGES, tools_in
from cli.signature import parameters_of
from cli.ui import commands
from cli.ui.plan_form import edited_plan
from hive.errors import Refusal
from hive.repo import Repo
from hive.session import Session, open_session
from hive.tool import Result, Tool
from swarm.api import approval, control
from swarm.api.launch import launch
from swarm.api.plans import plan_of
from swarm.api.start import Request, create_run
from swarm.records.liveness import true_status
from swarm.records.record import Record
from swarm.workflows.files import find_workflow

Form = dict[str, str]  # a name that is repeated has its values on separate lines

# The tools that a form calls as they are, and what to tell the person afterwards.
_PLAIN = {
    "swarm_cancel": "Cancelled. Its work is saved.",
    "swarm_land": "Landed.",
    "swarm_revise": "The revision has started.",
    "swarm_purge": "Removed.",
    "hive_create": "Created.",
    "hive_update": "Saved.",
    "hive_comment": "Your comment was added.",
    "hive_close": "Closed.",
    "hive_reopen": "Reopened.",
    "swarmmail_send": "Sent.",
    "swarmmail_reply": "Sent.",
    "swarmmail_ack": "Marked as read.",
    "swarmmail_force_release": "Released.",
}
_STEERING = {
    "swarm_answer": "Its worker gets your words.",
    "swarm_retry": "It goes back to a worker.",
    "swarm_skip": "Skipped.",
    "swarm_submit": "Your work goes to the gates.",
}
_NEXT_PAGES = {
    "hive_create": "/cells/{id}",
    "hive_update": "/cells/{id}",
    "swarm_revise": "/runs/{run}",
    "swarm_purge": "/runs",
}


def perform(repo: Repo, name: str, body: bytes) -> Result:
    """Returns what to say, and perhaps where to go."""
    if name not in _ACTIONS:
        raise Refusal("not_found", f"The page has no action {name[:80]!r}. Reload it.")
    form = _form_in(body)
    with open_session(repo.root) as session:
        done = _ACTIONS[name](session, form)
    return done | {"said": safe(done["said"])}


def _form_in(body: bytes) -> Form:
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Form).validate_json(body)
    except ValidationError:
        raise Refusal("invalid", "The request is not a JSON object of texts. Reload the page.") from None


def _call(name: str, session: Session, form: Form) -> Result:
    """A form with several buttons holds the fields of several tools, and each takes its own."""
    tool = next(each for each in tools_in(*PACKAGES) if each.name == name)
    return dispatch.call(session, tool, _arguments(tool, form))


def _arguments(tool: Tool, form: Form) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for parameter in parameters_of(tool):
        if (name := parameter.name) in form and name != "agent_name":
            # A glob may hold a comma.
            separator = "\n" if name in ("files", "paths", "gates") else "[\n,]"
            items = [item.strip() for item in re.split(separator, form[name]) if item.strip()]
            given[name] = items if parameter.type == list[str] else form[name]
    return checked(tool, given)


def _plain(name: str, session: Session, form: Form) -> Result:
    result = _call(name, session, form)
    warnings = result.get("warnings", []) if name.startswith("hive_") else []
    said = "Its pull request is open." if "pr" in form else _PLAIN[name]
    done = {"said": " ".join([said, *warnings])}
    if name in _NEXT_PAGES:
        done["go"] = _NEXT_PAGES[name].format_map({key: quote(str(result.get(key))) for key in ("id", "run")})
    return done


def _steer(name: str, session: Session, form: Form) -> Result:
    result = _call(name, session, form)
    waits = " Resume the run to go on." if "next" in result else ""
    return {"said": f"{_STEERING[name]}{waits}"}


def _record(session: Session, form: Form) -> Record:
    return Record.find(session.store, _required(form, "run"))


def _required(form: Form, name: str) -> str:
    if not form.get(name):
        raise Refusal("invalid", f"The request has no {name}. Reload the page.")
    return form[name]


def _approve(session: Session, form: Form) -> Result:
    record, edited = _record(session, form), None
    if "plan" in form:
        try:
            edited = json.loads(form["plan"]) or {}
        except (ValueError, RecursionError) as error:
            raise Refusal("invalid", f"The plan is not valid JSON: {error}. Mend it there.") from None
    elif "epic.title" in form:
        edited = edited_plan(plan_of(record), form)
    approval.approve(
        record, session.name, form.get("subtask"), read_hash=_required(form, "hash"), edited=edited
    )
    control.swarm_resume(session, record.run.id)
    return {"said": "Approved."} | ({} if "subtask" in form else {"go": f"/runs/{record.run.id}"})


def _resume(session: Session, form: Form) -> Result:
    record = _record(session, form)
    limits = {"budget": _number(form, "budget", float), "tokens": _number(form, "tokens", int)}
    if "now" in form:
        control.end_pauses(record)
    if true_status(record) != "running" and any(limit is not None for limit in limits.values()):
        control.prepare_resume(record, **limits)
        launch(record)
    else:
        control.swarm_resume(session, record.run.id)
    return {"said": "The run goes on."}


def _number(form: Form, name: str, kind: Callable[[str], Any]) -> Any:
    try:
        return kind(form[name]) if form.get(name, "").strip() else None
    except ValueError:
        raise Refusal("invalid", f"{name} is {form[name][:40]!r}. Give a number.") from None


def _start(session: Session, form: Form) -> Result:
    workflow, inputs = find_workflow(session.store.repo, form.get("pattern", "swarm")), dict[str, Any]()
    for name, wanted in workflow.inputs.items():
        if text := form.get(f"{workflow.name}:{name}"):
            inputs[name] = text.splitlines() if isinstance(wanted.default, list) else text
    request = Request(
        workflow=workflow,
        inputs=inputs,
        task=form.get("task", ""),
        gates=[line for line in form.get("gates", "").splitlines() if line.strip()],
        workers=_number(form, "workers", int),
        budget=_number(form, "budget", float),
        agent=form.get("agent"),
        land=form.get("ending") == "land",
        pr=form.get("ending") == "pr",
    )
    record = create_run(session.store, request)
    if record.run.status == "running":
        launch(record)
    return {"said": "The run has started.", "go": f"/runs/{record.run.id}"}


def _command(session: Session, form: Form) -> Result:
    id = commands.start(session.store.repo, _required(form, "command"), form.get("text", ""))
    return {"said": "", "go": f"/commands/{id}"}


def _stop_command(session: Session, form: Form) -> Result:
    commands.stop(_required(form, "id"))
    return {"said": "It was asked to stop."}


_ACTIONS: dict[str, Callable[[Session, Form], Result]] = {
    **{name: partial(_plain, name) for name in _PLAIN},
    **{name: partial(_steer, name) for name in _STEERING},
    "approve": _approve,
    "command": _command,
    "resume": _resume,
    "stop_command": _stop_command,
    "start": _start,
}
