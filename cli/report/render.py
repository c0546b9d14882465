"""The report as a page, and as Markdown. In both, every value is escaped unless a template says otherwise."""

import base64
import hashlib
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from cli.report import graph
from cli.views.project import duration
from cli.views.swarm import cost
from hive.cells.graph import for_mermaid
from hive.tool import Result
from learning.reporting.sections import standing

TEMPLATES = Path(__file__).with_name("templates")
MARK = "<!-- swarm report: the next one replaces this file -->"
CURVE_WIDTH, CURVE_HEIGHT = 270, 64
_TONES = {
    "good": ("completed", "merged", "closed", "finished", "proven", "verified"),
    "busy": ("running", "merging", "in_progress", "established", "waiting"),
    "warn": ("blocked", "awaiting_approval", "over_budget", "interrupted", "unverified"),
    "idle": ("pending", "open", "skipped", "cancelled", "candidate", "steered", "declined", "nudged"),
}


def _tone(status: str) -> str:
    return next((tone for tone, statuses in _TONES.items() if status in statuses), "bad")


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%Y-%m-%d %H:%M %Z}"


def _line(curve: list[Result], kind: str, projected: bool) -> str:
    """The points of an SVG line. The projection starts where the past ends."""
    top = max(max(point["helpful"], point["harmful"]) for point in curve) or 1
    today = sum(not point["projected"] for point in curve) - 1
    step = CURVE_WIDTH / (len(curve) - 1)
    points = [f"{n * step:.1f},{CURVE_HEIGHT * (1 - point[kind] / top):.1f}" for n, point in enumerate(curve)]
    return " ".join(points[today:] if projected else points[: today + 1])


def _spark(curve: list[Result], kind: str) -> str:
    top = max(max(point["helpful"], point["harmful"]) for point in curve) or 1
    return "".join("▁▂▃▄▅▆▇█"[round(7 * point[kind] / top)] for point in curve[::3])


def _markdown_text(value: Any) -> str:
    if isinstance(value, Markup):
        return value
    return re.sub(r"[\\`*_\[\]<>|&~$#!]|(?<=\w):(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(str(value).split()))


def _environment(**options: Any) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
    environment.filters |= {
        "cost": cost,
        "count": "{:,}".format,
        "dollars": "${:,.2f}".format,
        "duration": duration,
        "edge_path": graph.edge_path,
        "line": _line,
        "mermaid": lambda text: Markup(for_mermaid(text)),
        "moment": _moment,
        "spark": _spark,
        "standing": standing,
        "tone": _tone,
        "words": lambda status: status.replace("_", " "),
    }
    environment.globals["mark"] = Markup(MARK)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment


def as_html(report: Result) -> str:
    style, script = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    # The page's policy lets this script run, and nothing else.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    sizes = {"node": (graph.WIDTH, graph.HEIGHT), "plot": (CURVE_WIDTH, CURVE_HEIGHT)}
    template = _environment(autoescape=True).get_template("page.html")
    return template.render(report, style=Markup(style), script=Markup(script), digest=digest, **sizes)


def as_markdown(report: Result) -> str:
    text = _environment(finalize=_markdown_text).get_template("report.md").render(report)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
