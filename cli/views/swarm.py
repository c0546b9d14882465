"""How the swarm tools' results look to people."""

import json
import re

from cli.output import hanging, one_line, table
from cli.views import backlog
from hive.tool import Result
from learning.money import dollars

_GATE_STATES = {True: "green", False: "red", None: "not run"}
MAX_NAMED_TESTS = 5


def cost(summary: Result) -> str:
    if summary["cost_usd"] is None:
        return "unknown"
    unpriced = summary.get("unpriced_turns")
    return dollars(summary["cost_usd"]) + (f" and {unpriced} turn(s) of unknown cost" if unpriced else "")


def quota_left(quota: Result) -> str:
    return f"{quota['account']} has {quota['percent_left']}% of its {quota['window']} quota left."


def evidence_lines(summary: Result) -> list[str]:
    evidence = summary["evidence"]
    ran = {each["command"]: each for each in evidence["ran"]}
    lines = []
    for gate in summary["gates"]:
        run = ran.get(gate["command"], {})
        counts = [f"{run[key]:,} {key}" for key in ("passed", "failed", "skipped") if run.get(key)]
        lines.append(f"Gate `{gate['command']}`: {', '.join([_GATE_STATES[gate['green']], *counts])}")
    changed = [
        f"{each['test']} (allowed by {each['allowed_by']})"
        for each in evidence.get("changed_expectations", ())
    ]
    listed = {
        f"New tests ({evidence.get('new_test_count', 0):,})": evidence.get("new_tests"),
        "Failing before the change too": evidence.get("old_failures"),
        "Conflicts resolved by Hiveswarm": evidence.get("resolved"),
        "Flaky": evidence.get("flaky_tests"),
        "Edited tests and set-up": evidence.get("edited_tests"),
        f"Changed expectations ({evidence.get('changed_expectation_count', 0):,})": changed,
    }
    for title, names in listed.items():
        if names:
            more = ", ..." if len(names) > MAX_NAMED_TESTS else ""
            lines.append(f"{title}: {one_line(', '.join(names[:MAX_NAMED_TESTS]))}{more}")
    return lines + [f"Not checked: {one_line(said)}" for said in evidence.get("not_checked", ())]


def result_lines(summary: Result) -> list[str]:
    """What the agents said that a person should know before landing."""
    lines = [
        f"{each['verdict'].capitalize()}: {one_line(each['criterion'])}"
        + (f" ({one_line(each['evidence'])})" if each["verdict"] != "met" and "evidence" in each else "")
        for each in summary.get("criteria", ())
    ]
    for each in summary.get("findings", ()):
        place = ":".join(str(each[key]) for key in ("file", "line") if key in each)
        place += f" at {each['commit'][:10]}" if "commit" in each else ""
        lines.append(f"Open {each['severity']} finding{place and f' in {place}'}: {hanging(each['problem'])}")
    lines += [f"Risk in {hanging(risk)}" for risk in summary.get("risks", ())]
    return lines + [f"Remains in {hanging(item)}" for item in summary.get("remaining", ())]


def swarm_status(summary: Result) -> str:
    if "cells" in summary:
        return backlog.digest(summary, cost(summary))
    subtasks = summary["subtasks"]
    lines = [table(subtasks, ["id", "status", "attempts", "title"])] if subtasks else []
    if "next_offset" in summary:
        lines.append(f"... of {summary['total']}. For more, add --offset {summary['next_offset']}.")
    if summary["run"] is None:
        return "\n".join(lines) or "The epic has no cells."
    for subtask in subtasks:
        for key in ("question", "error", "saved"):
            if key in subtask:
                lines.append(f"{subtask['id']} {key}: {hanging(subtask[key])}")
    lines += [f"Warning: {hanging(warning)}" for warning in summary.get("warnings", ())]
    lines += (
        [*evidence_lines(summary), *result_lines(summary)]
        if summary["epic_id"] or "answer" not in summary
        else []
    )
    if "under_way" in summary:
        lines.append(f"Under way: {one_line('; '.join(summary['under_way']))}")
    lines += [quota_left(quota) for quota in summary.get("quota", ())]
    if summary["status"] in ("awaiting_approval", "running"):
        lines += [f"Learned: {hanging(said)}" for said in summary.get("learned", ())]
        lines += [summary["estimate"]["text"]] if "estimate" in summary else []
    if approval := summary.get("approval"):
        lines += [f"Command to approve: {hanging(command)}" for command in approval["commands"]]
        lines.append(
            f"Read the plan with `swarm orchestrate plan {summary['run']}`. To change it, add --edit."
        )
    if "answer" in summary:
        lines.append(f"\n{summary['answer']}\n")
    status = summary["status"].replace("_", " ")
    verdict = f", {summary['verification']}" if status == "completed" and summary["epic_id"] else ""
    goal = re.sub(r"(?<![.?!])$", ".", one_line(summary["goal"]))
    where = f" Branch {summary['branch']}." if summary["branch"] else ""
    lines.append(f"Run {summary['run']} {status}{verdict}: {goal}{where} Cost {cost(summary)}.")
    if pull := summary.get("pull_request"):
        state = "Opened" if pull["state"] == "open" else pull["state"].capitalize()
        lines.append(
            f"{state}: {pull['url']}" + (f", on top of {pull['stacked_on']}" if "stacked_on" in pull else "")
        )
        lines += [f"It needs a person. {hanging(pull['stuck'])}"] if "stuck" in pull else []
    if "landed" in summary:
        lines.append(f"Landed: {summary['landed']}")
    return "\n".join(lines + [summary[key] for key in ("reason", "next") if key in summary])


