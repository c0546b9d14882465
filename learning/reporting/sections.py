"""The report as titled tables, which the terminal and Markdown both show."""

import re
from typing import NamedTuple

from hive.tool import Result
from learning.money import dollars
from learning.times import duration


class Section(NamedTuple):
    title: str
    rows: list[dict[str, str]]


def summary_of(report: Result) -> list[str]:
    if not report["outcomes"] and not report["patterns"]:
        return [f"No outcomes as of {report['as_of']}. Each run records its own."]
    lines = [f"Outcomes as of {report['as_of']}: {report['outcomes']:,}, one for each run."]
    if ignored := report["outcomes"] - report["evidence"]:
        lines.append(f"Not counted as evidence: {ignored:,} (unverified, unfinished, or done by commands).")
    if (saved := report["saved"])["attempts"]:
        cost = "" if saved["cost_usd"] is None else f" and {dollars(saved['cost_usd'])}"
        lines.append(f"Learning spared {saved['attempts']:,} attempt(s): {duration(saved['seconds'])}{cost}.")
        lines.append(saved["reason"])
    if errors := describe_errors(report["estimates"]["time_error"], report["estimates"]["cost_error"]):
        lines.append(errors)
    if report["total"] > len(report["patterns"]):
        lines.append(
            f"Showing {len(report['patterns'])} of {report['total']:,} patterns. Raise --limit for more."
        )
    return lines


def sections_of(report: Result) -> list[Section]:
    sections = [
        _plainly("Changed by learning", report["changes"]),
        _plainly("Corrected later", report["corrections"]),
        Section("What the checks miss", [_check(row) for row in report["checks"]]),
        _plainly("Files that plans got wrong", report["files"], "path", "reason"),
        _plainly("Flaky tests", report["flaky"]),
        _plainly("Latest lessons", report["lessons"], "id", "weight", "text"),
        Section("Patterns", [_pattern(row) for row in report["patterns"]]),
        _plainly("About to decay", report["decaying"]),
        Section("By strategy", [_result(row, "strategy", "runs") for row in report["strategies"]]),
        Section("By model", [_result(row, "model", "attempts") for row in report["models"]]),
        Section("By tier", [_result(row, "tier", "attempts") for row in report["tiers"]]),
    ]
    return [section for section in sections if section.rows]


def _plainly(title: str, rows: list[Result], *columns: str) -> Section:
    return Section(title, [{key: str(row[key]) for key in columns or row} for row in rows])


def _check(row: Result) -> dict[str, str]:
    counts = {name: f"{row[name]:,.1f}" for name in ("caught", "missed")}
    return {"kind": row["kind"], **counts, "likely_miss_rate": f"{row['miss_rate']:.0%}"}


def describe_errors(time_error: float | None, cost_error: float | None) -> str:
    errors = {"time": time_error, "cost": cost_error}
    known = [f"{error:.0%} in {what}" for what, error in errors.items() if error is not None]
    return f"Past estimates were typically off by {' and '.join(known)}." if known else ""


def standing(pattern: Result) -> str:
    by_person = " (by a person)" if "verdict" in pattern else ""
    warning = ", AVOID" if pattern["avoid"] else ""
    return f"{pattern['maturity']}{by_person}{warning}"


def _pattern(row: Result) -> dict[str, str]:
    counts = {name: f"{row[name]:,.1f}" for name in ("helpful", "harmful", "neutral")}
    return {"pattern": row["name"], "maturity": standing(row), **counts, "trend": row["trend"]}


def _result(row: Result, what: str, tries: str) -> dict[str, str]:
    cost, each = row["cost_usd"], row["cost_per_success"]
    return {
        what: row["name"],
        tries: f"{row['tries']:,}",
        "success": f"{row['success_rate']:.0%}",
        "cost": "unknown" if cost is None else f"{'at least ' if row['unpriced'] else ''}{dollars(cost)}",
        "per_success": "-" if each is None else dollars(each),
    }


def markdown_of(report: Result) -> str:
    blocks = ["# Learning report", " ".join(summary_of(report))]
    if report["warnings"]:
        blocks += ["## Warnings", "\n".join(f"- {_plain(line)}" for line in report["warnings"])]
    for title, rows in sections_of(report):
        heading = [name.replace("_", " ").capitalize() for name in rows[0]]
        lines = [heading, ["---"] * len(heading), *([_plain(text) for text in row.values()] for row in rows)]
        blocks += [f"## {title}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
    return "\n\n".join(blocks)


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))
