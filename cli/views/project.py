"""How the results of the hubs' own tools look to people."""

from collections.abc import Callable
from datetime import datetime
from textwrap import indent

from cli.output import fields, hanging, one_line, table
from cli.views.swarm import cost
from hive.tool import Result
from learning.times import duration

_PROVIDED = {
    "written": "Wrote {file}. Every worker gets it, so commit it and add what you like:\n{instructions}",
    "updated": "Updated {file}:\n{instructions}",
    "unchanged": "{file} is up to date.",
    "kept": "You have edited {file}, so it stays as it is. What is detected now:\n{instructions}",
    "absent": "{file} has nothing of ours. `swarm init-project provision` writes it.",
}
_DRY_RUN = "This was a dry run: nothing was changed."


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


def _files(result: Result) -> list[str]:
    due = {"written": "to write", "updated": "to update"} if result["dry_run"] else {}
    return [
        f"{due.get(file['action'], file['action']):<10} {one_line(file['path'])}" for file in result["files"]
    ]


def _ending(result: Result, done: str) -> str:
    return f"{_DRY_RUN if result['dry_run'] else done} Cost {cost(result)}."


def project_detect(facts: Result) -> str:
    return fields({key: value or "none found" for key, value in facts.items()})


def project_status(result: Result) -> str:
    return fields({key: "none" if value == [] else value for key, value in result.items()})


def project_provision(result: Result) -> str:
    return _PROVIDED[result["action"]].format_map(result)


def question_of(progress: Result) -> str:
    count = f"{progress['number']}/{progress['of']}  " if "of" in progress else ""
    return f"{count}{progress['question']}"


def ideation_begin(result: Result) -> str:
    return f"{question_of(result) if result['question'] else 'That was all.'}\nNext: {result['next']}"


def ideation_draft(result: Result) -> str:
    saved = {
        "document": "The document is in {}.",
        "rules": "Every later prompt carries {}, so commit it and edit it as you like.",
        "file": "The plan is valid, and is in {}.",
        "epic_id": "It is filed as {}.",
    }
    ending = [text.format(result[key]) for key, text in saved.items() if key in result]
    ending += [f"Cost {cost(result)}."] if "cost_usd" in result else []
    shown = outline(result["plan"]) if "plan" in result else result["text"]
    return "\n".join([shown, *_warnings(result), " ".join(ending)])


ideation_answer = ideation_question = ideation_begin
ideation_decomposition = ideation_draft


def ideation_hive(result: Result) -> str:
    return "\n".join([*_warnings(result), f"Filed {result['epic_id']} with {result['subtasks']} subtask(s)."])


def ideation_status(result: Result) -> str:
    return (
        table(result["ideas"], ["name", "method", "stage", "next"])
        if result["ideas"]
        else "There is no idea yet."
    )


def _gate(gate: Result) -> str:
    if gate["green"]:
        return f"Gate `{gate['command']}`: green" + (
            f", {gate['passed']} tests" if gate.get("passed") else ""
        )
    state = "not run" if gate["green"] is None else "red"
    return f"Gate `{gate['command']}`: " + hanging(f"{state}\n{gate['output']}")


def project_verify(result: Result) -> str:
    verdict = "The checks pass in a workspace" if result["ready"] else "A run could not verify its work here"
    ending = f"{verdict}, at {result['commit']}. That took {duration(result['seconds'])}."
    step = [] if result["ready"] else ["`swarm init-project detect` says where each gate comes from."]
    return "\n".join([*map(_gate, result["gates"]), *_warnings(result), ending, *step])


def project_reset(result: Result) -> str:
    lines = _files(result)
    if result["caches"]:
        lines.append(f"{'delete':<10} {result['caches']} cached workspace(s) and package template(s)")
    if result["backup"]:
        lines.append(f"The files as they were are in {result['backup']}.")
    ending = _DRY_RUN if result["dry_run"] else "The hive, memories, runs, plans and config are as they were."
    return "\n".join([*lines, ending]) if lines else "Nothing is set up here."


def project_review(result: Result) -> str:
    lines = [f"{result['files']} file(s) changed since {result['base']}."]
    lines += map(_gate, result["gates"])
    for finding in result["findings"]:
        where = one_line(finding["file"]) or "the change"
        lines.append(f"[{finding['kind']}] {where}: {hanging(finding['problem'])}")
    if result.get("reused"):
        lines.append("The reviewers' answer is reused, since they have read this very change.")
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
    return "\n".join(
        [*lines, f"Stored {result['stored']} from {result['run']}; {result['known']} known already."]
    )


def _local(moment: str, form: str = "%a %d %b %H:%M") -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(form)


def _sections(result: Result, titles: dict[str, str], line: Callable[[Result], str]) -> list[str]:
    blocks = []
    for key, title in titles.items():
        total, first = result[key]["total"], result[key]["first"]
        more = [f"and {total - len(first):,} more"] if total > len(first) else []
        blocks += ["\n  ".join([title, *map(line, first), *more])] if total else []
    return blocks