swarm_run = swarm_backlog = swarm_revise = swarm_resume = swarm_cancel = swarm_status


def swarm_land(result: Result) -> str:
    if "dry_run" not in result:
        return swarm_status(result)
    act = (
        f"update {result['updates']}"
        if result["updates"]
        else f"open a pull request in {result['repository']}"
    )
    pushes = f"push {' and '.join(result['pushes'])} to {result['remote']}"
    return (
        f"This would {pushes}, and {act}, based on {result['base']}.\n\n{result['title']}\n\n{result['body']}"
    )


def swarm_runs(result: Result) -> str:
    rows = [run | {"cost": cost(run), "goal": run["goal"][:70]} for run in result["runs"]]
    return table(rows, ["run", "status", "pattern", "cost", "goal"]) if rows else "There is no run yet."


def swarm_plan(plan: Result) -> str:
    # In JSON's own spelling: the terminal's `\x85` would not load again.
    text = json.dumps(plan, indent=2, ensure_ascii=False)
    return re.sub("[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text)


def swarm_diff(result: Result) -> str:
    return str(result["diff"]) or "Nothing has changed."


def swarm_purge(result: Result) -> str:
    lines = [f"Purged {run}." for run in result["purged"]]
    lines += [f"Kept {each['run']}: {each['reason']}." for each in result["kept"]]
    return "\n".join(lines) or "There is no run to purge."


def swarm_decompose(result: Result) -> str:
    return str(result["prompt"])


swarm_spawn_subtask = swarm_review = swarm_decompose


def swarm_validate_decomposition(result: Result) -> str:
    lines = [f"Fault: {said}" for said in result["errors"]] + [
        f"Warning: {said}" for said in result["warnings"]
    ]
    return "\n".join([*lines, "The plan is valid." if result["valid"] else "The plan is not valid."])


def swarm_workflows(result: Result) -> str:
    if "workflows" in result:
        return table(result["workflows"], ["name", "summary"])
    options = [f"{each['option']}: {one_line(each['help'])}" for each in result["inputs"]]
    turns = (
        f"About {result['turns']} turns of a model ({dollars(result['cost_usd'])}), and at most "
        f"{result['most_turns']} ({dollars(result['most_cost_usd'])}), within the run's budget."
    )
    return "\n".join([result["summary"], "", result["diagram"], "", *options, turns, result["basis"]])


def swarm_candidates(result: Result) -> str:
    rows = [
        each | {"cost": cost(each), "chosen": "yes" if each["chosen"] else ""}
        for each in result["candidates"]
    ]
    if not rows:
        return f"Run {result['run']} has no candidates."
    measures = [key for key in ("score", "criteria_met", "rank") if any(row[key] is not None for row in rows)]
    lines = [table(rows, ["id", "status", "chosen", *measures, "agent", "lines", "cost"])]
    lines += [
        f"{row['id']}: {one_line(row['error'] or row['summary'])[:200]}"
        for row in rows
        if row["error"] or row["summary"]
    ]
    return "\n".join([*lines, f"See one with `swarm orchestrate diff {result['run']}/{rows[0]['id']}`."])
