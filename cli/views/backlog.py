"""How a backlog's digest looks to people."""

from collections import defaultdict

from cli.output import hanging, one_line, table
from hive.tool import Result
from swarm.api.digest import tally

MAX_WAITING = 10


def digest(summary: Result, cost: str) -> str:
    cells = summary["cells"]
    started = [cell | {"title": cell["title"][:60]} for cell in cells if cell["outcome"] != "waiting"]
    rows = [cell | {"outcome": cell["outcome"].replace("_", " ")} for cell in started]
    lines = [table(rows, ["id", "outcome", "run", "where", "title"])] if rows else []
    doubts = defaultdict(list)
    for cell in started:
        if cell["outcome"] in ("stuck", "unfinished"):
            lines.append(
                hanging(f"{cell['id']} is {cell['outcome']}. {cell['reason']}\n{cell.get('next', '')}")
            )
        elif "unverified" in cell:
            doubts[one_line(cell["unverified"])].append(cell["id"])
    lines += [f"Unverified, since {doubt}: {', '.join(ids)}" for doubt, ids in doubts.items()]
    waiting = [cell for cell in cells if cell["outcome"] == "waiting"]
    waiting.sort(key=lambda cell: not cell.get("needs_approval"))
    for cell in waiting[:MAX_WAITING]:
        lines.append(
            f"{cell['id']} ({one_line(cell['title'][:60])}) has not started. {one_line(cell['reason'])}"
        )
    if more := len(waiting[MAX_WAITING:]):
        lines.append(f"{more:,} more wait. `swarm orchestrate status backlog --json` says why.")
    status, spent = summary["status"].replace("_", " "), f"Budget ${summary['budget_usd']:.2f}, cost {cost}."
    lines.append(f"Backlog {summary['run']} {status}. {tally(summary['counts'])} {spent}")
    return "\n".join(lines + [summary[key] for key in ("reason", "next") if key in summary])