def project_standup(result: Result) -> str:
    def line(row: Result) -> str:
        about = one_line([row[key] for key in ("status", "assignee", "author", "reasons") if key in row])
        step = f"\n    {one_line(row['next'])}" if "next" in row else ""
        return f"{row['id']}  {one_line(row['title'])}{about and f' ({about})'}{step}"

    titles = {
        "closed": "Done",
        "commits": "Committed",
        "running": "Running",
        "in_progress": "In progress",
        "in_review": "In review",
        "waiting": "Waiting for you",
        "blocked": "Blocked",
        "ready": "Next",
    }
    blocks = _sections(result, titles, line) or ["Nothing has happened, and nothing waits."]
    return "\n\n".join([f"Since {_local(result['since'])}. Agents cost {cost(result)}.", *blocks])


def project_archive(result: Result) -> str:
    if "restored" in result:
        return f"Restored {result['restored']} at {result['commit']}."
    lines = [f"No branch has been idle for {result['days']} days."]
    if result["stale"]:
        done = "Archived. `swarm project archive --restore BRANCH` brings one back."
        lines = [
            table(result["stale"], ["branch", "commit", "idle_days"]),
            _DRY_RUN if result["dry_run"] else done,
        ]
    earlier = [f"Archived before: {one_line(result['archived_before'])}"] if result["archived_before"] else []
    return "\n".join(lines + earlier)


def harvest_diff(result: Result) -> str:
    titles = {"added": "Added", "confirmed": "Confirmed", "removed": "Removed"}
    blocks = _sections(result, titles, lambda row: f"{row['id']}  {one_line(row['content'])}")
    return "\n\n".join(blocks) or f"The memory has not changed since {_local(result['since'])}."


def harvest_journal(result: Result) -> str:
    lines = [
        f"{_local(each['at'], '%Y-%m-%d %H:%M:%S')}  {hanging(each['text'])}" for each in result["entries"]
    ]
    return "\n".join([f"Run {result['run']}: {one_line(result['goal'])[:200]}", *lines])


def harvest_consume(result: Result) -> str:
    lines = [f"Left out {one_line(each['file'])}: {one_line(each['why'])}" for each in result["skipped"]]
    lines.append(
        f"{result['stored']} new section(s) from {result['files']} file(s); {result['known']} known already, "
        f"{result['replaced']} outdated."
    )
    return "\n".join(
        [*lines, _DRY_RUN if result["dry_run"] else "They are shared at the next `swarm hive sync`."]
    )


def project_scan(result: Result) -> str:
    rows = result["confirmed"]
    columns = [*([] if result["dry_run"] else ["id"]), "severity", "where", "title"]
    left = f" Scan again for {result['left']} more." if result["left"] else ""
    counts = (
        f"{len(rows)} confirmed, {result['dismissed']} dismissed, {result['known']} checked before.{left}"
    )
    lines = [*([table(rows, columns)] if rows else []), *_warnings(result)]
    filed = sum(bool(row["id"]) for row in rows)
    done = f"{filed} filed with the label scan." if filed else "Nothing was filed."
    return "\n".join([*lines, f"{one_line(result['scanners'])}: {counts}", _ending(result, done)])


def project_commit(result: Result) -> str:
    done = f"Committed {result['files']} file(s) as {result['commit']}." if result["commit"] else _DRY_RUN
    left = [f"Untracked, so left out: {one_line(result['untracked'])}"] if result["untracked"] else []
    return "\n".join([indent(result["message"], "    "), "", *left, f"{done} Cost {cost(result)}."])


def project_changelog(result: Result) -> str:
    blocks = ["\n+ ".join([name, *lines]) for name, lines in result["added"].items()]
    blocks += ["\n  ".join(["Left out", *map(one_line, result["left_out"])])] if result["left_out"] else []
    done = "Read it, then commit it." if result["added"] else "No commit needs an entry."
    return "\n\n".join([*blocks, _ending(result, done)])


def project_release(result: Result) -> str:
    branch = result["branch"]
    step = (
        f"To release it, merge {branch}, tag that {result['tag']}, and publish as you always do."
        if result["ready"]
        else "It is not ready, since a gate does not pass."
    )
    return "\n".join(
        [
            f"{branch} changes {one_line(result['files']) or 'no file'}. Read it with `git show {branch}`.",
            *map(_gate, result["gates"]),
            *_warnings(result),
            f"Nothing was tagged, pushed or published. Cost {cost(result)}.",
            step,
        ]
    )


def harvest_codebase(result: Result) -> str:
    actions = {file["action"] for file in result["files"]}
    notes = (
        ["A guide that you have edited is kept. Delete its block for a new one."] if "kept" in actions else []
    )
    done = "Read them, then commit them." if actions & {"written", "updated"} else "No file has changed."
    return "\n".join([*_files(result), *notes, _ending(result, done)])


def harvest_definition(result: Result) -> str:
    lines = [
        f"{result['name']}: {result['description']}",
        "",
        indent(result["prompt"], "    "),
        *_files(result),
    ]
    return "\n".join([*lines, _ending(result, "Read it, then commit it.")])


def harvest_compress(result: Result) -> str:
    if "restored" in result:
        return f"Restored {result['restored']} memories."
    lines = [f"{one_line(each['replaces'])}\n    {hanging(each['content'])}" for each in result["merged"]]
    unread = f" The {result['unread']} oldest were not read: name a --tag." if result["unread"] else ""
    replaced = sum(len(each["replaces"]) for each in result["merged"])
    counts = f"Of {result['read']} memories, {replaced} make {len(result['merged'])}.{unread}"
    done = "--undo brings them back." if replaced else "Nothing was changed."
    return "\n".join([*lines, *_warnings(result), counts, _ending(result, done)])
