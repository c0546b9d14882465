"""How the results of the hubs' own tools look to people."""

from cli.output import fields, hanging, one_line, table
from cli.views.swarm import cost
from hive.tool import Result

_PROVIDED = {
    "written": "Wrote {file}. Every worker gets it, so commit it and add what you like:\n{instructions}",
    "updated": "Updated {file}:\n{instructions}",
    "unchanged": "{file} is up to date.",
    "kept": "You have edited {file}, so it stays as it is. What is detected now:\n{instructions}",
    "absent": "{file} has nothing of ours. `swarm init-project provision` writes it.",
}


def duration(seconds: float) -> str:
    minutes, whole = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {whole} s" if minutes else f"{seconds:.{int(seconds < 10)}f} s"


def outline(plan: Result) -> str:
    """All that a person approves in a plan, in fewer lines than its JSON."""
    lines = [one_line(plan["epic"]["title"])]
    for number, subtask in enumerate(plan["subtasks"], 1):
        after = ", ".join(str(place + 1) for place in subtask.get("dependencies", ()))
        files = one_line(subtask.get("files"))
        lines.append(
            f"  {number}. {one_line(subtask['title'])}{after and f' (after {after})'}  {files}".rstrip()
        )
        lines += [_command(key, subtask[key]) for key in ("run", "verify") if key in subtask]
    lines += [_command("gate", gate) for gate in plan.get("gates", ())]
    return "\n".join(lines + [f"  Done when: {one_line(each)}" for each in plan.get("acceptance", ())])


def _command(kind: str, text: str) -> str:
    return f"     {kind}: " + text.replace("\n", "\n       | ")


def _warnings(result: Result) -> list[str]:
    return [f"Warning: {hanging(warning)}" for warning in result["warnings"]]


def project_detect(facts: Result) -> str:
    return fields({key: value or "none found" for key, value in facts.items()})


def project_status(result: Result) -> str:
    return fields({key: "none" if value == [] else value for key, value in result.items()})


def project_provision(result: Result) -> str:
    return _PROVIDED[result["action"]].format_map(result)


def ideation_begin(result: Result) -> str:
    asked = (
        f"{result['number']}/{result['of']}  {result['question']}" if result["question"] else "That was all."
    )
    return f"{asked}\nNext: {result['next']}"


def ideation_draft(result: Result) -> str:
    spent = f" Planning cost {cost(result)}." if "cost_usd" in result else ""
    ending = f"The plan is valid, and is in {result['file']}.{spent}"
    return "\n".join([outline(result["plan"]), *_warnings(result), ending])


ideation_answer = ideation_question = ideation_begin
ideation_decomposition = ideation_draft


def ideation_hive(result: Result) -> str:
    return "\n".join([*_warnings(result), f"Filed {result['epic_id']} with {result['subtasks']} subtask(s)."])


def ideation_status(result: Result) -> str:
    return table(result["ideas"], ["name", "stage", "next"]) if result["ideas"] else "There is no idea yet."


def project_review(result: Result) -> str:
    lines = [f"{result['files']} file(s) changed since {result['base']}."]
    for gate in result["gates"]:
        said = "green" if gate["green"] else hanging(f"red\n{gate['output']}")
        lines.append(f"Gate `{gate['command']}`: {said}")
    for finding in result["findings"]:
        where = one_line(finding["file"]) or "the change"
        lines.append(f"[{finding['kind']}] {where}: {hanging(finding['problem'])}")
    verdict = "Nothing was found." if result["clean"] else "There is work to do."
    return "\n".join([*lines, *_warnings(result), f"{verdict} Cost {cost(result)}."])


def project_converge(result: Result) -> str:
    started = f"\nRun {result['run']} is fixing it, in the background." if result["run"] else ""
    return project_review(result["review"]) + started


def project_retrospect(result: Result) -> str:
    path = [step | {"took": duration(step["seconds"])} for step in result["critical_path"]]
    models = [row | {"cost": cost(row)} for row in result["models"]]
    blocks = [
        f"Run {result['run']} {result['status'].replace('_', ' ')}: {one_line(result['goal'])}\n"
        f"{result['merged']} of {result['subtasks']} merged, {result['first_try']} at the first try. "
        f"{duration(result['worked_seconds'])} of work in {duration(result['seconds'])}. "
        f"Cost {cost(result)}.",
        path and f"Critical path\n{table(path, ['took', 'title'])}",
        models and table(models, ["model", "turns", "tokens", "cost"]),
        "\n- ".join(["Lessons", *(result["lessons"] or ["No attempt was lost."])]),
        result["remaining"] and "\n- ".join(["Left to do", *map(one_line, result["remaining"])]),
    ]
    return "\n\n".join(block for block in blocks if block)


def harvest_session(result: Result) -> str:
    lines = [f"{each['id']}  {one_line(each['content'])}" for each in result["memories"]]
    left = f" Run it again for {result['left']} more." if result["left"] else ""
    return "\n".join(
        [*lines, f"Stored {result['stored']} from {result['run']}; {result['known']} known already.{left}"]
    )
